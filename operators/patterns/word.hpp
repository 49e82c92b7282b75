#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace bennu::patterns {

// An event type, by its number in an Alphabet.
using Symbol = std::uint16_t;
constexpr Symbol kOtherType = 0;  // Any type that no pattern names.

// The types of a window's events, or of a sequence's steps.
using Word = std::vector<Symbol>;
// Events of a window, by their places of arrival. One that is left out is suppressed.
using Order = std::vector<std::uint32_t>;

constexpr std::size_t kMostSteps = 16;  // Of one sequence.

// How many of the first steps occur among the events in their order, with any others between them.
inline std::size_t matched_steps(std::span<const Symbol> steps, std::span<const Symbol> events) {
  std::size_t matched = 0;
  for (const Symbol event : events) {
    if (matched < steps.size() && steps[matched] == event) ++matched;
  }
  return matched;
}

inline bool occurs(std::span<const Symbol> steps, std::span<const Symbol> events) {
  return matched_steps(steps, events) == steps.size();
}

inline Word in_order(const Word& events, const Order& order) {
  Word arranged;
  arranged.reserve(order.size());
  for (const std::uint32_t event : order) arranged.push_back(events[event]);
  return arranged;
}

}  // namespace bennu::patterns

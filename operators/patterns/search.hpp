#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "operators/patterns/word.hpp"

// Finds an order for one window. It uses integers and a fixed seed alone, so the same task gives the same order on any
// processor.
namespace bennu::patterns {

enum class Aim : std::uint8_t {
  kHide,   // It must not occur.
  kKeep,   // Its weight is lost unless it occurs.
  kAvoid,  // Its weight is lost if it occurs.
};

struct Goal {
  Word steps;
  Aim aim = Aim::kHide;
  std::int64_t weight = 0;  // At most 2^40.
};

// No event of the type `effect` may get ahead of a `cause` that arrived before it.
struct Causality {
  Symbol cause = kOtherType;
  Symbol effect = kOtherType;
};

struct Task {
  Word events;
  std::vector<Goal> goals;
  std::vector<Causality> causalities;
};

struct Arrangement {
  Order order;
  bool proven_best = false;
};

enum class Suppression : std::uint8_t { kAllowed, kForbidden };

// Up to this size a window is searched to the end, whatever `steps` says.
constexpr std::size_t kAlwaysExact = 10;

// An order that meets every kHide and every causality. It suppresses the fewest events, then loses the least weight,
// then swaps the fewest pairs, as far as the search gets in its steps. A step is about one look at one event.
// Nothing only if it would have to suppress events and may not.
std::optional<Arrangement> arrange(const Task& task, std::uint64_t steps, Suppression suppression);

// The events in the order of their arrival.
Order unchanged_order(std::size_t events);
// How many pairs of events are not in the order of their arrival.
std::uint64_t swapped_pairs(const Order& order, std::size_t events);

}  // namespace bennu::patterns

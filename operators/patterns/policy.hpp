#pragma once

#include <span>
#include <string>
#include <vector>

#include "operators/api/params.hpp"
#include "operators/patterns/pattern.hpp"

namespace bennu::patterns {

struct Pattern {
  std::string text;
  Word steps;
  double weight = 1;
};

// How a window compares with what is published of it.
struct Verdict {
  std::uint32_t leaks = 0;          // Private patterns that occur.
  std::uint32_t kept = 0;           // Public patterns that occur in both,
  std::uint32_t lost = 0;           // only in the window,
  std::uint32_t false_matches = 0;  // and only in what is published.
  // The weights of the public patterns that occur, less twice those of the false ones, less those of the private ones.
  double utility = 0;
};

// What to hide, what to keep, and what must stay in its order.
class Policy {
 public:
  static constexpr std::size_t kMostPrivate = 64;
  static constexpr std::size_t kMostPublic = 256;  // And as many causalities.

  // Throws a UsageError with the key `private`, `public` or `never`.
  Policy(const Names& hidden, const Names& kept, const Names& never);

  const Alphabet& types() const { return types_; }
  const std::vector<Pattern>& patterns() const { return patterns_; }  // The private ones first.
  std::span<const Pattern> private_patterns() const { return std::span(patterns_).first(privates_); }
  std::span<const Pattern> public_patterns() const { return std::span(patterns_).subspan(privates_); }
  const std::vector<Causality>& causalities() const { return causalities_; }

  // For a whole window.
  Task task_for(const Word& events) const;
  // By plain matching, which shares nothing with the search.
  Verdict judge(const Word& events, const Word& published) const;

 private:
  Alphabet types_;
  std::vector<Pattern> patterns_;
  std::size_t privates_ = 0;
  std::vector<Causality> causalities_;
};

// A weight as a Goal has it.
std::int64_t in_millionths(double weight);

}  // namespace bennu::patterns

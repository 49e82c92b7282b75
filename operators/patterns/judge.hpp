#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <limits>
#include <vector>

#include "operators/patterns/search.hpp"

// What the three searches behind `arrange` share.
namespace bennu::patterns {

using Bits = std::uint64_t;

// Matches as many sequences at once as fit into 64 bits. One of m steps has a field of m + 2 bits. Going forward, bit k
// says that its first k steps have occurred; going backward, that those from k on are still to come. So it occurs in
// the whole if the two states share a bit at any cut. The field's top bit takes the carry that tests for this.
struct Lane {
  static constexpr std::int64_t kForbidden = std::int64_t{1} << 52U;  // The weight of a kHide: above all others' sum.

  struct Field {
    std::size_t goal = 0;
    unsigned offset = 0;
    Bits top = 0;
  };

  Bits forward(Bits state, Symbol event) const { return state | ((state & steps[event]) << 1U); }
  Bits backward(Bits state, Symbol event) const { return state | ((state >> 1U) & steps[event]); }
  // The top bits of the goals that are not met, given the bits that a forward and a backward state share.
  Bits unmet(Bits shared) const { return ((shared + below_tops) & tops) ^ keep; }
  std::int64_t weight_of(Bits goals) const {
    std::int64_t sum = 0;
    for (; goals != 0; goals &= goals - 1) sum += weights[static_cast<std::size_t>(std::countr_zero(goals))];
    return sum;
  }

  Bits first = 0;  // The forward state of no events,
  Bits last = 0;   // and the backward one.
  Bits tops = 0;
  Bits below_tops = 0;
  Bits keep = 0;  // The top bits of the goals with these aims.
  Bits hide = 0;
  std::vector<Bits> steps;                 // By type: bit k if that is step k.
  std::array<std::int64_t, 64> weights{};  // By top bit.
  std::vector<Field> fields;
};

std::vector<Lane> lanes_for(const std::vector<Goal>& goals, std::size_t types);

// Less is better, and an earlier member outweighs all later ones.
struct Cost {
  static constexpr std::uint32_t kAgainstCausality = std::numeric_limits<std::uint32_t>::max();

  std::uint32_t leaks = 0;  // Matches of kHide goals that share no event, or kAgainstCausality.
  std::uint32_t suppressed = 0;
  std::int64_t loss = 0;
  std::uint64_t swaps = 0;

  auto operator<=>(const Cost&) const = default;
};

struct Candidate {
  Order order;
  Cost cost;
};

class Budget {
 public:
  static constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

  explicit Budget(std::uint64_t steps) : left_(steps) {}

  void spend(std::uint64_t steps) { left_ -= std::min(left_, steps); }
  bool is_spent() const { return left_ == 0; }

 private:
  std::uint64_t left_;
};

// A task without the goals that no order can change, and with the types that then still matter numbered anew.
class Judge {
 public:
  explicit Judge(const Task& task);

  const Word& events() const { return events_; }
  std::size_t types() const { return causes_.size(); }
  const std::vector<Goal>& goals() const { return goals_; }
  const std::vector<Lane>& lanes() const { return lanes_; }
  const Word& causes_of(Symbol type) const { return causes_[type]; }
  const Word& effects_of(Symbol type) const { return effects_[type]; }
  // Whether the type is in a kHide or a causality. No other event is ever suppressed.
  bool is_bound(Symbol type) const { return bound_[type]; }

  bool must_precede(std::uint32_t event, std::uint32_t other) const {
    const Word& effects = effects_[events_[event]];
    return !effects.empty() && event < other && std::ranges::find(effects, events_[other]) != effects.end();
  }

  Bits unmet_in(const Lane& lane, const Order& order) const;
  // The swaps are not counted if the cost is above `rival` without them.
  Cost cost(const Order& order, Budget& budget, const Cost* rival = nullptr) const;
  // Puts the events of each type back into their own order, which never costs more.
  void tidy(Order& order) const;

 private:
  bool keeps_causality(const Order& order) const;

  Word events_;
  std::vector<Goal> goals_;
  std::vector<Lane> lanes_;
  std::vector<Word> causes_;  // By type, as are the next two.
  std::vector<Word> effects_;
  std::vector<bool> bound_;
  bool has_causalities_ = false;
};

struct Hidings {
  std::vector<Order> orders;  // At least one. They suppress equally many events, of different types.
  bool proven_fewest = false;
};

// Orders that hide, with no regard for the other goals. It finds one even if the budget is spent.
Hidings find_hidings(const Judge& judge, Budget budget);
// By local search. The result costs no more than `known`, and has as many events.
Candidate improve(const Judge& judge, const Order& known, Budget budget);

constexpr std::size_t kMostExactEvents = 16;
// Replaces `best`, which hides, by the best order of as many events. False if the budget did not last to prove that.
bool make_best(const Judge& judge, Candidate& best, Budget budget);

}  // namespace bennu::patterns

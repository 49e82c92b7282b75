#include "operators/patterns/judge.hpp"

#include <utility>

namespace bennu::patterns {
namespace {

using Counts = std::vector<std::uint32_t>;  // By type.

bool has_enough(const Counts& counts, const Word& steps) {
  return std::ranges::all_of(steps, [&](Symbol type) {
    return type < counts.size() && std::cmp_less_equal(std::ranges::count(steps, type), counts[type]);
  });
}

// A sequence that contains a hidden one cannot occur, so no choice is left about it.
std::vector<Goal> open_goals(const std::vector<Goal>& goals, const Counts& counts) {
  std::vector<Goal> open;
  for (const Goal& goal : goals) {
    const auto rules_out = [&](const Goal& other) {
      return other.aim == Aim::kHide && occurs(other.steps, goal.steps);
    };
    if (has_enough(counts, goal.steps) && (goal.aim == Aim::kHide || std::ranges::none_of(goals, rules_out))) {
      open.push_back(goal);
    }
  }
  return open;
}

// Each event goes to the partial match that has got furthest, so if there is any match, one is counted.
std::uint32_t disjoint_matches(const Word& steps, const Word& events, const Order& order) {
  std::array<std::uint32_t, kMostSteps + 1> having{};  // By the number of steps.
  having[0] = static_cast<std::uint32_t>(order.size());
  for (const std::uint32_t event : order) {
    for (std::size_t step = steps.size(); step-- > 0;) {
      if (steps[step] != events[event] || having[step] == 0) continue;
      --having[step];
      ++having[step + 1];
      break;
    }
  }
  return having[steps.size()];
}

}  // namespace

std::vector<Lane> lanes_for(const std::vector<Goal>& goals, std::size_t types) {
  std::vector<Lane> lanes;
  unsigned used = 64;
  for (std::size_t index = 0; index < goals.size(); ++index) {
    const Goal& goal = goals[index];
    const auto length = static_cast<unsigned>(goal.steps.size());
    if (used + length + 2 > 64) {
      lanes.emplace_back().steps.resize(types);
      used = 0;
    }
    Lane& lane = lanes.back();
    const Bits first = Bits{1} << used;
    const Bits top = first << (length + 1);
    lane.first |= first;
    lane.last |= first << length;
    lane.tops |= top;
    lane.below_tops |= top - first;
    if (goal.aim == Aim::kKeep) lane.keep |= top;
    if (goal.aim == Aim::kHide) lane.hide |= top;
    for (unsigned step = 0; step < length; ++step) lane.steps[goal.steps[step]] |= first << step;
    lane.weights[used + length + 1] = goal.aim == Aim::kHide ? Lane::kForbidden : goal.weight;
    lane.fields.push_back({index, used, top});
    used += length + 2;
  }
  return lanes;
}

Judge::Judge(const Task& task) {
  Counts counts;
  for (const Symbol type : task.events) {
    if (type >= counts.size()) counts.resize(type + 1U);
    ++counts[type];
  }
  Word numbers(counts.size(), kOtherType);
  Symbol highest = kOtherType;
  const auto number = [&](Symbol type) {
    return numbers[type] != kOtherType ? numbers[type] : numbers[type] = ++highest;
  };

  goals_ = open_goals(task.goals, counts);
  for (Goal& goal : goals_) std::ranges::transform(goal.steps, goal.steps.begin(), number);
  std::vector<Causality> causalities;
  for (const auto& [cause, effect] : task.causalities) {
    if (has_enough(counts, {cause, effect})) causalities.push_back({number(cause), number(effect)});
  }
  for (const Symbol type : task.events) events_.push_back(numbers[type]);

  causes_.resize(highest + 1U);
  effects_.resize(types());
  bound_.resize(types());
  for (const auto& [cause, effect] : causalities) {
    causes_[effect].push_back(cause);
    effects_[cause].push_back(effect);
    bound_[cause] = bound_[effect] = has_causalities_ = true;
  }
  for (const Goal& goal : goals_) {
    for (const Symbol type : goal.steps) bound_[type] = bound_[type] || goal.aim == Aim::kHide;
  }
  lanes_ = lanes_for(goals_, types());
}

bool Judge::keeps_causality(const Order& order) const {
  Counts latest(types());  // The latest arrival among the events so far.
  for (const std::uint32_t event : order) {
    const Symbol type = events_[event];
    if (std::ranges::any_of(effects_[type], [&](Symbol effect) { return latest[effect] > event; })) return false;
    latest[type] = std::max(latest[type], event);
  }
  return true;
}

Bits Judge::unmet_in(const Lane& lane, const Order& order) const {
  Bits state = lane.first;
  for (const std::uint32_t event : order) state = lane.forward(state, events_[event]);
  return lane.unmet(state & lane.last);
}

Cost Judge::cost(const Order& order, Budget& budget, const Cost* rival) const {
  budget.spend(order.size() * (lanes_.size() + 1));
  if (has_causalities_ && !keeps_causality(order)) return {.leaks = Cost::kAgainstCausality};
  Cost cost{.suppressed = static_cast<std::uint32_t>(events_.size() - order.size())};
  for (const Lane& lane : lanes_) {
    const Bits unmet = unmet_in(lane, order);
    cost.loss += lane.weight_of(unmet & ~lane.hide);
    if ((unmet & lane.hide) == 0) continue;
    for (const Lane::Field& field : lane.fields) {
      if ((unmet & lane.hide & field.top) == 0) continue;
      cost.leaks += disjoint_matches(goals_[field.goal].steps, events_, order);
      budget.spend(2 * order.size());
    }
  }
  if (rival != nullptr && cost > *rival) return cost;
  cost.swaps = swapped_pairs(order, events_.size());
  budget.spend(4 * order.size());
  return cost;
}

void Judge::tidy(Order& order) const {
  std::vector<bool> kept(events_.size());
  for (const std::uint32_t event : order) kept[event] = true;
  Counts first(types());            // Of each type's kept events,
  Order following(events_.size());  // and after each of them.
  for (auto event = static_cast<std::uint32_t>(events_.size()); event-- > 0;) {
    if (!kept[event]) continue;
    following[event] = first[events_[event]];
    first[events_[event]] = event;
  }
  for (std::uint32_t& event : order) {
    std::uint32_t& next = first[events_[event]];
    event = next;
    next = following[next];
  }
}

}  // namespace bennu::patterns

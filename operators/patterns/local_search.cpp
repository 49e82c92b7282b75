#include <utility>

#include "base/random.hpp"
#include "operators/patterns/judge.hpp"

namespace bennu::patterns {
namespace {

// How many fresh tries in a row may bring nothing: once only swaps can be saved, and while there is more to gain.
constexpr unsigned kPatienceForSwaps = 10;
constexpr unsigned kPatienceForLoss = 60;
constexpr std::size_t kMostPivots = 16;

// Where two neighbouring steps of a sequence can match: after the earliest match of the steps before them, and before
// the latest of those after them. The sequence is gone once every `second` there comes before every `first`.
struct Zone {
  Symbol first = kOtherType;
  Symbol second = kOtherType;
  std::size_t begin = 0;
  std::size_t end = 0;
  std::vector<std::size_t> pivots;  // Places at which the two may pass each other.
};

// Moves one event at a time to its best place. The states before and after each place price all places in one pass.
class Reinserter {
 public:
  Reinserter(const Judge& judge, Candidate& candidate, Budget& budget)
      : judge_(judge),
        order_(candidate.order),
        cost_(candidate.cost),
        budget_(budget),
        before_(judge.lanes().size(), std::vector<Bits>(order_.size() + 1)),
        after_(before_),
        earliest_from_(order_.size() + 1, std::numeric_limits<std::uint32_t>::max()),
        latest_before_(order_.size() + 1),
        swaps_(order_.size()),
        losses_(order_.size()) {}

  // The order must not leak. Returns whether it has got better.
  bool sweep() {
    bool improved = false;
    survey();
    for (std::size_t from = 0; from < order_.size() && !budget_.is_spent(); ++from) {
      if (!move_to_best_place(from)) continue;
      improved = true;
      survey();
    }
    return improved;
  }

 private:
  void survey() {
    const std::size_t size = order_.size();
    types_ = in_order(judge_.events(), order_);
    in_unmet_goal_.assign(judge_.types(), false);
    for (std::size_t index = 0; index < before_.size(); ++index) {
      const Lane& lane = judge_.lanes()[index];
      Bits forward = before_[index][0] = lane.first;
      Bits backward = after_[index][size] = lane.last;
      for (std::size_t place = 0; place < size; ++place) {
        before_[index][place + 1] = forward = lane.forward(forward, types_[place]);
        after_[index][size - 1 - place] = backward = lane.backward(backward, types_[size - 1 - place]);
      }
      const Bits unmet = lane.unmet(forward & lane.last);
      for (const Lane::Field& field : lane.fields) {
        if ((unmet & field.top) == 0) continue;
        for (const Symbol type : judge_.goals()[field.goal].steps) in_unmet_goal_[type] = true;
      }
    }
    for (std::size_t place = 0; place < size; ++place) {
      latest_before_[place + 1] = std::max(latest_before_[place], order_[place]);
      earliest_from_[size - 1 - place] = std::min(earliest_from_[size - place], order_[size - 1 - place]);
    }
    budget_.spend(size * (before_.size() + 2));
  }

  // Fills in the change in swaps, and returns the first and the last place that are allowed and could be better.
  std::pair<std::size_t, std::size_t> count_swaps(std::size_t from) {
    const std::uint32_t event = order_[from];
    const bool may_gain = in_unmet_goal_[types_[from]];
    std::pair range(from, from);
    swaps_[from] = 0;
    std::size_t right = from + 1;
    for (; right < order_.size() && (may_gain || earliest_from_[right] < event); ++right) {
      if (judge_.must_precede(event, order_[right])) break;
      swaps_[right] = swaps_[right - 1] + (order_[right] > event ? 1 : -1);
      if (may_gain || swaps_[right] < 0) range.second = right;
    }
    std::size_t left = from;
    for (; left > 0 && (may_gain || latest_before_[left] > event); --left) {
      if (judge_.must_precede(order_[left - 1], event)) break;
      swaps_[left - 1] = swaps_[left] + (order_[left - 1] < event ? 1 : -1);
      if (may_gain || swaps_[left - 1] < 0) range.first = left - 1;
    }
    budget_.spend(right - left);
    return range;
  }

  void add_losses(std::size_t index, std::size_t from, std::size_t first, std::size_t last) {
    const Lane& lane = judge_.lanes()[index];
    const Symbol type = types_[from];
    if (lane.steps[type] == 0) return;
    const std::int64_t present = lane.weight_of(lane.unmet(before_[index][from] & after_[index][from]));
    const auto change = [&](Bits before, Bits after) {
      return lane.weight_of(lane.unmet(lane.forward(before, type) & after)) - present;
    };
    Bits before = before_[index][from];
    for (std::size_t to = from + 1; to <= last; ++to) {
      before = lane.forward(before, types_[to]);
      losses_[to] += change(before, after_[index][to + 1]);
    }
    Bits after = after_[index][from + 1];
    for (std::size_t to = from; to-- > first;) {
      after = lane.backward(after, types_[to]);
      losses_[to] += change(before_[index][to], after);
    }
    budget_.spend(last - first);
  }

  bool move_to_best_place(std::size_t from) {
    const auto [first, last] = count_swaps(from);
    if (first == last) return false;
    for (std::size_t to = first; to <= last; ++to) losses_[to] = 0;
    for (std::size_t lane = 0; lane < before_.size(); ++lane) add_losses(lane, from, first, last);
    std::size_t best = from;
    for (std::size_t to = first; to <= last; ++to) {
      if (losses_[to] < losses_[best] || (losses_[to] == losses_[best] && swaps_[to] < swaps_[best])) best = to;
    }
    if (best == from) return false;
    const std::uint32_t event = order_[from];
    order_.erase(order_.begin() + static_cast<std::ptrdiff_t>(from));
    order_.insert(order_.begin() + static_cast<std::ptrdiff_t>(best), event);
    cost_.loss += losses_[best];
    cost_.swaps += static_cast<std::uint64_t>(swaps_[best]);
    return true;
  }

  const Judge& judge_;
  Order& order_;
  Cost& cost_;
  Budget& budget_;
  Word types_;                             // By place.
  std::vector<bool> in_unmet_goal_;        // By type.
  std::vector<std::vector<Bits>> before_;  // By lane and place: the forward state of the events before it,
  std::vector<std::vector<Bits>> after_;   // and the backward state of those from it on.
  Order earliest_from_;                    // By place, of the arrivals.
  Order latest_before_;
  std::vector<std::int64_t> swaps_;  // By place: what moving the event there would add.
  std::vector<std::int64_t> losses_;
};

// Descends from the order of arrival, and then again and again from a random change.
class LocalSearch {
 public:
  LocalSearch(const Judge& judge, Budget budget) : judge_(judge), budget_(budget) {}

  Candidate run(const Order& known) {
    Candidate best = descend(as_arrived(known));
    if (judge_.cost(known, budget_, &best.cost) < best.cost) best = descend(known);
    for (unsigned idle = 0; !budget_.is_spent() && idle < patience(best.cost); ++idle) {
      Candidate found = descend(varied(best.order));
      if (found.cost < best.cost) idle = 0;
      if (found.cost <= best.cost) best = std::move(found);
    }
    return best;
  }

 private:
  static unsigned patience(const Cost& cost) {
    if (cost.leaks > 0 || cost.loss > 0) return kPatienceForLoss;
    return cost.swaps > 1 || cost.suppressed > 0 ? kPatienceForSwaps : 0;
  }

  static Order as_arrived(Order order) {
    std::ranges::sort(order);
    return order;
  }

  std::size_t any_below(std::size_t bound) { return static_cast<std::size_t>(random_.below(bound)); }
  Symbol type_of(std::uint32_t event) const { return judge_.events()[event]; }

  Candidate descend(const Order& start) {
    Candidate candidate{start, judge_.cost(start, budget_)};
    if (candidate.cost.leaks == Cost::kAgainstCausality) return candidate;
    while (!budget_.is_spent()) {
      if (break_a_match(candidate)) continue;
      if (candidate.cost.leaks > 0 || !Reinserter(judge_, candidate, budget_).sweep()) break;
    }
    judge_.tidy(candidate.order);
    candidate.cost = judge_.cost(candidate.order, budget_);
    return candidate;
  }

  std::vector<const Goal*> unmet_goals(const Order& order, std::initializer_list<Aim> aims) {
    std::vector<const Goal*> goals;
    for (const Lane& lane : judge_.lanes()) {
      const Bits unmet = judge_.unmet_in(lane, order);
      for (const Lane::Field& field : lane.fields) {
        const Goal& goal = judge_.goals()[field.goal];
        if ((unmet & field.top) != 0 && std::ranges::find(aims, goal.aim) != aims.end()) goals.push_back(&goal);
      }
      budget_.spend(order.size());
    }
    // So that no goal always has the first choice.
    for (std::size_t left = goals.size(); left > 1; --left) std::swap(goals[left - 1], goals[any_below(left)]);
    return goals;
  }

  // Takes the best way to be rid of one sequence that should not occur, if that lowers the cost.
  bool break_a_match(Candidate& candidate) {
    if (candidate.cost.leaks == 0 && candidate.cost.loss == 0) return false;
    for (const Goal* goal : unmet_goals(candidate.order, {candidate.cost.leaks > 0 ? Aim::kHide : Aim::kAvoid})) {
      Candidate best = candidate;
      for (const Zone& zone : zones_of(goal->steps, candidate.order)) {
        for (const std::size_t pivot : zone.pivots) {
          if (budget_.is_spent()) break;
          Order order = crossed(candidate.order, zone, pivot);
          const Cost cost = judge_.cost(order, budget_, &best.cost);
          if (cost < best.cost) best = {std::move(order), cost};
        }
      }
      if (best.cost == candidate.cost) continue;
      candidate = std::move(best);
      return true;
    }
    return false;
  }

  // The steps must occur.
  std::vector<Zone> zones_of(const Word& steps, const Order& order) {
    std::array<std::size_t, kMostSteps> earliest{};
    std::array<std::size_t, kMostSteps> latest{};
    for (std::size_t step = 0, place = 0; step < steps.size(); ++place) {
      if (type_of(order[place]) == steps[step]) earliest[step++] = place;
    }
    for (std::size_t step = steps.size(), place = order.size() - 1; step > 0; --place) {
      if (type_of(order[place]) == steps[step - 1]) latest[--step] = place;
    }
    std::vector<Zone> zones;
    for (std::size_t step = 0; step + 1 < steps.size(); ++step) {
      if (steps[step] == steps[step + 1]) continue;
      Zone& zone = zones.emplace_back(Zone{steps[step], steps[step + 1], earliest[step], latest[step + 1] + 1});
      choose_pivots(zone, order);
    }
    budget_.spend(order.size() * steps.size());
    return zones;
  }

  // The swaps are fewest next to an event that moves. Of too many such places, the two ends and a sample are taken.
  void choose_pivots(Zone& zone, const Order& order) {
    const auto moves = [&](std::size_t place) {
      return type_of(order[place]) == zone.first || type_of(order[place]) == zone.second;
    };
    zone.pivots = {zone.begin, zone.end};
    for (std::size_t place = zone.begin + 1; place < zone.end; ++place) {
      if (moves(place - 1) || moves(place)) zone.pivots.push_back(place);
    }
    if (zone.pivots.size() <= kMostPivots) return;
    for (std::size_t taken = 2; taken < kMostPivots; ++taken) {
      std::swap(zone.pivots[taken], zone.pivots[taken + any_below(zone.pivots.size() - taken)]);
    }
    zone.pivots.resize(kMostPivots);
  }

  // The zone's `first` events wait until the pivot, with their effects, and its `second` ones come forward to it, with
  // their causes.
  Order crossed(const Order& order, const Zone& zone, std::size_t pivot) {
    Order result = order;
    Order waiting;
    Order forward;
    Order earliest_waiting(judge_.types(), std::numeric_limits<std::uint32_t>::max());  // By type.
    Order latest_forward(judge_.types());
    std::size_t front = zone.begin;
    for (std::size_t place = zone.begin; place < pivot; ++place) {
      const std::uint32_t event = order[place];
      const Symbol type = type_of(event);
      const auto holds_back = [&](Symbol cause) { return earliest_waiting[cause] < event; };
      if (type == zone.first || std::ranges::any_of(judge_.causes_of(type), holds_back)) {
        waiting.push_back(event);
        earliest_waiting[type] = std::min(earliest_waiting[type], event);
      } else {
        result[front++] = event;
      }
    }
    for (std::size_t place = zone.end, back = zone.end; place-- > pivot;) {
      const std::uint32_t event = order[place];
      const Symbol type = type_of(event);
      const auto needs_it = [&](Symbol effect) { return latest_forward[effect] > event; };
      if (type == zone.second || std::ranges::any_of(judge_.effects_of(type), needs_it)) {
        forward.push_back(event);
        latest_forward[type] = std::max(latest_forward[type], event);
      } else {
        result[--back] = event;
      }
    }
    const auto middle =
        std::copy(forward.rbegin(), forward.rend(), result.begin() + static_cast<std::ptrdiff_t>(front));
    std::ranges::copy(waiting, middle);
    budget_.spend(order.size() + judge_.types());
    return result;
  }

  void break_anyhow(const Word& steps, Order& order) {
    if (!occurs(steps, in_order(judge_.events(), order))) return;
    const std::vector<Zone> zones = zones_of(steps, order);
    if (zones.empty()) return;
    const Zone& zone = zones[any_below(zones.size())];
    order = crossed(order, zone, zone.pivots[any_below(zone.pivots.size())]);
  }

  // Makes the steps occur, if their events are there, by putting a random event for each into the places that these
  // have together, or side by side at one of them.
  void restore_anyhow(const Word& steps, Order& order) {
    std::vector<std::size_t> places;
    Order chosen;
    for (const Symbol type : steps) {
      std::vector<std::size_t> unused;
      for (std::size_t place = 0; place < order.size(); ++place) {
        if (type_of(order[place]) == type && std::ranges::find(places, place) == places.end()) unused.push_back(place);
      }
      if (unused.empty()) return;
      places.push_back(unused[any_below(unused.size())]);
      chosen.push_back(order[places.back()]);
    }
    budget_.spend(order.size() * steps.size());
    std::ranges::sort(places);
    if (any_below(2) == 0) {
      for (std::size_t step = 0; step < steps.size(); ++step) order[places[step]] = chosen[step];
      return;
    }
    const std::size_t anchor = any_below(places.size());
    std::erase_if(order, [&](std::uint32_t event) { return std::ranges::find(chosen, event) != chosen.end(); });
    order.insert(order.begin() + static_cast<std::ptrdiff_t>(places[anchor] - anchor), chosen.begin(), chosen.end());
  }

  // Suppresses another event of the same type in place of one.
  void exchange_suppressed(Order& arrived) {
    const Order all = unchanged_order(judge_.events().size());
    Order suppressed;
    std::ranges::set_difference(all, arrived, std::back_inserter(suppressed));
    const std::uint32_t returning = suppressed[any_below(suppressed.size())];
    Order alike;
    std::ranges::copy_if(arrived, std::back_inserter(alike),
                         [&](std::uint32_t event) { return type_of(event) == type_of(returning); });
    if (alike.empty()) return;
    std::erase(arrived, alike[any_below(alike.size())]);
    arrived.insert(std::ranges::lower_bound(arrived, returning), returning);
  }

  // Either forces one unmet goal, whatever that costs the others, or starts anew and hides in a random way.
  Order varied(Order order) {
    const std::vector<const Goal*> unmet = unmet_goals(order, {Aim::kHide, Aim::kKeep, Aim::kAvoid});
    if (!unmet.empty() && any_below(3) != 0) {
      const Goal& goal = *unmet.front();
      goal.aim == Aim::kKeep ? restore_anyhow(goal.steps, order) : break_anyhow(goal.steps, order);
      return order;
    }
    order = as_arrived(std::move(order));
    budget_.spend(4 * judge_.events().size());
    if (order.size() < judge_.events().size()) exchange_suppressed(order);
    const std::vector<const Goal*> leaking = unmet_goals(order, {Aim::kHide});
    const std::size_t at_random = leaking.empty() ? 0 : 1 + any_below(leaking.size());
    for (std::size_t index = 0; index < at_random; ++index) break_anyhow(leaking[index]->steps, order);
    return order;
  }

  const Judge& judge_;
  Budget budget_;
  Random random_;
};

}  // namespace

Candidate improve(const Judge& judge, const Order& known, Budget budget) {
  return LocalSearch(judge, budget).run(known);
}

}  // namespace bennu::patterns

#include <string>
#include <unordered_map>

#include "operators/patterns/judge.hpp"

namespace bennu::patterns {
namespace {

using EventSet = std::uint32_t;

constexpr std::uint64_t kStepsPerNode = 40;
constexpr std::size_t kMostRemembered = 500'000;

constexpr EventSet only(std::uint32_t event) { return EventSet{1} << event; }

// Branch and bound over the beginnings of an order. Two beginnings with the same events, and the same progress in the
// sequences that can still occur, have the same best ending.
class ExactSearch {
 public:
  ExactSearch(const Judge& judge, Candidate& best, Budget budget)
      : judge_(judge),
        lanes_(judge.lanes()),
        events_(static_cast<std::uint32_t>(judge.events().size())),
        best_(best),
        budget_(budget),
        states_(events_ + 1, std::vector<Bits>(lanes_.size())) {
    for (std::uint32_t event = 0; event < events_; ++event) {
      for (std::uint32_t other = 0; other < event; ++other) {
        const bool alike = judge.events()[other] == judge.events()[event];
        if (alike || judge.must_precede(other, event)) earlier_[event] |= only(other);
      }
    }
    std::ranges::transform(lanes_, states_.front().begin(), &Lane::first);
  }

  bool run() {
    suppress(only(events_) - 1, 0, best_.cost.suppressed);
    return !budget_.is_spent();
  }

 private:
  void suppress(EventSet kept, std::uint32_t from, std::uint32_t more) {
    if (more == 0) {
      extend(kept, 0);
      return;
    }
    for (std::uint32_t event = from; event < events_; ++event) {
      if (judge_.is_bound(judge_.events()[event])) suppress(kept & ~only(event), event + 1, more - 1);
    }
  }

  // The backward states that these events could give, in some order.
  const std::vector<Bits>& within_reach(EventSet left) {
    const auto [place, is_new] = reach_.try_emplace(left);
    if (!is_new) return place->second;
    std::array<Symbol, kMostExactEvents> types{};
    std::ptrdiff_t count = 0;
    for (std::uint32_t event = 0; event < events_; ++event) {
      if ((left & only(event)) != 0) types[static_cast<std::size_t>(count++)] = judge_.events()[event];
    }
    for (const Lane& lane : lanes_) {
      Bits reach = lane.last;
      for (const Lane::Field& field : lane.fields) {
        const Word& steps = judge_.goals()[field.goal].steps;
        for (auto step = steps.end(); step != steps.begin();) {
          --step;
          if (std::count(step, steps.end(), *step) > std::count(types.begin(), types.begin() + count, *step)) break;
          reach |= Bits{1} << (field.offset + static_cast<unsigned>(step - steps.begin()));
        }
      }
      place->second.push_back(reach);
    }
    budget_.spend(kStepsPerNode + judge_.goals().size() * events_);
    return place->second;
  }

  // False if an earlier beginning was as good.
  bool remember(const std::string& situation, std::uint64_t swaps) {
    const auto known = fewest_swaps_.find(situation);
    if (known != fewest_swaps_.end() && known->second <= swaps) return false;
    if (fewest_swaps_.size() < kMostRemembered) fewest_swaps_[situation] = swaps;
    return true;
  }

  void extend(EventSet left, std::uint64_t swaps) {
    if (budget_.is_spent()) return;
    budget_.spend(kStepsPerNode + lanes_.size());
    const std::vector<Bits>& states = states_[order_.size()];
    const std::vector<Bits>& reach = within_reach(left);
    Cost least{.suppressed = best_.cost.suppressed, .swaps = swaps};
    situation_.assign(reinterpret_cast<const char*>(&left), sizeof left);
    for (std::size_t index = 0; index < lanes_.size(); ++index) {
      const Lane& lane = lanes_[index];
      const Bits possible = states[index] & reach[index];
      least.loss +=
          lane.weight_of((lane.unmet(possible) & lane.keep) | (lane.unmet(possible & lane.last) & ~lane.keep));
      situation_.append(reinterpret_cast<const char*>(&possible), sizeof possible);
    }
    if (least >= best_.cost || !remember(situation_, swaps)) return;
    if (left == 0) best_ = {order_, least};

    std::uint64_t passed = 0;
    for (std::uint32_t event = 0; event < events_; ++event) {
      if ((left & only(event)) == 0) continue;
      if ((left & earlier_[event]) == 0) {
        order_.push_back(event);
        for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
          states_[order_.size()][lane] = lanes_[lane].forward(states[lane], judge_.events()[event]);
        }
        extend(left & ~only(event), swaps + passed);
        order_.pop_back();
      }
      ++passed;
    }
  }

  const Judge& judge_;
  const std::vector<Lane>& lanes_;
  std::uint32_t events_;
  Candidate& best_;
  Budget budget_;
  std::array<EventSet, kMostExactEvents> earlier_{};  // By event: those that stay before it.
  Order order_;
  std::vector<std::vector<Bits>> states_;  // After each length of `order_`.
  std::string situation_;
  std::unordered_map<EventSet, std::vector<Bits>> reach_;
  std::unordered_map<std::string, std::uint64_t> fewest_swaps_;
};

}  // namespace

bool make_best(const Judge& judge, Candidate& best, Budget budget) { return ExactSearch(judge, best, budget).run(); }

}  // namespace bennu::patterns

#include <map>
#include <utility>

#include "operators/patterns/judge.hpp"

namespace bennu::patterns {
namespace {

// Of the ways to suppress equally few events, so many are handed on, for the other goals to choose among.
constexpr std::size_t kMostTies = 4;
constexpr std::uint64_t kStepsPerNode = 100;

// Branch and bound, over the bound types alone. An event that takes no hidden sequence a step further is best put out
// at once. So only the others are choices, and without causalities a path has no more of them than the sequences have
// steps, however long the window is.
class HidingSearch {
 public:
  HidingSearch(const Judge& judge, Budget budget) : judge_(judge), budget_(budget), events_of_(judge.types()) {
    std::vector<Goal> hidden = judge.goals();
    std::erase_if(hidden, [](const Goal& goal) { return goal.aim != Aim::kHide; });
    lanes_ = lanes_for(hidden, judge.types());
    for (std::uint32_t event = 0; event < judge.events().size(); ++event) {
      const Symbol type = judge.events()[event];
      if (!judge.is_bound(type)) continue;
      if (events_of_[type].empty()) types_.push_back(type);
      events_of_[type].push_back(event);
    }
  }

  Hidings run() {
    std::vector<Node> open = {root(nullptr)};
    Word path;
    while (!open.empty() && !(budget_.is_spent() && !found_.empty())) {
      const Node node = std::move(open.back());
      open.pop_back();
      if (!may_be_wanted(node) || was_reached(node)) continue;
      path.resize(node.depth);
      if (node.depth > 0) path.back() = node.choice;
      const std::vector<Node> next = children(node);
      if (next.empty()) record(node, path);
      open.insert(open.end(), next.rbegin(), next.rend());
    }
    for (const Node& node : open) skipped_least_ = std::min(skipped_least_, node.least);
    return {std::move(found_), skipped_least_ >= fewest_};
  }

 private:
  struct Node {
    std::vector<std::uint32_t> done;  // By type: how many events are out or suppressed.
    std::vector<Bits> states;         // By lane.
    std::uint32_t suppressed = 0;
    std::uint32_t least = 0;  // With the events that can never go out any more.
    std::size_t depth = 0;
    Symbol choice = kOtherType;
  };

  std::uint32_t left(const Node& node, Symbol type) const {
    return static_cast<std::uint32_t>(events_of_[type].size()) - node.done[type];
  }

  // Whether an event of the type would set one of these bits.
  bool adds_bits(const Node& node, Symbol type, Bits Lane::* among) const {
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
      const Bits state = node.states[lane];
      if (((lanes_[lane].forward(state, type) ^ state) & lanes_[lane].*among) != 0) return true;
    }
    return false;
  }
  bool advances(const Node& node, Symbol type) const { return adds_bits(node, type, &Lane::below_tops); }
  bool completes(const Node& node, Symbol type) const { return adds_bits(node, type, &Lane::last); }

  bool waits_for(const Node& node, Symbol type, Symbol cause) const {
    return left(node, cause) > 0 && events_of_[cause][node.done[cause]] < events_of_[type][node.done[type]];
  }

  void put_out(Node& node, Symbol type, Order* order) {
    if (order != nullptr) order->push_back(events_of_[type][node.done[type]]);
    ++node.done[type];
    budget_.spend(1);
  }

  void put_out_harmless(Node& node, Order* order) {
    for (bool again = true; again;) {
      again = false;
      budget_.spend(types_.size() * (lanes_.size() + 1));
      for (const Symbol type : types_) {
        if (left(node, type) == 0 || advances(node, type)) continue;
        const auto holds_back = [&](Symbol cause) { return waits_for(node, type, cause); };
        while (left(node, type) > 0 && std::ranges::none_of(judge_.causes_of(type), holds_back)) {
          put_out(node, type, order);
          again = again || !judge_.effects_of(type).empty();
        }
      }
    }
    node.least = node.suppressed;
    for (const Symbol type : types_) node.least += completes(node, type) ? left(node, type) : 0;
  }

  Node root(Order* order) {
    Node node{.done = std::vector<std::uint32_t>(judge_.types())};
    for (const Lane& lane : lanes_) node.states.push_back(lane.first);
    put_out_harmless(node, order);
    return node;
  }

  // Puts out the type's next event. Its causes that are not out yet can never follow.
  Node after(Node node, Symbol type, Order* order) {
    for (const Symbol cause : judge_.causes_of(type)) {
      for (; waits_for(node, type, cause); ++node.done[cause]) ++node.suppressed;
    }
    put_out(node, type, order);
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
      node.states[lane] = lanes_[lane].forward(node.states[lane], type);
    }
    put_out_harmless(node, order);
    ++node.depth;
    node.choice = type;
    return node;
  }

  // The most promising first.
  std::vector<Node> children(const Node& node) {
    std::vector<Node> next;
    for (const Symbol type : types_) {
      if (left(node, type) == 0 || completes(node, type)) continue;
      next.push_back(after(node, type, nullptr));
      budget_.spend(kStepsPerNode);
      // Only the first path is finished without steps, and that in a hurry.
      if (budget_.is_spent() && found_.empty() && next.back().least == node.least) {
        skipped_least_ = std::min(skipped_least_, node.least);
        break;
      }
    }
    std::ranges::stable_sort(next, {}, &Node::least);
    return next;
  }

  bool may_be_wanted(const Node& node) const {
    return node.least < fewest_ || (node.least == fewest_ && fewest_ > 0 && found_.size() < kMostTies);
  }

  bool was_reached(const Node& node) {
    const auto [place, is_new] = reached_.try_emplace({node.done, node.states}, node.suppressed);
    if (!is_new && place->second <= node.suppressed) return true;
    place->second = node.suppressed;
    return false;
  }

  void record(const Node& leaf, const Word& path) {
    if (leaf.least < fewest_) found_.clear();
    fewest_ = leaf.least;
    Order bound;
    Node node = root(&bound);
    for (const Symbol type : path) node = after(std::move(node), type, &bound);
    Order order = among_the_others(bound);
    const auto has_same_types = [&](const Order& other) { return sorted_types(other) == sorted_types(order); };
    budget_.spend(judge_.events().size() * (1 + 8 * found_.size()));
    if (std::ranges::none_of(found_, has_same_types)) found_.push_back(std::move(order));
  }

  Word sorted_types(const Order& order) const {
    Word types = in_order(judge_.events(), order);
    std::ranges::sort(types);
    return types;
  }

  // The bound events change places among themselves, and all others stay.
  Order among_the_others(const Order& bound) const {
    std::vector<bool> kept(judge_.events().size());
    for (const std::uint32_t event : bound) kept[event] = true;
    Order order;
    auto next = bound.begin();
    for (std::uint32_t event = 0; event < kept.size(); ++event) {
      if (kept[event]) order.push_back(*next++);
      if (!judge_.is_bound(judge_.events()[event])) order.push_back(event);
    }
    return order;
  }

  const Judge& judge_;
  Budget budget_;
  std::vector<Lane> lanes_;
  Word types_;  // The bound ones, by their first event.
  std::vector<Order> events_of_;
  std::map<std::pair<std::vector<std::uint32_t>, std::vector<Bits>>, std::uint32_t>
      reached_;  // With so few suppressed.
  std::vector<Order> found_;
  std::uint32_t fewest_ = std::numeric_limits<std::uint32_t>::max();
  std::uint32_t skipped_least_ = std::numeric_limits<std::uint32_t>::max();  // Of the nodes that were left out.
};

}  // namespace

Hidings find_hidings(const Judge& judge, Budget budget) { return HidingSearch(judge, budget).run(); }

}  // namespace bennu::patterns

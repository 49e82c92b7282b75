#include "layer/wiring.hpp"

namespace bennu {

Wiring::Wiring(std::shared_ptr<const Plan> plan, InstanceId id, bool protect)
    : plan_(std::move(plan)), id_(id), protect_(protect) {
  for (EdgeIndex index = 0; index < plan_->edges.size(); ++index) {
    if (!has_edge(index)) continue;
    if (edge(index).to == id.op) edges_in_.push_back(index);
    if (edge(index).from == id.op) edges_out_.push_back(index);
  }
  has_input_on_demand_ = std::ranges::any_of(edges_in_, [this](EdgeIndex index) { return is_on_demand(index); });
  must_settle_ = plan_->has_edges_on_demand();
  is_all_stored_ = std::ranges::all_of(plan_->operators, &PlannedOperator::stored);
  fast_path_ = allows_fast_path();
  minds_silence_ = std::ranges::any_of(
      plan_->operators, [](const PlannedOperator& op) { return op.expectations.every && op.life != Life::kGone; });
}

bool Wiring::is_heir() const {
  return std::ranges::any_of(edges_in_, [this](EdgeIndex index) { return edge(index).carries_state(); });
}

bool Wiring::has_heir() const {
  return std::ranges::any_of(edges_out_, [this](EdgeIndex index) { return edge(index).carries_state(); });
}

std::map<OperatorIndex, std::uint32_t> Wiring::neighbours(const std::map<OperatorIndex, std::uint32_t>& known,
                                                          const std::vector<std::uint32_t>& deployed) const {
  std::map<OperatorIndex, std::uint32_t> sizes;
  const auto add = [&](OperatorIndex op) { sizes[op] = known.contains(op) ? known.at(op) : deployed.at(op); };
  for (const EdgeIndex index : edges_in_) add(edge(index).from);
  for (const EdgeIndex index : edges_out_) add(edge(index).to);
  return sizes;
}

std::vector<ChannelKey> Wiring::channels_gained(EdgeIndex index, std::uint32_t before, std::uint32_t after) const {
  std::vector<ChannelKey> gained;
  if (edge(index).linking == Linking::kAll) {
    for (std::uint32_t far = before; far < after; ++far) gained.push_back({index, far});
  } else if (edge(index).linking == Linking::kSameNode && before <= id_.index && id_.index < after) {
    gained.push_back({index, id_.index});
  }
  return gained;
}

bool Wiring::has_monitor() const {
  const Expectations& expected = op().expectations;
  return expected.every || !expected.required.empty() || std::ranges::any_of(edges_out_, [this](EdgeIndex index) {
           return edge(index).from_port == kMissingPort && takes_rows(index);
         });
}

bool Wiring::has_failure_branch() const {
  return has_monitor() || std::ranges::any_of(edges_in_, [this](EdgeIndex index) {
           return edge(index).bypass_of || edge(index).from_port == kPresencePort;
         });
}

std::vector<EdgeIndex> Wiring::bypasses_of(EdgeIndex index) const {
  std::vector<EdgeIndex> bypasses;
  for (const EdgeIndex other : edges_out_) {
    if (edge(other).bypass_of == index && takes_rows(other)) bypasses.push_back(other);
  }
  return bypasses;
}

bool Wiring::journals_whole(EdgeIndex index) const {
  const PlannedOperator& sender = plan().operators[edge(index).from];
  const std::string& device = plan().operators[edge(index).to].placement.pin;
  const bool same_fate =
      edge(index).linking == Linking::kSameNode || (!device.empty() && device == sender.placement.pin);
  // No node may be left that can run the sender, and a replay that waited for it would hold up the other ways.
  const bool may_be_stranded =
      !sender.pinned() && !sender.placement.needs.empty() && (edges_in_.size() > 1 || has_failure_branch());
  return may_be_stranded || is_on_demand(index) || sender.reliability.when_full == WhenFull::kDrop || !sender.stored ||
         (sender.pinned() && !same_fate);
}

// Decided by the process alone: an instance that began to journal only after its first timer or notice could, in a
// replay, put that before packets whose output it has already released.
bool Wiring::allows_fast_path() const {
  if (op().role != Role::kTransform || op().uses_timers || edges_in_.size() != 1 || has_failure_branch()) return false;
  const Placement& sender = plan().operators[edge(edges_in_.front()).from].placement;
  if (journals_whole(edges_in_.front()) || sender.parallelism > 1 || !sender.each.empty()) return false;
  return std::ranges::all_of(edges_out_, [this](EdgeIndex index) {
    return plan().operators[edge(index).to].placement.each.empty() && !edge(index).bypass_of;
  });
}

}  // namespace bennu

#include "coreservices/metadata.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"

namespace bennu {

Record Record::assigned_to(NodeId node) const {
  Record next = *this;
  next.term = term.next();
  next.host = node;
  next.attempt = Token::kNone;
  next.published = false;
  next.move_to = NodeId::kNone;
  return next;
}

void spread_over_zones(std::vector<NodeInfo>& nodes, const std::string& own) {
  // Without a copy in another zone, the loss of one zone would take all. So the host's own comes last.
  std::map<std::string, std::size_t> taken = {{own, nodes.size()}};
  std::map<NodeId, std::size_t> round;
  for (const NodeInfo& node : nodes) round[node.id] = node.zone.empty() ? 0 : taken[node.zone]++;
  std::ranges::stable_sort(nodes, {}, [&](const NodeInfo& node) { return round.at(node.id); });
}

std::vector<InstanceId> Deployment::neighbours_of(const InstanceId& instance) const {
  std::set<OperatorIndex> ops;
  std::vector<InstanceId> neighbours;
  for (const Edge& edge : plan.edges) {
    if (edge.life == Life::kGone || (edge.from != instance.op && edge.to != instance.op)) continue;
    const OperatorIndex far = edge.from == instance.op ? edge.to : edge.from;
    if (edge.linking == Linking::kAll) ops.insert(far);
    if (edge.linking == Linking::kSameNode) neighbours.push_back({id, far, instance.index});
  }
  for (const OperatorIndex op : ops) {
    for (std::uint32_t index = 0; index < group_sizes[op]; ++index) neighbours.push_back({id, op, index});
  }
  return neighbours;
}

std::string instance_name(const PlannedOperator& op, std::uint32_t index) {
  const bool group = !op.placement.each.empty() || op.placement.parallelism > 1;
  return group ? fmt::format("{}[{}]", op.name, index) : op.name;
}

void validate(const Deployment& deployment) {
  const auto require = [](bool holds, const char* otherwise) {
    if (!holds) throw UsageError(otherwise);
  };
  const std::size_t operators = deployment.plan.operators.size();
  require(deployment.group_sizes.size() == operators, "a group has no size");
  for (const std::uint32_t size : deployment.group_sizes) require(size <= kMaxNodes, "a group is too large");
  for (const Signal& signal : deployment.signals) require(signal.op < operators, "a signal is for no operator");
  for (const OperatorIndex op : deployment.rollout.rewired) require(op < operators, "an update is for no operator");
  if (!deployment.first_plan) return validate(deployment.plan);
  validate_updated(deployment.plan);
  for (const auto* earlier : {&deployment.first_plan, &deployment.rollout.before}) {
    if (!*earlier) continue;
    validate_updated(**earlier);
    require((*earlier)->operators.size() <= operators, "a plan has shrunk");
  }
}

}  // namespace bennu

#include <algorithm>
#include <set>

#include "base/containers.hpp"
#include "base/units.hpp"
#include "processes/compile_steps.hpp"

namespace bennu {
namespace {

constexpr std::string_view kMaxDelay = "max_delay";

// Zero if it is not set. Nothing if it is malformed, which is reported elsewhere, or differs between nodes.
std::optional<Duration> delay_of(const PlannedOperator& op, std::string_view key) {
  const Setting* setting = lookup(op.with, key);
  if (setting == nullptr) return Duration();
  const auto* text = std::get_if<std::string>(setting);
  try {
    return text != nullptr ? std::optional(parse_duration(*text)) : std::nullopt;
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

// `senders` has those of each operator.
std::set<OperatorIndex> upstream_of(OperatorIndex op, const std::vector<std::vector<OperatorIndex>>& senders) {
  std::set<OperatorIndex> found;
  for (std::vector<OperatorIndex> open = {op}; !open.empty();) {
    const OperatorIndex receiver = open.back();
    open.pop_back();
    for (const OperatorIndex sender : senders[receiver]) {
      if (found.insert(sender).second) open.push_back(sender);
    }
  }
  return found;
}

bool takes_delay(const OperatorSpec* spec) {
  return spec != nullptr && spec->role == Role::kSource &&
         std::ranges::find(spec->params, kMaxDelay, &ParamSpec::name) != spec->params.end();
}

}  // namespace

void raise_source_delays(Plan& plan, const Registry& registry) {
  std::vector<std::vector<OperatorIndex>> senders(plan.operators.size());
  for (const Edge& edge : plan.edges) senders[edge.to].push_back(edge.from);
  for (OperatorIndex op = 0; op < plan.operators.size(); ++op) {
    const PlannedOperator& asking = plan.operators[op];
    const OperatorSpec* spec = registry.find(asking.type);
    if (spec == nullptr || spec->delay_param.empty()) continue;
    const Duration wanted = delay_of(asking, spec->delay_param).value_or(Duration());
    if (wanted == Duration()) continue;
    for (const OperatorIndex index : upstream_of(op, senders)) {
      PlannedOperator& source = plan.operators[index];
      if (takes_delay(registry.find(source.type)) && delay_of(source, kMaxDelay).value_or(wanted) < wanted) {
        source.with[std::string(kMaxDelay)] = asking.with.at(std::string(spec->delay_param));
      }
    }
  }
}

}  // namespace bennu

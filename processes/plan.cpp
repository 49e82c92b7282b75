#include "processes/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"
#include "processes/branch_rules.hpp"
#include "processes/graph.hpp"
#include "processes/parameters.hpp"
#include "processes/rules.hpp"
#include "processes/template.hpp"

namespace bennu {
namespace {

void require(bool holds, const char* otherwise) {
  if (!holds) throw UsageError(std::string("the plan is not valid: ") + otherwise);
}

void validate_reliability(const Reliability& reliability) {
  require(reliability.checkpointing <= Checkpointing::kUncoordinated && reliability.when_full <= WhenFull::kDrop &&
              reliability.when_degraded <= WhenDegraded::kWait && reliability.when_lost <= WhenLost::kWait,
          "a choice under `reliability` is unknown");
  with_settings({}, {{"backups", std::to_string(reliability.backups)},
                     {"checkpoint_every", fmt::format("{}us", reliability.checkpoint_every.count())},
                     {"failure_timeout", fmt::format("{}us", reliability.failure_timeout.count())},
                     {"buffer_memory", fmt::format("{}B", reliability.buffer_memory)},
                     {"buffer_limit", fmt::format("{}B", reliability.buffer_limit)}});
}

void validate_operator(const PlannedOperator& op) {
  check_name(op.name);
  check_node_name(op.type);
  require(op.role <= Role::kAgent, "an operator's role is unknown");
  validate_reliability(op.reliability);

  const Placement& placement = op.placement;
  for (const std::string& name : {placement.pin, placement.each, placement.prefer}) {
    if (!name.empty()) check_node_name(name);
  }
  std::for_each(placement.needs.begin(), placement.needs.end(), check_node_name);
  check_setting(parallelism_key(), std::to_string(placement.parallelism));
  check_placement(op);
  check_expectations(op);
  check_storage(op);
  require(op.by.size() <= kMaxColumns, "an operator is split by too many columns");

  for (const auto& [key, setting] : op.with) {
    const Names references = references_in(setting);
    require(std::all_of(references.begin(), references.end(), is_instance_reference), "a parameter is not filled in");
  }
}

bool is_linked_rightly(const Plan& plan, const Edge& edge) {
  const std::string& senders = plan.operators[edge.from].placement.each;
  const std::string& receivers = plan.operators[edge.to].placement.each;
  if (edge.linking == Linking::kSameNode) return !senders.empty() && senders == receivers;
  return edge.linking == Linking::kAll ||
         (edge.linking == Linking::kOnDemand && !edge.needs_watermarks && !edge.bypass_of);
}

void validate_edges(const Plan& plan) {
  std::set<std::tuple<OperatorIndex, std::string, OperatorIndex, std::string>> seen;
  std::vector<bool> is_reached(plan.operators.size());
  for (const Edge& edge : plan.edges) {
    require(edge.from < plan.operators.size() && edge.to < plan.operators.size(), "an edge has no operator at one end");
    if (edge.from_port != kPresencePort) check_name(edge.from_port);
    check_name(edge.to_port);
    require(seen.emplace(edge.from, edge.from_port, edge.to, edge.to_port).second, "an edge is there twice");
    require(plan.operators[edge.to].role != Role::kSource, "a source has an input");
    require(edge.feedback == (edge.to <= edge.from), "a receiver comes before its sender");
    require(!edge.feedback || !edge.needs_watermarks, "a feedback edge is marked wrongly");
    require(is_linked_rightly(plan, edge), "an edge joins the wrong instances");
    if (!edge.feedback) is_reached[edge.to] = true;
  }
  for (const OperatorIndex op : roots(plan)) is_reached[op] = true;
  require(std::find(is_reached.begin(), is_reached.end(), false) == is_reached.end(), "no source reaches an operator");
}

void validate_bypasses(const Plan& plan) {
  for (const Edge& edge : plan.edges) {
    require(edge.from_port != kBypassPort, "a bypass does not start at the senders of its operator");
    if (!edge.bypass_of) continue;
    require(*edge.bypass_of < plan.edges.size(), "a bypass stands for no edge");
    const Edge& bypassed = plan.edges[*edge.bypass_of];
    require(bypassed.from == edge.from && bypassed.from_port == edge.from_port && bypassed.to != edge.to &&
                !bypassed.bypass_of,
            "a bypass stands for the wrong edge");
    check_bypass(plan, edge, bypassed);
  }
}

void validate_loops(const Plan& plan) {
  Plan marked = plan;
  mark_loops(marked);
  require(encode(marked) == encode(plan), "its loops are marked wrongly");
}

// A table's headings come in any letter case.
std::string attribute_of(std::string_view node, const Attributes& attributes, const std::string& name,
                         const std::string& key) {
  if (attributes.contains(name)) return attributes.at(name);
  Names known;
  for (const auto& [other, value] : attributes) {
    if (lower_case(other) == lower_case(name)) return value;
    known.push_back(other);
  }
  throw UsageError(Problem{
      .key = key,
      .cause = fmt::format("node {} has no attribute {}", in_quotes(node), in_quotes(name)),
      .fix = known.empty() ? "Give it one in a scenario, or with `bennu layer --attribute`." : suggest(name, known)});
}

}  // namespace

std::optional<OperatorIndex> Plan::find(std::string_view op) const {
  for (OperatorIndex index = 0; index < operators.size(); ++index) {
    if (operators[index].name == op && operators[index].life == Life::kLive) return index;
  }
  return std::nullopt;
}

bool Plan::has_edges_on_demand() const {
  return std::ranges::any_of(
      edges, [](const Edge& edge) { return edge.linking == Linking::kOnDemand && edge.life != Life::kGone; });
}

void validate(const Plan& plan) {
  check_name(plan.name);
  require(!plan.operators.empty(), "it has no operators");
  const auto is_live = [](const auto& part) { return part.life == Life::kLive; };
  require(
      plan.generation == 0 && std::ranges::all_of(plan.operators, is_live) && std::ranges::all_of(plan.edges, is_live),
      "it has been running");
  require(plan.operators.size() <= kMaxOperators && plan.edges.size() <= kMaxEdges &&
              encode(plan).size() <= 2 * kMaxFilledBytes,
          "it is too large");
  std::set<std::string_view> names;
  for (const PlannedOperator& op : plan.operators) {
    validate_operator(op);
    require(names.insert(op.name).second, "two operators have one name");
  }
  validate_edges(plan);
  validate_loops(plan);
  validate_bypasses(plan);
}

void validate_updated(const Plan& plan) {
  check_name(plan.name);
  require(plan.operators.size() + plan.edges.size() <= kMaxPlanEntries, "it is too large");
  for (const PlannedOperator& op : plan.operators) {
    require(op.life <= Life::kGone, "an operator's life is unknown");
    validate_operator(op);
  }
  for (const Edge& edge : plan.edges) {
    require(edge.from < plan.operators.size() && edge.to < plan.operators.size(), "an edge has no operator at one end");
    require(edge.life <= Life::kGone && edge.life >= plan.operators[edge.from].life &&
                edge.life >= plan.operators[edge.to].life,
            "an edge outlives one of its ends");
    require(edge.bypass_of.value_or(0) < plan.edges.size(), "a bypass stands for no edge");
    require(is_linked_rightly(plan, edge), "an edge joins the wrong instances");
  }
}

Settings instance_settings(const PlannedOperator& op, std::uint32_t index, std::string_view node,
                           const Attributes& attributes) {
  Settings settings = op.with;
  for (auto& entry : settings) {
    const auto value_of = [&](const std::string& reference) {
      if (reference == kIndexReference) return std::to_string(index);
      if (reference == kNodeReference) return std::string(node);
      return attribute_of(node, attributes, reference.substr(std::min(kAttributePrefix.size(), reference.size())),
                          entry.first);
    };
    const auto folder = op.path_folders.find(entry.first);
    for (std::string* text : texts_in(entry.second)) {
      *text = Template::parse(*text).filled(value_of);
      if (folder != op.path_folders.end()) *text = resolve_path(folder->second, *text);
    }
  }
  return settings;
}

}  // namespace bennu

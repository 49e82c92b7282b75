#include "lab/scenario/draft.hpp"

#include <algorithm>
#include <filesystem>

#include "base/containers.hpp"
#include "lab/scenario/fit.hpp"
#include "processes/workflow.hpp"

namespace bennu {
namespace {

using Nodes = std::vector<ScenarioNode>;

constexpr std::size_t kGroupSize = 3;

void add_tags(ScenarioNode& node, const Names& tags) {
  for (const std::string& tag : tags) {
    if (!contains(node.tags, tag)) node.tags.push_back(tag);
  }
}

bool has_tags(const ScenarioNode& node, const Names& tags) {
  return std::ranges::all_of(tags, [&](const std::string& tag) { return contains(node.tags, tag); });
}

bool has_node(const Nodes& nodes, const std::string& name) {
  return std::ranges::find(nodes, name, &ScenarioNode::name) != nodes.end();
}

void add_numbered(Nodes& nodes, const std::string& stem, const Names& tags) {
  std::size_t number = 1;
  while (has_node(nodes, stem + std::to_string(number))) ++number;
  nodes.push_back({.name = stem + std::to_string(number), .tags = tags});
  nodes.back().attributes["number"] = std::to_string(number);
}

void add_named(Nodes& nodes, const std::string& name, const Names& tags) {
  if (name == kCoreName) {
    throw UsageError("no node on this machine can be named \"core\", which stands for the core services",
                     "Choose another name.");
  }
  if (!has_node(nodes, name)) nodes.push_back({.name = name});
  add_tags(*std::ranges::find(nodes, name, &ScenarioNode::name), tags);
}

}  // namespace

std::optional<std::string> scenario_file_of(const std::string& process_path) {
  std::filesystem::path path(process_path);
  path.replace_extension(".scenario" + path.extension().string());
  std::error_code ignored;
  return is_regular_file(path, ignored) ? std::optional(path.string()) : std::nullopt;
}

void add_missing_nodes(Scenario& scenario) {
  Nodes& nodes = scenario.nodes;
  for (const PlannedOperator& op : scenario.plan.operators) {
    const Placement& placement = op.placement;
    if (!placement.pin.empty()) add_named(nodes, placement.pin, placement.needs);
    if (!placement.prefer.empty() && !has_node(nodes, placement.prefer)) {
      add_named(nodes, placement.prefer, placement.needs);
    }
  }
  for (const PlannedOperator& op : scenario.plan.operators) {
    const std::string& group = op.placement.each;
    Names tags = op.placement.needs;
    if (group.empty()) {
      const auto fits = [&](const ScenarioNode& node) { return has_tags(node, tags); };
      if (!tags.empty() && std::ranges::none_of(nodes, fits)) add_numbered(nodes, "device", tags);
      continue;
    }
    const auto is_member = [&](const ScenarioNode& node) { return contains(node.tags, group); };
    if (std::ranges::none_of(nodes, is_member)) {
      for (std::size_t member = 0; member < kGroupSize; ++member) add_numbered(nodes, group, {group});
    }
    if (std::ranges::any_of(nodes, [&](const ScenarioNode& node) { return is_member(node) && has_tags(node, tags); })) {
      continue;
    }
    for (ScenarioNode& node : nodes) {
      if (is_member(node)) add_tags(node, tags);
    }
  }
}

Scenario default_scenario(const Draft& draft, const Registry& registry) {
  LoadedProcess loaded = load_process_text(draft.text, draft.path, {}, registry, Paths::kHere);
  if (!loaded.errors.empty()) throw UsageError(loaded.errors.front());
  Scenario scenario{.plan = std::move(loaded.plan)};
  add_missing_nodes(scenario);

  // Every movable operator gets somewhere else to go, and its backups can be replaced after one failure.
  ScenarioNode spare;
  std::size_t wanted = 0;
  for (const PlannedOperator& op : scenario.plan.operators) {
    wanted = std::max<std::size_t>(wanted, op.reliability.backups + 2);
    if (!op.pinned()) add_tags(spare, op.placement.needs);
  }
  do {
    add_numbered(scenario.nodes, "device", spare.tags);
  } while (scenario.nodes.size() < wanted);

  Problems problems(draft.path);
  check_fit(scenario, with_workflow_type(registry), 0, problems);
  if (problems.failed()) throw UsageError(problems.errors().front());
  return scenario;
}

}  // namespace bennu

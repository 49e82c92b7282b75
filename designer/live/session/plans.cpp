#include "designer/live/session/plans.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/archive.hpp"
#include "base/containers.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "processes/branch_rules.hpp"
#include "processes/template.hpp"
#include "processes/workflow.hpp"

namespace bennu::designer {
namespace {

constexpr std::size_t kLongestShownValue = 40;

// One key of an operator, with its value as one line of YAML.
struct Fact {
  std::string section;  // `with`, `reliability`, or none.
  std::string key;
  std::string value;
};

bool is_plain_word(std::string_view text) {
  const auto is_safe = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '/'; };
  return !text.empty() && lower_case(text) != "null" && std::ranges::all_of(text, is_safe);
}

std::string scalar(std::string_view text) {
  if (is_plain_word(text)) return std::string(text);
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += byte < 0x20 || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return quoted + '"';
}

// For a text in which ${ is not to be filled in again.
std::string literal(std::string_view text) { return scalar(Template::literal(std::string(text)).written()); }

using Spelling = std::string (*)(std::string_view);

std::string list_of(const Names& items, Spelling spell = literal) {
  Names spelled;
  for (const std::string& item : items) spelled.push_back(spell(item));
  return fmt::format("[{}]", fmt::join(spelled, ", "));
}

std::string map_of(const Names& entries) { return fmt::format("{{{}}}", fmt::join(entries, ", ")); }

std::string value_of(const Setting& setting, Spelling spell) {
  if (const auto* text = std::get_if<std::string>(&setting)) return spell(*text);
  if (const auto* items = std::get_if<Names>(&setting)) return list_of(*items, spell);
  Names entries;
  for (const auto& [key, text] : std::get<NamedTexts>(setting)) entries.push_back(literal(key) + ": " + spell(text));
  return map_of(entries);
}

// In the largest unit that loses nothing.
std::string exactly(std::uint64_t amount, std::initializer_list<std::pair<std::uint64_t, const char*>> units) {
  const auto* unit = std::ranges::find_if(units, [amount](const auto& each) { return amount % each.first == 0; });
  return fmt::format("{}{}", amount / unit->first, unit->second);
}

std::string duration_text(Duration duration) {
  return exactly(static_cast<std::uint64_t>(duration.count()),
                 {{60'000'000, "m"}, {1'000'000, "s"}, {1000, "ms"}, {1, "us"}});
}

std::string size_text(std::uint64_t bytes) { return exactly(bytes, {{kMiB, "MiB"}, {kKiB, "KiB"}, {1, "B"}}); }

NamedTexts settings_of(const Reliability& set) {
  return {{"backups", std::to_string(set.backups)},
          {"checkpoint_every", duration_text(set.checkpoint_every)},
          {"failure_timeout", duration_text(set.failure_timeout)},
          {"checkpointing", set.checkpointing == Checkpointing::kCoordinated ? "coordinated" : "uncoordinated"},
          {"buffer_memory", size_text(set.buffer_memory)},
          {"buffer_limit", size_text(set.buffer_limit)},
          {"when_full", set.when_full == WhenFull::kBlock ? "block" : "drop"},
          {"when_degraded", set.when_degraded == WhenDegraded::kWait ? "wait" : "continue"},
          {"when_lost", set.when_lost == WhenLost::kWait ? "wait" : "continue"}};
}

void add_entries(const Settings& settings, Names& entries) {
  for (const auto& [key, setting] : settings) entries.push_back(key + ": " + value_of(setting, literal));
}

Names entries_of(const ActionDefinition& action, const Settings& beside) {
  Names inner;
  std::string value;
  if (action.kind == ActionKind::kRun) {
    value = list_of(action.words);
  } else if (action.kind == ActionKind::kEmit && !action.with.empty()) {
    value = value_of(action.with.begin()->second, literal);
  } else if (action.plan && action.with.empty()) {
    value = literal(action.plan->name + ".yaml");
  } else {
    add_entries(action.with, inner);
    value = map_of(inner);
  }
  Reader::require(action.kind <= ActionKind::kMove, "an action is of an unknown kind");
  Names entries{action_names()[static_cast<std::size_t>(action.kind)] + ": " + value};
  add_entries(beside, entries);
  return entries;
}

WorkflowDefinition definition_of(const PlannedOperator& op) {
  return workflow_in(Params(workflow_spec().params, instance_settings(op, 0, "", {})));
}

void add_workflow(const PlannedOperator& op, std::vector<Fact>& facts) {
  const WorkflowDefinition workflow = definition_of(op);
  for (const auto& [key, setting] : workflow.with) facts.push_back({"", key, value_of(setting, literal)});
  std::string steps;
  for (const StepDefinition& step : workflow.steps) {
    Names entries = entries_of(step.action, step.with);
    if (step.undo) entries.push_back("undo: " + map_of(entries_of(*step.undo, step.undo_with)));
    steps += "\n      - " + map_of(entries);
  }
  facts.push_back({"", "steps", steps});
}

void add_inputs(const Plan& plan, OperatorIndex op, std::vector<Fact>& facts) {
  std::map<std::string, std::set<std::string>> senders;  // By port.
  Names watched;
  for (const Edge& edge : plan.edges) {
    if (edge.to != op) continue;
    if (const std::optional<Arrow> arrow = arrow_of(plan, edge)) {
      senders[arrow->to_port].insert(arrow->from + (arrow->from_port == kOutPort ? "" : "." + arrow->from_port));
    } else if (edge.to_port == kFailuresPort) {
      watched.push_back(plan.operators[edge.from].name);
    }
  }
  const auto one_or_list = [](const std::set<std::string>& names) {
    return names.size() == 1 ? literal(*names.begin()) : list_of({names.begin(), names.end()});
  };
  if (!watched.empty()) facts.push_back({"", "on_failure", one_or_list({watched.begin(), watched.end()})});
  if (senders.empty()) return;
  Names ports;
  for (const auto& [port, names] : senders) ports.push_back(scalar(port) + ": " + one_or_list(names));
  const bool is_plain = senders.size() == 1 && senders.begin()->first == kInPort;
  facts.push_back({"", "from", is_plain ? one_or_list(senders.begin()->second) : map_of(ports)});
}

// A plan has no `release`, but one of its rows leaving shows that it was given.
bool releases_rows(const Plan& plan, OperatorIndex op) {
  try {
    for (const Edge& edge : plan.edges) {
      if (edge.from == op && edge.from_port != kPresencePort) check_rows_stay(plan, edge);
    }
    return false;
  } catch (const UsageError&) {
    return true;
  }
}

std::vector<Fact> facts_of(const Plan& plan, OperatorIndex index) {
  const PlannedOperator& op = plan.operators[index];
  std::vector<Fact> facts;
  const auto add = [&facts](const char* key, bool is_set, std::string value) {
    if (is_set) facts.push_back({"", key, std::move(value)});
  };
  add("type", !is_workflow(op), literal(op.type));
  add_inputs(plan, index, facts);
  const Placement& placement = op.placement;
  add("pin", !placement.pin.empty(), literal(placement.pin));
  add("each", !placement.each.empty(), literal(placement.each));
  add("prefer", !placement.prefer.empty(), literal(placement.prefer));
  add("needs", !placement.needs.empty(), list_of(placement.needs));
  add("parallelism", placement.parallelism != 1, std::to_string(placement.parallelism));
  const Expectations& expected = op.expectations;
  const bool expects = expected.every || !expected.required.empty();
  add("expect_every", expected.every.has_value(), duration_text(expected.every.value_or(Duration())));
  add("expect_by", expects && !expected.by.empty(), list_of(expected.by));
  add("require", !expected.required.empty(), list_of(expected.required));
  add("store", !op.stored, "false");
  add("release", !op.stored && releases_rows(plan, index), "true");
  for (const auto& [key, value] : settings_of(op.reliability)) facts.push_back({"reliability", key, value});
  if (is_workflow(op)) {
    add_workflow(op, facts);
  } else {
    for (const auto& [key, setting] : op.with) facts.push_back({"with", key, value_of(setting, scalar)});
  }
  return facts;
}

std::string entry_of(const Plan& plan, OperatorIndex op) {
  const NamedTexts defaults = settings_of(Reliability());
  std::string text = fmt::format("  {}:\n", scalar(plan.operators[op].name));
  std::string section;
  for (const Fact& fact : facts_of(plan, op)) {
    if (fact.section == "reliability" && contains(defaults, std::pair(fact.key, fact.value))) continue;
    if (std::exchange(section, fact.section) != fact.section && !section.empty()) text += "    " + section + ":\n";
    text += fmt::format("{}{}:{}{}\n", section.empty() ? "    " : "      ", scalar(fact.key),
                        fact.value.starts_with('\n') ? "" : " ", fact.value);
  }
  return text;
}

std::string difference_in(const std::string& key, const std::string* drawn, const std::string* deployed) {
  const auto shown = [](const std::string* value) { return value == nullptr ? "(not set)" : *value; };
  if (std::max(shown(drawn).size(), shown(deployed).size()) > kLongestShownValue || key == "steps") {
    return fmt::format("`{}` has changed", key);
  }
  return fmt::format("{} {} → {}", key, shown(deployed), shown(drawn));
}

Names differences_in(const Plan& drawn, OperatorIndex here, const Plan& deployed, OperatorIndex there) {
  using Key = std::pair<std::string, std::string>;
  const auto values_of = [](const Plan& plan, OperatorIndex op) {
    std::map<Key, std::string> values;
    for (Fact& fact : facts_of(plan, op)) values[{fact.section, fact.key}] = std::move(fact.value);
    return values;
  };
  const std::map<Key, std::string> wanted = values_of(drawn, here);
  std::map<Key, std::string> running = values_of(deployed, there);
  const PlannedOperator& op = drawn.operators[here];
  if (op.local && op.placement.pin.empty()) running.erase({"", "pin"});

  std::set<Key> keys;
  for (const auto& [key, value] : wanted) keys.insert(key);
  for (const auto& [key, value] : running) keys.insert(key);
  Names found;
  for (const Key& key : keys) {
    const std::string* now = lookup(wanted, key);
    const std::string* before = lookup(running, key);
    if (now == nullptr || before == nullptr || *now != *before) found.push_back(difference_in(key.second, now, before));
  }
  if (found.empty() && drawn.name == deployed.name && op.with != deployed.operators[there].with) {
    found.emplace_back("a process that it starts has changed");
  }
  return found;
}

}  // namespace

std::optional<Arrow> arrow_of(const Plan& plan, const Edge& edge) {
  if (edge.from_port == kPresencePort) return std::nullopt;
  Arrow arrow{plan.operators[edge.from].name, edge.from_port, plan.operators[edge.to].name, edge.to_port};
  if (edge.bypass_of) {
    arrow.from = plan.operators[plan.edges[*edge.bypass_of].to].name;
    arrow.from_port = kBypassPort;
  }
  return arrow;
}

std::string text_of(const Plan& plan) {
  std::string operators;
  std::string workflows;
  for (OperatorIndex op = 0; op < plan.operators.size(); ++op) {
    (is_workflow(plan.operators[op]) ? workflows : operators) += entry_of(plan, op);
  }
  return fmt::format("# As it was deployed, with its parameters filled in.\nbennu: 1\nname: {}\n{}{}{}{}",
                     scalar(plan.name), operators.empty() ? "" : "operators:\n", operators,
                     workflows.empty() ? "" : "workflows:\n", workflows);
}

Names differences(const Plan& drawn, const Plan& deployed) {
  Names found;
  if (drawn.name != deployed.name)
    found.push_back("the process's " + difference_in("name", &drawn.name, &deployed.name));
  for (OperatorIndex here = 0; here < drawn.operators.size(); ++here) {
    const std::string& name = drawn.operators[here].name;
    const std::optional<OperatorIndex> there = deployed.find(name);
    if (!there) found.push_back(name + " is new");
    for (const std::string& difference : there ? differences_in(drawn, here, deployed, *there) : Names()) {
      found.push_back(fmt::format("{}: {}", name, difference));
    }
  }
  for (const PlannedOperator& op : deployed.operators) {
    if (!drawn.find(op.name)) found.push_back(op.name + " is removed");
  }
  return found;
}

}  // namespace bennu::designer

#include <fmt/format.h>

#include <set>

#include "base/containers.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "processes/difference.hpp"
#include "processes/workflow.hpp"

namespace bennu {
namespace {

// What an operator's entry in a process file says, by key. An empty text stands for a key that is not set.
using Entry = std::map<std::string, std::string>;

std::string listed(const auto& items) { return items.empty() ? "" : fmt::format("[{}]", fmt::join(items, ", ")); }

std::string text_of(const Setting& setting) {
  return std::visit(Overloaded{[](const std::string& text) { return text.empty() ? "\"\"" : text; },
                               [](const Names& names) { return fmt::format("[{}]", fmt::join(names, ", ")); },
                               [](const NamedTexts& texts) {
                                 Names pairs;
                                 for (const auto& [name, text] : texts)
                                   pairs.push_back(fmt::format("{}: {}", name, text));
                                 return fmt::format("{{{}}}", fmt::join(pairs, ", "));
                               }},
                    setting);
}

std::string inputs_of(const Plan& plan, OperatorIndex op) {
  std::set<std::string> inputs;
  for (const Edge& edge : plan.edges) {
    if (edge.to != op || edge.life != Life::kLive) continue;
    const std::string& sender = plan.operators[edge.bypass_of ? plan.edges[*edge.bypass_of].to : edge.from].name;
    const std::string_view port = edge.bypass_of ? kBypassPort : std::string_view(edge.from_port);
    inputs.insert(fmt::format("{}{}{}{}", edge.to_port == kInPort ? "" : edge.to_port + ": ", sender,
                              port == kOutPort ? "" : ".", port == kOutPort ? "" : port));
  }
  return inputs.size() == 1 ? *inputs.begin() : listed(inputs);
}

Entry entry_of(const Plan& plan, OperatorIndex index) {
  const PlannedOperator& op = plan.operators[index];
  const Reliability& reliability = op.reliability;
  const Expectations& expected = op.expectations;
  Entry entry = {
      {"type", op.type},
      {"from", inputs_of(plan, index)},
      {"pin", op.placement.pin},
      {"each", op.placement.each},
      {"prefer", op.placement.prefer},
      {"needs", listed(op.placement.needs)},
      {"parallelism", std::to_string(op.placement.parallelism)},
      {"store", op.stored ? "true" : "false"},
      {"expect_every", expected.every ? format_duration(*expected.every) : ""},
      {"expect_by", expected.every || !expected.required.empty() ? listed(expected.by) : ""},
      {"require", listed(expected.required)},
      {"backups", std::to_string(reliability.backups)},
      {"checkpoint_every", format_duration(reliability.checkpoint_every)},
      {"failure_timeout", format_duration(reliability.failure_timeout)},
      {"checkpointing", reliability.checkpointing == Checkpointing::kCoordinated ? "coordinated" : "uncoordinated"},
      {"buffer_memory", format_size(reliability.buffer_memory)},
      {"buffer_limit", format_size(reliability.buffer_limit)},
      {"when_full", reliability.when_full == WhenFull::kBlock ? "block" : "drop"},
      {"when_degraded", reliability.when_degraded == WhenDegraded::kWait ? "wait" : "continue"},
      {"when_lost", reliability.when_lost == WhenLost::kWait ? "wait" : "continue"}};
  for (const auto& [key, setting] : op.with) {
    // A workflow's steps are compiled into its settings, which no person could read.
    const std::string text = is_workflow(op) ? fmt::format("{:016x}", stable_hash(encode(setting))) : text_of(setting);
    entry["with." + key] = text;
  }
  return entry;
}

void describe_entries(const std::string& name, Entry before, Entry after, Names& lines) {
  for (const auto& [key, text] : before) after.try_emplace(key);
  const auto shown = [](const std::string& text) { return text.empty() ? "(not set)" : printable(text); };
  for (const auto& [key, text] : after) {
    if (text != before[key])
      lines.push_back(fmt::format("~ {}: {}: {} -> {}", name, key, shown(before[key]), shown(text)));
  }
}

}  // namespace

Names describe_changes(const Plan& before, const Plan& after) {
  Names lines;
  for (OperatorIndex index = 0; index < after.operators.size(); ++index) {
    const PlannedOperator& op = after.operators[index];
    if (op.life != Life::kLive) continue;
    Entry entry = entry_of(after, index);
    const std::optional<OperatorIndex> old = before.find(op.name);
    if (!old) {
      lines.push_back(
          fmt::format("+ {}: {}{}{}", op.name, op.type, entry["from"].empty() ? "" : " from ", entry["from"]));
      continue;
    }
    Entry old_entry = entry_of(before, *old);
    // It stays where the core has put it.
    if (op.local && entry["pin"].empty()) entry["prefer"] = old_entry["prefer"] = old_entry["pin"] = "";
    describe_entries(op.name, std::move(old_entry), std::move(entry), lines);
  }
  for (const PlannedOperator& op : before.operators) {
    if (op.life == Life::kLive && !after.find(op.name)) lines.push_back(fmt::format("- {}: {}", op.name, op.type));
  }
  return lines;
}

}  // namespace bennu

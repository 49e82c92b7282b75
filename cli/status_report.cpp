#include "cli/status_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/terminal.hpp"
#include "wire/keys/keys.hpp"

namespace bennu::cli {
namespace {

// A larger group has one line for all its instances in the same state.
constexpr std::size_t kMostListed = 16;

std::string listed(const Names& names) { return names.empty() ? "-" : fmt::format("{}", fmt::join(names, ",")); }

struct Line {
  std::string name;  // `qrs`, `mote[3]` in a group, or `mote[*]` for many.
  InstanceStatus shown;
};

Line sum_of(const std::vector<const InstanceStatus*>& instances) {
  const InstanceStatus& first = *instances.front();
  Line line{first.op + "[*]", {.op = first.op, .node = counted(instances.size(), "instance"), .pinned = first.pinned}};
  Vitals& sum = line.shown.vitals;
  sum = {.state = first.vitals.state, .problem = first.vitals.problem};
  for (const InstanceStatus* instance : instances) {
    for (const auto count : {&RowCounts::in, &RowCounts::out, &RowCounts::late, &RowCounts::rejected,
                             &RowCounts::missing, &RowCounts::bypassed, &RowCounts::dropped}) {
      sum.rows.*count += instance->vitals.rows.*count;
    }
    for (const auto count : {&Vitals::gaps, &Vitals::restores, &Vitals::checkpoint_bytes}) {
      sum.*count += instance->vitals.*count;
    }
  }
  return line;
}

void add_group(std::span<const InstanceStatus> group, std::vector<Line>& lines) {
  std::map<InstanceState, std::vector<const InstanceStatus*>> by_state;
  for (const InstanceStatus& instance : group) by_state[instance.vitals.state].push_back(&instance);
  for (const InstanceStatus& instance : group) {
    const std::vector<const InstanceStatus*>& alike = by_state.at(instance.vitals.state);
    if (alike.size() <= kMostListed) {
      const bool alone = group.size() == 1 && instance.id.index == 0;
      lines.push_back({alone ? instance.op : fmt::format("{}[{}]", instance.op, instance.id.index), instance});
    } else if (alike.front() == &instance) {
      lines.push_back(sum_of(alike));
    }
  }
}

std::vector<Line> lines_of(const ProcessStatus& process) {
  std::vector<Line> lines;
  const auto end = process.instances.end();
  for (auto first = process.instances.begin(); first != end;) {
    const auto last = std::find_if(first, end, [&](const InstanceStatus& other) { return other.op != first->op; });
    add_group({first, last}, lines);
    first = last;
  }
  return lines;
}

}  // namespace

std::string nodes_table(const Status& status) {
  if (status.nodes.empty()) return "No node has joined.\n";
  std::vector<Names> rows = {{"NODE", "STATE", "ADDRESS", "TAGS", "INSTANCES", "LOAD"}};
  std::uint64_t dropped_frames = status.dropped_frames;
  for (const NodeStatus& node : status.nodes) {
    rows.push_back(
        {node.info.name, fmt::format("{}{}", node.up ? "up" : "down", node.info.draining ? ", draining" : ""),
         node.info.address.empty() ? "-" : std::string(without_key(node.info.address)), listed(node.info.tags),
         std::to_string(node.instances), node.up ? fmt::format("{:.0f}%", node.load * 100) : "-"});
    dropped_frames += node.dropped_frames;
  }
  return table(rows) + (dropped_frames > 0 ? fmt::format("Malformed frames dropped: {}\n", dropped_frames) : "");
}

std::string process_table(const ProcessStatus& process) {
  std::vector<Names> rows = {
      {"OPERATOR", "STATE", "NODE", "BACKUPS", "ROWS IN", "ROWS OUT", "RESTORES", "CHECKPOINTS"}};
  Names notes = stray_rows(process);
  for (const auto& [name, instance] : lines_of(process)) {
    const Vitals& vitals = instance.vitals;
    rows.push_back({name, std::string(state_name(vitals.state)), instance.node.empty() ? "-" : instance.node,
                    instance.pinned ? "(pinned)" : listed(instance.backups), std::to_string(vitals.rows.in),
                    std::to_string(vitals.rows.out), std::to_string(vitals.restores),
                    format_size(vitals.checkpoint_bytes)});
    if (!vitals.problem.empty()) notes.push_back(name + ": " + vitals.problem);
  }
  std::string text = printable(fmt::format("{}: {}{}{}", process.name, state_name(process.state),
                                           process.problem.empty() ? "" : ": ", process.problem)) +
                     "\n";
  if (!process.instances.empty()) text += table(rows, "  ");
  for (const std::string& note : notes) text += "  " + printable(note) + "\n";
  return text;
}

Names stray_rows(const ProcessStatus& process) {
  Names notes;
  for (const Line& line : lines_of(process)) {
    const InstanceStatus& instance = line.shown;
    const auto note = [&](std::uint64_t count, std::string_view noun, const std::string& remark) {
      if (count > 0) notes.push_back(fmt::format("{}: {}{}", line.name, counted(count, noun), remark));
    };
    const RowCounts& rows = instance.vitals.rows;
    note(rows.late, "late row", fmt::format(". To see them, add a sink with `from: {}.late`.", instance.op));
    note(rows.rejected, "rejected row",
         fmt::format(". To see them and why, add a sink with `from: {}.rejected`.", instance.op));
    note(rows.missing, "row",
         fmt::format(" on its `missing` port. To see them, add a sink with `from: {}.missing`.", instance.op));
    note(rows.bypassed, "row", " took its bypass.");
    note(rows.dropped, "row", " never arrived, as a sender has `when_full: drop`.");
    note(instance.vitals.gaps, "gap", " in its input.");
  }
  return notes;
}

}  // namespace bennu::cli

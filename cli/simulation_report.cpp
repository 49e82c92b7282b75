#include "cli/simulation_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.hpp"
#include "cli/json_report.hpp"
#include "cli/status_report.hpp"
#include "cli/terminal.hpp"

namespace bennu::cli {
namespace {

namespace json = boost::json;

// In the order of Traffic.
constexpr std::array kTrafficNames = {"data", "journal", "checkpoint", "heartbeat", "control"};
static_assert(kTrafficNames.size() == std::tuple_size_v<decltype(SimulationResult::bytes_by_kind)>);

std::int64_t milliseconds(Duration duration) { return std::chrono::ceil<std::chrono::milliseconds>(duration).count(); }

}  // namespace

void SimulationReport::add(const SimulationResult& result) {
  ++seeds_;
  total_.virtual_time += result.virtual_time;
  total_.faults += result.faults;
  total_.migrations += result.migrations;
  total_.rows_sent += result.rows_sent;
  total_.letters += result.letters;
  total_.bytes_sent += result.bytes_sent;
  for (std::size_t kind = 0; kind < kTrafficNames.size(); ++kind)
    total_.bytes_by_kind.at(kind) += result.bytes_by_kind.at(kind);
  for (const SinkGap& gap : result.gaps) {
    const auto found =
        std::find_if(total_.gaps.begin(), total_.gaps.end(), [&](const SinkGap& known) { return known.op == gap.op; });
    SinkGap& sum = found != total_.gaps.end() ? *found : total_.gaps.emplace_back(SinkGap{.op = gap.op});
    sum.longest = std::max(sum.longest, gap.longest);
    sum.rows += gap.rows;
    sum.repeated_rows += gap.repeated_rows;
  }
  total_.status = result.status;
}

std::string SimulationReport::text() const {
  Names kinds;
  for (std::size_t kind = 0; kind < kTrafficNames.size(); ++kind) {
    kinds.push_back(fmt::format("{} {}", kTrafficNames.at(kind), format_size(total_.bytes_by_kind.at(kind))));
  }
  std::vector<Names> rows = {
      {"seeds", fmt::format("{} passed, {} failed", seeds_ - failures_.size(), failures_.size())},
      {"virtual time", format_duration(total_.virtual_time)},
      {"faults", std::to_string(total_.faults)},
      {"migrations", std::to_string(total_.migrations)},
      {"sent", fmt::format("{}, {} ({})", counted(total_.rows_sent, "row"), format_size(total_.bytes_sent),
                           fmt::join(kinds, ", "))}};
  if (total_.letters > 0) rows.push_back({"letters", std::to_string(total_.letters)});
  for (const SinkGap& gap : total_.gaps) {
    rows.push_back({"sink " + gap.op, fmt::format("{}, {} repeated, longest gap {}", counted(gap.rows, "row"),
                                                  gap.repeated_rows, format_duration(gap.longest))});
  }
  const bool shows_instances = seeds_ == 1 && !total_.status.instances.empty();
  return (shows_instances ? process_table(total_.status) + "\n" : "") + table(rows);
}

void SimulationReport::write_as_json() const {
  json::object kinds;
  for (std::size_t kind = 0; kind < kTrafficNames.size(); ++kind)
    kinds[kTrafficNames.at(kind)] = total_.bytes_by_kind.at(kind);
  json::array gaps;
  for (const SinkGap& gap : total_.gaps) {
    gaps.emplace_back(json::object{{"operator", gap.op},
                                   {"longest_ms", milliseconds(gap.longest)},
                                   {"rows", gap.rows},
                                   {"repeated_rows", gap.repeated_rows}});
  }
  json::array failures;
  for (const FailedSeed& failure : failures_) {
    failures.emplace_back(
        json::object{{"seed", failure.seed}, {"violation", failure.violation}, {"repeat", failure.repeat}});
  }
  json::object report{{"verdict", failures_.empty() ? "passed" : "failed"},
                      {"seeds", seeds_},
                      {"failures", std::move(failures)},
                      {"virtual_time_ms", milliseconds(total_.virtual_time)},
                      {"faults", total_.faults},
                      {"migrations", total_.migrations},
                      {"rows_sent", total_.rows_sent},
                      {"letters", total_.letters},
                      {"bytes_sent", total_.bytes_sent},
                      {"bytes_by_kind", std::move(kinds)},
                      {"gaps", std::move(gaps)}};
  if (seeds_ == 1) report["process"] = to_json(total_.status);
  write_json(report);
}

}  // namespace bennu::cli

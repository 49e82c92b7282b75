#include "designer/live/session/local_devices.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "lab/local/trial.hpp"

namespace bennu::designer {
namespace {

constexpr std::uint64_t kPrintedBytesAtOnce = 256 * kKiB;
// A sink repeats only the rows that it had begun at a failure.
constexpr std::size_t kRememberedLines = 10'000;
constexpr std::size_t kLongestLine = 2000;
constexpr std::size_t kShortenedGroup = 16;

// So that a scenario for the simulator can be tried out too. Returns how many nodes it has left out.
std::size_t shorten_groups(Scenario& scenario) {
  const std::size_t before = scenario.nodes.size();
  if (before <= kMaxLocalNodes) return 0;
  std::map<Names, std::size_t> alike;  // By their tags.
  std::erase_if(scenario.nodes, [&](const ScenarioNode& node) {
    return node.attributes.contains("number") && ++alike[node.tags] > kShortenedGroup;
  });
  add_missing_nodes(scenario);
  return before - scenario.nodes.size();
}

Scenario scenario_for(const LocalRun& run, const std::string& scenario_name, const Registry& registry,
                      std::size_t& left_out) {
  const std::string file = std::filesystem::path(run.draft.path).replace_filename(scenario_name);
  Scenario scenario =
      scenario_name.empty() ? default_scenario(run.draft, registry) : load_draft_scenario(file, run.draft, registry);
  if (!run.plays_scenario) {
    scenario.faults.clear();
    scenario.duration.reset();
    left_out = shorten_groups(scenario);
  }
  require_local(scenario);
  for (ScenarioNode& node : scenario.nodes) {
    node.plugins = run.plugins;
    node.allow_programs = run.allow_programs;
  }
  return scenario;
}

}  // namespace

LocalDevices::LocalDevices(const LocalRun& run, const Registry& registry, Chronicle& chronicle)
    : chronicle_(chronicle),
      scenario_name_(std::filesystem::path(scenario_file_of(run.draft.path).value_or("")).filename()),
      scenario_(scenario_for(run, scenario_name_, registry, left_out_)),
      cluster_(run.program, folder_, scenario_.nodes) {
  conditions_[std::string(kCoreName)];
  for (const ScenarioNode& node : scenario_.nodes) conditions_[node.name];
  cluster_.start_all();
}

void LocalDevices::inflict(Timestamp now, FaultKind fault, const Names& names) {
  const bool is_of_network = fault == FaultKind::kCut || fault == FaultKind::kHeal;
  for (const std::string& name : names) {
    if (!conditions_.contains(name)) throw UsageError("this run has no device " + in_quotes(name));
    if (is_of_network && name == kCoreName) throw UsageError("the core cannot be cut off", "Freeze it instead.");
  }
  if (!is_of_network) cluster_.apply(fault, names);
  for (const std::string& name : names) {
    if (is_of_network) cluster_.set_cut(name, fault == FaultKind::kCut);
    note(now, fault, name);
  }
}

void LocalDevices::note(Timestamp now, FaultKind fault, const std::string& name) {
  Condition& condition = conditions_.at(name);
  switch (fault) {
    case FaultKind::kKill:
      condition.frozen = false;
      if (!std::exchange(condition.killed, true)) chronicle_.on_fault(now, name, "killed");
      break;
    case FaultKind::kRestart:
    case FaultKind::kWipe:
      if (fault == FaultKind::kWipe || !condition.killed) {
        chronicle_.on_fault(now, name, fault == FaultKind::kWipe ? "wiped" : "restarted");
      }
      condition.killed = condition.frozen = false;
      break;
    case FaultKind::kFreeze:
      if (!condition.killed && !std::exchange(condition.frozen, true)) chronicle_.on_fault(now, name, "frozen");
      break;
    case FaultKind::kThaw:
      condition.frozen = false;
      break;
    case FaultKind::kCut:
      if (!std::exchange(condition.cut, true)) chronicle_.on_fault(now, name, "cut off");
      break;
    default:
      condition.cut = false;
  }
  if (!condition.killed && !condition.frozen && !condition.cut) chronicle_.on_repair(name);
}

Names LocalDevices::reap(Timestamp now) {
  Names ended;
  for (const auto& [name, condition] : conditions_) {
    Child* child = cluster_.child(name);
    const std::optional<int> status = child == nullptr ? std::nullopt : child->poll();
    if (!status) continue;
    const Names log = LineFollower(cluster_.log_path(name)).take();
    ended.push_back(fmt::format("the device {} has ended by itself, with status {}. The last that it said: {}", name,
                                *status, log.empty() ? "nothing" : log.back()));
    inflict(now, FaultKind::kKill, {name});
  }
  return ended;
}

Names LocalDevices::take_printed() {
  Names lines;
  if (cluster_.discard_printed_but(kPrintedBytesAtOnce)) lines.emplace_back("… (lines that came too fast to be shown)");
  std::vector<PrintedLine> printed = cluster_.take_printed();
  // A sink that has just moved has lines in two layers' files.
  std::ranges::stable_sort(printed, {},
                           [](const PrintedLine& line) { return std::tie(line.op, line.instance, line.row); });
  const bool has_several = std::ranges::count_if(scenario_.plan.operators, &PlannedOperator::is_sink) > 1;
  for (const PrintedLine& line : printed) {
    const std::string text = printable(std::string_view(line.text).substr(0, kLongestLine));
    const auto [entry, is_new] = shown_.emplace(line.op, line.instance, line.row, text);
    if (!is_new) continue;
    lines.push_back(has_several ? fmt::format("{}: {}", line.op, text) : text);
    shown_in_order_.push_back(entry);
    if (shown_in_order_.size() > kRememberedLines) {
      shown_.erase(shown_in_order_.front());
      shown_in_order_.pop_front();
    }
  }
  return lines;
}

std::vector<DeviceView> LocalDevices::views() const {
  using enum DeviceView::State;
  std::vector<DeviceView> views{{.name = std::string(kCoreName), .is_core = true}};
  for (const ScenarioNode& node : scenario_.nodes) views.push_back({.name = node.name, .tags = node.tags});
  for (DeviceView& view : views) {
    const Condition& condition = conditions_.at(view.name);
    view.is_cut = condition.cut;
    if (condition.cut) view.state = kCut;
    if (condition.frozen) view.state = kFrozen;
    if (condition.killed) view.state = kKilled;
  }
  return views;
}

}  // namespace bennu::designer

#include "designer/live/readout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace bennu::designer {
namespace {

constexpr std::size_t kMostListedDifferences = 20;

std::pair<Tone, const char*> look_of(const BoxView& box, const Picture& picture) {
  using enum InstanceState;
  if (box.state == kFailed) return {Tone::kBad, "failed"};
  if (box.state == kUnavailable) return {Tone::kBad, "unavailable"};
  if (box.state == kFinished) return {Tone::kIdle, "finished"};
  if (box.state == kStopped) return {Tone::kIdle, "stopped"};
  if (box.is_silenced) return {Tone::kBad, "no contact"};
  if (picture.core_is_silent()) return {Tone::kIdle, "unknown"};
  if (box.is_moving) return {Tone::kBusy, "moving"};
  if (box.state == kReplaying) return {Tone::kBusy, "replaying"};
  if (!is_live(box.state)) return {Tone::kBusy, picture.state == ProcessState::kActivating ? "starting" : "recovering"};
  if (!box.problem.empty()) return {Tone::kWarning, "paused"};
  return box.state == kDegraded ? std::pair(Tone::kWarning, "degraded") : std::pair(Tone::kGood, "running");
}

std::string detail_of(const BoxView& box) {
  Names lines{fmt::format("Rows in: {}, out: {}", box.rows.in, box.rows.out)};
  const auto add = [&lines](const char* what, std::uint64_t count) {
    if (count > 0) lines.push_back(fmt::format("{}: {}", what, count));
  };
  add("Late rows", box.rows.late);
  add("Rejected rows", box.rows.rejected);
  add("Rows on its missing port", box.rows.missing);
  add("Rows that took its bypass", box.rows.bypassed);
  add("Rows that a full sender dropped", box.rows.dropped);
  add("Restored from a replica", box.restores);
  if (box.is_pinned) lines.emplace_back("It is pinned, so it cannot move and has no backups.");
  if (box.state == InstanceState::kDegraded) lines.emplace_back("It has fewer backups than it should.");
  if (!box.problem.empty()) lines.push_back(box.problem);
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::string sentence(std::string text) {
  if (text.empty()) return text;
  text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text + "…";
}

// What keeps a running process from being well, or nothing.
std::string trouble_in(const Picture& picture) {
  std::map<std::string, Names> boxes;  // By what is wrong with them.
  for (const auto& [name, box] : picture.boxes) {
    const auto [tone, state] = look_of(box, picture);
    if (tone != Tone::kGood && tone != Tone::kIdle) boxes[state].push_back(name);
  }
  Names parts;
  for (const auto& [state, names] : boxes) parts.push_back(fmt::format("{}: {}", fmt::join(names, ", "), state));
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string whereabouts(const Picture& picture, const std::string& core) {
  if (!core.empty()) return "Connected to the core at " + core;
  if (picture.devices_left_out > 0) {
    const std::size_t started = picture.devices.size() - 1;
    return fmt::format("With only {} of the {} devices of {}", started, started + picture.devices_left_out,
                       picture.scenario);
  }
  return picture.scenario.empty() ? "On devices that are programs on this computer"
                                  : "On this computer, with the devices of " + picture.scenario;
}

}  // namespace

Overlay overlay_of(const Picture& picture) {
  Overlay overlay;
  for (const auto& [name, box] : picture.boxes) {
    const auto [tone, state] = look_of(box, picture);
    overlay.boxes[name] = {
        .tone = tone,
        .state = state,
        .device = box.devices.size() == 1 ? box.devices[0] : fmt::format("{} instances", box.devices.size()),
        .backups = box.backups,
        .detail = detail_of(box)};
  }
  for (const auto& [arrow, flow] : picture.flows) {
    if (picture.is_deployed()) overlay.arrows[arrow] = {flow.rate, flow.backlog};
  }
  return overlay;
}

Notice::Text state_notice(const Picture& picture, const std::string& core) {
  const std::string& name = picture.process;
  if (picture.is_over && !picture.state) {
    return {Tone::kBad, core.empty() ? "The process could not run" : "Not connected to the core at " + core,
            picture.problem};
  }
  if (picture.core_is_silent() && (picture.has_answered || !core.empty())) {
    return {Tone::kBad, fmt::format("The core has not answered for {} s", picture.core_silence / 1s),
            picture.has_answered ? "Rows flow without it, but no operator can move. Still trying."
                                 : "Still calling " + core + ". Is `bennu core` running there?"};
  }
  if (!core.empty() && !picture.has_answered) return {Tone::kBusy, "Calling the core at " + core};
  const std::string place = picture.activity.empty() ? whereabouts(picture, core) : sentence(picture.activity);
  if (!picture.state && core.empty()) return {Tone::kBusy, "Starting " + name, place};
  if (!picture.state) {
    return {picture.activity.empty() ? Tone::kIdle : Tone::kBusy,
            name.empty() ? "Connected" : name + " is not deployed", place};
  }
  const ProcessState state = *picture.state;
  const std::string headline =
      fmt::format("{} {} {}", name, state <= ProcessState::kStopping ? "is" : "has", state_name(state));
  if (!picture.problem.empty()) return {tone_of(state), headline, picture.problem};
  if (picture.is_over) return {Tone::kIdle, headline, "Its devices are switched off"};
  const std::string trouble = state == ProcessState::kRunning ? trouble_in(picture) : "";
  if (!trouble.empty() && picture.activity.empty()) return {Tone::kWarning, headline, trouble};
  return {tone_of(state), headline, place};
}

Notice::Text comparison_notice(const Picture& picture, const std::string& core) {
  if (!picture.is_deployed()) {
    const bool is_known = picture.has_answered && (picture.is_over || !core.empty());
    return {Tone::kIdle, is_known ? "The drawing is not deployed" : ""};
  }
  const std::string how = core.empty() ? "Run Again stops the process, and starts it anew with empty state."
                                       : "Deploy Again updates the process while it runs.";
  const Names& all = picture.comparison.differences;
  switch (picture.comparison.result) {
    case Comparison::Result::kSame:
      return {Tone::kGood, "The drawing is what is deployed"};
    case Comparison::Result::kBroken:
      return {Tone::kWarning, "The drawing differs from what is deployed",
              "It has problems, so it cannot be deployed yet."};
    case Comparison::Result::kDifferent:
      return {
          Tone::kWarning,
          fmt::format("Not deployed{} – {}", all.size() == 1 ? "" : fmt::format(" ({} changes)", all.size()), all[0]),
          how,
          fmt::format(
              "{}\n\n{}",
              fmt::join(all.begin(), all.begin() + std::ssize(all | std::views::take(kMostListedDifferences)), "\n"),
              how)};
    case Comparison::Result::kUnknown:
      break;
  }
  return {Tone::kIdle, "Not yet compared with what is deployed"};
}

std::pair<Tone, const char*> look_of(DeviceView::State state) {
  using enum DeviceView::State;
  switch (state) {
    case kStarting:
      return {Tone::kBusy, "joining"};
    case kUp:
      return {Tone::kGood, "up"};
    case kDraining:
      return {Tone::kWarning, "draining"};
    case kDown:
      return {Tone::kBad, "down"};
    case kKilled:
      return {Tone::kBad, "killed"};
    case kFrozen:
      return {Tone::kBad, "frozen"};
    case kCut:
      return {Tone::kBad, "cut off"};
    case kUnknown:
      return {Tone::kIdle, "unknown"};
    case kOff:
      break;
  }
  return {Tone::kIdle, "off"};
}

Tone tone_of(ProcessState state) {
  if (state == ProcessState::kRunning) return Tone::kGood;
  if (state == ProcessState::kFailed) return Tone::kBad;
  return state <= ProcessState::kStopping ? Tone::kBusy : Tone::kIdle;
}

}  // namespace bennu::designer

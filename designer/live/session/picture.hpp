#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/batch.hpp"
#include "coreservices/status.hpp"
#include "designer/live/session/chronicle.hpp"
#include "designer/model/arrow.hpp"

// What a session tells its window.
namespace bennu::designer {

constexpr std::size_t kMaxShownDevices = 256;

struct DeviceView {
  // From kKilled on, only for a device on this machine.
  enum class State : std::uint8_t { kUnknown, kStarting, kUp, kDraining, kDown, kOff, kKilled, kFrozen, kCut };

  std::string name;
  State state = State::kStarting;
  bool is_core = false;
  bool is_cut = false;  // Which it may be in any state.
  double load = 0;
  Names tags;
  Names hosts;  // These two are operators of the watched process.
  Names backs_up;

  bool is_faulted() const { return state >= State::kKilled; }
  bool operator==(const DeviceView&) const = default;
};

// All of an operator's instances.
struct BoxView {
  InstanceState state = InstanceState::kStarting;  // The most worrying among them.
  bool is_moving = false;
  bool is_silenced = false;  // Its device has been given a fault, of which the core may not know yet.
  bool is_pinned = false;
  Names devices;  // By index.
  Names backups;
  std::string problem;
  RowCounts rows;
  std::uint64_t restores = 0;
};

struct Flow {
  std::optional<double> rate;
  std::uint64_t rows = 0;
  std::uint64_t backlog = 0;
  bool is_private = false;  // Its sender has `store: false`, so its rows cannot be fetched.
};

// How the drawing stands to what is deployed.
struct Comparison {
  enum class Result : std::uint8_t { kUnknown, kSame, kDifferent, kBroken };

  Result result = Result::kUnknown;
  Names differences;
};

struct Picture {
  Timestamp time;
  bool is_over = false;              // The session has ended by itself: a local run has, or it could not start.
  std::string problem;               // Why, if it is over. Otherwise what is wrong with the process.
  std::string activity;              // What it waits for, if anything.
  std::string scenario;              // The name of the file that a local run's devices are from.
  std::size_t devices_left_out = 0;  // Of that file's, as they are too many for one computer.
  bool has_answered = false;
  Duration core_silence{};

  std::string process;
  std::optional<ProcessState> state;  // Nothing if it is not deployed.
  bool was_undone = false;            // Its activation failed.
  Comparison comparison;
  std::vector<std::pair<std::string, ProcessState>> processes;
  std::vector<DeviceView> devices;
  std::size_t further_devices = 0;
  std::map<std::string, BoxView> boxes;
  std::map<Arrow, Flow> flows;

  bool core_is_silent() const { return core_silence >= 1500ms; }
  // A process that has failed is tried again until it is stopped.
  bool is_deployed() const {
    return !is_over && !was_undone && state && state != ProcessState::kFinished && state != ProcessState::kStopped;
  }
};

struct SeenRows {
  Arrow arrow;
  Batch rows;
  std::uint64_t skipped = 0;  // Before these.
};

struct Remark {
  bool is_error = false;
  std::string text;
};

// Since it was last asked for.
struct News {
  std::optional<Picture> picture;
  bool has_new_deployment = false;  // All the rows are of that.
  std::vector<SeenRows> rows;
  std::string surveyed;
  std::map<std::uint32_t, Batch> latest;  // Of that group, by index: one row each.
  std::vector<Incident> incidents;
  Names printed;
  std::vector<Remark> remarks;
  std::optional<std::string> fetched;  // The text that `Session::fetch` has asked for.
};

}  // namespace bennu::designer

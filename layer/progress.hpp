#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "coreservices/status.hpp"
#include "layer/packet.hpp"

namespace bennu {

struct InputProgress {
  Position position;
  std::uint64_t rows = 0;  // With those of its gaps.
  Timestamp watermark = kNoWatermark;
  LoopMark mark;
  bool idle = false;
  InputStatus status = InputStatus::kBack;  // Which is also that of an input that was never away.
  std::uint64_t bypassed = 0;
  std::uint32_t generation = 0;

  bool ended() const { return status == InputStatus::kEnded; }
  unsigned oldest_version() const { return generation == 0 ? 0 : 1; }
  void serialize(auto& archive, unsigned version) {
    archive(position, rows, watermark, mark, idle, status, bypassed);
    if (version >= 1) archive(generation);
  }
};

struct OutputProgress {
  Extent produced;
  Timestamp watermark = kNoWatermark;
  LoopMark mark;
  bool idle = false;
  bool ended = false;
  bool diverted = false;
  std::uint64_t rerouted = 0;  // The last packet that also took the bypass.
  std::uint64_t bypassed = 0;  // The rows that took only the bypass.
  std::uint32_t generation = 0;

  unsigned oldest_version() const { return generation == 0 ? 0 : 1; }
  void serialize(auto& archive, unsigned version) {
    archive(produced, watermark, mark, idle, ended, diverted, rerouted, bypassed);
    if (version >= 1) archive(generation);
  }
};

struct TimerSetting {
  std::uint64_t setting = 0;
  Duration delay{};

  void serialize(auto& archive, unsigned /*version*/) { archive(setting, delay); }
};

// All of an instance's state that is not its operator's. Like that, it is a function of the steps taken.
struct Progress {
  std::uint64_t steps = 0;
  std::map<OperatorIndex, std::uint32_t> group_sizes;  // Of its neighbours.
  std::map<ChannelKey, InputProgress> inputs;
  std::map<ChannelKey, OutputProgress> outputs;
  std::map<TimerId, TimerSetting> timers;
  std::uint64_t timer_settings = 0;
  Random random;
  Timestamp watermark = kNoWatermark;
  LoopMark mark;
  bool rows_since_mark = false;
  bool idle = false;
  bool input_over = false;  // An agent goes on until it is idle too.
  bool ended = false;
  RowCounts rows;
  std::uint64_t gaps = 0;
  Token reset = Token::kNone;
  std::uint64_t signalled = 0;
  bool settled = false;
  std::uint32_t generation = 0;  // Of the plan in its last Updated step.
  bool inherited = false;        // It has taken over the state of the instances that it succeeds.

  unsigned oldest_version() const { return generation == 0 ? 0 : 1; }
  void serialize(auto& archive, unsigned version) {
    archive(steps, group_sizes, inputs, outputs, timers, timer_settings, random, watermark, mark, rows_since_mark, idle,
            input_over, ended, rows, gaps, reset, signalled, settled);
    if (version >= 1) archive(generation, inherited);
  }
};

struct Snapshot {
  Progress progress;
  SavedState state;
  bool all_parts = false;    // Parts that it does not name are gone, not unchanged.
  std::optional<Plan> plan;  // If it is not that of the checkpoint before, nor the deployment's first.
};

}  // namespace bennu

BOOST_CLASS_VERSION(bennu::InputProgress, 1)
BOOST_CLASS_VERSION(bennu::OutputProgress, 1)
BOOST_CLASS_VERSION(bennu::Progress, 1)

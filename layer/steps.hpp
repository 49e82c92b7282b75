#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "layer/packet.hpp"

// Everything that can make an instance take a step. These are stored in journals, so new kinds go at the end.
namespace bennu {

struct Delivery {
  ChannelKey input;
  Packet packet;

  void serialize(auto& archive, unsigned /*version*/) { archive(input, packet); }
};

// In a journal only: so many deliveries of an input's next packets, which its sender retains.
struct DeliveryRun {
  ChannelKey input;
  std::uint32_t count = 0;

  void serialize(auto& archive, unsigned /*version*/) { archive(input, count); }
};

struct Reading {
  Bytes bytes;

  void serialize(auto& archive, unsigned /*version*/) { archive & bytes; }
};

struct TimerFired {
  TimerId timer = 0;
  std::uint64_t setting = 0;  // Tells it from an earlier or later setting of the same timer.
  Timestamp at;

  void serialize(auto& archive, unsigned /*version*/) { archive(timer, setting, at); }
};

// The input goes on after packets that its sender no longer has.
struct Gap {
  ChannelKey input;
  std::uint64_t through = 0;
  std::uint64_t dropped_rows = 0;  // As in Probe.
  bool end = false;

  void serialize(auto& archive, unsigned /*version*/) { archive(input, through, dropped_rows, end); }
};

struct SenderReplaced {
  ChannelKey input;
  std::uint32_t incarnation = 0;

  void serialize(auto& archive, unsigned /*version*/) { archive(input, incarnation); }
};

struct GroupGrown {
  OperatorIndex op = 0;
  std::uint32_t size = 0;

  void serialize(auto& archive, unsigned /*version*/) { archive(op, size); }
};

struct SourceStopped {
  void serialize(auto& /*archive*/, unsigned /*version*/) {}
};

struct StateGivenUp {
  Token request = Token::kNone;
  SavedState blank;

  void serialize(auto& archive, unsigned /*version*/) { archive(request, blank); }
};

struct InputChanged {
  ChannelKey input;
  InputStatus status = InputStatus::kBack;
  Timestamp at;
  std::string node;

  void serialize(auto& archive, unsigned /*version*/) { archive(input, status, at, node); }
};

// A packet that its lost receiver has not made durable also takes the receiver's bypass.
struct Rerouted {
  ChannelKey output;
  Packet packet;

  void serialize(auto& archive, unsigned /*version*/) { archive(output, packet); }
};

// From here on, an output's rows take only its receiver's bypass; or no longer.
struct Diverted {
  ChannelKey output;
  bool diverted = false;

  void serialize(auto& archive, unsigned /*version*/) { archive(output, diverted); }
};

// A sender has addressed this instance for the first time, over an edge that opens on demand.
struct InputOpened {
  ChannelKey input;

  void serialize(auto& archive, unsigned /*version*/) { archive & input; }
};

// The inputs that open on demand have ended.
struct Settled {
  void serialize(auto& /*archive*/, unsigned /*version*/) {}
};

// From here on, the instance follows this plan.
struct Updated {
  Plan plan;
  std::vector<std::uint32_t> group_sizes;

  void serialize(auto& archive, unsigned /*version*/) { archive(plan, group_sizes); }
};

using Step = std::variant<Delivery, DeliveryRun, Reading, TimerFired, Gap, SenderReplaced, GroupGrown, SourceStopped,
                          StateGivenUp, InputChanged, Rerouted, Diverted, Signal, InputOpened, Settled, Updated>;

// The one input that the step is about, if any.
inline std::optional<ChannelKey> input_of(const Step& step) {
  return std::visit(
      [](const auto& kind) {
        std::optional<ChannelKey> input;
        if constexpr (requires { kind.input; }) input = kind.input;
        return input;
      },
      step);
}

struct JournalEntry {
  std::uint64_t steps_before = 0;  // On the fast path, those that no entry names took the only input's next packet.
  Step step;

  void serialize(auto& archive, unsigned /*version*/) { archive(steps_before, step); }
};

}  // namespace bennu

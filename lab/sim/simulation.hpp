#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "coreservices/commands.hpp"
#include "coreservices/status.hpp"
#include "lab/scenario/scenario.hpp"
#include "wire/world.hpp"

namespace bennu {

struct SimulationOptions {
  std::uint64_t seed = 1;
  bool chaos = false;  // Adds seeded random faults to the scenario's, and sometimes makes the buffers tiny.
  // Live updates, made one after the other while the faults go on. The process is stopped after the last.
  std::vector<Revise> updates;
  // Each may be empty.
  std::function<void(const PrintedLine&)> on_print;  // What the sinks print, repeats included.
  std::function<void(Duration at, const std::string& node, const std::string& text)>
      on_log;  // Faults, and the nodes' logs.
  // Every batch that is released on an edge of the scenario's process, once, with its sender's index in its group.
  std::function<void(EdgeIndex edge, std::uint32_t sender, const Batch& rows)> on_rows;
  // Called every so often, with the virtual time. Returning false abandons the run.
  std::function<bool(Duration at)> on_progress;
};

// The longest time that a sink got no new row, between its first and its last.
struct SinkGap {
  std::string op;
  Duration longest{};
  std::uint64_t rows = 0;
  std::uint64_t repeated_rows = 0;  // Printed or sent again after a failure; never by an exactly-once sink.
};

struct SimulationResult {
  bool passed = false;
  std::string violation;  // Why not.
  Duration virtual_time{};
  std::uint64_t faults = 0;
  std::uint64_t migrations = 0;  // How often an instance started on another node than before.
  // Between nodes, the core included, and with repeats.
  std::uint64_t rows_sent = 0;
  std::uint64_t bytes_sent = 0;
  std::array<std::uint64_t, 5> bytes_by_kind{};  // By Traffic.
  std::uint64_t letters = 0;                     // Between postboxes, with those that were lost.
  std::vector<SinkGap> gaps;
  ProcessStatus status;
};

// Runs the shipped layers and core in virtual time, on this thread. The same arguments give the same run. Operators
// read and write real files.
SimulationResult simulate(const Scenario& scenario, const Registry& registry, const SimulationOptions& options);

}  // namespace bennu

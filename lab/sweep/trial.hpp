#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "lab/sim/simulation.hpp"

// What a send factor costs and saves in a gossip network. Only the simulator can measure this, as it alone sees every
// device's readings.
namespace bennu::sweep {

constexpr std::array<std::string_view, 3> kFunctions = {"average", "sum", "maximum"};

// Relative, and averaged over all nodes and epochs.
struct Errors {
  double summarisation = 0;  // Between the aggregate of the readings and that of the states.
  double dias = 0;           // Between that and a node's estimate.
  double overall = 0;        // Between the first and the last.
};

struct Trial {
  std::int64_t send_factor = 1;
  std::array<Errors, kFunctions.size()> errors;
  std::uint64_t messages = 0;  // Without peer sampling, which is the same for every factor.
};

// Plays the scenario without its faults, and without what comes after its gossip.aggregate. Throws a UsageError unless
// it has one, fed by a gossip.summarise of one column, and an Error if the run fails.
Trial try_send_factor(Scenario scenario, const Registry& registry, std::int64_t factor, SimulationOptions options);

}  // namespace bennu::sweep

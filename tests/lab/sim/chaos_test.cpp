#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "base/units.hpp"
#include "lab/sim/simulation.hpp"
#include "tests/rig/test_operators.hpp"
#include "tests/rig/topologies.hpp"
#include "tests/support/files.hpp"

namespace bennu::test {
namespace {

// By sink, then by row number.
using Printed = std::map<std::string, std::map<std::uint64_t, std::string>>;

struct Played {
  SimulationResult result;
  Printed printed;
  std::string log;
};

Played play(const Scenario& scenario, std::uint64_t seed, bool chaos) {
  Played played;
  SimulationOptions options{.seed = seed, .chaos = chaos};
  std::string contradiction;
  options.on_print = [&](const PrintedLine& line) {
    if (!line.row) return;
    const auto [first, is_new] = played.printed[line.op].try_emplace(*line.row, line.text);
    if (first->second != line.text)
      contradiction = fmt::format("{} printed {} and then {}", line.op, first->second, line.text);
  };
  options.on_log = [&](Duration at, const std::string& node, const std::string& text) {
    played.log += fmt::format("{:10.3f} {}: {}\n", static_cast<double>(at.count()) / 1e3, node, text);
  };
  played.result = simulate(scenario, test_registry(), options);
  if (played.result.passed) played.result.violation = contradiction;
  return played;
}

// Empty if the simulator's own checks pass, and each sink has printed just what the graph says it must.
std::string fault_in(const Topology& topology, Played& played) {
  if (!played.result.violation.empty()) return played.result.violation;
  for (const auto& [sink, expected] : topology.expected) {
    std::multiset<std::string> seen;
    for (const auto& [row, text] : played.printed[sink]) seen.insert(essence_of(text));
    if (topology.may_drop ? !std::ranges::includes(expected, seen) : seen != expected) {
      return fmt::format("{} printed {} rows, which are not the {} expected", sink, seen.size(), expected.size());
    }
  }
  return "";
}

void expect_seeds_pass(std::uint64_t first, std::uint64_t last) {
  std::uint64_t faults = 0;
  std::uint64_t migrations = 0;
  for (std::uint64_t seed = first; seed <= last; ++seed) {
    const Topology topology = make_topology(seed);
    Played played = play(topology.scenario, seed, true);
    EXPECT_EQ(fault_in(topology, played), "") << "BENNU_SEEDS=" << seed << ".." << seed << "\n"
                                              << (first == last ? topology.yaml + played.log : "");
    faults += played.result.faults;
    migrations += played.result.migrations;
  }
  fmt::print("{} seeds, {} faults, {} migrations\n", last - first + 1, faults, migrations);
  if (last - first >= 100) {
    EXPECT_GT(migrations, last - first) << "the faults are too mild to test anything";
  }
}

// BENNU_SEEDS=A..B runs other seeds. A single one that fails also shows its process and its log.
TEST(Chaos, VariedTopologies) {
  const auto [first, last] = chosen_seeds("1..400");
  expect_seeds_pass(first, last);
}

TEST(Chaos, AReceiverReplayingBehindItsSendersFloorIsNotProbedWithoutPause) { expect_seeds_pass(101, 101); }
TEST(Chaos, TheTotalsOfAFinishedInstanceSurviveItsTakeover) { expect_seeds_pass(389, 389); }

TEST(Simulator, WithoutFaultsNothingMigratesOrRepeats) {
  for (std::uint64_t seed = 1; seed <= 30; ++seed) {
    const Topology topology = make_topology(seed);
    Played played = play(topology.scenario, seed, false);
    ASSERT_EQ(fault_in(topology, played), "") << topology.yaml << played.log;
    EXPECT_EQ(played.result.migrations, 0U);
    for (const SinkGap& gap : played.result.gaps) EXPECT_EQ(gap.repeated_rows, 0U);
  }
}

TEST(Simulator, ASeedRepeatsItsRunExactly) {
  const Topology topology = make_topology(7);
  const Played once = play(topology.scenario, 7, true);
  const Played again = play(topology.scenario, 7, true);
  EXPECT_EQ(once.log, again.log);
  EXPECT_EQ(once.printed, again.printed);
  EXPECT_EQ(once.result.bytes_by_kind, again.result.bytes_by_kind);
  EXPECT_NE(once.log, play(topology.scenario, 8, true).log);
}

Scenario health() { return load_scenario(source_path("processes/examples/health.scenario.yaml"), {}, test_registry()); }

// Without those for a lost device.
Names patients_alarms(const Played& played) {
  Names alarms;
  for (const auto& [row, line] : played.printed.at("display")) {
    if (line.find("out_of_range") == std::string::npos) alarms.push_back(line);
  }
  return alarms;
}

TEST(Chaos, TheHealthScenarioShowsTheSameAlarmsWhateverFails) {
  Scenario calm = health();
  calm.faults.clear();
  const Played reference = play(calm, 1, false);
  ASSERT_EQ(reference.result.violation, "");
  ASSERT_GT(reference.printed.at("display").size(), 3U);
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    const Played played = play(health(), seed, seed > 1);
    ASSERT_EQ(played.result.violation, "") << "seed " << seed << "\n" << played.log;
    EXPECT_EQ(patients_alarms(played), patients_alarms(reference)) << "seed " << seed;
    EXPECT_TRUE(seed > 1 || played.result.migrations == 3) << "the scenario alone moves denoise, qrs and display";
  }
}

TEST(Simulator, CoordinatedCheckpointsOfTheHealthProcessAreAFifthOfUncoordinatedOnes) {
  const auto checkpoint_bytes = [](Checkpointing kind) {
    Scenario scenario = health();
    scenario.faults.clear();
    for (PlannedOperator& op : scenario.plan.operators) op.reliability.checkpointing = kind;
    const SimulationResult result = play(scenario, 1, false).result;
    EXPECT_EQ(result.violation, "");
    return result.bytes_by_kind[static_cast<std::size_t>(Traffic::kCheckpoint)];
  };
  const std::uint64_t coordinated = checkpoint_bytes(Checkpointing::kCoordinated);
  const std::uint64_t uncoordinated = checkpoint_bytes(Checkpointing::kUncoordinated);
  fmt::print("coordinated {} bytes, uncoordinated {} bytes\n", coordinated, uncoordinated);
  EXPECT_GT(coordinated, 0U);
  EXPECT_LE(coordinated * 5, uncoordinated);
}

}  // namespace
}  // namespace bennu::test

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <set>

#include "base/event.hpp"
#include "lab/sim/simulation.hpp"
#include "operators/builtin/builtin.hpp"
#include "processes/load.hpp"
#include "tests/support/files.hpp"

namespace bennu::test {
namespace {

// Sends each row on to an instance picked at random until its `hops` are used up, and then puts it out.
class Relay final : public Stateful<Relay> {
 public:
  static OperatorSpec spec() {
    return {.type = "test.relay", .outputs = {kOutPort, "on"}, .addressed = {kOutPort, "on"}};
  }
  explicit Relay(const Params& /*params*/) {}

  void on_batch(const Batch& rows, Context& context) override {
    static const Schema schema({{"timestamp", Type::kTimestamp}, {"id", Type::kInt}, {"hops", Type::kInt}});
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      const Event event(rows, row);
      const auto hops = std::get<std::int64_t>(event.get("hops"));
      BatchBuilder next(schema);
      next.add({event.get("timestamp"), event.get("id"), hops - 1});
      order_ = Random(order_ ^ stable_hash(to_text(event.get("id")), context.sender())).next();
      if (hops == 0) {
        context.emit(next.finish());
      } else {
        context.emit_to(static_cast<std::uint32_t>(order_ % context.group_size("on")), "on", next.finish());
      }
    }
  }
  void serialize(auto& archive, unsigned /*version*/) { archive & order_; }

 private:
  std::uint64_t order_ = 0;  // So that a replay in another order sends rows elsewhere.
};

const Registry& registry() {
  static const Registry all = [] {
    Registry types = builtin_operators();
    types.add<Relay>();
    return types;
  }();
  return all;
}

constexpr const char* kSensors = R"(
operators:
  readings: {type: generate, each: mote, with: {count: "${rows}", rate: "${rate}"}}
  named: {type: map, each: mote, from: readings, with: {set: {id: "${index} * 1000 + i", hops: "${hops}"}}}
)";
constexpr const char* kMesh = R"(
  node: {type: test.relay, each: mote, from: [named, node.on]}
  out: {type: print, from: node, with: {format: csv}}
)";
constexpr const char* kStar = R"(
  node: {type: test.relay, each: mote, from: [named, hub.on]}
  hub: {type: test.relay, from: node.on}
  out: {type: print, from: [node, hub], with: {format: csv}}
)";
constexpr const char* kHasty = "{failure_timeout: 400ms, checkpoint_every: 200ms, when_lost: wait}";

struct Network {
  std::string operators = kMesh;
  std::string reliability = kHasty;
  int motes = 4;
  int rows = 20;
  double rate = 10;
  int hops = 3;

  Scenario scenario() const {
    const TempFolder folder;
    const std::string yaml =
        fmt::format("bennu: 1\nname: p\nparams: {{rows: {}, rate: {}, hops: {}}}\nreliability: {}{}{}", rows, rate,
                    hops, reliability, kSensors, operators);
    LoadedProcess loaded = load_process(folder.write("p.yaml", yaml), {}, registry(), Paths::kHere);
    if (!loaded.errors.empty()) throw UsageError(loaded.errors.front());
    Scenario made;
    made.plan = std::move(loaded.plan);
    for (int mote = 0; mote < motes; ++mote) made.nodes.push_back({fmt::format("mote{}", mote), {"mote"}});
    for (const char* server : {"a", "b", "c"}) made.nodes.push_back({server});
    return made;
  }

  std::multiset<std::string> every_id() const {
    std::multiset<std::string> ids;
    for (int mote = 0; mote < motes; ++mote) {
      for (int row = 0; row < rows; ++row) ids.insert(std::to_string(mote * 1000 + row));
    }
    return ids;
  }
};

SimulationResult expect_every_row_once(const Network& network, const Scenario& scenario, std::uint64_t seed = 1,
                                       bool chaos = false) {
  std::map<std::uint64_t, std::string> printed;
  SimulationOptions options{.seed = seed, .chaos = chaos};
  options.on_print = [&](const PrintedLine& line) {
    if (line.row) printed[*line.row] = line.text;
  };
  SimulationResult result = simulate(scenario, registry(), options);
  EXPECT_EQ(result.violation, "") << "seed " << seed;
  std::multiset<std::string> ids;
  for (const auto& [row, text] : printed) {
    const std::size_t first = text.find(',') + 1;
    ids.insert(text.substr(first, text.find(',', first) - first));
  }
  EXPECT_TRUE(ids == network.every_id()) << ids.size() << " rows with seed " << seed;
  return result;
}

TEST(Linking, RowsBetweenGroupsOfOneTagStayOnTheirNode) {
  const Network network{.operators = "  out: {type: print, each: mote, from: named}\n"};
  const SimulationResult result = simulate(network.scenario(), registry(), {});
  ASSERT_EQ(result.violation, "");
  EXPECT_EQ(result.rows_sent, 0U);
  EXPECT_EQ(result.gaps.at(0).rows, 80U);
}

TEST(Linking, AMeshOfChannelsOpenedOnDemandLosesNothingInChaos) {
  const Network network;
  const Scenario scenario = network.scenario();
  for (std::uint64_t seed = 1; seed <= 40; ++seed) expect_every_row_once(network, scenario, seed, true);
}

TEST(Linking, AStarWhoseHubMigratesLosesNothingInChaos) {
  const Network network{.operators = kStar};
  const Scenario scenario = network.scenario();
  std::uint64_t migrations = 0;
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    migrations += expect_every_row_once(network, scenario, seed, true).migrations;
  }
  EXPECT_GT(migrations, 20U);
}

TEST(Linking, RowsStillUnderWayWhenTheSourcesEndAreWaitedFor) {
  const Network network{.rows = 1, .hops = 3000};
  expect_every_row_once(network, network.scenario());
}

TEST(Linking, TheEndDoesNotWaitForThePeriodicCheckpoints) {
  for (const bool is_star : {false, true}) {
    Network network{.reliability = "{checkpoint_every: 1h}"};
    if (is_star) network.operators = kStar;
    EXPECT_LT(expect_every_row_once(network, network.scenario()).virtual_time, 1min) << is_star;
  }
}

TEST(Linking, TheBytesForEachSensorDoNotGrowWithTheirNumber) {
  const auto bytes_each = [](int motes) {
    const Network network{.operators = kStar, .reliability = "{failure_timeout: 1m}", .motes = motes, .rows = 2};
    return expect_every_row_once(network, network.scenario()).bytes_sent / static_cast<std::uint64_t>(motes);
  };
  EXPECT_LT(bytes_each(200), bytes_each(20) * 3 / 2);
}

TEST(Linking, AQuietSensorIsQuietOnTheWire) {
  const auto bytes_with = [](double rate) {
    const Network network{.reliability = "{failure_timeout: 2h, checkpoint_every: 1h}", .rows = 2, .rate = rate};
    return expect_every_row_once(network, network.scenario()).bytes_sent;
  };
  // The same rows, ten hours apart and not one.
  EXPECT_LT(bytes_with(1.0 / 36'000), bytes_with(1.0 / 3600) + 100 * kKiB);
}

TEST(Linking, ARestartedCoreFindsQuietNodesAtOnce) {
  const Network network{.reliability = "{failure_timeout: 2h}", .rate = 2};
  Scenario scenario = network.scenario();
  scenario.faults.push_back({.at = 3s, .kind = FaultKind::kRestart, .nodes = {std::string(kCoreName)}});
  EXPECT_LT(expect_every_row_once(network, scenario).virtual_time, 1min);
}

TEST(Linking, AHubDoesNotKeepMovingToReachAQuietDeviceThatIsDead) {
  const Network network{.operators = kStar, .reliability = "{failure_timeout: 1h}", .rows = 300};
  Scenario scenario = network.scenario();
  scenario.plan.operators.at(scenario.plan.find("hub").value()).reliability.failure_timeout = 2s;
  scenario.faults.push_back({.at = 3s, .kind = FaultKind::kKill, .nodes = {"mote1"}});
  scenario.faults.push_back({.at = 25s, .kind = FaultKind::kRestart, .nodes = {"mote1"}});
  const SimulationResult result = simulate(scenario, registry(), {});
  EXPECT_EQ(result.violation, "");
  // It may move once, between the device's return and its first answer.
  EXPECT_LE(result.migrations, 1U);
}

TEST(Linking, AScenarioWithADurationDrainsADeviceThatItLeftDead) {
  Scenario scenario = Network{.rows = 900}.scenario();
  scenario.faults.push_back({.at = 1s, .kind = FaultKind::kKill, .nodes = {"mote1"}});
  scenario.duration = 3s;
  EXPECT_EQ(simulate(scenario, registry(), {}).violation, "");
}

}  // namespace
}  // namespace bennu::test

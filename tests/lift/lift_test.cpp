#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <sstream>

#include "applications.hpp"
#include "base/units.hpp"
#include "tests/site/site.hpp"

namespace bennu::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Choices = std::map<std::string, std::string>;

// One application's run beside that of sending everything.
struct Trial {
  Trial(const std::string& name, const Choices& settings, const Names& columns)
      : application(name, settings), everything(application.send_everything(columns, readings)) {
    EXPECT_EQ(everything.violation, "");
  }

  void run(const SimulationOptions& options = {}) {
    result = application.run(options);
    EXPECT_EQ(result.violation, "") << "seed " << options.seed;
  }

  double share_of_rows() const {
    return static_cast<double>(result.rows_sent) / static_cast<double>(everything.rows_sent);
  }

  Application application;
  Readings readings;
  SimulationResult everything;
  SimulationResult result;
};

Names crossings_of(const Trial& trial) { return trial.application.output({"timestamp", "above"}); }

void expect_central_crossings(const Trial& trial, const std::string& column, double threshold) {
  const Names expected = central_crossings(trial.readings, column, column == "move", threshold);
  EXPECT_THAT(expected, Not(IsEmpty()));
  EXPECT_EQ(crossings_of(trial), expected);
}

void expect_central_outliers(const Trial& trial) {
  const Names expected = central_outliers(trial.readings, trial.application.scenario(), 7, 10);
  EXPECT_THAT(expected, Not(IsEmpty()));
  EXPECT_EQ(trial.application.output({"timestamp", "sensorId", "outlier"}), expected);
}

Names suspects_in(const Scores& scores) {
  Names suspects;
  for (const auto& [key, score] : scores) {
    if (score.suspect) suspects.push_back(key);
  }
  return suspects;
}

double largest_gap(const Scores& found, const Scores& expected) {
  EXPECT_EQ(found.size(), expected.size());
  double largest = 0;
  for (const auto& [key, score] : expected) largest = std::max(largest, std::abs(score.score - found.at(key).score));
  return largest;
}

TEST(Threshold, FindsTheCentralCrossingsInEachTopology) {
  for (const char* topology : {"star", "tree", "hierarchy"}) {
    Trial trial("threshold", {{"topology", topology}, {"nodes", "30"}, {"range", "10"}}, {"temp"});
    trial.run();
    expect_central_crossings(trial, "temp", 22);
    EXPECT_LT(trial.share_of_rows(), 0.5) << topology;
  }
}

TEST(Threshold, TheIntelLabCostsAFewPerCentOfItsReadings) {
  const auto data = shared_data("motes/intel-lab");
  if (!data) GTEST_SKIP() << "the public data sets are not there";
  for (const std::string topology : {"star", "tree"}) {
    Trial trial("threshold", {{"data", *data}, {"topology", topology}}, {"temp"});
    trial.run();
    expect_central_crossings(trial, "temp", 22);
    EXPECT_EQ(trial.readings.size(), 52U);
    EXPECT_LT(trial.share_of_rows(), topology == "star" ? 0.06 : 0.07) << topology;
  }
}

TEST(Threshold, AQuietSensorIsQuietOnTheWire) {
  const auto bytes_of_a_day = [](const char* motes) {
    const Application quiet("threshold", {{"nodes", motes}, {"threshold", "90"}, {"speed", "1"}});
    const SimulationResult result = quiet.run();
    EXPECT_EQ(result.violation, "");
    return result.bytes_sent;
  };
  EXPECT_LT((bytes_of_a_day("6") - bytes_of_a_day("2")) / 4, 45'000U) << "for each further mote, its start included";
}

// No synchronisation can get past the frozen mote, so the coordinator is in the middle of one when its host dies.
void kill_in_mid_synchronisation(Trial& trial, const std::string& sensor, Duration at) {
  trial.application.scenario().faults = {{.at = at, .kind = FaultKind::kFreeze, .nodes = {sensor}},
                                         {.at = at + 30s, .kind = FaultKind::kKill, .nodes = {"gateway"}},
                                         {.at = at + 200s, .kind = FaultKind::kThaw, .nodes = {sensor}}};
  trial.run();
  EXPECT_GE(trial.result.migrations, 1U);
}

TEST(Threshold, KillingTheCoordinatorsHostInMidSynchronisationLosesNoCrossing) {
  for (const char* topology : {"star", "tree"}) {
    Trial trial("threshold", {{"topology", topology}, {"nodes", "12"}, {"range", "7"}}, {"temp"});
    for (const Duration at : {100ms, 700ms, 1900ms}) {
      kill_in_mid_synchronisation(trial, "mote7", at);
      expect_central_crossings(trial, "temp", 22);
    }
  }
}

TEST(Threshold, LosesNoCrossingInChaos) {
  Trial trial("threshold",
              {{"topology", "tree"}, {"nodes", "6"}, {"range", "7"}, {"rows", "200"}, {"catch_up", "1000"}}, {"temp"});
  // A sensor that is given up for gone counts with an old value, which a central computation would not.
  for (PlannedOperator& op : trial.application.scenario().plan.operators) {
    op.reliability.failure_timeout = 2s;
    op.reliability.checkpoint_every = 1s;
    if (op.with.contains("patience")) op.with["patience"] = "1h";
  }
  std::uint64_t migrations = 0;
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    trial.run({.seed = seed, .chaos = true});
    expect_central_crossings(trial, "temp", 22);
    migrations += trial.result.migrations;
  }
  EXPECT_GT(migrations, 0U);
}

TEST(Finance, FindsTheCentralCrossingsOfTheVariance) {
  Trial trial("finance", {{"nodes", "14"}, {"fanout", "3"}, {"rows", "800"}}, {"move"});
  trial.run();
  expect_central_crossings(trial, "move", 25);
}

TEST(Outliers, AreThoseOfACentralComparison) {
  Trial trial("outliers", {{"nodes", "20"}}, {"temp", "humidity"});
  trial.run();
  expect_central_outliers(trial);
}

TEST(Cloud, SuspectsTheAilingMachineAndLosesNoSketchWithItsCoordinatorsHost) {
  Trial trial("cloud", {{"nodes", "12"}}, {});
  trial.run();
  const Scores scores = scores_of(trial.application);
  EXPECT_THAT(suspects_in(scores), ElementsAre("1970-01-02T00:00:00Z machine4", "1970-01-03T00:00:00Z machine4"));
  EXPECT_EQ(suspects_in(scores), suspects_in(central_scores(trial.readings)));

  // With one counter, no scale changes a sign, so the scores are the central ones unless a sketch is missing.
  for (PlannedOperator& op : trial.application.scenario().plan.operators) {
    if (op.with.contains("hold") || op.with.contains("window")) op.with["of"] = "memory";
  }
  Readings memory;
  trial.application.send_everything({"memory"}, memory);
  kill_in_mid_synchronisation(trial, "machine7", 300ms);
  EXPECT_LT(largest_gap(scores_of(trial.application), central_scores(memory)), 1e-3);
}

constexpr const char* kRooms = R"(
bennu: 1
name: rooms
operators:
  readings: {type: lift.readings, each: room, with: {made_up: {temp: "20 + ${index}"}, every: 50ms, speed: 1, rows: 1000000}}
  rooms:
    type: lift.sensor
    each: room
    from: {in: readings, coordinator: base.sensors}
    with: {id: "${node}", where: "temp > limit", settings: {limit: 30}}
  base: {type: lift.coordinator, from: rooms.coordinator, pin: desk, with: {patience: 2s}}
  report: {type: file.write, from: base, pin: desk, with: {path: "${out}"}}
params: {out: hot.csv}
)";

TEST(SensorsCommand, OperatesACoordinator) {
  Site site({{.name = "desk"}, {.name = "hall", .tags = {"room"}}, {.name = "loft", .tags = {"room"}}});
  site.join({"desk", "hall", "loft"});
  const std::string out = site.folder().path("hot.csv");
  site.must({"deploy", site.folder().write("rooms.yaml", kRooms), "--set", "out=" + out});
  const auto sensors = [&](Names words) {
    words.insert(words.begin(), {"sensors", "rooms.base", "--format", "csv"});
    return site.call(words);
  };
  site.await("both have registered", [&] { return sensors({}).out == "sensorId,sensorStatus\nhall,ok\nloft,ok\n"; });
  EXPECT_THAT(sensors({"status", "loft"}).out, HasSubstr(",loft,ok,30,21\n"));

  EXPECT_EQ(sensors({"configure", "hall", "--set", "limit=19.5"}).status, 0);
  site.await("the hall reports", [&] { return read_file(out).find(",hall,20\n") != std::string::npos; });
  EXPECT_THAT(sensors({"configurations", "hall"}).out, HasSubstr(",hall,19.5\n"));

  site.cluster().apply(FaultKind::kKill, {"loft"});
  EXPECT_THAT(sensors({"status", "loft"}).out, HasSubstr(",loft,silent,30,21\n"));
  const Ended unknown = sensors({"cache", "lofty"});
  EXPECT_EQ(unknown.status, 2);
  EXPECT_THAT(unknown.err, HasSubstr("Did you mean \"loft\""));
  EXPECT_THAT(site.call({"sensors", "rooms.rooms"}).err, HasSubstr("does not reply"));
}

void print_row(const std::string& name, const Trial& trial, const std::string& accuracy) {
  const auto& [data, journal, checkpoint, heartbeat, control] = trial.result.bytes_by_kind;
  fmt::print("| {} | {} | {} of {} ({:.1f} %) | {} of {} ({:.1f} %) |   data {} journal {} checkpoint {} rest {}\n",
             name, accuracy, trial.result.rows_sent, trial.everything.rows_sent, 100 * trial.share_of_rows(),
             format_size(trial.result.bytes_sent), format_size(trial.everything.bytes_sent),
             100.0 * static_cast<double>(trial.result.bytes_sent) / static_cast<double>(trial.everything.bytes_sent),
             data, journal, checkpoint, heartbeat + control);
}

// The manual's table. It replays the recordings in their own time, which takes minutes.
class Table : public testing::Test {
 protected:
  void SetUp() override {
    if (!shared_data("motes")) GTEST_SKIP() << "the public data sets are not there";
  }
};

TEST_F(Table, DISABLED_Threshold) {
  for (const std::string topology : {"star", "tree"}) {
    Trial trial("threshold",
                {{"data", *shared_data("motes/intel-lab")}, {"topology", topology}, {"range", "18"}, {"speed", "1"}},
                {"temp"});
    trial.run();
    expect_central_crossings(trial, "temp", 22);
    print_row("threshold, " + topology, trial, fmt::format("{} crossings", crossings_of(trial).size()));
  }
}

TEST_F(Table, DISABLED_Finance) {
  std::istringstream table(read_file(*shared_data("prices") + "/fed_fx_daily.csv"));
  std::string years;
  for (std::string line; std::getline(table, line);) {
    if (years.empty() || (line >= "2008" && line < "2013")) years += line + '\n';
  }
  const TempFolder folder;
  folder.write("fed_fx_daily.csv", years);
  Trial trial("finance", {{"data", folder.path("")}, {"speed", "86400"}, {"max_delay", "50ms"}}, {"move"});
  trial.run();
  expect_central_crossings(trial, "move", 25);
  print_row("finance", trial, fmt::format("{} crossings", crossings_of(trial).size()));
}

TEST_F(Table, DISABLED_Outliers) {
  Trial trial("outliers", {{"data", *shared_data("motes/labelled-wsn")}, {"speed", "1"}}, {"temp", "humidity"});
  trial.run();
  expect_central_outliers(trial);
  print_row("outliers", trial,
            fmt::format("{}", fmt::join(trial.application.output({"timestamp", "sensorId", "outlier"}), "; ")));
}

TEST_F(Table, DISABLED_Cloud) {
  for (const std::string& data : {*shared_data("servers"), std::string("null")}) {
    Trial trial("cloud", {{"data", data}, {"speed", "1"}}, data == "null" ? Names() : Names{"value"});
    trial.run();
    const Scores found = scores_of(trial.application);
    const Scores expected = central_scores(trial.readings);
    EXPECT_EQ(suspects_in(found), suspects_in(expected));
    print_row("cloud", trial,
              fmt::format("{} verdicts, {} suspect; scores within {:.2g}", found.size(), suspects_in(found).size(),
                          largest_gap(found, expected)));
  }
}

}  // namespace
}  // namespace bennu::test

#include <gmock/gmock.h>

#include <cmath>

#include "operators/api/harness.hpp"
#include "operators/lift/lift.hpp"
#include "operators/lift/monitor.hpp"
#include "operators/lift/sign_test.hpp"
#include "site.hpp"

namespace bennu::lift {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const Names kColumns = {"a", "b", "c", "d"};

struct Case {
  std::string function;
  std::string metric;
  double (*central)(const std::vector<Vector>& readings);  // Written without the code under test.
};

double mean(const std::vector<Vector>& readings, std::size_t column) {
  double sum = 0;
  for (const Vector& reading : readings) sum += reading[column];
  return sum / static_cast<double>(readings.size());
}

using Readings = const std::vector<Vector>&;

double central_variance(Readings all) {
  double sum = 0;
  for (std::size_t column = 0; column < 4; ++column) {
    for (const Vector& reading : all) sum += std::pow(reading[column] - mean(all, column), 2);
  }
  return sum / static_cast<double>(all.size());
}

const std::vector<Case> kCases = {
    {"average", "l2", [](Readings r) { return (mean(r, 0) + mean(r, 1) + mean(r, 2) + mean(r, 3)) / 4; }},
    {"variance", "l2", central_variance},
    {"norm", "l2", [](Readings r) { return std::hypot(std::hypot(mean(r, 0), mean(r, 1)), mean(r, 2), mean(r, 3)); }},
    {"distance", "l2", [](Readings r) { return std::hypot(mean(r, 0) - mean(r, 2), mean(r, 1) - mean(r, 3)); }},
    {"distance", "l1",
     [](Readings r) { return std::abs(mean(r, 0) - mean(r, 2)) + std::abs(mean(r, 1) - mean(r, 3)); }},
    {"distance", "max",
     [](Readings r) { return std::max(std::abs(mean(r, 0) - mean(r, 2)), std::abs(mean(r, 1) - mean(r, 3))); }},
    {"cosine", "l2",
     [](Readings r) { return std::cos(std::atan2(mean(r, 0), mean(r, 1)) - std::atan2(mean(r, 2), mean(r, 3))); }},
    {"a * b - power(c, 2) / (1 + abs(d)) + greatest(-a, exp(b / 9))", "l2", [](Readings r) {
       return mean(r, 0) * mean(r, 1) - mean(r, 2) * mean(r, 2) / (1 + std::abs(mean(r, 3))) +
              std::max(-mean(r, 0), std::exp(mean(r, 1) / 9));
     }}};

Vector near(Vector point, double reach, Random& random) {
  for (double& part : point) part += reach * (2 * random.fraction() - 1);
  return point;
}

// Moves every sensor at random, as far as its own test allows. True if that has moved the value across the threshold.
bool crosses_unseen(const Case& tried, Technique technique, Random& random, int& moves) {
  const auto function = make_function({.name = tried.function, .variables = kColumns, .metric = tried.metric});
  const Vector centre = near(Vector(4), 4, random);
  std::vector<Vector> readings;
  Vector estimate;
  const std::uint64_t sensors = 2 + random.below(3);
  for (std::uint64_t sensor = 0; sensor < sensors; ++sensor) {
    add_to(estimate, function->lift(readings.emplace_back(near(centre, 1, random))), 1 / static_cast<double>(sensors));
  }
  const double before = tried.central(readings);
  EXPECT_NEAR(function->value(estimate), before, 1e-9);
  const double threshold = before + (2 * random.fraction() - 1) * (random.chance(0.5) ? 0.2 : 2);
  const Zone zone{estimate, side_of(before, threshold)};
  const std::vector<Vector> start = readings;
  for (int attempt = 0; attempt < 60; ++attempt) {
    const std::size_t sensor = random.below(sensors);
    const Vector moved = near(readings[sensor], std::pow(10, 1 - 3 * random.fraction()), random);
    Vector point = function->lift(moved);
    add_to(point, function->lift(start[sensor]), -1);
    add_to(point, estimate);
    if (!is_safe(*function, technique, point, zone)) continue;
    readings[sensor] = moved;
    ++moves;
    if ((tried.central(readings) > threshold) != (before > threshold)) return true;
  }
  return false;
}

TEST(SafeZones, NoGlobalCrossingWithoutALocalViolation) {
  for (const Case& tried : kCases) {
    for (const Technique technique : {Technique::kZones, Technique::kBalls}) {
      int moves = 0;
      for (std::uint64_t seed = 1; seed <= 500; ++seed) {
        Random random(seed);
        ASSERT_FALSE(crosses_unseen(tried, technique, random, moves)) << tried.function << ", seed " << seed;
      }
      EXPECT_GT(moves, 3000) << tried.function << ": the zones are too small to save anything";
    }
  }
}

using Crossings = std::vector<std::pair<Timestamp, bool>>;
using Recording = std::vector<std::map<Timestamp, Vector>>;  // By sensor.

// Sensors that start and end at different times, and sometimes read at the same moment.
Recording wander(std::size_t sensors, Random& random) {
  Recording recording(sensors);
  for (auto& readings : recording) {
    Vector reading = near({3, 1, 2, 2}, 1, random);
    Timestamp at(1s * random.below(60));
    for (std::uint64_t left = random.below(80); left > 0; --left, at += 1s * (1 + random.below(9))) {
      readings[at] = reading = near(reading, 0.3, random);
    }
  }
  return recording;
}

std::map<Timestamp, double> central_values(const Recording& recording, const Case& tried) {
  std::map<Timestamp, double> values;
  for (const auto& readings : recording) {
    for (const auto& entry : readings) values[entry.first] = 0;
  }
  for (auto& [at, value] : values) {
    std::vector<Vector> latest;
    for (const auto& readings : recording) {
      if (const auto after = readings.upper_bound(at); after != readings.begin())
        latest.push_back(std::prev(after)->second);
    }
    value = tried.central(latest);
  }
  return values;
}

Crossings crossings_of(const std::map<Timestamp, double>& values, double threshold) {
  Crossings crossings;
  std::optional<bool> above;
  for (const auto& [at, value] : values) {
    if (above && *above != (value > threshold)) crossings.emplace_back(at, value > threshold);
    above = value > threshold;
  }
  return crossings;
}

Crossings crossings_in(const Site& site) {
  Crossings crossings;
  for (const Event& row : site.events()) crossings.emplace_back(*row.timestamp(), std::get<bool>(row.get("above")));
  return crossings;
}

Batch reading(Timestamp at, const Vector& values) {
  Event event{{"timestamp", at}};
  for (std::size_t column = 0; column < values.size(); ++column) event.set(kColumns[column], values[column]);
  return to_batch(event);
}

// Each sensor replays at a speed of its own.
void replay(Site& site, const Recording& recording, Random& random) {
  for (Index sensor = 0; sensor < recording.size(); ++sensor) {
    const Duration pace = 100ms * static_cast<int>(random.below(3));
    Duration delay{};
    for (const auto& [at, values] : recording[sensor]) site.feed(sensor, reading(at, values), delay += pace);
    site.end(sensor, delay);
  }
  site.finish();
}

Settings place_of(Index sensor) {
  const std::string parent = sensor % 4 == 0 ? "" : std::to_string(sensor / 2);
  return {{"x", "index % 4"}, {"y", "div(index, 4)"}, {"parent", parent}, {"max_delay", "1h"}};
}

Settings catching_up(Index sensor) {
  Settings settings = place_of(sensor);
  settings["catch_up"] = "20";
  return settings;
}

TEST(Monitoring, FindsTheCentralCrossingsWhateverTheTopologyAndTheDelays) {
  const Names topologies = {"star", "hierarchy", "tree", "given", "neighbours"};
  std::size_t crossings = 0;
  for (std::uint64_t seed = 1; seed <= 240; ++seed) {
    Random random(seed);
    const Case& tried = kCases[seed % kCases.size()];
    const Recording recording = wander(2 + random.below(14), random);
    const std::map<Timestamp, double> values = central_values(recording, tried);
    if (values.empty()) continue;
    const double threshold = std::next(values.begin(), std::ssize(values) / 2)->second + 1e-3;
    Site site({.both = {{"of", kColumns},
                        {"function", tried.function},
                        {"metric", tried.metric},
                        {"technique", random.chance(0.7) ? "zones" : "balls"},
                        {"topology", topologies[seed % topologies.size()]},
                        {"fanout", "2"},
                        {"settle", random.chance(0.5) ? "0s" : "200ms"}},
               .coordinator = {{"threshold", to_text(threshold)}, {"range", "1.1"}},
               .sensor = seed % 3 == 0 ? catching_up : place_of,
               .seed = seed,
               .longest_delay = random.chance(0.5) ? 2ms : 2000ms,
               .restarts = 0.01},
              static_cast<std::uint32_t>(recording.size()));
    replay(site, recording, random);
    ASSERT_EQ(crossings_in(site), crossings_of(values, threshold)) << "seed " << seed;
    ASSERT_THAT(site.events(kMissingPort), IsEmpty()) << "seed " << seed;
    crossings += site.events().size();
  }
  EXPECT_GT(crossings, 600U);
}

// Some sensors fail at any moment, the flood included, and half of them return.
TEST(Monitoring, GoesOnWithAllThatAreLeftWhateverFails) {
  const Names topologies = {"hierarchy", "tree", "given"};
  constexpr Index kSensors = 12;
  for (std::uint64_t seed = 5000; seed <= 5300; ++seed) {
    Random random(seed);
    Site site({.both = {{"of", "a"},
                        {"topology", topologies[seed % 3]},
                        {"fanout", "2"},
                        {"when_gone", "drop"},
                        {"longest_silence", "2m"},
                        {"patience", "10s"}},
               .coordinator = {{"tolerance", "0.01"}, {"range", "1.1"}},
               .sensor = place_of,
               .seed = seed,
               .longest_delay = 300ms,
               .restarts = 0.01},
              kSensors);
    std::set<Index> down;
    Timestamp at;
    Vector latest(kSensors);
    const auto read_all = [&] {
      at += 1min;
      for (Index sensor = 0; sensor < kSensors; ++sensor) {
        site.feed(sensor, reading(at, {latest[sensor] = 100 * random.fraction()}));
      }
    };
    for (int strike = 0; strike < 5; ++strike) {
      read_all();
      site.run_for(1ms * random.below(random.chance(0.5) ? 2'000 : 60'000));
      const bool returns = !down.empty() && random.chance(0.4);
      const Index sensor = returns ? *down.begin() : static_cast<Index>(random.below(kSensors));
      returns ? void(down.erase(sensor)) : void(down.insert(sensor));
      site.set_down(sensor, !returns);
    }
    site.run_for(15min);
    read_all();
    site.run_for(15min);
    double sum = 0;
    for (Index sensor = 0; sensor < kSensors; ++sensor) sum += down.contains(sensor) ? 0 : latest[sensor];
    ASSERT_FALSE(site.events().empty()) << "seed " << seed;
    const auto left = static_cast<double>(kSensors - down.size());
    ASSERT_EQ(site.events().back().number("sensors"), left) << "seed " << seed;
    ASSERT_NEAR(*site.events().back().number("value"), sum / left, 0.01) << "seed " << seed;
  }
}

TEST(Monitoring, TheValueStaysWithinTheToleranceOfTheLastRow) {
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    Random random(seed);
    const Case& tried = kCases[seed % kCases.size()];
    const Recording recording = wander(8, random);
    Site site({.both = {{"of", kColumns}, {"function", tried.function}, {"metric", tried.metric}},
               .coordinator = {{"tolerance", "0.3"}}},
              8);
    replay(site, recording, random);
    std::map<Timestamp, double> reported;
    for (const Event& row : site.events()) reported[*row.timestamp()] = *row.number("value");
    for (const auto& [at, value] : central_values(recording, tried)) {
      ASSERT_NEAR(value, std::prev(reported.upper_bound(at))->second, 0.3) << "seed " << seed;
    }
  }
}

// Sensors that read 10 at the start, around a threshold of 15.
class Steady : public testing::Test {
 protected:
  Site& start(Settings both, std::uint32_t sensors, const Settings& at_sensors = {}) {
    both.insert({{"of", "a"}, {"longest_silence", "1h"}, {"patience", "1m"}, {"fanout", "2"}});
    const auto settings = [at_sensors](Index sensor) {
      Settings all = at_sensors;
      all.insert({{"x", std::to_string(sensor)}});
      return all;
    };
    site_.emplace(
        Site::Options{
            .both = both, .coordinator = {{"threshold", "15"}, {"x", "-1"}, {"range", "1"}}, .sensor = settings},
        sensors);
    for (Index sensor = 0; sensor < sensors; ++sensor) site_->feed(sensor, reading(Timestamp(), {10}));
    site_->run_for(1min);
    return *site_;
  }

  // Returns the messages that it causes.
  std::uint64_t read(Index sensor, double value) {
    const std::uint64_t before = site_->messages();
    site_->feed(sensor, reading(clock_ += 1min, {value}));
    site_->run_for(5min);
    return site_->messages() - before;
  }

  Names rows(std::string_view port, const Names& keys) const {
    Names lines;
    for (const Event& event : site_->events(port)) {
      std::string& line = lines.emplace_back();
      for (const std::string& key : keys) line += (line.empty() ? "" : " ") + event.text(key);
    }
    return lines;
  }

 private:
  std::optional<Site> site_;
  Timestamp clock_;
};

TEST_F(Steady, IsSilentInsideItsZoneAndAsksOneHelperBeforeAll) {
  start({}, 20);
  EXPECT_EQ(read(3, 14), 0U);
  EXPECT_EQ(read(3, 17), 5U) << "a violation, a question and its answer, and two offsets";
  EXPECT_EQ(rows(kEstimatesPort, {"value"}).size(), 1U);
  EXPECT_EQ(read(3, 130), 59U);
  EXPECT_THAT(rows(kOutPort, {"above", "value", "sensors"}), ElementsAre("true 16 20"));
}

TEST_F(Steady, AValueOnTheThresholdIsNotAbove) {
  start({}, 2);
  for (const double value : {20, 21, 20, 20, 19}) read(0, value);
  EXPECT_THAT(rows(kOutPort, {"above", "value"}), ElementsAre("true 15.5", "false 15"));
}

TEST_F(Steady, AQuietSensorIsPolledAndAGoneOneCountsWithItsCachedValue) {
  Site& site = start({}, 4);
  site.run_for(3h);
  EXPECT_THAT(rows(kMissingPort, {}), IsEmpty());
  site.set_down(2, true);
  site.run_for(1h + 2min);
  EXPECT_THAT(rows(kMissingPort, {"sensorId", "sensorStatus", "a"}), ElementsAre("2 silent 10"));
  read(0, 34);
  EXPECT_THAT(rows(kOutPort, {"above", "value", "sensors", "cached"}), ElementsAre("true 16 4 1"));
  site.set_down(2, false);
  read(2, 2);
  EXPECT_THAT(rows(kMissingPort, {"sensorStatus"}), ElementsAre("silent", "back"));
  EXPECT_THAT(rows(kOutPort, {"above", "value", "cached"}), ElementsAre("true 16 1", "false 14 0"));
}

TEST_F(Steady, ASensorThatGoesInMidSynchronisationIsDropped) {
  for (const char* topology : {"star", "hierarchy", "tree"}) {
    start({{"when_gone", "drop"}, {"topology", topology}}, 5).set_down(4, true);
    read(0, 34);
    EXPECT_THAT(rows(kMissingPort, {"sensorId", "sensorStatus"}), ElementsAre("4 silent")) << topology;
    EXPECT_THAT(rows(kOutPort, {"above", "value", "sensors", "cached"}), ElementsAre("true 16 4 0")) << topology;
  }
}

TEST_F(Steady, TheChildrenOfANodeThatIsGoneGoOnWithoutIt) {
  for (const char* topology : {"hierarchy", "tree"}) {
    Site& site = start({{"topology", topology}}, 8);
    site.set_down(2, true);
    read(7, 58);
    site.run_for(2h);
    EXPECT_THAT(rows(kMissingPort, {"sensorId", "sensorStatus", "a"}), ElementsAre("2 silent 10")) << topology;
    site.set_down(2, false);
    read(2, -6);
    EXPECT_THAT(rows(kOutPort, {"above", "value", "sensors", "cached"}), ElementsAre("true 16 8 1", "false 14 8 0"))
        << topology;
  }
}

TEST_F(Steady, SensorsJoinAndLeaveWhileItRuns) {
  for (const char* topology : {"star", "hierarchy", "tree"}) {
    Site& site = start({{"topology", topology}}, 3, {{"when_ended", "leave"}});
    const Index newcomer = site.add_sensor();
    read(newcomer, 34);
    site.end(newcomer);
    site.run_for(5min);
    EXPECT_THAT(rows(kOutPort, {"above", "value", "sensors"}), ElementsAre("true 16 4", "false 10 3")) << topology;
  }
}

TEST_F(Steady, AFloodAlongALineMakesAChain) {
  Site& site = start({{"topology", "tree"}}, 5);
  EXPECT_THAT(site.senders_to(2), ElementsAre(1, 3, kCoordinator));
  EXPECT_EQ(read(4, 17), 2U) << "its parent has room enough";
  EXPECT_THAT(site.warnings(), IsEmpty());
}

TEST_F(Steady, BadReadingsGoToTheFailurePorts) {
  Site& site = start({}, 1, {{"history", "3"}});
  site.feed(0, batch_of({{"timestamp", Type::kTimestamp}, {"a", Type::kDouble}},
                        {{Timestamp(9s), kInfinity}, {{}, 1.0}, {Timestamp(8s), 11.0}, {Timestamp(7s), 12.0}}));
  for (int second = 10; second < 14; ++second) site.feed(0, reading(Timestamp(1s * second), {20}));
  site.run_for(1min);
  Names reasons;
  for (const Event& row : site.events_of(0, kRejectedPort)) reasons.push_back(row.text("reason"));
  EXPECT_THAT(reasons,
              ElementsAre(HasSubstr("finite"), HasSubstr("timestamp"), HasSubstr("history"), HasSubstr("history")));
  EXPECT_EQ(site.events_of(0, kLatePort).size(), 1U);
}

TEST(Monitoring, RefusesWhatItCannotWatch) {
  const auto refusal = [](Settings settings) -> std::string {
    settings.insert({{"of", Names{"a", "b", "c"}}, {"threshold", "1"}});
    try {
      Site::registry().create("lift.monitor", settings);
    } catch (const UsageError& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_EQ(refusal({{"function", "norm"}, {"point", "1, 2, 3"}}), "");
  EXPECT_THAT(refusal({{"function", "norm"}, {"point", "1, 2"}}), HasSubstr("needs 3 numbers"));
  EXPECT_THAT(refusal({{"function", "varience"}}), HasSubstr("Did you mean \"variance\""));
  EXPECT_THAT(refusal({{"function", "cosine"}}), HasSubstr("even number"));
  EXPECT_THAT(refusal({{"function", "a + e"}}), HasSubstr("no column \"e\""));
  EXPECT_THAT(refusal({{"function", "sin(a)"}}), HasSubstr("no bounds"));
  EXPECT_THAT(refusal({{"tolerance", "1"}}), HasSubstr("either"));

  Site site({.both = {{"of", "a"}}, .coordinator = {{"threshold", "1"}, {"function", "variance"}}}, 1);
  site.feed(0, reading(Timestamp(), {1}));
  EXPECT_THAT([&] { site.run_for(1s); }, testing::ThrowsMessage<Error>(HasSubstr("differ from its own")));
}

class Cube final : public Function {
 public:
  double value(const Vector& average) const override { return std::pow(average[0], 3); }
  Interval over_ball(const Vector& centre, double radius) const override {
    return {value({centre[0] - radius}), value({centre[0] + radius})};
  }
};

TEST(Monitoring, TakesAFunctionWrittenInCpp) {
  add_monitor(Site::registry(), "cube.sensor", "cube", {}, [](const Params&) { return std::make_shared<Cube>(); });
  Random random(7);
  const Recording recording = wander(6, random);
  const auto values = central_values(recording, {.central = [](Readings all) { return std::pow(mean(all, 0), 3); }});
  const double threshold = std::next(values.begin(), std::ssize(values) / 2)->second + 1e-3;
  Site site({.sensor_type = "cube.sensor",
             .coordinator_type = "cube",
             .both = {{"of", "a"}},
             .coordinator = {{"threshold", to_text(threshold)}}},
            6);
  replay(site, recording, random);
  EXPECT_THAT(site.events(), testing::Not(IsEmpty()));
  EXPECT_EQ(crossings_in(site), crossings_of(values, threshold));
}

TEST(SignTest, FalseSuspicionsAreRarerThanItsBound) {
  int suspicious_tests = 0;
  for (std::uint64_t seed = 1; seed <= 200; ++seed) {
    Random random(seed);
    SignTest test;
    for (int time = 0; time < 100; ++time) {
      std::map<Index, Vector> vectors;
      for (Index machine = 0; machine < 6; ++machine) vectors[machine] = near(Vector(1), 1, random);
      test.add(vectors);
    }
    suspicious_tests += std::ranges::min(test.verdicts(), {}, &SignTest::Verdict::p).p < 0.1 ? 1 : 0;
  }
  EXPECT_LT(suspicious_tests, 20);
}

TEST(SignTest, SuspectsTheMachineThatDiffersAndNoOther) {
  for (const double shift : {0.0, 3.0}) {
    Random random(1);
    SignTest test;
    for (int time = 0; time < 288; ++time) {
      std::map<Index, Vector> vectors;
      for (Index machine = 0; machine < 12; ++machine) vectors[machine] = near(Vector(5, time % 7), 1, random);
      vectors[4][2] += shift;
      test.add(vectors);
    }
    for (const SignTest::Verdict& verdict : test.verdicts()) {
      EXPECT_EQ(verdict.p < 0.01, shift > 0 && verdict.machine == 4) << verdict.machine;
    }
  }
}

}  // namespace
}  // namespace bennu::lift

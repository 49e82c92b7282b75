#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <set>

#include "base/containers.hpp"
#include "base/event.hpp"
#include "example.hpp"
#include "lab/sim/simulation.hpp"

// The examples' answers against ones worked out here, centrally and from the raw rows.
namespace bennu::test {
namespace {

using RawRows = std::vector<std::vector<Batch>>;
using Answers = std::map<std::string, double>;  // By the first columns of their rows.

struct Outcome {
  SimulationResult result;
  std::map<std::uint64_t, Names> report;  // The fields of each row, by its number.
  std::set<std::string> absences;
};

Outcome play(const ExampleCopy& example, std::uint64_t seed = 1, const std::vector<Fault>& faults = {}) {
  Outcome outcome;
  const auto collect = [&](const PrintedLine& line) {
    if (line.op == "absences") outcome.absences.insert(line.text);
    if (line.op != "report" || !line.row) return;
    Names& fields = outcome.report[*line.row] = {""};
    for (const char c : line.text) c == ',' ? void(fields.emplace_back()) : fields.back().push_back(c);
  };
  Scenario scenario = example.scenario();
  scenario.faults.insert(scenario.faults.end(), faults.begin(), faults.end());
  outcome.result = simulate(scenario, test_registry(), {.seed = seed, .on_print = collect});
  EXPECT_EQ(outcome.result.violation, "");
  return outcome;
}

Answers answers_in(const Outcome& outcome, std::size_t key_columns, std::size_t column) {
  Answers answers;
  for (const auto& [number, fields] : outcome.report) {
    std::string key = fields.front();
    for (std::size_t part = 1; part < key_columns; ++part) key += "," + fields[part];
    EXPECT_TRUE(answers.emplace(key, std::stod(fields.at(column))).second) << key;
  }
  return answers;
}

struct Accuracy {
  double mean_truth = 0;
  double mean_error = 0;
  double worst_error = 0;
};

// What the truth does not list is 0.
Accuracy compare(const Answers& answers, const Answers& truth) {
  Accuracy accuracy;
  EXPECT_FALSE(truth.empty());
  for (const auto& [key, value] : truth) EXPECT_TRUE(answers.contains(key)) << key;
  for (const auto& [key, answer] : answers) {
    const double value = truth.contains(key) ? truth.at(key) : 0;
    accuracy.mean_truth += value / static_cast<double>(answers.size());
    accuracy.mean_error += std::abs(answer - value) / static_cast<double>(answers.size());
    accuracy.worst_error = std::max(accuracy.worst_error, std::abs(answer - value));
  }
  return accuracy;
}

Timestamp floor_to(Timestamp time, Duration length) { return time - time.time_since_epoch() % length; }

void for_each_row(const std::vector<Batch>& batches, const std::function<void(const Event&)>& visit) {
  for (const Batch& rows : batches) {
    for (std::size_t row = 0; row < rows.rows(); ++row) visit(Event(rows, row));
  }
}

Timestamp last_time(const RawRows& devices) {
  Timestamp last = Timestamp::min();
  for (const auto& device : devices)
    for_each_row(device, [&](const Event& row) { last = std::max(last, *row.timestamp()); });
  return last;
}

struct Place {
  std::string name;
  double latitude;
  double longitude;
  double radius;

  // By the chord, which is the arc to a micrometre here.
  double metres_to(const Event& fix) const {
    const auto in_space = [](double north, double east) {
      north *= std::numbers::pi / 180;
      east *= std::numbers::pi / 180;
      return std::array{std::cos(north) * std::cos(east), std::cos(north) * std::sin(east), std::sin(north)};
    };
    const auto own = in_space(latitude, longitude);
    const auto other = in_space(*fix.number("latitude"), *fix.number("longitude"));
    return 6'371'000 * std::hypot(own[0] - other[0], own[1] - other[1], own[2] - other[2]);
  }
};

const std::vector<Place> kPlaces{{"downtown", 30.2672, -97.7431, 1000},
                                 {"north", 30.3486, -97.7126, 1000},
                                 {"south", 30.2226, -97.7665, 1000},
                                 {"airport", 30.2026, -97.6664, 1500},
                                 {"campus", 30.2849, -97.7366, 900}};

using Visits = std::vector<std::pair<std::string, Timestamp>>;

Visits visits_in(const std::vector<Batch>& fixes) {
  Visits visits;
  std::string at;
  Timestamp since;
  Timestamp before;
  for_each_row(fixes, [&](const Event& fix) {
    const auto place =
        std::ranges::find_if(kPlaces, [&](const Place& one) { return one.metres_to(fix) <= one.radius; });
    const std::string name = place == kPlaces.end() ? "" : place->name;
    const Timestamp now = *fix.timestamp();
    if (name != std::exchange(at, name) || now - before > 30min) since = now;
    if (!at.empty() && now - since >= 3min && before - since < 3min) visits.emplace_back(at, now);
    before = now;
  });
  return visits;
}

// From one of some places to another, with at least so many visits after the first.
struct Trip {
  std::string name;
  Names from;
  std::string to;
  std::size_t further_visits;
  Duration limit;

  std::map<Timestamp, int> count_by_period(const Visits& visits) const {
    std::map<Timestamp, int> counts;
    for (std::size_t end = 0, earliest = 0; end < visits.size(); ++end) {
      for (std::size_t back = further_visits; visits[end].first == to && earliest + back <= end && back < 32; ++back) {
        if (!contains(from, visits[end - back].first)) continue;
        if (visits[end].second - visits[end - back].second <= limit) ++counts[floor_to(visits[end].second, 6h)];
        earliest = end;
        break;
      }
    }
    return counts;
  }
};

Answers true_patterns(const RawRows& phones) {
  const std::vector<Trip> trips{{"student", {"campus"}, "campus", 0, 2h},
                                {"inbound", {"north", "south"}, "downtown", 1, 2h},
                                {"round_trip", {"downtown"}, "downtown", 2, 4h},
                                {"flight", {"downtown"}, "airport", 1, 2h}};
  const Timestamp last = last_time(phones);
  Answers truth;
  for (const auto& phone : phones) {
    const Visits visits = visits_in(phone);
    for (const Trip& trip : trips) {
      for (const auto& [period, times] : trip.count_by_period(visits)) {
        for (Timestamp report = period; report < period + 24h && report <= last; report += 6h) {
          ++truth[fmt::format("{},{},{}", format_timestamp(report), trip.name, std::min(times, 3))];
        }
      }
    }
  }
  return truth;
}

Answers true_crowds(const RawRows& scanners) {
  std::set<std::pair<Timestamp, std::string>> seen;
  for (const auto& scanner : scanners) {
    for_each_row(scanner,
                 [&](const Event& row) { seen.emplace(floor_to(*row.timestamp(), 1h), to_text(row.get("address"))); });
  }
  Answers truth;
  for (const auto& [hour, address] : seen) ++truth[format_timestamp(hour)];
  return truth;
}

Answers true_densities(const RawRows& vehicles) {
  const Timestamp last = last_time(vehicles);
  Answers truth;
  for (const auto& vehicle : vehicles) {
    std::map<Timestamp, Event> fix_by_step;
    for_each_row(vehicle, [&](const Event& fix) {
      for (Timestamp step = floor_to(*fix.timestamp(), 5min); step + 5min - *fix.timestamp() <= 15min && step <= last;
           step += 5min) {
        fix_by_step.insert_or_assign(step, fix);
      }
    });
    for (const auto& [step, fix] : fix_by_step) {
      for (const Place& place : std::span(kPlaces).first(4)) {
        const double way = std::min(1.0, place.metres_to(fix) / 3000);
        truth[format_timestamp(step) + "," + place.name] += std::pow(1 - way * way, 2);
      }
    }
  }
  return truth;
}

TEST(Visits, WithoutNoiseTheCountsAreExact) {
  const ExampleCopy example("visits", {{"nodes", "12"}, {"epsilon", "100"}, {"replay_in", "3s"}, {"kill_at", "null"}});
  const Accuracy accuracy = compare(answers_in(play(example), 3, 3), true_patterns(example.raw_rows()));
  EXPECT_GT(accuracy.mean_truth, 1);
  EXPECT_EQ(accuracy.worst_error, 0);
}

TEST(Visits, TheLiesCancelOut) {
  const ExampleCopy example("visits", {{"nodes", "60"}, {"seed", "1"}, {"speed", "max"}, {"kill_at", "null"}});
  const Accuracy accuracy = compare(answers_in(play(example), 3, 3), true_patterns(example.raw_rows()));
  // Of 240 reports, 11 lie on average, with a standard deviation of 3.6 after the correction.
  EXPECT_GT(accuracy.mean_error, 0);
  EXPECT_LT(accuracy.mean_error, 3.6);
}

TEST(Scanners, AMissingScannerIsMadeUpFor) {
  const ExampleCopy example("scanners", {{"nodes", "4"},
                                         {"replay_in", "8s"},
                                         {"silence", "300ms"},
                                         {"patience", "400ms"},
                                         {"kill_at", "null"},
                                         {"lose_at", "4s"},
                                         {"back_at", "10s"}});
  const Outcome outcome = play(example);
  const Answers truth = true_crowds(example.raw_rows());
  EXPECT_EQ(outcome.report.at(36).at(4), "1");
  const auto report_of = [](const char* status) {
    return testing::AllOf(testing::HasSubstr("scanner1"), testing::HasSubstr(status), testing::HasSubstr("estimate"));
  };
  EXPECT_THAT(outcome.absences, testing::UnorderedElementsAre(report_of("silent"), report_of("back")));
  const Accuracy estimated = compare(answers_in(outcome, 1, 1), truth);
  EXPECT_LT(estimated.mean_error, 0.03 * estimated.mean_truth);
  EXPECT_LT(estimated.mean_error, compare(answers_in(outcome, 1, 2), truth).mean_error / 2);
}

TEST(Profiles, WithoutNoiseTheDensityIsWithinItsError) {
  const ExampleCopy example("profiles", {{"nodes", "8"},
                                         {"error", "0.8"},
                                         {"epsilon", "100"},
                                         {"average", "5m"},
                                         {"replay_in", "3s"},
                                         {"kill_at", "null"},
                                         {"seed", "1"}});
  const Accuracy accuracy = compare(answers_in(play(example), 2, 2), true_densities(example.raw_rows()));
  EXPECT_GT(accuracy.mean_truth, 0.4);
  EXPECT_LE(accuracy.worst_error, 0.8);
}

// The kills fall before, amid and after the arrival of a period's sketches, and at every distance from a checkpoint.
void expect_no_loss(ExampleCopy& example, const std::string& device) {
  example.set("replay_in", "2s");
  example.set("timeout", "300ms");
  example.set("checkpoint", "330ms");
  example.set("kill_at", "null");
  const Outcome calm = play(example);
  ASSERT_GT(calm.report.size(), 40U);

  // No period can close without the frozen device, so the coordinator holds the others' reports when its host dies.
  const Outcome waiting = play(example, 1,
                               {{.at = 500ms, .kind = FaultKind::kFreeze, .nodes = {device}},
                                {.at = 1s, .kind = FaultKind::kKill, .nodes = {"server"}},
                                {.at = 2s, .kind = FaultKind::kThaw, .nodes = {device}}});
  EXPECT_GE(waiting.result.migrations, 1U);
  EXPECT_EQ(waiting.report, calm.report);

  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    example.set("kill_at", fmt::format("{}ms", 137 * seed));
    const Outcome hit = play(example, seed);
    EXPECT_GE(hit.result.migrations, 1U) << seed;
    EXPECT_EQ(hit.report, calm.report) << seed;
  }
}

TEST(KillingTheCoordinator, LosesNoSketchOfVisits) {
  ExampleCopy example("visits", {{"nodes", "6"}, {"seed", "1"}, {"period", "2h"}});
  expect_no_loss(example, "phone2");
}

TEST(KillingTheCoordinator, LosesNoSketchOfScanners) {
  ExampleCopy example("scanners", {{"nodes", "4"}, {"lose_at", "null"}, {"back_at", "null"}});
  example.replace("      address: ", "      visitors: 500\n      address: ");
  expect_no_loss(example, "scanner2");
}

TEST(KillingTheCoordinator, LosesNoCorrectionOfProfiles) {
  ExampleCopy example("profiles", {{"nodes", "4"}, {"error", "0.4"}, {"seed", "1"}, {"duration", "2d"}});
  expect_no_loss(example, "vehicle2");
}

// Prints a row of the manual's table. It replays a recording in its own time, which takes a while.
void measure(const std::string& name, const std::string& data, ExampleCopy::Values values, std::size_t key_columns,
             Answers (*truth)(const RawRows&), double most_error) {
  const auto path = shared_data(data);
  if (!path) GTEST_SKIP() << "../shared/data is absent";
  values.insert({{"data", *path}, {"kill_at", "null"}, {"speed", "1"}, {"timeout", "2m"}, {"checkpoint", "10m"}});
  ExampleCopy example(name, values);
  const Outcome lift = play(example);
  const Accuracy accuracy = compare(answers_in(lift, key_columns, key_columns), truth(example.raw_rows()));
  example.send_everything();
  const SimulationResult everything = play(example).result;
  fmt::print("{}: mean answer {:.2f}, mean error {:.2f}, worst {:.2f}\n", name, accuracy.mean_truth,
             accuracy.mean_error, accuracy.worst_error);
  for (const SimulationResult* run : {&lift.result, &everything}) {
    const auto& bytes = run->bytes_by_kind;
    fmt::print("  {}: {} rows, {} bytes (by kind: {} {} {} {} {})\n", run == &everything ? "everything" : "LIFT",
               run->rows_sent, run->bytes_sent, bytes[0], bytes[1], bytes[2], bytes[3], bytes[4]);
  }
  EXPECT_LT(accuracy.mean_error, most_error * accuracy.mean_truth);
  EXPECT_LT(lift.result.rows_sent, everything.rows_sent);
}

TEST(Table, DISABLED_Visits) {
  const ExampleCopy::Values values{{"nodes", "152"}, {"seed", "1"}, {"silence", "8h"}, {"patience", "5m"}};
  measure("visits", "gps", values, 3, true_patterns, 0.5);
}

TEST(Table, DISABLED_Scanners) {
  const ExampleCopy::Values values{{"lose_at", "null"}, {"back_at", "null"}, {"silence", "2h"}, {"patience", "5m"}};
  measure("scanners", "proximity", values, 1, true_crowds, 0.02);
}

TEST(Table, DISABLED_Profiles) {
  const ExampleCopy::Values values{
      {"nodes", "152"}, {"error", "30"}, {"seed", "1"}, {"average", "5m"}, {"device_timeout", "1h"}};
  measure("profiles", "gps", values, 2, true_densities, 0.2);
}

}  // namespace
}  // namespace bennu::test

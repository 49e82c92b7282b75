#include <gmock/gmock.h>

#include <cmath>

#include "base/event.hpp"
#include "operators/api/conformance.hpp"
#include "operators/api/harness.hpp"
#include "operators/mobility/operators.hpp"
#include "operators/mobility/places.hpp"
#include "tests/support/files.hpp"

namespace bennu::mobility {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

class Mobility : public testing::Test {
 protected:
  Mobility() { add_mobility_operators(registry); }

  Harness through(std::string_view type, Settings with, const std::vector<Batch>& input) {
    Harness harness(registry, type, std::move(with));
    for (const Batch& rows : input) harness.feed(rows);
    harness.end();
    return harness;
  }

  Harness played(std::string_view type, Settings with) {
    Harness source(registry, type, std::move(with));
    source.drain();
    return source;
  }

  // The matches in visits that are a minute apart, each as "visits at minute".
  Names matches(const std::string& pattern, const Names& places) {
    BatchBuilder visits(Schema({{"timestamp", Type::kTimestamp}, {"place", Type::kText}}));
    for (const std::string& place : places) visits.add({Timestamp(1min * visits.rows()), place});
    Names found;
    for (const Batch& rows :
         through("mobility.patterns", {{"patterns", NamedTexts{{"p", pattern}}}}, {visits.finish()}).batches()) {
      for (std::size_t row = 0; row < rows.rows(); ++row) {
        const Event match(rows, row);
        found.push_back(to_text(match.get("visits")) + " at " +
                        std::to_string(match.timestamp()->time_since_epoch() / 1min));
      }
    }
    return found;
  }

  Registry registry;
  test::TempFolder folder;
};

TEST_F(Mobility, Conforms) {
  for (const std::string& type : registry.types()) EXPECT_THAT(check_conformance(registry.at(type)), IsEmpty());
}

TEST_F(Mobility, DistancesAreOnTheSphere) {
  EXPECT_NEAR((Position{0, 179.5}).metres_to({0, -179.5}), 111'195, 1);
  EXPECT_NEAR((Position{60, 8}).metres_to(Position{60, 8}.moved(300, 400)), 500, 0.1);
}

TEST_F(Mobility, AStayIsOneVisitAndPassingByIsNone) {
  BatchBuilder fixes(fix_schema());
  const std::vector<std::pair<int, double>> way{{0, 47},     {4, 47.001}, {5, 47},     {9, 47},    {10, 47.02},
                                                {11, 47.01}, {12, 47.02}, {50, 47.02}, {56, 47.02}};
  for (const auto& [minute, latitude] : way) fixes.add({Timestamp(1min * minute), latitude, 8.0});
  EXPECT_THAT(through("mobility.visits", {{"places", example_places()}}, {fixes.finish()}).rows(),
              ElementsAre("timestamp=1970-01-01T00:05:00Z place=home arrived=1970-01-01T00:00:00Z",
                          "timestamp=1970-01-01T00:56:00Z place=work arrived=1970-01-01T00:50:00Z"));
  EXPECT_THAT([&] { registry.create("mobility.visits", {{"places", NamedTexts{{"home", "47,3, 8,5, 100"}}}}); },
              ThrowsMessage<UsageError>(HasSubstr("is not a place")));
}

TEST_F(Mobility, PatternsMatchShortestAndShareOnlyTheirEnds) {
  EXPECT_THAT(matches("a .* b", {"a", "a", "x", "b", "b", "a", "b"}), ElementsAre("3 at 3", "2 at 6"));
  EXPECT_THAT(matches("a .+ a", {"a", "b", "a", "c", "c", "a"}), ElementsAre("3 at 2", "4 at 5"));
  EXPECT_THAT(matches("(a|Zürich){2} b", {"a", "b", "Zürich", "a", "b"}), ElementsAre("3 at 4"));
  EXPECT_THAT(matches("ab", {"a", "b", "ab"}), ElementsAre("1 at 2"));
  for (const char* wrong : {"(a", "a*", "a{x}", "a{", "a, b", ""}) {
    EXPECT_THAT([&] { matches(wrong, {}); }, ThrowsMessage<UsageError>(HasSubstr("is not a pattern"))) << wrong;
  }
}

TEST_F(Mobility, TheKDistributionHasTheSameRowsWhateverHappened) {
  const Batch rows = batch_of({{"timestamp", Type::kTimestamp}, {"pattern", Type::kText}},
                              {{Timestamp(), "a"}, {Timestamp(), "a"}, {Timestamp(), "a"}, {Timestamp(2s), "b"}});
  std::string bits;
  const Settings with{{"period", "1s"}, {"values", Names{"a", "b"}}, {"max_k", "2"}};
  for (const Value& bit : through("mobility.k_distribution", with, {rows}).column("occurred")) bits += to_text(bit);
  EXPECT_EQ(bits, "010000000010");
}

TEST_F(Mobility, EachDevicePlaysItsOwnRowsInOrder) {
  folder.write("notes.txt", "short");
  folder.write("fleet.csv",
               "\xEF\xBB\xBFVehicle_ID;Timestamp;Latitude;Longitude\r\nbus;01.03.2024 12:09;47,5;8,25\r\n"
               "tram;01.03.2024 12:00;1,5;2,5\r\nbus;01.03.2024 12:03;47,25;8,5\r\nbus;01.03.2024 12:04;470,5;8,5\r\n"
               "bus;soon;47,5;8,5\r\n");
  const Harness bus = played("mobility.gps", {{"path", folder.path()}});
  EXPECT_THAT(bus.rows(), ElementsAre("timestamp=2024-03-01T12:03:00Z latitude=47.25 longitude=8.5",
                                      "timestamp=2024-03-01T12:09:00Z latitude=47.5 longitude=8.25"));
  EXPECT_THAT(bus.rows(kRejectedPort),
              ElementsAre(AllOf(HasSubstr("fleet.csv:5"), Not(HasSubstr("470"))), HasSubstr("fleet.csv:6")));
  EXPECT_THAT(bus.warnings(), ElementsAre(HasSubstr("2 devices, of which only the first 1")));
  EXPECT_EQ(played("mobility.gps", {{"path", folder.path()}, {"device", "1"}, {"devices", "3"}}).rows().size(), 1U);
  EXPECT_THAT(played("mobility.gps", {{"path", folder.path()}, {"device", "2"}, {"devices", "3"}}).rows(), IsEmpty());
  EXPECT_THAT([&] { played("mobility.gps", {{"path", folder.path()}, {"id", "vehicle"}}); },
              ThrowsMessage<UsageError>(AllOf(HasSubstr("no column \"vehicle\""), HasSubstr("Vehicle_ID"))));
  EXPECT_THAT([&] { played("mobility.gps", {{"path", folder.path("absent")}}); },
              ThrowsMessage<UsageError>(HasSubstr("no file")));
}

TEST_F(Mobility, NoWarningQuotesARawValue) {
  const std::string path = folder.write("seen.csv",
                                        "timestamp,scanner,address\n1700000000,x,4711\n1700000001,x,04712\n"
                                        "1700000002,x,4713,4714\n4715,,4716\n1700000003,x,\"4717\n");
  const Harness scanner = played("mobility.scanner", {{"path", path}});
  EXPECT_THAT(scanner.warnings(), IsEmpty());
  EXPECT_THAT(scanner.rows(kRejectedPort), AllOf(Not(IsEmpty()), testing::Each(Not(HasSubstr("471")))));
  const Settings empty{{"path", folder.write("empty.csv", "timestamp,scanner,address\n")}};
  EXPECT_THAT([&] { played("mobility.scanner", empty); }, ThrowsMessage<UsageError>(HasSubstr("has no rows")));
}

TEST_F(Mobility, ReadersAreDealtToTheScanners) {
  const std::string path =
      folder.write("seen.csv", "timestamp,scanner,address\n1700000000,x,01\n1700000001,y,02\n1700000002,z,03\n");
  EXPECT_THAT(played("mobility.scanner", {{"path", path}, {"devices", "2"}}).column("address"),
              ElementsAre(Value("01"), Value("03")));
}

// The quartic kernel of the last fix of each step, for each place.
std::vector<double> true_contributions(const std::vector<Batch>& fixes, const std::vector<Position>& centres) {
  std::map<std::int64_t, Position> last;
  for (const Batch& rows : fixes) {
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      const Event fix(rows, row);
      last[fix.timestamp()->time_since_epoch() / 2min] = {*fix.number("latitude"), *fix.number("longitude")};
    }
  }
  std::vector<double> contributions;
  for (const auto& [step, position] : last) {
    for (const Position centre : centres) {
      contributions.push_back(std::pow(std::max(0.0, 1 - std::pow(position.metres_to(centre) / 3000, 2)), 2));
    }
  }
  return contributions;
}

TEST_F(Mobility, TheControllerIsNeverOffByMoreThanTheErrorAndProfilesSaveRows) {
  const NamedTexts places{{"a", "47, 8, 3000"}, {"b", "47.04, 8.03, 3000"}, {"c", "46.95, 8.05, 3000"}};
  std::map<std::string, std::size_t> rows_by_cycle;
  for (int seed = 0; seed < 10; ++seed) {
    const auto fixes = played("mobility.gps",
                              {{"places", places}, {"seed", std::to_string(seed)}, {"duration", "7d"}, {"every", "2m"}})
                           .batches();
    const std::vector<double> truth = true_contributions(fixes, {{47, 8}, {47.04, 8.03}, {46.95, 8.05}});
    const double error = 0.05 + 0.02 * seed;
    // No profile is ever finished in the longer cycle.
    for (const std::string cycle : {"1d", "8d"}) {
      Settings with{{"places", places}, {"step", "2m"}, {"cycle", cycle}};
      const Settings frame = with;
      with.insert({{"sensor", "car"}, {"error", std::to_string(error)}, {"send_every", "1h"}});
      const Harness vehicle = through("mobility.profile", with, fixes);
      const Harness controller = through("mobility.density", frame, vehicle.batches());
      const std::vector<Value> densities = controller.column("density");
      ASSERT_EQ(densities.size(), truth.size());
      for (std::size_t at = 0; at < truth.size(); ++at)
        ASSERT_NEAR(std::get<double>(densities[at]), truth[at], error + 1e-9) << seed;
      rows_by_cycle[cycle] += vehicle.rows().size();
    }
  }
  EXPECT_LT(rows_by_cycle["1d"], rows_by_cycle["8d"]);
  EXPECT_LT(rows_by_cycle["8d"], 10U * 7 * 720 / 10);
  RecordProperty("rows_with_profiles", std::to_string(rows_by_cycle["1d"]));
  RecordProperty("rows_without", std::to_string(rows_by_cycle["8d"]));
}

TEST_F(Mobility, AVehicleWithOtherPlacesIsRefused) {
  const Harness vehicle =
      through("mobility.profile", {{"places", example_places()}, {"step", "1h"}, {"sensor", "car"}, {"error", "0.1"}},
              {example_fixes()});
  const Harness controller =
      through("mobility.density", {{"places", NamedTexts{{"a", "1, 2, 3"}}}, {"step", "1h"}}, vehicle.batches());
  EXPECT_THAT(controller.rows(kRejectedPort), ElementsAre(HasSubstr("other `places`")));
}

}  // namespace
}  // namespace bennu::mobility

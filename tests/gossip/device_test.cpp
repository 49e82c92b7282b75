#include <gmock/gmock.h>

#include <set>

#include "operators/api/harness.hpp"
#include "operators/gossip/clustering.hpp"
#include "operators/gossip/operators.hpp"
#include "tests/support/files.hpp"

namespace bennu::gossip {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

std::vector<Point> around(const std::vector<Point>& centres, Random& random) {
  std::vector<Point> points;
  for (std::size_t at = 0; at < 60 * centres.size(); ++at) {
    for (double& value : points.emplace_back(centres[at % centres.size()])) {
      for (int part = 0; part < 12; ++part) value += random.fraction() - 0.5;
    }
  }
  return points;
}

Batch readings(const std::vector<Value>& values) {
  std::vector<std::vector<Value>> rows;
  rows.reserve(values.size());
  for (const Value& value : values) rows.push_back({value, "private"});
  return batch_of({{"kwh", Type::kDouble}, {"note", Type::kText}}, rows);
}

TEST(Clustering, FindsTheCentresAndTheirNumber) {
  Random random(3);
  const std::vector<Point> centres{{0, 0}, {10, 20}, {20, 0}, {30, 20}};
  const std::vector<Point> found = k_means(around(centres, random), 4, 2, random);
  ASSERT_EQ(found.size(), 4U);
  for (std::size_t at = 0; at < 4; ++at) {
    EXPECT_THAT(found[at], ElementsAre(DoubleNear(centres[at][0], 0.5), DoubleNear(centres[at][1], 0.5)));
  }
  EXPECT_EQ(likeliest_k(around(centres, random), 8, random), 4U);
  EXPECT_EQ(likeliest_k(around({{0}, {10}, {25}}, random), 8, random), 3U);
  EXPECT_EQ(likeliest_k(around({{5}}, random), 8, random), 1U);

  const std::vector<Point> same(9, {0.1, 7});
  EXPECT_EQ(likeliest_k(same, 5, random), 1U);
  EXPECT_THAT(k_means(same, 5, 2, random), ElementsAre(same[0]));
}

TEST(Summarise, LetsNoReadingOutNotEvenAnOutlier) {
  Random random(5);
  std::vector<Value> day{99.0};
  while (day.size() < 48) day.emplace_back(random.fraction());
  const auto states_with = [&](const char* smallest) {
    Harness harness(summarise_spec(), {{"of", "kwh"}, {"smallest_cluster", smallest}});
    harness.feed(readings(day), "history");
    harness.feed(readings(day));
    EXPECT_THAT(harness.batches()[0].schema().names(), ElementsAre("timestamp", "kwh"));
    const std::vector<Value> sent = harness.column("kwh");
    EXPECT_EQ(sent.size(), 48U);
    return std::set(sent.begin(), sent.end());
  };
  EXPECT_TRUE(states_with("1").contains(99.0));
  const std::set<Value> states = states_with("2");
  EXPECT_EQ(states.size(), 5U);
  for (const Value& reading : day) EXPECT_FALSE(states.contains(reading));
}

TEST(Summarise, WaitsForItsStatesRetrainsAndKeepsToTheSendFactor) {
  Harness harness(summarise_spec(), {{"of", "kwh"}, {"k", "2"}, {"train_on", "4"}, {"send_factor", "2"}});
  harness.feed(readings({1.0, 3.0, 11.0}));
  EXPECT_THAT(harness.rows(), IsEmpty());
  // The seventh reading is missing, so the eighth stands in. With it, the one state becomes 22.
  harness.feed(readings({13.0, 4.0, 30.0, {}, 32.0, 29.0, 0.0}));
  EXPECT_THAT(harness.column("kwh"), ElementsAre(Value(12.0), Value(2.0), Value(12.0), Value(22.0)));
  EXPECT_EQ(harness.rows("rejected").size(), 1U);
}

TEST(Operators, RefuseSettingsThatCannotWork) {
  const auto refused = [](Settings settings) {
    settings.try_emplace("of", "kwh");
    return [settings] { Harness(aggregate_spec(), settings).op().describe({{"in", readings({1.0}).schema()}}); };
  };
  EXPECT_THAT(refused({{"of", "kw"}}), ThrowsMessage<UsageError>(HasSubstr("Did you mean \"kwh\"")));
  EXPECT_THAT(refused({{"of", "note"}}), ThrowsMessage<UsageError>(HasSubstr("no number")));
  EXPECT_THAT(refused({{"view", "10"}, {"swapping", "4"}}), ThrowsMessage<UsageError>(HasSubstr("half of `view`")));
  EXPECT_THAT(refused({{"interval", "10ms"}}), ThrowsMessage<UsageError>(HasSubstr("shorter than 4ms")));
  EXPECT_THAT(refused({{"reports", "15"}}), ThrowsMessage<UsageError>(HasSubstr("one for each epoch")));
}

TEST(Household, ReadsItsRowHoweverTheTableWasSaved) {
  const test::TempFolder folder;
  const auto played = [&](const std::string& table, const char* household) {
    Harness harness(household_spec(), {{"path", folder.write("meters.csv", table)},
                                       {"household", household},
                                       {"combine", "2"},
                                       {"intervals", "2"},
                                       {"history", "0"}});
    harness.drain();
    return harness.column("kwh");
  };
  const std::string clean = "id,a,b,c,d,e,f,g,h\n7,1,2,3,4,5,6,7,8\n9,1.125,0.125,NA,1,2,2,3,3\n";
  for (const std::string& table :
       {clean,
        std::string("Meters\r\n\r\nID;A;B;C;D\r\n;kWh;kWh;kWh;kWh\r\n7;1;2;3;4\r\n;;;;\r\n9;1,125;0,125;;1\r\n")}) {
    EXPECT_THAT(played(table, "1"), ElementsAre(Value(1.25), Value()));
  }
  EXPECT_THAT(played(clean, "2"), ElementsAre(Value(11.0), Value(15.0)));
  EXPECT_THAT([&] { played(clean, "4"); }, ThrowsMessage<UsageError>(HasSubstr("more nodes than households")));
  EXPECT_THAT([&] { played("id,a,b,c,d\n7,1,2,3,4\n8,1,two,3,4\n", "1"); },
              ThrowsMessage<UsageError>(HasSubstr("meters.csv:3: \"two\" in the column \"b\" is no number")));
}

}  // namespace
}  // namespace bennu::gossip

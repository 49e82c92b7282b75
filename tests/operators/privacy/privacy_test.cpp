#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <set>

#include "operators/api/conformance.hpp"
#include "operators/api/harness.hpp"
#include "operators/privacy/algorithm.hpp"
#include "operators/privacy/operators.hpp"
#include "operators/privacy/support.hpp"
#include "operators/sketch/operators.hpp"

namespace bennu::privacy {
namespace {

using enum AttackType;
using enum DataType;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr int kDraws = 30'000;
constexpr double kMetresPerDegree = 6'371'000 * std::numbers::pi / 180;

std::unique_ptr<PrivacyAlgorithm> algorithm(DataType data, AttackType attack, const Settings& with) {
  auto algorithm = PrivacyAlgorithm::get_instance(data, attack);
  algorithm->set_parameters(with);
  algorithm->noise() = Noise::seeded("test");
  return algorithm;
}

// The largest privacy loss that shows between two inputs, over the outcomes that are common enough to measure.
double loss_between(PrivacyAlgorithm& algorithm, const PersonalData& one, const PersonalData& other,
                    const std::function<double(const PersonalData&)>& outcome) {
  std::map<double, std::array<double, 2>> seen;
  for (int draw = 0; draw < kDraws; ++draw) {
    const std::vector<PersonalData> results = algorithm.protect({one, other});
    ++seen[outcome(results[0])][0];
    ++seen[outcome(results[1])][1];
  }
  double loss = 0;
  for (const auto& [value, counts] : seen) {
    if (counts[0] + counts[1] > kDraws / 8.0) loss = std::max(loss, std::abs(std::log(counts[0] / counts[1])));
  }
  return loss;
}

const Numbers& numbers(const PersonalData& object) { return std::get<Numbers>(object.data); }

// Not more than it states, and not so much less that noise is wasted.
auto is_loss_of(double epsilon, double least_share = 0.9) {
  return AllOf(testing::Ge(epsilon * least_share), testing::Le(epsilon * 1.1));
}

TEST(Noise, FollowsTheDiscreteLaplaceDistribution) {
  Noise noise = Noise::seeded("test");
  std::map<std::int64_t, double> seen;
  for (int draw = 0; draw < 4 * kDraws; ++draw) ++seen[noise.laplace(3)];
  const double ratio = std::exp(-1.0 / 3);
  for (int value = -10; value <= 10; ++value) {
    const double expected = 4 * kDraws * (1 - ratio) / (1 + ratio) * std::pow(ratio, std::abs(value));
    EXPECT_NEAR(seen[value], expected, 4 * std::sqrt(expected)) << value;
  }
}

TEST(Epsilon, HoldsForDistances) {
  const auto noisy = algorithm(kVector, kDistance, {{"epsilon", "1"}, {"radius", "100"}});
  const auto beyond = [](const PersonalData& out) {
    return (numbers(out)[0] > 5100 ? 1 : 0) + (numbers(out)[1] > 7100 ? 2 : 0);
  };
  EXPECT_THAT(loss_between(*noisy, {Numbers{5000, 7000}}, {Numbers{5100, 7100}}, beyond), is_loss_of(1));
}

TEST(Epsilon, HoldsForLeavingASafeZone) {
  const auto noisy = algorithm(kVector, kSafeZone, {{"epsilon", "0.5"}, {"sensitivity", "2"}});
  const auto leaves = [](const PersonalData& out) { return numbers(out)[0] > 22 ? 1 : 0; };
  EXPECT_THAT(loss_between(*noisy, {Numbers{20, 1}}, {Numbers{22, 1}}, leaves), is_loss_of(0.5));
}

TEST(Epsilon, HoldsForVisitedPlaces) {
  const auto noisy = algorithm(kVector, kLocation, {{"epsilon", "1.5"}});
  EXPECT_THAT(loss_between(*noisy, {Numbers{0}}, {Numbers{7}}, [](const PersonalData& out) { return numbers(out)[0]; }),
              is_loss_of(1.5));
}

TEST(Epsilon, HoldsForPositionsAlsoAtAPoleAndTheDateLine) {
  const auto noisy = algorithm(kTrajectories, kLocation, {{"epsilon", "1"}, {"radius", "200"}});
  for (const auto& [latitude, longitude] : {std::pair(47.0, 8.0), std::pair(0.0, 180.0), std::pair(89.98, -45.0)}) {
    const double north = latitude + 200 / kMetresPerDegree;
    const auto band = [north](const PersonalData& out) {
      return std::floor((numbers(out)[0] - north) * kMetresPerDegree / 400);
    };
    EXPECT_THAT(loss_between(*noisy, {Numbers{latitude, longitude}}, {Numbers{north, longitude}}, band),
                is_loss_of(1, 0.4));
  }
}

TEST(Epsilon, HoldsForATransition) {
  const auto noisy = algorithm(kSequences, kTransition, {{"epsilon", "2"}, {"error", "0.5"}});
  const auto tells = [](const PersonalData& out) {
    const auto& counts = std::get<sketch::CountMin>(out.data);
    return (counts.count(std::string("a") + sketch::kKeySeparator + "b").value > 0 ? 1 : 0) +
           (counts.total().value > 0 ? 2 : 0);
  };
  EXPECT_THAT(loss_between(*noisy, {Items{"a"}}, {Items{"a", "b"}}, tells), is_loss_of(2, 0.4));
}

std::vector<PersonalData> random_people(Random& random) {
  std::vector<PersonalData> people(random.below(300));
  for (PersonalData& person : people) {
    Items items(random.below(6));
    for (std::string& item : items) item = std::to_string(random.below(1 + random.below(5)));
    person = {items, std::to_string(random.below(1 + random.below(6)))};
  }
  return people;
}

// Whether what is published of a person is true of them.
bool is_part_of(Items part, Items whole, DataType data) {
  if (data == kSequences) return part.size() <= whole.size() && std::equal(part.begin(), part.end(), whole.begin());
  std::ranges::sort(whole);
  return std::ranges::includes(whole, part);
}

TEST(Groups, WhatIsPublishedIsTrueKAnonymousAndLDiverse) {
  std::size_t people_in_all = 0;
  std::size_t published = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const DataType data = seed % 2 == 0 ? kSequences : kTransactions;
    const std::size_t k = 2 + random.below(8);
    const std::size_t l = 1 + random.below(3);
    Settings with{{"k", std::to_string(k)}};
    if (l > 1) with["l"] = std::to_string(l);
    const std::vector<PersonalData> people = random_people(random);
    const std::vector<PersonalData> results = algorithm(data, l > 1 ? kHistory : kProfile, with)->protect(people);

    std::map<Items, std::multiset<std::string>> groups;
    for (std::size_t person = 0; person < people.size(); ++person) {
      const auto* items = std::get_if<Items>(&results.at(person).data);
      ASSERT_EQ(results[person].sensitive, items != nullptr && l > 1 ? people[person].sensitive : "");
      if (items == nullptr) continue;
      ASSERT_TRUE(is_part_of(*items, std::get<Items>(people[person].data), data)) << seed;
      groups[*items].insert(results[person].sensitive);
      ++published;
    }
    people_in_all += people.size();
    for (const auto& [items, values] : groups) {
      ASSERT_GE(values.size(), k) << seed;
      for (const std::string& value : values) ASSERT_LE(values.count(value) * l, values.size()) << seed;
    }
  }
  EXPECT_GT(published, people_in_all / 2);
}

TEST(Groups, TrajectoriesMeetInCells) {
  const auto results =
      algorithm(kTrajectories, kProfile, {{"k", "2"}, {"cell", "5000"}})
          ->protect(
              {{Numbers{47.001, 8.001, 47.002, 8.001, 48, 8}}, {Numbers{47.002, 8.002, 49, 8}}, {Numbers{90, 180}}});
  ASSERT_THAT(std::get<Items>(results[0].data), ElementsAre(testing::MatchesRegex("4[67]\\.[0-9]+ [78]\\.[0-9]+")));
  EXPECT_EQ(std::get<Items>(results[0].data), std::get<Items>(results[1].data));
  EXPECT_EQ(results[2].data.index(), 0U);
}

class Privacy : public testing::Test {
 protected:
  Privacy() { add_privacy_operators(registry); }

  static Batch fixes(const std::vector<Value>& latitudes) {
    BatchBuilder rows(Schema({{"timestamp", Type::kTimestamp}, {"lat", Type::kDouble}, {"lon", Type::kDouble}}));
    for (const Value& latitude : latitudes) rows.add({Timestamp(), latitude, 8.54321});
    return rows.finish();
  }

  Registry registry;
  Settings blurring{{"data", "trajectories"},
                    {"attack", "location"},
                    {"of", Names{"lat", "lon"}},
                    {"epsilon", "1"},
                    {"radius", "50"}};
};

TEST_F(Privacy, Conforms) {
  for (const std::string& type : registry.types()) EXPECT_THAT(check_conformance(registry.at(type)), IsEmpty());
}

TEST_F(Privacy, NoiseDiffersInEveryRunAndIsRepeatedByAReplay) {
  Harness first(registry, "privacy.protect", blurring);
  Harness second(registry, "privacy.protect", blurring);
  Harness replay(registry.at("privacy.protect"), blurring, first.checkpoint());
  for (Harness* harness : {&first, &second, &replay}) harness->feed(fixes({47.0, 47.0}));
  EXPECT_NE(first.rows().at(0), first.rows().at(1));
  EXPECT_NE(first.rows(), second.rows());
  EXPECT_EQ(first.rows(), replay.rows());
  EXPECT_NEAR(std::get<double>(first.column("lat")[0]), 47, 0.1);
}

TEST_F(Privacy, ARejectedRowGivesNothingAway) {
  Harness protect(registry, "privacy.protect", blurring);
  protect.feed(fixes({Value(), 123.456, std::nan("")}));
  EXPECT_THAT(protect.rows(), IsEmpty());
  EXPECT_THAT(protect.rows(kRejectedPort),
              AllOf(testing::SizeIs(3), testing::Each(AllOf(HasSubstr("cannot be protected"), Not(HasSubstr("54321")),
                                                            Not(HasSubstr("123"))))));
}

TEST_F(Privacy, APairOrAParameterThatMakesNoSenseIsExplained) {
  const auto with = [&](const char* key, const char* value) {
    return [this, key, value] {
      Settings settings = blurring;
      settings[key] = value;
      registry.create("privacy.protect", settings);
    };
  };
  EXPECT_THAT(with("attack", "safe_zone"),
              ThrowsMessage<UsageError>(AllOf(HasSubstr("no safe_zone attack on data of the type trajectories"),
                                              HasSubstr("is on: vector"),
                                              HasSubstr("location, transition, profile, history"))));
  EXPECT_THAT(with("attack", "profile"), ThrowsMessage<UsageError>(HasSubstr("privacy.anonymise")));
  EXPECT_THAT(with("sensitivity", "1"), ThrowsMessage<UsageError>(HasSubstr("It takes: epsilon, radius")));
  blurring.erase("radius");
  EXPECT_THAT(with("epsilon", "1"), ThrowsMessage<UsageError>(AllOf(HasSubstr("radius"), HasSubstr("required"))));
  EXPECT_THROW(PrivacyAlgorithm::get_instance(kVector, kLocation)->protect({{Numbers{1}}}), Error);
}

TEST_F(Privacy, SketchedTransitionsOfManyPeopleAddUpToTheTruth) {
  add_sketch_operators(registry);
  Harness protect(registry, "privacy.protect",
                  {{"data", "sequences"},
                   {"attack", "transition"},
                   {"of", "way"},
                   {"epsilon", "2"},
                   {"error", "0.1"},
                   {"seed", "1"}});
  BatchBuilder people(Schema({{"timestamp", Type::kTimestamp}, {"way", Type::kText}}));
  for (int person = 0; person < 2000; ++person)
    people.add({Timestamp(), person % 4 == 0 ? "home, gym" : "home, work, gym"});
  protect.feed(people.finish());
  Harness merge(registry, "sketch.merge", {{"period", "1s"}});
  for (const Batch& rows : protect.batches()) {
    EXPECT_THAT(rows.schema().names(), ElementsAre("timestamp", "sketch"));
    merge.feed(rows);
  }
  merge.end();
  Harness query(registry, "sketch.query", {{"keys", NamedTexts{{"from", "home"}, {"to", "work, gym, home"}}}});
  query.feed(merge.batches().at(0));
  const auto near = [](double count) { return testing::VariantWith<double>(testing::DoubleNear(count, 250)); };
  EXPECT_THAT(query.column("estimate"), ElementsAre(near(1500), near(500), near(0)));
}

TEST_F(Privacy, OnePersonsRowsMakeNoGroupAndNoNameIsPublished) {
  Harness anonymise(
      registry, "privacy.anonymise",
      {{"data", "sequences"}, {"attack", "profile"}, {"of", "way"}, {"by", "name"}, {"k", "2"}, {"period", "1h"}});
  anonymise.feed(batch_of({{"timestamp", Type::kTimestamp}, {"name", Type::kText}, {"way", Type::kText}},
                          {{Timestamp(1s), "a", "home,work,bar"},
                           {Timestamp(2s), "b", "clinic"},
                           {Timestamp(3s), "b", "clinic"},
                           {Timestamp(4s), "c", "home, work, gym"}}));
  anonymise.end();
  EXPECT_THAT(anonymise.rows(),
              ElementsAre("timestamp=1970-01-01T00:00:00Z way=null", "timestamp=1970-01-01T00:00:00Z way=home, work",
                          "timestamp=1970-01-01T00:00:00Z way=home, work"));
}

TEST(DataObjects, AreProtectedAsAStorageHoldsThem) {
  const auto of = [](const char* places, const char* home) {
    return lift::DataObject{{"objectData", places}, {"sensitive", home}, {"name", "secret"}};
  };
  const auto published = [](const char* home) {
    return lift::DataObject{{"objectData", "a, b"}, {"sensitive", home}, {"metaData", "history"}};
  };
  const auto diverse = algorithm(kSequences, kHistory, {{"k", "2"}, {"l", "2"}});
  EXPECT_THAT(diverse->apply({of("a, b, c", "x"), of("a, b, d", "y"), of("e", "z")}),
              ElementsAre(published("x"), published("y"), lift::DataObject{{"metaData", "history"}}));
  const lift::DataObject empty;
  EXPECT_THAT([&] { diverse->apply({empty}); }, ThrowsMessage<Error>(HasSubstr("no items")));
}

class Support : public testing::Test {
 protected:
  std::unique_ptr<PrivateSupport> support_with(lift::Event configuration) {
    return std::make_unique<PrivateSupport>(filter, lift::make_function({.name = "average", .variables = {"x"}}),
                                            configuration.set("threshold", 10.0));
  }

  lift::StreamProvider filter;
};

TEST_F(Support, LeavingTheSafeZoneTellsNoMoreThanEpsilonWhateverTheCoordinatorConfigures) {
  const auto support = support_with({{"attack", "safe_zone"}, {"epsilon", 1.0}, {"sensitivity", 1.0}});
  support->privacy_algorithm().noise() = Noise::seeded("test");
  support->update_configuration({{"epsilon", 100.0}, {"attack", "location"}});
  filter.notify_listeners({{"vector", Numbers{5}}});
  // With the noisy vector as the estimate, the zone ends at the threshold.
  support->update_configuration({{"estimate", support->respond_to_local_violation().get("vector")}});
  const auto violations_at = [&](double value) {
    double violations = 0;
    for (int draw = 0; draw < kDraws; ++draw) {
      filter.notify_listeners({{"vector", Numbers{value}}});
      if (support->check_if_local_violation()) ++violations;
    }
    return violations;
  };
  EXPECT_THAT(std::log(violations_at(10) / violations_at(9)), is_loss_of(1));
  EXPECT_NE(support->respond_to_local_violation().get("vector"), Value(Numbers{9}));
  EXPECT_EQ(support->get_monitoring_technique().text("attack"), "safe_zone");
  EXPECT_EQ(support->get_monitoring_technique().number("epsilon"), 1);
}

TEST_F(Support, RepeatsItsNoiseAfterARestoreAndRefusesWhatMakesNoSense) {
  const lift::Event configuration{{"attack", "distance"}, {"epsilon", 1.0}, {"radius", 50.0}};
  const auto first = support_with(configuration);
  const auto other = support_with(configuration);
  const lift::Event reading{{"vector", Numbers{5000, 7000}}};
  EXPECT_NE(first->anonymise_data(reading), other->anonymise_data(reading));
  decode_into(encode(*first), *other);
  EXPECT_EQ(first->anonymise_data(reading), other->anonymise_data(reading));

  for (const auto& [attack, cause] :
       NamedTexts{{"profile", "no profile attack"}, {"transition", "no vector"}, {"theft", "theft"}}) {
    const lift::Event wrong{{"attack", attack}};
    const auto create = [&] { support_with(wrong); };
    EXPECT_THAT(create, ThrowsMessage<UsageError>(HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace bennu::privacy

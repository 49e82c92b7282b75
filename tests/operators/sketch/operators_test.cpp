#include "operators/sketch/operators.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "operators/api/conformance.hpp"
#include "operators/api/harness.hpp"
#include "operators/lift/message.hpp"
#include "operators/sketch/rows.hpp"
#include "tests/support/files.hpp"

namespace bennu::sketch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

class Sketches : public testing::Test {
 protected:
  Sketches() { add_sketch_operators(registry); }

  // Runs the batches through a new operator, to the end.
  Harness through(std::string_view type, Settings with, const std::vector<Batch>& input) {
    Harness harness(registry, type, std::move(with));
    for (const Batch& rows : input) harness.feed(rows);
    harness.end();
    return harness;
  }

  // One sensor's sketches of the people from `first` up to `end` in that second.
  std::vector<Batch> crowd(const std::string& sensor, int second, int first, int end, Settings with = {}) {
    std::vector<std::pair<int, std::string>> people;
    for (int person = first; person < end; ++person) people.emplace_back(second, std::to_string(person));
    with.insert({{"period", "1s"}, {"of", "word"}, {"sensor", sensor}, {"error", "0.0025"}});
    return through("sketch.distinct", with, {words(people)}).batches();
  }

  static Batch words(const std::vector<std::pair<int, std::string>>& words) {
    BatchBuilder rows(Schema({{"timestamp", Type::kTimestamp}, {"word", Type::kText}}));
    for (const auto& [second, word] : words) rows.add({Timestamp(1s * second), word});
    return rows.finish();
  }

  static std::vector<Batch> all(const std::vector<std::vector<Batch>>& lists) {
    std::vector<Batch> batches;
    for (const auto& list : lists) batches.insert(batches.end(), list.begin(), list.end());
    return batches;
  }

  static Names texts(const Harness& harness, std::string_view column, std::string_view port = kOutPort) {
    Names texts;
    for (const Value& value : harness.column(column, port)) texts.push_back(to_text(value));
    return texts;
  }

  Registry registry;
};

TEST_F(Sketches, Conform) {
  for (const std::string& type : registry.types()) EXPECT_THAT(check_conformance(registry.at(type)), IsEmpty());
}

TEST_F(Sketches, CountsAreMergedUpAHierarchyAndAskedForByKey) {
  const auto sensor = [&](const char* name, const Batch& rows) {
    return through("sketch.count_min", {{"period", "10s"}, {"of", "word"}, {"sensor", name}}, {rows}).batches();
  };
  const auto north = sensor("north", words({{1, "a"}, {2, "b"}, {3, "a"}, {12, "a"}}));
  const auto south = sensor("south", words({{4, "a"}, {15, "c"}}));
  const auto region = through("sketch.merge", {{"period", "10s"}}, all({north, south})).batches();
  const auto top = through("sketch.merge", {{"period", "10s"}, {"cumulative", "true"}},
                           all({region, sensor("east", words({{5, "b"}}))}));
  const Harness answers = through("sketch.query", {{"keys", NamedTexts{{"word", "a, b"}}}}, top.batches());
  EXPECT_THAT(texts(answers, "estimate"), ElementsAre("3", "2", "4", "2"));
  EXPECT_THAT(texts(answers, "sketches"), ElementsAre("3", "3", "5", "5"));
}

TEST_F(Sketches, AWindowSlidesOverTheMergedSketches) {
  const Harness local = through("sketch.ecm", {{"period", "10s"}, {"window", "20s"}, {"of", "word"}},
                                {words({{1, "a"}, {9, "a"}, {11, "a"}, {19, "b"}, {45, "a"}})});
  const auto global = through("sketch.merge", {{"period", "10s"}, {"cumulative", "true"}}, local.batches()).batches();
  const Harness whole = through("sketch.query", {{"keys", NamedTexts{{"word", "a"}}}}, global);
  EXPECT_THAT(texts(whole, "estimate"), ElementsAre("2", "3", "1", "0", "1"));
  EXPECT_THAT(texts(whole, "sketches"), ElementsAre("1", "2", "2", "2", "2"));
  EXPECT_THAT(texts(through("sketch.query", {{"range", "2s"}}, global), "estimate"),
              ElementsAre("1", "1", "0", "0", "0"));
  EXPECT_THAT(texts(through("sketch.query", {{"range", "1m"}}, {global[0]}), "reason", kRejectedPort),
              ElementsAre(HasSubstr("longer than")));
}

TEST_F(Sketches, ASensorIsSilentWithinAPeriodAndReportsAnEmptyOne) {
  Harness sensor(registry, "sketch.histogram", {{"period", "10s"}, {"window", "1m"}});
  sensor.watermark(Timestamp(3s));
  sensor.watermark(Timestamp(9s));
  EXPECT_EQ(sensor.output_watermark(), Timestamp(0s));
  EXPECT_THAT(sensor.rows(), IsEmpty());
  sensor.watermark(Timestamp(25s));
  EXPECT_EQ(sensor.rows().size(), 2U);
  sensor.watermark(Timestamp(24h * 20'000));
  EXPECT_THAT(sensor.warnings(), ElementsAre(HasSubstr("time jumps")));
}

TEST_F(Sketches, WhatCannotBeMergedIsRejectedWithItsCause) {
  const auto counts = through("sketch.count_min", {{"period", "1s"}, {"of", "word"}}, {words({{0, "a"}})}).batches();
  const Batch damaged = counts[0].with("sketch", Column::repeated(Blob{"\x02zzz"}, 1));
  const Harness merge = through("sketch.merge", {{"period", "1s"}},
                                all({crowd("a", 0, 0, 3), crowd("a", 0, 0, 9), counts, {damaged, words({{0, ""}})}}));
  EXPECT_THAT(texts(merge, "reason", kRejectedPort),
              ElementsAre(HasSubstr("has already sent"), HasSubstr("cannot be merged into a distinct count"),
                          HasSubstr("cannot be read"), HasSubstr("no sketch")));
  EXPECT_THAT(texts(merge, "sketches"), ElementsAre("1"));
}

TEST_F(Sketches, BadWeightsAndFurtherKeysAreRejected) {
  const Batch rows =
      batch_of({{"timestamp", Type::kTimestamp}, {"word", Type::kText}, {"n", Type::kDouble}},
               {{Timestamp(), "a", 2.0}, {Timestamp(), "a", -1.0}, {Timestamp(), "a", 0.5}, {Timestamp(), "b", 1.0}});
  const Harness counts =
      through("sketch.count_min",
              {{"period", "1s"}, {"of", "word"}, {"weight", "n"}, {"by", "word"}, {"max_keys", "1"}}, {rows});
  EXPECT_THAT(texts(counts, "reason", kRejectedPort),
              ElementsAre(HasSubstr("weight"), HasSubstr("weight"), HasSubstr("max_keys")));
  EXPECT_THAT(texts(through("sketch.query", {}, counts.batches()), "estimate"), ElementsAre("2"));
}

TEST_F(Sketches, AKeyHidesWhoIsInASketchAndStaysOutOfTheState) {
  const test::TempFolder folder;
  const std::string secret = "0123456789abcdefghijklmnopqrstuv";
  const Settings keyed{{"key_file", folder.write("key", secret)}};
  const auto registers = [&](int second, const Settings& with) {
    return std::string(crowd("a", second, 0, 20, with).at(0).find("sketch")->text(0));
  };
  EXPECT_EQ(registers(0, {}), registers(1, {}));
  EXPECT_EQ(registers(0, keyed), registers(0, {{"key_file", folder.write("copy", secret + "\r\n")}}));
  const std::size_t tail = 20;  // Past the key's id.
  const auto ending = [&](const std::string& bytes) { return bytes.substr(bytes.size() - tail); };
  EXPECT_NE(ending(registers(0, keyed)), ending(registers(0, {})));
  EXPECT_NE(ending(registers(0, keyed)), ending(registers(1, keyed)));

  Harness sensor(registry, "sketch.distinct", {{"period", "9s"}, {"of", "word"}, {"key_file", folder.path("key")}});
  sensor.feed(words({{0, "an address"}}));
  sensor.watermark(Timestamp(1s));
  EXPECT_THAT(sensor.checkpoint().state.main, Not(testing::AnyOf(HasSubstr(secret), HasSubstr("an address"))));
  folder.write("key", secret + "w");
  EXPECT_THAT([&] { sensor.restart(); }, ThrowsMessage<Error>(HasSubstr("has changed")));
  EXPECT_THAT([&] { crowd("a", 0, 0, 1, {{"key_file", folder.write("short", "abc")}}); },
              ThrowsMessage<UsageError>(HasSubstr("32 to 4,096 bytes")));
  EXPECT_THAT([&] { crowd("a", 0, 0, 1, {{"key_file", folder.path("absent")}}); },
              ThrowsMessage<UsageError>(HasSubstr("cannot be read")));
}

TEST_F(Sketches, AMissingSensorIsEstimatedFromItsUsualShare) {
  // Of b's 30 people, 20 are its own, which is half of what a sees.
  const Harness crowds =
      through("sketch.crowds", {{"period", "1s"}, {"flows", "within"}, {"forget_after", "2s"}},
              all({crowd("a", 0, 0, 40), crowd("b", 0, 30, 60), crowd("a", 1, 0, 80), crowd("a", 3, 0, 8)}));
  EXPECT_THAT(texts(crowds, "estimate"), ElementsAre("60", "120", "", "8"));
  EXPECT_THAT(texts(crowds, "seen"), ElementsAre("60", "80", "", "8"));
  EXPECT_THAT(texts(crowds, "missing"), ElementsAre("0", "1", "2", "0"));
  EXPECT_THAT(crowds.rows("places").at(3), HasSubstr("sensorId=b sensorStatus=missing estimate=60"));
  EXPECT_THAT(crowds.rows("flows"), ElementsAre(HasSubstr("origin=a destination=b estimate=10")));
}

TEST_F(Sketches, AMissingSensorCountsByTheChosenPolicy) {
  const auto input = all({crowd("a", 0, 0, 40), crowd("b", 0, 30, 60), crowd("a", 1, 0, 80)});
  for (const auto& [policy, estimate] : NamedTexts{{"share", "120"}, {"last", "100"}, {"drop", "80"}}) {
    const Harness crowds = through("sketch.crowds", {{"period", "1s"}, {"when_gone", policy}}, input);
    EXPECT_THAT(texts(crowds, "estimate"), ElementsAre("60", estimate));
    EXPECT_THAT(texts(crowds, "sensors"), ElementsAre("2", "1"));
  }
}

TEST_F(Sketches, AKeyIsMadeOnceAtRandomAndForItsOwnerAlone) {
  namespace fs = std::filesystem;
  const test::TempFolder folder;
  const auto sketch_under = [&](const std::string& file) {
    return crowd("a", 0, 0, 20, {{"key_file", folder.path(file)}, {"make_key", "true"}}).at(0).find("sketch")->value(0);
  };
  EXPECT_EQ(sketch_under("new/one"), sketch_under("new/one"));
  EXPECT_NE(sketch_under("new/one"), sketch_under("new/two"));
  EXPECT_EQ(fs::status(folder.path("new/one")).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path("new")), {}), 2);
  EXPECT_THAT([&] { sketch_under("new/one/below"); }, ThrowsMessage<UsageError>(HasSubstr("cannot be made")));
}

TEST_F(Sketches, FlowsIntoTheNextPeriodHaveADirection) {
  const Harness crowds =
      through("sketch.crowds", {{"period", "1s"}, {"flows", "next"}},
              all({crowd("a", 0, 0, 10), crowd("b", 0, 10, 40), crowd("a", 1, 20, 50), crowd("b", 1, 60, 70)}));
  EXPECT_THAT(crowds.rows("flows"), ElementsAre(HasSubstr("origin=b destination=a estimate=20")));
}

// Two sensors and their coordinator. A sensor's reports arrive at once.
class Reports : public Sketches {
 protected:
  Reports() {
    for (const char* id : {"a", "b"}) sensors.emplace_back(registry, "sketch.sensor", Settings{{"id", id}});
    for (const std::uint32_t sensor : {0U, 1U}) reach(sensor, 0);
  }

  void see(std::uint32_t sensor, int second, int first, int end) {
    sensors[sensor].feed(crowd("", second, first, end).front());
    reach(sensor, second + 1);
  }

  void reach(std::uint32_t sensor, int second) {
    sensors[sensor].watermark(Timestamp(1s * second));
    fire_timers(sensors[sensor]);
    for (const Batch& message : sensors[sensor].batches("coordinator")) coordinator.feed(message, kInPort, sensor);
    sensors[sensor].clear();
    sensors[sensor].restart();
    coordinator.restart();
  }

  static void fire_timers(Harness& node) {
    for (const auto& [timer, delay] : std::map(node.timers())) {
      if (node.timers().contains(timer)) node.fire(timer, Timestamp(1h));
    }
  }

  // So long that a sensor which does not answer the polls is gone.
  void wait_with_answers_from(const std::vector<std::uint32_t>& answering) {
    for (int tick = 0; tick < 8; ++tick) {
      fire_timers(coordinator);
      pass_down(answering);
    }
  }

  void pass_down(const std::vector<std::uint32_t>& to) {
    for (; passed < coordinator.outputs().size(); ++passed) {
      const Harness::Output output = coordinator.outputs()[passed];
      if (output.port != "sensors" || std::ranges::count(to, *output.instance) == 0) continue;
      sensors[*output.instance].feed(output.rows, "coordinator");
      reach(*output.instance, 0);
    }
  }

  void configure_every(const std::string& every) {
    const lift::Message order{.kind = lift::Kind::kConfigure, .data = encode(false), .event = {{"every", every}}};
    sensors[0].feed(lift::to_rows(std::span(&order, 1)), "coordinator");
  }

  Harness coordinator{registry, "sketch.crowds_coordinator", {{"period", "1s"}}};
  std::vector<Harness> sensors;
  std::size_t passed = 0;
};

TEST_F(Reports, APeriodWaitsForASilentSensorThatAnswersItsPolls) {
  see(0, 0, 0, 40);
  wait_with_answers_from({0, 1});
  EXPECT_THAT(coordinator.rows(), IsEmpty());
  EXPECT_THAT(coordinator.rows(kMissingPort), IsEmpty());
  see(1, 0, 30, 60);
  EXPECT_THAT(coordinator.rows(), ElementsAre(HasSubstr("estimate=60 seen=60 sensors=2 missing=0")));
}

TEST_F(Reports, AGoneSensorIsReportedWithItsLastSketchAndMadeUpForUntilItIsBack) {
  see(0, 0, 0, 40);
  see(1, 0, 30, 60);
  see(0, 1, 0, 80);
  wait_with_answers_from({0});
  EXPECT_THAT(through("sketch.query", {}, coordinator.batches(kMissingPort)).rows(),
              ElementsAre(testing::AllOf(HasSubstr("sensorId=b sensorStatus=silent"), HasSubstr("estimate=30."))));
  EXPECT_THAT(texts(coordinator, "estimate"), ElementsAre("60", "120"));

  see(1, 1, 70, 100);
  see(0, 2, 0, 10);
  see(1, 2, 10, 30);
  EXPECT_THAT(texts(coordinator, "sensorStatus", kMissingPort), ElementsAre("silent", "back"));
  EXPECT_THAT(texts(coordinator, "sensorId", kLatePort), ElementsAre("b"));
  EXPECT_THAT(texts(coordinator, "estimate"), ElementsAre("60", "120", "30"));
  EXPECT_THAT(texts(coordinator, "sensors"), ElementsAre("2", "1", "2"));
}

TEST_F(Reports, TheCoordinatorSetsHowOftenTheSensorsReport) {
  configure_every("3s");
  for (int second = 0; second < 3; ++second) {
    EXPECT_THAT(coordinator.rows(), IsEmpty());
    for (const std::uint32_t sensor : {0U, 1U}) see(sensor, second, 0, 10 + second);
  }
  EXPECT_THAT(texts(coordinator, "estimate"), ElementsAre("10", "11", "12"));
  for (const char* wrong : {"0s", "soon"}) {
    sensors[0].clear();
    configure_every(wrong);
    EXPECT_THAT(sensors[0].warnings(), ElementsAre(HasSubstr("is ignored"))) << wrong;
  }
}

}  // namespace
}  // namespace bennu::sketch

#include <gmock/gmock.h>

#include "operators/api/conformance.hpp"
#include "operators/api/harness.hpp"
#include "operators/lift/coordinator.hpp"
#include "operators/lift/sensor.hpp"
#include "operators/lift/storage.hpp"
#include "operators/lift/support.hpp"
#include "site.hpp"

namespace bennu::lift {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

Batch temperature(Duration at, double temp) { return to_batch(Event{{"timestamp", Timestamp(at)}, {"temp", temp}}); }

Names lines_of(const std::vector<Event>& events, const Names& keys) {
  Names lines;
  for (const Event& event : events) {
    std::string& line = lines.emplace_back();
    for (const std::string& key : keys) line += (line.empty() ? "" : " ") + event.text(key);
  }
  return lines;
}

// As `bennu sensors` does.
Reply ask(Site& site, const std::string& action, const std::string& sensor = "", NamedTexts values = {}) {
  static int token = 0;
  values.emplace_back(kTokenKey, std::to_string(++token));
  values.emplace_back(kActionKey, action);
  values.emplace_back(kSensorKey, sensor);
  Reply reply{.pending = true};
  for (int asked = 0; asked < 100 && reply.pending; ++asked) {
    site.signal(values);
    site.run_for(1s);
    reply = decode<Reply>(std::get<Blob>(site.events(kRepliesPort).back().get(kReplyColumn)).bytes);
  }
  return reply;
}

Site reporting(Settings both, const Settings& at_sensors, std::uint32_t sensors) {
  const auto settings = [at_sensors](Index sensor) {
    Settings all = at_sensors;
    all.insert(
        {{"id", "s" + std::to_string(sensor)}, {"where", "temp > limit"}, {"settings", NamedTexts{{"limit", "30"}}}});
    return all;
  };
  return {{.sensor_type = "lift.sensor",
           .coordinator_type = "lift.coordinator",
           .both = std::move(both),
           .coordinator = {{"sensors", "attic"}},
           .sensor = settings,
           .restarts = 1},
          sensors};
}

void read_all(Site& site, std::uint32_t sensors, Duration at, double temp) {
  for (Index sensor = 0; sensor < sensors; ++sensor) site.feed(sensor, temperature(at, temp));
  site.run_for(1s);
}

TEST(CoordinatorApi, ListsPollsCachesAndConfigures) {
  Site site = reporting({}, {}, 3);
  read_all(site, 3, 1s, 20);
  EXPECT_THAT(site.events(), IsEmpty());
  EXPECT_THAT(lines_of(ask(site, "list").events, {"sensorId", "sensorStatus"}),
              ElementsAre("s0 ok", "s1 ok", "s2 ok", "attic unknown"));
  EXPECT_THAT(lines_of(ask(site, "cache", "s1").events, {"temp"}), ElementsAre(""));
  EXPECT_THAT(lines_of(ask(site, "status", "s1").events, {"temp", "limit"}), ElementsAre("20 30"));

  ask(site, "configure", "", {{"set.limit", "25"}});
  ask(site, "configure", "s2", {{"set.limit", "10.5"}});
  EXPECT_THAT(lines_of(ask(site, "configurations").events, {"limit"}), ElementsAre("25", "25", "10.5"));
  read_all(site, 3, 2s, 21);
  EXPECT_THAT(lines_of(site.events(), {"sensorId", "temp"}), ElementsAre("s2 21"));
  EXPECT_THAT(lines_of(site.events_of(2, kOutPort), {"limit"}), ElementsAre("25", "10.5"));

  site.set_down(1, true);
  EXPECT_THAT(lines_of(ask(site, "status").events, {"sensorId", "sensorStatus", "temp"}),
              UnorderedElementsAre("s0 ok 21", "s1 silent 20", "s2 ok 21", "attic unknown "));
  EXPECT_THAT(ask(site, "status", "s11").error, HasSubstr("no sensor \"s11\""));

  site.feed(site.add_sensor(), temperature(3s, 20));
  site.run_for(1s);
  EXPECT_THAT(lines_of(ask(site, "status", "s3").events, {"limit"}), ElementsAre("25"));
}

TEST(CoordinatorApi, AReadingThatLacksAValueMeetsNoCondition) {
  Site site = reporting({}, {}, 1);
  site.feed(0, batch_of({{"timestamp", Type::kTimestamp}, {"temp", Type::kDouble}},
                        {{Timestamp(1s), {}}, {Timestamp(2s), 35.0}}));
  site.run_for(1s);
  EXPECT_THAT(lines_of(site.events(), {"temp"}), ElementsAre("35"));
  EXPECT_THAT(site.events_of(0, kRejectedPort), IsEmpty());
}

TEST(CoordinatorApi, ReachesThroughAHierarchy) {
  Site site = reporting({{"topology", "hierarchy"}, {"fanout", "2"}}, {}, 9);
  read_all(site, 9, 1s, 20);
  ask(site, "configure", "", {{"set.limit", "25"}});
  site.feed(8, temperature(2s, 26));
  site.run_for(1s);
  EXPECT_THAT(lines_of(site.events(), {"sensorId", "temp"}), ElementsAre("s8 26"));
  EXPECT_THAT(site.senders_to(kCoordinator), ElementsAre(0, 1));
  site.set_down(8, true);
  site.run_for(2h);
  EXPECT_THAT(lines_of(site.events(kMissingPort), {"sensorId", "sensorStatus", "temp"}), ElementsAre("s8 silent 26"));
}

TEST(CoordinatorApi, AGivenHierarchyWithACycleStillHearsEveryone) {
  const auto settings = [](Index sensor) { return Settings{{"parent", Names{"", "0", "3", "2", "nobody"}[sensor]}}; };
  Site site({.sensor_type = "lift.sensor",
             .coordinator_type = "lift.coordinator",
             .both = {{"topology", "given"}},
             .sensor = settings},
            5);
  read_all(site, 5, 1s, 20);
  read_all(site, 5, 2s, 20);
  EXPECT_EQ(site.events().size(), 10U);
  EXPECT_THAT(site.senders_to(0), ElementsAre(1, kCoordinator));
  EXPECT_EQ(site.warnings().size(), 3U);
}

TEST(CoordinatorApi, ASensorThatUnregistersLeavesTheList) {
  Site site = reporting({}, {{"when_ended", "leave"}}, 2);
  read_all(site, 2, 1s, 20);
  site.end(0);
  site.run_for(1s);
  EXPECT_THAT(lines_of(ask(site, "list").events, {"sensorId"}), ElementsAre("s1", "attic"));
  EXPECT_THAT(lines_of(site.events(kMissingPort), {"sensorId", "sensorStatus"}), ElementsAre("s0 left"));
}

TEST(Clocks, AreSetFromTheParentsAndCorrectTheReadings) {
  Site site = reporting({{"topology", "hierarchy"}, {"fanout", "1"}}, {{"sync_clock_every", "1m"}}, 2);
  site.set_clock(0, -40s);
  site.set_clock(1, 90s);
  read_all(site, 2, 0s, 20);
  site.run_for(2min);
  const Event status = ask(site, "status", "s0").events.at(0);
  EXPECT_NEAR(*status.number("clockOffset"), 40, *status.number("clockPrecision"));
  site.feed(1, temperature(390s, 35));
  site.run_for(1s);
  EXPECT_LE(abs(*site.events().at(0).timestamp() - Timestamp(300s)), 4ms);
}

TEST(Clocks, ASlowAnswerIsNotBelieved) {
  Site site = reporting({}, {{"sync_clock_every", "1m"}, {"max_round_trip", "1ms"}}, 1);
  site.set_clock(0, 40s);
  read_all(site, 1, 0s, 20);
  EXPECT_FALSE(ask(site, "status", "s0").events.at(0).number("clockOffset"));
  EXPECT_THAT(site.warnings(), ElementsAre(HasSubstr("not synchronised")));
}

TEST(Storage, ExpiresByTheEventsTime) {
  Storage storage(3);
  const DataObject object{{"objectData", "x"}};
  const DataId brief = storage.store(object, Timestamp(10s));
  const DataId prolonged = storage.store(object, Timestamp(10s));
  const DataId lasting = storage.store(object);
  EXPECT_THROW(storage.store(object), Error);
  EXPECT_TRUE(storage.set_expiration(prolonged, Timestamp(20s)));
  EXPECT_TRUE(storage.update(lasting, {{"objectData", "y"}}));

  Storage loaded;
  decode_into(encode(storage), loaded);
  loaded.update(Event{{"timestamp", Timestamp(10s)}});
  EXPECT_FALSE(loaded.retrieve(brief));
  EXPECT_FALSE(loaded.update(brief, object));
  EXPECT_THAT(loaded.retrieve(), ElementsAre(prolonged, lasting));
  EXPECT_TRUE(loaded.remove(object));
  EXPECT_EQ(loaded.retrieve(lasting)->text(kObjectDataKey), "y");
  EXPECT_TRUE(loaded.remove(lasting));
  EXPECT_THAT(loaded.retrieve(), IsEmpty());
}

// An application written against the interfaces alone: two filters on the sensor, and a listener on the coordinator.
class AsVector final : public Filter {
 public:
  using Filter::Filter;
  void update(const Event& reading) override { notify_listeners({{"vector", Vector{*reading.number("temp")}}}); }
};

std::shared_ptr<const Function> average() { return make_function({.name = "average", .variables = {"temp"}}); }

class Guard final : public Filter {
 public:
  Guard(Sensor& sensor, StreamProvider& input) : Filter(sensor), support_(input, average(), {}) {
    input.register_listener(*this);
    sensor.register_filter(*this);
  }
  void update(const Event& /*event*/) override {
    if (support_.check_if_local_violation()) coordinator().signal_event(support_.respond_to_local_violation());
  }
  void configure_filter(const Event& configuration) override { support_.update_configuration(configuration); }
  void serialize(auto& archive, unsigned /*version*/) { archive & support_; }

 private:
  GeometricSupport support_;
};

class Thermometer final : public Saved<Thermometer, Sensor> {
 public:
  static OperatorSpec spec() { return sensor_spec("thermometer", "Guards a temperature."); }
  explicit Thermometer(const Params& params) : Saved(params) { register_listener(as_vector_); }
  void serialize(auto& archive, unsigned /*version*/) { archive & guard_; }

 private:
  AsVector as_vector_{*this};
  Guard guard_{*this, as_vector_};
};

class Thermostat final : public Saved<Thermostat, Coordinator> {
 public:
  static OperatorSpec spec() { return coordinator_spec("thermostat", "Reports crossings of 25."); }
  explicit Thermostat(const Params& params) : Saved(params) {}
  void serialize(auto& archive, unsigned /*version*/) { archive & support_; }

 private:
  void on_event(Index /*sensor*/, const Event& event) override {
    if (support_.check_if_global_violation()) context().emit(to_batch(event));
    configure_all(support_.respond_to_global_violation());
  }

  GeometricSupport support_{*this, average(), {{"threshold", 25.0}}};
};

TEST(Interfaces, CarryAnApplicationOfOnesOwn) {
  Site::registry().add<Thermometer>();
  Site::registry().add<Thermostat>();
  Site site({.sensor_type = "thermometer", .coordinator_type = "thermostat", .restarts = 1}, 1);
  for (const double temp : {20, 22, 24, 26, 30, 27, 23}) read_all(site, 1, 1s, temp);
  EXPECT_THAT(lines_of(site.events(), {"vector"}), ElementsAre("[26]", "[23]"));
  EXPECT_EQ(site.messages(), 7U) << "the registration, and three violations with their answers";
}

TEST(Operators, Conform) {
  for (const std::string& type : Site::registry().types()) {
    if (!type.starts_with("lift.")) continue;
    EXPECT_THAT(check_conformance(Site::registry().at(type)), IsEmpty());
  }
}

TEST(Operators, RejectRowsThatAreNoMessages) {
  Harness coordinator(Site::registry(), "lift.coordinator", {});
  coordinator.feed(temperature(1s, 20));
  coordinator.feed(batch_of({{"lift", Type::kBytes}}, {{Blob{"?"}}}));
  EXPECT_EQ(coordinator.rows(kRejectedPort).size(), 2U);
}

}  // namespace
}  // namespace bennu::lift

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "operators/lift/balancer.hpp"
#include "operators/lift/coordinator.hpp"
#include "operators/lift/sensor.hpp"

// Geometric monitoring as operators.
namespace bennu::lift {

constexpr std::string_view kEstimatesPort = "estimates";

// The parameters that every monitoring operator has, and what they come to.
struct Monitoring {
  // Without the function and the question that is asked of it.
  static std::vector<ParamSpec> declared(bool at_sensor);
  Monitoring(const Params& params, Rule asked);

  Names columns;  // If there are none, a sensor takes all numbers of its first reading.
  Rule rule;
  Duration settle;
  Duration max_delay{};
  double catch_up = 1;
};

// The numbers in the monitored columns. Nothing if the reading is not to be used: then it has gone to a failure port,
// unless it only lacks a value. `last` is the time of the last reading that was used.
std::optional<Sample> sample_of(const Event& reading, const Names& columns, Timestamp& last, const Sensor& sensor);
// The columns of `of` must be numbers.
void check_columns(const InputSchemas& inputs, const Names& columns);

// Runs a balancer at a node: sends its notes, and keeps its timers.
class Driver {
 public:
  static constexpr TimerId kTimers = 3;

  Driver() = default;
  Driver(Balancer balancer, TimerId first_timer) : balancer_(std::move(balancer)), first_timer_(first_timer) {}

  Balancer& balancer() { return balancer_; }
  const Balancer& balancer() const { return balancer_; }
  // After any input to the balancer, or with the timer that has fired.
  Balancer::Effects run(Node& node, const Monitoring& monitoring, Index parent, std::optional<TimerId> fired = {});

  void serialize(auto& archive, unsigned /*version*/) { archive(balancer_, first_timer_, settling_, awaited_, held_); }

 private:
  Balancer balancer_;
  TimerId first_timer_ = kFirstAlarm;
  bool settling_ = false;
  std::optional<Timestamp> awaited_;
  std::optional<Duration> held_;
};

// The sensor, and the inner node of a hierarchy. It takes the first Driver::kTimers alarms.
class MonitorSensor : public Sensor, public StreamListener, public SensorFilter {
 public:
  MonitorSensor(const Params& params, Rule rule, Names agreed);

  std::optional<Schema> describe(const InputSchemas& inputs) const override;
  void update(const Event& reading) final;
  Event get_status() const final;

  void serialize(auto& archive, unsigned /*version*/) {
    archive(static_cast<Sensor&>(*this), monitoring_.columns, driver_, latest_, last_);
  }

 protected:
  // By default, the readings themselves are monitored.
  virtual void on_sample(Sample sample) { track(std::move(sample)); }
  virtual void on_zone(const Assignment& /*assignment*/) {}
  void track(Sample sample);

  void on_readings_ended() override;
  void on_alarm(TimerId timer) override { run(timer); }

 private:
  void on_placed() final;
  void on_child_joined(Index child) final;
  void on_presence(Index sensor, Presence presence, const Event& report) final;
  void on_change_below(Index child) final;
  void on_released() final;
  void on_orphaned() final;
  void on_data(Index from, std::string_view data) final;
  bool waits_for(Index child) const final { return driver_.balancer().waits_for(child); }
  void run(std::optional<TimerId> fired = {});

  Monitoring monitoring_;
  bool leaves_;
  Driver driver_{Balancer(false, true), kFirstAlarm};
  Vector latest_;
  Timestamp last_ = kNoWatermark;
};

// The root. It takes the first Driver::kTimers alarms.
class MonitorCoordinator : public Coordinator {
 public:
  MonitorCoordinator(const Params& params, Rule rule, Names agreed);

  void serialize(auto& archive, unsigned /*version*/) { archive(static_cast<Coordinator&>(*this), driver_); }

 protected:
  virtual void on_estimate(const Estimate& /*estimate*/) {}

  void on_presence(Index sensor, Presence presence, const Event& report) override;
  void on_alarm(TimerId timer) override { run(timer); }

 private:
  void on_placed() final;
  void on_child_joined(Index child) final;
  void on_change_below(Index child) final;
  void on_data(Index from, std::string_view data) final;
  bool waits_for(Index child) const final { return driver_.balancer().waits_for(child); }
  void run(std::optional<TimerId> fired = {});

  Monitoring monitoring_;
  Driver driver_{Balancer(true, false), kFirstAlarm};
};

}  // namespace bennu::lift

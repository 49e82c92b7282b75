#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/batch.hpp"

// The interfaces of the LIFT reference architecture. A call on another node returns nothing: it is sent as a row, and
// its answer is a later step, so that both can be replayed.
namespace bennu::lift {

using Uid = std::string;

// Values by key. `timestamp`, `sensorId` and `sensorStatus` are reserved.
class Event {
 public:
  using Values = std::map<std::string, Value, std::less<>>;

  Event() = default;
  Event(std::initializer_list<Values::value_type> values) : values_(values) {}
  // The values of a row that are not missing.
  static Event of_row(const Batch& rows, std::size_t row);

  const Values& values() const { return values_; }
  // Missing if there is no such key.
  const Value& get(std::string_view key) const;
  // An integer or a double, as a double.
  std::optional<double> number(std::string_view key) const;
  std::string text(std::string_view key) const { return to_text(get(key)); }
  std::optional<Timestamp> timestamp() const;

  // A missing value removes the key.
  Event& set(std::string_view key, Value value);
  // The other's values win.
  Event& merge(const Event& other);

  bool operator==(const Event&) const = default;
  void serialize(auto& archive, unsigned /*version*/) { archive & values_; }

 private:
  Values values_;
};

// A row for each event, with the reserved keys first. A key whose values differ in type becomes text.
Batch to_batch(std::span<const Event> events);
inline Batch to_batch(const Event& event) { return to_batch(std::span(&event, 1)); }

class StreamListener {
 public:
  virtual ~StreamListener() = default;
  virtual void update(const Event& event) = 0;
};

// Listeners are no part of the saved state, so they are registered in a constructor. They must outlive their use.
class StreamProvider {
 public:
  void register_listener(StreamListener& listener) { listeners_.push_back(&listener); }
  void unregister_listener(StreamListener& listener) { std::erase(listeners_, &listener); }
  // In the order of their registration.
  void notify_listeners(const Event& event) const;

 private:
  std::vector<StreamListener*> listeners_;
};

class SensorFilter {
 public:
  virtual ~SensorFilter() = default;
  virtual void configure_filter(const Event& /*configuration*/) {}
  virtual Event get_status() const { return {}; }
};

// What a coordinator calls on a sensor.
class SensorCoordinator {
 public:
  virtual ~SensorCoordinator() = default;
  virtual void configure_sensor(const Event& configuration) = 0;
  virtual Event get_sensor_status() const = 0;
};

// What a sensor calls on its coordinator.
class CoordinatorSensor {
 public:
  virtual ~CoordinatorSensor() = default;
  // A sensor registers by itself with its first step. This is for one that has unregistered.
  virtual void register_sensor() = 0;
  virtual void unregister_sensor() = 0;
  virtual void signal_event(const Event& event) = 0;
  // The answer is a call of `configure_sensor`.
  virtual void get_configuration() = 0;
};

// One stage of a sensor's local inference.
class Filter : public StreamListener, public StreamProvider, public SensorFilter {
 public:
  explicit Filter(CoordinatorSensor& coordinator) : coordinator_(&coordinator) {}

 protected:
  CoordinatorSensor& coordinator() const { return *coordinator_; }

 private:
  CoordinatorSensor* coordinator_;
};

// The checks of one monitoring task, for a filter that conducts its own protocol.
class ApplicationSupport {
 public:
  virtual ~ApplicationSupport() = default;
  virtual void update_configuration(const Event& configuration) = 0;
  virtual Event get_monitoring_technique() const = 0;
  virtual bool check_if_local_violation() const = 0;
  // Each returns what is to be sent.
  virtual Event respond_to_local_violation() = 0;
  virtual bool check_if_global_violation() const = 0;
  virtual Event respond_to_global_violation() = 0;
};

}  // namespace bennu::lift

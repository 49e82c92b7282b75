#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "operators/lift/node.hpp"

namespace bennu::lift {

// Cristian's probabilistic synchronisation: the parent's time is read between two readings of the own clock, and is
// believed if they are close enough together.
struct ClockSync {
  Duration offset{};                  // To be added to the own clock.
  std::optional<Duration> precision;  // Half of the round trip that gave it.
  std::uint64_t attempt = 0;
  std::uint32_t failures = 0;  // In a row.
  Timestamp asked_at;
  Timestamp answer;

  void serialize(auto& archive, unsigned /*version*/) {
    archive(offset, precision, attempt, failures, asked_at, answer);
  }
};

// The operator on a sensor's node. Its listeners get the rows of its input `in`, and its filters reach the coordinator
// through it. With children, it has the dual role.
class Sensor : public Node, public SensorCoordinator, public CoordinatorSensor {
 public:
  explicit Sensor(const Params& params, Names agreed = {});

  // In the constructor. The filter must outlive its use.
  void register_filter(SensorFilter& filter) { filters_.push_back(&filter); }

  void configure_sensor(const Event& configuration) override;
  Event get_sensor_status() const override;

  void register_sensor() final;
  void unregister_sensor() final;
  void signal_event(const Event& event) final;
  void get_configuration() final;

  // For a listener: the reading that it has been given, as it came, with its missing values.
  Batch reading_as_row() const;
  // Likewise: puts that on a failure port.
  void reject_reading(const std::string& reason) const;
  void report_late_reading() const;

  const Uid& id() const { return id_; }
  Index index() const { return context().index(); }
  Index parent() const { return parent_.value_or(kCoordinator); }
  // Those in radio range, for the topology `neighbours`.
  std::vector<Index> neighbours() const { return neighbours_.value_or(std::vector<Index>()); }
  bool readings_have_ended() const { return ended_; }

  void on_input_changed(const InputChange& change, Context& context) final;

  void serialize(auto& archive, unsigned /*version*/) {
    archive(static_cast<Node&>(*this), id_, parent_, neighbours_, flood_, ended_, clock_, last_read_, last_stamped_);
  }

 protected:
  virtual void on_readings_ended() {}
  virtual void on_neighbours_changed() {}
  // It has counted as gone, and the coordinator has taken its children.
  virtual void on_released() {}
  // Its parent is gone, and is now the coordinator.
  virtual void on_orphaned() {}

 private:
  bool is_coordinator() const final { return false; }
  void start() final;
  bool take_readings(const Batch& rows) final;
  void take(Index from, const Message& message) final;
  void pass_up(const Message& message) final { send(placed() ? parent() : kCoordinator, message); }
  void continue_placing() final;
  void on_clock_timer(TimerId timer, Timestamp now) final;
  Duration clock_offset() const final { return clock_.offset; }

  void take_flood(Index from, const Flood& flood);
  void take_place();
  void turn_to_coordinator(Index told_by);
  void send_status(Index to);
  Timestamp corrected(Timestamp read);

  Uid given_parent_;
  std::string x_;
  std::string y_;
  std::optional<Duration> sync_every_;
  Duration max_round_trip_;
  std::vector<SensorFilter*> filters_;
  const Batch* readings_ = nullptr;  // While the listeners are given one of them.
  std::size_t reading_ = 0;

  Uid id_;
  std::optional<Index> parent_;
  std::optional<std::vector<Index>> neighbours_;
  std::optional<Flood> flood_;  // Taken, and not yet passed on.
  bool ended_ = false;
  ClockSync clock_;
  Timestamp last_read_ = kNoWatermark;
  Timestamp last_stamped_ = kNoWatermark;
};

// The declaration of a type that derives from Sensor, with these further parameters.
OperatorSpec sensor_spec(std::string_view type, std::string_view help, std::vector<ParamSpec> params = {});

}  // namespace bennu::lift

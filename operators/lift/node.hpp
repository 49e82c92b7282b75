#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "operators/api/registry.hpp"
#include "operators/lift/message.hpp"

namespace bennu::lift {

enum class Topology : std::uint8_t { kStar, kHierarchy, kGiven, kTree, kNeighbours };

// Further values of `sensorStatus`.
constexpr std::string_view kStatusOk = "ok";
constexpr std::string_view kStatusLeft = "left";

// Timers from this number on are the application's.
constexpr TimerId kFirstAlarm = 16;

// What a node knows of a sensor.
struct KnownSensor {
  Uid id;
  bool registered = false;
  bool child = false;  // It is directly below this node, which watches over it.
  bool ended = false;
  bool released = false;  // It has counted as gone, and its children are the coordinator's.
  Presence presence = Presence::kPresent;
  Event event;  // The last of each.
  Event status;
  Event configuration;

  void serialize(auto& archive, unsigned /*version*/) {
    archive(id, registered, child, ended, released, presence, event, status, configuration);
  }
};

struct CachedStatus {
  Event event;
  Event status;
};

// The wait for a word from a sensor.
struct Patience {
  bool polled = false;
  bool ripe = false;  // It was there at the last tick, so the next one is a whole period after its start.

  void serialize(auto& archive, unsigned /*version*/) { archive(polled, ripe); }
};

// The role of a coordinator towards the sensors below it, with the Coordinator API. The Coordinator has this role, and
// so has every Sensor, for a hierarchy. Members that send or use the context may be called only during a step.
class Node : public Operator, public StreamProvider {
 public:
  // The parameters named in `agreed` must be the same at a sensor and its coordinator.
  Node(const Params& params, Names agreed);

  // The Coordinator API. A call that names an unknown sensor throws an Error.
  virtual Names get_sensor_list() const;
  // The answer is a call of `on_status`, with `sensorStatus` silent if the sensor does not respond.
  void get_status(const Uid& sensor);
  CachedStatus get_status_from_cache(const Uid& sensor) const;
  std::vector<Event> get_all_status_from_cache() const;
  std::vector<Event> get_all_configurations_from_cache() const;
  void configure(const Uid& sensor, const Event& configuration);
  // Also for those further down, and those that join later.
  void configure_all(const Event& configuration);

  // For an application's own protocol.
  Context& context() const { return *context_; }
  void send_data(Index to, Bytes data) { send(to, {.data = std::move(data)}); }
  // Polls a child that says nothing while `waits_for` holds, and reports it if it stays silent.
  void expect(Index child);
  // Puts a value into the cache that came by such a protocol.
  void remember(Index sensor, Event event) { known(sensor).event = std::move(event); }

  void on_batch(const Batch& rows, Context& context) final;
  void on_timer(TimerId timer, Timestamp now, Context& context) final;
  Timestamp output_watermark(Timestamp /*input*/) const final { return kNoWatermark; }

  void serialize(auto& archive, unsigned /*version*/) {
    archive(started_, placed_, released_, sensors_, indexes_, configuration_, quiet_sweeps_, patience_, invited_,
            reached_, time_requests_);
  }

 protected:
  // It knows its parent and its children.
  virtual void on_placed() {}
  // A child has come, or has started anew.
  virtual void on_child_joined(Index /*child*/) {}
  // A report of presence from further down has passed through this child.
  virtual void on_change_below(Index /*child*/) {}
  virtual void on_presence(Index /*sensor*/, Presence /*presence*/, const Event& /*report*/) {}
  virtual void on_status(const Event& /*status*/) {}
  virtual void on_data(Index /*from*/, std::string_view /*data*/) {}
  virtual void on_alarm(TimerId /*timer*/) {}
  virtual bool waits_for(Index /*child*/) const { return false; }

  Topology topology() const { return topology_; }
  bool placed() const { return placed_; }
  const std::map<Index, KnownSensor>& sensors() const { return sensors_; }

 private:
  friend class Sensor;
  friend class Coordinator;

  enum Timer : TimerId { kSweepTimer, kPatienceTimer, kTimeRequestTimer, kClockTimer, kClockAnswerTimer };

  // What the two kinds of node do in their own ways.
  virtual bool is_coordinator() const = 0;
  virtual void start() = 0;
  virtual bool take_readings(const Batch& /*rows*/) { return false; }
  virtual void take(Index from, const Message& message) = 0;
  // An event or a report of presence, on its way to the coordinator.
  virtual void pass_up(const Message& message) = 0;
  virtual void continue_placing() = 0;
  virtual bool awaits_registration(Index /*sensor*/) const { return false; }
  virtual void on_clock_timer(TimerId /*timer*/, Timestamp /*now*/) {}
  virtual Duration clock_offset() const { return {}; }

  void begin_step(Context& context);
  void send(Index to, const Message& message);
  void receive(Index from, Message message);
  void take_registration(Index from, const Registration& registration);
  void take_status(Index from, const Message& message);
  void take_presence(Index from, const Message& message);
  void take_echo(Index from, const Echo& echo);
  KnownSensor& known(Index sensor);
  void name(Index sensor, const Uid& id);
  Index index_of(const Uid& sensor) const;
  Event status_of(const KnownSensor& sensor) const;

  bool is_flooded() const { return topology_ == Topology::kGiven || topology_ == Topology::kTree; }
  bool has_levels() const { return is_flooded() || topology_ == Topology::kHierarchy; }
  // The children that a node has without a survey. In a hierarchy they follow from the numbers.
  std::vector<Index> first_children(Index parent, std::uint32_t group) const;
  void adopt(Index child);
  void release_children();
  void invite(Index sensor, const Flood& flood);
  void place();

  void watch(Index sensor);
  void poll(Index sensor);
  void wait(Index sensor, Patience patience);
  void note_word_from(Index sensor);
  void sweep();
  void lose_patience(Timestamp now);
  void report(Index sensor, Presence presence, Value noticed_at = {});
  Message presence_of(Index sensor, Value noticed_at = {}) const;

  Topology topology_;
  std::uint32_t fanout_;
  Duration longest_silence_;
  Duration patience_period_;
  Names agreed_names_;
  std::uint64_t agreed_ = 0;
  Context* context_ = nullptr;  // Of the step under way.

  bool started_ = false;
  bool placed_ = false;
  bool released_ = false;  // It takes no children any more.
  std::map<Index, KnownSensor> sensors_;
  std::map<Uid, Index> indexes_;
  Event configuration_;                         // For all.
  std::map<Index, std::uint8_t> quiet_sweeps_;  // Of the children whose silence would be suspicious.
  std::map<Index, Patience> patience_;
  std::set<Index> invited_;  // By a flood, and yet to answer.
  Echo reached_;
  std::map<Index, Bytes> time_requests_;
};

// The declaration that sensors and coordinators share, with these further parameters first.
OperatorSpec node_spec(std::string_view type, std::string_view help, std::vector<ParamSpec> params);

// Saves a class that derives from Sensor or Coordinator. Its `serialize` lists only its own members.
template <class Derived, class Base>
class Saved : public Base {
 public:
  using Base::Base;

  SavedState save() override {
    SavedState state;
    Writer writer(state.main);
    writer(static_cast<const Base&>(*this), static_cast<const Derived&>(*this));
    return state;
  }
  void load(const SavedState& state) override {
    Reader reader(state.main);
    reader(static_cast<Base&>(*this), static_cast<Derived&>(*this));
    Reader::require(reader.bytes_left() == 0, "bytes are left over");
  }
};

}  // namespace bennu::lift

#include "operators/lift/sensor.hpp"

#include <algorithm>
#include <cmath>

#include "operators/api/missing_rows.hpp"
#include "operators/expr/expression.hpp"

namespace bennu::lift {
namespace {

constexpr std::uint32_t kMostClockAttempts = 5;

double coordinate(const std::string& key, const std::string& text, Index index) {
  const Batch row = Batch().with("index", Column::repeated(std::int64_t{index}, 1));
  expr::Expression expression(key, text);
  expression.check(row.schema());
  const std::optional<double> value = Event{{key, expression.evaluate(row).values.value(0)}}.number(key);
  if (!value || !std::isfinite(*value)) throw UsageError(Problem{.key = key, .cause = "it is not a number"});
  return *value;
}

double seconds(Duration span) { return std::chrono::duration<double>(span).count(); }

}  // namespace

OperatorSpec sensor_spec(std::string_view type, std::string_view help, std::vector<ParamSpec> params) {
  using enum ParamKind;
  OperatorSpec spec = node_spec(type, help, std::move(params));
  spec.params.insert(
      spec.params.end(),
      {{.name = "id", .help = "The sensor's name, such as ${node}. If absent, its number in the group."},
       {.name = "parent", .help = "For the topology `given`: its parent's id. If absent or empty, the coordinator."},
       {.name = "x",
        .kind = kExpression,
        .help = "For `tree` and `neighbours`: its position, as a number or an expression over `index`."},
       {.name = "y", .kind = kExpression, .help = "Likewise.", .initial = "0"},
       {.name = "sync_clock_every",
        .kind = kDuration,
        .help = "How often it reads its parent's clock, to correct its readings' timestamps. If absent, never.",
        .min = 0.01},
       {.name = "max_round_trip",
        .kind = kDuration,
        .help = "A reading of that clock that takes longer is not believed.",
        .initial = "100ms",
        .min = 1e-6}});
  spec.inputs = {kInPort, kCoordinatorPort, kPeersPort};
  spec.outputs = {kOutPort, kCoordinatorPort, kPeersPort};
  spec.addressed = {kCoordinatorPort, kPeersPort};
  return spec;
}

Sensor::Sensor(const Params& params, Names agreed)
    : Node(params, std::move(agreed)), max_round_trip_(params.duration("max_round_trip")) {
  if (params.has("id")) id_ = params.text("id");
  if (params.has("parent")) given_parent_ = params.text("parent");
  if (params.has("sync_clock_every")) sync_every_ = params.duration("sync_clock_every");
  if (topology() != Topology::kTree && topology() != Topology::kNeighbours) return;
  if (!params.has("x")) {
    throw UsageError(
        Problem{.key = "x", .cause = "this topology needs the sensor's position", .fix = "Set `x` and `y`."});
  }
  x_ = params.text("x");
  y_ = params.text("y");
  coordinate("x", x_, 0);
  coordinate("y", y_, 0);
}

void Sensor::start() {
  if (id_.empty()) id_ = std::to_string(index());
  if (topology() == Topology::kHierarchy) {
    parent_ = index() < fanout_ ? kCoordinator : index() / fanout_ - 1;
    for (const Index child : first_children(index(), context().group_size(kPeersPort))) adopt(child);
  }
  register_sensor();
  if (!is_flooded()) take_place();
}

void Sensor::take_place() {
  if (sync_every_ && !ended_) context().set_timer(kClockTimer, 0us);
  if (ended_) send(parent(), {.kind = Kind::kEnded});
  place();
}

void Sensor::register_sensor() {
  Registration registration{.id = id_, .agreed = agreed_, .parent = given_parent_};
  if (!x_.empty()) registration.position = Position{coordinate("x", x_, index()), coordinate("y", y_, index())};
  send(parent(), {.kind = Kind::kRegister, .data = encode(registration)});
}

void Sensor::unregister_sensor() { pass_up({.kind = Kind::kUnregister}); }

void Sensor::signal_event(const Event& event) {
  pass_up({.kind = Kind::kEvent, .event = Event(event).set(kSensorIdColumn, id_)});
}

void Sensor::get_configuration() { pass_up({.kind = Kind::kGetConfiguration}); }

void Sensor::configure_sensor(const Event& configuration) {
  for (SensorFilter* filter : filters_) filter->configure_filter(configuration);
}

Event Sensor::get_sensor_status() const {
  Event status;
  if (last_stamped_ != kNoWatermark) status.set(kTimestampColumn, last_stamped_);
  for (const SensorFilter* filter : filters_) status.merge(filter->get_status());
  if (clock_.precision) {
    status.set("clockOffset", seconds(clock_.offset)).set("clockPrecision", seconds(*clock_.precision));
  }
  return status.set(kSensorIdColumn, id_);
}

bool Sensor::take_readings(const Batch& rows) {
  if (context().input() != kInPort) return false;
  readings_ = &rows;
  for (reading_ = 0; reading_ < rows.rows(); ++reading_) {
    Event reading = Event::of_row(rows, reading_);
    if (const auto read = reading.timestamp()) reading.set(kTimestampColumn, corrected(*read));
    notify_listeners(reading);
  }
  readings_ = nullptr;
  return true;
}

// Readings that came in order stay in order when the clock is set back.
Timestamp Sensor::corrected(Timestamp read) {
  if (read < last_read_) return read + clock_.offset;
  last_read_ = read;
  return last_stamped_ = std::max(last_stamped_, read + clock_.offset);
}

Batch Sensor::reading_as_row() const { return readings_ != nullptr ? readings_->slice(reading_, 1) : Batch(); }

void Sensor::reject_reading(const std::string& reason) const {
  if (readings_ == nullptr) throw Error(reason);
  context().reject(reading_as_row(), reason);
}

void Sensor::report_late_reading() const { context().emit(kLatePort, reading_as_row()); }

void Sensor::on_input_changed(const InputChange& change, Context& context) {
  if (change.input.port != kInPort || change.status != InputStatus::kEnded || ended_) return;
  begin_step(context);
  ended_ = true;
  context.cancel_timer(kClockTimer);
  on_readings_ended();
  if (placed()) send(parent(), {.kind = Kind::kEnded});
}

void Sensor::take(Index from, const Message& message) {
  switch (message.kind) {
    case Kind::kGetStatus:
      send_status(from);
      break;
    case Kind::kRelease:
      if (from != parent() && from != kCoordinator) break;  // A former parent's word reaches nobody else.
      release_children();
      on_released();
      break;
    case Kind::kOrphaned:
      if (parent() != kCoordinator) turn_to_coordinator(from);
      break;
    case Kind::kConfigure:
      configure_sensor(message.event);
      if (decode<bool>(message.data)) configure_all(message.event);
      break;
    case Kind::kTime:
      if (decode<std::uint64_t>(message.data) != clock_.attempt) break;
      clock_.answer = message.event.timestamp().value_or(Timestamp());
      context().set_timer(kClockAnswerTimer, 0us);
      break;
    case Kind::kNeighbours:
      neighbours_ = decode<std::vector<Index>>(message.data);
      on_neighbours_changed();
      if (flood_) continue_placing();
      break;
    case Kind::kFlood:
      take_flood(from, decode<Flood>(message.data));
      break;
    default:
      break;
  }
}

void Sensor::send_status(Index to) {
  send(to, {.kind = Kind::kStatus, .data = encode(ended_), .event = get_sensor_status()});
}

// Told by its parent, it has joined after that one was given up, and the coordinator has yet to hear of it.
void Sensor::turn_to_coordinator(Index told_by) {
  parent_ = kCoordinator;
  if (told_by != kCoordinator) register_sensor();
  send_status(kCoordinator);
  // Its reports may be lost with the parent.
  if (released_) send(kCoordinator, {.kind = Kind::kRelease});
  for (const auto& [below, sensor] : sensors()) {
    if (sensor.released) send(kCoordinator, {.kind = Kind::kRelease, .origin = below});
    if (sensor.presence != Presence::kPresent) send(kCoordinator, presence_of(below));
  }
  on_orphaned();
}

void Sensor::take_flood(Index from, const Flood& flood) {
  if (!flood.spreads && parent_) {
    // Its echo was lost with a node above it, and so were those of its children.
    release_children();
    on_released();
    turn_to_coordinator(from);
  } else if (parent_) {
    send(from, {.kind = Kind::kEcho, .data = encode(Echo())});
    return;
  }
  parent_ = from;
  flood_ = flood;
  continue_placing();
}

void Sensor::continue_placing() {
  if (!parent_) return;
  if (flood_ && flood_->spreads) {
    // A neighbour's flood may overtake the coordinator's word on who hears this sensor.
    if (!neighbours_) return;
    for (const Index neighbour : *neighbours_) invite(neighbour, {});
  }
  flood_.reset();
  if (!invited_.empty()) return;
  reached_[index()] = parent();
  send(parent(), {.kind = Kind::kEcho, .data = encode(reached_)});
  take_place();
}

void Sensor::on_clock_timer(TimerId timer, Timestamp now) {
  if (ended_ || !sync_every_) return;
  if (timer == kClockAnswerTimer) {
    const Duration round_trip = now - clock_.asked_at;
    if (round_trip >= 0us && round_trip <= max_round_trip_) {
      clock_.offset = clock_.answer + round_trip / 2 - now;
      clock_.precision = round_trip / 2;
      clock_.failures = 0;
      return;
    }
    if (++clock_.failures % kMostClockAttempts == 0) {
      context().warn("its clock is not synchronised, as no answer came within `max_round_trip`");
      return;
    }
  }
  clock_.asked_at = now;
  send(parent(), {.kind = Kind::kGetTime, .data = encode(++clock_.attempt)});
  context().cancel_timer(kClockAnswerTimer);
  context().set_timer(kClockTimer, *sync_every_);
}

}  // namespace bennu::lift

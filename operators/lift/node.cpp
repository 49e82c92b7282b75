#include "operators/lift/node.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "operators/api/missing_rows.hpp"

namespace bennu::lift {
namespace {

// In the order of Topology.
constexpr auto kTopologies = std::to_array<std::string_view>({"star", "hierarchy", "given", "tree", "neighbours"});
constexpr std::string_view kMessageColumn = "lift";
constexpr std::uint8_t kSweepsPerSilence = 4;

}  // namespace

Batch to_rows(std::span<const Message> messages) {
  static const Schema schema({{std::string(kMessageColumn), Type::kBytes}});
  ColumnBuilder column(Type::kBytes);
  for (const Message& message : messages) column.add_text(encode(message));
  return {schema, {column.finish()}};
}

OperatorSpec node_spec(std::string_view type, std::string_view help, std::vector<ParamSpec> params) {
  using enum ParamKind;
  params.insert(params.end(),
                {{.name = "topology",
                  .kind = kChoice,
                  .help = "Who talks to whom. The same for the sensors and their coordinator.",
                  .initial = "star",
                  .choices = {kTopologies.begin(), kTopologies.end()}},
                 {.name = "fanout",
                  .kind = kInteger,
                  .help = "The children of each node in a `hierarchy`. Likewise the same.",
                  .initial = "8",
                  .min = 1,
                  .max = 10'000},
                 {.name = "longest_silence",
                  .kind = kDuration,
                  .help = "A child that has said nothing for so long is polled.",
                  .initial = "1h",
                  .min = 0.01},
                 {.name = "patience",
                  .kind = kDuration,
                  .help = "A child that does not answer a poll in this time is gone. Keep it above `failure_timeout`.",
                  .initial = "30s",
                  .min = 0.01}});
  return {.type = type, .help = help, .params = std::move(params), .uses_timers = true};
}

Node::Node(const Params& params, Names agreed)
    : topology_(static_cast<Topology>(std::ranges::find(kTopologies, params.text("topology")) - kTopologies.begin())),
      fanout_(static_cast<std::uint32_t>(params.integer("fanout"))),
      longest_silence_(params.duration("longest_silence")),
      patience_period_(params.duration("patience")),
      agreed_names_(std::move(agreed)) {
  agreed_names_.insert(agreed_names_.end(), {"topology", "fanout"});
  std::vector<Names> settings;
  settings.reserve(agreed_names_.size());
  for (const std::string& name : agreed_names_) settings.push_back(params.names(name));
  agreed_ = stable_hash(encode(settings));
}

Names Node::get_sensor_list() const {
  Names ids;
  for (const auto& [index, sensor] : sensors_) {
    if (!sensor.id.empty() && sensor.presence != Presence::kLeft) ids.push_back(sensor.id);
  }
  return ids;
}

void Node::get_status(const Uid& sensor) { poll(index_of(sensor)); }

CachedStatus Node::get_status_from_cache(const Uid& sensor) const {
  const KnownSensor& found = sensors_.at(index_of(sensor));
  return {found.event, status_of(found)};
}

std::vector<Event> Node::get_all_status_from_cache() const {
  std::vector<Event> all;
  for (const auto& [index, sensor] : sensors_) {
    if (!sensor.id.empty() && sensor.presence != Presence::kLeft) all.push_back(status_of(sensor));
  }
  return all;
}

std::vector<Event> Node::get_all_configurations_from_cache() const {
  std::vector<Event> all;
  for (const auto& [index, sensor] : sensors_) {
    if (sensor.id.empty() || sensor.presence == Presence::kLeft) continue;
    all.emplace_back(sensor.configuration).set(kSensorIdColumn, sensor.id);
  }
  return all;
}

void Node::configure(const Uid& sensor, const Event& configuration) {
  const Index index = index_of(sensor);
  sensors_.at(index).configuration.merge(configuration);
  send(index, {.kind = Kind::kConfigure, .data = encode(false), .event = configuration});
}

void Node::configure_all(const Event& configuration) {
  configuration_.merge(configuration);
  for (auto& [index, sensor] : sensors_) {
    sensor.configuration.merge(configuration);
    if (sensor.child) send(index, {.kind = Kind::kConfigure, .data = encode(true), .event = configuration});
  }
}

Index Node::index_of(const Uid& sensor) const {
  if (const Index* index = lookup(indexes_, sensor)) return *index;
  throw Error("no sensor " + in_quotes(sensor) + " has registered", suggest(sensor, Node::get_sensor_list()));
}

// The newer of its last event and its last status wins.
Event Node::status_of(const KnownSensor& sensor) const {
  const bool event_is_newer = sensor.event.timestamp() > sensor.status.timestamp();
  Event status = event_is_newer ? sensor.status : sensor.event;
  status.merge(event_is_newer ? sensor.event : sensor.status);
  constexpr auto kWords = std::to_array({kStatusOk, kStatusSilent, kStatusLeft});
  status.set(kSensorStatusColumn, std::string(kWords.at(static_cast<std::size_t>(sensor.presence))));
  return status.set(kSensorIdColumn, sensor.id);
}

KnownSensor& Node::known(Index sensor) {
  const auto [entry, is_new] = sensors_.try_emplace(sensor);
  if (is_new) entry->second.configuration = configuration_;
  return entry->second;
}

void Node::name(Index sensor, const Uid& id) {
  if (id.empty() || known(sensor).id == id) return;
  sensors_.at(sensor).id = id;
  if (!indexes_.insert_or_assign(id, sensor).second) {
    context().warn("two sensors have the id " + in_quotes(id) + ", which now names the later one");
  }
}

void Node::begin_step(Context& context) {
  context_ = &context;
  if (!std::exchange(started_, true)) start();
}

void Node::send(Index to, const Message& message) {
  const std::string_view down = is_coordinator() ? kSensorsPort : kPeersPort;
  const std::string_view port = to == kCoordinator ? kCoordinatorPort : down;
  if (context().group_size(port) == 0) {
    throw Error(fmt::format("its output `{}` is not wired", port), "See the wiring in the manual's page on LIFT.");
  }
  context().emit_to(to == kCoordinator ? 0 : to, port, to_rows(std::span(&message, 1)));
}

void Node::on_batch(const Batch& rows, Context& context) {
  begin_step(context);
  if (take_readings(rows)) return;
  const Column* column = rows.find(kMessageColumn);
  if (column == nullptr || column->type() != Type::kBytes) {
    context.reject(rows, "this input takes only the messages of LIFT's sensors and coordinators");
    return;
  }
  const Index from = context.input() == kCoordinatorPort ? kCoordinator : context.sender();
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    Message message;
    try {
      decode_into(column->text(row), message);
    } catch (const DecodeError& error) {
      context.reject(rows.slice(row, 1), error.what());
      continue;
    }
    const KnownSensor* sensor = lookup(sensors_, from);
    if (sensor != nullptr && sensor->presence == Presence::kGone) {
      if (message.kind == Kind::kRegister) name(from, decode<Registration>(message.data).id);
      report(from, Presence::kPresent);
    }
    receive(from, std::move(message));
    note_word_from(from);
  }
}

void Node::receive(Index from, Message message) {
  switch (message.kind) {
    case Kind::kRegister:
      take_registration(from, decode<Registration>(message.data));
      take(from, message);
      break;
    case Kind::kUnregister:
      report(from, Presence::kLeft);
      break;
    case Kind::kEnded:
      known(from).ended = true;
      break;
    case Kind::kEvent:
      message.origin = message.origin.value_or(from);
      if (from == message.origin || is_coordinator()) {
        name(*message.origin, message.event.text(kSensorIdColumn));
        remember(*message.origin, message.event);
      }
      pass_up(message);
      break;
    case Kind::kPresence:
      take_presence(from, message);
      break;
    case Kind::kStatus:
      take_status(from, message);
      break;
    case Kind::kGetConfiguration:
      send(from, {.kind = Kind::kConfigure, .data = encode(false), .event = known(from).configuration});
      break;
    case Kind::kGetTime:
      // Only a timer's step is told the time.
      time_requests_[from] = message.data;
      context().set_timer(kTimeRequestTimer, 0us);
      break;
    case Kind::kEcho:
      take_echo(from, decode<Echo>(message.data));
      break;
    case Kind::kData:
      on_data(from, message.data);
      break;
    default:
      take(from, message);
  }
}

void Node::take_registration(Index from, const Registration& registration) {
  if (registration.agreed.value_or(agreed_) != agreed_) {
    throw Error(fmt::format("the settings of sensor {} differ from its own", in_quotes(registration.id)),
                fmt::format("Give both the same {}.", fmt::join(agreed_names_, ", ")));
  }
  if (released_) {
    send(from, {.kind = Kind::kOrphaned});
    return;
  }
  name(from, registration.id);
  KnownSensor& sensor = known(from);
  const bool again = std::exchange(sensor.registered, true);
  if (again) sensor.ended = false;
  if (sensor.child ? again : !is_flooded()) adopt(from);
  if (again) report(from, Presence::kPresent);
}

void Node::take_status(Index from, const Message& message) {
  name(from, message.event.text(kSensorIdColumn));
  KnownSensor& sensor = known(from);
  sensor.status = message.event;
  sensor.ended = decode<bool>(message.data);
  on_status(status_of(sensor));
}

// Each node on the way notes it, so that it can repeat it if its own parent turns out to be gone.
void Node::take_presence(Index from, const Message& message) {
  // The former children of such a node have repeated all that still holds.
  if (known(from).released) return;
  const Index origin = message.origin.value_or(from);
  const auto presence = decode<Presence>(message.data);
  name(origin, message.event.text(kSensorIdColumn));
  KnownSensor& sensor = known(origin);
  if (!sensor.child && (presence == Presence::kPresent || presence != sensor.presence)) {
    sensor.presence = presence;
    sensor.released |= has_levels() && presence != Presence::kPresent;
    sensor.status = Event(message.event).set(kLastSeenColumn, {}).set(kNoticedAtColumn, {});
    sensor.status.set(kTimestampColumn, message.event.get(kLastSeenColumn));
    pass_up(message);
  }
  on_change_below(from);
}

std::vector<Index> Node::first_children(Index parent, std::uint32_t group) const {
  const bool is_hierarchy = topology_ == Topology::kHierarchy;
  const std::uint64_t first = parent == kCoordinator ? 0 : (std::uint64_t{parent} + 1) * fanout_;
  const std::uint64_t end = is_hierarchy ? std::min<std::uint64_t>(group, first + fanout_) : group;
  std::vector<Index> children;
  for (std::uint64_t child = first; child < end; ++child) children.push_back(static_cast<Index>(child));
  return children;
}

void Node::adopt(Index child) {
  KnownSensor& sensor = known(child);
  sensor.child = true;
  watch(child);
  if (!sensor.configuration.values().empty()) {
    send(child, {.kind = Kind::kConfigure, .data = encode(true), .event = sensor.configuration});
  }
  on_child_joined(child);
}

void Node::release_children() {
  released_ = true;
  sensors_.clear();
  indexes_.clear();
  invited_.clear();
  reached_.clear();
  quiet_sweeps_.clear();
  patience_.clear();
  context().cancel_timer(kSweepTimer);
  context().cancel_timer(kPatienceTimer);
}

void Node::invite(Index sensor, const Flood& flood) {
  send(sensor, {.kind = Kind::kFlood, .data = encode(flood)});
  if (known(sensor).presence != Presence::kPresent) return;
  invited_.insert(sensor);
  wait(sensor, {});
}

void Node::take_echo(Index from, const Echo& echo) {
  // One that answers too late has been attached to the coordinator.
  if (invited_.erase(from) == 0 && !is_coordinator()) return;
  if (!echo.empty()) adopt(from);
  if (placed_) return;
  for (const auto& [sensor, parent] : echo) reached_[sensor] = parent;
  continue_placing();
}

void Node::place() {
  placed_ = true;
  reached_ = {};
  on_placed();
}

void Node::expect(Index child) {
  const KnownSensor* sensor = lookup(sensors_, child);
  if (sensor != nullptr && sensor->child) wait(child, {});
}

void Node::wait(Index sensor, Patience patience) {
  if (patience_.empty()) {
    context().set_timer(kPatienceTimer, patience_period_);
    patience.ripe = true;
  }
  const auto [entry, is_new] = patience_.try_emplace(sensor, patience);
  if (!is_new && patience.polled && !entry->second.polled) entry->second = patience;
}

void Node::poll(Index sensor) {
  send(sensor, {.kind = Kind::kGetStatus});
  wait(sensor, {.polled = true});
}

// Starts its silence anew, or stops minding it. No timer is left running for nobody, so that the process can end.
void Node::watch(Index sensor) {
  const KnownSensor* found = lookup(sensors_, sensor);
  if (found != nullptr && found->child && !found->ended && found->presence == Presence::kPresent) {
    if (quiet_sweeps_.empty()) context().set_timer(kSweepTimer, longest_silence_ / kSweepsPerSilence);
    quiet_sweeps_[sensor] = 0;
  } else if (quiet_sweeps_.erase(sensor) > 0 && quiet_sweeps_.empty()) {
    context().cancel_timer(kSweepTimer);
  }
}

void Node::note_word_from(Index sensor) {
  watch(sensor);
  const auto entry = patience_.find(sensor);
  if (entry == patience_.end()) return;
  if (waits_for(sensor) || invited_.contains(sensor) || awaits_registration(sensor)) {
    entry->second = {};
    return;
  }
  patience_.erase(entry);
  if (patience_.empty()) context().cancel_timer(kPatienceTimer);
}

void Node::sweep() {
  for (auto& [child, sweeps] : quiet_sweeps_) {
    if (sweeps == kSweepsPerSilence) continue;
    ++sweeps;
    if (sweeps == kSweepsPerSilence) poll(child);
  }
  if (!quiet_sweeps_.empty()) context().set_timer(kSweepTimer, longest_silence_ / kSweepsPerSilence);
}

// An answer may be slow for good reasons further down. A poll is answered at once, so only its silence counts.
void Node::lose_patience(Timestamp now) {
  std::vector<Index> gone;
  for (auto& [sensor, patience] : patience_) {
    if (!std::exchange(patience.ripe, true)) continue;
    if (std::exchange(patience.polled, true)) {
      gone.push_back(sensor);
    } else {
      send(sensor, {.kind = Kind::kGetStatus});
    }
  }
  for (const Index sensor : gone) patience_.erase(sensor);
  if (!patience_.empty()) context().set_timer(kPatienceTimer, patience_period_);
  for (const Index sensor : gone) {
    // Of one further down, only its parent can say that it is gone.
    const bool was_invited = invited_.erase(sensor) > 0;
    const bool is_own = was_invited || known(sensor).child || awaits_registration(sensor);
    if (is_own && known(sensor).presence == Presence::kPresent) report(sensor, Presence::kGone, now);
    Event status = status_of(known(sensor));
    if (!is_own) status.set(kSensorStatusColumn, std::string(kStatusSilent));
    on_status(status);
  }
  if (!placed_ && !gone.empty()) continue_placing();
}

void Node::report(Index sensor, Presence presence, Value noticed_at) {
  KnownSensor& reported = known(sensor);
  reported.presence = presence;
  watch(sensor);
  if (has_levels() && reported.child && presence != Presence::kPresent) {
    reported.released = true;
    send(sensor, {.kind = Kind::kRelease});
  }
  const Message message = presence_of(sensor, std::move(noticed_at));
  // Before the hook, so that the report is ahead of all that follows from it.
  pass_up(message);
  if (!is_coordinator()) on_presence(sensor, presence, message.event);
}

Message Node::presence_of(Index sensor, Value noticed_at) const {
  const Presence presence = sensors_.at(sensor).presence;
  Event row = status_of(sensors_.at(sensor));
  if (presence == Presence::kPresent) row.set(kSensorStatusColumn, std::string(kStatusBack));
  row.set(kLastSeenColumn, row.get(kTimestampColumn));
  if (!row.timestamp()) row.set(kTimestampColumn, noticed_at);
  row.set(kNoticedAtColumn, std::move(noticed_at));
  return {.kind = Kind::kPresence, .data = encode(presence), .event = std::move(row), .origin = sensor};
}

void Node::on_timer(TimerId timer, Timestamp now, Context& context) {
  begin_step(context);
  if (timer >= kFirstAlarm) {
    on_alarm(timer);
  } else if (timer == kSweepTimer) {
    sweep();
  } else if (timer == kPatienceTimer) {
    lose_patience(now);
  } else if (timer == kTimeRequestTimer) {
    const Event time{{std::string(kTimestampColumn), now + clock_offset()}};
    for (const auto& [sensor, attempt] : std::exchange(time_requests_, {})) {
      send(sensor, {.kind = Kind::kTime, .data = attempt, .event = time});
    }
  } else {
    on_clock_timer(timer, now);
  }
}

}  // namespace bennu::lift

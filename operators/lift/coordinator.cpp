#include "operators/lift/coordinator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "operators/api/missing_rows.hpp"

namespace bennu::lift {
namespace {

constexpr std::size_t kMostNeighbours = 256;
constexpr std::size_t kMostRequests = 16;
constexpr std::string_view kStatusUnknown = "unknown";

// A number only if it is written the way that it would be shown, or has a fraction: 007 is a name.
Value typed(const std::string& text) {
  if (text == "true" || text == "false") return text == "true";
  const char* end = text.data() + text.size();
  if (std::int64_t whole = 0; std::from_chars(text.data(), end, whole).ptr == end) {
    return std::to_string(whole) == text ? Value(whole) : Value(text);
  }
  double real = 0;
  const auto [stop, error] = std::from_chars(text.data(), end, real);
  return stop == end && error == std::errc() && std::isfinite(real) ? Value(real) : Value(text);
}

Event never_registered(const Uid& sensor) {
  return Event().set(kSensorIdColumn, sensor).set(kSensorStatusColumn, std::string(kStatusUnknown));
}

// A flood spreads in rings. Where several of one ring reach a sensor at once, it hears the one that the fewest have
// heard so far: a question to a subtree costs messages for all of it, so small ones are the cheapest.
Links first_heard(const Links& in_range) {
  Links heard_by;
  for (const auto& entry : in_range) heard_by[entry.first];
  std::set<Index> reached;
  for (std::vector<Index> ring = {kCoordinator}; !ring.empty();) {
    Links offers;
    for (const Index sender : ring) {
      for (const Index hearer : in_range.at(sender)) {
        if (!reached.contains(hearer)) offers[hearer].push_back(sender);
      }
    }
    ring.clear();
    for (const auto& [hearer, senders] : offers) {
      const Index first = std::ranges::min(senders, {}, [&](Index sender) { return heard_by.at(sender).size(); });
      heard_by.at(first).push_back(hearer);
      reached.insert(hearer);
      ring.push_back(hearer);
    }
  }
  return heard_by;
}

}  // namespace

OperatorSpec coordinator_spec(std::string_view type, std::string_view help, std::vector<ParamSpec> params) {
  using enum ParamKind;
  OperatorSpec spec = node_spec(type, help, std::move(params));
  spec.params.insert(
      spec.params.end(),
      {{.name = "sensors", .kind = kColumns, .help = "Ids that are listed even before they have registered."},
       {.name = "range",
        .kind = kNumber,
        .help = "For `tree` and `neighbours`: how far a sensor's radio reaches, in the unit of the positions.",
        .initial = "10",
        .min = 0},
       {.name = "x", .kind = kNumber, .help = "For `tree`: where the flood starts. If absent, amid the sensors."},
       {.name = "y", .kind = kNumber, .help = "Likewise.", .initial = "0"}});
  spec.outputs = {kOutPort, kSensorsPort, kRepliesPort};
  spec.addressed = {kSensorsPort};
  return spec;
}

Coordinator::Coordinator(const Params& params, Names agreed)
    : Node(params, std::move(agreed)), expected_(params.names("sensors")), range_(params.number("range")) {
  if (params.has("x")) position_ = Position{params.number("x"), params.number("y")};
}

Names Coordinator::get_sensor_list() const {
  Names ids = Node::get_sensor_list();
  for (const Uid& id : expected_) {
    if (!indexes_.contains(id)) ids.push_back(id);
  }
  return ids;
}

void Coordinator::start() {
  const std::uint32_t group = context().group_size(kSensorsPort);
  if (!is_flooded()) {
    for (const Index child : first_children(kCoordinator, group)) adopt(child);
  }
  if (!is_flooded() && topology() != Topology::kNeighbours) {
    place();
    return;
  }
  for (Index sensor = 0; sensor < group; ++sensor) {
    known(sensor);
    unregistered_.insert(sensor);
    wait(sensor, {});
  }
}

void Coordinator::take(Index from, const Message& message) {
  if (message.kind == Kind::kRelease) adopt_children_of(message.origin.value_or(from));
  if (message.kind != Kind::kRegister || topology() == Topology::kStar || topology() == Topology::kHierarchy) return;
  const Registration& registration = registrations_[from] = decode<Registration>(message.data);
  unregistered_.erase(from);
  if (!placed() && survey_ == Survey::kRegistering) {
    continue_placing();
  } else if (is_flooded()) {
    if (!known(from).child) invite(from, {.spreads = false});
  } else {
    const std::vector<Index> neighbours = in_range_of(registration.position.value_or(Position()), from);
    tell_neighbours(from, neighbours);
    for (const Index other : neighbours) {
      tell_neighbours(other, in_range_of(registrations_.at(other).position.value_or(Position()), other));
    }
  }
}

// Bennu has no broadcast, so who would hear whom is worked out from the positions.
std::vector<Index> Coordinator::in_range_of(Position position, Index self) const {
  std::vector<Index> near;
  for (const auto& [index, registration] : registrations_) {
    const Position other = registration.position.value_or(Position());
    const double dx = other.x - position.x;
    const double dy = other.y - position.y;
    if (index != self && dx * dx + dy * dy <= range_ * range_) near.push_back(index);
  }
  if (near.size() > kMostNeighbours) {
    throw Error(fmt::format("{} sensors are in range of one node, and the limit is {}", near.size(), kMostNeighbours),
                "Lower `range`.");
  }
  return near;
}

// Whom each node can reach. A given hierarchy is flooded too, along its own links, which exposes its cycles.
Links Coordinator::links() const {
  Links links;
  Position middle;
  for (const auto& [index, registration] : registrations_) {
    const Position position = registration.position.value_or(Position());
    middle.x += position.x / static_cast<double>(registrations_.size());
    middle.y += position.y / static_cast<double>(registrations_.size());
    std::vector<Index>& own = links[index];
    if (topology() != Topology::kGiven) {
      own = in_range_of(position, index);
    } else if (registration.parent.empty()) {
      links[kCoordinator].push_back(index);
    } else if (const Index* parent = lookup(indexes_, registration.parent)) {
      links[*parent].push_back(index);
    }
  }
  if (topology() != Topology::kTree) return links;
  links[kCoordinator] = in_range_of(position_.value_or(middle), kCoordinator);
  return first_heard(links);
}

void Coordinator::tell_neighbours(Index sensor, const std::vector<Index>& neighbours) {
  send(sensor, {.kind = Kind::kNeighbours, .data = encode(neighbours)});
}

void Coordinator::continue_placing() {
  if (survey_ == Survey::kRegistering) {
    if (!unregistered_.empty()) return;
    survey_ = Survey::kFlooding;
    Links all = links();
    const std::vector<Index> nearest = std::move(all[kCoordinator]);
    all.erase(kCoordinator);
    for (const auto& [sensor, neighbours] : all) tell_neighbours(sensor, neighbours);
    for (const Index sensor : nearest) invite(sensor, {});
  }
  if (survey_ == Survey::kFlooding && invited_.empty()) {
    survey_ = Survey::kAttaching;
    if (is_flooded()) attach_the_unreached();
    for (const auto& [sensor, parent] : reached_) children_[parent].push_back(sensor);
    for (const auto& entry : registrations_) {
      if (known(entry.first).presence != Presence::kPresent) adopt_children_of(entry.first);
    }
  }
  if (invited_.empty()) place();
}

void Coordinator::attach_the_unreached() {
  for (const auto& [sensor, registration] : registrations_) {
    if (reached_.contains(sensor)) continue;
    context().warn(fmt::format("sensor {} has no way to the coordinator in this topology, and talks to it directly",
                               in_quotes(registration.id)));
    invite(sensor, {.spreads = false});
  }
}

void Coordinator::adopt_children_of(Index gone) {
  known(gone).released = has_levels();
  std::vector<Index> orphans;
  if (topology() == Topology::kHierarchy) orphans = first_children(gone, context().group_size(kSensorsPort));
  if (auto listed = children_.extract(gone)) orphans = std::move(listed.mapped());
  for (const Index orphan : orphans) {
    if (known(orphan).child) continue;
    // Its own parent's word on that may be lost with it.
    if (known(orphan).released) send(orphan, {.kind = Kind::kRelease});
    send(orphan, {.kind = Kind::kOrphaned});
    adopt(orphan);
    if (const Presence presence = known(orphan).presence; presence != Presence::kPresent) {
      on_presence(orphan, presence, {});
    }
  }
}

void Coordinator::pass_up(const Message& message) {
  const Index sensor = message.origin.value_or(0);
  if (message.kind == Kind::kEvent) {
    notify_listeners(message.event);
    on_event(sensor, message.event);
    return;
  }
  const auto presence = decode<Presence>(message.data);
  KnownSensor& reported = known(sensor);
  unregistered_.erase(sensor);
  Event row = message.event;
  row.set(kSensorIdColumn, reported.id.empty() ? fmt::format("#{}", sensor) : reported.id);
  context().emit(kMissingPort, to_batch(row));
  if (presence != Presence::kPresent) adopt_children_of(sensor);
  on_presence(sensor, presence, row);
}

void Coordinator::on_end(Context& context) {
  context_ = &context;
  on_finished();
}

void Coordinator::on_signal(const NamedTexts& values, Context& context) {
  begin_step(context);
  Event request;
  Event settings;
  for (const auto& [key, text] : values) {
    if (key.starts_with(kSettingPrefix)) {
      settings.set(key.substr(kSettingPrefix.size()), typed(text));
    } else {
      request.set(key, text);
    }
  }
  if (const auto time = parse_timestamp(request.text(kTimestampColumn))) settings.set(kTimestampColumn, *time);
  Reply reply;
  try {
    reply = carry_out(request, settings);
  } catch (const Error& error) {
    reply = {.token = request.text(kTokenKey), .error = error.what()};
  }
  context.emit(kRepliesPort, Batch().with(std::string(kReplyColumn), Column::repeated(Blob{encode(reply)}, 1)));
}

Reply Coordinator::carry_out(const Event& request, const Event& settings) {
  OpenRequest open{.reply = {.token = request.text(kTokenKey)}};
  for (const OpenRequest& earlier : requests_) {
    if (earlier.reply.token == open.reply.token) return earlier.reply;
  }
  const std::string action = request.text(kActionKey);
  const Uid sensor = request.text(kSensorKey);
  std::vector<Event>& events = open.reply.events;
  if (action == "list") {
    for (const Event& status : cached_statuses(sensor)) {
      Event& listed = events.emplace_back();
      for (const std::string_view key : {kSensorIdColumn, kSensorStatusColumn}) listed.set(key, status.get(key));
    }
  } else if (action == "cache") {
    events = cached_statuses(sensor);
  } else if (action == "configurations") {
    events = get_all_configurations_from_cache();
    if (!sensor.empty()) events = {Event(sensors().at(index_of(sensor)).configuration).set(kSensorIdColumn, sensor)};
  } else if (action == "configure") {
    sensor.empty() ? configure_all(settings) : configure(sensor, settings);
    requests_.push_back(open);
  } else if (action == "status") {
    for (const Event& status : cached_statuses(sensor)) {
      const Uid id = status.text(kSensorIdColumn);
      if (!indexes_.contains(id)) {
        events.push_back(status);
      } else if (open.polled.insert(id).second) {
        get_status(id);
      }
    }
    open.reply.pending = !open.polled.empty();
    requests_.push_back(open);
  } else {
    throw Error("a coordinator has no action " + in_quotes(action));
  }
  if (requests_.size() > kMostRequests) requests_.pop_front();
  return open.reply;
}

// Of all, if the id is empty.
std::vector<Event> Coordinator::cached_statuses(const Uid& sensor) const {
  std::vector<Event> statuses;
  for (const Uid& id : sensor.empty() ? get_sensor_list() : Names{sensor}) {
    const bool is_absent = !indexes_.contains(id) && contains(expected_, id);
    statuses.push_back(is_absent ? never_registered(id) : get_status_from_cache(id).status);
  }
  return statuses;
}

void Coordinator::on_status(const Event& status) {
  for (OpenRequest& request : requests_) {
    if (request.polled.erase(status.text(kSensorIdColumn)) == 0) continue;
    request.reply.events.push_back(status);
    request.reply.pending = !request.polled.empty();
  }
}

}  // namespace bennu::lift

#include "operators/lift/monitor.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "operators/api/missing_rows.hpp"
#include "operators/expr/expression.hpp"

namespace bennu::lift {
namespace {

// An inner node pauses for this share of `settle`, so that its report is in time for its parent.
constexpr int kInnerPauseDivisor = 8;

Names with_common(Names agreed) {
  agreed.insert(agreed.end(), {"of", "technique", "when_gone"});
  return agreed;
}

// Of a vector that starts with the columns' values.
Event event_of(const Names& columns, const Vector& vector) {
  Event event;
  for (std::size_t part = 0; part < std::min(columns.size(), vector.size()); ++part) {
    event.set(columns[part], vector[part]);
  }
  return event;
}

// Gives the balancer a note from another node, and the cache the values in it.
void take_note(Node& node, Balancer& balancer, const Names& columns, Index from, Note note) {
  if (const auto* report = std::get_if<Report>(&note); report != nullptr && report->senders_share().sensors > 0) {
    node.remember(from, event_of(columns, report->senders_share().sum).set(kTimestampColumn, report->at));
  }
  balancer.take(from, std::move(note));
}

}  // namespace

std::vector<ParamSpec> Monitoring::declared(bool at_sensor) {
  using enum ParamKind;
  std::vector<ParamSpec> params = {
      {.name = "of", .kind = kColumns, .help = "The columns that make up a sensor's vector.", .required = true},
      {.name = "technique",
       .kind = kChoice,
       .help = "The local test: convex safe zones, or the balls between the estimate and each vector.",
       .initial = "zones",
       .choices = {"zones", "balls"}},
      {.name = "when_gone",
       .kind = kChoice,
       .help = "A sensor that is gone counts with the last vector that it reported, or not at all.",
       .initial = "last",
       .choices = {"last", "drop"}},
      {.name = "settle",
       .kind = kDuration,
       .help =
           "The pause before a violation is dealt with, for earlier ones to arrive. Too short a one costs messages.",
       .initial = "200ms",
       .min = 0}};
  if (!at_sensor) return params;
  params.insert(
      params.end(),
      {{.name = "max_delay",
        .kind = kDuration,
        .help = "Asked about a time after its last reading, it waits so long for another.",
        .initial = "5s",
        .min = 0},
       {.name = "catch_up",
        .kind = kNumber,
        .help = "It goes through a backlog at this multiple of real time, which saves messages. If absent, at once.",
        .min = 1},
       {.name = "history",
        .kind = kInteger,
        .help = "How many readings it keeps, to answer questions about the past.",
        .unit = "readings",
        .initial = "100000",
        .min = 2}});
  return params;
}

Monitoring::Monitoring(const Params& params, Rule asked)
    : columns(params.names("of")), rule(std::move(asked)), settle(params.duration("settle")) {
  rule.technique = params.text("technique") == "balls" ? Technique::kBalls : Technique::kZones;
  rule.drops_the_gone = params.has("when_gone") && params.text("when_gone") == "drop";
  if (params.has("history")) rule.history = static_cast<std::size_t>(params.integer("history"));
  rule.holds_back = params.has("catch_up");
  if (rule.holds_back) catch_up = params.number("catch_up");
  if (params.has("max_delay")) max_delay = params.duration("max_delay");
}

std::optional<Sample> sample_of(const Event& reading, const Names& columns, Timestamp& last, const Sensor& sensor) {
  if (!reading.timestamp()) {
    sensor.reject_reading("it has no timestamp");
    return std::nullopt;
  }
  Sample sample{.at = *reading.timestamp()};
  for (const std::string& column : columns) {
    if (is_missing(reading.get(column))) {
      sensor.context().warn(fmt::format("readings without a value for {} change nothing", in_quotes(column)));
      return std::nullopt;
    }
    const std::optional<double> number = reading.number(column);
    if (!number || !std::isfinite(*number)) {
      sensor.reject_reading(in_quotes(column) + " is not a finite number");
      return std::nullopt;
    }
    sample.reading.push_back(*number);
  }
  if (sample.at < last) {
    sensor.report_late_reading();
    return std::nullopt;
  }
  last = sample.at;
  return sample;
}

void check_columns(const InputSchemas& inputs, const Names& columns) {
  const auto input = inputs.find(kInPort);
  if (input == inputs.end()) return;
  const Schema& schema = input->second;
  for (const std::string& column : columns) {
    const std::optional<std::size_t> found = schema.find(column);
    if (!found) throw UsageError(expr::no_such_column(column, schema, "of"));
    if (const Type type = schema[*found].type; type != Type::kInt && type != Type::kDouble) {
      throw UsageError(
          Problem{.key = "of", .cause = fmt::format("{} is {}, not a number", in_quotes(column), type_name(type))});
    }
  }
}

Balancer::Effects Driver::run(Node& node, const Monitoring& monitoring, Index parent, std::optional<TimerId> fired) {
  const TimerId settle_timer = first_timer_;
  const TimerId reading_timer = first_timer_ + 1;
  const TimerId release_timer = first_timer_ + 2;
  if (fired == settle_timer) settling_ = false;
  if (fired == reading_timer) balancer_.own().stop_waiting();
  if (fired == release_timer) balancer_.own().release();

  Balancer::Effects effects = balancer_.advance(monitoring.rule, fired == settle_timer);
  for (const auto& [to, note] : effects.notes) {
    node.send_data(to == Balancer::kParent ? parent : to, encode(note));
    if (std::holds_alternative<Question>(note)) node.expect(to);
  }
  if (effects.assigned || (effects.would_begin && !settling_)) {
    settling_ = true;
    node.context().set_timer(settle_timer, monitoring.settle / (balancer_.is_root() ? 1 : kInnerPauseDivisor));
  }
  const std::optional<Timestamp> awaited = balancer_.awaited_reading();
  if (awaited != std::exchange(awaited_, awaited)) {
    awaited ? node.context().set_timer(reading_timer, monitoring.max_delay)
            : node.context().cancel_timer(reading_timer);
  }
  const std::optional<Duration> held = balancer_.held_back();
  if (held != std::exchange(held_, held)) {
    held ? node.context().set_timer(release_timer, duration_cast<Duration>(*held / monitoring.catch_up))
         : node.context().cancel_timer(release_timer);
  }
  return effects;
}

MonitorSensor::MonitorSensor(const Params& params, Rule rule, Names agreed)
    : Sensor(params, with_common(std::move(agreed))),
      monitoring_(params, std::move(rule)),
      leaves_(params.has("when_ended") && params.text("when_ended") == "leave") {
  register_listener(*this);
  register_filter(*this);
}

std::optional<Schema> MonitorSensor::describe(const InputSchemas& inputs) const {
  check_columns(inputs, monitoring_.columns);
  return std::nullopt;
}

void MonitorSensor::update(const Event& reading) {
  if (monitoring_.columns.empty()) {
    for (const auto& [column, value] : reading.values()) {
      if (reading.number(column)) monitoring_.columns.push_back(column);
    }
  }
  if (monitoring_.columns.empty()) {
    reject_reading("it has no number");
    return;
  }
  std::optional<Sample> sample = sample_of(reading, monitoring_.columns, last_, *this);
  if (!sample) return;
  latest_ = sample->reading;
  on_sample(std::move(*sample));
}

Event MonitorSensor::get_status() const { return event_of(monitoring_.columns, latest_); }

void MonitorSensor::track(Sample sample) {
  if (!driver_.balancer().own().add(std::move(sample), monitoring_.rule)) {
    reject_reading(fmt::format("{} readings already wait for a safe zone, which is all that `history` allows",
                               monitoring_.rule.history));
  }
  run();
}

void MonitorSensor::on_readings_ended() {
  if (leaves_ && !latest_.empty()) driver_.balancer().own().leave();
  driver_.balancer().own().end();
  run();
}

void MonitorSensor::on_placed() {
  driver_.balancer().open();
  run();
}

void MonitorSensor::on_child_joined(Index child) {
  driver_.balancer().add_child(child);
  run();
}

void MonitorSensor::on_presence(Index sensor, Presence presence, const Event& /*report*/) {
  driver_.balancer().set_presence(sensor, presence);
  run();
}

void MonitorSensor::on_change_below(Index child) {
  driver_.balancer().distrust(child);
  run();
}

void MonitorSensor::on_released() {
  driver_.balancer().drop_children();
  run();
}

void MonitorSensor::on_orphaned() {
  driver_.balancer().change_parent();
  run();
}

void MonitorSensor::on_data(Index from, std::string_view data) {
  Note note = decode<Note>(data);
  // A former parent may be back, and not yet know that it has been replaced.
  if (from != parent() && !std::holds_alternative<Report>(note)) return;
  take_note(*this, driver_.balancer(), monitoring_.columns, from, std::move(note));
  run();
}

void MonitorSensor::run(std::optional<TimerId> fired) {
  for (const Assignment& zone : driver_.run(*this, monitoring_, parent(), fired).zones) on_zone(zone);
}

MonitorCoordinator::MonitorCoordinator(const Params& params, Rule rule, Names agreed)
    : Coordinator(params, with_common(std::move(agreed))), monitoring_(params, std::move(rule)) {}

void MonitorCoordinator::on_placed() {
  driver_.balancer().open();
  run();
}

void MonitorCoordinator::on_child_joined(Index child) {
  driver_.balancer().add_child(child);
  run();
}

// One that is back is taken in from the last full synchronisation on, as its stand-in may have hidden a crossing.
void MonitorCoordinator::on_presence(Index sensor, Presence presence, const Event& report) {
  Balancer& balancer = driver_.balancer();
  balancer.set_presence(sensor, presence);
  const auto* last_seen = std::get_if<Timestamp>(&report.get(kLastSeenColumn));
  const Timestamp gone_at = std::max(balancer.latest_round(), last_seen != nullptr ? *last_seen : kNoWatermark);
  balancer.synchronise_at(presence == Presence::kPresent ? kNoWatermark : gone_at);
  run();
}

void MonitorCoordinator::on_change_below(Index child) {
  driver_.balancer().distrust(child);
  run();
}

void MonitorCoordinator::on_data(Index from, std::string_view data) {
  take_note(*this, driver_.balancer(), monitoring_.columns, from, decode<Note>(data));
  run();
}

void MonitorCoordinator::run(std::optional<TimerId> fired) {
  for (const Estimate& estimate : driver_.run(*this, monitoring_, kCoordinator, fired).estimates) {
    if (estimate.tally.forgotten > 0) {
      context().warn("an estimate is not exact, as a sensor no longer had the reading. Raise its `history`");
    }
    on_estimate(estimate);
  }
}

}  // namespace bennu::lift

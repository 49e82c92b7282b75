#include <fmt/core.h>

#include <set>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "operators/lift/coordinator.hpp"
#include "operators/lift/sensor.hpp"
#include "operators/sketch/operators.hpp"
#include "operators/sketch/rows.hpp"
#include "operators/stream/held_rows.hpp"
#include "operators/stream/keys.hpp"

// Sketches between LIFT's sensors and their coordinator. Those edges carry no watermark, so each report says how far
// its sensor has come, and the coordinator gives up a sensor only when a poll goes unanswered.
namespace bennu::sketch {
namespace {

using lift::Index;

// Of the last event of a report: no older one will follow. A report without events is just this time, as data.
constexpr std::string_view kUntilKey = "reportedUntil";
constexpr std::string_view kEveryKey = "every";

// Only in a star does the coordinator know whom to wait for. Periods are not shifted by a clock's offset.
OperatorSpec in_a_star(OperatorSpec spec) {
  const Names unused{"parent", "x", "y", "sync_clock_every"};
  std::erase_if(spec.params, [&](const ParamSpec& param) { return contains(unused, param.name); });
  std::ranges::find(spec.params, "topology", &ParamSpec::name)->choices = {"star"};
  return spec;
}

// The top of a filter hierarchy: it keeps the rows until their time is over.
class Reporter final : public lift::Filter {
 public:
  Reporter(lift::Sensor& sensor, const Params& params)
      : Filter(sensor), sensor_(&sensor), max_rows_(static_cast<std::size_t>(params.integer("max_rows"))) {
    if (params.has(kEveryKey)) every_ = params.duration(kEveryKey);
  }

  void update(const lift::Event& row) override {
    const std::optional<Timestamp> time = row.timestamp();
    if (!time) {
      sensor_->reject_reading("the row has no timestamp");
    } else if (*time < reported_) {
      sensor_->report_late_reading();
    } else if (unsent_.size() >= max_rows_) {
      sensor_->reject_reading(fmt::format("{} rows wait for the next report, which is `max_rows`", max_rows_));
    } else {
      unsent_.push_back(row);
    }
  }

  void configure_filter(const lift::Event& configuration) override {
    if (is_missing(configuration.get(kEveryKey))) return;
    try {
      const std::string text = configuration.text(kEveryKey);
      check_setting(every_param(), text);
      every_ = parse_duration(text);
    } catch (const UsageError& error) {
      sensor_->context().warn("the coordinator's `every` is ignored: " + error.problem().cause);
    }
  }

  lift::Event get_status() const override {
    lift::Event status;
    if (reported_ != kNoWatermark && reported_ != Timestamp::max()) status.set(kUntilKey, reported_);
    if (every_) status.set(kEveryKey, format_duration(*every_));
    return status;
  }

  static ParamSpec every_param() {
    return stream::span_param(kEveryKey,
                              "How much event time a report covers, until the coordinator configures another. Without "
                              "it, each period's sketches go at once.");
  }

  // How far a report could go at this watermark.
  Timestamp reach(Timestamp watermark) const {
    if (!every_ || watermark < stream::kEarliest || watermark >= stream::kLatest) return watermark;
    return stream::WindowGrid{*every_, *every_}.start_at_or_before(watermark);
  }
  bool is_due(Timestamp watermark) const { return reach(watermark) > reported_; }

  void report(Timestamp watermark) {
    if (!is_due(watermark)) return;
    reported_ = reach(watermark);
    std::vector<lift::Event> due;
    for (lift::Event& row : std::exchange(unsent_, {})) {
      (row.timestamp() < reported_ ? due : unsent_).push_back(std::move(row));
    }
    const bool is_last = reported_ == Timestamp::max();
    if (!due.empty() && !is_last) due.back().set(kUntilKey, reported_);
    for (const lift::Event& row : due) coordinator().signal_event(row);
    if (due.empty() || is_last) sensor_->send_data(lift::kCoordinator, encode(reported_));
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(every_, reported_, unsent_); }

 private:
  lift::Sensor* sensor_;
  std::size_t max_rows_;

  std::optional<Duration> every_;
  Timestamp reported_ = kNoWatermark;
  std::vector<lift::Event> unsent_;
};

class SketchSensor final : public lift::Saved<SketchSensor, lift::Sensor> {
 public:
  static OperatorSpec spec() {
    OperatorSpec spec = in_a_star(lift::sensor_spec(
        "sketch.sensor", "Reports a device's sketches to a coordinator, period by period, and answers its polls.",
        {Reporter::every_param(), stream::HeldRows::max_rows_param()}));
    spec.uses_watermarks = true;
    spec.examples = [] {
      return std::vector<Example>{{.with = {{"every", "20s"}}, .inputs = {{"in", example_sketches()}}}};
    };
    return spec;
  }

  explicit SketchSensor(const Params& params) : Saved(params), reporter_(*this, params) {
    register_listener(reporter_);
    register_filter(reporter_);
  }

  // A timer lets one report cover all the watermarks of a burst.
  void on_watermark(Timestamp watermark, Context& context) override {
    if (reporter_.is_due(watermark)) context.set_timer(lift::kFirstAlarm, 0us);
  }

  void serialize(auto& archive, unsigned /*version*/) { archive & reporter_; }

 private:
  void on_alarm(TimerId /*timer*/) override { reporter_.report(context().watermark()); }
  void on_readings_ended() override { reporter_.report(Timestamp::max()); }

  Reporter reporter_;
};

// Gives its sensors' rows to an operator that sums up periods, with the watermark that their reports add up to.
class SketchCoordinator final : public lift::Coordinator {
 public:
  SketchCoordinator(const Params& params, std::unique_ptr<Operator> sums)
      : Coordinator(params), sums_(std::move(sums)) {}

  std::optional<Schema> describe(const InputSchemas& /*inputs*/) const override { return sums_->describe({}); }

  SavedState save() override {
    SavedState state;
    Writer writer(state.main);
    writer(static_cast<const Coordinator&>(*this), reported_, awaited_, closed_, sums_->save().main);
    return state;
  }

  void load(const SavedState& state) override {
    SavedState inner;
    Reader reader(state.main);
    reader(static_cast<Coordinator&>(*this), reported_, awaited_, closed_, inner.main);
    Reader::require(reader.bytes_left() == 0, "bytes are left over");
    sums_->load(inner);
  }

 private:
  void on_event(Index sensor, const lift::Event& event) override {
    const Batch row = lift::to_batch(lift::Event(event).set(kUntilKey, {}));
    if (event.timestamp().value_or(closed_) < closed_) {
      context().emit(kLatePort, row);
    } else {
      sums_->on_batch(row, context());
    }
    if (const auto* until = std::get_if<Timestamp>(&event.get(kUntilKey))) note_report(sensor, *until);
  }

  void on_data(Index sensor, std::string_view data) override {
    try {
      note_report(sensor, decode<Timestamp>(data));
    } catch (const DecodeError&) {
      throw Error("a sensor sends something else than reports", "Give the sensors the type sketch.sensor.");
    }
  }

  void on_presence(Index sensor, lift::Presence presence, const lift::Event& /*report*/) override {
    if (presence != lift::Presence::kPresent) stop_awaiting(sensor);
  }

  void on_finished() override { sums_->on_end(context()); }

  void note_report(Index sensor, Timestamp until) {
    reported_[sensor] = until;
    if (until > closed_) stop_awaiting(sensor);
  }

  // All sensors are looked at only once the last of the slowest has moved on.
  void stop_awaiting(Index sensor) {
    awaited_.erase(sensor);
    if (!awaited_.empty()) return;
    std::map<Timestamp, std::set<Index>> by_time;
    for (const auto& [index, known] : sensors()) {
      const Timestamp* until = lookup(reported_, index);
      if (known.presence != lift::Presence::kPresent || (until != nullptr && *until == Timestamp::max())) continue;
      by_time[until != nullptr ? std::max(*until, closed_) : closed_].insert(index);
    }
    if (by_time.empty()) return;
    auto& [until, slowest] = *by_time.begin();
    awaited_ = std::move(slowest);
    if (std::exchange(closed_, until) < until) sums_->on_watermark(closed_, context());
  }

  std::unique_ptr<Operator> sums_;

  std::map<Index, Timestamp> reported_;  // The largest time for one that has ended.
  std::set<Index> awaited_;              // Those that have reported no further than `closed_`.
  Timestamp closed_ = kNoWatermark;
};

// The example's rows as the events of one sensor.
Example as_reports(Example example) {
  Batch& rows = example.inputs.begin()->second;
  std::vector<lift::Message> messages;
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    lift::Event event = lift::Event::of_row(rows, row);
    event.set(kUntilKey, event.get(kTimestampColumn));
    messages.push_back({.kind = lift::Kind::kEvent, .event = std::move(event)});
  }
  rows = lift::to_rows(messages);
  return example;
}

OperatorSpec coordinator_of(const OperatorSpec& sums, std::string_view type, std::string_view help) {
  OperatorSpec spec = in_a_star(lift::coordinator_spec(type, help, sums.params));
  std::erase(spec.outputs, kOutPort);
  spec.outputs.insert(spec.outputs.begin(), sums.outputs.begin(), sums.outputs.end());
  spec.create = [create = sums.create](const Params& params) {
    return std::make_unique<SketchCoordinator>(params, create(params));
  };
  spec.examples = [examples = sums.examples] { return std::vector{as_reports(examples().back())}; };
  return spec;
}

}  // namespace

void add_reports(Registry& registry) {
  registry.add<SketchSensor>();
  registry.add(coordinator_of(registry.at("sketch.merge"), "sketch.coordinator",
                              "Is sketch.merge as the coordinator of sketch.sensor, and polls those that are silent."));
  registry.add(
      coordinator_of(registry.at("sketch.crowds"), "sketch.crowds_coordinator",
                     "Is sketch.crowds as the coordinator of sketch.sensor, and polls those that are silent."));
}

}  // namespace bennu::sketch

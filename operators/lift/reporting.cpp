#include "operators/api/missing_rows.hpp"
#include "operators/expr/expression.hpp"
#include "operators/lift/coordinator.hpp"
#include "operators/lift/operators.hpp"
#include "operators/lift/sensor.hpp"

// lift.sensor and lift.coordinator, which put any boxes on a device under a coordinator.
namespace bennu::lift {
namespace {

// The top of a filter hierarchy: it signals the readings that meet a condition, in which settings read as columns.
class Gate final : public Filter {
 public:
  Gate(Sensor& sensor, const Params& params) : Filter(sensor), sensor_(&sensor) {
    if (params.has("where")) where_.emplace("where", params.text("where"), Type::kBool);
    for (const auto& [key, text] : params.named_texts("settings")) {
      expr::Expression initial("settings", text);
      initial.check(Schema());
      settings_.set(key, initial.evaluate(to_batch(Event{{"row", true}})).values.value(0));
    }
  }

  void check(Schema schema) const {
    for (const auto& [key, value] : settings_.values()) schema = schema.with({key, type_of(value)});
    if (where_) where_->check(schema);
  }

  void update(const Event& reading) override {
    latest_ = reading;
    if (where_) {
      Batch row = sensor_->reading_as_row();
      for (const auto& [key, value] : settings_.values()) row = row.with(key, Column::repeated(value, 1));
      const expr::Result verdict = where_->evaluate(row, sensor_->context());
      if (const std::string* fault = verdict.faults.at(0)) sensor_->reject_reading(*fault);
      if (expr::true_rows(verdict.values).empty()) return;
    }
    coordinator().signal_event(reading);
  }

  void configure_filter(const Event& configuration) override {
    settings_.merge(configuration).set(kTimestampColumn, {});
    sensor_->context().emit(to_batch(configuration));
  }

  Event get_status() const override { return Event(latest_).merge(settings_); }

  void serialize(auto& archive, unsigned /*version*/) { archive(settings_, latest_); }

 private:
  Sensor* sensor_;
  std::optional<expr::Expression> where_;
  Event settings_;
  Event latest_;
};

class ReportingSensor final : public Saved<ReportingSensor, Sensor> {
 public:
  static OperatorSpec spec() {
    OperatorSpec spec =
        sensor_spec("lift.sensor", "Signals rows to a coordinator, answers its polls, and puts out its configurations.",
                    {{.name = "where",
                      .kind = ParamKind::kExpression,
                      .help = "Which rows are signalled; all if absent. It may use the settings as columns."},
                     {.name = "settings",
                      .kind = ParamKind::kExpressions,
                      .help = "Constants, until the coordinator configures other values for them."},
                     {.name = "when_ended",
                      .kind = ParamKind::kChoice,
                      .help = "After its last row, it stays in the coordinator's list, or unregisters.",
                      .initial = "stay",
                      .choices = {"stay", "leave"}}});
    spec.examples = [] {
      return std::vector<Example>{{.with = {{"where", "b > limit"}, {"settings", NamedTexts{{"limit", "2"}}}},
                                   .inputs = {{std::string(kInPort), example_readings()}}}};
    };
    return spec;
  }

  explicit ReportingSensor(const Params& params)
      : Saved(params), gate_(*this, params), leaves_(params.text("when_ended") == "leave") {
    register_listener(gate_);
    register_filter(gate_);
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    if (const auto input = inputs.find(kInPort); input != inputs.end()) gate_.check(input->second);
    return std::nullopt;
  }

  void serialize(auto& archive, unsigned /*version*/) { archive & gate_; }

 private:
  void on_readings_ended() override {
    if (leaves_ && placed()) unregister_sensor();
  }
  void on_placed() override {
    if (readings_have_ended()) on_readings_ended();
  }

  Gate gate_;
  bool leaves_;
};

class ReportingCoordinator final : public Saved<ReportingCoordinator, Coordinator> {
 public:
  static OperatorSpec spec() {
    OperatorSpec spec = coordinator_spec("lift.coordinator", "Puts out its sensors' events, each with its `sensorId`.");
    spec.examples = [] {
      std::vector<Message> messages = {{.kind = Kind::kRegister, .data = encode(Registration{.id = "one"})}};
      const Batch readings = example_readings();
      for (std::size_t row = 0; row < readings.rows(); ++row) {
        messages.push_back({.kind = Kind::kEvent, .event = Event::of_row(readings, row).set(kSensorIdColumn, "one")});
      }
      return std::vector<Example>{{.inputs = {{std::string(kInPort), to_rows(messages)}}}};
    };
    return spec;
  }

  explicit ReportingCoordinator(const Params& params) : Saved(params) {}

  void serialize(auto& /*archive*/, unsigned /*version*/) {}

 private:
  void on_event(Index /*sensor*/, const Event& event) override { context().emit(to_batch(event)); }
};

}  // namespace

void add_reporting(Registry& registry) {
  registry.add<ReportingSensor>();
  registry.add<ReportingCoordinator>();
}

}  // namespace bennu::lift

#include "base/units.hpp"
#include "operators/lift/lift.hpp"
#include "operators/lift/monitor.hpp"
#include "operators/lift/operators.hpp"

// lift.monitor_sensor and lift.monitor.
namespace bennu::lift {
namespace {

using enum ParamKind;

class ThresholdSensor final : public Saved<ThresholdSensor, MonitorSensor> {
 public:
  using Saved::Saved;
  void serialize(auto& /*archive*/, unsigned /*version*/) {}
};

Rule question_in(const Params& params, std::shared_ptr<const Function> function) {
  if (params.has("threshold") == params.has("tolerance")) {
    throw UsageError("it needs either `threshold` or `tolerance`", "Set one of the two.");
  }
  Rule rule{.function = std::move(function), .min_sensors = static_cast<std::uint32_t>(params.integer("min_sensors"))};
  if (params.has("threshold")) rule.threshold = params.number("threshold");
  if (params.has("tolerance")) rule.tolerance = params.number("tolerance");
  return rule;
}

class ThresholdMonitor final : public Saved<ThresholdMonitor, MonitorCoordinator> {
 public:
  ThresholdMonitor(const Params& params, std::shared_ptr<const Function> function, Names agreed)
      : Saved(params, question_in(params, std::move(function)), std::move(agreed)),
        has_threshold_(params.has("threshold")) {}

  std::optional<Schema> describe(const InputSchemas& /*inputs*/) const override { return schema_; }
  void serialize(auto& /*archive*/, unsigned /*version*/) {}

 private:
  void on_estimate(const Estimate& estimate) override {
    BatchBuilder builder(schema_);
    builder.add({estimate.at, has_threshold_ && estimate.value ? Value(estimate.above) : Value(),
                 estimate.value ? Value(*estimate.value) : Value(), std::int64_t{estimate.tally.sensors},
                 std::int64_t{estimate.tally.cached}});
    const Batch row = builder.finish();
    if (has_threshold_ ? estimate.crossed : estimate.value.has_value()) context().emit(row);
    context().emit(kEstimatesPort, row);
  }

  Schema schema_{{{std::string(kTimestampColumn), Type::kTimestamp},
                  {"above", Type::kBool},
                  {"value", Type::kDouble},
                  {"sensors", Type::kInt},
                  {"cached", Type::kInt}}};
  bool has_threshold_;
};

std::vector<ParamSpec> joined(std::vector<ParamSpec> params, const std::vector<ParamSpec>& more) {
  params.insert(params.end(), more.begin(), more.end());
  return params;
}

// Each violation comes after the assignment that the one before it has led to.
Batch example_reports() {
  std::vector<Message> messages = {{.kind = Kind::kRegister, .data = encode(Registration{.id = "one"})}};
  for (std::uint64_t generation = 0; generation < 4; ++generation) {
    const Tally tally{.sensors = 1, .sum = {generation % 2 == 0 ? 3.0 : 9.0}};
    const Report report{.generation = generation, .at = Timestamp(1min * generation), .violated = true, .tally = tally};
    messages.push_back({.data = encode(Note(report))});
  }
  return to_rows(messages);
}

std::shared_ptr<const Function> chosen_function(const Params& params) {
  FunctionChoice choice{
      .name = params.text("function"), .variables = params.names("of"), .metric = params.text("metric")};
  const std::string point = params.has("point") ? params.text("point") : "";
  for (std::size_t first = 0; first < point.size();) {
    const std::size_t end = std::min(point.find(',', first), point.size());
    const ParamSpec number{.name = "point", .kind = kNumber};
    check_setting(number, point.substr(first, end - first));
    choice.point.push_back(parse_number(point.substr(first, end - first)));
    first = end + 1;
  }
  return make_function(choice);
}

}  // namespace

void add_monitor(Registry& registry, std::string_view sensor_type, std::string_view coordinator_type,
                 const std::vector<ParamSpec>& params, const FunctionMaker& make) {
  Names agreed;
  for (const ParamSpec& param : params) agreed.emplace_back(param.name);

  const ParamSpec when_ended{.name = "when_ended",
                             .kind = kChoice,
                             .help = "After its last reading, it goes on counting with that, or no longer counts.",
                             .initial = "stay",
                             .choices = {"stay", "leave"}};
  OperatorSpec sensor =
      sensor_spec(sensor_type, "Checks its readings against a safe zone, and balances the violations of its children.",
                  joined(joined(Monitoring::declared(true), params), {when_ended}));
  sensor.create = [=](const Params& set) {
    return std::make_unique<ThresholdSensor>(set, Rule{.function = make(set)}, agreed);
  };
  sensor.examples = [] {
    return std::vector<Example>{{.with = {{"of", "a"}}, .inputs = {{std::string(kInPort), example_readings()}}}};
  };
  registry.add(std::move(sensor));

  const std::vector<ParamSpec> question = {
      {.name = "threshold", .kind = kNumber, .help = "It puts out a row whenever the value crosses this."},
      {.name = "tolerance",
       .kind = kNumber,
       .help = "Or else, it puts out rows so that the value is never further than this from the last.",
       .min = 0},
      {.name = "min_sensors",
       .kind = kInteger,
       .help = "With fewer sensors that have a reading, there is no value.",
       .initial = "1",
       .min = 1,
       .max = 1e9}};
  OperatorSpec monitor =
      coordinator_spec(coordinator_type, "Watches a function of the average of its sensors' latest readings.",
                       joined(joined(question, params), Monitoring::declared(false)));
  monitor.outputs.push_back(kEstimatesPort);
  monitor.create = [=](const Params& set) { return std::make_unique<ThresholdMonitor>(set, make(set), agreed); };
  monitor.examples = [] {
    return std::vector<Example>{
        {.with = {{"of", "a"}, {"threshold", "5"}}, .inputs = {{std::string(kInPort), example_reports()}}}};
  };
  registry.add(std::move(monitor));
}

void add_thresholds(Registry& registry) {
  add_monitor(
      registry, "lift.monitor_sensor", "lift.monitor",
      {{.name = "function",
        .kind = kExpression,
        .help = "average, variance, norm, distance, cosine, or a formula over the columns' averages.",
        .initial = "average"},
       {.name = "metric",
        .kind = kChoice,
        .help = "For norm and distance.",
        .initial = "l2",
        .choices = {"l1", "l2", "max"}},
       {.name = "point", .help = "For norm: where it is measured from, as in \"20, 45\". If absent, the origin."}},
      chosen_function);
}

}  // namespace bennu::lift

#include <fmt/core.h>

#include <cmath>

#include "base/event.hpp"
#include "operators/sketch/operators.hpp"
#include "operators/sketch/periodic.hpp"
#include "operators/sketch/rows.hpp"
#include "operators/stream/keys.hpp"

namespace bennu::sketch {
namespace {

constexpr std::string_view kPlacesPort = "places";
constexpr std::string_view kFlowsPort = "flows";
constexpr std::size_t kMaxSensors = 10'000;
constexpr std::size_t kMaxFlowSensors = 100;

using Sketches = std::map<std::string, DistinctCount>;  // By sensor.

// How many people a sensor saw.
struct Share {
  double own = 0;
  double only = 0;    // Those whom no other sensor saw.
  double others = 0;  // Those whom the other sensors saw.

  void serialize(auto& archive, unsigned /*version*/) { archive(own, only, others); }
};

struct Habit {
  Timestamp last_heard;
  Share last;
  Share usual;  // Fading sums over the periods in which it reported.

  void serialize(auto& archive, unsigned /*version*/) { archive(last_heard, last, usual); }
};

struct CrowdState {
  std::map<std::string, Habit> habits;
  Sketches present;
  Sketches before;  // Of the last period, for `flows: next`.

  void serialize(auto& archive, unsigned /*version*/) { archive(habits, present, before); }
};

// For each sketch, the size of the union of all the others. Halving the range keeps it to n log n merges.
void count_others(std::span<const DistinctCount* const> sketches, const DistinctCount& outside,
                  std::vector<double>& counts) {
  if (sketches.size() == 1) {
    counts.push_back(outside.count().value);
    return;
  }
  const auto left = sketches.first(sketches.size() / 2);
  const auto right = sketches.subspan(left.size());
  for (const auto& [inner, outer] : {std::pair(left, right), std::pair(right, left)}) {
    DistinctCount rest = outside;
    for (const DistinctCount* sketch : outer) rest.merge(*sketch);
    count_others(inner, rest, counts);
  }
}

class Crowds final : public PeriodicWith<CrowdState> {
 public:
  static OperatorSpec spec() {
    ParamSpec forget_after = stream::span_param("forget_after", "How long a sensor counts as missing.");
    forget_after.initial = "7d";
    return declare(
        {.type = "sketch.crowds",
         .help = "Estimates crowds and flows from sensors' distinct counts, and makes up for missing sensors.",
         .params = {{.name = "flows",
                     .kind = ParamKind::kChoice,
                     .help = "Counts those whom two sensors saw `within` one period, or in one and the `next`.",
                     .choices = {"within", "next"}},
                    {.name = "min_flow",
                     .kind = ParamKind::kInteger,
                     .help = "Smaller flows are left out.",
                     .initial = "5",
                     .min = 1},
                    {.name = "when_gone",
                     .kind = ParamKind::kChoice,
                     .help = "A missing sensor adds its usual share of the crowd, what it last added, or nothing.",
                     .initial = "share",
                     .choices = {"share", "last", "drop"}},
                    {.name = "memory",
                     .kind = ParamKind::kInteger,
                     .help = "How far back it learns what a sensor adds to the others.",
                     .unit = "periods",
                     .initial = "24",
                     .min = 1},
                    forget_after},
         .outputs = {kOutPort, kPlacesPort, kFlowsPort},
         .examples =
             [] {
               const std::map<std::string, Batch> inputs{{"in", example_sketches()}};
               return std::vector<Example>{{.with = {{"period", "10s"}, {"flows", "next"}}, .inputs = inputs},
                                           {.with = {{"period", "20s"}, {"flows", "within"}}, .inputs = inputs}};
             }},
        "The senders' period, or a multiple of it within which they keep their key.");
  }

  explicit Crowds(const Params& params)
      : PeriodicWith(params),
        flows_(params.has("flows") ? params.text("flows") : ""),
        when_gone_(params.text("when_gone")),
        min_flow_(static_cast<double>(params.integer("min_flow"))),
        fading_(1 - 1 / static_cast<double>(params.integer("memory"))),
        forget_after_(params.duration("forget_after")) {}

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    require_columns(inputs, {std::string(kSensorColumn), std::string(kSketchColumn)});
    return Schema(crowd_row({}, {}, {}, 0, 0).fields);
  }

 private:
  static Row crowd_row(Timestamp time, Value estimate, Value seen, std::size_t sensors, std::size_t missing) {
    return Row::at(time)
        .set("estimate", Type::kDouble, std::move(estimate))
        .set("seen", Type::kDouble, std::move(seen))
        .set("sensors", static_cast<std::int64_t>(sensors))
        .set("missing", static_cast<std::int64_t>(missing));
  }

  void add(const Batch& rows, Context& context) override {
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      const std::optional<Sketch> sketch = sketch_in(rows, row, context);
      const std::string fault = sketch ? accept(to_text(Event(rows, row).get(kSensorColumn)), *sketch) : "";
      if (!fault.empty()) reject_row(rows, row, fault, context);
    }
  }

  // Returns why not.
  std::string accept(const std::string& sensor, const Sketch& sketch) {
    auto& [habits, present, before] = state();
    const auto* distinct = std::get_if<DistinctCount>(&sketch);
    if (sensor.empty()) return "the row has no sensorId";
    if (distinct == nullptr) return fmt::format("it is {}, and not a distinct count", shape_of(sketch));
    if (!present.empty() && present.begin()->second.shape() != distinct->shape()) {
      return fmt::format("it is {}, but the first of its period is {}", distinct->shape(),
                         present.begin()->second.shape());
    }
    if (!habits.contains(sensor) && habits.size() >= kMaxSensors) {
      return fmt::format("there are more than {} sensors", kMaxSensors);
    }
    habits[sensor].last_heard = period_start();
    present.try_emplace(sensor, distinct->blank()).first->second.merge(*distinct);
    return "";
  }

  void close(Context& context) override {
    auto& [habits, present, before] = state();
    const Timestamp oldest = period_start() - forget_after_;
    std::erase_if(habits, [oldest](const auto& entry) { return entry.second.last_heard < oldest; });
    if (!habits.empty()) report_crowds(present.empty() ? std::nullopt : std::optional(learn()), context);
    if (!flows_.empty()) report_flows(flows_ == "next" ? before : present, context);
    if (flows_ == "next") before.swap(present);
    present.clear();
  }

  // Returns the size of the crowd that was seen.
  double learn() {
    std::vector<const DistinctCount*> sketches;
    DistinctCount all = state().present.begin()->second;
    for (const auto& [sensor, sketch] : state().present) {
      sketches.push_back(&sketch);
      all.merge(sketch);
    }
    const double seen = all.count().value;
    std::vector<double> others;
    count_others(sketches, all.blank(), others);
    auto other = others.begin();
    for (const auto& [sensor, sketch] : state().present) {
      auto& [last_heard, last, usual] = state().habits[sensor];
      last = {sketch.count().value, seen - *other, *other};
      usual = {usual.own * fading_ + last.own, usual.only * fading_ + last.only, usual.others * fading_ + last.others};
      ++other;
    }
    return seen;
  }

  // What a missing sensor is taken to have seen.
  Share stand_in_for(const Habit& habit, double seen) const {
    if (when_gone_ == "last") return habit.last;
    const double scale = when_gone_ == "share" && habit.usual.others > 0 ? seen / habit.usual.others : 0;
    return {habit.usual.own * scale, habit.usual.only * scale, seen};
  }

  void report_crowds(std::optional<double> seen, Context& context) {
    const auto& [habits, present, before] = state();
    const auto if_known = [seen](double count) { return seen ? Value(std::round(count)) : Value(); };
    double crowd = seen.value_or(0);
    std::vector<Row> places;
    for (const auto& [sensor, habit] : habits) {
      const bool missing = !present.contains(sensor);
      const Share share = missing ? stand_in_for(habit, seen.value_or(0)) : habit.last;
      if (missing) crowd += share.only;
      places.emplace_back(Row::at(period_start()))
          .set(kSensorColumn, sensor)
          .set("sensorStatus", std::string(missing ? "missing" : "ok"))
          .set("estimate", Type::kDouble, missing && when_gone_ == "drop" ? Value() : if_known(share.own));
    }
    emit_rows({crowd_row(period_start(), if_known(crowd), if_known(seen.value_or(0)), present.size(),
                         habits.size() - present.size())},
              context);
    emit_rows(places, context, kPlacesPort);
  }

  // Those that can be part of a flow, in the order of their names.
  Names busiest(const Sketches& sketches, Context& context) const {
    std::vector<std::pair<double, std::string>> ranked;
    for (const auto& [sensor, sketch] : sketches) {
      if (const double count = std::round(sketch.count().value); count >= min_flow_)
        ranked.emplace_back(-count, sensor);
    }
    std::ranges::sort(ranked);
    if (ranked.size() > kMaxFlowSensors) {
      context.warn(fmt::format("flows are counted only between the {} busiest sensors", kMaxFlowSensors));
      ranked.resize(kMaxFlowSensors);
    }
    Names sensors(ranked.size());
    std::ranges::transform(ranked, sensors.begin(), [](const auto& entry) { return entry.second; });
    std::ranges::sort(sensors);
    return sensors;
  }

  void report_flows(const Sketches& origins, Context& context) {
    const Sketches& present = state().present;
    if (origins.empty() || present.empty()) return;
    if (origins.begin()->second.shape() != present.begin()->second.shape()) {
      context.warn("no flows are counted across a change of the sensors' key: see their `rekey_every`");
      return;
    }
    const Names destinations = busiest(present, context);
    std::vector<Row> flows;
    for (const std::string& origin : busiest(origins, context)) {
      for (const std::string& destination : destinations) {
        if (flows_ == "within" ? origin >= destination : origin == destination) continue;
        const double flow = std::round(origins.at(origin).shared_with(present.at(destination)));
        if (flow < min_flow_) continue;
        flows.push_back(
            Row::at(period_start()).set("origin", origin).set("destination", destination).set("estimate", flow));
      }
    }
    emit_rows(flows, context, kFlowsPort);
  }

  std::string flows_;  // Empty for none.
  std::string when_gone_;
  double min_flow_;
  double fading_;
  Duration forget_after_;
};

}  // namespace

void add_crowds(Registry& registry) { registry.add<Crowds>(); }

}  // namespace bennu::sketch

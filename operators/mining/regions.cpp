#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/containers.hpp"
#include "base/units.hpp"
#include "operators/mining/columns.hpp"
#include "operators/mining/field.hpp"
#include "operators/mining/operators.hpp"
#include "operators/stream/held_rows.hpp"
#include "operators/stream/keys.hpp"
#include "operators/stream/operators.hpp"

namespace bennu::mining {
namespace {

constexpr std::size_t kMostAnomalous = 1'000'000;  // Sensors in one epoch.

std::optional<SensorId> as_sensor(std::optional<double> number) {
  if (!number || *number != std::floor(*number) || std::abs(*number) > 0x1p53) return std::nullopt;
  return static_cast<SensorId>(*number);
}

// It also takes its own rows, each for all its `members`. So leaders can find the regions of their own sensors, and one
// more instance joins those that touch.
class Regions final : public stream::InTimeOrder<Regions> {
 public:
  static OperatorSpec spec() {
    using enum ParamKind;
    return {
        .type = "mining.regions",
        .help = "Joins neighbouring sensors that are anomalous at once, and puts out the strongest row of each region.",
        .params = {{.name = "sensor", .kind = kColumn, .help = "The sensors' numbers.", .required = true},
                   {.name = "positions", .kind = kTexts, .help = "For each number, x and y in metres, as in \"3 4\"."},
                   {.name = "in_degrees",
                    .kind = kFlag,
                    .help = "The positions are longitude and latitude.",
                    .initial = "false"},
                   stream::span_param("every", "Rows of the same such span since 1970 are simultaneous.", true),
                   {.name = "degree", .kind = kColumn, .help = "How anomalous a row is; 1 for all if absent."},
                   {.name = "above", .kind = kNumber, .help = "Rows count if their degree is more.", .initial = "0.5"},
                   {.name = "range",
                    .kind = kNumber,
                    .help = "Sensors this near are neighbours. If absent, those with no third between them.",
                    .unit = "m",
                    .min = 0},
                   {.name = "partial",
                    .kind = kFlag,
                    .help = "It adds only `members`, for a further mining.regions to join.",
                    .initial = "false"},
                   stream::HeldRows::max_rows_param()},
        .uses_watermarks = true,
        .examples = [] {
          const NamedTexts positions = {{"0", "0 0"}, {"1", "1 0"}, {"2", "2 0"}};
          return std::vector<Example>{
              {.with =
                   {{"sensor", "zone"}, {"positions", positions}, {"every", "1s"}, {"degree", "temp"}, {"above", "50"}},
               .inputs = {{std::string(kInPort), stream::example_readings()}}}};
        }};
  }

  explicit Regions(const Params& params)
      : InTimeOrder(params),
        sensor_(params.text("sensor")),
        degree_(params.has("degree") ? params.text("degree") : ""),
        above_(params.number("above")),
        is_partial_(params.flag("partial")),
        epochs_{params.duration("every"), params.duration("every")},
        field_(field_of(params)) {}

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    const Schema* input = lookup(inputs, kInPort);
    if (input == nullptr) return std::nullopt;
    stream::check_timestamp(*input);
    check_numbers("sensor", sensor_, *input);
    if (!degree_.empty()) check_numbers("degree", degree_, *input);
    return output_for(*input);
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(held(), epoch_, peaks_); }

 private:
  // A sensor's strongest row of the epoch.
  struct Peak {
    double degree = 0;
    Batch row;
    std::set<SensorId> members;

    void serialize(auto& archive, unsigned /*version*/) {
      archive(degree, row, members);
      Reader::require(row.rows() == 1, "a peak is not one row");
    }
  };

  // Gathers rows for as long as their columns are the same.
  class Output {
   public:
    explicit Output(Context& context) : context_(&context) {}

    void add(const Schema& schema, const std::vector<Value>& row) {
      if (!rows_ || schema != schema_ || rows_->rows() == kBatchRows) {
        flush();
        rows_.emplace(schema_ = schema);
      }
      rows_->add(row);
    }
    void flush() {
      if (rows_) context_->emit(rows_->finish());
    }

   private:
    Context* context_;
    Schema schema_;
    std::optional<BatchBuilder> rows_;
  };

  Schema output_for(const Schema& input) const {
    Schema partial = input.with({std::string(kTimestampColumn), Type::kTimestamp})
                         .with({std::string(kMembersColumn), Type::kVector});
    if (is_partial_) return partial;
    return partial.with({"sensors", Type::kInt})
        .with({"centre_x", Type::kDouble})
        .with({"centre_y", Type::kDouble})
        .with({"radius", Type::kDouble});
  }

  void take(const Batch& rows, Context& context) override {
    static const std::string kNoSensor = "it has no sensor's number";
    static const std::string kTooMany = fmt::format("more than {} sensors are anomalous at once", kMostAnomalous);
    const Column* sensors = column_for("sensor", sensor_, rows, context);
    const Column* degrees = degree_.empty() ? nullptr : column_for("degree", degree_, rows, context);
    const stream::Times times(rows);
    expr::Faults faults;
    Output out(context);
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      move_to(times[row], out);
      const std::optional<double> degree = degree_.empty() ? 1 : number_at(degrees, row);
      if (!degree || *degree <= above_) continue;
      const std::optional<SensorId> sensor = as_sensor(number_at(sensors, row));
      if (!sensor || peaks_.size() >= kMostAnomalous) {
        faults.add(rows.rows(), row, sensor ? kTooMany : kNoSensor);
        continue;
      }
      if (!field_.positions().contains(*sensor)) context.warn("a sensor without a position is a region by itself");
      note(*sensor, *degree, rows.slice(row, 1));
    }
    out.flush();
    faults.reject(rows, context);
  }

  void note(SensorId sensor, double degree, const Batch& row) {
    Peak& peak = peaks_[sensor];
    if (peak.members.empty() || degree > peak.degree) {
      peak.degree = degree;
      peak.row = row;
    }
    peak.members.insert(sensor);
    const Column* members = row.find(kMembersColumn);
    if (members == nullptr || members->type() != Type::kVector || !members->has(0)) return;
    for (const double member : members->vector(0)) peak.members.insert(as_sensor(member).value_or(sensor));
  }

  void reach(Timestamp time, Context& context) override {
    Output out(context);
    move_to(time, out);
    out.flush();
  }

  Timestamp oldest_unfinished() const override { return epoch_; }

  void move_to(Timestamp time, Output& out) {
    const Timestamp epoch = epochs_.start_at_or_before(time);
    if (epoch <= epoch_) return;
    std::vector<SensorId> anomalous;
    for (const auto& [sensor, peak] : peaks_)
      anomalous.insert(anomalous.end(), peak.members.begin(), peak.members.end());
    for (const std::vector<SensorId>& region : field_.connected(anomalous)) put(region, out);
    peaks_.clear();
    epoch_ = epoch;
  }

  void put(const std::vector<SensorId>& region, Output& out) const {
    const Peak* strongest = nullptr;
    for (const SensorId sensor : region) {
      const Peak* peak = lookup(peaks_, sensor);
      if (peak != nullptr && (strongest == nullptr || peak->degree > strongest->degree)) strongest = peak;
    }
    // Only if an earlier mining.regions had other neighbours: then these members are in the region of their peak.
    if (strongest == nullptr) return;
    const Schema schema = output_for(strongest->row.schema());
    std::vector<Value> row;
    for (const Column& column : strongest->row.columns()) row.push_back(column.value(0));
    row.resize(schema.size());
    const auto set = [&](std::string_view name, Value value) { row[*schema.find(name)] = std::move(value); };
    set(kMembersColumn, std::vector<double>(region.begin(), region.end()));
    // A partial one keeps its own time, so that it is not late if a live update adds the leaders in mid-epoch.
    if (!is_partial_) {
      set(kTimestampColumn, epoch_);
      const bool is_placed = field_.positions().contains(region.front());
      const auto [centre, radius] = is_placed ? circle_around(region) : std::pair<Position, double>();
      set("sensors", static_cast<std::int64_t>(region.size()));
      set("centre_x", is_placed ? Value(centre.x) : Value());
      set("centre_y", is_placed ? Value(centre.y) : Value());
      set("radius", is_placed ? Value(radius) : Value());
    }
    out.add(schema, row);
  }

  std::pair<Position, double> circle_around(const std::vector<SensorId>& region) const {
    Position centre;
    for (const SensorId sensor : region) {
      centre.x += field_.positions().at(sensor).x;
      centre.y += field_.positions().at(sensor).y;
    }
    centre = {centre.x / static_cast<double>(region.size()), centre.y / static_cast<double>(region.size())};
    double radius = 0;
    for (const SensorId sensor : region) {
      radius = std::max(radius, field_.metres_between(centre, field_.positions().at(sensor)));
    }
    return {centre, radius};
  }

  std::string sensor_;
  std::string degree_;
  double above_;
  bool is_partial_;
  stream::WindowGrid epochs_;
  SensorField field_;

  Timestamp epoch_ = kNoWatermark;  // The start of the one that is open.
  std::map<SensorId, Peak> peaks_;
};

}  // namespace

SensorField field_of(const Params& params) {
  std::map<SensorId, Position> positions;
  try {
    for (const auto& [sensor, text] : params.named_texts("positions")) {
      const std::string_view both = trim(text);
      const std::size_t gap = both.find(' ');
      if (gap == std::string_view::npos)
        throw UsageError(in_quotes(text) + " is not a position", "Write it as \"3 4\".");
      positions[parse_integer(sensor)] = {parse_number(both.substr(0, gap)), parse_number(trim(both.substr(gap)))};
    }
    if (positions.size() > SensorField::kMostSensors) {
      throw UsageError(fmt::format("there are more than {}", SensorField::kMostSensors));
    }
  } catch (const UsageError& error) {
    throw UsageError(Problem{.key = "positions", .cause = error.problem().cause, .fix = error.problem().fix});
  }
  return {std::move(positions), params.flag("in_degrees"),
          params.has("range") ? std::optional(params.number("range")) : std::nullopt};
}

void add_regions(Registry& registry) { registry.add<Regions>(); }

}  // namespace bennu::mining

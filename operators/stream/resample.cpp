#include <fmt/core.h>

#include <cmath>

#include "base/containers.hpp"
#include "operators/stream/expiring_state.hpp"
#include "operators/stream/held_rows.hpp"
#include "operators/stream/kept_columns.hpp"
#include "operators/stream/keys.hpp"
#include "operators/stream/operators.hpp"

namespace bennu::stream {
namespace {

constexpr std::int64_t kUsualSteps = 1000;
constexpr std::int64_t kMostSteps = 100'000;

std::optional<double> number_in(const Value& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
  const auto* real = std::get_if<double>(&value);
  return real != nullptr ? std::optional(*real) : std::nullopt;
}

// Points lie only between two rows of a key, or on one, so that they do not depend on where the watermark stops.
class Resample final : public InTimeOrder<Resample> {
 public:
  static OperatorSpec spec() {
    return {
        .type = "resample",
        .help = "Puts out a row for each key at regular times, made from the rows before and after.",
        .params = {span_param("every", "The time between the rows that it puts out.", true),
                   {.name = "method",
                    .kind = ParamKind::kChoice,
                    .help = "Whether numbers are those of the row before, or on the line to the row after.",
                    .initial = "last",
                    .choices = {"last", "linear"}},
                   span_param("max_gap", "A longer gap between two rows is not filled. 1000 times `every` if absent."),
                   Keys::by_param(),
                   Keys::max_keys_param(),
                   HeldRows::max_rows_param()},
        .key_param = "by",
        .uses_watermarks = true,
        .tunable = {"max_keys", "max_rows"},
        .rescales = true,
        .examples = [] {
          const std::map<std::string, Batch> inputs = {{std::string(kInPort), example_readings()}};
          return std::vector<Example>{
              {.with = {{"every", "1s"}}, .inputs = inputs},
              {.with = {{"every", "200ms"}, {"method", "linear"}, {"max_gap", "1s"}, {"by", "zone"}},
               .inputs = inputs}};
        }};
  }

  explicit Resample(const Params& params)
      : InTimeOrder(params),
        keys_(params),
        every_(params.duration("every")),
        max_gap_(params.has("max_gap") ? params.duration("max_gap")
                                       : std::min(every_, WindowGrid::kReach / 4 / kUsualSteps) * kUsualSteps),
        linear_(params.text("method") == "linear"),
        columns_({}, {std::string(kTimestampColumn)}) {
    if ((max_gap_ - 1us) / every_ >= kMostSteps) {
      throw UsageError({.key = "max_gap",
                        .cause = fmt::format("a gap would be filled with more than {} rows", kMostSteps),
                        .fix = "Use a shorter max_gap, or a longer `every`."});
    }
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    const std::optional<Schema> input = keys_.check(inputs);
    if (!input) return std::nullopt;
    KeptColumns columns({}, {std::string(kTimestampColumn)});
    columns.admit(*input);
    return output_schema(columns);
  }

  void absorb(Operator& earlier, KeyGroupSet groups) override {
    auto& other = dynamic_cast<Resample&>(earlier);
    held().absorb(other.held(), keys_.by(), groups);
    latest_.absorb(other.latest_, [place = columns_.absorb(other.columns_)](auto& sample) { place(sample.values); });
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(held(), columns_); }

 private:
  struct Sample {
    Timestamp time;
    KeptRow values;

    void serialize(auto& archive, unsigned /*version*/) { archive(time, values); }
  };

  // One step's output.
  struct Points {
    Schema schema;
    BatchBuilder rows{schema};
    Context* context;
  };

  PartedState* keyed_state() override { return &latest_; }

  bool interpolates(const Field& field) const {
    return linear_ && (field.type == Type::kInt || field.type == Type::kDouble) && !contains(keys_.by(), field.name);
  }

  Schema output_schema(const KeptColumns& columns) const {
    std::vector<Field> fields = columns.fields();
    for (Field& field : fields) {
      if (interpolates(field)) field.type = Type::kDouble;
    }
    fields.insert(fields.begin(), {std::string(kTimestampColumn), Type::kTimestamp});
    return Schema(std::move(fields));
  }

  void take(const Batch& rows, Context& context) override {
    expr::Faults faults;
    columns_.admit(rows, faults);
    const std::vector<const Column*> columns = columns_.find_in(rows);
    KeyReader keys = keys_.read(rows, context);
    const Times times(rows);
    Points out{.schema = output_schema(columns_), .context = &context};
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      if (faults.at(row) != nullptr) continue;
      end_before(times[row], out);
      const std::string_view key = keys.key(row);
      Sample next{times[row], KeptColumns::row_of(columns, row)};
      if (const Sample* before = latest_.find(key)) {
        fill(*before, next, next.time, out);
      } else if (latest_.size() >= keys_.most()) {
        faults.add(rows.rows(), row, keys_.too_many());
        continue;
      }
      latest_.renew(key, times[row] + max_gap_) = std::move(next);
    }
    context.emit(out.rows.finish());
    faults.reject(rows, context);
  }

  void reach(Timestamp time, Context& context) override {
    if (latest_.first_due() >= time) return;
    Points out{.schema = output_schema(columns_), .context = &context};
    end_before(time, out);
    context.emit(out.rows.finish());
  }

  Timestamp oldest_unfinished() const override { return latest_.first_due() - max_gap_; }

  // A row that nothing follows in time gives a point only if it lies on one.
  void end_before(Timestamp time, Points& out) {
    while (latest_.first_due() < time) {
      const Sample last = latest_.take_first().second;
      fill(last, last, last.time + 1us, out);
    }
  }

  // The points from `before` up to, but without, `end`.
  void fill(const Sample& before, const Sample& after, Timestamp end, Points& out) const {
    const WindowGrid grid{every_, every_};
    for (Timestamp time = grid.start_at_or_before(before.time - 1us) + every_; time < end; time += every_) {
      std::vector<Value> point = {time};
      point.insert(point.end(), before.values.begin(), before.values.end());
      point.resize(out.schema.size());
      for (std::size_t index = 1; time > before.time && index < point.size(); ++index) {
        if (!interpolates(out.schema[index])) continue;
        const auto from = number_in(point[index]);
        const auto to = number_in(after.values[index - 1]);
        const double share = std::chrono::duration<double>(time - before.time) / (after.time - before.time);
        point[index] = from && to ? Value(std::lerp(*from, *to, share)) : Value();
      }
      out.rows.add(point);
      if (out.rows.rows() == kBatchRows) out.context->emit(out.rows.finish());
    }
  }

  Keys keys_;
  Duration every_;
  Duration max_gap_;
  bool linear_;
  KeptColumns columns_;
  ExpiringState<Sample> latest_;
};

}  // namespace

void add_resample(Registry& registry) { registry.add<Resample>(); }

}  // namespace bennu::stream

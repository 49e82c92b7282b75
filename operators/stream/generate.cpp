#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "base/vectorised.hpp"
#include "operators/api/pacer.hpp"
#include "operators/stream/operators.hpp"

namespace bennu::stream {
namespace {

constexpr std::int64_t kEndless = std::numeric_limits<std::int64_t>::max();
constexpr double kMicrosPerSecond = 1e6;

Buffer<std::int64_t> sequence(std::int64_t first, std::int64_t step, std::size_t rows) {
  Buffer<std::int64_t> values(rows);
  vectorised([first, step, rows, out = values.data()] {
    std::int64_t value = first;
    for (std::size_t row = 0; row < rows; ++row, value += step) out[row] = value;
  });
  return values;
}

// A reading is the number of rows that were due.
class Generate final : public Stateful<Generate, Source> {
 public:
  static OperatorSpec spec() {
    return {.type = "generate",
            .help = "Puts out numbered rows: `timestamp`, and `i` = 0, 1, 2 and so on.",
            .role = Role::kSource,
            .params = {{.name = "count",
                        .kind = ParamKind::kInteger,
                        .help = "How many rows. Without it, it never ends.",
                        .unit = "rows",
                        .min = 0},
                       {.name = "rate",
                        .kind = ParamKind::kNumber,
                        .help = "How fast. Without it, as fast as the rows are taken.",
                        .unit = "rows/s",
                        .min = 1e-6},
                       {.name = "step",
                        .kind = ParamKind::kDuration,
                        .help = "Event time from one row to the next, starting in 1970.",
                        .initial = "1ms",
                        .min = 0}},
            .tunable = {"count", "rate"},
            .examples = [] {
              return std::vector<Example>{{.with = {{"count", "9000"}}},
                                          {.with = {{"count", "50"}, {"rate", "3"}, {"step", "1m"}}}};
            }};
  }

  explicit Generate(const Params& params)
      : count_(params.has("count") ? params.integer("count") : kEndless),
        rate_(params.has("rate") ? std::optional(params.number("rate")) : std::nullopt),
        step_(params.duration("step")),
        most_(step_ > 0us ? Duration::max() / step_ : kEndless) {
    if (params.has("count") && count_ > most_) {
      throw UsageError(
          {.key = "count", .cause = "the last timestamp would be out of range", .fix = "Use a smaller step."});
    }
  }

  std::optional<Schema> describe(const InputSchemas& /*inputs*/) const override { return schema_; }

  Poll poll(Instant now) override {
    std::int64_t rows = std::clamp<std::int64_t>(count_ - next_, 0, kBatchRows);
    if (rate_ && rows > 0) {
      const Duration due(std::llround(static_cast<double>(next_) * kMicrosPerSecond / *rate_));
      const Duration reached = pacer_.reached(now, due);
      if (reached < due) return {.again_at = pacer_.due_at(due)};
      const double last_due = std::floor(static_cast<double>(reached.count()) * *rate_ / kMicrosPerSecond);
      rows = std::llround(std::clamp(last_due + 1 - static_cast<double>(next_), 1.0, static_cast<double>(rows)));
    }
    return {.reading = encode(static_cast<std::uint16_t>(rows))};
  }

  void on_reading(std::string_view reading, Context& context) override {
    const auto rows = decode<std::uint16_t>(reading);
    if (rows > most_ - next_) throw Error("the timestamps have run out of range", "Use a smaller step, or a count.");
    context.emit(Batch(schema_, {Column::of_timestamps(sequence(next_ * step_.count(), step_.count(), rows)),
                                 Column::of_ints(sequence(next_, 1, rows))}));
    next_ += rows;
    context.advance_watermark(Timestamp(next_ * step_));
    if (next_ >= count_) context.finish();
  }

  void serialize(auto& archive, unsigned /*version*/) { archive & next_; }

 private:
  Schema schema_{{{std::string(kTimestampColumn), Type::kTimestamp}, {"i", Type::kInt}}};
  std::int64_t count_;
  std::optional<double> rate_;
  Duration step_;
  std::int64_t most_;  // The rows whose timestamps fit.
  Pacer pacer_{1};

  std::int64_t next_ = 0;
};

}  // namespace

void add_generate(Registry& registry) { registry.add<Generate>(); }

}  // namespace bennu::stream

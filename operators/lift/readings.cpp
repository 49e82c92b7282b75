#include <algorithm>

#include "operators/api/pacer.hpp"
#include "operators/expr/expression.hpp"
#include "operators/io/read_options.hpp"
#include "operators/io/specs.hpp"
#include "operators/lift/operators.hpp"

// lift.readings: a sensor's file, or else readings that are made up.
namespace bennu::lift {
namespace {

// How much of its distance from zero `walk` keeps at each row, and the step that gives it a deviation of 1.
constexpr double kWalkMemory = 0.995;
constexpr double kWalkStep = 0.0999;

// Nearly normal, without the maths library, whose last bits differ between devices.
double noise(Random& random) {
  double sum = -6;
  for (int part = 0; part < 12; ++part) sum += random.fraction();
  return sum;
}

// A reading is the number of rows that were due.
class MadeUp final : public Stateful<MadeUp, Source> {
 public:
  explicit MadeUp(const Params& params)
      : rows_(params.integer("rows")),
        every_(params.duration("every")),
        seed_(params.integer("seed")),
        pacer_(params.number("speed")) {
    for (const auto& [name, text] : params.named_texts("made_up")) {
      columns_.emplace_back(name, expr::Expression("made_up", text));
      randoms_.emplace_back(stable_hash(encode(std::pair(seed_, name))));
      walks_.push_back(noise(randoms_.back()));
    }
    if (rows_ > Duration::max() / every_)
      throw UsageError(Problem{.key = "rows", .cause = "the last time is out of range"});
  }

  std::optional<Schema> describe(const InputSchemas& /*inputs*/) const override {
    Schema schema({{std::string(kTimestampColumn), Type::kTimestamp}});
    for (const auto& [name, expression] : columns_) {
      Schema known = schema.with({"i", Type::kInt}).with({"seed", Type::kInt});
      schema =
          schema.with({name, expression.check(known.with({"noise", Type::kDouble}).with({"walk", Type::kDouble}))});
    }
    return schema;
  }

  Poll poll(Instant now) override {
    const Duration due = next_ * every_;
    const Duration reached = pacer_.reached(now, due);
    if (reached < due && next_ < rows_) return {.again_at = pacer_.due_at(due)};
    return {.reading = encode(std::min({rows_ - next_, (reached - due) / every_, kMostRowsAtOnce - 1}) + 1)};
  }

  void on_reading(std::string_view reading, Context& context) override {
    const auto count =
        static_cast<std::size_t>(std::clamp<std::int64_t>(decode<std::int64_t>(reading), 0, rows_ - next_));
    Buffer<std::int64_t> numbers;
    Buffer<std::int64_t> times;
    for (std::size_t row = 0; row < count; ++row, ++next_) {
      numbers.push_back(next_);
      times.push_back((next_ * every_).count());
    }
    if (count > 0) context.emit(rows_for(Column::of_ints(std::move(numbers)), Column::of_timestamps(std::move(times))));
    context.advance_watermark(Timestamp(next_ * every_));
    if (next_ == rows_) context.finish();
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(next_, randoms_, walks_); }

 private:
  static constexpr std::int64_t kMostRowsAtOnce = kBatchRows;

  Batch rows_for(const Column& numbers, const Column& times) {
    Batch rows = Batch().with(std::string(kTimestampColumn), times);
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      Buffer<double> noises;
      Buffer<double> walks;
      for (std::size_t row = 0; row < numbers.rows(); ++row) {
        noises.push_back(noise(randoms_[column]));
        walks.push_back(walks_[column] = kWalkMemory * walks_[column] + kWalkStep * noise(randoms_[column]));
      }
      const Batch known = rows.with("i", numbers)
                              .with("seed", Column::repeated(seed_, numbers.rows()))
                              .with("noise", Column::of_doubles(std::move(noises)))
                              .with("walk", Column::of_doubles(std::move(walks)));
      rows = rows.with(columns_[column].first, columns_[column].second.evaluate(known).values);
    }
    return rows;
  }

  std::int64_t rows_;
  Duration every_;
  std::int64_t seed_;
  Pacer pacer_;
  std::vector<std::pair<std::string, expr::Expression>> columns_;

  std::int64_t next_ = 0;
  std::vector<Random> randoms_;
  std::vector<double> walks_;
};

std::unique_ptr<Operator> create(const Params& params) {
  if (params.has("path") && !params.text("path").empty()) return file_read_spec().create(params);
  if (!params.has("made_up")) throw UsageError("it has nothing to read", "Give it `path` or `made_up`.");
  auto made_up = std::make_unique<MadeUp>(params);
  made_up->describe({});
  return made_up;
}

}  // namespace

void add_readings(Registry& registry) {
  using enum ParamKind;
  std::vector<ParamSpec> params = {
      {.name = "made_up",
       .kind = kExpressions,
       .help = "Without a file: the columns, as expressions over `i`, `seed`, `noise`, `walk` and those before."},
      {.name = "rows", .kind = kInteger, .help = "How many are made up.", .initial = "1000", .min = 0},
      {.name = "every", .kind = kDuration, .help = "Their event time, from 1970.", .initial = "1s", .min = 1e-6},
      {.name = "seed", .kind = kInteger, .help = "The same seed gives the same rows.", .initial = "0"}};
  for (ParamSpec& param : ReadOptions::declared()) {
    param.required = false;
    params.push_back(std::move(param));
  }
  registry.add({.type = "lift.readings",
                .help = "Reads `path` as file.read does. Without one, it makes readings up.",
                .role = Role::kSource,
                .params = std::move(params),
                .local = true,
                .examples =
                    [] {
                      const NamedTexts columns = {{"a", "20 + walk + noise / 10"}, {"b", "a * i + seed"}};
                      return std::vector<Example>{
                          {.with = {{"made_up", columns}, {"rows", "40"}, {"speed", "30"}}},
                          {.with = {{"path", "a.csv"}}, .files = {{"a.csv", "timestamp,a\n2024-03-01,1\n"}}}};
                    },
                .create = create});
}

}  // namespace bennu::lift

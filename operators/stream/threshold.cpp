#include <cmath>
#include <limits>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "operators/api/keyed_state.hpp"
#include "operators/expr/expression.hpp"
#include "operators/stream/held_rows.hpp"
#include "operators/stream/keys.hpp"
#include "operators/stream/operators.hpp"

namespace bennu::stream {
namespace {

// The numbers are stored.
enum class Level : std::uint8_t { kNormal = 0, kHigh = 1, kLow = 2 };

std::string_view name_of(Level level) {
  if (level == Level::kNormal) return "normal";
  return level == Level::kHigh ? "high" : "low";
}

struct Limits {
  static constexpr double kNone = std::numeric_limits<double>::infinity();

  double above;
  double below;
  double hysteresis;

  explicit Limits(const Params& params)
      : above(params.has("above") ? params.number("above") : kNone),
        below(params.has("below") ? params.number("below") : -kNone),
        hysteresis(params.number("hysteresis")) {
    if (!params.has("above") && !params.has("below"))
      throw UsageError("it has no limit", "Set `above`, `below` or both.");
    if (below > above) {
      throw UsageError({.key = "below",
                        .cause = "it is greater than `above`, so no value would be normal",
                        .fix = "`above` is the upper limit, and `below` the lower one."});
    }
  }

  Level after(Level before, double value) const {
    if (value > above) return Level::kHigh;
    if (value < below) return Level::kLow;
    const bool stays = before == Level::kHigh ? value > above - hysteresis : value < below + hysteresis;
    return stays ? before : Level::kNormal;
  }
};

class Threshold final : public InTimeOrder<Threshold> {
 public:
  static OperatorSpec spec() {
    using enum ParamKind;
    return {.type = "threshold",
            .help = "Passes the rows at which a value leaves its limits or returns, marked high, low or normal.",
            .params = {{.name = "value", .kind = kExpression, .help = "The number to watch.", .required = true},
                       {.name = "above", .kind = kNumber, .help = "A value above this is high."},
                       {.name = "below", .kind = kNumber, .help = "A value below this is low."},
                       {.name = "hysteresis",
                        .kind = kNumber,
                        .help = "How far inside the limit a value must come to be normal again.",
                        .initial = "0",
                        .min = 0},
                       {.name = "emit",
                        .kind = kChoice,
                        .help = "Which rows pass: those that change the state, or all.",
                        .initial = "changes",
                        .choices = {"changes", "all"}},
                       {.name = "into", .kind = kColumn, .help = "The column for the state.", .initial = "state"},
                       Keys::by_param(),
                       Keys::max_keys_param(),
                       HeldRows::max_rows_param()},
            .key_param = "by",
            .uses_watermarks = true,
            .tunable = {"value", "above", "below", "hysteresis", "emit", "into", "max_keys", "max_rows"},
            .rescales = true,
            .examples = [] {
              const std::map<std::string, Batch> inputs = {{std::string(kInPort), example_readings()}};
              return std::vector<Example>{
                  {.with = {{"value", "temp"}, {"above", "80"}, {"below", "9"}, {"hysteresis", "20"}, {"by", "sensor"}},
                   .inputs = inputs},
                  {.with = {{"value", "n * 2"}, {"above", "99"}, {"emit", "all"}, {"by", "zone"}, {"max_keys", "2"}},
                   .inputs = inputs}};
            }};
  }

  explicit Threshold(const Params& params)
      : InTimeOrder(params),
        keys_(params),
        value_("value", params.text("value"), Type::kDouble),
        limits_(params),
        emits_all_(params.text("emit") == "all"),
        into_(params.text("into")) {
    if (into_ == kTimestampColumn || contains(keys_.by(), into_)) throw UsageError(name_is_taken());
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    const std::optional<Schema> input = keys_.check(inputs);
    if (!input) return std::nullopt;
    value_.check(*input);
    if (input->find(into_)) throw UsageError(name_is_taken());
    return input->with({into_, Type::kText});
  }

  void absorb(Operator& earlier, KeyGroupSet groups) override {
    auto& other = dynamic_cast<Threshold&>(earlier);
    held().absorb(other.held(), keys_.by(), groups);
    outside_.absorb(other.outside_);
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(held()); }

 private:
  PartedState* keyed_state() override { return &outside_; }

  Problem name_is_taken() const {
    return {.key = "into", .cause = "the name " + in_quotes(into_) + " is taken", .fix = "Set `into` to another."};
  }

  void take(const Batch& rows, Context& context) override {
    auto [values, faults] = value_.evaluate(rows, context);
    KeyReader keys = keys_.read(rows, context);
    Selection passing;
    ColumnBuilder states(Type::kText);
    for (std::uint32_t row = 0; row < rows.rows(); ++row) {
      if (faults.at(row) != nullptr) continue;
      const std::string_view key = keys.key(row);
      const Level* known = outside_.find(key);
      const Level before = known != nullptr ? *known : Level::kNormal;
      const bool has_value = values.has(row) && !std::isnan(values.doubles()[row]);
      const Level level = has_value ? limits_.after(before, values.doubles()[row]) : before;
      if (level != before && !change(key, before, level)) {
        faults.add(rows.rows(), row, keys_.too_many());
      } else if (level != before || emits_all_) {
        passing.push_back(row);
        states.add_text(name_of(level));
      }
    }
    context.emit(rows.select(passing).with(into_, states.finish()));
    faults.reject(rows, context);
  }

  // False if there is no room for the key.
  bool change(std::string_view key, Level from, Level to) {
    if (from == Level::kNormal && outside_.size() >= keys_.most()) return false;
    if (to == Level::kNormal) {
      outside_.erase(key);
    } else {
      outside_[key] = to;
    }
    return true;
  }

  Keys keys_;
  expr::Expression value_;
  Limits limits_;
  bool emits_all_;
  std::string into_;
  KeyedState<Level> outside_;  // A key that is normal takes no room.
};

}  // namespace

void add_threshold(Registry& registry) { registry.add<Threshold>(); }

}  // namespace bennu::stream

#include <algorithm>

#include "operators/api/keyed_state.hpp"
#include "operators/mining/columns.hpp"
#include "operators/mining/operators.hpp"
#include "operators/stream/held_rows.hpp"
#include "operators/stream/keys.hpp"
#include "operators/stream/operators.hpp"

namespace bennu::mining {
namespace {

constexpr std::int64_t kWarmUp = 30;
constexpr std::int64_t kLongestSeason = 100'000;

struct Burst {
  double expected = 0;
  double degree = 0;
};

// One key's forecast. processes/planner/mote_runtime.cpp has the same steps in C, in the same order.
class Forecast {
 public:
  std::optional<Burst> take(double value, const BurstRule& rule) {
    if (started_ < std::max<std::int64_t>(rule.season, 1)) {
      start(value, rule);
      return std::nullopt;
    }
    double none = 0;
    double& seasonal = shape_.empty() ? none : shape_[static_cast<std::size_t>(phase_++ % shape_.size())];
    const double expected = level_ + trend_ + seasonal;
    const double miss = value - expected;
    const double square = miss * miss;
    const double limit = rule.sigmas * rule.sigmas * spread_;
    const bool is_far = compared_ >= rule.warm_up && square > limit;
    far_in_a_row_ = is_far ? std::min(far_in_a_row_ + 1, rule.window) : 0;
    if (!is_far || rule.learns_bursts || far_in_a_row_ == rule.window) {
      compared_ = std::min(compared_ + 1, rule.window);
      spread_ += (square - spread_) / static_cast<double>(compared_);
      // A lone spike must not drag the forecast along, or the values after it would look like bursts.
      const double lesson = far_in_a_row_ == 1 ? 0 : miss;
      level_ += trend_ + (rule.alpha * lesson);
      trend_ += rule.alpha * rule.beta * lesson;
      seasonal += rule.gamma * (1 - rule.alpha) * lesson;
    }
    if (!is_far || !(miss > 0 ? rule.upwards : rule.downwards)) return std::nullopt;
    return Burst{expected, square / (square + limit)};
  }

  void serialize(auto& archive, unsigned /*version*/) {
    archive(started_, compared_, far_in_a_row_, phase_, level_, trend_, spread_, shape_);
  }

 private:
  // The first season gives the level and the shape.
  void start(double value, const BurstRule& rule) {
    level_ += (value - level_) / static_cast<double>(++started_);
    if (rule.season == 0) return;
    shape_.push_back(value);
    if (started_ < rule.season) return;
    for (double& part : shape_) part -= level_;
  }

  std::int64_t started_ = 0;
  std::int64_t compared_ = 0;
  std::int64_t far_in_a_row_ = 0;
  std::uint64_t phase_ = 0;
  double level_ = 0;
  double trend_ = 0;
  double spread_ = 0;  // The mean square of the forecast's recent errors.
  std::vector<double> shape_;
};

ParamSpec share_param(std::string_view name, std::string_view help, std::string_view initial) {
  return {.name = name, .kind = ParamKind::kNumber, .help = help, .initial = initial, .min = 0, .max = 1};
}

class Bursts final : public stream::InTimeOrder<Bursts> {
 public:
  static OperatorSpec spec() {
    using enum ParamKind;
    return {
        .type = "mining.bursts",
        .help = "Passes the rows whose value is far from its forecast, with `expected` and a `degree` from 0.5 to 1.",
        .params = {{.name = "of", .kind = kColumn, .help = "The column to watch.", .required = true},
                   stream::Keys::by_param(),
                   {.name = "method",
                    .kind = kChoice,
                    .help = "The forecast follows level and trend, or also a season.",
                    .initial = "holt",
                    .choices = {"holt", "holt-winters"}},
                   {.name = "window",
                    .kind = kInteger,
                    .help = "Over how many the forecast's usual error is averaged.",
                    .unit = "rows",
                    .initial = "1000",
                    .min = 2,
                    .max = 1e9},
                   {.name = "season",
                    .kind = kInteger,
                    .help = "For holt-winters: after how many the pattern repeats; `window` if absent.",
                    .unit = "rows",
                    .min = 2,
                    .max = kLongestSeason},
                   {.name = "sigmas",
                    .kind = kNumber,
                    .help = "A burst misses the forecast by more than this many usual errors.",
                    .initial = "5",
                    .min = 0,
                    .max = 1000},
                   {.name = "direction",
                    .kind = kChoice,
                    .help = "Which way a burst goes.",
                    .initial = "both",
                    .choices = {"both", "up", "down"}},
                   {.name = "learn_bursts",
                    .kind = kFlag,
                    .help = "Bursts widen the threshold, so what keeps recurring stops being one.",
                    .initial = "true"},
                   share_param("alpha", "How fast the level follows.", "0.1"),
                   share_param("beta", "How fast the trend follows.", "0.01"),
                   share_param("gamma", "How fast the season follows.", "0.1"),
                   stream::Keys::max_keys_param(),
                   stream::HeldRows::max_rows_param()},
        .key_param = "by",
        .uses_watermarks = true,
        .tunable = {"sigmas", "direction", "learn_bursts", "alpha", "beta", "gamma", "max_keys", "max_rows"},
        .rescales = true,
        .examples = [] {
          std::vector<Example> all(2, {.with = {{"of", "temp"}, {"by", "zone"}, {"window", "9"}, {"sigmas", "1.2"}},
                                       .inputs = {{std::string(kInPort), stream::example_readings()}}});
          all.back().with.insert({{"method", "holt-winters"}, {"season", "4"}, {"learn_bursts", "false"}});
          return all;
        }};
  }

  explicit Bursts(const Params& params) : InTimeOrder(params), keys_(params), of_(params.text("of")), rule_(params) {}

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    const std::optional<Schema> input = keys_.check(inputs);
    if (!input) return std::nullopt;
    check_numbers("of", of_, *input);
    return input->with({std::string(kExpectedColumn), Type::kDouble}).with({std::string(kDegreeColumn), Type::kDouble});
  }

  void absorb(Operator& earlier, KeyGroupSet groups) override {
    auto& other = dynamic_cast<Bursts&>(earlier);
    held().absorb(other.held(), keys_.by(), groups);
    forecasts_.absorb(other.forecasts_);
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(held()); }

 private:
  PartedState* keyed_state() override { return &forecasts_; }

  void take(const Batch& rows, Context& context) override {
    static const std::string kUnfit = "its value is no number, or beyond 1e17";
    const Column* values = column_for("of", of_, rows, context);
    KeyReader keys = keys_.read(rows, context);
    expr::Faults faults;
    Selection bursts;
    Buffer<double> expected;
    Buffer<double> degrees;
    for (std::uint32_t row = 0; values != nullptr && row < rows.rows(); ++row) {
      const std::optional<double> value = number_at(values, row);
      if (!value && (!values->has(row) || values->type() == Type::kDouble)) continue;
      const std::string_view key = keys.key(row);
      if (!value || std::abs(*value) > BurstRule::kLargestValue) {
        faults.add(rows.rows(), row, kUnfit);
      } else if (forecasts_.size() >= keys_.most() && forecasts_.find(key) == nullptr) {
        faults.add(rows.rows(), row, keys_.too_many());
      } else if (const std::optional<Burst> burst = forecasts_[key].take(*value, rule_)) {
        bursts.push_back(row);
        expected.push_back(burst->expected);
        degrees.push_back(burst->degree);
      }
    }
    context.emit(rows.select(bursts)
                     .with(std::string(kExpectedColumn), Column::of_doubles(std::move(expected)))
                     .with(std::string(kDegreeColumn), Column::of_doubles(std::move(degrees))));
    faults.reject(rows, context);
  }

  stream::Keys keys_;
  std::string of_;
  BurstRule rule_;
  KeyedState<Forecast> forecasts_;
};

}  // namespace

BurstRule::BurstRule(const Params& params)
    : window(params.integer("window")),
      warm_up(std::min(window, kWarmUp)),
      season(params.text("method") == "holt" ? 0 : params.integer(params.has("season") ? "season" : "window")),
      alpha(params.number("alpha")),
      beta(params.number("beta")),
      gamma(params.number("gamma")),
      sigmas(params.number("sigmas")),
      upwards(params.text("direction") != "down"),
      downwards(params.text("direction") != "up"),
      learns_bursts(params.flag("learn_bursts")) {
  if (season > kLongestSeason) {
    throw UsageError(Problem{.key = "season", .cause = "`window` is too long to stand for it", .fix = "Set `season`."});
  }
  if (season == 0 && params.has("season")) {
    throw UsageError(Problem{.key = "season", .cause = "Holt's method has none", .fix = "Use holt-winters."});
  }
}

void add_bursts(Registry& registry) { registry.add<Bursts>(); }

}  // namespace bennu::mining

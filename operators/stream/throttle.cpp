#include "operators/stream/expiring_state.hpp"
#include "operators/stream/held_rows.hpp"
#include "operators/stream/keys.hpp"
#include "operators/stream/operators.hpp"

namespace bennu::stream {
namespace {

class Throttle final : public InTimeOrder<Throttle> {
 public:
  static OperatorSpec spec() {
    return {.type = "throttle",
            .help = "Passes at most so many rows of a key in any span of event time, and drops the others.",
            .params = {span_param("every", "The span.", true),
                       {.name = "limit",
                        .kind = ParamKind::kInteger,
                        .help = "How many rows pass in it.",
                        .unit = "rows",
                        .initial = "1",
                        .min = 1,
                        .max = 10'000},
                       Keys::by_param(),
                       Keys::max_keys_param(),
                       HeldRows::max_rows_param()},
            .key_param = "by",
            .uses_watermarks = true,
            .tunable = {"every", "limit", "max_keys", "max_rows"},
            .rescales = true,
            .examples = [] {
              const std::map<std::string, Batch> inputs = {{std::string(kInPort), example_readings()}};
              return std::vector<Example>{
                  {.with = {{"every", "1s"}}, .inputs = inputs},
                  {.with = {{"every", "3s"}, {"limit", "2"}, {"by", "sensor"}, {"max_keys", "3"}}, .inputs = inputs}};
            }};
  }

  explicit Throttle(const Params& params)
      : InTimeOrder(params),
        keys_(params),
        every_(params.duration("every")),
        limit_(static_cast<std::size_t>(params.integer("limit"))) {}

  std::optional<Schema> describe(const InputSchemas& inputs) const override { return keys_.check(inputs); }

  void absorb(Operator& earlier, KeyGroupSet groups) override {
    auto& other = dynamic_cast<Throttle&>(earlier);
    held().absorb(other.held(), keys_.by(), groups);
    passed_.absorb(other.passed_);
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(held()); }

 private:
  using Passes = std::vector<Timestamp>;  // Of a key's last `limit_` rows that passed.

  PartedState* keyed_state() override { return &passed_; }

  void take(const Batch& rows, Context& context) override {
    KeyReader keys = keys_.read(rows, context);
    const Times times(rows);
    Selection passing;
    expr::Faults faults;
    for (std::uint32_t row = 0; row < rows.rows(); ++row) {
      passed_.forget_before(times[row]);
      const std::string_view key = keys.key(row);
      const Passes* before = passed_.find(key);
      if (before == nullptr && passed_.size() >= keys_.most()) {
        faults.add(rows.rows(), row, keys_.too_many());
      } else if (before == nullptr || before->size() < limit_ ||
                 (*before)[before->size() - limit_] <= times[row] - every_) {
        Passes& passes = passed_.renew(key, times[row] + every_ - 1us);
        while (passes.size() >= limit_) passes.erase(passes.begin());  // A live update may have lowered it.
        passes.push_back(times[row]);
        passing.push_back(row);
      }
    }
    context.emit(rows.select(passing));
    faults.reject(rows, context);
  }

  void reach(Timestamp time, Context& /*context*/) override { passed_.forget_before(time); }

  Keys keys_;
  Duration every_;
  std::size_t limit_;
  ExpiringState<Passes> passed_;
};

}  // namespace

void add_throttle(Registry& registry) { registry.add<Throttle>(); }

}  // namespace bennu::stream

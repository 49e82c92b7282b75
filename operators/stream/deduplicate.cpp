#include <fmt/core.h>

#include "operators/stream/expiring_state.hpp"
#include "operators/stream/held_rows.hpp"
#include "operators/stream/keys.hpp"
#include "operators/stream/operators.hpp"

namespace bennu::stream {
namespace {

class Deduplicate final : public InTimeOrder<Deduplicate> {
 public:
  static OperatorSpec spec() {
    ParamSpec max_keys = Keys::max_keys_param();
    max_keys.help = "How many keys an instance remembers. Beyond that it forgets the oldest early, and warns.";
    max_keys.initial = "1000000";
    return {.type = "deduplicate",
            .help = "Passes the first row of each key, and drops its repeats.",
            .params = {{.name = "by",
                        .kind = ParamKind::kColumns,
                        .help = "The columns that are equal in a row and its repeats.",
                        .required = true},
                       span_param("within", "How long after the row that passed another one is a repeat.", true),
                       max_keys,
                       HeldRows::max_rows_param()},
            .key_param = "by",
            .uses_watermarks = true,
            .tunable = {"within", "max_keys", "max_rows"},
            .rescales = true,
            .examples = [] {
              const std::map<std::string, Batch> inputs = {{std::string(kInPort), example_readings()}};
              return std::vector<Example>{
                  {.with = {{"by", Names{"sensor", "zone"}}, {"within", "2s"}}, .inputs = inputs},
                  {.with = {{"by", "sensor"}, {"within", "1h"}, {"max_keys", "2"}}, .inputs = inputs}};
            }};
  }

  explicit Deduplicate(const Params& params) : InTimeOrder(params), keys_(params), within_(params.duration("within")) {
    if (keys_.by().empty()) throw UsageError({.key = "by", .cause = "it names no column", .fix = "Name the row's id."});
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override { return keys_.check(inputs); }

  void absorb(Operator& earlier, KeyGroupSet groups) override {
    auto& other = dynamic_cast<Deduplicate&>(earlier);
    held().absorb(other.held(), keys_.by(), groups);
    seen_.absorb(other.seen_);
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(held()); }

 private:
  PartedState* keyed_state() override { return &seen_; }

  void take(const Batch& rows, Context& context) override {
    KeyReader keys = keys_.read(rows, context);
    const Times times(rows);
    Selection passing;
    bool forgot = false;
    for (std::uint32_t row = 0; row < rows.rows(); ++row) {
      seen_.forget_before(times[row]);
      // Nothing shows that a row without a key is a repeat.
      if (missing_in_key(keys, row) < keys_.by().size()) {
        const std::string_view key = keys.key(row);
        if (seen_.find(key) != nullptr) continue;
        if (seen_.size() >= keys_.most()) {
          seen_.take_first();
          forgot = true;
        }
        seen_.renew(key, times[row] + within_);
      }
      passing.push_back(row);
    }
    if (forgot)
      context.warn(fmt::format("{}, so the oldest are forgotten and their repeats may pass", keys_.too_many()));
    context.emit(passing.size() == rows.rows() ? rows : rows.select(passing));
  }

  void reach(Timestamp time, Context& /*context*/) override { seen_.forget_before(time); }

  Keys keys_;
  Duration within_;
  ExpiringState<std::monostate> seen_;
};

}  // namespace

void add_deduplicate(Registry& registry) { registry.add<Deduplicate>(); }

}  // namespace bennu::stream

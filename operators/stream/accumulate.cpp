#include <algorithm>

#include "operators/stream/aggregate_table.hpp"
#include "operators/stream/operators.hpp"

namespace bennu::stream {
namespace {

class Totals final : public PartedState {
 public:
  explicit Totals(const Aggregation& aggregation) : aggregation_(&aggregation), table_(aggregation) {}

  AggregateTable& table() { return table_; }

  void mark_all_changed() override { table_.mark_all_changed(); }

  StateParts save_changed() override {
    PartWriter parts(table_.take_changed());
    for (Slot slot = 0; slot < table_.keys().size(); ++slot) {
      const std::uint32_t group = table_.keys().group(slot);
      if (!parts.wants(group)) continue;
      Writer part = parts.to(group);
      table_.save(slot, part);
    }
    return parts.finish();
  }

  void load(const StateParts& parts) override {
    table_ = AggregateTable(*aggregation_);
    for (const auto& [group, part] : parts) {
      for (Reader reader(part); reader.bytes_left() > 0;) table_.load_key(reader);
    }
    table_.take_changed();
  }

 private:
  const Aggregation* aggregation_;
  AggregateTable table_;
};

class Accumulate final : public Stateful<Accumulate> {
 public:
  static OperatorSpec spec() {
    return {.type = "accumulate",
            .help = "Adds to each row aggregates over all rows of its key so far, in the order of their arrival.",
            .params = Aggregation::params({}),
            .key_param = "by",
            .tunable = {"max_keys"},
            .rescales = true,
            .examples = [] {
              const std::map<std::string, Batch> inputs = {{std::string(kInPort), example_readings()}};
              return std::vector<Example>{
                  {.with = {{"by", Names{"sensor", "zone"}}, {"compute", example_aggregates()}}, .inputs = inputs},
                  {.with = {{"by", "zone"}, {"max_keys", "3"}, {"compute", NamedTexts{{"rise", "temp - first(temp)"}}}},
                   .inputs = inputs}};
            }};
  }

  explicit Accumulate(const Params& params) : aggregation_(params), totals_(aggregation_) {}

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    const auto input = inputs.find(kInPort);
    if (input == inputs.end()) return std::nullopt;
    aggregation_.describe_keys(input->second);
    return aggregation_.describe(input->second, input->second);
  }

  void on_batch(const Batch& rows, Context& context) override {
    Aggregation::Input input = aggregation_.read(rows, context);
    if (input.retyped) totals_.table().retype(aggregation_);
    std::vector<ColumnBuilder> results = aggregation_.builders();
    KeyReader keys(rows, aggregation_.by());
    Selection slots(rows.rows());
    for_sound_ranges(input.faults, rows.rows(), [&](std::size_t first, std::size_t end) {
      while (first < end) {
        const auto wanted = std::span(slots).first(end - first);
        const std::size_t found = totals_.table().touch_rows(keys, first, wanted, aggregation_.max_keys());
        add({first, wanted.first(found)}, rows.rows(), input, results);
        first += found;
        if (first < end) input.faults.add(rows.rows(), first++, aggregation_.too_many_keys());
      }
    });
    put_out(rows, results, input.faults, context);
  }

  void absorb(Operator& earlier, KeyGroupSet /*groups*/) override {
    auto& other = dynamic_cast<Accumulate&>(earlier);
    aggregation_.absorb(other.aggregation_);
    totals_.table().absorb(other.totals_.table(), aggregation_);
  }

  void serialize(auto& archive, unsigned /*version*/) { archive & aggregation_; }

 private:
  PartedState* keyed_state() override { return &totals_; }

  // A row that would make one sum overflow is left out of all aggregates.
  void add(Run rest, std::size_t rows, Aggregation::Input& input, std::vector<ColumnBuilder>& results) {
    const AggregateTable& table = totals_.table();
    while (!rest.slots.empty()) {
      Run safe = rest;
      for (std::size_t index = 0; index < results.size() && !safe.slots.empty(); ++index) {
        safe.slots = safe.slots.first(table[index].rows_that_fit(input.arguments[index], safe));
        if (safe.slots.empty()) input.faults.add(rows, rest.first, aggregation_.overflow(index));
      }
      for (std::size_t index = 0; index < results.size(); ++index) {
        table[index].add_running(input.arguments[index], safe, results[index]);
      }
      const std::size_t done = std::max<std::size_t>(safe.slots.size(), 1);
      rest = {rest.first + done, rest.slots.subspan(done)};
    }
  }

  // `results` has a row for each row that has no fault so far.
  void put_out(const Batch& rows, std::vector<ColumnBuilder>& results, expr::Faults& faults, Context& context) {
    const Batch counted = faults.without_faulty(rows);
    expr::Faults output_faults;
    if (!counted.empty()) {
      const Batch computed = aggregation_.compute(counted, results, output_faults, context);
      context.emit(output_faults.without_faulty(computed));
    }
    if (output_faults.any()) {
      const Selection origins = faults.sound_rows(rows.rows());
      for (std::size_t row = 0; row < origins.size(); ++row) {
        if (const std::string* reason = output_faults.at(row)) faults.add(rows.rows(), origins[row], *reason);
      }
    }
    faults.reject(rows, context);
  }

  Aggregation aggregation_;
  Totals totals_;
};

}  // namespace

void add_accumulate(Registry& registry) { registry.add<Accumulate>(); }

}  // namespace bennu::stream

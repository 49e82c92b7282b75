#include <array>

#include "base/containers.hpp"
#include "base/units.hpp"
#include "operators/api/harness.hpp"
#include "operators/api/keyed_state.hpp"
#include "operators/io/specs.hpp"
#include "operators/stream/kept_columns.hpp"
#include "operators/stream/matching.hpp"
#include "operators/stream/operators.hpp"

namespace bennu::stream {
namespace {

constexpr std::string_view kPrefix = "table_";
constexpr std::uint64_t kMostTableBytes = 256 * kMiB;

// The parameters that are handed to file.read, by their names here and there.
using Passed = std::pair<std::string_view, std::string_view>;
constexpr auto kPassed = std::to_array<Passed>({{"path", "path"},
                                                {"types", "columns"},
                                                {"names", "names"},
                                                {"header", "header"},
                                                {"skip", "skip"},
                                                {"separator", "separator"},
                                                {"decimal", "decimal"}});

std::vector<ParamSpec> reading_params() {
  const OperatorSpec reader = file_read_spec();
  std::vector<ParamSpec> params;
  for (const auto& [here, there] : kPassed) {
    const auto param = std::ranges::find(reader.params, there, &ParamSpec::name);
    invariant(param != reader.params.end(), "file.read has the parameters that lookup hands to it");
    params.emplace_back(*param).name = here;
  }
  params.front().help = "The table: a file or a glob, as for file.read.";
  return params;
}

// A table needs no times, so its rows are given some.
Settings reading_settings(const Params& params) {
  Settings settings = {{"step", "1us"}};
  for (const auto& [here, there] : kPassed) {
    if (!params.has(here)) continue;
    Setting& setting = settings[std::string(there)];
    if (here == "types") {
      setting = params.named_texts(here);
    } else if (here == "names") {
      setting = params.names(here);
    } else {
      setting = params.text(here);
    }
  }
  return settings;
}

// Makes file.read's complaints name the parameters as they are called here.
auto as_lookup(const auto& read) {
  try {
    return read();
  } catch (const UsageError& error) {
    Problem problem = error.problem();
    if (problem.key == "columns") problem.key = "types";
    throw UsageError(std::move(problem));
  }
}

// The table is read once, into the state: every replay, on any node, sees the same one.
class Lookup final : public Stateful<Lookup> {
 public:
  static OperatorSpec spec() {
    std::vector<ParamSpec> params = reading_params();
    ParamSpec max_keys = Keys::max_keys_param();
    max_keys.help = "How many rows the table may have.";
    max_keys.initial = "1000000";
    params.insert(
        params.begin() + 1,
        {{.name = "by",
          .kind = ParamKind::kColumns,
          .help = "The key columns, of the rows and the table.",
          .required = true},
         kind_param("left"),
         {.name = "columns", .kind = ParamKind::kColumns, .help = "The table's columns to add; all if absent."},
         max_keys});
    return {.type = "lookup",
            .help = "Adds to each row the columns of the row with the same key in a table.",
            .params = std::move(params),
            .key_param = "by",
            .tunable = {"kind"},
            .rescales = true,
            .examples = [] {
              Example example{.with = {{"path", "rooms.csv"}, {"by", "sensor"}},
                              .files = {{"rooms.csv", "sensor;room;temp\ns0;hall;20,5\ns2;;19\ns9;attic;12\n"}},
                              .inputs = {{std::string(kInPort), example_readings()}}};
              std::vector<Example> examples = {example, example};
              examples.back().with.insert({{"kind", "inner"}, {"columns", "room"}});
              return examples;
            }};
  }

  explicit Lookup(const Params& params)
      : keys_(params),
        reading_(reading_settings(params)),
        path_(params.text("path")),
        keeps_unmatched_(params.text("kind") == "left"),
        wanted_(params.names("columns")),
        columns_(no_columns()) {
    if (keys_.by().empty()) throw UsageError({.key = "by", .cause = "it names no column", .fix = "Name the key."});
    unopened_ = as_lookup([&] {
      const OperatorSpec reader = file_read_spec();
      return reader.create(Params(reader.params, reading_));
    });
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    const std::optional<Schema> input = keys_.check(inputs);
    const std::optional<Schema> table = as_lookup([&] { return unopened_->describe({}); });
    if (!table) return std::nullopt;
    const KeptColumns columns = columns_of(*table);
    if (!input) return std::nullopt;
    check_matchable(keys_.by(), *input, *table);
    return columns.beside(*input, kPrefix);
  }

  void begin(Beginning /*why*/) override {
    Harness reader = as_lookup([&] { return Harness(file_read_spec(), reading_); });
    if (const std::optional<Schema> table = reader.op().describe({})) columns_ = columns_of(*table);
    std::uint64_t bytes = 0;
    while (reader.poll()) {
      if (const std::vector<Value> reasons = reader.column(kReasonColumn, kRejectedPort); !reasons.empty()) {
        throw table_error(to_text(reasons.front()), "Mend that row of the table.");
      }
      for (const Batch& rows : reader.batches()) {
        bytes += rows.byte_size();
        if (bytes > kMostTableBytes) {
          throw table_error("the table is larger than " + format_size(kMostTableBytes), "Use a join with `as_of`.");
        }
        add_to_table(rows);
      }
      warnings_.insert(warnings_.end(), reader.warnings().begin(), reader.warnings().end());
      reader.clear();
    }
  }

  void on_batch(const Batch& rows, Context& context) override {
    for (const std::string& warning : std::exchange(warnings_, {})) context.warn(warning);
    KeyReader keys = keys_.read(rows, context);
    key_types_.watch(keys, keys_.by(), &context);
    Selection passing;
    std::vector<const KeptRow*> found;
    for (std::uint32_t row = 0; row < rows.rows(); ++row) {
      const KeptRow* entry = table_.find(keys.key(row));
      if (entry == nullptr && !keeps_unmatched_) continue;
      passing.push_back(row);
      found.push_back(entry);
    }
    context.emit(columns_.beside(keeps_unmatched_ ? rows : rows.select(passing), found, kPrefix));
  }

  void absorb(Operator& earlier, KeyGroupSet /*groups*/) override {
    auto& other = dynamic_cast<Lookup&>(earlier);
    const auto place = columns_.absorb(other.columns_);
    table_.absorb(other.table_, [&place](const Bytes& /*key*/, KeptRow& row) { place(row); });
    key_types_ = other.key_types_;
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(columns_, key_types_, warnings_); }

 private:
  PartedState* keyed_state() override { return &table_; }

  static UsageError table_error(std::string cause, std::string fix) {
    return UsageError({.key = "path", .cause = std::move(cause), .fix = std::move(fix)});
  }

  KeptColumns no_columns() const {
    Names unwanted = keys_.by();
    unwanted.emplace_back(kTimestampColumn);
    return {wanted_, std::move(unwanted)};
  }

  KeptColumns columns_of(const Schema& as_read) const {
    std::vector<Field> fields = as_read.fields();
    std::erase_if(fields, [](const Field& field) { return field.name == kTimestampColumn; });
    const Schema table(std::move(fields));
    for (const std::string& name : keys_.by()) {
      if (table.find(name)) continue;
      throw UsageError(
          {.key = "by", .cause = "the table has no column " + in_quotes(name), .fix = suggest(name, table.names())});
    }
    KeptColumns columns = no_columns();
    columns.admit(table);
    return columns;
  }

  void add_to_table(const Batch& rows) {
    expr::Faults faults;
    columns_.admit(rows, faults);
    KeyReader keys(rows, keys_.by());
    key_types_.watch(keys, keys_.by(), nullptr);
    const std::vector<const Column*> columns = columns_.find_in(rows);
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      if (const std::string* reason = faults.at(row)) throw table_error(path_ + ": " + *reason, "Set `types`.");
      if (missing_in_key(keys, row) > 0) {
        const std::string warning = path_ + ": rows without a key match nothing";
        if (!contains(warnings_, warning)) warnings_.push_back(warning);
        continue;
      }
      KeptRow values = KeptColumns::row_of(columns, row);
      if (const KeptRow* known = table_.find(keys.key(row)); known != nullptr && *known != values) {
        throw table_error(fmt::format("{} has different rows for the key {}", path_, key_as_text(keys, row)),
                          "Remove one, or add a column to `by`.");
      }
      table_[keys.key(row)] = std::move(values);
      if (table_.size() > keys_.most()) throw table_error(path_ + ": " + keys_.too_many(), "Raise `max_keys`.");
    }
  }

  static std::string key_as_text(const KeyReader& keys, std::size_t row) {
    std::string text;
    for (const Column* column : keys.columns())
      text += (text.empty() ? "" : ", ") + in_quotes(to_text(column->value(row)));
    return text;
  }

  Keys keys_;
  Settings reading_;
  std::string path_;
  bool keeps_unmatched_;
  Names wanted_;
  std::unique_ptr<Operator> unopened_;  // A file.read that only describes the table.

  KeptColumns columns_;
  KeyTypes key_types_;
  Names warnings_;  // From reading, for the first step.
  KeyedState<KeptRow> table_;
};

}  // namespace

void add_lookup(Registry& registry) { registry.add<Lookup>(); }

}  // namespace bennu::stream

#include "operators/relation/relation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "operators/relation/groups.hpp"
#include "operators/relation/windows.hpp"
#include "operators/stream/accumulators.hpp"
#include "operators/stream/held_rows.hpp"
#include "operators/stream/keys.hpp"
#include "operators/stream/operators.hpp"

namespace bennu::relation {
namespace {

using expr::Expression;
using expr::Syntax;
using Bag = std::map<Row, std::int64_t, RowLess>;

void add_columns(const Syntax& syntax, Names& columns) {
  if (syntax.kind == Syntax::Kind::kColumn && !contains(columns, syntax.name)) columns.push_back(syntax.name);
  for (const Syntax& argument : syntax.arguments) add_columns(argument, columns);
}

// What the parameters ask for. Rows pass `where` and become `first`. If they are grouped, those are the keys and the
// aggregates' arguments, and the groups then pass `having` and become `second`.
struct Query {
  std::optional<Expression> where;
  Names keys;
  std::vector<expr::AggregateCall> calls;
  std::vector<Expression> first;
  std::optional<Expression> having;
  std::vector<Expression> second;
  Names outputs;

  explicit Query(const Params& params) {
    if (params.has("where")) where.emplace("where", params.text("where"), Type::kBool);
    for (const auto& [name, text] : params.named_texts("by")) {
      keys.push_back(name);
      first.emplace_back("by", text);
    }
    for (const auto& [name, text] : params.named_texts("compute")) {
      outputs.push_back(name);
      second.push_back(expr::split_aggregates("compute", text, calls));
    }
    if (params.has("having")) {
      const std::string& text = params.text("having");
      having.emplace("having", text, expr::split_aggregates("having", text, calls).syntax(), Type::kBool);
    }
    if (contains(outputs, kTimestampColumn) || contains(keys, kTimestampColumn)) {
      throw UsageError(Problem{.key = contains(keys, kTimestampColumn) ? "by" : "compute",
                               .cause = "the name \"timestamp\" is taken by the instant",
                               .fix = "Choose another."});
    }
    if (!is_grouped()) first.swap(second);
    for (const expr::AggregateCall& call : calls) first.push_back(call.argument.value_or(Expression("compute", "1")));
    if (having) check_grouped(*having, "having");
    for (const Expression& value : second) check_grouped(value, "compute");
  }

  bool is_grouped() const { return !keys.empty() || !calls.empty() || having; }

  void check_grouped(const Expression& value, const std::string& key) const {
    Names columns;
    add_columns(value.syntax(), columns);
    for (const std::string& name : columns) {
      if (contains(keys, name) || expr::is_aggregate_column(name)) continue;
      throw UsageError(Problem{.key = key,
                               .cause = in_quotes(name) + " has no single value in a group",
                               .fix = "Put it into an aggregate such as avg or last, or into \"by\"."});
    }
  }
};

// With several inputs, a column is named as in `readings.temp`.
std::string prefix_of(const std::string& input, std::size_t inputs) { return inputs > 1 ? input + '.' : ""; }

std::vector<Windows::Input> inputs_of(const Params& params, const Query& query) {
  const NamedTexts written = params.named_texts("windows");
  if (written.empty() || written.size() > kRelationPorts.size()) {
    throw UsageError(
        Problem{.key = "windows", .cause = fmt::format("it needs 1 to {} entries", kRelationPorts.size())});
  }
  Names used;
  if (query.where) add_columns(query.where->syntax(), used);
  for (const Expression& value : query.first) add_columns(value.syntax(), used);
  std::vector<Windows::Input> inputs;
  for (const auto& [name, text] : written) {
    try {
      inputs.push_back({.name = name, .window = WindowClause::parse(text)});
    } catch (const UsageError& error) {
      throw UsageError(Problem{.key = "windows", .cause = error.problem().cause, .fix = error.problem().fix});
    }
    Names& columns = inputs.back().columns;
    const std::string prefix = prefix_of(name, written.size());
    for (const std::string& column : used) {
      if (column.starts_with(prefix)) columns.push_back(column.substr(prefix.size()));
    }
    std::erase_if(used, [&](const std::string& column) { return column.starts_with(prefix); });
    for (const std::string& column : inputs.back().window.partition) {
      if (!contains(columns, column)) columns.push_back(column);
    }
  }
  if (!used.empty()) {
    throw UsageError(in_quotes(used.front()) + " does not say which input it is of",
                     fmt::format("Write it as in {}.{}.", inputs.front().name, used.front()));
  }
  return inputs;
}

void add_equalities(const Syntax& condition, const Names& columns, std::vector<Windows::Equality>& equalities) {
  if (condition.kind != Syntax::Kind::kCall) return;
  const auto place = [&](const Syntax& column) {
    return static_cast<std::size_t>(std::ranges::find(columns, column.name) - columns.begin());
  };
  const auto is_column = [](const Syntax& side) { return side.kind == Syntax::Kind::kColumn; };
  if (condition.name == "=" && std::ranges::all_of(condition.arguments, is_column)) {
    equalities.emplace_back(place(condition.arguments.front()), place(condition.arguments.back()));
  } else if (condition.name == "and") {
    for (const Syntax& part : condition.arguments) add_equalities(part, columns, equalities);
  }
}

class Relation final : public Stateful<Relation> {
 public:
  static OperatorSpec spec() {
    using enum ParamKind;
    ParamSpec max_rows = stream::HeldRows::max_rows_param();
    max_rows.help = "How many rows may wait for the watermark, or be in a window or in the result.";
    return {.type = "relation",
            .help = "Keeps a query's result over windows of its inputs up to date, and puts out how it changes.",
            .params = {{.name = "windows",
                        .kind = kTexts,
                        .help = "For each input in turn, a name and its window as in CQL, or TABLE.",
                        .required = true},
                       {.name = "where",
                        .kind = kExpression,
                        .help = "A condition. With several inputs, a column is written as NAME.COLUMN."},
                       {.name = "by", .kind = kExpressions, .help = "The keys of the groups."},
                       {.name = "compute",
                        .kind = kExpressions,
                        .help = "The result's columns: of the inputs' columns, or of keys and aggregates."},
                       {.name = "having", .kind = kExpression, .help = "A condition on keys and aggregates."},
                       {.name = "distinct", .kind = kFlag, .help = "Equal rows count once.", .initial = "false"},
                       {.name = "emit",
                        .kind = kChoice,
                        .help = "The rows that enter the result, those that leave it, or all of it each time.",
                        .initial = "istream",
                        .choices = {"istream", "dstream", "rstream"}},
                       max_rows},
            .inputs = {kRelationPorts.begin(), kRelationPorts.end()},
            .uses_watermarks = true,
            .examples = examples};
  }

  explicit Relation(const Params& params)
      : query_(params),
        is_distinct_(params.flag("distinct")),
        repeats_all_(params.text("emit") == "rstream"),
        emitted_sign_(params.text("emit") == "dstream" ? -1 : 1),
        max_rows_(static_cast<std::size_t>(params.integer("max_rows"))) {
    std::vector<Windows::Input> inputs = inputs_of(params, query_);
    Names columns;
    bool rows_leave = false;
    for (const Windows::Input& input : inputs) {
      for (const std::string& name : input.columns) columns.push_back(prefix_of(input.name, inputs.size()) + name);
      if (input.window.is_table()) open_tables_.emplace(kRelationPorts.at(held_.size()));
      held_.emplace_back(params);
      rows_leave = rows_leave || input.window.expires();
    }
    has_only_tables_ = open_tables_.size() == inputs.size();
    std::vector<Windows::Equality> equalities;
    if (query_.where) add_equalities(query_.where->syntax(), columns, equalities);
    windows_ = Windows(std::move(inputs), equalities);
    joined_ = Layout(std::move(columns));
    groups_ = Groups(query_.keys, query_.calls, rows_leave);
    first_ = Projection(query_.where, query_.is_grouped() ? groups_.output().names() : query_.outputs, query_.first);
    if (query_.is_grouped()) second_ = Projection(query_.having, query_.outputs, query_.second);
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    Schema joined;
    for (std::size_t index = 0; index < windows_.size(); ++index) {
      const Schema* schema = lookup(inputs, kRelationPorts.at(index));
      if (schema == nullptr) return std::nullopt;
      const Windows::Input& input = windows_.input(index);
      for (const std::string& name : input.columns) {
        const auto place = schema->find(name);
        if (!place) throw UsageError(expr::no_such_column(name, *schema));
        joined = joined.with({prefix_of(input.name, windows_.size()) + name, (*schema)[*place].type});
      }
    }
    if (query_.where) query_.where->check(joined);
    const Schema visible = query_.is_grouped() ? describe_groups(joined) : joined;
    if (query_.having) query_.having->check(visible);
    Schema out({{std::string(kTimestampColumn), Type::kTimestamp}});
    for (std::size_t index = 0; index < query_.outputs.size(); ++index) {
      out =
          out.with({query_.outputs[index], (query_.is_grouped() ? query_.second : query_.first)[index].check(visible)});
    }
    return out;
  }

  void on_batch(const Batch& rows, Context& context) override {
    const auto index =
        static_cast<std::size_t>(std::ranges::find(kRelationPorts, context.input()) - kRelationPorts.begin());
    if (index >= windows_.size()) {
      context.reject(rows, "`windows` has no entry for this input");
      return;
    }
    expr::Faults faults;
    const Names& names = windows_.input(index).columns;
    for (std::size_t place = 0; place < names.size(); ++place) {
      if (const Column* column = rows.find(names[place])) {
        joined_.admit(windows_.first_column(index) + place, *column, faults);
      } else {
        expr::warn_of_column(names[place], rows.schema(), "", context);
      }
    }
    if (!windows_.input(index).window.is_table()) {
      held_[index].add(rows, context, std::move(faults));
      return;
    }
    faults.reject(rows, context);
    const Arrivals table(index, faults.without_faulty(rows), names);
    for (std::size_t row = 0; row < table.rows.rows(); ++row) insert(table, row, Timestamp(), context);
    pass_on(context);
  }

  void on_watermark(Timestamp watermark, Context& context) override {
    if (!open_tables_.empty() || watermark == kNoWatermark) return;
    take_before(watermark, context);
    windows_.close_before(watermark, output(context));
    pass_on(context);
  }

  void on_input_changed(const InputChange& change, Context& context) override {
    if (change.status != InputStatus::kEnded || open_tables_.erase(std::string(change.input.port)) == 0) return;
    on_watermark(context.watermark(), context);
  }

  void on_end(Context& context) override {
    open_tables_.clear();
    if (has_only_tables_) pending_.push_back({.sign = 0, .is_due = true});
    on_watermark(Timestamp::max(), context);
  }

  Timestamp output_watermark(Timestamp input) const override {
    if (!open_tables_.empty() || has_only_tables_ || input == kNoWatermark) return kNoWatermark;
    return std::min(input, windows_.earliest_after(stream::within_reach(input)));
  }

  void serialize(auto& archive, unsigned /*version*/) {
    for (stream::HeldRows& rows : held_) archive(rows);
    archive(open_tables_, joined_, windows_, first_, groups_, second_, changed_, result_);
    if (!archive.kLoading) return;
    windows_.rebuild(joined_);
    for (const Bag* bag : {&changed_, &result_}) {
      for (const auto& [row, count] : *bag) result_layout().check_loaded(row);
    }
  }

 private:
  // A batch of one input, with the columns that are kept. Null stands for an absent one.
  struct Arrivals {
    std::size_t input;
    Batch rows;
    std::vector<std::optional<Column>> columns;

    Arrivals(std::size_t index, Batch batch, const Names& names) : input(index), rows(std::move(batch)) {
      for (const std::string& name : names) {
        const Column* column = rows.find(name);
        columns.push_back(column != nullptr ? std::optional(*column) : std::nullopt);
      }
    }
  };

  static std::vector<Example> examples() {
    const Batch readings = stream::example_readings();
    const std::map<std::string, Batch> one = {{"in", readings}};
    const std::map<std::string, Batch> two = {{"in", readings}, {"in2", readings.slice(0, 40)}};
    const NamedTexts aggregates = {{"zone", "zone"},
                                   {"n", "count(*)"},
                                   {"mean", "avg(temp)"},
                                   {"spread", "stddev(temp) + median(temp) + max(temp)"},
                                   {"way", "first(sensor) || last(sensor) || count(distinct sensor)"},
                                   {"total", "sum(n)"}};
    const NamedTexts by_zone = {{"zone", "zone"}};
    const NamedTexts pair = {{"sensor", "a.sensor"}, {"gap", "a.temp - b.temp"}};
    std::vector<Example> all;
    for (const char* emit : {"istream", "dstream", "rstream"}) {
      for (const char* window : {"RANGE 3s", "RANGE 4s SLIDE 3s", "PARTITION BY sensor ROWS 2", "UNBOUNDED"}) {
        if (emit[0] == 'd' && window[0] == 'U') continue;
        all.push_back(
            {.with = {{"windows", NamedTexts{{"s", window}}}, {"by", by_zone}, {"compute", aggregates}, {"emit", emit}},
             .inputs = one});
      }
    }
    for (const char* window : {"TABLE", "RANGE 2s"}) {
      all.push_back({.with = {{"windows", NamedTexts{{"a", "NOW"}, {"b", window}}},
                              {"where", "a.sensor = b.sensor and a.temp > b.temp"},
                              {"compute", pair},
                              {"distinct", "true"}},
                     .inputs = two});
    }
    return all;
  }

  Schema describe_groups(const Schema& joined) const {
    Schema visible;
    for (std::size_t index = 0; index < query_.first.size(); ++index) {
      std::optional<Type> type = query_.first[index].check(joined);
      if (index >= query_.keys.size()) {
        const expr::AggregateCall& call = query_.calls[index - query_.keys.size()];
        const Type given = *type;
        type = stream::result_type(call.aggregate, given);
        if (!type) {
          throw UsageError(
              Problem{.key = "compute",
                      .cause = fmt::format("the aggregate cannot take {}, {}", type_name(given), call.place),
                      .fix = "Cast it to a number."});
        }
      }
      visible = visible.with({groups_.output().names()[index], *type});
    }
    return visible;
  }

  const Layout& result_layout() const { return (query_.is_grouped() ? second_ : first_).output(); }

  Windows::Output output(Context& context) {
    return [this, &context](Change change) {
      pending_.push_back(std::move(change));
      if (pending_.size() >= kBatchRows) pass_on(context);
    };
  }

  void insert(const Arrivals& from, std::size_t row, Timestamp time, Context& context) {
    if (!windows_.input(from.input).window.is_table()) windows_.close_before(time, output(context));
    if (windows_.rows_kept(from.input) >= max_rows_) {
      context.reject(from.rows.slice(row, 1), fmt::format("its window has {} rows (max_rows)", max_rows_));
      return;
    }
    Row values;
    values.reserve(from.columns.size());
    for (const std::optional<Column>& column : from.columns)
      values.push_back(column ? value_at(*column, row) : Value());
    windows_.insert(from.input, time, std::move(values), output(context));
  }

  // Rows of the same time go by their ports, so that no race between the inputs decides anything.
  void take_before(Timestamp watermark, Context& context) {
    std::vector<Arrivals> batches;
    std::vector<std::tuple<Timestamp, std::size_t, std::size_t>> order;  // With the batch and the row.
    for (std::size_t index = 0; index < held_.size(); ++index) {
      held_[index].release(watermark - 1us, [&](const Batch& rows) {
        const stream::Times times(rows);
        for (std::size_t row = 0; row < rows.rows(); ++row) order.emplace_back(times[row], batches.size(), row);
        batches.emplace_back(index, rows, windows_.input(index).columns);
      });
    }
    if (held_.size() > 1) std::ranges::sort(order);
    for (const auto& [time, batch, row] : order) insert(batches[batch], row, time, context);
  }

  void pass_on(Context& context) {
    Changes changes = std::exchange(pending_, {});
    first_.apply(changes, joined_, context);
    if (query_.is_grouped()) {
      groups_.apply(changes, first_.output(), context);
      second_.apply(changes, groups_.output(), context);
    }
    Changes out;
    for (Change& change : changes) {
      if (change.sign == 0) {
        end_instant(change, out, context);
        continue;
      }
      const auto entry = changed_.try_emplace(std::move(change.row), 0).first;
      entry->second += change.sign;
      if (entry->second == 0) changed_.erase(entry);
    }
    emit(out, context);
    if (std::max({groups_.size(), changed_.size(), result_.size()}) > max_rows_) {
      throw Error(fmt::format("the result has more than {} rows (max_rows)", max_rows_), "Use a shorter window.");
    }
  }

  void end_instant(const Change& instant, Changes& out, Context& context) {
    const auto put = [&](const Row& row, std::int64_t times) {
      for (; times > 0; --times) {
        out.push_back({.row = row, .time = instant.time});
        if (out.size() >= kBatchRows) emit(out, context);
      }
    };
    for (auto [row, more] : std::exchange(changed_, {})) {
      if (is_distinct_ || repeats_all_) {
        const auto entry = result_.try_emplace(row, 0).first;
        const std::int64_t before = std::exchange(entry->second, entry->second + more);
        if (is_distinct_) more = std::int64_t{entry->second > 0} - std::int64_t{before > 0};
        if (entry->second <= 0) result_.erase(entry);
      }
      if (!repeats_all_) put(row, more * emitted_sign_);
    }
    if (!repeats_all_ || !instant.is_due) return;
    for (const auto& [row, count] : result_) put(row, is_distinct_ ? 1 : count);
  }

  void emit(Changes& out, Context& context) const {
    std::vector<const Change*> rows;
    for (const Change& change : out) rows.push_back(&change);
    if (!rows.empty()) context.emit(result_layout().batch(rows));
    out.clear();
  }

  Query query_;
  bool is_distinct_;
  bool repeats_all_;
  int emitted_sign_;
  std::size_t max_rows_;
  bool has_only_tables_ = false;
  Changes pending_;  // Empty between steps.

  std::vector<stream::HeldRows> held_;
  std::set<std::string> open_tables_;  // By port. No row of a stream is taken until they are whole.
  Layout joined_;
  Windows windows_;
  Projection first_;
  Groups groups_;
  Projection second_;
  Bag changed_;  // Since the last instant.
  Bag result_;   // Kept only if `distinct` or an RSTREAM needs it.
};

}  // namespace
}  // namespace bennu::relation

namespace bennu {

void add_relation(Registry& registry) { registry.add<relation::Relation>(); }

}  // namespace bennu

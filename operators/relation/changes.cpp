#include "operators/relation/changes.hpp"

#include <algorithm>
#include <cmath>

#include "base/archive.hpp"

namespace bennu::relation {
namespace {

std::partial_ordering compare_numbers(std::int64_t whole, double real) {
  const std::partial_ordering rough = static_cast<double>(whole) <=> real;
  if (!std::is_eq(rough)) return rough;
  return real >= 0x1p63 ? std::partial_ordering::less : whole <=> static_cast<std::int64_t>(real);
}

std::vector<const Change*> rows_among(const Changes& changes) {
  std::vector<const Change*> rows;
  for (const Change& change : changes) {
    if (change.sign != 0) rows.push_back(&change);
  }
  return rows;
}

// Keeps the instants, and the rows that have no fault and for which `keep(change, row number)` is true.
void sift(Changes& changes, const Batch& rows, const expr::Faults& faults, Context& context, const auto& keep) {
  Changes kept;
  kept.reserve(changes.size());
  std::uint32_t row = 0;
  for (Change& change : changes) {
    if (change.sign == 0) {
      kept.push_back(std::move(change));
      continue;
    }
    if (const std::string* reason = faults.at(row)) {
      if (change.sign > 0) context.reject(rows.slice(row, 1), *reason);
    } else if (keep(change, row)) {
      kept.push_back(std::move(change));
    }
    ++row;
  }
  changes = std::move(kept);
}

}  // namespace

std::partial_ordering compare(const Value& a, const Value& b) {
  if (a.index() != b.index()) {
    const auto* real = std::get_if<double>(&b);
    if (const auto* whole = std::get_if<std::int64_t>(&a); whole != nullptr && real != nullptr) {
      return compare_numbers(*whole, *real);
    }
    if (std::holds_alternative<double>(a) && std::holds_alternative<std::int64_t>(b)) return 0 <=> compare(b, a);
  }
  return a <=> b;
}

bool RowLess::operator()(const Row& a, const Row& b) const {
  return std::is_lt(std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), compare));
}

Value value_at(const Column& column, std::size_t row) {
  return column.type() == Type::kDouble && std::isnan(column.doubles()[row]) ? Value() : column.value(row);
}

void Layout::admit(std::size_t index, const Column& column, expr::Faults& faults) {
  static const std::string kOtherType = "a column has changed its type";
  if (!types_[index]) types_[index].emplace();
  if (!types_[index]->admit(column)) stream::refuse_values(column, kOtherType, faults);
}

std::optional<Type> Layout::type(std::size_t index) const {
  return types_[index] ? std::optional(types_[index]->type) : std::nullopt;
}

void Layout::set_type(std::size_t index, std::optional<Type> type) {
  if (type) types_[index] = {*type, true};
}

Batch Layout::batch(const std::vector<const Change*>& changes) const {
  std::vector<Field> fields;
  std::vector<Column> columns;
  const auto own_time = static_cast<std::size_t>(std::ranges::find(names_, kTimestampColumn) - names_.begin());
  if (own_time == names_.size() || !types_[own_time]) {
    Buffer<std::int64_t> times;
    for (const Change* change : changes) times.push_back(change->time.time_since_epoch().count());
    fields.push_back({std::string(kTimestampColumn), Type::kTimestamp});
    columns.push_back(Column::of_timestamps(std::move(times)));
  }
  for (std::size_t index = 0; index < names_.size(); ++index) {
    if (!types_[index]) continue;
    ColumnBuilder column(types_[index]->type);
    for (const Change* change : changes) column.add(change->row[index]);
    fields.push_back({names_[index], column.type()});
    columns.push_back(column.finish());
  }
  return {Schema(std::move(fields)), std::move(columns)};
}

void Layout::check_loaded() const {
  const auto is_known = [](const auto& seen) { return !seen || seen->type <= Type::kVector; };
  Reader::require(types_.size() == names_.size() && std::ranges::all_of(types_, is_known),
                  "the state is that of other columns");
}

void Layout::check_loaded(const Row& row) const {
  bool fits = row.size() == names_.size();
  for (std::size_t index = 0; fits && index < row.size(); ++index) {
    fits = is_missing(row[index]) || type_of(row[index]) == type(index) ||
           (type_of(row[index]) == Type::kInt && type(index) == Type::kDouble);
  }
  Reader::require(fits, "a row is not of its columns' types");
}

Projection::Projection(std::optional<expr::Expression> condition, Names names, std::vector<expr::Expression> values)
    : condition_(std::move(condition)), values_(std::move(values)), output_(std::move(names)) {}

void Projection::keep_passing(Changes& changes, const Layout& input, Context& context) {
  const Batch rows = input.batch(rows_among(changes));
  if (rows.empty()) return;
  const expr::Result verdicts = condition_->evaluate(rows);
  sift(changes, rows, verdicts.faults, context, [&](const Change& /*change*/, std::uint32_t row) {
    return verdicts.values.has(row) && verdicts.values.bools()[row] != 0;
  });
}

void Projection::apply(Changes& changes, const Layout& input, Context& context) {
  if (condition_) keep_passing(changes, input, context);
  const Batch rows = input.batch(rows_among(changes));
  if (rows.empty()) return;
  expr::Faults faults;
  std::vector<Column> columns;
  for (expr::Expression& value : values_) {
    const expr::Result result = value.evaluate(rows);
    faults.add(rows.rows(), result.faults);
    output_.admit(columns.size(), result.values, faults);
    columns.push_back(result.values);
  }
  sift(changes, rows, faults, context, [&](Change& change, std::uint32_t row) {
    change.row.clear();
    for (const Column& column : columns) change.row.push_back(value_at(column, row));
    return true;
  });
}

}  // namespace bennu::relation

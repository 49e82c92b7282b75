#include "operators/io/row_builder.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "operators/io/text.hpp"
#include "operators/io/type_guess.hpp"

namespace bennu {
namespace {

Number number_in(const Cell& cell, const ColumnPlan& plan) {
  return read_number(cell.text, cell.kind == Cell::Kind::kField ? plan.decimal : Decimal::kPlain);
}

}  // namespace

RowBuilder::RowBuilder(std::vector<ColumnPlan> columns, const ReadOptions& options, const TimeReader& times)
    : options_(&options), times_(&times), columns_(std::move(columns)) {
  index_columns();
}

bool RowBuilder::add(const Row& row) {
  if (!convert(row)) return false;
  if ((!to_widen_.empty() || !new_cells_.empty()) && !(change_columns() && convert(row))) return false;
  append(row);
  return true;
}

std::vector<RowBuilder::Part> RowBuilder::finish() {
  end_part();
  columns_changed_ = false;
  return std::exchange(parts_, {});
}

// Fills the slots, and notes how the columns would have to change.
[[gnu::flatten]] bool RowBuilder::convert(const Row& row) {
  ++attempt_;
  to_widen_.clear();
  new_cells_.clear();
  if (last_column_at_.size() < row.cells.size()) last_column_at_.resize(row.cells.size());
  for (std::size_t i = 0; i < row.cells.size(); ++i) {
    const Cell& cell = row.cells[i];
    if (cell.kind == Cell::Kind::kTime || (cell.text.empty() && cell.kind != Cell::Kind::kString)) continue;
    const std::size_t column = column_of(cell, i);
    if (column == columns_.size()) {
      new_cells_.push_back(cell);
      continue;
    }
    Slot& slot = slots_[column];
    if (std::exchange(slot.attempt, attempt_) == attempt_) {
      problem_ = "the row has the key " + in_quotes(cell.key) + " twice";
      return false;
    }
    slot.present = convert(cell, column, row.time);
    if (!slot.present && !stands_for_missing(cell.text)) {
      explain(cell, columns_[column]);
      return false;
    }
  }
  return true;
}

// The number of columns if there is none.
std::size_t RowBuilder::column_of(const Cell& cell, std::size_t position) {
  std::size_t& last = last_column_at_[position];
  if (columns_[last].from == ColumnPlan::From::kCell && columns_[last].key == cell.key) return last;
  const auto found = by_key_.find(cell.key);
  if (found == by_key_.end()) return columns_.size();
  last = found->second;
  return last;
}

bool RowBuilder::convert(const Cell& cell, std::size_t column, Timestamp time) {
  Slot& slot = slots_[column];
  switch (columns_[column].field.type) {
    case Type::kInt:
    case Type::kDouble:
      return convert_number(cell, column);
    case Type::kBool: {
      const std::optional<bool> flag = read_bool(cell.text);
      slot.whole = flag == true || cell.text == "1" ? 1 : 0;
      return flag || (columns_[column].declared && (cell.text == "0" || cell.text == "1"));
    }
    case Type::kTimestamp: {
      const std::optional<Timestamp> value = times_->read(cell.text, time);
      slot.whole = value.value_or(Timestamp()).time_since_epoch().count();
      return value.has_value();
    }
    case Type::kVector:
      return read_vector(cell.text, slot.items);
    default:
      slot.text =
          cell.kind == Cell::Kind::kField && options_->escape_formulas ? without_formula_escape(cell.text) : cell.text;
      return true;
  }
}

bool RowBuilder::convert_number(const Cell& cell, std::size_t column) {
  const ColumnPlan& plan = columns_[column];
  const Number number = number_in(cell, plan);
  Slot& slot = slots_[column];
  slot.whole = number.whole;
  slot.real = number.real;
  if (plan.field.type == Type::kDouble) return plan.declared ? number.valid() : number.fits_double();
  if (number.kind != Number::Kind::kDouble) {
    return number.kind == Number::Kind::kInt || (plan.declared && number.kind == Number::Kind::kPadded);
  }
  if (!plan.declared) {
    to_widen_.push_back(column);
    return true;
  }
  if (std::abs(number.real) > 0x1p53 || number.real != std::trunc(number.real)) return false;
  slot.whole = static_cast<std::int64_t>(number.real);
  return true;
}

[[gnu::noinline]] void RowBuilder::explain(const Cell& cell, const ColumnPlan& plan) {
  const std::string value = fmt::format("{} in column {}", in_quotes(cell.text), in_quotes(plan.key));
  const bool numeric = plan.field.type == Type::kInt || plan.field.type == Type::kDouble;
  const Number number = numeric ? number_in(cell, plan) : Number();
  const bool other_mark =
      numeric && !number.valid() && read_number(cell.text, Decimal::kEither).kind != Number::Kind::kNone;
  if (other_mark && cell.kind == Cell::Kind::kField) {
    problem_ = value + " leaves its decimal mark in doubt. Set `decimal` to point or comma.";
  } else if (plan.declared) {
    problem_ = fmt::format("{} is not of type {}", value, type_name(plan.field.type));
  } else {
    problem_ = fmt::format("{} {} {}, like the column's other values. To keep it, set `columns: {{{}: text}}`.", value,
                           number.valid() ? "would change as" : "is not of type", type_name(plan.field.type),
                           printable(plan.key));
  }
}

bool RowBuilder::change_columns() {
  if (columns_.size() + new_cells_.size() > kMaxColumns) {
    problem_ = fmt::format("the row's keys would make more than {} columns", kMaxColumns);
    return false;
  }
  end_part();
  for (const std::size_t column : to_widen_) columns_[column].field.type = Type::kDouble;
  for (const Cell& cell : new_cells_) {
    if (!by_key_.emplace(cell.key, columns_.size()).second) continue;
    TypeGuess guess;
    guess.add(cell, 0, 0);
    ColumnPlan& plan = add_column(columns_, std::string(cell.key), *options_);
    plan.decimal = options_->decimal.value_or(guess.decimal().value_or(Decimal::kEither));
    plan.field.type = guess.ambiguous() && !options_->decimal ? Type::kText : guess.type(plan.decimal);
  }
  index_columns();
  columns_changed_ = true;
  return true;
}

void RowBuilder::append(const Row& row) {
  if (row.late) late_.push_back(static_cast<std::uint32_t>(builders_.front().rows()));
  for (std::size_t column = 0; column < builders_.size(); ++column) {
    ColumnBuilder& builder = builders_[column];
    const Slot& slot = slots_[column];
    if (columns_[column].from == ColumnPlan::From::kTime) {
      builder.add_int(row.time.time_since_epoch().count());
    } else if (columns_[column].from == ColumnPlan::From::kFileName) {
      builder.add_text(row.file_name);
    } else if (slot.attempt != attempt_ || !slot.present) {
      builder.add_missing();
    } else if (builder.type() == Type::kDouble) {
      builder.add_double(slot.real);
    } else if (builder.type() == Type::kText) {
      builder.add_text(slot.text);
    } else if (builder.type() == Type::kBool) {
      builder.add_bool(slot.whole != 0);
    } else if (builder.type() == Type::kVector) {
      builder.add_vector(slot.items);
    } else {
      builder.add_int(slot.whole);
    }
  }
}

void RowBuilder::end_part() {
  if (builders_.empty() || builders_.front().rows() == 0) return;
  std::vector<Column> columns;
  columns.reserve(builders_.size());
  for (ColumnBuilder& builder : builders_) columns.push_back(builder.finish());
  parts_.push_back({Batch(schema_, std::move(columns)), std::exchange(late_, {})});
}

void RowBuilder::index_columns() {
  schema_ = schema_of(columns_);
  slots_.resize(columns_.size());
  builders_.clear();
  for (const ColumnPlan& column : columns_) {
    if (column.from == ColumnPlan::From::kCell) by_key_.try_emplace(column.key, builders_.size());
    builders_.emplace_back(column.field.type);
  }
}

}  // namespace bennu

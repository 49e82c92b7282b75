#include "operators/stream/aggregation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "operators/stream/accumulators.hpp"
#include "operators/stream/keys.hpp"

namespace bennu::stream {
namespace {

using expr::Aggregate;

Column as_doubles(const Column& integers) {
  Buffer<double> values(integers.rows());
  std::ranges::transform(integers.ints(), values.begin(),
                         [](std::int64_t value) { return static_cast<double>(value); });
  return Column::of_doubles(std::move(values), integers.validity());
}

// Equal values have equal hashes, also an integer and the same number as a double.
Column as_hashes(const Column& values) {
  const Batch rows = Batch().with("value", values);
  KeyReader keys(rows, {"value"});
  ColumnBuilder hashes(Type::kInt);
  for (std::size_t row = 0; row < values.rows(); ++row) {
    missing_in_key(keys, row) > 0 ? hashes.add_missing()
                                  : hashes.add_int(static_cast<std::int64_t>(stable_hash(keys.key(row))));
  }
  return hashes.finish();
}

std::string name_of(Aggregate aggregate) {
  return in_quotes(expr::kAggregateNames.at(static_cast<std::size_t>(aggregate)));
}

}  // namespace

bool has_any_value(const Column& column) {
  for (std::size_t row = 0; row < column.rows(); ++row) {
    if (column.has(row)) return true;
  }
  return false;
}

void refuse_values(const Column& column, const std::string& reason, expr::Faults& faults) {
  for (std::size_t row = 0; row < column.rows(); ++row) {
    if (column.has(row)) faults.add(column.rows(), row, reason);
  }
}

void StreamType::absorb(const StreamType& other) {
  if (!settled || (other.settled && type == Type::kInt && other.type == Type::kDouble)) {
    *this = other;
  } else if (other.settled && other.type != type && (other.type != Type::kInt || type != Type::kDouble)) {
    throw Error(fmt::format("one of its earlier instances has seen {} where another has seen {}", type_name(type),
                            type_name(other.type)));
  }
}

void Aggregation::absorb(const Aggregation& other) {
  for (std::size_t index = 0; index < key_types_.size(); ++index) key_types_[index].absorb(other.key_types_[index]);
  for (std::size_t index = 0; index < calls_.size(); ++index)
    argument_types_[index].absorb(other.argument_types_[index]);
}

bool StreamType::admit(const Column& column) {
  if (!settled) {
    *this = {column.type(), has_any_value(column)};
  } else if (type == Type::kInt && column.type() == Type::kDouble) {
    type = Type::kDouble;
  }
  return column.type() == type || (column.type() == Type::kInt && type == Type::kDouble);
}

std::vector<ParamSpec> Aggregation::params(std::vector<ParamSpec> own) {
  own.push_back(Keys::by_param());
  own.push_back({.name = "compute",
                 .kind = ParamKind::kExpressions,
                 .help = "Columns to compute from aggregates such as count, sum, avg, min, max, median and last.",
                 .required = true});
  own.push_back(Keys::max_keys_param());
  return own;
}

Aggregation::Aggregation(const Params& params)
    : by_(params.names("by")),
      max_keys_(static_cast<std::size_t>(params.integer("max_keys"))),
      too_many_keys_(fmt::format("there are more than {} keys (max_keys)", max_keys_)),
      key_types_(by_.size()) {
  for (const std::string& name : by_) changed_keys_.push_back("the key " + in_quotes(name) + " has changed its type");
  for (const auto& [name, text] : params.named_texts("compute")) {
    if (name == kTimestampColumn || std::ranges::find(by_, name) != by_.end()) {
      throw UsageError(
          {.key = "compute", .cause = "the name " + in_quotes(name) + " is taken", .fix = "Choose another."});
    }
    outputs_.push_back({name, expr::split_aggregates("compute", text, calls_)});
  }
  for (const expr::AggregateCall& call : calls_) {
    reasons_.push_back({"integer overflow, " + call.place,
                        name_of(call.aggregate) + " cannot take a value of this type here, " + call.place});
    // Those that always give doubles count in doubles from the start.
    const bool real = result_type(call.aggregate, Type::kInt) != Type::kInt;
    argument_types_.push_back(real ? StreamType{Type::kDouble, true} : StreamType());
  }
}

std::vector<Field> Aggregation::describe_keys(const Schema& input) const {
  std::vector<Field> keys;
  for (const std::string& name : by_) {
    const auto index = input.find(name);
    if (!index) throw UsageError(expr::no_such_column(name, input, "by"));
    keys.push_back(input[*index]);
  }
  return keys;
}

Schema Aggregation::describe(const Schema& input, Schema base) const {
  Schema visible = base;
  for (std::size_t index = 0; index < calls_.size(); ++index) {
    const expr::AggregateCall& call = calls_[index];
    const Type values = call.argument ? call.argument->check(input) : Type::kInt;
    const auto type = result_type(call.aggregate, values);
    if (!type) {
      throw UsageError(
          {.key = "compute",
           .cause = fmt::format("{} cannot take {}, {}", name_of(call.aggregate), type_name(values), call.place),
           .fix = "Cast it to a number."});
    }
    visible = visible.with({expr::aggregate_column(index), *type});
  }
  for (const auto& [name, value] : outputs_) {
    const Field field{name, value.check(visible)};
    visible = visible.with(field);
    base = base.with(field);
  }
  return base;
}

Aggregation::Input Aggregation::read(const Batch& rows, Context& context) {
  Input input;
  read_keys(rows, input.faults, context);
  for (std::size_t index = 0; index < calls_.size(); ++index) {
    input.arguments.push_back(read_argument(index, rows, input, context));
  }
  return input;
}

void Aggregation::read_keys(const Batch& rows, expr::Faults& faults, Context& context) {
  for (std::size_t index = 0; index < by_.size(); ++index) {
    const Column* column = rows.find(by_[index]);
    if (column == nullptr) {
      expr::warn_of_column(by_[index], rows.schema(), "by", context);
    } else if (!key_types_[index].admit(*column)) {
      refuse_values(*column, changed_keys_[index], faults);
    }
  }
}

Column Aggregation::read_argument(std::size_t index, const Batch& rows, Input& input, Context& context) {
  expr::AggregateCall& call = calls_[index];
  if (!call.argument) return {};  // No row of it is missing.
  const auto [values, faults] = call.argument->evaluate(rows, context);
  input.faults.add(rows.rows(), faults);
  if (call.aggregate == Aggregate::kCount) return values;
  if (call.aggregate == Aggregate::kCountDistinct) return as_hashes(values);

  StreamType& expected = argument_types_[index];
  const Type before = expected.type;
  if (!result_type(call.aggregate, values.type()) || !expected.admit(values)) {
    refuse_values(values, reasons_[index].wrong_type, input.faults);
    return Column::all_missing(expected.type, rows.rows());
  }
  input.retyped = input.retyped || expected.type != before;
  return values.type() == expected.type ? values : as_doubles(values);
}

std::vector<ColumnBuilder> Aggregation::builders() const {
  std::vector<ColumnBuilder> results;
  results.reserve(calls_.size());
  for (std::size_t index = 0; index < calls_.size(); ++index) {
    results.emplace_back(result_type(aggregate(index), argument_type(index)).value());
  }
  return results;
}

Batch Aggregation::compute(Batch base, std::vector<ColumnBuilder>& results, expr::Faults& faults, Context& context) {
  Batch visible = base;
  for (std::size_t index = 0; index < results.size(); ++index) {
    visible = visible.with(expr::aggregate_column(index), results[index].finish());
  }
  for (auto& [name, value] : outputs_) {
    const expr::Result result = value.evaluate(visible, context);
    faults.add(base.rows(), result.faults);
    visible = visible.with(name, result.values);
    base = base.with(name, result.values);
  }
  return base;
}

void Aggregation::check_loaded() const {
  bool fits = key_types_.size() == by_.size() && argument_types_.size() == calls_.size();
  for (const StreamType& key : key_types_) fits = fits && key.type <= Type::kVector;
  for (std::size_t index = 0; fits && index < calls_.size(); ++index) {
    fits = argument_type(index) <= Type::kVector && result_type(aggregate(index), argument_type(index));
  }
  Reader::require(fits, "the state is that of other keys or aggregates");
}

}  // namespace bennu::stream

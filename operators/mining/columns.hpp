#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "operators/expr/expression.hpp"

namespace bennu::mining {

// Nothing if the column is absent or holds no number there.
inline std::optional<double> number_at(const Column* column, std::size_t row) {
  if (column == nullptr || !column->has(row)) return std::nullopt;
  if (column->type() == Type::kInt) return static_cast<double>(column->ints()[row]);
  if (column->type() != Type::kDouble || std::isnan(column->doubles()[row])) return std::nullopt;
  return column->doubles()[row];
}

// Null, with a warning, if there is none.
inline const Column* column_for(const std::string& key, const std::string& name, const Batch& rows, Context& context) {
  const Column* column = rows.find(name);
  if (column == nullptr) expr::warn_of_column(name, rows.schema(), key, context);
  return column;
}

inline Type check_column(const std::string& key, const std::string& name, const Schema& input) {
  const auto index = input.find(name);
  if (!index) throw UsageError(expr::no_such_column(name, input, key));
  return input[*index].type;
}

inline void check_numbers(const std::string& key, const std::string& name, const Schema& input) {
  if (const Type type = check_column(key, name, input); type != Type::kInt && type != Type::kDouble) {
    throw UsageError(Problem{.key = key, .cause = "the column " + in_quotes(name) + " holds no numbers"});
  }
}

}  // namespace bennu::mining

#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "operators/api/params.hpp"
#include "operators/expr/syntax.hpp"

// Making, taking apart and writing expressions.
namespace bennu::cql {

using expr::Syntax;
using ColumnSet = std::set<std::string, std::less<>>;

// A column and its value.
struct Computed {
  std::string name;
  Syntax value;

  bool is_copy() const { return value.kind == Syntax::Kind::kColumn && value.name == name; }
};

Syntax column(std::string name, std::size_t position = 0);
Syntax call(std::string name, std::vector<Syntax> arguments);
Computed copy_of(const std::string& name);

bool is_column(const Syntax& syntax, std::string_view name);
bool is_aggregate(const Syntax& syntax);
bool has_aggregate(const Syntax& syntax);
bool alike(const Syntax& a, const Syntax& b);
void add_columns(const Syntax& syntax, ColumnSet& columns);
ColumnSet columns_in(const Syntax& syntax);

// The parts that `and` joins, and the reverse: nothing if there are none.
std::vector<Syntax> conjuncts(Syntax condition);
std::optional<Syntax> conjunction(std::vector<Syntax> parts);

// With the values in place of their columns. Nothing if that is too large to be worth it.
std::optional<Syntax> substituted(const Syntax& syntax, const std::vector<Computed>& values);
// The same, whatever its size.
Syntax with_values(Syntax syntax, const std::vector<Computed>& values);

// What parses as the same expression.
std::string text_of(const Syntax& syntax);

// `wanted`, or else that with the lowest number from 2 after it that is not taken.
std::string unused_name(const std::string& wanted, const auto& is_taken) {
  std::string name = wanted;
  for (int number = 2; is_taken(name); ++number) name = wanted + '_' + std::to_string(number);
  return name;
}

}  // namespace bennu::cql

#include "processes/cql/expressions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/containers.hpp"
#include "operators/expr/aggregate.hpp"
#include "operators/relation/cursor.hpp"

namespace bennu::cql {
namespace {

using Kind = Syntax::Kind;

// Far below the limits of the grammar, which has to read the result again.
constexpr std::size_t kMostSubstitutedNodes = 500;
constexpr std::size_t kMostSubstitutedDepth = 24;

enum class Level : std::uint8_t { kOr, kAnd, kNot, kTest, kJoined, kSum, kProduct, kSigned, kPrimary };

Level tighter(Level level) { return static_cast<Level>(static_cast<int>(level) + 1); }

Level level_of(const Syntax& syntax) {
  constexpr auto kTests =
      std::to_array<std::string_view>({"=", "<>", "<", "<=", ">", ">=", "between", "in", "like", "ilike"});
  const std::string& name = syntax.name;
  if (syntax.kind != Kind::kCall) return Level::kPrimary;
  if (name == "or" || name == "and") return name == "or" ? Level::kOr : Level::kAnd;
  if (name == "not") return Level::kNot;
  if (name.starts_with("is ") || contains(kTests, name)) return Level::kTest;
  if (name == "||") return Level::kJoined;
  if (name == "+" || name == "-") return syntax.arguments.size() == 1 ? Level::kSigned : Level::kSum;
  return name == "*" || name == "/" || name == "%" ? Level::kProduct : Level::kPrimary;
}

std::string operand(const Syntax& syntax, Level least) {
  return level_of(syntax) < least ? '(' + text_of(syntax) + ')' : text_of(syntax);
}

std::string listed(std::span<const Syntax> values) {
  std::string text;
  for (const Syntax& value : values) text += (text.empty() ? "" : ", ") + text_of(value);
  return text;
}

std::string literal_text(const Value& value) {
  if (is_missing(value)) return "null";
  const std::string text = to_text(value);
  if (type_of(value) == Type::kText) return relation::literal_text(text);
  if (type_of(value) == Type::kTimestamp) return "timestamp " + relation::literal_text(text);
  return type_of(value) == Type::kDouble && text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string column_text(std::string_view name) {
  const std::size_t dot = name.find('.');
  if (dot == std::string_view::npos || dot == 0 || dot + 1 == name.size()) return relation::name_text(name);
  return relation::name_text(name.substr(0, dot)) + '.' + relation::name_text(name.substr(dot + 1));
}

std::string case_text(const Syntax& syntax) {
  const std::vector<Syntax>& parts = syntax.arguments;
  const bool has_subject = syntax.name == "case of";
  std::string text = has_subject ? "case " + text_of(parts[1]) : "case";
  for (std::size_t when = has_subject ? 2 : 1; when + 1 < parts.size(); when += 2) {
    text += fmt::format(" when {} then {}", text_of(parts[when]), text_of(parts[when + 1]));
  }
  const bool has_else = parts[0].kind != Kind::kLiteral || !is_missing(parts[0].value);
  return text + (has_else ? " else " + text_of(parts[0]) : "") + " end";
}

std::string test_text(const Syntax& syntax) {
  const std::vector<Syntax>& parts = syntax.arguments;
  std::string start = operand(parts[0], Level::kJoined) + ' ' + syntax.name;
  if (syntax.name == "in") return fmt::format("{} ({})", start, listed(std::span(parts).subspan(1)));
  if (parts.size() == 1) return start;
  std::string both = start + ' ' + operand(parts[1], Level::kJoined);
  if (parts.size() == 2) return both;
  return both + (syntax.name == "between" ? " and " : " escape ") + operand(parts[2], Level::kJoined);
}

std::string call_text(const Syntax& syntax) {
  const std::string& name = syntax.name;
  if (name == "case" || name == "case of") return case_text(syntax);
  if (name == "count_distinct") return fmt::format("count(distinct {})", listed(syntax.arguments));
  const std::size_t type = std::min(name.size(), name.find(" as "));
  return fmt::format("{}({}{})", name.substr(0, type), listed(syntax.arguments), name.substr(type));
}

bool is_small(const Syntax& syntax, const std::vector<Computed>* values, std::size_t depth, std::size_t& nodes) {
  if (++nodes > kMostSubstitutedNodes || depth > kMostSubstitutedDepth) return false;
  if (values != nullptr && syntax.kind == Kind::kColumn) {
    const auto value = std::ranges::find(*values, syntax.name, &Computed::name);
    return value == values->end() || is_small(value->value, nullptr, depth, nodes);
  }
  return std::ranges::all_of(syntax.arguments,
                             [&](const Syntax& argument) { return is_small(argument, values, depth + 1, nodes); });
}

}  // namespace

Syntax column(std::string name, std::size_t position) {
  return {.kind = Kind::kColumn, .name = std::move(name), .position = position};
}

Syntax call(std::string name, std::vector<Syntax> arguments) {
  const std::size_t position = arguments.empty() ? 0 : arguments.front().position;
  return {.kind = Kind::kCall, .name = std::move(name), .arguments = std::move(arguments), .position = position};
}

Computed copy_of(const std::string& name) { return {name, column(name)}; }

bool is_column(const Syntax& syntax, std::string_view name) {
  return syntax.kind == Kind::kColumn && syntax.name == name;
}

bool is_aggregate(const Syntax& syntax) { return syntax.kind == Kind::kCall && expr::aggregate_named(syntax.name); }

bool has_aggregate(const Syntax& syntax) {
  return is_aggregate(syntax) || std::ranges::any_of(syntax.arguments, has_aggregate);
}

bool alike(const Syntax& a, const Syntax& b) {
  return a.kind == b.kind && a.name == b.name && a.value == b.value &&
         std::ranges::equal(a.arguments, b.arguments, alike);
}

void add_columns(const Syntax& syntax, ColumnSet& columns) {
  if (syntax.kind == Kind::kColumn) columns.insert(syntax.name);
  for (const Syntax& argument : syntax.arguments) add_columns(argument, columns);
}

ColumnSet columns_in(const Syntax& syntax) {
  ColumnSet columns;
  add_columns(syntax, columns);
  return columns;
}

std::vector<Syntax> conjuncts(Syntax condition) {
  std::vector<Syntax> parts;
  if (level_of(condition) != Level::kAnd) {
    parts.push_back(std::move(condition));
    return parts;
  }
  for (Syntax& argument : condition.arguments) {
    for (Syntax& part : conjuncts(std::move(argument))) parts.push_back(std::move(part));
  }
  return parts;
}

std::optional<Syntax> conjunction(std::vector<Syntax> parts) {
  if (parts.empty()) return std::nullopt;
  return parts.size() == 1 ? std::move(parts.front()) : call("and", std::move(parts));
}

std::optional<Syntax> substituted(const Syntax& syntax, const std::vector<Computed>& values) {
  const bool only_renames =
      std::ranges::all_of(values, [](const Computed& one) { return one.value.arguments.empty(); });
  std::size_t nodes = 0;
  if (!only_renames && !is_small(syntax, &values, 0, nodes)) return std::nullopt;
  return with_values(syntax, values);
}

Syntax with_values(Syntax syntax, const std::vector<Computed>& values) {
  if (syntax.kind == Kind::kColumn) {
    const auto value = std::ranges::find(values, syntax.name, &Computed::name);
    if (value != values.end()) return value->value;
  }
  for (Syntax& argument : syntax.arguments) argument = with_values(std::move(argument), values);
  return syntax;
}

std::string text_of(const Syntax& syntax) {
  if (syntax.kind == Kind::kLiteral) return literal_text(syntax.value);
  if (syntax.kind != Kind::kCall) return syntax.kind == Kind::kStar ? "*" : column_text(syntax.name);
  const Level level = level_of(syntax);
  if (level == Level::kPrimary) return call_text(syntax);
  if (level == Level::kTest) return test_text(syntax);
  const Syntax& first = syntax.arguments.front();
  if (level == Level::kNot) return "not " + operand(first, Level::kNot);
  // Two minus signs would start a comment.
  if (level == Level::kSigned) {
    return syntax.name + (first.kind == Kind::kColumn ? text_of(first) : '(' + text_of(first) + ')');
  }
  std::string text = operand(first, level);
  for (const Syntax& next : std::span(syntax.arguments).subspan(1)) {
    text += ' ' + syntax.name + ' ' + operand(next, tighter(level));
  }
  return text;
}

}  // namespace bennu::cql

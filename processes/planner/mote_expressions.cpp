#include "processes/planner/mote_expressions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/containers.hpp"

namespace bennu::planner {
namespace {

using expr::Syntax;
using Values = std::vector<MoteValue>;
using Result = std::optional<MoteValue>;

constexpr std::size_t kLongestCode = 1500;
constexpr std::int64_t kLargestLong = 2'147'483'647;

Result literal(const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return MoteValue{*flag ? "whole(1)" : "whole(0)", Type::kBool};
  if (const auto* whole = std::get_if<std::int64_t>(&value);
      whole != nullptr && *whole >= -kLargestLong && *whole <= kLargestLong) {
    return MoteValue{fmt::format("whole({}L)", *whole), Type::kInt};
  }
  // A mote's double may be a float.
  const auto* real = std::get_if<double>(&value);
  if (real == nullptr || (*real != 0 && (std::abs(*real) < 1e-37 || std::abs(*real) > 1e37))) return std::nullopt;
  return MoteValue{fmt::format("real({})", c_number(*real)), Type::kDouble};
}

bool has_real(const Values& values) { return std::ranges::count(values, Type::kDouble, &MoteValue::type) > 0; }

Values alike(Values values) {
  if (has_real(values)) std::ranges::transform(values, values.begin(), as_real);
  return values;
}

MoteValue folded(std::string_view function, const Values& values) {
  MoteValue all = values.front();
  for (std::size_t next = 1; next < values.size(); ++next)
    all.code = fmt::format("{}({}, {})", function, all.code, values[next].code);
  return all;
}

MoteValue compared(std::string_view sign, const MoteValue& a, const MoteValue& b) {
  const Values both = alike({a, b});
  const int wanted = (sign.starts_with('<') ? 1 : 0) + (sign.ends_with('=') ? 2 : 0) +
                     (sign.find('>') != std::string_view::npos ? 4 : 0);
  return {fmt::format("compare('{}', {}, {}, {})", has_real(both) ? 'd' : 'i', both[0].code, both[1].code, wanted),
          Type::kBool};
}

Result arithmetic(const Syntax& syntax, Values values) {
  const std::string& name = syntax.name;
  if (name == "%") {
    const auto* divisor = std::get_if<std::int64_t>(&syntax.arguments.back().value);
    return has_real(values) || divisor == nullptr || *divisor <= 0 ? Result() : folded("modulo", values);
  }
  if (name != "/" && !has_real(values)) return std::nullopt;
  if (values.size() == 1) values.insert(values.begin(), {"real(0.0)", Type::kDouble});
  return MoteValue{fmt::format("calculate({}, '{}', {})", as_real(values[0]).code, name, as_real(values[1]).code),
                   Type::kDouble};
}

Result test(const std::string& name, const Values& values) {
  const MoteValue& first = values.front();
  if (name == "=" || name == "<>" || name == "<" || name == "<=" || name == ">" || name == ">=")
    return compared(name, first, values[1]);
  if (name == "and" || name == "or") return folded(name == "and" ? "both" : "either", values);
  if (name == "not") return MoteValue{fmt::format("opposite({})", first.code), Type::kBool};
  if (name == "is null") return MoteValue{fmt::format("whole(!{}.ok)", first.code), Type::kBool};
  if (name == "is true") return MoteValue{fmt::format("whole(is_true({}))", first.code), Type::kBool};
  if (name == "is false") return MoteValue{fmt::format("whole(is_true(opposite({})))", first.code), Type::kBool};
  if (name == "between") return folded("both", {compared(">=", first, values[1]), compared("<=", first, values[2])});
  if (name != "in") return std::nullopt;
  Values matches;
  for (std::size_t next = 1; next < values.size(); ++next) matches.push_back(compared("=", first, values[next]));
  return folded("either", matches);
}

// The else, and then pairs of when and then.
MoteValue choice(const Values& values) {
  Values results;
  for (std::size_t index = 0; index < values.size(); index += 2) results.push_back(values[index]);
  results = alike(std::move(results));
  MoteValue chosen = results.front();
  for (std::size_t index = results.size() - 1; index > 0; --index) {
    chosen.code =
        fmt::format("(is_true({}) ? {} : {})", values[(2 * index) - 1].code, results[index].code, chosen.code);
  }
  return chosen;
}

Result function(const Syntax& syntax, const Values& values) {
  const std::string& name = syntax.name;
  if (name == "+" || name == "-" || name == "*" || name == "/" || name == "%") return arithmetic(syntax, values);
  if (name == "cast as double" && values[0].type != Type::kBool) return as_real(values[0]);
  if (name == "abs" && has_real(values)) return MoteValue{fmt::format("magnitude({})", values[0].code), Type::kDouble};
  if (name == "coalesce" || name == "ifnull") return folded("otherwise", alike(values));
  return name == "case" ? choice(values) : test(name, values);
}

}  // namespace

std::optional<MoteValue> mote_expression(const Syntax& syntax, const MoteRow& row) {
  if (syntax.kind == Syntax::Kind::kLiteral) return literal(syntax.value);
  if (syntax.kind == Syntax::Kind::kColumn) {
    const MoteValue* value = lookup(row, syntax.name);
    return value != nullptr ? Result(*value) : std::nullopt;
  }
  Values values;
  std::size_t length = 0;
  for (const Syntax& argument : syntax.arguments) {
    Result value = mote_expression(argument, row);
    length += value ? value->code.size() : 0;
    if (!value || length > kLongestCode) return std::nullopt;
    values.push_back(std::move(*value));
  }
  const Result result = values.empty() ? std::nullopt : function(syntax, values);
  return result && result->code.size() <= kLongestCode ? result : std::nullopt;
}

MoteValue as_real(const MoteValue& number) {
  return number.type == Type::kDouble ? number : MoteValue{fmt::format("widened({})", number.code), Type::kDouble};
}

std::string c_number(double number) {
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string c_text(std::string_view text) {
  std::string code = "\"";
  for (const char c : text) {
    const bool is_plain = c > 0 && (std::isalnum(c) != 0 || c == '_');
    code += is_plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return code + '"';
}

}  // namespace bennu::planner

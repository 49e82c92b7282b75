#include <algorithm>
#include <cmath>
#include <map>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "operators/expr/expression.hpp"
#include "operators/lift/function.hpp"

// A user's own function, bounded by interval arithmetic.
namespace bennu::lift {
namespace {

using Intervals = std::vector<Interval>;
using Operation = Interval (*)(const Intervals&);

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
// Somewhere in the box the function has no value.
constexpr Interval kUndefined{kNaN, kNaN};

Interval spanning(std::initializer_list<double> values) {
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return kUndefined;
  return {std::min(values), std::max(values)};
}

bool holds_zero(Interval x) { return x.low <= 0 && x.high >= 0; }

Interval plus(const Intervals& x) {
  return x.size() == 1 ? x[0] : Interval{x[0].low + x[1].low, x[0].high + x[1].high};
}

Interval minus(const Intervals& x) {
  return x.size() == 1 ? Interval{-x[0].high, -x[0].low} : Interval{x[0].low - x[1].high, x[0].high - x[1].low};
}

Interval times(const Intervals& x) {
  return spanning({x[0].low * x[1].low, x[0].low * x[1].high, x[0].high * x[1].low, x[0].high * x[1].high});
}

Interval divided(const Intervals& x) {
  if (holds_zero(x[1])) return kUndefined;
  return spanning({x[0].low / x[1].low, x[0].low / x[1].high, x[0].high / x[1].low, x[0].high / x[1].high});
}

Interval absolute(const Intervals& x) {
  return spanning({std::abs(x[0].low), std::abs(x[0].high), holds_zero(x[0]) ? 0 : std::abs(x[0].low)});
}

// On either side of zero it is monotonic in the base, and in the exponent.
Interval power(const Intervals& x) {
  const auto [base, exponent] = std::pair(x[0], x[1]);
  if ((base.low < 0 && exponent.low != exponent.high) || (holds_zero(base) && exponent.low < 0)) return kUndefined;
  const double between = holds_zero(base) ? 0 : base.low;
  return spanning({std::pow(base.low, exponent.low), std::pow(base.low, exponent.high),
                   std::pow(base.high, exponent.low), std::pow(base.high, exponent.high),
                   std::pow(between, exponent.low)});
}

Interval square_root(const Intervals& x) { return spanning({std::sqrt(x[0].low), std::sqrt(x[0].high)}); }
Interval exponential(const Intervals& x) { return {std::exp(x[0].low), std::exp(x[0].high)}; }
Interval logarithm(const Intervals& x) {
  return x[0].low > 0 ? Interval{std::log(x[0].low), std::log(x[0].high)} : kUndefined;
}

Interval least(const Intervals& x) {
  return {std::ranges::min(x, {}, &Interval::low).low, std::ranges::min(x, {}, &Interval::high).high};
}

Interval greatest(const Intervals& x) {
  return {std::ranges::max(x, {}, &Interval::low).low, std::ranges::max(x, {}, &Interval::high).high};
}

const std::map<std::string, Operation>& operations() {
  static const std::map<std::string, Operation> all = {{"+", plus},          {"-", minus},      {"*", times},
                                                       {"/", divided},       {"abs", absolute}, {"sqrt", square_root},
                                                       {"exp", exponential}, {"ln", logarithm}, {"power", power},
                                                       {"pow", power},       {"least", least},  {"greatest", greatest}};
  return all;
}

struct Term {
  Operation operation = nullptr;
  std::vector<Term> arguments;
  std::optional<std::size_t> variable;
  double constant = 0;
};

Term compile(const expr::Syntax& syntax, const std::string& text, const Names& variables) {
  using enum expr::Syntax::Kind;
  if (syntax.kind == kColumn) {
    return {.variable = static_cast<std::size_t>(std::ranges::find(variables, syntax.name) - variables.begin())};
  }
  if (const auto* whole = std::get_if<std::int64_t>(&syntax.value)) return {.constant = static_cast<double>(*whole)};
  if (const auto* real = std::get_if<double>(&syntax.value)) return {.constant = *real};
  const Operation* operation = lookup(operations(), syntax.name);
  if (syntax.kind != kCall || operation == nullptr) {
    throw UsageError(Problem{.key = "function",
                             .cause = "no bounds are known for what stands " + expr::place_in(text, syntax.position),
                             .fix = "Use numbers, + - * /, abs, sqrt, exp, ln, power, least and greatest."});
  }
  Term term{.operation = *operation};
  for (const expr::Syntax& argument : syntax.arguments) term.arguments.push_back(compile(argument, text, variables));
  return term;
}

// Over the cube around the ball.
Interval evaluate(const Term& term, const Vector& centre, double radius) {
  if (term.variable) return {centre[*term.variable] - radius, centre[*term.variable] + radius};
  if (term.operation == nullptr) return {term.constant, term.constant};
  Intervals arguments;
  for (const Term& argument : term.arguments) {
    const Interval part = arguments.emplace_back(evaluate(argument, centre, radius));
    if (std::isnan(part.low) || std::isnan(part.high)) return kUndefined;
  }
  return term.operation(arguments);
}

class Formula final : public Function {
 public:
  explicit Formula(Term term) : term_(std::move(term)) {}

  double value(const Vector& average) const override { return evaluate(term_, average, 0).low; }
  Interval over_ball(const Vector& centre, double radius) const override { return evaluate(term_, centre, radius); }

 private:
  Term term_;
};

}  // namespace

std::shared_ptr<const Function> make_formula(const std::string& text, const Names& variables) {
  const expr::Expression expression("function", text);
  const expr::Syntax& syntax = expression.syntax();
  if (syntax.kind == expr::Syntax::Kind::kColumn && !contains(variables, syntax.name)) {
    throw UsageError(Problem{.key = "function",
                             .cause = in_quotes(text) + " is neither a function nor a column in `of`",
                             .fix = suggest(text, Names{"average", "variance", "norm", "distance", "cosine"})});
  }
  std::vector<Field> fields;
  fields.reserve(variables.size());
  for (const std::string& variable : variables) fields.push_back({variable, Type::kDouble});
  expression.check(Schema(std::move(fields)));
  return std::make_shared<Formula>(compile(syntax, text, variables));
}

}  // namespace bennu::lift

#include "operators/lift/function.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"

// Only arithmetic and square roots are used, which give the same bits on every device that may replay a step.
namespace bennu::lift {
namespace {

using Span = std::span<const double>;

// Keeps the rounding errors of many balancings from adding up to a missed crossing.
constexpr double kMargin = 1e-9;

double dot(Span one, Span other) { return std::inner_product(one.begin(), one.end(), other.begin(), 0.0); }
double sum(Span values) { return std::accumulate(values.begin(), values.end(), 0.0); }
double root_of_size(Span values) { return std::sqrt(static_cast<double>(values.size())); }
Span first_half(Span vector) { return vector.first(vector.size() / 2); }
Span second_half(Span vector) { return vector.last(vector.size() / 2); }

class Average final : public Function {
 public:
  double value(const Vector& average) const override { return sum(average) / static_cast<double>(average.size()); }
  Interval over_ball(const Vector& centre, double radius) const override {
    const double reach = radius / root_of_size(centre);
    return {value(centre) - reach, value(centre) + reach};
  }
  Interval convex_bounds(const Vector& point, const Vector& /*estimate*/) const override {
    return {value(point), value(point)};
  }
};

// Between the sensors, summed over the columns: the mean of the squares less the square of the mean.
class Variance final : public Function {
 public:
  Vector lift(Vector reading) const override {
    const double squares = dot(reading, reading);
    reading.push_back(squares);
    return reading;
  }
  double value(const Vector& average) const override { return average.back() - dot(means(average), means(average)); }
  Interval over_ball(const Vector& centre, double radius) const override {
    const double far = length(means(centre)) + radius;
    const double near = std::max(0.0, length(means(centre)) - radius);
    return {centre.back() - radius - far * far, centre.back() + radius - near * near};
  }
  // It is concave, so it lies under its tangent plane.
  Interval convex_bounds(const Vector& point, const Vector& estimate) const override {
    const double drift = distance(means(point), means(estimate));
    return {value(point), value(point) + drift * drift};
  }

 private:
  static Span means(const Vector& average) { return Span(average).first(average.size() - 1); }
};

// Of the vector less a point, or of its first half less its second.
class Norm final : public Function {
 public:
  Norm(const FunctionChoice& choice, bool of_halves)
      : metric_(choice.metric == "l1" ? kSum : (choice.metric == "max" ? kLargest : kEuclidean)),
        point_(choice.point),
        of_halves_(of_halves) {}

  double value(const Vector& average) const override {
    const Vector apart = difference(average);
    return dot(apart, slope_at(apart));
  }
  Interval over_ball(const Vector& centre, double radius) const override {
    const double reach =
        radius * (of_halves_ ? std::sqrt(2.0) : 1) * (metric_ == kSum ? root_of_size(difference(centre)) : 1);
    return {value(centre) - reach, value(centre) + reach};
  }
  // It is convex, so it lies above its tangent plane.
  Interval convex_bounds(const Vector& point, const Vector& estimate) const override {
    return {dot(difference(point), slope_at(difference(estimate))), value(point)};
  }

 private:
  enum Metric : std::uint8_t { kSum, kEuclidean, kLargest };

  Vector difference(const Vector& vector) const {
    const Span from = of_halves_ ? first_half(vector) : Span(vector);
    Vector apart(from.begin(), from.end());
    add_to(apart, of_halves_ ? second_half(vector) : Span(point_), -1);
    return apart;
  }

  // A subgradient.
  Vector slope_at(const Vector& apart) const {
    Vector slope(apart.size());
    if (metric_ == kSum) {
      std::ranges::transform(apart, slope.begin(), [](double part) { return std::copysign(1.0, part); });
    } else if (metric_ == kLargest) {
      const auto largest = std::ranges::max_element(apart, {}, [](double part) { return std::abs(part); });
      slope[static_cast<std::size_t>(largest - apart.begin())] = std::copysign(1.0, *largest);
    } else if (const double size = length(apart); size > 0) {
      add_to(slope, apart, 1 / size);
    }
    return slope;
  }

  Metric metric_;
  Vector point_;
  bool of_halves_;
};

// Between the two halves of the vector. If neither half turns by more than some angle, the angle between them changes
// by at most twice that; and the vectors within an angle of one direction form a convex cone.
class Cosine final : public Function {
 public:
  double value(const Vector& average) const override { return cosine(first_half(average), second_half(average)); }
  Interval over_ball(const Vector& centre, double radius) const override {
    const double shorter = std::min(length(first_half(centre)), length(second_half(centre)));
    return after_turning(value(centre), radius < shorter ? sine_of(radius / shorter) : 0);
  }
  Interval convex_bounds(const Vector& point, const Vector& estimate) const override {
    const double first = cosine(first_half(point), first_half(estimate));
    const double second = cosine(second_half(point), second_half(estimate));
    return after_turning(value(estimate), std::isnan(first + second) ? 0 : std::min(first, second));
  }

 private:
  static double cosine(Span one, Span other) {
    return std::clamp(dot(one, other) / (length(one) * length(other)), -1.0, 1.0);
  }
  static double sine_of(double cosine) { return std::sqrt(std::max(0.0, 1 - cosine * cosine)); }

  // Both are cosines of angles.
  static Interval after_turning(double between, double turn) {
    if (turn <= 0) return {};
    const double twice = 2 * turn * turn - 1;
    const double spread = sine_of(between) * sine_of(twice);
    return {twice <= -between ? -1 : between * twice - spread, twice <= between ? 1 : between * twice + spread};
  }
};

}  // namespace

void add_to(Vector& to, std::span<const double> more, double factor) {
  if (to.size() < more.size()) to.resize(more.size());
  for (std::size_t part = 0; part < more.size(); ++part) to[part] += factor * more[part];
}

double length(std::span<const double> vector) { return std::sqrt(dot(vector, vector)); }

double distance(std::span<const double> one, std::span<const double> other) {
  Vector apart(one.begin(), one.end());
  add_to(apart, other, -1);
  return length(apart);
}

std::shared_ptr<const Function> make_function(const FunctionChoice& choice) {
  const std::size_t size = choice.variables.size();
  if (size == 0) throw UsageError(Problem{.key = "of", .cause = "it names no column"});
  if (!choice.point.empty() && (choice.name != "norm" || choice.point.size() != size)) {
    throw UsageError(Problem{.key = "point", .cause = fmt::format("it goes with `norm`, and needs {} numbers", size)});
  }
  if ((choice.name == "distance" || choice.name == "cosine") && size % 2 != 0) {
    throw UsageError(Problem{.key = "function",
                             .cause = choice.name + " compares the first half of the columns with the second",
                             .fix = "Name an even number of columns in `of`."});
  }
  if (choice.name == "average") return std::make_shared<Average>();
  if (choice.name == "variance") return std::make_shared<Variance>();
  if (choice.name == "norm" || choice.name == "distance") return std::make_shared<Norm>(choice, choice.name != "norm");
  if (choice.name == "cosine") return std::make_shared<Cosine>();
  return make_formula(choice.name, choice.variables);
}

// The balls that have the estimate and each point as their diameters cover the convex hull of them all.
bool is_safe(const Function& function, Technique technique, const Vector& point, const Zone& zone) {
  if (zone.estimate.empty()) return false;
  Interval reach;
  if (technique == Technique::kBalls) {
    Vector centre;
    add_to(centre, point, 0.5);
    add_to(centre, zone.estimate, 0.5);
    reach = function.over_ball(centre, distance(point, zone.estimate) / 2);
  } else {
    reach = function.convex_bounds(point, zone.estimate);
  }
  const auto [low, high] = zone.band;
  return (std::isinf(low) || reach.low > low + kMargin * std::abs(low)) &&
         (std::isinf(high) || reach.high < high - kMargin * std::abs(high));
}

}  // namespace bennu::lift

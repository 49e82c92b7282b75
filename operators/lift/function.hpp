#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "operators/api/params.hpp"

// Functions of the average of the sensors' vectors, and the tests by which a sensor knows alone that all is well.
namespace bennu::lift {

using Vector = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// to += factor * more. An empty vector counts as zeros.
void add_to(Vector& to, std::span<const double> more, double factor = 1);
double length(std::span<const double> vector);
double distance(std::span<const double> one, std::span<const double> other);

struct Interval {
  double low = -kInfinity;
  double high = kInfinity;

  void serialize(auto& archive, unsigned /*version*/) { archive(low, high); }
};

// For a function of your own, derive from this. Bounds may be loose, which costs messages, but never too tight.
class Function {
 public:
  virtual ~Function() = default;

  // What is averaged over the sensors. It starts with the reading itself.
  virtual Vector lift(Vector reading) const { return reading; }
  // NaN where it is not defined.
  virtual double value(const Vector& average) const = 0;
  // Holds every value in the ball, and never shrinks as the radius grows.
  virtual Interval over_ball(const Vector& centre, double radius) const = 0;
  // Holds the value at the point. The points whose bounds lie within any one interval must form a convex set.
  virtual Interval convex_bounds(const Vector& point, const Vector& estimate) const {
    return over_ball(estimate, distance(point, estimate));
  }
};

struct FunctionChoice {
  std::string name;  // average, variance, norm, distance, cosine, or else a formula over the variables.
  Names variables;
  std::string metric = "l2";  // Of norm and distance: l1, l2 or max.
  Vector point;               // What norm is measured from; the origin if empty.
};

// Throws a UsageError if it does not fit the variables.
std::shared_ptr<const Function> make_function(const FunctionChoice& choice);
std::shared_ptr<const Function> make_formula(const std::string& text, const Names& variables);

enum class Technique : std::uint8_t { kZones, kBalls };

// What a full synchronisation leaves: the average then, and the values that would be no news.
struct Zone {
  Vector estimate;  // Empty while too few sensors have a reading.
  Interval band;

  void serialize(auto& archive, unsigned /*version*/) { archive(estimate, band); }
};

// If this holds for some points, the function's value at any average of them is inside the band.
bool is_safe(const Function& function, Technique technique, const Vector& point, const Zone& zone);

// The side of the threshold that the value is on. The threshold itself is not above.
inline Interval side_of(double value, double threshold) {
  return value > threshold ? Interval{.low = threshold} : Interval{.high = threshold};
}

}  // namespace bennu::lift

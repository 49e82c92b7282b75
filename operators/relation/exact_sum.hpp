#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace bennu::relation {

// A sum without rounding, as doubles whose bits do not overlap (Shewchuk's expansions). So a value that is added and
// later subtracted leaves no trace, however large it was. The values must be finite, and so must their sum.
class ExactSum {
 public:
  void add(double value) {
    std::size_t kept = 0;
    for (double part : parts_) {
      if (std::abs(value) < std::abs(part)) std::swap(value, part);
      const double sum = value + part;
      if (const double lost = part - (sum - value); lost != 0) parts_[kept++] = lost;
      value = sum;
    }
    parts_.resize(kept);
    if (value != 0) parts_.push_back(value);
  }

  void add_product(double a, double b) {
    add(a * b);
    add(std::fma(a, b, -(a * b)));
  }

  const std::vector<double>& parts() const { return parts_; }

  // The nearest double, which does not depend on how the sum came about.
  double rounded() const {
    double sum = 0;
    for (std::size_t left = parts_.size(); left > 0; --left) {
      const double before = std::exchange(sum, sum + parts_[left - 1]);
      const double lost = parts_[left - 1] - (sum - before);
      if (lost == 0) continue;
      // What looks like a tie is decided by the parts below it.
      const bool leans_on = left > 1 && (lost < 0) == (parts_[left - 2] < 0);
      return leans_on && (sum + (2 * lost)) - sum == 2 * lost ? sum + (2 * lost) : sum;
    }
    return sum;
  }

  // Of a sum of integers. Nothing if it overflows.
  std::optional<std::int64_t> whole() const {
    if (!(std::abs(rounded()) <= 0x1p63)) return std::nullopt;
    std::uint64_t bits = 0;
    for (const double part : parts_) {
      const auto size = static_cast<std::uint64_t>(std::fmod(std::abs(part), 0x1p64));
      bits += part < 0 ? 0 - size : size;
    }
    const auto sum = static_cast<std::int64_t>(bits);
    return (sum < 0) == (rounded() < 0) ? std::optional(sum) : std::nullopt;
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(parts_); }

 private:
  std::vector<double> parts_;  // The smallest first.
};

}  // namespace bennu::relation

#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace bennu::sketch {

// Counters stop here, so that no sum of two overflows.
constexpr std::int64_t kMaxCount = std::int64_t{1} << 61U;

inline std::int64_t capped_sum(std::int64_t a, std::int64_t b) { return std::clamp(a + b, -kMaxCount, kMaxCount); }

// Stands between the values of a key of several columns.
constexpr char kKeySeparator = '\x1f';

// A sketch's answer, and the range in which it promises the truth to be.
struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

// Rows of counters, in each of which a key has one. With probability 1 - risk, a key shares at least one of its
// counters with no more than `error` of all that was counted.
struct Grid {
  static constexpr std::uint32_t kMaxWidth = 1U << 16U;
  static constexpr std::uint32_t kMaxDepth = 16;

  std::uint32_t width = 1;
  std::uint32_t depth = 1;

  // Throws a UsageError if it would be larger than the limits.
  static Grid with(double error, double risk);

  std::uint32_t cells() const { return width * depth; }
  std::uint32_t cell(std::string_view key, std::uint32_t row) const;
  double error() const;
  bool is_valid() const { return width >= 1 && width <= kMaxWidth && depth >= 1 && depth <= kMaxDepth; }
  std::string text() const;

  void serialize(auto& archive, unsigned /*version*/) { archive(width, depth); }
};

}  // namespace bennu::sketch

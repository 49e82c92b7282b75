#include "operators/sketch/count_min.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "base/error.hpp"

namespace bennu::sketch {

Grid Grid::with(double error, double risk) {
  const double width = std::ceil(std::numbers::e / error);
  const double depth = std::max(1.0, std::ceil(-std::log(risk)));
  if (!(error > 0 && risk > 0 && width <= kMaxWidth && depth <= kMaxDepth)) {
    throw UsageError(fmt::format("a sketch has at most {} by {} counters", kMaxWidth, kMaxDepth),
                     "Allow a larger error or risk.");
  }
  return {static_cast<std::uint32_t>(width), static_cast<std::uint32_t>(depth)};
}

std::uint32_t Grid::cell(std::string_view key, std::uint32_t row) const {
  return row * width + static_cast<std::uint32_t>(stable_hash(key, std::uint64_t{row} * 0x9e3779b97f4a7c15U) % width);
}

double Grid::error() const { return std::min(1.0, std::numbers::e / width); }

std::string Grid::text() const { return fmt::format("{} by {} counters", width, depth); }

void CountMin::add(std::string_view key, std::int64_t count) {
  for (std::uint32_t row = 0; row < grid_.depth; ++row) {
    std::int64_t& counter = counters_[grid_.cell(key, row)];
    counter = capped_sum(counter, count);
  }
  total_ = capped_sum(total_, count);
}

void CountMin::merge(const CountMin& other) {
  invariant(grid_.width == other.grid_.width && grid_.depth == other.grid_.depth, "merged sketches have one shape");
  for (std::size_t cell = 0; cell < counters_.size(); ++cell) {
    counters_[cell] = capped_sum(counters_[cell], other.counters_[cell]);
  }
  total_ = capped_sum(total_, other.total_);
  noise_variance_ += other.noise_variance_;
}

void CountMin::perturb(const std::function<std::int64_t()>& draw, double variance) {
  for (std::int64_t& counter : counters_) counter = capped_sum(counter, draw());
  total_ = capped_sum(total_, draw());
  noise_variance_ += variance;
}

double CountMin::noise_margin() const { return 3 * std::sqrt(noise_variance_); }

Estimate CountMin::count(std::string_view key) const {
  std::vector<std::int64_t> counts(grid_.depth);
  for (std::uint32_t row = 0; row < grid_.depth; ++row) counts[row] = counters_[grid_.cell(key, row)];
  std::ranges::sort(counts);
  // The least of noisy counters would be too low.
  const auto value = static_cast<double>(counts[noise_variance_ > 0 ? (counts.size() - 1) / 2 : 0]);
  return {value, std::max(0.0, value - grid_.error() * total().high - noise_margin()),
          std::max(0.0, value + noise_margin())};
}

Estimate CountMin::total() const {
  const auto value = static_cast<double>(total_);
  return {value, std::max(0.0, value - noise_margin()), std::max(0.0, value + noise_margin())};
}

// Only the counters that are in use, each after the number of zeros before it.
void CountMin::serialize(Writer& archive, unsigned /*version*/) const {
  archive(grid_, total_, noise_variance_);
  archive.varint(counters_.size() - static_cast<std::size_t>(std::ranges::count(counters_, 0)));
  std::uint32_t zeros = 0;
  for (const std::int64_t counter : counters_) {
    if (counter == 0) {
      ++zeros;
    } else {
      archive(std::exchange(zeros, 0U), counter);
    }
  }
}

void CountMin::serialize(Reader& archive, unsigned /*version*/) {
  const auto in_range = [this](std::int64_t count) {
    return count <= kMaxCount && count >= (noise_variance_ > 0 ? -kMaxCount : 0);
  };
  archive(grid_, total_, noise_variance_);
  Reader::require(grid_.is_valid() && noise_variance_ >= 0 && in_range(total_), "a sketch is out of range");
  counters_.assign(grid_.cells(), 0);
  std::size_t cell = 0;
  for (std::size_t left = archive.count(2); left > 0; --left) {
    std::uint32_t zeros = 0;
    std::int64_t counter = 0;
    archive(zeros, counter);
    Reader::require(zeros < counters_.size() - cell && in_range(counter), "a sketch's counter is out of range");
    cell += zeros;
    counters_[cell++] = counter;
  }
}

}  // namespace bennu::sketch

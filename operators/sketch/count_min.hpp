#pragma once

#include <functional>
#include <vector>

#include "base/archive.hpp"
#include "operators/sketch/counters.hpp"

namespace bennu::sketch {

// Cormode and Muthukrishnan's sketch of how often each key occurred. Merging loses nothing.
class CountMin {
 public:
  explicit CountMin(Grid grid = {}) : grid_(grid), counters_(grid.cells()) {}

  // From 0 to kMaxCount.
  void add(std::string_view key, std::int64_t count = 1);
  // Of the same shape.
  void merge(const CountMin& other);
  // Adds a draw to each counter and to the total, which are `depth` + 1 numbers for each key.
  void perturb(const std::function<std::int64_t()>& draw, double variance);

  Estimate count(std::string_view key) const;
  Estimate total() const;
  // Equal for sketches that can be merged.
  std::string shape() const { return "a Count-Min sketch of " + grid_.text(); }

  void serialize(Writer& archive, unsigned version) const;
  void serialize(Reader& archive, unsigned version);

 private:
  double noise_margin() const;

  Grid grid_;
  std::vector<std::int64_t> counters_;
  std::int64_t total_ = 0;
  double noise_variance_ = 0;  // Of each counter.
};

}  // namespace bennu::sketch

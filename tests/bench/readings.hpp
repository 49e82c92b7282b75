#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "measuring.hpp"

namespace bennu::bench {

inline double value_of_row(std::int64_t i) { return static_cast<double>(i * 2654435761 % (1LL << 32)) / 0x1p32 * 100; }

// One size of telemetry.yaml, with the right answer as worked out without any of Bennu's operators.
class Readings {
 public:
  struct Shape {
    std::int64_t rows = 0;
    std::int64_t sensors = 1000;
    Duration step = 100us;
    bool text_keys = false;
  };

  explicit Readings(const Shape& shape);

  // The call of `bennu run` or `bennu deploy` that writes the windows into the folder.
  Names call(const std::string& command, const ScratchFolder& folder, const std::string& process = "telemetry") const;
  // Throws an Error unless every row that such a call has written is right, and none is missing.
  void check(const ScratchFolder& folder) const;
  Cost run(bool protect) const;
  // Of totals.yaml.
  Cost run_to_totals(bool protect) const;
  // In millions of rows a second.
  double rate_in(double seconds) const { return static_cast<double>(shape_.rows) / seconds / 1e6; }
  std::string totals() const;

  struct Cell {
    std::int64_t count = 0;
    double sum = 0;
    double peak = 0;

    void add(double f) { *this = {count + 1, sum + f, std::max(peak, f)}; }
    bool operator==(const Cell&) const = default;
  };
  // By window and sensor.
  const std::vector<Cell>& answer() const { return answer_; }

 private:
  // The number of windows, and the sums of their counts, averages and maxima.
  std::pair<std::int64_t, Cell> sums() const;
  bool cross_off(std::string_view line, std::vector<Cell>& cells) const;

  Shape shape_;
  std::vector<Cell> answer_;
};

}  // namespace bennu::bench

#pragma once

#include <variant>

#include "operators/sketch/count_min.hpp"
#include "operators/sketch/distinct_count.hpp"
#include "operators/sketch/ecm_sketch.hpp"

namespace bennu::sketch {

// The column `sketch` holds one of these, as `encode` writes it. The order of the kinds is stored.
using Sketch = std::variant<CountMin, EcmSketch, DistinctCount>;

constexpr std::string_view kSketchColumn = "sketch";
constexpr std::string_view kSensorColumn = "sensorId";

inline std::string shape_of(const Sketch& sketch) {
  return std::visit([](const auto& kind) { return kind.shape(); }, sketch);
}

}  // namespace bennu::sketch

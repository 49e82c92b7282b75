#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "operators/api/operator.hpp"

// A reading or a state, with a number for each of the columns in `of`.
namespace bennu::gossip {

using Point = std::vector<double>;

constexpr std::size_t kMaxDimensions = 16;
// So that no sum of squares overflows.
constexpr double kLargestValue = 1e100;
// How many possible states a device may have at a time.
constexpr std::size_t kMaxStates = 32;

bool is_in_range(const Point& point);

// The parameter `of`. Throws a UsageError for a list that cannot be the columns of a point.
Names dimensions_in(const Params& params);
// Throws a UsageError if a port's columns are known, and do not have a number for each dimension.
void check_dimensions(const InputSchemas& inputs, const Names& of);
// `timestamp`, and a double for each dimension.
Schema schema_of_points(const Names& of);
// Nothing unless the row has a number in range for each dimension.
std::optional<Point> point_at(const Batch& rows, std::size_t row, const Names& of);

}  // namespace bennu::gossip

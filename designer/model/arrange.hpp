#pragma once

#include <vector>

#include "designer/model/drawing.hpp"

namespace bennu::designer {

constexpr int kColumnGap = 72;
constexpr int kRowGap = 48;

// A place for each box. Those that are `loose` are put in columns from the sources to the sinks, from `corner` on, with
// their arrows as level as can be. The others stay where they are.
std::vector<Point> arrange(const Drawing& drawing, const std::vector<bool>& loose, Point corner);

}  // namespace bennu::designer

#pragma once

#include "designer/model/drawing.hpp"

namespace bennu::designer {

// How the placement of a box with `each` begins.
constexpr const char* kOnEach = "on each ";

// It stands for an instance on every device with a tag.
inline bool is_group(const Box& box) { return box.placement.starts_with(kOnEach); }

}  // namespace bennu::designer

#pragma once

#include <vector>

#include "processes/plan.hpp"

namespace bennu {

// For an editor to offer: for each operator, the columns that are known to reach it. The plan, compiled with
// Paths::kHere, may have errors.
std::vector<Names> input_columns(const Plan& plan, const Registry& registry);

}  // namespace bennu

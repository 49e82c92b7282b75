#pragma once

#include <memory>
#include <string_view>

#include "processes/planner/planner.hpp"

namespace bennu::planner {

// Carries out a script's definitions, and plans its one query. The script has been through `without_comments`. Throws
// a UsageError, which is an expr::PlacedError if a word is to blame.
std::unique_ptr<PlannedQuery> plan_script(std::string_view script, cql::Environment environment);

}  // namespace bennu::planner

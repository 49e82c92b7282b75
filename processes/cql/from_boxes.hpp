#pragma once

#include <string>

#include "processes/plan.hpp"

namespace bennu::cql {

// A script with a query for each sink, which gives the rows that the sink gets. Placement and reliability are left
// out. Throws a UsageError that names a box which CQL cannot express.
std::string script_of(const Plan& plan, const Registry& registry);

}  // namespace bennu::cql

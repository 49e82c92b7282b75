#pragma once

#include <string>

#include "processes/cql/binder.hpp"

namespace bennu::planner {

using cql::Step;

// Moves conditions towards the sources, merges and drops projections, splits the aggregates that sensors can begin, and
// leaves out the columns that nothing needs. The rows stay the same.
void rewrite(cql::BoundQuery& query, const Registry& registry);

// The column with the sensors' numbers, if all up to this step can run on each sensor. Else it is empty.
std::string sensor_column(const Step& step);
// Whether a sensor can do the step by itself, given only its own rows of the step's input.
bool fits_a_sensor(const Step& step);

}  // namespace bennu::planner

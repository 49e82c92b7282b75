#pragma once

#include "operators/api/registry.hpp"

namespace bennu {

void add_sketch_operators(Registry& registry);

namespace sketch {

void add_merge_and_query(Registry& registry);
void add_crowds(Registry& registry);
// After those, whose declarations it builds on.
void add_reports(Registry& registry);

// For the operators' examples: a minute of distinct counts from three sensors, every 10 s, of which one drops out.
Batch example_sketches();

}  // namespace sketch
}  // namespace bennu

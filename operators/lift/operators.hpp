#pragma once

#include "operators/api/registry.hpp"

// The family's types, and what their examples share.
namespace bennu::lift {

void add_readings(Registry& registry);
void add_reporting(Registry& registry);
void add_thresholds(Registry& registry);
void add_outliers(Registry& registry);
void add_latent_faults(Registry& registry);

// Of the columns `a` and `b`, a minute apart.
Batch example_readings();

}  // namespace bennu::lift

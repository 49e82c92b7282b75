#pragma once

#include "operators/api/registry.hpp"

namespace bennu {

void add_mobility_operators(Registry& registry);

namespace mobility {

void add_sources(Registry& registry);
void add_visit_filters(Registry& registry);
void add_profiles(Registry& registry);

}  // namespace mobility
}  // namespace bennu

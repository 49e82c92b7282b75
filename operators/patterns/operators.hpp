#pragma once

#include "operators/api/registry.hpp"

namespace bennu {

void add_pattern_match(Registry& registry);
void add_privacy_reorder(Registry& registry);

inline void add_pattern_operators(Registry& registry) {
  add_pattern_match(registry);
  add_privacy_reorder(registry);
}

}  // namespace bennu

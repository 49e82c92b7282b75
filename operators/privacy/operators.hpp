#pragma once

#include "operators/api/registry.hpp"

namespace bennu {

void add_privacy_operators(Registry& registry);

}  // namespace bennu

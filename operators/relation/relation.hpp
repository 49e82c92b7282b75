#pragma once

#include <array>
#include <string_view>

#include "operators/api/registry.hpp"

namespace bennu {

// The input ports of `relation`, in the order of its `windows`.
constexpr auto kRelationPorts = std::to_array<std::string_view>({"in", "in2", "in3", "in4", "in5", "in6"});

void add_relation(Registry& registry);

}  // namespace bennu

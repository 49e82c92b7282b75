#pragma once

#include "operators/api/registry.hpp"

namespace bennu {

namespace gossip {

OperatorSpec aggregate_spec();
OperatorSpec summarise_spec();
OperatorSpec household_spec();

}  // namespace gossip

inline void add_gossip_operators(Registry& registry) {
  registry.add(gossip::aggregate_spec());
  registry.add(gossip::summarise_spec());
  registry.add(gossip::household_spec());
}

}  // namespace bennu

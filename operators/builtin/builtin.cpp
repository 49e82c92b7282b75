#include "operators/builtin/builtin.hpp"

#include "operators/connect/connect.hpp"
#include "operators/gossip/operators.hpp"
#include "operators/health/health.hpp"
#include "operators/io/io.hpp"
#include "operators/lift/lift.hpp"
#include "operators/mining/operators.hpp"
#include "operators/mobility/operators.hpp"
#include "operators/patterns/operators.hpp"
#include "operators/privacy/operators.hpp"
#include "operators/relation/relation.hpp"
#include "operators/sketch/operators.hpp"
#include "operators/stream/stream.hpp"

namespace bennu {

Registry builtin_operators() {
  Registry registry;
  add_stream_operators(registry);
  add_relation(registry);
  add_mining_operators(registry);
  add_io_operators(registry);
  add_connectors(registry);
  add_health_operators(registry);
  add_sketch_operators(registry);
  add_privacy_operators(registry);
  add_pattern_operators(registry);
  add_mobility_operators(registry);
  add_gossip_operators(registry);
  add_lift_operators(registry);
  return registry;
}

}  // namespace bennu

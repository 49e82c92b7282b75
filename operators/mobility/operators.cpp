#include "operators/mobility/operators.hpp"

namespace bennu {

void add_mobility_operators(Registry& registry) {
  mobility::add_sources(registry);
  mobility::add_visit_filters(registry);
  mobility::add_profiles(registry);
}

}  // namespace bennu

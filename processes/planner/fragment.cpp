#include "processes/planner/fragment.hpp"

#include <algorithm>

#include "operators/mining/operators.hpp"

namespace bennu::planner {

const Inlet& Allocation::current() const {
  const auto inlet = std::ranges::find(inlets, split.on_sensors, &Inlet::on_sensors);
  invariant(inlet != inlets.end(), "the plan of a network of motes has an inlet");
  return *inlet;
}

std::uint64_t Fragment::signature(std::size_t step) const {
  std::uint64_t hash = stable_hash(stream().name);
  for (std::size_t index = 0; index <= step; ++index) {
    if (is_selective(*chain[index])) hash = stable_hash(encode(cql::box_of(*chain[index]).with), hash);
  }
  return hash;
}

mining::SensorField Fragment::field() const { return mining::field_of(params_of(*combiner)); }

Params params_of(const Step& step) {
  static const Registry kSynopses = [] {
    Registry registry;
    add_mining_operators(registry);
    return registry;
  }();
  return {kSynopses.at(step.synopsis.type).params, step.synopsis.with};
}

}  // namespace bennu::planner

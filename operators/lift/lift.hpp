#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "operators/api/registry.hpp"

namespace bennu {

void add_lift_operators(Registry& registry);

namespace lift {

class Function;
using FunctionMaker = std::function<std::shared_ptr<const Function>(const Params&)>;

// Adds a pair of types like lift.monitor_sensor and lift.monitor, for a function that has these parameters. The names
// must outlive the registry.
void add_monitor(Registry& registry, std::string_view sensor_type, std::string_view coordinator_type,
                 const std::vector<ParamSpec>& params, const FunctionMaker& make);

}  // namespace lift
}  // namespace bennu

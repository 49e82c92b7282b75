#pragma once

#include <string_view>

#include "operators/api/registry.hpp"
#include "operators/patterns/guard.hpp"

// What `bennu patterns` reads of the operator's parameters.
namespace bennu::patterns {

constexpr std::string_view kReorderType = "privacy.reorder";

Policy policy_in(const Params& params);
Guard::Options guard_options_in(const Params& params);

}  // namespace bennu::patterns

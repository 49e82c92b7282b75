#pragma once

#include "operators/api/registry.hpp"

namespace bennu::kafka {

OperatorSpec read_spec();
OperatorSpec write_spec();

}  // namespace bennu::kafka

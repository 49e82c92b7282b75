#pragma once

#include <vector>

#include "designer/live/session/picture.hpp"

namespace bennu::designer {

// Fills in a picture's processes, devices and boxes from the core's status. Its `devices` hold those that are known at
// first hand, if any, and `process` is the one that is watched.
void portray(const Status& status, const ProcessStatus* process, const Chronicle& chronicle, Picture& picture);

}  // namespace bennu::designer

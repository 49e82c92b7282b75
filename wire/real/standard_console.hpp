#pragma once

#include <memory>

#include "wire/real/real_world.hpp"

namespace bennu {

// Results go to standard output, and the log to standard error.
std::unique_ptr<Console> make_standard_console(PrintStyle style, Severity log_from,
                                               LogFormat format = LogFormat::kText);

}  // namespace bennu

#pragma once

#include <string_view>

namespace bennu {

// A `Start` that has a value of this name is a request to an operator that is no workflow. It comes to `on_signal`.
constexpr std::string_view kRequestMark = "(request)";

}  // namespace bennu

#pragma once

#include <string>
#include <string_view>

namespace bennu::designer {

// The port from which a workflow's `on_failure` is drawn. It is the plan's kPresencePort.
constexpr std::string_view kFailsPort = "(presence)";

// A connection as it is written, with its ports spelled out as a plan's edges have them. Unlike in a plan, `X.bypass`
// is one arrow, from the port `bypass` of X.
struct Arrow {
  std::string from;
  std::string from_port;
  std::string to;
  std::string to_port;

  auto operator<=>(const Arrow&) const = default;
};

}  // namespace bennu::designer

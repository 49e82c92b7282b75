#pragma once

#include <optional>

#include "designer/live/session/session.hpp"

class QWidget;

namespace bennu::designer {

// Asks for a core's addresses and a key file, and remembers them for the next time. Nothing if the user declines.
std::optional<RemoteCore> ask_for_core(QWidget& parent);

}  // namespace bennu::designer

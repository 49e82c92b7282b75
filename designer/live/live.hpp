#pragma once

#include <memory>
#include <string>

namespace bennu::designer {

class Window;

// Lets the window run, watch and break its process, for as long as the result is kept. That must go before the window
// does, and ends every program that it has started. `program` is `bennu`; by default the one beside this program.
[[nodiscard]] std::shared_ptr<void> attach_live(Window& window, std::string program = "");

}  // namespace bennu::designer

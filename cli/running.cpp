#include "cli/running.hpp"

#include <cstdlib>
#include <utility>

#include "wire/keys/keys.hpp"
#include "wire/real/address.hpp"
#include "wire/real/core_addresses.hpp"

namespace bennu::cli {

Names core_addresses(const Arguments& arguments) { return arguments.parsed(kCore.name, parse_core_addresses); }

std::string address_in(const Arguments& arguments, std::string_view option) {
  return arguments.has(option) ? arguments.parsed(option, parse_address).text() : "";
}

void on_first_interrupt(RealWorld& real, Task stop) {
  real.on_interrupt([stop = std::move(stop), stopping = std::make_shared<bool>(false)] {
    if (std::exchange(*stopping, true)) std::_Exit(static_cast<int>(Exit::kInterrupted));
    stop();
  });
}

Exit serve(RealWorld& real, const std::string& who) {
  on_first_interrupt(real, [&real] { real.stop(); });
  real.world().console.log(Severity::kInfo,
                           who + " listens on " + std::string(without_key(real.world().network.address())));
  real.run();
  return Exit::kDone;
}

void keep_doing(Clock& clock, Task task) {
  clock.at(clock.now() + 100ms, [&clock, task = std::move(task)] {
    task();
    keep_doing(clock, task);
  });
}

}  // namespace bennu::cli

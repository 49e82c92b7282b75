#include "cli/core_call.hpp"
#include "cli/subcommands.hpp"

namespace bennu::cli {
namespace {

Exit stop_process(const Arguments& arguments) {
  const std::string name = arguments.text(kProcessName.name);
  return carry_out(arguments, Stop{.process = name, .force = arguments.has("--force")}, name + " has ended");
}

}  // namespace

Subcommand stop_command() {
  return {.name = "stop",
          .help = "Ends a process's sources, and returns once its rows have drained.",
          .options = {kProcessName,
                      {.name = "--force", .help = "Ends it at once, giving up the rows on their way."},
                      kCore,
                      kKeys,
                      kTimeout},
          .run = stop_process};
}

}  // namespace bennu::cli

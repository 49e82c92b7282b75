#include "cli/core_call.hpp"
#include "cli/subcommands.hpp"

namespace bennu::cli {
namespace {

Exit wait_for_process(const Arguments& arguments) {
  const std::string name = arguments.text(kProcessName.name);
  return carry_out(arguments, Wait{.process = name}, name + " has ended");
}

}  // namespace

Subcommand wait_command() {
  return {.name = "wait",
          .help = "Returns once a process has finished or been stopped.",
          .options = {kProcessName, kCore, kKeys, kTimeout},
          .run = wait_for_process};
}

}  // namespace bennu::cli

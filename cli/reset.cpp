#include "cli/core_call.hpp"
#include "cli/subcommands.hpp"

namespace bennu::cli {
namespace {

Exit reset_operator(const Arguments& arguments) {
  const auto [process, op] = operator_name(arguments);
  return carry_out(arguments, Reset{.process = process, .op = op}, op + " runs with empty state");
}

}  // namespace

Subcommand reset_command() {
  return {.name = "reset",
          .help = "Gives up an operator's state, and starts it empty.",
          .options = {kOperatorName, kCore, kKeys, kTimeout},
          .run = reset_operator};
}

}  // namespace bennu::cli

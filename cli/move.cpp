#include "cli/core_call.hpp"
#include "cli/subcommands.hpp"

namespace bennu::cli {
namespace {

Exit move_operator(const Arguments& arguments) {
  const auto [process, op] = operator_name(arguments);
  const std::string node = arguments.text("NODE");
  return carry_out(arguments, Move{.process = process, .op = op, .node = node}, op + " runs on " + node);
}

}  // namespace

Subcommand move_command() {
  return {.name = "move",
          .help = "Moves an operator, with its state, to another node.",
          .options = {kOperatorName,
                      {.name = "NODE", .help = "Where it is to run.", .required = true},
                      kCore,
                      kKeys,
                      kTimeout},
          .run = move_operator};
}

}  // namespace bennu::cli

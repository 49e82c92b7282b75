#include "cli/core_call.hpp"
#include "cli/subcommands.hpp"

namespace bennu::cli {
namespace {

Exit drain_node(const Arguments& arguments) {
  const Drain drain{.node = arguments.text("NODE"), .undo = arguments.has("--undo")};
  return carry_out(arguments, drain, drain.node + (drain.undo ? " takes work again" : " is drained"));
}

}  // namespace

Subcommand drain_command() {
  return {.name = "drain",
          .help = "Moves all work that can move off a node.",
          .options = {{.name = "NODE", .help = "The node.", .required = true},
                      {.name = "--undo", .help = "Lets it take work again."},
                      kCore,
                      kKeys,
                      kTimeout},
          .run = drain_node};
}

}  // namespace bennu::cli

#include "cli/site_call.hpp"
#include "cli/subcommands.hpp"

namespace bennu::cli {
namespace {

Exit remove_node(const Arguments& arguments) {
  const std::string node = arguments.text("NODE");
  if (!ask_site(arguments, RemoveNode{node})) return Exit::kInterrupted;
  tell(node + " is removed");
  return Exit::kDone;
}

}  // namespace

Subcommand remove_command() {
  return {.name = "remove",
          .help = "Forgets a node that is down for good, and revokes its key.",
          .options = {{.name = "NODE", .help = "The node.", .required = true}, kCore, kKeys, kTimeout},
          .run = remove_node};
}

}  // namespace bennu::cli

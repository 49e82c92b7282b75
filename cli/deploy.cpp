#include "cli/core_call.hpp"
#include "cli/loading.hpp"
#include "cli/plugins.hpp"
#include "cli/subcommands.hpp"

namespace bennu::cli {
namespace {

Exit deploy_process(const Arguments& arguments) {
  Deploy deploy{
      .plan = checked_process(arguments.text(kProcessFile.name), arguments, operator_types(arguments), Paths::kRemote)};
  const std::string success = deploy.plan.name + " is deployed";
  return carry_out(arguments, std::move(deploy), success);
}

}  // namespace

Subcommand deploy_command() {
  return {.name = "deploy",
          .help = "Starts a process on the layers, and returns once it runs.",
          .options = {kProcessFile, kSet, kPlugin, kCore, kKeys, kTimeout},
          .run = deploy_process};
}

}  // namespace bennu::cli

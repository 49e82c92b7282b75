#include "cli/core_call.hpp"
#include "cli/subcommands.hpp"

namespace bennu::cli {
namespace {

constexpr Option kTarget{
    .name = "NAME[.WORKFLOW]", .help = "The process, and perhaps one of its workflows.", .required = true};
constexpr Option kValue{
    .name = "--set", .value = "KEY=VALUE", .help = "A column of the run's row. May be repeated.", .repeated = true};

Exit start(const Arguments& arguments) {
  const std::string target = arguments.text(kTarget.name);
  const std::size_t dot = target.find('.');
  if (dot != std::string::npos) {
    const Start command{target.substr(0, dot), target.substr(dot + 1), arguments.pairs(kValue.name)};
    return carry_out(arguments, command, "a run of " + command.workflow + " is on its way");
  }
  if (arguments.has(kValue.name)) {
    throw UsageError("--set is for a workflow, and a process starts again as it was",
                     "Name a workflow, as in NAME.WORKFLOW, or use `bennu deploy`.");
  }
  return carry_out(arguments, Activate{.process = target}, target + " is running");
}

}  // namespace

Subcommand start_command() {
  return {.name = "start",
          .help = "Starts a workflow by hand, or a process that has ended anew.",
          .options = {kTarget, kValue, kCore, kKeys, kTimeout},
          .run = start};
}

}  // namespace bennu::cli

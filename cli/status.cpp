#include "cli/core_call.hpp"
#include "cli/json_report.hpp"
#include "cli/status_report.hpp"
#include "cli/subcommands.hpp"

namespace bennu::cli {
namespace {

Exit show_status(const Arguments& arguments) {
  CoreCall call(arguments);
  Client client(call.world(), call.addresses());
  Status status;
  client.status([&](Status answer) {
    status = std::move(answer);
    call.end(Outcome::done());
  });
  if (call.run(client) != Exit::kDone) return Exit::kInterrupted;

  if (arguments.has("--json")) {
    write_json(to_json(status));
    return Exit::kDone;
  }
  std::string text = nodes_table(status);
  for (const ProcessStatus& process : status.processes) text += "\n" + process_table(process);
  write_result(status.processes.empty() ? text + "\nNo process is deployed.\n" : text);
  return Exit::kDone;
}

}  // namespace

Subcommand status_command() {
  return {.name = "status",
          .help = "Shows the nodes, and where each process's operators run.",
          .options = {{.name = "--json", .help = "Writes JSON, for scripts."}, kCore, kKeys, kTimeout},
          .run = show_status};
}

}  // namespace bennu::cli

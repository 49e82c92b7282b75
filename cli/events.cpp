#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/core_call.hpp"
#include "cli/json_report.hpp"
#include "cli/subcommands.hpp"
#include "fleet/site_client.hpp"

namespace bennu::cli {
namespace {

constexpr Duration kAskEvery = 250ms;

void show(const SiteEvent& event, bool as_json) {
  const std::string time = format_timestamp(std::chrono::floor<std::chrono::milliseconds>(event.time));
  if (as_json) {
    write_json(boost::json::object{{"number", event.number},
                                   {"timestamp", time},
                                   {"kind", event.kind},
                                   {"subject", event.subject},
                                   {"detail", event.detail}});
  } else {
    const std::string line = fmt::format("{:<24}  {:<16}  {}  {}", time, event.kind, event.subject, event.detail);
    write_result(printable(trim(line)) + "\n");
  }
}

Exit show_events(const Arguments& arguments) {
  const bool follows = arguments.has("--follow");
  CoreCall call(arguments);
  if (follows) call.accept_timeout();
  SiteClient client(call.world(), call.addresses());
  std::uint64_t shown = 0;
  Task ask;
  const auto take = [&](const SiteAnswer& answer) {
    call.note_answer();
    for (const SiteEvent& event : answer.events) {
      show(event, arguments.has("--json"));
      shown = event.number;
    }
    if (follows && answer.outcome.verdict == Verdict::kDone) {
      call.world().clock.at(call.world().clock.now() + kAskEvery, ask);
    } else {
      call.end(answer.outcome);
    }
  };
  ask = [&] { client.ask(GetEvents{shown}, take); };
  ask();
  const Exit exit = call.run(client);
  return follows ? Exit::kDone : exit;
}

}  // namespace

Subcommand events_command() {
  return {.name = "events",
          .help = "Shows the history of failures, migrations, processes and keys.",
          .options = {{.name = "--follow", .help = "Goes on showing new ones."},
                      {.name = "--json", .help = "Writes a line of JSON for each."},
                      kCore,
                      kKeys,
                      kTimeout},
          .run = show_events};
}

}  // namespace bennu::cli

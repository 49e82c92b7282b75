#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <map>

#include "base/containers.hpp"
#include "base/units.hpp"
#include "cli/core_call.hpp"
#include "cli/status_report.hpp"
#include "cli/subcommands.hpp"

namespace bennu::cli {
namespace {

// Layers report twice a second, so a shorter span would show their rhythm and not the rows'.
constexpr Duration kShortestSpan = 1s;

// The instances that run, busiest first, with their rates since the last call.
class Rates {
 public:
  std::string table_of(const Status& status, Instant now) {
    const double seconds = std::chrono::duration<double>(now - std::exchange(counted_at_, now)).count();
    const std::map<InstanceId, RowCounts> before = std::exchange(counts_, {});
    std::multimap<double, Names, std::greater<>> lines;
    for (const ProcessStatus& process : status.processes) {
      for (const InstanceStatus& instance : process.instances) {
        const Vitals& vitals = instance.vitals;
        if (vitals.state == InstanceState::kFinished || vitals.state == InstanceState::kStopped) continue;
        counts_[instance.id] = vitals.rows;
        const RowCounts* last = lookup(before, instance.id);
        const auto rate = [&](std::uint64_t RowCounts::* count) {
          if (last == nullptr || vitals.rows.*count < last->*count) return 0.0;
          return static_cast<double>(vitals.rows.*count - last->*count) / seconds;
        };
        const auto shown = [&](double value) { return last == nullptr ? "-" : fmt::format("{:.0f}", value); };
        const std::string index = instance.id.index == 0 ? "" : fmt::format("[{}]", instance.id.index);
        lines.emplace(std::max(rate(&RowCounts::in), rate(&RowCounts::out)),
                      Names{process.name + "." + instance.op + index, std::string(state_name(vitals.state)),
                            instance.node, shown(rate(&RowCounts::in)), shown(rate(&RowCounts::out)),
                            format_size(vitals.retained_bytes), std::to_string(vitals.restores)});
      }
    }
    std::vector<Names> rows{{"OPERATOR", "STATE", "NODE", "IN/S", "OUT/S", "RETAINED", "RESTORES"}};
    for (auto& [rate, line] : lines) rows.push_back(std::move(line));
    return lines.empty() ? "No operator runs.\n" : table(rows);
  }

 private:
  std::map<InstanceId, RowCounts> counts_;
  Instant counted_at_;
};

// On a terminal it replaces the last one, and is cut to fit.
void draw(const std::string& screen) {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0) {
    write_result(screen + "\n");
    return;
  }
  std::size_t end = 0;
  for (int line = 1; line < size.ws_row && end < screen.size(); ++line) end = screen.find('\n', end) + 1;
  write_result("\x1b[H\x1b[J" + screen.substr(0, end));
}

Exit show_top(const Arguments& arguments) {
  const Duration every = arguments.parsed("--every", parse_duration);
  if (every < kShortestSpan) throw UsageError("--every is at least " + format_duration(kShortestSpan));
  CoreCall call(arguments);
  call.accept_timeout();
  Client client(call.world(), call.addresses());
  Clock& clock = call.world().clock;
  Rates rates;
  const Task look = [&] {
    client.status([&](const Status& status) {
      call.note_answer();
      draw(nodes_table(status) + "\n" + rates.table_of(status, clock.now()));
      clock.at(clock.now() + every, look);
    });
  };
  look();
  call.run(client);
  return Exit::kDone;
}

}  // namespace

Subcommand top_command() {
  return {.name = "top",
          .help = "Keeps showing the nodes' load and the operators' rates, busiest first.",
          .options = {{.name = "--every", .value = "DURATION", .help = "How often.", .initial = "2s"},
                      kCore,
                      kKeys,
                      kTimeout},
          .run = show_top};
}

}  // namespace bennu::cli

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/core_call.hpp"
#include "cli/query_venue.hpp"
#include "cli/status_report.hpp"
#include "cli/terminal.hpp"
#include "layer/local_run.hpp"
#include "operators/io/row_format.hpp"
#include "processes/load.hpp"
#include "processes/planner/mote_image.hpp"

namespace bennu::cli {
namespace {

class Here final : public Venue {
 public:
  Here(const Arguments& arguments, const Registry& registry, std::string format)
      : registry_(registry), format_(std::move(format)) {
    if (arguments.has(kTimeout.name)) timeout_ = arguments.parsed(kTimeout.name, parse_duration);
  }

  Exit run(const planner::PlannedQuery& query, const std::string& /*text*/,
           const std::vector<std::size_t>& plan_numbers) override {
    const planner::PlannedQuery::Plan chosen = query.choose({}, planner::first_slots(), plan_numbers);
    introduce_networks(query, chosen);
    const Plan plan = plan_of(query.process_text(chosen, "query", {.with = {{"format", format_}}}), registry_, true);

    RealWorld real({.log_from = Severity::kWarning});
    std::signal(SIGPIPE, SIG_DFL);  // As in `bennu query … | head`.
    LocalRun run(real.world(), registry_, plan, {}, [&real] { real.stop(); });
    const HaltGuard guard(real);
    on_first_interrupt(real, [&run] { run.interrupt(); });
    bool is_time_up = false;
    if (timeout_) {
      real.world().clock.at(real.world().clock.now() + *timeout_, [&] {
        is_time_up = true;
        run.interrupt();
      });
    }
    real.run();

    const ProcessStatus& status = run.status();
    for (const std::string& note : stray_rows(status)) tell_warning(note);
    if (status.state == ProcessState::kFailed && run.failed_by_usage()) throw UsageError(status.problem);
    if (status.state == ProcessState::kFailed) throw Error(status.problem);
    const auto result = std::ranges::find(status.instances, planner::kResultBox, &InstanceStatus::op);
    if (result->vitals.rows.in == 0) print_header(query, format_);
    return status.state == ProcessState::kFinished || is_time_up ? Exit::kDone : Exit::kInterrupted;
  }

  Batch list(cql::Show::Kind /*kind*/) override {
    throw UsageError("only a core has queries and images", "Add --core.");
  }
  std::string image(std::uint64_t /*version*/) override {
    throw UsageError("only a core has images", "Add --core, or get a query's own with --emit c.");
  }

 private:
  static void introduce_networks(const planner::PlannedQuery& query, const planner::PlannedQuery::Plan& plan) {
    for (std::size_t index = 0; index < plan.size(); ++index) {
      const planner::Fragment& fragment = query.fragments()[index];
      const std::string& name = fragment.stream().name;
      if (fragment.stream().is_on_layers()) {
        throw UsageError(
            "the sensors of " + in_quotes(name) + " are layers",
            fmt::format("Add --core, replay a recording with --from {}=FILE, or simulate what --emit process gives.",
                        name));
      }
      if (!fragment.stream().is_on_motes()) continue;
      tell(fmt::format("waiting for the motes of {} on UDP {}, until Ctrl-C; --emit c gives their program", name,
                       address_of(fragment, plan[index].current(), planner::Port::kRows).text()));
    }
  }

  const Registry& registry_;
  std::string format_;
  std::optional<Duration> timeout_;
};

}  // namespace

std::unique_ptr<Venue> venue_here(const Arguments& arguments, const Registry& registry, const std::string& format) {
  for (const Option& option : {kPull, kPush, kBuffer, kOn}) {
    if (arguments.has(option.name)) throw UsageError(std::string(option.name) + " needs --core");
  }
  return std::make_unique<Here>(arguments, registry, format);
}

Plan plan_of(const std::string& process_text, const Registry& registry, bool runs_here) {
  LoadedProcess loaded =
      load_process_text(process_text, "query", {}, registry, runs_here ? Paths::kHere : Paths::kRemote);
  if (loaded.errors.empty()) return std::move(loaded.plan);
  Problem problem = loaded.errors.front();
  problem.file.clear();
  problem.line = 0;
  throw UsageError(std::move(problem));
}

void print_header(const planner::PlannedQuery& query, const std::string& format) {
  if (!query.shown() || format == "jsonl") return;
  std::string line;
  if (format != "table") append_csv_header(line, *query.shown(), {.separator = format == "tsv" ? '\t' : ','});
  write_result(format == "table" ? table({*query.shown()}) : line + '\n');
}

}  // namespace bennu::cli

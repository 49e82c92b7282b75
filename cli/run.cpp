#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/units.hpp"
#include "cli/loading.hpp"
#include "cli/plugins.hpp"
#include "cli/running.hpp"
#include "cli/status_report.hpp"
#include "cli/subcommands.hpp"
#include "cli/terminal.hpp"
#include "layer/local_run.hpp"
#include "layer/workflows/workflows.hpp"
#include "processes/compile_steps.hpp"
#include "processes/file_clashes.hpp"
#include "processes/yaml_form.hpp"

namespace bennu::cli {
namespace {

// Operators that are pinned to different nodes share this machine's files here.
void refuse_file_clashes(const Plan& plan, const Registry& registry, const std::string& path) {
  std::vector<FileUser> users;
  users.reserve(plan.operators.size());
  for (const PlannedOperator& op : plan.operators) users.push_back({.op = &op, .with = op.with});
  std::vector<Problem> clashes = find_file_clashes(users, registry, true);
  if (clashes.empty()) return;
  clashes.front().file = path;
  throw UsageError(clashes.front());
}

// A line of progress would get between the rows.
bool may_print_to_screen(const Plan& plan) {
  struct stat output{};
  if (fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode)) return false;
  return std::any_of(plan.operators.begin(), plan.operators.end(),
                     [](const PlannedOperator& op) { return op.role == Role::kSink; });
}

std::string progress_line(const Plan& plan, const ProcessStatus& status, Duration elapsed) {
  std::uint64_t read = 0;
  std::uint64_t written = 0;
  for (const InstanceStatus& instance : status.instances) {
    const std::optional<OperatorIndex> index = plan.find(instance.op);
    if (!index) continue;
    const PlannedOperator& op = plan.operators[*index];
    if (op.role == Role::kSource) read += instance.vitals.rows.out;
    if (op.is_sink() || op.role == Role::kAgent) written += instance.vitals.rows.in;
  }
  return fmt::format("{}: {} for {}, {} in, {} out", plan.name, state_name(status.state), format_duration(elapsed),
                     counted(read, "row"), written);
}

// Of the operator that failed, or of the parameter that its message starts with. A plan has no lines, so that moving
// one cannot keep a run from resuming; the file is read again, unless it is a pipe.
std::uint32_t line_of_failure(const ProcessStatus& status, const std::string& path) {
  const auto failed = std::ranges::find(status.instances, InstanceState::kFailed,
                                        [](const InstanceStatus& instance) { return instance.vitals.state; });
  if (failed == status.instances.end() || !std::filesystem::is_regular_file(path)) return 0;
  Problems ignored(path);
  ProcessModel process;
  ignored.attempt({}, [&] { process = read_process(read_yaml(path), ignored); });
  const auto op = std::ranges::find(process.operators, failed->op, &OperatorModel::name);
  const std::string& message = failed->vitals.problem;
  return op == process.operators.end() ? 0 : place_of(*op, message.substr(0, message.find(':'))).line;
}

Exit conclude(LocalRun& run, const std::string& path, const std::string& state) {
  const ProcessStatus& status = run.status();
  if (run.was_finished()) {
    tell(fmt::format("{} has already finished. To run it again, remove {} or choose another --state.", status.name,
                     state));
    return Exit::kDone;
  }
  for (const std::string& note : stray_rows(status)) tell_warning(note);
  if (status.state == ProcessState::kFinished) return Exit::kDone;
  if (status.state == ProcessState::kFailed) {
    const Problem problem{.file = path, .line = line_of_failure(status, path), .cause = status.problem};
    if (run.failed_by_usage()) throw UsageError(problem);
    throw Error(problem);
  }
  tell(state.empty() ? "interrupted" : "interrupted; the same command resumes it");
  return Exit::kInterrupted;
}

Exit run_process(const Arguments& arguments) {
  const Registry registry = with_workflows(operator_types(arguments));
  const std::string path = arguments.text(kProcessFile.name);
  const std::string state = arguments.text("--state");
  const Plan plan = checked_process(path, arguments, registry, Paths::kHere);
  refuse_file_clashes(plan, registry, path);
  if (std::ranges::find(plan.operators, Role::kSource, &PlannedOperator::role) == plan.operators.end()) {
    throw UsageError("the process has no source, so nothing here would start its workflows",
                     "Deploy it, and use `bennu start`.");
  }
  const LocalRun::Options options{.protect = !state.empty(), .allow_programs = allows_programs(arguments, plan)};

  RealWorld real({.state = state, .log_from = arguments.has(kVerbose.name) ? Severity::kDetail : Severity::kWarning});
  std::signal(SIGPIPE, SIG_DFL);  // As in `bennu run | head`, where it is no error that the reader has gone.
  LocalRun run(real.world(), registry, plan, options, [&real] { real.stop(); });
  const HaltGuard guard(real);
  if (run.resumed() && !run.was_finished()) tell(fmt::format("resuming {} from {}", plan.name, state));
  for (const std::string& change : run.changes()) tell(change);

  Clock& clock = real.world().clock;
  Progress progress(!may_print_to_screen(plan));
  keep_doing(clock, [&, started_at = clock.now()] {
    if (progress.is_due()) progress.show(progress_line(plan, run.status(), clock.now() - started_at));
  });
  on_first_interrupt(real, [&run] { run.interrupt(); });
  real.run();
  progress.clear();
  return conclude(run, path, state);
}

}  // namespace

Subcommand run_command() {
  return {.name = "run",
          .help = "Runs a process here, whatever its placement says.",
          .options = {kProcessFile,
                      kSet,
                      kPlugin,
                      kAllowPrograms,
                      {.name = "--state",
                       .value = "DIR",
                       .help = "Protects the run in this folder, so that a rerun resumes it."},
                      kVerbose},
          .run = run_process};
}

}  // namespace bennu::cli

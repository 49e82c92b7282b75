#include <fmt/format.h>

#include "base/units.hpp"
#include "cli/core_call.hpp"
#include "cli/key_role.hpp"
#include "cli/loading.hpp"
#include "cli/plugins.hpp"
#include "cli/subcommands.hpp"
#include "layer/workflows/workflows.hpp"

// The subcommands that give a process a version, or list those that it has had.
namespace bennu::cli {
namespace {

constexpr Option kDryRun{.name = "--dry-run", .help = "Only shows what would change in the running process."};

// Asks the core one question, with `ask(client, answered)`. Nothing comes back if the user interrupts.
template <class Answer>
std::optional<Answer> answer_to(const Arguments& arguments, const auto& ask) {
  require_role(arguments, {KeyRole::kViewer, KeyRole::kAdmin});
  CoreCall call(arguments);
  Client client(call.world(), call.addresses());
  std::optional<Answer> answer;
  ask(client, [&](Answer given) {
    answer = std::move(given);
    call.end(Outcome::done());
  });
  call.run(client);
  return answer;
}

// One that has failed may still be running.
bool has_ended(const ProcessStatus& process) {
  const auto is_over = [](const InstanceStatus& instance) {
    const InstanceState state = instance.vitals.state;
    return state == InstanceState::kStopped || state == InstanceState::kFinished || state == InstanceState::kFailed;
  };
  return process.state == ProcessState::kFinished || process.state == ProcessState::kStopped ||
         (process.state == ProcessState::kFailed && std::ranges::all_of(process.instances, is_over));
}

// Empty if no process of that name runs.
using Running = std::optional<Deployment>;

std::optional<Running> running_process(const Arguments& arguments, const std::string& name) {
  return answer_to<Running>(arguments, [&name](Client& client, const auto& answered) {
    client.status([&client, &name, answered](const Status& status) {
      const auto process = std::ranges::find(status.processes, name, &ProcessStatus::name);
      if (process == status.processes.end() || has_ended(*process)) return answered(std::nullopt);
      client.deployment(name, answered);
    });
  });
}

Exit update(const Arguments& arguments, const Deployment& running, Plan plan, const Registry& registry) {
  const std::string name = plan.name;
  Revise revise = revision_to(std::move(plan), registry);
  const Names lines = describe_changes(running.plan, revise.plan);
  for (const std::string& line : lines) write_result(line + '\n');
  difference(running.plan, revise.plan, revise.types);  // So that a dry run refuses what the core would.
  if (arguments.has(kDryRun.name)) {
    tell(lines.empty() ? "nothing would change" : name + " can be updated so");
    return Exit::kDone;
  }
  return carry_out(arguments, std::move(revise), name + (lines.empty() ? " runs so already" : " is updated"));
}

Exit deploy_process(const Arguments& arguments) {
  const Registry registry = operator_types(arguments);
  Plan plan = checked_process(arguments.text(kProcessFile.name), arguments, registry, Paths::kRemote);
  const std::string name = plan.name;
  const std::optional<Running> running = running_process(arguments, name);
  if (!running) return Exit::kInterrupted;
  if (*running) return update(arguments, **running, std::move(plan), registry);
  if (!arguments.has(kDryRun.name)) return carry_out(arguments, Deploy{std::move(plan)}, name + " is deployed");
  tell(name + " is not running, and would start with empty state");
  return Exit::kDone;
}

std::optional<std::vector<Version>> versions_of(const Arguments& arguments, const std::string& name) {
  auto versions = answer_to<std::vector<Version>>(
      arguments, [&name](Client& client, const auto& answered) { client.versions(name, answered); });
  if (versions && versions->empty()) {
    throw UsageError(fmt::format("there is no process named \"{}\"", name), "`bennu status` lists them.");
  }
  return versions;
}

Exit list_versions(const Arguments& arguments) {
  const auto versions = versions_of(arguments, arguments.text(kProcessName.name));
  if (!versions) return Exit::kInterrupted;
  const Version* before = nullptr;
  for (const Version& version : *versions) {
    write_result(fmt::format("version {}{}{}\n", version.number,
                             version.since ? ", since " + format_timestamp(*version.since) : "",
                             &version == &versions->back() ? " (the latest)" : ""));
    for (const std::string& line : describe_changes(before != nullptr ? before->plan : Plan(), version.plan)) {
      write_result("  " + line + '\n');
    }
    before = &version;
  }
  return Exit::kDone;
}

const Version& chosen_version(const Arguments& arguments, const std::vector<Version>& versions) {
  const std::string& name = versions.back().plan.name;
  if (!arguments.has("--to")) {
    if (versions.size() < 2) throw UsageError(name + " has had no other version");
    return versions[versions.size() - 2];
  }
  const std::int64_t number = arguments.parsed("--to", parse_integer);
  const auto found = std::ranges::find(versions, number, &Version::number);
  if (found != versions.end()) return *found;
  throw UsageError(fmt::format("{} has no version {}", name, number),
                   fmt::format("It has {} to {}.", versions.front().number, versions.back().number));
}

Exit roll_back(const Arguments& arguments) {
  const std::string name = arguments.text(kProcessName.name);
  const Registry registry = operator_types(arguments);
  const auto versions = versions_of(arguments, name);
  const std::optional<Running> running = versions ? running_process(arguments, name) : std::nullopt;
  if (!versions || !running) return Exit::kInterrupted;
  if (!*running) throw Error(name + " is not running", "Deploy the file that you want.");
  const Plan& plan = chosen_version(arguments, *versions).plan;
  const Registry known = with_workflows(registry);
  for (const PlannedOperator& op : plan.operators) known.at(op.type);
  return update(arguments, **running, plan, registry);
}

}  // namespace

Subcommand deploy_command() {
  return {.name = "deploy",
          .help = "Starts a process on the layers or updates it there, and returns once it runs.",
          .options = {kProcessFile, kSet, kDryRun, kPlugin, kCore, kKeys, kTimeout},
          .run = deploy_process};
}

Subcommand versions_command() {
  return {.name = "versions",
          .help = "Lists the versions of a process, with what each has changed.",
          .options = {kProcessName, kCore, kKeys, kTimeout},
          .run = list_versions};
}

Subcommand rollback_command() {
  return {.name = "rollback",
          .help = "Updates a running process to an earlier version, and keeps its state.",
          .options = {kProcessName,
                      {.name = "--to", .value = "VERSION", .help = "Its number; the one before the latest if absent."},
                      kDryRun,
                      kPlugin,
                      kCore,
                      kKeys,
                      kTimeout},
          .run = roll_back};
}

}  // namespace bennu::cli

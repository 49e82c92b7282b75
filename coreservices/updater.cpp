#include "coreservices/updater.hpp"

#include <fmt/format.h>

#include "base/containers.hpp"
#include "coreservices/rollout.hpp"

namespace bennu {
namespace {

constexpr std::size_t kMostNamed = 3;

Outcome not_begun(const std::string& why) { return Outcome::failed(why + ". Nothing was changed."); }

bool is_in_trouble(InstanceState state) {
  return state == InstanceState::kUnavailable || state == InstanceState::kFailed;
}

bool gains_input(const Deployment& deployment, const Difference& change, OperatorIndex op) {
  const auto new_edges = std::span(change.plan.edges).subspan(deployment.plan.edges.size());
  return std::ranges::find(new_edges, op, &Edge::to) != new_edges.end();
}

}  // namespace

std::string node_without_updates(const Repository& repository) {
  for (const auto& [name, id] : repository.node_names()) {
    if (contains(repository.nodes().at(id).types, kLiveUpdatesFeature)) continue;
    return fmt::format("node {} has a release from before live updates and snapshots: upgrade it, or remove it", name);
  }
  return "";
}

Outcome Updater::begin(StoredProcess process, const Revise& revise, Token request) {
  Deployment& deployment = process.deployment;
  const std::string name = process.name();
  validate(revise.plan);
  if (process.state == ProcessState::kActivating) return Outcome::pending(name + " is activating");
  if (process.state == ProcessState::kStopping || deployment.wave > 0) return not_begun(name + " is coming to its end");
  if (!deployment.is_steady())
    return Outcome::pending("an earlier update goes on: " + supervisor_.advance(name).detail);

  const Difference change = difference(deployment.plan, revise.plan, revise.types);
  if (change.lines.empty()) return Outcome::done();
  if (const std::string node = node_without_updates(repository_); !node.empty()) return not_begun(node);
  if (Outcome ready = await_ready(deployment, change); ready.verdict != Verdict::kDone) return ready;

  process.versions = process.history();
  process.versions.push_back({process.versions.back().number + 1, clock_.wall_time(), revise.plan});
  if (process.versions.size() > kMaxVersions) process.versions.erase(process.versions.begin());
  begin_update(deployment, change);
  std::vector<OperatorIndex> to_place = added_operators(deployment);
  std::ranges::copy_if(change.retuned, std::back_inserter(to_place),
                       [&](OperatorIndex op) { return !deployment.plan.operators[op].pinned(); });
  if (const std::string obstacle = supervisor_.find_nodes(process, to_place); !obstacle.empty())
    return not_begun(obstacle);

  process.remember(request);
  process.update = {request, change.retuned};
  process.patience = revise.patience;
  // What had finished may have something to do again.
  process.progress = {};
  process.finished.clear();
  repository_.put(std::move(process));
  return progress_of(name, request);
}

// Channels open and close one generation at a time, so their ends must have caught up.
Outcome Updater::await_ready(const Deployment& deployment, const Difference& change) const {
  Outcome outcome = Outcome::done();
  for (const OperatorIndex op : change.rewired) {
    for (std::uint32_t index = 0; op < deployment.group_sizes.size() && index < deployment.group_sizes[op]; ++index) {
      const InstanceReport report = supervisor_.report_on({deployment.id, op, index});
      const Vitals& vitals = report.vitals;
      const std::string name = deployment.name_of(report.id);
      if (is_in_trouble(vitals.state)) {
        return not_begun(
            fmt::format("the update needs {}, which is {}: {}", name, state_name(vitals.state), vitals.problem));
      }
      if (vitals.state == InstanceState::kFinished && gains_input(deployment, change, op)) {
        return not_begun(name + " has finished, and takes no new input");
      }
      if (outcome.verdict == Verdict::kDone) outcome = await_generation(deployment, report);
    }
  }
  return outcome;
}

Outcome Updater::progress_of(const std::string& name, Token request) {
  const Outcome stage = supervisor_.advance(name);
  const StoredProcess& process = repository_.processes().at(name);
  if (process.update.request != request) return Outcome::done("a later change has followed this one");
  if (!process.update.problem.empty()) return Outcome::failed(process.update.problem + ". The update was undone.");
  if (process.ended()) return Outcome::done(fmt::format("{} has {}", name, state_name(process.state)));
  return process.deployment.is_steady() ? await_retuned(process) : Outcome::pending(stage.detail);
}

// The mark waits in the stream for an operator that is away, so nothing needs to wait with it.
Outcome Updater::await_retuned(const StoredProcess& process) const {
  const Deployment& deployment = process.deployment;
  Names away;
  Outcome outcome = Outcome::done();
  for (const OperatorIndex op : process.update.retuned) {
    for (std::uint32_t index = 0; index < deployment.group_sizes[op]; ++index) {
      const InstanceReport report = supervisor_.report_on({deployment.id, op, index});
      const std::string name = deployment.name_of(report.id);
      if (report.vitals.state == InstanceState::kFailed) {
        return Outcome::failed(
            fmt::format("the update is in force, but {} has failed: {}", name, report.vitals.problem));
      }
      if (report.vitals.state == InstanceState::kUnavailable) {
        away.push_back(name);
      } else if (outcome.verdict == Verdict::kDone) {
        outcome = await_generation(deployment, report);
      }
    }
  }
  if (outcome.verdict != Verdict::kDone || away.empty()) return outcome;
  const std::size_t named = std::min(away.size(), kMostNamed);
  return Outcome::done(fmt::format("unavailable, and to change on their return: {}{}",
                                   fmt::join(std::span(away).first(named), ", "),
                                   named < away.size() ? fmt::format(" and {} more", away.size() - named) : ""));
}

}  // namespace bennu

#include "coreservices/orders.hpp"

#include <fmt/format.h>

#include "base/containers.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "coreservices/requests.hpp"
#include "coreservices/updater.hpp"
#include "processes/workflow.hpp"

namespace bennu {
namespace {

template <class Map>
const auto& named(const Map& items, const std::string& name, std::string_view kind) {
  if (const auto* item = lookup(items, name)) return *item;
  Names names;
  for (const auto& [known, item] : items) names.push_back(known);
  throw UsageError(fmt::format("there is no {} named \"{}\"", kind, name), names.empty() ? "" : suggest(name, names));
}

DeploymentId deployment_for(Token request) { return DeploymentId{static_cast<std::uint64_t>(request)}; }

OperatorIndex receiver_of(const Start& start, const Plan& plan) {
  const bool is_request = contains(start.values, NamedTexts::value_type(kRequestMark, ""));
  std::map<std::string, OperatorIndex> candidates;
  for (OperatorIndex op = 0; op < plan.operators.size(); ++op) {
    if (plan.operators[op].life != Life::kLive) continue;
    if (is_workflow(plan.operators[op]) != is_request) candidates[plan.operators[op].name] = op;
  }
  return named(candidates, start.workflow, is_request ? "operator" : "workflow");
}

// A step has no clock, so the time of a start by hand is one of its values.
NamedTexts checked_values(NamedTexts values, Timestamp now) {
  if (values.size() > kMaxSignalValues || encode(values).size() > kMaxSignalBytes) {
    throw UsageError(fmt::format("a run may be given at most {} values, of {} together", kMaxSignalValues,
                                 format_size(kMaxSignalBytes)));
  }
  const auto time = std::ranges::find(values, kTimestampColumn, &NamedTexts::value_type::first);
  if (time == values.end()) {
    values.emplace(values.begin(), kTimestampColumn, format_timestamp(now));
  } else if (!parse_timestamp(time->second)) {
    throw UsageError(in_quotes(time->second) + " is not a timestamp", "Write it as 2024-03-01T12:00:00Z.");
  }
  return values;
}

// A late copy of a request must not act on a later deployment of the same name. False if it was known already.
bool remember(Token request, StoredProcess& process, Repository& repository) {
  if (!process.remember(request)) return false;
  repository.put(process);
  return true;
}

}  // namespace

Outcome Orders::carry_out(const Order& order) {
  try {
    return std::visit([&](const auto& command) { return carry_out(command, order.token); }, order.command);
  } catch (const UsageError& error) {
    return {Verdict::kRefused, error.what()};
  }
}

const StoredProcess& Orders::process_named(const std::string& name) const {
  return named(repository_.processes(), name, "process");
}

const StoredNode& Orders::node_named(const std::string& name) const {
  return repository_.nodes().at(named(repository_.node_names(), name, "node"));
}

std::vector<Record> Orders::instances_named(const StoredProcess& process, const std::string& name) const {
  if (process.ended() || process.state == ProcessState::kActivating) {
    throw UsageError(fmt::format("process {} is not running, but {}", process.name(), state_name(process.state)));
  }
  std::map<std::string, std::vector<Record>> by_name;
  for (const Record& record : repository_.records_of(process.deployment.id)) {
    const PlannedOperator& op = process.deployment.plan.operators[record.id.op];
    if (op.life != Life::kLive && process.deployment.plan.find(op.name)) continue;
    by_name[op.name].push_back(record);
    by_name[process.deployment.name_of(record.id)] = {record};
  }
  return named(by_name, name, "operator");
}

Outcome Orders::carry_out(const Deploy& deploy, Token token) {
  StoredProcess process{.deployment = {.plan = deploy.plan}, .patience = deploy.patience};
  for (const PlannedOperator& op : deploy.plan.operators) {
    process.deployment.group_sizes.push_back(op.placement.parallelism);
  }
  return activate(std::move(process), token);
}

Outcome Orders::carry_out(const Restore& restore, Token token) {
  const Deployment& saved = restore.deployment;
  if (const std::string node = node_without_updates(repository_); !node.empty()) return Outcome::failed(node);
  for (const Version& version : restore.versions) validate(version.plan);
  for (OperatorIndex op = 0; op < std::min(saved.plan.operators.size(), saved.group_sizes.size()); ++op) {
    const PlannedOperator& planned = saved.plan.operators[op];
    const bool is_group = !planned.placement.each.empty() && planned.life == Life::kLive;
    const Names* members = lookup(restore.members, op);
    if (is_group != (members != nullptr) || (is_group && members->size() != saved.group_sizes[op])) {
      throw UsageError("the snapshot does not name the nodes of " + planned.name);
    }
  }
  if (!restore.members.empty() && restore.members.rbegin()->first >= saved.plan.operators.size()) {
    throw UsageError("the snapshot names the nodes of no operator");
  }
  return activate({.deployment = {.plan = saved.plan,
                                  .group_sizes = saved.group_sizes,
                                  .first_plan = saved.first_plan,
                                  .restoring = true},
                   .patience = restore.patience,
                   .members = restore.members,
                   .versions = restore.versions},
                  token);
}

Outcome Orders::carry_out(const Revise& revise, Token token) {
  const StoredProcess* known = lookup(repository_.processes(), revise.plan.name);
  const bool was_asked = known != nullptr && contains(known->signals_taken, token);
  if (!was_asked && (known == nullptr || known->ended() || known->deployment.id == deployment_for(token))) {
    return carry_out(Deploy{revise.plan, revise.patience}, token);
  }
  Updater updater(clock_, repository_, supervisor_);
  return was_asked ? updater.progress_of(known->name(), token) : updater.begin(*known, revise, token);
}

Outcome Orders::activate(StoredProcess fresh, Token token) {
  const DeploymentId id = fresh.deployment.id = deployment_for(token);
  const std::string name = fresh.name();
  const StoredProcess* known = lookup(repository_.processes(), name);
  if (known == nullptr || known->deployment.id != id) {
    validate(fresh.deployment);
    if (repository_.has_ended(id) || repository_.deployment(id) != nullptr) {
      return Outcome::failed(fmt::format("process {} has ended, and been deployed anew", name));
    }
    if (known != nullptr && !known->ended()) {
      return Outcome::failed(fmt::format("process {0} is already deployed. Stop it first: bennu stop {0}", name));
    }
    if (known == nullptr && repository_.processes().size() >= kMaxProcesses) {
      return Outcome::failed(fmt::format("the core has reached its limit of {} process names", kMaxProcesses));
    }
    if (known != nullptr) fresh.signals_taken = known->signals_taken;
    repository_.put(std::move(fresh));
  }
  Outcome progress = supervisor_.advance(name);
  const StoredProcess& process = process_named(name);
  if (process.state == ProcessState::kActivating) return progress;
  if (process.state != ProcessState::kFailed) return Outcome::done();
  return Outcome::failed(supervisor_.status_of(process).problem + ". The activation was undone.");
}

Outcome Orders::carry_out(const Stop& stop, Token token) {
  StoredProcess process = process_named(stop.process);
  if (!remember(token, process, repository_)) {
    return process.state == ProcessState::kStopping ? supervisor_.advance(stop.process) : Outcome::done();
  }
  if (process.ended()) return Outcome::done();
  if (stop.force || process.state == ProcessState::kActivating) {
    supervisor_.end(std::move(process), ProcessState::kStopped, "it was stopped without draining");
    return Outcome::done();
  }
  if (process.state == ProcessState::kRunning) {
    process.state = ProcessState::kStopping;
    process.deployment.stopping = true;
    repository_.put(std::move(process));
  }
  return supervisor_.advance(stop.process);
}

Outcome Orders::carry_out(const Wait& wait, Token /*token*/) {
  const StoredProcess& process = process_named(wait.process);
  const Outcome progress = supervisor_.advance(wait.process);
  const ProcessStatus status = supervisor_.status_of(process);
  if (status.state == ProcessState::kFailed) return Outcome::failed(status.problem);
  return process.ended() ? Outcome::done(status.problem) : Outcome::pending(progress.detail);
}

Outcome Orders::carry_out(const Move& move, Token /*token*/) {
  const StoredProcess& process = process_named(move.process);
  const std::vector<Record> records = instances_named(process, move.op);
  Record record = records.front();
  const PlannedOperator& op = process.deployment.plan.operators[record.id.op];
  const NodeInfo& target = node_named(move.node).info;
  if (op.pinned()) throw UsageError(fmt::format("{} is pinned to its device, and cannot move", op.name));
  if (records.size() > 1) {
    throw UsageError(fmt::format("{} has {} instances", op.name, records.size()),
                     fmt::format("Name one, as in {}[0].", op.name));
  }
  if (const std::string obstacle = placer_.obstacle(op, move.node); !obstacle.empty()) return Outcome::failed(obstacle);
  if (target.draining) return Outcome::failed(fmt::format("node {} is being drained", move.node));

  const NodeId wanted = record.host == target.id ? NodeId::kNone : target.id;
  if (std::exchange(record.move_to, wanted) != wanted) repository_.put(record);
  const InstanceState state = sessions_.vitals_of(record).state;
  if (record.host == target.id && is_live(state)) return Outcome::done();
  return Outcome::pending(fmt::format("{} is {} on {}", move.op, state_name(state), repository_.name_of(record.host)));
}

Outcome Orders::carry_out(const Drain& drain, Token /*token*/) {
  StoredNode node = node_named(drain.node);
  const NodeId id = node.info.id;
  if (std::exchange(node.info.draining, !drain.undo) == drain.undo) repository_.put(node);
  if (drain.undo) return Outcome::done();

  Names staying;
  for (const auto& [instance, record] : repository_.records()) {
    const Deployment& deployment = *repository_.deployment(instance.deployment);
    const PlannedOperator& op = deployment.plan.operators[instance.op];
    const std::string name = deployment.plan.name + "." + deployment.name_of(instance);
    const auto is_spare = [&replicas = record.replicas](const NodeInfo& other) {
      return !contains(replicas, other.id);
    };
    if (record.host == id && op.pinned()) {
      staying.push_back(name + " (pinned)");
    } else if (record.host == id) {
      if (placer_.new_host_for(op, id) == NodeId::kNone) return Outcome::failed(placer_.why_no_host(op));
      return Outcome::pending(name + " is moving");
    } else if (contains(record.replicas, id)) {
      if (!record.published || std::ranges::any_of(placer_.backups_for(op), is_spare)) {
        return Outcome::pending(name + " is changing its backups");
      }
      staying.push_back("a backup of " + name + " (no other node is free)");
    }
  }
  return Outcome::done(staying.empty() ? "" : fmt::format("still on {}: {}", drain.node, fmt::join(staying, ", ")));
}

Outcome Orders::carry_out(const Reset& reset, Token token) {
  const StoredProcess& process = process_named(reset.process);
  Outcome outcome = Outcome::done();
  for (const Record& record : instances_named(process, reset.op)) {
    const InstanceReport* report = sessions_.report_on(record);
    if (record.reset != token) {
      outcome = request_reset(process, record, token);
      if (outcome.verdict != Verdict::kPending) break;
    } else if (report != nullptr && report->vitals.state == InstanceState::kFailed) {
      return Outcome::failed(report->vitals.problem);
    } else if (report == nullptr || report->reset != token) {
      outcome = Outcome::pending(process.deployment.name_of(record.id) + " is giving up its state");
    }
  }
  return outcome;
}

Outcome Orders::carry_out(const Start& start, Token token) {
  StoredProcess process = process_named(start.process);
  if (contains(process.signals_taken, token)) return Outcome::done();
  const OperatorIndex op = receiver_of(start, process.deployment.plan);
  std::vector<Signal>& signals = process.deployment.signals;
  const bool is_sent = std::ranges::find(signals, token, &Signal::request) != signals.end();
  if (process.ended() || (!is_sent && process.state == ProcessState::kStopping)) {
    return Outcome::failed(fmt::format("process {} is not running, but {}", process.name(), state_name(process.state)));
  }
  if (process.state == ProcessState::kActivating) return Outcome::pending(process.name() + " is activating");

  if (process.deployment.rollout.stage == Stage::kPreparing)
    return Outcome::pending(process.name() + " is being updated");

  const Record& record = repository_.records().at({process.deployment.id, op, 0});
  const InstanceState state = sessions_.vitals_of(record).state;
  const InstanceReport* report = sessions_.report_on(record);
  const auto is_taken = [&](const Signal& signal) {
    return signal.request == token && report != nullptr && signal.number <= report->signalled;
  };
  if (state == InstanceState::kFinished && std::ranges::none_of(signals, is_taken)) {
    return Outcome::failed(start.workflow + " has finished, as its input has ended");
  }
  if (!is_sent) {
    if (signals.size() >= kMaxWaitingSignals) {
      return Outcome::failed(fmt::format("{} starts are already waiting in {}", kMaxWaitingSignals, process.name()));
    }
    signals.push_back({++process.signals_sent, token, op, checked_values(start.values, clock_.wall_time())});
    repository_.put(process);
  }
  return Outcome::pending(fmt::format("{} is {}, and has not stored the run yet", start.workflow, state_name(state)));
}

Outcome Orders::carry_out(const Activate& activate, Token token) {
  const StoredProcess* known = lookup(repository_.processes(), activate.process);
  if (known != nullptr && contains(known->signals_taken, token)) return Outcome::done("it was running already");
  const bool is_another = known != nullptr && known->deployment.id != deployment_for(token);
  if (is_another && !known->ended()) {
    if (known->state != ProcessState::kRunning) {
      return Outcome::pending(fmt::format("{} is {}", activate.process, state_name(known->state)));
    }
    StoredProcess running = *known;
    remember(token, running, repository_);
    return Outcome::done("it was running already");
  }
  return carry_out(Deploy{activate.plan ? *activate.plan : process_named(activate.process).history().back().plan},
                   token);
}

// An instance that runs empties its operator between two steps, and loses no row. One that cannot run is replaced by a
// new incarnation, which goes on from what its senders still have.
Outcome Orders::request_reset(const StoredProcess& process, Record record, Token token) {
  const PlannedOperator& op = process.deployment.plan.operators[record.id.op];
  const std::string name = process.deployment.name_of(record.id);
  const InstanceState state = sessions_.vitals_of(record).state;
  if (state == InstanceState::kFinished) return Outcome::failed(name + " has finished");
  if (state == InstanceState::kFailed || state == InstanceState::kUnavailable) {
    const std::string device = repository_.name_of(record.host);
    const std::string obstacle = op.pinned() ? placer_.obstacle(op, device) : "";
    if (!obstacle.empty()) return Outcome::failed(fmt::format("{} is pinned, but {}", name, obstacle));
    const NodeId host = op.pinned() ? node_named(device).info.id : placer_.new_host_for(op, NodeId::kNone);
    if (host == NodeId::kNone) return Outcome::failed(placer_.why_no_host(op));
    record = {.id = record.id, .term = {record.term.incarnation + 1, 0}, .host = host};
  } else if (!is_live(state)) {
    return Outcome::pending(fmt::format("{} is {}", name, state_name(state)));
  }
  record.reset = token;
  repository_.put(record);
  return Outcome::pending(name + " is giving up its state");
}

}  // namespace bennu

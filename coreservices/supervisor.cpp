#include "coreservices/supervisor.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"
#include "coreservices/rollout.hpp"

namespace bennu {
namespace {

bool is_finished(InstanceState state) { return state == InstanceState::kFinished; }

std::vector<OperatorIndex> operators_on_each(const Plan& plan, const std::string& tag) {
  std::vector<OperatorIndex> found;
  for (OperatorIndex op = 0; op < plan.operators.size(); ++op) {
    if (plan.operators[op].placement.each == tag && plan.operators[op].life != Life::kGone) found.push_back(op);
  }
  return found;
}

std::vector<OperatorIndex> live_operators(const Plan& plan) {
  std::vector<OperatorIndex> found;
  for (OperatorIndex op = 0; op < plan.operators.size(); ++op) {
    if (plan.operators[op].life == Life::kLive) found.push_back(op);
  }
  return found;
}

// The groups of one tag have the same nodes in the same order, so a node joins only if it can run them all.
bool enlist(StoredProcess& process, const std::vector<OperatorIndex>& groups, const Placer& placer) {
  const std::vector<PlannedOperator>& operators = process.deployment.plan.operators;
  Names members = process.members[groups.front()];
  const std::set<std::string> known(members.begin(), members.end());
  Names newcomers;
  for (const NodeInfo& host : placer.hosts_for(operators[groups.front()])) {
    const auto can_run = [&](OperatorIndex op) { return placer.obstacle(operators[op], host.name).empty(); };
    if (!known.contains(host.name) && std::ranges::all_of(groups, can_run)) newcomers.push_back(host.name);
  }
  if (newcomers.empty()) return false;
  // By length first, so that mote2 comes before mote10.
  std::ranges::sort(newcomers, {},
                    [](const std::string& name) { return std::pair(name.size(), std::string_view(name)); });
  members.insert(members.end(), newcomers.begin(), newcomers.end());
  for (const OperatorIndex op : groups) {
    process.members[op] = members;
    process.deployment.group_sizes[op] = static_cast<std::uint32_t>(members.size());
  }
  return true;
}

}  // namespace

Outcome Supervisor::advance(const std::string& name) {
  StoredProcess process = repository_.processes().at(name);
  if (process.ended()) return Outcome::done();
  const DeploymentId id = process.deployment.id;
  const WorkflowProgress before = process.progress;
  for (const Record& record : repository_.records_of(id)) tend(process.deployment, record);
  drop_taken_signals(process);
  if (!process.deployment.is_steady()) return roll_out(std::move(process));
  if (process.state == ProcessState::kRunning) grow_groups(process);

  const bool activating = process.state == ProcessState::kActivating;
  if (!activating) settle(process);
  Instant& step_began = steps_began_.try_emplace(id, kNever).first->second;
  Outcome outcome = advance_workflow(activating ? activation_of(process) : stop_of(process), process.progress,
                                     step_began, world_.clock.now());
  if (outcome.verdict == Verdict::kPending) {
    if (process.progress != before) repository_.put(std::move(process));
  } else if (outcome.verdict != Verdict::kDone) {
    end(std::move(process), ProcessState::kFailed, outcome.detail);
  } else if (activating) {
    world_.console.log(Severity::kInfo, fmt::format("process {} is running", name));
    process.state = ProcessState::kRunning;
    process.progress = {};
    process.deployment.restoring = false;
    repository_.put(std::move(process));
  } else {
    const bool stopped = process.state == ProcessState::kStopping;
    end(std::move(process), stopped ? ProcessState::kStopped : ProcessState::kFinished, "");
  }
  return outcome;
}

// Receivers first, so that no row is sent before there is someone to take it.
std::vector<WorkflowStep> Supervisor::activation_of(StoredProcess& process) {
  std::vector<WorkflowStep> steps{
      {.name = "place it", .attempt = [this, &process] { return place(process); }, .timeout = process.patience}};
  const auto& operators = process.deployment.plan.operators;
  const std::vector<OperatorIndex> live = live_operators(process.deployment.plan);
  for (const OperatorIndex op : std::vector(live.rbegin(), live.rend())) {
    steps.push_back({.name = "start " + operators[op].name,
                     .attempt = [this, &process, op] { return start(process, op); },
                     .compensate =
                         [this, id = process.deployment.id, op] {
                           retire(id, op);
                           return Outcome::done();
                         },
                     .timeout = process.patience});
  }
  return steps;
}

// Senders first. A process ends this way whether its sources end by themselves or are told to.
std::vector<WorkflowStep> Supervisor::stop_of(StoredProcess& process) {
  std::vector<WorkflowStep> steps;
  const Deployment& deployment = process.deployment;
  steps.reserve(deployment.plan.operators.size());
  for (OperatorIndex op = 0; op < deployment.plan.operators.size(); ++op) {
    steps.push_back({.name = "drain " + deployment.plan.operators[op].name,
                     .attempt = [this, &process, op] { return drain(process, op); }});
  }
  return steps;
}

Outcome Supervisor::drain(StoredProcess& process, OperatorIndex op) {
  if (process.deployment.plan.operators[op].life == Life::kGone) return Outcome::done();
  Outcome outcome = await(process.deployment, op, is_finished);
  if (outcome.verdict == Verdict::kDone) {
    for (const Record& record : repository_.records_of(process.deployment.id, op)) {
      process.finished[record.id] = sessions_.vitals_of(record);
    }
  }
  return outcome;
}

std::string Supervisor::find_nodes(StoredProcess& process, const std::vector<OperatorIndex>& operators) const {
  Deployment& deployment = process.deployment;
  for (const OperatorIndex index : operators) {
    PlannedOperator& op = deployment.plan.operators[index];
    if (!op.placement.pin.empty()) {
      const std::string obstacle = placer_.obstacle(op, op.placement.pin);
      if (obstacle.empty()) continue;
      return fmt::format("{} is pinned, but {}", op.name, obstacle);
    }
    const std::vector<NodeInfo> hosts = placer_.hosts_for(op);
    if (hosts.empty()) return placer_.why_no_host(op);
    if (op.placement.each.empty()) {
      if (op.local) op.placement = {.pin = hosts.front().name, .needs = op.placement.needs};
      continue;
    }
    const std::vector<OperatorIndex> groups = operators_on_each(deployment.plan, op.placement.each);
    if (!process.members.contains(groups.front()) && !enlist(process, groups, placer_)) {
      return fmt::format("no node can run all the operators with `each: {}`", op.placement.each);
    }
    const Names& members = process.members[index] = process.members.at(groups.front());
    deployment.group_sizes[index] = static_cast<std::uint32_t>(members.size());
    for (const std::string& member : members) {
      const std::string obstacle = placer_.obstacle(op, member);
      if (!obstacle.empty()) return fmt::format("{} belongs on each of its group's nodes, but {}", op.name, obstacle);
    }
  }
  return "";
}

// Changes the process only if every operator has somewhere to run.
Outcome Supervisor::place(StoredProcess& process) {
  StoredProcess placed = process;
  const std::string obstacle = find_nodes(placed, live_operators(placed.deployment.plan));
  if (!obstacle.empty()) return Outcome::pending(obstacle);
  process = std::move(placed);
  repository_.put(process);
  return Outcome::done();
}

// The instances of one operator spread over the nodes, whatever their loads, unless it prefers one.
NodeId Supervisor::first_host_for(const Deployment& deployment, OperatorIndex op) const {
  const PlannedOperator& planned = deployment.plan.operators[op];
  std::map<NodeId, std::uint32_t> siblings;
  for (const Record& record : repository_.records_of(deployment.id, op)) ++siblings[record.host];
  const std::vector<NodeInfo> hosts = placer_.hosts_for(planned);
  const auto best = std::ranges::min_element(hosts, {}, [&](const NodeInfo& node) {
    return std::pair(node.draining, node.name == planned.placement.prefer ? 0 : siblings[node.id]);
  });
  return best == hosts.end() ? NodeId::kNone : best->id;
}

// Sources last, so that they read nothing unless all the others run.
Outcome Supervisor::start_added(const StoredProcess& process) {
  std::vector<OperatorIndex> added = added_operators(process.deployment);
  std::ranges::reverse(added);
  std::ranges::stable_partition(
      added, [&](OperatorIndex op) { return process.deployment.plan.operators[op].role != Role::kSource; });
  for (const OperatorIndex op : added) {
    Outcome outcome = start(process, op);
    if (outcome.verdict == Verdict::kFailed) {
      outcome.detail = fmt::format("could not start {} {}", process.deployment.plan.operators[op].name, outcome.detail);
    }
    if (outcome.verdict != Verdict::kDone) return outcome;
  }
  return Outcome::done();
}

Outcome Supervisor::roll_out(StoredProcess process) {
  Deployment& deployment = process.deployment;
  const Instant now = world_.clock.now();
  const Instant began = stages_began_.try_emplace(deployment.id, now).first->second;
  const bool preparing = deployment.rollout.stage == Stage::kPreparing;
  Outcome outcome = preparing ? start_added(process)
                              : await_stage(deployment, [this](const InstanceId& id) { return report_on(id); });
  const bool is_overdue = preparing && now - began >= process.patience;
  if (outcome.verdict == Verdict::kPending && !is_overdue) return outcome;

  stages_began_.erase(deployment.id);
  if (outcome.verdict == Verdict::kDone) {
    enter_next_stage(deployment);
    if (preparing) {
      world_.console.log(Severity::kInfo, fmt::format("process {} goes over to version {}", process.name(),
                                                      process.versions.back().number));
    }
  } else {
    world_.console.log(Severity::kWarning,
                       fmt::format("an update of {} is undone: {}", process.name(), outcome.detail));
    undo_update(deployment);
    process.versions.pop_back();
    process.update.problem = outcome.detail;
  }
  const auto is_gone = [&](OperatorIndex op) { return deployment.plan.operators[op].life == Life::kGone; };
  std::erase_if(process.members, [&](const auto& group) { return is_gone(group.first); });
  std::erase_if(deployment.signals, [&](const Signal& signal) { return is_gone(signal.op); });
  outcome = Outcome::pending(process.name() + " is being updated");
  repository_.put(std::move(process));
  return outcome;
}

InstanceReport Supervisor::report_on(const InstanceId& id) const {
  const Record* record = lookup(repository_.records(), id);
  if (record == nullptr) return {.id = id};
  const InstanceReport* report = sessions_.report_on(*record);
  return {.id = id, .vitals = sessions_.vitals_of(*record), .generation = report == nullptr ? 0 : report->generation};
}

Outcome Supervisor::start(const StoredProcess& process, OperatorIndex op) {
  const Deployment& deployment = process.deployment;
  const PlannedOperator& planned = deployment.plan.operators[op];
  for (std::uint32_t index = 0; index < deployment.group_sizes[op]; ++index) {
    Record record{.id = {deployment.id, op, index}};
    if (repository_.record(record.id)) continue;
    if (planned.pinned()) {
      const std::string& name = planned.placement.each.empty() ? planned.placement.pin : process.members.at(op)[index];
      const StoredNode* node = repository_.node_named(name);
      if (node == nullptr) return Outcome::pending(placer_.obstacle(planned, name));
      record.host = node->info.id;
    } else {
      record.host = first_host_for(deployment, op);
      if (record.host == NodeId::kNone) return Outcome::pending(placer_.why_no_host(planned));
    }
    repository_.put(record);
  }
  for (const Record& record : repository_.records_of(deployment.id, op)) {
    const Vitals vitals = sessions_.vitals_of(record);
    if (vitals.state == InstanceState::kFailed) {
      return Outcome::failed(fmt::format("on node {}: {}", repository_.name_of(record.host), vitals.problem));
    }
  }
  return await(deployment, op, is_live);
}

Outcome Supervisor::await(const Deployment& deployment, OperatorIndex op, bool (*ready)(InstanceState)) const {
  for (std::uint32_t index = 0; index < deployment.group_sizes[op]; ++index) {
    const InstanceId id{deployment.id, op, index};
    const Vitals vitals = report_on(id).vitals;
    if (ready(vitals.state)) continue;
    return Outcome::pending(fmt::format("{} is {}{}{}", deployment.name_of(id), state_name(vitals.state),
                                        vitals.problem.empty() ? "" : ": ", vitals.problem));
  }
  return Outcome::done();
}

void Supervisor::retire(DeploymentId id, OperatorIndex op) {
  for (Record& record : repository_.records_of(id, op)) {
    record.term = kLastTerm;
    record.retired = true;
    repository_.put(record);
  }
}

void Supervisor::grow_groups(StoredProcess& process) {
  const Plan& plan = process.deployment.plan;
  for (const auto& [op, members] : process.members) {
    // The workflow has seen this group finish, and would not wait for a newcomer.
    if (op < process.progress.steps || process.deployment.wave > 0) continue;
    const std::vector<OperatorIndex> groups = operators_on_each(plan, plan.operators[op].placement.each);
    if (op != groups.front() || !enlist(process, groups, placer_)) continue;
    repository_.put(process);
    for (const OperatorIndex grown : groups) start(process, grown);
  }
}

// If all are calm in two waves running, with the same totals, then all were calm at once, and nothing is under way.
void Supervisor::settle(StoredProcess& process) {
  Deployment& deployment = process.deployment;
  if (deployment.settled || !deployment.plan.has_edges_on_demand()) return;
  std::uint64_t rows = 0;
  for (const Record& record : repository_.records_of(deployment.id)) {
    const Vitals* drained = lookup(process.finished, record.id);
    const Vitals vitals = drained != nullptr ? *drained : sessions_.vitals_of(record);
    rows += vitals.rows.in + vitals.rows.out;
    if (is_finished(vitals.state)) continue;
    if (deployment.plan.operators[record.id.op].role == Role::kSource) return;
    const InstanceReport* report = sessions_.report_on(record);
    if (deployment.wave > 0 && (report == nullptr || report->calm_in_wave != deployment.wave)) return;
  }
  if (deployment.wave > 0) {
    const auto [before, is_first] = rows_in_last_wave_.try_emplace(deployment.id, rows);
    deployment.settled = !is_first && std::exchange(before->second, rows) == rows;
  }
  if (!deployment.settled) ++deployment.wave;
  repository_.put(process);
}

void Supervisor::drop_taken_signals(StoredProcess& process) {
  const auto dropped = std::erase_if(process.deployment.signals, [&](const Signal& signal) {
    const InstanceReport* report = sessions_.report_on(repository_.records().at({process.deployment.id, signal.op, 0}));
    if (report == nullptr || report->signalled < signal.number) return false;
    process.remember(signal.request);
    return true;
  });
  if (dropped > 0) repository_.put(process);
}

void Supervisor::tend(const Deployment& deployment, Record record) {
  const PlannedOperator& op = deployment.plan.operators[record.id.op];
  if (record.retired) return;
  if (!op.pinned()) {
    // A record that was never published has no replica to watch its host.
    const bool orphaned = record.replicas.empty() && !sessions_.may_be_up(record.host);
    const StoredNode* host = lookup(repository_.nodes(), record.host);
    const auto has_tag = [&](const std::string& tag) { return contains(host->info.tags, tag); };
    const bool needs_changed = deployment.plan.generation > 0 && deployment.is_steady();
    const bool evicted = host != nullptr && record.move_to == NodeId::kNone &&
                         (host->info.draining || (needs_changed && !std::ranges::all_of(op.placement.needs, has_tag)));
    const NodeId other = orphaned || evicted ? placer_.new_host_for(op, record.host) : NodeId::kNone;
    if (other != NodeId::kNone) {
      record.move_to = other;
      repository_.put(orphaned ? record.assigned_to(other) : record);
      return;
    }
  }
  if (!deployment.is_steady()) return;  // One end of a new channel opens before the other.
  if (const InstanceReport* report = sessions_.report_on(record); report != nullptr && !report->unreachable.empty()) {
    for (const InstanceId& far_id : std::vector(report->unreachable)) mend_channel(deployment, record, far_id);
  }
}

// A channel that stays down between two live ends makes a movable one move, to the other's node if it can.
void Supervisor::mend_channel(const Deployment& deployment, const Record& near, const InstanceId& far_id) {
  if (far_id.deployment != deployment.id || !repository_.records().contains(far_id)) return;
  std::array ends = {repository_.records().at(near.id), repository_.records().at(far_id)};
  for (const Record& end : ends) {
    if (!sessions_.is_up(end.host) || !is_live(sessions_.vitals_of(end).state) || end.move_to != NodeId::kNone) return;
  }
  if (ends[0].host == ends[1].host || !sessions_.was_just_heard(ends[1].host)) return;
  if (deployment.plan.operators[near.id.op].pinned()) std::swap(ends[0], ends[1]);
  auto& [mover, other] = ends;
  const PlannedOperator& op = deployment.plan.operators[mover.id.op];
  if (op.pinned()) return;
  const bool can_join = placer_.obstacle(op, repository_.name_of(other.host)).empty() &&
                        !repository_.nodes().at(other.host).info.draining;
  mover.move_to = can_join ? other.host : placer_.new_host_for(op, mover.host);
  if (mover.move_to != NodeId::kNone) repository_.put(mover);
}

void Supervisor::end(StoredProcess process, ProcessState state, const std::string& problem) {
  world_.console.log(
      problem.empty() ? Severity::kInfo : Severity::kWarning,
      fmt::format("process {} has {}{}{}", process.name(), state_name(state), problem.empty() ? "" : ": ", problem));
  ProcessStatus status = status_of(process);
  status.state = process.state = state;
  status.problem = problem;
  for (InstanceStatus& instance : status.instances) {
    InstanceState& last = instance.vitals.state;

    if (last != InstanceState::kFinished && last != InstanceState::kFailed) last = InstanceState::kStopped;
  }
  process.last_status = std::move(status);
  steps_began_.erase(process.deployment.id);
  stages_began_.erase(process.deployment.id);
  rows_in_last_wave_.erase(process.deployment.id);
  repository_.put(std::move(process));
}

ProcessStatus Supervisor::status_of(const StoredProcess& process) const {
  if (process.last_status) return *process.last_status;
  ProcessStatus status{.name = process.name(), .state = process.state};
  for (const Record& record : repository_.records_of(process.deployment.id)) {
    const PlannedOperator& op = process.deployment.plan.operators[record.id.op];
    const Vitals* finished = lookup(process.finished, record.id);
    InstanceStatus instance{.id = record.id,
                            .op = op.name,
                            .node = repository_.name_of(record.host),
                            .pinned = op.pinned(),
                            .vitals = finished != nullptr ? *finished : sessions_.vitals_of(record),
                            .stored = op.stored};
    for (const NodeId replica : record.replicas) {
      if (replica != record.host) instance.backups.push_back(repository_.name_of(replica));
    }
    const std::optional<Plan>& before = process.deployment.rollout.before;
    const bool is_on_trial = before && record.id.op >= before->operators.size();
    if (instance.vitals.state == InstanceState::kFailed && status.state == ProcessState::kRunning && !is_on_trial) {
      status.state = ProcessState::kFailed;
      status.problem = fmt::format("{} on node {}: {}", op.name, instance.node, instance.vitals.problem);
    }
    status.instances.push_back(std::move(instance));
  }
  return status;
}

}  // namespace bennu

#include "coreservices/sessions.hpp"

#include <fmt/core.h>

#include <tuple>

#include "base/containers.hpp"
#include "base/overloaded.hpp"
#include "coreservices/core_link.hpp"

namespace bennu {

Sessions::Sessions(World& world, Repository& repository)
    : world_(world), repository_(repository), started_at_(world.clock.now()) {
  repository.listen(*this);
  for (const auto& [id, record] : repository.records()) subscribe_parties(record);
}

void Sessions::on_report(NodeId from, const Report& report) {
  Session* session = admit(from, report);
  if (session == nullptr || std::pair(report.boot, report.serial) <= session->latest_report) return;
  session->latest_report = {report.boot, report.serial};
  changed_ |= !is_up(from);
  session->heard_at = world_.clock.now();
  session->reports_every = report_interval(report.failure_timeout);
  session->load = report.load >= 0 ? std::min(report.load, 1.0) : 0;
  session->dropped_frames = report.dropped_frames;
  if (report.session == session->token) {
    std::erase_if(session->unacknowledged, [&](const auto& change) { return change.second <= report.updated_through; });
  }
  for (const InstanceId& instance : report.subscribe) {
    if (!repository_.record(instance)) continue;
    if (repository_.records().contains(instance)) subscribe_to_instance(from, instance);
    mark(from, instance);
  }
  for (const InstanceReport& instance : report.instances) {
    const Record* record = lookup(repository_.records(), instance.id);
    if (record != nullptr && record->host == from) note(instance);
  }
  owed_.insert(from);
  awaited_.erase(from);
  await(from, *session);
}

void Sessions::note(InstanceReport report) {
  InstanceReport& known = reports_[report.id];
  // A host that is still taking over has no totals yet, so those of the last one stand.
  if (!is_live(report.vitals.state) && report.term.incarnation == known.term.incarnation &&
      report.vitals.rows.in + report.vitals.rows.out <= known.vitals.rows.in + known.vitals.rows.out) {
    known.vitals.state = report.vitals.state;
    known.vitals.problem = report.vitals.problem;
    report.vitals = known.vitals;
  }
  const auto gist = [](const InstanceReport& of) {
    return std::tie(of.term, of.vitals.state, of.reset, of.signalled, of.calm_in_wave, of.generation);
  };
  changed_ |= gist(known) != gist(report) || !report.unreachable.empty();
  known = std::move(report);
}

Sessions::Session* Sessions::admit(NodeId from, const Report& report) {
  Session* known = lookup(sessions_, from);
  if (known != nullptr && report.boot <= known->latest_report.first) return known;
  if (!report.introduction) {
    turned_away_[from];
    return nullptr;
  }
  StoredNode node{report.introduction->node, report.introduction->types, report.boot,
                  report.introduction->allows_programs};
  node.info.id = from;
  const StoredNode* before = lookup(repository_.nodes(), from);
  if (before != nullptr && before->boot > report.boot) return nullptr;
  if (before == nullptr && repository_.nodes().size() >= kMaxNodes) {
    turned_away_[from] = fmt::format("the core has reached its limit of {} nodes", kMaxNodes);
    return nullptr;
  }
  if (const StoredNode* namesake = repository_.node_named(node.info.name); namesake != nullptr && namesake != before) {
    // Two layers cannot listen at one address, so there the first is gone.
    if (may_be_up(namesake->info.id) && namesake->info.address != node.info.address) {
      turned_away_[from] =
          fmt::format("another node named \"{}\" is up, at {}", node.info.name, namesake->info.address);
      return nullptr;
    }
    sessions_.erase(namesake->info.id);
  }
  node.info.draining = before != nullptr && before->boot == report.boot && before->info.draining;
  world_.console.log(Severity::kInfo, fmt::format("node {} is up at {}", node.info.name, node.info.address));
  Session& session = sessions_[from] = {.token = new_token(world_.random)};
  for (const Topic& topic : topics_[from]) mark(from, topic);
  repository_.put(std::move(node));
  return &session;
}

void Sessions::mark(NodeId node, const Topic& topic) {
  if (Session* session = lookup(sessions_, node)) {
    session->unacknowledged[topic] = ++session->serial;
    if (is_up(node)) owed_.insert(node);
    await(node, *session);
  }
}

void Sessions::await(NodeId node, const Session& session) {
  if (session.reports_every == kReportEvery || session.unacknowledged.empty()) return;
  awaited_.try_emplace(node, kReportEvery, session.reports_every);
  repeat_at_ = std::min(repeat_at_, world_.clock.now() + kReportEvery);
}

void Sessions::repeat_updates() {
  const Instant now = world_.clock.now();
  if (now < repeat_at_) return;
  repeat_at_ = kNever;
  std::erase_if(awaited_, [this](const auto& entry) { return !is_up(entry.first); });
  for (auto& [node, retry] : awaited_) {
    if (retry.due(now)) owed_.insert(node);
    repeat_at_ = std::min(repeat_at_, std::max(retry.next(), now + kReportEvery));
  }
}

void Sessions::subscribe(NodeId node, const Topic& topic) {
  if (!subscribers_[topic].insert(node).second) return;
  topics_[node].insert(topic);
  mark(node, topic);
}

void Sessions::close(const Topic& topic) {
  const auto closed = subscribers_.extract(topic);
  if (closed.empty()) return;
  for (const NodeId node : closed.mapped()) topics_[node].erase(topic);
}

void Sessions::publish(const Topic& topic) {
  changed_ = true;
  if (const auto* nodes = lookup(subscribers_, topic)) {
    for (const NodeId node : *nodes) mark(node, topic);
  }
}

// A record is of no use without its process, and the addresses of the nodes that it names.
void Sessions::subscribe_to_instance(NodeId node, const InstanceId& instance) {
  subscribe(node, instance.deployment);
  subscribe(node, instance);
  if (const Record* record = lookup(repository_.records(), instance)) {
    subscribe(node, record->host);
    for (const NodeId replica : record->replicas) subscribe(node, replica);
  }
}

void Sessions::subscribe_parties(const Record& record) {
  subscribe_to_instance(record.host, record.id);
  for (const NodeId replica : record.replicas) subscribe_to_instance(replica, record.id);
  for (const InstanceId& id : repository_.deployment(record.id.deployment)->neighbours_of(record.id)) {
    if (const Record* neighbour = lookup(repository_.records(), id)) {
      subscribe_to_instance(record.host, id);
      subscribe_to_instance(neighbour->host, record.id);
    }
  }
}

void Sessions::on_changed(const NodeInfo& node) { publish(node.id); }

void Sessions::on_changed(const Deployment& deployment) {
  publish(deployment.id);
  if (deployment.rollout.stage != Stage::kPreparing) return;
  for (const OperatorIndex op : deployment.rollout.rewired) {
    for (const Record& record : repository_.records_of(deployment.id, op)) subscribe_parties(record);
  }
}

void Sessions::on_changed(const Record& record) {
  publish(record.id);
  if (!repository_.records().contains(record.id)) {
    close(record.id);
    if (repository_.has_ended(record.id.deployment)) close(record.id.deployment);
    reports_.erase(record.id);
    return;
  }
  subscribe_parties(record);
  for (const NodeId node : subscribers_[record.id]) subscribe_to_instance(node, record.id);
}

Update Sessions::update_for(const Session& session) const {
  Update update{.session = session.token, .serial = session.serial, .failure_timeout = failure_timeout_};
  const Overloaded add{[&](NodeId id) {
                         if (const StoredNode* node = lookup(repository_.nodes(), id))
                           update.nodes.push_back(node->info);
                       },
                       [&](DeploymentId id) {
                         if (const Deployment* deployment = repository_.deployment(id))
                           update.deployments.push_back(*deployment);
                       },
                       [&](const InstanceId& id) {
                         if (auto record = repository_.record(id)) update.records.push_back(std::move(*record));
                       }};
  for (const auto& [topic, serial] : session.unacknowledged) std::visit(add, topic);
  return update;
}

std::vector<std::pair<NodeId, Update>> Sessions::take_updates() {
  repeat_updates();
  std::vector<std::pair<NodeId, Update>> updates;
  for (const NodeId node : std::exchange(owed_, {})) {
    if (const Session* session = lookup(sessions_, node)) updates.emplace_back(node, update_for(*session));
  }
  for (const auto& [node, why] : std::exchange(turned_away_, {})) updates.emplace_back(node, Update{.refusal = why});
  return updates;
}

bool Sessions::is_up(NodeId node) const {
  const Session* session = lookup(sessions_, node);
  return session != nullptr && world_.clock.now() - session->heard_at < kMissedReports * session->reports_every;
}

bool Sessions::was_just_heard(NodeId node) const {
  const Session* session = lookup(sessions_, node);
  return session != nullptr && world_.clock.now() - session->heard_at < kNodeTimeout;
}

bool Sessions::may_be_up(NodeId node) const { return is_up(node) || world_.clock.now() - started_at_ < kNodeTimeout; }

NodeStatus Sessions::status_of(const NodeInfo& node) const {
  NodeStatus status{.info = node, .up = is_up(node.id), .instances = repository_.hosted_by(node.id)};
  if (const Session* session = lookup(sessions_, node.id)) {
    status.load = status.up ? session->load : 0;
    status.dropped_frames = session->dropped_frames;
  }
  return status;
}

const InstanceReport* Sessions::report_on(const Record& record) const {
  const InstanceReport* report = lookup(reports_, record.id);
  return report != nullptr && report->term == record.term ? report : nullptr;
}

Vitals Sessions::vitals_of(const Record& record) const {
  const InstanceReport* latest = lookup(reports_, record.id);
  Vitals vitals = latest == nullptr ? Vitals() : latest->vitals;
  if (report_on(record) == nullptr) {
    vitals.state = InstanceState::kStarting;
    vitals.problem.clear();
  }
  // An instance that has finished stays so, whatever becomes of its device.
  if (vitals.state != InstanceState::kFinished && !may_be_up(record.host)) {
    const StoredNode* successor = repository_.node_named(repository_.name_of(record.host));
    const bool wiped = successor != nullptr && successor->info.id != record.host;
    vitals.state = InstanceState::kUnavailable;
    vitals.problem =
        fmt::format("node {} {}", repository_.name_of(record.host), wiped ? "has lost its disk" : "is down");
  }
  return vitals;
}

}  // namespace bennu

#include "coreservices/core.hpp"

#include "base/containers.hpp"
#include "base/error.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "coreservices/storage.hpp"

namespace bennu {
namespace {

// Beyond the backups that an instance needs, so that an answer stays small however many nodes there are.
constexpr std::size_t kSpareCandidates = 8;
// Supervision looks at every instance, so it rests in proportion, and its cost for each stays flat.
constexpr Duration kRestPerInstance = 20us;

}  // namespace

Core::Core(World& world)
    : FrameReceiver(world.console),
      world_(world),
      repository_(world),
      sessions_(world, repository_),
      placer_(repository_, sessions_),
      supervisor_(world, repository_, sessions_, placer_),
      orders_(world.clock, repository_, sessions_, placer_, supervisor_),
      alarm_(world.clock, [this] { advance(); }) {
  const Identity identity = next_identity(world, "the core");
  store_identity(world.disk, identity, [this, id = identity.id] {
    world_.network.open(id, *this);
    call_quiet_nodes();
    alarm_.soon();
  });
}

// After a restart. They would report by themselves, but not soon.
void Core::call_quiet_nodes() {
  std::set<NodeId> quiet;
  for (const auto& [id, record] : repository_.records()) {
    if (repository_.deployment(id.deployment)->plan.operators[id.op].reliability.failure_timeout <= kNodeTimeout)
      continue;
    quiet.insert(record.host);
    quiet.insert(record.replicas.begin(), record.replicas.end());
  }
  for (const auto& [name, node] : repository_.node_names()) {
    const bool is_idle = repository_.hosted_by(node) + repository_.replicas_on(node) == 0;
    if (quiet.empty() || !(is_idle || quiet.contains(node))) continue;
    world_.network.send({node, repository_.nodes().at(node).info.address}, Lane::kControl, Traffic::kControl,
                        frame_of(FromCore(Update())));
  }
}

void Core::on_message(NodeId from, const Unframed& message) {
  const ToCore decoded = read_to_core(message);
  if (const auto* request = std::get_if<Request>(&decoded)) {
    changed_ |= std::holds_alternative<Order>(request->question);
    send(from, Reply{request->id, answer(request->question)}, Traffic::kControl);
  } else {
    sessions_.on_report(from, std::get<Report>(decoded));
  }
  alarm_.soon();
}

Outcome Core::carry_out(const Order& order) {
  changed_ = true;
  alarm_.soon();
  return orders_.carry_out(order);
}

Answer Core::answer(const Question& question) {
  return std::visit(Overloaded{[&](const Swap& wanted) { return Answer(swap(wanted)); },
                               [&](const FindCandidates& find) { return Answer(candidates_for(find.instance)); },
                               [&](const GetStatus&) { return Answer(status()); },
                               [&](const Order& order) { return Answer(orders_.carry_out(order)); },
                               [&](const GetDeployment& get) {
                                 const StoredProcess* stored = lookup(repository_.processes(), get.process);
                                 return Answer(stored == nullptr ? std::nullopt : std::optional(stored->deployment));
                               },
                               [&](const GetVersions& get) {
                                 const StoredProcess* stored = lookup(repository_.processes(), get.process);
                                 return Answer(stored == nullptr ? std::vector<Version>() : stored->history());
                               }},
                    question);
}

Record Core::swap(const Swap& swap) {
  const InstanceId& id = swap.expected.id;
  const Record* current = lookup(repository_.records(), id);
  // The whole record is compared: a claim and its publication share an epoch, but not their replicas.
  if (current != nullptr && *current == swap.expected && !current->retired) {
    Reader::require(swap.wanted.id == id && swap.wanted.term >= current->term && !swap.wanted.retired &&
                        repository_.nodes().contains(swap.wanted.host),
                    "a layer may not change a record so");
    repository_.put(swap.wanted);
  }
  return repository_.record(id).value_or(Record{.id = id});
}

Candidates Core::candidates_for(const InstanceId& instance) const {
  if (!repository_.records().contains(instance)) return {};
  const PlannedOperator& op = repository_.deployment(instance.deployment)->plan.operators[instance.op];
  Candidates candidates{placer_.hosts_for(op), placer_.backups_for(op)};
  // Any candidate may become the host, so the few that are sent must not all be of one zone.
  spread_over_zones(candidates.backups, "");
  const std::size_t most = op.reliability.backups + kSpareCandidates;
  candidates.hosts.resize(std::min(most, candidates.hosts.size()));
  candidates.backups.resize(std::min(most, candidates.backups.size()));
  return candidates;
}

Status Core::status() const {
  Status status{.dropped_frames = dropped_frames()};
  for (const auto& [name, id] : repository_.node_names()) {
    status.nodes.push_back(sessions_.status_of(repository_.nodes().at(id).info));
  }
  for (const auto& [name, process] : repository_.processes())
    status.processes.push_back(supervisor_.status_of(process));
  return status;
}

std::optional<ProcessStatus> Core::status_of(std::string_view process) const {
  const StoredProcess* stored = lookup(repository_.processes(), process);
  return stored == nullptr ? std::nullopt : std::optional(supervisor_.status_of(*stored));
}

bool Core::remove_node(const std::string& name) {
  const StoredNode* node = repository_.node_named(name);
  if (node == nullptr) {
    if (std::ranges::any_of(repository_.nodes(), [&](const auto& entry) { return entry.second.info.name == name; })) {
      return false;
    }
    Names names;
    for (const auto& [known, id] : repository_.node_names()) names.push_back(known);
    throw UsageError("there is no node named " + in_quotes(name), names.empty() ? "" : suggest(name, names));
  }
  const NodeId id = node->info.id;
  if (sessions_.may_be_up(id)) throw UsageError("node " + name + " may be up", "Drain it, and stop its layer.");
  for (const auto& [instance, record] : repository_.records()) {
    if (record.host != id && !contains(record.replicas, id)) continue;
    const Deployment& deployment = *repository_.deployment(instance.deployment);
    throw UsageError(
        "node " + name + " still has state of " + deployment.plan.name + "." + deployment.name_of(instance),
        "Wait until that has moved, or stop the process.");
  }
  sessions_.forget(id);
  repository_.drop_name(name);
  repository_.when_durable([] {});
  return true;
}

void Core::supervise() {
  const Instant now = world_.clock.now();
  changed_ |= sessions_.take_changes();
  if (now < (changed_ ? rest_until_ : supervise_at_)) return;
  changed_ = false;
  std::optional<Duration> shortest;
  for (const auto& [name, process] : repository_.processes()) {
    if (process.ended()) continue;
    changed_ |= supervisor_.advance(name).verdict != Verdict::kPending;
    if (process.state == ProcessState::kActivating || !process.deployment.is_steady()) shortest = Duration::zero();
    for (const PlannedOperator& op : process.deployment.plan.operators) {
      if (op.life == Life::kGone) continue;
      shortest = std::min(shortest.value_or(Duration::max()), op.reliability.failure_timeout);
    }
  }
  sessions_.set_failure_timeout(shortest.value_or(Duration::zero()));
  changed_ |= sessions_.take_changes();
  rest_until_ = now + kRestPerInstance * static_cast<std::int64_t>(repository_.records().size() + 1);
  supervise_at_ = shortest ? std::max(rest_until_, now + report_interval(*shortest)) : kNever;
}

void Core::advance() {
  supervise();
  for (const auto& [node, update] : sessions_.take_updates()) {
    const bool news = !update.records.empty() || !update.nodes.empty() || !update.deployments.empty();
    send(node, update, news ? Traffic::kControl : Traffic::kHeartbeat);
  }
  alarm_.at(std::min(changed_ ? rest_until_ : supervise_at_, sessions_.next_repeat()));
  repository_.when_durable([] {});
}

void Core::send(NodeId to, const FromCore& message, Traffic traffic) {
  repository_.when_durable([this, to, traffic, frame = frame_of(message)] {
    world_.network.send({.node = to}, Lane::kControl, traffic, frame);
  });
}

}  // namespace bennu

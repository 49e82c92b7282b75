#include "coreservices/repository.hpp"

#include <limits>

#include "base/containers.hpp"
#include "coreservices/storage.hpp"

namespace bennu {
namespace {

constexpr char kNode = 'N';
constexpr char kNodeName = 'A';
constexpr char kProcess = 'P';
constexpr char kEnded = 'E';
constexpr char kRecord = 'R';

// A request is repeated only until its sender hears the answer.
constexpr std::size_t kRememberedRequests = 1000;

bool is_gone(const Deployment* deployment, OperatorIndex op) {
  return deployment != nullptr && op < deployment->plan.operators.size() &&
         deployment->plan.operators[op].life == Life::kGone;
}

}  // namespace

bool StoredProcess::remember(Token request) {
  if (contains(signals_taken, request)) return false;
  if (signals_taken.size() >= kRememberedRequests) signals_taken.erase(signals_taken.begin());
  signals_taken.push_back(request);
  return true;
}

Repository::Repository(World& world) : world_(world) {
  for (StoredNode& node : load_all<StoredNode>(world.disk, kNode)) nodes_[node.info.id] = std::move(node);
  for (auto& named : load_all<std::pair<std::string, NodeId>>(world.disk, kNodeName))
    node_names_.insert(std::move(named));
  for (const DeploymentId id : load_all<DeploymentId>(world.disk, kEnded)) ended_.insert(id);
  for (const StoredProcess& process : load_all<StoredProcess>(world.disk, kProcess)) {
    if (!process.ended()) running_[process.deployment.id] = process.name();
    processes_[process.name()] = process;
  }
  for (const Record& record : load_all<Record>(world.disk, kRecord)) count(records_[record.id] = record, 1);
}

void Repository::when_durable(Task then) {
  if (!changes_.empty()) {
    Transaction transaction;
    for (auto& [key, value] : std::exchange(changes_, {})) {
      if (value) {
        transaction.put.emplace_back(key, std::move(*value));
      } else {
        transaction.erase.push_back(only_key(key));
      }
    }
    waiting_.emplace_back();
    world_.disk.write(std::move(transaction), lifetime_.guard([this] {
      const std::vector<Task> tasks = std::move(waiting_.front());
      waiting_.pop_front();
      for (const Task& task : tasks) task();
    }));
  }
  if (waiting_.empty()) {
    then();
  } else {
    waiting_.back().push_back(std::move(then));
  }
}

const StoredNode* Repository::node_named(std::string_view name) const {
  const NodeId* id = lookup(node_names_, name);
  return id == nullptr ? nullptr : &nodes_.at(*id);
}

std::string Repository::name_of(NodeId node) const {
  const StoredNode* stored = lookup(nodes_, node);
  return stored == nullptr ? "" : stored->info.name;
}

void Repository::put(StoredNode node) {
  StoredNode& stored = nodes_[node.info.id];
  if (const auto old = node_names_.find(stored.info.name); old != node_names_.end() && old->second == node.info.id) {
    changes_[storage_key(kNodeName, old->first)].reset();
    node_names_.erase(old);
  }
  node.info.revision = stored.info.revision + 1;
  stored = std::move(node);
  node_names_[stored.info.name] = stored.info.id;
  changes_[storage_key(kNode, stored.info.id)] = encode(stored);
  changes_[storage_key(kNodeName, stored.info.name)] = encode(std::pair(stored.info.name, stored.info.id));
  listener_->on_changed(stored.info);
}

void Repository::drop_name(const std::string& name) {
  changes_[storage_key(kNodeName, name)].reset();
  node_names_.erase(name);
}

const Deployment* Repository::deployment(DeploymentId id) const {
  const std::string* name = lookup(running_, id);
  return name == nullptr ? nullptr : &processes_.at(*name).deployment;
}

void Repository::put(StoredProcess process) {
  StoredProcess& stored = processes_[process.name()];
  process.deployment.revision = stored.deployment.revision;
  const bool layers_care = encode(process.deployment) != encode(stored.deployment);
  if (layers_care) ++process.deployment.revision;
  stored = std::move(process);
  changes_[storage_key(kProcess, stored.name())] = encode(stored);
  if (stored.ended()) {
    end(stored.deployment.id);
    return;
  }
  running_[stored.deployment.id] = stored.name();
  if (!layers_care) return;
  listener_->on_changed(stored.deployment);
  if (!stored.deployment.first_plan) return;
  for (const Record& record : records_of(stored.deployment.id)) {
    if (is_gone(&stored.deployment, record.id.op)) erase(record);
  }
}

void Repository::end(DeploymentId id) {
  running_.erase(id);
  ended_.insert(id);
  changes_[storage_key(kEnded, id)] = encode(id);
  for (const Record& record : records_of(id)) erase(record);
}

void Repository::erase(Record record) {
  count(record, -1);
  records_.erase(record.id);
  changes_[storage_key(kRecord, record.id)].reset();
  record.retired = true;
  listener_->on_changed(record);
}

std::vector<Record> Repository::records_of(DeploymentId id, std::optional<OperatorIndex> op) const {
  std::vector<Record> found;
  for (auto at = records_.lower_bound({id, op.value_or(0), 0}); at != records_.end(); ++at) {
    if (at->first.deployment != id || at->first.op != op.value_or(at->first.op)) break;
    found.push_back(at->second);
  }
  return found;
}

std::optional<Record> Repository::record(const InstanceId& id) const {
  if (const Record* stored = lookup(records_, id)) return *stored;
  if (!has_ended(id.deployment) && !is_gone(deployment(id.deployment), id.op)) return std::nullopt;
  return Record{.id = id, .revision = std::numeric_limits<std::uint64_t>::max(), .term = kLastTerm, .retired = true};
}

void Repository::put(Record record) {
  Record& stored = records_[record.id];
  if (stored.revision > 0) count(stored, -1);
  record.revision = stored.revision + 1;
  stored = std::move(record);
  count(stored, 1);
  changes_[storage_key(kRecord, stored.id)] = encode(stored);
  listener_->on_changed(stored);
}

void Repository::count(const Record& record, int change) {
  burdens_[record.host].hosted += static_cast<std::uint32_t>(change);
  for (const NodeId replica : record.replicas) burdens_[replica].replicas += static_cast<std::uint32_t>(change);
}

std::uint32_t Repository::hosted_by(NodeId node) const {
  const Burden* burden = lookup(burdens_, node);
  return burden == nullptr ? 0 : burden->hosted;
}

std::uint32_t Repository::replicas_on(NodeId node) const {
  const Burden* burden = lookup(burdens_, node);
  return burden == nullptr ? 0 : burden->replicas;
}

}  // namespace bennu

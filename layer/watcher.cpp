#include "layer/watcher.hpp"

#include "base/containers.hpp"
#include "base/error.hpp"

namespace bennu {
namespace {

constexpr Duration kInspectEvery = 200ms;
constexpr Duration kFetchEvery = 100ms;
// A live update may change the plan with no sign of it in the status.
constexpr Duration kPlanEvery = 1s;
// For each node and instance in the status, so that the core's share of time for answering stays flat.
constexpr Duration kRestPerEntry = 200us;
constexpr std::size_t kMaxSpares = 16;

}  // namespace

Watcher::Watcher(World& world, Names core_addresses, Duration status_every, WatchHandlers handlers)
    : Client(world, std::move(core_addresses)),
      world_(world),
      status_every_(status_every),
      handlers_(std::move(handlers)),
      alarm_(world.clock, [this] { poll(); }) {
  alarm_.soon();
}

void Watcher::follow(std::string process) {
  if (process == process_) return;
  process_ = std::move(process);
  asking_deployment_ = false;
  deployment_.reset();
  hosts_.clear();
  next_rows_.clear();
  survey(std::nullopt);
}

void Watcher::tap(const std::vector<EdgeIndex>& edges) {
  std::erase_if(next_rows_, [&](const auto& entry) { return !contains(edges, entry.first.first); });
  for (const EdgeIndex edge : edges) {
    if (!deployment_ || edge >= deployment_->plan.edges.size()) continue;
    for (std::uint32_t index = 0; index < kMaxTappedSenders; ++index) {
      next_rows_.try_emplace({edge, {deployment_->id, deployment_->plan.edges[edge].from, index}});
    }
  }
}

void Watcher::survey(std::optional<OperatorIndex> op) {
  surveyed_ = op;
  surveyed_through_.clear();
}

void Watcher::poll() {
  const Instant now = world_.clock.now();
  if (now >= status_due_) {
    status_due_ = kNever;
    status([this](const Status& status) { on_status(status); });
  }
  if (now >= inspection_due_) {
    inspection_due_ = now + kInspectEvery + kRestPerEntry * std::ssize(hosts_);
    inspect();
  }
  if (now >= fetch_due_) {
    fetch_due_ = now + kFetchEvery;
    fetch();
  }
  alarm_.at(std::min({status_due_, inspection_due_, fetch_due_}));
}

void Watcher::on_status(const Status& status) {
  std::int64_t entries = std::ssize(status.nodes);
  for (const ProcessStatus& process : status.processes) entries += std::ssize(process.instances);
  status_due_ = world_.clock.now() + status_every_ + kRestPerEntry * entries;
  alarm_.at(status_due_);

  std::map<std::string_view, Destination> nodes;
  spares_.clear();
  for (const NodeStatus& node : status.nodes) {
    const Destination& at = nodes[node.info.name] = {node.info.id, node.info.address};
    if (node.up && spares_.size() < kMaxSpares) spares_.push_back(at);
  }
  hosts_.clear();
  const auto process = std::ranges::find(status.processes, process_, &ProcessStatus::name);
  if (process != status.processes.end()) {
    bool is_known = deployment_ && world_.clock.now() < deployment_due_;
    for (const InstanceStatus& instance : process->instances) {
      is_known =
          is_known && instance.id.deployment == deployment_->id && instance.id.op < deployment_->plan.operators.size();
      if (const Destination* host = lookup(nodes, instance.node)) hosts_[instance.id] = *host;
    }
    if (!is_known && !std::exchange(asking_deployment_, true)) {
      deployment(process_, [this](std::optional<Deployment> found) { on_deployment(std::move(found)); });
    }
  }
  handlers_.on_status(status);
}

void Watcher::on_deployment(std::optional<Deployment> deployment) {
  asking_deployment_ = false;
  deployment_due_ = world_.clock.now() + kPlanEvery;
  if (!deployment || deployment->plan.name != process_) return;
  if (deployment_ && deployment_->id == deployment->id && encode(deployment_->plan) == encode(deployment->plan)) return;
  try {
    validate(*deployment);
  } catch (const UsageError& error) {
    throw DecodeError(error.what());
  }
  deployment_ = std::move(deployment);
  next_rows_.clear();
  survey(std::nullopt);
  handlers_.on_deployment(*deployment_);
}

void Watcher::inspect() {
  if (!deployment_) return;
  std::map<NodeId, Destination> nodes;
  for (const auto& [id, host] : hosts_) nodes[host.node] = host;
  for (const auto& [id, node] : nodes) send(node, Inspect{deployment_->id});
  for (const auto& [id, host] : hosts_) {
    if (id.op == surveyed_ && id.index < kMaxSurveyed) send(host, TapRequest{id, surveyed_through_[id.index]});
  }
}

void Watcher::fetch() {
  for (const auto& [source, next_row] : next_rows_) {
    const auto& [edge, sender] = source;
    const Destination* host = lookup(hosts_, sender);
    if (host == nullptr) continue;
    const EdgeTapRequest request{sender, edge, next_row.value_or(0)};
    send(*host, request);
    if (deployment_->plan.operators[sender.op].pinned()) continue;
    // A new host catches up before the core has told of it, and those rows would leave a hole in the picture.
    for (const Destination& spare : spares_) {
      if (spare.node != host->node) send(spare, request);
    }
  }
}

void Watcher::send(const Destination& to, const PeerMessage& message) {
  world_.network.send(to, Lane::kControl, Traffic::kControl, frame_of(message));
}

void Watcher::on_message(NodeId from, const Unframed& message) {
  if (message.family == Family::kFromCore) {
    Client::on_message(from, message);
    return;
  }
  const PeerMessage decoded = read_peer_message(message);
  if (const auto* inspection = std::get_if<Inspection>(&decoded)) on_inspection(from, *inspection);
  if (const auto* rows = std::get_if<EdgeTapRows>(&decoded)) on_rows(*rows);
  if (const auto* latest = std::get_if<TapRows>(&decoded)) on_latest(*latest);
}

void Watcher::on_latest(const TapRows& answer) {
  const InstanceId& id = answer.instance;
  if (id.op != surveyed_ || !hosts_.contains(id) || answer.batches.empty() || answer.batches.back().empty()) return;
  std::uint64_t through = answer.first_row;
  for (const Batch& batch : answer.batches) through += batch.rows();
  if (std::exchange(surveyed_through_[id.index], through) == through) return;
  const Batch& newest = answer.batches.back();
  handlers_.on_latest(id.index, newest.slice(newest.rows() - 1, 1));
}

void Watcher::on_inspection(NodeId from, const Inspection& inspection) {
  for (const InstanceGauges& gauges : inspection.instances) {
    const InstanceId& id = gauges.instance;
    const Destination* host = lookup(hosts_, id);
    if (host == nullptr || host->node != from || !deployment_ || id.deployment != deployment_->id) continue;
    const Plan& plan = deployment_->plan;
    const auto is_in_plan = [&](const EdgeGauge& gauge) { return gauge.edge < plan.edges.size(); };
    // If not, the layer has heard of a live update first.
    if (id.op < plan.operators.size() && std::ranges::all_of(gauges.outputs, is_in_plan)) handlers_.on_gauges(gauges);
  }
}

void Watcher::on_rows(const EdgeTapRows& answer) {
  std::optional<std::uint64_t>* next_row = lookup(next_rows_, Source(answer.edge, answer.rows.instance));
  if (next_row == nullptr) return;
  std::uint64_t row = answer.rows.first_row;
  for (const Batch& batch : answer.rows.batches) {
    const std::uint64_t wanted = next_row->value_or(row);
    if (row + batch.rows() > wanted) {
      const auto seen = static_cast<std::size_t>(wanted - std::min(wanted, row));
      *next_row = row + batch.rows();
      handlers_.on_rows(answer.edge, batch.slice(seen, batch.rows() - seen), row - std::min(wanted, row));
    }
    row += batch.rows();
  }
}

}  // namespace bennu

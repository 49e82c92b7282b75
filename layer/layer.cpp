#include "layer/layer.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"
#include "base/overloaded.hpp"
#include "layer/host_watch.hpp"
#include "layer/subscription.hpp"
#include "layer/tenure.hpp"

namespace bennu {
namespace {

constexpr Duration kStalledDisk = 2s;

Lane lane_of(const PeerMessage& message) {
  const bool bulk = std::holds_alternative<Data>(message) || std::holds_alternative<Append>(message) ||
                    std::holds_alternative<CopyPart>(message) || std::holds_alternative<TapRows>(message) ||
                    std::holds_alternative<EdgeTapRows>(message) || std::holds_alternative<FrozenPart>(message);
  return bulk ? Lane::kBulk : Lane::kControl;
}

std::uint64_t rows_in(const Data& data) {
  std::uint64_t rows = 0;
  for (const Parcel& parcel : data.parcels)
    rows += parcel.bare.empty() ? parcel.packet.rows.rows() : parcel.bare[0].rows();
  return rows;
}

Instance* instance_of(Tenure* tenure) { return tenure == nullptr ? nullptr : tenure->instance(); }

Inspection inspection_of(const Layer& layer, DeploymentId deployment) {
  Inspection inspection;
  for (const auto& [id, tenure] : layer.tenures()) {
    const Instance* instance = tenure->instance();
    if (id.deployment == deployment && instance != nullptr) inspection.instances.push_back(instance->gauges());
  }
  return inspection;
}

void log_lost_copies(const Services& services) {
  for (const auto& [id, term] : services.store.lost()) {
    const auto deployment = services.directory.deployment(id.deployment);
    if (deployment == nullptr) continue;
    services.world.console.log(Severity::kWarning, fmt::format("this node's copy of the state of {}.{} is lost",
                                                               deployment->plan.name, deployment->name_of(id)));
  }
}

// A host that has nothing to store would never find out that a backup is empty.
void tell_of_lost_copies(const Services& services, NodeId host) {
  for (const auto& [id, term] : services.store.lost()) {
    const Record* record = services.directory.record(id);
    if (record != nullptr && record->host == host && record->term == term) {
      services.mail.send(host, Refused{id, term}, Traffic::kControl);
    }
  }
}

}  // namespace

Layer::Layer(World& world, const Registry& registry, LayerOptions options)
    : FrameReceiver(world.console),
      world_(world),
      options_(std::move(options)),
      identity_(next_identity(world, options_.core_addresses.empty() ? "a run" : "node " + options_.name)),
      directory_(world.disk),
      store_(world.disk, *this),
      peers_(world.clock, *this),
      core_(world, options_.core_addresses),
      taps_(world.clock),
      services_{.world = world,
                .registry = registry,
                .options = options_,
                .self = identity_.id,
                .mail = *this,
                .directory = directory_,
                .peers = peers_,
                .store = store_,
                .core = core_,
                .taps = taps_,
                .post_office = post_office_,
                .observer = options_.observer != nullptr ? *options_.observer : no_observer_,
                .learn = [this](const Record& record) { learn(record); },
                .find_instance = [this](const InstanceId& id) { return instance_of(tenure_of(id)); },
                .state_changed =
                    [this] {
                      if (subscription_) subscription_->report_soon();
                      if (state_changed_) state_changed_();
                    }},
      alarm_(world.clock, [this] { reconcile(); }) {
  log_lost_copies(services_);
  store_identity(world.disk, identity_, lifetime_.guard([this] { start(); }));
}

Layer::~Layer() = default;

void Layer::start() {
  started_ = true;
  if (!options_.core_addresses.empty()) {
    world_.network.open(identity_.id, *this);
    subscription_ = std::make_unique<Subscription>(services_, identity_.boot, [this](Report& report) {
      report.dropped_frames = dropped_frames();
      for (const auto& [id, tenure] : tenures_) report.instances.push_back(tenure->report());
      if (store_.stalled_for(world_.clock.now()) < kStalledDisk) return;
      for (InstanceReport& instance : report.instances) {
        if (instance.vitals.problem.empty()) instance.vitals.problem = "paused: its node's disk is full, or stuck";
      }
    });
  }
  review_all();
}

void Layer::send(NodeId to, PeerMessage message, Traffic traffic) {
  if (to == identity_.id) {
    world_.clock.post(lifetime_.guard(
        [this, message = std::move(message)]() mutable { dispatch(identity_.id, std::move(message)); }));
    return;
  }
  if (const auto* data = std::get_if<Data>(&message)) services_.observer.on_rows_sent(rows_in(*data));
  const NodeInfo* node = directory_.node(to);
  world_.network.send({to, node == nullptr ? "" : node->address}, lane_of(message), traffic, frame_of(message));
}

void Layer::on_message(NodeId from, const Unframed& message) {
  if (message.family == Family::kFromCore) {
    const FromCore decoded = read_from_core(message);
    core_.on_message(decoded);
    if (const auto* update = std::get_if<Update>(&decoded)) on_update(*update);
    return;
  }
  PeerMessage decoded = read_peer_message(message);
  peers_.on_heard(from);
  tell_of_lost_copies(services_, from);
  dispatch(from, std::move(decoded));
}

Tenure* Layer::tenure_of(const InstanceId& id) {
  const auto* tenure = lookup(tenures_, id);
  return tenure == nullptr ? nullptr : tenure->get();
}

Tenure* Layer::tenure_at(const ChannelId& channel, bool receiving) {
  const auto deployment = directory_.deployment(channel.deployment);
  if (deployment == nullptr || channel.edge >= deployment->plan.edges.size()) return nullptr;
  const Edge& edge = deployment->plan.edges[channel.edge];
  return tenure_of(
      {channel.deployment, receiving ? edge.to : edge.from, receiving ? channel.receiver : channel.sender});
}

// A message for an instance that is not here is ignored: its sender repeats it, or learns better from the record.
void Layer::dispatch(NodeId from, PeerMessage message) {
  std::visit(
      Overloaded{
          [&](const Heartbeat& heartbeat) {
            if (heartbeat.answer_wanted) send(from, Heartbeat{}, Traffic::kHeartbeat);
          },
          [&](Data& data) {
            if (Instance* instance = instance_of(tenure_at(data.channel, true)))
              instance->on_data(from, std::move(data));
          },
          [&](const Want& want) {
            if (Instance* instance = instance_of(tenure_at(want.channel, false))) instance->on_want(from, want);
          },
          [&](Append& append) { store_.on_append(from, std::move(append)); },
          [&](const Stored& stored) {
            if (Tenure* tenure = tenure_of(stored.instance)) tenure->on_stored(from, stored);
          },
          [&](const Seal& seal) { store_.on_seal(from, seal); },
          [&](const CopyPart& part) {
            if (Tenure* tenure = tenure_of(part.instance)) tenure->on_part(from, part);
          },
          [&](const Refused& refused) {
            if (Tenure* tenure = tenure_of(refused.instance)) tenure->on_refused(from, refused);
          },
          [&](const TapRequest& request) {
            const Instance* instance = instance_of(tenure_of(request.instance));
            const auto next_row = instance == nullptr ? std::nullopt : std::optional(instance->next_shown_row());
            if (auto rows = taps_.answer(request, next_row)) send(from, std::move(*rows), Traffic::kControl);
          },
          [](const TapRows&) { Reader::require(false, "it is meant for `bennu tail`"); },
          [&](const EdgeTapRequest& request) {
            if (auto rows = taps_.answer(request)) send(from, std::move(*rows), Traffic::kControl);
          },
          [&](const Inspect& inspect) { send(from, inspection_of(*this, inspect.deployment), Traffic::kControl); },
          [&](const Freeze& freeze) {
            if (Tenure* tenure = tenure_of(freeze.instance)) tenure->on_freeze(from, freeze);
          },
          [&](const StateOffer& offer) {
            if (Tenure* tenure = tenure_of(offer.instance)) tenure->on_offer(from);
          },
          [](const FrozenPart&) { Reader::require(false, "it is meant for `bennu snapshot`"); },
          [&](Datagram& datagram) { post_office_.deliver(std::move(datagram)); },
          [](const EdgeTapRows&) { Reader::require(false, "it is meant for the designer"); },
          [](const Inspection&) { Reader::require(false, "it is meant for the designer"); },
      },
      message);
}

void Layer::on_update(const Update& update) {
  bool new_nodes = false;
  bool new_deployments = false;
  for (const NodeInfo& node : update.nodes) new_nodes |= directory_.merge(node);
  for (const Deployment& deployment : update.deployments) {
    services_.observer.on_deployment(deployment);
    new_deployments |= directory_.merge(deployment);
  }
  for (const Record& record : update.records) learn(record);
  if (new_deployments) review_all();
  if (new_nodes) {
    for (const auto& [id, tenure] : tenures_) review(id);
  }
  subscription_->on_update(update);
}

void Layer::learn(const Deployment& deployment, const std::vector<Record>& records) {
  directory_.merge(deployment);
  for (const Record& record : records) learn(record);
  review_all();
}

void Layer::learn(const Record& record) {
  // The tombstone is in the store, so that a record that was delayed cannot bring the instance back.
  if (store_.promised(record.id) == kLastTerm || !directory_.merge(record)) return;
  store_.on_record(record, identity_.id);
  review(record.id);
  if (record.retired) return;
  for (const auto& [id, tenure] : tenures_) {
    if (id.deployment == record.id.deployment && tenure->instance() != nullptr) tenure->instance()->locate(record);
  }
}

void Layer::review(const InstanceId& id) {
  to_review_.insert(id);
  if (started_) alarm_.soon();
}

void Layer::review_all() {
  for (const auto& [id, record] : directory_.records()) review(id);
}

void Layer::reconcile() {
  for (const InstanceId& id : std::exchange(to_review_, {})) reconcile(id);
  directory_.forget_unused_deployments();
}

void Layer::reconcile(const InstanceId& id) {
  if (Tenure* tenure = tenure_of(id); tenure != nullptr && tenure->is_over()) {
    tenures_.erase(id);
  } else if (tenure != nullptr) {
    tenure->wake();
  }
  const Record* record = directory_.record(id);
  const auto deployment = directory_.deployment(id.deployment);
  if (record == nullptr || deployment == nullptr || id.op >= deployment->group_sizes.size() ||
      id.index >= deployment->group_sizes[id.op]) {
    watches_.erase(id);
    return;
  }
  const bool hosting = record->host == identity_.id;
  const PlannedOperator& op = deployment->plan_for(id.op).operators[id.op];
  if (hosting && !tenures_.contains(id) && op.life != Life::kGone) {
    tenures_[id] = std::make_unique<Tenure>(services_, deployment, *record, [this, id] { review(id); });
  }
  if (hosting || !contains(record->replicas, identity_.id)) {
    watches_.erase(id);
  } else if (auto& watch = watches_[id];
             watch == nullptr || !watch->is_on(record->host, op.reliability.failure_timeout)) {
    watch = std::make_unique<HostWatch>(services_, *record, op.reliability.failure_timeout);
  }
}

}  // namespace bennu

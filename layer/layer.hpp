#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "coreservices/storage.hpp"
#include "layer/services.hpp"

namespace bennu {

class HostWatch;
class Subscription;
class Tenure;

// What runs on every device. It hosts the instances whose records name it, and watches the hosts of those that it is a
// replica of. Constructing one opens the world's network and starts it; it throws an Error if the disk is another's.
class Layer final : public FrameReceiver, private Mail {
 public:
  Layer(World& world, const Registry& registry, LayerOptions options);
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  ~Layer() override;

  NodeId id() const { return identity_.id; }
  // Takes metadata as if the core had sent it.
  void learn(const Deployment& deployment, const std::vector<Record>& records);
  // Also called whenever a hosted instance's state has changed.
  void on_state_changed(Task task) { state_changed_ = std::move(task); }
  const std::map<InstanceId, std::unique_ptr<Tenure>>& tenures() const { return tenures_; }
  const Directory& directory() const { return directory_; }
  const ReplicaStore& store() const { return store_; }

  void on_refused(NodeId node) override { peers_.on_refused(node); }

 private:
  void start();
  void on_message(NodeId from, const Unframed& message) override;
  void on_update(const Update& update);
  void dispatch(NodeId from, PeerMessage message);
  void send(NodeId to, PeerMessage message, Traffic traffic) override;
  void learn(const Record& record);
  void review(const InstanceId& id);
  void review_all();
  void reconcile();
  void reconcile(const InstanceId& id);
  Tenure* tenure_of(const InstanceId& id);
  Tenure* tenure_at(const ChannelId& channel, bool receiving);

  World& world_;
  LayerOptions options_;
  Identity identity_;
  Observer no_observer_;
  Directory directory_;
  ReplicaStore store_;
  Peers peers_;
  CoreLink core_;
  Taps taps_;
  PostOffice post_office_;
  Services services_;
  bool started_ = false;
  Task state_changed_;
  std::unique_ptr<Subscription> subscription_;
  std::set<InstanceId> to_review_;
  std::map<InstanceId, std::unique_ptr<Tenure>> tenures_;
  std::map<InstanceId, std::unique_ptr<HostWatch>> watches_;
  Alarm alarm_;
  Lifetime lifetime_;
};

}  // namespace bennu

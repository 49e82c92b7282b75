#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "coreservices/client.hpp"
#include "layer/messages.hpp"

namespace bennu {

// Of a group, only so many instances' rows are fetched.
constexpr std::uint32_t kMaxTappedSenders = 16;
// And only so many are asked for their latest row.
constexpr std::uint32_t kMaxSurveyed = 1024;

struct WatchHandlers {
  std::function<void(const Status&)> on_status;
  // For each deployment of the process that is followed, before anything below is told of it. Its plan is valid.
  std::function<void(const Deployment&)> on_deployment;
  std::function<void(const InstanceGauges&)> on_gauges;
  // Each row at most once. So many before these went by faster than they are fetched.
  std::function<void(EdgeIndex, const Batch&, std::uint64_t skipped)> on_rows;
  // Of the operator that is surveyed: the newest row that an instance has put out, on any but a failure port.
  std::function<void(std::uint32_t index, const Batch& row)> on_latest;
};

// Follows the core's status, and one process more closely. Gauges and rows come straight from its hosts, so they go on
// while the core is down. A host keeps only the latest rows for it, and never waits for it.
class Watcher final : public Client {
 public:
  // It asks for the status more seldom if that is large.
  Watcher(World& world, Names core_addresses, Duration status_every, WatchHandlers handlers);

  void follow(std::string process);
  // In place of those before, and until the next deployment.
  void tap(const std::vector<EdgeIndex>& edges);
  // Likewise. Only rows from now on are seen.
  void survey(std::optional<OperatorIndex> op);

 private:
  using Source = std::pair<EdgeIndex, InstanceId>;

  void on_message(NodeId from, const Unframed& message) override;
  void on_status(const Status& status);
  void on_deployment(std::optional<Deployment> deployment);
  void on_inspection(NodeId from, const Inspection& inspection);
  void on_rows(const EdgeTapRows& answer);
  void on_latest(const TapRows& answer);
  void poll();
  void inspect();
  void fetch();
  void send(const Destination& to, const PeerMessage& message);

  World& world_;
  Duration status_every_;
  WatchHandlers handlers_;
  std::string process_;
  std::optional<Deployment> deployment_;
  bool asking_deployment_ = false;
  std::map<InstanceId, Destination> hosts_;
  std::vector<Destination> spares_;
  std::map<Source, std::optional<std::uint64_t>> next_rows_;
  std::optional<OperatorIndex> surveyed_;
  std::map<std::uint32_t, std::uint64_t> surveyed_through_;  // By index.
  Instant status_due_{};
  Instant deployment_due_{};
  Instant inspection_due_{};
  Instant fetch_due_{};
  Alarm alarm_;
};

}  // namespace bennu

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lab/sim/simulation.hpp"
#include "layer/observer.hpp"

namespace bennu {

// Holds the layers to their promise: a released packet never changes, a sink never takes back a step, and in the end
// every row is accounted for once. It sees all nodes at once, which no layer can.
class Checker final : public Observer {
 public:
  Checker(Plan plan, std::function<Instant()> now) : plan_(std::move(plan)), now_(std::move(now)) {}

  void on_deployment(const Deployment& deployment) override;
  void on_released(const ChannelId& channel, std::uint32_t incarnation, const Packet& packet) override;
  void on_consumed(const ChannelId& channel, std::uint32_t incarnation, const Packet& packet) override;
  void on_gap(const ChannelId& channel) override;
  void on_acting(const ChannelId& channel, std::uint64_t step, const Packet& packet) override;
  void on_seeding(const InstanceId& instance, Term term, const std::vector<NodeId>& replicas) override;
  void on_started(const InstanceId& instance, NodeId host) override;
  void on_source_waiting(Instant until) override;
  void on_rows_sent(std::uint64_t rows) override { rows_sent_ += rows; }
  void on_print(const PrintedLine& line);

  // Whether this is the scenario's own process, which is the first to start. Its workflows may start others.
  bool audits(DeploymentId deployment) { return *(audited_ = audited_.value_or(deployment)) == deployment; }
  // Once the process has ended.
  void audit(const ProcessStatus& status);
  void violate(const std::string& what);
  // The first one; empty if there is none.
  const std::string& violation() const { return violation_; }

  // When something new last happened, or a source expects it to.
  Instant active_until() const { return active_until_; }
  void fill(SimulationResult& result) const;

  // Every set of replicas that has been seeded, and so may be or become the published one.
  const std::map<std::pair<InstanceId, Term>, std::vector<NodeId>>& seeded() const { return seeded_; }
  void when_seeding(std::function<void(const std::vector<NodeId>&)> task) { when_seeding_ = std::move(task); }
  void when_released(decltype(SimulationOptions::on_rows) task) { when_released_ = std::move(task); }

 private:
  struct Ledger {
    std::vector<std::uint64_t> digests;  // By number.
    std::uint64_t rows = 0;
    bool ended = false;
  };
  struct SinkLedger {
    std::map<std::uint64_t, std::pair<ChannelId, std::uint64_t>> packet_by_step;
    std::set<std::pair<ChannelId, std::uint64_t>> packets;
    SinkGap gap;
    Instant last_row_at = kNever;
  };

  std::string name_of(const ChannelId& channel) const;
  // With `store: false` at either end, a restart gives up what was on its way.
  bool may_forget(const ChannelId& channel) const;
  void note_activity() { active_until_ = std::max(active_until_, now_()); }

  Plan plan_;
  std::uint64_t revision_ = 0;
  std::optional<DeploymentId> audited_;
  std::function<Instant()> now_;
  std::string violation_;
  Instant active_until_{};
  std::map<std::pair<ChannelId, std::uint32_t>, Ledger> channels_;  // With the sender's incarnation.
  std::map<std::pair<OperatorIndex, std::uint32_t>, SinkLedger> sinks_;
  std::map<std::tuple<std::string, std::uint32_t, std::uint64_t>, std::uint64_t> printed_;
  std::map<std::pair<InstanceId, Term>, std::vector<NodeId>> seeded_;
  std::function<void(const std::vector<NodeId>&)> when_seeding_;
  decltype(SimulationOptions::on_rows) when_released_;
  std::map<InstanceId, NodeId> hosts_;
  std::uint64_t migrations_ = 0;
  std::uint64_t rows_sent_ = 0;
};

}  // namespace bennu

#include "layer/backup_chooser.hpp"

#include "base/containers.hpp"

namespace bennu {

void BackupChooser::adopt(const std::vector<NodeId>& replicas) {
  std::erase_if(backups_, [&](const auto& backup) { return !contains(replicas, backup.first); });
  for (const NodeId node : replicas) {
    if (node != services_.self) backups_.try_emplace(node, services_.peers, node, reliability_.failure_timeout, alarm_);
  }
}

std::vector<NodeId> BackupChooser::backups() const {
  std::vector<NodeId> nodes;
  nodes.reserve(backups_.size());
  for (const auto& [node, watch] : backups_) nodes.push_back(node);
  return nodes;
}

bool BackupChooser::is_draining(NodeId node) const {
  const NodeInfo* info = services_.directory.node(node);
  return info != nullptr && info->draining;
}

std::string BackupChooser::zone_of(NodeId node) const {
  const NodeInfo* info = services_.directory.node(node);
  return info == nullptr ? "" : info->zone;
}

bool BackupChooser::are_all_in_own_zone() const {
  const std::string own = zone_of(services_.self);
  return !own.empty() &&
         std::ranges::all_of(backups_, [&](const auto& backup) { return zone_of(backup.first) == own; });
}

// By zone, and otherwise the present backups before the spares. Last come the backups that should go.
std::vector<NodeId> BackupChooser::rank(const Candidates& candidates) const {
  std::vector<NodeInfo> nodes;
  std::vector<NodeInfo> last;
  for (const NodeId node : backups()) {
    (is_draining(node) || replicator_.is_stalled(node) ? last : nodes).push_back({.id = node, .zone = zone_of(node)});
  }
  for (const NodeInfo& node : candidates.backups) {
    if (node.id != services_.self && !backups_.contains(node.id)) nodes.push_back(node);
  }
  spread_over_zones(nodes, zone_of(services_.self));
  nodes.insert(nodes.end(), last.begin(), last.end());
  std::vector<NodeId> ranked(nodes.size());
  std::ranges::transform(nodes, ranked.begin(), &NodeInfo::id);
  return ranked;
}

// Never while the core sees a spare alive that only this host cannot reach.
bool BackupChooser::may_shrink(const Scout::Findings& findings) {
  return reliability_.when_degraded == WhenDegraded::kContinue &&
         std::ranges::all_of(findings.silent, [this](NodeId node) {
           Watch* backup = lookup(backups_, node);
           return backup != nullptr && backup->has_timed_out();
         });
}

std::optional<std::vector<NodeId>> BackupChooser::choose(const Record& record) {
  if (reliability_.backups == 0) return std::vector<NodeId>();
  const Instant now = services_.world.clock.now();
  if (!scout_) {
    if (now < next_round_) {
      alarm_.at(next_round_);
      return std::nullopt;
    }
    scout_.emplace(
        services_, id_, reliability_.failure_timeout, [this](const Candidates& found) { return rank(found); }, alarm_);
  }
  std::optional<Scout::Findings> findings = scout_->findings(reliability_.backups);
  if (!findings) return std::nullopt;
  scout_.reset();
  next_round_ = now + reliability_.failure_timeout / 8;
  const std::size_t had = record.replicas.empty()
                              ? reliability_.backups
                              : std::min<std::size_t>(record.replicas.size() - 1, reliability_.backups);
  if (findings->answered.size() < had && !may_shrink(*findings)) {
    alarm_.at(next_round_);
    return std::nullopt;
  }
  std::ranges::sort(findings->answered);
  return findings->answered;
}

std::optional<std::vector<NodeId>> BackupChooser::improve(const Record& record) {
  bool failing = false;
  bool wanting = backups_.size() < reliability_.backups || (!backups_.empty() && are_all_in_own_zone());
  for (auto& [node, watch] : backups_) {
    failing |= watch.is_suspect() || replicator_.is_stalled(node);
    wanting |= is_draining(node);
  }
  // What was put off while it was only looking for a better set must not delay the repair of a failure.
  if (!std::exchange(failing_, failing) && failing) next_round_ = {};
  if (!failing && !wanting) {
    scout_.reset();
    return std::nullopt;
  }
  std::optional<std::vector<NodeId>> chosen = choose(record);
  if (chosen != backups()) return chosen;
  if (!failing) next_round_ = services_.world.clock.now() + reliability_.failure_timeout / 2;
  alarm_.at(next_round_);
  return std::nullopt;
}

}  // namespace bennu

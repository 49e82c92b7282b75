#pragma once

#include <map>
#include <optional>
#include <vector>

#include "layer/replicator.hpp"
#include "layer/scout.hpp"

namespace bennu {

// Watches an instance's backups for its host, and finds the next set of them.
class BackupChooser {
 public:
  BackupChooser(Services& services, const InstanceId& id, const Reliability& reliability, const Replicator& replicator,
                Alarm& alarm)
      : services_(services), id_(id), reliability_(reliability), replicator_(replicator), alarm_(alarm) {}

  // This node itself is left out.
  void adopt(const std::vector<NodeId>& replicas);
  std::vector<NodeId> backups() const;

  // A set to go on with, in the order of their ids; nothing while it is still looking.
  std::optional<std::vector<NodeId>> choose(const Record& record);
  // Likewise, but only if the present set needs changing and a different one has been found.
  std::optional<std::vector<NodeId>> improve(const Record& record);

 private:
  std::vector<NodeId> rank(const Candidates& candidates) const;
  bool may_shrink(const Scout::Findings& findings);
  bool is_draining(NodeId node) const;
  std::string zone_of(NodeId node) const;
  bool are_all_in_own_zone() const;

  Services& services_;
  InstanceId id_;
  Reliability reliability_;
  const Replicator& replicator_;
  Alarm& alarm_;
  std::map<NodeId, Watch> backups_;
  std::optional<Scout> scout_;
  Instant next_round_{};
  bool failing_ = false;
};

}  // namespace bennu

#pragma once

#include <memory>
#include <optional>

#include "layer/backup_chooser.hpp"
#include "layer/copy_fetch.hpp"
#include "layer/freezer.hpp"
#include "layer/instance.hpp"

namespace bennu {

// One node's time as an instance's host: it claims the record, seals and reads a replica, seeds the new replicas,
// publishes them, and runs the instance. Activation, a restart, a move and the replacement of a backup all go this way.
// A pinned instance has one replica, its own disk, and skips whatever needs the core.
class Tenure {
 public:
  // `ended` is called when it `is_over`.
  Tenure(Services& services, std::shared_ptr<const Deployment> deployment, const Record& record, Task ended);

  // After any change to its record, its process or a node.
  void wake();
  void on_stored(NodeId from, const Stored& stored) { replicator_.on_stored(from, stored); }
  void on_part(NodeId from, const CopyPart& part);
  void on_refused(NodeId from, const Refused& refused);
  void on_freeze(NodeId from, const Freeze& freeze);
  void on_offer(NodeId from);

  bool is_over() const { return phase_ == Phase::kOver; }
  Instance* instance() { return instance_.get(); }
  InstanceReport report() const;
  const std::optional<Failure>& failure() const { return failure_; }

 private:
  enum class Phase : std::uint8_t { kClaiming, kReading, kChoosing, kSeeding, kPublishing, kServing, kFailed, kOver };

  void advance();
  bool is_superseded(const Record& record) const;
  bool is_outdated() const;
  void enter(Phase phase);
  void claim(const Record& record);
  void read(const Record& record);
  void begin_unpublished(const Record& record);
  void begin_blank(const Record& record);
  void have_copy(KeyValues copy);
  void seed();
  void publish(const Record& record);
  void once_published(Task task);
  void restore();
  void start(Wiring wiring, Copy copy);
  void tend_backups(const Record& record);
  bool move_away(const Record& record);
  void swap(const Record& record, Record wanted);
  void fail(Failure failure);
  void stand_down(Phase phase);
  InstanceState state() const;

  Services& services_;
  std::shared_ptr<const Deployment> deployment_;
  Wiring wiring_;
  Task ended_;
  Token token_;
  Term recorded_;  // The term of the record, as far as it is this tenure's.
  Term term_;      // On the replicas: the same, unless it is pinned.
  Phase phase_ = Phase::kClaiming;
  Alarm alarm_;
  Replicator replicator_;
  BackupChooser chooser_;
  Freezer freezer_;
  std::shared_ptr<Executor> executor_;

  std::optional<std::pair<Record, Record>> swapping_;
  CoreLink::Call swap_;
  std::optional<CopyFetch> fetch_;
  std::shared_ptr<const KeyValues> copy_;  // Until the instance starts; and then its own disk's, until that is seeded.
  std::optional<std::vector<NodeId>> chosen_;
  bool has_own_copy_ = false;  // It was read from this node's disk.
  Task start_;                 // Of an instance that was restored before it was published.
  Term first_term_;            // That was published.
  bool blank_ = false;
  bool awaits_offer_ = false;
  bool started_ = false;
  Instant leave_by_ = kNever;
  Instant retry_at_ = kNever;

  std::unique_ptr<Instance> instance_;
  std::optional<Failure> failure_;
  InstanceReport last_report_;  // Of the instance that failed.
  Lifetime lifetime_;
};

}  // namespace bennu

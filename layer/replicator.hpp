#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "layer/replica_store.hpp"

namespace bennu {

// Counts the transactions on an instance's copy, across the terms of one host. The first seed is number 1.
using ChangeNumber = std::uint64_t;

// The host's side of replication: it applies the same transactions, in order, to its own disk and to each backup.
// A transaction is committed once all of them have stored it, in a term that is published.
class Replicator {
 public:
  // `progressed` is called when a seed or a transaction has been stored.
  Replicator(Clock& clock, Mail& mail, ReplicaStore& store, InstanceId id, Duration failure_timeout, Task progressed);

  // Ends the term. Transactions wait for the next, so the own disk then holds a still copy to seed from.
  void hold();
  // Begins a term. Without a copy, it goes on with the one on the own disk, and has no backups.
  void seed(Term term, const std::vector<NodeId>& backups, const KeyValues* copy, bool is_from_own_disk);
  bool seeded() const { return !holding_ && stored_everywhere() >= seed_; }
  void publish();

  ChangeNumber append(Transaction change, Traffic traffic, Task committed = {});
  ChangeNumber appended() const { return appended_; }
  ChangeNumber committed() const { return committed_; }
  std::uint64_t uncommitted_bytes() const { return uncommitted_bytes_; }

  void on_stored(NodeId from, const Stored& stored);
  // It has owed an answer for a whole timeout.
  bool is_stalled(NodeId backup) const;

 private:
  struct Piece {
    std::shared_ptr<const Bytes> change;
    std::string_view bytes;  // Of that.
    bool last = false;
    Traffic traffic = Traffic::kJournal;
    ChangeNumber stored_with_it = 0;
  };
  struct Backup {
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    std::uint64_t stored = 0;
    ChangeNumber change = 0;
    Instant owing_since = kNever;
    Retry retry;
  };
  struct Uncommitted {
    std::uint64_t bytes = 0;
    Task committed;
  };

  void distribute(Bytes change, ChangeNumber number, Traffic traffic);
  void apply(Transaction change, Traffic traffic);
  Task on_own_disk(ChangeNumber number);
  void send();
  void send_pieces(NodeId node, Backup& backup);
  ChangeNumber stored_everywhere() const;
  void commit();
  std::uint64_t last_piece() const { return trimmed_ + pieces_.size(); }

  Clock& clock_;
  Mail& mail_;
  ReplicaStore& store_;
  InstanceId id_;
  Duration failure_timeout_;
  Task progressed_;

  Term term_;
  bool holding_ = true;
  bool published_ = false;
  ChangeNumber appended_ = 1;
  ChangeNumber applied_ = 1;  // Handed to the own disk.
  ChangeNumber seed_ = 1;     // The last one in this term's seed.
  ChangeNumber on_own_disk_ = 0;
  ChangeNumber committed_ = 0;
  std::deque<std::pair<Transaction, Traffic>> held_;
  std::deque<Uncommitted> uncommitted_{1};
  std::uint64_t uncommitted_bytes_ = 0;

  std::deque<Piece> pieces_;  // Until every backup has stored them.
  std::uint64_t trimmed_ = 0;
  std::map<NodeId, Backup> backups_;
  Lifetime term_lifetime_;
  Alarm alarm_;
};

std::uint64_t bytes_in(const Transaction& transaction);

}  // namespace bennu

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "layer/channels.hpp"
#include "layer/replicator.hpp"

namespace bennu {

// Decides when an instance takes a snapshot, and makes a checkpoint of it: it asks the receivers to make the output up
// to it durable, waits for them for a while, and stores it with whatever output they have not taken over.
class Checkpointer {
 public:
  Checkpointer(Services& services, const Wiring& wiring, Channels& channels, Replicator& replicator, const Copy& copy,
               Alarm& alarm);

  // Between two jobs. `bytes` is all that the instance has retained and journalled, and `urgent` that it is ending,
  // leaving or blocked. `settling` says that its process ends once all is durable.
  bool wants_snapshot(const Progress& progress, std::uint64_t bytes, bool urgent, bool settling);
  void begin(Snapshot snapshot, std::uint64_t bytes, bool hurry);
  // The checkpoint that is under way stops waiting for the receivers soon.
  void hurry();
  // `released_steps` have their output in the channels.
  void advance(std::uint64_t released_steps);

  // Every step so far is in a committed checkpoint.
  bool covers(std::uint64_t steps) const { return !in_progress_ && steps_ == steps; }
  // A checkpoint is past its deadline, and must still wait for a receiver of packets that were shed.
  bool is_overdue() const { return is_overdue_; }
  std::uint64_t bytes_so_far() const { return bytes_so_far_; }
  std::vector<CheckpointGauge> gauges() const;

 private:
  struct Committed {
    CheckpointGauge gauge;
    Instant at;
  };

  std::optional<Instant> earliest_ask(const Progress& progress) const;
  bool receivers_have_answered(const Progress& progress) const;
  bool can_store(const Progress& progress) const;
  void store(Snapshot snapshot);
  void note_committed(std::uint64_t bytes_before);

  Services& services_;
  const Wiring& wiring_;
  Channels& channels_;
  Replicator& replicator_;
  Alarm& alarm_;
  std::uint64_t steps_;  // In the latest snapshot.
  std::uint64_t bytes_at_snapshot_ = 0;
  std::uint64_t bytes_so_far_;
  Instant due_at_ = kNever;
  Duration settle_within_ = 1s;  // It doubles, as rows may go on coming long after the sources have ended.
  bool in_progress_ = false;
  bool is_overdue_ = false;
  std::optional<Snapshot> waiting_;
  Instant began_at_;
  Instant deadline_;
  std::vector<Committed> latest_;
  Lifetime lifetime_;
};

}  // namespace bennu

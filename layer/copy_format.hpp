#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "layer/progress.hpp"
#include "layer/steps.hpp"
#include "wire/disk.hpp"

// How an instance's checkpoint and journal are laid out in the keys of its copy.
namespace bennu {

// Consecutive packets that an output retains, stored under one key.
struct Segment {
  Extent before;
  Extent through;

  void serialize(auto& archive, unsigned /*version*/) { archive(before, through); }
};

// What an output need not retain any more.
struct Floor {
  std::uint64_t durable = 0;
  Extent dropped;

  std::uint64_t number() const { return std::max(durable, dropped.number); }
  void serialize(auto& archive, unsigned /*version*/) { archive(durable, dropped); }
};

struct CheckpointHead {
  Progress progress;
  std::map<ChannelKey, Floor> floors;
  std::uint64_t bytes_so_far = 0;  // Of all checkpoints, with this one.

  void serialize(auto& archive, unsigned /*version*/) { archive(progress, floors, bytes_so_far); }
};

// A copy, without its retained packets: those stay on disk until they are to be sent.
struct Copy {
  CheckpointHead head;
  SavedState state;
  std::optional<Plan> plan;  // That of the checkpoint, unless it is the deployment's first.
  std::map<ChannelKey, std::deque<Segment>> segments;
  std::deque<JournalEntry> journal;
  std::uint64_t acted_steps = 0;  // A sink's first steps, which are known to have had their effect.
  std::uint64_t restores = 0;
};

KeyRange copy_without_packets();
// Throws a DecodeError.
Copy read_copy(const KeyValues& stored);

// Adds the checkpoint to a transaction, in place of the one before and of the journal up to it. Returns its
// `bytes_so_far`, which also counts what the transaction held already.
std::uint64_t write_checkpoint(Snapshot snapshot, std::map<ChannelKey, Floor> floors, std::uint64_t bytes_before,
                               Transaction& out);
// Puts another head into a stored copy.
void replace_head(const CheckpointHead& head, KeyValues& stored);
Transaction journal_change(const std::vector<JournalEntry>& entries, std::uint64_t steps_after);
Transaction acted_change(std::uint64_t steps);
Transaction restores_change(std::uint64_t restores);

void write_segment(ChannelKey output, const Segment& segment, const std::vector<Packet>& packets, Transaction& out);
void erase_segments(ChannelKey output, std::uint64_t through, Transaction& out);
KeyRange packets_of(ChannelKey output, const Segment& segment);
std::vector<Packet> read_packets(std::string_view stored);

}  // namespace bennu

#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "layer/copy_format.hpp"

namespace bennu {

// The packets of one output that its receiver could still need. A checkpoint stores them in segments, and that is also
// how they spill: past the memory budget, what is stored is dropped from memory and read back when its turn comes.
class Retention {
 public:
  Retention(ChannelKey output, Extent produced, Floor floor, std::deque<Segment> stored);

  void add(Packet packet, Extent through);
  // Believed even beyond what a replay has produced so far.
  void make_durable(std::uint64_t number);
  // Drops the oldest until it is within the limit, but never the newest, which may be the end mark.
  void drop_beyond(std::uint64_t limit);
  // Forgets the packets up to `number` although they are not durable, unless older ones are stored.
  void shed(std::uint64_t number);
  // Sheds packets that it never had. It must be empty.
  void skip_to(Extent through);

  std::uint64_t shed_through() const { return shed_through_; }
  std::uint64_t shed_bytes() const { return shed_bytes_; }
  // A checkpoint with the packets up to `through` would lack none that it needs.
  bool can_store(std::uint64_t through) const { return floor_.number() >= std::min(shed_through_, through); }
  const Extent& produced() const { return produced_; }
  const Floor& floor() const { return floor_; }
  // Where the oldest retained packet, or the segment that holds it, begins.
  Extent base() const;
  std::uint64_t bytes() const { return produced_.bytes - base().bytes; }
  std::uint64_t bytes_in_memory() const { return memory_.empty() ? 0 : produced_.bytes - memory_.front().before.bytes; }

  struct Kept {
    Packet packet;
    Extent before;
  };
  // Null if it must be read back first.
  const Kept* find(std::uint64_t number) const;
  const Segment& segment_with(std::uint64_t number) const;
  void read_back(const Segment& segment, std::vector<Packet> packets);

  // Adds to a checkpoint those packets up to `through` that the copy does not have yet, and erases what it can spare.
  void store(std::uint64_t through, Transaction& checkpoint);
  // Once the checkpoint is committed.
  void evict_stored();

 private:
  void prune();

  ChannelKey output_;
  Extent produced_;
  Floor floor_;
  std::deque<Segment> stored_;  // The oldest packets.
  std::deque<Kept> memory_;     // The newest, up to `produced_`.
  std::deque<Kept> read_back_;
  std::uint64_t shed_through_ = 0;
  std::uint64_t shed_bytes_ = 0;
  bool has_stale_segments_ = false;
};

}  // namespace bennu

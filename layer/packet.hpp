#pragma once

#include <compare>
#include <cstdint>

#include "base/batch.hpp"
#include "coreservices/metadata.hpp"

namespace bennu {

struct ChannelId {
  DeploymentId deployment{};
  EdgeIndex edge = 0;
  std::uint32_t sender = 0;  // Each end's index in its group.
  std::uint32_t receiver = 0;

  auto operator<=>(const ChannelId&) const = default;
  void serialize(auto& archive, unsigned /*version*/) { archive(deployment, edge, sender, receiver); }
};

// A channel as one of its ends knows it.
struct ChannelKey {
  EdgeIndex edge = 0;
  std::uint32_t far = 0;  // The other end's index in its group.

  auto operator<=>(const ChannelKey&) const = default;
  void serialize(auto& archive, unsigned /*version*/) { archive(edge, far); }
};

// Goes round a cycle once its input has ended, to find out when no row is left on it.
struct LoopMark {
  std::uint64_t round = 0;
  std::uint64_t quiet = 0;  // For so many rounds, no row has been seen here or, one round fewer a hop, upstream.

  bool operator==(const LoopMark&) const = default;
  void serialize(auto& archive, unsigned /*version*/) { archive(round, quiet); }
};

// What a channel carries. The watermark and the marks hold after its rows, and are repeated in every later packet.
struct Packet {
  std::uint64_t number = 0;  // From 1.
  Batch rows;
  Timestamp watermark = kNoWatermark;
  LoopMark mark;
  bool idle = false;           // Its receiver need not wait for its watermark.
  std::uint64_t bypassed = 0;  // So many rows have taken the receiver's bypass instead.
  bool end = false;
  std::uint32_t generation = 0;  // Of its sender's plan. The first packet of a new one has no rows: it is the mark.

  // About what it takes to keep.
  std::uint64_t weight() const { return rows.byte_size() + 256; }

  unsigned oldest_version() const { return generation == 0 ? 0 : 1; }
  void serialize(auto& archive, unsigned version) {
    archive(number, rows, watermark, mark, idle, bypassed, end);
    if (version >= 1) archive(generation);
  }
};

// A point on a channel, with the totals up to it.
struct Extent {
  std::uint64_t number = 0;
  std::uint64_t rows = 0;
  std::uint64_t bytes = 0;

  Extent after(const Packet& packet) const {
    return {packet.number, rows + packet.rows.rows(), bytes + packet.weight()};
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(number, rows, bytes); }
};

// A packet's place on an input. Each incarnation of the sender numbers its packets anew.
struct Position {
  std::uint32_t incarnation = 0;
  std::uint64_t number = 0;

  auto operator<=>(const Position&) const = default;
  void serialize(auto& archive, unsigned /*version*/) { archive(incarnation, number); }
};

}  // namespace bennu

BOOST_CLASS_VERSION(bennu::Packet, 1)

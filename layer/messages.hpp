#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "layer/packet.hpp"
#include "layer/packing.hpp"
#include "wire/framing.hpp"

// What layers say to each other. Any message may be lost, repeated or overtaken. Bulk is never sent again on a timer:
// a probe follows it on the same lane, and the answer tells what did not arrive.
namespace bennu {

struct Heartbeat {
  bool answer_wanted = false;

  void serialize(auto& archive, unsigned /*version*/) { archive & answer_wanted; }
};

struct Parcel {
  Packet packet;
  std::vector<Column> bare;  // In place of the packet's rows, when the receiver knows their schema.
  bool packed = false;       // The first release cannot read such columns.

  unsigned oldest_version() const { return packed ? 1 : 0; }
  template <class Archive>
  void serialize(Archive& archive, unsigned version) {
    archive(packet);
    if (version == 0) {
      archive(bare);
    } else if constexpr (Archive::kLoading) {
      bare = read_packed(archive);
      packed = true;
    } else {
      write_packed(bare, archive);
    }
  }
};

// What a sender's quiet means.
enum class Condition : std::uint8_t {
  kFlowing,
  kHeldUp,  // It is blocked or replaying, or a sender before it is.
  kCutOff,  // It is on the fast path, and cannot journal that its own sender is lost.
  kFailed,
};

struct Probe {
  std::uint64_t sent = 0;
  std::uint64_t floor = 0;         // The sender no longer has the packets up to this one,
  std::uint64_t dropped_rows = 0;  // and, if it dropped them, they ended with this row.
  bool floor_is_end = false;
  Condition condition = Condition::kHeldUp;
  std::uint64_t ask = 0;  // It wants the packets up to this one made durable,
  Duration ask_within{};  // and waits so long for that.

  void serialize(auto& archive, unsigned /*version*/) {
    archive(sent, floor, dropped_rows, floor_is_end, condition, ask, ask_within);
  }
};

// From a channel's sender.
struct Data {
  ChannelId channel;
  Term sender;
  Term receiver;             // As last heard.
  std::uint64_t schema = 0;  // Of the bare parcels.
  std::vector<Parcel> parcels;
  std::optional<Probe> probe;

  void serialize(auto& archive, unsigned /*version*/) { archive(channel, sender, receiver, schema, parcels, probe); }
};

// From a channel's receiver: its greeting, acknowledgement and credit in one.
struct Want {
  ChannelId channel;
  Term receiver;
  Term sender;         // As last heard.
  bool hello = false;  // It has had no word from the sender that was meant for it.
  Position consumed;   // The other numbers are of the same incarnation.
  std::uint64_t have = 0;
  std::uint64_t durable = 0;
  std::uint32_t window = 0;  // How many packets it takes beyond those consumed.
  std::uint64_t needs = 0;   // A replay waits for this packet, so the sender must make it even if it is full.
  std::uint64_t schema = 0;  // The one that it knows, as `schema_id` or as `for_packed` has it.
  Condition condition = Condition::kHeldUp;  // The sender's, as last heard.
  std::optional<std::uint64_t> probed;       // The `sent` of the probe that this answers.

  void serialize(auto& archive, unsigned /*version*/) {
    archive(channel, receiver, sender, hello, consumed, have, durable, window, needs, schema, condition, probed);
  }
};

// A piece of one transaction on a copy.
struct Chunk {
  Bytes bytes;
  bool last = false;

  void serialize(auto& archive, unsigned /*version*/) { archive(bytes, last); }
};

// From a host to a replica. In each term the chunks are numbered from 1, and the first transaction is the seed.
struct Append {
  InstanceId instance;
  Term term;
  std::uint64_t after = 0;    // The number before the first chunk's.
  std::vector<Chunk> chunks;  // None makes it a probe.

  void serialize(auto& archive, unsigned /*version*/) { archive(instance, term, after, chunks); }
};

struct Stored {
  InstanceId instance;
  Term term;
  std::uint64_t received = 0;
  std::uint64_t stored = 0;
  std::optional<std::uint64_t> probed;

  void serialize(auto& archive, unsigned /*version*/) { archive(instance, term, received, stored, probed); }
};

// From a claimant: refuse all older terms, and send your copy from this offset.
struct Seal {
  InstanceId instance;
  Term term;
  std::uint64_t offset = 0;

  void serialize(auto& archive, unsigned /*version*/) { archive(instance, term, offset); }
};

struct CopyPart {
  InstanceId instance;
  Term term;
  std::uint64_t offset = 0;
  Chunk chunk;

  void serialize(auto& archive, unsigned /*version*/) { archive(instance, term, offset, chunk); }
};

struct Refused {
  InstanceId instance;
  Term promised;

  void serialize(auto& archive, unsigned /*version*/) { archive(instance, promised); }
};

struct TapRequest {
  InstanceId instance;
  std::optional<std::uint64_t> from_row;  // Without it, the answer only says which row is next.

  void serialize(auto& archive, unsigned /*version*/) { archive(instance, from_row); }
};

struct TapRows {
  InstanceId instance;
  std::uint64_t first_row = 0;
  std::vector<Batch> batches;

  void serialize(auto& archive, unsigned /*version*/) { archive(instance, first_row, batches); }
};

// From a Watcher: keep the latest rows that the instance sends along the edge, should it run or come to run here, and
// send those from this one on.
struct EdgeTapRequest {
  InstanceId instance;
  EdgeIndex edge = 0;
  std::uint64_t from_row = 0;

  void serialize(auto& archive, unsigned /*version*/) { archive(instance, edge, from_row); }
};

struct EdgeTapRows {
  EdgeIndex edge = 0;
  TapRows rows;

  void serialize(auto& archive, unsigned /*version*/) { archive(edge, rows); }
};

// From a Watcher.
struct Inspect {
  DeploymentId deployment{};

  void serialize(auto& archive, unsigned /*version*/) { archive & deployment; }
};

// Summed over the channels that one instance has on an edge.
struct EdgeGauge {
  EdgeIndex edge = 0;
  std::uint64_t rows = 0;     // All that it has released.
  std::uint64_t waiting = 0;  // Those of them that their receiver has yet to take.

  void serialize(auto& archive, unsigned /*version*/) { archive(edge, rows, waiting); }
};

struct CheckpointGauge {
  std::uint64_t bytes_so_far = 0;  // With this one, so it tells an instance's checkpoints apart.
  std::uint64_t bytes = 0;
  Duration took{};  // From its snapshot until every replica had it.
  Duration ago{};   // Since then.

  void serialize(auto& archive, unsigned /*version*/) { archive(bytes_so_far, bytes, took, ago); }
};

struct InstanceGauges {
  InstanceId instance;
  std::vector<EdgeGauge> outputs;
  std::vector<CheckpointGauge> checkpoints;  // The last few on this host, oldest first.

  void serialize(auto& archive, unsigned /*version*/) { archive(instance, outputs, checkpoints); }
};

struct Inspection {
  std::vector<InstanceGauges> instances;

  void serialize(auto& archive, unsigned /*version*/) { archive & instances; }
};

// From `bennu snapshot`: bring the instance to rest, keep its copy as it then is, and send that from this offset. The
// instance goes on once a request says so, or none has come for a while.
struct Freeze {
  InstanceId instance;
  Token attempt = Token::kNone;
  bool stay = true;
  std::uint64_t offset = 0;

  void serialize(auto& archive, unsigned /*version*/) { archive(instance, attempt, stay, offset); }
};

struct FrozenPart {
  InstanceId instance;
  Token attempt = Token::kNone;
  std::uint32_t incarnation = 0;
  std::uint64_t offset = 0;
  Chunk chunk;

  void serialize(auto& archive, unsigned /*version*/) { archive(instance, attempt, incarnation, offset, chunk); }
};

// From `bennu snapshot`, to the host of an instance that is being restored: fetch its copy from me, as from a replica.
struct StateOffer {
  InstanceId instance;

  void serialize(auto& archive, unsigned /*version*/) { archive & instance; }
};

// A letter from another instance of the receiver's group.
struct Datagram {
  InstanceId receiver;
  Bytes body;

  void serialize(auto& archive, unsigned /*version*/) { archive(receiver, body); }
};

// The order is part of the protocol, so new kinds go at the end.
using PeerMessage =
    std::variant<Heartbeat, Data, Want, Append, Stored, Seal, CopyPart, Refused, TapRequest, TapRows, EdgeTapRequest,
                 EdgeTapRows, Inspect, Inspection, Freeze, FrozenPart, StateOffer, Datagram>;

constexpr std::size_t kChunkBytes = 256 * kKiB;
// What a host may send to a replica beyond what that has received.
constexpr std::uint64_t kChunkWindow = 1024;
// The largest copy of an instance: its state, its journal and the output that it retains.
constexpr std::uint64_t kMaxCopyBytes = 2 * kGiB - 1;

Bytes frame_of(const PeerMessage& message);
PeerMessage read_peer_message(const Unframed& message);

}  // namespace bennu

BOOST_CLASS_VERSION(bennu::Parcel, 1)

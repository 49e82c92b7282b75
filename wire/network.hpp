#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/bytes.hpp"

namespace bennu {

// Drawn at random when a state folder is made, so a wiped device is a new node. A client draws one for each run.
enum class NodeId : std::uint64_t { kNone = 0 };

constexpr std::uint64_t kMaxFrameBytes = 64 * kMiB;

// Each lane has its own connection, so that bulk never delays heartbeats.
enum class Lane : std::uint8_t { kControl, kBulk };

// What bytes are spent on, for the accounts. Data and journal frames count their acknowledgements too.
enum class Traffic : std::uint8_t { kData, kJournal, kCheckpoint, kHeartbeat, kControl };

struct Destination {
  NodeId node = NodeId::kNone;  // kNone: whoever listens at the address, as when calling the core.
  std::string address;          // HOST:PORT; may be empty if the node has dialled us.
};

class NetworkListener {
 public:
  virtual ~NetworkListener() = default;

  virtual void on_frame(NodeId from, std::string_view frame) = 0;
  // Its device refused a connection, or another node answers at its address: it has certainly stopped.
  virtual void on_refused(NodeId node) = 0;
  // What arrived was no frame of a Bennu peer, and was dropped.
  virtual void on_garbage(const std::string& why) = 0;
};

// Frames may be lost, repeated, delayed and reordered; the protocol copes with all of it.
class Network {
 public:
  virtual ~Network() = default;

  // Starts receiving. Called once, before any `send`.
  virtual void open(NodeId self, NetworkListener& listener) = 0;
  // Where others can dial this node; empty if it does not listen.
  virtual std::string address() const = 0;
  // Never blocks.
  virtual void send(const Destination& to, Lane lane, Traffic traffic, Bytes frame) = 0;
  // For a node that this one has no lasting business with: no connection is kept for the sake of such frames.
  virtual void send_datagram(const Destination& to, Bytes frame) {
    send(to, Lane::kBulk, Traffic::kData, std::move(frame));
  }
};

}  // namespace bennu

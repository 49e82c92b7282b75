#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "operators/api/operator.hpp"

namespace bennu {

// All that it takes to reach an instance of one's own group. It may be passed on, and is of use without a core.
struct PeerAddress {
  std::uint32_t index = 0;  // In the group.
  std::uint64_t node = 0;
  std::string where;

  bool operator==(const PeerAddress&) const = default;
  void serialize(auto& archive, unsigned /*version*/) { archive(index, node, where); }
};

struct Letter {
  PeerAddress to;
  Bytes body;
};

// Best-effort edges between the instances of one agent with `each`. They have no channel: a letter may be lost,
// repeated or overtaken, and nothing is kept of it or of its receiver. For use in `connect` and `poll`.
class Postbox {
 public:
  // Letters that arrive while so much waits to be collected are dropped.
  static constexpr std::size_t kMaxWaitingBytes = 4 * kMiB;

  virtual ~Postbox() = default;

  virtual const PeerAddress& address() const = 0;
  virtual void send(std::vector<Letter> letters) = 0;
  // What has arrived since the last call. An arrival does not cause a poll.
  virtual std::vector<Bytes> collect() = 0;
  // Up to so many other instances, through which the whole group hangs together. The core is asked for each once, so
  // they turn up only in later calls.
  virtual std::vector<PeerAddress> contacts(std::size_t count) = 0;
};

// The Surroundings of an agent on a layer are also this.
class PostalAccess {
 public:
  virtual ~PostalAccess() = default;
  virtual Postbox& postbox() = 0;
};

}  // namespace bennu

#pragma once

#include <cstdint>
#include <vector>

#include "layer/packet.hpp"

namespace bennu {

// Sees what a layer does, and has no say in it. The simulator checks the promise through this.
class Observer {
 public:
  virtual ~Observer() = default;

  // Before the layer acts on it.
  virtual void on_deployment(const Deployment& /*deployment*/) {}
  // `incarnation` is the sender's. A replay releases and consumes the same packets again.
  virtual void on_released(const ChannelId& /*channel*/, std::uint32_t /*incarnation*/, const Packet& /*packet*/) {}
  virtual void on_consumed(const ChannelId& /*channel*/, std::uint32_t /*incarnation*/, const Packet& /*packet*/) {}
  virtual void on_gap(const ChannelId& /*channel*/) {}
  // A sink is about to act on a packet, in its step of that number.
  virtual void on_acting(const ChannelId& /*channel*/, std::uint64_t /*step*/, const Packet& /*packet*/) {}
  virtual void on_seeding(const InstanceId& /*instance*/, Term /*term*/, const std::vector<NodeId>& /*replicas*/) {}
  virtual void on_started(const InstanceId& /*instance*/, NodeId /*host*/) {}
  // A source has nothing to read until then.
  virtual void on_source_waiting(Instant /*until*/) {}
  virtual void on_rows_sent(std::uint64_t /*rows*/) {}
};

}  // namespace bennu

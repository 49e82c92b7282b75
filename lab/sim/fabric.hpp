#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>

#include "lab/sim/device.hpp"

namespace bennu {

// What is wrong with the frames that it applies to.
struct Impairment {
  std::function<bool(const Device& from, const Device& to, std::string_view frame)> applies;
  double loss = 0;
  double repeats = 0;
  Duration delay{};
  Duration jitter{};  // Lets frames overtake one another.
};

// The simulated network. Without impairments each lane delivers everything, in order, like a fast local network.
class Fabric {
 public:
  using Handle = std::uint64_t;

  Fabric(Timeline& timeline, std::uint64_t seed) : timeline_(timeline), random_(seed) {}

  void plug_in(Device& device) { devices_[device.address()] = &device; }
  void send(Device& from, const Destination& to, Lane lane, Traffic traffic, Bytes frame);
  // Outside any connection, so datagrams overtake one another.
  void send_datagram(Device& from, const Destination& to, Bytes frame);
  // Closes the connections of a device that has stopped.
  void hang_up(Device& device);

  Handle impair(Impairment impairment);
  void mend(Handle handle) { impairments_.erase(handle); }
  void mend_all() { impairments_.clear(); }

  const std::array<std::uint64_t, 5>& bytes_by_kind() const { return bytes_by_kind_; }
  std::uint64_t datagrams() const { return datagrams_; }

 private:
  struct Connection {
    Device* peer = nullptr;
    std::array<Instant, 2> busy_until{};  // By lane.
  };

  Device* reach(const Device& from, const Destination& to);
  // All that applies, together.
  Impairment impairment_of(const Device& from, const Device& to, std::string_view frame) const;
  void refuse(const Device& refusing, Device& caller, NodeId node);

  Timeline& timeline_;
  Random random_;
  std::unordered_map<std::string, Device*> devices_;                             // By address.
  std::unordered_map<const Device*, std::map<NodeId, Connection>> connections_;  // Only looked up, never walked.
  std::map<Handle, Impairment> impairments_;
  Handle last_handle_ = 0;
  std::array<std::uint64_t, 5> bytes_by_kind_{};
  std::uint64_t datagrams_ = 0;
};

}  // namespace bennu

#pragma once

#include <optional>

#include "layer/services.hpp"

namespace bennu {

// A host's side of `bennu snapshot`, for one instance.
class Freezer {
 public:
  Freezer(Services& services, const InstanceId& id, std::uint32_t incarnation, Alarm& alarm)
      : services_(services), id_(id), incarnation_(incarnation), alarm_(alarm) {}

  void on_freeze(NodeId from, const Freeze& freeze);
  // Whether the instance is to pause. Once it is at rest, this reads its copy.
  bool holds(bool at_rest);

 private:
  void answer();

  Services& services_;
  InstanceId id_;
  std::uint32_t incarnation_;
  Alarm& alarm_;
  NodeId asker_ = NodeId::kNone;
  std::optional<Freeze> request_;
  Instant lapses_at_;
  bool reading_ = false;
  std::optional<Bytes> copy_;
  Lifetime attempt_;
};

}  // namespace bennu

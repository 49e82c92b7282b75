#pragma once

#include "wire/real/real_world.hpp"
#include "wire/real/zmq_network.hpp"

namespace bennu {

// Guards a layer that has keys, and keeps the revoked ones on its disk, so that they stay so while the core is down. It
// reads that disk, so it is made before the layer.
class LayerGate final : public Gate {
 public:
  // Throws a UsageError unless the keys are those of that node and this state folder.
  LayerGate(RealWorld& real, const KeyRing& keys, const std::string& node_name);

  bool admits(const Bearer& from, std::string_view frame) override;

 private:
  RealWorld& real_;
};

}  // namespace bennu

#pragma once

#include <cstddef>
#include <vector>

#include "operators/gossip/messages.hpp"

namespace bennu::gossip {

struct SamplerSetup {
  std::size_t view = 0;
  std::size_t healing = 0;   // So many of the oldest descriptors are held back from an exchange, and dropped first.
  std::size_t swapping = 0;  // So many of those that were given away are dropped next.
};

// A bounded view of the network that keeps changing, as in Jelasity et al., "Gossip-based peer sampling".
class PeerSampler {
 public:
  explicit PeerSampler(SamplerSetup setup) : setup_(setup) {}

  const std::vector<Descriptor>& view() const { return view_; }

  // Once a round. A view that never fills is not healed, so very old descriptors are dropped here.
  void age();
  // This node's side of an exchange. With its own descriptor, that is half a view.
  std::vector<Descriptor> offer(Random& random);
  // The other side, which must not have this node's own descriptor.
  void merge(std::vector<Descriptor> received, Random& random);

  void serialize(auto& archive, unsigned /*version*/) { archive & view_; }

 private:
  SamplerSetup setup_;
  std::vector<Descriptor> view_;
};

}  // namespace bennu::gossip

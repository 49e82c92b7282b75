#pragma once

#include <functional>
#include <memory>
#include <string>

#include "fleet/etcd/gateway.hpp"
#include "wire/real/real_world.hpp"

namespace bennu::etcd {

// All run on the node's thread.
struct SeatHandlers {
  // Again and again, with the address of the one that leads.
  std::function<void(const std::string&)> on_standby;
  // From now on the seat may be used as a disk.
  Task on_lead;
  // The last call. Writes that have not completed may or may not be stored.
  Task on_deposed;
};

// One core's place among those that share an etcd cluster: it stands by, leads for one term, and is then spent. It
// waits for etcd for as long as it takes. Damage leaves through RealWorld::run. The world must halt before it is
// destroyed.
std::unique_ptr<Disk> take_seat(RealWorld& real, const Options& options, SeatHandlers handlers);

}  // namespace bennu::etcd

#pragma once

#include <map>
#include <memory>

#include "layer/messages.hpp"
#include "wire/alarm.hpp"

namespace bennu {

class Postbox;
struct Services;

// Carries letters between the network and the postboxes of this node's agents.
class PostOffice {
 public:
  // It takes letters for as long as it is kept. Any thread may use it and let go of it.
  std::shared_ptr<Postbox> open(Services& services, const InstanceId& owner);
  void deliver(Datagram datagram);

 private:
  class Box;

  std::map<InstanceId, std::weak_ptr<Box>> boxes_;
  Lifetime lifetime_;
};

}  // namespace bennu

#pragma once

#include <functional>
#include <memory>
#include <string>

#include "wire/real/gate.hpp"
#include "wire/real/loop.hpp"

namespace bennu {

class RealNetwork : public Network {
 public:
  // As it was opened.
  virtual NodeId node() const = 0;

  // Until it is opened: sends those who call for a core on to that address, or has them try again if it is empty.
  virtual void refer_to(const std::string& address) = 0;
  // In place of `on_garbage`, when a core will not have this node.
  virtual void on_turned_away(std::function<void(const std::string& why)> tell) = 0;

  // The gate must last until the network halts. Without keys, it learns nothing about a frame's sender but its id.
  virtual void guard_with(Gate& gate) = 0;
  // For a network with keys. Also ends the connections that the key has.
  virtual void revoke(const Key& key) = 0;

  // Gives sent frames a moment to leave, and closes every connection. The loop must not run again.
  virtual void halt() = 0;
};

// With an empty `listen` it only dials out, and without keys it speaks in the clear. Throws a UsageError for a
// malformed address, and an Error if it cannot listen.
std::unique_ptr<RealNetwork> make_zmq_network(Loop& loop, const std::string& listen, const std::string& advertise,
                                              std::shared_ptr<const KeyRing> keys = nullptr);

}  // namespace bennu

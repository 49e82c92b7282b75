#pragma once

#include <optional>
#include <string_view>

#include "wire/keys/keys.hpp"

namespace bennu {

// The other end of a connection with keys, as far as it has proved itself.
struct Bearer {
  NodeId node = NodeId::kNone;
  Key key{};
  std::optional<Certificate> certificate;  // None: it may only enrol.

  bool is(KeyRole role) const { return certificate && certificate->role == role; }
  // A command that is given a device's key is not that device's layer.
  bool is_layer() const { return is(KeyRole::kDevice) && certificate->node == node; }
};

// Decides what each role may say to this node.
class Gate {
 public:
  virtual ~Gate() = default;

  // Whether the frame goes on to the network's listener. Throws a DecodeError for one that is wrong or forbidden. This
  // one, for clients, only keeps others from speaking as the core.
  virtual bool admits(const Bearer& from, std::string_view frame);
};

}  // namespace bennu

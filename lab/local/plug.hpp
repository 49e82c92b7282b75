#pragma once

#include <string>

#include "wire/world.hpp"

namespace bennu {

// Stands between a node and its network, and is pulled for as long as a file exists. The node then runs on, but hears
// nothing and is not heard. Its port stays open, so to others it is silent and not dead.
class Plug final : private Network, private NetworkListener {
 public:
  Plug(const World& world, std::string file);

  // The same world, behind the plug.
  World& world() { return world_; }

 private:
  void open(NodeId self, NetworkListener& listener) override;
  std::string address() const override { return network_.address(); }
  void send(const Destination& to, Lane lane, Traffic traffic, Bytes frame) override;
  void send_datagram(const Destination& to, Bytes frame) override;
  void on_frame(NodeId from, std::string_view frame) override;
  void on_refused(NodeId node) override;
  void on_garbage(const std::string& why) override;
  bool is_pulled();

  Network& network_;
  World world_;
  std::string file_;
  NetworkListener* listener_ = nullptr;
  Instant look_at_{};
  bool pulled_ = false;
};

}  // namespace bennu

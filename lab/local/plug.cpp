#include "lab/local/plug.hpp"

#include <unistd.h>

#include <utility>

namespace bennu {
namespace {

constexpr Duration kLookEvery = 10ms;

}  // namespace

Plug::Plug(const World& world, std::string file)
    : network_(world.network),
      world_{world.clock, world.workers, world.disk, *this, world.console, world.random},
      file_(std::move(file)) {}

void Plug::open(NodeId self, NetworkListener& listener) {
  listener_ = &listener;
  network_.open(self, *this);
}

void Plug::send(const Destination& to, Lane lane, Traffic traffic, Bytes frame) {
  if (!is_pulled()) network_.send(to, lane, traffic, std::move(frame));
}

void Plug::send_datagram(const Destination& to, Bytes frame) {
  if (!is_pulled()) network_.send_datagram(to, std::move(frame));
}

void Plug::on_frame(NodeId from, std::string_view frame) {
  if (!is_pulled()) listener_->on_frame(from, frame);
}

void Plug::on_refused(NodeId node) {
  if (!is_pulled()) listener_->on_refused(node);
}

void Plug::on_garbage(const std::string& why) {
  if (!is_pulled()) listener_->on_garbage(why);
}

bool Plug::is_pulled() {
  if (const Instant now = world_.clock.now(); now >= look_at_) {
    look_at_ = now + kLookEvery;
    pulled_ = ::access(file_.c_str(), F_OK) == 0;
  }
  return pulled_;
}

}  // namespace bennu

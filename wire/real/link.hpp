#pragma once

#include <memory>
#include <string>
#include <utility>

#include "wire/real/gate.hpp"
#include "wire/real/hello.hpp"
#include "wire/real/zmq_socket.hpp"

namespace bennu {

// Once this much waits for one lane of one peer, further frames are dropped.
constexpr std::uint64_t kMaxUnsentBytes = 64 * kMiB;

// One TCP connection whose other end has said hello.
struct Link {
  ZmqSocket& socket;
  std::string route;    // If the peer dialled.
  std::string dialled;  // If we did.
  Hello peer;
  Bearer bearer;
  UnsentBytes unsent = std::make_shared<UnsentBytes::element_type>(0);

  void send(Bytes frame) const {
    if (*unsent < kMaxUnsentBytes) socket.send(route, std::move(frame), unsent);
  }
};

// A link stays where it is from `on_open` until `on_close` has returned.
class LinkListener {
 public:
  virtual ~LinkListener() = default;

  virtual void on_open(const Link& link) = 0;
  virtual void on_close(const Link& link) = 0;
  // May also come just before `on_open` and just after `on_close`.
  virtual void on_message(const Link& link, const ZmqSocket::Message& message) = 0;
  virtual void on_garbage(const std::string& why) = 0;
};

}  // namespace bennu

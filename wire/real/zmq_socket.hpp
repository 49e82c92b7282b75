#pragma once

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <zmq.hpp>

#include "base/bytes.hpp"
#include "wire/keys/keys.hpp"
#include "wire/real/loop.hpp"

namespace bennu {

// The bytes that ZeroMQ has taken for one connection and not yet handed to TCP.
using UnsentBytes = std::shared_ptr<std::atomic<std::uint64_t>>;

// What keeping a frame costs besides its bytes, so that a limit in bytes also holds for tiny frames.
constexpr std::uint64_t kFrameOverheadBytes = 256;

// Even a call that does not wait can be interrupted by a signal.
auto uninterrupted(auto call) {
  while (true) {
    try {
      return call();
    } catch (const zmq::error_t& error) {
      if (error.num() != EINTR) throw;
    }
  }
}

// Never waits.
bool receive_part(zmq::socket_t& socket, zmq::message_t& part);

// A ROUTER or DEALER socket, driven by the node's loop. Its handlers may close it.
class ZmqSocket : public std::enable_shared_from_this<ZmqSocket> {
 public:
  struct Message {
    std::string route;  // Names the connection of a ROUTER.
    zmq::message_t body;
    int descriptor = -1;  // Of its TCP connection.
    bool has_more_parts = false;
  };
  struct Event {
    std::uint16_t kind = 0;  // ZMQ_EVENT_…
    int descriptor = -1;
  };
  struct Handlers {
    std::function<void(const Message&)> on_message;
    std::function<void(const Event&)> on_event;
  };

  ZmqSocket(Loop& loop, zmq::context_t& context, zmq::socket_type type);
  ZmqSocket(const ZmqSocket&) = delete;
  ZmqSocket& operator=(const ZmqSocket&) = delete;
  ~ZmqSocket() { close(); }

  // These two turn CURVE on, and come before `bind` or `connect`.
  void serve_with(const KeyRing& keys);
  void call_with(const KeyRing& keys, const Key& server);
  // Returns the port. Throws an Error.
  std::uint16_t bind(const Address& numeric);
  // One attempt, whose end is a ZMQ_EVENT_CONNECT_RETRIED.
  void connect(const Address& numeric);
  void start(Handlers handlers);
  // Sends to a connection that has ended are dropped.
  void send(std::string_view route, Bytes body, const UnsentBytes& unsent);
  // Handle now what is waiting. The two are not ordered among each other.
  void take_events();
  void take_messages(std::size_t at_most);
  // Unsent messages get `linger` to leave.
  void close(Duration linger = {});

 private:
  bool receive(Message& message);
  void look_soon();

  Loop& loop_;
  const bool routes_;
  zmq::socket_t socket_;
  zmq::socket_t monitor_;
  Handlers handlers_;
  Loop::Interest messages_;
  Loop::Interest events_;
  bool looking_ = false;
};

}  // namespace bennu

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "wire/real/doorkeeper.hpp"
#include "wire/real/link.hpp"

namespace bennu {

// The listening end: turns the connections that others make into links.
class Acceptor {
 public:
  // Throws an Error if it cannot have the port. Without keys there is no doorkeeper.
  Acceptor(Loop& loop, zmq::context_t& context, const Address& numeric, const Doorkeeper* doorkeeper,
           LinkListener& listener);

  std::uint16_t port() const { return port_; }
  // Callers wait until one of these two is called, and then the latest holds.
  void answer_as(Hello self);
  void refer_to(std::string address);
  void close(Duration linger) { socket_->close(linger); }

 private:
  struct Caller {
    std::optional<Link> link;  // None if it was turned away.
  };

  void start();
  void on_message(const ZmqSocket::Message& message);
  void greet(const ZmqSocket::Message& message);
  void admit(Caller& caller, const ZmqSocket::Message& greeting);
  void on_event(const ZmqSocket::Event& event);
  void on_disconnected(int descriptor);
  void on_left_without_greeting();
  void forget_soon(const std::string& route);

  Loop& loop_;
  std::shared_ptr<ZmqSocket> socket_;
  const Doorkeeper* doorkeeper_;
  LinkListener& listener_;
  std::uint16_t port_ = 0;
  std::optional<Hello> self_;
  std::string referral_;
  bool started_ = false;
  std::map<std::string, Caller> callers_;  // By route.
  // Events name a connection by its descriptor, and messages by its route. Every open descriptor is here.
  std::map<int, std::vector<std::string>> routes_;
  bool hung_up_early_ = false;  // Of the disconnection that is reported next.
  // Connections past their handshake. They can only be counted, as that event names no descriptor.
  std::size_t yet_to_greet_ = 0;
};

}  // namespace bennu

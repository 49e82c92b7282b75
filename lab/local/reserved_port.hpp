#pragma once

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include "lab/local/descriptor.hpp"

namespace bennu {

// Bound but not listening: connections are refused, a layer may listen on it, and nothing else is given the port while
// that layer is down.
class ReservedPort {
 public:
  ReservedPort() {
    const int yes = 1;
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (setsockopt(socket_.number(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
        bind(socket_.number(), generic, size) != 0 || getsockname(socket_.number(), generic, &size) != 0) {
      throw system_failure("find a free port");
    }
    port_ = ntohs(address.sin_port);
  }

  std::string address() const { return fmt::format("127.0.0.1:{}", port_); }

 private:
  Descriptor socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket"};
  std::uint16_t port_ = 0;
};

}  // namespace bennu

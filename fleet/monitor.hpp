#pragma once

#include <functional>
#include <memory>
#include <string>

#include "coreservices/status.hpp"
#include "operators/outside/access.hpp"
#include "wire/world.hpp"

namespace bennu {

// In Prometheus's text format, where each name starts with bennu_.
std::string metrics_of(const Status& status);
std::string single_metric(std::string_view name, std::string_view help, std::uint64_t value);

struct MonitorOptions {
  outside::Endpoint listen;
  std::string token;  // That callers must show, unless it is empty.
};

// Serves /metrics and /health. Both are answered by way of the node's thread, so a node that hangs is not healthy. The
// world must halt before it is destroyed.
class Monitor {
 public:
  // Throws an Error if it cannot have the port.
  Monitor(World& world, const MonitorOptions& options, std::function<std::string()> metrics);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor();

 private:
  class Server;
  std::unique_ptr<Server> server_;
};

// Of a host's name or number.
bool is_loopback_host(std::string_view host);

}  // namespace bennu

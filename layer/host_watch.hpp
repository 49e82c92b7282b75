#pragma once

#include <optional>

#include "layer/scout.hpp"

namespace bennu {

// A replica's eye on the host. When that is silent for the timeout, or has certainly crashed, it names the best node
// that it can reach as the new host. A false alarm is safe, and of two replicas' alarms only one takes effect.
class HostWatch {
 public:
  HostWatch(Services& services, const Record& record, Duration failure_timeout);

  bool is_on(NodeId host, Duration failure_timeout) const {
    return host == host_ && failure_timeout == failure_timeout_;
  }

 private:
  void advance();

  Services& services_;
  InstanceId id_;
  NodeId host_;
  Duration failure_timeout_;
  Alarm alarm_;
  Watch watch_;
  std::optional<Scout> scout_;
  CoreLink::Call swap_;
  Instant next_round_{};
};

}  // namespace bennu

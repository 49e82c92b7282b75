#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "coreservices/status.hpp"

namespace bennu::designer {

// One entry of the timeline.
struct Incident {
  enum class Kind : std::uint8_t { kProcess, kFailure, kMigration, kCheckpoint };

  std::uint64_t id = 0;  // A later version of it has the same.
  Kind kind = Kind::kProcess;
  Timestamp began;
  std::optional<Duration> took;  // Nothing while it lasts.
  std::string op;                // Empty if it is about a device or the process.
  std::string device;
  std::string new_device;  // Of a migration.
  std::string text;
};

// Makes incidents of what a watcher sees and does. A time is only as exact as the
// statuses are frequent.
class Chronicle {
 public:
  // `process` is the one that is watched, if the status has it.
  void on_status(Timestamp now, const std::vector<NodeStatus>& nodes, const ProcessStatus* process);
  // Its host has answered.
  void on_heard(Timestamp now, const InstanceId& instance);
  void on_checkpoint(Timestamp ended, Duration took, const InstanceId& instance, std::uint64_t bytes);
  // A fault that is known at first hand. `what` completes "NAME was".
  void on_fault(Timestamp now, const std::string& device, const std::string& what);
  // Its incident ends once the core has the device up again.
  void on_repair(const std::string& device);
  void on_move_ordered(Timestamp now, const std::string& op, const std::string& device);
  // Ends all that lasts.
  void close(Timestamp now);

  bool is_moving(const InstanceId& instance) const;
  // What has begun or changed since the last call.
  std::vector<Incident> take() { return std::exchange(news_, {}); }

 private:
  struct Device {
    bool was_up = false;
    bool is_held_down = false;
    std::optional<Incident> failure;
  };
  struct Followed {
    std::string name;
    std::string host;  // Where it last ran.
    std::optional<Timestamp> heard_at;
    std::optional<Incident> migration;
    std::optional<Incident> outage;
  };
  struct MoveOrder {
    Timestamp at;
    std::string op;
    std::string device;
  };

  void follow_device(Timestamp now, const std::string& name, bool is_up);
  void follow_process(Timestamp now, const ProcessStatus& process);
  void follow_host(Timestamp now, const InstanceStatus& instance, Followed& followed);
  void follow_outage(Timestamp now, const InstanceStatus& instance, Followed& followed);
  Timestamp trouble_began(Timestamp now, const Followed& followed) const;
  void forget_instances(Timestamp now);
  Incident begin(Incident incident);
  void end(std::optional<Incident>& incident, Timestamp now);

  std::map<std::string, Device> devices_;
  std::map<InstanceId, Followed> instances_;
  std::optional<std::pair<std::string, ProcessState>> process_;
  std::optional<MoveOrder> order_;
  std::vector<Incident> news_;
  std::uint64_t incidents_ = 0;
};

}  // namespace bennu::designer

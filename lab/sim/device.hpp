#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "lab/sim/sim_disk.hpp"
#include "wire/framing.hpp"

namespace bennu {

class Fabric;

struct DeviceOutput {
  std::function<void(const PrintedLine&)> print;
  std::function<void(const std::string& device, const std::string& text)> log;
};

// A simulated machine: the world of one layer, core or client, with a power switch.
class Device final : private Clock, private Workers, private Network, private Console {
 public:
  using Program = std::function<std::unique_ptr<FrameReceiver>(World&)>;

  Device(Timeline& timeline, Fabric& fabric, const DeviceOutput& output, std::string name, std::uint64_t seed,
         Program program);

  const std::string& name() const { return name_; }
  std::string address() const override { return name_ + ":7400"; }
  // Of the program that runs or last ran; kNone until one has opened its network.
  NodeId id() const { return id_; }
  FrameReceiver* program() const { return running_.get(); }
  bool is_running() const { return running_ != nullptr; }
  bool is_listening() const { return listener_ != nullptr; }
  bool is_frozen() const { return frozen_; }
  // A device whose program has crashed refuses connections; one without power is silent.
  bool refuses() const { return refusing_; }
  SimDisk& disk() { return disk_; }

  void start();
  void kill(bool refusing);
  void freeze() { frozen_ = is_running(); }
  void thaw();

  // For the fabric: what the device hears at that time, if it is still in the same run.
  void receive(Instant when, std::function<void(NetworkListener&)> news);
  void receive(Instant when, NodeId from, Bytes frame);

 private:
  Instant now() const override { return timeline_.now(); }
  Timestamp wall_time() const override { return Timestamp(now().time_since_epoch()); }
  void post(Task task) override { at(now(), std::move(task)); }
  void at(Instant when, Task task) override;
  void run(Task work, Task done) override;
  Task doorbell(Task task) override {
    return [this, task = std::move(task)] { post(task); };
  }
  Duration busy_time() const override { return {}; }
  void open(NodeId self, NetworkListener& listener) override;
  void send(const Destination& to, Lane lane, Traffic traffic, Bytes frame) override;
  void send_datagram(const Destination& to, Bytes frame) override;
  void print(const std::vector<PrintedLine>& lines) override;
  void log(Severity severity, const std::string& text) override;

  Timeline& timeline_;
  Fabric& fabric_;
  const DeviceOutput& output_;
  std::string name_;
  Program program_;
  Random random_;
  SimDisk disk_;
  World world_;
  NodeId id_ = NodeId::kNone;
  NetworkListener* listener_ = nullptr;
  std::uint64_t run_ = 0;
  bool frozen_ = false;
  bool refusing_ = false;
  std::vector<Task> postponed_;
  std::unique_ptr<FrameReceiver> running_;
};

}  // namespace bennu

#include "designer/live/session/portrait.hpp"

#include <algorithm>

#include "base/containers.hpp"

namespace bennu::designer {
namespace {

using State = DeviceView::State;

int worry(InstanceState state) {
  switch (state) {
    case InstanceState::kFinished:
    case InstanceState::kStopped:
      return 0;
    case InstanceState::kRunning:
      return 1;
    case InstanceState::kDegraded:
      return 2;
    case InstanceState::kUnavailable:
      return 4;
    case InstanceState::kFailed:
      return 5;
    default:
      return 3;
  }
}

void add_once(Names& names, const std::string& name) {
  if (names.size() < kMaxShownDevices && !contains(names, name)) names.push_back(name);
}

void add_devices(const Status& status, Picture& picture) {
  std::vector<DeviceView>& devices = picture.devices;
  const bool are_known = !devices.empty();
  if (are_known && picture.has_answered && !devices[0].is_faulted()) {
    devices[0].state = picture.core_is_silent() ? State::kUnknown : State::kUp;
  }
  for (const NodeStatus& node : status.nodes) {
    auto device = are_known ? std::ranges::find(devices, node.info.name, &DeviceView::name) : devices.end();
    if (device == devices.end() && devices.size() == kMaxShownDevices) {
      ++picture.further_devices;
      continue;
    }
    if (device == devices.end()) device = devices.insert(device, {.name = node.info.name, .tags = node.info.tags});
    if (device->is_faulted()) continue;
    device->load = node.load;
    device->state = node.info.draining ? State::kDraining : State::kUp;
    if (!node.up) device->state = are_known ? State::kStarting : State::kDown;
    if (picture.core_is_silent()) device->state = State::kUnknown;
  }
}

void add_instance(const InstanceStatus& instance, BoxView& box) {
  const Vitals& vitals = instance.vitals;
  if (box.devices.empty() || worry(vitals.state) > worry(box.state)) box.state = vitals.state;
  if (box.problem.empty()) box.problem = vitals.problem;
  box.devices.push_back(instance.node);
  for (const std::string& backup : instance.backups) add_once(box.backups, backup);
  box.is_pinned = instance.pinned;
  box.restores += vitals.restores;
  for (const auto count : {&RowCounts::in, &RowCounts::out, &RowCounts::late, &RowCounts::rejected, &RowCounts::missing,
                           &RowCounts::bypassed, &RowCounts::dropped}) {
    box.rows.*count += vitals.rows.*count;
  }
}

}  // namespace

void portray(const Status& status, const ProcessStatus* process, const Chronicle& chronicle, Picture& picture) {
  for (const ProcessStatus& each : status.processes) picture.processes.emplace_back(each.name, each.state);
  add_devices(status, picture);
  if (process == nullptr) return;
  picture.state = process->state;
  picture.problem = process->problem;
  const auto has = [process](InstanceState state) {
    return std::ranges::any_of(process->instances, [state](const auto& each) { return each.vitals.state == state; });
  };
  picture.was_undone =
      process->state == ProcessState::kFailed && (has(InstanceState::kStopped) || !has(InstanceState::kFailed));

  std::map<std::string_view, DeviceView*> devices;
  for (DeviceView& device : picture.devices) devices[device.name] = &device;
  for (const InstanceStatus& instance : process->instances) {
    BoxView& box = picture.boxes[instance.op];
    add_instance(instance, box);
    if (!picture.is_deployed()) continue;
    box.is_moving |= chronicle.is_moving(instance.id);
    if (DeviceView** host = lookup(devices, instance.node)) {
      add_once((*host)->hosts, instance.op);
      box.is_silenced |= (*host)->is_faulted() && worry(instance.vitals.state) > 0;
    }
    for (const std::string& name : instance.backups) {
      if (DeviceView** backup = lookup(devices, name)) add_once((*backup)->backs_up, instance.op);
    }
  }
}

}  // namespace bennu::designer

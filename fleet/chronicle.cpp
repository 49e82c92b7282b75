#include "fleet/chronicle.hpp"

#include <fmt/core.h>

#include "coreservices/storage.hpp"

namespace bennu {
namespace {

constexpr char kEvent = 'H';
constexpr std::size_t kMaxDetailBytes = 500;
constexpr std::string_view kNodeUp = "node-up";
constexpr std::string_view kNodeDown = "node-down";

bool is_trouble(InstanceState state) {
  return state == InstanceState::kFailed || state == InstanceState::kUnavailable || state == InstanceState::kDegraded;
}

}  // namespace

Chronicle::Chronicle(World& world) : world_(world) {
  std::vector<SiteEvent> stored = load_all<SiteEvent>(world.disk, kEvent);
  std::ranges::sort(stored, {}, &SiteEvent::number);
  for (SiteEvent& event : stored) {
    if (event.kind == kNodeUp || event.kind == kNodeDown) nodes_up_[event.subject] = event.kind == kNodeUp;
    events_.push_back(std::move(event));
  }
}

void Chronicle::add(std::string kind, std::string subject, std::string detail) {
  const std::uint64_t number = events_.empty() ? 1 : events_.back().number + 1;
  if (detail.size() > kMaxDetailBytes)
    detail = detail.substr(0, detail.rfind(' ', kMaxDetailBytes)).substr(0, kMaxDetailBytes);
  events_.push_back({number, world_.clock.wall_time(), std::move(kind), std::move(subject), std::move(detail)});
  change_.put.emplace_back(storage_key(kEvent, number), encode(events_.back()));
}

void Chronicle::store() {
  if (change_.put.empty()) return;
  for (; events_.size() > kMaxEvents; events_.pop_front()) {
    change_.erase.push_back(only_key(storage_key(kEvent, events_.front().number)));
  }
  // A transaction erases first, so one that is new and already too old must not be put.
  if (change_.put.size() > kMaxEvents) change_.put.erase(change_.put.begin(), change_.put.end() - kMaxEvents);
  world_.disk.write(std::exchange(change_, {}), [] {});
}

void Chronicle::note(std::string kind, std::string subject, std::string detail) {
  add(std::move(kind), std::move(subject), std::move(detail));
  store();
}

std::vector<SiteEvent> Chronicle::after(std::uint64_t number) const {
  return {std::ranges::upper_bound(events_, number, {}, &SiteEvent::number), events_.end()};
}

void Chronicle::observe(const NodeStatus& node, bool has_heard_all) {
  if (!node.up && !has_heard_all) return;
  if (std::exchange(nodes_up_[node.info.name], node.up) == node.up) return;
  add(std::string(node.up ? kNodeUp : kNodeDown), node.info.name,
      node.up ? fmt::format("at {}", without_key(node.info.address)) : "");
}

void Chronicle::observe(const std::string& name, const InstanceStatus& instance, Seen& seen, bool has_heard_all) {
  const std::string before = std::exchange(seen.node, instance.node);
  if (!before.empty() && before != instance.node) add("migration", name, "from " + before + " to " + instance.node);
  const InstanceState state = instance.vitals.state;
  if (is_trouble(state) && has_heard_all) {
    const std::string kind(state_name(state));
    if (std::exchange(seen.trouble, kind) != kind) add(kind, name, instance.vitals.problem);
  } else if (state == InstanceState::kRunning && !std::exchange(seen.trouble, "").empty()) {
    add("recovered", name, "on " + instance.node);
  }
}

void Chronicle::observe(const Status& status, bool has_heard_all) {
  for (const NodeStatus& node : status.nodes) observe(node, has_heard_all);
  std::map<InstanceId, Seen> instances;
  for (const ProcessStatus& process : status.processes) {
    const std::pair now(process.instances.empty() ? DeploymentId() : process.instances.front().id.deployment,
                        process.state);
    const auto [known, is_new] = processes_.try_emplace(process.name, now);
    const bool has_changed = is_new || std::exchange(known->second, now) != now;
    if (has_changed && has_observed_ && process.state != ProcessState::kActivating) {
      add(fmt::format("process-{}", state_name(process.state)), process.name, process.problem);
    }
    for (const InstanceStatus& instance : process.instances) {
      const std::string index = instance.id.index == 0 ? "" : fmt::format("[{}]", instance.id.index);
      Seen& seen = instances[instance.id] = std::move(instances_[instance.id]);
      if (!has_observed_ && is_trouble(instance.vitals.state)) seen.trouble = state_name(instance.vitals.state);
      observe(process.name + "." + instance.op + index, instance, seen, has_heard_all);
    }
  }
  instances_ = std::move(instances);
  has_observed_ = true;
  store();
}

}  // namespace bennu

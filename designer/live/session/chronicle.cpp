#include "designer/live/session/chronicle.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"
#include "base/units.hpp"
#include "lab/scenario/scenario.hpp"

namespace bennu::designer {
namespace {

using Kind = Incident::Kind;

// A host that has not answered for so long has fallen silent, and is not just between two questions.
constexpr Duration kSilent = 600ms;

std::string news_of(const ProcessStatus& process) {
  const bool lasts = process.state <= ProcessState::kStopping;
  return fmt::format("{} {} {}{}{}", process.name, lasts ? "is" : "has", state_name(process.state),
                     process.problem.empty() ? "" : ": ", process.problem);
}

}  // namespace

void Chronicle::on_status(Timestamp now, const std::vector<NodeStatus>& nodes, const ProcessStatus* process) {
  if (Device* core = lookup(devices_, std::string(kCoreName)); core != nullptr && !core->is_held_down) {
    end(core->failure, now);
  }
  for (const NodeStatus& node : nodes) follow_device(now, node.info.name, node.up);
  if (process == nullptr) {
    forget_instances(now);
    process_.reset();
  } else {
    follow_process(now, *process);
  }
}

void Chronicle::follow_device(Timestamp now, const std::string& name, bool is_up) {
  Device& device = devices_[name];
  if (is_up && !device.is_held_down) end(device.failure, now);
  if (std::exchange(device.was_up, is_up) && !is_up && !device.failure) {
    device.failure = begin({.kind = Kind::kFailure, .began = now, .device = name, .text = name + " went down"});
  }
}

void Chronicle::follow_process(Timestamp now, const ProcessStatus& process) {
  const std::pair state(process.name, process.state);
  if (std::exchange(process_, state) != state && process.state != ProcessState::kActivating) {
    begin({.began = now, .took = Duration(), .text = news_of(process)});
  }
  const std::vector<InstanceStatus>& instances = process.instances;
  if (!instances_.empty() &&
      (instances.empty() || instances[0].id.deployment != instances_.begin()->first.deployment)) {
    forget_instances(now);
  }
  for (const InstanceStatus& instance : instances) {
    Followed& followed = instances_[instance.id];
    followed.name = instance.id.index == 0 ? instance.op : fmt::format("{}[{}]", instance.op, instance.id.index);
    follow_host(now, instance, followed);
    follow_outage(now, instance, followed);
  }
}

void Chronicle::follow_host(Timestamp now, const InstanceStatus& instance, Followed& followed) {
  std::optional<Incident>& migration = followed.migration;
  const bool has_left = migration || (!followed.host.empty() && instance.node != followed.host);
  if (has_left && (!migration || migration->new_device != instance.node)) {
    const bool was_ordered =
        order_ && order_->device == instance.node &&
        (order_->op == instance.op || order_->op == fmt::format("{}[{}]", instance.op, instance.id.index));
    Incident moving{.kind = Kind::kMigration,
                    .began = was_ordered ? std::exchange(order_, {})->at : trouble_began(now, followed),
                    .op = followed.name,
                    .device = followed.host,
                    .new_device = instance.node,
                    .text = fmt::format("{} moves from {} to {}", followed.name, followed.host, instance.node)};
    if (migration) {  // Its first choice has failed too.
      moving.id = migration->id;
      moving.began = migration->began;
    }
    migration = begin(std::move(moving));
  }
  if (is_live(instance.vitals.state)) followed.host = instance.node;
  if (is_live(instance.vitals.state) || instance.vitals.state == InstanceState::kStopped) end(migration, now);
}

void Chronicle::follow_outage(Timestamp now, const InstanceStatus& instance, Followed& followed) {
  const Vitals& vitals = instance.vitals;
  if (is_live(vitals.state) || vitals.state == InstanceState::kStopped) end(followed.outage, now);
  const bool has_failed = vitals.state == InstanceState::kFailed;
  if (followed.outage || (!has_failed && vitals.state != InstanceState::kUnavailable)) return;
  followed.outage = begin(
      {.kind = Kind::kFailure,
       .began = has_failed ? now : trouble_began(now, followed),
       .op = followed.name,
       .device = instance.node,
       .text = fmt::format("{} {}: {}", followed.name, has_failed ? "failed" : "is unavailable", vitals.problem)});
}

Timestamp Chronicle::trouble_began(Timestamp now, const Followed& followed) const {
  const Device* host = lookup(devices_, followed.host);
  if (host != nullptr && host->is_held_down && host->failure) return host->failure->began;
  return followed.heard_at && now - *followed.heard_at >= kSilent ? *followed.heard_at : now;
}

void Chronicle::on_heard(Timestamp now, const InstanceId& instance) {
  if (Followed* followed = lookup(instances_, instance)) followed->heard_at = now;
}

void Chronicle::on_checkpoint(Timestamp ended, Duration took, const InstanceId& instance, std::uint64_t bytes) {
  const Followed* followed = lookup(instances_, instance);
  if (followed == nullptr) return;
  begin({.kind = Kind::kCheckpoint,
         .began = ended - took,
         .took = took,
         .op = followed->name,
         .device = followed->migration ? followed->migration->new_device : followed->host,
         .text = fmt::format("{} takes a checkpoint of {}", followed->name, format_size(bytes))});
}

void Chronicle::on_fault(Timestamp now, const std::string& device, const std::string& what) {
  Device& known = devices_[device];
  end(known.failure, now);
  known.is_held_down = true;
  known.failure = begin({.kind = Kind::kFailure, .began = now, .device = device, .text = device + " was " + what});
}

void Chronicle::on_repair(const std::string& device) { devices_[device].is_held_down = false; }

void Chronicle::on_move_ordered(Timestamp now, const std::string& op, const std::string& device) {
  order_ = {now, op, device};
}

void Chronicle::close(Timestamp now) {
  for (auto& [name, device] : devices_) end(device.failure, now);
  forget_instances(now);
}

bool Chronicle::is_moving(const InstanceId& instance) const {
  const Followed* followed = lookup(instances_, instance);
  return followed != nullptr && followed->migration;
}

void Chronicle::forget_instances(Timestamp now) {
  for (auto& [id, followed] : instances_) {
    end(followed.migration, now);
    end(followed.outage, now);
  }
  instances_.clear();
}

Incident Chronicle::begin(Incident incident) {
  if (incident.id == 0) incident.id = ++incidents_;
  return news_.emplace_back(std::move(incident));
}

void Chronicle::end(std::optional<Incident>& incident, Timestamp now) {
  if (!incident) return;
  incident->took = now - incident->began;
  news_.push_back(*std::exchange(incident, std::nullopt));
}

}  // namespace bennu::designer

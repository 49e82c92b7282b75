#include "lab/sim/fabric.hpp"

#include "base/containers.hpp"

namespace bennu {
namespace {

constexpr Duration kLatency = 300us;
constexpr std::size_t kBytesPerMicrosecond = 100;

}  // namespace

Fabric::Handle Fabric::impair(Impairment impairment) {
  impairments_[++last_handle_] = std::move(impairment);
  return last_handle_;
}

Impairment Fabric::impairment_of(const Device& from, const Device& to, std::string_view frame) const {
  Impairment all;
  for (const auto& [handle, one] : impairments_) {
    if (!one.applies(from, to, frame)) continue;
    all.loss = std::max(all.loss, one.loss);
    all.repeats = std::max(all.repeats, one.repeats);
    all.delay += one.delay;
    all.jitter += one.jitter;
  }
  return all;
}

// By a connection that either end has made, or else by dialling.
Device* Fabric::reach(const Device& from, const Destination& to) {
  if (const Connection* connection = lookup(connections_[&from], to.node)) return connection->peer;
  Device* const* listening = lookup(devices_, to.address);
  return listening == nullptr ? nullptr : *listening;
}

void Fabric::send(Device& from, const Destination& to, Lane lane, Traffic traffic, Bytes frame) {
  Device* target = reach(from, to);
  if (target == nullptr) return;
  const bool is_another = target->is_listening() && to.node != NodeId::kNone && to.node != target->id();
  if (is_another || target->refuses()) refuse(*target, from, to.node);
  if (is_another || !target->is_listening()) return;

  bytes_by_kind_.at(static_cast<std::size_t>(traffic)) += frame.size();
  const Impairment impairment = impairment_of(from, *target, frame);
  if (random_.chance(impairment.loss)) return;
  connections_[target][from.id()].peer = &from;
  Connection& connection = connections_[&from][target->id()];
  connection.peer = target;
  Instant& arrival = connection.busy_until.at(static_cast<std::size_t>(lane));
  arrival = std::max(arrival, timeline_.now() + kLatency + some_of(kLatency, random_)) +
            Duration(frame.size() / kBytesPerMicrosecond);
  const auto deliver = [&](Bytes bytes) {
    target->receive(
        arrival + impairment.delay + some_of(impairment.jitter, random_),
        [sender = from.id(), bytes = std::move(bytes)](NetworkListener& to) { to.on_frame(sender, bytes); });
  };
  if (random_.chance(impairment.repeats)) deliver(frame);
  deliver(std::move(frame));
}

void Fabric::send_datagram(Device& from, const Destination& to, Bytes frame) {
  Device* const* listening = lookup(devices_, to.address);
  if (listening == nullptr || !(*listening)->is_listening() || (*listening)->id() != to.node) return;
  Device& target = **listening;
  ++datagrams_;
  bytes_by_kind_.at(static_cast<std::size_t>(Traffic::kData)) += frame.size();
  const Impairment impairment = impairment_of(from, target, frame);
  if (random_.chance(impairment.loss)) return;
  const Instant earliest =
      timeline_.now() + kLatency + impairment.delay + Duration(frame.size() / kBytesPerMicrosecond);
  const auto arrival = [&] { return earliest + some_of(kLatency + impairment.jitter, random_); };
  if (random_.chance(impairment.repeats)) target.receive(arrival(), from.id(), frame);
  target.receive(arrival(), from.id(), std::move(frame));
}

void Fabric::refuse(const Device& refusing, Device& caller, NodeId node) {
  const double loss = std::max(impairment_of(caller, refusing, "").loss, impairment_of(refusing, caller, "").loss);
  if (node == NodeId::kNone || random_.chance(loss)) return;
  caller.receive(timeline_.now() + 4 * kLatency, [node](NetworkListener& listener) { listener.on_refused(node); });
}

void Fabric::hang_up(Device& device) {
  for (const auto& [node, connection] : std::exchange(connections_[&device], {})) {
    connections_[connection.peer].erase(device.id());
    if (device.refuses()) refuse(device, *connection.peer, device.id());
  }
}

}  // namespace bennu

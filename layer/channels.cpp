#include "layer/channels.hpp"

#include "base/containers.hpp"

namespace bennu {
namespace {

// Credit, in packets: for one channel, for all of an instance's together, and the least that each gets.
constexpr std::uint32_t kWindow = 512;
constexpr std::uint32_t kAllWindows = 4096;
constexpr std::uint32_t kLeastWindow = 4;
constexpr std::uint64_t kRunawayBytes = 1 * kGiB;

}  // namespace

Channels::Channels(Services& services, const Wiring& wiring, Term term, Copy& copy)
    : services_(services), wiring_(wiring), term_(term), group_sizes_(copy.head.progress.group_sizes) {
  for (const auto& [key, input] : copy.head.progress.inputs) open_inlet(key, input.position);
  for (const auto& [key, output] : copy.head.progress.outputs) {
    open_outlet(key, {key, output.produced, copy.head.floors[key], std::move(copy.segments[key])}, output.ended);
  }
}

InstanceId Channels::sender_of(ChannelKey key) const {
  return {wiring_.id().deployment, wiring_.edge(key.edge).from, key.far};
}

InstanceId Channels::receiver_of(ChannelKey key) const {
  return {wiring_.id().deployment, wiring_.edge(key.edge).to, key.far};
}

void Channels::open_inlet(ChannelKey key, Position start) {
  if (inlets_.contains(key)) return;
  std::uint32_t senders = 0;
  for (const EdgeIndex index : wiring_.edges_in()) {
    const Edge& edge = wiring_.edge(index);
    senders += edge.linking == Linking::kSameNode ? 1 : group_sizes_.at(edge.from);
  }
  const Inlet::Setup setup{wiring_.input_channel(key), term_, start,
                           std::clamp(kAllWindows / std::max(senders, 1U), kLeastWindow, kWindow),
                           wiring_.reliability().failure_timeout};
  Inlet& inlet = inlets_.try_emplace(key, services_.world.clock, services_.mail, setup).first->second;
  // It journals whole packets, so it can wait for its sender to call.
  if (wiring_.is_on_demand(key.edge)) return;
  if (const Record* sender = services_.directory.record(sender_of(key))) inlet.locate(*sender);
}

void Channels::open_outlet(ChannelKey key) {
  if (!outlets_.contains(key)) open_outlet(key, {key, {}, {}, {}}, false);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the check misses the move through try_emplace.
void Channels::open_outlet(ChannelKey key, Retention retention, bool ended) {
  const Outlet::Setup setup{.channel = wiring_.output_channel(key),
                            .owner = wiring_.id(),
                            .self = services_.self,
                            .term = term_,
                            .reliability = reliability_of(key.edge),
                            .feedback = wiring_.edge(key.edge).feedback,
                            .ended = ended,
                            .on_demand = wiring_.is_on_demand(key.edge),
                            .sheds = may_shed(key.edge)};
  Outlet& outlet =
      outlets_.try_emplace(key, services_.world.clock, services_.mail, services_.store, setup, std::move(retention))
          .first->second;
  outlet.set_condition(condition_);
  review(key, outlet);
  if (const Record* receiver = services_.directory.record(receiver_of(key))) {
    outlet.locate(*receiver);
  } else if (setup.on_demand) {
    services_.directory.want(receiver_of(key));
    services_.state_changed();
  }
}

// On a layer that runs alone, no receiver goes back in time without its sender, which can then make the packets again.
// The sender's checkpoints must wait for the receiver's, so it is none that may stand still without taking one.
bool Channels::may_shed(EdgeIndex output) const {
  const Edge& edge = wiring_.edge(output);
  return services_.options.core_addresses.empty() && !edge.feedback && !edge.carries_state() &&
         wiring_.plan().operators[edge.to].role == Role::kTransform;
}

Reliability Channels::reliability_of(EdgeIndex output) const {
  Reliability reliability = wiring_.reliability();
  if (wiring_.edge(output).carries_state()) reliability.when_full = WhenFull::kBlock;
  return reliability;
}

void Channels::rewire(const std::vector<std::uint32_t>& group_sizes) {
  std::erase_if(inlets_, [this](const auto& inlet) { return !wiring_.has_edge(inlet.first.edge); });
  std::erase_if(outlets_, [this](const auto& outlet) {
    if (wiring_.has_edge(outlet.first.edge)) return false;
    strained_.erase(outlet.first);
    undurable_.erase(outlet.first);
    closed_.push_back(outlet.first);
    return true;
  });
  for (auto& [key, outlet] : outlets_) {
    outlet.set_reliability(reliability_of(key.edge));
    review(key, outlet);
  }
  group_sizes_ = wiring_.neighbours(group_sizes_, group_sizes);
  for (const auto& [op, size] : group_sizes_) open_channels(op, 0, size);
}

void Channels::make_durable(ChannelKey input, Position position) {
  if (Inlet* inlet = lookup(inlets_, input)) inlet->make_durable(position);
}

void Channels::grow(OperatorIndex op, std::uint32_t size) {
  open_channels(op, std::exchange(group_sizes_.at(op), size), size);
}

void Channels::open_channels(OperatorIndex op, std::uint32_t before, std::uint32_t size) {
  for (const EdgeIndex edge : wiring_.edges_in()) {
    if (wiring_.edge(edge).from != op) continue;
    for (const ChannelKey key : wiring_.channels_gained(edge, before, size)) open_inlet(key);
  }
  for (const EdgeIndex edge : wiring_.edges_out()) {
    if (wiring_.edge(edge).to != op) continue;
    for (const ChannelKey key : wiring_.channels_gained(edge, before, size)) open_outlet(key);
  }
}

std::vector<ChannelKey> Channels::locate(const Record& neighbour) {
  std::vector<ChannelKey> inputs;
  for (const EdgeIndex edge : wiring_.edges_in()) {
    const ChannelKey key{edge, neighbour.id.index};
    if (Inlet* inlet = lookup(inlets_, key);
        inlet != nullptr && sender_of(key) == neighbour.id && !wiring_.is_on_demand(edge)) {
      inlet->locate(neighbour);
      inputs.push_back(key);
    }
  }
  for (const EdgeIndex edge : wiring_.edges_out()) {
    const ChannelKey key{edge, neighbour.id.index};
    if (Outlet* outlet = lookup(outlets_, key); outlet != nullptr && receiver_of(key) == neighbour.id) {
      outlet->locate(neighbour);
    }
  }
  return inputs;
}

void Channels::on_want(NodeId from, const Want& want) {
  const ChannelKey key{want.channel.edge, want.channel.receiver};
  if (Outlet* outlet = lookup(outlets_, key)) {
    const std::uint64_t shed_before = outlet->retention().shed_bytes();
    outlet->on_want(from, want);
    shed_bytes_ += outlet->retention().shed_bytes() - shed_before;
    review(key, *outlet);
  }
}

void Channels::release(ChannelKey output, Packet packet, Extent through) {
  Outlet* outlet = lookup(outlets_, output);
  if (outlet == nullptr) return;  // A replay has run ahead to the step that closes it.
  outlet->release(std::move(packet), through);
  review(output, *outlet);
}

void Channels::skip_to(Extent through, bool ended) {
  auto& [key, outlet] = *outlets_.begin();
  shed_bytes_ += through.bytes - outlet.retention().produced().bytes;
  outlet.skip_to(through, ended);
  review(key, outlet);
}

void Channels::review(ChannelKey key, const Outlet& outlet) {
  for (const auto& [keys, belongs] :
       {std::pair(&strained_, outlet.is_strained()), std::pair(&undurable_, !outlet.is_durable())}) {
    if (belongs) {
      keys->insert(key);
    } else {
      keys->erase(key);
    }
  }
}

void Channels::set_condition(Condition condition) {
  if (std::exchange(condition_, condition) == condition) return;
  for (auto& [key, outlet] : outlets_) outlet.set_condition(condition);
}

template <class Test>
bool Channels::any_strained(Test test) const {
  return std::ranges::any_of(strained_, [&](ChannelKey key) { return test(outlets_.at(key)); });
}

bool Channels::needs_room(std::uint64_t unreleased_bytes) const {
  const auto is_full = [unreleased_bytes](const Outlet& outlet) { return outlet.is_full(unreleased_bytes); };
  if (must_spill()) return true;
  if (unreleased_bytes < wiring_.reliability().buffer_limit / 2) return any_strained(is_full);
  return std::ranges::any_of(outlets_, [&](const auto& entry) { return is_full(entry.second); });
}

bool Channels::must_spill() const {
  // Without protection nothing spills, and only the receiver makes room, for which a cycle must not wait.
  return any_strained([this](const Outlet& outlet) {
    return outlet.must_spill() && (wiring_.is_protected() || !outlet.is_feedback());
  });
}

std::optional<Instant> Channels::congested_until() const {
  std::optional<Instant> until;
  for (const ChannelKey key : strained_) until = std::max(until, outlets_.at(key).congested_until());
  return until;
}

bool Channels::starves_a_replay() const {
  return any_strained([](const Outlet& outlet) { return outlet.is_starving_receiver(); });
}

bool Channels::has_caught_up() const {
  return std::ranges::all_of(outlets_, [](const auto& entry) { return entry.second.has_caught_up(); });
}

bool Channels::has_runaway_cycle() const {
  const std::uint64_t limit = std::max(wiring_.reliability().buffer_limit, kRunawayBytes);
  return any_strained(
      [limit](const Outlet& outlet) { return outlet.is_feedback() && outlet.retention().bytes() > limit; });
}

bool Channels::has_undurable_leaver() const {
  return std::ranges::any_of(undurable_, [this](ChannelKey key) { return wiring_.edge(key.edge).life != Life::kLive; });
}

std::uint64_t Channels::retained_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& [key, outlet] : outlets_) bytes += outlet.retention().bytes();
  return bytes;
}

EdgeGauge Channels::gauge(EdgeIndex output) const {
  EdgeGauge gauge{.edge = output};
  for (const auto& [key, outlet] : on_edge(outlets_, output)) {
    gauge.rows += outlet.retention().produced().rows;
    gauge.waiting += outlet.waiting_rows();
  }
  return gauge;
}

std::vector<InstanceId> Channels::unreachable() const {
  std::vector<InstanceId> receivers;
  for (const auto& [key, outlet] : outlets_) {
    if (outlet.is_unanswered_for(2 * wiring_.reliability().failure_timeout, nullptr))
      receivers.push_back(receiver_of(key));
  }
  return receivers;
}

}  // namespace bennu

#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "layer/inlet.hpp"
#include "layer/outlet.hpp"
#include "layer/services.hpp"
#include "layer/wiring.hpp"

namespace bennu {

// All the channel ends of one instance.
class Channels {
 public:
  Channels(Services& services, const Wiring& wiring, Term term, Copy& copy);

  std::map<ChannelKey, Inlet>& inlets() { return inlets_; }
  std::map<ChannelKey, Outlet>& outlets() { return outlets_; }

  // What changes an outlet's backlog goes through these, so that the questions below look at few outlets.
  void on_want(NodeId from, const Want& want);
  void release(ChannelKey output, Packet packet, Extent through);
  // The receiver of its only output has taken these packets in a chain.
  void skip_to(Extent through, bool ended);
  void set_condition(Condition condition);

  // For channels that open on demand. Each does nothing if it is open.
  void open_inlet(ChannelKey key, Position start = {});
  void open_outlet(ChannelKey key);
  // Opens the channels to the instances that a neighbouring group has gained.
  void grow(OperatorIndex op, std::uint32_t size);
  // After the wiring has changed: opens its new channels, and closes those that are gone.
  void rewire(const std::vector<std::uint32_t>& group_sizes);
  // The outputs that were closed since the last call. What they retained is still on disk.
  std::vector<ChannelKey> take_closed() { return std::exchange(closed_, {}); }
  // Says nothing of an input that is closed.
  void make_durable(ChannelKey input, Position position);
  const std::map<OperatorIndex, std::uint32_t>& group_sizes() const { return group_sizes_; }
  // Returns the inputs that come from it.
  std::vector<ChannelKey> locate(const Record& neighbour);

  // Only a checkpoint, here or downstream, can make room.
  bool needs_room(std::uint64_t unreleased_bytes) const;
  bool must_spill() const;
  std::optional<Instant> congested_until() const;
  bool starves_a_replay() const;
  bool has_caught_up() const;
  const std::set<ChannelKey>& undurable() const { return undurable_; }
  // Of an edge that is leaving.
  bool has_undurable_leaver() const;
  std::uint64_t retained_bytes() const;
  std::uint64_t shed_bytes() const { return shed_bytes_; }
  EdgeGauge gauge(EdgeIndex output) const;
  // A feedback edge never blocks, so a cycle that multiplies its rows has to be stopped another way.
  bool has_runaway_cycle() const;
  std::vector<InstanceId> unreachable() const;

 private:
  void open_outlet(ChannelKey key, Retention retention, bool ended);
  void open_channels(OperatorIndex op, std::uint32_t before, std::uint32_t size);
  bool may_shed(EdgeIndex output) const;
  Reliability reliability_of(EdgeIndex output) const;
  InstanceId sender_of(ChannelKey key) const;
  InstanceId receiver_of(ChannelKey key) const;
  template <class Test>
  bool any_strained(Test test) const;
  void review(ChannelKey key, const Outlet& outlet);

  Services& services_;
  const Wiring& wiring_;
  Term term_;
  std::map<OperatorIndex, std::uint32_t> group_sizes_;
  std::map<ChannelKey, Inlet> inlets_;
  std::map<ChannelKey, Outlet> outlets_;
  std::set<ChannelKey> strained_;
  std::set<ChannelKey> undurable_;
  std::vector<ChannelKey> closed_;
  std::uint64_t shed_bytes_ = 0;
  Condition condition_ = Condition::kHeldUp;
};

}  // namespace bennu

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "layer/packet.hpp"

namespace bennu {

// What follows from one generation of the plan for one instance. The node's thread and the workers each have their own,
// and replace it at an Updated step.
class Wiring {
 public:
  Wiring(std::shared_ptr<const Plan> plan, InstanceId id, bool protect);
  Wiring under(Plan plan) const { return {std::make_shared<const Plan>(std::move(plan)), id_, protect_}; }

  const InstanceId& id() const { return id_; }
  const Plan& plan() const { return *plan_; }
  const PlannedOperator& op() const { return plan().operators[id_.op]; }
  const Reliability& reliability() const { return op().reliability; }
  const Edge& edge(EdgeIndex index) const { return plan().edges[index]; }
  std::string name() const { return plan().name + "." + instance_name(op(), id_.index); }
  bool is_leaving() const { return op().life == Life::kLeaving; }

  // Without those that are gone.
  const std::vector<EdgeIndex>& edges_in() const { return edges_in_; }
  const std::vector<EdgeIndex>& edges_out() const { return edges_out_; }
  ChannelId input_channel(ChannelKey key) const { return {id_.deployment, key.edge, key.far, id_.index}; }
  ChannelId output_channel(ChannelKey key) const { return {id_.deployment, key.edge, id_.index, key.far}; }

  bool has_edge(EdgeIndex index) const { return index < plan().edges.size() && edge(index).life != Life::kGone; }
  // Of an output. One that a live update removes gets no more, unless the operator itself is leaving.
  bool takes_rows(EdgeIndex index) const { return edge(index).life == Life::kLive || is_leaving(); }
  // It takes over the state of other instances, or hands its own over.
  bool is_heir() const;
  bool has_heir() const;
  // The sizes of its neighbours' groups: as it knows them, or else as the deployment has them.
  std::map<OperatorIndex, std::uint32_t> neighbours(const std::map<OperatorIndex, std::uint32_t>& known,
                                                    const std::vector<std::uint32_t>& deployed) const;

  bool is_on_demand(EdgeIndex index) const { return edge(index).linking == Linking::kOnDemand; }
  bool has_input_on_demand() const { return has_input_on_demand_; }
  // Its process has such edges, and ends only once the core has found it calm.
  bool must_settle() const { return must_settle_; }
  // No operator of its process has `store: false`.
  bool is_all_stored() const { return is_all_stored_; }
  // The channels that open when the group at the edge's far end grows from one size to another.
  std::vector<ChannelKey> channels_gained(EdgeIndex index, std::uint32_t before, std::uint32_t after) const;

  // It keeps a journal and takes checkpoints.
  bool is_protected() const { return protect_ && op().stored; }
  bool is_polled() const { return op().role == Role::kSource || op().role == Role::kAgent; }
  // Something is expected of its input, or its `missing` port is wired.
  bool has_monitor() const;
  // The process says what is to happen when an input of this instance is lost.
  bool has_failure_branch() const;
  // Some operator of the process has `expect_every`.
  bool minds_silence() const { return minds_silence_; }
  // The edges that carry this one's rows while its receiver is unavailable.
  std::vector<EdgeIndex> bypasses_of(EdgeIndex index) const;

  // The journal must hold this edge's packets themselves, as their sender cannot be relied on to send them again.
  bool journals_whole(EdgeIndex index) const;
  // The order of its steps can never be in doubt, so it journals no packet and waits for no commit.
  bool has_fast_path() const { return fast_path_; }

 private:
  bool allows_fast_path() const;

  std::shared_ptr<const Plan> plan_;
  InstanceId id_;
  bool protect_;
  std::vector<EdgeIndex> edges_in_;
  std::vector<EdgeIndex> edges_out_;
  bool fast_path_ = false;
  bool minds_silence_ = false;
  bool has_input_on_demand_ = false;
  bool is_all_stored_ = false;
  bool must_settle_ = false;
};

// The entries of one edge in a map by channel.
template <class Map>
auto on_edge(Map& channels, EdgeIndex edge) {
  struct Entries {
    decltype(channels.begin()) first, last;
    auto begin() const { return first; }
    auto end() const { return last; }
  };
  return Entries{channels.lower_bound({edge, 0}), channels.lower_bound({edge + 1, 0})};
}

// How long its neighbours wait for an instance before they call it unavailable. A movable one gets time to migrate.
inline Duration time_to_give_up_on(const PlannedOperator& op) {
  return op.reliability.failure_timeout * (op.pinned() ? 1 : 3);
}

}  // namespace bennu

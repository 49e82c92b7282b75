#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "processes/plan.hpp"
#include "wire/network.hpp"

// What the core stores and the layers keep copies of. Each item's revision rises with every change, so copies may
// arrive in any order.
namespace bennu {

constexpr std::uint32_t kMaxNodes = 1'000'000;

// Random, so that a process's name can be used again.
enum class DeploymentId : std::uint64_t {};

// Random. Tells one attempt, session or request from another.
enum class Token : std::uint64_t { kNone = 0 };

struct InstanceId {
  DeploymentId deployment{};
  OperatorIndex op = 0;
  std::uint32_t index = 0;  // In its operator's group.

  auto operator<=>(const InstanceId&) const = default;
  void serialize(auto& archive, unsigned /*version*/) { archive(deployment, op, index); }
};

// Orders the rivals for one instance.
struct Term {
  std::uint32_t incarnation = 0;  // Rises when a person gives up state that is lost.
  std::uint64_t epoch = 0;        // Rises with every claim.

  Term next() const { return {incarnation, epoch + 1}; }
  auto operator<=>(const Term&) const = default;
  void serialize(auto& archive, unsigned /*version*/) { archive(incarnation, epoch); }
};

// A tombstone's.
constexpr Term kLastTerm{std::numeric_limits<std::uint32_t>::max(), std::numeric_limits<std::uint64_t>::max()};

// Where an instance runs and where its state is. A pinned instance counts its epochs on its own disk instead.
struct Record {
  InstanceId id;
  std::uint64_t revision = 0;
  Term term;
  NodeId host = NodeId::kNone;
  std::vector<NodeId> replicas;  // As last published, with the host of that time. Empty only if it never was.
  Token attempt = Token::kNone;  // The claimant's; none while the host is only named, and has not claimed.
  bool published = false;        // In this term.
  bool retired = false;          // The tombstone of a process that has ended.
  NodeId move_to = NodeId::kNone;
  Token reset = Token::kNone;  // The latest request to give up its state.

  // Names a new host, which then takes over.
  Record assigned_to(NodeId node) const;

  bool operator==(const Record&) const = default;
  void serialize(auto& archive, unsigned /*version*/) {
    archive(id, revision, term, host, replicas, attempt, published, retired, move_to, reset);
  }
};

struct NodeInfo {
  NodeId id = NodeId::kNone;
  std::uint64_t revision = 0;
  std::string name;
  std::string address;
  Names tags;
  bool draining = false;
  std::string zone;  // Nodes that may fail together share one. Empty if none was given.

  unsigned oldest_version() const { return zone.empty() ? 0 : 1; }
  void serialize(auto& archive, unsigned version) {
    archive(id, revision, name, address, tags, draining);
    if (version >= 1) archive(zone);
  }
};

// Moves a node behind the others if `own`, or a node before it, has its zone.
void spread_over_zones(std::vector<NodeInfo>& nodes, const std::string& own);

// Starts an operator by hand.
struct Signal {
  std::uint64_t number = 0;  // From 1, in its deployment.
  Token request = Token::kNone;
  OperatorIndex op = 0;
  NamedTexts values;

  void serialize(auto& archive, unsigned /*version*/) { archive(number, request, op, values); }
};

// `qrs`, or `mote[3]` in a group.
std::string instance_name(const PlannedOperator& op, std::uint32_t index);

enum class Stage : std::uint8_t {
  kSteady,
  kPreparing,  // The new operators start. The others go on as they were, so the update can still be undone.
  kSwitching,  // The sources have put a mark into their streams, at which each operator takes the new plan.
  kTidying,    // A second mark closes the channels that have ended.
};

// How far a live update has come.
struct Rollout {
  Stage stage = Stage::kSteady;
  std::optional<Plan> before;          // While preparing.
  std::vector<OperatorIndex> rewired;  // At an end of an edge that is new or leaving.
  EdgeIndex first_new_edge = 0;

  void serialize(auto& archive, unsigned /*version*/) { archive(stage, before, rewired, first_new_edge); }
};

struct Deployment {
  DeploymentId id{};
  std::uint64_t revision = 0;
  Plan plan;                               // Once placed, an operator that is only `local` has a `pin` too.
  std::vector<std::uint32_t> group_sizes;  // By operator. They never shrink.
  bool stopping = false;                   // Its sources are to end.
  std::vector<Signal> signals;             // In order. Each stays until its instance reports that it has taken it.

  // No end mark can follow a channel that may yet open. So once the sources have ended, the core asks in waves whether
  // all is calm, and when it is, those channels are over.
  std::uint64_t wave = 0;
  bool settled = false;

  std::optional<Plan> first_plan;  // From the first live update on, for the copies that have no plan of their own.
  Rollout rollout;
  bool restoring = false;  // From a snapshot, so no instance may start empty.

  bool is_steady() const { return rollout.stage == Stage::kSteady; }
  // What the instances of an operator are to follow.
  const Plan& plan_for(OperatorIndex op) const {
    return rollout.before && op < rollout.before->operators.size() ? *rollout.before : plan;
  }
  // The instances that this one sends to or receives from, other than on demand.
  std::vector<InstanceId> neighbours_of(const InstanceId& instance) const;
  std::string name_of(const InstanceId& instance) const {
    return instance_name(plan.operators[instance.op], instance.index);
  }

  unsigned oldest_version() const { return first_plan || restoring ? 1 : 0; }
  void serialize(auto& archive, unsigned version) {
    archive(id, revision, plan, group_sizes, stopping, signals, wave, settled);
    if (version >= 1) archive(first_plan, rollout, restoring);
  }
};

// Throws a UsageError unless it is sound: for one that came from a peer or a file.
void validate(const Deployment& deployment);

// A process as it was deployed, or as a live update made it.
struct Version {
  std::uint32_t number = 1;
  std::optional<Timestamp> since;  // Not known for the first.
  Plan plan;

  void serialize(auto& archive, unsigned /*version*/) { archive(number, since, plan); }
};

}  // namespace bennu

BOOST_CLASS_VERSION(bennu::NodeInfo, 1)
BOOST_CLASS_VERSION(bennu::Deployment, 1)

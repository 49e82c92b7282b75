#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/time.hpp"
#include "operators/api/expectations.hpp"
#include "operators/api/registry.hpp"

// A checked process, with all that the core and the layers need worked out. This is what is deployed and stored.
namespace bennu {

enum class Checkpointing : std::uint8_t { kCoordinated, kUncoordinated };
enum class WhenFull : std::uint8_t { kBlock, kDrop };
enum class WhenDegraded : std::uint8_t { kContinue, kWait };

enum class WhenLost : std::uint8_t { kContinue, kWait };

// The keys of `reliability` in a process file.
struct Reliability {
  std::uint32_t backups = 1;
  Duration checkpoint_every = 1s;
  Duration failure_timeout = 2s;
  Checkpointing checkpointing = Checkpointing::kCoordinated;
  std::uint64_t buffer_memory = 32 * kMiB;  // For each output channel; what is retained beyond it is on disk only.
  std::uint64_t buffer_limit = 256 * kMiB;  // For each output channel, in memory and on disk.
  WhenFull when_full = WhenFull::kBlock;
  WhenDegraded when_degraded = WhenDegraded::kContinue;
  WhenLost when_lost = WhenLost::kContinue;  // Whether its receivers' event time goes on while it is unavailable.

  void serialize(auto& archive, unsigned /*version*/) {
    archive(backups, checkpoint_every, failure_timeout, checkpointing, buffer_memory, buffer_limit, when_full,
            when_degraded, when_lost);
  }
};

struct Placement {
  std::string pin;   // A node's name, or empty.
  std::string each;  // A tag, or empty.
  std::string prefer;
  Names needs;  // With those that the type declares.
  std::uint32_t parallelism = 1;

  void serialize(auto& archive, unsigned /*version*/) { archive(pin, each, prefer, needs, parallelism); }
};

// Stored state names operators and edges by their index. So a live update only adds to a plan, and marks what is over.
enum class Life : std::uint8_t {
  kLive,
  kLeaving,  // It carries the rows from before the update, and then ends.
  kGone,
};

using OperatorIndex = std::uint32_t;
using EdgeIndex = std::uint32_t;

struct PlannedOperator {
  std::string name;
  std::string type;
  Settings with;  // ${node}, ${index} and ${node.KEY} are still to be filled in.
  Placement placement;
  Reliability reliability;
  Role role = Role::kTransform;
  bool uses_timers = false;
  bool local = false;
  Names by;  // With `parallelism`, its input is split by these columns; batch by batch if there are none.
  // The number of operators that are on a cycle with this one, itself included; 0 if it is on none.
  std::uint32_t loop_size = 0;
  Expectations expectations;
  bool stored = true;  // `store: false`: nothing of it is written to a disk, and it restarts empty.
  // For a path in `with` that starts with ${node.KEY}: the folder that it is in if it turns out to be relative.
  std::map<std::string, std::string> path_folders;
  Life life = Life::kLive;

  bool pinned() const { return local || !placement.pin.empty() || !placement.each.empty(); }
  bool is_sink() const { return role == Role::kSink || role == Role::kExactSink; }

  unsigned oldest_version() const { return life == Life::kLive ? 0 : 1; }
  void serialize(auto& archive, unsigned version) {
    archive(name, type, with, placement, reliability, role, uses_timers, local, by, loop_size, path_folders,
            expectations, stored);
    if (version >= 1) archive(life);
  }
};

// A port that every operator has, and that carries no row: its receiver only learns when the sender is lost or ends.
constexpr std::string_view kPresencePort = "(presence)";
// From an operator that is leaving, to the one that takes over its state.
constexpr std::string_view kStatePort = "(state)";

// Which instances of its two ends an edge joins.
enum class Linking : std::uint8_t {
  kAll,
  kSameNode,  // The two groups have the same nodes in the same order, and an instance meets the one on its own node.
  kOnDemand,  // Those that the sender has addressed, from then on.
};

struct Edge {
  OperatorIndex from = 0;
  std::string from_port;
  OperatorIndex to = 0;
  std::string to_port;
  bool feedback = false;          // It closes a cycle: without these edges there is none.
  bool in_loop = false;           // It lies on a cycle, as every feedback edge does.
  bool needs_watermarks = false;  // Not a feedback edge, and its receiver or one further down uses them.
  // `from: X.bypass` becomes an edge from each sender of X. It carries rows only while X is unavailable: those of this
  // edge into X, which has the same sender and port.
  std::optional<EdgeIndex> bypass_of;
  Linking linking = Linking::kAll;
  Life life = Life::kLive;

  bool carries_state() const { return from_port == kStatePort; }
  // Whether the mark of a live update travels along it.
  bool carries_marks() const { return !feedback && linking != Linking::kOnDemand && !carries_state(); }

  unsigned oldest_version() const { return life == Life::kLive ? 0 : 1; }
  void serialize(auto& archive, unsigned version) {
    archive(from, from_port, to, to_port, feedback, in_loop, needs_watermarks, bypass_of, linking);
    if (version >= 1) archive(life);
  }
};

// Operators and edges together, with all that live updates have removed.
constexpr std::size_t kMaxPlanEntries = 100'000;

struct Plan {
  std::string name;
  // Senders before their receivers, feedback edges aside; and then those that live updates have added.
  std::vector<PlannedOperator> operators;
  std::vector<Edge> edges;
  std::uint32_t generation = 0;  // Rises with each change while it runs.

  // Among those that are live.
  std::optional<OperatorIndex> find(std::string_view op) const;
  bool has_edges_on_demand() const;

  unsigned oldest_version() const { return generation == 0 ? 0 : 1; }
  void serialize(auto& archive, unsigned version) {
    archive(name, operators, edges);
    if (version >= 1) archive(generation);
  }
};

// Throws a UsageError unless the plan keeps every rule and limit that checking ensures: for one that came from a peer.
void validate(const Plan& plan);
// Likewise for one that live updates have changed.
void validate_updated(const Plan& plan);

using Attributes = std::map<std::string, std::string, std::less<>>;

// The settings of one instance. Throws a UsageError if they name an attribute that its node lacks.
Settings instance_settings(const PlannedOperator& op, std::uint32_t index, std::string_view node,
                           const Attributes& attributes);

}  // namespace bennu

BOOST_CLASS_VERSION(bennu::PlannedOperator, 1)
BOOST_CLASS_VERSION(bennu::Edge, 1)
BOOST_CLASS_VERSION(bennu::Plan, 1)

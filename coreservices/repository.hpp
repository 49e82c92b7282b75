#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coreservices/status.hpp"
#include "coreservices/workflow.hpp"
#include "wire/alarm.hpp"
#include "wire/world.hpp"

namespace bennu {

struct StoredNode {
  NodeInfo info;
  Names types;  // The operator types that it offers.
  std::uint64_t boot = 0;
  bool allows_programs = false;

  void serialize(auto& archive, unsigned /*version*/) { archive(info, types, boot, allows_programs); }
};

// The latest live update of a process.
struct LatestUpdate {
  Token request = Token::kNone;
  std::vector<OperatorIndex> retuned;
  std::string problem;  // Why it was undone.

  void serialize(auto& archive, unsigned /*version*/) { archive(request, retuned, problem); }
};

struct StoredProcess {
  Deployment deployment;
  ProcessState state = ProcessState::kActivating;
  WorkflowProgress progress;  // Of its activation, or of its stop.
  Duration patience{};
  std::map<OperatorIndex, Names> members;    // The nodes of each `each` group, by index.
  std::map<InstanceId, Vitals> finished;     // The last word of those that have drained.
  std::optional<ProcessStatus> last_status;  // Once it has ended, and its records are gone.
  std::uint64_t signals_sent = 0;
  std::vector<Token> signals_taken;  // The latest requests, so that a repeat of one starts no second run.
  std::vector<Version> versions;     // Empty until the first live update.
  LatestUpdate update;

  // The versions, also of a process that has only its first.
  std::vector<Version> history() const {
    return versions.empty() ? std::vector{Version{.plan = deployment.plan}} : versions;
  }
  // A late copy of a request must not act again. False if it was known already.
  bool remember(Token request);
  const std::string& name() const { return deployment.plan.name; }
  bool ended() const { return last_status.has_value(); }

  unsigned oldest_version() const { return versions.empty() ? 0 : 1; }
  void serialize(auto& archive, unsigned version) {
    archive(deployment, state, progress, patience, members, finished, last_status, signals_sent, signals_taken);
    if (version >= 1) archive(versions, update);
  }
};

class RepositoryListener {
 public:
  virtual ~RepositoryListener() = default;
  virtual void on_changed(const NodeInfo& node) = 0;
  virtual void on_changed(const Deployment& deployment) = 0;
  virtual void on_changed(const Record& record) = 0;
};

// The core's repositories of nodes with their operator types, of processes, and of instance records. They are read from
// memory. A change shows there at once, so nothing that depends on it may leave before `when_durable`.
class Repository {
 public:
  explicit Repository(World& world);

  void listen(RepositoryListener& listener) { listener_ = &listener; }

  // Stores all changes since the last call in one transaction.
  void when_durable(Task then);

  const std::map<NodeId, StoredNode>& nodes() const { return nodes_; }
  // Those that are known by their names. A wiped device takes over the name of the node that it was.
  const std::map<std::string, NodeId, std::less<>>& node_names() const { return node_names_; }
  const StoredNode* node_named(std::string_view name) const;
  std::string name_of(NodeId node) const;
  void put(StoredNode node);
  // The node itself stays, so that its revision goes on rising should it return.
  void drop_name(const std::string& name);

  const std::map<std::string, StoredProcess, std::less<>>& processes() const { return processes_; }
  const Deployment* deployment(DeploymentId id) const;  // Null once it has ended.
  bool has_ended(DeploymentId id) const { return ended_.contains(id); }
  // A process that has ended loses its records, and leaves its id as their tombstone. So does an operator that is gone.
  void put(StoredProcess process);

  const std::map<InstanceId, Record>& records() const { return records_; }
  std::vector<Record> records_of(DeploymentId id, std::optional<OperatorIndex> op = std::nullopt) const;
  // Also the tombstone of any instance of a process that has ended, or of an operator that is gone.
  std::optional<Record> record(const InstanceId& id) const;
  void put(Record record);

  std::uint32_t hosted_by(NodeId node) const;
  std::uint32_t replicas_on(NodeId node) const;

 private:
  struct Burden {
    std::uint32_t hosted = 0;
    std::uint32_t replicas = 0;
  };

  void count(const Record& record, int change);
  void end(DeploymentId id);
  void erase(Record record);

  World& world_;
  RepositoryListener* listener_ = nullptr;
  std::map<NodeId, StoredNode> nodes_;
  std::map<std::string, NodeId, std::less<>> node_names_;
  std::map<std::string, StoredProcess, std::less<>> processes_;
  std::map<DeploymentId, std::string> running_;
  std::set<DeploymentId> ended_;
  std::map<InstanceId, Record> records_;
  std::map<NodeId, Burden> burdens_;
  std::map<Bytes, std::optional<Bytes>> changes_;  // No value: erased.
  std::deque<std::vector<Task>> waiting_;          // For each transaction that is being written.
  Lifetime lifetime_;
};

}  // namespace bennu

BOOST_CLASS_VERSION(bennu::StoredProcess, 1)

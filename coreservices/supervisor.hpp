#pragma once

#include <map>
#include <vector>

#include "coreservices/placement.hpp"

namespace bennu {

// Takes each process through its life: activation, running, and its end. Failures are the layers' business, apart from
// those that no replica can notice.
class Supervisor {
 public:
  Supervisor(World& world, Repository& repository, const Sessions& sessions, const Placer& placer)
      : world_(world), repository_(repository), sessions_(sessions), placer_(placer) {}

  // Does whatever the state of the process calls for, and says what it waits for.
  Outcome advance(const std::string& name);
  void end(StoredProcess process, ProcessState state, const std::string& problem);
  ProcessStatus status_of(const StoredProcess& process) const;
  // Whether each instance of the operator is `ready`; if not, what the first other one is doing.
  Outcome await(const Deployment& deployment, OperatorIndex op, bool (*ready)(InstanceState)) const;
  InstanceReport report_on(const InstanceId& id) const;
  // Finds the nodes for those of the operators that need particular ones. It says why if one has nowhere to run.
  std::string find_nodes(StoredProcess& process, const std::vector<OperatorIndex>& operators) const;

 private:
  std::vector<WorkflowStep> activation_of(StoredProcess& process);
  std::vector<WorkflowStep> stop_of(StoredProcess& process);
  Outcome place(StoredProcess& process);
  Outcome roll_out(StoredProcess process);
  Outcome start_added(const StoredProcess& process);
  NodeId first_host_for(const Deployment& deployment, OperatorIndex op) const;
  Outcome start(const StoredProcess& process, OperatorIndex op);
  Outcome drain(StoredProcess& process, OperatorIndex op);
  void retire(DeploymentId id, OperatorIndex op);
  void grow_groups(StoredProcess& process);
  void settle(StoredProcess& process);
  void drop_taken_signals(StoredProcess& process);
  void tend(const Deployment& deployment, Record record);
  void mend_channel(const Deployment& deployment, const Record& near, const InstanceId& far_id);

  World& world_;
  Repository& repository_;
  const Sessions& sessions_;
  const Placer& placer_;
  std::map<DeploymentId, Instant> steps_began_;
  std::map<DeploymentId, Instant> stages_began_;
  std::map<DeploymentId, std::uint64_t> rows_in_last_wave_;
};

}  // namespace bennu

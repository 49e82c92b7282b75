#include "layer/local_run.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"
#include "base/error.hpp"
#include "coreservices/rollout.hpp"
#include "layer/layer.hpp"
#include "layer/tenure.hpp"
#include "processes/graph.hpp"

namespace bennu {
namespace {

constexpr char kRun = 'u';
constexpr const char* kLocalNode = "local";
constexpr const char* kResumeAdvice = "Run it as it was to resume it, or start anew with an empty folder.";

struct StoredRun {
  Deployment deployment;
  std::optional<ProcessStatus> finished;

  void serialize(auto& archive, unsigned /*version*/) { archive(deployment, finished); }
};

Deployment all_on_one_node(Plan plan, DeploymentId id) {
  for (PlannedOperator& op : plan.operators) op.placement = {.pin = kLocalNode};
  for (Edge& edge : plan.edges) edge.linking = Linking::kAll;
  mark_loops(plan);
  const std::vector<std::uint32_t> group_sizes(plan.operators.size(), 1);
  return {.id = id, .revision = 1, .plan = std::move(plan), .group_sizes = group_sizes};
}

}  // namespace

LocalRun::LocalRun(World& world, const Registry& registry, Plan plan, Options options, Task ended)
    : world_(world),
      protect_(options.protect),
      ended_(std::move(ended)),
      deployment_(all_on_one_node(std::move(plan), DeploymentId{world.random.next()})),
      status_{.name = deployment_.plan.name, .state = ProcessState::kRunning},
      alarm_(world.clock, [this] { check(); }) {
  for (const StoredRun& before : load_all<StoredRun>(world.disk, kRun)) {
    const Plan wanted = std::exchange(deployment_, before.deployment).plan;
    if (deployment_.rollout.stage == Stage::kPreparing) undo_update(deployment_);
    const bool may_change = !before.finished && deployment_.is_steady();
    if (deployment_.plan.name != wanted.name || (!may_change && !describe_changes(deployment_.plan, wanted).empty())) {
      throw UsageError(fmt::format("the state folder holds a run of \"{}\" with other operators or parameters",
                                   deployment_.plan.name),
                       before.finished ? "That run has finished. Start anew with an empty folder." : kResumeAdvice);
    }
    if (may_change) revise(wanted, registry);
    resumed_ = true;
    if (before.finished) {
      was_finished_ = ending_ = true;
      status_ = *before.finished;
      world.clock.post(ended_);
      return;
    }
  }
  layer_ = std::make_unique<Layer>(
      world, registry, LayerOptions{.name = kLocalNode, .protect = protect_, .allow_programs = options.allow_programs});
  layer_->on_state_changed([this] { alarm_.soon(); });
  publish();
}

LocalRun::~LocalRun() = default;

void LocalRun::revise(const Plan& plan, const Registry& registry) {
  try {
    const Difference change = difference(deployment_.plan, plan, pliancies_in(registry));
    changes_ = change.lines;
    if (!changes_.empty()) begin_update(deployment_, change);
  } catch (const UsageError& error) {
    Problem problem = error.problem();
    problem.cause = "the state folder holds a run with other operators or parameters, and " + problem.cause;
    problem.fix = kResumeAdvice;
    throw UsageError(std::move(problem));
  }
}

// As a core would.
void LocalRun::publish() {
  ++deployment_.revision;
  world_.disk.write({.put = {{{kRun}, encode(StoredRun{deployment_})}}}, [] {});
  std::vector<Record> records;
  status_.instances.clear();
  for (OperatorIndex index = 0; index < deployment_.plan.operators.size(); ++index) {
    const PlannedOperator& op = deployment_.plan.operators[index];
    const InstanceId id{deployment_.id, index, 0};
    records.push_back({.id = id, .revision = 1, .host = layer_->id(), .retired = op.life == Life::kGone});
    if (op.life != Life::kGone)
      status_.instances.push_back({.id = id, .op = op.name, .node = kLocalNode, .pinned = true});
  }
  layer_->learn(deployment_, records);
  alarm_.soon();
}

void LocalRun::roll_out() {
  const Reports reports = [this](const InstanceId& id) {
    const auto* tenure = lookup(layer_->tenures(), id);
    return tenure != nullptr ? (*tenure)->report() : InstanceReport{.id = id};
  };
  const auto runs = [&](OperatorIndex op) { return is_live(reports({deployment_.id, op, 0}).vitals.state); };
  const bool is_through = deployment_.rollout.stage == Stage::kPreparing
                              ? std::ranges::all_of(added_operators(deployment_), runs)
                              : await_stage(deployment_, reports).verdict == Verdict::kDone;
  if (!is_through) return;
  enter_next_stage(deployment_);
  publish();
}

void LocalRun::interrupt() {
  if (ending_) return;
  status_.state = ProcessState::kStopping;
  if (!protect_) {
    deployment_.stopping = true;
    ++deployment_.revision;
    layer_->learn(deployment_, {});
  }
  alarm_.soon();
}

const ProcessStatus& LocalRun::status() {
  if (ending_) return status_;
  for (InstanceStatus& instance : status_.instances) {
    if (const auto* tenure = lookup(layer_->tenures(), instance.id)) instance.vitals = (*tenure)->report().vitals;
  }
  return status_;
}

void LocalRun::check() {
  if (ending_) return;
  const bool stopping = status().state == ProcessState::kStopping;
  bool at_rest = stopping && protect_;
  for (const auto& [id, tenure] : layer_->tenures()) {
    if (const std::optional<Failure>& failure = tenure->failure()) {
      status_.problem = fmt::format("operator \"{}\": {}", deployment_.plan.operators[id.op].name, failure->text);
      failed_by_usage_ = failure->by_usage;
      end(ProcessState::kFailed);
      return;
    }
    if (Instance* instance = tenure->instance(); instance != nullptr && stopping && protect_) {
      instance->set_paused(true);
      at_rest &= instance->at_rest();
    }
  }
  if (!deployment_.is_steady()) roll_out();
  const bool finished =
      deployment_.is_steady() && std::ranges::all_of(status_.instances, [](const InstanceStatus& instance) {
        return instance.vitals.state == InstanceState::kFinished;
      });
  if (finished) {
    end(stopping && !protect_ ? ProcessState::kStopped : ProcessState::kFinished);
  } else if (at_rest) {
    end(ProcessState::kStopped);
  }
}

void LocalRun::end(ProcessState state) {
  ending_ = true;
  status_.state = state;
  const auto finished = state == ProcessState::kFinished ? std::optional(status_) : std::nullopt;
  world_.disk.write({.put = {{{kRun}, encode(StoredRun{deployment_, finished})}}}, ended_);
}

}  // namespace bennu

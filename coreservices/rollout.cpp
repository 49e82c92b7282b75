#include "coreservices/rollout.hpp"

#include <fmt/core.h>

namespace bennu {
namespace {

void bury(PlannedOperator& op) {
  op.life = Life::kGone;
  op.with.clear();
  op.path_folders.clear();
}

void bury_the_leaving(Plan& plan) {
  for (PlannedOperator& op : plan.operators) {
    if (op.life == Life::kLeaving) bury(op);
  }
  for (Edge& edge : plan.edges) {
    if (edge.life == Life::kLeaving) edge.life = Life::kGone;
  }
  ++plan.generation;
}

bool has_leavers(const Plan& plan) {
  const auto is_leaving = [](const auto& part) { return part.life == Life::kLeaving; };
  return std::ranges::any_of(plan.operators, is_leaving) || std::ranges::any_of(plan.edges, is_leaving);
}

}  // namespace

void begin_update(Deployment& deployment, const Difference& change) {
  if (!deployment.first_plan) deployment.first_plan = deployment.plan;
  deployment.rollout = {Stage::kPreparing, deployment.plan, change.rewired,
                        static_cast<EdgeIndex>(deployment.plan.edges.size())};
  deployment.plan = change.plan;
  for (const OperatorIndex op : added_operators(deployment)) {
    deployment.group_sizes.push_back(deployment.plan.operators[op].placement.parallelism);
  }
}

std::vector<OperatorIndex> added_operators(const Deployment& deployment) {
  std::vector<OperatorIndex> added;
  for (std::size_t op = deployment.rollout.before->operators.size(); op < deployment.plan.operators.size(); ++op) {
    added.push_back(static_cast<OperatorIndex>(op));
  }
  return added;
}

// What was new keeps its indexes: its tombstones stay on the nodes, and its messages may still be on their way.
void undo_update(Deployment& deployment) {
  Plan plan = *deployment.rollout.before;
  for (const OperatorIndex op : added_operators(deployment))
    bury(plan.operators.emplace_back(deployment.plan.operators[op]));
  for (const Edge& edge : std::span(deployment.plan.edges).subspan(plan.edges.size())) {
    plan.edges.emplace_back(edge).life = Life::kGone;
  }
  deployment.plan = std::move(plan);
  deployment.rollout = {};
}

Outcome await_generation(const Deployment& deployment, const InstanceReport& report) {
  const Vitals& vitals = report.vitals;
  const bool is_leaving = deployment.plan.operators[report.id.op].life == Life::kLeaving;
  if (report.generation == deployment.plan.generation && (!is_leaving || vitals.state == InstanceState::kFinished)) {
    return Outcome::done();
  }
  const std::string name = deployment.name_of(report.id);
  if (is_live(vitals.state) && vitals.problem.empty()) {
    return Outcome::pending(name + " is working through the rows from before the update");
  }
  return Outcome::pending(
      fmt::format("{} is {}{}{}", name, state_name(vitals.state), vitals.problem.empty() ? "" : ": ", vitals.problem));
}

Outcome await_stage(const Deployment& deployment, const Reports& reports) {
  Outcome outcome = Outcome::done();
  for (const OperatorIndex op : deployment.rollout.rewired) {
    if (deployment.plan.operators[op].life == Life::kGone) continue;
    for (std::uint32_t index = 0; index < deployment.group_sizes[op]; ++index) {
      const InstanceReport report = reports({deployment.id, op, index});
      Outcome its = await_generation(deployment, report);
      if (its.verdict == Verdict::kDone) continue;
      // One that is in trouble is what the others wait for.
      if (!is_live(report.vitals.state)) return its;
      if (outcome.verdict == Verdict::kDone) outcome = std::move(its);
    }
  }
  return outcome;
}

void enter_next_stage(Deployment& deployment) {
  Rollout& rollout = deployment.rollout;
  if (rollout.stage == Stage::kPreparing && !rollout.rewired.empty()) {
    rollout.stage = Stage::kSwitching;
    rollout.before.reset();
  } else if (rollout.stage == Stage::kSwitching && has_leavers(deployment.plan)) {
    rollout.stage = Stage::kTidying;
    bury_the_leaving(deployment.plan);
  } else {
    rollout = {};
  }
}

}  // namespace bennu

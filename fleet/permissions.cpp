#include "fleet/permissions.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"
#include "base/overloaded.hpp"
#include "coreservices/repository.hpp"
#include "layer/messages.hpp"
#include "processes/workflow.hpp"

namespace bennu {
namespace {

template <class... Kinds>
bool is_any(const auto& variant) {
  return (std::holds_alternative<Kinds>(variant) || ...);
}

bool takes_part(NodeId node, const Record& record) { return record.host == node || contains(record.replicas, node); }

// A swap that does not match changes nothing, and is how a layer that is behind learns the record.
bool may_swap(NodeId node, const Swap& swap, const Repository& repository) {
  const Record* current = lookup(repository.records(), swap.expected.id);
  if (current == nullptr || *current != swap.expected || takes_part(node, *current)) return true;
  return std::ranges::any_of(repository.records_of(current->id.deployment),
                             [node](const Record& other) { return takes_part(node, other); });
}

// A name that the step takes from its row could be any.
bool names(const ActionDefinition& action, const char* key, std::initializer_list<std::string> spellings) {
  const Setting* setting = lookup(action.with, key);
  const auto* written = setting == nullptr ? nullptr : std::get_if<std::string>(setting);
  return written != nullptr && (written->find("{{") != std::string::npos || contains(spellings, *written));
}

bool gives(const ActionDefinition& action, const Command& command) {
  if (const auto* stop = std::get_if<Stop>(&command)) {
    return action.kind == ActionKind::kStop && names(action, "process", {stop->process});
  }
  if (const auto* move = std::get_if<Move>(&command)) {
    return action.kind == ActionKind::kMove && names(action, "operator", {move->op, move->process + "." + move->op});
  }
  const auto* start = std::get_if<Activate>(&command);
  return start != nullptr && action.kind == ActionKind::kStart && encode(action.plan) == encode(start->plan) &&
         (action.plan || names(action, "process", {start->process}));
}

// A device gives only the orders that an admin has deployed to it, as steps of a workflow.
bool has_step_for(NodeId node, const Command& command, const Repository& repository) {
  for (const auto& [id, record] : repository.records()) {
    if (record.host != node) continue;
    const PlannedOperator& op = repository.deployment(id.deployment)->plan.operators[id.op];
    if (!is_workflow(op)) continue;
    const WorkflowDefinition workflow = workflow_in(Params(workflow_spec().params, instance_settings(op, 0, "", {})));
    for (const StepDefinition& step : workflow.steps) {
      if (gives(step.action, command) || (step.undo && gives(*step.undo, command))) return true;
    }
  }
  return false;
}

}  // namespace

bool may_report(const Bearer& from, const Report& report) {
  if (!from.is_layer()) return false;
  if (!report.introduction) return true;
  const NodeInfo& node = report.introduction->node;
  return node.name == from.certificate->name && node.address.starts_with(with_key(from.key, ""));
}

bool may_ask(const Bearer& from, const Question& question, const Repository& repository) {
  const bool may_watch = from.is(KeyRole::kViewer) || from.is(KeyRole::kAdmin);
  return std::visit(
      Overloaded{[&](const Swap& swap) { return from.is_layer() && may_swap(from.node, swap, repository); },
                 [&](const FindCandidates&) { return from.is_layer(); },
                 [&](const GetStatus&) { return from.certificate.has_value(); },
                 [&](const GetDeployment&) { return may_watch; }, [&](const GetVersions&) { return may_watch; },
                 [&](const Order& order) {
                   return from.is(KeyRole::kAdmin) || (may_watch && is_any<Wait>(order.command)) ||
                          (from.is_layer() && has_step_for(from.node, order.command, repository));
                 }},
      question);
}

bool may_ask(const Bearer& from, const SiteQuestion& question) {
  if (is_any<Enrol>(question)) return !from.certificate;
  return from.is(KeyRole::kAdmin) || (from.is(KeyRole::kViewer) && is_any<GetEvents, ReadQueries>(question));
}

bool may_tell_layer(const Bearer& from, const Unframed& message) {
  if (from.is_layer()) return true;
  if (!from.is(KeyRole::kViewer) && !from.is(KeyRole::kAdmin)) return false;
  const PeerMessage decoded = read_peer_message(message);
  return is_any<TapRequest, EdgeTapRequest, Inspect>(decoded) ||
         (from.is(KeyRole::kAdmin) && is_any<Freeze, StateOffer, CopyPart>(decoded));
}

Outcome refusal_for(const Bearer& from) {
  if (!from.certificate) return Outcome::failed("a key that is not enrolled may not do this");
  return Outcome::failed(fmt::format("the key of {} has the role {}, which may not do this", from.certificate->name,
                                     role_name(from.certificate->role)));
}

}  // namespace bennu

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "operators/api/missing_rows.hpp"
#include "processes/columns.hpp"
#include "processes/compile_steps.hpp"
#include "processes/file_clashes.hpp"

namespace bennu {
namespace {

// What is known of the columns on each output port of one operator.
using PortSchemas = std::map<std::string, Schema, std::less<>>;

// The columns that rows of either kind may have. Nothing if they disagree about a type.
std::optional<Schema> merged(Schema all, const Schema& more) {
  if (all == more) return all;
  if (all.size() + more.size() > kMaxColumns) return std::nullopt;
  const auto is_number = [](Type type) { return type == Type::kInt || type == Type::kDouble; };
  std::vector<Field> fields = all.fields();
  for (const Field& field : more.fields()) {
    const auto known = all.find(field.name);
    if (!known) {
      fields.push_back(field);
    } else if (fields[*known].type != field.type) {
      if (!is_number(fields[*known].type) || !is_number(field.type)) return std::nullopt;
      fields[*known].type = Type::kDouble;
    }
  }
  return Schema(std::move(fields));
}

// A feedback edge's sender comes later, so the port that it feeds stays unknown.
InputSchemas inputs_of(OperatorIndex op, const Plan& plan, const std::vector<PortSchemas>& outputs) {
  InputSchemas inputs;
  std::set<std::string> unknown;
  for (const Edge& edge : plan.edges) {
    if (edge.to != op) continue;
    std::optional<Schema> schema;
    if (const auto sent = outputs[edge.from].find(edge.from_port); sent != outputs[edge.from].end()) {
      schema = merged(inputs[edge.to_port], sent->second);
    }
    if (schema) {
      inputs[edge.to_port] = *schema;
    } else {
      unknown.insert(edge.to_port);
    }
  }
  for (const std::string& port : unknown) inputs.erase(port);
  return inputs;
}

std::size_t count_wired_ports(OperatorIndex op, const Plan& plan) {
  std::set<std::string_view> ports;
  for (const Edge& edge : plan.edges) {
    if (edge.to == op) ports.insert(edge.to_port);
  }
  return ports.size();
}

PortSchemas outputs_of(const OperatorSpec& spec, const Settings& with, const InputSchemas& inputs,
                       const std::optional<Schema>& out) {
  PortSchemas ports;
  if (out) ports.emplace(kOutPort, *out);
  if (out && !spec.ports_param.empty()) {
    for (const std::string_view port : spec.outputs) ports.emplace(port, *out);
    for (const auto& [port, value] : Params(spec.params, with).named_texts(spec.ports_param)) ports.emplace(port, *out);
  }
  if (out && spec.role == Role::kSource) ports.emplace(kLatePort, *out);
  if (spec.inputs.size() == 1 && inputs.size() == 1) {
    const Schema& input = inputs.begin()->second;
    ports.emplace(kLatePort, input);
    ports.emplace(kRejectedPort, input.with({.name = std::string(kReasonColumn), .type = Type::kText}));
    if (input.size() < kMaxColumns / 2) ports.emplace(kMissingPort, missing_schema(input));
  }
  return ports;
}

// The settings of a first instance, with stand-ins for what only its node can tell.
struct Trial {
  Settings settings;
  std::set<std::string> guessed_keys;

  explicit Trial(const PlannedOperator& op) {
    Attributes attributes;
    for (const auto& [key, setting] : op.with) {
      for (const std::string& reference : references_in(setting)) {
        if (reference != kIndexReference) guessed_keys.insert(key);
        if (reference.starts_with(kAttributePrefix)) attributes[reference.substr(kAttributePrefix.size())] = "1";
      }
    }
    settings = instance_settings(op, 0, "node", attributes);
  }

  bool may_have_caused(const Problem& problem) const {
    return !guessed_keys.empty() &&
           (problem.key.empty() || guessed_keys.contains(problem.key.substr(0, problem.key.find('.'))));
  }
};

PortSchemas check_operator(const OperatorModel& written, const PlannedOperator& op, const InputSchemas& inputs,
                           std::size_t wired_ports, const Compilation& in) {
  const OperatorSpec& spec = in.registry->at(op.type);
  const Trial trial(op);
  const ParamSpec* path =
      spec.role == Role::kSource || spec.role == Role::kTransform ? path_param(spec, trial.settings) : nullptr;
  try {
    const auto instance = in.registry->create(op.type, trial.settings);
    if (path != nullptr && (in.paths == Paths::kRemote || !trial.guessed_keys.empty())) return {};
    if (!inputs.empty() && inputs.size() == wired_ports) check_expected_columns(written, op, inputs);
    const std::optional<Schema> out = instance->describe(inputs);
    if (path != nullptr && !out) {
      const auto& file = std::get<std::string>(trial.settings.find(path->name)->second);
      std::error_code error;
      if (!has_wildcards(file) && !std::filesystem::exists(file, error)) {
        in.problems->warning(place_of(written, std::string(path->name)),
                             "there is no file " + in_quotes(file) + " on this machine");
      }
    }
    return outputs_of(spec, trial.settings, inputs, trial.guessed_keys.empty() ? out : std::nullopt);
  } catch (const Error& error) {
    if (!trial.may_have_caused(error.problem())) in.problems->error(place_of(written, error.problem().key), error);
    return {};
  }
}

}  // namespace

void check_operators(const std::vector<OperatorModel>& written, const Plan& plan, const Compilation& in) {
  std::vector<PortSchemas> outputs(plan.operators.size());
  for (OperatorIndex op = 0; op < plan.operators.size(); ++op) {
    if (plan.operators[op].type.empty() || in.problems->has_failed(plan.operators[op].name)) continue;
    outputs[op] =
        check_operator(written[op], plan.operators[op], inputs_of(op, plan, outputs), count_wired_ports(op, plan), in);
  }
}

std::vector<Names> input_columns(const Plan& plan, const Registry& registry) {
  Problems ignored("");
  const Compilation in{.registry = &registry, .paths = Paths::kHere, .problems = &ignored};
  std::vector<PortSchemas> outputs(plan.operators.size());
  std::vector<Names> columns(plan.operators.size());
  std::vector<bool> visited(plan.operators.size());
  // With errors, the senders may not come first.
  const std::function<void(OperatorIndex)> visit = [&](OperatorIndex op) {
    if (visited[op]) return;
    visited[op] = true;
    for (const Edge& edge : plan.edges) {
      if (edge.to == op) visit(edge.from);
    }
    const InputSchemas inputs = inputs_of(op, plan, outputs);
    for (const auto& [port, schema] : inputs) {
      for (const Field& field : schema.fields()) columns[op].push_back(field.name);
    }
    ignored.attempt(
        {}, [&] { outputs[op] = check_operator({}, plan.operators[op], inputs, count_wired_ports(op, plan), in); });
  };
  for (OperatorIndex op = 0; op < plan.operators.size(); ++op) visit(op);
  return columns;
}

}  // namespace bennu

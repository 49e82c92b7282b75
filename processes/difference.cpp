#include "processes/difference.hpp"

#include <fmt/format.h>

#include <set>
#include <tuple>

#include "base/containers.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace bennu {
namespace {

constexpr const char* kRename = "Give the operator a new name to start it with empty state, or stop the process first.";
constexpr const char* kStop = "Stop the process, and deploy it again.";

[[noreturn]] void refuse(const PlannedOperator& op, const std::string& key, std::string cause, std::string fix) {
  throw UsageError(Problem{.op = op.name, .key = key, .cause = std::move(cause), .fix = std::move(fix)});
}

void check_settings(const PlannedOperator& old, const PlannedOperator& op, const Pliancy& type) {
  Settings both = old.with;
  both.insert(op.with.begin(), op.with.end());
  for (const auto& [key, ignored] : both) {
    const Setting* before = lookup(old.with, key);
    const Setting* after = lookup(op.with, key);
    if ((before != nullptr && after != nullptr && *before == *after) || contains(type.tunable, key)) continue;
    const std::string others = fmt::format(" Only these can change while it runs: {}.", fmt::join(type.tunable, ", "));
    refuse(op, key, "its state cannot be carried over this change", kRename + (type.tunable.empty() ? "" : others));
  }
}

enum class Fate : std::uint8_t {
  kStays,
  kReplaced,   // By new instances, as it has no state.
  kSucceeded,  // By new instances, which take over its state.
};

Fate fate_of(const PlannedOperator& old, const PlannedOperator& op, const Pliancy& type) {
  const bool same_nodes = old.placement.pin == op.placement.pin && old.placement.each == op.placement.each;
  const bool same_size = old.placement.parallelism == op.placement.parallelism;
  const bool same_kind = old.type == op.type && old.stored == op.stored;
  if (!type.stateless) {
    if (old.type != op.type) refuse(op, "type", fmt::format("it would lose its state as a {}", old.type), kRename);
    if (old.stored != op.stored) refuse(op, "store", "its state cannot be carried over this change", kRename);
    check_settings(old, op, type);
  }
  if (same_kind && same_nodes && same_size) return Fate::kStays;

  const char* key = !same_kind ? "type" : (same_size ? "pin" : "parallelism");
  if (old.expectations.every) refuse(op, key, "what it knows of its sensors for `expect_every` cannot move", kRename);
  if (type.stateless) return Fate::kReplaced;
  if (!old.placement.each.empty() || !op.placement.each.empty()) {
    refuse(op, "each", "its state belongs to the nodes that it has", kRename);
  }
  if (!type.rescales || !old.stored) refuse(op, key, "its state cannot move to new instances", kRename);
  return Fate::kSucceeded;
}

class Comparison {
 public:
  Comparison(const Plan& running, const Plan& wanted, const Pliancies& types)
      : running_(running), wanted_(wanted), types_(types), next_(running) {
    ++next_.generation;
    // All leaves, but for what is found again.
    for (PlannedOperator& op : next_.operators) op.life = std::max(op.life, Life::kLeaving);
    for (Edge& edge : next_.edges) edge.life = std::max(edge.life, Life::kLeaving);
    for (const PlannedOperator& op : wanted.operators) slots_.push_back(take(op));
    take_edges();
  }

  Difference finish() {
    std::set<OperatorIndex> rewired;
    for (EdgeIndex index = 0; index < next_.edges.size(); ++index) {
      const Edge& edge = next_.edges[index];
      if (edge.life == Life::kGone || (edge.life == Life::kLive && index < running_.edges.size())) continue;
      check_rewiring(edge);
      rewired.insert({edge.from, edge.to});
    }
    for (OperatorIndex op = 0; op < next_.operators.size(); ++op) {
      if (is_new(op) || next_.operators[op].life == Life::kLeaving) rewired.insert(op);
      if (is_new(op)) check_files(next_.operators[op]);
    }
    for (const OperatorIndex op : rewired) check_root(op);
    if (next_.operators.size() + next_.edges.size() > kMaxPlanEntries) {
      throw UsageError(fmt::format("the process has had {} operators and connections", kMaxPlanEntries), kStop);
    }
    Names lines = describe_changes(running_, wanted_);
    // Sizes and durations are rounded for showing.
    if (lines.empty() && !retuned_.empty()) lines.push_back("~ " + next_.operators[retuned_.front()].name);
    return {next_, {rewired.begin(), rewired.end()}, retuned_, std::move(lines)};
  }

 private:
  bool is_new(OperatorIndex op) const { return op >= running_.operators.size(); }

  Pliancy pliancy_of(const PlannedOperator& op) const {
    const Pliancy* type = lookup(types_, op.type);
    return type != nullptr ? *type : Pliancy();
  }

  OperatorIndex take(PlannedOperator op) {
    const auto added = static_cast<OperatorIndex>(next_.operators.size());
    if (const std::optional<OperatorIndex> index = running_.find(op.name)) {
      const PlannedOperator& old = running_.operators[*index];
      if (op.local && old.local && op.placement.pin.empty() && op.placement.each.empty()) {
        op.placement = {.pin = old.placement.pin, .needs = op.placement.needs};
      }
      const Fate fate = fate_of(old, op, pliancy_of(old));
      if (fate == Fate::kStays) {
        if (encode(op) != encode(old)) retuned_.push_back(*index);
        next_.operators[*index] = std::move(op);
        return *index;
      }
      if (fate == Fate::kSucceeded) {
        const std::string port(kStatePort);
        next_.edges.push_back(
            {.from = *index, .from_port = port, .to = added, .to_port = port, .life = Life::kLeaving});
      }
    }
    next_.operators.push_back(std::move(op));
    return added;
  }

  void take_edges() {
    const auto identity = [](const Edge& edge) {
      return std::tuple(edge.from, edge.from_port, edge.to, edge.to_port, edge.bypass_of, edge.feedback, edge.in_loop,
                        edge.linking);
    };
    std::map<decltype(identity(Edge())), EdgeIndex> known;
    for (EdgeIndex index = 0; index < running_.edges.size(); ++index) {
      if (running_.edges[index].life == Life::kLive) known[identity(running_.edges[index])] = index;
    }
    std::vector<EdgeIndex> slots(wanted_.edges.size());
    for (const bool bypasses : {false, true}) {
      for (EdgeIndex index = 0; index < wanted_.edges.size(); ++index) {
        Edge edge = wanted_.edges[index];
        if (edge.bypass_of.has_value() != bypasses) continue;
        edge.from = slots_[edge.from];
        edge.to = slots_[edge.to];
        if (edge.bypass_of) edge.bypass_of = slots[*edge.bypass_of];
        slots[index] = known.try_emplace(identity(edge), static_cast<EdgeIndex>(next_.edges.size())).first->second;
        next_.edges.resize(std::max<std::size_t>(next_.edges.size(), slots[index] + 1));
        next_.edges[slots[index]] = std::move(edge);
      }
    }
  }

  // No mark can tell when the last row of the old plan has left a cycle, or a channel that may yet open.
  void check_rewiring(const Edge& edge) const {
    if (is_new(edge.from) && is_new(edge.to)) return;
    const PlannedOperator& receiver = next_.operators[edge.to];
    if (edge.in_loop || edge.feedback) refuse(receiver, "from", "a cycle cannot be rewired while it runs", kStop);
    if (edge.linking == Linking::kOnDemand) {
      refuse(receiver, "from",
             fmt::format("{} chooses which instances get its rows, so their connection cannot change while it runs",
                         in_quotes(next_.operators[edge.from].name)),
             kStop);
    }
  }

  // An operator without inputs ends when it is stopped, and any other with its inputs.
  void check_root(OperatorIndex op) const {
    const auto is_input = [op](const Edge& edge) { return edge.to == op && edge.life == Life::kLive; };
    if (is_new(op) || next_.operators[op].life != Life::kLive) return;
    if (std::ranges::any_of(running_.edges, is_input) != std::ranges::any_of(next_.edges, is_input)) {
      refuse(next_.operators[op], "from", "it cannot gain its first input, or lose its last, while it runs", kRename);
    }
  }

  // A new operator starts while those that leave are still at work.
  void check_files(const PlannedOperator& added) const {
    for (const PlannedOperator& other : next_.operators) {
      const bool are_apart =
          !added.placement.pin.empty() && !other.placement.pin.empty() && added.placement.pin != other.placement.pin;
      if (other.life != Life::kLeaving || are_apart || (!added.is_sink() && !other.is_sink())) continue;
      for (const std::string& key : pliancy_of(added).paths) {
        const Setting* path = lookup(added.with, key);
        const auto names_it = [&](const std::string& other_key) {
          return other.with.contains(other_key) && other.with.at(other_key) == *path;
        };
        if (path == nullptr || std::ranges::none_of(pliancy_of(other).paths, names_it)) continue;
        refuse(added, key, fmt::format("{} has this file until it has left", in_quotes(other.name)),
               "Use another file, or remove that operator in an update before this one.");
      }
    }
  }

  const Plan& running_;
  const Plan& wanted_;
  const Pliancies& types_;
  Plan next_;
  std::vector<OperatorIndex> slots_;  // In the next plan, for each operator of the wanted one.
  std::vector<OperatorIndex> retuned_;
};

}  // namespace

Pliancies pliancies_in(const Registry& registry) {
  Pliancies types;
  for (const std::string& name : registry.types()) {
    const OperatorSpec& spec = registry.at(name);
    Pliancy& type = types[name] = {spec.stateless, spec.rescales, {spec.tunable.begin(), spec.tunable.end()}};
    for (const ParamSpec& param : spec.params) {
      if (param.kind == ParamKind::kPath) type.paths.emplace_back(param.name);
    }
  }
  return types;
}

Plan live_part(const Plan& plan) {
  Plan live{.name = plan.name};
  std::map<OperatorIndex, OperatorIndex> ops;
  for (OperatorIndex op = 0; op < plan.operators.size(); ++op) {
    if (plan.operators[op].life != Life::kLive) continue;
    ops[op] = static_cast<OperatorIndex>(live.operators.size());
    live.operators.push_back(plan.operators[op]);
  }
  std::map<EdgeIndex, EdgeIndex> edges;
  for (EdgeIndex edge = 0; edge < plan.edges.size(); ++edge) {
    if (plan.edges[edge].life != Life::kLive) continue;
    edges[edge] = static_cast<EdgeIndex>(live.edges.size());
    live.edges.push_back(plan.edges[edge]);
  }
  for (Edge& edge : live.edges) {
    edge.from = ops[edge.from];
    edge.to = ops[edge.to];
    if (edge.bypass_of) edge.bypass_of = edges[*edge.bypass_of];
  }
  return live;
}

Difference difference(const Plan& running, const Plan& wanted, const Pliancies& types) {
  return Comparison(running, wanted, types).finish();
}

}  // namespace bennu

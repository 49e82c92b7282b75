#include "lab/sweep/trial.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/event.hpp"
#include "operators/gossip/aggregator.hpp"
#include "processes/graph.hpp"

namespace bennu::sweep {
namespace {

using Results = std::array<double, kFunctions.size()>;

// Each node's latest value.
class Community {
 public:
  void take(std::uint32_t node, const Batch& rows, const std::string& column) {
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      const std::optional<double> value = Event(rows, row).number(column);
      if (value && gossip::is_in_range({*value})) values_[node] = *value;
    }
    results_.reset();
  }

  // It must have a value.
  const Results& results() {
    if (!results_) {
      std::vector<double> values;
      values.reserve(values_.size());
      for (const auto& [node, value] : values_) values.push_back(value);
      const gossip::Aggregates all = gossip::aggregates_of(std::move(values), 0);
      results_ = {all.average, all.sum, all.maximum};
    }
    return *results_;
  }

 private:
  std::map<std::uint32_t, double> values_;
  std::optional<Results> results_;
};

class MeanError {
 public:
  // Nothing is relative to zero, so such moments are left out.
  void add(double truth, double found) {
    if (truth == 0) return;
    sum_ += std::abs((truth - found) / truth);
    ++count_;
  }
  double mean() const { return sum_ / std::max(count_, 1.0); }

 private:
  double sum_ = 0;
  double count_ = 0;
};

struct Pipeline {
  OperatorIndex summarise = 0;
  OperatorIndex aggregate = 0;
  std::string column;
};

Pipeline pipeline_in(const Plan& plan) {
  std::vector<Pipeline> found;
  for (const Edge& edge : plan.edges) {
    if (plan.operators[edge.from].type == "gossip.summarise" && plan.operators[edge.to].type == "gossip.aggregate" &&
        edge.linking == Linking::kSameNode && edge.from_port == kOutPort) {
      found.push_back({edge.from, edge.to});
    }
  }
  if (found.size() != 1) {
    throw UsageError("the process must have one gossip.summarise that feeds a gossip.aggregate with the same `each`",
                     "See processes/examples/gossip/meters.yaml.");
  }
  const Setting& of = plan.operators[found[0].aggregate].with.at("of");
  const Names columns = std::holds_alternative<Names>(of) ? std::get<Names>(of) : Names{std::get<std::string>(of)};
  if (columns.size() != 1) throw UsageError("errors are measured for one column, and `of` has several");
  found[0].column = columns.front();
  return found[0];
}

// Every node reports in every epoch, to an operator of its own that drops the rows.
void fit_for_measuring(Plan& plan, const Pipeline& pipeline, const Registry& registry) {
  plan.operators.resize(pipeline.aggregate + 1);
  std::erase_if(plan.edges,
                [&](const Edge& edge) { return std::max(edge.from, edge.to) > pipeline.aggregate || edge.bypass_of; });
  PlannedOperator& aggregate = plan.operators.back();
  const std::vector<ParamSpec>& declared = registry.at(aggregate.type).params;
  aggregate.with.try_emplace("epochs", std::string(std::ranges::find(declared, "epochs", &ParamSpec::name)->initial));
  aggregate.with["reports"] = aggregate.with.at("epochs");
  aggregate.stored = false;  // Nothing fails, so a journal would only take time.

  PlannedOperator probe{.name = "probe",
                        .type = "filter",
                        .with = {{"where", "false"}},
                        .placement = aggregate.placement,
                        .reliability = aggregate.reliability,
                        .stored = false};
  while (plan.find(probe.name)) probe.name += "_";
  plan.operators.push_back(std::move(probe));
  plan.edges.push_back({.from = pipeline.aggregate,
                        .from_port = std::string(kOutPort),
                        .to = pipeline.aggregate + 1,
                        .to_port = std::string(kInPort),
                        .linking = Linking::kSameNode});
  mark_loops(plan);
}

}  // namespace

Trial try_send_factor(Scenario scenario, const Registry& registry, std::int64_t factor, SimulationOptions options) {
  Plan& plan = scenario.plan;
  const Pipeline pipeline = pipeline_in(plan);
  plan.operators[pipeline.summarise].with["send_factor"] = std::to_string(factor);
  fit_for_measuring(plan, pipeline, registry);
  scenario.faults.clear();

  Trial trial{.send_factor = factor};
  Community readings;
  Community states;
  std::array<std::array<MeanError, 3>, kFunctions.size()> means;
  bool has_estimates = false;
  options.on_rows = [&](EdgeIndex index, std::uint32_t node, const Batch& rows) {
    const Edge& edge = plan.edges[index];
    if (edge.to == pipeline.summarise && edge.to_port == kInPort) readings.take(node, rows, pipeline.column);
    if (edge.to == pipeline.aggregate) states.take(node, rows, pipeline.column);
    for (std::size_t row = 0; edge.to > pipeline.aggregate && row < rows.rows(); ++row) {
      const Event estimates(rows, row);
      has_estimates = true;
      trial.messages += static_cast<std::uint64_t>(estimates.number("messages").value_or(0));
      for (std::size_t function = 0; function < kFunctions.size(); ++function) {
        const double estimate = estimates.number(kFunctions.at(function)).value_or(0);
        auto& [summarisation, dias, overall] = means.at(function);
        summarisation.add(readings.results().at(function), states.results().at(function));
        dias.add(states.results().at(function), estimate);
        overall.add(readings.results().at(function), estimate);
      }
    }
  };
  const SimulationResult result = simulate(scenario, registry, options);
  if (!result.passed)
    throw Error("the run with the send factor " + std::to_string(factor) + " failed: " + result.violation);
  if (!has_estimates) throw Error("no node has made an estimate", "Check that the meters have `train_on` readings.");
  for (std::size_t function = 0; function < kFunctions.size(); ++function) {
    const auto& [summarisation, dias, overall] = means.at(function);
    trial.errors.at(function) = {summarisation.mean(), dias.mean(), overall.mean()};
  }
  return trial;
}

}  // namespace bennu::sweep

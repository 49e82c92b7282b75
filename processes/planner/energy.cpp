#include "processes/planner/energy.hpp"

#include <algorithm>
#include <cmath>

#include "base/containers.hpp"
#include "base/random.hpp"
#include "processes/planner/mote_image.hpp"

namespace bennu::planner {
namespace {

using cql::Computed;
using cql::Syntax;
using Kind = Step::Kind;

constexpr double kUsualBurstShare = 0.05;
constexpr double kUsualEqualityShare = 0.1;
constexpr double kUsualConditionShare = 1.0 / 3;
// Of one value in a message: binary between layers, and a mote's text.
constexpr double kLayerValueBytes = 4;
constexpr double kMoteValueBytes = 10;
// Each leader's box has all positions, and a process file has its limits.
constexpr double kMostPositionsInBoxes = 30'000;
constexpr double kMostSensorsUnderLeaders = 2000;

double usual_share(const Step& step) {
  if (step.kind == Kind::kBursts) return kUsualBurstShare;
  double share = 1;
  for (const Syntax& part : cql::conjuncts(*step.condition)) {
    share *= part.name == "=" ? kUsualEqualityShare : kUsualConditionShare;
  }
  return share;
}

// At least one.
double samples_in(Duration span, const SensorNetwork& network) {
  return std::max(1.0, std::chrono::duration<double>(span).count() * network.rate);
}

double chance_of_any(double chance, double tries) { return 1 - std::pow(1 - std::min(1.0, chance), tries); }

double work_of(const Syntax& syntax, const Device& device) {
  if (syntax.kind != Syntax::Kind::kCall) return 0;
  double work = device.addition;
  if (syntax.name == "*") work = device.multiplication;
  if (syntax.name == "/" || syntax.name == "%") work = device.division;
  for (const Syntax& argument : syntax.arguments) work += work_of(argument, device);
  return work;
}

// For one row.
double work_of(const Step& step, const Device& device) {
  if (step.kind == Kind::kBursts) return (12 * device.addition) + (8 * device.multiplication) + device.division;
  if (step.kind == Kind::kRegions) return 16 * device.addition;
  double work = step.condition ? work_of(*step.condition, device) : 0;
  for (const Computed& output : step.outputs) work += work_of(output.value, device);
  return work + (static_cast<double>(step.keys.size()) * device.addition);
}

// How many regions there are for each anomalous sensor depends on the layout, so it is tried out.
double regions_for_each_anomaly(const Fragment& fragment, double chance) {
  constexpr double kDraws = 50'000;
  mining::SensorField field = fragment.field();
  Random random;
  double anomalies = 0;
  double regions = 0;
  for (int trial = 0; trial < kDraws / fragment.network.sensors; ++trial) {
    for (const auto& [leader, cluster] : fragment.network.clusters) {
      std::vector<SensorId> anomalous;
      std::ranges::copy_if(cluster, std::back_inserter(anomalous), [&](SensorId) { return random.chance(chance); });
      anomalies += static_cast<double>(anomalous.size());
      regions += static_cast<double>(field.connected(anomalous).size());
    }
  }
  return anomalies > 0 ? regions / anomalies : 1;
}

// `reaching` is the share of the samples that are left after the chain.
double combiner_share(const Fragment& fragment, double reaching) {
  const Step& combiner = *fragment.combiner;
  const SensorNetwork& network = fragment.network;
  if (reaching <= 0) return 1;
  if (combiner.kind == Kind::kRegions) {
    const double samples = samples_in(params_of(combiner).duration("every"), network);
    const double chance = chance_of_any(reaching, samples);
    return regions_for_each_anomaly(fragment, chance) * chance / (reaching * samples);
  }
  if (combiner.keys.size() == fragment.chain.back()->keys.size()) return 1;  // The sensor is among them.
  const double chance = std::min(1.0, reaching * samples_in(combiner.windows.front().second.range, network));
  const double size = network.sensors / static_cast<double>(network.clusters.size());
  return chance_of_any(chance, size) / (chance * size);
}

class CostModel {
 public:
  CostModel(const Fragment& fragment, const Statistics& measured)
      : fragment_(fragment), network_(fragment.network), device_(network_.device) {
    for (const Selectivity& step : selectivities_of(fragment, measured))
      reaching_.push_back(reaching_.back() * step.share);
  }

  bool can_use_leaders() const {
    const auto leaders = static_cast<double>(network_.clusters.size());
    if (fragment_.combiner == nullptr || leaders == 0) return false;
    const auto placed = static_cast<double>(fragment_.catalogue->sensors_of(&fragment_.stream()).size());
    return fragment_.combiner->kind != Kind::kRegions ||
           (placed <= kMostSensorsUnderLeaders && placed * (leaders + 1) <= kMostPositionsInBoxes);
  }

  CostedSplit cost(Split split) {
    const double energy =
        on_a_sensor(split.on_sensors) + (split.uses_leaders ? by_leaders(split.on_sensors) : to_base(split.on_sensors));
    const double watts = network_.rate * energy / 1e6;
    return {split, network_.sensors * watts * 1e6, device_.battery_joules / watts / 86'400};
  }

 private:
  // These give µJ for each sample that a sensor takes.

  double work_between(std::size_t first, std::size_t end) const {
    double work = 0;
    for (std::size_t step = first; step < end; ++step)
      work += reaching_[step] * work_of(*fragment_.chain[step], device_);
    return work;
  }

  double on_a_sensor(std::size_t steps) const {
    double energy = device_.wake + work_between(0, steps);
    for (const Field& field : fragment_.scan->columns->fields()) {
      if (field.name != kTimestampColumn && field.name != cql::kSensorColumn) energy += device_.sample(field.name);
    }
    const bool probes = fragment_.stream().is_on_motes() && !probed_steps(fragment_, steps).empty();
    return energy + (probes ? device_.send(2 * kMoteValueBytes, network_.hops_to_base) / kSamplesPerProbe : 0);
  }

  double to_base(std::size_t steps) const {
    return reaching_[steps] * device_.send(bytes(steps), network_.hops_to_base);
  }

  double by_leaders(std::size_t steps) {
    const std::size_t all = fragment_.chain.size();
    if (!combined_) combined_ = combiner_share(fragment_, reaching_[all]);
    const double led = 1 - (static_cast<double>(network_.clusters.size()) / network_.sensors);
    const double members = fragment_.combiner->kind == Kind::kRegions ? 1 / *combined_ : 0;
    return (led * reaching_[steps] * device_.send(bytes(steps), network_.hops_to_leader)) + work_between(steps, all) +
           (reaching_[all] * work_of(*fragment_.combiner, device_)) +
           (reaching_[all] * *combined_ * device_.send(bytes(all, members), network_.leader_hops_to_base));
  }

  double bytes(std::size_t steps, double further_values = 0) const {
    return (static_cast<double>(fragment_.after(steps).columns->size()) + further_values) *
           (fragment_.stream().is_on_motes() ? kMoteValueBytes : kLayerValueBytes);
  }

  const Fragment& fragment_;
  const SensorNetwork& network_;
  const Device& device_;
  std::vector<double> reaching_ = {1};  // The share of the samples that is left after so many steps.
  std::optional<double> combined_;
};

}  // namespace

std::vector<Selectivity> selectivities_of(const Fragment& fragment, const Statistics& measured) {
  std::vector<Selectivity> shares;
  double reaching = 1;
  for (const Step* step : fragment.chain) {
    Selectivity own;
    if (is_selective(*step)) {
      own = {usual_share(*step), "default"};
      if (const double* share = lookup(fragment.catalogue->selectivities, step->name)) own = {*share, "assumed"};
      if (const double* share = lookup(measured, fragment.signature(shares.size()))) own = {*share, "measured"};
    } else if (step->is_partial && reaching > 0) {
      const double samples = samples_in(step->windows.front().second.range, fragment.network);
      own.share = chance_of_any(reaching, samples) / (reaching * samples);
    }
    reaching *= own.share;
    shares.push_back(own);
  }
  return shares;
}

std::vector<CostedSplit> costed_splits(const Fragment& fragment, const Statistics& measured) {
  CostModel model(fragment, measured);
  std::vector<CostedSplit> splits;
  for (const bool uses_leaders : {false, true}) {
    for (std::size_t steps = 0; steps <= fragment.chain.size() && (!uses_leaders || model.can_use_leaders()); ++steps) {
      const Split split{steps, uses_leaders};
      if (!fragment.stream().is_on_motes() || motes_can_run(fragment, split)) splits.push_back(model.cost(split));
    }
  }
  return splits;
}

}  // namespace bennu::planner

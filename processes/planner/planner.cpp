#include "processes/planner/planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/containers.hpp"
#include "processes/cql/files.hpp"

namespace bennu::planner {
namespace {

using Kind = Step::Kind;

// Each change of plan costs an update, and perhaps what a step has learnt.
constexpr double kLeastSaving = 0.05;
constexpr std::size_t kLongestBoxName = 32;

std::string wanted_name(const Step& step) {
  switch (step.kind) {
    case Kind::kScan: {
      std::string name = step.stream->name.substr(0, kLongestBoxName);
      std::ranges::replace_if(name, [](char c) { return c <= 0 || std::isalnum(c) == 0; }, '_');
      return name;
    }
    case Kind::kFilter:
      return "filter";
    case Kind::kProject:
      return "columns";
    case Kind::kWindow:
      return step.is_partial ? "partial" : "window";
    case Kind::kRelation:
      return step.inputs.size() > 1 ? "join" : "relation";
    case Kind::kUnion:
      return "union";
    default:
      return step.synopsis.type.substr(step.synopsis.type.find('.') + 1);
  }
}

bool depends_on_order(const Step& step) {
  const bool goes_row_by_row = step.kind == Kind::kScan || step.kind == Kind::kFilter || step.kind == Kind::kProject;
  return !goes_row_by_row || std::ranges::any_of(step.inputs, depends_on_order);
}

void add_names(const Step& step, Names& names) {
  for (const Step& input : step.inputs) add_names(input, names);
  if (step.kind != Kind::kScan) names.push_back(step.name);
}

struct Places {
  Names sensors;
  Names leaders;

  Places(const Fragment& fragment, Split split) {
    for (std::size_t step = 0; step < (split.uses_leaders ? fragment.chain.size() : split.on_sensors); ++step) {
      (step < split.on_sensors ? sensors : leaders).push_back(fragment.chain[step]->name);
    }
    if (split.uses_leaders) leaders.push_back(fragment.combiner->name);
  }
};

std::string joined(const Names& names, std::string_view between = " ") {
  return fmt::format("{}", fmt::join(names, between));
}

const CostedSplit& cheapest(const std::vector<CostedSplit>& splits) {
  return *std::ranges::min_element(splits, {}, &CostedSplit::microwatts);
}

void adopt(Split split, const Fragment& fragment, Allocation& allocation, const PlannedQuery::Slots& slots) {
  const bool has_inlet =
      std::ranges::find(allocation.inlets, split.on_sensors, &Inlet::on_sensors) != allocation.inlets.end();
  if (fragment.stream().is_on_motes() && !has_inlet) allocation.inlets.push_back({split.on_sensors, slots()});
  allocation.split = split;
}

double rounded(double value, double scale) { return std::round(value * scale) / scale; }

}  // namespace

PlannedQuery::PlannedQuery(cql::BoundQuery bound, const Registry& registry)
    : bound_(std::move(bound)), registry_(&registry) {
  rewrite(bound_, registry);
  std::map<const cql::Stream*, std::string> sources;
  cql::ColumnSet taken = {std::string(kResultBox)};
  name_steps(bound_.root, sources, taken);
  find_fragments(bound_.root);
}

// Scans of the same stream share its box, unless they are of a network, where each samples for itself.
void PlannedQuery::name_steps(Step& step, std::map<const cql::Stream*, std::string>& sources, cql::ColumnSet& taken) {
  for (Step& input : step.inputs) name_steps(input, sources, taken);
  if (const std::string* shared = lookup(sources, step.stream)) {
    step.name = *shared;
    return;
  }
  step.name = cql::unused_name(wanted_name(step), [&](const std::string& name) { return taken.contains(name); });
  taken.insert(step.name);
  if (step.kind == Kind::kScan && !step.stream->network) sources[step.stream] = step.name;
  for (Step& combiner : step.combiner) combiner.name = step.name;
}

std::optional<std::size_t> PlannedQuery::find_fragments(const Step& step) {
  if (step.kind == Kind::kScan) {
    if (!step.stream->network) return std::nullopt;
    fragments_.push_back(
        {.scan = &step, .catalogue = &catalogue(), .network = SensorNetwork(*step.stream, catalogue())});
    return fragments_.size() - 1;
  }
  std::optional<std::size_t> found;
  for (const Step& input : step.inputs) found = find_fragments(input);
  if (!found) return std::nullopt;
  if (!step.combiner.empty()) fragments_[*found].combiner = &step.combiner.front();
  if (!fits_a_sensor(step)) return std::nullopt;
  fragments_[*found].chain.push_back(&step);
  return found;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the catalogue, which it owns.
void PlannedQuery::allow_for_disorder() {
  if (!depends_on_order(bound_.root)) return;
  for (auto& [name, stream] : bound_.catalogue->streams) cql::allow_for_disorder(stream);
}

PlannedQuery::Plan PlannedQuery::choose(const Statistics& measured, const Slots& slots,
                                        const std::vector<std::size_t>& numbers) const {
  if (numbers.size() > std::max<std::size_t>(1, fragments_.size()) ||
      (fragments_.empty() && !numbers.empty() && numbers[0] != 1)) {
    throw UsageError("the query has no such plan", "EXPLAIN lists them.");
  }
  Plan plan(fragments_.size());
  for (std::size_t index = 0; index < plan.size(); ++index) {
    const std::vector<CostedSplit> splits = costed_splits(fragments_[index], measured);
    if (index < numbers.size() && (numbers[index] < 1 || numbers[index] > splits.size())) {
      throw UsageError(fmt::format("{} has the plans 1 to {}", fragments_[index].scan->name, splits.size()),
                       "EXPLAIN lists them.");
    }
    adopt((index < numbers.size() ? splits[numbers[index] - 1] : cheapest(splits)).split, fragments_[index],
          plan[index], slots);
  }
  return plan;
}

std::string PlannedQuery::improve(Plan& plan, const Statistics& measured, const Slots& slots) const {
  double before = 0;
  double after = 0;
  for (std::size_t index = 0; index < plan.size(); ++index) {
    const std::vector<CostedSplit> splits = costed_splits(fragments_[index], measured);
    const auto current = std::ranges::find(splits, plan[index].split, &CostedSplit::split);
    if (current == splits.end()) continue;
    const bool is_worth_it = cheapest(splits).microwatts < (1 - kLeastSaving) * current->microwatts;
    before += current->microwatts;
    after += (is_worth_it ? cheapest(splits) : *current).microwatts;
    if (is_worth_it) adopt(cheapest(splits).split, fragments_[index], plan[index], slots);
  }
  return after < before ? fmt::format("{}: {:.0f} µW in place of {:.0f}", summary(plan), after, before) : "";
}

void PlannedQuery::check(const Plan& plan) const {
  bool fits = plan.size() == fragments_.size();
  for (std::size_t index = 0; fits && index < plan.size(); ++index) {
    const std::vector<CostedSplit> splits = costed_splits(fragments_[index], {});
    fits = std::ranges::find(splits, plan[index].split, &CostedSplit::split) != splits.end() &&
           std::ranges::all_of(plan[index].inlets,
                               [&](const Inlet& inlet) { return inlet.on_sensors <= fragments_[index].chain.size(); });
  }
  if (!fits) throw UsageError("the stored plan is not one of its query");
}

Batch PlannedQuery::explain(const Statistics& measured) const {
  BatchBuilder rows(Schema({{"stream"},
                            {"plan", Type::kInt},
                            {"chosen", Type::kBool},
                            {"power_uw", Type::kDouble},
                            {"battery_days", Type::kDouble},
                            {"sensors"},
                            {"leaders"},
                            {"centre"},
                            {"selectivities"}}));
  Names all;
  add_names(bound_.root, all);
  if (fragments_.empty()) rows.add({{}, std::int64_t{1}, true, {}, {}, {}, {}, joined(all), {}});
  for (const Fragment& fragment : fragments_) {
    Names shares;
    const std::vector<Selectivity> selectivities = selectivities_of(fragment, measured);
    for (std::size_t step = 0; step < selectivities.size(); ++step) {
      const auto& [share, source] = selectivities[step];
      if (!source.empty()) shares.push_back(fmt::format("{} {:.3g} ({})", fragment.chain[step]->name, share, source));
    }
    const std::vector<CostedSplit> splits = costed_splits(fragment, measured);
    for (const CostedSplit& costed : splits) {
      const Places places(fragment, costed.split);
      Names centre = all;
      std::erase_if(centre, [&](const std::string& name) {
        return contains(places.sensors, name) || (contains(places.leaders, name) && name != places.leaders.back());
      });
      rows.add({fragment.scan->name, std::int64_t{1 + (&costed - splits.data())}, &costed == &cheapest(splits),
                rounded(costed.microwatts, 100), rounded(costed.battery_days, 1), joined(places.sensors),
                joined(places.leaders), joined(centre), joined(shares, "; ")});
    }
  }
  return rows.finish();
}

std::string PlannedQuery::summary(const Plan& plan) const {
  Names parts;
  for (std::size_t index = 0; index < plan.size(); ++index) {
    const Places places(fragments_[index], plan[index].split);
    if (!places.sensors.empty()) parts.push_back(joined(places.sensors, ", ") + " on the sensors");
    if (!places.leaders.empty()) parts.push_back(joined(places.leaders, ", ") + " on the leaders");
  }
  return parts.empty() ? "all at the centre" : joined(parts, "; ");
}

PlannedQuery::Slots first_slots() {
  return [next = std::uint32_t{0}]() mutable { return next++; };
}

}  // namespace bennu::planner

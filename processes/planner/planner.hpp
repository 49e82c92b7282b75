#pragma once

#include <functional>
#include <string>
#include <vector>

#include "processes/planner/energy.hpp"

namespace bennu::planner {

constexpr std::string_view kResultBox = "result";

// What takes a query's rows.
struct Delivery {
  std::string type = "print";
  Settings with;
  std::string node;  // Empty for any.

  void serialize(auto& archive, unsigned /*version*/) { archive(type, with, node); }
};

// Where a selectivity shows: in the rows that go into these boxes and come out.
struct Gauge {
  std::uint64_t signature = 0;
  Names boxes;
  bool counts_probes = false;
};

// A query with all its plans. A plan is an Allocation for each of its fragments.
class PlannedQuery {
 public:
  using Plan = std::vector<Allocation>;
  using Slots = std::function<std::uint32_t()>;  // Gives one that is free.

  // Throws a UsageError. The registry must outlive it.
  PlannedQuery(cql::BoundQuery bound, const Registry& registry);
  PlannedQuery(const PlannedQuery&) = delete;
  PlannedQuery& operator=(const PlannedQuery&) = delete;

  const cql::Catalogue& catalogue() const { return *bound_.catalogue; }
  const Step& root() const { return bound_.root; }
  const std::optional<Names>& shown() const { return bound_.shown; }
  const std::vector<Fragment>& fragments() const { return fragments_; }

  // If the order of its rows matters, reads its files once, so that none of their rows will be late.
  void allow_for_disorder();

  // The cheapest, but for the fragments that `numbers` gives a plan's number for, as in `explain`.
  Plan choose(const Statistics& measured, const Slots& slots, const std::vector<std::size_t>& numbers = {}) const;
  // Changes a plan if another saves enough, and says how. Empty if it stays.
  std::string improve(Plan& plan, const Statistics& measured, const Slots& slots) const;
  // Throws a UsageError unless it is a plan of this query.
  void check(const Plan& plan) const;

  // A row for each split of each fragment.
  Batch explain(const Statistics& measured) const;
  // As in "bursts on the sensors; regions on the leaders".
  std::string summary(const Plan& plan) const;

  std::string process_text(const Plan& plan, const std::string& name, const Delivery& delivery) const;
  std::vector<Gauge> gauges(const Plan& plan) const;

 private:
  void name_steps(Step& step, std::map<const cql::Stream*, std::string>& sources, cql::ColumnSet& taken);
  // Returns the fragment whose chain ends at the step, if there is one.
  std::optional<std::size_t> find_fragments(const Step& step);

  cql::BoundQuery bound_;
  const Registry* registry_;
  std::vector<Fragment> fragments_;
};

// For a query that runs alone.
PlannedQuery::Slots first_slots();

}  // namespace bennu::planner

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/units.hpp"
#include "lab/sim/simulation.hpp"
#include "rig.hpp"
#include "tests/support/files.hpp"

// The example regions.cql on 100 simulated layers. What they do is added up here without the planner's help: with the
// paper's figures, each node's own rows, and its own hops on the grid.
namespace bennu::test {
namespace {

constexpr double kSeconds = 1000 * 30;

struct Spot {
  std::int64_t column = 0;  // The base is at 0, 0, and a hop reaches the eight spots around.
  std::int64_t row = 0;

  static Spot of(std::int64_t sensor) { return {((sensor - 1) % 10) + 1, ((sensor - 1) / 10) + 1}; }
  Spot leader() const { return {column <= 5 ? 3 : 8, row <= 5 ? 3 : 8}; }
  double hops_to(Spot other) const {
    return static_cast<double>(std::max(std::abs(column - other.column), std::abs(row - other.row)));
  }
};

double sending(double values, double hops) {
  return hops == 0 ? 0 : (hops * (240.19 + (((4 * values) - 1) * (252.93 - 240.19) / 9))) + ((hops - 1) * 0.416);
}

struct Spent {
  double work = 0;  // Both in µW.
  double radio = 0;
  Names rows;

  double all() const { return work + radio; }
};

Spent add_up(const ProcessStatus& status, const planner::Fragment& fragment, planner::Split split) {
  const std::string last =
      split.on_sensors == 0 ? "net_stream-sample" : fragment.chain[split.on_sensors - 1]->name + "-on-sensors";
  const auto values = [&](std::size_t steps) { return static_cast<double>(fragment.after(steps).columns->size()); };
  Spent spent;
  for (const InstanceStatus& instance : status.instances) {
    if (!instance.node.starts_with("sensor")) continue;
    const Spot spot = Spot::of(parse_integer(instance.node.substr(6)));
    const auto in = static_cast<double>(instance.vitals.rows.in);
    const auto out = static_cast<double>(instance.vitals.rows.out);
    if (instance.op == "net_stream") spent.work += out * (0.416 + 270.92);
    if (instance.op.starts_with("bursts-")) spent.work += in * ((12 * 0.010) + (8 * 0.08) + 0.140);
    if (instance.op == last)
      spent.radio += out * sending(values(split.on_sensors), spot.hops_to(split.uses_leaders ? spot.leader() : Spot()));
    if (!instance.op.starts_with("regions-at-") || out == 0) continue;
    spent.work += in * 16 * 0.010;
    spent.radio += out * sending(values(fragment.chain.size()) + (in / out), spot.hops_to({}));
  }
  return {spent.work / kSeconds, spent.radio / kSeconds};
}

class CaseStudy : public testing::Test {
 protected:
  static std::unique_ptr<planner::PlannedQuery> query_for(double share) {
    const std::string examples = source_path("processes/examples/queries");
    return planned(read_file(examples + "/regions.cql") +
                       fmt::format("SET SELECTIVITY bursts = {}; SELECT * FROM hot_regions", share),
                   examples);
  }

  Spent simulated(const planner::PlannedQuery& query, planner::Split split, double share) const {
    folder_.write("regions.yaml", query.process_text({{split}}, "regions", {.with = {{"format", "csv"}}}));
    const std::string scenario = fmt::format(
        "bennu: 1\nprocess: regions.yaml\nnodes:\n  base: {{tags: [server]}}\n  sensor: {{count: 100, tags: [sensor], "
        "bursts: {}}}\n",
        share);
    Names rows;
    const SimulationResult result =
        simulate(load_scenario(folder_.write("s.yaml", scenario), {}, query_types()), query_types(),
                 {.on_print = [&](const PrintedLine& line) { rows.push_back(line.text); }});
    EXPECT_TRUE(result.passed) << result.violation;
    Spent spent = add_up(result.status, query.fragments().front(), split);
    spent.rows = std::move(rows);
    return spent;
  }

 private:
  TempFolder folder_;
};

TEST_F(CaseStudy, TheChosenPlanFollowsTheBurstsAndItsPowerIsAsPredicted) {
  std::set<std::string> chosen_plans;
  for (const double share : {0.01, 0.1, 0.3}) {
    const auto query = query_for(share);
    const planner::Split chosen = query->choose({}, planner::first_slots()).front().split;
    chosen_plans.insert(query->summary({{chosen}}));
    std::vector<Spent> all;
    double of_chosen = 0;
    for (const planner::CostedSplit& plan : planner::costed_splits(query->fragments().front(), {})) {
      // The paper's: nothing in the network, all that sensors can do alone, and all with the leaders.
      if (plan.split != planner::Split() && plan.split.on_sensors < query->fragments().front().chain.size()) continue;
      const Spent& spent = all.emplace_back(simulated(*query, plan.split, share));
      fmt::print("bursts {:<4} predicted {:6.0f} µW, simulated {:6.0f} µW ({:5.0f} of it radio), {:+5.1f} % {} {}\n",
                 share, plan.microwatts, spent.all(), spent.radio, 100 * ((plan.microwatts / spent.all()) - 1),
                 plan.split == chosen ? '*' : ' ', query->summary({{plan.split}}));
      EXPECT_NEAR(plan.microwatts, spent.all(), 0.15 * spent.all());
      EXPECT_NEAR(plan.microwatts - spent.work, spent.radio, 0.15 * spent.radio) << "of the radio alone";
      EXPECT_TRUE(spent.rows == all.front().rows && spent.rows.size() > 500) << "every plan finds the same regions";
      if (plan.split == chosen) of_chosen = spent.all();
    }
    EXPECT_EQ(of_chosen, std::ranges::min(all, {}, &Spent::all).all()) << "the chosen plan is the cheapest";
  }
  EXPECT_EQ(chosen_plans, (std::set<std::string>{"bursts, columns on the sensors",
                                                 "bursts, columns on the sensors; regions on the leaders"}));
}

// 8 hops of 12 bytes for each sample of a temperature, every 10 s.
TEST(Energy, FollowsThePapersFirstModel) {
  const auto query = planned(
      "CREATE STREAM n (temp double, hum double) NETWORK SAMPLING 10 SECONDS WITH (sensors => 50, hops => 8) FROM UDP "
      "7000;"
      "SET SELECTIVITY filter = 0.25; SELECT id, temp FROM n WHERE temp > 30",
      "");
  const std::vector<planner::CostedSplit> plans = planner::costed_splits(query->fragments().front(), {});
  ASSERT_EQ(plans.size(), 2U);
  EXPECT_NEAR(plans[0].microwatts, 50 * 0.1 * (0.416 + 270.92 + sending(3, 8)), 1e-6);
  EXPECT_NEAR(plans[1].microwatts, 50 * 0.1 * (0.416 + 270.92 + 0.010 + (0.25 * sending(3, 8))), 1e-6);
  EXPECT_NEAR(plans[1].battery_days, 27'000 / (plans[1].microwatts / 50e6) / 86'400, 1e-6);
  const planner::Statistics measured = {{query->fragments().front().signature(0), 1}};
  EXPECT_EQ(query->summary(query->choose(measured, planner::first_slots())), "all at the centre");
}

}  // namespace
}  // namespace bennu::test

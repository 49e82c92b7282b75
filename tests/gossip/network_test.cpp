#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <fstream>
#include <sstream>

#include "base/event.hpp"
#include "lab/sweep/findings.hpp"
#include "operators/builtin/builtin.hpp"
#include "tests/site/site.hpp"
#include "tests/support/files.hpp"

// The example, on simulated and on real layers.
namespace bennu::test {
namespace {

using testing::HasSubstr;

const Registry& registry() {
  static const Registry kRegistry = builtin_operators();
  return kRegistry;
}

std::string example(const std::string& name) { return source_path("processes/examples/gossip/" + name); }

std::vector<std::vector<double>> numbers_below_header(const std::string& csv) {
  std::vector<std::vector<double>> rows;
  std::istringstream lines(csv.substr(csv.find('\n') + 1));
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    std::istringstream fields(line);
    rows.emplace_back();
    for (std::string field; std::getline(fields, field, ',');)
      rows.back().push_back(std::strtod(field.c_str(), nullptr));
  }
  return rows;
}

// Every node's reports, and what it says is missing.
struct Played {
  Played(const std::string& name, const NamedTexts& settings) {
    Overrides overrides{{"out", {.value = folder.path("estimates.csv")}}};
    for (const auto& [key, value] : settings) overrides[key] = {.value = value};
    Scenario scenario = load_scenario(example(name), overrides, registry());
    Plan& plan = scenario.plan;
    const OperatorIndex dias = plan.find("dias").value();
    const auto probe = static_cast<OperatorIndex>(plan.operators.size());
    plan.operators.push_back({.name = "probe",
                              .type = "filter",
                              .with = {{"where", "false"}},
                              .placement = plan.operators[dias].placement,
                              .reliability = plan.operators[dias].reliability});
    for (const char* port : {"out", "missing"})
      plan.edges.push_back(
          {.from = dias, .from_port = port, .to = probe, .to_port = "in", .linking = Linking::kSameNode});
    const auto keep = [&](EdgeIndex edge, std::uint32_t node, const Batch& rows) {
      if (plan.edges[edge].to == probe) (plan.edges[edge].from_port == "out" ? reports : missing)[node].push_back(rows);
    };
    const SimulationResult result = simulate(scenario, registry(), {.on_rows = keep});
    EXPECT_TRUE(result.passed) << result.violation;
  }

  double at(std::uint32_t node, std::size_t interval, const char* column) const {
    return Event(reports.at(node).at(interval), 0).number(column).value();
  }
  // Of the first so many nodes.
  double sum_of_states(std::uint32_t nodes, std::size_t interval) const {
    double sum = 0;
    for (std::uint32_t node = 0; node < nodes; ++node) sum += at(node, interval, "own");
    return sum;
  }

  TempFolder folder;
  std::map<std::uint32_t, std::vector<Batch>> reports;
  std::map<std::uint32_t, std::vector<Batch>> missing;
};

TEST(Meters, FollowTheSwissHouseholdsThroughTheirDay) {
  const auto data = shared_data("meters/swiss_15min_w44.csv");
  if (!data) GTEST_SKIP() << "the public data sets are absent";
  constexpr std::size_t kNodes = 30;
  const Played played("meters.scenario.yaml", {{"data", *data}, {"nodes", std::to_string(kNodes)}, {"warm_up", "20m"}});
  const auto households = numbers_below_header(read_file(*data));
  const auto estimates = numbers_below_header(read_file(played.folder.path("estimates.csv")));
  ASSERT_EQ(estimates.size(), 48U);
  double error = 0;
  for (std::size_t interval = 0; interval < 48; ++interval) {
    double sum = 0;
    for (std::size_t node = 0; node < kNodes; ++node)
      sum += households[node][1 + 2 * interval] + households[node][2 + 2 * interval];
    EXPECT_EQ(estimates[interval][1], static_cast<double>(interval));
    error += std::abs(estimates[interval][2] / (sum / kNodes) - 1) / 48;
  }
  EXPECT_LT(error, 0.05);
}

TEST(Meters, UnchangingStatesGiveExactAggregatesAndThenNoSessions) {
  const Played played("meters.scenario.yaml",
                      {{"nodes", "60"}, {"intervals", "4"}, {"send_factor", "4"}, {"warm_up", "0s"}});
  for (std::uint32_t node = 0; node < 60; ++node) {
    ASSERT_EQ(played.reports.at(node).size(), 4U);
    EXPECT_EQ(played.at(node, 0, "sessions") + played.at(node, 1, "sessions"), 59);
    EXPECT_EQ(played.at(node, 1, "sum"), played.sum_of_states(60, 1));
    EXPECT_EQ(played.at(node, 2, "sessions") + played.at(node, 3, "sessions"), 0);
  }
}

TEST(Meters, SurvivorsOfCrashesAndLossRecoverAndCountTheRestartedOnce) {
  const Played played("churn.scenario.yaml",
                      {{"intervals", "8"}, {"warm_up", "20m"}, {"kill_at", "55m"}, {"back_at", "170m"}});
  for (std::uint32_t node = 0; node < 96; ++node) {
    EXPECT_GT(played.at(node, 0, "count"), 110);
    EXPECT_EQ(played.at(node, 3, "missing"), 24);
    EXPECT_NEAR(played.at(node, 3, "sum") / played.sum_of_states(96, 3), 1, 0.01);
    EXPECT_NEAR(played.at(node, 3, "average") / (played.sum_of_states(96, 3) / 96), 1, 0.01);
    EXPECT_EQ(played.at(node, 7, "count"), 120);
  }
  std::map<Value, std::vector<Value>> told;
  for (const Batch& rows : played.missing.at(0)) {
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      told[Event(rows, row).get("sensorNode")].push_back(Event(rows, row).get("sensorStatus"));
    }
  }
  EXPECT_EQ(told.size(), 24U);
  EXPECT_THAT(told["unlucky7:7400"], testing::ElementsAre(Value("unavailable"), Value("back")));
}

TEST(Meters, TenRealLayersConvergeWithTheCoreStopped) {
  std::vector<ScenarioNode> nodes;
  Names names;
  for (int number = 1; number <= 11; ++number) {
    nodes.push_back({.name = names.emplace_back(fmt::format("home{}", number)), .tags = {"home"}});
  }
  names.pop_back();
  Site site(nodes);
  site.join(names);
  // Each home's state is what the test appends to its file, so nothing can converge before the core is gone.
  for (const ScenarioNode& node : nodes) site.folder().write(node.name + ".csv", "timestamp,kwh\n");
  const Names deploy{"deploy", site.folder().write("ten.yaml", R"yaml(
bennu: 1
params: {folder: ., view: 40}
reliability: {checkpoint_every: 200ms}
operators:
  meter: {type: file.follow, each: home, with: {path: "${folder}/${node}.csv"}}
  dias: {type: gossip.aggregate, each: home, from: meter, with: {of: kwh, interval: 400ms, epochs: 1, view: "${view}"}}
  sums: {type: map, each: home, from: dias, with: {keep: [sum, count]}}
  report: {type: file.write, each: home, from: sums, with: {path: "${folder}/${node}.out.csv"}}
)yaml"),
                     "--set", "folder=" + site.folder().path("")};
  site.must(deploy);
  site.cluster().apply(FaultKind::kKill, {std::string(kCoreName)});
  const auto read = [&](std::size_t home) {
    std::ofstream(site.folder().path(nodes[home].name + ".csv"), std::ios::app)
        << "2024-03-01," << (1U << home) << "\n";
  };
  const auto await_all = [&](const std::string& ending) {
    site.await("all report " + ending, [&] {
      return std::ranges::all_of(names, [&](const std::string& name) {
        return read_file(site.folder().path(name + ".out.csv")).ends_with(ending);
      });
    });
  };
  for (std::size_t home = 0; home < 10; ++home) read(home);
  await_all("1023,10\n");

  site.cluster().apply(FaultKind::kKill, {names.back()});
  names.pop_back();
  await_all("511,9\n");
  site.cluster().apply(FaultKind::kRestart, {names.emplace_back("home10")});
  await_all("1023,10\n");

  // Only joining and updating take the core.
  site.join({names.emplace_back("home11")});
  Names update = deploy;
  update.insert(update.end(), {"--set", "view=8"});
  site.must(update);
  read(10);
  await_all("2047,11\n");
}

TEST(Tree, LearnsStepsAndIgnoresNoise) {
  std::vector<sweep::Sample> steps;
  std::vector<sweep::Sample> noise;
  Random random(2);
  for (int step = 0; step <= 1000; ++step) {
    const std::int64_t label = step <= 360 ? 16 : (step <= 700 ? 4 : 1);
    steps.push_back({step / 1000.0, step % 50 == 25 ? 8 : label});
    noise.push_back({step / 1000.0, static_cast<std::int64_t>(random.below(2))});
  }
  const sweep::Tree tree = grow_tree(steps);
  for (const auto& [alpha, label] : std::map<double, int>{{0.025, 16}, {0.36, 16}, {0.361, 4}, {0.7, 4}, {0.701, 1}}) {
    EXPECT_EQ(tree.decide(alpha), label) << alpha;
  }
  EXPECT_NEAR(cross_validate(steps, 10), 0.98, 0.005);
  EXPECT_THAT(grow_tree(noise).branches, testing::IsEmpty());
  EXPECT_LT(cross_validate(noise, 10), 0.6);
}

TEST(Tree, WeighsTheDiasErrorByOneMinusAlpha) {
  // They cost the same where 0.01 α + 0.04 (1 − α) = 0.1 α + 0.01 (1 − α), at 0.25.
  const std::vector<sweep::Trial> trials{{1, {{{.summarisation = 0.01, .dias = 0.04}}}},
                                         {8, {{{.summarisation = 0.1, .dias = 0.01}}}}};
  const sweep::Tree tree = grow_tree(best_factors(trials, 0, &sweep::Errors::summarisation));
  EXPECT_EQ(tree.decide(0.248), 8);
  EXPECT_EQ(tree.decide(0.251), 1);
}

TEST(Sweep, TradesMessagesAndDiasErrorForSummarisationError) {
  const ScratchFolder folder;
  const Ended ended =
      Invocation(folder, {"sweep", example("meters.scenario.yaml"), "--out", folder.path("sweep"), "--factors", "8,1",
                          "--set", "nodes=20", "--set", "intervals=24", "--set", "sessions=2", "--set", "warm_up=10m"})
          .finish();
  ASSERT_EQ(ended.status, 0) << ended.err;
  EXPECT_THAT(ended.out, HasSubstr("at alpha 0.5"));
  const auto rows = numbers_below_header(read_file(folder.path("sweep/errors.csv")));
  ASSERT_EQ(rows.size(), 6U);
  enum : std::uint8_t { kFactor = 1, kSummarisation, kDias, kOverall, kMessages };
  EXPECT_EQ(rows[1][kFactor], 8);
  EXPECT_GT(rows[1][kSummarisation], rows[0][kSummarisation]);
  EXPECT_LT(rows[1][kDias], rows[0][kDias]);
  EXPECT_LT(rows[1][kMessages], rows[0][kMessages]);
  EXPECT_THAT(read_file(folder.path("sweep/trees.txt")), HasSubstr("alpha <= "));
  EXPECT_THAT(read_file(folder.path("sweep/errors.svg")), HasSubstr("<polyline"));

  const Ended other =
      Invocation(folder, {"sweep", source_path("processes/examples/health.scenario.yaml"), "--out", "."}).finish();
  EXPECT_EQ(other.status, 2);
  EXPECT_THAT(other.err, HasSubstr("must have one gossip.summarise"));
}

}  // namespace
}  // namespace bennu::test

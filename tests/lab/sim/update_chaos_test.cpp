#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/units.hpp"
#include "lab/sim/chaos.hpp"
#include "tests/rig/test_operators.hpp"
#include "tests/rig/topologies.hpp"

namespace bennu::test {
namespace {

// A running sum and a window over the same keyed rows. Whatever else a version has changes neither's result.
Plan any_version(Random& random) {
  const auto pick = [&](const Names& choices) { return choices[random.below(choices.size())]; };
  const auto placement = [&] {
    return pick({"parallelism: 1", "parallelism: 2", "parallelism: 3", "parallelism: 5", "pin: a", "needs: [worker]"});
  };
  std::string yaml = fmt::format(
      "reliability: {{failure_timeout: 400ms, checkpoint_every: {}, backups: {}, when_lost: wait}}\noperators:\n"
      "  in: {{type: generate, pin: sensor, with: {{rate: {}}}}}\n"
      "  keyed: {{type: map, from: in, {}, with: {{set: {{key: i % 7, noise: {}}}}}}}\n",
      pick({"100ms", "100ms", "1s"}), pick({"1", "1", "1", "2"}), pick({"40", "80"}),
      pick({"pin: sensor", "prefer: b"}), random.below(3));
  std::string last = "keyed";
  for (const char* name : {"one", "two"}) {
    if (random.chance(0.5)) continue;
    yaml += fmt::format(
        "  {}: {{type: {}, from: {}}}\n", name,
        pick({"filter, with: {where: i >= 0}", "filter, with: {where: i > -1}", "map, with: {set: {noise: 9}}"}),
        std::exchange(last, name));
  }
  yaml += fmt::format(
      "  sums: {{type: accumulate, from: {}, {}, with: {{by: key, max_keys: {}, compute: {{total: \"sum(i)\"}}}}}}\n"
      "  plain: {{type: map, from: sums, parallelism: {}, with: {{keep: [i, total]}}}}\n"
      "  totals: {{type: print, from: plain, pin: screen, with: {{format: csv}}}}\n"
      "  spans: {{type: window, from: {}, {}, with: {{size: 21ms, by: key, compute: {{s: \"sum(i)\"}}}}}}\n"
      "  windows: {{type: print, from: spans, pin: screen, with: {{format: csv}}}}\n",
      last, placement(), 100 + random.below(2), 1 + random.below(2), pick({last, "keyed"}), placement());
  if (random.chance(0.5)) yaml += "  side: {type: print, from: " + pick({"in", "sums", "spans"}) + ", pin: b}\n";
  Plan plan = plan_of(yaml);
  shrink_buffers(plan, random);
  return plan;
}

std::map<std::string, std::multiset<std::string>> expected_for(std::uint64_t rows) {
  std::map<std::string, std::multiset<std::string>> lines;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> windows;
  const auto time = [](std::uint64_t i) { return format_timestamp(Timestamp(1ms * i)); };
  for (std::uint64_t i = 0; i < rows; ++i) {
    lines["totals"].insert(fmt::format("{},{},{}", time(i), i, (i / 7 + 1) * (i % 7 + i) / 2));
    windows[{i - i % 21, i % 7}] += i;
  }
  for (const auto& [window, sum] : windows)
    lines["windows"].insert(fmt::format("{},{},{}", time(window.first), window.second, sum));
  return lines;
}

// Returns the number of faults.
std::uint64_t expect_exact_output(std::uint64_t seed, bool tells_all) {
  Random random(seed);
  Scenario scenario{.plan = any_version(random)};
  scenario.nodes = {{"a", {"worker"}}, {"b", {"worker"}}, {"c", {"worker"}}, {"screen"}, {"sensor"}};
  SimulationOptions options{.seed = seed, .chaos = true};
  std::string log;
  for (Plan before = scenario.plan; options.updates.size() < 4; before = options.updates.back().plan) {
    options.updates.push_back(revision_to(any_version(random), test_registry()));
    for (const std::string& line : describe_changes(before, options.updates.back().plan)) {
      log += fmt::format("update {}: {}\n", options.updates.size(), line);
    }
  }
  std::map<std::string, std::map<std::uint64_t, std::string>> printed;
  options.on_print = [&](const PrintedLine& line) {
    if (line.row && line.op != "side") printed[line.op].try_emplace(*line.row, line.text);
  };
  options.on_log = [&](Duration at, const std::string& node, const std::string& text) {
    log += fmt::format("{:6} {}: {}\n", at / 1ms, node, text);
  };
  const SimulationResult result = simulate(scenario, test_registry(), options);

  std::string fault = result.violation;
  if (result.passed) {
    std::map<std::string, std::multiset<std::string>> seen;
    for (const auto& [sink, lines] : printed) {
      for (const auto& [row, text] : lines) seen[sink].insert(text);
    }
    if (seen != expected_for(result.status.instances.front().vitals.rows.out)) fault = "the output is not exact";
  }
  EXPECT_EQ(fault, "") << "BENNU_SEEDS=" << seed << ".." << seed << "\n" << (tells_all ? log : "");
  return result.faults;
}

void for_chosen_seeds(const std::function<std::uint64_t(std::uint64_t seed, bool is_alone)>& play) {
  const auto [first, last] = chosen_seeds("1..40");
  std::uint64_t faults = 0;
  for (std::uint64_t seed = first; seed <= last; ++seed) faults += play(seed, first == last);
  fmt::print("{} seeds, {} faults\n", last - first + 1, faults);
  EXPECT_GT(faults, last - first);
}

TEST(UpdateChaos, FourRandomUpdatesUnderFaultsLeaveTheOutputExact) { for_chosen_seeds(expect_exact_output); }

// The simulator's own checks account for every row. An endless source keeps the process from ending before its updates.
TEST(UpdateChaos, MarksPassThroughCyclesGroupsAndTimersWhileASinkComesAndGoes) {
  for_chosen_seeds([](std::uint64_t seed, bool /*is_alone*/) {
    Topology topology = make_topology(seed);
    const std::string yaml = topology.yaml +
                             "  endless: {type: generate, pin: w0, with: {rate: 5}}\n"
                             "  idle: {type: print, from: endless, pin: w0}\n";
    Names senders;
    for (const PlannedOperator& op : topology.scenario.plan.operators) {
      if (!op.is_sink()) senders.push_back(op.name);
    }
    topology.scenario.plan = plan_of(yaml);
    const Plan tapped = plan_of(yaml + "  tap: {type: print, from: " + senders[seed % senders.size()] + "}\n");
    const SimulationResult result = simulate(
        topology.scenario, test_registry(),
        {.seed = seed,
         .chaos = true,
         .updates = {revision_to(tapped, test_registry()), revision_to(topology.scenario.plan, test_registry())}});
    EXPECT_EQ(result.violation, "") << "BENNU_SEEDS=" << seed << ".." << seed;
    return result.faults;
  });
}

TEST(UpdateChaos, AHurriedCheckpointWaitsForItsCommitWithoutSpinning) { expect_exact_output(287, true); }
TEST(UpdateChaos, AnHeirWhoseOutputIsFullStillTakesItsState) { expect_exact_output(83, true); }

}  // namespace
}  // namespace bennu::test

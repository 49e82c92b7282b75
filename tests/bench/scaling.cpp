#include <fmt/format.h>

#include "readings.hpp"
#include "workloads.hpp"

namespace bennu::bench {
namespace {

void check_totals(const ScratchFolder& folder, std::int64_t rows, std::int64_t total) {
  const std::string right = fmt::format("1970-01-01T00:00:00Z,{},{}", rows, total);
  const Names lines = LineFollower(folder.path("totals.csv")).take();
  if (lines.size() != 2 || lines.back() != right) throw Error("the totals are not " + right);
}

Cost cost_of_chain(std::int64_t maps, std::int64_t rows) {
  const ScratchFolder folder;
  std::string text = fmt::format(
      "bennu: 1\nname: chain\noperators:\n  step0: {{type: generate, with: {{count: {}, step: 1us}}}}\n", rows);
  for (std::int64_t step = 1; step <= maps; ++step) {
    text += fmt::format("  step{}: {{type: map, from: step{}, with: {{set: {{i: i + 1}}}}}}\n", step, step - 1);
  }
  text += fmt::format(
      "  totals: {{type: window, from: step{}, with: {{size: 1d, compute: {{n: count(*), total: sum(i)}}}}}}\n"
      "  report: {{type: file.write, from: totals, with: {{path: totals.csv}}}}\n",
      maps);
  const Cost cost = cost_of(folder, {"run", folder.write("chain.yaml", text), "--state", "state"});
  check_totals(folder, rows, rows * (rows - 1) / 2 + rows * maps);
  return cost;
}

// The memory is that of the core and all layers.
Cost cost_of_nodes(std::int64_t count, std::int64_t thousands_of_rows) {
  std::vector<ScenarioNode> nodes;
  nodes.reserve(static_cast<std::size_t>(count));
  Names names;
  for (std::int64_t index = 0; index < count; ++index) {
    nodes.push_back({names.emplace_back(fmt::format("node-{}", index)), {"worker"}});
  }
  test::Site site(nodes);
  site.join(names);
  const std::int64_t rows = thousands_of_rows * 1000;
  Cost cost{seconds_to_finish(site, "scaling",
                              {"deploy", process_file("scaling"), fmt::format("--set=rows={}", rows),
                               "--set=out=" + site.folder().path("totals.csv")})};
  names.emplace_back(kCoreName);
  for (const std::string& name : names) cost.peak_memory += memory_of(*site.cluster().child(name), "VmHWM");
  check_totals(site.folder(), count * rows, count * thousands_of_rows * (999 * 1000 / 2));
  return cost;
}

void compare(const Options& options, const char* what, std::int64_t few, const std::function<Cost(std::int64_t)>& run) {
  const auto typical = [&](std::int64_t size) {
    std::vector<double> peaks;
    const std::vector<double> times = repeat(options.runs, [&] {
      const Cost cost = run(size);
      peaks.push_back(cost.peak_memory);
      return cost.seconds;
    });
    return Cost{median(times), median(peaks)};
  };
  const Cost small = typical(few);
  const Cost large = typical(10 * few);
  fmt::print("  {} to {} {}: {:.2f} to {:.2f} s, {:.1f} times; {:.0f} to {:.0f} MiB, {:.1f} times\n", few, 10 * few,
             what, small.seconds, large.seconds, large.seconds / small.seconds, small.peak_memory, large.peak_memory,
             large.peak_memory / small.peak_memory);
}

}  // namespace

void scaling(const Options& options) {
  fmt::print("scaling: time and peak memory for ten times the work, with protection\n");
  const std::int64_t tenth = std::max<std::int64_t>(options.rows / 10, 1);
  compare(options, "rows", tenth, [](std::int64_t rows) { return Readings({.rows = rows}).run(true); });
  compare(options, "text keys, in the same rows", 100'000, [&](std::int64_t keys) {
    return Readings({.rows = tenth, .sensors = keys, .step = 1us, .text_keys = true}).run(true);
  });
  compare(options, "operators in a chain", 10, [&](std::int64_t maps) { return cost_of_chain(maps, tenth); });
  compare(options, "nodes", 3, [&](std::int64_t nodes) { return cost_of_nodes(nodes, tenth / 1000 + 1); });
}

}  // namespace bennu::bench

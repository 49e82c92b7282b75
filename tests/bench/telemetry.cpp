#include <fmt/format.h>

#include "base/text.hpp"
#include "readings.hpp"
#include "workloads.hpp"

namespace bennu::bench {
namespace {

// The same work as one loop on one core, with every constant known to the compiler, and no text to write.
double rate_of_fused_loop(const Readings& readings, std::int64_t rows) {
  constexpr std::size_t kSensors = 1000;
  constexpr std::int64_t kRowsPerWindow = 100'000;
  std::vector<Readings::Cell> cells(readings.answer().size());
  const auto start = Steady::now();
  Readings::Cell* window = cells.data();
  for (std::int64_t first = 0; first < rows; first += kRowsPerWindow, window += kSensors) {
    const std::int64_t end = std::min(first + kRowsPerWindow, rows);
    for (std::int64_t i = first; i < end; ++i) {
      const double value = value_of_row(i);
      if (value > 10) window[static_cast<std::size_t>(i) % kSensors].add(value * 1.8 + 32);
    }
  }
  const double seconds = seconds_since(start);
  if (cells != readings.answer()) throw Error("the fused loop is wrong");
  return readings.rate_in(seconds);
}

// What becomes of the windows, and the speeds with that.
struct Ending {
  const char* label;
  Cost (Readings::*run)(bool protect) const;
  std::vector<double> with_state;
  std::vector<double> without;
  std::vector<double> peaks;

  void measure(const Readings& readings) {
    const Cost cost = (readings.*run)(true);
    with_state.push_back(readings.rate_in(cost.seconds));
    peaks.push_back(cost.peak_memory);
    without.push_back(readings.rate_in((readings.*run)(false).seconds));
  }

  void print(double fused, std::optional<double> flink) const {
    fmt::print("  {}\n", label);
    print_rates("  with --state", with_state, flink);
    print_rates("  without", without, std::nullopt);
    fmt::print("    with --state it has {:.0f} % of the loop's speed; protection costs {:.0f} %\n",
               100 * median(with_state) / fused, 100 * (1 - median(with_state) / median(without)));
    fmt::print("    peak memory: {}\n", summary(peaks, "MiB"));
  }
};

double rate_on_two_nodes(const Readings& readings, const std::string& process, bool with_keys) {
  test::Site site({{"first"}, {"second"}});
  if (with_keys) {
    site.use_keys("admin.key");
    site.must({"keys", "create", "--state", "core.state"});
    site.cluster().start({"core"});
    for (const std::string node : {"first", "second"}) {
      const std::string token = site.must({"keys", "invite", node, "--role", "device"});
      site.must({"keys", "enrol", std::string(trim(token)), "--state", node + ".state"});
    }
  }
  site.join({"first", "second"});
  const double seconds = seconds_to_finish(site, "telemetry", readings.call("deploy", site.folder(), process));
  test::Seen seen = site.status();
  if (seen.instances["fahrenheit"].node != "first" || seen.instances["windows"].node != "second") {
    throw Error("the operators did not stay on their nodes");
  }
  readings.check(site.folder());
  return readings.rate_in(seconds);
}

}  // namespace

void telemetry(const Options& options) {
  fmt::print("telemetry: {} rows under `bennu run`\n", options.rows);
  const Readings readings({.rows = options.rows});
  Ending totals{"the windows are summed up, as in Flink's job", &Readings::run_to_totals};
  Ending file{"each window is a line of a CSV file", &Readings::run};
  std::vector<double> fused;
  // In turns, so that a change in the machine's speed meets them all.
  for (std::int64_t run = 0; run < options.runs; ++run) {
    for (Ending* ending : {&totals, &file}) ending->measure(readings);
    fused.push_back(rate_of_fused_loop(readings, options.rows));
  }
  fmt::print("  {}\n", readings.totals());
  print_rates("a hand-fused loop", fused, std::nullopt);
  for (const Ending* ending : {&totals, &file}) ending->print(median(fused), options.flink.one_node);
}

void two_nodes(const Options& options) {
  fmt::print("two-nodes: {} rows of telemetry, with the window on a second layer; each backs the other up\n",
             options.rows);
  const Readings readings({.rows = options.rows});
  const auto measure = [&](const char* label, const char* process, bool with_keys) {
    print_rates(label, repeat(options.runs, [&] { return rate_on_two_nodes(readings, process, with_keys); }),
                options.flink.two_nodes);
  };
  measure("every filtered row crosses TCP", "telemetry", false);
  measure("the same with keys", "telemetry", true);
  measure("partial sums cross", "partial", false);
}

void text_keys(const Options& options) {
  const std::int64_t rows = std::max<std::int64_t>(options.rows / 4, 1);
  fmt::print("text-keys: {} rows of telemetry from a million named sensors, under `bennu run --state`\n", rows);
  const Readings readings({.rows = rows, .sensors = 1'000'000, .step = 1us, .text_keys = true});
  const std::vector<double> rates = repeat(options.runs, [&] { return readings.rate_in(readings.run(true).seconds); });
  fmt::print("  {}\n", readings.totals());
  print_rates("with --state", rates, options.flink.text_keys);
}

}  // namespace bennu::bench

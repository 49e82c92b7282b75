#include <fmt/format.h>

#include <map>
#include <set>

#include "measuring.hpp"
#include "workloads.hpp"

namespace bennu::bench {
namespace {

constexpr std::uint64_t kKeys = 10;
constexpr std::uint64_t kRowsBeforeFault = 2000;
constexpr std::uint64_t kRowsAfterFault = 5000;

// What one sink has printed, and when.
struct Sink {
  std::set<std::string> lines;
  std::uint64_t duplicates = 0;
  Steady::time_point last;
  std::chrono::duration<double, std::milli> longest_gap{};

  void add(const std::string& line, Steady::time_point now) {
    if (!lines.insert(line).second) {
      ++duplicates;
      return;
    }
    if (now - last > longest_gap) longest_gap = now - last;
    last = now;
  }
};

struct Setting {
  const char* label = "";
  bool large = false;
  bool second_spare = false;
};

class Run {
 public:
  Run(FaultKind fault, const Setting& setting) {
    site_.join({"source", "middle", "spare", "sink"});
    if (setting.second_spare) site_.join({"spare-2"});
    site_.must({"deploy", process_file(setting.large ? "failover_large" : "failover")});
    if (setting.large)
      site_.await("the state is full", [&] { return site_.status().instances["quiet"].state == "finished"; });
    take(Steady::now());
    const std::size_t rows_before_fault = untouched.lines.size() + kRowsBeforeFault;
    watch_until(rows_before_fault);
    for (Sink* sink : {&summed, &untouched}) sink->longest_gap = {};
    site_.cluster().apply(fault, {"middle"});
    watch_until(rows_before_fault + kRowsAfterFault);

    site_.must({"stop", "failover"});
    test::Seen seen = site_.status();
    if (!seen.instances["sums"].node.starts_with("spare")) throw Error("the sums did not move to a spare node");
    untouched_restores = seen.instances["numbers"].restores + seen.instances["untouched"].restores;
    check(seen.instances["numbers"].rows_out);
  }

  Sink summed;
  Sink untouched;
  std::uint64_t untouched_restores = 0;

 private:
  void take(Steady::time_point now) {
    for (const PrintedLine& line : site_.cluster().take_printed()) {
      if (line.row) (line.op == "summed" ? summed : untouched).add(line.text, now);
    }
  }

  void watch_until(std::size_t rows) {
    test::eventually(
        "both sinks go on",
        [&] {
          take(Steady::now());
          return summed.lines.size() >= rows && untouched.lines.size() >= rows;
        },
        1ms);
  }

  void check(std::uint64_t rows) {
    take({});  // The wait for the stop is no gap.
    std::set<std::string> numbers;
    std::set<std::string> sums;
    std::map<std::uint64_t, std::uint64_t> totals;
    for (std::uint64_t i = 0; i < rows; ++i) {
      const std::string number = fmt::format("{},{}", format_timestamp(Timestamp(1ms * i)), i);
      numbers.insert(number);
      sums.insert(fmt::format("{},{},{}", number, i % kKeys, totals[i % kKeys] += i));
    }
    if (summed.lines != sums || untouched.lines != numbers) throw Error("failover lost rows, or put out wrong ones");
  }

  test::Site site_{{{"source"}, {"middle", {"worker"}}, {"spare", {"worker"}}, {"spare-2", {"worker"}}, {"sink"}}};
};

void measure(const char* signal, FaultKind fault, const Setting& setting, std::int64_t runs) {
  std::vector<double> gaps;
  std::vector<double> untouched_gaps;
  std::uint64_t duplicates = 0;
  std::uint64_t untouched_duplicates = 0;
  std::uint64_t restores = 0;
  for (std::int64_t i = 0; i < runs; ++i) {
    const Run run(fault, setting);
    gaps.push_back(run.summed.longest_gap.count());
    untouched_gaps.push_back(run.untouched.longest_gap.count());
    duplicates += run.summed.duplicates;
    untouched_duplicates += run.untouched.duplicates;
    restores += run.untouched_restores;
  }
  fmt::print("  {}{}\n", signal, setting.label);
  fmt::print("    behind the failed node: longest gap {}; {} duplicates\n", summary(gaps, "ms"), duplicates);
  fmt::print("    untouched branch: longest gap {}; {} duplicates, {} restores\n", summary(untouched_gaps, "ms"),
             untouched_duplicates, restores);
}

}  // namespace

void failover(const Options& options) {
  fmt::print("failover: 1000 rows/s through a keyed running sum, with a failure_timeout of 2 s\n");
  for (const Setting& setting :
       {Setting{}, Setting{.label = ", with 100 MiB of state", .large = true},
        Setting{.label = ", with 100 MiB and a second spare node", .large = true, .second_spare = true}}) {
    measure("SIGKILL", FaultKind::kKill, setting, options.runs);
    measure("SIGSTOP", FaultKind::kFreeze, setting, options.runs);
  }
}

}  // namespace bennu::bench

#include <fmt/format.h>

#include <ctime>
#include <thread>

#include "lab/local/descriptor.hpp"
#include "measuring.hpp"
#include "workloads.hpp"

namespace bennu::bench {
namespace {

constexpr Duration kIdleSpan = 5s;

double processor_seconds(const Child& program) {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(program.pid(), &clock) != 0 || clock_gettime(clock, &used) != 0) {
    throw system_failure("read a program's processor time");
  }
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

double milliseconds_to_first_output() {
  const ScratchFolder folder;
  const std::string process = folder.write("first.yaml", R"(bennu: 1
name: first
operators:
  numbers: {type: generate, with: {rate: 1}}
  out: {type: print, from: numbers, with: {format: jsonl}}
)");
  const auto start = Steady::now();
  const test::Invocation run(folder, {"run", process, "--state", "state"});
  test::eventually("the first row is out", [&] { return !run.lines().empty(); }, 500us);
  const double seconds = seconds_since(start);
  if (!run.lines().front().ends_with(R"("i":0})")) throw Error("the first row is wrong: " + run.out());
  return 1000 * seconds;
}

}  // namespace

void footprint(const Options& options) {
  fmt::print("footprint: a layer that has joined a core and hosts nothing\n");
  std::vector<double> memory;
  std::vector<double> load;
  for (std::int64_t run = 0; run < options.runs; ++run) {
    test::Site site({{"idle"}});
    site.join({"idle"});
    const Child& layer = *site.cluster().child("idle");
    const double used_before = processor_seconds(layer);
    const auto start = Steady::now();
    std::this_thread::sleep_for(kIdleSpan);
    load.push_back(100 * (processor_seconds(layer) - used_before) / seconds_since(start));
    memory.push_back(memory_of(layer, "VmRSS"));
    site.shut_down();
  }
  fmt::print("  resident: {}\n  processor: {:.2f} % of a core\n", summary(memory, "MiB"), median(load));
  fmt::print("  the program, without its libraries: {:.1f} MiB on disk\n",
             static_cast<double>(std::filesystem::file_size(test::bennu_program())) / kMiB);
  fmt::print("  from the start of `bennu run --state` to its first row: {}\n",
             summary(repeat(options.runs, milliseconds_to_first_output), "ms"));
}

}  // namespace bennu::bench

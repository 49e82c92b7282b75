#include <csv.h>
#include <fmt/format.h>
#include <sched.h>

#include <array>
#include <fstream>

#include "lab/local/descriptor.hpp"
#include "readings.hpp"
#include "workloads.hpp"

namespace bennu::bench {
namespace {

// Keeps this thread, and the programs that it starts meanwhile, on one core.
class OneCore {
 public:
  OneCore() {
    if (sched_getaffinity(0, sizeof before_, &before_) != 0) throw system_failure("list the cores");
    cpu_set_t one{};
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0) throw system_failure("keep to one core");
  }
  OneCore(const OneCore&) = delete;
  OneCore& operator=(const OneCore&) = delete;
  ~OneCore() { sched_setaffinity(0, sizeof before_, &before_); }

 private:
  cpu_set_t before_{};
};

// Returns the line that files.yaml must make of them.
std::string write_readings(const std::string& path, std::int64_t rows, const char* header, const char* pattern) {
  constexpr Timestamp kStart = std::chrono::sys_days(std::chrono::year(2024) / 3 / 1);
  std::ofstream file(path);
  file << header;
  std::int64_t sensors = 0;
  double warmest = 0;
  double wettest = 0;
  for (std::int64_t i = 0; i < rows; ++i) {
    const double temperature = std::round(value_of_row(i) * 400) / 1000;
    const double humidity = std::round(value_of_row(i + 7) * 100) / 100;
    file << fmt::format(fmt::runtime(pattern), format_timestamp(kStart + i * 10ms), i % 1000, i % 37, temperature,
                        humidity);
    sensors += i % 1000;
    warmest = std::max(warmest, temperature);
    wettest = std::max(wettest, humidity);
  }
  if (!file.flush()) throw system_failure("write " + path);
  return fmt::format("1970-01-01T00:00:00Z,{},{},{},{}", rows, sensors, warmest, wettest);
}

// It only finds the fields, and converts none.
double seconds_of_libcsv(const std::string& path, std::int64_t rows) {
  const auto start = Steady::now();
  std::ifstream file(path);
  std::array<char, 64 * kKiB> block{};
  std::int64_t lines = 0;
  csv_parser parser{};
  csv_init(&parser, 0);
  while (file.read(block.data(), block.size()).gcount() > 0) {
    csv_parse(
        &parser, block.data(), static_cast<std::size_t>(file.gcount()), [](void*, std::size_t, void*) {},
        [](int /*end*/, void* count) { ++*static_cast<std::int64_t*>(count); }, &lines);
  }
  csv_free(&parser);
  if (lines != rows + 1) throw Error("libcsv has missed lines");
  return seconds_since(start);
}

void measure(const Options& options, const std::string& name, const char* header, const char* pattern) {
  const ScratchFolder folder;
  const std::int64_t rows = options.rows / 40 + 1;
  const std::string right = write_readings(folder.path(name), rows, header, pattern);
  const double megabytes = static_cast<double>(std::filesystem::file_size(folder.path(name))) / 1e6;
  const OneCore one_core;
  std::vector<double> alone;
  const std::vector<double> rates = repeat(options.runs, [&] {
    if (name.ends_with(".csv")) alone.push_back(megabytes / seconds_of_libcsv(folder.path(name), rows));
    const Cost cost = cost_of(folder, {"run", process_file("files"), "--set=in=" + name, "--set=out=totals.csv"});
    const Names lines = LineFollower(folder.path("totals.csv")).take();
    if (lines.size() != 2 || lines.back() != right)
      throw Error(fmt::format("the totals of {} are not {}", name, right));
    return megabytes / cost.seconds;
  });
  fmt::print("  {}, {:.0f} MB: {}\n", name, megabytes, summary(rates, "MB/s"));
  if (alone.empty()) return;
  fmt::print("    {:.0f} % of libcsv alone: {}\n", 100 * median(rates) / median(alone), summary(alone, "MB/s"));
}

}  // namespace

void files(const Options& options) {
  fmt::print("files: `file.read` of a time, an integer, a text and two decimals in each row, on one core\n");
  measure(options, "readings.csv", "timestamp,sensor,room,temperature,humidity\n", "{},{},room-{},{:.3f},{:.2f}\n");
  measure(options, "readings.jsonl", "",
          "{{\"timestamp\":\"{}\",\"sensor\":{},\"room\":\"room-{}\",\"temperature\":{:.3f},\"humidity\":{:.2f}}}\n");
}

}  // namespace bennu::bench

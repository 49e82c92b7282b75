#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <map>
#include <set>
#include <span>
#include <string_view>

#include "base/error.hpp"
#include "base/units.hpp"
#include "workloads.hpp"

namespace bennu::bench {
namespace {

constexpr const char* kUsage =
    "Usage: ./dev bench [telemetry|two-nodes|text-keys|files|failover|latency|footprint|scaling]... [--runs N] "
    "[--rows N] [--flink[-two-nodes|-text-keys] ROWS_PER_SECOND] [--flink-p50|--flink-p99 MILLISECONDS]";
constexpr std::int64_t kMaxRows = 3'000'000'000;  // Beyond it, the workload's own multiplication overflows.

struct Workload {
  std::string_view name;
  void (*run)(const Options&);
};

constexpr auto kWorkloads = std::to_array<Workload>({{"telemetry", telemetry},
                                                     {"two-nodes", two_nodes},
                                                     {"text-keys", text_keys},
                                                     {"files", files},
                                                     {"failover", failover},
                                                     {"latency", latency},
                                                     {"footprint", footprint},
                                                     {"scaling", scaling}});

void run(std::span<char*> words) {
  Options options;
  Peer& flink = options.flink;
  const std::map<std::string_view, std::optional<double>*> figures = {{"--flink", &flink.one_node},
                                                                      {"--flink-two-nodes", &flink.two_nodes},
                                                                      {"--flink-text-keys", &flink.text_keys},
                                                                      {"--flink-p50", &flink.median_latency},
                                                                      {"--flink-p99", &flink.tail_latency}};
  std::set<std::string_view> chosen;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const bool has_value = i + 1 < words.size();
    if (std::ranges::count(kWorkloads, word, &Workload::name) > 0) {
      chosen.insert(word);
    } else if (word == "--runs" && has_value) {
      options.runs = parse_integer(words[++i]);
    } else if (word == "--rows" && has_value) {
      options.rows = parse_integer(words[++i]);
    } else if (figures.contains(word) && has_value) {
      *figures.at(word) = parse_number(words[++i]);
    } else {
      throw UsageError(fmt::format("cannot use \"{}\"", word), kUsage);
    }
  }
  if (options.runs < 1 || options.rows < 1 || options.rows > kMaxRows ||
      std::ranges::any_of(figures, [](const auto& figure) { return figure.second->value_or(1) <= 0; })) {
    throw UsageError(fmt::format("the numbers must be positive, and the rows at most {}", kMaxRows), kUsage);
  }
  for (const Workload& workload : kWorkloads) {
    if (chosen.empty() || chosen.contains(workload.name)) workload.run(options);
  }
}

}  // namespace
}  // namespace bennu::bench

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    bennu::bench::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return dynamic_cast<const bennu::UsageError*>(&error) == nullptr ? 1 : 2;
  }
}

#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/site/site.hpp"

namespace bennu::bench {

using Steady = std::chrono::steady_clock;

inline double seconds_since(Steady::time_point start) {
  return std::chrono::duration<double>(Steady::now() - start).count();
}

std::string process_file(const std::string& name);

// What `measure` gives in each of so many runs.
std::vector<double> repeat(std::int64_t runs, const std::function<double()>& measure);
double median(std::vector<double> values);
// As in "4.2 ms (4.2, 4.0, 5.1)": the median, then each.
std::string summary(const std::vector<double>& values, std::string_view unit);
// Rates are in millions of rows a second, and Flink's in rows.
void print_rates(std::string_view label, const std::vector<double>& rates, std::optional<double> flink);

// VmRSS or VmHWM of a running program, in MiB; 0 once it has ended.
double memory_of(const Child& program, std::string_view field);

struct Cost {
  double seconds = 0;
  double peak_memory = 0;  // MiB.
};

// Of one call of `bennu`, from its start to its end. Throws an Error unless it succeeds.
Cost cost_of(const ScratchFolder& folder, const Names& arguments);
// From the call of `bennu deploy` with these arguments until the process has finished.
double seconds_to_finish(test::Site& site, const std::string& process, const Names& deploy);

}  // namespace bennu::bench

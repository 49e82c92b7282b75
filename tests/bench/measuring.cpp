#include "measuring.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <thread>

namespace bennu::bench {

std::string process_file(const std::string& name) {
  return (std::filesystem::path(this_program()).replace_filename("bench") / (name + ".yaml")).string();
}

std::vector<double> repeat(std::int64_t runs, const std::function<double()>& measure) {
  std::vector<double> values(static_cast<std::size_t>(runs));
  std::ranges::generate(values, measure);
  return values;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::string summary(const std::vector<double>& values, std::string_view unit) {
  return fmt::format("{:.1f} {} ({:.1f})", median(values), unit, fmt::join(values, ", "));
}

void print_rates(std::string_view label, const std::vector<double>& rates, std::optional<double> flink) {
  fmt::print("  {}: {}{}\n", label, summary(rates, "M rows/s"),
             flink ? fmt::format(", {:.1f} times Flink's", median(rates) * 1e6 / *flink) : "");
}

double memory_of(const Child& program, std::string_view field) {
  std::ifstream status(fmt::format("/proc/{}/status", program.pid()));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stod(line.substr(field.size() + 1)) / 1024;
  }
  return 0;
}

Cost cost_of(const ScratchFolder& folder, const Names& arguments) {
  Cost cost;
  const auto start = Steady::now();
  test::Invocation call(folder, arguments);
  // The kernel's own account of the peak would start from this program's.
  while (!call.child().poll()) {
    std::this_thread::sleep_for(4ms);
    cost.peak_memory = std::max(cost.peak_memory, memory_of(call.child(), "VmHWM"));
  }
  cost.seconds = seconds_since(start);
  if (call.child().wait() != 0) throw Error("bennu has failed: " + call.err());
  return cost;
}

double seconds_to_finish(test::Site& site, const std::string& process, const Names& deploy) {
  const auto start = Steady::now();
  site.must(deploy);
  test::Invocation wait = site.begin({"wait", process});
  if (wait.child().wait() != 0) throw Error(process + " has failed: " + wait.err());
  return seconds_since(start);
}

}  // namespace bennu::bench

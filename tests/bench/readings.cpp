#include "readings.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <fstream>

namespace bennu::bench {
namespace {

constexpr Duration kWindow = 10s;
constexpr std::string_view kSensorPrefix = "sensor-";
constexpr const char* kOutput = "windows.csv";

// Takes a field and its comma off the line.
template <class Number>
bool take(std::string_view& line, Number& number) {
  const std::string_view field = line.substr(0, line.find(','));
  line.remove_prefix(std::min(field.size() + 1, line.size()));
  const auto [end, error] = std::from_chars(field.begin(), field.end(), number);
  return error == std::errc() && end == field.end();
}

}  // namespace

Readings::Readings(const Shape& shape) : shape_(shape) {
  const std::int64_t rows_per_window = kWindow / shape.step;
  answer_.resize(static_cast<std::size_t>((shape.rows / rows_per_window + 1) * shape.sensors));
  for (std::int64_t i = 0; i < shape.rows; ++i) {
    const double value = value_of_row(i);
    if (value <= 10) continue;
    answer_[static_cast<std::size_t>(i / rows_per_window * shape.sensors + i % shape.sensors)].add(value * 1.8 + 32);
  }
}

Names Readings::call(const std::string& command, const ScratchFolder& folder, const std::string& process) const {
  const std::string number = fmt::format("i % {}", shape_.sensors);
  return {command,
          process_file(process),
          "--set=out=" + folder.path(kOutput),
          fmt::format("--set=rows={}", shape_.rows),
          fmt::format("--set=step={}us", shape_.step.count()),
          "--set=sensor=" + (shape_.text_keys ? fmt::format("'{}' || ({})", kSensorPrefix, number) : number)};
}

// A second line for the same cell is then wrong too.
bool Readings::cross_off(std::string_view line, std::vector<Cell>& cells) const {
  const std::optional<Timestamp> time = parse_timestamp(line.substr(0, line.find(',')));
  line.remove_prefix(line.find(',') + 1);
  if (line.starts_with(kSensorPrefix) != shape_.text_keys) return false;
  if (shape_.text_keys) line.remove_prefix(kSensorPrefix.size());
  std::int64_t sensor = 0;
  Cell got;
  double mean = 0;
  if (!take(line, sensor) || !take(line, got.count) || !take(line, mean) || !take(line, got.peak)) return false;
  if (!time || time->time_since_epoch() % kWindow != 0us || sensor < 0 || sensor >= shape_.sensors) return false;
  const auto index = static_cast<std::size_t>(time->time_since_epoch() / kWindow * shape_.sensors + sensor);
  if (index >= cells.size()) return false;
  const Cell right = std::exchange(cells[index], {});
  return line.empty() && got.count == right.count && got.peak == right.peak &&
         std::abs(mean - right.sum / static_cast<double>(right.count)) < 1e-9;
}

void Readings::check(const ScratchFolder& folder) const {
  std::vector<Cell> cells = answer_;
  std::ifstream file(folder.path(kOutput));
  std::string line;
  std::getline(file, line);
  while (std::getline(file, line)) {
    if (!cross_off(line, cells)) throw Error("telemetry put out a wrong or repeated row: " + line);
  }
  const auto missing = std::ranges::count_if(cells, [](const Cell& cell) { return cell.count > 0; });
  if (missing > 0) throw Error(fmt::format("telemetry left out {} windows", missing));
}

Cost Readings::run(bool protect) const {
  const ScratchFolder folder;
  Names arguments = call("run", folder);
  if (protect) arguments.emplace_back("--state=state");
  const Cost cost = cost_of(folder, arguments);
  check(folder);
  return cost;
}

Cost Readings::run_to_totals(bool protect) const {
  const ScratchFolder folder;
  Names arguments = call("run", folder, "totals");
  if (protect) arguments.emplace_back("--state=state");
  const Cost cost = cost_of(folder, arguments);
  const Names lines = LineFollower(folder.path(kOutput)).take();
  std::string_view line = lines.size() == 2 ? std::string_view(lines.back()) : "";
  line.remove_prefix(line.find(',') + 1);
  std::int64_t windows = 0;
  Cell got;
  const auto [right_windows, right] = sums();
  // They were added up in another order.
  const auto is_near = [](double a, double b) { return std::abs(a - b) <= 1e-11 * b; };
  if (!take(line, windows) || !take(line, got.count) || !take(line, got.sum) || !take(line, got.peak) ||
      windows != right_windows || got.count != right.count || !is_near(got.sum, right.sum) ||
      !is_near(got.peak, right.peak)) {
    throw Error(fmt::format("telemetry put out wrong totals: {}", fmt::join(lines, " ")));
  }
  return cost;
}

std::pair<std::int64_t, Readings::Cell> Readings::sums() const {
  std::int64_t windows = 0;
  Cell total;
  for (const Cell& cell : answer_) {
    if (cell.count == 0) continue;
    ++windows;
    total = {total.count + cell.count, total.sum + cell.sum / static_cast<double>(cell.count), total.peak + cell.peak};
  }
  return {windows, total};
}

std::string Readings::totals() const {
  const auto [windows, total] = sums();
  return fmt::format("every row is right: {} windows; counts sum to {}, averages to {:.2f}, maxima to {:.2f}", windows,
                     total.count, total.sum, total.peak);
}

}  // namespace bennu::bench

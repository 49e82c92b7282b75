#include "applications.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>
#include <sstream>

#include "base/containers.hpp"
#include "base/units.hpp"
#include "operators/builtin/builtin.hpp"
#include "operators/lift/sign_test.hpp"
#include "processes/graph.hpp"

namespace bennu::test {
namespace {

class Collect final : public Operator {
 public:
  explicit Collect(Readings& readings) : readings_(&readings) {}

  void on_batch(const Batch& rows, Context& context) override {
    readings_->resize(std::max<std::size_t>(readings_->size(), context.sender() + 1));
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      (*readings_)[context.sender()].push_back(lift::Event::of_row(rows, row));
    }
  }

 private:
  Readings* readings_;
};

Names split(const std::string& text, char separator) {
  Names parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

double mean_of(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += value;
  return sum / static_cast<double>(values.size());
}

double variance_of(std::vector<double> values) {
  const double mean = mean_of(values);
  for (double& value : values) value = (value - mean) * (value - mean);
  return mean_of(values);
}

std::vector<std::pair<double, double>> positions_in(const Scenario& scenario, std::size_t motes) {
  const auto side = static_cast<std::size_t>(std::ceil(std::sqrt(motes)));
  std::vector<std::pair<double, double>> positions;
  for (const ScenarioNode& node : scenario.nodes) {
    if (!contains(node.tags, "mote")) continue;
    const std::size_t row = positions.size() / side;
    if (node.attributes.contains("stem")) {
      positions.emplace_back(parse_number(node.attributes.at("x")), parse_number(node.attributes.at("y")));
    } else {
      positions.emplace_back(6 * (positions.size() % side), 6 * row);
    }
  }
  return positions;
}

double largest_difference(const std::vector<lift::Event>& one, const std::vector<lift::Event>& other,
                          std::size_t last) {
  double largest = 0;
  for (std::size_t row = last - 3; row <= last; ++row) {
    for (const char* column : {"temp", "humidity"}) {
      largest = std::max(largest, std::abs(*one.at(row).number(column) - *other.at(row).number(column)));
    }
  }
  return largest;
}

}  // namespace

Application::Application(const std::string& name, const std::map<std::string, std::string>& settings) {
  Overrides overrides = {{"out", {.value = folder_.path("out.csv")}}};
  for (const auto& [key, value] : settings) overrides[key] = {.value = value};
  scenario_ =
      load_scenario(source_path("processes/examples/lift/" + name + ".scenario.yaml"), overrides, builtin_operators());
}

SimulationResult Application::run(const SimulationOptions& options) const {
  return simulate(scenario_, builtin_operators(), options);
}

Names Application::output(const Names& columns) const {
  const Names lines = split(read_file(folder_.path("out.csv")), '\n');
  Names picked;
  for (std::size_t line = 1; line < lines.size(); ++line) {
    const Names header = split(lines.front(), ',');
    const Names fields = split(lines[line], ',');
    Names wanted;
    for (const std::string& column : columns) {
      wanted.push_back(fields.at(static_cast<std::size_t>(std::ranges::find(header, column) - header.begin())));
    }
    picked.push_back(fmt::format("{}", fmt::join(wanted, " ")));
  }
  return picked;
}

SimulationResult Application::send_everything(const Names& columns, Readings& readings) const {
  Registry registry = builtin_operators();
  registry.add({.type = "collect", .create = [&](const Params&) { return std::make_unique<Collect>(readings); }});

  // The boxes before the sensors form a chain, at the start of the plan.
  Scenario plain = {.plan = scenario_.plan, .nodes = scenario_.nodes};
  Plan& plan = plain.plan;
  const auto uplink = std::ranges::find(plan.edges, "coordinator", &Edge::from_port);
  const OperatorIndex sensor = uplink->from;
  PlannedOperator centre = plan.operators[uplink->to];
  plan.operators.resize(sensor + 1);
  std::erase_if(plan.edges, [&](const Edge& edge) { return edge.linking != Linking::kSameNode; });
  PlannedOperator& sender = plan.operators.back();
  sender.type = columns.empty() ? "filter" : "map";
  sender.with = columns.empty() ? Settings{{"where", "true"}} : Settings{{"keep", columns}};
  centre.type = "collect";
  centre.with.clear();
  sender.uses_timers = centre.uses_timers = false;
  plan.operators.push_back(centre);
  plan.edges.push_back({.from = sensor, .from_port = "out", .to = sensor + 1, .to_port = "in"});
  arrange(plan, registry);
  return simulate(plain, registry, {});
}

Names central_crossings(const Readings& readings, const std::string& column, bool of_variance, double threshold) {
  std::map<Timestamp, std::map<std::size_t, double>> changes;
  for (std::size_t sensor = 0; sensor < readings.size(); ++sensor) {
    for (const lift::Event& reading : readings[sensor]) {
      if (const auto value = reading.number(column)) changes[*reading.timestamp()][sensor] = *value;
    }
  }
  Names crossings;
  std::map<std::size_t, double> latest;
  std::optional<bool> was_above;
  for (const auto& [at, changed] : changes) {
    for (const auto& [sensor, value] : changed) latest[sensor] = value;
    std::vector<double> values;
    values.reserve(latest.size());
    for (const auto& entry : latest) values.push_back(entry.second);
    const bool above = (of_variance ? variance_of(values) : mean_of(values)) > threshold;
    if (was_above == !above) crossings.push_back(fmt::format("{} {}", format_timestamp(at), above));
    was_above = above;
  }
  return crossings;
}

Names central_outliers(const Readings& readings, const Scenario& scenario, double range, double threshold) {
  const auto positions = positions_in(scenario, readings.size());
  std::vector<bool> was_outlier(readings.size());
  Names changes;
  for (std::size_t row = 3; row < readings.front().size(); ++row) {
    for (std::size_t one = 0; one < readings.size(); ++one) {
      std::set<bool> similar;
      for (std::size_t other = 0; other < readings.size(); ++other) {
        const double apart =
            std::hypot(positions[one].first - positions[other].first, positions[one].second - positions[other].second);
        if (other == one || apart > range) continue;
        similar.insert(largest_difference(readings[one], readings[other], row) <= threshold);
      }
      const bool is_outlier = similar == std::set{false};
      if (is_outlier == was_outlier[one]) continue;
      was_outlier[one] = is_outlier;
      changes.push_back(fmt::format("{} mote{} {}", readings[one][row].text("timestamp"), one + 1, is_outlier));
    }
  }
  return changes;
}

Scores central_scores(const Readings& readings) {
  using Moment = std::map<std::uint32_t, lift::Vector>;
  std::map<Timestamp, std::map<Timestamp, Moment>> days;
  for (std::uint32_t machine = 0; machine < readings.size(); ++machine) {
    for (const lift::Event& reading : readings[machine]) {
      lift::Vector& counters = days[floor<std::chrono::days>(*reading.timestamp())][*reading.timestamp()][machine];
      for (const auto& entry : reading.values()) {
        if (const auto value = reading.number(entry.first)) counters.push_back(*value);
      }
    }
  }
  Scores scores;
  for (auto& [day, moments] : days) {
    std::vector<lift::Vector*> all;
    for (auto& [at, moment] : moments) {
      for (auto& entry : moment) all.push_back(&entry.second);
    }
    for (std::size_t counter = 0; counter < all.front()->size(); ++counter) {
      std::vector<double> values;
      values.reserve(all.size());
      for (const lift::Vector* counters : all) values.push_back((*counters)[counter]);
      const double deviation = std::sqrt(variance_of(values));
      for (lift::Vector* counters : all) (*counters)[counter] /= deviation;
    }
    lift::SignTest test;
    for (const auto& entry : moments) test.add(entry.second);
    for (const auto& [machine, score, p] : test.verdicts()) {
      scores[fmt::format("{} machine{}", format_timestamp(day), machine + 1)] = {score, p < 0.01};
    }
  }
  return scores;
}

Scores scores_of(const Application& cloud) {
  Scores scores;
  for (const std::string& line : cloud.output({"timestamp", "sensorId", "score", "suspect"})) {
    const Names fields = split(line, ' ');
    scores[fields[0] + " " + fields[1]] = {parse_number(fields[2]), fields[3] == "true"};
  }
  return scores;
}

}  // namespace bennu::test

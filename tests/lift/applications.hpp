#pragma once

#include <map>
#include <string>
#include <vector>

#include "lab/sim/simulation.hpp"
#include "operators/lift/interfaces.hpp"
#include "tests/support/files.hpp"

// LIFT's example applications in the simulator, and the same questions answered centrally.
namespace bennu::test {

using Readings = std::vector<std::vector<lift::Event>>;  // By sensor.

class Application {
 public:
  // `name` is that of a scenario in processes/examples/lift.
  Application(const std::string& name, const std::map<std::string, std::string>& settings);

  Scenario& scenario() { return scenario_; }
  const Scenario& scenario() const { return scenario_; }
  SimulationResult run(const SimulationOptions& options = {}) const;
  // Of the last run's file, a line for each row with the fields of these columns.
  Names output(const Names& columns) const;

  // Runs the same nodes and the same boxes before the sensors, but sends each row's timestamp and these columns (all if
  // there are none) to an operator that is protected as the coordinator is.
  SimulationResult send_everything(const Names& columns, Readings& readings) const;

 private:
  TempFolder folder_;
  Scenario scenario_;
};

// `timestamp above` for each time that the average, or the variance, of the sensors' latest values crosses it.
Names central_crossings(const Readings& readings, const std::string& column, bool of_variance, double threshold);

// `timestamp sensorId outlier`, for sensors that all read at the same times and stand as in the scenario.
Names central_outliers(const Readings& readings, const Scenario& scenario, double range, double threshold);

struct Score {
  double score = 0;
  bool suspect = false;
};
using Scores = std::map<std::string, Score>;  // By `timestamp sensorId`.

// The sign test on the counters themselves, scaled by their exact deviations on each day.
Scores central_scores(const Readings& readings);
Scores scores_of(const Application& cloud);

}  // namespace bennu::test

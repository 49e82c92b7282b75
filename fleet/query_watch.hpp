#pragma once

#include <map>
#include <vector>

#include "coreservices/status.hpp"
#include "processes/planner/planner.hpp"

namespace bennu {

// Reads a running query's selectivities off its boxes' counts of rows.
class QueryWatch {
 public:
  QueryWatch() = default;
  explicit QueryWatch(std::vector<planner::Gauge> gauges) : gauges_(std::move(gauges)) {}

  // Of the steps that have had enough rows since they were last measured, and over only those rows.
  planner::Statistics measure(const ProcessStatus& status);

 private:
  std::vector<planner::Gauge> gauges_;
  std::map<std::uint64_t, RowCounts> last_;  // By signature.
};

}  // namespace bennu

#pragma once

#include <string>
#include <vector>

#include "processes/planner/fragment.hpp"

namespace bennu::planner {

struct Selectivity {
  double share = 1;         // Of a step's rows that come out of it.
  std::string_view source;  // "measured", "assumed" or "default"; empty if it follows from the others.
};

struct CostedSplit {
  Split split;
  double microwatts = 0;    // Of all sensors together.
  double battery_days = 0;  // Of a sensor that uses the average.
};

// For each step of its chain.
std::vector<Selectivity> selectivities_of(const Fragment& fragment, const Statistics& measured);

// Every split that its sensors can run, the one that leaves all to the centre first.
std::vector<CostedSplit> costed_splits(const Fragment& fragment, const Statistics& measured);

}  // namespace bennu::planner

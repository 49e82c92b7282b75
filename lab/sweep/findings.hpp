#pragma once

#include <span>
#include <string>
#include <vector>

#include "lab/sweep/tree.hpp"
#include "lab/sweep/trial.hpp"

// What follows from a sweep. Each function needs at least one trial.
namespace bennu::sweep {

// For each α from 0 to 1 in steps of 0.001, the send factor with the least α · `weighed` + (1 − α) · DIAS error.
std::vector<Sample> best_factors(std::span<const Trial> trials, std::size_t function, double Errors::* weighed);

// With its header. Errors are in per cent, and messages are also given relative to the first trial's.
std::vector<Names> table_of(std::span<const Trial> trials);
// For each function, against the summarisation error and against the overall one.
std::string trees_of(std::span<const Trial> trials);
std::string svg_of(std::span<const Trial> trials);

}  // namespace bennu::sweep

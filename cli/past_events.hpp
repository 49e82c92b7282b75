#pragma once

#include <string>
#include <vector>

#include "operators/patterns/trial.hpp"
#include "processes/plan.hpp"

// The events that `bennu patterns` works on. Both readers warn of the rows that they leave out.
namespace bennu::cli {

constexpr std::size_t kMostPastEvents = 5'000'000;

// What would reach a privacy.reorder, in the order of time. Only the operators before it run, at full speed.
std::vector<patterns::PastEvent> events_reaching(const Plan& plan, OperatorIndex target, const Registry& registry,
                                                 const patterns::Alphabet& types);

// One column of a table, in the order of its rows. `with` has parameters of file.read.
patterns::EventLog events_in_file(const std::string& path, const std::string& column, Settings with);

}  // namespace bennu::cli

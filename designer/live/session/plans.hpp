#pragma once

#include <optional>
#include <string>

#include "designer/model/arrow.hpp"
#include "processes/plan.hpp"

// The way back from a plan to what a person writes and draws.
namespace bennu::designer {

// Nothing for an edge that carries no rows.
std::optional<Arrow> arrow_of(const Plan& plan, const Edge& edge);

// A process file that compiles to this plan. The core keeps no more than the plan, so it has the parameters filled in,
// and no comments or layout. Throws a DecodeError if a workflow cannot be read.
std::string text_of(const Plan& plan);

// A line for each: "analyser: max_bpm 120 → 100". The order of the operators, and the node that
// the core has chosen for one that stays where it starts, make none.
Names differences(const Plan& drawn, const Plan& deployed);

}  // namespace bennu::designer

#pragma once

#include <map>
#include <string>
#include <vector>

#include "processes/plan.hpp"

// What a live update has to change in a running plan, and whether it can.
namespace bennu {

// What an operator type's declaration says of that. The core knows the types only by name, so this is sent to it.
struct Pliancy {
  bool stateless = false;
  bool rescales = false;
  Names tunable;
  Names paths;  // Its parameters that name a file.

  void serialize(auto& archive, unsigned /*version*/) { archive(stateless, rescales, tunable, paths); }
};

using Pliancies = std::map<std::string, Pliancy>;

Pliancies pliancies_in(const Registry& registry);

struct Difference {
  Plan plan;                           // The running one in its next generation.
  std::vector<OperatorIndex> rewired;  // At an end of an edge that is new or leaving, or new or leaving themselves.
  std::vector<OperatorIndex> retuned;  // Changed where they are.
  Names lines;                         // For a person. None if nothing has changed.
};

// Operators are matched by name. Throws a UsageError if some state could not be carried over.
Difference difference(const Plan& running, const Plan& wanted, const Pliancies& types);

// Without what live updates have removed. Its operators keep their order, so senders need not come first.
Plan live_part(const Plan& plan);

// Says of two plans what `difference` does, whether or not the one could become the other.
Names describe_changes(const Plan& before, const Plan& after);

}  // namespace bennu

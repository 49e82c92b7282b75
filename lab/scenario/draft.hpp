#pragma once

#include <optional>
#include <string>

#include "lab/scenario/scenario.hpp"

// Scenarios for a process that is being edited, which may have outgrown its scenario file or have none. Each function
// throws a UsageError.
namespace bennu {

struct Draft {
  std::string text;
  std::string path;          // Of the file that it stands for.
  bool takes_params = true;  // The scenario's, in place of its own.
};

// NAME.scenario.yaml beside NAME.yaml, if there is one.
std::optional<std::string> scenario_file_of(const std::string& process_path);

// With the draft in place of the process that it names, and further nodes if the draft needs them.
Scenario load_draft_scenario(const std::string& path, const Draft& draft, const Registry& registry);
// No faults, on the nodes that the draft names and enough others to try failures with.
Scenario default_scenario(const Draft& draft, const Registry& registry);

// Adds nodes and tags until every operator has somewhere to run.
void add_missing_nodes(Scenario& scenario);

}  // namespace bennu

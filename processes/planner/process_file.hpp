#pragma once

#include <string>
#include <vector>

#include "processes/cql/step.hpp"

namespace bennu::planner {

struct PlacedBox {
  std::string name;
  cql::Box box;
  Names from;
  bool has_ports = false;  // Its senders go to one port of `relation` each.
  std::string pin;
  std::string each;
  Names needs;
  Duration patience{};          // Its failure timeout, unless that is the usual one.
  bool has_references = false;  // A ${…} in its settings is meant as one. Else it is text.
};

// Every name and value comes back from the file as it is given.
std::string process_file(const std::string& name, const std::vector<PlacedBox>& boxes);

}  // namespace bennu::planner

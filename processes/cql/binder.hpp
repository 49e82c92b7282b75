#pragma once

#include <map>
#include <memory>
#include <string>

#include "processes/cql/step.hpp"

// From statements to what they mean. What is wrong is an expr::PlacedError in the script.
namespace bennu::cql {

constexpr std::size_t kMostSteps = 500;

struct Environment {
  const Registry* registry = nullptr;
  Catalogue catalogue;
  // Paths by streams' names. Each takes the place of a declared stream's origin, or makes a stream.
  std::map<std::string, std::string> files;
  std::string folder;  // Where relative paths start; empty to leave them as they are.
  // If not, a stream's path is its layer's, and need not be on this machine.
  bool runs_here = false;
};

struct BoundQuery {
  // What it uses, with its files surveyed: enough to bind it again anywhere. The scans point into it.
  std::unique_ptr<Catalogue> catalogue;
  Step root;
  std::optional<Names> shown;  // The columns of its result, if they are known.
};

BoundQuery bind_query(const Query& query, std::string_view script, const Environment& environment);

// Carries out a statement that changes the catalogue. False for any other.
bool define(const Statement& statement, std::string_view script, Environment& environment);

}  // namespace bennu::cql

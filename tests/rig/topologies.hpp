#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "lab/scenario/scenario.hpp"

namespace bennu::test {

// A seeded process of chains, diamonds, merges, cycles, groups and windows, on a seeded number of nodes.
struct Topology {
  std::string yaml;
  Scenario scenario;
  // For each sink, the lines that it must print, worked out from the graph alone.
  std::map<std::string, std::multiset<std::string>> expected;
  bool may_drop = false;
};

Topology make_topology(std::uint64_t seed);

// The first and the last of BENNU_SEEDS=A..B, or else of `usual`.
std::pair<std::uint64_t, std::uint64_t> chosen_seeds(const char* usual);

// A printed line as in `expected`: without its timestamp, and the hash that depends on the order of steps.
std::string essence_of(const std::string& line);

}  // namespace bennu::test

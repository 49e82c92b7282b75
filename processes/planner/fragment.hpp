#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "processes/planner/network.hpp"
#include "processes/planner/rewrite.hpp"

namespace bennu::planner {

// Selectivities that running queries have measured, by `Fragment::signature`.
using Statistics = std::map<std::uint64_t, double>;

// One plan for a fragment. The rest of its chain runs on the leaders if it uses them, and else at the centre.
struct Split {
  std::size_t on_sensors = 0;  // Steps.
  bool uses_leaders = false;

  bool operator==(const Split&) const = default;
  void serialize(auto& archive, unsigned /*version*/) { archive(on_sensors, uses_leaders); }
};

// Where the rows of motes that do so many steps come in.
struct Inlet {
  static constexpr std::uint32_t kSlots = 200;

  std::size_t on_sensors = 0;
  std::uint32_t slot = 0;  // Each has two ports after the stream's: for rows, and for probes.

  void serialize(auto& archive, unsigned /*version*/) { archive(on_sensors, slot); }
};

struct Allocation {
  Split split;
  std::vector<Inlet> inlets;  // For motes: also those of earlier plans, as a mote may be slow to get its new program.

  const Inlet& current() const;
  void serialize(auto& archive, unsigned /*version*/) { archive(split, inlets); }
};

// The part of a query that could run in a network.
struct Fragment {
  const Step* scan = nullptr;
  std::vector<const Step*> chain;  // The steps after it that each sensor could do alone.
  const Step* combiner = nullptr;  // What a leader could do after them.
  const cql::Catalogue* catalogue = nullptr;
  SensorNetwork network;

  const cql::Stream& stream() const { return *scan->stream; }
  // The last of so many steps.
  const Step& after(std::size_t steps) const { return steps == 0 ? *scan : *chain[steps - 1]; }
  // The same in every query in which this step gets the same rows.
  std::uint64_t signature(std::size_t step) const;
  // The neighbours that its combiner of regions has.
  mining::SensorField field() const;
};

// Whether its selectivity depends on the values, and so is measured.
inline bool is_selective(const Step& step) {
  return step.kind == Step::Kind::kFilter || step.kind == Step::Kind::kBursts;
}

// The checked parameters of a synopsis.
Params params_of(const Step& step);

}  // namespace bennu::planner

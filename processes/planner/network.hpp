#pragma once

#include <map>
#include <string>
#include <vector>

#include "processes/cql/catalogue.hpp"

namespace bennu::planner {

using cql::SensorId;

// What a sensor's work costs, in µJ.
struct Device {
  explicit Device(const Params& params);

  double sample(const std::string& column) const;
  // Each hop sends the message, and each but the first wakes a node for that: h·c_msg + (h − 1)·c_wake.
  double send(double bytes, double hops) const;

  double wake;
  double first_byte;
  double further_byte;
  double addition;
  double multiplication;
  double division;
  double battery_joules;
  std::uint64_t ram_bytes;
  std::map<std::string, double> samples;  // Those that the stream gives.
};

// A stream's sensors, as the costs see them.
struct SensorNetwork {
  // Throws a UsageError if the radio does not connect them.
  SensorNetwork(const cql::Stream& stream, const cql::Catalogue& catalogue);

  std::string node_of(SensorId sensor) const { return tag + std::to_string(sensor); }

  Params params;
  Device device;
  std::string tag;
  double sensors = 0;
  double rate = 0;  // Of one sensor's samples, a second.
  // By leader, with itself. Those that are not known belong to the first.
  std::map<SensorId, std::vector<SensorId>> clusters;
  // Averages.
  double hops_to_base = 1;
  double hops_to_leader = 2;
  double leader_hops_to_base = 1;
};

}  // namespace bennu::planner

#pragma once

#include <cstdint>
#include <string_view>

#include "operators/api/registry.hpp"
#include "operators/mining/field.hpp"

namespace bennu {
namespace mining {

constexpr std::string_view kExpectedColumn = "expected";
constexpr std::string_view kDegreeColumn = "degree";
constexpr std::string_view kMembersColumn = "members";

// The parameters of mining.bursts that decide what a burst is. A mote's program follows the same ones.
struct BurstRule {
  // Beyond it, a square could overflow on a mote.
  static constexpr double kLargestValue = 1e17;

  explicit BurstRule(const Params& params);

  std::int64_t window;
  std::int64_t warm_up;  // Forecasts whose errors are only learnt.
  std::int64_t season;   // 0 for Holt's method.
  double alpha;
  double beta;
  double gamma;
  double sigmas;
  bool upwards;
  bool downwards;
  bool learns_bursts;
};

// From the parameters of mining.regions.
SensorField field_of(const Params& params);

void add_bursts(Registry& registry);
void add_regions(Registry& registry);
void add_summaries(Registry& registry);

}  // namespace mining

inline void add_mining_operators(Registry& registry) {
  mining::add_bursts(registry);
  mining::add_regions(registry);
  mining::add_summaries(registry);
}

}  // namespace bennu

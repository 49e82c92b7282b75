#pragma once

#include <array>
#include <string_view>

#include "processes/cql/step.hpp"

namespace bennu::cql {

struct SynopsisKind {
  std::string_view name;  // In CQL.
  std::string_view type;  // Of its box.
  Step::Kind step;
};

// The first name of each is the usual one.
constexpr auto kSynopses = std::to_array<SynopsisKind>({{"burst-detection", "mining.bursts", Step::Kind::kBursts},
                                                        {"anomaly-region", "mining.regions", Step::Kind::kRegions},
                                                        {"frequent-patterns", "mining.patterns", Step::Kind::kSummary},
                                                        {"clustering", "mining.clusters", Step::Kind::kSummary},
                                                        {"anomaly-regions", "mining.regions", Step::Kind::kRegions},
                                                        {"frequent-pattern", "mining.patterns", Step::Kind::kSummary}});

}  // namespace bennu::cql

#pragma once

#include <cstdint>
#include <optional>

namespace bennu::bench {

// What Apache Flink has reached on this machine.
struct Peer {
  std::optional<double> one_node;  // Rows a second, as are the next two.
  std::optional<double> two_nodes;
  std::optional<double> text_keys;
  std::optional<double> median_latency;  // Milliseconds, as is the next.
  std::optional<double> tail_latency;
};

struct Options {
  std::int64_t runs = 3;
  std::int64_t rows = 200'000'000;  // Of telemetry. The other workloads take a share of it.
  Peer flink;
};

// Each prints its figures, and throws an Error if the output is wrong.
void telemetry(const Options& options);
void two_nodes(const Options& options);
void text_keys(const Options& options);
void files(const Options& options);
void failover(const Options& options);
void latency(const Options& options);
void footprint(const Options& options);
void scaling(const Options& options);

}  // namespace bennu::bench

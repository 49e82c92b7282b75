#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "operators/outside/access.hpp"
#include "processes/planner/fragment.hpp"

// The program for motes, and what the centre must know of it.
namespace bennu::planner {

constexpr std::size_t kMostImageParts = 12;
// So often, a mote tells how many of its filters and burst detectors a sample has passed.
constexpr int kSamplesPerProbe = 100;

// The in-network part of one query.
struct ImagePart {
  const Fragment* fragment = nullptr;
  Allocation allocation;
};

enum class Port : std::uint8_t { kRows, kProbes };

// Whether it can be written in C and fits into a mote's memory.
bool motes_can_run(const Fragment& fragment, Split split);

// Those of the first steps that probes tell of.
std::vector<std::size_t> probed_steps(const Fragment& fragment, std::size_t on_sensors);
// Of a datagram's line, between semicolons.
Schema sent_columns(const Fragment& fragment, std::size_t on_sensors);
outside::Endpoint address_of(const Fragment& fragment, const Inlet& inlet, Port port);
// From a row's time until it reaches the base.
Duration longest_delay(const Fragment& fragment);

// One file of ANSI C. Throws a UsageError if the parts together are too much for a mote.
std::string mote_image(const std::vector<ImagePart>& parts, std::uint64_t version);

}  // namespace bennu::planner

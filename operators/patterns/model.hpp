#pragma once

#include <string>
#include <vector>

#include "operators/patterns/network.hpp"
#include "operators/patterns/policy.hpp"
#include "operators/patterns/window_size.hpp"

// The model file: a trained network, and what it was trained for. docs/formats.md has its layout.
namespace bennu::patterns {

constexpr std::uint32_t kUsualUnits = 32;

// With an input for each type that the patterns name, and an output for each pattern.
Network untrained_network(const Policy& policy, std::uint32_t units, std::uint64_t seed);

// Throws an Error if a model cannot be written there, or would replace a file of another kind. For before training.
void check_model_path(const std::string& path);
// Replaces the file in one step.
void write_model(const std::string& path, const Network& network, const Policy& policy, WindowSize window);
// Throws a UsageError with the key `model` unless the file is whole, and for these patterns and this window.
Network read_model(const std::string& path, const Policy& policy, WindowSize window);

}  // namespace bennu::patterns

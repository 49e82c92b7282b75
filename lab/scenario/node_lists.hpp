#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "processes/plan.hpp"

// The attributes of the nodes that one entry of a scenario stands for. Each function throws a UsageError.
namespace bennu {

constexpr std::size_t kMaxScenarioNodes = 200'000;

// A relative pattern starts in `folder`. Numbers in names sort by value.
Names files_matching(const std::string& folder, const std::string& pattern);

// `file` and `stem`, for each file that matches.
std::vector<Attributes> nodes_from_files(const std::string& folder, const std::string& pattern);

// For each row, its fields that are not empty, by the names in the header.
std::vector<Attributes> nodes_from_table(const std::string& path);

// `column`, for each column of a table but the first.
std::vector<Attributes> nodes_from_columns(const std::string& path);

// Gives each node the fields of the row whose first one is its `stem`, or else its `column`, or else its `number`.
// False if no node has a row.
bool look_up(const std::string& path, std::vector<Attributes>& nodes);

}  // namespace bennu

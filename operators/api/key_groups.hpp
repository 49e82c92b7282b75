#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

#include "base/batch.hpp"
#include "operators/api/params.hpp"

namespace bennu {

// Keys are spread over this many groups by a stable hash. It is also the limit of `parallelism`.
constexpr std::uint32_t kKeyGroups = 64;
using KeyGroupSet = std::bitset<kKeyGroups>;

// The range of groups that one of so many instances owns.
KeyGroupSet groups_of(std::uint32_t index, std::uint32_t instances);
// The rows whose keys are in the groups.
Selection rows_in_groups(const Batch& rows, const Names& by, KeyGroupSet groups);

// The rows for each of `instances` instances. An absent column is missing.
std::vector<Selection> split_by_key(const Batch& rows, const Names& by, std::uint32_t instances);

}  // namespace bennu

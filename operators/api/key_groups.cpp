#include "operators/api/key_groups.hpp"

#include "base/error.hpp"
#include "operators/api/key.hpp"

namespace bennu {
namespace {

std::uint32_t owner_of(std::uint32_t group, std::uint32_t instances) { return group * instances / kKeyGroups; }

}  // namespace

KeyGroupSet groups_of(std::uint32_t index, std::uint32_t instances) {
  KeyGroupSet groups;
  for (std::uint32_t group = 0; group < kKeyGroups; ++group) groups[group] = owner_of(group, instances) == index;
  return groups;
}

Selection rows_in_groups(const Batch& rows, const Names& by, KeyGroupSet groups) {
  Selection found;
  KeyReader keys(rows, by);
  for (std::uint32_t row = 0; row < rows.rows(); ++row) {
    if (groups[key_group(keys.key(row))]) found.push_back(row);
  }
  return found;
}

std::vector<Selection> split_by_key(const Batch& rows, const Names& by, std::uint32_t instances) {
  invariant(instances >= 1 && instances <= kKeyGroups, "every instance owns a key group");
  std::vector<Selection> shares(instances);
  KeyReader keys(rows, by);
  for (std::uint32_t row = 0; row < rows.rows(); ++row) {
    shares[owner_of(key_group(keys.key(row)), instances)].push_back(row);
  }
  return shares;
}

}  // namespace bennu

#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <vector>

#include "operators/api/params.hpp"

namespace bennu::mining {

struct Itemset {
  Names items;  // In order.
  std::size_t count = 0;
};

// Every set of up to `longest` items that is in at least `least` baskets, the most frequent first. Nothing if there are
// more than `most`.
std::optional<std::vector<Itemset>> frequent_itemsets(const std::deque<Names>& baskets, std::size_t least,
                                                      std::size_t longest, std::size_t most);

}  // namespace bennu::mining

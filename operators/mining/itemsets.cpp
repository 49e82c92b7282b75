#include "operators/mining/itemsets.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <span>

namespace bennu::mining {
namespace {

// An item, with the baskets that hold it and all the items chosen before it.
struct Candidate {
  const std::string* item;
  std::vector<std::uint32_t> baskets;
};

// Depth first, by intersecting lists of baskets (Zaki's Eclat).
struct Search {
  std::size_t least;
  std::size_t longest;
  std::size_t most;
  Names chosen;
  std::vector<Itemset> found;

  void extend(std::span<const Candidate> candidates) {
    for (; !candidates.empty() && found.size() <= most; candidates = candidates.subspan(1)) {
      const Candidate& first = candidates.front();
      chosen.push_back(*first.item);
      found.push_back({chosen, first.baskets.size()});
      std::vector<Candidate> further;
      for (const Candidate& other : candidates.subspan(chosen.size() < longest ? 1 : candidates.size())) {
        Candidate both{other.item};
        std::ranges::set_intersection(first.baskets, other.baskets, std::back_inserter(both.baskets));
        if (both.baskets.size() >= least) further.push_back(std::move(both));
      }
      extend(further);
      chosen.pop_back();
    }
  }
};

}  // namespace

std::optional<std::vector<Itemset>> frequent_itemsets(const std::deque<Names>& baskets, std::size_t least,
                                                      std::size_t longest, std::size_t most) {
  std::map<std::string, std::vector<std::uint32_t>> holders;
  for (std::uint32_t basket = 0; basket < baskets.size(); ++basket) {
    for (const std::string& item : baskets[basket]) {
      std::vector<std::uint32_t>& list = holders[item];
      if (list.empty() || list.back() != basket) list.push_back(basket);
    }
  }
  std::vector<Candidate> singles;
  for (auto& [item, list] : holders) {
    if (list.size() >= least) singles.push_back({&item, std::move(list)});
  }
  if (singles.size() > most) return std::nullopt;
  Search search{least, longest, most};
  search.extend(singles);
  if (search.found.size() > most) return std::nullopt;
  std::ranges::sort(search.found, [](const Itemset& a, const Itemset& b) {
    return a.count != b.count ? a.count > b.count : a.items < b.items;
  });
  return std::move(search.found);
}

}  // namespace bennu::mining

#include <map>
#include <numeric>
#include <set>

#include "operators/privacy/algorithms.hpp"

namespace bennu::privacy {
namespace {

using People = std::vector<std::size_t>;

// The commonest items first, so that cutting a transaction's end drops its rarest ones.
void order_by_frequency(std::vector<Items>& transactions) {
  std::map<std::string, std::int64_t> holders;
  for (Items& items : transactions) {
    const std::set<std::string> distinct(items.begin(), items.end());
    items.assign(distinct.begin(), distinct.end());
    for (const std::string& item : items) ++holders[item];
  }
  for (Items& items : transactions) {
    std::ranges::sort(items, {},
                      [&](const std::string& item) { return std::pair(-holders[item], std::string_view(item)); });
  }
}

// Cuts each person's items to the longest beginning that is published for at least k people.
class SharedBeginnings final : public PrivacyAlgorithm {
 public:
  SharedBeginnings(DataType data, bool diverse) : PrivacyAlgorithm(data), diverse_(diverse) {}

 private:
  std::vector<ParamSpec> own_parameters() const override {
    std::vector<ParamSpec> own{parameter("k")};
    if (diverse_) own.push_back(parameter("l"));
    if (data_type() == DataType::kTrajectories) own.push_back(parameter("cell"));
    return own;
  }

  void configure(const Params& params) override {
    k_ = static_cast<std::size_t>(params.integer("k"));
    if (diverse_) l_ = static_cast<std::size_t>(params.integer("l"));
  }

  void transform(std::vector<PersonalData>& objects) override {
    std::vector<Items> items;
    items.reserve(objects.size());
    for (PersonalData& object : objects) {
      items.push_back(items_of(object));
      object.data = std::monostate();
      if (!diverse_) object.sensitive.clear();
    }
    if (data_type() == DataType::kTransactions) order_by_frequency(items);

    std::vector<People> by_length(kMaxObjectSize + 1);
    for (std::size_t person = 0; person < items.size(); ++person) by_length[items[person].size()].push_back(person);
    People waiting;
    for (std::size_t length = kMaxObjectSize; length > 0; --length) {
      waiting.insert(waiting.end(), by_length[length].begin(), by_length[length].end());
      waiting = publish_groups(waiting, items, objects);
      for (const std::size_t person : waiting) items[person].pop_back();
    }
    for (PersonalData& object : objects) {
      if (std::holds_alternative<std::monostate>(object.data)) object.sensitive.clear();
    }
  }

  // Returns those who are in no group that can be published.
  People publish_groups(People people, const std::vector<Items>& items, std::vector<PersonalData>& objects) const {
    std::ranges::sort(people, {}, [&](const std::size_t& person) { return std::tie(items[person], person); });
    People rest;
    for (auto first = people.begin(); first != people.end();) {
      Items shared = items[*first];
      const auto end = std::find_if(first, people.end(), [&](std::size_t person) { return items[person] != shared; });
      People group(std::exchange(first, end), end);
      if (diverse_) group = diverse_part(group, objects, rest);
      if (group.size() < k_) {
        rest.insert(rest.end(), group.begin(), group.end());
        continue;
      }
      if (data_type() == DataType::kTransactions) std::ranges::sort(shared);
      for (const std::size_t person : group) objects[person].data = shared;
    }
    return rest;
  }

  // The most people among whom no sensitive value has a share above 1/l. The others go to `rest`.
  People diverse_part(const People& group, const std::vector<PersonalData>& objects, People& rest) const {
    std::map<std::string_view, std::size_t> holders;
    for (const std::size_t person : group) ++holders[objects[person].sensitive];
    const auto size_with = [&](std::size_t most) {
      return std::accumulate(holders.begin(), holders.end(), std::size_t{0},
                             [most](std::size_t sum, const auto& value) { return sum + std::min(value.second, most); });
    };
    std::size_t most = group.size() / l_;
    while (size_with(most) < most * l_) most = size_with(most) / l_;
    holders.clear();
    People kept;
    for (const std::size_t person : group)
      (++holders[objects[person].sensitive] <= most ? kept : rest).push_back(person);
    return kept;
  }

  bool diverse_;
  std::size_t k_ = 0;
  std::size_t l_ = 1;
};

}  // namespace

std::unique_ptr<PrivacyAlgorithm> grouping(DataType data, AttackType attack) {
  return std::make_unique<SharedBeginnings>(data, attack == AttackType::kHistory);
}

}  // namespace bennu::privacy

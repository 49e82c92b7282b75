#include "operators/gossip/sampler.hpp"

#include <algorithm>

namespace bennu::gossip {
namespace {

// A descriptor stays in the views for about half as many rounds as a view has places.
constexpr std::size_t kLongestAgePerPlace = 2;

std::size_t random_place(std::size_t places, Random& random) { return static_cast<std::size_t>(random.below(places)); }

}  // namespace

void PeerSampler::age() {
  for (Descriptor& each : view_) ++each.age;
  std::erase_if(view_, [this](const Descriptor& each) { return each.age > kLongestAgePerPlace * setup_.view; });
}

std::vector<Descriptor> PeerSampler::offer(Random& random) {
  const std::size_t offered = std::min(view_.size(), setup_.view / 2 - 1);
  std::size_t eligible = view_.size();
  for (; eligible > offered && view_.size() - eligible < setup_.healing; --eligible) {
    const auto end = view_.begin() + static_cast<std::ptrdiff_t>(eligible);
    std::iter_swap(std::ranges::max_element(view_.begin(), end, {}, &Descriptor::age), end - 1);
  }
  for (std::size_t place = 0; place < offered; ++place) {
    std::swap(view_[place], view_[place + random_place(eligible - place, random)]);
  }
  return {view_.begin(), view_.begin() + static_cast<std::ptrdiff_t>(offered)};
}

void PeerSampler::merge(std::vector<Descriptor> received, Random& random) {
  for (Descriptor& each : received) {
    const auto known =
        std::ranges::find_if(view_, [index = each.index()](const Descriptor& old) { return old.index() == index; });
    if (known == view_.end()) {
      view_.push_back(std::move(each));
    } else if (each.age < known->age) {
      *known = std::move(each);
    }
  }
  const auto excess = [this] { return view_.size() - std::min(view_.size(), setup_.view); };
  for (std::size_t left = std::min(setup_.healing, excess()); left > 0; --left) {
    view_.erase(std::ranges::max_element(view_, {}, &Descriptor::age));
  }
  view_.erase(view_.begin(), view_.begin() + static_cast<std::ptrdiff_t>(std::min(setup_.swapping, excess())));
  while (excess() > 0) {
    std::swap(view_[random_place(view_.size(), random)], view_.back());
    view_.pop_back();
  }
}

}  // namespace bennu::gossip

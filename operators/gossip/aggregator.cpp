#include "operators/gossip/aggregator.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace bennu::gossip {

Aggregates aggregates_of(std::vector<double> values, std::size_t top) {
  const auto count = static_cast<double>(values.size());
  const auto [least, most] = std::ranges::minmax(values);
  Aggregates all{.sum = std::accumulate(values.begin(), values.end(), 0.0), .minimum = least, .maximum = most};
  all.average = all.sum / count;
  double squares = 0;
  for (const double value : values) squares += (value - all.average) * (value - all.average);
  all.deviation = std::sqrt(squares / count);
  all.top.resize(std::min(top, values.size()));
  std::ranges::partial_sort_copy(values, all.top, std::greater());
  return all;
}

Aggregator::Member& Aggregator::member(std::uint32_t index) {
  if (index >= members_.size()) {
    members_.resize(index + 1);
    values_.resize(members_.size() * dimensions_);
  }
  return members_[index];
}

std::span<const double> Aggregator::value_of(std::uint32_t index) const {
  return std::span(values_).subspan(index * dimensions_, dimensions_);
}

std::vector<double> Aggregator::values(std::size_t dimension) const {
  std::vector<double> counted;
  counted.reserve(members_.size());
  for (std::size_t index = 0; index < members_.size(); ++index) {
    if (members_[index].is_counted()) counted.push_back(values_[index * dimensions_ + dimension]);
  }
  return counted;
}

// The check for false positives. A Bloom filter never forgets, so a claim that the other end's filter denies is false.
// Where both agree, they may both be wrong, and the member's entry decides.
StateId Aggregator::confirm(std::uint64_t key, StateId counted, const Recollection& recollection) {
  const bool has_met = met_.contains(key);
  bool is_refuted = has_met ? counted == kNoState : recollection.has_met;
  StateId confirmed = kNoState;
  recollection.for_each_state([&](StateId state) {
    if (has_met && counted_.contains(state, key) && state == counted) {
      confirmed = state;
    } else {
      is_refuted = true;
    }
  });
  if (is_refuted) ++false_positives_;
  return confirmed;
}

std::optional<Pull> Aggregator::on_push(const Descriptor& from, const Push& push, Round now) {
  Member& known = member(from.index());
  if (known.life == from.life && push.version < known.version) return std::nullopt;
  const StateId replaced = confirm(from.key(), known.life == from.life ? known.state : kNoState, push.recollection);
  // A node that has lost its state takes the place of its earlier life.
  if (known.state != kNoState) counted_.remove(known.state, Descriptor::key_of(from.index(), known.life));
  met_.add(from.key());
  counted_.add(push.state, from.key());
  known = {.life = from.life,
           .state = push.state,
           .heard = now,
           .checked = now,
           .version = push.version,
           .address = from.address};
  std::ranges::copy(push.value, values_.begin() + static_cast<std::ptrdiff_t>(from.index() * dimensions_));
  return Pull{push.version, replaced};
}

}  // namespace bennu::gossip

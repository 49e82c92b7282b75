#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "operators/gossip/bloom.hpp"
#include "operators/gossip/messages.hpp"

namespace bennu::gossip {

// Of one dimension.
struct Aggregates {
  double sum = 0;
  double average = 0;
  double minimum = 0;
  double maximum = 0;
  double deviation = 0;  // Of the population.
  std::vector<double> top;
};

// The values must not be empty.
Aggregates aggregates_of(std::vector<double> values, std::size_t top);

// Counts one state of each member. The paper's aggregator has only the filters. This one also keeps what it counts for
// whom, as a node that has left cannot say which value to take out. That also settles what the filters leave in doubt.
class Aggregator {
 public:
  struct Member {
    Life life = Life::kNone;
    StateId state = kNoState;
    bool is_missing = false;
    Round heard = 0;    // When it is last known to have been there.
    Round checked = 0;  // What it gave out before this is no news.
    std::uint64_t version = 0;
    PeerAddress address;

    bool is_counted() const { return state != kNoState && !is_missing; }
    void serialize(auto& archive, unsigned /*version*/) {
      archive(life, state, is_missing, heard, checked, version, address);
    }
  };

  Aggregator(std::size_t members, std::size_t dimensions) : dimensions_(dimensions), met_(members), counted_(members) {}

  // Nothing for a push that a later one has overtaken. Its value must have the right dimensions.
  std::optional<Pull> on_push(const Descriptor& from, const Push& push, Round now);

  // By index, up to the highest that has been asked for.
  const std::vector<Member>& members() const { return members_; }
  Member& member(std::uint32_t index);
  std::span<const double> value_of(std::uint32_t index) const;
  // Of the members that are counted, in the order of their indexes, so that equal states give equal sums.
  std::vector<double> values(std::size_t dimension) const;
  // Sessions in which a filter at either end claimed what was not so.
  std::uint64_t false_positives() const { return false_positives_; }

  void serialize(auto& archive, unsigned /*version*/) {
    archive(met_, counted_, members_, values_, false_positives_);
    Reader::require(values_.size() == members_.size() * dimensions_, "the states have other dimensions");
  }

 private:
  StateId confirm(std::uint64_t key, StateId counted, const Recollection& recollection);

  std::size_t dimensions_;
  BloomFilter met_;          // The paper's DMA.
  CountingFilters counted_;  // SMA: a set for each number of a state.
  std::vector<Member> members_;
  std::vector<double> values_;
  std::uint64_t false_positives_ = 0;
};

}  // namespace bennu::gossip

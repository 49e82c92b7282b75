#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "operators/gossip/bloom.hpp"
#include "operators/gossip/messages.hpp"

namespace bennu::gossip {

// Which aggregators go first: those that do not count this node at all, or those that count an earlier state.
enum class Strategy : std::uint8_t { kExploitation, kUpdate };

struct DisseminatorSetup {
  std::size_t members = 0;   // What its filters are made for.
  std::size_t pool = 0;      // For each standing.
  std::size_t sessions = 0;  // The most that it begins in an epoch.
  Strategy strategy = Strategy::kExploitation;
};

// Brings one node's selected state to every aggregator. All that it remembers of past sessions is in Bloom filters.
class Disseminator {
 public:
  enum class Standing : std::uint8_t { kUnexploited, kOutdated, kExploited };

  struct Session {
    Descriptor aggregator;
    Push push;
    Round began = 0;

    void serialize(auto& archive, unsigned /*version*/) { archive(aggregator, push, began); }
  };

  explicit Disseminator(DisseminatorSetup setup) : setup_(setup), met_(setup.members), counted_by_(setup.members) {}

  // False if that is its state already.
  bool select(const Point& value);
  StateId selected() const { return selected_; }
  // Only once it has a state.
  const Point& value() const { return states_[selected_ - first_]; }
  Push push() const { return {version_, selected_, value()}; }
  // The selected state, once hardly an aggregator has been found to need it.
  StateId settled_on() const;
  Standing standing_of(const Descriptor& aggregator) const;

  // Puts an aggregator that was sampled into the pool, if there is room.
  void consider(const Descriptor& aggregator);
  // For one that says that it does not count the selected state, whatever the filters say.
  void insist_on(const Descriptor& aggregator);
  // Once an epoch. Returns the new sessions, which stay valid until the next call of anything.
  std::span<const Session> begin_sessions(Round now);
  void on_pull(const Descriptor& aggregator, const Pull& pull);

  void serialize(auto& archive, unsigned /*version*/) {
    archive(states_, first_, selected_, version_, met_, counted_by_, pool_, places_, sessions_, idle_epochs_);
    Reader::require(selected_ == kNoState || (selected_ >= first_ && selected_ - first_ < states_.size()),
                    "the selected state is not a possible one");
  }

 private:
  enum class Place : char { kNone, kResting, kDue };  // Due ones wait for a session, or are in one.

  std::vector<Descriptor>& pooled(Standing standing) { return pool_.at(static_cast<std::size_t>(standing)); }
  Place place_of(std::uint32_t index) const;
  void set_place(std::uint32_t index, Place place);
  Recollection recall(const Descriptor& aggregator) const;
  void give_up_sessions(Round begun_by);
  void forget_who_counts_what();

  DisseminatorSetup setup_;
  std::vector<Point> states_;  // The possible ones, as far as they have been selected.
  StateId first_ = 1;          // The id of the first of them.
  StateId selected_ = kNoState;
  std::uint64_t version_ = 0;
  BloomFilter met_;             // The paper's AMD.
  CountingFilters counted_by_;  // AMS: a set for each state.
  std::array<std::vector<Descriptor>, 3> pool_;
  Bytes places_;  // By index.
  std::vector<Session> sessions_;
  std::uint32_t idle_epochs_ = 0;
};

}  // namespace bennu::gossip

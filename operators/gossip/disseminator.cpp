#include "operators/gossip/disseminator.hpp"

#include <algorithm>

namespace bennu::gossip {
namespace {

constexpr Round kSessionTimeout = 2 * kRoundsPerEpoch;
constexpr std::uint32_t kIdleEpochsToSettle = 2;

}  // namespace

Disseminator::Place Disseminator::place_of(std::uint32_t index) const {
  return index < places_.size() ? static_cast<Place>(places_[index]) : Place::kNone;
}

void Disseminator::set_place(std::uint32_t index, Place place) {
  if (index >= places_.size()) places_.resize(index + 1);
  places_[index] = static_cast<char>(place);
}

// Every aggregator becomes outdated, which costs sessions and nothing else.
void Disseminator::forget_who_counts_what() {
  for (const Session& session : std::exchange(sessions_, {})) set_place(session.aggregator.index(), Place::kNone);
  counted_by_.clear();
}

bool Disseminator::select(const Point& value) {
  if (selected_ != kNoState && value == this->value()) return false;
  if (counted_by_.is_overfull()) forget_who_counts_what();
  auto state = std::ranges::find(states_, value);
  if (state == states_.end()) {
    if (states_.size() == kMaxStates) {
      first_ += kMaxStates;
      states_.clear();
      forget_who_counts_what();
    }
    state = states_.insert(states_.end(), value);
  }
  selected_ = first_ + static_cast<StateId>(state - states_.begin());
  ++version_;
  idle_epochs_ = 0;
  for (const std::vector<Descriptor>& pooled : std::exchange(pool_, {})) {
    for (const Descriptor& aggregator : pooled) {
      set_place(aggregator.index(), Place::kNone);
      consider(aggregator);
    }
  }
  return true;
}

StateId Disseminator::settled_on() const { return idle_epochs_ >= kIdleEpochsToSettle ? selected_ : kNoState; }

Disseminator::Standing Disseminator::standing_of(const Descriptor& aggregator) const {
  if (!met_.contains(aggregator.key())) return Standing::kUnexploited;
  return counted_by_.contains(selected_, aggregator.key()) ? Standing::kExploited : Standing::kOutdated;
}

void Disseminator::consider(const Descriptor& aggregator) {
  if (place_of(aggregator.index()) != Place::kNone) return;
  const Standing standing = standing_of(aggregator);
  if (pooled(standing).size() >= setup_.pool) return;
  pooled(standing).push_back(aggregator);
  set_place(aggregator.index(), standing == Standing::kExploited ? Place::kResting : Place::kDue);
}

void Disseminator::insist_on(const Descriptor& aggregator) {
  if (place_of(aggregator.index()) == Place::kDue || pooled(Standing::kOutdated).size() >= setup_.pool) return;
  std::erase_if(pooled(Standing::kExploited),
                [&](const Descriptor& each) { return each.index() == aggregator.index(); });
  pooled(Standing::kOutdated).push_back(aggregator);
  set_place(aggregator.index(), Place::kDue);
}

Recollection Disseminator::recall(const Descriptor& aggregator) const {
  Recollection recollection{.has_met = met_.contains(aggregator.key()), .first = first_};
  for (StateId offset = 0; recollection.has_met && offset < states_.size(); ++offset) {
    if (counted_by_.contains(first_ + offset, aggregator.key())) recollection.counts |= 1U << offset;
  }
  return recollection;
}

// The push may have arrived, so the aggregator can no longer be trusted to count what it did before.
void Disseminator::give_up_sessions(Round begun_by) {
  std::erase_if(sessions_, [&](const Session& session) {
    if (session.began > begun_by) return false;
    session.push.recollection.for_each_state(
        [&](StateId state) { counted_by_.remove(state, session.aggregator.key()); });
    set_place(session.aggregator.index(), Place::kNone);
    return true;
  });
}

std::span<const Disseminator::Session> Disseminator::begin_sessions(Round now) {
  give_up_sessions(now - kSessionTimeout);
  if (selected_ == kNoState) return {};
  const std::size_t before = sessions_.size();
  std::array order{Standing::kUnexploited, Standing::kOutdated};
  if (setup_.strategy == Strategy::kUpdate) std::ranges::reverse(order);
  for (const Standing standing : order) {
    // The latest to be sampled are the likeliest to be there.
    for (auto& due = pooled(standing); !due.empty() && sessions_.size() - before < setup_.sessions; due.pop_back()) {
      Push pushed = push();
      pushed.recollection = recall(due.back());
      sessions_.push_back({std::move(due.back()), std::move(pushed), now});
    }
  }
  // Stragglers and lost messages keep a few sessions going, which must not put off the search for false positives.
  const bool is_busy = 4 * (sessions_.size() - before) > setup_.sessions;
  if (idle_epochs_ < kIdleEpochsToSettle) idle_epochs_ = is_busy ? 0 : idle_epochs_ + 1;
  return std::span(sessions_).subspan(before);
}

void Disseminator::on_pull(const Descriptor& aggregator, const Pull& pull) {
  const auto session = std::ranges::find_if(sessions_, [&](const Session& each) {
    return each.aggregator.index() == aggregator.index() && each.push.version == pull.version;
  });
  if (session == sessions_.end()) return;
  met_.add(aggregator.key());
  if (pull.replaced != kNoState) counted_by_.remove(pull.replaced, aggregator.key());
  counted_by_.add(session->push.state, aggregator.key());
  std::swap(*session, sessions_.back());
  sessions_.pop_back();
  set_place(aggregator.index(), Place::kNone);
  consider(aggregator);
}

}  // namespace bennu::gossip

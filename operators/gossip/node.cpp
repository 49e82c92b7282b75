#include "operators/gossip/node.hpp"

#include <algorithm>

#include "base/overloaded.hpp"

namespace bennu::gossip {
namespace {

// A node calls on its contacts while it is new or alone, and later now and then, so that a network that was split
// grows together again. One that stays alone tries ever more of them.
constexpr Round kRoundsAsNewcomer = 4 * kRoundsPerEpoch;
constexpr Round kRoundsBetweenCalls = 8 * kRoundsPerEpoch;
constexpr Round kMostFurtherContacts = 64;

// Peer sampling brings word of every member now and then, and of each the more seldom the more there are. A member is
// asked only if there was none for as long as it takes to look at them all, at this rate.
constexpr std::size_t kWatchedPerRound = 8;
constexpr Round kShortestSilence = 4 * kRoundsPerEpoch;
constexpr std::size_t kMostSuspects = 256;

constexpr Round kRoundsToTellOfDeparture = 4 * kRoundsPerEpoch;
constexpr std::size_t kMostDeparturesTold = 64;

constexpr std::size_t kMostDescriptors = 1024;
constexpr std::size_t kLongestAddress = 512;

bool is_sound(const Descriptor& peer) {
  return peer.index() < kMaxMembers && peer.life != Life::kNone && peer.address.where.size() <= kLongestAddress &&
         peer.age < std::numeric_limits<std::uint32_t>::max() / 2;
}

}  // namespace

std::size_t Node::contacts_wanted() const {
  if (!sampler_.view().empty() && now_ >= kRoundsAsNewcomer && now_ % kRoundsBetweenCalls != 0) return 0;
  return setup_.contacts + static_cast<std::size_t>(std::min(lonely_rounds_ / kRoundsAsNewcomer, kMostFurtherContacts));
}

Dispatch Node::play_round(Delivery delivery, bool begins_epoch, Random& random) {
  ++now_;
  while (self_.life == Life::kNone) self_.life = static_cast<Life>(random.next());
  self_.address = std::move(delivery.self);
  self_.settled_on = disseminator_.settled_on();
  sampler_.age();
  if (disseminator_.selected() != aggregator_.member(self_.index()).state) {
    aggregator_.on_push(self_, disseminator_.push(), now_);
  }

  dispatch_.letters.reserve(delivery.letters.size() + 2 + (begins_epoch ? setup_.disseminator.sessions : 0));
  for (const Bytes& letter : delivery.letters) {
    try {
      receive(decode<Message>(letter), random);
    } catch (const DecodeError&) {
      dispatch_.met_nonsense = true;
    }
  }

  const std::vector<Descriptor>& view = sampler_.view();
  lonely_rounds_ = view.empty() ? lonely_rounds_ + 1 : 0;
  const auto any_of = [&random](const auto& items) {
    return items[static_cast<std::size_t>(random.below(items.size()))];
  };
  if (!view.empty()) shuffle_with(any_of(view).address, true, random);
  if (!delivery.contacts.empty()) shuffle_with(any_of(delivery.contacts), true, random);

  if (begins_epoch) {
    for (const Disseminator::Session& session : disseminator_.begin_sessions(now_)) {
      ++effort_.sessions;
      send(session.aggregator.address, session.push);
    }
  }
  watch_members();
  return std::exchange(dispatch_, {});
}

void Node::send(const PeerAddress& to, decltype(Message::content) content) {
  const auto* shuffle = std::get_if<Shuffle>(&content);
  if (shuffle == nullptr) ++effort_.messages;
  Bytes body;
  body.reserve((2 + (shuffle == nullptr ? 0 : shuffle->view.size())) * (self_.address.where.size() + 28));
  Writer(body) & Message{self_, std::move(content)};
  dispatch_.letters.push_back({to, std::move(body)});
}

bool Node::makes_sense(const Message& message) const {
  if (const auto* push = std::get_if<Push>(&message.content)) {
    if (push->state == kNoState || push->value.size() != setup_.dimensions || !is_in_range(push->value)) return false;
  } else if (const auto* shuffle = std::get_if<Shuffle>(&message.content)) {
    if (shuffle->view.size() > kMostDescriptors || shuffle->departed.size() > kMostDeparturesTold ||
        !std::ranges::all_of(shuffle->view, is_sound)) {
      return false;
    }
  }
  return is_sound(message.from) && message.from.index() != self_.index();
}

void Node::receive(Message message, Random& random) {
  Reader::require(makes_sense(message), "it is no message of this network");
  const Descriptor& from = message.from;
  if (Aggregator::Member& sender = aggregator_.member(from.index()); sender.life == from.life) sender.heard = now_;
  std::visit(Overloaded{[&](Shuffle& shuffle) { on_shuffle(from, std::move(shuffle), random); },
                        [&](const Push& push) { on_push(from, push); },
                        [&](const Pull& pull) { disseminator_.on_pull(from, pull); },
                        [&](const Question& question) {
                          send(from.address, Answer());
                          const StateId counted = question.life == self_.life ? question.counted : kNoState;
                          if (counted != disseminator_.selected()) disseminator_.insist_on(from);
                        },
                        [](const Answer&) {}},
             message.content);
}

void Node::on_push(const Descriptor& from, const Push& push) {
  const bool was_missing = aggregator_.member(from.index()).is_missing;
  const std::optional<Pull> pull = aggregator_.on_push(from, push, now_);
  if (!pull) return;
  if (was_missing) dispatch_.back.push_back(from.index());
  send(from.address, *pull);
}

void Node::shuffle_with(const PeerAddress& peer, bool wants_answer, Random& random) {
  Shuffle shuffle{wants_answer, sampler_.offer(random)};
  for (const Noted& member : departed_) shuffle.departed.push_back(member.index);
  send(peer, std::move(shuffle));
}

void Node::on_shuffle(const Descriptor& from, Shuffle shuffle, Random& random) {
  if (shuffle.wants_answer) shuffle_with(from.address, false, random);
  for (const std::uint32_t index : shuffle.departed) suspect(index, kRoundsPerEpoch);
  std::vector<Descriptor>& received = shuffle.view;
  std::erase_if(received, [this](const Descriptor& peer) { return peer.index() == self_.index(); });
  received.push_back(from);
  for (Descriptor& peer : received) {
    ++peer.age;  // For its wait in the postbox.
    on_sampled(peer);
  }
  sampler_.merge(std::move(received), random);
}

void Node::on_sampled(const Descriptor& peer) {
  Aggregator::Member& member = aggregator_.member(peer.index());
  const Round given_out = now_ - peer.age;
  const bool is_news = given_out > member.checked;
  if (member.is_missing && !is_news) return;
  disseminator_.consider(peer);
  const bool is_same = member.life == peer.life;
  if (is_same) member.heard = std::max(member.heard, given_out);
  // It believes that this node counts its state: a filter is wrong, or this node has taken it for gone.
  if (is_news && peer.settled_on != kNoState && (!is_same || member.is_missing || member.state != peer.settled_on)) {
    member.checked = now_ + kRoundsPerEpoch;  // Its session waits for its next epoch.
    ask(peer.address);
  }
}

void Node::ask(const PeerAddress& member) {
  const Aggregator::Member& known = aggregator_.member(member.index);
  send(member, Question{known.life, known.is_counted() ? known.state : kNoState});
}

void Node::suspect(std::uint32_t index, Round silence) {
  if (index >= aggregator_.members().size() || index == self_.index() || suspects_.size() == kMostSuspects) return;
  const Aggregator::Member& member = aggregator_.members()[index];
  if (member.is_counted() && now_ - member.heard > silence &&
      std::ranges::find(suspects_, index, &Noted::index) == suspects_.end()) {
    suspects_.push_back({index, now_});
  }
}

void Node::watch_members() {
  const std::size_t members = aggregator_.members().size();
  const Round silence = std::max(kShortestSilence, static_cast<Round>(members / kWatchedPerRound));
  for (std::size_t looked = 0; looked < std::min(members, kWatchedPerRound); ++looked) {
    next_to_watch_ = static_cast<std::uint32_t>((next_to_watch_ + 1) % members);
    suspect(next_to_watch_, silence);
  }
  std::erase_if(departed_, [this](const Noted& member) { return now_ - member.since > kRoundsToTellOfDeparture; });
  std::erase_if(suspects_, [this](const Noted& suspect) {
    Aggregator::Member& member = aggregator_.member(suspect.index);
    if (member.heard >= suspect.since) return true;
    if (now_ - suspect.since < setup_.patience) {
      ask(member.address);
      return false;
    }
    member.is_missing = true;
    member.checked = now_;
    dispatch_.gone.push_back(suspect.index);
    if (departed_.size() == kMostDeparturesTold) departed_.erase(departed_.begin());
    departed_.push_back({suspect.index, now_});
    return true;
  });
}

}  // namespace bennu::gossip

#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "operators/gossip/aggregator.hpp"
#include "operators/gossip/disseminator.hpp"
#include "operators/gossip/sampler.hpp"

namespace bennu::gossip {

struct NodeSetup {
  SamplerSetup sampler;
  DisseminatorSetup disseminator;
  std::size_t dimensions = 1;
  std::size_t contacts = 0;
  Round patience = 0;  // For so long it asks a silent member in every round, before it takes its value out.
};

// What a round starts from.
struct Delivery {
  PeerAddress self;
  std::vector<PeerAddress> contacts;
  std::vector<Bytes> letters;

  void serialize(auto& archive, unsigned /*version*/) { archive(self, contacts, letters); }
};

// What came of it.
struct Dispatch {
  std::vector<Letter> letters;
  std::vector<std::uint32_t> gone;  // Members whose values have left the aggregates,
  std::vector<std::uint32_t> back;  // and those that are counted again.
  bool met_nonsense = false;
};

struct Effort {
  std::uint64_t sessions = 0;
  std::uint64_t messages = 0;  // All that it has sent, but for peer sampling.

  void serialize(auto& archive, unsigned /*version*/) { archive(sessions, messages); }
};

// One node of DIAS: peer sampling, a disseminator and an aggregator, and a watch on who is still there. It does no I/O.
class Node {
 public:
  explicit Node(const NodeSetup& setup)
      : setup_(setup),
        sampler_(setup.sampler),
        disseminator_(setup.disseminator),
        aggregator_(setup.disseminator.members, setup.dimensions) {}

  void select(const Point& value) { disseminator_.select(value); }
  // How many contacts the next round could use.
  std::size_t contacts_wanted() const;
  // Every fourth must begin an epoch. The node's index must be below kMaxMembers.
  Dispatch play_round(Delivery delivery, bool begins_epoch, Random& random);

  const PeerSampler& sampler() const { return sampler_; }
  const Disseminator& disseminator() const { return disseminator_; }
  const Aggregator& aggregator() const { return aggregator_; }
  const Effort& effort() const { return effort_; }

  void serialize(auto& archive, unsigned /*version*/) {
    archive(self_, now_, lonely_rounds_, sampler_, disseminator_, aggregator_, next_to_watch_, suspects_, departed_,
            effort_);
  }

 private:
  struct Noted {
    std::uint32_t index = 0;
    Round since = 0;

    void serialize(auto& archive, unsigned /*version*/) { archive(index, since); }
  };

  bool makes_sense(const Message& message) const;
  void receive(Message message, Random& random);
  void on_shuffle(const Descriptor& from, Shuffle shuffle, Random& random);
  void on_push(const Descriptor& from, const Push& push);
  void on_sampled(const Descriptor& peer);
  void shuffle_with(const PeerAddress& peer, bool wants_answer, Random& random);
  void ask(const PeerAddress& member);
  void suspect(std::uint32_t index, Round silence);
  void watch_members();
  void send(const PeerAddress& to, decltype(Message::content) content);

  NodeSetup setup_;
  Descriptor self_;
  Round now_ = 0;
  Round lonely_rounds_ = 0;
  PeerSampler sampler_;
  Disseminator disseminator_;
  Aggregator aggregator_;
  std::uint32_t next_to_watch_ = 0;
  std::vector<Noted> suspects_;
  std::vector<Noted> departed_;  // Lately, oldest first.
  Effort effort_;
  Dispatch dispatch_;  // Of the round under way.
};

}  // namespace bennu::gossip

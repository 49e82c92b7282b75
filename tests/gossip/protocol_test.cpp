#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "operators/gossip/node.hpp"

namespace bennu::gossip {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

NodeSetup usual() {
  return {.sampler = {.view = 20, .healing = 2, .swapping = 8},
          .disseminator = {.members = 200, .pool = 20, .sessions = 10},
          .contacts = 1,
          .patience = 4 * kRoundsPerEpoch};
}

// Nodes that each know only the one before them, on a network that loses, repeats and delays letters.
class Swarm {
 public:
  Swarm(std::uint32_t size, const NodeSetup& setup) : setup_(setup) {
    while (nodes.size() < size) join();
  }

  void join() {
    nodes.emplace_back(setup_);
    select(static_cast<std::uint32_t>(nodes.size() - 1), 0);
  }
  // Each node's values are its own, so a sum shows whose are in it.
  void select(std::uint32_t node, std::uint64_t state) {
    nodes[node].select({values[node] = node + static_cast<double>(state) / 64});
  }
  void wipe(std::uint32_t node) { nodes[node] = Node(setup_); }

  void pass(int epochs) {
    for (Round round = 0; round < epochs * kRoundsPerEpoch; ++round, ++now_) {
      for (std::uint32_t index = 0; index < nodes.size(); ++index) play(index);
    }
  }

  std::vector<double> truth() const {
    std::vector<double> all;
    for (const auto& [node, value] : values) {
      if (!down.contains(node)) all.push_back(value);
    }
    return all;
  }
  std::size_t wrong_nodes() const {
    std::size_t wrong = 0;
    for (std::uint32_t index = 0; index < nodes.size(); ++index) {
      if (!down.contains(index) && nodes[index].aggregator().values(0) != truth()) ++wrong;
    }
    return wrong;
  }
  std::uint64_t total(const std::function<std::uint64_t(const Node&)>& of) const {
    return std::transform_reduce(nodes.begin(), nodes.end(), std::uint64_t{0}, std::plus(), of);
  }
  std::uint64_t sessions() const {
    return total([](const Node& node) { return node.effort().sessions; });
  }

  std::vector<Node> nodes;
  std::map<std::uint32_t, double> values;
  std::set<std::uint32_t> down;
  std::multiset<std::uint32_t> gone;
  std::multiset<std::uint32_t> back;
  double loss = 0;
  double repeats = 0;
  std::uint64_t longest_delay = 0;  // In rounds.
  std::uint32_t wall = 0;           // No letter passes between the nodes below this and the others.
  bool restores_each_round = false;
  Random random{7};

 private:
  void play(std::uint32_t index) {
    Delivery delivery{.self = {index}, .letters = std::move(under_way_[{now_, index}])};
    under_way_.erase({now_, index});
    if (down.contains(index)) return;
    Node& node = nodes[index];
    if (restores_each_round) {
      const Bytes state = encode(node);
      decode_into(state, node = Node(setup_));
    }
    if (node.contacts_wanted() > 0 && index > 0) delivery.contacts = {{index - 1}};
    const Dispatch dispatch = node.play_round(std::move(delivery), now_ % kRoundsPerEpoch == 0, random);
    EXPECT_FALSE(dispatch.met_nonsense);
    gone.insert(dispatch.gone.begin(), dispatch.gone.end());
    back.insert(dispatch.back.begin(), dispatch.back.end());
    for (const Letter& letter : dispatch.letters) {
      if (random.chance(loss) || (index < wall) != (letter.to.index < wall)) continue;
      do {
        const auto delay = static_cast<Round>(random.below(longest_delay + 1));
        under_way_[{now_ + 1 + delay, letter.to.index}].push_back(letter.body);
      } while (random.chance(repeats));
    }
  }

  NodeSetup setup_;
  Round now_ = 0;
  std::map<std::pair<Round, std::uint32_t>, std::vector<Bytes>> under_way_;
};

Descriptor peer(std::uint32_t index, std::uint32_t age = 0) {
  return {.address = {index}, .life = Life{1}, .age = age};
}

std::vector<std::uint32_t> indexes_in(const std::vector<Descriptor>& view) {
  std::vector<std::uint32_t> indexes;
  std::ranges::transform(view, std::back_inserter(indexes), &Descriptor::index);
  return indexes;
}

TEST(Bloom, NeverForgetsAndSeldomInvents) {
  BloomFilter simple(1000);
  CountingFilters counting(1000);
  for (std::uint32_t key = 0; key < 1000; ++key) {
    simple.add(key);
    counting.add(9, key);
    counting.remove(9, key);
    counting.add(key % 5, key);
  }
  for (std::uint32_t key = 0; key < 1000; ++key) ASSERT_TRUE(simple.contains(key) && counting.contains(key % 5, key));
  int simple_errors = 0;
  int counting_errors = 0;
  for (std::uint32_t key = 1000; key < 101'000; ++key) {
    simple_errors += simple.contains(key) ? 1 : 0;
    counting_errors += counting.contains(key / 1000 + 5, key % 1000) ? 1 : 0;
  }
  EXPECT_LT(simple_errors, 1000);
  EXPECT_LT(counting_errors, 1000);
  for (std::uint32_t key = 0; key < 1000; ++key) counting.remove(key % 5, key);
  EXPECT_EQ(encode(counting), encode(CountingFilters(1000)));
}

TEST(PeerSampling, HealingDropsTheOldestAndSwappingWhatWasGivenAway) {
  Random random;
  PeerSampler sampler({.view = 6, .healing = 1, .swapping = 2});
  sampler.merge({peer(1, 1), peer(2, 9), peer(3, 1), peer(4, 1), peer(5, 1), peer(6, 1)}, random);
  const std::vector<std::uint32_t> given = indexes_in(sampler.offer(random));
  ASSERT_EQ(given.size(), 2U);
  EXPECT_THAT(given, testing::Each(testing::Ne(2U)));
  sampler.merge({peer(7), peer(8), peer(9)}, random);
  std::set<std::uint32_t> expected{1, 3, 4, 5, 6, 7, 8, 9};
  for (const std::uint32_t index : given) expected.erase(index);
  EXPECT_THAT(indexes_in(sampler.view()), testing::UnorderedElementsAreArray(expected));
}

TEST(PeerSampling, AChainBecomesAnEvenOverlayThatForgetsTheDead) {
  Swarm swarm(150, usual());
  swarm.pass(15);
  std::vector<int> known_by(150);
  for (const Node& node : swarm.nodes) {
    ASSERT_EQ(node.sampler().view().size(), 20U);
    for (const Descriptor& each : node.sampler().view()) ++known_by[each.index()];
  }
  EXPECT_GE(std::ranges::min(known_by), 5);
  EXPECT_LE(std::ranges::max(known_by), 45);

  for (std::uint32_t index = 75; index < 150; ++index) swarm.down.insert(index);
  swarm.pass(7);  // Less than the age at which any descriptor is dropped.
  for (std::uint32_t index = 0; index < 75; ++index) {
    EXPECT_THAT(indexes_in(swarm.nodes[index].sampler().view()), testing::Each(testing::Lt(75U)));
  }
}

TEST(Disseminator, EachStrategyServesItsKindFirst) {
  for (const Strategy strategy : {Strategy::kExploitation, Strategy::kUpdate}) {
    Disseminator disseminator({.members = 100, .pool = 5, .sessions = 1, .strategy = strategy});
    disseminator.select({1});
    disseminator.consider(peer(1));
    disseminator.on_pull(peer(1), {disseminator.begin_sessions(0)[0].push.version});
    EXPECT_EQ(disseminator.standing_of(peer(1)), Disseminator::Standing::kExploited);
    disseminator.select({2});
    EXPECT_EQ(disseminator.standing_of(peer(1)), Disseminator::Standing::kOutdated);
    // Nobody has heard of the second state, so going back to the first costs nothing.
    disseminator.select({1});
    EXPECT_THAT(disseminator.begin_sessions(4), IsEmpty());

    disseminator.select({2});
    disseminator.consider(peer(2));
    EXPECT_EQ(disseminator.standing_of(peer(2)), Disseminator::Standing::kUnexploited);
    const auto sessions = disseminator.begin_sessions(8);
    ASSERT_EQ(sessions.size(), 1U);
    EXPECT_EQ(sessions[0].aggregator.index(), strategy == Strategy::kUpdate ? 1U : 2U);
  }
}

TEST(Aggregator, CorrectsAStateAndIgnoresOneThatWasOvertaken) {
  Aggregator aggregator(100, 1);
  aggregator.on_push(peer(0), {.version = 1, .state = 1, .value = {4}}, 0);
  aggregator.on_push(peer(3), {.version = 1, .state = 1, .value = {10}}, 0);
  // The disseminator's filters also claim the third state.
  const Push second{.version = 2, .state = 2, .value = {2}, .recollection = {true, 1, 0b101}};
  EXPECT_EQ(aggregator.on_push(peer(3), second, 0)->replaced, 1U);
  EXPECT_EQ(aggregator.false_positives(), 1U);
  EXPECT_EQ(aggregator.on_push(peer(3), second, 0)->replaced, kNoState);
  EXPECT_FALSE(aggregator.on_push(peer(3), {.version = 1, .state = 1, .value = {10}}, 0));
  EXPECT_THAT(aggregator.values(0), ElementsAre(4, 2));

  const Aggregates all = aggregates_of({2, 4, 4, 4, 5, 5, 7, 9}, 3);
  EXPECT_THAT((std::vector{all.sum, all.average, all.minimum, all.maximum, all.deviation}),
              ElementsAre(40, 5, 2, 9, 2));
  EXPECT_THAT(all.top, ElementsAre(9, 7, 5));
}

TEST(Dias, ReachesTheExactAggregatesAndThenStops) {
  Swarm swarm(100, usual());
  swarm.pass(1);
  EXPECT_EQ(swarm.wrong_nodes(), 100U);
  swarm.pass(30);
  EXPECT_EQ(swarm.wrong_nodes(), 0U);
  EXPECT_EQ(swarm.sessions(), 100U * 99);
  swarm.pass(30);
  EXPECT_EQ(swarm.sessions(), 100U * 99);
  EXPECT_THAT(swarm.gone, IsEmpty());
}

TEST(Dias, CountsNothingTwiceWhateverIsLostRepeatedOrLate) {
  for (const std::size_t filters_for : {200U, 1U}) {
    SCOPED_TRACE(filters_for);
    NodeSetup setup = usual();
    setup.disseminator.members = filters_for;
    Swarm swarm(30, setup);
    swarm.loss = 0.2;
    swarm.repeats = 0.2;
    swarm.longest_delay = 5;
    swarm.restores_each_round = true;
    // More states than a node keeps at a time.
    for (int epoch = 0; epoch < 90; ++epoch) {
      for (std::uint32_t node = 0; node < 30; ++node) swarm.select(node, swarm.random.below(node % 2 == 0 ? 3 : 60));
      swarm.pass(1);
      for (const Node& node : swarm.nodes) {
        std::set<int> owners;
        for (const double value : node.aggregator().values(0))
          ASSERT_TRUE(owners.insert(static_cast<int>(value)).second);
      }
    }
    swarm.pass(40);
    EXPECT_EQ(swarm.wrong_nodes(), 0U);
    swarm.loss = 0;
    swarm.longest_delay = 0;
    swarm.pass(10);
    const std::uint64_t sessions = swarm.sessions();
    swarm.pass(10);
    EXPECT_EQ(swarm.sessions(), sessions);
  }
}

TEST(Dias, FiltersThatAreFarTooSmallCostMessagesButNoAccuracy) {
  const auto false_positives = [](std::size_t filters_for) {
    NodeSetup setup = usual();
    setup.disseminator.members = filters_for;
    Swarm swarm(60, setup);
    for (std::uint64_t state = 1; state <= 3; ++state) {
      for (std::uint32_t node = 0; node < 60; ++node) swarm.select(node, state);
      swarm.pass(25);
      EXPECT_EQ(swarm.wrong_nodes(), 0U) << filters_for;
    }
    return swarm.total([](const Node& node) { return node.aggregator().false_positives(); });
  };
  EXPECT_GT(false_positives(1), 100 + 10 * false_positives(60));
}

TEST(Dias, FollowsNodesThatLeaveComeBackAndJoin) {
  Swarm swarm(50, usual());
  swarm.loss = 0.1;
  swarm.pass(25);
  swarm.down = {3, 4, 5, 20, 21, 22, 23, 30, 31, 40};
  swarm.pass(14);
  EXPECT_EQ(swarm.wrong_nodes(), 0U);
  for (const std::uint32_t node : swarm.down) EXPECT_EQ(swarm.gone.count(node), 40U);
  EXPECT_EQ(swarm.gone.size(), 400U);

  swarm.down.erase(3);   // As it was.
  swarm.down.erase(20);  // Without its state.
  swarm.wipe(20);
  swarm.select(20, 9);
  swarm.wipe(10);  // Before anybody has missed it.
  swarm.select(10, 9);
  swarm.join();
  swarm.pass(30);
  EXPECT_EQ(swarm.wrong_nodes(), 0U);
  EXPECT_EQ(swarm.truth().size(), 43U);
  EXPECT_THAT(std::set(swarm.back.begin(), swarm.back.end()), testing::IsSupersetOf({3, 20}));
}

TEST(Dias, ASplitNetworkGrowsTogetherAgain) {
  Swarm swarm(40, usual());
  swarm.pass(15);
  swarm.wall = 25;
  swarm.pass(25);
  EXPECT_EQ(swarm.nodes.front().aggregator().values(0).size(), 25U);
  EXPECT_EQ(swarm.nodes.back().aggregator().values(0).size(), 15U);
  swarm.wall = 0;
  swarm.pass(30);
  EXPECT_EQ(swarm.wrong_nodes(), 0U);
}

TEST(Dias, DropsLettersThatMakeNoSense) {
  const auto push = [](const Descriptor& from, Point value) {
    return encode(Message{from, Push{.version = 1, .state = 1, .value = std::move(value)}});
  };
  for (const Bytes& letter :
       {Bytes(), Bytes("nonsense"), push(peer(1), {1, 2}), push(peer(1), {std::nan("")}), push(peer(0), {1}),
        push(peer(kMaxMembers), {1}), encode(Message{peer(1), Shuffle{.view = {peer(~0U)}}})}) {
    Node node(usual());
    Random random;
    EXPECT_TRUE(node.play_round({.letters = {letter, push(peer(2), {5})}}, true, random).met_nonsense);
    EXPECT_THAT(node.aggregator().values(0), ElementsAre(5));
  }
}

}  // namespace
}  // namespace bennu::gossip

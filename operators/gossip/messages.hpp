#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <variant>
#include <vector>

#include "operators/api/postbox.hpp"
#include "operators/gossip/point.hpp"

// What the nodes of a gossip network say to each other. Any message may be lost, repeated or overtaken. Messages are
// also stored, in journals.
namespace bennu::gossip {

constexpr std::uint32_t kMaxMembers = 100'000;

// A node's own count of its rounds of peer sampling.
using Round = std::int64_t;
constexpr Round kRoundsPerEpoch = 4;

// Drawn whenever a node starts without state.
enum class Life : std::uint32_t { kNone = 0 };

// A node numbers its possible states from 1, and never uses a number again.
using StateId = std::uint32_t;
constexpr StateId kNoState = 0;

struct Descriptor {
  PeerAddress address;
  Life life = Life::kNone;
  std::uint32_t age = 0;          // In rounds, since the node itself gave it out.
  StateId settled_on = kNoState;  // The state that it then believed every aggregator to count.

  std::uint32_t index() const { return address.index; }
  // For the filters, to which a node that has lost its state is a stranger.
  std::uint64_t key() const { return key_of(index(), life); }
  static std::uint64_t key_of(std::uint32_t index, Life life) {
    return std::uint64_t{index} << 32U | static_cast<std::uint32_t>(life);
  }

  // Descriptors are most of the traffic, and their numbers are quicker as one block than as varints.
  void serialize(Writer& archive, unsigned /*version*/) const {
    const Numbers numbers{address.node, address.index, life, age, settled_on};
    archive.raw(&numbers, sizeof numbers);
    archive & address.where;
  }
  void serialize(Reader& archive, unsigned /*version*/) {
    Numbers numbers{};
    std::memcpy(&numbers, archive.raw(sizeof numbers).data(), sizeof numbers);
    *this = {{numbers.index, numbers.node, Bytes(archive.raw(archive.count()))},
             numbers.life,
             numbers.age,
             numbers.settled_on};
  }

  struct Numbers {
    std::uint64_t node;
    std::uint32_t index;
    Life life;
    std::uint32_t age;
    StateId settled_on;
  };
  static_assert(std::has_unique_object_representations_v<Numbers>);
};

// Half an exchange of views.
struct Shuffle {
  bool wants_answer = false;
  std::vector<Descriptor> view;
  std::vector<std::uint32_t> departed;  // Only a hint: the receiver finds out for itself.

  template <class Archive>
  void serialize(Archive& archive, unsigned /*version*/) {
    if (Archive::kLoading) view.reserve(32);  // Half a usual view.
    archive(wants_answer, view, departed);
  }
};

// What a disseminator's filters say of one aggregator.
struct Recollection {
  bool has_met = false;
  StateId first = kNoState;
  std::uint32_t counts = 0;  // Bit n: it counts the state `first` + n.

  void for_each_state(const auto& visit) const {
    for (std::uint32_t left = counts; left != 0; left &= left - 1) {
      visit(first + static_cast<StateId>(std::countr_zero(left)));
    }
  }
  void serialize(auto& archive, unsigned /*version*/) { archive(has_met, first, counts); }
};

struct Push {
  std::uint64_t version = 0;  // Rises with each change of the selected state.
  StateId state = kNoState;
  Point value;
  Recollection recollection;

  void serialize(auto& archive, unsigned /*version*/) { archive(version, state, value, recollection); }
};

struct Pull {
  std::uint64_t version = 0;
  StateId replaced = kNoState;  // The one state in the recollection that the aggregator did count.

  void serialize(auto& archive, unsigned /*version*/) { archive(version, replaced); }
};

// From an aggregator: are you there, and is this still your state?
struct Question {
  Life life = Life::kNone;
  StateId counted = kNoState;

  void serialize(auto& archive, unsigned /*version*/) { archive(life, counted); }
};

struct Answer {
  void serialize(auto& /*archive*/, unsigned /*version*/) {}
};

struct Message {
  Descriptor from;
  std::variant<Shuffle, Push, Pull, Question, Answer> content;  // New kinds go at the end.

  void serialize(auto& archive, unsigned /*version*/) { archive(from, content); }
};

}  // namespace bennu::gossip

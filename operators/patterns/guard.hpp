#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "operators/patterns/network.hpp"
#include "operators/patterns/policy.hpp"

namespace bennu::patterns {

enum class Speculation : std::uint8_t {
  kOff,
  kRepeated,  // Searches again whenever later events spoil the order.
  kSingle,    // Searches once before the window's end.
};

// For each pattern, how many of its first steps have occurred.
using Progress = std::vector<std::uint8_t>;

void advance(Progress& progress, const Policy& policy, Symbol event);
Lesson lesson_of(const Policy& policy, Word events, std::vector<float> elapsed);

// What a Guard knows of one open window.
struct Draft {
  Word events;
  std::vector<float> elapsed;  // Only for learning.
  Network::Memory memory;
  Progress arrived;
  // Empty until the first reordering. Later events are appended.
  Order order;
  Progress reordered;
  std::int64_t accepted_loss = 0;  // What a search that had to guess nothing could not avoid.
  Progress searched_for;           // The lengths of the reduced private patterns at the last search,
  std::int64_t loss_after = 0;     // and the loss that it left.
  std::uint32_t searches = 0;
  std::uint32_t last_search_at = 0;  // After so many events.

  void serialize(auto& archive, unsigned /*version*/) {
    archive(events, elapsed, memory, arrived, order, reordered, accepted_loss, searched_for, loss_after, searches,
            last_search_at);
  }
};

struct Release {
  Order order;
  Verdict before;
  Verdict after;  // It has no leak.
  std::uint32_t searches = 0;
  std::uint32_t last_search_at = 0;
  bool searched_at_end = false;
  bool proven_best = false;
};

// Decides in which order a window's events may leave.
class Guard {
 public:
  static constexpr std::uint32_t kMostEarlySearches = 16;  // In one window.

  struct Options {
    std::uint64_t steps = 0;  // Of one search.
    Speculation speculation = Speculation::kOff;
    double threshold = 0;  // The confidence from which it reorders early.
    bool learns = false;
  };

  Guard(Policy policy, Options options) : policy_(std::move(policy)), options_(options) {}

  const Policy& policy() const { return policy_; }
  const Options& options() const { return options_; }
  // Without a network it does not speculate.
  void start_untrained();
  void start_trained(Network network);
  const std::optional<Network>& network() const { return network_; }

  // `elapsed` is the share of the window that has passed with this event, and 1 if it is known to be the last.
  void add(Draft& draft, Symbol event, float elapsed) const;
  Release finish(Draft draft);

  void serialize(auto& archive, unsigned /*version*/) { archive(network_, learner_, rate_); }

 private:
  bool speculates() const { return options_.speculation != Speculation::kOff && network_; }
  bool leaks(const Progress& progress) const;
  std::int64_t loss_of(const Draft& draft) const;
  void speculate(Draft& draft, const std::vector<float>& probabilities) const;
  Task reduced_task(const Draft& draft, const std::vector<float>& probabilities, const Progress& lengths) const;
  void learn(Draft draft);

  Policy policy_;
  Options options_;
  std::optional<Network> network_;
  Learner learner_;
  float rate_ = 0;
};

}  // namespace bennu::patterns

#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <vector>

#include "operators/patterns/training.hpp"

// Measures a Guard on a data set, in the setting of Schweiker's thesis.
namespace bennu::patterns {

// Events of one key, in their order.
struct EventLog {
  Names types;
  std::vector<std::uint32_t> events;  // Places in `types`.

  // Independent events. Their types' shares fall by a constant factor, from the first to 1/400 of it.
  static EventLog generated(std::size_t events, std::size_t types, std::uint64_t seed);
  // Without the events of all but so many of the most frequent types.
  EventLog of_most_frequent(std::size_t count) const;
  std::vector<PastEvent> history(const Alphabet& alphabet) const;
};

struct Drawing {
  std::uint32_t window = 100;
  std::uint32_t privates = 3;
  std::uint32_t publics = 20;
  double least_share = 0.02;  // Of the windows, in which each pattern occurs.
  double most_share = 0.39;
};

struct DrawnPatterns {
  Names hidden;
  Names kept;
};

// Different random sequences of two to four types. The private ones do not contradict each other: some order hides
// them all, whatever the events. Throws a UsageError if the log has too few such sequences.
DrawnPatterns draw_patterns(const EventLog& log, const Drawing& drawing, std::uint64_t seed);

// Sums over the windows in which a private pattern occurs.
struct Tally {
  using Milliseconds = std::chrono::duration<double, std::milli>;

  // Gives the guard each window, an event at a time.
  void add(Guard& guard, std::span<const Lesson> all_windows);

  std::uint64_t windows = 0;
  std::uint64_t leaking = 0;
  std::uint64_t suppressing = 0;
  double utility = 0;
  double public_weight = 0;     // Of the patterns that occurred,
  double reachable_weight = 0;  // and of those among them that contain no private one.
  std::uint64_t absent_patterns = 0;
  std::uint64_t false_matches = 0;
  std::uint64_t swaps = 0;
  std::uint64_t searches = 0;
  std::uint64_t searched_at_end = 0;
  double last_search_shares = 0;  // Of the window's events.
  Milliseconds work{};
  Milliseconds most_work{};
  Milliseconds latency{};  // From the last event on.

 private:
  void add_public_patterns(const Policy& policy, const Word& events, const Order& order);
};

}  // namespace bennu::patterns

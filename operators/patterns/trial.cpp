#include "operators/patterns/trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/containers.hpp"

namespace bennu::patterns {
namespace {

constexpr double kRarestToCommonest = 1.0 / 400;
constexpr std::size_t kLongestDrawn = 4;
constexpr int kMostTries = 2000;  // For each pattern.
constexpr std::size_t kMostCountedEvents = 1'000'000;

// With more events of each type than the sequences have steps, an order that hides them does so for any number.
bool can_all_be_hidden(const std::vector<Word>& sequences) {
  Task task;
  for (const Word& steps : sequences) {
    task.goals.push_back({steps, Aim::kHide});
    for (const Symbol type : steps) task.events.insert(task.events.end(), kLongestDrawn * sequences.size() + 1, type);
  }
  return arrange(task, 100'000, Suppression::kForbidden).has_value();
}

double share_of_windows(const Word& steps, std::span<const Symbol> events, std::size_t window) {
  const std::size_t windows = std::max<std::size_t>(events.size() / window, 1);
  double matching = 0;
  for (std::size_t first = 0; first + window <= events.size(); first += window) {
    matching += occurs(steps, events.subspan(first, window)) ? 1 : 0;
  }
  return matching / static_cast<double>(windows);
}

// Apart from the matchers that the search and the guard use.
bool shows(const Word& steps, const Word& events, const Order& order) {
  auto next = order.begin();
  for (const Symbol step : steps) {
    next = std::find_if(next, order.end(), [&](std::uint32_t event) { return events[event] == step; });
    if (next == order.end()) return false;
    ++next;
  }
  return true;
}

}  // namespace

EventLog EventLog::generated(std::size_t events, std::size_t types, std::uint64_t seed) {
  EventLog log;
  std::vector<double> up_to;
  double sum = 0;
  for (std::size_t type = 0; type < types; ++type) {
    log.types.push_back(fmt::format("e{}", type + 1));
    sum += std::pow(kRarestToCommonest, static_cast<double>(type) / static_cast<double>(types - 1));
    up_to.push_back(sum);
  }
  Random random(seed);
  while (log.events.size() < events) {
    log.events.push_back(
        static_cast<std::uint32_t>(std::ranges::lower_bound(up_to, sum * random.fraction()) - up_to.begin()));
  }
  return log;
}

EventLog EventLog::of_most_frequent(std::size_t count) const {
  std::vector<std::size_t> counts(types.size());
  for (const std::uint32_t type : events) ++counts[type];
  Order ranking = unchanged_order(types.size());
  std::ranges::stable_sort(ranking, std::greater(), [&](std::uint32_t type) { return counts[type]; });
  EventLog log;
  Order rank(types.size());
  for (std::uint32_t place = 0; place < ranking.size(); ++place) {
    rank[ranking[place]] = place;
    if (place < count) log.types.push_back(types[ranking[place]]);
  }
  for (const std::uint32_t type : events) {
    if (rank[type] < count) log.events.push_back(rank[type]);
  }
  return log;
}

std::vector<PastEvent> EventLog::history(const Alphabet& alphabet) const {
  Word symbols;
  for (const std::string& name : types) symbols.push_back(alphabet.find(name));
  std::vector<PastEvent> past;
  past.reserve(events.size());
  for (const std::uint32_t type : events)
    past.push_back({.time = Timestamp(1s * std::ssize(past)), .type = symbols[type]});
  return past;
}

DrawnPatterns draw_patterns(const EventLog& log, const Drawing& drawing, std::uint64_t seed) {
  Word events(std::min(log.events.size(), kMostCountedEvents));
  std::transform(log.events.begin(), log.events.begin() + std::ssize(events), events.begin(),
                 [](std::uint32_t type) { return static_cast<Symbol>(type + 1); });
  Random random(stable_hash("patterns", seed));
  std::vector<Word> drawn;
  const auto suits = [&](const Word& steps) {
    const double share = share_of_windows(steps, events, drawing.window);
    if (share < drawing.least_share || share > drawing.most_share || contains(drawn, steps)) return false;
    if (drawn.size() >= drawing.privates) return true;
    std::vector<Word> hidden = drawn;
    hidden.push_back(steps);
    return can_all_be_hidden(hidden);
  };
  DrawnPatterns patterns;
  while (drawn.size() < drawing.privates + drawing.publics) {
    Word steps;
    for (int tries = 0; steps.empty() || !suits(steps); ++tries) {
      if (tries == kMostTries) {
        throw UsageError(fmt::format("only {} random patterns were found that occur in {:g} to {:g} % of the windows",
                                     drawn.size(), 100 * drawing.least_share, 100 * drawing.most_share),
                         "Widen --matching, take more --types, or give a process file with your own patterns.");
      }
      steps.resize(2 + static_cast<std::size_t>(random.below(kLongestDrawn - 1)));
      for (Symbol& step : steps) step = static_cast<Symbol>(1 + random.below(log.types.size()));
    }
    Names names;
    for (const Symbol step : steps) names.push_back(log.types[step - 1U]);
    (drawn.size() < drawing.privates ? patterns.hidden : patterns.kept).push_back(sequence_text(names));
    drawn.push_back(steps);
  }
  return patterns;
}

void Tally::add_public_patterns(const Policy& policy, const Word& events, const Order& order) {
  const Order arrived = unchanged_order(events.size());
  for (const Pattern& pattern : policy.public_patterns()) {
    const bool is_shown = shows(pattern.steps, events, order);
    const auto rules_out = [&](const Pattern& other) { return occurs(other.steps, pattern.steps); };
    if (shows(pattern.steps, events, arrived)) {
      public_weight += pattern.weight;
      reachable_weight += std::ranges::any_of(policy.private_patterns(), rules_out) ? 0 : pattern.weight;
      utility += is_shown ? pattern.weight : 0;
    } else {
      ++absent_patterns;
      false_matches += is_shown ? 1 : 0;
      utility -= is_shown ? pattern.weight : 0;
    }
  }
}

void Tally::add(Guard& guard, std::span<const Lesson> all_windows) {
  using Clock = std::chrono::steady_clock;
  const std::span<const Pattern> hidden = guard.policy().private_patterns();
  for (const Lesson& window : all_windows) {
    const Word& events = window.events;
    const Clock::time_point began = Clock::now();
    Draft draft;
    for (std::size_t time = 0; time + 1 < events.size(); ++time) guard.add(draft, events[time], window.elapsed[time]);
    const Clock::time_point last_came = Clock::now();
    guard.add(draft, events.back(), window.elapsed.back());
    const Release release = guard.finish(std::move(draft));
    const Clock::time_point left = Clock::now();

    const auto leaks_in = [&](const Order& order) {
      return std::ranges::any_of(hidden, [&](const Pattern& pattern) { return shows(pattern.steps, events, order); });
    };
    leaking += leaks_in(release.order) ? 1 : 0;
    if (!leaks_in(unchanged_order(events.size()))) continue;
    add_public_patterns(guard.policy(), events, release.order);
    ++windows;
    suppressing += release.order.size() < events.size() ? 1 : 0;
    swaps += swapped_pairs(release.order, events.size());
    searches += release.searches;
    searched_at_end += release.searched_at_end ? 1 : 0;
    last_search_shares += release.last_search_at / static_cast<double>(events.size());
    work += left - began;
    most_work = std::max<Milliseconds>(most_work, left - began);
    latency += left - last_came;
  }
}

}  // namespace bennu::patterns

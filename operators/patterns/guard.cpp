#include "operators/patterns/guard.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "operators/patterns/model.hpp"

namespace bennu::patterns {
namespace {

// Learning online takes small batches, so that it is of use early, at a rate that falls to where it only follows a
// drift.
constexpr std::uint32_t kOnlineBatch = 4;
constexpr float kFirstRate = 0.01F;
constexpr float kRateDecay = 0.998F;
constexpr float kLeastRate = 0.001F;

constexpr float kExpected = 0.5F;  // From this probability on, a pattern is taken to match.

}  // namespace

void advance(Progress& progress, const Policy& policy, Symbol event) {
  progress.resize(policy.patterns().size());
  for (std::size_t index = 0; index < progress.size(); ++index) {
    const Word& steps = policy.patterns()[index].steps;
    if (progress[index] < steps.size() && steps[progress[index]] == event) ++progress[index];
  }
}

Lesson lesson_of(const Policy& policy, Word events, std::vector<float> elapsed) {
  Lesson lesson{std::move(events), std::move(elapsed)};
  for (const Pattern& pattern : policy.patterns()) {
    std::uint32_t& matched_at = lesson.matched_at.emplace_back(Lesson::kUnmatched);
    std::size_t matched = 0;
    for (std::uint32_t time = 0; time < lesson.events.size() && matched < pattern.steps.size(); ++time) {
      if (lesson.events[time] == pattern.steps[matched]) ++matched;
      if (matched == pattern.steps.size()) matched_at = time;
    }
  }
  return lesson;
}

void Guard::start_untrained() {
  network_ = untrained_network(policy_, kUsualUnits, 1);
  rate_ = kFirstRate;
}

void Guard::start_trained(Network network) {
  network_ = std::move(network);
  rate_ = kLeastRate;
}

bool Guard::leaks(const Progress& progress) const {
  const std::span<const Pattern> hidden = policy_.private_patterns();
  for (std::size_t index = 0; index < hidden.size(); ++index) {
    if (progress[index] == hidden[index].steps.size()) return true;
  }
  return false;
}

// The weights of the public patterns that are lost or false so far.
std::int64_t Guard::loss_of(const Draft& draft) const {
  if (draft.order.empty()) return 0;
  std::int64_t loss = 0;
  for (std::size_t index = policy_.private_patterns().size(); index < draft.arrived.size(); ++index) {
    const Pattern& pattern = policy_.patterns()[index];
    const std::size_t all = pattern.steps.size();
    if ((draft.arrived[index] == all) != (draft.reordered[index] == all)) loss += in_millionths(pattern.weight);
  }
  return loss;
}

void Guard::add(Draft& draft, Symbol event, float elapsed) const {
  draft.events.push_back(event);
  if (!speculates()) return;
  if (options_.learns) draft.elapsed.push_back(elapsed);
  advance(draft.arrived, policy_, event);
  if (!draft.order.empty()) {
    draft.order.push_back(static_cast<std::uint32_t>(draft.order.size()));
    advance(draft.reordered, policy_, event);
  }
  const std::uint32_t most = options_.speculation == Speculation::kSingle ? 1 : kMostEarlySearches;
  if (elapsed >= 1 || draft.searches >= most) return;

  // Each event goes through the network, also if no search can follow, as its memory needs them all.
  std::vector<float> probabilities = network_->step(draft.memory, event, elapsed);
  for (std::size_t index = 0; index < probabilities.size(); ++index) {
    if (draft.arrived[index] == policy_.patterns()[index].steps.size()) probabilities[index] = 1;
  }
  if (draft.order.empty() || leaks(draft.reordered) || loss_of(draft) > draft.accepted_loss) {
    speculate(draft, probabilities);
  }
}

void Guard::speculate(Draft& draft, const std::vector<float>& probabilities) const {
  const std::span<const Pattern> hidden = policy_.private_patterns();
  Progress lengths(hidden.size());
  double confidence = 1;
  bool guesses = false;
  for (std::size_t index = 0; index < hidden.size(); ++index) {
    confidence *= std::max(probabilities[index], 1 - probabilities[index]);
    if (probabilities[index] < kExpected) continue;
    if (draft.arrived[index] < 2) return;  // No order hides less than two events.
    lengths[index] = draft.arrived[index];
    guesses = guesses || lengths[index] < hidden[index].steps.size();
  }
  if (confidence < options_.threshold) return;
  const bool is_unchanged = draft.order.empty();
  if (is_unchanged && std::ranges::max(lengths) == 0) return;
  // The same question would get the same answer.
  const bool is_spoilt = !is_unchanged && (leaks(draft.reordered) || loss_of(draft) > draft.loss_after);
  if (lengths == draft.searched_for && !is_spoilt) return;

  ++draft.searches;
  draft.last_search_at = static_cast<std::uint32_t>(draft.events.size());
  draft.searched_for = lengths;
  // Nothing is suppressed on a guess.
  std::optional<Arrangement> found =
      arrange(reduced_task(draft, probabilities, lengths), options_.steps, Suppression::kForbidden);
  draft.order = found ? std::move(found->order) : Order();
  draft.reordered.clear();
  for (const std::uint32_t event : draft.order) advance(draft.reordered, policy_, draft.events[event]);
  draft.loss_after = loss_of(draft);
  draft.accepted_loss = guesses ? 0 : draft.loss_after;
}

// A pattern that is expected is reduced to the steps that have occurred, and a public one weighs as much as it is
// likely. One that has not matched must also not be made to.
Task Guard::reduced_task(const Draft& draft, const std::vector<float>& probabilities, const Progress& lengths) const {
  Task task{.events = draft.events, .causalities = policy_.causalities()};
  for (std::size_t index = 0; index < policy_.patterns().size(); ++index) {
    const Pattern& pattern = policy_.patterns()[index];
    const Word reduced(pattern.steps.begin(), pattern.steps.begin() + draft.arrived[index]);
    const double probability = probabilities[index];
    if (index < lengths.size()) {
      task.goals.push_back({lengths[index] > 0 ? reduced : pattern.steps, Aim::kHide});
      continue;
    }
    if (probability >= kExpected && !reduced.empty()) {
      task.goals.push_back({reduced, Aim::kKeep, in_millionths(pattern.weight * probability)});
    }
    if (reduced.size() < pattern.steps.size()) {
      task.goals.push_back({pattern.steps, Aim::kAvoid, in_millionths(pattern.weight * (1 - probability))});
    }
  }
  return task;
}

Release Guard::finish(Draft draft) {
  const Word& events = draft.events;
  Release release{.before = policy_.judge(events, events)};
  const auto choose = [&](Order order) {
    release.order = std::move(order);
    release.after = policy_.judge(events, in_order(events, release.order));
  };
  // Whatever was guessed, a window without a private pattern leaves as it came.
  release.proven_best = release.before.leaks == 0;
  choose(release.proven_best || draft.order.empty() ? unchanged_order(events.size()) : draft.order);

  const bool has_lost = options_.speculation == Speculation::kRepeated && loss_of(draft) > draft.accepted_loss;
  if (release.after.leaks > 0 || (has_lost && !release.proven_best)) {
    Arrangement found = *arrange(policy_.task_for(events), options_.steps, Suppression::kAllowed);
    choose(std::move(found.order));
    release.proven_best = found.proven_best;
    release.searched_at_end = true;
  }
  invariant(release.after.leaks == 0, "no private pattern occurs in a window that leaves");
  release.searches = draft.searches + (release.searched_at_end ? 1 : 0);
  release.last_search_at = release.searched_at_end ? static_cast<std::uint32_t>(events.size()) : draft.last_search_at;
  if (speculates() && options_.learns) learn(std::move(draft));
  return release;
}

void Guard::learn(Draft draft) {
  learner_.add(*network_, lesson_of(policy_, std::move(draft.events), std::move(draft.elapsed)));
  if (learner_.lessons() < kOnlineBatch) return;
  learner_.update(*network_, rate_);
  rate_ = std::max(kLeastRate, rate_ * kRateDecay);
}

}  // namespace bennu::patterns

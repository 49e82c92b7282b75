#include "operators/patterns/policy.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/error.hpp"

namespace bennu::patterns {
namespace {

void read_each(const std::string& key, const Names& texts, std::size_t most, const auto& read) {
  if (texts.size() > most) throw UsageError({.key = key, .cause = fmt::format("it has more than {} entries", most)});
  try {
    for (const std::string& text : texts) read(text);
  } catch (const UsageError& error) {
    throw UsageError({.key = key, .cause = error.problem().cause, .fix = error.problem().fix});
  }
}

}  // namespace

std::int64_t in_millionths(double weight) { return std::llround(weight * 1e6); }

Policy::Policy(const Names& hidden, const Names& kept, const Names& never) : privates_(hidden.size()) {
  if (hidden.empty()) throw UsageError({.key = "private", .cause = "it names no pattern", .fix = "Write [A -> B]."});
  const auto add = [this](const std::string& text, double usual_weight) {
    WeightedSteps sequence = parse_weighted_steps(text, types_);
    patterns_.push_back({text, std::move(sequence.steps), sequence.weight.value_or(usual_weight)});
  };
  read_each("private", hidden, kMostPrivate, [&](const std::string& text) { add(text, 0); });
  read_each("public", kept, kMostPublic, [&](const std::string& text) { add(text, 1); });
  read_each("never", never, kMostPublic,
            [this](const std::string& text) { causalities_.push_back(parse_never(text, types_)); });

  double outweighing = 1;
  for (const Pattern& pattern : public_patterns()) outweighing += pattern.weight;
  for (Pattern& pattern : patterns_) {
    if (pattern.weight == 0) pattern.weight = outweighing;
  }
}

// A false match counts once for and twice against, so it costs as much as a lost one.
Task Policy::task_for(const Word& events) const {
  Task task{.events = events, .causalities = causalities_};
  for (const Pattern& pattern : private_patterns()) task.goals.push_back({pattern.steps, Aim::kHide});
  for (const Pattern& pattern : public_patterns()) {
    task.goals.push_back(
        {pattern.steps, occurs(pattern.steps, events) ? Aim::kKeep : Aim::kAvoid, in_millionths(pattern.weight)});
  }
  return task;
}

Verdict Policy::judge(const Word& events, const Word& published) const {
  Verdict verdict;
  for (const Pattern& pattern : private_patterns()) {
    if (!occurs(pattern.steps, published)) continue;
    ++verdict.leaks;
    verdict.utility -= pattern.weight;
  }
  for (const Pattern& pattern : public_patterns()) {
    const bool is_true = occurs(pattern.steps, events);
    if (occurs(pattern.steps, published)) {
      ++(is_true ? verdict.kept : verdict.false_matches);
      verdict.utility += is_true ? pattern.weight : -pattern.weight;
    } else if (is_true) {
      ++verdict.lost;
    }
  }
  return verdict;
}

}  // namespace bennu::patterns

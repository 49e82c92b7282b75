#include "lab/sweep/tree.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "base/random.hpp"

namespace bennu::sweep {
namespace {

constexpr std::size_t kSmallestLeaf = 2;
// C4.5 prunes by the error rate that a leaf exceeds with this probability, which is so many deviations of a normal
// distribution.
constexpr double kConfidence = 0.25;
constexpr double kDeviations = 0.6745;

using Counts = std::map<std::int64_t, double>;

// Their entropy, times their number.
double bits_for(const Counts& counts, double total) {
  double bits = 0;
  for (const auto& [label, count] : counts) {
    if (count > 0) bits -= count * std::log2(count / total);
  }
  return bits;
}

// How many go to the lower branch, or 0 if no cut gains more than it takes to name it. The gain ratio only chooses
// between attributes, and here there is one.
std::size_t best_cut(std::span<const Sample> sorted, Counts above) {
  const auto total = static_cast<double>(sorted.size());
  double least_bits = bits_for(above, total) - std::log2(total);
  std::size_t best = 0;
  Counts below;
  for (std::size_t cut = 1; cut + kSmallestLeaf <= sorted.size(); ++cut) {
    ++below[sorted[cut - 1].label];
    --above[sorted[cut - 1].label];
    if (cut < kSmallestLeaf || sorted[cut - 1].alpha == sorted[cut].alpha) continue;
    const double bits = bits_for(below, static_cast<double>(cut)) + bits_for(above, total - static_cast<double>(cut));
    if (bits < least_bits) best = cut;
    least_bits = std::min(least_bits, bits);
  }
  return best;
}

double pessimistic_errors(double errors, double total) {
  if (errors == 0) return total * (1 - std::pow(kConfidence, 1 / total));
  const double rate = (errors + 0.5) / total;
  const double z = kDeviations;
  const double spread = z * std::sqrt(rate * (1 - rate) / total + z * z / (4 * total * total));
  return total * (rate + z * z / (2 * total) + spread) / (1 + z * z / total);
}

// With the errors that are to be expected of it.
std::pair<Tree, double> grow(std::span<const Sample> sorted) {
  Counts counts;
  for (const Sample& sample : sorted) ++counts[sample.label];
  const auto [label, right] = *std::ranges::max_element(counts, {}, &Counts::value_type::second);
  const auto total = static_cast<double>(sorted.size());
  Tree tree{.label = label, .samples = sorted.size()};
  const double errors_as_leaf = pessimistic_errors(total - right, total);
  const std::size_t cut = best_cut(sorted, counts);
  if (cut == 0) return {tree, errors_as_leaf};

  const auto [lower, lower_errors] = grow(sorted.first(cut));
  const auto [upper, upper_errors] = grow(sorted.subspan(cut));
  if (errors_as_leaf <= lower_errors + upper_errors) return {tree, errors_as_leaf};
  tree.threshold = sorted[cut - 1].alpha;
  tree.branches = {lower, upper};
  return {tree, lower_errors + upper_errors};
}

}  // namespace

std::int64_t Tree::decide(double alpha) const {
  return branches.empty() ? label : branches[alpha <= threshold ? 0 : 1].decide(alpha);
}

Tree grow_tree(std::vector<Sample> samples) {
  std::ranges::stable_sort(samples, {}, &Sample::alpha);
  return grow(samples).first;
}

double cross_validate(std::vector<Sample> samples, std::size_t folds) {
  Random random(1);
  for (std::size_t left = samples.size(); left > 1; --left) {
    std::swap(samples[left - 1], samples[static_cast<std::size_t>(random.below(left))]);
  }
  // Dealt out label by label, so that each fold has its share of each.
  std::ranges::stable_sort(samples, {}, &Sample::label);
  double right = 0;
  for (std::size_t fold = 0; fold < folds; ++fold) {
    std::vector<Sample> others;
    for (std::size_t at = 0; at < samples.size(); ++at) {
      if (at % folds != fold) others.push_back(samples[at]);
    }
    const Tree tree = grow_tree(std::move(others));
    for (std::size_t at = fold; at < samples.size(); at += folds) {
      if (tree.decide(samples[at].alpha) == samples[at].label) ++right;
    }
  }
  return right / static_cast<double>(samples.size());
}

}  // namespace bennu::sweep

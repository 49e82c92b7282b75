#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace bennu::sweep {

struct Sample {
  double alpha = 0;
  std::int64_t label = 0;
};

// A decision tree on one number, grown and pruned as in Quinlan's C4.5.
struct Tree {
  std::int64_t label = 0;  // The commonest among its samples.
  std::size_t samples = 0;
  double threshold = 0;
  std::vector<Tree> branches;  // None, or one for up to the threshold and one for above it.

  std::int64_t decide(double alpha) const;
};

// There must be a sample.
Tree grow_tree(std::vector<Sample> samples);
// The share of the samples that a tree gets right which was grown without their fold. Needs a sample for each fold.
double cross_validate(std::vector<Sample> samples, std::size_t folds);

}  // namespace bennu::sweep

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <vector>

#include "operators/lift/function.hpp"

namespace bennu::lift {

// Finds the machines that differ from their peers in one direction time after time.
// It looks only at directions, so a random projection of the counters serves as well as they do.
class SignTest {
 public:
  struct Verdict {
    std::uint32_t machine = 0;
    double score = 0;  // The length of its mean direction from the others, from 0 to 1.
    double p = 1;      // Bounds the chance that any machine of a sound service scores so far above the mean.
  };

  // The machines' vectors at one time.
  void add(const std::map<std::uint32_t, Vector>& vectors) {
    if (vectors.size() < 2) return;
    const double share = 1 / static_cast<double>(vectors.size() - 1);
    Vector apart;
    for (auto one = vectors.begin(); one != vectors.end(); ++one) {
      Machine& machine = machines_[one->first];
      ++machine.times;
      for (auto other = vectors.begin(); other != one; ++other) {
        apart = one->second;
        add_to(apart, other->second, -1);
        const double size = length(apart);
        if (size == 0) continue;
        add_to(machine.directions, apart, share / size);
        add_to(machines_[other->first].directions, apart, -share / size);
      }
    }
  }

  std::vector<Verdict> verdicts() const {
    const auto count = static_cast<double>(machines_.size());
    std::vector<Verdict> all;
    double mean = 0;
    for (const auto& [index, machine] : machines_) {
      all.push_back({.machine = index, .score = length(machine.directions) / machine.times});
      mean += all.back().score / count;
    }
    // By McDiarmid's inequality: one reading moves a machine's score by at most 2 / T, and the mean of the M scores by
    // at most 4 / (T M). The excess is split between the two so that all M + 1 bounds are the same.
    const double spread = 2 * (std::sqrt(count) + 2) * (std::sqrt(count) + 2);
    for (Verdict& verdict : all) {
      const double excess = std::max(0.0, verdict.score - mean);
      const double times = machines_.at(verdict.machine).times;
      // As a float, so that the last bits of the maths library do not show.
      verdict.p = static_cast<float>(std::min(1.0, (count + 1) * std::exp(-times * count * excess * excess / spread)));
    }
    return all;
  }

  void serialize(auto& archive, unsigned /*version*/) { archive & machines_; }

 private:
  struct Machine {
    Vector directions;
    std::uint32_t times = 0;

    void serialize(auto& archive, unsigned /*version*/) { archive(directions, times); }
  };

  std::map<std::uint32_t, Machine> machines_;
};

}  // namespace bennu::lift

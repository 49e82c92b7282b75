#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "operators/patterns/word.hpp"

// One-hot, LSTM, dense, sigmoid. Every result comes from +, -, *, / and square roots of floats in a fixed order, with
// no fused or vectorised sums and no libm, so it has the same bits on any processor that follows IEEE 754.
namespace bennu::patterns {

// A whole window, to learn from.
struct Lesson {
  static constexpr std::uint32_t kUnmatched = std::numeric_limits<std::uint32_t>::max();

  Word events;
  std::vector<float> elapsed;             // By event: the share of the window that has passed with it.
  std::vector<std::uint32_t> matched_at;  // By pattern: the event that completes it.
};

class Network {
 public:
  static constexpr std::uint32_t kBlock = 16;  // Units are computed so many at a time.
  static constexpr std::uint32_t kMostUnits = 256;

  struct Shape {
    std::uint32_t types = 0;  // Any higher one is taken for kOtherType.
    std::uint32_t units = 0;  // A multiple of kBlock.
    std::uint32_t patterns = 0;

    std::size_t gates() const { return 4 * std::size_t{units}; }
    std::size_t outputs() const { return (std::size_t{patterns} + kBlock - 1) / kBlock * kBlock; }
    // Two matrices, by column. The first has a row for each input, forget, cell and output gate, and columns for the
    // types, the units, a 1 and the clock. The second has a row for each output, and columns for the units
    // and a 1.
    std::size_t weights() const { return gates() * (types + units + 2) + outputs() * (units + 1); }

    void serialize(auto& archive, unsigned /*version*/) { archive(types, units, patterns); }
  };

  // What it has made of a window so far. Empty at the start.
  struct Memory {
    std::vector<float> output;
    std::vector<float> cell;

    void serialize(auto& archive, unsigned /*version*/) { archive(output, cell); }
  };

  Network() = default;
  Network(Shape shape, std::uint64_t seed);

  const Shape& shape() const { return shape_; }
  std::span<float> weights() { return weights_; }
  std::span<const float> weights() const { return weights_; }
  // For one that was read from outside.
  bool is_sound() const;

  // Takes an event, and gives for each pattern that has not matched yet the probability that it will in this window.
  std::vector<float> step(Memory& memory, Symbol event, float elapsed) const;
  // Adds the gradient of the cross-entropy's mean over the events and patterns. A pattern that has matched adds
  // nothing, as its probability is then known.
  void add_gradient(const Lesson& lesson, std::span<float> gradient) const;

  void serialize(auto& archive, unsigned /*version*/) { archive(shape_, weights_); }

 private:
  Shape shape_;
  std::vector<float> weights_;
};

// Gathers the gradients of a batch, and takes a step of Adam with their mean.
class Learner {
 public:
  void add(const Network& network, const Lesson& lesson);
  std::uint32_t lessons() const { return lessons_; }
  // There must be a lesson.
  void update(Network& network, float rate);

  void serialize(auto& archive, unsigned /*version*/) {
    archive(sum_, lessons_, mean_, square_, mean_bias_, square_bias_);
  }

 private:
  std::vector<float> sum_;
  std::uint32_t lessons_ = 0;
  std::vector<float> mean_;
  std::vector<float> square_;
  double mean_bias_ = 1;  // The share that their start at zero still has in the two.
  double square_bias_ = 1;
};

}  // namespace bennu::patterns

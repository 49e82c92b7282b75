#include "operators/patterns/network.hpp"

// NEON on 32-bit ARM divides by estimates and flushes tiny numbers to zero.
#if defined(__arm__) && defined(__ARM_NEON)
#define EIGEN_DONT_VECTORIZE
#endif
#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "base/random.hpp"

namespace bennu::patterns {
namespace {

constexpr std::size_t kBlock = Network::kBlock;
constexpr float kMostWeight = 1e4F;
constexpr float kMostSlope = 1e3F;  // Keeps a gradient finite that grows from event to event.

// Only coefficient-wise operations are used. Eigen's products and sums differ between processors, in their order and
// in fusing.
using Block = Eigen::Array<float, Network::kBlock, 1>;

Eigen::Map<Block> block(float* first) { return Eigen::Map<Block>(first); }
Eigen::Map<const Block> block(const float* first) { return Eigen::Map<const Block>(first); }

// sums += matrix * factors, for a matrix that is stored by column.
void add_product(float* sums, const float* matrix, std::size_t rows, std::size_t columns, const float* factors,
                 std::size_t factor_stride = 1) {
  for (std::size_t row = 0; row < rows; row += kBlock) {
    Block sum = block(sums + row);
    for (std::size_t column = 0; column < columns; ++column) {
      sum += block(matrix + column * rows + row) * factors[column * factor_stride];
    }
    block(sums + row) = sum;
  }
}

std::vector<float> transposed(const float* matrix, std::size_t rows, std::size_t columns) {
  std::vector<float> result(rows * columns);
  const auto height = static_cast<Eigen::Index>(rows);
  const auto width = static_cast<Eigen::Index>(columns);
  Eigen::Map<Eigen::MatrixXf>(result.data(), width, height) =
      Eigen::Map<const Eigen::MatrixXf>(matrix, height, width).transpose();
  return result;
}

// Lambert's continued fraction gives tanh(x / 2) as odd / even, and the doubling formula shrinks its error to a
// float's own.
Block tanh_of(const Block& x) {
  const Block half = (x * 0.5F).max(-4.5F).min(4.5F);
  const Block square = half * half;
  const Block odd = half * (135135.0F + square * (17325.0F + square * (378.0F + square)));
  const Block even = 135135.0F + square * (62370.0F + square * (3150.0F + square * 28.0F));
  return 2.0F * odd * even / (odd * odd + even * even);
}

Block sigmoid_of(const Block& x) { return 0.5F + 0.5F * tanh_of(x * 0.5F); }

// Where the parts of the weights, or of their gradient, are.
template <class Float>
struct Parts {
  Parts(const Network::Shape& shape, Float* all)
      : by_type(all),
        recurrent(all + shape.gates() * shape.types),
        dense(recurrent + shape.gates() * (shape.units + 2)) {}

  Float* by_type;
  Float* recurrent;  // For the units' last outputs, a 1 and the clock.
  Float* dense;      // For their new outputs and a 1.
};

std::size_t input_of(const Network::Shape& shape, Symbol event) { return event < shape.types ? event : kOtherType; }

// Steepest at the window's end, where the odds of a further match fall fastest. Its mean is 0, and its spread about 1.
float clock_of(float elapsed) { return 4 * (2.0F / 3 - std::sqrt(1 - elapsed)); }

// All that the forward pass computes for a run of events. Column t of `inputs` and `cells` is from before event t.
class Trace {
 public:
  Trace(const Network::Shape& shape, std::size_t events)
      : shape_(shape),
        inputs_((shape.units + 2) * (events + 1)),
        cells_(shape.units * (events + 1)),
        gates_(shape.gates() * events),
        outputs_(shape.outputs() * events) {}

  float* inputs(std::size_t time) { return inputs_.data() + time * (shape_.units + 2); }
  float* cells(std::size_t time) { return cells_.data() + time * shape_.units; }
  float* gates(std::size_t time) { return gates_.data() + time * shape_.gates(); }
  float* outputs(std::size_t time) { return outputs_.data() + time * shape_.outputs(); }

  void forward(const Parts<const float>& weights, std::size_t time, Symbol event, float elapsed) {
    const std::size_t units = shape_.units;
    inputs(time)[units] = inputs(time + 1)[units] = 1;
    inputs(time)[units + 1] = clock_of(elapsed);
    // The product with a one-hot vector is one column.
    std::copy_n(weights.by_type + input_of(shape_, event) * shape_.gates(), shape_.gates(), gates(time));
    add_product(gates(time), weights.recurrent, shape_.gates(), units + 2, inputs(time));
    for (std::size_t unit = 0; unit < units; unit += kBlock) {
      float* gate = gates(time) + unit;
      const Block input = block(gate) = sigmoid_of(block(gate));
      const Block forget = block(gate + units) = sigmoid_of(block(gate + units));
      const Block news = block(gate + 2 * units) = tanh_of(block(gate + 2 * units));
      const Block output = block(gate + 3 * units) = sigmoid_of(block(gate + 3 * units));
      const Block cell = block(cells(time + 1) + unit) = forget * block(cells(time) + unit) + input * news;
      block(inputs(time + 1) + unit) = output * tanh_of(cell);
    }
    add_product(outputs(time), weights.dense, shape_.outputs(), units + 1, inputs(time + 1));
    for (std::size_t row = 0; row < shape_.outputs(); row += kBlock) {
      block(outputs(time) + row) = sigmoid_of(block(outputs(time) + row));
    }
  }

  // Replaces the gates by the slopes of their sums, given those of the units' outputs and cells, which it takes back
  // by one event.
  void backward(std::size_t time, const float* output_slopes, float* cell_slopes) {
    const std::size_t units = shape_.units;
    for (std::size_t unit = 0; unit < units; unit += kBlock) {
      float* gate = gates(time) + unit;
      const Block input = block(gate);
      const Block forget = block(gate + units);
      const Block news = block(gate + 2 * units);
      const Block output = block(gate + 3 * units);
      const Block squashed = tanh_of(block(cells(time + 1) + unit));
      const Block slope = block(output_slopes + unit).max(-kMostSlope).min(kMostSlope);
      const Block cell_slope = block(cell_slopes + unit) + slope * output * (1.0F - squashed * squashed);
      block(gate) = cell_slope * news * input * (1.0F - input);
      block(gate + units) = cell_slope * block(cells(time) + unit) * forget * (1.0F - forget);
      block(gate + 2 * units) = cell_slope * input * (1.0F - news * news);
      block(gate + 3 * units) = slope * squashed * output * (1.0F - output);
      block(cell_slopes + unit) = cell_slope * forget;
    }
  }

 private:
  Network::Shape shape_;
  std::vector<float> inputs_;
  std::vector<float> cells_;
  std::vector<float> gates_;
  std::vector<float> outputs_;
};

}  // namespace

Network::Network(Shape shape, std::uint64_t seed) : shape_(shape), weights_(shape.weights()) {
  Random random(seed);
  const auto within = [&](double reach) { return static_cast<float>(reach * (2 * random.fraction() - 1)); };
  for (float& weight : weights_) weight = within(1 / std::sqrt(static_cast<double>(shape.units)));
  const Parts<float> parts(shape_, weights_.data());
  float* biases = parts.recurrent + shape.gates() * shape.units;
  // The clock counts from the start, as it tells the most.
  std::generate_n(biases + shape.gates(), shape.gates(), [&] { return within(1); });
  // The units remember for 2 to 150 events, as a rare event matters for the rest of its window.
  for (std::size_t unit = 0; unit < shape.units; ++unit) {
    biases[shape.units + unit] = static_cast<float>(5 * random.fraction());
    biases[unit] = -biases[shape.units + unit];
  }
  // Most patterns do not come in most windows.
  std::fill_n(parts.dense + shape.outputs() * shape.units, shape.outputs(), -2.0F);
}

bool Network::is_sound() const {
  return shape_.types > 0 && shape_.types <= std::numeric_limits<Symbol>::max() && shape_.units > 0 &&
         shape_.units <= kMostUnits && shape_.units % kBlock == 0 && shape_.patterns > 0 &&
         shape_.patterns <= std::numeric_limits<Symbol>::max() && weights_.size() == shape_.weights() &&
         std::ranges::all_of(weights_, [](float weight) { return std::abs(weight) <= kMostWeight; });
}

std::vector<float> Network::step(Memory& memory, Symbol event, float elapsed) const {
  memory.output.resize(shape_.units);
  memory.cell.resize(shape_.units);
  Trace trace(shape_, 1);
  std::ranges::copy(memory.output, trace.inputs(0));
  std::ranges::copy(memory.cell, trace.cells(0));
  trace.forward({shape_, weights_.data()}, 0, event, elapsed);
  std::copy_n(trace.inputs(1), shape_.units, memory.output.begin());
  std::copy_n(trace.cells(1), shape_.units, memory.cell.begin());
  std::vector<float> probabilities(trace.outputs(0), trace.outputs(0) + shape_.patterns);
  for (float& probability : probabilities) probability = std::clamp(probability, 0.0F, 1.0F);
  return probabilities;
}

void Network::add_gradient(const Lesson& lesson, std::span<float> gradient) const {
  const std::size_t events = lesson.events.size();
  const std::size_t units = shape_.units;
  const std::size_t gates = shape_.gates();
  const std::size_t outputs = shape_.outputs();
  const Parts<const float> weights(shape_, weights_.data());
  const Parts<float> slopes(shape_, gradient.data());

  Trace trace(shape_, events);
  for (std::size_t time = 0; time < events; ++time)
    trace.forward(weights, time, lesson.events[time], lesson.elapsed[time]);

  const std::vector<float> dense_back = transposed(weights.dense, outputs, units);
  const std::vector<float> recurrent_back = transposed(weights.recurrent, gates, units);
  const float share = 1.0F / (static_cast<float>(events) * static_cast<float>(shape_.patterns));
  std::vector<float> output_slopes(units);
  std::vector<float> cell_slopes(units);
  for (std::size_t time = events; time-- > 0;) {
    float* errors = trace.outputs(time);
    for (std::size_t pattern = 0; pattern < outputs; ++pattern) {
      const std::uint32_t matched_at = pattern < shape_.patterns ? lesson.matched_at[pattern] : 0;
      const float truth = matched_at == Lesson::kUnmatched ? 0 : 1;
      errors[pattern] = time < matched_at ? (errors[pattern] - truth) * share : 0;
    }
    add_product(output_slopes.data(), dense_back.data(), units, outputs, errors);
    trace.backward(time, output_slopes.data(), cell_slopes.data());
    std::ranges::fill(output_slopes, 0.0F);
    add_product(output_slopes.data(), recurrent_back.data(), units, gates, trace.gates(time));
    float* column = slopes.by_type + input_of(shape_, lesson.events[time]) * gates;
    for (std::size_t row = 0; row < gates; row += kBlock) block(column + row) += block(trace.gates(time) + row);
  }
  for (std::size_t input = 0; input < units + 2; ++input) {
    add_product(slopes.recurrent + input * gates, trace.gates(0), gates, events, trace.inputs(0) + input, units + 2);
  }
  for (std::size_t input = 0; input < units + 1; ++input) {
    add_product(slopes.dense + input * outputs, trace.outputs(0), outputs, events, trace.inputs(1) + input, units + 2);
  }
}

void Learner::add(const Network& network, const Lesson& lesson) {
  sum_.resize(network.weights().size());
  network.add_gradient(lesson, sum_);
  ++lessons_;
}

void Learner::update(Network& network, float rate) {
  constexpr float kMeanDecay = 0.9F;
  constexpr float kSquareDecay = 0.999F;
  constexpr float kEpsilon = 1e-8F;
  const std::span<float> weights = network.weights();
  mean_.resize(weights.size());
  square_.resize(weights.size());
  mean_bias_ *= kMeanDecay;
  square_bias_ *= kSquareDecay;
  const auto mean_share = static_cast<float>(1 - mean_bias_);
  const auto square_share = static_cast<float>(1 - square_bias_);
  // Not with Eigen, whose square root of floats is an estimate.
  for (std::size_t index = 0; index < weights.size(); ++index) {
    const float slope = sum_[index] / static_cast<float>(lessons_);
    mean_[index] = kMeanDecay * mean_[index] + (1 - kMeanDecay) * slope;
    square_[index] = kSquareDecay * square_[index] + (1 - kSquareDecay) * slope * slope;
    const float step = rate * (mean_[index] / mean_share) / (std::sqrt(square_[index] / square_share) + kEpsilon);
    weights[index] = std::clamp(weights[index] - step, -kMostWeight, kMostWeight);
  }
  sum_.clear();
  lessons_ = 0;
}

}  // namespace bennu::patterns

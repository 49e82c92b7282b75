#include "operators/patterns/training.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "operators/patterns/windows.hpp"

namespace bennu::patterns {
namespace {

constexpr std::size_t kBatchWindows = 128;
constexpr float kFirstRate = 0.01F;
constexpr float kRateDecay = 0.98F;
constexpr std::uint32_t kPatientEpochs = 5;
constexpr std::size_t kFewestWindows = 10;

struct Gathered {
  Word events;
  std::vector<float> elapsed;

  void serialize(auto& archive, unsigned /*version*/) { archive(events, elapsed); }
};

double share(double part, double whole) { return whole > 0 ? part / whole : 0; }

class Scorer {
 public:
  void add(const Lesson& window, std::size_t time, std::span<const float> probabilities) {
    constexpr double kSurest = 1e-6;  // So that one mistake does not make the loss infinite.
    for (std::size_t pattern = 0; pattern < probabilities.size(); ++pattern) {
      const bool matches = window.matched_at[pattern] != Lesson::kUnmatched;
      const double claim = window.matched_at[pattern] <= time ? 1 : probabilities[pattern];
      const double error = claim - (matches ? 1 : 0);
      ++outcomes_[claim >= 0.5 ? 1 : 0][matches ? 1 : 0];
      errors_by_claim_[std::min(static_cast<std::size_t>(claim * kBins), kBins - 1)] += error;
      sums_.confidence += std::max(claim, 1 - claim);
      sums_.brier += error * error;
      sums_.loss -= std::log(std::max(1 - std::abs(error), kSurest));
    }
  }

  PredictionScore score() const {
    const auto& [denied, claimed] = outcomes_;
    const double all = denied[0] + denied[1] + claimed[0] + claimed[1];
    double off = 0;
    for (const double error : errors_by_claim_) off += std::abs(error);
    return {.accuracy = share(denied[0] + claimed[1], all),
            .precision = share(claimed[1], claimed[0] + claimed[1]),
            .recall = share(claimed[1], denied[1] + claimed[1]),
            .confidence = share(sums_.confidence, all),
            .calibration_error = share(off, all),
            .brier = share(sums_.brier, all),
            .loss = share(sums_.loss, all)};
  }

 private:
  static constexpr std::size_t kBins = 10;

  std::array<std::array<double, 2>, 2> outcomes_{};  // By claim and truth.
  std::array<double, kBins> errors_by_claim_{};
  PredictionScore sums_;
};

}  // namespace

std::vector<Lesson> cut_windows(std::span<const PastEvent> events, const Policy& policy, WindowSize size,
                                WindowSize slide) {
  using Window = KeyedWindows<Gathered>::Window;
  KeyedWindows<Gathered> windows(size, slide);
  std::vector<Lesson> lessons;
  const auto close = [&](Window& window) {
    lessons.push_back(lesson_of(policy, std::move(window.content.events), std::move(window.content.elapsed)));
  };
  for (const PastEvent& event : events) {
    const auto visit = [&](Window& window, float elapsed) {
      if (window.events > kMostWindowEvents) return;
      window.content.events.push_back(event.type);
      window.content.elapsed.push_back(elapsed);
    };
    windows.close_ended(event.time, close);
    windows.add(std::to_string(event.key), event.time, visit, close);
  }
  windows.close_all(close);
  return lessons;
}

Curriculum::Curriculum(std::span<const PastEvent> history, const Policy& policy, WindowSize size) {
  const std::size_t windows = cut_windows(history, policy, size, size).size();
  if (windows < kFewestWindows) {
    throw UsageError(
        fmt::format("the events fill only {} of the {} windows that training needs", windows, kFewestWindows),
        "Give more events, or let the operator learn as it runs, with `learn: true`.");
  }
  const std::size_t unit = size.is_count() && history.size() >= 10 * size.count ? size.count : 1;
  const std::size_t trained = history.size() / unit * 7 / 10 * unit;
  seen_events = history.size() / unit * 8 / 10 * unit;
  training = cut_windows(history.first(trained), policy, size, size.half());
  validation = cut_windows(history.subspan(trained, seen_events - trained), policy, size, size);
  held_out = cut_windows(history.subspan(seen_events), policy, size, size);
}

Network train(const Curriculum& curriculum, const Policy& policy, const TrainingOptions& options,
              const std::function<void(const TrainingProgress&)>& on_progress) {
  Network network = untrained_network(policy, options.units, options.seed);
  Network best = network;
  double least_loss = std::numeric_limits<double>::infinity();
  Learner learner;
  Random random(options.seed);
  Order order = unchanged_order(curriculum.training.size());
  float rate = kFirstRate;
  for (std::uint32_t epoch = 1, best_epoch = 0; epoch <= std::min(options.most_epochs, best_epoch + kPatientEpochs);
       ++epoch) {
    for (std::size_t done = 0; done < order.size();) {
      std::swap(order[done], order[done + static_cast<std::size_t>(random.below(order.size() - done))]);
      learner.add(network, curriculum.training[order[done++]]);
      if (learner.lessons() < kBatchWindows && done < order.size()) continue;
      learner.update(network, rate);
      on_progress({epoch, done});
    }
    rate *= kRateDecay;
    const double loss = score_network(network, curriculum.validation).loss;
    on_progress({epoch, order.size(), loss});
    if (loss >= least_loss) continue;
    least_loss = loss;
    best = network;
    best_epoch = epoch;
  }
  return best;
}

PredictionScore score_network(const Network& network, std::span<const Lesson> windows) {
  Scorer scorer;
  for (const Lesson& window : windows) {
    Network::Memory memory;
    for (std::size_t time = 0; time < window.events.size(); ++time) {
      scorer.add(window, time, network.step(memory, window.events[time], window.elapsed[time]));
    }
  }
  return scorer.score();
}

PredictionScore score_frequencies(const Curriculum& curriculum, std::size_t parts) {
  const std::size_t patterns = curriculum.training.front().matched_at.size();
  const auto part_at = [parts](float elapsed) {
    return std::min(static_cast<std::size_t>(elapsed * static_cast<float>(parts)), parts - 1);
  };
  std::vector open(parts, std::vector<double>(patterns));
  std::vector came = open;
  for (const Lesson& window : curriculum.training) {
    for (std::size_t pattern = 0; pattern < patterns; ++pattern) {
      const std::uint32_t matched_at = window.matched_at[pattern];
      const std::size_t counted = parts == 1 ? 1 : std::min<std::size_t>(matched_at, window.events.size());
      for (std::size_t time = 0; time < counted; ++time) {
        ++open[part_at(window.elapsed[time])][pattern];
        came[part_at(window.elapsed[time])][pattern] += matched_at != Lesson::kUnmatched ? 1 : 0;
      }
    }
  }
  Scorer scorer;
  std::vector<float> shares(patterns);
  for (const Lesson& window : curriculum.held_out) {
    for (std::size_t time = 0; time < window.events.size(); ++time) {
      const std::size_t part = part_at(window.elapsed[time]);
      std::ranges::transform(came[part], open[part], shares.begin(),
                             [](double some, double all) { return static_cast<float>(share(some, all)); });
      scorer.add(window, time, shares);
    }
  }
  return scorer.score();
}

}  // namespace bennu::patterns

#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "operators/patterns/guard.hpp"
#include "operators/patterns/model.hpp"

namespace bennu::patterns {

struct PastEvent {
  Timestamp time;
  std::uint32_t key = 0;
  Symbol type = kOtherType;
};

// The windows that the operator would cut of events in the order of their times, or with a shorter slide, more.
std::vector<Lesson> cut_windows(std::span<const PastEvent> events, const Policy& policy, WindowSize size,
                                WindowSize slide);

// A history in three parts, in the order of time, so that no event is in two.
struct Curriculum {
  // Throws a UsageError if there are too few windows.
  Curriculum(std::span<const PastEvent> history, const Policy& policy, WindowSize size);

  std::vector<Lesson> training;    // 70 %, in windows that overlap by half.
  std::vector<Lesson> validation;  // 10 %, to decide when to stop.
  std::vector<Lesson> held_out;    // 20 %, for reports alone.
  std::size_t seen_events = 0;     // Those before the held-out ones.
};

struct TrainingOptions {
  std::uint32_t units = kUsualUnits;
  std::uint32_t most_epochs = 50;
  std::uint64_t seed = 1;
};

struct TrainingProgress {
  std::uint32_t epoch = 0;  // From 1.
  std::size_t windows_done = 0;
  std::optional<double> validation_loss;  // At the epoch's end.
};

// Adam in batches of 128, at a rate of 0.01 that falls by 2 % in each epoch. It stops once the validation loss has not
// fallen for five epochs, and returns the network that had the lowest.
Network train(const Curriculum& curriculum, const Policy& policy, const TrainingOptions& options,
              const std::function<void(const TrainingProgress&)>& on_progress);

// Of one prediction for each event and pattern. All predictors are told when a pattern has matched.
struct PredictionScore {
  double accuracy = 0;
  double precision = 0;
  double recall = 0;
  double confidence = 0;         // The accuracy that it claims.
  double calibration_error = 0;  // The mean distance of claimed from observed shares, in ten bins.
  double brier = 0;              // The mean squared error.
  double loss = 0;               // The mean cross-entropy.
};

PredictionScore score_network(const Network& network, std::span<const Lesson> windows);
// Of predicting how often a pattern still came in the training windows, counted for each of so many parts of a window.
// With one part, it is the share of the windows in which the pattern occurs.
PredictionScore score_frequencies(const Curriculum& curriculum, std::size_t parts);

}  // namespace bennu::patterns

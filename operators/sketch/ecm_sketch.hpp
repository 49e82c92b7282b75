#pragma once

#include <map>
#include <span>
#include <vector>

#include "base/archive.hpp"
#include "base/time.hpp"
#include "operators/sketch/counters.hpp"

namespace bennu::sketch {

// Counts the events since any moment, with a relative error, in O(log(events) / error) buckets. A bucket that spans
// time holds at most 2 * error times the events after it, so taking half of the one that a moment cuts is near enough.
class ExponentialHistogram {
 public:
  struct Bucket {
    Timestamp first;
    Timestamp last;
    std::int64_t count = 0;

    void serialize(auto& archive, unsigned /*version*/) { archive(first, last, count); }
  };

  // In the order of time, and always with the same error. The count is from 1 to kMaxCount.
  void add(Timestamp time, std::int64_t count, double error);
  void forget_before(Timestamp time);

  double count_since(Timestamp time) const;
  const std::vector<Bucket>& buckets() const { return buckets_; }

  void serialize(auto& archive, unsigned /*version*/) { archive(buckets_, compact_at_); }

 private:
  static constexpr std::uint32_t kFewestToCompact = 8;

  void compact(double error);

  std::vector<Bucket> buckets_;  // The oldest first.
  std::uint32_t compact_at_ = kFewestToCompact;
};

// A Count-Min sketch whose counters are exponential histograms, so that it counts each key in a sliding window
// (Papapetrou, Garofalakis and Deligiannakis). With the default grid, of one counter, it is a plain histogram.
class EcmSketch {
 public:
  // Times are within this distance of 1970, and a window is shorter than half of it.
  static constexpr Duration kReach{std::int64_t{1} << 62U};

  EcmSketch() = default;
  // `time_error` is that of each histogram, above 0 and at most 1/2.
  EcmSketch(Grid grid, Duration window, double time_error) : grid_(grid), window_(window), own_error_(time_error) {}
  EcmSketch blank() const { return {grid_, window_, own_error_}; }

  // Not before `now`, which it advances.
  void add(std::string_view key, Timestamp time, std::int64_t count = 1);
  // Moves the window's end, and forgets what is older than its start.
  void advance_to(Timestamp time);
  // Adds sketches of the same shape. Give it all those of one stretch of time at once: it costs one level of error to
  // merge any number, and one more only if they reach back before what this sketch holds.
  void merge(std::span<const EcmSketch* const> parts);

  // From `now` - `range` on. A range beyond the window is cut to it.
  Estimate count(std::string_view key, Duration range) const;
  Estimate total(Duration range) const;

  Timestamp now() const { return now_; }
  Duration window() const { return window_; }
  // The relative error of each counter, with what merging has added.
  double time_error() const { return own_error_ + inherited_error_ + own_error_ * inherited_error_; }
  std::size_t buckets() const;
  // Equal for sketches that can be merged.
  std::string shape() const;

  void serialize(Writer& archive, unsigned version) const;
  void serialize(Reader& archive, unsigned version);

 private:
  using Events = std::map<std::uint32_t, std::vector<std::pair<Timestamp, std::int64_t>>>;  // By cell.

  // Returns their relative error.
  double replay_into(Events& events) const;
  Estimate around(double value) const;
  Timestamp start_of(Duration range) const { return now_ - std::clamp(range, Duration(), window_); }

  Grid grid_;
  Duration window_{1};
  double own_error_ = 0.5;
  double inherited_error_ = 0;  // Of the events that were replayed into it.
  Timestamp now_{-kReach};
  std::map<std::uint32_t, ExponentialHistogram> cells_;  // Those in use.
};

}  // namespace bennu::sketch

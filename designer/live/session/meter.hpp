#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "base/time.hpp"

namespace bennu::designer {

// The rate of a count that is read now and then: over the last two seconds, or over as long as a slow one takes to
// rise by a few.
class Meter {
 public:
  // A replay counts rows again, so a count below the highest adds nothing.
  void add(Instant now, std::uint64_t count) {
    if (!readings_.empty() && count > readings_.back().count) rose_at_ = now;
    readings_.push_back({now, std::max(count, this->count())});
    const auto can_spare_first = [&] {
      const Reading& second = readings_[1];
      return now - second.at >= (this->count() - second.count >= kFewRows ? kShortest : kLongest);
    };
    while (readings_.size() > 2 && can_spare_first()) readings_.pop_front();
  }

  std::uint64_t count() const { return readings_.empty() ? 0 : readings_.back().count; }
  bool is_fresh(Instant now) const { return !readings_.empty() && now - readings_.back().at < kStale; }

  // For each second. Nothing without fresh readings.
  std::optional<double> rate(Instant now) const {
    if (!is_fresh(now) || readings_.back().at == readings_.front().at) return std::nullopt;
    using Seconds = std::chrono::duration<double>;
    const double rate = static_cast<double>(count() - readings_.front().count) /
                        Seconds(readings_.back().at - readings_.front().at).count();
    const Seconds quiet = readings_.back().at - rose_at_;
    return quiet >= kStale && quiet.count() * rate > kMissedRows ? 0 : rate;
  }

 private:
  struct Reading {
    Instant at;
    std::uint64_t count = 0;
  };

  static constexpr Duration kShortest = 2s;
  static constexpr Duration kLongest = 30s;
  static constexpr Duration kStale = 1500ms;
  static constexpr std::uint64_t kFewRows = 10;
  static constexpr double kMissedRows = 4;  // Then the flow has stopped, and is not just slow.

  std::deque<Reading> readings_;
  Instant rose_at_{};
};

}  // namespace bennu::designer

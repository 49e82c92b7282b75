#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace bennu {

// Tells from a program's processor time whether it has lately left less than one core free, or half of its only one.
class CoreGauge {
 public:
  CoreGauge(unsigned cores, Instant now, Duration used)
      : busy_from_(std::max(cores - 1.0, 0.5)), since_(now), used_before_(used) {}

  bool is_short_of_cores(Instant now, Duration used) {
    if (now - since_ >= kSpan) {
      short_ = used - used_before_ > (now - since_) * busy_from_;
      since_ = now;
      used_before_ = used;
    }
    return short_;
  }

 private:
  // The kernel adds up a running thread's time only at its ticks.
  static constexpr Duration kSpan = 20ms;

  double busy_from_;  // In cores.
  Instant since_;
  Duration used_before_;
  bool short_ = false;
};

}  // namespace bennu

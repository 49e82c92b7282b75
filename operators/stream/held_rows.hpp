#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "operators/api/operator.hpp"
#include "operators/expr/result.hpp"
#include "operators/stream/window_grid.hpp"

namespace bennu::stream {

// Rows are taken from kEarliest up to kLatest, so that a few durations can be added to any of their times.
constexpr Timestamp kEarliest(-WindowGrid::kReach);
constexpr Timestamp kLatest(WindowGrid::kReach);
constexpr double kLongestSeconds = 36'500.0 * 86'400;

// A watermark that durations can be added to. It has passed the same rows.
inline Timestamp within_reach(Timestamp watermark) {
  return std::clamp(watermark, kEarliest, kLatest + (WindowGrid::kReach / 2));
}

// Gives the batch's timestamps, and a fault to each row that has none.
std::span<const std::int64_t> event_times(const Batch& rows, expr::Faults& faults);
const std::string& time_out_of_range();

// Of a batch that HeldRows has released.
class Times {
 public:
  explicit Times(const Batch& rows) : microseconds_(rows.find(kTimestampColumn)->ints()) {}
  Timestamp operator[](std::size_t row) const { return Timestamp(Duration(microseconds_[row])); }

 private:
  std::span<const std::int64_t> microseconds_;
};

// The rows of one input that wait for the watermark.
class HeldRows {
 public:
  static ParamSpec max_rows_param();
  explicit HeldRows(const Params& params);

  // A row behind the watermark goes to `late`; one without a time, or beyond `max_rows`, to `rejected`.
  void add(const Batch& rows, Context& context, expr::Faults faults = {});
  // Hands out the rows up to and including `last`, in the order of their times and then of their arrival.
  void release(Timestamp last, const std::function<void(const Batch&)>& take);
  // Takes over those of another's rows whose keys are in the groups.
  void absorb(const HeldRows& other, const Names& by, KeyGroupSet groups);

  void serialize(Writer& archive, unsigned version) const;
  void serialize(Reader& archive, unsigned version);

 private:
  // Rows that arrived together, sorted. Those before `next` are released.
  struct Run {
    Batch rows;
    std::size_t next = 0;
  };

  void hold(Batch sorted, std::uint64_t arrival);

  std::size_t max_rows_;
  std::string too_many_rows_;
  std::map<std::pair<Timestamp, std::uint64_t>, Run> runs_;  // By the time of the next row, and by arrival.
  std::uint64_t arrivals_ = 0;
  std::size_t rows_ = 0;
};

// An operator of one input that takes its rows in the order of their times. `serialize` must include `held()`.
template <class Derived>
class InTimeOrder : public Stateful<Derived> {
 public:
  // A row at the watermark need not wait, as any that can still come will sort after it.
  void on_batch(const Batch& rows, Context& context) override {
    held_.add(rows, context);
    held_.release(context.watermark(), [&](const Batch& next) { take(next, context); });
  }

  void on_watermark(Timestamp watermark, Context& context) final {
    held_.release(watermark, [&](const Batch& next) { take(next, context); });
    reach(within_reach(watermark), context);
  }

  void on_end(Context& context) final { on_watermark(Timestamp::max(), context); }

  Timestamp output_watermark(Timestamp input) const final { return std::min(input, oldest_unfinished()); }

 protected:
  HeldRows& held() { return held_; }

 private:
  friend Derived;

  explicit InTimeOrder(const Params& params) : held_(params) {}

  virtual void take(const Batch& rows, Context& context) = 0;
  // Every row before `time` has been taken.
  virtual void reach(Timestamp /*time*/, Context& /*context*/) {}
  // The oldest timestamp that the rows taken so far may still lead to.
  virtual Timestamp oldest_unfinished() const { return Timestamp::max(); }

  HeldRows held_;
};

}  // namespace bennu::stream

#pragma once

#include <optional>

#include "operators/api/registry.hpp"
#include "operators/stream/held_rows.hpp"

namespace bennu::sketch {

// An operator that sums up periods of event time, which start at the multiples of their length since 1970. It closes
// every period from its first row or watermark on, also an empty one. Its watermark moves once in a period, so that in
// between nothing is sent.
class Periodic : public stream::InTimeOrder<Periodic> {
 public:
  // After so many empty periods in a row it skips to the present one.
  static constexpr int kMaxEmptyPeriods = 10'000;

  // Adds what every such operator declares: `max_rows`, its period, and that it uses watermarks.
  static OperatorSpec declare(OperatorSpec spec, std::string_view period_help, std::string_view period_name = "period");

  void serialize(Writer& archive, unsigned version);
  void serialize(Reader& archive, unsigned version);

 protected:
  explicit Periodic(const Params& params, std::string_view period_name = "period")
      : InTimeOrder(params), period_(params.duration(period_name)) {}

  Duration period() const { return period_; }
  // In `add`, and in `close`.
  Timestamp period_start() const { return *open_; }
  static Timestamp floor_to(Timestamp time, Duration length) {
    return stream::WindowGrid{length, length}.start_at_or_before(time);
  }
  Timestamp oldest_unfinished() const override { return open_.value_or(kNoWatermark); }

 private:
  // The rows are in the order of time, and all in the open period.
  virtual void add(const Batch& rows, Context& context) = 0;
  virtual void close(Context& context) = 0;
  // After the last `close`.
  virtual void finish(Context& /*context*/) {}
  virtual void write_state(Writer& archive) const = 0;
  virtual void read_state(Reader& archive) = 0;

  void take(const Batch& rows, Context& context) final;
  void reach(Timestamp time, Context& context) final;

  Duration period_;
  std::optional<Timestamp> open_;
};

// With all of its state in one value.
template <class State>
class PeriodicWith : public Periodic {
 protected:
  using Periodic::Periodic;

  State& state() { return state_; }

 private:
  void write_state(Writer& archive) const final { archive(state_); }
  void read_state(Reader& archive) final { archive(state_); }

  State state_{};
};

}  // namespace bennu::sketch

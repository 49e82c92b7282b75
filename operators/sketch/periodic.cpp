#include "operators/sketch/periodic.hpp"

#include <fmt/core.h>

#include "operators/stream/keys.hpp"

namespace bennu::sketch {

OperatorSpec Periodic::declare(OperatorSpec spec, std::string_view period_help, std::string_view period_name) {
  spec.params.insert(spec.params.begin(), stream::span_param(period_name, period_help, true));
  spec.params.push_back(stream::HeldRows::max_rows_param());
  spec.uses_watermarks = true;
  return spec;
}

void Periodic::serialize(Writer& archive, unsigned /*version*/) {
  archive(held(), open_);
  write_state(archive);
}

void Periodic::serialize(Reader& archive, unsigned /*version*/) {
  archive(held(), open_);
  read_state(archive);
}

void Periodic::take(const Batch& rows, Context& context) {
  const stream::Times times(rows);
  for (std::size_t first = 0, end = 0; first < rows.rows(); first = end) {
    reach(times[first], context);
    while (end < rows.rows() && times[end] < *open_ + period_) ++end;
    add(end - first == rows.rows() ? rows : rows.slice(first, end - first), context);
  }
}

void Periodic::reach(Timestamp time, Context& context) {
  if (time >= stream::kLatest) {
    if (!open_) return;
    close(context);
    finish(context);
    open_.reset();
    return;
  }
  const Timestamp present = floor_to(time, period_);
  if (!open_) open_ = present;
  for (int closed = 0; *open_ < present; ++closed) {
    if (closed > kMaxEmptyPeriods) {
      context.warn(
          fmt::format("time jumps by more than {} periods, and the further ones are skipped", kMaxEmptyPeriods));
      open_ = present;
      return;
    }
    close(context);
    *open_ += period_;
  }
}

}  // namespace bennu::sketch

#include "operators/stream/window_rows.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "operators/stream/keys.hpp"

namespace bennu::stream {
namespace {

void check_columns(const expr::Syntax& syntax, const Names& known) {
  if (syntax.kind == expr::Syntax::Kind::kColumn && !expr::is_aggregate_column(syntax.name) &&
      std::ranges::find(known, syntax.name) == known.end()) {
    throw UsageError({.key = "compute",
                      .cause = in_quotes(syntax.name) + " has no single value in a window",
                      .fix = "Put it into an aggregate such as avg or last, or into \"by\"."});
  }
  for (const expr::Syntax& argument : syntax.arguments) check_columns(argument, known);
}

}  // namespace

void check_window_columns(const Aggregation& aggregation) {
  Names known = aggregation.by();
  if (std::ranges::find(known, kTimestampColumn) != known.end()) {
    throw UsageError(
        {.key = "by", .cause = R"("timestamp" cannot be a key)", .fix = "In the output, it is the window's start."});
  }
  known.emplace_back(kTimestampColumn);
  for (const auto& [name, value] : aggregation.outputs()) {
    check_columns(value.syntax(), known);
    known.push_back(name);
  }
}

std::optional<Schema> describe_windows(const Aggregation& aggregation, const InputSchemas& inputs) {
  const auto input = inputs.find(kInPort);
  if (input == inputs.end()) return std::nullopt;
  check_timestamp(input->second);
  std::vector<Field> fields = aggregation.describe_keys(input->second);
  fields.insert(fields.begin(), {std::string(kTimestampColumn), Type::kTimestamp});
  return aggregation.describe(input->second, Schema(std::move(fields)));
}

WindowRows::WindowRows(Aggregation& aggregation, Context& context)
    : aggregation_(&aggregation), context_(&context), results_(aggregation.builders()), overflowed_(results_.size()) {
  for (std::size_t index = 0; index < aggregation.by().size(); ++index) keys_.emplace_back(aggregation.key_type(index));
}

void WindowRows::add(Timestamp start, const AggregateTable& window, std::span<const Slot> order) {
  for (std::span<const Slot> rest = order; !rest.empty();) {
    const std::span<const Slot> slots = rest.first(std::min(rest.size(), kBatchRows - starts_.size()));
    rest = rest.subspan(slots.size());
    starts_.resize(starts_.size() + slots.size(), start.time_since_epoch().count());
    for (const Slot slot : slots) decode_key(window.keys().key(slot), keys_);
    for (std::size_t index = 0; index < results_.size(); ++index) {
      window[index].put(slots, results_[index], overflowed_[index]);
    }
    if (starts_.size() == kBatchRows) flush();
  }
}

void WindowRows::flush() {
  if (starts_.empty()) return;
  Batch rows = Batch().with(std::string(kTimestampColumn), Column::of_timestamps(std::exchange(starts_, {})));
  for (std::size_t index = 0; index < keys_.size(); ++index) {
    rows = rows.with(aggregation_->by()[index], keys_[index].finish());
  }
  expr::Faults faults;
  for (std::size_t index = 0; index < overflowed_.size(); ++index) {
    for (const std::uint32_t row : overflowed_[index]) faults.add(rows.rows(), row, aggregation_->overflow(index));
    overflowed_[index].clear();
  }
  rows = aggregation_->compute(std::move(rows), results_, faults, *context_);
  context_->emit(faults.without_faulty(rows));
  faults.reject(rows, *context_);
}

}  // namespace bennu::stream

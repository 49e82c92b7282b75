#include "operators/stream/held_rows.hpp"

#include <fmt/core.h>

#include <tuple>
#include <vector>

namespace bennu::stream {
namespace {

struct Pick {
  Timestamp time;
  std::uint64_t arrival = 0;
  std::size_t row = 0;
  std::size_t batch = 0;

  bool operator<(const Pick& other) const {
    return std::tie(time, arrival, row) < std::tie(other.time, other.arrival, other.row);
  }
};

// The picked rows are of one schema.
Batch gather(const std::vector<Batch>& batches, std::span<const Pick> picks) {
  const Batch& first = batches[picks.front().batch];
  if (std::ranges::all_of(picks, [&](const Pick& pick) { return pick.batch == picks.front().batch; })) {
    return first.slice(picks.front().row, picks.size());
  }
  std::vector<Column> columns;
  for (std::size_t index = 0; index < first.schema().size(); ++index) {
    ColumnBuilder column(first.schema()[index].type);
    for (const Pick& pick : picks) column.add(batches[pick.batch].column(index).value(pick.row));
    columns.push_back(column.finish());
  }
  return {first.schema(), std::move(columns)};
}

}  // namespace

std::span<const std::int64_t> event_times(const Batch& rows, expr::Faults& faults) {
  static const std::string kNoTime = "the row has no timestamp";
  const Column* column = rows.find(kTimestampColumn);
  const bool usable = column != nullptr && column->type() == Type::kTimestamp;
  for (std::size_t row = 0; row < rows.rows() && !(usable && column->validity().empty()); ++row) {
    if (!usable || !column->has(row)) faults.add(rows.rows(), row, kNoTime);
  }
  return usable ? column->ints() : std::span<const std::int64_t>();
}

const std::string& time_out_of_range() {
  static const std::string kReason = "the timestamp is out of range";
  return kReason;
}

ParamSpec HeldRows::max_rows_param() {
  return {.name = "max_rows",
          .kind = ParamKind::kInteger,
          .help = "How many rows of an input may wait for the watermark. Further ones are rejected.",
          .initial = "10000000",
          .min = 1,
          .max = 1e9};
}

HeldRows::HeldRows(const Params& params)
    : max_rows_(static_cast<std::size_t>(params.integer("max_rows"))),
      too_many_rows_(fmt::format("more than {} rows wait for the watermark (max_rows)", max_rows_)) {}

void HeldRows::add(const Batch& rows, Context& context, expr::Faults faults) {
  const std::span<const std::int64_t> times = event_times(rows, faults);
  const Timestamp watermark = context.watermark();
  Selection timely;
  Selection late;
  for (std::uint32_t row = 0; row < rows.rows(); ++row) {
    if (faults.at(row) != nullptr) continue;
    const Timestamp time{Duration(times[row])};
    if (time < kEarliest || time >= kLatest) {
      faults.add(rows.rows(), row, time_out_of_range());
    } else if (time < watermark) {
      late.push_back(row);
    } else if (rows_ + timely.size() >= max_rows_) {
      faults.add(rows.rows(), row, too_many_rows_);
    } else {
      timely.push_back(row);
    }
  }
  if (!late.empty()) context.emit(kLatePort, rows.select(late));
  faults.reject(rows, context);
  if (timely.empty()) return;
  if (timely.size() == rows.rows() && std::ranges::is_sorted(times)) {
    hold(rows, arrivals_++);
    return;
  }
  std::ranges::sort(timely, {}, [&](std::uint32_t row) { return std::pair(times[row], row); });
  hold(rows.select(timely), arrivals_++);
}

void HeldRows::hold(Batch sorted, std::uint64_t arrival) {
  rows_ += sorted.rows();
  const Timestamp first = Times(sorted)[0];
  runs_.emplace(std::pair(first, arrival), Run{std::move(sorted)});
}

void HeldRows::release(Timestamp last, const std::function<void(const Batch&)>& take) {
  std::vector<Batch> batches;
  std::vector<Pick> picks;
  while (!runs_.empty() && runs_.begin()->first.first <= last) {
    auto node = runs_.extract(runs_.begin());
    auto& [rows, next] = node.mapped();
    const Times times(rows);
    for (; next < rows.rows() && times[next] <= last; ++next) {
      picks.push_back({times[next], node.key().second, next, batches.size()});
    }
    batches.push_back(rows);
    if (next == rows.rows()) continue;
    node.key().first = times[next];
    // So that a few waiting rows do not keep a large batch in memory.
    if (next > rows.rows() / 2) node.mapped() = {rows.slice(next, rows.rows() - next)};
    runs_.insert(std::move(node));
  }
  rows_ -= picks.size();
  if (!std::is_sorted(picks.begin(), picks.end())) std::sort(picks.begin(), picks.end());
  for (std::span<const Pick> rest = picks; !rest.empty();) {
    const Schema& schema = batches[rest.front().batch].schema();
    std::size_t count = 1;
    while (count < std::min(rest.size(), kBatchRows) && batches[rest[count].batch].schema() == schema) ++count;
    take(gather(batches, rest.first(count)));
    rest = rest.subspan(count);
  }
}

void HeldRows::absorb(const HeldRows& other, const Names& by, KeyGroupSet groups) {
  for (const auto& [place, run] : other.runs_) {
    const Batch waiting = run.rows.slice(run.next, run.rows.rows() - run.next);
    const Selection own = rows_in_groups(waiting, by, groups);
    if (!own.empty()) hold(waiting.select(own), arrivals_ + place.second);
  }
  arrivals_ += other.arrivals_;
}

void HeldRows::serialize(Writer& archive, unsigned /*version*/) const {
  archive(arrivals_);
  archive.varint(runs_.size());
  for (const auto& [place, run] : runs_) archive(place.second, run.rows.slice(run.next, run.rows.rows() - run.next));
}

void HeldRows::serialize(Reader& archive, unsigned /*version*/) {
  runs_.clear();
  rows_ = 0;
  archive(arrivals_);
  for (std::size_t left = archive.count(); left > 0; --left) {
    std::uint64_t arrival = 0;
    Batch rows;
    archive(arrival, rows);
    expr::Faults faults;
    const std::span<const std::int64_t> times = event_times(rows, faults);
    Reader::require(!rows.empty() && !faults.any() && std::ranges::is_sorted(times) && Times(rows)[0] >= kEarliest &&
                        Times(rows)[rows.rows() - 1] < kLatest,
                    "waiting rows are not in the order of their times");
    hold(std::move(rows), arrival);
  }
}

}  // namespace bennu::stream

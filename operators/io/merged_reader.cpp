#include "operators/io/merged_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "operators/api/context.hpp"

namespace bennu {
namespace {

constexpr std::size_t kStretchBytes = 4 * kMiB;
constexpr std::size_t kStretchCells = 1'000'000;

Schema rejected_schema() {
  return Schema({{std::string(kTimestampColumn), Type::kTimestamp},
                 {"file", Type::kText},
                 {"line", Type::kInt},
                 {"text", Type::kText},
                 {std::string(kReasonColumn), Type::kText}});
}

}  // namespace

MergedReader::MergedReader(const ReadState& state, const ReadOptions& options)
    : options_(&options),
      times_(options.times),
      layouts_(state.survey.files),
      builder_(state.survey.columns, options, times_),
      rejected_(rejected_schema()),
      clock_(state.clock) {
  times_.set_order(state.survey.date_order);
  for (const Layout& layout : layouts_) {
    const std::size_t read_bytes = std::clamp(16 * kMiB / layouts_.size(), 8 * kKiB, 256 * kKiB);
    const FileProgress& progress = state.files.at(cursors_.size());
    const std::string& path = layout.file.path;
    cursors_.push_back(
        {std::make_unique<RecordReader>(layout, options, read_bytes), progress, path.substr(path.rfind('/') + 1)});
    cursors_.back().rows->lines().resume(progress.position);
    advance(cursors_.size() - 1);
  }
}

void MergedReader::take() {
  const auto [time, file] = queue_.top();
  queue_.pop();
  Cursor& cursor = cursors_[file];
  if (!cursor.rows->problem().empty()) {
    reject(file, cursor.rows->problem());
  } else if (cursor.stray_time) {
    reject(file, fmt::format("its time, {}, is far ahead of the rows around it. If that is right, raise `max_jump`.",
                             format_timestamp(*cursor.stray_time)));
  } else if (time == kNoTime) {
    reject(file, options_->step ? "its time would be after the year 9999"
                                : times_.complaint(cursor.rows->time_text().value_or("")));
  } else {
    add_row(cursor, file, time);
  }
  ++cursor.progress.rows;
  ++stretch_.rows;
  stretch_bytes_ += cursor.rows->lines().text().size();
  if (!std::exchange(cursor.touched, true)) stretch_.files.try_emplace(file);
  advance(file);
}

bool MergedReader::stretch_is_full() const {
  return stretch_.rows >= kBatchRows || stretch_bytes_ >= kStretchBytes || builder_.columns_changed() ||
         stretch_.rows * builder_.columns().size() >= kStretchCells;
}

Stretch MergedReader::finish_stretch() {
  for (auto& [file, progress] : stretch_.files) {
    Cursor& cursor = cursors_[file];
    if (cursor.rows) cursor.progress.position = cursor.rows->lines().position();
    cursor.touched = false;
    progress = cursor.progress;
  }
  if (builder_.columns_changed()) stretch_.columns = builder_.columns();
  stretch_.parts = builder_.finish();
  stretch_.rejected = rejected_.finish();
  stretch_.last = at_end();
  stretch_.clock = clock_;
  stretch_bytes_ = 0;
  return std::exchange(stretch_, {});
}

void MergedReader::advance(std::size_t file) {
  Cursor& cursor = cursors_[file];
  if (cursor.rows->next()) {
    const Timestamp time = time_of(cursor);
    cursor.stray_time = time != kNoTime && is_stray(file, time) ? std::optional(time) : std::nullopt;
    queue_.emplace(cursor.stray_time ? kNoTime : time, file);
  } else {
    cursor.progress.position = cursor.rows->lines().position();
    cursor.rows.reset();
    cursor.scout.reset();
  }
}

Timestamp MergedReader::time_of(const Cursor& cursor) const {
  if (!options_->step) {
    return times_.read_or(kNoTime, cursor.rows->time_text().value_or(""),
                          cursor.progress.last_time.value_or(Timestamp()));
  }
  const auto rows = static_cast<std::int64_t>(cursor.progress.rows);
  if (rows >= kEndOfYear9999.time_since_epoch() / *options_->step) return kNoTime;
  return Timestamp(rows * *options_->step);
}

// Judged within its own file, and before it is queued: there it would hold up the rows below it.
bool MergedReader::is_stray(std::size_t file, Timestamp time) {
  Cursor& cursor = cursors_[file];
  const Timestamp previous = cursor.progress.last_time.value_or(kNoWatermark);
  if (options_->step || !clock_.is_jump(previous, time)) return false;
  if (!cursor.scout) cursor.scout = std::make_unique<TimeScout>(layouts_[file], *options_, times_);
  const bool stray = clock_.is_stray(previous, time, cursor.scout->times_after(cursor.rows->lines().line()));
  if (!stray && previous == kNoWatermark) cursor.scout.reset();  // Most files never need it again.
  return stray;
}

void MergedReader::add_row(Cursor& cursor, std::size_t file, Timestamp time) {
  if (!builder_.add({cursor.rows->cells(), time, cursor.name, clock_.is_late(time)})) {
    reject(file, builder_.problem());
    return;
  }
  cursor.progress.last_time = time;
  clock_.take(time);
}

// It gets the newest time so far, which is never behind the watermark.
void MergedReader::reject(std::size_t file, const std::string& cause) {
  const LineReader& lines = cursors_[file].rows->lines();
  const std::string& path = layouts_[file].file.path;
  rejected_.add({clock_.newest() == kNoWatermark ? Timestamp() : clock_.newest(), path,
                 static_cast<std::int64_t>(lines.line()), std::string(lines.text()),
                 fmt::format("{}:{}: {}", path, lines.line(), cause)});
}

}  // namespace bennu

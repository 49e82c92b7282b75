#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <utility>
#include <vector>

#include "operators/api/event_clock.hpp"
#include "operators/io/record_reader.hpp"
#include "operators/io/row_builder.hpp"
#include "operators/io/time_scout.hpp"

namespace bennu {

// How far one file has been read.
struct FileProgress {
  FilePosition position;
  std::uint64_t rows = 0;
  std::optional<Timestamp> last_time;  // Of the last row that was not rejected.

  void serialize(auto& archive, unsigned /*version*/) { archive(position, rows, last_time); }
};

// All that decides which rows come next.
struct ReadState {
  Survey survey;
  std::vector<FileProgress> files;
  EventClock clock;

  void serialize(auto& archive, unsigned /*version*/) { archive(survey, files, clock); }
};

// Some rows, and how they change the state.
struct Stretch {
  std::uint64_t rows = 0;  // With the rejected ones.
  std::vector<RowBuilder::Part> parts;
  Batch rejected;
  bool last = false;
  std::map<std::size_t, FileProgress> files;       // Those that the rows are from.
  std::optional<std::vector<ColumnPlan>> columns;  // If they have changed.
  EventClock clock;
};

// Reads the rows of all files, always taking the earliest of their next rows.
class MergedReader {
 public:
  // Stands for the time of a row that has none. It sorts first, so that a bad row is rejected right after the row
  // above.
  static constexpr Timestamp kNoTime = Timestamp::min();

  // The options must outlive it. Throws an Error if a file is not what it was.
  MergedReader(const ReadState& state, const ReadOptions& options);

  bool at_end() const { return queue_.empty(); }
  // Not at the end.
  Timestamp next_time() const { return queue_.top().first; }
  // Adds the next row to the stretch.
  void take();
  std::uint64_t rows_taken() const { return stretch_.rows; }
  bool stretch_is_full() const;
  Stretch finish_stretch();

 private:
  struct Cursor {
    std::unique_ptr<RecordReader> rows;  // At the row that is not yet taken. Null at the end of the file.
    FileProgress progress;
    std::string name;
    bool touched = false;
    std::optional<Timestamp> stray_time;  // Of the row at hand, if it is dated too far ahead.
    std::unique_ptr<TimeScout> scout;     // Only once the time has jumped.
  };
  using Entry = std::pair<Timestamp, std::size_t>;  // The time of a file's next row, and the file.

  void advance(std::size_t file);
  Timestamp time_of(const Cursor& cursor) const;
  bool is_stray(std::size_t file, Timestamp time);
  void add_row(Cursor& cursor, std::size_t file, Timestamp time);
  void reject(std::size_t file, const std::string& cause);

  const ReadOptions* options_;
  TimeReader times_;
  std::vector<Layout> layouts_;
  std::vector<Cursor> cursors_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
  RowBuilder builder_;
  BatchBuilder rejected_;
  EventClock clock_;
  Stretch stretch_;
  std::size_t stretch_bytes_ = 0;
};

}  // namespace bennu

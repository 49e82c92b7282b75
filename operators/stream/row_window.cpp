#include <algorithm>
#include <set>

#include "operators/stream/held_rows.hpp"
#include "operators/stream/operators.hpp"
#include "operators/stream/window_rows.hpp"

namespace bennu::stream {
namespace {

// The one open window of each key.
class OpenWindows final : public PartedState {
 public:
  struct Extent {
    Timestamp start;
    Timestamp end;  // Unless a further row moves it.
    std::int64_t rows = 0;

    void serialize(auto& archive, unsigned /*version*/) { archive(start, end, rows); }
  };

  explicit OpenWindows(const Aggregation& aggregation) : aggregation_(&aggregation), table_(aggregation) {}

  AggregateTable& table() { return table_; }
  const Extent& extent(Slot slot) const { return extents_[slot]; }
  Timestamp first_start() const { return starts_.empty() ? Timestamp::max() : *starts_.begin(); }

  // Opens a window at `time` if the key has none. Nothing if there is no room for it.
  std::optional<Slot> touch(std::string_view key, Timestamp time) {
    if (extents_.size() >= aggregation_->max_keys() && !table_.keys().find(key)) return std::nullopt;
    const Slot slot = table_.touch(key);
    if (slot == extents_.size()) open({time, kLatest});
    return slot;
  }

  void count_row(Slot slot, Timestamp end) {
    Extent& extent = extents_[slot];
    ++extent.rows;
    if (extent.end == end) return;
    auto node = by_end_.extract({extent.end, table_.keys().key(slot)});
    node.value().first = extent.end = end;
    by_end_.insert(by_end_.end(), std::move(node));
  }

  void close(Slot slot, WindowRows& out) {
    const Extent extent = extents_[slot];
    out.add(extent.start, table_, std::span(&slot, 1));
    by_end_.erase({extent.end, table_.keys().key(slot)});
    starts_.erase(starts_.find(extent.start));
    table_.erase(slot);
    extents_[slot] = extents_.back();
    extents_.pop_back();
  }

  void close_ended(Timestamp time, WindowRows& out) {
    while (!by_end_.empty() && by_end_.begin()->first <= time) close(table_.touch(by_end_.begin()->second), out);
  }

  void absorb(OpenWindows& other) {
    table_.absorb(other.table_, *aggregation_);
    for (const Extent& extent : other.extents_) open(extent);
  }

  void mark_all_changed() override { table_.mark_all_changed(); }

  StateParts save_changed() override {
    PartWriter parts(table_.take_changed());
    for (Slot slot = 0; slot < extents_.size(); ++slot) {
      if (!parts.wants(table_.keys().group(slot))) continue;
      Writer part = parts.to(table_.keys().group(slot));
      part(extents_[slot]);
      table_.save(slot, part);
    }
    return parts.finish();
  }

  void load(const StateParts& parts) override {
    *this = OpenWindows(*aggregation_);
    for (const auto& [group, part] : parts) {
      for (Reader reader(part); reader.bytes_left() > 0;) {
        Extent extent;
        reader(extent);
        table_.load_key(reader);
        Reader::require(table_.keys().size() > extents_.size(), "a key has two open windows");
        Reader::require(extent.start >= kEarliest && extent.start < kLatest, "a window is out of range");
        open(extent);
      }
    }
    table_.take_changed();
  }

 private:
  // For the table's first key that has none.
  void open(const Extent& extent) {
    by_end_.emplace(extent.end, table_.keys().key(static_cast<Slot>(extents_.size())));
    starts_.insert(extent.start);
    extents_.push_back(extent);
  }

  const Aggregation* aggregation_;
  AggregateTable table_;
  std::vector<Extent> extents_;  // By slot.
  std::set<std::pair<Timestamp, Bytes>> by_end_;
  std::multiset<Timestamp> starts_;
};

// Session and count windows: each starts at a row, and ends by whichever of `gap`, `count` and `size` comes first.
class RowWindow final : public InTimeOrder<RowWindow> {
 public:
  explicit RowWindow(const Params& params) : InTimeOrder(params), aggregation_(params), windows_(aggregation_) {
    for (const std::string_view name : {"slide", "zone"}) {
      if (!params.has(name)) continue;
      throw UsageError({.key = std::string(name), .cause = "it cannot go with `gap` or `count`", .fix = "Remove one."});
    }
    if (params.has("gap")) gap_ = params.duration("gap");
    if (params.has("size")) size_ = params.duration("size");
    if (params.has("count")) count_ = params.integer("count");
    check_window_columns(aggregation_);
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    return describe_windows(aggregation_, inputs);
  }

  void absorb(Operator& earlier, KeyGroupSet groups) override {
    auto& other = dynamic_cast<RowWindow&>(earlier);
    held().absorb(other.held(), aggregation_.by(), groups);
    aggregation_.absorb(other.aggregation_);
    windows_.absorb(other.windows_);
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(held(), aggregation_); }

 private:
  PartedState* keyed_state() override { return &windows_; }

  void take(const Batch& rows, Context& context) override {
    Aggregation::Input input = aggregation_.read(rows, context);
    if (input.retyped) windows_.table().retype(aggregation_);
    KeyReader keys(rows, aggregation_.by());
    const Times times(rows);
    WindowRows out(aggregation_, context);
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      if (input.faults.at(row) != nullptr) continue;
      windows_.close_ended(times[row], out);
      const std::optional<Slot> slot = windows_.touch(keys.key(row), times[row]);
      if (!slot) {
        input.faults.add(rows.rows(), row, aggregation_.too_many_keys());
        continue;
      }
      for (std::size_t index = 0; index < input.arguments.size(); ++index) {
        windows_.table()[index].add(input.arguments[index], {row, std::span(&*slot, 1)});
      }
      windows_.count_row(*slot, end_of(windows_.extent(*slot).start, times[row]));
      if (count_ && windows_.extent(*slot).rows >= *count_) windows_.close(*slot, out);
    }
    out.flush();
    input.faults.reject(rows, context);
  }

  void reach(Timestamp time, Context& context) override {
    WindowRows out(aggregation_, context);
    windows_.close_ended(time, out);
    out.flush();
  }

  Timestamp oldest_unfinished() const override { return windows_.first_start(); }

  Timestamp end_of(Timestamp start, Timestamp last) const {
    return std::min(gap_ ? last + *gap_ : kLatest, size_ ? start + *size_ : kLatest);
  }

  Aggregation aggregation_;
  OpenWindows windows_;
  std::optional<Duration> gap_;
  std::optional<Duration> size_;
  std::optional<std::int64_t> count_;
};

}  // namespace

std::unique_ptr<Operator> make_row_window(const Params& params) { return std::make_unique<RowWindow>(params); }

}  // namespace bennu::stream

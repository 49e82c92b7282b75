#include "operators/stream/panes.hpp"

#include <algorithm>
#include <array>

#include "operators/stream/window_grid.hpp"

namespace bennu::stream {

std::size_t Panes::add(Timestamp pane, KeyReader& keys, const std::vector<Column>& arguments, std::size_t first,
                       std::span<Slot> slots, const std::int64_t* times) {
  // A new pane is likely to get the keys of the one before it.
  const bool follows = !tables_.empty() && tables_.rbegin()->first < pane;
  const std::size_t expected = follows ? tables_.rbegin()->second.keys().size() : 0;
  AggregateTable& table = tables_.try_emplace(pane, *aggregation_, expected).first->second;
  const std::size_t elsewhere = keys_ - table.keys().size();
  const std::size_t limit = aggregation_->max_keys() - std::min(elsewhere, aggregation_->max_keys());
  const Run run{first, slots.first(table.touch_rows(keys, first, slots, limit)), times};
  for (std::size_t index = 0; index < arguments.size(); ++index) table[index].add(arguments[index], run);
  keys_ = elsewhere + table.keys().size();
  if (table.keys().size() == 0) tables_.erase(pane);
  return run.slots.size();
}

void Panes::retype() {
  for (auto& [start, table] : tables_) table.retype(*aggregation_);
}

void Panes::drop_before(Timestamp start) {
  for (auto pane = tables_.begin(); pane != tables_.end() && pane->first < start; pane = tables_.erase(pane)) {
    dropped_ |= pane->second.keys().groups();
    keys_ -= pane->second.keys().size();
  }
}

void Panes::absorb(Panes& other) {
  retype();
  for (auto& [start, table] : other.tables_)
    tables_.try_emplace(start, *aggregation_).first->second.absorb(table, *aggregation_);
  keys_ += other.keys_;
}

void Panes::mark_all_changed() {
  for (auto& [start, table] : tables_) table.mark_all_changed();
}

// A part is a list of keys with their state, each after the distance of its pane from that of the key before it.
StateParts Panes::save_changed() {
  KeyGroupSet changed = std::exchange(dropped_, {});
  for (auto& [start, table] : tables_) changed |= table.take_changed();
  PartWriter parts(changed);
  std::array<Timestamp, kKeyGroups> latest{};
  for (const auto& [start, table] : tables_) {
    if ((table.keys().groups() & changed).none()) continue;
    for (Slot slot = 0; slot < table.keys().size(); ++slot) {
      const std::uint32_t group = table.keys().group(slot);
      if (!parts.wants(group)) continue;
      Writer part = parts.to(group);
      part(start - std::exchange(latest.at(group), start));
      table.save(slot, part);
    }
  }
  return parts.finish();
}

void Panes::load(const StateParts& parts) {
  *this = Panes(*aggregation_);
  for (const auto& [group, part] : parts) {
    std::int64_t start = 0;
    for (Reader reader(part); reader.bytes_left() > 0;) {
      std::int64_t distance = 0;
      reader(distance);
      constexpr std::int64_t kFurthest = (WindowGrid::kReach + WindowGrid::kReach / 2).count();
      Reader::require(!__builtin_add_overflow(start, distance, &start) && start > -kFurthest && start < kFurthest,
                      "a window is out of range");
      tables_.try_emplace(Timestamp(Duration(start)), *aggregation_).first->second.load_key(reader);
    }
  }
  for (auto& [start, table] : tables_) {
    keys_ += table.keys().size();
    table.take_changed();
  }
}

}  // namespace bennu::stream

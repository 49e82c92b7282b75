#include "operators/relation/windows.hpp"

#include <algorithm>

namespace bennu::relation {
namespace {

using Kind = WindowClause::Kind;

Row picked(const Row& row, const std::vector<std::size_t>& places) {
  Row values;
  values.reserve(places.size());
  for (const std::size_t place : places) values.push_back(row[place]);
  return values;
}

}  // namespace

Windows::Windows(std::vector<Input> inputs, const std::vector<Equality>& equalities) {
  const auto streams = std::ranges::count_if(inputs, [](const Input& input) { return !input.window.is_table(); });
  for (Input& input : inputs) {
    const WindowClause& window = input.window;
    if (window.hops() && grid_ && (grid_->size != window.range || grid_->slide != window.slide)) {
      throw UsageError(Problem{.key = "windows", .cause = "those with a SLIDE must have the same RANGE and SLIDE"});
    }
    if (window.hops()) grid_ = {window.range, window.slide};
    Side side{.first_column = columns_, .keeps_rows = window.kind != Kind::kUnbounded || streams > 1};
    for (const std::string& name : window.partition) {
      side.partition.push_back(
          static_cast<std::size_t>(std::ranges::find(input.columns, name) - input.columns.begin()));
    }
    columns_ += input.columns.size();
    side.input = std::move(input);
    sides_.push_back(std::move(side));
  }
  for (std::size_t from = 0; from < sides_.size(); ++from) plan_probes(from, equalities);
}

std::size_t Windows::side_of(std::size_t column) const {
  std::size_t side = sides_.size() - 1;
  while (sides_[side].first_column > column) --side;
  return side;
}

// The next side is always the one that the most equalities tie to those before it.
void Windows::plan_probes(std::size_t from, const std::vector<Equality>& equalities) {
  std::set<std::size_t> joined = {from};
  while (joined.size() < sides_.size()) {
    std::optional<Probe> best;
    for (std::size_t side = 0; side < sides_.size(); ++side) {
      if (joined.contains(side)) continue;
      Probe probe{.side = side};
      for (auto [own, other] : equalities) {
        if (side_of(other) == side) std::swap(own, other);
        if (side_of(own) != side || !joined.contains(side_of(other))) continue;
        probe.columns.push_back(own - sides_[side].first_column);
        probe.known.push_back(other);
      }
      if (!best || probe.columns.size() > best->columns.size()) best = std::move(probe);
    }
    joined.insert(best->side);
    sides_[best->side].indexes.try_emplace(best->columns);
    sides_[from].probes.push_back(std::move(*best));
  }
}

void Windows::enter(Side& side, std::uint64_t arrival, const Row& row) {
  for (auto& [columns, index] : side.indexes) index[picked(row, columns)].insert(arrival);
  if (side.input.window.kind == Kind::kRows) side.partitions[picked(row, side.partition)].push_back(arrival);
}

void Windows::insert(std::size_t index, Timestamp time, Row row, const Output& output) {
  Side& side = sides_[index];
  const WindowClause& window = side.input.window;
  if (!window.is_table()) {
    close_before(time, output);
    if (!due_) due_ = grid_ ? grid_->first_ending_after(time) + grid_->size - 1us : time;
  }
  const std::uint64_t arrival = ++arrivals_;
  Kept kept{time, std::move(row)};
  announce(side, arrival, kept, 1, output);
  if (!side.keeps_rows) return;
  const Row& stored = side.rows.emplace_hint(side.rows.end(), arrival, std::move(kept))->second.row;
  enter(side, arrival, stored);
  if (window.kind != Kind::kRows) return;
  std::deque<std::uint64_t>& partition = side.partitions[picked(stored, side.partition)];
  while (std::ssize(partition) > window.rows) {
    remove(side, partition.front(), output);
    partition.pop_front();
  }
}

void Windows::remove(Side& side, std::uint64_t arrival, const Output& output) {
  const auto gone = side.rows.extract(arrival);
  for (auto& [columns, index] : side.indexes) {
    const auto entry = index.find(picked(gone.mapped().row, columns));
    if (entry == index.end()) continue;
    entry->second.erase(arrival);
    if (entry->second.empty()) index.erase(entry);
  }
  announce(side, arrival, gone.mapped(), -1, output);
}

void Windows::announce(const Side& side, std::uint64_t arrival, const Kept& kept, int sign,
                       const Output& output) const {
  Change change{.row = Row(columns_), .sign = sign, .order = arrival, .time = kept.time};
  std::ranges::copy(kept.row, change.row.begin() + static_cast<std::ptrdiff_t>(side.first_column));
  if (side.probes.empty()) {
    output(std::move(change));
  } else {
    extend(side.probes, change, output);
  }
}

void Windows::extend(std::span<const Probe> probes, Change& partial, const Output& output) const {
  if (probes.empty()) {
    output(partial);
    return;
  }
  const Probe& probe = probes.front();
  const Side& side = sides_[probe.side];
  const Row key = picked(partial.row, probe.known);
  const Index& index = side.indexes.at(probe.columns);
  const auto partners = index.find(key);
  if (partners == index.end() || std::ranges::any_of(key, is_missing)) return;
  const std::uint64_t order = partial.order;
  for (const std::uint64_t arrival : partners->second) {
    std::ranges::copy(side.rows.at(arrival).row, partial.row.begin() + static_cast<std::ptrdiff_t>(side.first_column));
    partial.order = std::max(order, arrival);
    extend(probes.subspan(1), partial, output);
  }
  partial.order = order;
}

std::optional<Timestamp> Windows::next_instant() const {
  std::optional<Timestamp> next = due_;
  for (const Side& side : sides_) {
    if (grid_ || side.input.window.kind != Kind::kRange || side.rows.empty()) continue;
    const Timestamp expiry = side.rows.begin()->second.time + side.input.window.range;
    next = std::min(next.value_or(expiry), expiry);
  }
  return next;
}

void Windows::close_before(Timestamp time, const Output& output) {
  for (auto instant = next_instant(); instant && *instant < time; instant = next_instant()) close(*instant, output);
}

void Windows::close(Timestamp instant, const Output& output) {
  bool hops_on = false;
  for (Side& side : sides_) {
    const WindowClause& window = side.input.window;
    if (window.kind != Kind::kRange) continue;
    while (!side.rows.empty() && side.rows.begin()->second.time + window.range <= instant) {
      remove(side, side.rows.begin()->first, output);
    }
    hops_on = hops_on || (window.hops() && !side.rows.empty());
  }
  const bool is_due = due_ == instant;
  if (is_due) due_ = hops_on ? std::optional(instant + grid_->slide) : std::nullopt;
  output({.sign = 0, .time = grid_ ? instant + 1us - grid_->size : instant, .is_due = is_due});
}

Timestamp Windows::earliest_after(Timestamp watermark) const {
  return grid_ ? std::min(watermark, grid_->first_ending_after(watermark)) : watermark;
}

void Windows::rebuild(const Layout& joined) {
  const auto is_in_reach = [](Timestamp time) {
    return time >= Timestamp(-stream::WindowGrid::kReach) && time < Timestamp(stream::WindowGrid::kReach / 2 * 3);
  };
  Reader::require(!due_ || is_in_reach(*due_), "an instant is out of range");
  for (Side& side : sides_) {
    for (const auto& [arrival, kept] : side.rows) {
      Reader::require(kept.row.size() == side.input.columns.size() && is_in_reach(kept.time) && arrival <= arrivals_,
                      "a window's row is not one of its input");
      Row whole(columns_);
      std::ranges::copy(kept.row, whole.begin() + static_cast<std::ptrdiff_t>(side.first_column));
      joined.check_loaded(whole);
      enter(side, arrival, kept.row);
    }
  }
}

}  // namespace bennu::relation

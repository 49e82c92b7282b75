#pragma once

#include <cstddef>
#include <map>

#include "operators/stream/aggregate_table.hpp"

namespace bennu::stream {

// A window's keyed state: a table for each pane that has rows and is part of an open window.
class Panes final : public PartedState {
 public:
  explicit Panes(const Aggregation& aggregation) : aggregation_(&aggregation) {}

  const std::map<Timestamp, AggregateTable>& by_start() const { return tables_; }

  // Adds rows from `first` on, one for each of the `slots`, which are only room to work in. Returns how many: it stops
  // at a key that would be one too many.
  std::size_t add(Timestamp pane, KeyReader& keys, const std::vector<Column>& arguments, std::size_t first,
                  std::span<Slot> slots, const std::int64_t* times);
  void retype();
  void drop_before(Timestamp start);

  void absorb(Panes& other);

  void mark_all_changed() override;
  StateParts save_changed() override;
  void load(const StateParts& parts) override;

 private:
  const Aggregation* aggregation_;
  std::map<Timestamp, AggregateTable> tables_;
  std::size_t keys_ = 0;  // In all tables.
  KeyGroupSet dropped_;
};

}  // namespace bennu::stream

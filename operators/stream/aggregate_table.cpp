#include "operators/stream/aggregate_table.hpp"

namespace bennu::stream {

AggregateTable::AggregateTable(const Aggregation& aggregation, std::size_t expected_keys) : keys_(expected_keys) {
  columns_.reserve(aggregation.aggregates());
  for (std::size_t index = 0; index < aggregation.aggregates(); ++index) {
    const Type type = aggregation.argument_type(index);
    columns_.push_back({type, make_accumulators(aggregation.call(index), type)});
  }
}

void AggregateTable::fit_keys() {
  for (const TypedStates& column : columns_) column.states->resize(keys_.size());
}

std::size_t AggregateTable::touch_rows(KeyReader& keys, std::size_t first, std::span<Slot> slots, std::size_t limit) {
  const std::size_t filled = keys_.touch_rows(keys, first, slots, limit);
  fit_keys();
  return filled;
}

Slot AggregateTable::touch(std::string_view key) {
  const Slot slot = keys_.touch(key);
  fit_keys();
  return slot;
}

void AggregateTable::erase(Slot slot) {
  keys_.erase(slot);
  for (const TypedStates& column : columns_) column.states->erase(slot);
}

// Any change but widening comes before the first value, so there is nothing to carry over.
void AggregateTable::retype(const Aggregation& aggregation) {
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    TypedStates& column = columns_[index];
    const Type type = aggregation.argument_type(index);
    if (column.type == type) continue;
    const bool widens = column.type == Type::kInt && type == Type::kDouble;
    column = {type, widens ? column.states->widened() : make_accumulators(aggregation.call(index), type)};
  }
  fit_keys();
  retyped_ = keys_.groups();
}

void AggregateTable::merge(const AggregateTable& later) {
  Selection into(later.keys_.size());
  for (Slot slot = 0; slot < into.size(); ++slot) into[slot] = keys_.touch(later.keys_.key(slot));
  fit_keys();
  for (std::size_t index = 0; index < columns_.size(); ++index) (*this)[index].merge(later[index], into);
}

// By way of their saved form, which is exact where a merge of sums might round.
void AggregateTable::absorb(AggregateTable& other, const Aggregation& aggregation) {
  retype(aggregation);
  other.retype(aggregation);
  Bytes saved;
  Writer writer(saved);
  for (Slot slot = 0; slot < other.keys_.size(); ++slot) other.save(slot, writer);
  for (Reader reader(saved); reader.bytes_left() > 0;) load_key(reader);
}

void AggregateTable::save(Slot slot, Writer& archive) const {
  archive(keys_.key(slot));
  for (const TypedStates& column : columns_) column.states->save(slot, archive);
}

void AggregateTable::load_key(Reader& archive) {
  const Slot slot = touch(archive.raw(archive.count()));
  for (const TypedStates& column : columns_) column.states->load(slot, archive);
}

}  // namespace bennu::stream

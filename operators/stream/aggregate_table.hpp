#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "operators/stream/accumulators.hpp"
#include "operators/stream/aggregation.hpp"

namespace bennu::stream {

// The state of every aggregate for a set of keys.
class AggregateTable {
 public:
  explicit AggregateTable(const Aggregation& aggregation, std::size_t expected_keys = 0);

  const KeyTable& keys() const { return keys_; }
  Accumulators& operator[](std::size_t aggregate) const { return *columns_[aggregate].states; }

  // As those of KeyTable.
  Slot touch(std::string_view key);
  void erase(Slot slot);
  std::size_t touch_rows(KeyReader& keys, std::size_t first, std::span<Slot> slots, std::size_t limit);
  // Follows a change of the arguments' types, which changes every key.
  void retype(const Aggregation& aggregation);
  void merge(const AggregateTable& later);
  // Adds another's keys, of which it has none, once `aggregation` has absorbed the other's.
  void absorb(AggregateTable& other, const Aggregation& aggregation);

  void mark_all_changed() { keys_.mark_all_changed(); }
  KeyGroupSet take_changed() { return keys_.take_changed() | std::exchange(retyped_, {}); }
  // One key, with its state.
  void save(Slot slot, Writer& archive) const;
  void load_key(Reader& archive);

 private:
  struct TypedStates {
    Type type = Type::kInt;
    std::unique_ptr<Accumulators> states;
  };

  void fit_keys();

  KeyTable keys_;
  std::vector<TypedStates> columns_;
  KeyGroupSet retyped_;
};

}  // namespace bennu::stream

#pragma once

#include <cstddef>
#include <deque>
#include <string_view>
#include <utility>

#include "operators/api/key_table.hpp"

namespace bennu {

// A value for each key, as KeyReader gives them. Return it from Stateful::keyed_state, and leave it out of `serialize`:
// a checkpoint then holds only the key groups that have changed. T is anything that the archive can store.
template <class T>
class KeyedState final : public PartedState {
 public:
  std::size_t size() const { return values_.size(); }

  // For changing the value, which starts as T(). Do not keep the reference beyond the step, or an erase.
  T& operator[](std::string_view key) {
    const Slot slot = keys_.touch(key);
    return slot < values_.size() ? values_[slot] : values_.emplace_back();
  }

  // Null if there is none.
  const T* find(std::string_view key) const {
    const auto slot = keys_.find(key);
    return slot ? &values_[*slot] : nullptr;
  }

  void erase(std::string_view key) {
    const auto slot = keys_.find(key);
    if (!slot) return;
    keys_.erase(*slot);
    if (*slot + 1 < values_.size()) values_[*slot] = std::move(values_.back());
    values_.pop_back();
  }

  // Calls `visit(key, value)` in the order of the keys. It must not add or erase any.
  void for_each(auto visit) const {
    for (const Slot slot : keys_.in_key_order()) visit(keys_.key(slot), values_[slot]);
  }

  // Takes over another's keys, and calls `adapt(key, value)` for each.
  void absorb(KeyedState& other, auto adapt) {
    for (Slot slot = 0; slot < other.size(); ++slot) {
      const Bytes& key = other.keys_.key(slot);
      adapt(key, (*this)[key] = std::move(other.values_[slot]));
    }
  }
  void absorb(KeyedState& other) {
    absorb(other, [](const Bytes& /*key*/, const T& /*value*/) {});
  }

  void mark_all_changed() override { keys_.mark_all_changed(); }

  StateParts save_changed() override {
    const KeyGroupSet changed = keys_.take_changed();
    if (changed.none()) return {};
    PartWriter parts(changed);
    for (const Slot slot : keys_.in_key_order()) {
      if (parts.wants(keys_.group(slot))) parts.to(keys_.group(slot))(keys_.key(slot), values_[slot]);
    }
    return parts.finish();
  }

  void load(const StateParts& parts) override {
    keys_ = KeyTable();
    values_.clear();
    Bytes key;
    for (const auto& [group, part] : parts) {
      for (Reader reader(part); reader.bytes_left() > 0;) {
        reader(key);
        reader((*this)[key]);
      }
    }
    keys_.take_changed();
  }

 private:
  KeyTable keys_;
  std::deque<T> values_;  // By slot.
};

}  // namespace bennu

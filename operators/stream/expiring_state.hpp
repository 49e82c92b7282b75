#pragma once

#include <cstddef>
#include <set>
#include <string_view>
#include <utility>

#include "operators/api/keyed_state.hpp"

namespace bennu::stream {

// Keyed state in which every key is due at some event time.
template <class T>
class ExpiringState final : public PartedState {
 public:
  std::size_t size() const { return entries_.size(); }

  // Null if there is none.
  const T* find(std::string_view key) const {
    const Entry* entry = entries_.find(key);
    return entry != nullptr ? &entry->value : nullptr;
  }

  // For changing the value, which starts as T().
  T& renew(std::string_view key, Timestamp due) {
    const std::size_t before = size();
    Entry& entry = entries_[key];
    if (size() == before && entry.due == due) return entry.value;
    if (size() == before) by_due_.erase({entry.due, Bytes(key)});
    entry.due = due;
    by_due_.emplace_hint(by_due_.end(), due, key);
    return entry.value;
  }

  // Timestamp::max() if there is no key.
  Timestamp first_due() const { return by_due_.empty() ? Timestamp::max() : by_due_.begin()->first; }

  // Removes the key that is due first, and returns it with its value. There must be one.
  std::pair<Bytes, T> take_first() {
    Bytes key = std::move(by_due_.extract(by_due_.begin()).value().second);
    T value = std::move(entries_[key].value);
    entries_.erase(key);
    return {std::move(key), std::move(value)};
  }

  void forget_before(Timestamp time) {
    while (first_due() < time) take_first();
  }

  // As KeyedState's, but `adapt` gets only the value.
  void absorb(ExpiringState& other, auto adapt) {
    entries_.absorb(other.entries_, [&](const Bytes& key, Entry& entry) {
      by_due_.emplace(entry.due, key);
      adapt(entry.value);
    });
  }
  void absorb(ExpiringState& other) {
    absorb(other, [](const T& /*value*/) {});
  }

  void mark_all_changed() override { entries_.mark_all_changed(); }
  StateParts save_changed() override { return entries_.save_changed(); }

  void load(const StateParts& parts) override {
    entries_.load(parts);
    by_due_.clear();
    entries_.for_each([&](const Bytes& key, const Entry& entry) { by_due_.emplace(entry.due, key); });
  }

 private:
  struct Entry {
    Timestamp due;
    T value{};

    void serialize(auto& archive, unsigned /*version*/) { archive(due, value); }
  };

  KeyedState<Entry> entries_;
  std::set<std::pair<Timestamp, Bytes>> by_due_;
};

}  // namespace bennu::stream

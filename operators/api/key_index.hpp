#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "operators/api/key_table.hpp"

namespace bennu {

// KeyTable's way from a key's hash to its slot. Unlike a library's map it holds no second copy of the keys, and a batch
// can ask for its places ahead of need. It probes linearly, and is at most half full.
class KeyIndex {
 public:
  explicit KeyIndex(std::size_t expected) { grow_to(std::bit_ceil(std::max<std::size_t>(2 * expected, 4))); }

  void prefetch(std::uint64_t hash) const { __builtin_prefetch(&entries_[home_of(tag_of(hash))]); }

  // The first slot of such a hash for which `is_key` holds, or kNoSlot.
  Slot find(std::uint64_t hash, auto is_key) const { return entries_[place_of(tag_of(hash), is_key)].slot; }

  // Slots are numbered as they come.
  void add(std::uint64_t hash, Slot slot) {
    if (slot >= entries_.size() / 2) grow_to(2 * entries_.size());
    put({tag_of(hash), slot});
  }

  void renumber(std::uint64_t hash, Slot from, Slot to) { entries_[place_of_slot(hash, from)].slot = to; }

  // Later entries close the hole, so that no search ends early.
  void erase(std::uint64_t hash, Slot slot) {
    std::size_t hole = place_of_slot(hash, slot);
    for (std::size_t next = wrapped(hole + 1); entries_[next].slot != kNoSlot; next = wrapped(next + 1)) {
      if (wrapped(next - home_of(entries_[next].tag)) < wrapped(next - hole)) continue;
      entries_[std::exchange(hole, next)] = entries_[next];
    }
    entries_[hole] = {};
  }

 private:
  struct Entry {
    std::uint32_t tag = 0;
    Slot slot = kNoSlot;
  };

  // The hash's low bits are the key's group, and so may be alike in all of an instance's keys.
  static std::uint32_t tag_of(std::uint64_t hash) { return static_cast<std::uint32_t>(hash >> 32U); }
  std::size_t wrapped(std::size_t place) const { return place & mask_; }
  std::size_t home_of(std::uint32_t tag) const { return wrapped(tag); }

  std::size_t place_of(std::uint32_t tag, auto is_key) const {
    for (std::size_t place = home_of(tag);; place = wrapped(place + 1)) {
      const Entry& entry = entries_[place];
      if (entry.slot == kNoSlot || (entry.tag == tag && is_key(entry.slot))) return place;
    }
  }
  std::size_t place_of_slot(std::uint64_t hash, Slot slot) const {
    return place_of(tag_of(hash), [slot](Slot other) { return other == slot; });
  }

  void put(const Entry& entry) {
    entries_[place_of(entry.tag, [](Slot /*other*/) { return false; })] = entry;
  }

  void grow_to(std::size_t size) {
    mask_ = size - 1;
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(size))) {
      if (entry.slot != kNoSlot) put(entry);
    }
  }

  std::vector<Entry> entries_;
  std::size_t mask_ = 0;
};

}  // namespace bennu

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "operators/api/key.hpp"
#include "operators/api/key_groups.hpp"
#include "operators/api/operator.hpp"

// The parts of keyed state, for operators that keep their values in arrays. KeyedState is simpler to use.
namespace bennu {

using Slot = std::uint32_t;
constexpr Slot kNoSlot = ~Slot{0};

// Numbers keys 0, 1, 2 and so on as they come, and notes which key groups were touched. The numbers differ after a
// restore, so they must not decide the order of any output.
class KeyTable {
 public:
  // `expected` keys fit without growing.
  explicit KeyTable(std::size_t expected = 0);
  KeyTable(KeyTable&& other) noexcept;
  KeyTable& operator=(KeyTable&& other) noexcept;
  ~KeyTable();

  std::size_t size() const { return keys_.size(); }
  const Bytes& key(Slot slot) const { return keys_[slot]; }
  std::uint32_t group(Slot slot) const { return groups_[slot]; }
  std::optional<Slot> find(std::string_view key) const;
  Selection in_key_order() const;

  // Finds or adds the key.
  Slot touch(std::string_view key);
  // Fills `slots` for the rows from `first` on, and returns how many it has filled: it stops at a new key if the table
  // already has `limit` keys.
  std::size_t touch_rows(KeyReader& keys, std::size_t first, std::span<Slot> slots, std::size_t limit);
  // The last key takes over the slot.
  void erase(Slot slot);

  // Every group that has ever had a key.
  KeyGroupSet groups() const { return used_; }
  // The groups that were touched, or had a key erased, since the last call.
  KeyGroupSet take_changed() { return std::exchange(changed_, {}); }
  void mark_all_changed() { changed_ |= used_; }

 private:
  struct Index;

  // These two give kNoSlot for none.
  Slot slot_of(std::string_view key, std::uint64_t hash) const;
  Slot find_or_add(std::string_view key, std::uint64_t hash, std::size_t limit);
  std::size_t find_in_blocks(KeyReader& keys, std::size_t first, std::span<Slot> slots, std::size_t limit);
  std::size_t find_rows(KeyReader& keys, std::size_t first, std::span<Slot> slots, std::size_t limit);
  std::size_t find_integers(KeyReader& keys, std::size_t first, std::span<Slot> slots, std::size_t limit);

  std::vector<Bytes> keys_;
  std::vector<std::uint8_t> groups_;
  std::unique_ptr<Index> index_;
  KeyGroupSet used_;
  KeyGroupSet changed_;
};

// Collects the parts of the groups that have changed.
class PartWriter {
 public:
  explicit PartWriter(KeyGroupSet changed) : changed_(changed) {}

  bool wants(std::uint32_t group) const { return changed_[group]; }
  Writer to(std::uint32_t group) { return Writer(parts_.at(group)); }
  StateParts finish();

 private:
  KeyGroupSet changed_;
  std::array<Bytes, kKeyGroups> parts_;
};

}  // namespace bennu

#include "operators/api/key_table.hpp"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <boost/sort/pdqsort/pdqsort.hpp>

#include "operators/api/integer_cache.hpp"
#include "operators/api/key_index.hpp"

namespace bennu {
namespace {

// Eight bytes of a key, which sort as it does among keys that are alike up to there.
struct Ranked {
  std::uint64_t piece = 0;
  Slot slot = 0;
};

std::uint64_t piece_of(const Bytes& key, std::size_t offset) {
  std::uint64_t piece = 0;
  if (offset < key.size()) std::memcpy(&piece, key.data() + offset, std::min(key.size() - offset, sizeof piece));
  return boost::endian::big_to_native(piece);
}

// Piece by piece, as comparing whole keys would reach all over the memory. Names tend to share their start.
void sort_from(std::size_t offset, std::span<Ranked> alike, const std::vector<Bytes>& keys) {
  constexpr std::size_t kFew = 8;
  constexpr std::size_t kLongestSharedStart = 256;
  if (alike.size() <= kFew || offset >= kLongestSharedStart) {
    std::ranges::sort(alike, {}, [&keys](const Ranked& entry) -> const Bytes& { return keys[entry.slot]; });
    return;
  }
  for (Ranked& entry : alike) entry.piece = piece_of(keys[entry.slot], offset);
  if (!std::ranges::is_sorted(alike, {}, &Ranked::piece)) {
    boost::sort::pdqsort_branchless(alike.begin(), alike.end(),
                                    [](const Ranked& a, const Ranked& b) { return a.piece < b.piece; });
  }
  while (!alike.empty()) {
    std::size_t ties = 1;
    while (ties < alike.size() && alike[ties].piece == alike.front().piece) ++ties;
    if (ties > 1) sort_from(offset + sizeof(std::uint64_t), alike.first(ties), keys);
    alike = alike.subspan(ties);
  }
}

// The keys of some rows, with their hashes.
class KeyBlock {
 public:
  static constexpr std::size_t kRows = 64;

  void read(KeyReader& keys, std::size_t first, std::size_t count) {
    bytes_.clear();
    for (std::size_t row = 0; row < count; ++row) {
      keys.append_key(first + row, bytes_);
      ends_[row + 1] = bytes_.size();
    }
    for (std::size_t row = 0; row < count; ++row) hashes_[row] = stable_hash(key(row));
  }

  std::string_view key(std::size_t row) const { return {bytes_.data() + ends_[row], ends_[row + 1] - ends_[row]}; }
  std::uint64_t hash(std::size_t row) const { return hashes_[row]; }

 private:
  Bytes bytes_;
  std::array<std::size_t, kRows + 1> ends_{};
  std::array<std::uint64_t, kRows> hashes_{};
};

}  // namespace

struct KeyTable::Index {
  KeyIndex slots;
  IntegerCache integers;
};

KeyTable::KeyTable(std::size_t expected) : index_(std::make_unique<Index>(KeyIndex(expected))) {
  keys_.reserve(expected);
  groups_.reserve(expected);
}

KeyTable::KeyTable(KeyTable&& other) noexcept = default;
KeyTable& KeyTable::operator=(KeyTable&& other) noexcept = default;
KeyTable::~KeyTable() = default;

Slot KeyTable::slot_of(std::string_view key, std::uint64_t hash) const {
  return index_->slots.find(hash, [&](Slot slot) { return keys_[slot] == key; });
}

std::optional<Slot> KeyTable::find(std::string_view key) const {
  const Slot slot = slot_of(key, stable_hash(key));
  return slot != kNoSlot ? std::optional(slot) : std::nullopt;
}

Selection KeyTable::in_key_order() const {
  std::vector<Ranked> order(size());
  for (Slot slot = 0; slot < size(); ++slot) order[slot].slot = slot;
  sort_from(0, order, keys_);
  Selection slots(size());
  std::ranges::transform(order, slots.begin(), &Ranked::slot);
  return slots;
}

Slot KeyTable::find_or_add(std::string_view key, std::uint64_t hash, std::size_t limit) {
  if (const Slot found = slot_of(key, hash); found != kNoSlot || size() >= limit) return found;
  const auto slot = static_cast<Slot>(size());
  keys_.emplace_back(key);
  index_->slots.add(hash, slot);
  used_.set(groups_.emplace_back(static_cast<std::uint8_t>(group_of_hash(hash))));
  return slot;
}

Slot KeyTable::touch(std::string_view key) {
  const Slot slot = find_or_add(key, stable_hash(key), kNoSlot);
  changed_.set(groups_.at(slot));
  return slot;
}

std::size_t KeyTable::touch_rows(KeyReader& keys, std::size_t first, std::span<Slot> slots, std::size_t limit) {
  const std::size_t filled = find_rows(keys, first, slots, limit);
  for (std::size_t row = 0; row < filled && (used_ & ~changed_).any(); ++row) changed_.set(groups_[slots[row]]);
  return filled;
}

std::size_t KeyTable::find_rows(KeyReader& keys, std::size_t first, std::span<Slot> slots, std::size_t limit) {
  const std::vector<const Column*>& columns = keys.columns();
  if (columns.empty()) {
    const Slot only = find_or_add("", stable_hash(""), limit);
    std::fill(slots.begin(), slots.end(), only);
    return only != kNoSlot ? slots.size() : 0;
  }
  const Column* column = columns.size() == 1 ? columns.front() : nullptr;
  if (column != nullptr && column->type() == Type::kInt && column->validity().empty()) {
    return find_integers(keys, first, slots, limit);
  }
  return find_in_blocks(keys, first, slots, limit);
}

// In a large table, each step from a hash to its key's bytes would wait for the memory. A block's rows wait together.
std::size_t KeyTable::find_in_blocks(KeyReader& keys, std::size_t first, std::span<Slot> slots, std::size_t limit) {
  constexpr std::size_t kKeysInCache = 8192;
  KeyBlock block;
  // A full table may stop at the very next row.
  for (std::size_t done = 0, wanted = size() < limit ? KeyBlock::kRows : 1; done < slots.size();) {
    const std::span<Slot> found = slots.subspan(done, std::min(wanted, slots.size() - done));
    block.read(keys, first + done, found.size());
    if (size() > kKeysInCache) {
      for (std::size_t row = 0; row < found.size(); ++row) index_->slots.prefetch(block.hash(row));
      for (std::size_t row = 0; row < found.size(); ++row) {
        found[row] = index_->slots.find(block.hash(row), [](Slot /*likely*/) { return true; });
        if (found[row] != kNoSlot) __builtin_prefetch(&keys_[found[row]]);
      }
      for (const Slot likely : found) {
        if (likely != kNoSlot) __builtin_prefetch(keys_[likely].data());
      }
    }
    for (std::size_t row = 0; row < found.size(); ++row, ++done) {
      found[row] = find_or_add(block.key(row), block.hash(row), limit);
      if (found[row] == kNoSlot) return done;
    }
    wanted = std::min(2 * wanted, KeyBlock::kRows);
  }
  return slots.size();
}

std::size_t KeyTable::find_integers(KeyReader& keys, std::size_t first, std::span<Slot> slots, std::size_t limit) {
  const std::int64_t* values = keys.columns().front()->ints().data() + first;
  IntegerCache& cache = index_->integers;
  for (std::size_t row = 0;; ++row) {
    row += cache.find(values + row, slots.subspan(row));
    if (row == slots.size()) return row;
    const std::string_view key = keys.key(first + row);
    slots[row] = find_or_add(key, stable_hash(key), limit);
    if (slots[row] == kNoSlot) return row;
    cache.add(values[row], slots[row], keys_.capacity());
  }
}

void KeyTable::erase(Slot slot) {
  changed_.set(groups_[slot]);
  index_->integers = {};
  index_->slots.erase(stable_hash(keys_[slot]), slot);
  if (const auto last = static_cast<Slot>(size() - 1); last != slot) {
    index_->slots.renumber(stable_hash(keys_.back()), last, slot);
  }
  std::swap(keys_[slot], keys_.back());
  groups_[slot] = groups_.back();
  keys_.pop_back();
  groups_.pop_back();
}

StateParts PartWriter::finish() {
  StateParts parts;
  for (std::uint32_t group = 0; group < kKeyGroups; ++group) {
    if (wants(group)) parts.emplace_hint(parts.end(), group, std::move(parts_.at(group)));
  }
  return parts;
}

}  // namespace bennu

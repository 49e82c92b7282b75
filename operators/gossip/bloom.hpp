#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/archive.hpp"
#include "base/random.hpp"

// Each key has all its bits or counters in one block, so a question costs one miss of the processor's cache. Filters
// are stored, which makes the hashing a part of the format.
namespace bennu::gossip {

inline std::uint64_t scrambled(std::uint64_t key) { return Random(key).next(); }

// Where the key's block begins, in `cells` that are a whole number of blocks.
inline std::size_t block_of(std::uint64_t hash, const Bytes& cells, std::size_t block_bytes) {
  return static_cast<std::size_t>(((hash >> 32U) * (cells.size() / block_bytes)) >> 32U) * block_bytes;
}

// With as many keys as it was made for, it wrongly claims about one in 200 of the others.
class BloomFilter {
 public:
  explicit BloomFilter(std::size_t keys) : bits_((keys / kKeysPerBlock + 1) * sizeof(std::uint64_t), '\0') {}

  void add(std::uint64_t key) {
    const std::uint64_t hash = scrambled(key);
    const std::uint64_t block = read(hash) | pattern(hash);
    std::memcpy(&bits_[block_of(hash, bits_, sizeof block)], &block, sizeof block);
  }
  bool contains(std::uint64_t key) const {
    const std::uint64_t hash = scrambled(key);
    return (read(hash) & pattern(hash)) == pattern(hash);
  }

  void serialize(auto& archive, unsigned /*version*/) {
    archive & bits_;
    Reader::require(!bits_.empty() && bits_.size() % sizeof(std::uint64_t) == 0, "a filter has a wrong size");
  }

 private:
  static constexpr std::size_t kKeysPerBlock = 4;
  static constexpr unsigned kHashes = 5;

  static std::uint64_t pattern(std::uint64_t hash) {
    std::uint64_t bits = 0;
    for (unsigned each = 0; each < kHashes; ++each, hash >>= 6U) bits |= std::uint64_t{1} << (hash % 64);
    return bits;
  }
  std::uint64_t read(std::uint64_t hash) const {
    std::uint64_t block = 0;
    std::memcpy(&block, &bits_[block_of(hash, bits_, sizeof block)], sizeof block);
    return block;
  }

  Bytes bits_;
};

// A counting Bloom filter for each of any number of sets. They share their counters, as a key is in one set at a time.
// With as many entries as it was made for, it wrongly claims about one in 400 of the others.
class CountingFilters {
 public:
  explicit CountingFilters(std::size_t entries) : counters_((entries / kEntriesPerBlock + 1) * kBlockBytes, '\0') {}

  void add(std::uint32_t set, std::uint64_t key) {
    change(set, key, 1);
    ++entries_;
  }
  // Does nothing unless it claims the key.
  void remove(std::uint32_t set, std::uint64_t key) {
    if (!contains(set, key)) return;
    change(set, key, -1);
    entries_ -= std::min<std::uint64_t>(entries_, 1);
  }
  bool contains(std::uint32_t set, std::uint64_t key) const {
    const std::uint64_t hash = scrambled(key);
    const std::size_t block = block_of(hash, counters_, kBlockBytes);
    std::uint64_t places = scrambled(hash + set);
    for (unsigned each = 0; each < kHashes; ++each, places /= kCountersPerBlock) {
      if (count_at(block, static_cast<std::size_t>(places % kCountersPerBlock)) == 0) return false;
    }
    return true;
  }

  bool is_overfull() const { return entries_ > 2 * kEntriesPerBlock * (counters_.size() / kBlockBytes); }
  void clear() {
    std::ranges::fill(counters_, '\0');
    entries_ = 0;
  }

  void serialize(auto& archive, unsigned /*version*/) {
    archive(counters_, entries_);
    Reader::require(!counters_.empty() && counters_.size() % kBlockBytes == 0, "a filter has a wrong size");
  }

 private:
  static constexpr std::size_t kBlockBytes = 64;
  static constexpr std::size_t kCountersPerBlock = 2 * kBlockBytes;
  static constexpr std::size_t kEntriesPerBlock = 8;
  static constexpr unsigned kHashes = 5;
  static constexpr int kFull = 15;  // A counter that gets here has lost count, and stays.

  int count_at(std::size_t block, std::size_t place) const {
    return (static_cast<unsigned char>(counters_[block + place / 2]) >> (place % 2 * 4)) & kFull;
  }
  void change(std::uint32_t set, std::uint64_t key, int step) {
    const std::uint64_t hash = scrambled(key);
    const std::size_t block = block_of(hash, counters_, kBlockBytes);
    std::uint64_t places = scrambled(hash + set);
    for (unsigned each = 0; each < kHashes; ++each, places /= kCountersPerBlock) {
      const auto place = static_cast<std::size_t>(places % kCountersPerBlock);
      if (const int count = count_at(block, place); count == kFull || count + step < 0) continue;
      char& pair = counters_[block + place / 2];
      pair = static_cast<char>(static_cast<unsigned char>(pair) + step * (place % 2 == 0 ? 1 : 16));
    }
  }

  Bytes counters_;  // Of four bits each.
  std::uint64_t entries_ = 0;
};

}  // namespace bennu::gossip

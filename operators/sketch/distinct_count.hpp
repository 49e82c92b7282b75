#pragma once

#include <array>
#include <vector>

#include "base/archive.hpp"
#include "operators/sketch/counters.hpp"

namespace bennu::sketch {

// Hashes items under a key, so that only its holders can test a sketch for an item.
class ItemHash {
 public:
  // With a key that everyone knows.
  ItemHash() = default;
  // Nothing that is hashed in one epoch can be linked to another.
  ItemHash(std::string_view secret, std::int64_t epoch);

  std::uint64_t operator()(std::string_view item) const;
  // Tells keys apart, and reveals nothing of them.
  std::uint32_t key_id() const { return key_id_; }

 private:
  std::array<unsigned char, 16> key_{};
  std::uint32_t key_id_ = 0;
};

// HyperLogLog, with Ertl's estimator, which needs no correction for small counts. Merging gives the union's sketch.
class DistinctCount {
 public:
  static constexpr std::uint32_t kMinBits = 4;
  static constexpr std::uint32_t kMaxBits = 18;

  DistinctCount() : DistinctCount(kMinBits, 0) {}
  // It has 2^bits registers.
  DistinctCount(std::uint32_t bits, std::uint32_t key_id);
  // For a standard error of at most that, as far as kMaxBits allows.
  static std::uint32_t bits_for(double error);
  DistinctCount blank() const { return {bits_, key_id_}; }

  void add(std::uint64_t hash);
  // Of the same shape.
  void merge(const DistinctCount& other);

  // The range is three standard errors, and one item, to each side.
  Estimate count() const;
  // The items that are in both. Its error is in proportion to their union.
  double shared_with(const DistinctCount& other) const;
  double standard_error() const;
  // Equal for sketches that can be merged.
  std::string shape() const;

  void serialize(Writer& archive, unsigned version) const;
  void serialize(Reader& archive, unsigned version);

 private:
  std::uint32_t bits_;
  std::uint32_t key_id_;
  std::vector<std::uint8_t> registers_;
};

}  // namespace bennu::sketch

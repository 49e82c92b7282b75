#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/batch.hpp"
#include "operators/api/params.hpp"

// A key is the values of a row's `by` columns as bytes. Equal values give equal bytes, also an integer and the same
// number as a double, and keys sort as their values do, a missing value first. NaN is missing.
// The bytes are stored.
namespace bennu {

// Reads the keys of one batch, which must outlive it. An absent column is missing.
class KeyReader {
 public:
  KeyReader(const Batch& rows, const Names& by);

  // Valid until the next call.
  std::string_view key(std::size_t row);
  void append_key(std::size_t row, Bytes& out) const;
  // Null for an absent column.
  const std::vector<const Column*>& columns() const { return columns_; }

 private:
  std::vector<const Column*> columns_;
  Bytes key_;
};

// Appends a key's values to `values`. A whole number comes back as an integer. Throws a DecodeError.
void decode_key(std::string_view key, std::vector<Value>& values);
// The same, with a builder for each of its values.
void decode_key(std::string_view key, std::span<ColumnBuilder> columns);

// Below kKeyGroups.
std::uint32_t key_group(std::string_view key);
// The same, from the key's `stable_hash`.
std::uint32_t group_of_hash(std::uint64_t hash);

}  // namespace bennu

#include "operators/api/key.hpp"

#include <array>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <cmath>
#include <limits>

#include "base/archive.hpp"
#include "operators/api/key_groups.hpp"

namespace bennu {
namespace {

// Starts each value of a key.
enum class Tag : std::uint8_t { kMissing, kFalse, kTrue, kNumber, kTimestamp, kText, kBytes, kVector };

constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63U;
constexpr double kTwoTo63 = 0x1p63;
constexpr std::int64_t kExcessBias = 0x8000;
// Within text, a zero byte is followed by kMore, and the end is a zero byte followed by kEnd.
constexpr char kEnd = 0;
constexpr char kMore = 1;
constexpr std::size_t kTextOverhead = 3;  // Its tag and its end.

void put(Bytes& key, Tag tag) { key.push_back(static_cast<char>(tag)); }

template <class Unsigned>
void put_big_endian(Bytes& key, Unsigned value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof value>>(boost::endian::native_to_big(value));
  key.append(bytes.data(), bytes.size());
}

template <class Unsigned>
Unsigned take_big_endian(Reader& key) {
  Unsigned value = 0;
  std::memcpy(&value, key.raw(sizeof value).data(), sizeof value);
  return boost::endian::big_to_native(value);
}

// All zeros are one key, and so are all NaNs in a vector.
void put_double(Bytes& key, double value) {
  const auto bits =
      std::bit_cast<std::uint64_t>(std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value + 0.0);
  put_big_endian(key, (bits & kSignBit) != 0 ? ~bits : bits | kSignBit);
}

double take_double(Reader& key) {
  const auto bits = take_big_endian<std::uint64_t>(key);
  return std::bit_cast<double>((bits & kSignBit) != 0 ? bits ^ kSignBit : ~bits);
}

// A number is the nearest double, then by how much an integer too long for a double exceeds it.
void put_number(Bytes& key, double nearest, std::int64_t excess) {
  put(key, Tag::kNumber);
  put_double(key, nearest);
  put_big_endian(key, static_cast<std::uint16_t>(excess + kExcessBias));
}

// Modulo 2^64, as the double nearest to the largest integers is 2^63.
std::uint64_t whole_part(double value) {
  return value >= kTwoTo63 ? kSignBit : static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
}

void put_integer(Bytes& key, std::int64_t value) {
  const auto nearest = static_cast<double>(value);
  put_number(key, nearest, static_cast<std::int64_t>(static_cast<std::uint64_t>(value) - whole_part(nearest)));
}

Value take_number(Reader& key) {
  const double nearest = take_double(key);
  const std::int64_t excess = take_big_endian<std::uint16_t>(key) - kExcessBias;
  const bool fits = nearest >= -kTwoTo63 && (nearest < kTwoTo63 || (nearest == kTwoTo63 && excess < 0));
  if (!fits || nearest != std::trunc(nearest)) return nearest;
  return static_cast<std::int64_t>(whole_part(nearest) + static_cast<std::uint64_t>(excess));
}

void put_text(Bytes& key, Tag tag, std::string_view text) {
  put(key, tag);
  for (std::size_t zero = text.find('\0'); zero != std::string_view::npos; zero = text.find('\0')) {
    key.append(text.substr(0, zero + 1)).push_back(kMore);
    text.remove_prefix(zero + 1);
  }
  key.append(text).push_back(0);
  key.push_back(kEnd);
}

Bytes take_text(Reader& key) {
  Bytes text;
  for (;;) {
    const char next = key.raw(1).front();
    if (next == 0 && key.raw(1).front() == kEnd) return text;
    text.push_back(next);
  }
}

// The first value of a key, if that is a text without a zero byte: it needs no copy.
std::optional<std::string_view> plain_text_at(std::string_view key) {
  if (!key.starts_with(static_cast<char>(Tag::kText))) return std::nullopt;
  const std::size_t zero = key.find('\0');
  if (zero >= key.size() - 1 || key[zero + 1] != kEnd) return std::nullopt;
  return key.substr(1, zero - 1);
}

void put_vector(Bytes& key, std::span<const double> items) {
  put(key, Tag::kVector);
  for (const double item : items) {
    key.push_back(kMore);
    put_double(key, item);
  }
  key.push_back(kEnd);
}

std::vector<double> take_vector(Reader& key) {
  std::vector<double> items;
  while (key.raw(1).front() != kEnd) items.push_back(take_double(key));
  return items;
}

void put_value(Bytes& key, const Column& column, std::size_t row) {
  switch (column.type()) {
    case Type::kBool:
      put(key, column.bools()[row] != 0 ? Tag::kTrue : Tag::kFalse);
      break;
    case Type::kInt:
      put_integer(key, column.ints()[row]);
      break;
    case Type::kDouble:
      std::isnan(column.doubles()[row]) ? put(key, Tag::kMissing) : put_number(key, column.doubles()[row], 0);
      break;
    case Type::kTimestamp:
      put(key, Tag::kTimestamp);
      put_big_endian(key, static_cast<std::uint64_t>(column.ints()[row]) ^ kSignBit);
      break;
    case Type::kText:
      put_text(key, Tag::kText, column.text(row));
      break;
    case Type::kBytes:
      put_text(key, Tag::kBytes, column.text(row));
      break;
    case Type::kVector:
      put_vector(key, column.vector(row));
      break;
  }
}

Value take_value(Reader& key) {
  const auto tag = static_cast<Tag>(key.raw(1).front());
  switch (tag) {
    case Tag::kMissing:
      return {};
    case Tag::kFalse:
    case Tag::kTrue:
      return tag == Tag::kTrue;
    case Tag::kNumber:
      return take_number(key);
    case Tag::kTimestamp:
      return Timestamp(Duration(static_cast<std::int64_t>(take_big_endian<std::uint64_t>(key) ^ kSignBit)));
    case Tag::kText:
      return take_text(key);
    case Tag::kBytes:
      return Blob{take_text(key)};
    case Tag::kVector:
      return take_vector(key);
  }
  Reader::require(false, "a key is of an unknown kind");
  return {};
}

}  // namespace

KeyReader::KeyReader(const Batch& rows, const Names& by) {
  for (const std::string& name : by) columns_.push_back(rows.find(name));
}

std::string_view KeyReader::key(std::size_t row) {
  key_.clear();
  append_key(row, key_);
  return key_;
}

void KeyReader::append_key(std::size_t row, Bytes& out) const {
  for (const Column* column : columns_) {
    if (column != nullptr && column->has(row)) {
      put_value(out, *column, row);
    } else {
      put(out, Tag::kMissing);
    }
  }
}

void decode_key(std::string_view key, std::vector<Value>& values) {
  for (Reader reader(key); reader.bytes_left() > 0;) values.push_back(take_value(reader));
}

void decode_key(std::string_view key, std::span<ColumnBuilder> columns) {
  Reader reader(key);
  for (ColumnBuilder& column : columns) {
    const std::optional<std::string_view> text =
        column.type() == Type::kText ? plain_text_at(key.substr(key.size() - reader.bytes_left())) : std::nullopt;
    if (text) {
      column.add_text(*text);
      reader.raw(text->size() + kTextOverhead);
    } else {
      column.add(take_value(reader));
    }
  }
}

std::uint32_t key_group(std::string_view key) { return group_of_hash(stable_hash(key)); }
std::uint32_t group_of_hash(std::uint64_t hash) { return static_cast<std::uint32_t>(hash % kKeyGroups); }

}  // namespace bennu

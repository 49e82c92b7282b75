#include "operators/sketch/distinct_count.hpp"

#include <fmt/core.h>
#include <sodium.h>

#include <cmath>
#include <numbers>

#include "base/error.hpp"

namespace bennu::sketch {
namespace {

constexpr std::uint32_t kHashBits = 64;
constexpr double kErrorOfOneRegister = 1.04;

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

// What the share of registers that are still empty adds to the harmonic sum. The share is below 1.
double sigma(double share) {
  double sum = share;
  double weight = 1;
  for (double before = -1; sum != before; weight *= 2) {
    share *= share;
    before = sum;
    sum += share * weight;
  }
  return sum;
}

}  // namespace

ItemHash::ItemHash(std::string_view secret, std::int64_t epoch) {
  static_assert(sizeof key_ == crypto_shorthash_KEYBYTES);
  if (sodium_init() < 0) throw Error("libsodium cannot start");
  const Bytes material = encode(std::pair(Bytes(secret), epoch));
  std::array<unsigned char, sizeof key_ + sizeof key_id_> derived{};
  crypto_generichash(derived.data(), derived.size(), bytes_of(material), material.size(), nullptr, 0);
  std::memcpy(key_.data(), derived.data(), sizeof key_);
  std::memcpy(&key_id_, derived.data() + sizeof key_, sizeof key_id_);
}

std::uint64_t ItemHash::operator()(std::string_view item) const {
  std::array<unsigned char, crypto_shorthash_BYTES> hash{};
  crypto_shorthash(hash.data(), bytes_of(item), item.size(), key_.data());
  return std::bit_cast<std::uint64_t>(hash);
}

DistinctCount::DistinctCount(std::uint32_t bits, std::uint32_t key_id) : bits_(bits), key_id_(key_id) {
  invariant(bits >= kMinBits && bits <= kMaxBits, "a sketch's size is within the limits");
  registers_.resize(std::size_t{1} << bits);
}

std::uint32_t DistinctCount::bits_for(double error) {
  std::uint32_t bits = kMinBits;
  while (bits < kMaxBits && kErrorOfOneRegister / std::sqrt(1U << bits) > error) ++bits;
  return bits;
}

void DistinctCount::add(std::uint64_t hash) {
  const auto zeros = std::min(static_cast<std::uint32_t>(std::countl_zero(hash << bits_)), kHashBits - bits_);
  std::uint8_t& longest = registers_[static_cast<std::size_t>(hash >> (kHashBits - bits_))];
  longest = std::max(longest, static_cast<std::uint8_t>(zeros + 1));
}

void DistinctCount::merge(const DistinctCount& other) {
  invariant(bits_ == other.bits_ && key_id_ == other.key_id_, "merged sketches have one shape");
  std::ranges::transform(registers_, other.registers_, registers_.begin(),
                         [](std::uint8_t own, std::uint8_t others) { return std::max(own, others); });
}

Estimate DistinctCount::count() const {
  std::array<std::uint32_t, kHashBits> with_value{};
  for (const std::uint8_t value : registers_) ++with_value[value];
  if (with_value[0] == registers_.size()) return {};
  const auto size = static_cast<double>(registers_.size());
  double sum = 0;
  for (std::size_t value = kHashBits - 1; value > 0; --value) sum = (sum + with_value[value]) / 2;
  const double count = size * size / (2 * std::numbers::ln2) / (sum + size * sigma(with_value[0] / size));
  const double margin = 3 * standard_error();
  return {count, std::max(1.0, count / (1 + margin) - 1), count / (1 - margin) + 1};
}

double DistinctCount::shared_with(const DistinctCount& other) const {
  DistinctCount both = other;
  both.merge(*this);
  return std::max(0.0, count().value + other.count().value - both.count().value);
}

double DistinctCount::standard_error() const { return kErrorOfOneRegister / std::sqrt(1U << bits_); }

std::string DistinctCount::shape() const {
  return fmt::format("a distinct count of {} registers under the key {:08x}", registers_.size(), key_id_);
}

// Only the registers that are in use, each as one number with the count of empty ones before it: a byte each if it is
// full, and a few bytes in all if it is nearly empty.
void DistinctCount::serialize(Writer& archive, unsigned /*version*/) const {
  archive(bits_, key_id_);
  archive.varint(registers_.size() - static_cast<std::size_t>(std::ranges::count(registers_, 0)));
  std::uint64_t empty = 0;
  for (const std::uint8_t value : registers_) {
    if (value == 0) {
      ++empty;
    } else {
      archive.varint(std::exchange(empty, 0U) * kHashBits + value);
    }
  }
}

void DistinctCount::serialize(Reader& archive, unsigned /*version*/) {
  archive(bits_, key_id_);
  Reader::require(bits_ >= kMinBits && bits_ <= kMaxBits, "a sketch is out of range");
  registers_.assign(std::size_t{1} << bits_, 0);
  std::size_t place = 0;
  for (std::size_t left = archive.count(); left > 0; --left) {
    const std::uint64_t packed = archive.varint();
    Reader::require(packed / kHashBits < registers_.size() - place, "a sketch's register is out of range");
    place += static_cast<std::size_t>(packed / kHashBits);
    registers_[place++] = static_cast<std::uint8_t>(packed % kHashBits);
  }
}

}  // namespace bennu::sketch

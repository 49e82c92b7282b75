#include "operators/privacy/noise.hpp"

#include <sodium.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.hpp"

namespace bennu::privacy {
namespace {

void start_sodium() {
  if (sodium_init() < 0) throw Error("libsodium cannot start");
}

}  // namespace

Noise Noise::secret() {
  start_sodium();
  Noise noise;
  randombytes_buf(noise.key_.data(), noise.key_.size());
  return noise;
}

Noise Noise::seeded(std::string_view seed) {
  start_sodium();
  Noise noise;
  crypto_generichash(noise.key_.data(), noise.key_.size(), reinterpret_cast<const unsigned char*>(seed.data()),
                     seed.size(), nullptr, 0);
  return noise;
}

// Half of each ChaCha20 block replaces the key.
std::uint64_t Noise::next() {
  static_assert(sizeof key_ == randombytes_SEEDBYTES);
  if (left_ == 0) {
    std::array<unsigned char, sizeof key_ + sizeof unused_> block{};
    randombytes_buf_deterministic(block.data(), block.size(), key_.data());
    std::memcpy(key_.data(), block.data(), sizeof key_);
    std::memcpy(unused_.data(), block.data() + sizeof key_, sizeof unused_);
    left_ = static_cast<std::uint8_t>(unused_.size());
  }
  return std::exchange(unused_.at(--left_), 0U);
}

std::uint64_t Noise::below(std::uint64_t bound) {
  const std::uint64_t uneven = (0 - bound) % bound;
  std::uint64_t number = next();
  while (number < uneven) number = next();
  return number % bound;
}

bool Noise::survives(std::uint64_t numerator, std::uint64_t denominator) {
  while (numerator > 0) {
    const std::uint64_t part = std::min(numerator, denominator);
    std::uint64_t round = 1;
    while (below(denominator * round) < part) ++round;
    if (round % 2 == 0) return false;
    numerator -= part;
  }
  return true;
}

std::int64_t Noise::laplace(std::uint64_t scale) {
  for (;;) {
    std::uint64_t size = below(scale);
    if (!survives(size, scale)) continue;
    while (survives(1, 1)) size += scale;
    const bool negative = below(2) == 1;
    if (negative && size == 0) continue;
    return negative ? -static_cast<std::int64_t>(size) : static_cast<std::int64_t>(size);
  }
}

bool Noise::lies(double epsilon) {
  constexpr std::uint64_t kMillion = 1'000'000;
  while (below(2) == 1) {
    if (survives(static_cast<std::uint64_t>(epsilon * kMillion), kMillion)) return true;
  }
  return false;
}

}  // namespace bennu::privacy

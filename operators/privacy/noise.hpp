#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace bennu::privacy {

// Random numbers that only the holder of this state can predict, and that a copy of it repeats. The state forgets each
// number as it gives it out. The samplers use integers alone (Canonne, Kamath and Steinke), so they are exact and the
// same on every processor, and a result's last digits betray nothing.
class Noise {
 public:
  // With a secret from the operating system.
  static Noise secret();
  // Anyone who knows the seed knows the noise.
  static Noise seeded(std::string_view seed);

  // Uniform. The bound is above 0.
  std::uint64_t below(std::uint64_t bound);
  // Each integer n with a probability in proportion to exp(-|n| / scale). The scale is from 1 to 2^48.
  std::int64_t laplace(std::uint64_t scale);
  // True with probability 1 / (1 + exp(epsilon)), with epsilon rounded down to millionths.
  bool lies(double epsilon);

  void serialize(auto& archive, unsigned /*version*/) { archive(key_, unused_, left_); }

 private:
  std::uint64_t next();
  // True with probability exp(-numerator / denominator).
  bool survives(std::uint64_t numerator, std::uint64_t denominator);

  std::array<unsigned char, 32> key_{};
  std::array<std::uint64_t, 4> unused_{};
  std::uint8_t left_ = 0;
};

}  // namespace bennu::privacy

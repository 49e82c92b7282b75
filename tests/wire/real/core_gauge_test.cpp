#include "wire/real/core_gauge.hpp"

#include <gtest/gtest.h>

namespace bennu::test {
namespace {

constexpr Instant kStart{1h};

bool is_short_after_a_second(unsigned cores, Duration used) {
  return CoreGauge(cores, kStart, 5s).is_short_of_cores(kStart + 1s, 5s + used);
}

TEST(CoreGauge, IsShortWithLessThanOneCoreFreeOrHalfOfTheOnlyOne) {
  EXPECT_FALSE(is_short_after_a_second(1, 400ms));
  EXPECT_TRUE(is_short_after_a_second(1, 600ms));
  EXPECT_FALSE(is_short_after_a_second(2, 900ms));
  EXPECT_TRUE(is_short_after_a_second(2, 1100ms));
  EXPECT_FALSE(is_short_after_a_second(8, 6900ms));
  EXPECT_TRUE(is_short_after_a_second(8, 7100ms));
}

TEST(CoreGauge, IgnoresABriefSpikeAndForgetsALoadThatIsOver) {
  CoreGauge gauge(2, kStart, 0s);
  EXPECT_FALSE(gauge.is_short_of_cores(kStart + 1ms, 4ms));
  EXPECT_TRUE(gauge.is_short_of_cores(kStart + 1s, 2s));
  EXPECT_TRUE(gauge.is_short_of_cores(kStart + 1001ms, 2s));
  EXPECT_FALSE(gauge.is_short_of_cores(kStart + 1100ms, 2010ms));
}

}  // namespace
}  // namespace bennu::test

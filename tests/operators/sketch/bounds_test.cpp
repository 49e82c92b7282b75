#include <gtest/gtest.h>

#include <cmath>

#include "base/error.hpp"
#include "base/random.hpp"
#include "operators/sketch/sketch.hpp"

// Seeded property tests: every sketch keeps its bound, alone, merged in one step and merged in a tree.
namespace bennu::sketch {
namespace {

constexpr std::uint64_t kSeeds = 60;
constexpr double kRounding = 1e-9;

struct Occurrence {
  std::string key;
  Timestamp time;
  std::int64_t count = 1;
};
using Stream = std::vector<Occurrence>;

// With skewed keys, bursts, lulls, ties and a few heavy rows.
Stream random_stream(Random& random, std::size_t length) {
  Stream stream;
  Timestamp time(-20s);
  std::uint64_t pause = 1;
  const double keys = 2 + 500 * random.fraction();
  while (stream.size() < length) {
    if (random.chance(0.01)) pause = std::uint64_t{1} << random.below(8);
    time += 1ms * random.below(pause + 1);
    stream.push_back({std::to_string(static_cast<int>(std::pow(keys, random.fraction()))), time,
                      random.chance(0.02) ? static_cast<std::int64_t>(random.below(300)) : 1});
  }
  return stream;
}

// By key; the total is under "".
std::map<std::string, double> counts_since(const Stream& stream, Timestamp since) {
  std::map<std::string, double> counts{{"", 0}};
  for (const Occurrence& one : stream) {
    const double count = one.time >= since ? static_cast<double>(one.count) : 0;
    counts[one.key] += count;
    counts[""] += count;
  }
  return counts;
}

template <class Kind>
Kind sent(const Kind& sketch) {
  return std::get<Kind>(decode<Sketch>(encode(Sketch(sketch))));
}

EcmSketch merged(std::span<const EcmSketch> parts, EcmSketch into) {
  std::vector<const EcmSketch*> pointers;
  for (const EcmSketch& part : parts) pointers.push_back(&part);
  into.merge(pointers);
  return sent(into);
}

// Deals the stream to `fan_in`^`levels` sites, and merges their sketches up a tree.
EcmSketch through_tree(const Stream& stream, const EcmSketch& blank, std::size_t fan_in, int levels, Random& random) {
  std::vector<EcmSketch> sites(static_cast<std::size_t>(std::pow(fan_in, levels)), blank);
  for (const Occurrence& one : stream) sites[random.below(sites.size())].add(one.key, one.time, one.count);
  while (sites.size() > 1) {
    const std::vector<EcmSketch> below = std::exchange(sites, {});
    for (std::size_t first = 0; first < below.size(); first += fan_in) {
      sites.push_back(merged(std::span(below).subspan(first, fan_in), blank));
    }
  }
  return sites.front();
}

TEST(CountMinBounds, NeverUndercountsRarelyOvercountsAndMergesWithoutLoss) {
  constexpr double kRisk = 0.05;
  double asked = 0;
  double beyond = 0;
  double inexact = 0;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    Random random(seed);
    const double error = 0.01 + 0.1 * random.fraction();
    const Stream stream = random_stream(random, 2000);
    CountMin whole(Grid::with(error, kRisk));
    CountMin joined = whole;
    std::vector<CountMin> sites(1 + random.below(20), whole);
    for (const Occurrence& one : stream) {
      whole.add(one.key, one.count);
      sites[random.below(sites.size())].add(one.key, one.count);
    }
    for (const CountMin& site : sites) joined.merge(sent(site));
    ASSERT_EQ(encode(joined), encode(whole)) << seed;

    auto truth = counts_since(stream, Timestamp::min());
    const double total = truth.extract("").mapped();
    ASSERT_EQ(joined.total().value, total);
    for (const auto& [key, count] : truth) {
      const Estimate estimate = joined.count(key);
      ASSERT_GE(estimate.value, count) << seed;
      ++asked;
      inexact += estimate.value > count ? 1 : 0;
      beyond += estimate.value > count + error * total || estimate.low > count ? 1 : 0;
    }
  }
  EXPECT_GT(inexact, asked / 10);
  EXPECT_LE(beyond, kRisk * asked);
}

TEST(HistogramBounds, HoldForEveryRangeAtEveryDepthOfMerging) {
  double worst_share_of_bound = 0;
  for (std::uint64_t seed = 0; seed < 3 * kSeeds; ++seed) {
    Random random(seed);
    const double error = 0.01 + 0.3 * random.fraction();
    const int levels = static_cast<int>(seed % 4);
    const Stream stream = random_stream(random, 3000);
    const Duration window = 1ms * (1 + random.below(60'000));
    const EcmSketch sketch = through_tree(stream, {Grid(), window, error}, 2 + random.below(3), levels, random);
    ASSERT_LE(sketch.time_error(), std::pow(1 + error, levels + 1) - 1 + kRounding);

    double truth = 0;
    for (auto one = stream.rbegin(); one != stream.rend() && one->time >= sketch.now() - window; ++one) {
      truth += static_cast<double>(one->count);
      if (one + 1 != stream.rend() && (one + 1)->time == one->time) continue;
      const Estimate estimate = sketch.total(sketch.now() - one->time);
      ASSERT_LE(std::abs(estimate.value - truth), sketch.time_error() * truth + kRounding) << seed;
      ASSERT_TRUE(estimate.low <= truth + kRounding && truth <= estimate.high + kRounding) << seed;
      if (truth > 0)
        worst_share_of_bound = std::max(worst_share_of_bound, std::abs(estimate.value / truth - 1) / error);
    }
  }
  EXPECT_GT(worst_share_of_bound, 0.8);
}

TEST(HistogramBounds, SizeGrowsWithTheLogarithmAndOldEventsAreForgotten) {
  constexpr double kError = 0.05;
  EcmSketch sketch(Grid(), 1h, kError);
  for (int events = 1; events <= 300'000; ++events) {
    sketch.add("", Timestamp(1ms * events));
    ASSERT_LE(static_cast<double>(sketch.buckets()), 10 + 2.5 * std::log(events) / std::log(1 + 2 * kError));
  }
  sketch.advance_to(Timestamp(2h));
  EXPECT_EQ(sketch.buckets(), 0U);
}

// Shares of the answers whose truth is outside the range that they give.
double misses(const EcmSketch& sketch, const Stream& stream, Duration range) {
  auto truth = counts_since(stream, sketch.now() - range);
  truth.erase("");
  double missed = 0;
  for (const auto& [key, count] : truth) {
    const Estimate estimate = sketch.count(key, range);
    EXPECT_LE(count, estimate.high + kRounding);
    missed += estimate.low > count + kRounding ? 1 : 0;
  }
  return missed / static_cast<double>(truth.size());
}

TEST(EcmBounds, HoldForEachKeyAtEveryDepthOfMerging) {
  constexpr double kRisk = 0.05;
  double missed = 0;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Stream stream = random_stream(random, 3000);
    const EcmSketch blank(Grid::with(0.02 + 0.1 * random.fraction(), kRisk), 30s, 0.02 + 0.1 * random.fraction());
    const EcmSketch sketch = through_tree(stream, blank, 3, static_cast<int>(seed % 3), random);
    missed += misses(sketch, stream, 1ms * random.below(30'000));
  }
  EXPECT_LE(missed / kSeeds, kRisk);
}

TEST(EcmBounds, ACoordinatorThatAddsPeriodAfterPeriodLosesOneLevelInAll) {
  for (std::uint64_t seed = 0; seed < kSeeds / 3; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Stream stream = random_stream(random, 6000);
    const EcmSketch blank(Grid::with(0.2, 0.01), 30s, 0.1);
    EcmSketch global = blank;
    for (auto one = stream.begin(); one != stream.end();) {
      std::vector<EcmSketch> sites(2, blank);
      for (const Timestamp end = one->time + 2s; one != stream.end() && one->time < end; ++one) {
        sites[random.below(2)].add(one->key, one->time, one->count);
      }
      global = merged(sites, global);
    }
    EXPECT_NEAR(global.time_error(), 1.1 * 1.1 - 1, kRounding);
    EXPECT_LE(misses(global, stream, 1ms * random.below(30'000)), 0.01);
  }
}

TEST(EcmBounds, MergingIntoThePastIsPaidForInTheStatedError) {
  Random random(1);
  const Stream stream = random_stream(random, 5000);
  const EcmSketch blank(Grid(), 1h, 0.05);
  std::vector<EcmSketch> sites(4, blank);
  for (const Occurrence& one : stream) sites[random.below(4)].add("", one.time, one.count);
  EcmSketch global = blank;
  for (const EcmSketch& site : sites) global = merged({&site, 1}, global);
  EXPECT_NEAR(global.time_error(), std::pow(1.05, 5) - 1, kRounding);
  for (Duration range = 1ms; range < 1h; range *= 2) {
    const double truth = counts_since(stream, global.now() - range)[""];
    EXPECT_NEAR(global.total(range).value, truth, global.time_error() * truth);
  }
}

TEST(DistinctBounds, TheUnionOfOverlappingSitesKeepsTheStandardErrorFromOneItemUp) {
  constexpr int kTrials = 300;
  double squares = 0;
  double bias = 0;
  int outside = 0;
  for (int seed = 0; seed < kTrials; ++seed) {
    Random random(static_cast<std::uint64_t>(seed));
    const ItemHash hash("a secret", seed);
    const auto items = static_cast<int>(std::pow(30'000, random.fraction()));
    DistinctCount whole(6 + static_cast<std::uint32_t>(random.below(7)), hash.key_id());
    DistinctCount joined = whole;
    std::vector<DistinctCount> sites(1 + random.below(9), whole);
    for (int item = 0; item < items; ++item) {
      const std::uint64_t hashed = hash(std::to_string(item));
      whole.add(hashed);
      for (auto sightings = 1 + random.below(3); sightings > 0; --sightings)
        sites[random.below(sites.size())].add(hashed);
    }
    for (const DistinctCount& site : sites) joined.merge(sent(site));
    ASSERT_EQ(encode(joined), encode(whole)) << seed;
    const Estimate estimate = joined.count();
    const double off = (estimate.value / items - 1) / joined.standard_error();
    squares += off * off;
    bias += off;
    outside += items < estimate.low || items > estimate.high ? 1 : 0;
  }
  EXPECT_LE(std::sqrt(squares / kTrials), 1.05);
  EXPECT_LE(std::abs(bias / kTrials), 0.2);
  EXPECT_LE(outside, kTrials / 100);
}

TEST(DistinctBounds, AnOverlapIsOffInProportionToTheUnion) {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    Random random(seed);
    DistinctCount first(12, 0);
    DistinctCount second(12, 0);
    const std::uint64_t shared = random.below(5000);
    for (std::uint64_t item = 0; item < 10'000; ++item) {
      const std::uint64_t hash = random.next();
      if (item < shared || item % 2 == 0) first.add(hash);
      if (item < shared || item % 2 == 1) second.add(hash);
    }
    EXPECT_NEAR(first.shared_with(second), static_cast<double>(shared), 3 * first.standard_error() * 10'000) << seed;
  }
}

TEST(SketchBytes, DamageIsRefusedOrHarmless) {
  Random random(1);
  CountMin counts(Grid::with(0.3, 0.2));
  EcmSketch timed(Grid::with(0.5, 0.3), 10s, 0.3);
  DistinctCount distinct(6, 7);
  for (const Occurrence& one : random_stream(random, 60)) {
    counts.add(one.key, one.count);
    timed.add(one.key, one.time, one.count);
    distinct.add(random.next());
  }
  int refused = 0;
  for (const Sketch& sound : std::vector<Sketch>{counts, timed, distinct}) {
    for (int trial = 0; trial < 3000; ++trial) {
      Bytes bytes = encode(sound);
      bytes[random.below(bytes.size())] = static_cast<char>(random.next());
      try {
        const auto sketch = decode<Sketch>(bytes);
        if (const auto* one = std::get_if<EcmSketch>(&sketch)) merged({one, 1}, *one).count("1", 1s);
        if (const auto* one = std::get_if<CountMin>(&sketch)) one->count("1");
        if (const auto* one = std::get_if<DistinctCount>(&sketch)) one->shared_with(*one);
      } catch (const DecodeError&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace bennu::sketch

#include "layer/packing.hpp"

#include <gtest/gtest.h>

#include "layer/inlet.hpp"
#include "tests/rig/chain.hpp"

namespace bennu::test {
namespace {

Bytes packed(const std::vector<Column>& columns) {
  Bytes bytes;
  Writer writer(bytes);
  write_packed(columns, writer);
  return bytes;
}

std::vector<Column> unpacked(std::string_view bytes) {
  Reader reader(bytes);
  return read_packed(reader);
}

// Steps or values of any width, from anywhere, so that some wrap around.
Column some_integers(Random& random) {
  Buffer<std::int64_t> values(random.below(100));
  const std::uint64_t spread = (std::uint64_t{1} << random.below(64)) + random.below(2);
  const std::uint64_t drift = random.chance(0.5) ? 0 : random.next() >> random.below(64);
  std::uint64_t base = random.chance(0.5) ? random.next() : (random.below(2) << 63U) - random.below(50);
  for (std::int64_t& value : values) value = static_cast<std::int64_t>((base += drift) + random.below(spread));
  Validity validity;
  if (!values.empty() && random.chance(0.1)) set_missing(validity, values.size(), random.below(values.size()));
  return (random.chance(0.5) ? Column::of_ints : Column::of_timestamps)(std::move(values), std::move(validity));
}

TEST(Packing, ChangesNoColumn) {
  for (std::uint64_t seed = 0; seed < 3000; ++seed) {
    Random random(seed);
    const std::vector<Column> columns = {some_integers(random), Column::repeated(std::string("text"), 9),
                                         some_integers(random), Column::repeated(0.5, 9)};
    ASSERT_EQ(encode(unpacked(packed(columns))), encode(columns)) << seed;
  }
}

TEST(Packing, TakesAByteForARegularTimeAndTwoForASmallNumber) {
  Buffer<std::int64_t> times;
  Buffer<std::int64_t> sensors;
  for (std::int64_t row = 0; row < 1000; ++row) {
    times.push_back(1'700'000'000'000'000 + (row * 60'000'000) + (row % 7));
    sensors.push_back(row * 7919 % 1000);
  }
  EXPECT_LT(packed({Column::of_timestamps(times)}).size(), 1030U);
  EXPECT_LT(packed({Column::of_ints(sensors)}).size(), 2030U);
}

TEST(Packing, RefusesWhatIsCutShortOrOfNoKnownWidth) {
  Bytes bytes = packed({Column::repeated(std::int64_t{5}, 20)});
  for (std::size_t size = 0; size < bytes.size(); ++size) EXPECT_THROW(unpacked(bytes.substr(0, size)), DecodeError);
  constexpr std::size_t kWidth = 3;  // After the number of columns, the layout's presence and its version.
  ASSERT_EQ(bytes[kWidth], 1);
  for (const char width : {'\0', '\3', '\10'}) {
    bytes[kWidth] = width;
    EXPECT_THROW(unpacked(bytes), DecodeError);
  }
}

TEST(Packing, IsNotSentToAReceiverOfTheFirstRelease) {
  for (const bool is_old : {false, true}) {
    Running story({.in = "with: {count: 200, rate: 50}", .mid = "type: test.stamp, with: {tag: m}"});
    std::vector<Want> respelled;
    story.drop<Want>("screen", "a", [&](const Want& want) {
      if (!is_old || want.schema == 0 || want.schema != for_packed(want.schema)) return false;
      respelled.emplace_back(want).schema |= 1U;
      return true;
    });
    std::set<bool> packings;
    story.until("rows have come out", [&] {
      for (const Want& want : std::exchange(respelled, {})) story.hand("screen", "a", frame_of(want));
      return story.numbers().size() > 20;
    });
    story.watch<Data>("a", "screen", [&](const Data& data) {
      for (const Parcel& parcel : data.parcels) {
        if (!parcel.bare.empty()) packings.insert(parcel.packed);
      }
    });
    story.until("more have", [&] {
      for (const Want& want : std::exchange(respelled, {})) story.hand("screen", "a", frame_of(want));
      return story.numbers().size() > 100;
    });
    EXPECT_EQ(packings, std::set{!is_old});
  }
}

}  // namespace
}  // namespace bennu::test

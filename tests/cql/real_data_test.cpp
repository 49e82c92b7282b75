#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "processes/yaml.hpp"
#include "rig.hpp"
#include "tests/support/files.hpp"

namespace bennu::test {
namespace {

using Times = std::vector<Timestamp>;

// A series of the Numenta Anomaly Benchmark. As there, its first 15 % are only for learning.
struct Series {
  std::string path;
  std::vector<std::pair<Timestamp, Timestamp>> labelled;
  Rows rows;

  std::size_t learnt() const { return rows.size() * 15 / 100; }
  Timestamp time(std::size_t row) const { return std::get<Timestamp>(rows[row][0]); }
  double value(std::size_t row) const { return std::get<double>(rows[row][1]); }

  Times beyond_fixed_threshold(double sigmas) const {
    double sum = 0;
    double squares = 0;
    for (std::size_t row = 0; row < learnt(); ++row) {
      sum += value(row);
      squares += value(row) * value(row);
    }
    const double mean = sum / static_cast<double>(learnt());
    const double deviation = std::sqrt((squares / static_cast<double>(learnt())) - (mean * mean));
    Times alarms;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (std::abs(value(row) - mean) > sigmas * deviation) alarms.push_back(time(row));
    }
    return alarms;
  }

  Times bursts(std::string_view parameters) const {
    Times alarms;
    for (const auto& row :
         run_query(fmt::format("SELECT timestamp FROM s [burst-detection({})]", parameters), "", {{"s", path}}).rows) {
      alarms.push_back(std::get<Timestamp>(row[0]));
    }
    return alarms;
  }
};

// A labelled window is found if it has an alarm. Outside them, alarms within an hour of one that counts are the same.
struct Score {
  double windows = 0;
  double found = 0;
  double false_alarms = 0;

  void add(const Series& series, const Times& alarms) {
    const auto is_in = [](Timestamp time, const auto& window) { return time >= window.first && time <= window.second; };
    for (const auto& window : series.labelled) {
      ++windows;
      found += std::ranges::any_of(alarms, [&](Timestamp alarm) { return is_in(alarm, window); }) ? 1 : 0;
    }
    Timestamp next = series.time(series.learnt());
    for (const Timestamp alarm : alarms) {
      if (alarm < next ||
          std::ranges::any_of(series.labelled, [&](const auto& window) { return is_in(alarm, window); }))
        continue;
      ++false_alarms;
      next = alarm + 1h;
    }
  }

  double f1() const { return 2 * found / (found + windows + false_alarms); }
};

Score score_of(const std::string& name, const std::vector<Series>& all, const auto& detect) {
  Score score;
  for (const Series& series : all) score.add(series, detect(series));
  fmt::print("{:<36} found {} of {}, {:4} false alarms, F1 {:.3f}\n", name, score.found, score.windows,
             score.false_alarms, score.f1());
  return score;
}

TEST(RealData, BurstDetectionBeatsAFixedThreshold) {
  const std::optional<std::string> labels = shared_data("servers/combined_windows.json");
  if (!labels) GTEST_SKIP() << "the public data sets are absent";
  std::vector<Series> all;
  for (const Yaml& entry : read_yaml(*labels).items) {
    Series& series = all.emplace_back(Series{*shared_data("servers/" + entry.key)});
    for (const Yaml& window : entry.items)
      series.labelled.emplace_back(*parse_timestamp(window.items[0].text), *parse_timestamp(window.items[1].text));
    series.rows = run_query("SELECT cast(value AS double) FROM s", "", {{"s", series.path}}).rows;
  }
  ASSERT_EQ(all.size(), 14U);
  const Score bursts = score_of("w => 1000, threshold => 'Holt'", all,
                                [](const Series& one) { return one.bursts("w => 1000, threshold => 'Holt'"); });
  for (const double sigmas : {2, 3, 4, 5, 6, 8, 10}) {
    const Score fixed = score_of(fmt::format("fixed at {} deviations", sigmas), all,
                                 [&](const Series& one) { return one.beyond_fixed_threshold(sigmas); });
    EXPECT_GT(bursts.f1(), fixed.f1());
  }
}

// Its readings pass 50 °C at 21:15.
TEST(RealData, RegionsFindTheDyingMoteOfTheIntelLab) {
  const std::optional<std::string> folder = shared_data("motes/intel-lab");
  if (!folder) GTEST_SKIP() << "the public data sets are absent";
  const std::string lab = R"(
      ADD SENSORS FROM FILE 'mote_locs.txt';
      CREATE STREAM lab FROM FILE '[0-9]*.txt'
        (names => (date, time, epoch, mote, temp, humidity, light, voltage), time => (date, time));)";
  const auto is_mote_18 = [](const auto& row) { return row[1] == Value(std::vector<double>{18}); };

  Rows bursts = run_query(lab + R"(
      SELECT members FROM lab [burst-detection(of => temp, by => mote)] [anomaly-region(t => 0.5, every => 31 SECONDS)])",
                          *folder)
                    .rows;
  const std::size_t all_day = bursts.size();
  std::erase_if(bursts,
                [](const auto& row) { return std::get<Timestamp>(row[0]) < parse_timestamp("2004-03-08 21:15"); });
  ASSERT_FALSE(bursts.empty());
  fmt::print("of bursts: {} regions, and {} after 21:15, from {} on\n", all_day, bursts.size(), to_text(bursts[0][0]));
  EXPECT_TRUE(std::ranges::all_of(bursts, is_mote_18));

  const Rows warm = run_query(lab + R"(
      CREATE STREAM peaks AS SELECT mote, max(temp) AS temp FROM lab [RANGE 5m SLIDE 5m] GROUP BY mote;
      CREATE STREAM usual AS SELECT median(temp) AS usual FROM lab [RANGE 5m SLIDE 5m];
      SELECT members FROM (SELECT mote, temp - usual AS excess FROM peaks [NOW], usual [NOW])
        [anomaly-region(sensor => mote, degree => excess, t => 15, every => 5m)])",
                              *folder)
                        .rows;
  ASSERT_FALSE(warm.empty());
  fmt::print("15 degrees above the median: {} regions, from {} on\n", warm.size(), to_text(warm[0][0]));
  EXPECT_TRUE(std::ranges::all_of(warm, is_mote_18));
}

}  // namespace
}  // namespace bennu::test

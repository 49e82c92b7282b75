#include "operators/health/wfdb.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <cstdio>
#include <limits>
#include <numeric>

#include "annotations.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "tests/support/files.hpp"

namespace bennu::health {
namespace {

using test::TempFolder;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using testing::NanSensitiveDoubleEq;
using testing::Pointwise;

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

std::vector<double> read_all(const std::string& path, std::size_t index) {
  WfdbSignal signal(WfdbRecord(path), index);
  return signal.read(0, static_cast<std::size_t>(signal.samples()));
}

std::string bytes(std::initializer_list<unsigned char> values) { return {values.begin(), values.end()}; }

std::string error_of(const std::string& path) {
  try {
    read_all(path, 0);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "no error";
}

// The numbers in a file, which may be compressed.
std::vector<double> numbers_in(const std::string& path) {
  // NOLINTNEXTLINE(bugprone-command-processor): the path is one of the reference files.
  FILE* pipe = popen(fmt::format("gzip -cdf '{}'", path).c_str(), "r");
  std::vector<double> numbers;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): a misread number fails the comparison.
  for (double number = 0; std::fscanf(pipe, "%lf", &number) == 1;) numbers.push_back(number);
  pclose(pipe);
  return numbers;
}

// What `rdsamp` was asked for.
struct Decoding {
  std::string expected;
  std::string record;
  std::vector<std::size_t> signals;
  std::int64_t first_frame = 0;
  std::size_t rows = 0;
  bool physical = false;
  bool every_sample = false;  // Otherwise a frame's samples are averaged.
};

std::vector<double> as_rdsamp_prints(const WfdbRecord& record, std::size_t signal, const Decoding& asked) {
  const WfdbSignalInfo& info = record.header().signals[signal];
  const auto per_frame = static_cast<std::size_t>(info.samples_per_frame);
  const auto baseline = static_cast<double>(info.baseline);
  std::vector<double> raw =
      WfdbSignal(record, signal).read(asked.first_frame * info.samples_per_frame, asked.rows * per_frame);
  for (double& value : raw) value = std::isnan(value) ? -2048 : std::round(value * info.gain) + baseline;
  std::vector<double> column;
  for (std::size_t row = 0; row < asked.rows; ++row) {
    const auto frame = std::span(raw).subspan(row * per_frame, per_frame);
    const double mean = std::trunc(std::accumulate(frame.begin(), frame.end(), 0.0) / static_cast<double>(per_frame));
    const double value = asked.every_sample ? raw[row * per_frame / 4] : mean;
    column.push_back(asked.physical ? (value - baseline) / info.gain : value);
  }
  return column;
}

class SharedRecords : public testing::Test {
 protected:
  void SetUp() override {
    if (!test::shared_data("ecg")) GTEST_SKIP() << "the public data sets are not in ../shared/data";
  }
  static std::string path(const std::string& name) { return *test::shared_data("ecg/" + name); }
};

TEST_F(SharedRecords, MatchTheReferenceDecodings) {
  const std::vector<Decoding> decodings = {
      {"record-1a", "formats/test01_00s", {0, 1, 2, 3}, 0, 4000},
      {"record-1d", "formats/3000003_0003", {1}, 125, 875, true},
      {"record-2b", "mitdb/100", {1}, 1, 10799},
      {"record-2c", "formats/100_3chan", {0, 1, 2}, 0, 999, true},
      {"record-4c", "formats/03700181", {0, 2}, 1000, 15000, true},
      {"record-multi-fixed-d.gz", "formats/041s", {3, 2, 1}, 0, 8000, false, true},
  };
  for (const Decoding& decoding : decodings) {
    const std::vector<double> expected = numbers_in(path("expected/" + decoding.expected));
    const std::size_t width = decoding.signals.size();
    ASSERT_EQ(expected.size(), decoding.rows * width) << decoding.expected;
    const WfdbRecord record(path(decoding.record));
    for (std::size_t column = 0; column < width; ++column) {
      const std::vector<double> got = as_rdsamp_prints(record, decoding.signals[column], decoding);
      for (std::size_t row = 0; row < decoding.rows; ++row) {
        ASSERT_NEAR(got[row], expected[row * width + column], 1e-8) << decoding.expected << ", row " << row;
      }
    }
  }
}

TEST_F(SharedRecords, MatchTheirChecksums) {
  for (const std::string name :
       {"03700181", "041s", "100_3chan", "3000003_0003", "3975656_0015", "a103l", "test01_00s"}) {
    const WfdbRecord record(path("formats/" + name));
    for (std::size_t signal = 0; signal < record.header().signals.size(); ++signal) {
      EXPECT_NE(record.header().signals[signal].checksum, 0);
      EXPECT_EQ(WfdbSignal(record, signal).verify(), std::nullopt) << name << ", signal " << signal;
    }
  }
}

TEST_F(SharedRecords, AnnotationsMatchTheReferenceDecoding) {
  std::string text;
  for (const test::Annotation& mark : test::read_annotations(path("mitdb/100.atr"))) {
    const std::int64_t ms = (mark.sample * 1000 + 180) / 360;
    text +=
        fmt::format("{:5}:{:02}.{:03}{:9}{:>6}{:5}{:5}{:5}{}{}\n", ms / 60000, ms / 1000 % 60, ms % 1000, mark.sample,
                    mark.symbol, mark.subtype, mark.channel, mark.number, mark.text.empty() ? "" : "\t", mark.text);
  }
  EXPECT_TRUE(text == test::read_file(path("expected/ann-1"))) << text.substr(0, 200);
}

TEST(Wfdb, ReadsEveryFormatFromAnySample) {
  struct Case {
    int format;
    std::string stored;
    std::vector<double> values;
  };
  // In the packed formats, the last block is cut short.
  const std::vector<Case> cases = {
      {8, bytes({0x00, 0x7f, 0x7f, 0x80}), {10, 137, 264, 136}},
      {16, bytes({0x34, 0x12, 0xfe, 0xff, 0x00, 0x80}), {0x1234, -2, kMissing}},
      {24, bytes({0x56, 0x34, 0x12, 0xfe, 0xff, 0xff, 0x00, 0x00, 0x80}), {0x123456, -2, kMissing}},
      {32, bytes({0x78, 0x56, 0x34, 0x12, 0xfe, 0xff, 0xff, 0xff, 0x00, 0x00, 0x00, 0x80}), {0x12345678, -2, kMissing}},
      {61, bytes({0x12, 0x34, 0xff, 0xfe, 0x80, 0x00}), {0x1234, -2, kMissing}},
      {80, bytes({0xff, 0x7e, 0x00}), {127, -2, kMissing}},
      {160, bytes({0x34, 0x92, 0xfe, 0x7f, 0x00, 0x00}), {0x1234, -2, kMissing}},
      {212, bytes({0x23, 0xf1, 0xfe, 0x00, 0x08}), {0x123, -2, kMissing}},
      {310, bytes({0x46, 0x2a, 0xfc, 0x6f, 0x00, 0x04}), {0x123, -2, 0x1a5, kMissing}},
      {311, bytes({0x23, 0xf9, 0x5f, 0x1a, 0x00, 0x1e, 0x00}), {0x123, -2, 0x1a5, kMissing, 7}},
  };
  const TempFolder folder;
  for (const Case& each : cases) {
    SCOPED_TRACE(each.format);
    folder.write("r.dat", each.stored);
    const std::string header = folder.write("r.hea", fmt::format("r 1 100\nr.dat {} 1 12 0 10\n", each.format));
    EXPECT_THAT(read_all(header, 0), Pointwise(NanSensitiveDoubleEq(), each.values));
    WfdbSignal signal(WfdbRecord(header), 0);
    for (std::size_t sample = each.values.size(); sample-- > 0;) {
      EXPECT_THAT(signal.read(static_cast<std::int64_t>(sample), 1),
                  ElementsAre(NanSensitiveDoubleEq(each.values[sample])));
    }
  }
}

TEST(Wfdb, UntanglesSignalsThatShareAFile) {
  const TempFolder folder;
  folder.write("r.dat", "pad" + bytes({129, 130, 138, 131, 132, 148, 133, 134, 158}));
  folder.write("d.dat", bytes({1, 10, 1, 10, 1, 0xf6}));
  const std::string header = folder.write("r.hea",
                                          "\xef\xbb\xbf# A comment\r\n\r\nr 4 50/1000(0) 3 1:02:03.5 4/5/2006\r\n"
                                          "r.dat 80x2+3 0.5(1)/uV 8 0 0 0 0 Lead II \r\n"
                                          "r.dat\t80:1+3\r\n"
                                          "d.dat 8 1/V 8 0 5\r\n"
                                          "d.dat 8 10/mmHg 8 100");
  EXPECT_THAT(read_all(header, 0), ElementsAre(0, 0.002, 0.004, 0.006, 0.008, 0.01));
  EXPECT_THAT(read_all(folder.path("r"), 1), ElementsAre(0.1, 0.15, IsNan()));
  EXPECT_THAT(read_all(folder.path("r.dat"), 2), ElementsAre(6000, 7000, 8000));
  EXPECT_THAT(read_all(header, 3), ElementsAre(1, 2, 1));
  const WfdbRecord record(header);
  EXPECT_EQ(WfdbSignal(record, 0).rate(), 100);
  EXPECT_EQ(format_timestamp(record.header().start), "2006-05-04T01:02:03.500Z");
  EXPECT_EQ(record.find_signal("lead ii"), 0);
  EXPECT_EQ(record.find_signal("3"), 3);
  EXPECT_THROW(record.find_signal("4"), UsageError);
}

TEST(Wfdb, FollowsASignalThroughSegmentsOfVaryingLayout) {
  const TempFolder folder;
  folder.write("layout.hea", "layout 2 100 0\n~ 0 1/mV 8 0 0 0 0 II\n~ 0 1/mmHg 8 0 0 0 0 ABP\n");
  folder.write("a.hea", "a 1 100 2\na.dat 80 2/mV 8 0 0 0 0 II\n");
  folder.write("a.dat", bytes({130, 132}));
  folder.write("b.hea", "b 2 100 2\nb.dat 80 1/mmHg 8 0 0 0 0 ABP\nb.dat 80 1/mV 8 0 0 0 0 II\n");
  folder.write("b.dat", bytes({228, 131, 208, 132}));
  const std::string header = folder.write("r.hea", "r/4 2 100 5\nlayout 0\na 2\n~ 1\nb 2\n");
  EXPECT_THAT(read_all(header, 0), ElementsAre(1, 2, IsNan(), 3, 4));
  EXPECT_THAT(read_all(header, 1), ElementsAre(IsNan(), IsNan(), IsNan(), 100, 80));
  EXPECT_THAT(WfdbSignal(WfdbRecord(header), 0).read(4, 2), ElementsAre(4, IsNan()));
}

TEST(Wfdb, NamesWhatIsWrong) {
  const TempFolder folder;
  folder.write("r.dat", std::string(10, '\1'));
  folder.write("s.hea", "s 1 100 5\nr.dat 16\n");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "r.hea: the header is empty"},
      {"r two 100 5\n", "r.hea:1: the number of signals is \"two\""},
      {"r 1 0 5\n", "r.hea:1: the sampling rate is \"0\""},
      {"r 1 100 5 0:0:0 30/2/2001\n", "r.hea:1: the start date does not exist"},
      {"r 2 100 5\nr.dat 16\n", "the header ends after 1 of its 2 signals"},
      {"r 1 100 5\n# gain\nr.dat 16 2,5\n", "r.hea:3: the gain is \"2,5\""},
      {"r 1 100 5\nr.dat 516\n", "r.hea:2: format 516 is not supported"},
      {"r 2 100 2\nr.dat 16\nr.dat 80\n", "r.hea:3: the signals in r.dat differ in format"},
      {"r 1 100 5\nx.dat 16\n", "r.hea:2: cannot read the signal file x.dat"},
      {"r 1 100 6\nr.dat 16\n", "r.dat: the file is cut short: it holds 5 of the 6 samples"},
      {"r/1 1 100 5\nr 5\n", "r.hea:2: a segment cannot have segments"},
      {"r/1 1 200 5\ns 5\n", "r.hea:2: the segment should have 5 samples at 200 Hz"},
      {"r/1 1 100 9\ns 5\n", "the record should have 9 samples, but its segments have 5"},
      {"r/1 1 100 5\nt 5\n", "t.hea: cannot read the record's header"},
      {"\x01\x02", "r.hea:1: this is not a WFDB header"},
  };
  for (const auto& [header, error] : cases) EXPECT_THAT(error_of(folder.write("r.hea", header)), HasSubstr(error));
}

TEST(Wfdb, NoticesDamageToTheSamples) {
  const TempFolder folder;
  const std::string header = folder.write("r.hea", "r 1 100 3\nr.dat 80 1 8 0 1 6\n");
  folder.write("r.dat", bytes({129, 130, 131}));
  WfdbSignal signal(WfdbRecord(header), 0);
  EXPECT_EQ(signal.verify(), std::nullopt);
  folder.write("r.dat", bytes({129, 130, 132}));
  EXPECT_THAT(signal.verify(), testing::Optional(HasSubstr("r.dat does not match the checksum")));
  folder.write("r.dat", bytes({129, 130}));
  EXPECT_THROW(signal.read(0, 3), UsageError);
}

TEST(Wfdb, SurvivesGarbledHeaders) {
  const TempFolder folder;
  folder.write("r.dat", std::string(100, 'x'));
  const std::string good =
      "r 2 360 10 1:2:3 4/5/2006\nr.dat 212x2:1+4 200(3)/mV 11 0 0 7 0 I\nr.dat 212 200 11 0 0 7 0 V\n";
  constexpr std::string_view kTypos = "0189 \n/x:+(-~.e";
  Random random(1);
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::string header = good;
    for (int typo = 0; typo < 2; ++typo) header[random.below(header.size())] = kTypos[random.below(kTypos.size())];
    refused += error_of(folder.write("r.hea", header)) == "no error" ? 0 : 1;
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace bennu::health

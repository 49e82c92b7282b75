#include <fmt/core.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "system.hpp"
#include "tests/support/files.hpp"

namespace bennu::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using enum FaultKind;

class Updates : public System {
 protected:
  // sums.yaml with a threshold beside it, whose rows are high from `limit` on, and with `more` operators.
  Names version(const std::string& command, int parallelism, int limit, const std::string& more = "") {
    std::string text = read_file(source_path("tests/system/sums.yaml"));
    const std::string preferred = "prefer: a";
    text.replace(text.find(preferred), preferred.size(), fmt::format("parallelism: {}", parallelism));
    text += fmt::format(
        "  level: {{type: threshold, from: keyed, needs: [worker], with: {{value: i, above: {}, by: key}}}}\n"
        "  alarms: {{type: file.write, from: level, pin: gateway, with: {{path: {}}}}}\n{}",
        limit, site.folder().path("alarms.csv"), more);
    const std::string path = site.folder().path("sums.yaml");
    std::ofstream(path) << text;
    return {command, path, "--set=rate=5000", "--set=out=" + site.folder().path("out.csv")};
  }

  std::string copy_to(const std::string& file) {
    return fmt::format("  copy: {{type: file.write, from: numbers, pin: gateway, with: {{path: {}}}}}\n",
                       site.folder().path(file));
  }

  Lines lines_of(const std::string& file) {
    Lines lines = LineFollower(site.folder().path(file)).take();
    if (!lines.empty()) lines.erase(lines.begin());
    return lines;
  }

  // Of the rows of one key.
  Names levels() {
    Names states;
    for (const std::string& line : lines_of("alarms.csv")) {
      const std::size_t last = line.rfind(',');
      if (line.substr(last - 2, 2) == ",0") states.push_back(line.substr(last + 1));
    }
    return states;
  }

  // The instances of `sums` may overtake each other.
  void expect_sums(std::uint64_t rows) {
    Lines lines = output();
    Lines expected = sums_lines(rows);
    std::ranges::sort(lines);
    std::ranges::sort(expected);
    EXPECT_TRUE(same_lines(lines, expected));
  }

  std::uint64_t stop_and_expect_sums() {
    await_more_output();
    const std::uint64_t rows = stop("sums").instances["numbers"].rows_out;
    expect_sums(rows);
    return rows;
  }
};

constexpr int kNeverReached = 1'000'000'000;

TEST_F(Updates, AThresholdChangesAnOperatorIsAddedAndParallelismGoesFromTwoToFiveToThree) {
  site.join({"gateway", "a", "b", "c", "d"});
  site.must(version("deploy", 2, kNeverReached));
  await_more_output();
  EXPECT_EQ(site.must(version("deploy", 2, 10)), "~ level: with.above: 1000000000 -> 10\n");
  await_more_output();
  EXPECT_EQ(site.must(version("deploy", 2, 10, copy_to("copy.csv"))), "+ copy: file.write from numbers\n");
  await_more_output();
  EXPECT_EQ(site.must(version("deploy", 5, 10, copy_to("copy.csv"))), "~ sums: parallelism: 2 -> 5\n");
  await_more_output();
  // Had the threshold forgotten its state, it would now report each key as high once more.
  site.must(version("deploy", 3, 20, copy_to("copy.csv")));
  const std::uint64_t rows = stop_and_expect_sums();

  EXPECT_THAT(levels(), ElementsAre("high"));
  for (const char* op : {"numbers", "keyed", "level", "out"}) EXPECT_EQ(instance(op).restores, 0U) << op;
  const Lines copied = lines_of("copy.csv");
  Lines expected;
  for (std::uint64_t i = rows - copied.size(); i < rows; ++i) {
    expected.push_back(fmt::format("{},{}", format_timestamp(Timestamp(1ms * i)), i));
  }
  EXPECT_GT(copied.size(), 400U);
  EXPECT_TRUE(same_lines(copied, expected));
  fmt::print("{} rows, all exact\n", rows);
}

TEST_F(Updates, VersionsOutliveTheCoreAndARollbackKeepsTheState) {
  site.join({"gateway", "a", "b"});
  site.must(version("deploy", 1, kNeverReached));
  EXPECT_THAT(site.call({"rollback", "sums"}).err, HasSubstr("sums has had no other version"));
  Names dry = version("deploy", 2, 10);
  dry.emplace_back("--dry-run");
  EXPECT_THAT(site.must(dry), HasSubstr("~ sums: parallelism: 1 -> 2"));
  EXPECT_THAT(site.must({"versions", "sums"}), HasSubstr("version 1 (the latest)"));
  site.must(version("deploy", 2, 10));
  EXPECT_THAT(site.call(version("deploy", 2, 10)).err, HasSubstr("sums runs so already"));
  site.await("it is high", [&] { return levels().size() == 1; });

  apply(kRestart, {"core"});
  site.join({});
  site.await("the core knows its nodes", [&] { return instance("out").state == "running"; });
  EXPECT_THAT(site.must({"rollback", "sums"}), HasSubstr("~ sums: parallelism: 2 -> 1"));
  EXPECT_THAT(site.must({"versions", "sums"}), AllOf(HasSubstr("version 2, since"), HasSubstr("version 3, since")));
  EXPECT_EQ(site.call({"rollback", "sums", "--to", "9"}).status, 2);
  stop_and_expect_sums();
  EXPECT_THAT(levels(), ElementsAre("high", "normal"));
}

TEST_F(Updates, AProcessGoesOnFromASnapshotAfterEveryWorkerIsWiped) {
  site.join({"gateway", "a", "b"});
  site.must(version("deploy", 1, 10));
  site.must(version("deploy", 3, 10));
  await_more_output();
  const std::string file = site.folder().path("sums.snapshot");
  site.must({"snapshot", "save", "sums", file});
  EXPECT_EQ(std::filesystem::status(file).permissions() & std::filesystem::perms::others_all,
            std::filesystem::perms::none);
  await_more_output();
  EXPECT_THAT(site.call({"snapshot", "restore", file}).err, HasSubstr("already deployed"));

  site.must({"stop", "sums", "--force"});
  apply(kWipe, {"a", "b"});
  site.must({"snapshot", "restore", file});
  EXPECT_THAT(site.must({"rollback", "sums"}), HasSubstr("parallelism: 3 -> 1"));
  stop_and_expect_sums();
  EXPECT_THAT(levels(), ElementsAre("high"));

  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 1);
  const Ended damaged = site.call({"snapshot", "restore", file});
  EXPECT_EQ(damaged.status, 2);
  EXPECT_THAT(damaged.err, HasSubstr("this is no whole snapshot"));
}

TEST_F(Updates, AKilledRunResumesWithItsEditsOrSaysWhyItCannot) {
  const auto run = [&](Names arguments, const std::string& setting) {
    arguments.insert(arguments.end(), {"--state", site.folder().path("run.state"), setting});
    return arguments;
  };
  const auto run_and_kill = [&](const Names& arguments) {
    Invocation running(site.folder(), run(arguments, "--set=count=null"));
    await_more_output();
    running.child().signal(SIGKILL);
    running.finish();
  };
  run_and_kill(version("run", 1, kNeverReached));
  const Ended refused = Invocation(site.folder(), run(version("run", 1, 10), "--set=out=other.csv")).finish();
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, AllOf(HasSubstr("\"out\", path"), HasSubstr("cannot be carried over")));

  run_and_kill(version("run", 1, 10, copy_to("copy.csv")));
  const std::uint64_t rows = output().size() + 20'000;
  Names last = run(version("run", 1, kNeverReached), fmt::format("--set=count={}", rows));
  last.emplace_back("--set=rate=null");
  const Ended ended = Invocation(site.folder(), last).finish();
  EXPECT_EQ(ended.status, 0);
  EXPECT_THAT(ended.err, HasSubstr("- copy: file.write"));
  expect_sums(rows);
  EXPECT_THAT(levels(), ElementsAre("high", "normal"));
}

}  // namespace
}  // namespace bennu::test

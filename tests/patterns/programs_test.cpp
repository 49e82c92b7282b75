#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>

#include "base/random.hpp"
#include "tests/site/site.hpp"
#include "tests/support/files.hpp"

namespace bennu::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// The first rows go to one person alone, so at any moment some window is half full. The predictor learns as it runs,
// so its weights are part of the state.
constexpr std::string_view kShielded = R"(bennu: 1
name: shielded
params: {out: out.csv, count: null, rate: 1000}
reliability: {checkpoint_every: 300ms}
operators:
  numbers: {type: generate, pin: gateway, with: {count: "${count}", rate: "${rate}"}}
  events:
    type: map
    from: numbers
    pin: gateway
    with:
      set:
        person: "case when i < 9 then 0 else i % 2 end"
        mixed: "(i + 1) * 1103515245 % 2147483647"
        type: "mixed * mixed % 2147483647 % 19"
  shield:
    type: privacy.reorder
    from: events
    needs: [worker]
    with:
      event: type
      by: person
      window: 30
      private: [1 -> 2, 3 -> 4 -> 5]
      public: [1 -> 4, 2 -> 5 -> 6]
      learn: true
      threshold: 0.5
      steps: 50000
  out: {type: file.write, from: shield, pin: gateway, with: {path: "${out}"}}
)";

Ended call(const ScratchFolder& folder, const Names& arguments) { return Invocation(folder, arguments).finish(); }

TEST(Shield, KillingItsHostInMidWindowChangesNoOutput) {
  Site site({{"gateway"}, {"a", {"worker"}}, {"b", {"worker"}}});
  const std::string process = site.folder().write("shielded.yaml", kShielded);
  const std::string out = site.folder().path("out.csv");
  const auto await_more_output = [&] {
    const auto lines = [&] { return std::ranges::count(read_file(out), '\n'); };
    site.await("more rows are written", [&, enough = lines() + 600] { return lines() >= enough; });
  };
  site.join({"gateway", "a", "b"});
  site.must({"deploy", process, "--set=out=" + out});
  await_more_output();
  std::string host;
  site.await("the shield has a backup", [&] {
    const SeenInstance seen = site.status().instances["shield"];
    host = seen.node;
    return seen.state == "running" && !seen.backups.empty();
  });
  site.cluster().apply(FaultKind::kKill, {host});
  site.await("the shield has moved", [&] {
    const SeenInstance seen = site.status().instances["shield"];
    return seen.state == "running" && seen.node != host && seen.restores > 0;
  });
  await_more_output();
  site.must({"stop", "shielded"});

  const std::string count = std::to_string(site.status().instances["numbers"].rows_out);
  const Ended calm =
      call(site.folder(), {"run", process, "--set=out=calm.csv", "--set=rate=null", "--set=count=" + count});
  ASSERT_EQ(calm.status, 0) << calm.err;
  EXPECT_TRUE(read_file(out) == read_file(site.folder().path("calm.csv")));
  site.shut_down();
}

TEST(Shield, RandomFaultsChangeNoOutput) {
  const ScratchFolder folder;
  folder.write("p.yaml", kShielded);
  folder.write("s.yaml",
               "bennu: 1\nprocess: p.yaml\nparams: {count: 1500, rate: 100}\n"
               "nodes: {gateway: {}, a: {tags: [worker]}, b: {tags: [worker]}, c: {tags: [worker]}}\n"
               "faults: [{at: 3s, kill: a}, {at: 6s, restart: a}, {at: 9s, kill: b}]\n");
  ASSERT_EQ(call(folder, {"run", "p.yaml", "--set=out=calm.csv", "--set=rate=null", "--set=count=1500"}).status, 0);
  for (const std::string seed : {"1", "2", "3"}) {
    const Ended ended = call(folder, {"simulate", "s.yaml", "--chaos", "--seed", seed});
    ASSERT_EQ(ended.status, 0) << ended.err;
    EXPECT_TRUE(read_file(folder.path("out.csv")) == read_file(folder.path("calm.csv"))) << seed;
  }
}

const std::string& example() {
  static const std::string kPath = std::filesystem::absolute(source_path("processes/examples/patterns.yaml"));
  return kPath;
}

TEST(Example, TheServiceFindsThePublicPatternsAndNoPrivateOne) {
  const ScratchFolder folder;
  const Ended trained = call(folder, {"patterns", "train", example(), "--model", "m", "--epochs", "2"});
  ASSERT_EQ(trained.status, 0) << trained.err;
  EXPECT_THAT(trained.err, HasSubstr("epoch 2: validation loss"));
  EXPECT_THAT(trained.out, AllOf(HasSubstr("20 held-out windows"), HasSubstr("Calibration error")));
  for (const std::string setting : {"speculate=off", "speculate=repeated", "model=m"}) {
    const Ended ended = call(folder, {"run", example(), "--set", setting});
    EXPECT_EQ(ended.err, "");
    EXPECT_THAT(ended.out,
                AllOf(HasSubstr("fit"), HasSubstr("errand"), Not(HasSubstr("ill")), Not(HasSubstr("tipsy"))));
  }
  // Without the shield, it finds them.
  std::string text = read_file(example());
  text.replace(text.find("from: shield"), 12, "from: visits");
  text.replace(text.find("    with:\n      set:"), 0, "    release: true\n");
  EXPECT_THAT(call(folder, {"run", folder.write("bare.yaml", text)}).out, AllOf(HasSubstr("ill"), HasSubstr("tipsy")));

  const Ended stale = call(folder, {"run", example(), "--set", "model=m", "--set", "window=21"});
  EXPECT_EQ(stale.status, 2);
  EXPECT_THAT(stale.err, HasSubstr("trained for windows of 20"));
}

TEST(Evaluate, PrintsTheTableForGeneratedEventsAProcessAndAFile) {
  const ScratchFolder folder;
  std::string table = "Case;Activity\n";
  Random random(1);
  for (int row = 0; row < 2000; ++row) table += "7;step " + std::to_string(random.below(9)) + "\n";
  folder.write("log.csv", table);
  for (Names arguments :
       std::vector<Names>{{"--events", "3000"}, {example()}, {"log.csv", "--event", "activity", "--window", "12"}}) {
    arguments.insert(arguments.begin(), {"patterns", "evaluate", "--epochs", "1"});
    const Ended ended = call(folder, arguments);
    EXPECT_EQ(ended.status, 0) << ended.err;
    EXPECT_THAT(ended.out, AllOf(ContainsRegex("speculative +non-speculative"), ContainsRegex("leak +0 +0 +0 +0\n"),
                                 ContainsRegex("Utility( +[0-9.]+ %){4}\n"), HasSubstr("Brier")));
  }

  const std::vector<std::pair<Names, std::string>> wrong_calls = {
      {{"evalute"}, R"(Did you mean "evaluate"?)"},
      {{"evaluate", "log.csv"}, "--event: it is required"},
      {{"evaluate", "log.csv", "--event", "activty"}, R"(Did you mean "Activity"?)"},
      {{"evaluate", "log.csv", "--event", "Activity", "--window", "1000"}, "Widen --matching"},
      {{"evaluate", "absent.csv", "--event", "a"}, "absent.csv"},
      {{"evaluate", "--window", "0"}, "--window"},
      {{"evaluate", "--matching", "5"}, "not a range"},
      {{"evaluate", example(), "--window", "5"}, "does not go with a process"},
      {{"train", example()}, "--model"},
      {{"train", example(), "--model", "log.csv"}, "is not a model"},
      {{"train", example(), "--model", "m", "--set", "count=50"}, "windows that training needs"}};
  for (auto [arguments, complaint] : wrong_calls) {
    arguments.insert(arguments.begin(), "patterns");
    const Ended ended = call(folder, arguments);
    EXPECT_TRUE(ended.status == 2 && ended.out.empty()) << complaint;
    EXPECT_THAT(ended.err, HasSubstr(complaint));
  }
}

}  // namespace
}  // namespace bennu::test

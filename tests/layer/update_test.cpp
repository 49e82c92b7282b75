#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/rig/chain.hpp"
#include "tests/support/files.hpp"

namespace bennu::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using enum Verdict;

const Names kNodes = {"a:worker", "b:worker", "c:worker", "screen", "sensor"};

// Between an endless `in` and `out`, which prints what `last` gives it.
std::string process(const std::string& operators, const std::string& last, const std::string& in = "rate: 100") {
  return fmt::format(
      "reliability: {{failure_timeout: 400ms, checkpoint_every: 200ms}}\noperators:\n"
      "  in: {{type: generate, pin: sensor, with: {{{}}}}}\n{}"
      "  out: {{type: print, from: {}, pin: screen, with: {{format: csv}}}}\n",
      in, operators, last);
}

std::string map(const std::string& name, const std::string& from, const std::string& set,
                const std::string& more = "") {
  return fmt::format("  {}: {{type: map, from: {}, needs: [worker], with: {{set: {{{}}}}}{}}}\n", name, from, set,
                     more);
}

std::string sums(const std::string& placement = "needs: [worker]", const std::string& compute = "sum(i)") {
  return map("keyed", "in", "key: i % 7") +
         fmt::format("  sums: {{type: accumulate, from: keyed, {}, with: {{by: key, compute: {{total: \"{}\"}}}}}}\n",
                     placement, compute);
}

// A field of each printed row, counted from the last.
Names field(const Story& story, std::size_t from_end) {
  Names values;
  for (std::string line : story.printed()) {
    for (std::size_t skipped = 0; skipped < from_end; ++skipped) line.erase(line.rfind(','));
    values.push_back(line.substr(line.rfind(',') + 1));
  }
  return values;
}

Names runs_of(Names values) {
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

struct Updating : Running {
  explicit Updating(const std::string& yaml, const Names& nodes = kNodes) : Running(yaml, nodes) { flows(); }

  void flows() { until_printed(printed().size() + 40); }

  void must_update(const std::string& yaml) {
    const Outcome outcome = update(yaml);
    ASSERT_EQ(outcome.verdict, kDone) << outcome.detail << "\n" << log();
    flows();
  }

  // Returns how many rows `in` has made.
  int stop() {
    order(Stop{"p"});
    finish();
    return static_cast<int>(reported("in").rows.out);
  }

  void expect_each_row_once() {
    const int rows = stop();
    EXPECT_EQ(numbers(), first_numbers(rows));
  }

  // The instances of `sums` may overtake each other, but each total shows that no row of its key was lost or repeated.
  void expect_exact_sums() {
    const int rows = stop();
    std::vector<int> all = numbers();
    const Names totals = field(*this, 0);
    for (std::size_t row = 0; row < all.size(); ++row) {
      ASSERT_EQ(totals[row], std::to_string((all[row] / 7 + 1) * (all[row] % 7 + all[row]) / 2)) << all[row];
    }
    std::ranges::sort(all);
    EXPECT_EQ(all, first_numbers(rows));
  }

  Names operators() const {
    Names names;
    for (const InstanceStatus& instance : status().instances) names.push_back(instance.op);
    return names;
  }
};

TEST(LiveUpdate, EachRowIsHandledByOneVersionThroughout) {
  const auto version = [](int number) {
    return process(
        map("first", "in", fmt::format("v: {}", number)) + map("second", "first", fmt::format("w: {}", number)),
        "second");
  };
  Updating story(version(1));
  // Rows of the old version pile up before `second`.
  const Fabric::Handle cut = story.drop<Data>(story.host("first"), story.host("second"));
  story.pass(200ms);
  story.cluster().command(revision_to(plan_of(version(2)), test_registry()));
  story.pass(300ms);
  EXPECT_EQ(story.cluster().outcome().verdict, kPending);
  story.mend(cut);
  story.must_update(version(2));
  story.expect_each_row_once();
  EXPECT_EQ(field(story, 0), field(story, 1));
  EXPECT_THAT(runs_of(field(story, 0)), ElementsAre("1", "2"));
}

TEST(LiveUpdate, NoOperatorRestartsOrMoves) {
  Updating story(process(sums(), "sums"));
  const Record before = story.record("sums");
  story.must_update(process(sums() + "  tap: {type: print, from: keyed, pin: screen}\n", "sums", "rate: 200"));
  EXPECT_EQ(story.record("sums"), before);
  for (const char* op : {"in", "keyed", "sums", "out"}) EXPECT_EQ(story.reported(op).restores, 0U) << op;
  EXPECT_THAT(story.log(), Not(HasSubstr("unavailable")));
  EXPECT_FALSE(story.printed("tap").empty());
  story.expect_exact_sums();
}

TEST(LiveUpdate, AnOperatorIsPutBetweenTwoOthersAndTakenOutAgain) {
  const std::string plain = process(map("mid", "in", "v: 1"), "mid");
  Updating story(plain);
  story.must_update(process(map("mid", "in", "v: 1") + map("extra", "mid", "v: 2"), "extra"));
  story.must_update(plain);
  EXPECT_THAT(story.operators(), ElementsAre("in", "mid", "out"));
  story.expect_each_row_once();
  EXPECT_THAT(runs_of(field(story, 0)), ElementsAre("1", "2", "1"));
}

TEST(LiveUpdate, StateMovesWithParallelismAndWithThePin) {
  Updating story(process(sums(), "sums"));
  for (const int instances : {2, 5, 3, 1}) {
    story.must_update(process(sums(fmt::format("needs: [worker], parallelism: {}", instances)), "sums"));
    EXPECT_EQ(std::ranges::count(story.operators(), "sums"), instances);
    std::set<std::string> hosts;
    for (int index = 0; index < instances; ++index) hosts.insert(story.host("sums", static_cast<std::uint32_t>(index)));
    EXPECT_EQ(std::ssize(hosts), std::min(instances, 3));
  }
  story.must_update(process(sums("pin: screen"), "sums"));
  EXPECT_EQ(story.host("sums"), "screen");
  story.until("the workers have dropped its copies", [&] {
    std::size_t copies = 0;
    for (const char* node : {"a", "b", "c", "screen", "sensor"})
      copies += story.cluster().layer(node)->store().copies().size();
    return copies == 5;  // Of the three that are pinned, and of `keyed` with its backup.
  });
  story.expect_exact_sums();
}

TEST(LiveUpdate, ARescaleSurvivesTheDeathOfAHostInItsMidst) {
  Updating story(process(sums("needs: [worker], parallelism: 2"), "sums"));
  const std::string victim = story.host("sums", 1);
  const std::string wider = process(sums("needs: [worker], parallelism: 3"), "sums");
  story.cluster().command(revision_to(plan_of(wider), test_registry()));
  story.until("the mark is on its way", [&] {
    return story.cluster().core()->repository().processes().at("p").deployment.rollout.stage == Stage::kSwitching;
  });
  story.power_off(victim);
  story.until("the update is done", [&] { return story.cluster().outcome().verdict != kPending; });
  EXPECT_EQ(story.cluster().outcome().verdict, kDone);
  story.flows();
  story.expect_exact_sums();
}

TEST(LiveUpdate, StateThatCannotBeCarriedOverIsRefusedAndNothingStops) {
  Updating story(process(sums(), "sums"));
  const Outcome outcome = story.update(process(sums("needs: [worker]", "max(i)"), "sums"));
  EXPECT_EQ(outcome.verdict, kRefused);
  EXPECT_THAT(outcome.detail, AllOf(HasSubstr("\"sums\", compute"), HasSubstr("cannot be carried over")));
  EXPECT_EQ(story.cluster().core()->repository().processes().at("p").history().size(), 1U);
  story.expect_exact_sums();
}

TEST(LiveUpdate, ANewOperatorThatCannotStartUndoesIt) {
  Updating story(process(sums(), "sums"));
  const Outcome outcome = story.update(
      process(sums() + "  log: {type: file.write, from: in, pin: screen, with: {path: /dev/null/log.csv}}\n", "sums"));
  EXPECT_EQ(outcome.verdict, kFailed);
  EXPECT_THAT(outcome.detail, AllOf(HasSubstr("could not start log"), HasSubstr("The update was undone")));
  EXPECT_THAT(story.operators(), ElementsAre("in", "keyed", "sums", "out"));
  story.must_update(process(sums() + "  log: {type: print, from: in, pin: screen}\n", "sums"));
  EXPECT_EQ(story.cluster().core()->repository().processes().at("p").history().back().number, 2U);
  story.expect_exact_sums();
}

TEST(LiveUpdate, ARewiringIsRefusedWhileOneOfItsEndsIsAway) {
  Updating story(process(map("mid", "in", "v: 1"), "mid"));
  story.power_off("screen");
  story.until_state("out", InstanceState::kUnavailable);
  const Outcome outcome = story.update(process(map("other", "in", "v: 1"), "other"));
  EXPECT_EQ(outcome.verdict, kFailed);
  EXPECT_THAT(outcome.detail, AllOf(HasSubstr("needs out, which is unavailable"), HasSubstr("Nothing was changed")));
  EXPECT_EQ(story.update(process(map("mid", "in", "v: 2"), "mid")).verdict, kDone) << "this one does not need it";
  story.start("screen");
  story.pass(1s);
  story.expect_each_row_once();
  EXPECT_THAT(runs_of(field(story, 0)), ElementsAre("1", "2"));
}

TEST(LiveUpdate, AMemberOfAGroupThatIsAwayCatchesUpOnItsReturn) {
  const auto version = [](int number) {
    return fmt::format(
        "reliability: {{failure_timeout: 400ms}}\noperators:\n"
        "  in: {{type: generate, each: mote, with: {{rate: 50}}}}\n"
        "  tag: {{type: map, from: in, each: mote, with: {{set: {{v: \"{} + ${{index}}\"}}}}}}\n"
        "  out: {{type: print, from: tag, pin: screen, with: {{format: csv}}}}\n",
        number);
  };
  Updating story(version(10), {"m0:mote", "m1:mote", "screen"});
  story.power_off("m1");
  story.until("it is missed", [&] { return story.reported("tag", 1).state == InstanceState::kUnavailable; });
  EXPECT_THAT(story.update(version(20)).detail, HasSubstr("on their return: tag[1]"));
  story.must_update(version(30));
  story.start("m1");
  story.join("m2:mote");
  story.until("all follow the last version", [&] {
    const Names values = field(story, 0);
    return std::ranges::count(values, "31") > 0 && std::ranges::count(values, "32") > 0;
  });
  story.stop();
  EXPECT_EQ(std::ranges::count(field(story, 0), "21"), 0);
}

TEST(LiveUpdate, ASourceIsAddedAndRemoved) {
  const std::string one = process(map("mid", "in", "v: 1"), "mid");
  Updating story(one);
  story.must_update(
      process("  more: {type: generate, pin: a, with: {rate: 100}}\n" + map("mid", "[in, more]", "v: 1"), "mid"));
  story.must_update(one);
  const std::vector<int> numbers = (story.stop(), story.numbers());
  EXPECT_EQ(std::ranges::count(numbers, 0), 2);
  EXPECT_EQ(std::ranges::count(numbers, std::ranges::max(numbers)), 1);
}

TEST(LiveUpdate, AWindowGetsNoLateRowWhenItsSenderIsReplaced) {
  const auto through = [](const std::string& name) {
    return process(map("direct", "in", "v: 1") + map(name, "in", "v: 2") +
                       fmt::format("  count: {{type: window, from: [direct, {}], needs: [worker], with: {{size: 2ms, "
                                   "compute: {{n: \"count(*)\"}}}}}}\n",
                                   name),
                   "count");
  };
  Updating story(through("old"));
  story.must_update(through("new"));
  const int rows = story.stop();
  Names counts = field(story, 0);
  ASSERT_EQ(std::ssize(counts), (rows + 1) / 2);
  counts.pop_back();
  EXPECT_THAT(runs_of(counts), ElementsAre("4"));
}

TEST(LiveUpdate, NeedsAndBackupsTakeEffect) {
  Updating story(process(sums(), "sums"), {"a:worker", "b:worker", "gpu:fast", "screen", "sensor"});
  story.must_update(process(sums("needs: [fast], reliability: {backups: 3}"), "sums"));
  story.until("it has moved", [&] { return story.host("sums") == "gpu" && story.replicas("sums").size() == 4; });
  story.must_update(process(sums("needs: [fast], reliability: {backups: 0, when_degraded: wait}"), "sums"));
  story.until("it is alone", [&] { return story.replicas("sums") == Names{"gpu"}; });
  story.expect_exact_sums();
}

TEST(LiveUpdate, AProcessThatHasHadNoneStaysReadableByTheFirstRelease) {
  Updating story(process(sums(), "sums"));
  const auto layout = [&] {
    return encode(story.cluster().core()->repository().processes().at("p").deployment).front();
  };
  EXPECT_EQ(layout(), 0);
  EXPECT_EQ(encode(Packet()).front(), 0);
  story.must_update(process(sums(), "sums", "rate: 200"));
  EXPECT_EQ(layout(), 1);
}

TEST(LiveUpdate, AnOperatorThatStaysWhereItStartsMayPreferANode) {
  const TempFolder folder;
  const std::string log =
      "  log: {type: file.write, from: in, prefer: b, with: {path: " + folder.write("log.csv", "") + "}}\n";
  Updating story(process(log, "in"));
  story.must_update(process(log, "in", "rate: 200"));
  EXPECT_EQ(story.host("log"), "b");
  story.expect_each_row_once();
}

TEST(LiveUpdate, ABypassIsAddedUsedAndRemoved) {
  const std::string mid = "  mid: {type: filter, from: in, pin: a, with: {where: i >= 0}}\n";
  Updating story(process(mid, "mid"));
  story.must_update(process(mid, "[mid, mid.bypass]"));
  story.power_off("a");
  story.until_printed(story.printed().size() + 150);
  story.start("a");
  story.until("it has rows again", [&] { return story.reported("mid").rows.bypassed > 0; });
  story.must_update(process(mid, "mid"));
  const int rows = story.stop();
  const std::vector<int> numbers = story.numbers();
  EXPECT_EQ(std::ssize(std::set(numbers.begin(), numbers.end())), rows);
}

TEST(Zones, BackupsAreInOtherZonesThanTheHostAlsoAfterItMoves) {
  Chain chain;
  chain.in = "with: {rate: 50}";
  chain.nodes = {"a:worker@east", "b:worker@east",  "c:worker@west",
                 "d:worker@west", "screen:ui@east", "sensor:io@east"};
  Running story(chain);
  EXPECT_THAT(story.replicas("mid"), ElementsAre("a", "c"));
  story.order(Move{"p", "mid", "d"});
  EXPECT_THAT(story.replicas("mid"), ElementsAre("a", "d"));
  story.order(Move{"p", "mid", "b"});
  EXPECT_THAT(story.replicas("mid"), ElementsAre("b", "d"));

  story.crash("c");
  story.crash("d");
  story.until("it makes do with its own zone", [&] { return story.replicas("mid") == Names{"a", "b"}; });
  story.start("c");
  story.until("it has a backup in the west again", [&] { return story.replicas("mid") == Names{"b", "c"}; });
}

TEST(IncrementalCheckpoints, OnlyTheKeyGroupsThatChangedAreStoredAgain) {
  // The first 20,000 rows each have a key of their own, and all later ones the same.
  Running story(process(map("keyed", "in", "key: \"case when i < 20000 then i else 0 end\"") +
                            "  sums: {type: accumulate, from: keyed, with: {by: key, compute: {total: \"sum(i)\"}}}\n"
                            "  few: {type: filter, from: sums, with: {where: \"i % 1000 = 0\"}}\n",
                        "few", "rate: 20000"),
                kNodes);
  const auto stored_in = [&](Duration span) {
    const std::uint64_t before = story.vitals("sums").checkpoint_bytes;
    story.pass(span);
    return story.vitals("sums").checkpoint_bytes - before;
  };
  const std::uint64_t growing = stored_in(1500ms);
  const std::uint64_t afterwards = stored_in(1500ms);
  EXPECT_GT(afterwards, 0U);
  EXPECT_LT(afterwards * 10, growing);
}

}  // namespace
}  // namespace bennu::test

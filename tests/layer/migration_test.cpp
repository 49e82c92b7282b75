// Takeovers, changes of replicas, a person's commands, and what happens when those are not enough.
#include <gtest/gtest.h>

#include "layer/tail.hpp"
#include "layer/watcher.hpp"
#include "tests/rig/chain.hpp"

namespace bennu::test {
namespace {

// What `mid` had made durable is given up with its state.
constexpr const char* kMidMeetsAGap = "batches of in[0].out -> mid[0] were lost";

// Only b can be the backup of `mid`.
Running on_two_nodes(const std::string& when_degraded) {
  return {"reliability: {failure_timeout: 400ms, when_degraded: " + when_degraded + R"(}
operators:
  in: {type: generate, pin: a, with: {count: 1000, rate: 50}}
  mid: {type: test.stamp, from: in, prefer: a, with: {tag: m}}
  out: {type: print, from: mid, pin: a, with: {format: csv}}
)",
          {"a", "b"}};
}

TEST(Migration, ASilenceShorterThanTheTimeoutMovesNothing) {
  Running story;
  story.until_printed(20);
  story.device("a").freeze();
  story.pass(300ms);
  story.device("a").thaw();
  story.pass(1s);
  EXPECT_EQ(story.host("mid"), "a");
  EXPECT_TRUE(story.finishes_with(200));
  EXPECT_EQ(story.reported("mid").restores, 0U);
}

TEST(Migration, ACrashIsTakenOverAtOnceAndOnlyTheFailedOperatorGoesBack) {
  Running story({.reliability = "failure_timeout: 1h"});
  story.until_printed(20);
  story.crash("a");
  story.until("b has taken over", [&] { return story.runs("b", "mid"); }, 200ms);
  EXPECT_TRUE(story.finishes_with(200));
  EXPECT_EQ(story.reported("mid").restores, 1U);
  EXPECT_EQ(story.reported("in").restores + story.reported("out").restores, 0U);
}

TEST(Migration, TwoReplicasThatCannotHearEachOtherDoNotTakeOverInTurns) {
  Running story;
  story.until_printed(20);
  const Term before = story.record("mid").term;
  story.cut("a", "b");
  // So that a cannot replace b before b misses a.
  const auto no_swaps = story.drop<Swap>("a", "core");
  story.until("b is named", [&] { return story.host("mid") == "b"; });
  story.mend(no_swaps);
  story.pass(1s);
  ASSERT_EQ(story.record("mid").term, before.next().next()) << "b was named, and has claimed";
  EXPECT_EQ(story.replicas("mid"), (Names{"b", "c"}));
  EXPECT_TRUE(story.finishes_with(200));
}

TEST(Backups, ASilentOneIsReplacedWellWithinTheTimeoutAndLaterDeletesItsCopy) {
  Running story({.reliability = "failure_timeout: 2s"});
  story.until_printed(20);
  story.power_off("b");
  story.until("c has replaced b", [&] { return story.replicas("mid") == Names{"a", "c"}; }, 1s);
  EXPECT_EQ(story.vitals("mid").restores, 0U);
  story.start("b");
  ASSERT_EQ(story.cluster().layer("b")->store().copies().size(), 1U);
  story.until("b has deleted its copy", [&] { return story.cluster().layer("b")->store().copies().empty(); }, 1s);
  story.wipe("a");
  EXPECT_TRUE(story.finishes_with(200));
}

TEST(Backups, WithoutASpareItGoesOnDegradedAndHealsWhenANodeAppears) {
  Running story = on_two_nodes("continue");
  story.power_off("b");
  story.until_state("mid", InstanceState::kDegraded);
  story.until_printed(200);
  EXPECT_EQ(story.replicas("mid"), Names{"a"});
  story.join("c");
  story.until("c is its backup", [&] { return story.replicas("mid") == Names{"a", "c"}; });
  story.until_state("mid", InstanceState::kRunning);
  EXPECT_TRUE(story.finishes_with(1000));
}

TEST(Backups, WhenDegradedWaitHoldsTheOutputUntilANodeAppears) {
  Running story = on_two_nodes("wait");
  story.until_printed(20);
  story.power_off("b");
  story.pass(10s);
  EXPECT_LT(story.printed().size(), 25U);
  story.join("c");
  EXPECT_TRUE(story.finishes_with(1000));
}

TEST(Move, TakesTheStateAlongWithHardlyAPause) {
  Running story;
  story.until_printed(20);
  const Instant before = story.cluster().now();
  EXPECT_EQ(story.order(Move{"p", "mid", "c"}).verdict, Verdict::kDone);
  EXPECT_LT(story.cluster().now() - before, 200ms);
  EXPECT_TRUE(story.runs("c", "mid"));
  EXPECT_FALSE(story.runs("a", "mid"));
  EXPECT_TRUE(story.finishes_with(200));
}

TEST(Move, SaysWhyItCannot) {
  Running story;
  EXPECT_EQ(story.order(Move{"p", "in", "c"}).detail, "in is pinned to its device, and cannot move");
  EXPECT_EQ(story.order(Move{"p", "mid", "screen"}).detail, "node screen lacks the tag \"worker\"");
  EXPECT_EQ(story.order(Move{"p", "mud", "c"}).verdict, Verdict::kRefused);
  EXPECT_EQ(story.order(Move{"p", "mid", "d"}).verdict, Verdict::kRefused);
  EXPECT_EQ(story.host("mid"), "a");
}

TEST(Drain, LeavesNothingOnTheNodeButWhatIsPinned) {
  Running story;
  story.until_printed(20);
  EXPECT_EQ(story.order(Drain{"a"}).verdict, Verdict::kDone);
  EXPECT_EQ(story.replicas("mid"), (Names{"b", "c"}));
  EXPECT_EQ(story.order(Drain{"sensor"}).detail, "still on sensor: p.in (pinned)");
  story.wipe("a");
  story.wipe(story.host("mid"));
  EXPECT_TRUE(story.finishes_with(200));
}

TEST(Drain, IsNotDoneWhileTheNodeHasTheOnlyCopy) {
  Running story({.reliability = "backups: 0"});
  story.until_printed(20);
  story.device("b").disk().set_sync_time(400ms);
  EXPECT_EQ(story.order(Drain{"a"}).verdict, Verdict::kDone);
  story.wipe("a");
  EXPECT_TRUE(story.finishes_with(200));
}

TEST(Reset, ARunningInstanceStartsOverAndLosesNoRow) {
  Running story({.mid = "type: accumulate, with: {compute: {n: \"count(*)\"}}"});
  story.until_printed(50);
  EXPECT_EQ(story.order(Reset{"p", "mid"}).verdict, Verdict::kDone);
  story.power_off("a");
  EXPECT_TRUE(story.finishes_with(200));
  const std::string last = story.printed().back();
  EXPECT_NEAR(std::stoi(last.substr(last.rfind(',') + 1)), 148, 2);
}

TEST(Reset, AnInstanceWhoseStateIsLostIsReplacedAndItsNeighboursGoOn) {
  Running story({.in = "with: {count: 500, rate: 50}", .mid = "type: test.stamp, with: {tag: m}"});
  story.until_printed(50);
  story.wipe("a");
  story.wipe("b");
  story.until_state("mid", InstanceState::kUnavailable);
  story.tolerate(kMidMeetsAGap);
  EXPECT_EQ(story.order(Reset{"p", "mid"}).verdict, Verdict::kDone);
  EXPECT_EQ(story.order(Wait{"p"}).verdict, Verdict::kDone);
  EXPECT_EQ(story.numbers(), first_numbers(500)) << "the sensor has kept all that came meanwhile";
  EXPECT_EQ(story.reported("out").gaps, 1U);
  EXPECT_EQ(story.reported("in").restores + story.reported("out").restores, 0U);
}

TEST(Reset, APinnedSourceStartsAnewOnItsWipedDevice) {
  Running story;
  story.until_printed(50);
  story.wipe("sensor");
  story.until_state("in", InstanceState::kUnavailable);
  std::vector<int> expected = story.numbers();
  EXPECT_EQ(story.order(Reset{"p", "in"}).verdict, Verdict::kDone);
  EXPECT_EQ(story.order(Wait{"p"}).verdict, Verdict::kDone);
  for (const int number : first_numbers(200)) expected.push_back(number);
  EXPECT_EQ(story.numbers(), expected);
  EXPECT_EQ(story.reported("mid").gaps, 1U);
}

TEST(BrokenChannel, MakesItsMovableEndMove) {
  for (const char* neighbour : {"sensor", "screen"}) {
    Running story;
    story.until_printed(20);
    story.cut("a", neighbour);
    EXPECT_TRUE(story.finishes_with(200)) << neighbour;
    EXPECT_EQ(story.reported("mid").restores, 1U) << neighbour;
  }
}

TEST(CoreDown, RowsFlowAndPinnedInstancesRestart) {
  Running story;
  story.power_off("core");
  story.until_printed(50);
  for (const char* pinned : {"sensor", "screen"}) {
    story.power_off(pinned);
    story.start(pinned);
  }
  story.until_printed(200);
  story.start("core");
  EXPECT_TRUE(story.finishes_with(200));
}

TEST(CoreDown, AMigrationOrAChangeOfReplicasWaitsForIt) {
  for (const char* victim : {"a", "b"}) {
    Running story;
    story.until_printed(20);
    story.power_off("core");
    story.power_off(victim);
    story.pass(10s);
    EXPECT_LT(story.printed().size(), 25U) << victim;
    story.start("core");
    EXPECT_TRUE(story.finishes_with(200)) << victim;
  }
}

TEST(FailingOperator, IsReportedWithItsMessageAndGoesOnAfterAReset) {
  Running story({.in = "with: {count: 110, rate: 5}", .mid = "type: test.fragile, with: {limit: 60}"});
  const Outcome outcome = story.order(Wait{"p"});
  EXPECT_EQ(outcome.verdict, Verdict::kFailed);
  EXPECT_EQ(outcome.detail, "mid on node a: it has seen too much");
  story.pass(6s);  // It is tried again, and fails at the same row.
  EXPECT_EQ(story.numbers(), first_numbers(60));
  EXPECT_GT(story.vitals("in").rows.out, 80U);

  story.until_state("mid", InstanceState::kFailed);
  story.tolerate(kMidMeetsAGap);
  EXPECT_EQ(story.order(Reset{"p", "mid"}).verdict, Verdict::kDone);
  EXPECT_EQ(story.order(Wait{"p"}).verdict, Verdict::kDone);
  EXPECT_EQ(story.numbers().back(), 109);
  EXPECT_GT(story.reported("out").gaps, 0U);
}

TEST(Tail, FollowsAnOperatorAcrossAMigration) {
  Running story;
  std::vector<std::int64_t> seen;
  std::uint64_t skipped = 0;
  std::optional<Outcome> end;
  const TailHandlers handlers{.on_rows =
                                  [&](const Batch& rows) {
                                    for (std::size_t row = 0; row < rows.rows(); ++row) {
                                      seen.push_back(std::get<std::int64_t>(rows.find("i")->value(row)));
                                    }
                                  },
                              .on_skipped = [&](std::uint64_t rows) { skipped += rows; },
                              .on_end = [&](Outcome outcome) { end = std::move(outcome); }};
  const DeviceOutput silent;
  Device laptop(story.cluster().timeline(), story.cluster().fabric(), silent, "laptop", 1, [&](World& world) {
    return std::make_unique<Tail>(world, Names{story.device("core").address()}, "p", "mid", handlers);
  });
  laptop.start();
  story.until_printed(50);
  story.power_off("a");
  story.until("the tail ends", [&] { return end.has_value(); });

  EXPECT_EQ(end->verdict, Verdict::kDone);
  ASSERT_GT(seen.size(), 150U);
  EXPECT_EQ(seen.back(), 199);
  EXPECT_EQ(std::ranges::adjacent_find(seen, std::greater_equal()), seen.end()) << "no row comes twice";
  EXPECT_EQ(seen.size() + skipped, static_cast<std::size_t>(200 - seen.front())) << "what it misses, it counts";
}

TEST(Watcher, SeesAnEdgesRowsBacklogAndCheckpointsAcrossAMigration) {
  Running story;
  std::vector<std::int64_t> seen;
  std::uint64_t skipped = 0;
  std::map<EdgeIndex, EdgeGauge> gauges;
  std::vector<CheckpointGauge> checkpoints;
  Watcher* watcher = nullptr;
  const auto edge_from = [&](const std::string& op) {
    const std::vector<Edge>& edges = story.plan().edges;
    return static_cast<EdgeIndex>(std::ranges::find(edges, *story.plan().find(op), &Edge::from) - edges.begin());
  };
  const WatchHandlers handlers{.on_status = [](const Status&) {},
                               .on_deployment =
                                   [&](const Deployment& deployment) {
                                     EXPECT_EQ(encode(deployment.plan), encode(story.plan()));
                                     watcher->tap({edge_from("mid")});
                                   },
                               .on_gauges =
                                   [&](const InstanceGauges& instance) {
                                     for (const EdgeGauge& gauge : instance.outputs) gauges[gauge.edge] = gauge;
                                     if (instance.instance.op == story.plan().find("mid"))
                                       checkpoints = instance.checkpoints;
                                   },
                               .on_rows =
                                   [&](EdgeIndex /*edge*/, const Batch& rows, std::uint64_t skipped_before) {
                                     skipped += skipped_before;
                                     std::ranges::copy(rows.find("i")->ints(), std::back_inserter(seen));
                                   }};
  const DeviceOutput silent;
  Device laptop(story.cluster().timeline(), story.cluster().fabric(), silent, "laptop", 1, [&](World& world) {
    auto made = std::make_unique<Watcher>(world, Names{story.device("core").address()}, 50ms, handlers);
    (watcher = made.get())->follow("p");
    return made;
  });
  laptop.start();
  story.until_printed(50);
  ASSERT_GT(checkpoints.size(), 1U);
  EXPECT_EQ(checkpoints[1].bytes, checkpoints[1].bytes_so_far - checkpoints[0].bytes_so_far);
  EXPECT_GT(checkpoints[0].took, 0ms);
  EXPECT_GT(checkpoints[0].ago, checkpoints[1].ago);

  story.power_off("a");
  story.until("rows wait for mid", [&] { return gauges[edge_from("in")].waiting >= 5; }, 500ms);
  story.until("they are taken", [&] { return gauges[edge_from("in")].waiting <= 1; });
  story.until("the watcher has seen most", [&] { return seen.back() >= 180; });
  EXPECT_NEAR(static_cast<double>(gauges[edge_from("mid")].rows), 180, 20);
  EXPECT_EQ(skipped, 0U) << "the new host was tapped beforehand";
  EXPECT_EQ(seen.back() - seen.front() + 1, std::ssize(seen));
  EXPECT_TRUE(story.finishes_with(200));
}

}  // namespace
}  // namespace bennu::test

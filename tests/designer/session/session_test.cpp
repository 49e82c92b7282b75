#include "designer/live/session/session.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "base/archive.hpp"
#include "designer/live/session/meter.hpp"
#include "designer/live/session/plans.hpp"
#include "operators/builtin/builtin.hpp"
#include "tests/site/site.hpp"
#include "tests/support/files.hpp"

namespace bennu::designer {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const Registry& registry() {
  static const Registry kRegistry = builtin_operators();
  return kRegistry;
}

Plan plan_of(const std::string& text, const std::string& path = "p.yaml") {
  LoadedProcess loaded = load_process_text(text, path, {}, registry(), Paths::kRemote);
  if (!loaded.errors.empty()) throw Error(loaded.errors.front().text() + "\n" + text);
  return std::move(loaded.plan);
}

void expect_round_trip(const Plan& plan) {
  const Plan again = plan_of(text_of(plan));
  EXPECT_THAT(differences(again, plan), IsEmpty());
  EXPECT_EQ(again.edges.size(), plan.edges.size());
  for (const PlannedOperator& op : plan.operators) {
    EXPECT_EQ(encode(again.operators.at(again.find(op.name).value())), encode(op)) << op.name << "\n" << text_of(plan);
  }
}

TEST(PlanText, CompilesToTheSamePlanForEveryExample) {
  std::size_t examples = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(test::source_path("processes/examples"))) {
    if (file.path().extension() != ".yaml") continue;
    // Scenarios are no processes, and some processes need a plug-in.
    const LoadedProcess loaded = load_process(file.path(), {}, registry(), Paths::kRemote);
    if (!loaded.errors.empty()) continue;
    SCOPED_TRACE(file.path().string());
    expect_round_trip(loaded.plan);
    ++examples;
  }
  EXPECT_GE(examples, 3U);
}

TEST(PlanText, KeepsEveryKeyAndAwkwardTexts) {
  expect_round_trip(plan_of(R"yaml(
bennu: 1
reliability: {failure_timeout: 1500ms, buffer_limit: 1000001B, when_full: drop}
operators:
  "null": {type: generate, pin: a.b, store: false, release: true}
  motes: {type: file.read, each: mote, with: {path: "${node.file}"}}
  odd:
    type: map
    from: ["null", motes.late]
    expect_every: 90s
    expect_by: i
    require: [i]
    with: {set: {"a b": "'$${x}: \"#\\\t\n é'", "null": "1"}}
  sums: {type: accumulate, from: odd, parallelism: 3, needs: [x, y], with: {by: [i], compute: {n: "count(*)"}}}
workflows:
  act:
    from: sums
    if: n > 1
    concurrency: 2
    steps:
      - {run: [echo, "$${HOME}", "null"], undo: {stop: other, if: n > 2}, retries: 2}
      - wait: 1s
      - publish: {topic: t, body: {n: n}}
      - start: other
      - move: {operator: p.sums, to: b}
)yaml"));
}

TEST(Differences, NameWhatWouldRunOtherwiseAndNothingElse) {
  const auto with = [](const std::string& operators) { return plan_of("bennu: 1\noperators:\n" + operators); };
  const std::string source = "  g: {type: generate, with: {rate: 5}}\n";
  const std::string sink = "  w: {type: file.write, from: g, with: {path: o.csv}}\n";
  Plan deployed = with(source + sink);
  deployed.operators[1].placement.pin = "chosen";

  EXPECT_THAT(differences(with(sink + "  # A remark.\n" + source + "layout: {g: [1, 2]}"), deployed), IsEmpty());
  EXPECT_THAT(differences(with("  g: {type: generate, with: {rate: 6}}\n" + sink), deployed),
              ElementsAre("g: rate 5 → 6"));
  EXPECT_THAT(
      differences(with("  g: {type: generate, reliability: {backups: 2}}\n  p: {type: print, from: g}"), deployed),
      ElementsAre("g: backups 1 → 2", "g: rate 5 → (not set)", "p is new", "w is removed"));
}

TEST(Meter, FollowsFastSlowAndStoppedFlowsAndIgnoresAReplay) {
  Instant now(1h);
  Meter meter;
  std::uint64_t count = 0;
  const auto flow = [&](int readings, int rows, int in_every) {
    for (int reading = 1; reading <= readings; ++reading) {
      if (reading % in_every == 0) count += static_cast<std::uint64_t>(rows);
      meter.add(now += 200ms, count);
    }
    return meter.rate(now).value();
  };
  EXPECT_NEAR(flow(50, 50, 1), 250, 1);
  meter.add(now, count - 100);
  EXPECT_NEAR(flow(1, 50, 1), 250, 1);
  EXPECT_EQ(flow(12, 0, 1), 0);
  EXPECT_NEAR(flow(310, 1, 25), 0.2, 0.04);
  EXPECT_EQ(meter.rate(now + 2s), std::nullopt);
}

TEST(Chronicle, DatesATakeoverFromWhenItsHostFellSilent) {
  Chronicle chronicle;
  const auto see = [&](Duration at, const char* host, InstanceState state) {
    const ProcessStatus process{
        .name = "p", .state = ProcessState::kRunning, .instances = {{.op = "f", .node = host, .vitals = {state}}}};
    chronicle.on_status(Timestamp(at), {}, &process);
  };
  see(1s, "a", InstanceState::kRunning);
  chronicle.on_heard(Timestamp(2s), {});
  see(3s, "a", InstanceState::kStarting);  // It changes its backups.
  EXPECT_EQ(chronicle.take().size(), 1U);
  see(4s, "b", InstanceState::kSealing);
  EXPECT_TRUE(chronicle.is_moving({}));
  see(5s, "c", InstanceState::kSealing);
  see(6s, "c", InstanceState::kDegraded);
  const std::vector<Incident> versions = chronicle.take();
  EXPECT_EQ(versions.front().id, versions.back().id);
  EXPECT_EQ(versions.front().took, std::nullopt);
  EXPECT_EQ(versions.back().text, "f moves from a to c");
  EXPECT_EQ(versions.back().took, 4s);
}

constexpr const char* kEndless = R"yaml(
bennu: 1
name: p
reliability: {failure_timeout: 1s, checkpoint_every: 200ms}
operators:
  in: {type: generate, pin: sensor, with: {rate: 200}}
  mid: {type: accumulate, from: in, prefer: a, with: {compute: {n: "count(*)"}}}
  out: {type: print, from: mid, pin: sensor, with: {format: csv}}
)yaml";

class LocalSession : public testing::Test {
 protected:
  void start(const std::string& text, bool plays_scenario = false, const std::string& program = test::bennu_program()) {
    session.emplace(registry(), LocalRun{{text, folder.path("p.yaml"), plays_scenario}, plays_scenario, program});
  }

  void await(const std::string& what, const std::function<bool()>& holds) {
    test::eventually(what, [&] {
      News news = session->take_news();
      if (news.picture) picture = std::move(*news.picture);
      for (Incident& incident : news.incidents) incidents[incident.id] = std::move(incident);
      printed.insert(printed.end(), news.printed.begin(), news.printed.end());
      for (const Remark& remark : news.remarks) remarks.push_back(remark.text);
      return holds();
    });
  }

  // One that is over, and whose text starts so.
  std::optional<Incident> past(const std::string& start) const {
    for (const auto& [id, incident] : incidents) {
      if (incident.text.starts_with(start) && incident.took) return incident;
    }
    return std::nullopt;
  }

  void expect_every_row_once() const {
    ASSERT_GT(printed.size(), 1U);
    for (std::size_t line = 1; line < printed.size(); ++line) {
      ASSERT_TRUE(printed[line].ends_with("," + std::to_string(line - 1) + "," + std::to_string(line)))
          << printed[line];
    }
  }

  test::TempFolder folder;
  std::optional<Session> session;
  Picture picture;
  std::map<std::uint64_t, Incident> incidents;
  Names printed;
  Names remarks;
};

class SilentDevice : public LocalSession, public testing::WithParamInterface<std::pair<FaultKind, FaultKind>> {};

TEST_P(SilentDevice, BuildsABacklogUntilTheTimeoutAndLosesNothing) {
  const Arrow into_mid{"in", "out", "mid", "in"};
  start(kEndless);
  await("rows flow", [&] {
    return std::abs(picture.flows[into_mid].rate.value_or(0) - 200) < 20 && past("mid takes a checkpoint");
  });
  session->inflict(GetParam().first, "a");
  await("rows wait", [&] { return picture.flows[into_mid].backlog >= 40; });
  await("mid has moved", [&] { return past("mid moves from a to ").has_value(); });
  EXPECT_GE(past("mid moves")->took, 800ms) << "a silent device is not known to be dead";
  EXPECT_FALSE(past("a was "));

  session->inflict(GetParam().second, "a");
  await("a is back", [&] { return past("a was ").has_value(); });
  session->move("in", "a");
  await("the refusal", [&] { return !remarks.empty(); });
  EXPECT_THAT(remarks, ElementsAre(HasSubstr("in is pinned")));
  session->move("mid", "a");
  await("mid is back", [&] { return remarks.size() > 1; });
  EXPECT_THAT(remarks, Contains("Moved mid to a"));
  session->stop(false);
  await("the end", [&] { return picture.is_over; });
  EXPECT_EQ(printed.size(), picture.boxes["in"].rows.out + 1);
  expect_every_row_once();
}

INSTANTIATE_TEST_SUITE_P(Faults, SilentDevice,
                         testing::Values(std::pair(FaultKind::kCut, FaultKind::kHeal),
                                         std::pair(FaultKind::kFreeze, FaultKind::kRestart)),
                         [](const auto& info) { return std::string(fault_name(info.param.first)); });

TEST_F(LocalSession, PlaysAScenariosFaultsAndDuration) {
  folder.write(
      "p.scenario.yaml",
      "bennu: 1\nprocess: p.yaml\nnodes: {sensor: {}, a: {}, b: {}}\nfaults: [{at: 300ms, kill: a}]\nduration: 1s");
  start(kEndless, true);
  await("the end", [&] { return picture.is_over; });
  EXPECT_EQ(picture.state, ProcessState::kStopped) << picture.problem;
  EXPECT_EQ(picture.scenario, "p.scenario.yaml");
  EXPECT_TRUE(past("a was killed") && past("mid moves from a"));
  expect_every_row_once();
}

TEST_F(LocalSession, RunsAScenarioThatIsTooLargeWithShorterGroups) {
  folder.write("p.scenario.yaml",
               "bennu: 1\nprocess: p.yaml\nparams: {n: 500}\nnodes: {desk: {}, mote: {count: '${n}', tags: mote}}");
  const std::string text =
      "bennu: 1\nparams: {n: 1}\noperators: {g: {type: generate, each: mote, with: {count: '${n}'}}, p: {type: print, "
      "from: g, pin: desk}}";
  start(text);
  await("the end", [&] { return picture.is_over; });
  EXPECT_EQ(picture.boxes["p"].rows.in, 16U * 500) << picture.problem;
  EXPECT_EQ(picture.devices_left_out, 484U);

  picture = {};
  start(text, true);
  await("the end", [&] { return picture.is_over; });
  EXPECT_THAT(picture.problem, HasSubstr("bennu simulate"));
}

TEST_F(LocalSession, SaysWhyItCannotRun) {
  const auto problem_with = [&](const std::string& text, const std::string& program) {
    picture = {};
    start(text, false, program);
    await("the end", [&] { return picture.is_over; });
    return picture.problem;
  };
  EXPECT_THAT(problem_with(kEndless, folder.path("bennu")), HasSubstr("cannot run"));
  EXPECT_THAT(problem_with(kEndless, "/bin/false"), HasSubstr("has ended by itself, with status 1"));
  EXPECT_THAT(problem_with("bennu: 1\noperators: {g: {type: genrate}}", test::bennu_program()), HasSubstr("generate"));
}

}  // namespace
}  // namespace bennu::designer

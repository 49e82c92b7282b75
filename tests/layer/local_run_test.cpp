// `bennu run --state` on a simulated device. Its channels shed what a transform has taken.
#include "layer/local_run.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "lab/sim/fabric.hpp"
#include "tests/rig/test_operators.hpp"
#include "tests/rig/topologies.hpp"

namespace bennu::test {
namespace {

// Passes its rows on, and notes its tag for each batch.
class Trace final : public Operator {
 public:
  static OperatorSpec spec() {
    return {.type = "test.trace",
            .help = "Notes its calls.",
            .params = {{.name = "tag", .help = "Its mark.", .required = true}},
            .stateless = true};
  }
  static std::string& calls() {
    static std::string tags;
    return tags;
  }

  explicit Trace(const Params& params) : tag_(params.text("tag")) {}

  void on_batch(const Batch& rows, Context& context) override {
    calls() += tag_;
    if (tag_ == "x" && std::ranges::count(calls(), 'x') == 40) throw Error("it is out of order");
    context.emit(rows);
  }

 private:
  std::string tag_;
};

const Registry& registry() {
  static const Registry kTypes = [] {
    Registry types = test_registry();
    types.add<Trace>();
    return types;
  }();
  return kTypes;
}

Plan traced_plan(const std::string& yaml) {
  Trace::calls().clear();
  return plan_of(yaml, registry());
}

class Computer {
 public:
  Computer(const Plan& plan, std::uint64_t seed)
      : fabric_(timeline_, seed), device_(timeline_, fabric_, output_, "computer", seed, [=, this](World& world) {
          ended_ = false;
          return std::make_unique<Program>(world, plan, [this] { ended_ = true; });
        }) {
    device_.start();
  }

  LocalRun& run() { return dynamic_cast<Program&>(*device_.program()).run; }
  SimDisk& disk() { return device_.disk(); }
  void pass(Duration span) { timeline_.run_until(timeline_.now() + span); }

  bool ends() {
    for (int step = 0; step < 60'000 && !ended_; ++step) pass(10ms);
    return ended_;
  }

  void lose_power_and_rerun() {
    device_.kill(false);
    device_.start();
  }

  std::vector<std::string> lines(const std::string& sink) {
    std::vector<std::string> texts;
    for (const auto& [row, text] : printed_[sink]) texts.push_back(text);
    return texts;
  }

  std::multiset<std::string> printed(const std::string& sink) {
    std::multiset<std::string> lines;
    for (const auto& [row, text] : printed_[sink]) lines.insert(essence_of(text));
    return lines;
  }

 private:
  struct Program final : FrameReceiver {
    Program(World& world, Plan plan, Task ended)
        : FrameReceiver(world.console), run(world, registry(), std::move(plan), {.protect = true}, std::move(ended)) {}
    void on_message(NodeId /*from*/, const Unframed& /*message*/) override {}

    LocalRun run;
  };

  void note(const PrintedLine& line) {
    if (!line.row) return;
    EXPECT_EQ(printed_[line.op].try_emplace(*line.row, line.text).first->second, line.text) << "a row has changed";
  }

  std::map<std::string, std::map<std::uint64_t, std::string>> printed_;
  bool ended_ = false;
  Timeline timeline_;
  Fabric fabric_;
  DeviceOutput output_{.print = [this](const PrintedLine& line) { note(line); }};
  Device device_;
};

void finish_after_faults(Computer& computer, Random& random) {
  computer.disk().set_sync_time(some_of(30ms, random));
  for (int fault = 0; fault < 12; ++fault) {
    computer.pass(some_of(random.chance(0.5) ? 20ms : 700ms, random));
    if (random.chance(0.4)) {
      computer.run().interrupt();
      ASSERT_TRUE(computer.ends()) << "it does not come to rest";
    }
    computer.lose_power_and_rerun();
  }
  ASSERT_TRUE(computer.ends());
  ASSERT_EQ(computer.run().status().state, ProcessState::kFinished) << computer.run().status().problem;
}

void run_with_faults(std::uint64_t seed) {
  const Topology topology = make_topology(seed);
  Plan plan = topology.scenario.plan;
  // A group would have one instance here, and so other output.
  const auto is_group = [](const PlannedOperator& op) { return !op.placement.each.empty(); };
  if (topology.may_drop || std::ranges::any_of(plan.operators, is_group)) return;
  Random random(seed);
  for (PlannedOperator& op : plan.operators) {
    if (random.chance(0.3)) op.reliability.buffer_memory = 1 + random.below(4 * kKiB);
    if (random.chance(0.2)) op.reliability.checkpoint_every = random.chance(0.5) ? Duration(1h) : Duration(2ms);
    if (random.chance(0.3)) op.reliability.checkpointing = Checkpointing::kUncoordinated;
  }
  Computer computer(plan, seed);
  ASSERT_NO_FATAL_FAILURE(finish_after_faults(computer, random));
  for (const auto& [sink, lines] : topology.expected) ASSERT_EQ(computer.printed(sink), lines) << sink;
}

TEST(LocalRun, LosesNothingToPowerCutsAndInterruptions) {
  const auto [first, last] = chosen_seeds("1..200");
  for (std::uint64_t seed = first; seed <= last && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed << '\n' << make_topology(seed).yaml);
    run_with_faults(seed);
  }
}

TEST(LocalRun, RetainsRowsOnlyForSinks) {
  Computer computer(plan_of(R"(
reliability: {checkpoint_every: 1h}
operators:
  in: {type: generate, with: {count: 200, rate: 1}}
  mid: {type: test.stamp, from: in, with: {tag: m}}
  out: {type: print, from: mid}
)"),
                    1);
  computer.pass(100500ms);
  const std::vector<InstanceStatus>& instances = computer.run().status().instances;
  const auto retained = [&](const std::string& op) {
    return std::ranges::find(instances, op, &InstanceStatus::op)->vitals.retained_bytes;
  };
  EXPECT_EQ(retained("in"), 0U);
  EXPECT_GT(retained("mid"), 100U);
}

TEST(LocalRun, TakesEachBatchThroughAWholeChain) {
  Computer computer(traced_plan(R"(
operators:
  in: {type: generate, with: {count: 819200}}
  a: {type: test.trace, from: in, with: {tag: a}}
  b: {type: test.trace, from: a, with: {tag: b}}
  few: {type: filter, from: b, with: {where: "i % 100000 = 0"}}
  out: {type: print, from: few}
)"),
                    1);
  ASSERT_TRUE(computer.ends());
  std::string in_turns;
  for (int batch = 0; batch < 50; ++batch) in_turns += "ab";
  EXPECT_TRUE(Trace::calls().ends_with(in_turns)) << Trace::calls();
  EXPECT_EQ(Trace::calls().size(), 200U);
  EXPECT_EQ(computer.printed("out").size(), 9U);
  for (const InstanceStatus& instance : computer.run().status().instances) {
    if (instance.op != "in" && instance.op != "out") {
      EXPECT_EQ(instance.vitals.rows.in, 819200U) << instance.op;
    }
  }
}

TEST(LocalRun, NamesTheOperatorThatFailsInAChain) {
  Computer computer(traced_plan(R"(
operators:
  in: {type: generate}
  before: {type: test.trace, from: in, with: {tag: a}}
  faulty: {type: test.trace, from: before, with: {tag: x}}
  none: {type: filter, from: faulty, with: {where: "i < 0"}}
  out: {type: print, from: none}
)"),
                    1);
  ASSERT_TRUE(computer.ends());
  EXPECT_EQ(computer.run().status().problem, R"(operator "faulty": it is out of order)");
}

TEST(LocalRun, AChainLosesNothingToPowerCutsAndInterruptions) {
  const auto [first, last] = chosen_seeds("1..100");
  for (std::uint64_t seed = first; seed <= last && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Plan plan = plan_of(R"(
operators:
  in: {type: generate, with: {count: 600, rate: 200}}
  tripled: {type: map, from: in, with: {set: {n: "i * 3"}}}
  even: {type: filter, from: tripled, with: {where: "n % 2 = 0"}}
  sums: {type: accumulate, from: even, with: {compute: {total: 'sum(n)'}}}
  next: {type: map, from: sums, with: {set: {total: "total + 1"}}}
  short: {type: map, from: next, with: {keep: [total]}}
  out: {type: print, from: short, with: {format: csv}}
)");
    Random random(seed);
    for (PlannedOperator& op : plan.operators) {
      op.reliability.checkpoint_every = random.chance(0.2) ? Duration(1h) : 1ms + some_of(400ms, random);
      if (random.chance(0.3)) op.reliability.buffer_memory = 1 + random.below(4 * kKiB);
    }
    Computer computer(plan, seed);
    ASSERT_NO_FATAL_FAILURE(finish_after_faults(computer, random));
    std::vector<std::string> totals;
    for (int i = 0, total = 0; i < 600; i += 2) {
      totals.push_back(fmt::format("{},{}", format_timestamp(Timestamp(i * 1ms)), (total += 3 * i) + 1));
    }
    EXPECT_EQ(computer.lines("out"), totals);
  }
}

// Through ten operators that journal. The second row is read 100 ms after syncs have begun to take 0.25 to 1 s.
std::size_t rows_out_behind_a_slow_disk(bool sink_is_stored, Duration wait) {
  std::string yaml = R"(operators:
  step0: {type: generate, with: {count: 2, rate: 0.1}}
  other: {type: generate, with: {count: 0}}
)";
  for (int step = 1; step <= 10; ++step) {
    yaml += fmt::format("  step{}: {{type: map, from: [step{}, other], with: {{keep: [i]}}}}\n", step, step - 1);
  }
  Computer computer(
      plan_of(yaml + fmt::format("  out: {{type: print, from: step10, pin: here, store: {}}}", sink_is_stored)), 1);
  computer.pass(9900ms);
  computer.disk().set_sync_time(1s);
  computer.pass(wait);
  return computer.printed("out").size();
}

TEST(LocalRun, ActsOnlyOnWhatIsOnDisk) {
  EXPECT_EQ(rows_out_behind_a_slow_disk(true, 300ms), 1U);
  EXPECT_EQ(rows_out_behind_a_slow_disk(false, 300ms), 1U);
}

TEST(LocalRun, OperatorsShareTheirSyncs) { EXPECT_EQ(rows_out_behind_a_slow_disk(true, 2500ms), 2U); }

}  // namespace
}  // namespace bennu::test

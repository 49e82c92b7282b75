#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <fstream>

#include "operators/patterns/trial.hpp"
#include "support.hpp"
#include "tests/support/files.hpp"

namespace bennu::test {
namespace {

using namespace patterns;
using testing::HasSubstr;

// The thesis's equations in doubles, with libm, on the weights as Network::Shape lays them out.
double reference_loss(const Network::Shape& shape, const std::vector<double>& weights, const Lesson& lesson) {
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const std::size_t units = shape.units;
  std::vector<double> output(units);
  std::vector<double> cell(units);
  double loss = 0;
  for (std::size_t time = 0; time < lesson.events.size(); ++time) {
    std::vector<double> input(shape.types);
    input[lesson.events[time]] = 1;
    input.insert(input.end(), output.begin(), output.end());
    input.insert(input.end(), {1, 8.0 / 3 - 4 * std::sqrt(1.0 - lesson.elapsed[time])});
    std::vector<double> gates(shape.gates());
    for (std::size_t index = 0; index < gates.size() * input.size(); ++index) {
      gates[index % gates.size()] += weights[index] * input[index / gates.size()];
    }
    for (std::size_t unit = 0; unit < units; ++unit) {
      cell[unit] =
          sigmoid(gates[units + unit]) * cell[unit] + sigmoid(gates[unit]) * std::tanh(gates[2 * units + unit]);
      output[unit] = sigmoid(gates[3 * units + unit]) * std::tanh(cell[unit]);
    }
    for (std::size_t pattern = 0; pattern < shape.patterns; ++pattern) {
      if (lesson.matched_at[pattern] <= time) continue;
      const double* dense = &weights[gates.size() * input.size() + pattern];
      double sum = dense[units * shape.outputs()];
      for (std::size_t unit = 0; unit < units; ++unit) sum += dense[unit * shape.outputs()] * output[unit];
      loss -= std::log(lesson.matched_at[pattern] == Lesson::kUnmatched ? 1 - sigmoid(sum) : sigmoid(sum));
    }
  }
  return loss / static_cast<double>(lesson.events.size() * shape.patterns);
}

TEST(Predictor, ItsGradientIsTheNumericalOne) {
  const Policy policy({"A -> B -> C"}, {"C -> A", "B -> B -> B", "A -> C"}, {});
  const Lesson lesson = lesson_of(policy, {1, 0, 3, 2, 2, 0, 3, 3}, {0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1});
  ASSERT_THAT(lesson.matched_at, testing::ElementsAre(6, Lesson::kUnmatched, Lesson::kUnmatched, 2));
  const Network network = untrained_network(policy, 32, 5);
  std::vector<float> gradient(network.weights().size());
  network.add_gradient(lesson, gradient);

  constexpr double kStep = 1e-5;
  std::vector<double> weights(network.weights().begin(), network.weights().end());
  double worst = 0;
  std::size_t steep = 0;
  for (std::size_t index = 0; index < weights.size(); ++index) {
    const double weight = std::exchange(weights[index], weights[index] + kStep);
    const double above = reference_loss(network.shape(), weights, lesson);
    weights[index] = weight - kStep;
    const double slope = (above - reference_loss(network.shape(), weights, lesson)) / (2 * kStep);
    weights[index] = weight;
    worst = std::max(worst, std::abs(gradient[index] - slope) / std::max(std::abs(slope), 1e-5));
    steep += std::abs(slope) > 1e-5 ? 1 : 0;
  }
  fmt::print("{} weights, {} with a slope above 1e-5; the worst relative error is {:.1e}\n", weights.size(), steep,
             worst);
  EXPECT_LT(worst, 1e-3);
  EXPECT_GT(steep, weights.size() / 4);
}

// A log, and patterns that are drawn for it.
struct DataSet {
  DataSet(EventLog events, const Drawing& how, std::uint64_t seed)
      : log(std::move(events)), drawing(how), drawn(draw_patterns(log, drawing, seed)) {}

  Policy policy() const { return {drawn.hidden, drawn.kept, {}}; }
  WindowSize window() const { return {.count = drawing.window}; }
  Settings with(Settings more = {}) const {
    more.insert({{"private", drawn.hidden}, {"public", drawn.kept}, {"window", std::to_string(drawing.window)}});
    return more;
  }

  EventLog log;
  Drawing drawing;
  DrawnPatterns drawn;
};

// Of the windows that have a private pattern, from the operator's rows.
struct Findings {
  void add(const DataSet& data, const Settings& more = {}) {
    Names in;
    for (const std::uint32_t type : data.log.events) in.push_back(data.log.types[type]);
    const std::size_t size = data.drawing.window;
    in.resize(in.size() / size * size);
    const Harness shield = reordered(in, data.with(more));
    const Names out = texts_of(shield, "type");
    const Names late = texts_of(shield, "searched_at_end", "report");
    ASSERT_EQ(out.size(), in.size()) << "events are suppressed";
    for (std::size_t window = 0; window < late.size(); ++window) {
      const auto part = [&](const Names& all) { return Names(&all[window * size], &all[window * size] + size); };
      add_window(data.drawn, part(in), part(out), late[window] == "true");
    }
  }

  void add_window(const DrawnPatterns& drawn, const Names& in, const Names& out, bool is_late) {
    const auto leaks = [&](const Names& events) {
      return std::ranges::any_of(drawn.hidden, [&](const auto& text) { return has_sequence(events, types_in(text)); });
    };
    ASSERT_FALSE(leaks(out));
    if (!leaks(in)) {
      ASSERT_EQ(in, out);
      return;
    }
    ASSERT_TRUE(std::ranges::is_permutation(in, out));
    ++windows;
    early += is_late ? 0 : 1;
    for (const std::string& pattern : drawn.kept) {
      const bool is_true = has_sequence(in, types_in(pattern));
      public_matches += is_true ? 1 : 0;
      if (has_sequence(out, types_in(pattern))) utility += is_true ? 1 : -1;
    }
  }

  double relative_utility() const { return utility / public_matches; }
  void print(std::string_view name) const {
    fmt::print("{}: {} windows, utility {:.1f} %, {:.1f} % with no search at the end\n", name, windows,
               100 * relative_utility(), 100 * early / windows);
  }

  double windows = 0;
  double early = 0;
  double public_matches = 0;
  double utility = 0;
};

TEST(ThesisSetting, GeneratedEventsKeep97PercentOfTheUtility) {
  Findings findings;
  for (std::uint64_t seed = 1; seed <= 20; ++seed) findings.add({EventLog::generated(10'000, 20, seed), {}, seed});
  findings.print("generated");
  EXPECT_GT(findings.windows, 400);
  EXPECT_GE(findings.relative_utility(), 0.97);
}

TEST(ThesisSetting, LongWindowsDoNotLeak) {
  for (const std::uint32_t window : {200U, 1000U}) {
    Findings findings;
    for (std::uint64_t seed = 1; seed <= 3; ++seed) {
      findings.add({EventLog::generated(30 * window, 20, seed), {.window = window, .most_share = 1}, seed});
    }
    findings.print(std::to_string(window));
    EXPECT_GT(findings.windows, 30);
  }
}

TEST(ThesisSetting, TheHospitalsLogKeepsMoreUtilityThanTheThesis) {
  const std::optional<std::string> path = shared_data("activity/hospital_events.csv");
  if (!path) GTEST_SKIP() << "the public data sets are absent";
  EventLog log;
  std::ifstream file(*path);
  std::string line;
  for (std::getline(file, line); std::getline(file, line);) {
    log.events.push_back(static_cast<std::uint32_t>(std::stoi(line.substr(line.rfind(',') + 1))));
    while (log.types.size() <= log.events.back()) log.types.push_back(std::to_string(log.types.size()));
  }
  Findings findings;
  for (std::uint64_t seed = 1; seed <= 2; ++seed) findings.add({log.of_most_frequent(20), {}, seed});
  findings.print("hospital");
  EXPECT_GT(findings.windows, 400);
  EXPECT_GT(findings.relative_utility(), 0.861);
}

TEST(Predictor, BeatsFrequenciesOnHeldOutWindowsAlsoIfItLearnsOnline) {
  // Small enough to train in a second.
  const DataSet data(EventLog::generated(30'000, 10, 3), {.window = 30, .privates = 2, .publics = 6}, 3);
  const Policy policy = data.policy();
  const Curriculum curriculum(data.log.history(policy.types()), policy, data.window());
  EXPECT_EQ(curriculum.training.size(), 2 * 700U);
  EXPECT_EQ(curriculum.held_out.size(), 200U);
  const Network network = train(curriculum, policy, {.units = 16, .most_epochs = 25}, [](const TrainingProgress&) {});
  const PredictionScore score = score_network(network, curriculum.held_out);
  const double by_place = score_frequencies(curriculum, 10).loss;
  EXPECT_LT(score.loss, by_place);
  EXPECT_LT(by_place, score_frequencies(curriculum, 1).loss);
  EXPECT_LT(score.calibration_error, 0.03);

  Guard guard(policy, {.steps = 1000, .speculation = Speculation::kRepeated, .threshold = 1, .learns = true});
  guard.start_untrained();
  EXPECT_GT(score_network(*guard.network(), curriculum.held_out).loss, by_place);
  Tally().add(guard, curriculum.training);
  EXPECT_LT(score_network(*guard.network(), curriculum.held_out).loss, by_place);
}

TEST(ThesisSetting, WithSpeculation83PercentOfTheWindowsNeedNoSearchAtTheirEnd) {
  DataSet data(EventLog::generated(40'000, 20, 1), {}, 1);
  const Policy policy = data.policy();
  const Curriculum curriculum(data.log.history(policy.types()), policy, data.window());
  const TempFolder folder;
  const std::string model = folder.path("model");
  write_model(model, train(curriculum, policy, {.most_epochs = 12}, [](const TrainingProgress&) {}), policy,
              data.window());

  data.log = EventLog::generated(30'000, 20, 2);
  const auto findings_of = [&](std::string_view name, const Settings& with) {
    Findings findings;
    findings.add(data, with);
    findings.print(name);
    return findings;
  };
  const Findings repeated = findings_of("repeated", {{"model", model}});
  const Findings single = findings_of("single", {{"model", model}, {"speculate", "single"}});
  EXPECT_GT(repeated.early, 0.83 * repeated.windows);
  EXPECT_GE(repeated.relative_utility(), 0.97);
  // From its first window on, when it knows nothing.
  EXPECT_GT(findings_of("online", {{"learn", "true"}}).early, 0.5 * repeated.windows);
  EXPECT_LT(single.early, repeated.early);
  EXPECT_LT(findings_of("never sure", {{"model", model}, {"threshold", "1"}}).early, single.early);
  EXPECT_EQ(findings_of("off", {{"model", model}, {"speculate", "off"}}).early, 0);
}

// A network that gives the same probabilities for any events.
Network constant_network(const Policy& policy, const std::vector<float>& logits) {
  Network network = untrained_network(policy, 16, 1);
  std::ranges::fill(network.weights(), 0.0F);
  std::ranges::copy(logits, network.weights().last(network.shape().outputs()).begin());
  return network;
}

Release released(const Policy& policy, Speculation speculation, const std::vector<float>& logits,
                 const std::string& text) {
  Guard guard(policy, {.steps = 100'000, .speculation = speculation, .threshold = 0.85});
  guard.start_trained(constant_network(policy, logits));
  Draft draft;
  const Names events = types_in(text);
  for (std::size_t seen = 1; seen <= events.size(); ++seen) {
    guard.add(draft, policy.types().find(events[seen - 1]),
              static_cast<float>(seen) / static_cast<float>(events.size()));
  }
  return guard.finish(draft);
}

TEST(Speculation, FollowsTheThesissAlgorithms) {
  using enum Speculation;
  using testing::ElementsAre;
  const Policy policy({"A -> B -> C"}, {}, {});
  // It hides the reduced pattern A -> B as soon as that is there.
  const Release early = released(policy, kRepeated, {5}, "A B X C");
  EXPECT_THAT(early.order, ElementsAre(1, 0, 2, 3));
  EXPECT_EQ(early.last_search_at, 2U);
  // Not below the threshold, and a wrong guess leaves no trace.
  EXPECT_TRUE(released(policy, kRepeated, {1}, "A B X C").searched_at_end);
  EXPECT_THAT(released(policy, kRepeated, {5}, "A B X X").order, ElementsAre(0, 1, 2, 3));
  // Section 5.3.3: later events show the pattern again.
  const Release again = released(policy, kRepeated, {5}, "A B D A B C X");
  EXPECT_TRUE(again.searches == 2 && !again.searched_at_end);
  const Release once = released(policy, kSingle, {5}, "A B D A B C X");
  EXPECT_TRUE(once.searches == 2 && once.searched_at_end && once.after.leaks == 0);
  // Of two public patterns of which one must go, the likelier stays.
  const Policy rivals({"A -> B -> C"}, {"A -> B -> X", "B -> C -> Y"}, {});
  EXPECT_THAT(released(rivals, kSingle, {0, 3, 1}, "A B C X Y").order, ElementsAre(0, 2, 1, 3, 4));
  EXPECT_THAT(released(rivals, kSingle, {0, 1, 3}, "A B C X Y").order, ElementsAre(1, 0, 2, 3, 4));
}

TEST(Model, IsRefusedIfDamagedOrForSomethingElse) {
  const TempFolder folder;
  const Policy policy({"A -> B"}, {}, {});
  write_model(folder.path("model"), untrained_network(policy, 16, 1), policy, {.count = 5});
  const auto refusal = [&](const std::string& name, Settings with = {}) {
    with.insert({{"private", "A -> B weight 9"}, {"never", "C before A"}, {"model", folder.path(name)}});
    return refusal_of("privacy.reorder", with);
  };
  EXPECT_EQ(refusal("model"), "");
  EXPECT_THAT(refusal("model", {{"window", "6"}}), HasSubstr("trained for windows of 5"));
  EXPECT_THAT(refusal("model", {{"private", "B -> A"}}), HasSubstr("other patterns"));
  EXPECT_THAT(refusal("absent"), HasSubstr("cannot open it"));

  std::string bytes = read_file(folder.path("model"));
  folder.write("short", bytes.substr(0, bytes.size() - 100));
  EXPECT_THAT(refusal("short"), HasSubstr("cannot be read"));
  const std::size_t heading = bytes.find('\n') + 1;
  auto [content, checksum] = decode<std::pair<Bytes, std::uint64_t>>(bytes.substr(heading));
  content[0] = 1;
  folder.write("changed", bytes.substr(0, heading) + encode(std::pair(content, checksum)));
  EXPECT_THAT(refusal("changed"), HasSubstr("checksum"));
  folder.write("newer", bytes.substr(0, heading) + encode(std::pair(content, stable_hash(content))));
  EXPECT_THAT(refusal("newer"), HasSubstr("newer release"));
  EXPECT_THROW(check_model_path(folder.write("notes", "mine")), UsageError);
  EXPECT_THAT(refusal("notes"), HasSubstr("is not a model"));
}

// A journal is replayed on other processors and by later releases, so the orders and the weights' bits must stay.
TEST(Replay, OrdersAndLearntWeightsAreTheSameEverywhere) {
  const Policy policy({"A -> B -> C", "D -> A"}, {"A -> C -> D", "B -> D weight 0.3", "D -> D -> C"}, {"A before C"});
  Guard guard(policy, {.steps = 100'000, .speculation = Speculation::kRepeated, .threshold = 0.6, .learns = true});
  guard.start_untrained();
  Random random(1);
  std::uint64_t hash = 0;
  for (int window = 0; window < 100; ++window) {
    Draft draft;
    for (int seen = 1; seen <= 30; ++seen) {
      guard.add(draft, static_cast<Symbol>(random.below(14)) % 7 % 5, static_cast<float>(seen) / 30);
    }
    hash = stable_hash(encode(guard.finish(draft).order), hash);
  }
  EXPECT_EQ(stable_hash(encode(guard), hash), 14237765235402294567U);
}

}  // namespace
}  // namespace bennu::test

#include <gmock/gmock.h>

#include <numeric>
#include <tuple>

#include "support.hpp"

namespace bennu::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// --- pattern.match

bool matches(const std::string& pattern, const std::string& events) {
  return !run_on(event_rows(types_in(events)), "pattern.match", {{"patterns", NamedTexts{{"p", pattern}}}})
              .rows()
              .empty();
}

TEST(Match, SequenceConjunctionAndNegation) {
  const std::vector<std::tuple<std::string, std::string, std::string>> cases = {
      // The pattern, a window with it, and one without.
      {"A -> B", "B A X B", "B X A"},
      {"A->A", "A X A", "A X B"},
      {"A and B", "B A", "A A"},
      {"not C", "A B", "A C"},
      {"A -> B AND NOT C", "A B", "A B C"},
      {"A and not (B -> C)", "C A B", "B A C"},
      {"A -> not C -> B", "A C A B C", "A C B"},
      {"A -> not C -> not D -> B", "A X B", "A D B"},
      {"not C -> A", "A C A", "C A"},
      {"A -> not C", "A C A", "A A C"},
      {"A -> B -> not A -> C", "A B A B C", "A B A C"},
      {"A -> not B -> B -> not B", "A B", "A B B"},
      {"not (A -> not C -> B)", "A C B", "A B"},
      {"and -> before -> 'not'", "and before not", "and not before"},
      {"Door -> door", "Door door", "door Door"},
      {"door -> Bell", "DOOR bell", "bell DOOR"}};
  for (const auto& [pattern, with, without] : cases) {
    EXPECT_TRUE(matches(pattern, with)) << pattern;
    EXPECT_FALSE(matches(pattern, without)) << pattern;
  }
}

Batch visits(const std::vector<std::tuple<int, int, std::string>>& events) {
  BatchBuilder rows(Schema({{"timestamp", Type::kTimestamp}, {"person", Type::kInt}, {"type", Type::kText}}));
  for (const auto& [second, person, type] : events) rows.add({Timestamp(1s * second), std::int64_t{person}, type});
  return rows.finish();
}

TEST(Match, WindowsAreByKeyAndMayOverlap) {
  const Batch rows = visits({{1, 1, "A"}, {2, 2, "B"}, {9, 2, "A"}, {4, 1, "B"}, {11, 2, "B"}});
  const auto found = [&](Settings with) {
    with.insert({{"by", "person"}, {"patterns", NamedTexts{{"ab", "A -> B"}}}});
    return run_on(rows, "pattern.match", with).rows();
  };
  const auto at = [](const std::string& second, const std::string& person) {
    return "timestamp=1970-01-01T00:00:" + second + "Z person=" + person + " pattern=ab";
  };
  EXPECT_THAT(found({{"window", "10s"}}), ElementsAre(at("00", "1")));
  EXPECT_THAT(found({{"window", "10s"}, {"slide", "5s"}}),
              ElementsAre("timestamp=1969-12-31T23:59:55Z person=1 pattern=ab", at("00", "1"), at("05", "2")));
  EXPECT_THAT(found({{"window", "2"}}), ElementsAre(at("01", "1")));
  EXPECT_THAT(found({{"window", "2"}, {"slide", "1"}}), ElementsAre(at("01", "1"), at("09", "2")));
}

TEST(Match, TypesMayBeNumbersOrHaveBlanks) {
  const Batch numbers = batch_of({{"timestamp", Type::kTimestamp}, {"type", Type::kDouble}},
                                 {{Timestamp(1s), 7.0}, {Timestamp(2s), 2.5}});
  EXPECT_EQ(run_on(numbers, "pattern.match", {{"patterns", NamedTexts{{"p", "7 -> 2.5"}}}}).rows().size(), 1U);
  const Batch names = event_rows({" x-ray, chest ", "it's"});
  EXPECT_EQ(
      run_on(names, "pattern.match", {{"patterns", NamedTexts{{"p", "'x-ray, chest' -> 'it''s'"}}}}).rows().size(), 1U);
}

TEST(Match, RefusesWhatItCouldMisread) {
  for (const std::string pattern : {"", "A B", "A, B", "A or B", "A ->", "(A", "A → B", "SEQ(A)", "'A", "not not A"}) {
    EXPECT_THAT(refusal_of("pattern.match", {{"patterns", NamedTexts{{"p", pattern}}}}), HasSubstr("is expected"));
  }
  for (const std::string slide : {"6", "1s", "0"}) {
    EXPECT_THAT(refusal_of("pattern.match", {{"patterns", NamedTexts{{"p", "A"}}}, {"slide", slide}}),
                HasSubstr("slide"));
  }
}

// --- privacy.reorder

TEST(Reorder, TheExampleOfSection322) {
  const Harness shield = reordered(types_in("A B C D E"), {{"private", "B -> C -> D"}, {"public", "A -> C -> D -> E"}});
  EXPECT_EQ(texts_of(shield, "type"), types_in("A C B D E"));
  EXPECT_EQ(shield.column("timestamp"),
            run_on(event_rows(types_in("A B C D E")), "privacy.reorder", {{"private", "X"}}).column("timestamp"));
  EXPECT_THAT(shield.rows("report"),
              ElementsAre("timestamp=1970-01-01T00:00:00Z events=5 hidden=1 suppressed=0 swaps=1 kept=1 lost=0 "
                          "false_matches=0 utility_before=-1 utility=1 optimal=true searches=1 searched_at_end=true"));
}

TEST(Reorder, TheExampleOfSection523) {
  const Names hidden = {"1 -> 3 -> 5", "4 -> 9 -> 2"};
  const Names kept = {"1 -> 3 -> 5 -> 4", "2 -> 8", "1 -> 7 -> 9 -> 8", "4 -> 1 -> 5"};
  const Harness shield =
      reordered(types_in("1 2 3 5 4 2 4 1 5 7 5 4 9 4 2 8"), {{"private", hidden}, {"public", kept}});
  const Names out = texts_of(shield, "type");
  const auto shows = [&](const std::string& pattern) { return has_sequence(out, types_in(pattern)); };
  EXPECT_EQ(out.size(), 16U);
  EXPECT_EQ(std::ranges::count_if(hidden, shows), 0);
  EXPECT_EQ(std::ranges::count_if(kept, shows), 3);
  EXPECT_THAT(texts_of(shield, "utility_before", "report"), ElementsAre("-6"));
  EXPECT_THAT(texts_of(shield, "utility", "report"), ElementsAre("3"));
  EXPECT_THAT(texts_of(shield, "optimal", "report"), ElementsAre("true"));
}

TEST(Reorder, SuppressesTheFewestEventsAndSaysSo) {
  Names events(40, "A");
  events[7] = events[20] = events[33] = "B";
  const Harness shield = reordered(events, {{"private", Names{"A -> B", "B -> A"}}});
  EXPECT_EQ(texts_of(shield, "type"), Names(37, "A"));
  EXPECT_THAT(ids_of(shield, "suppressed"), ElementsAre(7, 20, 33));
  EXPECT_THAT(texts_of(shield, "suppressed", "report"), ElementsAre("3"));
  EXPECT_THAT(shield.warnings(), ElementsAre(HasSubstr("`suppressed`")));
}

TEST(Reorder, EachKeyHasItsOwnWindowsAndTimes) {
  const Batch rows = visits({{1, 1, "A"}, {2, 2, "B"}, {4, 1, "B"}, {7, 2, "A"}, {11, 2, "B"}});
  const Harness shield = run_on(rows, "privacy.reorder", {{"private", "A -> B"}, {"by", "person"}, {"window", "10s"}});
  EXPECT_EQ(shield.rows(), rows_as_text(visits({{1, 1, "B"}, {4, 1, "A"}, {2, 2, "B"}, {7, 2, "A"}, {11, 2, "B"}})));
}

TEST(Rescaling, OpenWindowsAndWaitingRowsMoveToTheNewInstance) {
  const std::vector<std::tuple<std::string, Settings, std::size_t>> types = {
      {"pattern.match", {{"patterns", NamedTexts{{"ab", "A -> B"}}}}, 2},
      {"privacy.reorder", {{"private", "A -> B"}, {"learn", "true"}}, 5}};
  const Batch rows = visits({{1, 1, "A"}, {2, 2, "A"}, {4, 1, "B"}, {7, 2, "X"}, {8, 2, "B"}});
  for (auto [type, with, expected_rows] : types) {
    with.insert({{"event", "type"}, {"window", "3"}, {"by", "person"}});
    Harness earlier(pattern_operators(), type, with);
    earlier.feed(rows.slice(0, 4));
    earlier.watermark(Timestamp(5s));
    Harness later(pattern_operators(), type, with);
    later.op().absorb(earlier.op(), KeyGroupSet().set());
    later.restart();
    later.feed(rows.slice(4, 1));
    later.end();
    EXPECT_EQ(later.rows(), run_on(rows, type, with).rows());
    EXPECT_EQ(later.rows().size(), expected_rows);
  }
}

TEST(Reorder, NothingPassesUnchecked) {
  const Harness misnamed = reordered({"A", "B"}, {{"private", "A -> B"}, {"event", "kind"}});
  EXPECT_THAT(misnamed.rows(), IsEmpty());
  EXPECT_THAT(texts_of(misnamed, "reason", kRejectedPort), testing::Each(HasSubstr("no value in the column \"kind\"")));
  EXPECT_THAT(reordered({"A", "Bee"}, {{"private", "A -> B"}}).warnings(), ElementsAre(HasSubstr("the type \"B\"")));

  Harness full(pattern_operators(), "privacy.reorder",
               {{"event", "type"}, {"window", "1h"}, {"private", "A -> B"}, {"max_rows", "2"}});
  const Batch rows = event_rows({"A", "B", "A"});
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    full.watermark(Timestamp(1s * row));
    full.feed(rows.slice(row, 1));
  }
  full.end();
  EXPECT_THAT(ids_of(full), ElementsAre(1, 0));
  EXPECT_THAT(texts_of(full, "reason", kRejectedPort), ElementsAre(HasSubstr("open windows (max_rows)")));
}

TEST(Reorder, RefusesWhatItCouldMisread) {
  const std::vector<std::pair<Settings, std::string>> cases = {
      {{{"private", "A B C"}}, "private: in \"A B C\", -> or `weight` is expected in place of \"B C\""},
      {{{"private", "A,B"}}, "is expected"},
      {{{"private", "A -> not B"}}, "an event type is expected"},
      {{{"private", Names()}}, "names no pattern"},
      {{{"private", "A"}, {"public", "A weight 0"}}, "public: the weight"},
      {{{"private", "A"}, {"never", "A -> B"}}, "never: in \"A -> B\", `before` is expected"},
      {{{"private", "A"}, {"window", "0"}}, "not a window's size"},
      {{{"private", "A"}, {"window", "100001"}}, "not a window's size"},
      {{{"private", "A"}, {"window", "soon"}}, "not a window's size"},
      {{{"private", "A"}, {"speculate", "single"}, {"learn", "false"}}, "it has no model"},
      {{{"private", "A->A->A->A->A->A->A->A->A->A->A->A->A->A->A->A->A"}}, "more than 16 steps"}};
  for (const auto& [with, complaint] : cases) EXPECT_THAT(refusal_of("privacy.reorder", with), HasSubstr(complaint));
}

// A window with random patterns, which may repeat types and contradict each other.
class Puzzle {
 public:
  // Suppressed events, minus the utility, and swapped pairs: less is better.
  using Score = std::tuple<std::size_t, int, std::size_t>;
  using Ids = std::vector<std::size_t>;

  Puzzle(std::uint64_t seed, std::size_t events, std::uint64_t types, std::uint64_t most_patterns)
      : random_(seed), types_(types) {
    while (events_.size() < events) events_.push_back(any_type());
    for (auto count = 1 + random_.below(most_patterns); count > 0; --count) hidden_.push_back(any_steps());
    for (auto count = random_.below(3 * most_patterns); count > 0; --count) {
      const Names steps = any_steps();
      kept_.emplace_back(steps, (has_sequence(events_, steps) ? 1 : -1) * (1 + static_cast<int>(random_.below(3))));
    }
    for (auto count = random_.below(most_patterns); count > 0; --count) never_.emplace_back(any_type(), any_type());
  }

  Harness solved(Settings with = {}) const {
    Names hidden;
    Names kept;
    Names never;
    for (const Names& steps : hidden_) add_once(hidden, text_of(steps));
    for (const auto& [steps, worth] : kept_) {
      kept.push_back(text_of(steps) + std::string(kept.size() + 1, ' ') + "weight " + std::to_string(std::abs(worth)));
    }
    for (const auto& [effect, cause] : never_) add_once(never, std::string(effect).append(" before ").append(cause));
    with.insert({{"private", hidden}, {"public", kept}, {"never", never}});
    return reordered(events_, with);
  }

  // Nothing if the order leaks, or puts an effect before its cause.
  std::optional<Score> score(const Ids& order) const {
    Names out;
    out.reserve(order.size());
    for (const std::size_t id : order) out.push_back(events_[id]);
    if (std::ranges::any_of(hidden_, [&](const Names& steps) { return has_sequence(out, steps); })) return std::nullopt;
    std::size_t swaps = 0;
    for (std::size_t second = 0; second < order.size(); ++second) {
      for (std::size_t first = 0; first < second; ++first) {
        if (order[first] < order[second]) continue;
        ++swaps;
        for (const auto& [effect, cause] : never_) {
          if (out[first] == effect && out[second] == cause) return std::nullopt;
        }
      }
    }
    int utility = 0;
    for (const auto& [steps, worth] : kept_) utility += has_sequence(out, steps) ? worth : 0;
    return Score(events_.size() - order.size(), -utility, swaps);
  }

  // Of every order of every subset, the largest subsets first.
  Score best_by_brute_force() const {
    std::optional<Score> best;
    for (auto size = static_cast<int>(events_.size()); !best; --size) {
      for (unsigned subset = 0; subset < 1U << events_.size(); ++subset) {
        if (std::popcount(subset) == size) try_orders(subset, best);
      }
    }
    return *best;
  }

 private:
  void try_orders(unsigned subset, std::optional<Score>& best) const {
    Ids order;
    for (std::size_t id = 0; id < events_.size(); ++id) {
      if (((subset >> id) & 1U) != 0) order.push_back(id);
    }
    do {
      if (const std::optional<Score> found = score(order); found && (!best || *found < *best)) best = found;
    } while (std::ranges::next_permutation(order).found);
  }

  std::string any_type() { return {static_cast<char>('A' + random_.below(types_))}; }
  Names any_steps() {
    Names steps(random_.chance(0.03) ? 1 : 2 + static_cast<std::size_t>(random_.below(3)));
    std::ranges::generate(steps, [this] { return any_type(); });
    return steps;
  }
  static std::string text_of(const Names& steps) {
    return std::accumulate(steps.begin() + 1, steps.end(), steps[0],
                           [](const auto& text, const auto& step) { return text + "->" + step; });
  }
  static void add_once(Names& texts, const std::string& text) {
    if (std::ranges::count(texts, text) == 0) texts.push_back(text);
  }

  Random random_;
  std::uint64_t types_;
  Names events_;
  std::vector<Names> hidden_;
  std::vector<std::pair<Names, int>> kept_;  // With what each adds if it occurs.
  std::vector<std::pair<std::string, std::string>> never_;
};

TEST(Reorder, IsOptimalOnWindowsThatBruteForceCanSearch) {
  int moved = 0;
  int suppressed = 0;
  int spoilt = 0;
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    const std::size_t events = seed % 250 == 0 ? 9 : seed % 25 == 0 ? 8 : 4 + static_cast<std::size_t>(seed % 4);
    const Puzzle puzzle(seed, events, 2 + seed / 4 % 4, 5);
    const Harness shield = puzzle.solved();
    const Puzzle::Score best = puzzle.best_by_brute_force();
    ASSERT_EQ(puzzle.score(ids_of(shield)), best) << "seed " << seed;
    ASSERT_THAT(texts_of(shield, "utility", "report"), ElementsAre(std::to_string(-std::get<1>(best))));
    ASSERT_THAT(texts_of(shield, "optimal", "report"), ElementsAre("true"));
    moved += std::get<2>(best) > 0 ? 1 : 0;
    suppressed += std::get<0>(best) > 0 ? 1 : 0;
    spoilt += texts_of(shield, "lost", "report") != Names{"0"} ? 1 : 0;
  }
  EXPECT_GT(std::min({moved, suppressed, spoilt}), 150) << moved << " " << suppressed << " " << spoilt;
}

TEST(Reorder, NeverLeaksOrLosesARowHoweverFewStepsItHas) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const std::size_t events = seed % 30 == 0 ? 1000 : 11 + static_cast<std::size_t>(seed % 150);
    const Puzzle puzzle(seed, events, 3 + seed % 17, seed % 7 == 0 ? 60 : 4);
    Settings with = {{"steps", seed % 2 == 0 ? "1000" : "200000"}};
    if (seed % 3 == 0) with.insert({{"speculate", seed % 4 < 2 ? "single" : "repeated"}, {"threshold", "0"}});
    const Harness shield = puzzle.solved(with);
    Puzzle::Ids ids = ids_of(shield);
    ASSERT_TRUE(puzzle.score(ids)) << "seed " << seed;
    std::ranges::copy(ids_of(shield, "suppressed"), std::back_inserter(ids));
    std::ranges::sort(ids);
    Puzzle::Ids all(events);
    std::iota(all.begin(), all.end(), 0U);
    ASSERT_EQ(ids, all) << "seed " << seed;
    ASSERT_TRUE(std::ranges::is_sorted(shield.column("timestamp")));
  }
}

}  // namespace
}  // namespace bennu::test

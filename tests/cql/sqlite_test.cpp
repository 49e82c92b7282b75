#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>

#include "operators/relation/changes.hpp"
#include "processes/cql/from_boxes.hpp"
#include "processes/load.hpp"
#include "random_query.hpp"
#include "rig.hpp"
#include "tests/support/files.hpp"

namespace bennu::test {
namespace {

constexpr std::int64_t kSecond = 1'000'000;
// The rows lie on both sides of 1970, and every window has emptied by the last instant.
constexpr std::int64_t kFirstSecond = -4;
constexpr std::int64_t kLastRowSecond = 9;
constexpr std::int64_t kLastSecond = 20;

constexpr const char* kDefinitions =
    "CREATE STREAM n (id int, a int, x double, tag text) NETWORK [1 (2), 3 (4, 5)] SAMPLING 1 SECOND FROM FILE "
    "'n.csv';\n"
    "CREATE STREAM s (id int, a int, x double, tag text) FROM FILE 's.csv';\n"
    "CREATE TABLE t (id int, a int, x double, tag text) FROM FILE 't.csv';\n";

// The same rows as files and in a database, which says what each query must give.
class Oracle {
 public:
  explicit Oracle(Random& random) {
    for (const std::string name : {"n", "s", "t"}) {
      database_.exec("CREATE TABLE " + name + " (ts INTEGER, seq INTEGER, id INTEGER, a INTEGER, x REAL, tag TEXT)");
      std::string file = name == "t" ? "id,a,x,tag\n" : "timestamp,id,a,x,tag\n";
      std::int64_t second = kFirstSecond;
      for (int row = 0; row < (name == "t" ? 7 : 30) && second <= kLastRowSecond; ++row) {
        const auto mostly = [&](const std::string& value) { return random.chance(0.85) ? value : ""; };
        const Names cells = {std::to_string(1 + random.below(5)),
                             mostly(std::to_string(static_cast<int>(random.below(8)) - 2)),
                             mostly(to_text((static_cast<double>(random.below(32)) - 8) / 4)),
                             mostly(Names{"red", "green", "blue"}[static_cast<std::size_t>(random.below(3))])};
        file += fmt::format("{}{}\n", name == "t" ? "" : format_timestamp(Timestamp(second * 1s)) + ',',
                            fmt::join(cells, ","));
        database_.exec(fmt::format("INSERT INTO {} VALUES ({}, {}, nullif('{}', ''))", name, second * kSecond, row,
                                   fmt::join(cells, "', ''), nullif('")));
        if (random.chance(0.4)) second += random.chance(0.85) ? 1 : 4;
      }
      folder.write(name + ".csv", file);
    }
  }

  Rows rows_of(const RandomQuery& query) {
    Rows rows;
    for (const RandomSelect& select : query.selects) add_rows(select, rows);
    std::ranges::sort(rows, relation::RowLess());
    if (query.drops_repeats)
      rows.erase(std::unique(rows.begin(), rows.end(), std::not_fn(relation::RowLess())), rows.end());
    return rows;
  }

  TempFolder folder;

 private:
  static Rows answer(SQLite::Statement& statement, std::int64_t instant) {
    statement.reset();
    statement.bind(":at", instant);
    Rows rows;
    while (statement.executeStep()) {
      std::vector<Value>& row = rows.emplace_back();
      for (int index = 0; index < statement.getColumnCount(); ++index) {
        const SQLite::Column cell = statement.getColumn(index);
        Value& value = row.emplace_back();
        if (cell.isInteger()) value = static_cast<std::int64_t>(cell.getInt64());
        if (cell.isFloat()) value = cell.getDouble();
      }
    }
    std::ranges::sort(rows, relation::RowLess());
    return rows;
  }

  // Each with the time of its rows. Whatever changes does so at a whole second or, after [NOW], a microsecond later.
  static std::vector<std::pair<std::int64_t, std::int64_t>> instants_of(const RandomSelect& select) {
    std::vector<std::pair<std::int64_t, std::int64_t>> instants;
    for (std::int64_t second = kFirstSecond - select.range; second <= kLastSecond; ++second) {
      const std::int64_t time = second * kSecond;
      if (select.slide == 0) instants.insert(instants.end(), {{time, time}, {time + 1, time + 1}});
      if (select.slide > 0 && second % select.slide == 0)
        instants.emplace_back(time + (select.range * kSecond) - 1, time);
    }
    return instants;
  }

  void add_rows(const RandomSelect& select, Rows& rows) {
    SQLite::Statement relation(database_, select.relation);
    SQLite::Statement arrivals(database_, select.arrivals);
    Rows before;
    for (const auto& [instant, time] : instants_of(select)) {
      const Rows now = answer(relation, instant);
      Rows out;
      if (select.emit == 'I') std::ranges::set_difference(now, before, std::back_inserter(out), relation::RowLess());
      if (select.emit == 'D') std::ranges::set_difference(before, now, std::back_inserter(out), relation::RowLess());
      if (select.emit == 'R' && (select.slide > 0 || !answer(arrivals, instant).empty())) out = now;
      for (std::vector<Value>& row : out) {
        row.emplace(row.begin(), Timestamp(Duration(time)));
        rows.push_back(std::move(row));
      }
      before = now;
    }
  }

  SQLite::Database database_{":memory:", SQLite::OPEN_READWRITE};
};

class RandomQueries : public testing::TestWithParam<std::uint64_t> {};

// 250 for each seed.
TEST_P(RandomQueries, AgreeWithSqliteUnderEveryPlan) {
  Random random(GetParam());
  std::optional<Oracle> oracle;
  std::size_t with_rows = 0;
  std::size_t plans = 0;
  std::size_t with_leaders = 0;
  for (int number = 0; number < 250; ++number) {
    if (number % 10 == 0) oracle.emplace(random);
    const RandomQuery query = random_query(random);
    SCOPED_TRACE(query.cql);
    const Rows expected = oracle->rows_of(query);
    with_rows += expected.empty() ? 0U : 1U;
    const auto compiled =
        planned(kDefinitions + query.cql, oracle->folder.path(), {{"n", oracle->folder.path("n.csv")}});
    std::string process;
    for (const planner::PlannedQuery::Plan& plan : every_plan(*compiled)) {
      process = process_of(*compiled, plan);
      const Collected found = run_process(process);
      ASSERT_EQ(difference(found.rows, expected), "") << process;
      ASSERT_EQ(found.strays, 0U) << process;
      ++plans;
      with_leaders +=
          std::ranges::any_of(plan, [](const planner::Allocation& one) { return one.split.uses_leaders; }) ? 1U : 0U;
    }
    if (number % 5 != 0) continue;
    const std::string script =
        cql::script_of(load_process_text(process, "query", {}, query_types(), Paths::kHere).plan, query_types());
    ASSERT_EQ(difference(run_query(script, "").rows, expected), "") << "as a query again:\n" << script;
  }
  fmt::print("250 queries, {} of them with rows, under {} plans, {} of them with leaders\n", with_rows, plans,
             with_leaders);
  EXPECT_GT(with_rows, 170U);
  EXPECT_GT(with_leaders, 30U);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomQueries, testing::Values(1, 2, 3, 4));

}  // namespace
}  // namespace bennu::test

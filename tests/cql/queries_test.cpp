#include <fmt/format.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <sstream>

#include "base/text.hpp"
#include "processes/cql/from_boxes.hpp"
#include "processes/load.hpp"
#include "rig.hpp"
#include "tests/support/files.hpp"

// Plays the files in queries/. Each has blocks with an empty line between them, and comments that start with #:
//
//   file NAME     its lines. A query knows it as if by --from, under its name without the ending
//   define        statements that stand before each query from here on
//   query         CQL, ----, and the result as CSV with seconds for times; it holds under every plan
//   error         CQL, ----, and a part of the message
//   boxes         the operators of a process, ----, and their query, which must give the same rows
namespace bennu::test {
namespace {

struct Block {
  int line = 0;
  std::string head;
  std::string text;
  Names expected;
};

std::vector<Block> blocks_in(const std::string& content) {
  std::vector<Block> blocks;
  std::istringstream lines(content);
  enum class Part : std::uint8_t { kNone, kText, kExpected } part = Part::kNone;
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (line.empty()) {
      part = Part::kNone;
    } else if (part == Part::kNone && !line.starts_with('#')) {
      blocks.push_back({number, line});
      part = Part::kText;
    } else if (part == Part::kExpected) {
      blocks.back().expected.push_back(line);
    } else if (part == Part::kText && line == "----") {
      part = Part::kExpected;
    } else if (part == Part::kText) {
      blocks.back().text += line + '\n';
    }
  }
  return blocks;
}

class Queries : public testing::TestWithParam<std::string> {
 protected:
  void play(const Block& block) {
    if (block.head.starts_with("file ")) {
      const std::string name = block.head.substr(block.head.find(' ') + 1);
      files_[name.substr(0, name.find('.'))] = folder_.write(name, block.text);
    } else if (block.head == "define") {
      definitions_ += block.text;
    } else if (block.head == "query") {
      check_query(block);
    } else if (block.head == "boxes") {
      check_boxes(block);
    } else {
      ASSERT_EQ(block.head, "error");
      EXPECT_THAT([&] { planned(definitions_ + block.text, folder_.path(), files_); },
                  testing::ThrowsMessage<UsageError>(testing::HasSubstr(block.expected.at(0))));
    }
  }

 private:
  void check_query(const Block& block) {
    const auto query = planned(definitions_ + block.text, folder_.path(), files_);
    const Collected first = run_process(process_of(*query, every_plan(*query).front()));
    EXPECT_THAT(first.lines(), testing::UnorderedElementsAreArray(block.expected));
    const auto time =
        static_cast<std::size_t>(std::ranges::find(first.columns, kTimestampColumn) - first.columns.begin());
    EXPECT_TRUE(
        std::ranges::is_sorted(first.rows, {}, [&](const auto& row) { return std::get<Timestamp>(row[time]); }));
    for (const planner::PlannedQuery::Plan& plan : every_plan(*query)) {
      EXPECT_EQ(difference(run_process(process_of(*query, plan)).rows, first.rows), "") << query->summary(plan);
    }
  }

  void check_boxes(const Block& block) {
    const std::string text = "bennu: 1\noperators:\n" + block.text;
    const LoadedProcess loaded = load_process_text(text, folder_.path("p.yaml"), {}, query_types(), Paths::kHere);
    ASSERT_TRUE(loaded.errors.empty()) << loaded.errors.front().text();
    std::string script;
    try {
      script = cql::script_of(loaded.plan, query_types());
    } catch (const UsageError& error) {
      EXPECT_EQ(Names{error.what()}, block.expected);
      return;
    }
    std::string shown;
    for (std::string_view rest = script; !rest.empty();) {
      const std::size_t skipped =
          rest.starts_with(folder_.path()) ? folder_.path().size() : (rest.starts_with("\n\n") ? 1 : 0);
      if (skipped == 0) shown += rest.front();
      rest.remove_prefix(std::max<std::size_t>(1, skipped));
    }
    EXPECT_EQ(shown, fmt::format("{}\n", fmt::join(block.expected, "\n")));
    const std::filesystem::path before = std::filesystem::current_path();
    std::filesystem::current_path(folder_.path());
    const Collected of_boxes = run_process(text);
    std::filesystem::current_path(before);
    EXPECT_FALSE(of_boxes.rows.empty());
    EXPECT_THAT(run_query(script, "").lines(), testing::UnorderedElementsAreArray(of_boxes.lines()));
  }

  TempFolder folder_;
  Files files_;
  std::string definitions_;
};

TEST_P(Queries, GiveWhatTheirFileSays) {
  const std::vector<Block> blocks = blocks_in(read_file(source_path("tests/cql/queries/" + GetParam() + ".test")));
  EXPECT_FALSE(blocks.empty());
  for (const Block& block : blocks) {
    SCOPED_TRACE(fmt::format("{}.test:{}\n{}", GetParam(), block.line, block.text));
    EXPECT_NO_THROW(play(block));
  }
}

Names file_names() {
  Names names;
  for (const auto& file : std::filesystem::directory_iterator(source_path("tests/cql/queries")))
    names.push_back(file.path().stem());
  return names;
}

INSTANTIATE_TEST_SUITE_P(Files, Queries, testing::ValuesIn(file_names()), [](const auto& info) { return info.param; });

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  for (; times > 0; --times) all += text;
  return all;
}

TEST(QueryLimits, RefuseDeepNestingAtOnce) {
  const std::string start = "CREATE STREAM s FROM OPERATOR 'generate' (count => 1);";
  const auto nested = [&](std::size_t depth) {
    return start + repeated("SELECT * FROM (", depth) + "SELECT i FROM s" + repeated(")", depth);
  };
  const auto refusal = [](const char* part) { return testing::ThrowsMessage<UsageError>(testing::HasSubstr(part)); };
  EXPECT_EQ(run_query(nested(cql::kMostQueryNesting), "").rows.size(), 1U);
  EXPECT_THAT([&] { planned(nested(cql::kMostQueryNesting + 1), ""); }, refusal("nested more than 32"));
  EXPECT_THAT([&] { planned(repeated("(", 500'000), ""); }, refusal("nested more than 32"));
  EXPECT_THAT([&] { planned("SELECT " + repeated("(", 500'000), ""); }, refusal("nested more than 64"));
  EXPECT_THAT([&] { planned(repeated(" ", 2'000'000), ""); }, refusal("longer than 1MiB"));
  // Each view is twice as large as the one before.
  std::string views = start + "CREATE STREAM v0 AS SELECT * FROM s;";
  for (int view = 1; view < 30; ++view)
    views += fmt::format("CREATE STREAM v{0} AS SELECT * FROM v{1} UNION ALL SELECT * FROM v{1};", view, view - 1);
  EXPECT_THAT([&] { planned(views, ""); }, refusal("more than 500 steps"));
}

}  // namespace
}  // namespace bennu::test

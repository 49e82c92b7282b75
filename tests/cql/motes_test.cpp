#include <fmt/format.h>
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <sstream>

#include "base/random.hpp"
#include "processes/planner/mote_image.hpp"
#include "rig.hpp"
#include "tests/support/files.hpp"

namespace bennu::test {
namespace {

using planner::PlannedQuery;

constexpr const char* kStrictly = "-std=c89 -pedantic -Wall -Wextra -Werror";

constexpr auto kQueries = std::to_array<const char*>({
    "SELECT * FROM net",
    "SELECT temp * 1.8 + 32 AS f, timestamp, hum / n AS ratio, -abs(temp - 20) / 1e30 AS tiny, coalesce(n, 2.5) * 1e30 "
    "AS large FROM net "
    "WHERE (temp > 20 or n in (1, -3) or open) and not hum between 40 and 42 and id % 3 <> 0",
    "SELECT id, case when n is null then 0 when open is false then n % 4 else temp end AS c, temp < hum AS colder FROM "
    "net WHERE n + 1 > 0 AND temp >= 19",
    "SELECT count(*), count(hum), avg(temp), min(n), max(temp), sum(n), max(open) FROM net [RANGE 10 MINUTES SLIDE 4 "
    "MINUTES] WHERE temp < 21",
    "SELECT n, open, count(*), sum(hum) FROM net [RANGE 5 MINUTES SLIDE 5 MINUTES] GROUP BY n, open",
    "SELECT id, temp, expected, degree FROM net [burst-detection(of => temp, wlen => 20, threshold => 'Holt Winters', "
    "sigmas => 3)]",
    "SELECT id, temp, members, centre_x FROM net [burst-detection(of => temp, learn_bursts => false)] "
    "[anomaly-region(t => 0.6)]",
    "SELECT id, members FROM (SELECT id FROM net WHERE hum > 44) [anomaly-region(every => 1 MINUTE)]",
});

class Motes : public testing::Test {
 protected:
  // 16 motes on a grid, with two leaders.
  Motes() {
    for (int id = 1; id <= 16; ++id)
      definitions += fmt::format("ADD SENSOR {} LOCALIZATION [{}, {}];\n", id, (id - 1) % 4, (id - 1) / 4);
    definitions +=
        "CREATE STREAM net (temp double, hum double, n int, open bool) NETWORK [6, 11] SAMPLING 30 SECONDS;\n";
    Random random(7);
    const auto mostly = [&](const std::string& value) { return random.chance(0.93) ? value : ""; };
    std::string samples;
    std::string recording = "timestamp;id;temp;hum;n;open\n";
    for (int epoch = 0; epoch < 90; ++epoch) {
      for (int id = 1; id <= 16; ++id) {
        const double temp =
            20 + std::sin(epoch / 3.0) + random.fraction() + (epoch > 55 && random.chance(0.25) ? 30 : 0);
        const Names cells = {mostly(to_text(temp)), mostly(to_text(38 + (10 * random.fraction()))),
                             mostly(std::to_string(static_cast<int>(random.below(12)) - 5))};
        const std::string start = fmt::format("{};{};{};", 1'700'000'010 + (30 * epoch), id, fmt::join(cells, ";"));
        const bool is_open = random.chance(0.3);
        samples += fmt::format("{}{:d}\n", start, is_open);
        recording += fmt::format("{}{}\n", start, is_open);
      }
    }
    folder.write("samples", samples);
    folder.write("net.csv", recording);
  }

  // Returns its standard output.
  std::string shell(const std::string& command) const {
    const std::string line = fmt::format("cd '{}' && ({}) >out 2>err", folder.path(), command);
    const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
    if (status != 0) throw Error(command + '\n' + read_file(folder.path("err")));
    return read_file(folder.path("out"));
  }

  // Leaves a file for each port.
  void run_on_host(const std::vector<planner::ImagePart>& parts) const {
    folder.write("image.c", planner::mote_image(parts, 1));
    const std::string sent =
        shell(fmt::format("{} {} -ffp-contract=off -I. -DIMAGE='\"image.c\"' '{}' -o host && ./host <samples", BENNU_CC,
                          kStrictly, source_path("tests/cql/motes_host.c")));
    std::map<std::string, std::string> by_port;
    std::istringstream lines(sent);
    for (std::string port, text; lines >> port >> text;) by_port[port] += text + '\n';
    for (const planner::ImagePart& part : parts) {
      for (const planner::Port kind : {planner::Port::kRows, planner::Port::kProbes}) {
        const std::string port = std::to_string(address_of(*part.fragment, part.allocation.current(), kind).port);
        folder.write(port, by_port[port]);
      }
    }
  }

  // The process reads those files in place of its ports.
  Collected run_centre(const PlannedQuery& query, const PlannedQuery::Plan& plan) const {
    std::string process = process_of(query, plan);
    for (const auto& [live, recorded] :
         NamedTexts{{"type: udp.read", "type: file.read"},
                    {"listen: \"127.0.0.1:", "header: false\n      path: \"" + folder.path()}}) {
      for (std::size_t at = process.find(live); at != std::string::npos; at = process.find(live))
        process.replace(at, live.size(), recorded);
    }
    return run_process(process);
  }

  TempFolder folder;
  std::string definitions;
};

TEST_F(Motes, GiveTheRowsOfTheOperatorsUnderEveryPlan) {
  std::size_t with_leaders = 0;
  for (const std::string text : kQueries) {
    SCOPED_TRACE(text);
    const Collected expected = run_query(definitions + text, "", {{"net", folder.path("net.csv")}});
    EXPECT_GT(expected.rows.size(), 10U);
    const auto query = planned(definitions + text, "");
    const planner::Fragment& fragment = query->fragments().front();
    // All plans run side by side in one image, as several queries would.
    std::vector<PlannedQuery::Plan> plans = every_plan(*query);
    std::vector<planner::ImagePart> parts;
    for (PlannedQuery::Plan& plan : plans) {
      plan.front().inlets.front().slot = static_cast<std::uint32_t>(parts.size());
      parts.push_back({&fragment, plan.front()});
      with_leaders += plan.front().split.uses_leaders ? 1U : 0U;
    }
    // Only the sum of two integers is beyond a mote.
    EXPECT_EQ(plans.back().front().split.on_sensors == fragment.chain.size(), text.find("n + 1") == std::string::npos);
    run_on_host(parts);
    for (const PlannedQuery::Plan& plan : plans) {
      const Collected found = run_centre(*query, plan);
      EXPECT_EQ(found.columns, expected.columns) << query->summary(plan);
      EXPECT_EQ(found.strays, 0U) << query->summary(plan);
      EXPECT_EQ(difference(found.rows, expected.rows), "") << query->summary(plan);
      // But for sums, whose order differs, not one bit does.
      EXPECT_TRUE(text.find("RANGE") != std::string::npos ||
                  testing::Matches(testing::UnorderedElementsAreArray(expected.lines()))(found.lines()))
          << query->summary(plan);
    }
  }
  EXPECT_EQ(with_leaders, 4U);
}

TEST_F(Motes, AnImageOfManyQueriesFitsAnAvr) {
  std::vector<std::unique_ptr<PlannedQuery>> queries;
  queries.push_back(planned(R"(
      ADD SENSORS FROM FILE 'grid.csv';
      CREATE STREAM net_stream (id int, temp double) NETWORK [23, 28, 73, 78] SAMPLING 30 SECONDS;
      SELECT timestamp, temp FROM net_stream [burst-detection(w => 1000, threshold => 'Holt')] [anomaly-region(t => 0.5)])",
                            source_path("processes/examples/queries")));
  for (const char* text : kQueries) queries.push_back(planned(definitions + text, ""));
  std::vector<planner::ImagePart> parts;
  for (const auto& query : queries) {
    parts.push_back({&query->fragments().front(), every_plan(*query).back().front()});
    if (parts.size() != 1 && parts.size() != queries.size()) continue;
    folder.write("image.c", planner::mote_image(parts, 1));
    std::istringstream sizes(
        shell(fmt::format("{0} -mmcu=atmega1284p -Os {1} -fstack-usage -c image.c && {0} -mmcu=atmega1284p -Os image.o "
                          "'{2}' -o image.elf && {3} image.elf | tail -1 | cut -f1-3 && cut -f2 image.su",
                          BENNU_AVR_GCC, kStrictly, source_path("tests/cql/motes_board.c"), BENNU_AVR_SIZE)));
    std::size_t code = 0;
    std::size_t data = 0;
    std::size_t zeroed = 0;
    std::size_t stack = 0;  // As if every function called the next.
    sizes >> code >> data >> zeroed;
    for (std::size_t frame = 0; sizes >> frame;) stack += frame;
    fmt::print("{} queries: {} bytes of flash, {} of RAM and at most {} of stack\n", parts.size(), code + data,
               data + zeroed, stack);
    EXPECT_GT(code, 1000U);
    EXPECT_LE(code + data, 48 * kKiB);
    EXPECT_LE(data + zeroed + stack, 10 * kKiB);
  }
  parts.insert(parts.end(), planner::kMostImageParts, parts.front());
  EXPECT_THAT([&] { planner::mote_image(parts, 1); },
              testing::ThrowsMessage<UsageError>(testing::HasSubstr("too many or too large")));
}

TEST_F(Motes, ASeasonThatDoesNotFitStaysAtTheCentre) {
  const auto query =
      planned(definitions + "SELECT temp FROM net [burst-detection(threshold => 'Holt Winters', season => 2880)]", "");
  EXPECT_EQ(query->summary(query->choose({}, planner::first_slots())), "all at the centre");
}

TEST_F(Motes, NamesStayTextInTheProgram) {
  const auto query = planned(
      R"(CREATE STREAM "*/ s" ("a"");@{}??/" double) NETWORK SAMPLING 1 SECOND; SELECT * FROM "*/ s" WHERE "a"");@{}??/" > 1)",
      "");
  folder.write("image.c", planner::mote_image(
                              {{&query->fragments().front(), query->choose({}, planner::first_slots()).front()}}, 1));
  EXPECT_THAT(shell(fmt::format("{} {} -c image.c && cat image.o", BENNU_CC, kStrictly)),
              testing::HasSubstr("a\");@{}?\?/"));
}

}  // namespace
}  // namespace bennu::test

#include "lab/scenario/scenario.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "lab/scenario/draft.hpp"
#include "operators/builtin/builtin.hpp"
#include "tests/support/files.hpp"

namespace bennu {
namespace {

class ScenarioFile : public testing::Test {
 protected:
  // What is added starts on line 3.
  Scenario load(const std::string& added, const Overrides& overrides = {}) const {
    std::filesystem::create_directory(folder_.path("sub"));
    folder_.write("sub/p.yaml", R"(
bennu: 1
params: {rows: 1, out: own.csv, host: null, tag: null}
operators:
  g: {type: generate, pin: "${host}", with: {count: "${rows}"}}
  w: {type: file.write, from: g, each: "${tag}", with: {path: "${out}"}})");
    return load_scenario(folder_.write("s.yaml", "bennu: 1\nprocess: sub/p.yaml\n" + added), overrides,
                         builtin_operators());
  }

  static std::string setting(const Scenario& scenario, OperatorIndex op, const std::string& key) {
    return std::get<std::string>(scenario.plan.operators[op].with.at(key));
  }
  const test::TempFolder& folder() const { return folder_; }
  std::string real_path(std::string_view name) const { return std::filesystem::weakly_canonical(folder_.path(name)); }

 private:
  test::TempFolder folder_;
};

TEST_F(ScenarioFile, HasNodesGroupsAndFaultsInOrder) {
  const Scenario scenario = load(R"(
params: {motes: 2, later: null}
nodes:
  pda: {tags: [wearable], x: 0}
  mote: {count: "${motes}", tags: mote}
  base:
faults:
  - {at: 5s, kill: [mote, core]}
  - {at: 1s, slow: pda, delay: 1s, lossy: mote2, loss: 0.5}
  - {at: "${later}", wipe: base}
duration: 30s)",
                                 {{"motes", {"3"}}});
  ASSERT_EQ(scenario.nodes.size(), 5U);
  EXPECT_EQ(scenario.nodes[0].attributes, (Attributes{{"x", "0"}}));
  EXPECT_EQ(scenario.nodes[3].tags, Names{"mote"});
  EXPECT_EQ(scenario.nodes[3].attributes, (Attributes{{"number", "3"}}));
  std::string faults;
  for (const Fault& fault : scenario.faults)
    faults += fmt::format("{} {} {}; ", fault.at / 1s, fault_name(fault.kind), fmt::join(fault.nodes, ","));
  ASSERT_EQ(faults, "1 slow pda; 1 lossy mote2; 5 kill mote1,mote2,mote3,core; ");
  EXPECT_EQ(scenario.faults[0].delay, 1s);
  EXPECT_EQ(scenario.faults[1].loss, 0.5);
  EXPECT_EQ(scenario.duration, 30s);
}

TEST_F(ScenarioFile, AGroupComesFromColumnsOrElseFromACountAndLooksUpAttributes) {
  folder().write("prices.csv", "day;gold;tin\r\n2024-03-01;1;2\r\n");
  folder().write("places.csv", "name,x\ntin,7\n1,8\n");
  const std::string added = R"(
params: {table: prices.csv}
nodes: {m: {columns: "${table}", count: 3, lookup: places.csv, x: 0}})";
  const Scenario recorded = load(added);
  ASSERT_EQ(recorded.nodes.size(), 2U);
  EXPECT_EQ(recorded.nodes[0].attributes, (Attributes{{"column", "gold"}, {"number", "1"}, {"x", "0"}}));
  EXPECT_EQ(recorded.nodes[1].attributes.at("x"), "7");
  const Scenario counted = load(added, {{"table", {"null"}}});
  ASSERT_EQ(counted.nodes.size(), 3U);
  EXPECT_EQ(counted.nodes[0].attributes.at("x"), "8");
  EXPECT_EQ(load("nodes: {m: {count: 1, lookup: 'pla*.csv', x: 0}}").nodes[0].attributes.at("x"), "8");
  EXPECT_EQ(load("nodes: {m: {count: 1, lookup: 'none*.csv', x: 0}}").nodes[0].attributes.at("x"), "0");
  folder().write("saved.csv", "Name,X\n1.0,8\n");
  EXPECT_EQ(load("nodes: {m: {count: 1, lookup: saved.csv, x: 0}}").nodes[0].attributes,
            (Attributes{{"Name", "1.0"}, {"X", "8"}, {"number", "1"}}));
}

TEST_F(ScenarioFile, WarnsOfALookupThatFindsNoNode) {
  const std::string nodes = "nodes: {m: {count: 2, lookup: places.csv}}";
  folder().write("places.csv", "number,room\n2,hall\n");
  EXPECT_TRUE(load(nodes).warnings.empty());
  folder().write("places.csv", "room,number\nhall,2\n");
  const Scenario scenario = load(nodes);
  ASSERT_EQ(scenario.warnings.size(), 1U);
  EXPECT_TRUE(scenario.warnings[0].cause.starts_with("no row of")) << scenario.warnings[0].text();
}

TEST_F(ScenarioFile, ParametersReachTheProcessWithTheirFolders) {
  const std::string nodes = "nodes: {a: {}}\n";
  EXPECT_EQ(setting(load(nodes), 1, "path"), real_path("sub/own.csv"));
  EXPECT_EQ(setting(load(nodes, {{"rows", {"9"}}}), 0, "count"), "9");
  const std::string added = nodes + "params: {out: its.csv, rows: null}";
  EXPECT_EQ(setting(load(added), 1, "path"), real_path("its.csv"));
  EXPECT_FALSE(load(added).plan.operators[0].with.contains("count"));
  EXPECT_EQ(setting(load(added, {{"out", {"mine.csv", "/caller"}}}), 1, "path"), "/caller/mine.csv");
  EXPECT_THROW(load(added, {{"nothing", {"1"}}}), UsageError);
}

TEST_F(ScenarioFile, MakesANodeForEachFileInTheOrderOfTheirNumbers) {
  for (const char* name : {"10.txt", "9.txt", "other.csv"}) folder().write(name, "");
  const Scenario scenario = load("nodes: {mote: {files: '*.txt'}}");
  ASSERT_EQ(scenario.nodes.size(), 2U);
  EXPECT_EQ(scenario.nodes[1].name, "mote2");
  EXPECT_EQ(scenario.nodes[1].attributes, (Attributes{{"file", real_path("10.txt")}, {"number", "2"}, {"stem", "10"}}));
}

TEST_F(ScenarioFile, MakesANodeForEachRowHoweverTheTableIsSaved) {
  for (const char* table : {"id,room\n7,a\n8,\"b c\"", "\xEF\xBB\xBFid;room\r\n7;a\r\n;\r\n8;b c\r\n",
                            "id  room\n\n 7 a\n8 \"b c\"\n", "id\troom\t\n7\ta\t\n8\tb c\t\n"}) {
    folder().write("motes.csv", table);
    const Scenario scenario = load("nodes: {mote: {table: motes.csv, room: none, floor: 2}}");
    ASSERT_EQ(scenario.nodes.size(), 2U) << table;
    EXPECT_EQ(scenario.nodes[1].attributes, (Attributes{{"floor", "2"}, {"id", "8"}, {"number", "2"}, {"room", "b c"}}))
        << table;
  }
}

TEST_F(ScenarioFile, EachNodesFileMustBeThere) {
  folder().write("reads.yaml", "bennu: 1\noperators: {r: {type: file.read, each: mote, with: {path: '${node.file}'}}}");
  folder().write("motes.csv", "File;Height\na.csv;21,5\n");
  const std::string path =
      folder().write("s.yaml", "bennu: 1\nprocess: reads.yaml\nnodes: {m: {table: motes.csv, tags: mote}}");
  EXPECT_THROW(load_scenario(path, {}, builtin_operators()), UsageError);
  folder().write("a.csv", "timestamp\n2024-01-01\n");
  EXPECT_EQ(load_scenario(path, {}, builtin_operators()).nodes.at(0).attributes.at("Height"), "21.5");
}

TEST_F(ScenarioFile, EachMistakeHasItsPlace) {
  folder().write("ragged.csv", "id,x\n1,2\n3\n");
  const std::string nodes = "nodes: {base: {}}\n";
  const std::vector<std::array<std::string, 3>> mistakes = {
      {"", "s.yaml: ", "no `nodes`"},
      {"nodes: {}", "s.yaml:3", "at least one"},
      {"nodes: [a, b]", "s.yaml:3", "takes a map"},
      {"nodes: {core: {}}", "s.yaml:3", "core services"},
      {"nodes: {../a: {}}", "s.yaml:3", "cannot be a name"},
      {"nodes:\n  m: {count: 2}\n  m2: {}", "s.yaml:5", R"(two nodes are named "m2")"},
      {"nodes: {m: {count: 1e9}}", "s.yaml:3", "0 to 200000"},
      {"nodes: {m: {count: 200000}, n: {}}", "s.yaml:3", "at most 200000"},
      {"nodes: {m: {count: 10000, a: " + std::string(10'000, 'x') + "}}", "s.yaml:3", "limit of 64MiB"},
      {"nodes: {m: {files: '*', table: t.csv}}", "s.yaml:3", "only one of"},
      {"nodes: {m: {files: '*.none'}}", "s.yaml:3", "no file matches"},
      {"nodes: {m: {table: ragged.csv}}", "ragged.csv:3", "1 field instead of 2"},
      {nodes + "fault: []", "s.yaml:4", R"(Did you mean "faults"?)"},
      {nodes + "faults: {at: 1s, kill: base}", "s.yaml:4", "takes a list"},
      {nodes + "faults:\n- {at: 1s, kil: base}", "s.yaml:5", R"(Did you mean "kill"?)"},
      {nodes + "faults:\n- {at: 1s, kill: bsae}", "s.yaml:5", R"(Did you mean "base"?)"},
      {nodes + "faults:\n- {kill: base}", "s.yaml:5", "no time"},
      {nodes + "faults:\n- {at: 1s}", "s.yaml:5", "does nothing"},
      {nodes + "faults:\n- {at: 1s, lossy: base, loss: 20}", "s.yaml:5", "0 to 1"},
      {nodes + "duration: 30", "s.yaml:4", "not a duration"},
      {nodes + "params: {rows: many}", "p.yaml:5", "not a whole number"},
      {nodes + "params: {host: bass}", "s.yaml:3", R"(Did you mean "base"?)"},
      {nodes + "params: {tag: mote}", "s.yaml:3", "no node has the tag"},
      {"nodes: {m: {count: 2, tags: mote}}\nparams: {tag: mote}", "s.yaml:3", "several of its instances would write"}};
  for (const auto& [added, place, says] : mistakes) {
    std::string error;
    try {
      load(added);
    } catch (const UsageError& thrown) {
      error = thrown.what();
    }
    EXPECT_TRUE(error.find(place) != std::string::npos && error.find(says) != std::string::npos)
        << added.substr(0, 200) << "\n"
        << error;
  }
}

std::string listed(const std::vector<ScenarioNode>& nodes) {
  std::string text;
  for (const ScenarioNode& node : nodes) text += fmt::format("{}[{}] ", node.name, fmt::join(node.tags, ","));
  return text;
}

TEST_F(ScenarioFile, TakesADraftInPlaceOfItsProcessAndGrowsToFitIt) {
  load("params: {rows: 5}\nnodes: {base: {}}");
  Draft draft{.text = R"(
bennu: 1
params: {rows: 2}
operators:
  g: {type: generate, pin: phone, with: {count: "${rows}"}}
  w: {type: print, from: g, needs: screen})",
              .path = folder().path("s.yaml")};
  const auto loaded = [&] { return load_draft_scenario(folder().path("s.yaml"), draft, builtin_operators()); };
  EXPECT_EQ(listed(loaded().nodes), "base[] phone[] device1[screen] ");
  EXPECT_EQ(setting(loaded(), 0, "count"), "5");
  draft.takes_params = false;
  EXPECT_EQ(setting(loaded(), 0, "count"), "2");
}

TEST(DefaultScenario, HasTheNamedNodesAndRoomToFail) {
  const auto nodes_for = [](const std::string& operators) {
    return listed(default_scenario({"bennu: 1\noperators: {" + operators + "}", "p.yaml"}, builtin_operators()).nodes);
  };
  EXPECT_EQ(nodes_for("g: {type: generate}"), "device1[] device2[] device3[] ");
  EXPECT_EQ(
      nodes_for("g: {type: generate, pin: a}, f: {type: filter, from: g, prefer: b, needs: x, with: {where: i=1}}"),
      "a[] b[x] device1[x] ");
  EXPECT_EQ(nodes_for("g: {type: generate, each: mote}"), "mote1[mote] mote2[mote] mote3[mote] device1[] ");
  EXPECT_THROW(nodes_for("g: {type: generate, pin: core}"), UsageError);
}

}  // namespace
}  // namespace bennu

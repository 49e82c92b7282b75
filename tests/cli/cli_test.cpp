#include <gtest/gtest.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>
#include <csignal>
#include <filesystem>

#include "tests/site/site.hpp"
#include "tests/support/files.hpp"

namespace bennu::test {
namespace {

constexpr std::string_view kCounter = R"(bennu: 1
name: counter
params: {count: 3, rate: null}
operators:
  numbers: {type: generate, with: {count: "${count}", rate: "${rate}"}}
  show: {type: print, from: numbers, with: {format: csv}}
)";

bool has(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

class Cli : public testing::Test {
 protected:
  Cli() {
    folder_.write("p.yaml", kCounter);
    folder_.write("s.yaml", "bennu: 1\nprocess: p.yaml\nnodes: {a: {}, b: {}}\n");
  }

  const ScratchFolder& folder() const { return folder_; }
  Ended call(const Names& arguments) const { return Invocation(folder_, arguments).finish(); }

  // In the script, "$0" is the program.
  Ended shell(const std::string& script) const {
    const ScratchFolder logs;
    const int status =
        Child({"/bin/sh", {"-c", script, bennu_program()}, folder_.path(), logs.path("out"), logs.path("err")}).wait();
    return {status, read_file(logs.path("out")), read_file(logs.path("err"))};
  }

 private:
  ScratchFolder folder_;
};

TEST_F(Cli, AWrongCallIsStatusTwoWithItsCauseAndNoResult) {
  folder().write("bad.yaml", "bennu: 1\noperators:\n  a: {type: generat}\n  b: {type: print, from: c}\n");
  const std::vector<std::pair<Names, std::string>> calls = {
      {{"rnu"}, R"(Did you mean "run"?)"},
      {{"run"}, "FILE is required"},
      {{"run", "p.yaml", "more.yaml"}, "one argument too many"},
      {{"run", "p.yaml", "--stat", "x"}, R"(Did you mean "--state"?)"},
      {{"run", "p.yaml", "--state", "--verbose"}, "--state needs a value"},
      {{"run", "p.yaml", "--state", ""}, "--state needs a value"},
      {{"run", "p.yaml", "--set", "count"}, "not KEY=VALUE"},
      {{"run", "p.yaml", "--set", "cuont=1"}, R"(Did you mean "count"?)"},
      {{"run", "p.yaml", "--set", "count=\x1b[2J"}, R"(p.yaml:5: operator "numbers", count: "\x1b[2J")"},
      {{"run", "absent.yaml"}, "absent.yaml: the file cannot be read"},
      {{"run", "s.yaml"}, "this is a scenario"},
      {{"check", "bad.yaml"}, "bad.yaml:3: "},
      {{"deploy", "bad.yaml"}, "bad.yaml:4: "},
      {{"operators", "fliter"}, R"(Did you mean "filter"?)"},
      {{"simulate", "p.yaml"}, "this is a process"},
      {{"simulate", "s.yaml", "--seeds", "5..1"}, "is empty"},
      {{"simulate", "s.yaml", "--seed", "1", "--seeds", "1..2"}, "together"},
      {{"simulate", "s.yaml", "--seed", "one"}, "not a seed"},
      {{"core"}, "--state is required"},
      {{"core", "--state", "c", "--listen", "127.0.0.1"}, "--listen: "},
      {{"layer", "--state", "l", "--name", "a b"}, "cannot be a name"},
      {{"status", "--core", "127.0.0.1:99999"}, "--core: "},
      {{"wait", "counter", "--timeout", "5"}, "not a duration"},
      {{"move", "counter", "a"}, "not NAME.OPERATOR"},
      {{"tail", "counter.numbers", "--format", "xml"}, "--format: "}};
  for (const auto& [arguments, says] : calls) {
    const Ended ended = call(arguments);
    EXPECT_TRUE(ended.status == 2 && ended.out.empty() && has(ended.err, says)) << says << "\n"
                                                                                << ended.status << " " << ended.err;
  }
  EXPECT_EQ(shell("\"$0\"").status, 2);
}

TEST_F(Cli, HelpAndVersionAreResults) {
  for (const Names& arguments : std::vector<Names>{{"--help"}, {"--version"}, {"layer", "--help"}}) {
    const Ended ended = call(arguments);
    EXPECT_TRUE(ended.status == 0 && has(ended.out, "bennu ") && ended.err.empty()) << arguments.front();
  }
}

TEST_F(Cli, TheOperatorsPageIsCurrent) {
  EXPECT_TRUE(call({"operators", "--markdown"}).out == read_file(source_path("docs/operators.md")))
      << "Write it anew: bennu operators --markdown > docs/operators.md";
}

TEST_F(Cli, EveryExampleIsValid) {
  int checked = 0;
  for (const auto& file : std::filesystem::directory_iterator(source_path("processes/examples"))) {
    if (file.path().extension() != ".yaml") continue;
    if (file.path().stem() == "health-camera") continue;  // It needs a plug-in, whose tests run it.
    const Ended ended = call({"check", file.path()});
    EXPECT_TRUE(ended.status == 0 && ended.err.empty()) << file.path() << ": " << ended.err;
    ++checked;
  }
  EXPECT_GE(checked, 4);
}

TEST_F(Cli, RunWritesOnlyRows) {
  const Ended ended = call({"run", "--set", "count=2", "p.yaml"});
  EXPECT_EQ(ended.status, 0);
  EXPECT_EQ(ended.out, "timestamp,i\n1970-01-01T00:00:00Z,0\n1970-01-01T00:00:00.001Z,1\n");
  EXPECT_EQ(ended.err, "");
}

TEST_F(Cli, APathInSetIsTheCallers) {
  const std::string example = source_path("processes/examples/overheating.yaml");
  EXPECT_TRUE(has(call({"run", example}).out, "oven"));
  folder().write("readings.csv", "timestamp,sensor,temp\n2024-01-01,kiln,900\n");
  EXPECT_TRUE(has(call({"run", example, "--set", "readings=readings.csv"}).out, "kiln"));
  EXPECT_EQ(call({"run", example, "--set", "readings=absent.csv"}).status, 2);
}

TEST_F(Cli, RunWarnsOfRejectedRows) {
  folder().write("p.yaml", std::string(kCounter) +
                               "  big: {type: map, from: numbers, with: {set: {x: i * 9223372036854775807}}}\n");
  const Ended ended = call({"run", "p.yaml"});
  EXPECT_EQ(ended.status, 0);
  EXPECT_TRUE(has(ended.err, "big: 1 rejected row.")) << ended.err;
}

TEST_F(Cli, RunRefusesOneFileForTwoNodes) {
  folder().write("p.yaml", std::string(kCounter) +
                               "  a: {type: file.write, from: numbers, pin: a, with: {path: o.csv}}\n" +
                               "  b: {type: file.write, from: numbers, pin: b, with: {path: o.csv}}\n");
  EXPECT_EQ(call({"check", "p.yaml"}).status, 0);
  EXPECT_EQ(call({"run", "p.yaml"}).status, 2);
}

TEST_F(Cli, AFinishedRunIsNotRepeatedAndAnEditedOneIsRefused) {
  EXPECT_NE(call({"run", "p.yaml", "--state", "state"}).out, "");
  const Ended again = call({"run", "p.yaml", "--state", "state"});
  EXPECT_TRUE(again.status == 0 && again.out.empty() && has(again.err, "already finished")) << again.err;
  EXPECT_EQ(call({"run", "p.yaml", "--state", "state", "--set", "count=4"}).status, 2);
}

TEST_F(Cli, AClosedPipeEndsARunQuietlyAndAFullDiskLoudly) {
  const Ended piped = shell("\"$0\" run p.yaml --set count=10000000 | head -n 1");
  EXPECT_EQ(piped.out, "timestamp,i\n");
  EXPECT_EQ(piped.err, "");
  for (const std::string command : {"run p.yaml", "operators"}) {
    const Ended full = shell("\"$0\" " + command + " > /dev/full");
    EXPECT_TRUE(full.status == 1 && has(full.err, "cannot write to standard output")) << command << ": " << full.err;
  }
}

TEST_F(Cli, CtrlCInterruptsRunsAndSimulations) {
  for (const Names& start :
       std::vector<Names>{{"run", "p.yaml"}, {"run", "p.yaml", "--state", "state"}, {"simulate", "s.yaml"}}) {
    Names arguments = start;
    arguments.insert(arguments.end(), {"--set", "count=null", "--set", "rate=100"});
    Invocation running(folder(), arguments);
    eventually("it prints", [&] { return !running.out().empty(); });
    running.child().signal(SIGINT);
    EXPECT_EQ(running.finish().status, 130) << start.back();
  }
}

TEST_F(Cli, SimulateReportsAsJson) {
  const Ended ended = call({"simulate", "s.yaml", "--seeds", "1..3", "--json", "--set", "count=7"});
  ASSERT_EQ(ended.status, 0) << ended.err;
  const boost::json::value report = boost::json::parse(ended.out);
  EXPECT_EQ(report.at("verdict"), "passed");
  EXPECT_EQ(report.at("seeds"), 3);
  EXPECT_EQ(report.at("gaps").at(0).at("rows"), 21);
  std::int64_t bytes = 0;
  for (const auto& kind : report.at("bytes_by_kind").as_object()) bytes += kind.value().as_int64();
  EXPECT_EQ(report.at("bytes_sent"), bytes);
  EXPECT_EQ(call({"simulate", "s.yaml"}).out, call({"run", "p.yaml"}).out);
}

TEST_F(Cli, ALargeGroupTakesOneLineOfTheTable) {
  folder().write("p.yaml",
                 "bennu: 1\noperators:\n  numbers: {type: generate, each: mote, with: {count: 3}}\n"
                 "  show: {type: print, from: numbers}\n");
  folder().write("s.yaml", "bennu: 1\nprocess: p.yaml\nparams: {n: 17}\nnodes: {m: {count: '${n}', tags: [mote]}}\n");
  const std::string many = call({"simulate", "s.yaml"}).err;
  EXPECT_TRUE(has(many, "numbers[*]  finished  17 instances  (pinned)  0        51 ")) << many;
  EXPECT_FALSE(has(many, "  numbers[0]"));
  EXPECT_TRUE(has(call({"simulate", "s.yaml", "--set", "n=16"}).err, "  numbers[15]"));
}

TEST_F(Cli, AFailedSeedPrintsTheCommandThatRepeatsIt) {
  folder().write("s.yaml",
                 "bennu: 1\nprocess: p.yaml\nparams: {note: x}\nnodes: {a: {}}\nfaults: [{at: 1s, wipe: a}]\n");
  const Ended failed = call({"simulate", "s.yaml", "--seeds", "4..4", "--set", "rate=1", "--set", "note=it's"});
  EXPECT_EQ(failed.status, 1);
  const std::string repeat = R"( simulate s.yaml --seed 4 --set rate=1 --set 'note=it'\''s')";
  ASSERT_TRUE(has(failed.err, "bennu" + repeat + "\n")) << failed.err;
  EXPECT_TRUE(shell("\"$0\"" + repeat).err.starts_with(failed.err));
}

TEST_F(Cli, ClientsFindTheCoreOrSayThatItIsSilent) {
  Site site({{.name = "a", .tags = {"x", "y"}}});
  const Ended silent = site.call({"status", "--timeout", "200ms"});
  EXPECT_TRUE(silent.status == 1 && has(silent.err, "does not answer")) << silent.err;

  site.join({"a"});
  EXPECT_EQ(site.call({"wait", "counter"}).status, 2);
  site.must({"deploy", folder().path("p.yaml")});
  site.must({"wait", "counter"});
  const Ended shown = shell("BENNU_CORE=" + site.cluster().address("core") + " \"$0\" status");
  EXPECT_TRUE(has(shown.out, "x,y") && has(shown.out, "counter: finished\n  OPERATOR")) << shown.out << shown.err;

  site.must({"deploy", folder().path("p.yaml"), "--set", "count=null", "--set", "rate=100"});
  EXPECT_EQ(site.call({"wait", "counter", "--timeout", "100ms"}).status, 1);
  int milliseconds = 150;
  site.await("tail has shown rows and ended well", [&] {
    milliseconds *= 2;
    const std::string timeout = std::to_string(milliseconds) + "ms";
    const Ended tailed = site.call({"tail", "counter.numbers", "--format", "csv", "--timeout", timeout});
    return tailed.status == 0 && tailed.out.starts_with("timestamp,i\n");
  });
  site.shut_down();
}

}  // namespace
}  // namespace bennu::test

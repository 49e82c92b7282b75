#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "base/units.hpp"
#include "tests/site/site.hpp"
#include "tests/support/files.hpp"

namespace bennu::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kSmoothed = R"(timestamp,i,smooth
1970-01-01T00:00:00Z,0,0
1970-01-01T00:00:00.001Z,1,0.5
1970-01-01T00:00:00.002Z,2,1.25
1970-01-01T00:00:00.003Z,3,2.125
)";

class Plugins : public testing::Test {
 protected:
  Ended call(const Names& arguments) const { return Invocation(folder, arguments).finish(); }

  Ended run(const std::string& program, const Names& arguments) const {
    const ScratchFolder logs;
    const int status = Child({program, arguments, folder.path(), logs.path("out"), logs.path("err")}).wait();
    return {status, read_file(logs.path("out")), read_file(logs.path("err"))};
  }

  const ScratchFolder folder;
  const std::string process = std::filesystem::absolute(source_path("operators/example/smooth.yaml"));
};

TEST_F(Plugins, TheExampleBuildsOutsideTheTreeAgainstTheInstalledSdk) {
  std::filesystem::copy(source_path("operators/example"), folder.path("mine"));
  for (const Names& step :
       std::vector<Names>{{"--install", BUILD_DIR, "--prefix", folder.path("sdk")},
                          {"-S", "mine", "-B", "build", "-G", "Ninja", "-DCMAKE_PREFIX_PATH=" + folder.path("sdk"),
                           std::string("-DCMAKE_CXX_COMPILER=") + CXX_COMPILER},
                          {"--build", "build"},
                          {"--build", "build", "--target", "test"}}) {
    const Ended ended = run(CMAKE_PROGRAM, step);
    ASSERT_EQ(ended.status, 0) << ended.out << ended.err;
  }
  const std::string installed = folder.path("sdk/bin/bennu");
  EXPECT_EQ(run(installed, {"run", "mine/smooth.yaml", "--plugin", "build/smooth.so"}).out, kSmoothed);

  std::filesystem::create_directories(folder.path("sdk/lib/bennu"));
  std::filesystem::rename(folder.path("build/smooth.so"), folder.path("sdk/lib/bennu/smooth.so"));
  EXPECT_EQ(run(installed, {"run", "mine/smooth.yaml", "--plugin", "smooth"}).out, kSmoothed);
  EXPECT_EQ(run(installed, {"conform", "vision"}).out, "vision.camera conforms\nvision.face conforms\n");
  EXPECT_EQ(run(installed, {"conform", "kafka"}).out, "kafka.read conforms\nkafka.write conforms\n");
}

TEST_F(Plugins, TheManualShowsTheExampleAsItIs) {
  EXPECT_THAT(read_file(source_path("docs/plugins.md")),
              HasSubstr(read_file(source_path("operators/example/smooth.cpp"))));
}

TEST_F(Plugins, EveryCommandThatNeedsTypesTakesThem) {
  std::filesystem::copy(SMOOTH_PLUGIN, folder.path("smooth.so"));
  folder.write("s.yaml", "bennu: 1\nprocess: " + process + "\nnodes: {a: {}, b: {}}\n");
  const std::vector<std::pair<Names, std::string_view>> calls = {
      {{"run", process}, kSmoothed},
      {{"check", process}, "smooth is valid"},
      {{"operators", "example.smooth"}, "The share of each new value."},
      {{"simulate", "s.yaml", "--chaos", "--seeds", "1..10", "--json"}, R"("verdict":"passed")"},
      {{"demo", "s.yaml"}, "show: 4 lines, the same as without faults"}};
  for (auto [arguments, result] : calls) {
    SCOPED_TRACE(arguments.front());
    const Ended without = call(arguments);
    EXPECT_EQ(without.status, 2);
    EXPECT_THAT(without.err, AllOf(HasSubstr(R"(no operator type "example.smooth")"), HasSubstr("--plugin")));

    // A file that is named twice is loaded once.
    arguments.insert(arguments.end(), {"--plugin", "smooth.so", "--plugin", FLAWED_PLUGIN, "--plugin", "./smooth.so"});
    const Ended with = call(arguments);
    EXPECT_EQ(with.status, 0) << with.err;
    EXPECT_THAT(with.out, HasSubstr(result));
  }
}

TEST_F(Plugins, ConformGivesAVerdictForEachType) {
  const Ended good = call({"conform", SMOOTH_PLUGIN});
  EXPECT_EQ(good.status, 0);
  EXPECT_EQ(good.out, "example.smooth conforms\n");

  const Ended bad = call({"conform", FLAWED_PLUGIN});
  EXPECT_EQ(bad.status, 1);
  EXPECT_THAT(bad.out, AllOf(HasSubstr("forgetful does not conform"), HasSubstr("restored after every row")));
}

TEST_F(Plugins, AWrongFileIsRefusedWithItsCause) {
  const std::string whole = read_file(SMOOTH_PLUGIN);
  const auto with_replaced = [&](std::string_view from, std::string_view to) {
    std::string changed = whole;
    for (std::size_t at = 0; (at = changed.find(from, at)) != std::string::npos;) changed.replace(at, to.size(), to);
    return changed;
  };
  const std::string release = call({"--version"}).out.substr(std::string_view("bennu ").size());
  const std::vector<std::pair<std::string, std::string>> files = {
      {"absent.so", "absent.so: the plug-in cannot be read: No such file"},
      {"absent", R"(there is no plug-in "absent")"},
      {folder.path(), "not a plug-in, nor a file"},
      {folder.write("empty.so", ""), "not a plug-in, nor a shared library"},
      {process, "not a plug-in, nor a shared library"},
      {bennu_program(), "it has no BENNU_PLUGIN"},
      {folder.write("half.so", whole.substr(0, whole.size() / 2)), "cut short"},
      {folder.write("most.so", whole.substr(0, whole.size() - 1)), "cut short"},
      {folder.write("other.so", with_replaced(release.substr(0, release.size() - 1) + "+", "9.9")),
       R"(it was built for the SDK "9.9)"},
      {folder.write("needy.so", with_replaced("libstdc++.so", "libabsent.so")), "cannot be loaded: libabsent.so"},
      {folder.write("copy.so", whole), R"(copy.so: the name of its operator type "example.smooth" is taken)"}};
  for (const auto& [file, cause] : files) {
    const Ended ended = call({"operators", "--plugin", SMOOTH_PLUGIN, "--plugin", file});
    EXPECT_EQ(ended.status, 2) << file;
    EXPECT_THAT(ended.err, HasSubstr(cause));
  }
}

TEST_F(Plugins, AWrongRegistrationIsRefusedWithItsCause) {
  for (const auto& [flaw, cause] : NamedTexts{{"empty", "adds no operator type"},
                                              {"throws", "failed to start: no licence"},
                                              {"no_create", R"("abstract" has no `create`)"},
                                              {"bad_name", R"("two words" cannot be the name)"},
                                              {"taken", R"("filter" is taken)"}}) {
    const Ended ended = run("/usr/bin/env", {"FLAW=" + flaw, bennu_program(), "operators", "--plugin", FLAWED_PLUGIN});
    EXPECT_EQ(ended.status, 2) << flaw;
    EXPECT_THAT(ended.err, AllOf(HasSubstr("flawed.so: "), HasSubstr(cause)));
  }
}

constexpr std::string_view kEndless = R"(bennu: 1
name: endless
reliability: {checkpoint_every: 100ms}
operators:
  numbers: {type: generate, pin: gateway, with: {rate: 500}}
  average: {type: example.smooth, from: numbers, prefer: bare, with: {of: i, weight: 0.015625}}
  report: {type: file.write, from: average, pin: gateway, with: {path: "OUT"}}
)";

// Every row of kEndless, with an average that carries on from all the rows before it.
void expect_smoothed(const Names& lines) {
  double average = 0;
  for (std::size_t i = 0; i + 1 < lines.size(); ++i) {
    const std::string& line = lines[i + 1];
    average += (static_cast<double>(i) - average) / 64;
    ASSERT_THAT(line, HasSubstr("Z," + std::to_string(i) + ","));
    ASSERT_NEAR(parse_number(line.substr(line.rfind(',') + 1)), average, 1e-6) << line;
  }
}

TEST(PluginsOnLayers, PlacementAndFailoverSkipNodesWithoutThePlugin) {
  Site site({{.name = "gateway"},
             {.name = "bare"},
             {.name = "first", .plugins = {SMOOTH_PLUGIN}},
             {.name = "second", .plugins = {SMOOTH_PLUGIN}}});
  const std::string output = site.folder().path("out.csv");
  std::string text(kEndless);
  const Names deploy = {"deploy", site.folder().write("p.yaml", text.replace(text.find("OUT"), 3, output)), "--plugin",
                        SMOOTH_PLUGIN};
  const auto await_rows_from = [&](const std::string& node) {
    site.await("it runs on " + node, [&] {
      const SeenInstance seen = site.status().instances["average"];
      return seen.node == node && seen.state == "running";
    });
    const std::size_t before = LineFollower(output).take().size();
    site.await("more rows have come", [&] { return LineFollower(output).take().size() > before + 100; });
  };

  site.join({"gateway", "bare"});
  const Ended refused = site.call(deploy);
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("node bare lacks the operator type example.smooth"));

  site.join({"first"});
  site.must(deploy);
  await_rows_from("first");
  EXPECT_THAT(site.call({"move", "endless.average", "bare"}).err, HasSubstr("lacks the operator type"));

  // Its state is backed up on a node that cannot run it.
  EXPECT_THAT(site.status().instances["average"].backups, ElementsAre(testing::AnyOf("bare", "gateway")));
  site.join({"second"});
  site.cluster().apply(FaultKind::kKill, {"first"});
  await_rows_from("second");

  site.must({"stop", "endless"});
  const Names lines = LineFollower(output).take();
  EXPECT_EQ(lines.size(), 1 + site.status().instances["numbers"].rows_out);
  expect_smoothed(lines);
  site.shut_down();
}

}  // namespace
}  // namespace bennu::test

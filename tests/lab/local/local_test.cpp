#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "lab/local/child.hpp"
#include "lab/local/cluster.hpp"
#include "lab/local/transcript.hpp"

namespace bennu {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

// A row for each letter.
Transcript transcript_of(std::string_view letters) {
  Transcript transcript;
  for (std::size_t row = 0; row < letters.size(); ++row) transcript.add({"out", 0, row, std::string(1, letters[row])});
  return transcript;
}

TEST(Transcript, FindsEveryDifferenceThatTheLeewayDoesNotExcuse) {
  struct Case {
    const char* got;
    Leeway leeway;
    const char* difference;
  };
  for (const Case& each : std::vector<Case>{
           {"abbc", {}, ""},
           {"", {}, "the first missing line is \"a\""},
           {"abc", {}, "the first missing line is \"b\""},
           {"abbcc", {}, "the first unexpected line is \"c\""},
           {"axbbc", {.reports = 1}, ""},
           {"axbc", {.reports = 1}, "the first missing line is \"b\""},
           {"axbybc", {.reports = 1}, "the first unexpected line is \"x\""},
           {"abcb", {}, "line 3 is out of order: \"c\""},
           {"abcb", {.order = true}, ""},
           {"acb", {.order = true}, "the first missing line is \"b\""},
           {"ab", {.ending = true}, ""},
           {"abc", {.ending = true}, "the first missing line is \"b\""},
           {"ca", {.order = true, .ending = true}, ""},
           {"caa", {.order = true, .ending = true}, "the first unexpected line is \"a\""},
       }) {
    EXPECT_EQ(compare("out", transcript_of(each.got), transcript_of("abbc"), each.leeway).difference, each.difference)
        << each.got;
  }
}

TEST(Transcript, ARepeatIsTheSameTextForTheSameRow) {
  Transcript transcript = transcript_of("ab");
  EXPECT_TRUE(transcript.add({"out", 0, std::nullopt, "header"}));
  EXPECT_FALSE(transcript.add({"out", 0, std::nullopt, "header"}));
  EXPECT_FALSE(transcript.add({"out", 0, 1, "b"}));
  EXPECT_TRUE(transcript.add({"out", 0, 1, "changed"}));
  EXPECT_EQ(transcript.repeats("out"), 1);
  EXPECT_THAT(transcript.lines("out"), ElementsAre("a", "b", "changed"));
}

TEST(LineFollower, WaitsForALineToEnd) {
  const ScratchFolder folder;
  LineFollower follower(folder.path("growing"));
  EXPECT_THAT(follower.take(), IsEmpty());
  std::ofstream file(folder.path("growing"));
  file << "one\n\ntw" << std::flush;
  EXPECT_THAT(follower.take(), ElementsAre("one", ""));
  file << "o\n" << std::flush;
  EXPECT_THAT(follower.take(), ElementsAre("two"));
}

TEST(LineFollower, SkipsToAWholeLine) {
  const ScratchFolder folder;
  LineFollower follower(folder.write("long", "one\ntwo\nthree\nfour\n"));
  EXPECT_TRUE(follower.discard_all_but(13));
  EXPECT_THAT(follower.take(), ElementsAre("three", "four"));
  std::ofstream(folder.path("long"), std::ios::app) << "five\nsix\n";
  follower.discard_all_but(4);
  EXPECT_THAT(follower.take(), ElementsAre("six"));
}

TEST(Child, ReportsHowItEndedAndDiesWithItsObjectEvenIfFrozen) {
  const ScratchFolder folder;
  const auto shell = [&](const char* command) {
    return Launch{"/bin/sh", {"-c", command}, folder.path(), folder.path("out"), folder.path("log")};
  };
  EXPECT_EQ(Child(shell("ls log; exit 3")).wait(), 3);
  EXPECT_THAT(LineFollower(folder.path("out")).take(), ElementsAre("log"));

  std::optional<Child> sleeper(shell("exec sleep 600"));
  const pid_t pid = sleeper->pid();
  sleeper->signal(SIGSTOP);
  EXPECT_FALSE(sleeper->poll());
  sleeper.reset();
  EXPECT_EQ(kill(pid, 0), -1);
}

TEST(Cluster, NoticesAProgramThatEndsByItself) {
  const ScratchFolder folder;
  Cluster cluster("/bin/false", folder, {{"phone"}});
  cluster.start({"phone"});
  cluster.child("phone")->wait();
  EXPECT_THAT([&] { cluster.check(); }, ThrowsMessage<Error>(HasSubstr("phone has ended by itself, with status 1")));
}

}  // namespace
}  // namespace bennu

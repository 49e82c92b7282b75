#include "processes/difference.hpp"

#include <gmock/gmock.h>

#include "tests/rig/test_operators.hpp"

namespace bennu::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Plan with_source(const std::string& operators) { return plan_of("operators:\n  in: {type: generate}\n" + operators); }

Difference between(const std::string& before, const std::string& after) {
  return difference(with_source(before), with_source(after), pliancies_in(test_registry()));
}

std::string refusal(const std::string& before, const std::string& after) {
  try {
    between(before, after);
    return "";
  } catch (const UsageError& error) {
    return error.what();
  }
}

TEST(Difference, NamesEachChangeAndTheOperatorsThatItTouches) {
  const Difference change = between(
      "  hot: {type: threshold, from: in, with: {value: i, above: 80}}\n"
      "  out: {type: print, from: hot}\n"
      "  old: {type: print, from: in}\n",
      "  hot: {type: threshold, from: in, with: {value: i, above: 90, hysteresis: 2}}\n"
      "  few: {type: filter, from: hot, with: {where: i > 5}}\n"
      "  out: {type: print, from: few, reliability: {backups: 2}}\n");
  EXPECT_THAT(change.lines, ElementsAre("~ hot: with.above: 80 -> 90", "~ hot: with.hysteresis: (not set) -> 2",
                                        "+ few: filter from hot", "~ out: backups: 1 -> 2", "~ out: from: hot -> few",
                                        "- old: print"));
  EXPECT_THAT(change.retuned, ElementsAre(1, 2));
  EXPECT_THAT(change.rewired, ElementsAre(0, 1, 2, 3, 4));
  EXPECT_NO_THROW(validate_updated(change.plan));
  EXPECT_EQ(live_part(change.plan).operators.size(), 4U);
}

TEST(Difference, TheOrderOfTheOperatorsIsNone) {
  const std::string one = "  one: {type: print, from: in}\n";
  const std::string two = "  two: {type: print, from: in}\n";
  const Difference change = between(one + two, two + one);
  EXPECT_THAT(change.lines, IsEmpty());
  EXPECT_THAT(change.rewired, IsEmpty());
}

TEST(Difference, RefusesWhatWouldLoseStateOrRows) {
  const auto op = [](const std::string& rest) { return "  x: {from: in, " + rest + "}\n"; };
  const std::string window = "type: window, with: {by: i, compute: {n: \"count(*)\"}, size: ";
  EXPECT_THAT(refusal(op(window + "1s}"), op(window + "2s}")), HasSubstr("\"x\", size: its state cannot be carried"));
  EXPECT_THAT(refusal(op(window + "1s}"), op("type: print")), HasSubstr("it would lose its state as a window"));
  EXPECT_THAT(refusal(op(window + "1s}"), op(window + "1s}, each: mote")), HasSubstr("belongs to the nodes"));
  EXPECT_THAT(refusal(op(window + "1s}, expect_every: 1s"), op(window + "1s}, expect_every: 1s, parallelism: 2")),
              HasSubstr("`expect_every` cannot move"));
  const std::string stamp = "type: test.stamp, with: {tag: s}, pin: ";
  EXPECT_THAT(refusal(op(stamp + "a"), op(stamp + "b")), HasSubstr("cannot move to new instances"));
  const std::string file = ": {type: file.write, from: in, with: {path: /x.csv}}\n";
  EXPECT_THAT(refusal("  one" + file, "  two" + file), HasSubstr("\"one\" has this file until it has left"));
  const std::string gate = "type: test.gate, with: {tag: g}}\n";
  EXPECT_THAT(refusal("  x: {from: [in, x.back], " + gate, "  x: {from: in, " + gate),
              HasSubstr("a cycle cannot be rewired"));

  EXPECT_EQ(refusal(op("type: filter, with: {where: i > 1}"), op(window + "1s}")), "") << "a filter has no state";
}

}  // namespace
}  // namespace bennu::test

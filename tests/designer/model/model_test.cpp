#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "designer/model/document.hpp"
#include "designer/model/edits.hpp"
#include "designer/model/rewrite.hpp"
#include "designer/model/words.hpp"
#include "operators/builtin/builtin.hpp"
#include "processes/rules.hpp"
#include "tests/support/files.hpp"

namespace bennu::designer {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Optional;
using testing::ThrowsMessage;

const std::string kPlain = R"(# Heading
bennu: 1
params: {limit: 80}   # of the oven
operators:
  # Counts.
  numbers:
    type: generate
    with: {count: 10}

  # The hot ones.
  hot:
    type: filter   # cheap
    from: numbers
    with:
      where: 'i > ${limit}'

  # --- Outputs ---

  show: {type: print, from: [hot, hot.rejected]}
)";

const std::string kShared = R"(%YAML 1.2
---
bennu: 1
description: |
  Two lines # and no comment
  of text.
operators:
    a: &first
        type: !!str generate
        reliability: &safe {backups: 2, when_lost: wait}
        with: {count: &n 5, rate: ~, step, }
    "b":
        <<: *first
        description:
            goes on
            here
    c:
        type: map
        from:
        - a     # one
        - b     # two
        reliability: *safe
        with: {
            <<: &more {keep: [i]},   # first
            set: {n: *n, 'it''s': "a \" b"}
        }
workflows:
    w:
        from: c
        steps:
            # Tell.
            - emit: {n: n}
              if: n > 1
            - wait: 1s   # rest
            - {stop: other}
...
)";

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  EXPECT_THAT(text, HasSubstr(from));
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string edited(const std::string& text, const std::function<void(Yaml&)>& change) {
  const Yaml before = parse_yaml(text, "");
  Yaml after = before;
  change(after);
  return rewrite(text, before, after).text;
}

std::string with(const std::string& text, const Path& path, const Yaml& value) {
  return edited(text, [&](Yaml& tree) { put(tree, path, value); });
}

std::string without(const std::string& text, const Path& path) {
  return edited(text, [&](Yaml& tree) { erase(tree, path); });
}

std::vector<std::string> example_texts() {
  std::vector<std::string> texts;
  for (const auto& file : std::filesystem::recursive_directory_iterator(test::source_path("processes/examples"))) {
    const std::string path = file.path();
    if (path.ends_with(".yaml") && !path.ends_with(".scenario.yaml")) texts.push_back(test::read_file(path));
  }
  std::ranges::sort(texts);
  return texts;
}

TEST(Rewrite, ChangesOnlyTheValueAndKeepsItsQuotes) {
  EXPECT_EQ(with(kPlain, {"params", "limit"}, scalar("90")), replaced(kPlain, "80", "90"));
  EXPECT_EQ(with(kPlain, {"operators", "hot", "with", "where"}, scalar("s = 'x'")),
            replaced(kPlain, "'i > ${limit}'", "'s = ''x'''"));
}

TEST(Rewrite, AddsKeysInTheStyleAroundThem) {
  EXPECT_EQ(with(kPlain, {"operators", "hot", "pin"}, scalar("oven")),
            replaced(kPlain, "from: numbers\n", "from: numbers\n    pin: oven\n"));
  EXPECT_EQ(with(kPlain, {"operators", "show", "with", "format"}, scalar("csv")),
            replaced(kPlain, "rejected]}", "rejected], with: {format: csv}}"));
  EXPECT_EQ(with(kPlain, {"operators", "more", "type"}, scalar("print")), kPlain + "  more:\n    type: print\n");
}

TEST(Rewrite, RemovesAnEntryWithItsOwnCommentsOnly) {
  const std::size_t hot = kPlain.find("\n  # The hot");
  EXPECT_EQ(without(kPlain, {"operators", "hot"}), kPlain.substr(0, hot) + kPlain.substr(kPlain.find("\n  # --- Out")));
  EXPECT_THAT(without(kPlain, {"operators", "show"}), HasSubstr("# --- Outputs ---"));
  EXPECT_EQ(without(kShared, {"workflows", "w", "steps", "0", "emit"}),
            replaced(kShared, "emit: {n: n}\n              if", "if"));
}

TEST(Rewrite, AMovedStepTakesItsCommentsAlong) {
  const std::string tell = "            # Tell.\n            - emit: {n: n}\n              if: n > 1\n";
  const std::string rest = "            - wait: 1s   # rest\n";
  const auto swap = [](Yaml& tree) {
    std::vector<Yaml>& steps = at(tree, {"workflows", "w", "steps"})->items;
    std::swap(steps[0], steps[1]);
  };
  EXPECT_EQ(edited(kShared, swap), replaced(kShared, tell + rest, rest + tell));
}

TEST(Rewrite, KeepsLineEndsTheByteOrderMarkAndAMissingLastLineEnd) {
  const auto edit = [](const std::string& text) {
    return without(with(text, {"layout", "boxes", "hot"}, list_of({"1", "2"})), {"operators", "hot"});
  };
  const std::string clean = edit(kPlain);
  for (const char* end : {"\r\n", "\r"}) EXPECT_EQ(edit(replaced(kPlain, "\n", end)), replaced(clean, "\n", end));
  EXPECT_EQ(edit("\xEF\xBB\xBF" + kPlain), "\xEF\xBB\xBF" + clean);
  EXPECT_EQ(edit(kPlain.substr(0, kPlain.size() - 1)) + "\n", clean);
  EXPECT_EQ(replace_lines("\xEF\xBB\xBF"
                          "a\r\nb\nc",
                          1, 2, "x\ny"),
            "\xEF\xBB\xBF"
            "a\r\nx\r\ny\nc");
}

TEST(Rewrite, AnEditOfASharedValueReachesNoOtherBox) {
  EXPECT_EQ(with(kShared, {"operators", "c", "reliability", "backups"}, scalar("0")),
            replaced(kShared, "*safe", "{backups: 0, when_lost: wait}"));
  EXPECT_EQ(with(kShared, {"operators", "b", "type"}, scalar("print")),
            replaced(kShared, "here\n", "here\n        type: print\n"));
  const Yaml tree = parse_yaml(with(kShared, {"operators", "a", "reliability", "backups"}, scalar("0")), "");
  EXPECT_EQ(text_at(tree, {"operators", "a", "reliability", "backups"}), "0");
  EXPECT_EQ(text_at(tree, {"operators", "b", "reliability", "backups"}), "2");
  EXPECT_EQ(text_at(tree, {"operators", "c", "reliability", "backups"}), "2");
}

TEST(Rewrite, RefusesWhatItCannotFollow) {
  EXPECT_THAT([] { with("bennu: 1\n? name\n: x\n", {"name"}, scalar("y")); },
              ThrowsMessage<Error>(HasSubstr("line 2")));
}

void random_change(Yaml& root, std::mt19937& random) {
  static const Names kTexts = {"x",  "",    "null",    "a: b", " #c",  "'",   "\"\\", "é\n\tz", "- d",
                               "*e", "[f]", "${g}, h", "~",    "\x01", "---", "-",    "1.5"};
  const auto text = [&] { return kTexts[random() % kTexts.size()]; };
  Yaml* parent = &root;
  Yaml* node = &root.items[random() % root.items.size()];
  while (!node->items.empty() && random() % 5 != 0) {
    parent = node;
    node = &node->items[random() % node->items.size()];
  }
  const std::vector<Yaml> values = {scalar(text()), list_of({text(), text()}), map_of({{"k", scalar(text())}}), Yaml(),
                                    Yaml{.kind = Yaml::Kind::kList, .items = {map_of({{"k", list_of({text()})}})}}};
  Yaml value = values[random() % values.size()];
  const std::string new_key = parent->kind == Yaml::Kind::kMap ? text() + std::to_string(random()) : "";
  const auto position = parent->items.begin() + (node - parent->items.data());
  switch (random() % 5) {
    case 0:
      if (parent != &root) parent->items.erase(position);
      break;
    case 1:
      value.key = new_key;
      parent->items.insert(position + static_cast<int>(random() % 2), value);
      break;
    case 2:
      node->key = new_key;
      break;
    case 3:
      if (parent->kind == Yaml::Kind::kList) std::swap(*node, parent->items.back());
      break;
    default:
      value.key = node->key;
      *node = value;
  }
}

TEST(Rewrite, TakesAnyChangeToAFileOfAnyStyle) {
  std::vector<std::string> texts = example_texts();
  texts.insert(texts.end(), {kPlain, kShared, replaced(kShared, "\n", "\r\n"), replaced(kShared, "\n", "\r"),
                             write_flow(parse_yaml(kPlain, ""))});
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    std::string text = texts[seed % texts.size()];
    for (int round = 0; round < 4; ++round) {
      const Yaml before = parse_yaml(text, "");
      Yaml after = before;
      random_change(after, random);
      ASSERT_NO_THROW(text = rewrite(text, before, after).text) << "seed " << seed << "\n"
                                                                << text << "\nto\n"
                                                                << write_yaml(after);
      ASSERT_TRUE(same(parse_yaml(text, ""), after)) << "seed " << seed;
    }
  }
}

TEST(Words, ListsOfOddNamesComeBackAsTheyWere) {
  const Names names = {"a b", "x, y", " z", "5\"", "\"", "${p}"};
  EXPECT_EQ(between_commas(with_commas(names)), names);
  EXPECT_THAT(column_words({"a", "Temp (C)", "end", "a"}, true), ElementsAre("a", "\"Temp (C)\"", "\"end\""));
}

TEST(Words, TheDefaultsThatAreShownAreTheRealOnes) {
  Settings shown;
  for (const ParamSpec& key : reliability_keys()) shown[std::string(key.name)] = std::string(with_help(key).initial);
  EXPECT_EQ(encode(with_settings({}, shown)), encode(Reliability()));
}

class Edits : public testing::Test {
 protected:
  Edits() { open(kPlain); }

  void open(const std::string& text) { document.load(text, "", text); }
  const Drawing& drawing() const { return document.drawing(); }
  void edit(const std::function<void(Yaml&)>& change) { document.edit("it", change); }
  std::string add(const std::string& type) {
    std::string name;
    edit([&](Yaml& tree) { name = add_box(tree, drawing(), type, {}); });
    return name;
  }
  void join(const Arrow& arrow) {
    edit([&](Yaml& tree) { connect(tree, drawing(), arrow); });
  }
  std::optional<std::string> why_not(const Arrow& arrow) const {
    return refusal(document.tree(), drawing(), registry, arrow);
  }
  Check check() const { return check_text(document.text(), "test.yaml", registry); }

  Registry registry = builtin_operators();
  Document document{registry};
};

TEST_F(Edits, RenamingFollowsEveryMention) {
  edit([&](Yaml& tree) { rename_box(tree, drawing(), "hot", "warm"); });
  EXPECT_EQ(document.text(), replaced(replaced(kPlain, "hot:", "warm:"), "hot, hot.", "warm, warm."));
  for (const char* name : {"show", "a b", ""}) {
    EXPECT_THROW(edit([&](Yaml& tree) { rename_box(tree, drawing(), "warm", name); }), Error);
  }
}

TEST_F(Edits, ConnectingNamesPortsOnlyWhereItMust) {
  const std::string both = add("join");
  const std::string flow = add("workflow");
  join({"hot", "out", both, "left"});
  join({"numbers", "out", both, "right"});
  join({"hot", "late", both, "right"});
  join({"numbers", std::string(kFailsPort), flow, "on_failure"});
  EXPECT_THAT(document.text(), HasSubstr("from: {left: hot, right: [numbers, hot.late]}\n"));
  EXPECT_THAT(document.text(), HasSubstr("on_failure: numbers\n"));
  edit([&](Yaml& tree) { remove(tree, drawing(), {.boxes = {"hot", "numbers"}}); });
  EXPECT_THAT(document.text(), Not(testing::ContainsRegex("from|on_failure|hot|numbers")));
}

TEST_F(Edits, ARefusalHasAReason) {
  EXPECT_THAT(why_not({"hot", "out", "numbers", "in"}), Optional(HasSubstr("is a source")));
  EXPECT_THAT(why_not({"hot", "out", "show", "in"}), Optional(HasSubstr("already")));
  EXPECT_THAT(why_not({"hot", std::string(kFailsPort), "show", "in"}), Optional(HasSubstr("carries no rows")));
  EXPECT_THAT(why_not({"hot", "bypass", "hot", "in"}), Optional(HasSubstr("its own bypass")));
  EXPECT_EQ(why_not({"hot", "bypass", "show", "in"}), std::nullopt);
}

TEST_F(Edits, PastedBoxesKeepTheirArrowsAndParameters) {
  const std::string copied = copy(document.tree(), drawing(), {.boxes = {"hot", "show"}});
  edit([&](Yaml& tree) {
    EXPECT_THAT(paste(tree, drawing(), registry, copied, {8, 400}).boxes, ElementsAre("hot2", "show2"));
  });
  EXPECT_THAT(texts_at(document.tree(), {"operators", "show2", "from"}), ElementsAre("hot2", "hot2.rejected"));
  EXPECT_EQ(at(document.tree(), {"operators", "hot2", "from"}), nullptr);
  EXPECT_EQ(drawing().find("hot2")->at, (Point{8, 400}));

  open("# Nothing yet.");
  edit([&](Yaml& tree) { paste(tree, drawing(), registry, copied, {}); });
  EXPECT_THAT(document.text(), testing::StartsWith("# Nothing yet.\nbennu: 1\nparams:\n  limit: 80\n"));
  EXPECT_THROW(edit([&](Yaml& tree) { paste(tree, drawing(), registry, "some words", {}); }), Error);
}

TEST_F(Edits, AnUnknownTypeIsDrawnAndKept) {
  const std::string odd = "  odd: {type: acme.sieve, from: {grain: hot}, with: {mesh: [1, 2]}}  # theirs\n";
  open(kPlain + odd + "  end: {type: print, from: odd.fine}\n");
  EXPECT_THAT(drawing().find("odd")->inputs, Contains("grain"));
  EXPECT_THAT(drawing().find("odd")->outputs, Contains("fine"));
  edit([&](Yaml& tree) { move_by(tree, drawing(), {.boxes = {"odd"}}, {8, 8}); });
  EXPECT_THAT(document.text(), HasSubstr(odd));
}

TEST_F(Edits, ColumnsAreKnownWhileTheProcessIsUnfinished) {
  add("map");
  const std::string filter = add("filter");
  join({"hot", "rejected", filter, "in"});
  EXPECT_FALSE(check().process.errors.empty());
  EXPECT_THAT(check().columns[filter], ElementsAre("timestamp", "i", "reason"));
}

TEST_F(Edits, HistoryJoinsARunAndHasALimit) {
  const auto set = [&](std::size_t limit, const std::string& run) {
    document.edit("set", [&](Yaml& tree) { put(tree, {"params", "limit"}, scalar(std::to_string(limit))); }, run);
  };
  document.edit("set", [](Yaml& tree) { erase(tree, {"params", "limit"}); }, "typing");
  set(9, "typing");
  set(95, "typing");
  document.undo();
  EXPECT_FALSE(document.modified());
  document.redo();
  EXPECT_EQ(document.text(), replaced(kPlain, "80", "95"));

  for (std::size_t i = 0; i < Document::kMostUndoSteps + 5; ++i) set(i, "");
  std::size_t steps = 0;
  for (; !document.undo_name().empty(); ++steps) document.undo();
  EXPECT_EQ(steps, Document::kMostUndoSteps);
}

TEST_F(Edits, TextThatIsNoYamlKeepsTheLastDrawingAndRefusesEdits) {
  document.replace_text("type", kPlain + "  x: [");
  EXPECT_TRUE(document.syntax_error());
  EXPECT_EQ(drawing().boxes.size(), 3U);
  EXPECT_THROW(add("print"), Error);
  EXPECT_THROW(document.replace_text("type", std::string(kMaxYamlBytes + 1, '#')), Error);
}

TEST_F(Edits, ArrangedBoxesFlowRightAndNeverOverlap) {
  std::vector<std::string> texts = example_texts();
  texts.push_back(replaced(kPlain, "from: numbers", "from: [numbers, hot.late]") +
                  "layout: {boxes: {show: [0, 0], hot: [nan, 1]}}");
  for (const std::string& text : texts) {
    open(text);
    for (const Box& one : drawing().boxes) {
      for (const Box& other : drawing().boxes) {
        EXPECT_TRUE(&one == &other || std::abs(one.at.x - other.at.x) > kBoxWidth ||
                    one.at.y > other.at.y + other.height() || other.at.y > one.at.y + one.height())
            << one.name << " and " << other.name;
      }
    }
    if (at(document.tree(), {"layout"}) != nullptr) continue;
    for (const Link& link : drawing().links) {
      const Point from = drawing().boxes[link.from].at;
      const Point to = drawing().boxes[link.to].at;
      const bool starts_next_band = to.x == 0 && to.y > from.y + kHeadHeight;
      EXPECT_NE(link.feedback, from.x < to.x || starts_next_band) << link.written;
    }
  }
}

}  // namespace
}  // namespace bennu::designer

#include <QApplication>
#include <QComboBox>
#include <QDockWidget>
#include <QDropEvent>
#include <QMenu>
#include <QMimeData>
#include <QPlainTextEdit>

#include "tests/designer/ui/driver.hpp"

namespace bennu::designer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

TEST_F(Designer, DrawsAProcessWithAFailureBranchThatBennuRuns) {
  folder.write("rooms.csv",
               "timestamp,room,temp\n2024-01-01T00:00:01Z,hall,35\n2024-01-01T00:00:02Z,hall,20\n"
               "2024-01-01T00:00:03Z,attic,\n2024-01-01T00:00:04Z,hall,41\n");
  click_button("New process");
  screenshot("empty");

  QWidget& palette = *part<QDockWidget>("Operators").widget();
  auto& types = *palette.findChild<QListWidget*>();
  click(*palette.findChild<QLineEdit*>());
  type("file.read");
  drag(*types.viewport(), types.visualItemRect(types.currentItem()).center(),
       types.viewport()->mapFromGlobal(canvas().mapToGlobal(QPoint(110, 120))));
  fill("path", folder.path("rooms.csv"));

  const auto add_at = [&](QPoint point, const std::string& search) {
    double_click(canvas(), point);
    type(search);
    screenshot("quick-add");
    press(Qt::Key_Return);
  };
  add_at({350, 120}, "filter");
  connect({"file_read", "out", "filter", "in"});
  checked();
  screenshot("unfinished");
  fill("where", "te");
  screenshot("completion");
  press(Qt::Key_Return);
  type(" > 30");
  click_button("Failure branches and storage");
  fill("require", "temp");

  add_at({590, 120}, "window");
  connect({"filter", "out", "window", "in"});
  fill("size", "1m");
  click_button("Add", 0, &part("field compute"));
  type("peak");
  press(Qt::Key_Tab);
  type("max(temp)");

  add_at({800, 330}, "file.write");
  connect({"window", "out", "file_write", "in"});
  fill("path", "peaks.csv");

  // A branch that is let go on the canvas asks for its receiver.
  point_at(canvas(), head_of("filter"));
  drag(canvas(), canvas().output_point("filter", "missing"), {520, 480});
  type("file.write");
  press(Qt::Key_Return);
  fill("path", "gaps.csv");

  EXPECT_THAT(checked().process.errors, IsEmpty()) << text();
  EXPECT_THAT(checked().process.warnings, IsEmpty());
  save_as(folder.path("rooms.yaml"));
  select("window");
  screenshot("drawn");
  EXPECT_THAT(run("bennu", {"run", "rooms.yaml"}), StartsWith("0\n")) << text();
  EXPECT_THAT(test::read_file(folder.path("peaks.csv")),
              testing::MatchesRegex("timestamp,peak\n2024-01-01T00:00:00[.0]*Z,41\n"));
  EXPECT_THAT(test::read_file(folder.path("gaps.csv")), testing::ContainsRegex("attic,,incomplete"));
}

TEST_F(Designer, UndoesAndRedoesEveryKindOfEdit) {
  open(kOven);
  std::vector<std::string> texts = {text()};
  // Each is one step, and leaves these words in the file.
  const auto did = [&](const std::string& words) {
    EXPECT_NE(text(), texts.back()) << words;
    EXPECT_THAT(text(), HasSubstr(words));
    texts.push_back(text());
    checked();
  };
  const auto choose_next = [&](QComboBox& choice) {
    part<QScrollArea>("form").ensureWidgetVisible(&choice);
    choice.setFocus();
    press(Qt::Key_Down);
  };

  fill("limit", "95");
  did("limit: 95   # In °C.");
  click_in_form(part("new parameter"));
  type("low");
  press(Qt::Key_Return);
  did("low: null");
  select("hot");
  fill("${limit}", "96");
  did("limit: 96");
  fill("where", "i > 3");
  did("{where: \"i > 3\"}   # Strictly.");
  click_button("Placement");
  fill("pin", "oven");
  did("pin: oven");
  click_button("Reliability");
  choose_next(*part("field when_full").findChild<QComboBox*>());
  did("reliability: {when_full: block}");
  press(Qt::Key_F6);
  press(Qt::Key_F2);
  type("warm");
  press(Qt::Key_Return);
  did("from: warm");
  select("twice");
  click_button("Remove", 0, &part("field set"));
  did("from: warm\n  show:");

  select("help");
  fill("step 1, wait", "5s");
  did("- wait: 5s");
  choose_next(*part("field step 2, webhook, method").findChild<QComboBox*>());
  did("webhook: {url: \"http://127.0.0.1:1/\", method: POST}");
  click_button("Later");
  did("POST}\n      - wait: 5s");
  click_button("Add a step");
  did("- wait: 1s");
  choose_next(part<QComboBox>("action of step 3"));
  did("- start: null");
  click_button("Remove the step");
  did("steps:\n      - wait: 5s");

  drag(canvas(), head_of("show"), head_of("show") + QPoint(20, -150));
  did("layout:");
  press(Qt::SHIFT | Qt::Key_Down);
  did("layout:");
  connect({"warm", "rejected", "show", "in"});
  did("from: [twice, warm.rejected]");
  click(canvas(), canvas().arrow_point({"twice", "out", "show", "in"}));
  press(Qt::Key_Delete);
  did("from: warm.rejected");
  select("twice");
  press(Qt::CTRL | Qt::Key_K);
  type("sort");
  press(Qt::Key_Return);
  did("type: sort\n    from: twice");
  press(Qt::CTRL | Qt::Key_D);
  did("sort2:");
  press(Qt::CTRL | Qt::Key_0);
  select("numbers");
  click(canvas(), head_of("warm"), Qt::LeftButton, Qt::ShiftModifier);
  press(QKeySequence::Copy);
  press(QKeySequence::Paste);
  did("from: numbers2");
  press(QKeySequence::Cut);
  did("sort2:");
  press(Qt::CTRL | Qt::SHIFT | Qt::Key_N);
  did("text: Note");
  type("Ask the baker");
  did("text: \"Ask the baker\"");
  press(Qt::CTRL | Qt::Key_L);
  did("layout:\n  notes:");
  press(Qt::CTRL | Qt::Key_T);
  click(*part<QPlainTextEdit>("text").viewport());
  press(Qt::CTRL | Qt::Key_Home);
  type("#!");
  did("#!# An oven.");
  screenshot("text");
  press(Qt::Key_F6);
  press(QKeySequence::SelectAll);
  press(Qt::Key_Delete);
  did("operators: {}");

  for (std::size_t step = texts.size() - 1; step > 0; --step) {
    press(QKeySequence::Undo);
    ASSERT_EQ(text(), texts[step - 1]) << "undoing step " << step;
  }
  EXPECT_FALSE(window->isWindowModified());
  EXPECT_EQ(part<QPlainTextEdit>("text").toPlainText(), qt(kOven));
  for (std::size_t step = 1; step < texts.size(); ++step) {
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_Z);
    ASSERT_EQ(text(), texts[step]) << "redoing step " << step;
  }
}

TEST_F(Designer, ChangesAThresholdWhereItsParameterIs) {
  open_example("health");
  std::string expected = text();
  screenshot("health");
  fill("min_bpm", "slow");
  checked();
  EXPECT_THAT(part("field min_bpm").findChild<QLabel*>("problem")->text().toStdString(), HasSubstr("slow"));
  press(QKeySequence::Undo);
  select("analyser");
  EXPECT_EQ(line_of("max_bpm").text(), "120");
  fill("max_bpm", "5000");
  EXPECT_THAT(checked().process.errors, testing::SizeIs(1));
  EXPECT_TRUE(part("field max_bpm").findChild<QLabel*>("problem")->isVisible());
  screenshot("threshold");
  fill("max_bpm", "110");
  EXPECT_THAT(checked().process.errors, IsEmpty());
  EXPECT_EQ(text(), expected.replace(expected.find("max_bpm: 120"), 12, "max_bpm: 110"));
  press(QKeySequence::Undo);
  EXPECT_EQ(line_of("max_bpm").text(), "120");

  click_button("${max_bpm}");
  fill("max_bpm", "99");
  EXPECT_EQ(value({"operators", "analyser", "with", "max_bpm"}), "99");
  EXPECT_EQ(value({"params", "max_bpm"}), "120");
  select("out_of_range");
  screenshot("workflow");
}

TEST_F(Designer, AClickOnAnArrowsMiddleTakesThatArrow) {
  open_example("health");
  Arrow clicked;
  const Listening listening = canvas().arrow_clicked.listen([&](const Arrow& arrow) { clicked = arrow; });
  for (const Link& link : drawing().links) {
    click(canvas(), canvas().arrow_point(link.arrow));
    EXPECT_EQ(clicked, link.arrow) << link.written;
  }
}

TEST_F(Designer, FoldsAGroupOfTypesUntilItIsSearched) {
  click_button("New process");
  QWidget& palette = *part<QDockWidget>("Operators").widget();
  auto& types = *palette.findChild<QListWidget*>();
  click_item(types, "SENSORS");
  screenshot("folded");
  EXPECT_THAT(types.findItems("generate", Qt::MatchExactly), IsEmpty());
  click(*palette.findChild<QLineEdit*>());
  type("gener");
  press(Qt::Key_Return);
  EXPECT_EQ(value({"operators", "generate", "type"}), "generate");
}

TEST_F(Designer, SaysWhyAnArrowIsRefused) {
  open(kOven);
  connect({"hot", "bypass", "hot", "in"});
  EXPECT_THAT(told(), HasSubstr("its own bypass"));
  connect({"hot", "out", "help", "in"}, [&] { screenshot("refusal"); });
  EXPECT_THAT(told(), HasSubstr("not by both"));
  drag(canvas(), canvas().output_point("hot", "out"), head_of("numbers"));
  EXPECT_THAT(told(), HasSubstr("is a source"));
  drag(canvas(), canvas().output_point("hot", "out"), head_of("show"), [] { press(Qt::Key_Escape); });
  EXPECT_EQ(text(), kOven);

  drag(canvas(), canvas().input_point("hot", "in"), head_of("twice"));
  EXPECT_TRUE(drawing().find(Arrow{"twice", "out", "hot", "in"})->feedback);
}

TEST_F(Designer, AClickOnAProblemLeadsToItsField) {
  open(kOven);
  select("hot");
  fill("where", "k > 1");
  select_nothing();
  checked();
  click_item(part<QListWidget>("problems"), "hot – where: the input has no column \"k\"");
  EXPECT_THAT(canvas().selected_boxes(), ElementsAre("hot"));
  EXPECT_TRUE(line_of("where").hasFocus());
}

TEST_F(Designer, SelectsByFrameAndByKeys) {
  open(kOven);
  drag(canvas(), canvas().box_rect("twice").topLeft() - QPoint(14, 14), head_of("show"));
  EXPECT_THAT(canvas().selected_boxes(), ElementsAre("show", "twice"));
  const QPoint apart = head_of("show") - head_of("twice");
  const QPoint before = head_of("twice");
  drag(canvas(), before, before + QPoint(0, 90));
  EXPECT_NEAR(head_of("twice").y(), before.y() + 90, kGrid);
  EXPECT_LE((head_of("show") - head_of("twice") - apart).manhattanLength(), 1);

  press(Qt::Key_Escape);
  press(Qt::Key_Right);
  press(Qt::Key_Right);
  EXPECT_THAT(canvas().selected_boxes(), ElementsAre("hot"));
  press(Qt::Key_Return);
  EXPECT_TRUE(line_of("where").hasFocus());
  press(QKeySequence::Find);
  type("wi");
  EXPECT_THAT(canvas().selected_boxes(), ElementsAre("twice"));
  press(Qt::CTRL | Qt::Key_1);
  press(Qt::CTRL | Qt::Key_Equal);
  EXPECT_EQ(canvas().box_rect("hot").width(), kBoxWidth * 5 / 4);
}

class DropSpot final : public QWidget {
 public:
  std::string dropped;

 protected:
  void dragEnterEvent(QDragEnterEvent* event) override { event->accept(); }
  void dropEvent(QDropEvent* event) override { dropped = event->mimeData()->data(kBoxMimeType).toStdString(); }
};

TEST_F(Designer, LetsOthersExtendIt) {
  auto* spot = new DropSpot;
  spot->setAcceptDrops(true);
  spot->setMinimumHeight(80);
  QDockWidget* dock = window->add_dock("Devices", spot, Qt::RightDockWidgetArea);
  open(kOven);
  dock->show();
  checked();
  std::vector<std::string> heard;
  const std::vector<Listening> listening = {
      canvas().arrow_clicked.listen([&](const Arrow& arrow) { heard.push_back(arrow.from + ">" + arrow.to); }),
      canvas().box_menu.listen([&](const std::string& box, QMenu& /*menu*/) { heard.push_back(box); })};
  const Arrow arrow{"hot", "out", "twice", "in"};
  canvas().set_overlay({.boxes = {{"numbers", {Tone::kGood, "running", "oven"}},
                                  {"hot", {Tone::kBusy, "taking over", "base", {"server", "tablet"}}},
                                  {"twice", {Tone::kWarning, "degraded", "server"}},
                                  {"show", {Tone::kBad, "unavailable", "phone"}}},
                        .arrows = {{arrow, {.rate = 1250, .backlog = 31}}}});

  click(canvas(), canvas().arrow_point(arrow));
  drag(canvas(), head_of("hot"), canvas().mapFromGlobal(spot->mapToGlobal(spot->rect().center())));
  click(canvas(), head_of("show"), Qt::RightButton);
  screenshot("overlay");
  press(Qt::Key_Escape);
  EXPECT_THAT(heard, ElementsAre("hot>twice", "show"));
  EXPECT_EQ(spot->dropped, "hot");
  EXPECT_EQ(text(), kOven);
}

}  // namespace
}  // namespace bennu::designer

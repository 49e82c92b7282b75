#include "designer/query/query.hpp"

#include <gmock/gmock.h>

#include <QDialog>
#include <QLabel>
#include <QPlainTextEdit>

#include "tests/designer/rig/rig.hpp"

namespace bennu::designer {
namespace {

using testing::HasSubstr;

class QueryMenu : public WindowTest {
 protected:
  QueryMenu() {
    add_query_menu(*window);
    folder.write("readings.csv", "timestamp,sensor,temp\n2024-03-01,oven,85\n");
  }

  Names boxes() const {
    Names types;
    for (const PlannedOperator& op : checked().process.plan.operators) types.push_back(op.type);
    return types;
  }
};

TEST_F(QueryMenu, MakesBoxesOfAQueryOnceItsErrorIsMended) {
  on_dialog([&](QWidget& dialog) {
    auto* editor = dialog.findChild<QPlainTextEdit*>();
    editor->setPlainText(
        qt("CREATE STREAM r FROM FILE '" + folder.path("readings.csv") + "'; -- Größe\n" +
           "SELECT sensor, max(temp) AS peak FROM r [RANGE 1 MINUTE SLIDE 1 MINUTE] WHERE tmp > 80 GROUP BY sensor"));
    press(Qt::CTRL | Qt::Key_Return);
    EXPECT_THAT(dialog.findChild<QLabel*>("problem")->text().toStdString(), HasSubstr("Did you mean \"temp\"?"));
    EXPECT_EQ(editor->textCursor().selectedText().toStdString(), "tmp");
    type("temp");
    press(Qt::CTRL | Qt::Key_Return);
  });
  press(Qt::CTRL | Qt::SHIFT | Qt::Key_B);
  EXPECT_TRUE(checked().process.errors.empty());
  EXPECT_EQ(boxes(), (Names{"file.read", "filter", "window", "print"}));
  screenshot("query-boxes");
}

TEST_F(QueryMenu, MakesAQueryOfBoxes) {
  ASSERT_TRUE(window->open_file(folder.write("p.yaml", R"(bennu: 1
operators:
  readings: {type: file.read, with: {path: readings.csv}}
  hot: {type: filter, from: readings, with: {where: "temp > 80"}}
  report: {type: print, from: hot}
)")));
  std::string script;
  on_dialog([&](QWidget& dialog) {
    script = dialog.findChild<QPlainTextEdit*>()->toPlainText().toStdString();
    press(Qt::Key_Escape);
  });
  press(Qt::CTRL | Qt::SHIFT | Qt::Key_Y);
  EXPECT_THAT(script, HasSubstr("SELECT *\nFROM readings\nWHERE temp > 80;"));
  EXPECT_FALSE(window->document().modified());
}

}  // namespace
}  // namespace bennu::designer

#pragma once

#include <gmock/gmock.h>

#include <QAbstractButton>
#include <QLabel>
#include <QLineEdit>
#include <QListWidget>
#include <QScrollArea>
#include <filesystem>

#include "designer/model/drawing.hpp"
#include "lab/local/child.hpp"
#include "tests/designer/rig/rig.hpp"

namespace bennu::designer {

// Uses the window as a person does: only by mouse and keys.
class Designer : public WindowTest {
 protected:
  Canvas& canvas() { return window->canvas(); }
  const std::string& text() { return window->document().text(); }
  const Drawing& drawing() { return window->document().drawing(); }
  std::string value(const Path& path) { return text_at(window->document().tree(), path); }

  template <class Widget = QWidget>
  Widget& part(const std::string& name) {
    auto* found = window->findChild<Widget*>(qt(name));
    if (found == nullptr) throw Error("the window has no " + name);
    return *found;
  }

  // Returns its path.
  std::string open(const std::string& content, const std::string& name = "process.yaml") {
    std::string path = folder.write(name, content);
    EXPECT_TRUE(window->open_file(path));
    checked();
    return path;
  }

  void click_item(QListWidget& list, const std::string& start) {
    const QList<QListWidgetItem*> items = list.findItems(qt(start), Qt::MatchStartsWith);
    ASSERT_FALSE(items.empty()) << start;
    list.scrollToItem(items.front());
    click(*list.viewport(), list.visualItemRect(items.front()).center());
  }

  void open_example(const std::string& name) {
    click_item(part<QListWidget>("examples"), name);
    checked();
  }

  QPoint head_of(const std::string& box) {
    return canvas().box_rect(box).center() - QPoint(0, canvas().box_rect(box).height() / 3);
  }
  void select(const std::string& box) { click(canvas(), head_of(box)); }
  void select_nothing() { click(canvas(), {4, canvas().height() - 4}); }

  void connect(const Arrow& arrow, const std::function<void()>& before_release = {}) {
    point_at(canvas(), head_of(arrow.from));
    drag(canvas(), canvas().output_point(arrow.from, arrow.from_port), canvas().input_point(arrow.to, arrow.to_port),
         before_release);
  }

  void click_in_form(QWidget& widget) {
    part<QScrollArea>("form").ensureWidgetVisible(&widget);
    click(widget, {8, widget.height() / 2});
  }

  // The nth of those that can be seen.
  void click_button(const std::string& name, int nth = 0, QWidget* within = nullptr) {
    for (QAbstractButton* button : (within != nullptr ? within : window.get())->findChildren<QAbstractButton*>()) {
      if (button->text() != qt(name) || !button->isVisible() || nth-- > 0) continue;
      return part("form").isAncestorOf(button) ? click_in_form(*button) : click(*button);
    }
    FAIL() << "there is no button " << name;
  }

  QLineEdit& line_of(const std::string& key) { return *part("field " + key).findChild<QLineEdit*>(); }

  void fill(const std::string& key, const std::string& words) {
    click_in_form(line_of(key));
    press(QKeySequence::SelectAll);
    press(Qt::Key_Backspace);
    type(words);
  }

  std::string told() {
    return part("toast").isVisible() ? part("toast").findChildren<QLabel*>().back()->text().toStdString() : "";
  }

  void save_as(const std::string& path) {
    on_dialog([path](QWidget& /*dialog*/) {
      press(QKeySequence::SelectAll);
      type(path);
      press(Qt::Key_Return);
    });
    press(QKeySequence::Save);
    EXPECT_TRUE(wait_until([&] { return window->isActiveWindow(); }));
  }

  static Launch launch(const std::string& program, const std::vector<std::string>& arguments,
                       const test::TempFolder& in) {
    return {.program = std::filesystem::path(this_program()).replace_filename(program),
            .arguments = arguments,
            .folder = in.path(),
            .output = in.path("output"),
            .log = in.path("log")};
  }

  // Its exit status, then all that it has printed.
  std::string run(const std::string& program, const std::vector<std::string>& arguments) {
    const int status = Child(launch(program, arguments, folder)).wait();
    std::string all =
        std::to_string(status) + "\n" + test::read_file(folder.path("output")) + test::read_file(folder.path("log"));
    for (const char* file : {"output", "log"}) std::filesystem::remove(folder.path(file));
    return all;
  }
};

inline const std::string kOven = R"(# An oven.
bennu: 1
params:
  limit: 80   # In °C.
operators:
  numbers: {type: generate, with: {count: 100}}
  # Only the hot ones.
  hot:
    type: filter
    from: numbers
    with: {where: "i > ${limit}"}   # Strictly.
  twice:
    type: map
    from: hot
    with:
      set: {j: i * 2}
  show:
    type: print
    from: twice
workflows:
  help:
    on_failure: numbers
    steps:
      - wait: 1s
      - webhook: http://127.0.0.1:1/
)";

}  // namespace bennu::designer

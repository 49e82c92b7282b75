#pragma once

#include <gtest/gtest.h>

#include <QKeySequence>
#include <QPoint>
#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "designer/model/document.hpp"
#include "designer/ui/canvas.hpp"
#include "designer/ui/window.hpp"
#include "tests/support/files.hpp"

namespace bennu::designer {

// Starts Qt, once, on a screen that is not shown. With BENNU_SCREENSHOTS, on that of QT_QPA_PLATFORM if it is set.
void start_qt();

// Handles events until it holds. False if it does not in time.
bool wait_until(const std::function<bool()>& holds, std::chrono::milliseconds limit = std::chrono::seconds(60));

// These send events to the widget's window, as a real mouse and keyboard do. Points are the widget's own.
void point_at(QWidget& widget, QPoint point);
void click(QWidget& widget, QPoint point, Qt::MouseButton button = Qt::LeftButton, Qt::KeyboardModifiers keys = {});
void click(QWidget& widget);
void double_click(QWidget& widget, QPoint point);
// `before_release` is called while the button is still down.
void drag(QWidget& widget, QPoint from, QPoint to, const std::function<void()>& before_release = {});
void press(const QKeySequence& keys);
void type(const std::string& text);

// A window that is shown, with settings and a data folder of its own.
class WindowTest : public testing::Test {
 protected:
  WindowTest();
  ~WindowTest() override;

  // As after a crash: the window goes without being closed, and another opens.
  void replace_window();
  // Calls `answer` with the next dialog, once that is open.
  void on_dialog(const std::function<void(QWidget&)>& answer);
  // Of the document as it is now.
  const Check& checked() const;
  // Into the folder that BENNU_SCREENSHOTS names, if it is set.
  void screenshot(const std::string& name) const;

  test::TempFolder folder;
  Registry registry;
  std::unique_ptr<Window> window;
};

}  // namespace bennu::designer

#include "tests/designer/rig/rig.hpp"

#include <QtTest/qtestkeyboard.h>
#include <QtTest/qtestmouse.h>
#include <QtWidgets/qtestsupport_widgets.h>

#include <QApplication>
#include <QPainter>
#include <QSettings>
#include <QTimer>

#include "operators/builtin/builtin.hpp"

namespace bennu::designer {
namespace {

// Lets layouts, and whatever else was put off, catch up.
void settle() {
  for (int round = 0; round < 3; ++round) QApplication::processEvents();
  QApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
}

QWindow* window_of(QWidget& widget) { return widget.window()->windowHandle(); }
QPoint in_window(QWidget& widget, QPoint point) { return widget.mapTo(widget.window(), point); }

QWindow* keyboard_window() {
  QWidget* above = QApplication::activePopupWidget() != nullptr ? QApplication::activePopupWidget()
                                                                : QApplication::activeModalWidget();
  return above != nullptr ? above->windowHandle() : QApplication::focusWindow();
}

}  // namespace

void start_qt() {
  if (qApp != nullptr) return;
  const test::TempFolder folder;
  const std::string screen = folder.write("screen.json", R"({"windowFrameMargins": false, "screens": [
      {"name": "a", "width": 3840, "height": 2160, "logicalDpi": 96, "logicalBaseDpi": 96, "dpr": 1}]})");
  if (qEnvironmentVariableIsEmpty("BENNU_SCREENSHOTS") || qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM")) {
    qputenv("QT_QPA_PLATFORM", QByteArray::fromStdString("offscreen:configfile=" + screen));
  }
  qputenv("QT_LOGGING_RULES", "default.warning=false");  // Of all that the offscreen platform does not do.
  static int count = 1;
  static std::string name = "test";
  static char* arguments = name.data();
  new QApplication(count, &arguments);
  QApplication::setQuitOnLastWindowClosed(false);
  set_theme(false);
}

bool wait_until(const std::function<bool()>& holds, std::chrono::milliseconds limit) {
  return QTest::qWaitFor(holds, static_cast<int>(limit.count()));
}

void point_at(QWidget& widget, QPoint point) {
  QTest::mouseMove(window_of(widget), in_window(widget, point));
  settle();
}

void click(QWidget& widget, QPoint point, Qt::MouseButton button, Qt::KeyboardModifiers keys) {
  QWindow* window = window_of(widget);
  const QPoint at = in_window(widget, point);
  QTest::mouseMove(window, at);
  QTest::mouseClick(window, button, keys, at);
  settle();
}

void click(QWidget& widget) { click(widget, widget.rect().center()); }

void double_click(QWidget& widget, QPoint point) {
  point_at(widget, point);
  QTest::mouseDClick(window_of(widget), Qt::LeftButton, {}, in_window(widget, point));
  settle();
}

void drag(QWidget& widget, QPoint from, QPoint to, const std::function<void()>& before_release) {
  constexpr int kSteps = 4;
  point_at(widget, from);
  QTest::mousePress(window_of(widget), Qt::LeftButton, {}, in_window(widget, from));
  for (int step = 1; step <= kSteps; ++step) point_at(widget, from + (to - from) * step / kSteps);
  if (before_release) before_release();
  QTest::mouseRelease(window_of(widget), Qt::LeftButton, {}, in_window(widget, to));
  settle();
}

void press(const QKeySequence& keys) {
  QTest::keyClick(keyboard_window(), keys[0].key(), keys[0].keyboardModifiers());
  settle();
}

void type(const std::string& text) {
  for (const char c : text) QTest::keyClick(keyboard_window(), c);
  settle();
}

WindowTest::WindowTest() : registry(builtin_operators()) {
  qputenv("XDG_DATA_HOME", folder.path("data").c_str());
  qputenv("XDG_CONFIG_HOME", folder.path("config").c_str());
  start_qt();
  QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, qt(folder.path("config")));
  if (theme().dark) set_theme(false);
  replace_window();
}

WindowTest::~WindowTest() = default;

void WindowTest::replace_window() {
  window.reset();
  window = make_window(registry);
  window->show();
  window->activateWindow();
  EXPECT_TRUE(QTest::qWaitForWindowActive(window.get()));
  settle();
}

void WindowTest::on_dialog(const std::function<void(QWidget&)>& answer) {
  auto* timer = new QTimer(window.get());
  timer->callOnTimeout([this, timer, answer] {
    QWidget* dialog = QApplication::activeModalWidget();
    if (dialog == nullptr || !dialog->isActiveWindow()) return;
    timer->stop();
    answer(*dialog);
    window->activateWindow();  // As a window manager would.
  });
  timer->start(5);
}

const Check& WindowTest::checked() const {
  EXPECT_TRUE(wait_until([&] { return window->document().check() != nullptr; }));
  settle();
  return window->document().last_check();
}

void WindowTest::screenshot(const std::string& name) const {
  if (qEnvironmentVariableIsEmpty("BENNU_SCREENSHOTS")) return;
  settle();
  QPixmap picture = window->grab();
  if (QWidget* popup = QApplication::activePopupWidget()) {
    QPainter(&picture).drawPixmap(window->mapFromGlobal(popup->pos()), popup->grab());
  }
  EXPECT_TRUE(picture.save(qEnvironmentVariable("BENNU_SCREENSHOTS") + "/" + qt(name) + ".png"));
}

}  // namespace bennu::designer

// How long the window takes from an event to its finished picture, with 500 boxes.
#include <fmt/core.h>

#include <QApplication>
#include <QElapsedTimer>
#include <QWheelEvent>
#include <algorithm>

#include "designer/model/drawing.hpp"
#include "tests/designer/rig/rig.hpp"

namespace bennu::designer {
namespace {

constexpr int kFrames = 100;

// 50 rooms of 10 boxes, with a failure branch each, and joined in fives.
std::string large_process() {
  std::string text = "bennu: 1\noperators:\n";
  for (int room = 0; room < 50; ++room) {
    text += fmt::format("  r{}_0:\n    type: generate\n    with: {{rate: 10}}\n", room);
    for (int step = 1; step < 9; ++step) {
      const std::string joined = step == 5 && room % 5 > 0 ? fmt::format(", r{}_4", room - 1) : "";
      text += fmt::format("  r{0}_{1}:\n    type: filter\n    from: [r{0}_{2}{3}]\n    with: {{where: i > {1}}}\n",
                          room, step, step - 1, joined);
    }
    text += fmt::format("  r{0}_9:\n    type: print\n    from: [r{0}_8, r{0}_6.rejected]\n", room);
  }
  return text;
}

void report(const std::string& what, int times, const std::function<void(int)>& work) {
  std::vector<double> spent;
  for (int i = 0; i < times; ++i) {
    QElapsedTimer clock;
    clock.start();
    work(i);
    QApplication::processEvents();
    spent.push_back(static_cast<double>(clock.nsecsElapsed()) / 1e6);
  }
  std::ranges::sort(spent);
  fmt::print("{:<32} median {:6.1f} ms, 95% {:6.1f} ms\n", what, spent[spent.size() / 2],
             spent[spent.size() * 95 / 100]);
}

using Frames = WindowTest;

TEST_F(Frames, OfFiveHundredBoxes) {
  Canvas& canvas = window->canvas();
  const std::string path = folder.write("large.yaml", large_process());
  report("open", 5, [&](int /*frame*/) { window->open_file(path); });
  ASSERT_TRUE(checked().process.errors.empty());
  const Drawing drawing = window->document().drawing();
  fmt::print("{} boxes, {} arrows, a canvas of {} x {}\n", drawing.boxes.size(), drawing.links.size(), canvas.width(),
             canvas.height());
  Overlay overlay;
  for (const Box& box : drawing.boxes) overlay.boxes[box.name] = {Tone::kGood, "running", "base", {"server"}};
  for (const Link& link : drawing.links) overlay.arrows[link.arrow] = {.rate = 10};
  canvas.set_overlay(overlay);

  const auto wheel = [&](QPoint turn, Qt::KeyboardModifiers keys) {
    const QPoint at = canvas.rect().center();
    QWheelEvent event(at, canvas.mapToGlobal(at), {}, turn, {}, keys, Qt::NoScrollPhase, false);
    QApplication::sendEvent(&canvas, &event);
  };
  for (const int percent : {0, 20, 45, 100}) {
    while (canvas.box_rect("r0_0").width() * 100 < percent * kBoxWidth) wheel({0, 10}, Qt::ControlModifier);
    const std::string zoom = percent == 0 ? "all in view" : fmt::format("at {}%", percent);
    report("scroll, " + zoom, kFrames, [&](int frame) { wheel({0, frame % 20 < 10 ? 6 : -6}, {}); });
    screenshot("large-" + std::to_string(percent));
    const Box held = std::ranges::min(drawing.boxes, {}, [&](const Box& box) {
      return (canvas.box_rect(box.name).center() - canvas.rect().center()).manhattanLength();
    });
    const QPoint from = canvas.box_rect(held.name).center();
    drag(canvas, from, from + QPoint(9, 9), [&] {
      report("drag a box, " + zoom, kFrames, [&](int frame) { point_at(canvas, from + QPoint(frame, frame)); });
    });
    checked();
  }
  report("an edit: nudge a box", 20, [](int /*frame*/) { press(Qt::SHIFT | Qt::Key_Down); });
}

}  // namespace
}  // namespace bennu::designer

#pragma once

#include <QFont>
#include <QPainterPath>
#include <optional>
#include <string>
#include <vector>

#include "designer/model/drawing.hpp"

// Where the parts of a drawing are, in its own coordinates.
namespace bennu::designer {

constexpr int kNoteWidth = 208;
constexpr int kNotePadding = 10;
constexpr int kArrowHead = 12;  // From an arrow's line to the middle of its port.

QFont scene_font(int pixels, bool bold = false);

QRectF rect_of(const Box& box);
QPointF input_at(const Box& box, std::size_t row);
QPointF output_at(const Box& box, std::size_t row);
// The failure ports that are not wired show in a drawer below a box, while it is pointed at or selected.
QRectF drawer_of(const Box& box);
QRectF spare_at(const Box& box, std::size_t index);

// From left to right, level at both ends.
QPainterPath curve(QPointF from, QPointF to);

struct Route {
  QPainterPath line;
  QRectF bounds;
  QPointF label;  // On the line, and clear of boxes.
};

struct Hit {
  enum class Part : std::uint8_t { kNothing, kBox, kInput, kOutput, kArrow, kNote };

  Part part = Part::kNothing;
  std::size_t index = 0;  // Of the box, link or note.
  std::string port;

  bool on_box() const { return part == Part::kBox || part == Part::kInput || part == Part::kOutput; }
  bool operator==(const Hit&) const = default;
};

struct Scene {
  Scene() = default;
  explicit Scene(Drawing shown);

  // After boxes or notes have moved. Arrows go round the boxes in their way.
  void update();
  // `reach` is how far from a port or an arrow still counts. `open` is the box whose drawer shows.
  Hit hit(QPointF point, double reach, std::optional<std::size_t> open) const;

  Drawing drawing;
  std::vector<Route> routes;  // Of its links.
  std::vector<QRectF> notes;
  QRectF bounds;
};

}  // namespace bennu::designer

#include "designer/ui/scene.hpp"

#include <QFontMetricsF>
#include <QGuiApplication>
#include <QLineF>
#include <QPolygonF>
#include <QTransform>
#include <algorithm>
#include <cmath>

#include "designer/ui/theme.hpp"

namespace bennu::designer {
namespace {

constexpr double kClearance = 18;    // Between an arrow and a box that it passes.
constexpr double kLane = 7;          // Between arrows that pass side by side.
constexpr double kCostOfBend = 300;  // As a detour.
constexpr int kMostBends = 12;
constexpr std::ptrdiff_t kMostPassedAtOnce = 40;
constexpr double kLabelWidth = 44;
constexpr double kSpareWidth = 60;
constexpr double kSpareHeight = 21;
constexpr std::size_t kSparesInRow = 3;
constexpr qsizetype kLongestNote = 4000;  // As far as it is measured.
constexpr double kTallestNote = 600;

void curve_to(QPainterPath& path, QPointF to) {
  const QPointF from = path.currentPosition();
  const double pull = to.x() > from.x() ? (to.x() - from.x()) / 2 : std::min(80.0, QLineF(from, to).length() / 2);
  path.cubicTo(from + QPointF(pull, 0), to - QPointF(pull, 0), to);
}

// Through level and upright lines, with round corners.
QPainterPath rounded(const std::vector<QPointF>& corners) {
  QPainterPath path(corners.front());
  for (std::size_t i = 1; i + 1 < corners.size(); ++i) {
    const auto towards = [&](QPointF other) {
      const QLineF line(corners[i], other);
      return line.length() == 0 ? other : line.pointAt(std::min(0.5, 14 / line.length()));
    };
    path.lineTo(towards(corners[i - 1]));
    path.quadTo(corners[i], towards(corners[i + 1]));
  }
  path.lineTo(corners.back());
  return path;
}

class Router {
 public:
  explicit Router(const Drawing& drawing) : drawing_(drawing) {
    for (const Box& box : drawing.boxes) boxes_.push_back(rect_of(box));
    std::ranges::sort(boxes_, {}, [](const QRectF& box) { return std::pair(box.left(), box.top()); });
  }

  Route route(const Link& link) const {
    const QPointF from = output_at(drawing_.boxes[link.from], link.from_row);
    const QPointF to = input_at(drawing_.boxes[link.to], link.to_row) - QPointF(kArrowHead, 0);
    Route route = to.x() > from.x() ? forward(link, from, to) : backward(link, from, to);
    route.bounds = route.line.controlPointRect().adjusted(-kArrowHead, -kArrowHead, kArrowHead, kArrowHead);
    return route;
  }

 private:
  using Boxes = std::vector<QRectF>::const_iterator;

  Boxes first_from(double left) const {
    return std::partition_point(boxes_.begin(), boxes_.end(), [&](const QRectF& box) { return box.left() < left; });
  }

  // The nearest height, above or below as `direction` says, at which a line passes all these boxes.
  static double clear_of(Boxes first, Boxes last, double y, int direction, double margin) {
    for (bool moved = true; moved;) {
      moved = false;
      for (auto box = first; box != last; ++box) {
        if (y <= box->top() - kClearance + 1 || y >= box->bottom() + kClearance - 1) continue;
        y = direction < 0 ? box->top() - margin : box->bottom() + margin;
        moved = true;
      }
    }
    return y;
  }

  // It passes all the boxes between at one height if that is not much longer, and else column by column.
  Route forward(const Link& link, QPointF from, QPointF to) const {
    Route route{.line = QPainterPath(from)};
    const double margin = kClearance + kLane * static_cast<double>((link.from_row + link.to_row) % 2);
    const auto end = first_from(to.x() - kBoxWidth - kClearance);
    const QRectF span = QRectF(from, to).normalized().adjusted(0, -kClearance, 0, kClearance);
    auto first = std::min(first_from(from.x() + kClearance), end);
    if (std::none_of(first, end, [&](const QRectF& box) { return box.intersects(span); })) first = end;
    for (int bends = 0; first != end && bends < kMostBends; ++bends) {
      const double y = route.line.currentPosition().y();
      const auto detour = [&](double height) {
        return std::abs(height - y) + std::abs(height - to.y()) - std::abs(y - to.y());
      };
      const auto passing = [&](Boxes last) {
        const double above = clear_of(first, last, y, -1, margin);
        const double below = clear_of(first, last, y, 1, margin);
        return detour(above) < detour(below) ? above : below;
      };
      auto last = first + 1;
      while (last != end && last->left() < (last - 1)->right() + kClearance) ++last;
      if (end - first <= kMostPassedAtOnce && detour(passing(end)) < detour(passing(last)) + kCostOfBend) last = end;
      const double height = passing(last);
      curve_to(route.line, {first->left() - 4, height});
      route.line.lineTo((last - 1)->right() + 4, height);
      first = last;
    }
    route.label = (route.line.currentPosition() + to) / 2;
    if (route.line.elementCount() > 1) route.label = (QPointF(route.line.elementAt(3)) + route.line.elementAt(4)) / 2;
    curve_to(route.line, to);
    return route;
  }

  // It turns back between its two boxes if there is room, and else below both.
  Route backward(const Link& link, QPointF from, QPointF to) const {
    const QRectF sender = rect_of(drawing_.boxes[link.from]);
    const QRectF receiver = rect_of(drawing_.boxes[link.to]);
    const double lane = kLane * static_cast<double>(link.from == link.to ? 0 : 1 + link.from_row % 3);
    const double right = from.x() + kClearance + lane;
    const double left = to.x() - kLane - lane;
    const double upper = std::min(sender.bottom(), receiver.bottom());
    const bool has_room = std::max(sender.top(), receiver.top()) - upper >= 2 * kClearance;
    const double wanted = (has_room ? upper : std::max(sender.bottom(), receiver.bottom())) + kClearance + 4 + lane;
    const double y = clear_of(first_from(left - kBoxWidth), first_from(right), wanted, 1, kClearance + lane);
    return {.line = rounded({from, {right, from.y()}, {right, y}, {left, y}, {left, to.y()}, to}),
            .label = {right - kBoxWidth / 2.0, y}};
  }

  const Drawing& drawing_;
  std::vector<QRectF> boxes_;  // From left to right.
};

double distance_to(const QPainterPath& line, QPointF point) {
  double least = HUGE_VAL;
  for (const QPolygonF& corners : line.toSubpathPolygons()) {
    for (qsizetype i = 1; i < corners.size(); ++i) {
      const QLineF piece(corners[i - 1], corners[i]);
      const QPointF way = piece.p2() - piece.p1();
      const double along =
          way.isNull() ? 0 : QPointF::dotProduct(point - piece.p1(), way) / QPointF::dotProduct(way, way);
      least = std::min(least, QLineF(point, piece.pointAt(std::clamp(along, 0.0, 1.0))).length());
    }
  }
  return least;
}

Hit hit_box(const Box& box, std::size_t index, QPointF point, double reach) {
  const QRectF rect = rect_of(box);
  if (!rect.adjusted(-reach, 0, reach, 0).contains(point)) return {};
  const double row = std::floor((point.y() - rect.top() - kHeadHeight) / kRowHeight);
  const bool at_left = point.x() < rect.left() + reach;
  const Names& ports = at_left ? box.inputs : box.outputs;
  if ((at_left || point.x() > rect.right() - reach) && row >= 0 && row < static_cast<double>(ports.size())) {
    return {at_left ? Hit::Part::kInput : Hit::Part::kOutput, index, ports[static_cast<std::size_t>(row)]};
  }
  return rect.contains(point) ? Hit{Hit::Part::kBox, index} : Hit();
}

}  // namespace

QFont scene_font(int pixels, bool bold) {
  QFont font = QGuiApplication::font();
  font.setPixelSize(pixels);
  font.setBold(bold);
  font.setHintingPreference(QFont::PreferNoHinting);  // So that a text fits its box at every zoom.
  font.setStyleStrategy(QFont::NoSubpixelAntialias);
  return font;
}

QRectF rect_of(const Box& box) { return QRect(box.at.x, box.at.y, kBoxWidth, box.height()); }
QPointF input_at(const Box& box, std::size_t row) { return QPoint(box.at.x, box.at.y + port_offset(row)); }
QPointF output_at(const Box& box, std::size_t row) { return input_at(box, row) + QPointF(kBoxWidth, 0); }

QRectF spare_at(const Box& box, std::size_t index) {
  const std::size_t row = index / kSparesInRow;
  return {rect_of(box).bottomLeft() + QPointF(-2 + kSpareWidth * static_cast<double>(index % kSparesInRow),
                                              4 + kSpareHeight * static_cast<double>(row)),
          QSizeF(kSpareWidth, kSpareHeight)};
}

QRectF drawer_of(const Box& box) {
  if (box.spare_outputs.empty()) return {};
  return {rect_of(box).bottomLeft(),
          QPointF(rect_of(box).right(), spare_at(box, box.spare_outputs.size() - 1).bottom())};
}

QPainterPath curve(QPointF from, QPointF to) {
  QPainterPath path(from);
  curve_to(path, to);
  return path;
}

Scene::Scene(Drawing shown) : drawing(std::move(shown)) {
  const QFontMetricsF metrics(scene_font(12));
  for (Note& note : drawing.notes) {
    note.text = qt(note.text).left(kLongestNote).toStdString();
    const QRectF text =
        metrics.boundingRect(QRectF(0, 0, kNoteWidth - 2 * kNotePadding, 0), Qt::TextWordWrap, qt(note.text));
    notes.emplace_back(0, 0, kNoteWidth, std::clamp(text.height(), metrics.height(), kTallestNote) + 2 * kNotePadding);
  }
  update();
}

void Scene::update() {
  bounds = {};
  for (const Box& box : drawing.boxes) bounds |= rect_of(box);
  for (std::size_t note = 0; note < notes.size(); ++note) {
    notes[note].moveTo(drawing.notes[note].at.x, drawing.notes[note].at.y);
    bounds |= notes[note];
  }
  const Router router(drawing);
  routes.clear();
  for (const Link& link : drawing.links) bounds |= routes.emplace_back(router.route(link)).bounds;
}

Hit Scene::hit(QPointF point, double reach, std::optional<std::size_t> open) const {
  if (open && drawer_of(drawing.boxes[*open]).contains(point)) {
    const Box& box = drawing.boxes[*open];
    for (std::size_t spare = 0; spare < box.spare_outputs.size(); ++spare) {
      if (spare_at(box, spare).contains(point)) return {Hit::Part::kOutput, *open, box.spare_outputs[spare]};
    }
    if (point.y() < spare_at(box, 0).top()) return {Hit::Part::kBox, *open};
  }
  for (std::size_t box = drawing.boxes.size(); box-- > 0;) {
    if (Hit found = hit_box(drawing.boxes[box], box, point, reach); found.on_box()) return found;
  }
  // Of several arrows in reach, the one whose label is there, and else the nearest.
  Hit nearest;
  double least = reach * 0.7;
  for (std::size_t link = 0; link < routes.size(); ++link) {
    const Route& route = routes[link];
    if (!route.bounds.adjusted(-reach, -reach, reach, reach).contains(point)) continue;
    const QPointF off_label = point - route.label;
    const bool on_label = std::abs(off_label.x()) < kLabelWidth / 2 && std::abs(off_label.y()) < kRowHeight / 2.0;
    const double distance = on_label ? std::abs(off_label.y()) - kRowHeight : distance_to(route.line, point);
    if (distance >= least) continue;
    least = distance;
    nearest = {Hit::Part::kArrow, link};
  }
  if (nearest.part == Hit::Part::kArrow) return nearest;
  for (std::size_t note = notes.size(); note-- > 0;) {
    if (notes[note].contains(point)) return {Hit::Part::kNote, note};
  }
  return {};
}

}  // namespace bennu::designer

#include "designer/ui/board.hpp"

#include <QClipboard>
#include <QGuiApplication>
#include <QPainter>
#include <cmath>

#include "base/text.hpp"
#include "designer/model/arrange.hpp"
#include "designer/model/document.hpp"

namespace bennu::designer {
namespace {

constexpr double kLeastZoom = 0.02;
constexpr double kMostZoom = 3;
constexpr double kMargin = 28;
constexpr int kUsualHeight = 108;

Point snapped(QPointF point) {
  return {static_cast<int>(std::lround(point.x() / kGrid)) * kGrid,
          static_cast<int>(std::lround(point.y() / kGrid)) * kGrid};
}

// Of a new box whose heading is at this point.
Point corner_for(QPointF point) { return snapped(point - QPointF(kBoxWidth, kHeadHeight) / 2); }

std::optional<std::size_t> position_in(const Names& ports, const std::string& port) {
  const auto found = std::ranges::find(ports, port);
  return found == ports.end() ? std::nullopt : std::optional<std::size_t>(found - ports.begin());
}

// Fills in the end of the arrow that has no box yet. False if the box has no port for it.
bool complete(Arrow& arrow, const Box& box) {
  if (arrow.to.empty() && !box.inputs.empty()) {
    arrow.to = box.name;
    arrow.to_port = arrow.from_port == kFailsPort ? box.inputs.back() : box.inputs.front();
  } else if (arrow.from.empty() && !box.outputs.empty()) {
    arrow.from = box.name;
    arrow.from_port = arrow.to_port == "on_failure" ? std::string(kFailsPort) : box.outputs.front();
  }
  return !arrow.from.empty() && !arrow.to.empty();
}

}  // namespace

Board::Board(Document& document) : document_(document) {
  setObjectName("canvas");
  setAccessibleName("Drawing");
  setFocusPolicy(Qt::StrongFocus);
  setMouseTracking(true);
  setAttribute(Qt::WA_OpaquePaintEvent);
  setMinimumSize(240, 160);
  listening_ = {document.changed.listen([this] { reload(); }), document.opened.listen([this] {
                  marks_.problems.clear();
                  reload();
                  select({});
                  fit();
                }),
                document.checked.listen([this] {
                  marks_.problems = problems_by_box(document_.last_check().process);
                  update();
                }),
                theme_changed().listen([this] { update(); })};
}

void Board::reload() {
  gesture_ = Gesture::kNone;
  scene_ = Scene(document_.drawing());
  marks_.pointed = {};
  Selection left = marks_.selection;
  std::erase_if(left.boxes, [&](const std::string& box) { return scene_.drawing.find(box) == nullptr; });
  std::erase_if(left.arrows, [&](const Arrow& arrow) { return scene_.drawing.find(arrow) == nullptr; });
  std::erase_if(left.notes, [&](std::size_t note) { return note >= scene_.notes.size(); });
  select(std::move(left));
  if (fitted_) fit();
}

void Board::set_overlay(Overlay overlay) {
  if (overlay == marks_.overlay) return;
  marks_.overlay = std::move(overlay);
  update();
}

std::vector<std::string> Board::selected_boxes() const { return {selection().boxes.begin(), selection().boxes.end()}; }

void Board::select(Selection selection) {
  const bool differs = selection != marks_.selection;
  marks_.selection = std::move(selection);
  point_at(marks_.pointed);
  update();
  if (differs) selection_changed();
}

void Board::select_all() {
  Selection all;
  for (const Box& box : scene_.drawing.boxes) all.boxes.insert(box.name);
  for (std::size_t note = 0; note < scene_.notes.size(); ++note) all.notes.insert(note);
  select(std::move(all));
}

void Board::show_box(const std::string& name) {
  if (scene_.drawing.find(name) == nullptr) return;
  select({.boxes = {name}});
  if (zoom_ < 0.5) set_zoom(0.8);
  bring_into_view(rect_of(box_named(name)));
}

const Box& Board::box_named(const std::string& name) const {
  const Box* box = scene_.drawing.find(name);
  if (box == nullptr) throw Error("there is no box " + in_quotes(name));
  return *box;
}

QRect Board::box_rect(const std::string& name) const { return view().mapRect(rect_of(box_named(name))).toRect(); }

QPoint Board::input_point(const std::string& box, const std::string& port) const {
  const auto row = position_in(box_named(box).inputs, port);
  if (!row) throw Error(in_quotes(box) + " has no input " + in_quotes(port));
  return view().map(input_at(box_named(box), *row)).toPoint();
}

QPoint Board::output_point(const std::string& box, const std::string& port) const {
  const Box& found = box_named(box);
  if (const auto row = position_in(found.outputs, port)) return view().map(output_at(found, *row)).toPoint();
  const auto spare = position_in(found.spare_outputs, port);
  if (!spare) throw Error(in_quotes(box) + " has no output " + in_quotes(port));
  return view().map(spare_at(found, *spare).center()).toPoint();
}

QPoint Board::arrow_point(const Arrow& arrow) const {
  const Link* link = scene_.drawing.find(arrow);
  if (link == nullptr)
    throw Error("there is no such arrow from " + in_quotes(arrow.from) + " to " + in_quotes(arrow.to));
  return view().map(scene_.routes[static_cast<std::size_t>(link - scene_.drawing.links.data())].label).toPoint();
}

QTransform Board::view() const { return {zoom_, 0, 0, zoom_, origin_.x(), origin_.y()}; }

void Board::set_zoom(double zoom) { zoom_at(QRectF(rect()).center(), zoom); }

void Board::zoom_at(QPointF point, double zoom) {
  const QPointF fixed = in_scene(point);
  zoom_ = std::clamp(zoom, kLeastZoom, kMostZoom);
  scroll_by(point - view().map(fixed));
  zoomed();
}

void Board::scroll_by(QPointF pixels) {
  origin_ += pixels;
  fitted_ = false;
  update();
}

void Board::fit() {
  const QRectF all = scene_.bounds.adjusted(-kMargin, -kMargin, kMargin, 2 * kMargin);
  zoom_ = std::clamp(std::min(width() / all.width(), height() / all.height()), kLeastZoom, 1.0);
  origin_ = scene_.bounds.isEmpty() ? QPoint() : (QRectF(rect()).center() - all.center() * zoom_).toPoint();
  fitted_ = true;
  update();
  zoomed();
}

void Board::bring_into_view(const QRectF& rect) {
  const QRectF shown = view().mapRect(rect);
  if (QRectF(this->rect()).contains(shown)) return;
  const auto shift = [](double low, double high, double room) {
    return low < kMargin ? kMargin - low : std::min(0.0, room - 2 * kMargin - high);
  };
  scroll_by({shift(shown.left(), shown.right(), width()), shift(shown.top(), shown.bottom(), height())});
}

void Board::resizeEvent(QResizeEvent* /*event*/) {
  if (fitted_) fit();
}

bool Board::edit(const std::string& what, const std::function<void(Yaml&)>& change) {
  fitted_ = false;
  try {
    document_.edit(what, change);
    return true;
  } catch (const Error& error) {
    refused(error.what());
    return false;
  }
}

Point Board::free_place(Point wanted) const {
  const auto is_taken = [&](const Box& box) {
    return rect_of(box).intersects(
        QRect(wanted.x, wanted.y, kBoxWidth, kUsualHeight).adjusted(-8, -kRowGap, 8, kRowGap));
  };
  while (std::ranges::any_of(scene_.drawing.boxes, is_taken)) wanted.y += 2 * kGrid;
  return wanted;
}

void Board::add(const std::string& type, std::optional<QPoint> point) {
  if (point) return add_joined(type, corner_for(in_scene(*point)), std::nullopt);
  const Box* before = selection().boxes.size() == 1 ? &box_named(*selection().boxes.begin()) : nullptr;
  const OperatorSpec* spec = document_.registry().find(type);
  if (before == nullptr || before->outputs.empty() || (spec != nullptr && spec->role == Role::kSource)) {
    return add_joined(type, free_place(snapped(in_scene(QPointF(2 * kMargin, height() / 4.0)))), std::nullopt);
  }
  add_joined(type, free_place({before->at.x + kBoxWidth + kColumnGap, before->at.y}),
             Arrow{.from = before->name, .from_port = before->outputs.front()});
}

void Board::add_joined(const std::string& type, Point at, std::optional<Arrow> half) {
  std::string name;
  const bool added = edit("add " + type, [&](Yaml& process) {
    name = add_box(process, document_.drawing(), type, at);
    if (!half) return;
    const Drawing with_it = draw(process, document_.registry());
    if (complete(*half, *with_it.find(name)) && !refusal(process, with_it, document_.registry(), *half)) {
      designer::connect(process, with_it, *half);
    }
  });
  if (!added) return;
  select({.boxes = {name}});
  bring_into_view(rect_of(box_named(name)));
  setFocus();
}

void Board::preview(std::optional<QPoint> point) {
  preview_ = point;
  update();
}

void Board::add_note() {
  const QPointF point = underMouse() ? pointer_ : QPointF(kMargin, kMargin);
  const Note note{.text = "Note", .at = free_place(snapped(in_scene(point)))};
  if (!edit("add a note", [&](Yaml& process) { designer::add_note(process, note); })) return;
  select({.notes = {scene_.notes.size() - 1}});
  bring_into_view(scene_.notes.back());
  settings_wanted();
}

void Board::remove_selected() {
  const Selection removed = selection();
  if (edit("delete", [&](Yaml& process) { remove(process, document_.drawing(), removed); })) select({});
}

void Board::copy_selected() {
  if (selection().boxes.empty() && selection().notes.empty()) return;
  QGuiApplication::clipboard()->setText(qt(copy(document_.tree(), document_.drawing(), selection())));
}

void Board::paste() {
  const bool points_at_nothing = underMouse() && hit_at(pointer_).part == Hit::Part::kNothing;
  paste_text(QGuiApplication::clipboard()->text().toStdString(),
             points_at_nothing ? std::optional(snapped(in_scene(pointer_))) : std::nullopt);
}

void Board::duplicate() {
  if (selection().boxes.empty() && selection().notes.empty()) return;
  paste_text(copy(document_.tree(), document_.drawing(), selection()), std::nullopt);
}

void Board::paste_text(const std::string& text, std::optional<Point> at) {
  QRectF around;
  for (const std::string& box : selection().boxes) around |= rect_of(box_named(box));
  if (around.isEmpty()) around = scene_.bounds;
  const Point corner = at.value_or(free_place(snapped(around.bottomLeft())));
  Selection added;
  const auto change = [&](Yaml& process) {
    added = designer::paste(process, document_.drawing(), document_.registry(), text, corner);
  };
  if (!edit("paste", change)) return;
  select(std::move(added));
  bring_into_view(QRect(corner.x, corner.y, kBoxWidth, kUsualHeight));
}

void Board::tidy_up() {
  const auto change = [&](Yaml& process) {
    tidy(process);
    // A note that a box would hide goes above them all.
    const Scene tidied(draw(process, document_.registry()));
    QPointF next(0, tidied.bounds.top() - kMargin);
    for (std::size_t index = 0; index < tidied.notes.size(); ++index) {
      const QRectF note = tidied.notes[index];
      if (std::ranges::none_of(tidied.drawing.boxes, [&](const Box& box) { return rect_of(box).intersects(note); }))
        continue;
      move_note(process, index, snapped(next - QPointF(0, note.height())));
      next.rx() += kBoxWidth + kColumnGap;
    }
  };
  if (edit("tidy up", change)) fit();
}

void Board::paint_grid(QPainter& painter) const {
  const double step = 3 * kGrid * zoom_;
  if (step < 12) return;
  QList<QPointF> dots;
  const QPointF first(std::fmod(origin_.x(), step), std::fmod(origin_.y(), step));
  for (int row = 0; first.y() + row * step < height(); ++row) {
    for (int column = 0; first.x() + column * step < width(); ++column) dots << first + QPointF(column, row) * step;
  }
  painter.setPen(QPen(theme().grid, 1));
  painter.drawPoints(dots.data(), static_cast<int>(dots.size()));
}

void Board::paint_gesture(QPainter& painter) const {
  const QColor accent = theme().accent;
  painter.setPen(QPen(accent, 1.5 / zoom_, Qt::DashLine));
  painter.setBrush(QColor(accent.red(), accent.green(), accent.blue(), 24));
  if (preview_) {
    const Point corner = corner_for(in_scene(*preview_));
    painter.drawRoundedRect(corner.x, corner.y, kBoxWidth, kUsualHeight, 9, 9);
  }
  if (gesture_ == Gesture::kFrame && dragging_) painter.drawRect(QRectF(pressed_at_, in_scene(pointer_)));
  if (gesture_ != Gesture::kWire || !dragging_) return;

  const QPointF end = in_scene(pointer_);
  painter.strokePath(wire_.start.part == Hit::Part::kOutput ? curve(wire_.anchor, end) : curve(end, wire_.anchor),
                     QPen(wire_.refusal ? theme().bad : accent, 2 / std::min(zoom_, 1.0)));
  if (!wire_.refusal) return;
  painter.resetTransform();
  QRect words = painter.fontMetrics().boundingRect(QRect(0, 0, 280, 0), Qt::TextWordWrap, qt(*wire_.refusal));
  words.moveTo(std::min(pointer_.toPoint().x() + 36, width() - words.width() - 14),
               std::min(pointer_.toPoint().y() + 28, height() - words.height() - 14));
  painter.setPen(theme().bad);
  painter.setBrush(theme().surface);
  painter.drawRoundedRect(words.adjusted(-32, -8, 10, 8), 6, 6);
  paint_tone(painter, QRect(words.left() - 23, words.top(), 15, 15), Tone::kBad);
  painter.setPen(theme().text);
  painter.drawText(words, Qt::TextWordWrap, qt(*wire_.refusal));
}

void Board::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.fillRect(rect(), theme().canvas);
  paint_grid(painter);
  if (scene_.bounds.isEmpty() && !preview_) {
    painter.setPen(theme().muted);
    painter.drawText(rect(), Qt::AlignCenter | Qt::TextWordWrap,
                     document_.syntax_error()
                         ? "There is nothing to draw until the text is mended."
                         : "Drag a sensor here from the list on the left,\nor double-click to search for one.");
  }
  painter.setTransform(view());
  painter.setRenderHint(QPainter::Antialiasing);
  paint_scene(painter, scene_, marks_, view().inverted().mapRect(QRectF(rect())));
  paint_gesture(painter);
}

}  // namespace bennu::designer

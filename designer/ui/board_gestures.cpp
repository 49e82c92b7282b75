#include <QApplication>
#include <QMenu>
#include <QMimeData>
#include <QMouseEvent>
#include <QTextDocument>
#include <QToolTip>
#include <cmath>
#include <utility>

#include "designer/model/document.hpp"
#include "designer/ui/board.hpp"

namespace bennu::designer {
namespace {

using Part = Hit::Part;

constexpr double kReach = 10;  // In pixels.

int to_grid(double length) { return static_cast<int>(std::lround(length / kGrid)) * kGrid; }

const char* meaning_of(const std::string& port) {
  if (port == kMissingPort) return "Reports on an input that is absent or back, and rows that lack a required value.";
  if (port == kBypassPort) return "This box's input, while the box itself is unavailable.";
  if (port == kLatePort) return "Rows that came too late for their time.";
  if (port == kRejectedPort) return "Rows that it could not process, with the reason.";
  if (port == kFailsPort) return "Starts a workflow whenever this box becomes unavailable.";
  return "Drag to connect.";
}

QPoint direction_of(int key) {
  return {static_cast<int>(key == Qt::Key_Right) - static_cast<int>(key == Qt::Key_Left),
          static_cast<int>(key == Qt::Key_Down) - static_cast<int>(key == Qt::Key_Up)};
}

// One of its ends has no box yet.
Arrow half_arrow(const Drawing& drawing, const Hit& start) {
  const std::string& box = drawing.boxes[start.index].name;
  if (start.part == Part::kOutput) return {.from = box, .from_port = start.port};
  return {.to = box, .to_port = start.port};
}

// On a box but not on one of its ports, it takes the one that is likeliest.
std::optional<Arrow> whole_arrow(const Drawing& drawing, const Hit& start, const Hit& end) {
  if (!end.on_box() || (end.index == start.index && (end.part == Part::kBox || end.part == start.part))) return {};
  const Box& box = drawing.boxes[end.index];
  Arrow arrow = half_arrow(drawing, start);
  if (start.part == Part::kOutput) {
    const auto is_free = [&](const std::string& port) {
      return std::ranges::none_of(drawing.links,
                                  [&](const Link& link) { return link.to == end.index && link.arrow.to_port == port; });
    };
    const auto free = std::ranges::find_if(box.inputs, is_free);
    arrow.to = box.name;
    if (!box.inputs.empty()) arrow.to_port = free != box.inputs.end() ? *free : box.inputs.front();
    if (box.family == Family::kWorkflow) arrow.to_port = box.inputs[start.port == kFailsPort ? 1 : 0];
    if (end.part == Part::kInput) arrow.to_port = end.port;
  } else {
    arrow.from = box.name;
    arrow.from_port = box.outputs.empty() ? std::string(kOutPort) : box.outputs.front();
    if (start.port == "on_failure") arrow.from_port = kFailsPort;
    if (end.part == Part::kOutput) arrow.from_port = end.port;
  }
  return arrow;
}

}  // namespace

Hit Board::hit_at(QPointF point) const {
  return scene_.hit(in_scene(point), std::clamp(kReach / zoom_, kReach, 3 * kReach), marks_.open);
}

void Board::point_at(const Hit& hit) {
  std::optional<std::size_t> open;
  if (selection().boxes.size() == 1 && marks_.overlay.boxes.empty()) {
    const auto selected = scene_.drawing.index.find(*selection().boxes.begin());
    if (selected != scene_.drawing.index.end()) open = selected->second;
  }
  if (hit.on_box() && gesture_ == Gesture::kNone) open = hit.index;
  if (gesture_ == Gesture::kWire) open = wire_.start.index;
  if (hit == marks_.pointed && open == marks_.open) return;
  marks_.pointed = hit;
  marks_.open = open;
  setCursor(hit.part == Part::kInput || hit.part == Part::kOutput ? Qt::CrossCursor : Qt::ArrowCursor);
  update();
}

void Board::click_on(const Hit& hit, bool extend) {
  Selection chosen = extend ? selection() : Selection();
  const auto toggle = [](auto& set, const auto& item) {
    if (!set.insert(item).second) set.erase(item);
  };
  if (hit.on_box()) toggle(chosen.boxes, scene_.drawing.boxes[hit.index].name);
  if (hit.part == Part::kArrow) toggle(chosen.arrows, scene_.drawing.links[hit.index].arrow);
  if (hit.part == Part::kNote) toggle(chosen.notes, hit.index);
  select(std::move(chosen));
}

void Board::mousePressEvent(QMouseEvent* event) {
  if (gesture_ != Gesture::kNone) return;
  pointer_ = event->position();
  pressed_at_ = in_scene(pointer_);
  pressed_ = hit_at(pointer_);
  dragging_ = false;
  moved_ = {};
  if (event->button() == Qt::MiddleButton || (event->button() == Qt::LeftButton && space_held_)) {
    gesture_ = Gesture::kPan;
    setCursor(Qt::ClosedHandCursor);
    return;
  }
  if (event->button() != Qt::LeftButton) return;
  if (pressed_.part == Part::kInput || pressed_.part == Part::kOutput) {
    const std::string& box = scene_.drawing.boxes[pressed_.index].name;
    const QPoint port =
        pressed_.part == Part::kInput ? input_point(box, pressed_.port) : output_point(box, pressed_.port);
    wire_ = {.start = pressed_, .anchor = in_scene(port)};
    gesture_ = Gesture::kWire;
    return;
  }
  const bool extend = event->modifiers().testAnyFlags(Qt::ShiftModifier | Qt::ControlModifier);
  const bool is_selected = pressed_.part == Part::kBox
                               ? selection().boxes.contains(scene_.drawing.boxes[pressed_.index].name)
                               : pressed_.part == Part::kNote && selection().notes.contains(pressed_.index);
  if (extend || !is_selected) click_on(pressed_, extend);
  kept_ = selection();
  if (pressed_.part == Part::kNothing) {
    gesture_ = Gesture::kFrame;
  } else if (pressed_.part == Part::kArrow) {
    arrow_clicked(Arrow(scene_.drawing.links[pressed_.index].arrow));
  } else if (!extend) {
    gesture_ = Gesture::kMove;
  }
}

void Board::mouseMoveEvent(QMouseEvent* event) {
  const QPointF before = std::exchange(pointer_, event->position());
  if (gesture_ == Gesture::kNone) return point_at(hit_at(pointer_));
  if (gesture_ == Gesture::kPan) return scroll_by(pointer_ - before);
  dragging_ = dragging_ || (pointer_ - view().map(pressed_at_)).manhattanLength() > 4;
  if (!dragging_) return;
  if (gesture_ == Gesture::kFrame) drag_frame();
  if (gesture_ == Gesture::kMove) drag_selection(event->globalPosition().toPoint());
  if (gesture_ == Gesture::kWire) drag_wire();
  update();
}

void Board::drag_frame() {
  const QRectF frame = QRectF(pressed_at_, in_scene(pointer_)).normalized();
  Selection framed = kept_;
  for (const Box& box : scene_.drawing.boxes) {
    if (frame.intersects(rect_of(box))) framed.boxes.insert(box.name);
  }
  for (std::size_t note = 0; note < scene_.notes.size(); ++note) {
    if (frame.intersects(scene_.notes[note])) framed.notes.insert(note);
  }
  select(std::move(framed));
}

// Only the scene moves. The document hears of it once, at the end.
void Board::drag_selection(QPoint on_screen) {
  const bool has_left = !rect().contains(pointer_.toPoint());
  const Drawing& resting = document_.drawing();
  const Point held = pressed_.part == Part::kBox ? resting.boxes[pressed_.index].at : resting.notes[pressed_.index].at;
  const QPointF way = in_scene(pointer_) - pressed_at_;
  // Onto the grid, unless it stays level or in its column.
  const auto offset = [](int from, double by) { return to_grid(by) == 0 ? 0 : to_grid(from + by) - from; };
  moved_ = has_left ? Point() : Point{offset(held.x, way.x()), offset(held.y, way.y())};
  const auto shifted = [&](Point at) { return Point{at.x + moved_.x, at.y + moved_.y}; };
  for (const std::string& name : selection().boxes) {
    scene_.drawing.boxes[resting.index.at(name)].at = shifted(resting.find(name)->at);
  }
  for (const std::size_t note : selection().notes) scene_.drawing.notes[note].at = shifted(resting.notes[note].at);
  scene_.update();
  QWidget* target = has_left && pressed_.part == Part::kBox ? QApplication::widgetAt(on_screen) : nullptr;
  while (target != nullptr && !target->acceptDrops()) target = target->parentWidget();
  hand_over(target, on_screen, false);
}

// A QDrag would take the mouse away for good, though the box may come back to the canvas.
void Board::hand_over(QWidget* target, QPoint on_screen, bool drop) {
  QMimeData data;
  const auto offer = [&](QDropEvent&& event) {
    QApplication::sendEvent(target, &event);
    return event.isAccepted();
  };
  if (drop_target_ != nullptr && drop_target_ != target) {
    QDragLeaveEvent leave;
    QApplication::sendEvent(drop_target_, &leave);
    drop_target_ = nullptr;
  }
  setCursor(Qt::ArrowCursor);
  if (target == nullptr) return;
  data.setData(kBoxMimeType, QByteArray::fromStdString(scene_.drawing.boxes[pressed_.index].name));
  const QPoint at = target->mapFromGlobal(on_screen);
  if (drop_target_ == nullptr && !offer(QDragEnterEvent(at, Qt::MoveAction, &data, Qt::LeftButton, {}))) return;
  drop_target_ = drop ? nullptr : target;
  if (drop) {
    offer(QDropEvent(at, Qt::MoveAction, &data, Qt::LeftButton, {}));
  } else {
    setCursor(offer(QDragMoveEvent(at, Qt::MoveAction, &data, Qt::LeftButton, {})) ? Qt::DragMoveCursor
                                                                                   : Qt::ForbiddenCursor);
  }
}

void Board::drag_wire() {
  const QPointF inside(std::clamp<double>(pointer_.x(), 0, width()), std::clamp<double>(pointer_.y(), 0, height()));
  if (inside != pointer_) scroll_by((inside - pointer_) / 4);
  const std::optional<Arrow> arrow = whole_arrow(scene_.drawing, wire_.start, hit_at(pointer_));
  if (arrow != wire_.arrow) {
    wire_.arrow = arrow;
    wire_.refusal = arrow ? refusal(document_.tree(), document_.drawing(), document_.registry(), *arrow) : std::nullopt;
  }
  if (!arrow || wire_.refusal) return point_at({});
  point_at(wire_.start.part == Part::kOutput
               ? Hit{Part::kInput, scene_.drawing.index.at(arrow->to), arrow->to_port}
               : Hit{Part::kOutput, scene_.drawing.index.at(arrow->from), arrow->from_port});
}

void Board::finish_wire(const Wire& wire, QPoint on_screen) {
  if (wire.refusal) return refused(*wire.refusal);
  if (wire.arrow) {
    edit("connect", [&](Yaml& process) {
      store_places(process, document_.drawing());
      designer::connect(process, document_.drawing(), *wire.arrow);
    });
  } else if (rect().contains(pointer_.toPoint()) && !hit_at(pointer_).on_box()) {
    const QPointF port = in_scene(pointer_) - QPointF(wire.start.part == Part::kInput ? kBoxWidth : 0, port_offset(0));
    type_wanted(on_screen, [this, port, half = half_arrow(scene_.drawing, wire.start)](const std::string& type) {
      add_joined(type, {to_grid(port.x()), to_grid(port.y())}, half);
    });
  }
}

void Board::mouseReleaseEvent(QMouseEvent* event) {
  if (event->buttons() != Qt::NoButton) return;
  const Gesture gesture = std::exchange(gesture_, Gesture::kNone);
  const QPoint on_screen = event->globalPosition().toPoint();
  if ((gesture == Gesture::kMove || gesture == Gesture::kWire) && !dragging_) {
    click_on(pressed_, false);
  } else if (gesture == Gesture::kWire) {
    finish_wire(Wire(wire_), on_screen);
  } else if (gesture == Gesture::kMove && drop_target_ != nullptr) {
    hand_over(drop_target_, on_screen, true);
  } else if (gesture == Gesture::kMove && moved_ != Point()) {
    if (!edit("move", [&](Yaml& process) { move_by(process, document_.drawing(), selection(), moved_); })) reload();
  }
  unsetCursor();
  point_at(hit_at(pointer_));
  update();
}

void Board::cancel_gesture() {
  hand_over(nullptr, {}, false);
  reload();
}

void Board::mouseDoubleClickEvent(QMouseEvent* event) {
  if (event->button() != Qt::LeftButton) return mousePressEvent(event);
  const Hit hit = hit_at(event->position());
  if (hit.part == Part::kNothing) {
    type_wanted(event->globalPosition().toPoint(),
                [this, at = event->pos()](const std::string& type) { add(type, at); });
  } else if (hit.part == Part::kBox || hit.part == Part::kNote) {
    click_on(hit, false);
    settings_wanted();
  } else {
    mousePressEvent(event);
  }
}

void Board::wheelEvent(QWheelEvent* event) {
  if (event->modifiers().testFlag(Qt::ControlModifier)) {
    return zoom_at(event->position(), zoom_ * std::pow(1.0015, event->angleDelta().y()));
  }
  const QPoint pixels = event->pixelDelta().isNull() ? event->angleDelta() / 2 : event->pixelDelta();
  scroll_by(event->modifiers().testFlag(Qt::ShiftModifier) ? pixels.transposed() : pixels);
}

// To the nearest box that lies in that direction.
void Board::step_selection(QPoint direction) {
  const Box* nearest = scene_.drawing.boxes.empty() ? nullptr : &scene_.drawing.boxes.front();
  if (!selection().boxes.empty()) {
    const Box& from = box_named(*selection().boxes.begin());
    double least = HUGE_VAL;
    nearest = &from;
    for (const Box& box : scene_.drawing.boxes) {
      const QPointF way = rect_of(box).topLeft() - rect_of(from).topLeft();
      const double along = QPointF::dotProduct(way, direction);
      const double distance = along + 3 * (way.manhattanLength() - along);
      if (along <= 0 || distance >= least) continue;
      least = distance;
      nearest = &box;
    }
  }
  if (nearest != nullptr) show_box(nearest->name);
}

void Board::keyPressEvent(QKeyEvent* event) {
  const QPoint direction = direction_of(event->key());
  if (event->key() == Qt::Key_Escape) {
    gesture_ == Gesture::kNone ? select({}) : cancel_gesture();
  } else if (gesture_ != Gesture::kNone) {
    return;
  } else if (event->key() == Qt::Key_Space) {
    space_held_ = true;
  } else if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) {
    settings_wanted();
  } else if (direction.isNull()) {
    event->ignore();
  } else if (!event->modifiers().testFlag(Qt::ShiftModifier)) {
    step_selection(direction);
  } else if (!selection().boxes.empty() || !selection().notes.empty()) {
    const Point offset{direction.x() * kGrid, direction.y() * kGrid};
    edit("move", [&](Yaml& process) { move_by(process, document_.drawing(), selection(), offset); });
  }
}

void Board::keyReleaseEvent(QKeyEvent* event) {
  if (event->key() == Qt::Key_Space && !event->isAutoRepeat()) space_held_ = false;
}

void Board::contextMenuEvent(QContextMenuEvent* event) {
  if (gesture_ != Gesture::kNone) return;
  const bool by_mouse = event->reason() == QContextMenuEvent::Mouse;
  const Hit hit = by_mouse ? hit_at(event->pos()) : Hit();
  std::string box = hit.on_box() ? scene_.drawing.boxes[hit.index].name : "";
  if (!by_mouse && selection().boxes.size() == 1) box = *selection().boxes.begin();
  if (by_mouse && !selection().boxes.contains(box)) click_on(hit, false);
  auto* menu = new QMenu(this);
  menu->setAttribute(Qt::WA_DeleteOnClose);
  menu->addActions(actions());
  if (!box.empty()) {
    menu->addSeparator();
    box_menu(box, *menu);
  }
  menu->popup(event->globalPos());
}

QString Board::tip_for(const Hit& hit) const {
  if (hit.part == Part::kInput || hit.part == Part::kOutput)
    return qt(port_label(hit.port)) + "\n" + meaning_of(hit.port);
  if (hit.part == Part::kArrow) {
    const Arrow& arrow = scene_.drawing.links[hit.index].arrow;
    return qt(arrow.from + "." + port_label(arrow.from_port) + " → " + arrow.to + "." + arrow.to_port);
  }
  if (hit.part != Part::kBox) return {};
  const Box& box = scene_.drawing.boxes[hit.index];
  const std::string description = text_at(document_.tree(), box.path / "description");
  QStringList lines = {qt(box.name), qt(description.empty() && box.spec != nullptr ? box.spec->help : description)};
  if (marks_.overlay.boxes.contains(box.name)) lines << qt(marks_.overlay.boxes.at(box.name).detail);
  const LoadedProcess& checked = document_.last_check().process;
  for (const auto* problems : {&checked.errors, &checked.warnings}) {
    for (const Problem& problem : *problems) {
      if (problem.op == box.name) lines << qt(Problem{.key = problem.key, .cause = problem.cause}.text());
    }
  }
  lines.removeAll("");
  return lines.join('\n').left(2000);
}

bool Board::event(QEvent* event) {
  if (event->type() == QEvent::ToolTip) {
    const auto* help = static_cast<QHelpEvent*>(event);
    const QString tip = tip_for(hit_at(help->pos()));
    QToolTip::showText(help->globalPos(), tip.isEmpty() ? tip : Qt::convertFromPlainText(tip, Qt::WhiteSpaceNormal),
                       this);
    return true;
  }
  if (event->type() == QEvent::NativeGesture) {
    const auto* pinch = static_cast<QNativeGestureEvent*>(event);
    if (pinch->gestureType() == Qt::ZoomNativeGesture) zoom_at(pinch->position(), zoom_ * (1 + pinch->value()));
  }
  if (event->type() == QEvent::Leave && gesture_ == Gesture::kNone) point_at({});
  if (event->type() == QEvent::FocusOut) {
    space_held_ = false;
    if (gesture_ != Gesture::kNone) cancel_gesture();
  }
  return Canvas::event(event);
}

}  // namespace bennu::designer

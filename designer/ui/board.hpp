#pragma once

#include <QPointer>
#include <QTransform>
#include <functional>
#include <optional>

#include "designer/ui/canvas.hpp"
#include "designer/ui/painting.hpp"

namespace bennu::designer {

// The canvas, with what only the window's own parts need of it. board.cpp has its view and commands, and
// board_gestures.cpp the mouse and the keys.
class Board final : public Canvas {
 public:
  explicit Board(Document& document);

  void set_overlay(Overlay overlay) override;
  const Overlay& overlay() const override { return marks_.overlay; }
  std::vector<std::string> selected_boxes() const override;
  void show_box(const std::string& name) override;
  QRect box_rect(const std::string& name) const override;
  QPoint input_point(const std::string& box, const std::string& port) const override;
  QPoint output_point(const std::string& box, const std::string& port) const override;
  QPoint arrow_point(const Arrow& arrow) const override;

  const Scene& scene() const { return scene_; }
  const Marks& marks() const { return marks_; }
  const Selection& selection() const { return marks_.selection; }
  void select(Selection selection);
  void select_all();

  double zoom() const { return zoom_; }
  void set_zoom(double zoom);
  // It stays fitted as its size changes, until the view or the drawing is changed by hand.
  void fit();

  // At a point of this widget. Without one, it goes after the selected box and is connected to it.
  void add(const std::string& type, std::optional<QPoint> point = std::nullopt);
  // Shows where a box would land. Nothing ends that.
  void preview(std::optional<QPoint> point);
  void add_note();
  void remove_selected();
  void copy_selected();
  void paste();
  void duplicate();
  void tidy_up();

  Signal<> zoomed;
  Signal<const std::string&> refused;  // With the reason.
  Signal<> settings_wanted;            // Of what is selected.
  // Asks for a type to be chosen, at a point of the screen, and then to be called with it.
  Signal<QPoint, const std::function<void(const std::string&)>&> type_wanted;

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void keyReleaseEvent(QKeyEvent* event) override;
  void contextMenuEvent(QContextMenuEvent* event) override;

 private:
  enum class Gesture : std::uint8_t { kNone, kPan, kFrame, kMove, kWire };

  // An arrow that is being drawn, from either of its ends.
  struct Wire {
    Hit start;
    QPointF anchor;
    std::optional<Arrow> arrow;  // If it were let go now.
    std::optional<std::string> refusal;
  };

  void reload();
  QTransform view() const;
  QPointF in_scene(QPointF point) const { return view().inverted().map(point); }
  const Box& box_named(const std::string& name) const;
  void zoom_at(QPointF point, double zoom);
  void scroll_by(QPointF pixels);
  void bring_into_view(const QRectF& rect);
  Point free_place(Point wanted) const;
  // False if it is refused.
  bool edit(const std::string& what, const std::function<void(Yaml&)>& change);
  void add_joined(const std::string& type, Point at, std::optional<Arrow> half);
  void paste_text(const std::string& text, std::optional<Point> at);
  void paint_grid(QPainter& painter) const;
  void paint_gesture(QPainter& painter) const;

  Hit hit_at(QPointF point) const;
  void point_at(const Hit& hit);
  void click_on(const Hit& hit, bool extend);
  void drag_frame();
  void drag_selection(QPoint on_screen);
  void drag_wire();
  void hand_over(QWidget* target, QPoint on_screen, bool drop);
  void finish_wire(const Wire& wire, QPoint on_screen);
  void cancel_gesture();
  void step_selection(QPoint direction);
  QString tip_for(const Hit& hit) const;

  Document& document_;
  Scene scene_;
  Marks marks_;
  double zoom_ = 1;
  QPointF origin_;  // Where the scene's own is, in this widget.
  bool fitted_ = true;
  std::optional<QPoint> preview_;

  Gesture gesture_ = Gesture::kNone;
  bool dragging_ = false;  // The pointer has gone far enough from where it was pressed.
  bool space_held_ = false;
  Hit pressed_;
  QPointF pressed_at_;  // In the scene.
  QPointF pointer_;     // In this widget.
  Selection kept_;      // What a frame adds to.
  Point moved_;
  Wire wire_;
  QPointer<QWidget> drop_target_;
  std::vector<Listening> listening_;
};

}  // namespace bennu::designer

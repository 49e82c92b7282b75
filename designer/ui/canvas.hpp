#pragma once

#include <QWidget>
#include <memory>
#include <string>
#include <vector>

#include "designer/model/signal.hpp"
#include "designer/ui/overlay.hpp"

class QMenu;

namespace bennu::designer {

class Document;

// A box that is dragged out of the canvas goes back to its place. The widget under the pointer, if it accepts drops,
// gets Qt's drag and drop events, with the box's name in UTF-8 as this type. QTest's mouse events are enough for that.
constexpr const char* kBoxMimeType = "application/x-bennu-box";

// Shows a document's drawing, and edits it by mouse and keys.
class Canvas : public QWidget {
 public:
  using QWidget::QWidget;

  virtual void set_overlay(Overlay overlay) = 0;
  virtual const Overlay& overlay() const = 0;

  virtual std::vector<std::string> selected_boxes() const = 0;
  // Selects it alone, and brings it into view.
  virtual void show_box(const std::string& name) = 0;

  // Where things are, in this widget's coordinates. Each throws an Error if there is no such thing.
  virtual QRect box_rect(const std::string& name) const = 0;
  virtual QPoint input_point(const std::string& box, const std::string& port) const = 0;
  virtual QPoint output_point(const std::string& box, const std::string& port) const = 0;
  virtual QPoint arrow_point(const Arrow& arrow) const = 0;

  Signal<> selection_changed;
  Signal<const Arrow&> arrow_clicked;
  Signal<const std::string&, QMenu&> box_menu;  // Before a box's menu opens, for adding to it.
};

}  // namespace bennu::designer

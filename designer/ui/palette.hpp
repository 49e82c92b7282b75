#pragma once

#include <QFrame>
#include <string>

#include "designer/model/signal.hpp"

class QLineEdit;
class QListWidget;

namespace bennu {
class Registry;
}

namespace bennu::designer {

// The operator types by family, with a search field above them.
class Palette final : public QFrame {
 public:
  Palette(const Registry& registry, QWidget* parent);

  void start_search();

  Signal<const std::string&> chosen;  // By Enter or a double click; in a pop-up, by a single one.
  // A type is being dragged, at this point of the screen. The last argument says that it has been let go.
  Signal<const std::string&, QPoint, bool> dragged;

 protected:
  bool eventFilter(QObject* watched, QEvent* event) override;

 private:
  void fill();
  void choose();
  bool follow_mouse(const QMouseEvent& event);

  const Registry& registry_;
  QLineEdit* search_;
  QListWidget* list_;
  QStringList folded_;  // The titles of groups.
  std::string held_;    // The type on which the mouse was pressed.
  QPoint held_at_;
  bool dragging_ = false;
};

}  // namespace bennu::designer

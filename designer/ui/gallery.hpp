#pragma once

#include <QWidget>
#include <string>

#include "designer/model/signal.hpp"
#include "designer/ui/files.hpp"

class QVBoxLayout;

namespace bennu {
class Registry;
}

namespace bennu::designer {

// What the window opens on: unsaved work, recent files and the examples.
class Gallery final : public QWidget {
 public:
  // The actions become its buttons.
  Gallery(const Registry& registry, const QList<QAction*>& actions);

  void refresh(const QStringList& recent_files);

  Signal<const std::string&> example_chosen;  // By its name.
  Signal<const std::string&> file_chosen;
  Signal<const UnsavedWork&> work_chosen;

 private:
  QVBoxLayout* column_;
  QWidget* personal_ = nullptr;
};

}  // namespace bennu::designer

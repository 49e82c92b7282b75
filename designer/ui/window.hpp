#pragma once

#include <QMainWindow>
#include <memory>
#include <string>
#include <vector>

#include "designer/model/signal.hpp"
#include "designer/ui/theme.hpp"

namespace bennu {
class Registry;
}

namespace bennu::designer {

class Canvas;
class Document;

// The designer's window, as far as others may extend it. What is attached to it must go before it does.
class Window : public QMainWindow {
 public:
  virtual Document& document() = 0;
  virtual Canvas& canvas() = 0;
  // The files of the plug-ins whose types the document's registry has.
  virtual const std::vector<std::string>& plugins() const = 0;

  // Both first offer to save unsaved work. False if the user declines to go on, or the file cannot be read.
  virtual bool open_file(const std::string& path) = 0;
  // As an unmodified document. `path` says where its relative paths start, and may be empty. Saving asks for a name.
  virtual bool open_text(const std::string& text, const std::string& path) = 0;

  // It starts hidden, has an entry in the View menu, and is out of sight while the gallery shows. On the left and at
  // the bottom it becomes a tab beside what is there; on the right it goes above the settings.
  virtual QDockWidget* add_dock(const QString& title, QWidget* content, Qt::DockWidgetArea area) = 0;
  // A strip above the canvas, as high as the widget asks while it is visible.
  virtual void add_banner(QWidget* banner) = 0;
  virtual QMenu& run_menu() = 0;
  // The right end of the tool bar. It shows its actions' texts, and the action named "primary" in the accent colour.
  virtual QToolBar& run_bar() = 0;
  // A line of plain text over the canvas, for some seconds.
  virtual void tell(Tone tone, const std::string& text) = 0;

  Signal<bool&> closing;  // Set it to false to keep the window open.
  Signal<> closed;
};

// It opens on the gallery. The registry must outlive it.
std::unique_ptr<Window> make_window(const Registry& registry, std::vector<std::string> plugins = {});

}  // namespace bennu::designer

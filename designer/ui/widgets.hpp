#pragma once

#include <QLabel>
#include <QToolButton>
#include <functional>

#include "designer/ui/theme.hpp"

namespace bennu::designer {

// It wraps, and takes its text for plain whatever is in it. `style` is one of the names in style.qss.
inline QLabel* label(const QString& text, const char* style = "") {
  auto* made = new QLabel;
  made->setTextFormat(Qt::PlainText);
  made->setText(text);
  made->setWordWrap(true);
  made->setMinimumWidth(1);
  made->setObjectName(style);
  return made;
}

inline QToolButton* icon_button(Icon which, const QString& name, const std::function<void()>& on_click) {
  auto* button = new QToolButton;
  button->setIcon(icon(which));
  button->setIconSize({14, 14});
  button->setText(name);
  button->setToolTip(name);
  QObject::connect(button, &QToolButton::clicked, button, on_click);
  return button;
}

// Whether a widget that edits the document should leave this key to the document's own undo and redo.
bool is_undo_shortcut(const QEvent& event);
// So that scrolling through a form cannot change it.
void ignore_wheel(QWidget& widget);

}  // namespace bennu::designer

#pragma once

#include <QColor>
#include <cstdint>
#include <string>

#include "designer/model/signal.hpp"

class QIcon;
class QPainter;
class QRectF;

namespace bennu::designer {

// How things stand. Each has a colour and a shape, so that the colour is never needed.
enum class Tone : std::uint8_t {
  kIdle,     // A ring.
  kGood,     // A tick in a disc.
  kBusy,     // A turning arrow.
  kWarning,  // An exclamation mark in a triangle.
  kBad,      // A cross in a square.
};

enum class Icon : std::uint8_t {
  kGallery,
  kNew,
  kOpen,
  kSave,
  kUndo,
  kRedo,
  kTidy,
  kNote,
  kZoomIn,
  kZoomOut,
  kFit,
  kText,
  kAdd,
  kRemove,
  kUp,
  kDown,
  kSearch,
  kRun,
  kStop,
  kDeploy,
  kConnect,
  kDevice,
  kSensor,
  kFilter,
  kCoordinator,
  kOutput,
  kWorkflow,
  kUnknown,
};

struct Theme {
  bool dark = false;
  QColor window;   // Behind panels and bars.
  QColor surface;  // Of boxes, fields, lists and plots.
  QColor canvas;
  QColor grid;
  QColor border;
  QColor text;
  QColor muted;  // Text of less weight.
  QColor accent;
  QColor arrow;
  QColor failure;  // Of failure ports and branches.
  QColor note;
  QColor good;
  QColor warning;
  QColor bad;

  QColor of(Tone tone) const;
};

const Theme& theme();
// Restyles the whole application.
void set_theme(bool dark);
Signal<>& theme_changed();

// These icons are drawn when they are shown, so they follow the theme and suit any resolution.
QIcon icon(Icon which);
QIcon icon(Tone tone);
void paint_icon(QPainter& painter, const QRectF& square, Icon which, const QColor& colour);
void paint_tone(QPainter& painter, const QRectF& square, Tone tone);

// `share` of the way from one to the other.
QColor mixed(const QColor& from, const QColor& to, double share);

inline QString qt(std::string_view text) { return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size())); }

}  // namespace bennu::designer

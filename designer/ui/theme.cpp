#include "designer/ui/theme.hpp"

#include <QApplication>
#include <QFile>
#include <QIconEngine>
#include <QPainter>
#include <QPalette>
#include <QSvgRenderer>
#include <array>
#include <cmath>
#include <map>

namespace bennu::designer {
namespace {

const Theme kLight{.window = 0xf6f7f9,
                   .surface = 0xffffff,
                   .canvas = 0xeef0f4,
                   .grid = 0xcdd2db,
                   .border = 0xd3d8e0,
                   .text = 0x1c2330,
                   .muted = 0x5f6978,
                   .accent = 0x2563eb,
                   .arrow = 0x6b7688,
                   .failure = 0xc2570c,
                   .note = 0xfff4c2,
                   .good = 0x15803d,
                   .warning = 0xb7790a,
                   .bad = 0xd12b2b};
const Theme kDark{.dark = true,
                  .window = 0x1d2129,
                  .surface = 0x272c37,
                  .canvas = 0x15181e,
                  .grid = 0x333a47,
                  .border = 0x3b4352,
                  .text = 0xe6e9ef,
                  .muted = 0x9ba5b5,
                  .accent = 0x6ea8ff,
                  .arrow = 0x8b96a9,
                  .failure = 0xf59e57,
                  .note = 0x4a4223,
                  .good = 0x4ac97e,
                  .warning = 0xf0b93f,
                  .bad = 0xff7070};
const Theme* current = &kLight;

// SVG paths in a square of 24, in the order of Icon.
constexpr auto kIconPaths = std::to_array<const char*>({
    "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
    "M6 3h8l5 5v13H6zM14 3v5h5",
    "M3 19V5h6l2 3h8v3M3 19l3-8h16l-3 8z",
    "M4 4h13l3 3v13H4zM8 4v5h7V4M8 20v-6h8v6",
    "M8 5L4 9l4 4M4 9h10a5 5 0 0 1 0 10h-4",
    "M16 5l4 4-4 4M20 9H10a5 5 0 0 0 0 10h4",
    "M3 9h6v6H3zM15 3h6v6h-6zM15 15h6v6h-6zM9 12h3M15 6h-3v12h3",
    "M4 4h16v10l-6 6H4zM20 14h-6v6M8 9h8",
    "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L21 21M8 10.5h5M10.5 8v5",
    "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L21 21M8 10.5h5",
    "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
    "M8 7l-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14",
    "M12 5v14M5 12h14",
    "M6 6l12 12M18 6L6 18",
    "M6 15l6-6 6 6",
    "M6 9l6 6 6-6",
    "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L21 21",
    "M7 4l13 8-13 8z",
    "M6 6h12v12H6z",
    "M12 16V4M7 9l5-5 5 5M4 15v5h16v-5",
    "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
    "M3 5h18v11H3zM8 20h8M12 16v4",
    "M2 12h4l3-7 5 14 3-7h5",
    "M3 5h18l-7 8v7l-4-2v-5z",
    "M3 5h4l6 7-6 7H3M3 12h18M17 8l4 4-4 4",
    "M13 4h7v16h-7M3 12h11M10 8l4 4-4 4",
    "M3 6l2 2 3-4M12 6h9M3 13l2 2 3-4M12 13h9M12 20h9M4 20h3",
    "M8 9a4 4 0 1 1 6 3.5c-1.5 1-2 1.5-2 3M12 19.5v.1",
});
static_assert(kIconPaths.size() == static_cast<std::size_t>(Icon::kUnknown) + 1);

// In the order of Tone. %1 is the tone's colour, and %2 that of a mark on it.
constexpr auto kToneShapes = std::to_array<const char*>({
    R"(<circle cx="12" cy="12" r="8" stroke="%1"/>)",
    R"(<circle cx="12" cy="12" r="11" fill="%1"/><path d="M7 12.5l3.5 3.5L17 9" stroke="%2"/>)",
    R"(<path d="M20 13a8 8 0 1 1-3-7.200L20 8M20 3v5h-5" stroke="%1"/>)",
    R"(<path d="M12 3l10 18H2z" fill="%1" stroke="%1"/><path d="M12 9v5M12 18v.1" stroke="%2"/>)",
    R"(<rect x="1.5" y="1.5" width="21" height="21" rx="4" fill="%1"/><path d="M8 8l8 8M16 8l-8 8" stroke="%2"/>)",
});

void paint_svg(QPainter& painter, const QRectF& square, const QString& shapes) {
  static std::map<QString, QSvgRenderer> renderers;
  const auto [found, is_new] = renderers.try_emplace(shapes);
  if (is_new) {
    found->second.load(R"(<svg viewBox="0 0 24 24"><g fill="none" stroke-width="2.8" stroke-linecap="round" )"
                       R"(stroke-linejoin="round">)" +
                       shapes.toUtf8() + "</g></svg>");
  }
  painter.save();
  found->second.render(&painter, square);
  painter.restore();
}

class PaintedIcon final : public QIconEngine {
 public:
  using Paint = std::function<void(QPainter&, const QRectF&)>;
  explicit PaintedIcon(Paint paint) : paint_(std::move(paint)) {}

  QIconEngine* clone() const override { return new PaintedIcon(paint_); }

  void paint(QPainter* painter, const QRect& rect, QIcon::Mode mode, QIcon::State /*state*/) override {
    QRectF square(0, 0, std::min(rect.width(), rect.height()), std::min(rect.width(), rect.height()));
    square.moveCenter(QRectF(rect).center());
    painter->save();
    painter->setOpacity(mode == QIcon::Disabled ? 0.3 : 1);
    paint_(*painter, square);
    painter->restore();
  }

  QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State state) override {
    QPixmap pixmap(size);
    pixmap.fill(Qt::transparent);
    QPainter painter(&pixmap);
    paint(&painter, pixmap.rect(), mode, state);
    return pixmap;
  }

 private:
  Paint paint_;
};

QPalette palette_of(const Theme& colours, const QColor& faint) {
  QPalette palette(colours.surface, colours.window);
  for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::ToolTipText}) {
    palette.setColor(role, colours.text);
    palette.setColor(QPalette::Disabled, role, faint);
  }
  palette.setColor(QPalette::Base, colours.surface);
  palette.setColor(QPalette::AlternateBase, colours.window);
  palette.setColor(QPalette::ToolTipBase, colours.surface);
  palette.setColor(QPalette::PlaceholderText, faint);
  palette.setColor(QPalette::Highlight, colours.accent);
  palette.setColor(QPalette::HighlightedText, colours.surface);
  palette.setColor(QPalette::Link, colours.accent);
  return palette;
}

}  // namespace

QColor Theme::of(Tone tone) const {
  return std::array{muted, good, accent, warning, bad}.at(static_cast<std::size_t>(tone));
}

const Theme& theme() { return *current; }

void set_theme(bool dark) {
  current = dark ? &kDark : &kLight;
  const Theme& now = theme();
  const QColor faint = mixed(now.muted, now.window, 0.3);
  QFile file(":/style/style.qss");
  file.open(QIODevice::ReadOnly);
  QString sheet = QString::fromUtf8(file.readAll());
  const std::map<QString, QColor> colours = {{"@window", now.window},
                                             {"@surface", now.surface},
                                             {"@border", now.border},
                                             {"@text", now.text},
                                             {"@muted", now.muted},
                                             {"@accent", now.accent},
                                             {"@bad", now.bad},
                                             {"@faint", faint},
                                             {"@hover", mixed(now.window, now.text, 0.07)},
                                             {"@chosen", mixed(now.window, now.accent, 0.16)},
                                             {"@strong", mixed(now.accent, now.text, 0.25)}};
  for (const auto& [name, colour] : colours) sheet.replace(name, colour.name());
  if (qApp->styleSheet().isEmpty()) QApplication::setStyle("Fusion");
  QApplication::setPalette(palette_of(now, faint));
  qApp->setStyleSheet(sheet);
  theme_changed()();
}

Signal<>& theme_changed() {
  static Signal<> signal;
  return signal;
}

QIcon icon(Icon which) {
  return QIcon(new PaintedIcon([which](QPainter& painter, const QRectF& square) {
    paint_icon(painter, square, which, mixed(theme().text, theme().muted, 0.5));
  }));
}

QIcon icon(Tone tone) {
  return QIcon(new PaintedIcon([tone](QPainter& painter, const QRectF& square) { paint_tone(painter, square, tone); }));
}

void paint_icon(QPainter& painter, const QRectF& square, Icon which, const QColor& colour) {
  paint_svg(painter, square,
            QString(R"(<path d="%1" stroke="%2" stroke-width="1.9"/>)")
                .arg(kIconPaths.at(static_cast<std::size_t>(which)), colour.name()));
}

void paint_tone(QPainter& painter, const QRectF& square, Tone tone) {
  QString shapes = kToneShapes.at(static_cast<std::size_t>(tone));
  paint_svg(painter, square, shapes.replace("%1", theme().of(tone).name()).replace("%2", theme().surface.name()));
}

QColor mixed(const QColor& from, const QColor& to, double share) {
  const auto mix = [&](int one, int other) { return static_cast<int>(std::lround(std::lerp(one, other, share))); };
  return {mix(from.red(), to.red()), mix(from.green(), to.green()), mix(from.blue(), to.blue())};
}

}  // namespace bennu::designer

#include "designer/ui/painting.hpp"

#include <QBuffer>
#include <QImage>
#include <QPainter>
#include <QStaticText>
#include <QSvgGenerator>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "designer/model/groups.hpp"
#include "designer/ui/files.hpp"

namespace bennu::designer {
namespace {

constexpr double kRadius = 9;
constexpr double kInset = 12;
// The zooms below which shadows, details, and then names, could not be made out.
constexpr double kShadowZoom = 0.7;
constexpr double kDetailZoom = 0.42;
constexpr double kNameZoom = 0.16;
// In pixels, all together. More would take too long to draw finely.
constexpr double kLongestFineArrows = 500'000;

QString brief_number(double number) {
  if (number >= 999'500) return QString::number(number / 1e6, 'f', number < 1e7 ? 1 : 0) + "M";
  if (number >= 999.5) return QString::number(number / 1e3, 'f', number < 1e4 ? 1 : 0) + "k";
  return QString::number(number, 'f', number > 0 && number < 10 && number != std::floor(number) ? 1 : 0);
}

QRectF square_at(QPointF centre, double side) { return {centre - QPointF(side, side) / 2, QSizeF(side, side)}; }

// Shaping its texts anew would take half of a frame's time.
QStaticText& laid_out(const QString& words, const QFont& font, double width) {
  constexpr std::size_t kMostKept = 4000;
  // Never destroyed, as its fonts go with the application.
  static auto& kept = *new std::map<std::tuple<int, bool, double, QString>, QStaticText>;
  if (kept.size() == kMostKept) kept.clear();
  const auto [found, is_new] = kept.try_emplace({font.pixelSize(), font.bold(), width, words.left(80)});
  if (is_new) {
    found->second.setTextFormat(Qt::PlainText);
    found->second.setText(QFontMetricsF(font).elidedText(words.left(80).simplified(), Qt::ElideRight, width));
    found->second.prepare({}, font);
  }
  return found->second;
}

class ScenePainter {
 public:
  ScenePainter(QPainter& painter, const Scene& scene, const Marks& marks)
      : painter_(painter), scene_(scene), marks_(marks), zoom_(painter.worldTransform().m11()) {}

  void paint(const QRectF& visible) {
    const Drawing& drawing = scene_.drawing;
    const QRectF near = visible.adjusted(-60, -60, 60, 60);
    painter_.setRenderHint(QPainter::Antialiasing);
    for (std::size_t i = 0; i < scene_.notes.size(); ++i) {
      if (scene_.notes[i].intersects(near)) note(i);
    }
    double length = 0;
    for (const Route& route : scene_.routes) {
      if (route.bounds.intersects(near)) length += (route.bounds.width() + route.bounds.height()) * zoom_;
    }
    const bool tangled = length > kLongestFineArrows;
    painter_.setRenderHint(QPainter::Antialiasing, !tangled);
    for (std::size_t i = 0; i < scene_.routes.size(); ++i) {
      if (scene_.routes[i].bounds.intersects(near)) arrow(i, tangled);
    }
    painter_.setRenderHint(QPainter::Antialiasing);
    for (std::size_t i = 0; i < drawing.boxes.size(); ++i) {
      if (rect_of(drawing.boxes[i]).intersects(near)) box(i);
    }
    for (std::size_t i = 0; i < scene_.routes.size() && detailed(); ++i) {
      if (near.contains(scene_.routes[i].label)) arrow_label(i);
    }
    if (marks_.open && detailed()) drawer(*marks_.open);
  }

 private:
  bool detailed() const { return zoom_ >= kDetailZoom; }

  void shape(const QRectF& rect, double radius, const QBrush& fill, const QPen& pen = Qt::NoPen) {
    painter_.setPen(pen);
    painter_.setBrush(fill);
    painter_.drawRoundedRect(rect, radius, radius);
  }

  // One line, cut short if it must be. Returns its width.
  double text(const QRectF& rect, const QString& words, const QFont& font, const QColor& colour,
              Qt::Alignment side = Qt::AlignLeft) {
    QStaticText& line = laid_out(words, font, rect.width());
    const double spare = rect.width() - line.size().width();
    const double x = rect.left() + (side == Qt::AlignLeft ? 0 : spare / (side == Qt::AlignRight ? 1 : 2));
    painter_.setFont(font);
    painter_.setPen(colour);
    painter_.drawStaticText(QPointF(x, rect.center().y() - line.size().height() / 2), line);
    return line.size().width();
  }

  void note(std::size_t index) {
    const QRectF rect = scene_.notes[index];
    const bool selected = marks_.selection.notes.contains(index);
    shape(rect, 3, colours_.note,
          selected ? QPen(colours_.accent, 2.5) : QPen(mixed(colours_.note, colours_.text, 0.15)));
    if (!detailed()) return;
    painter_.setFont(scene_font(12));
    painter_.setPen(colours_.text);
    painter_.drawText(rect.adjusted(kNotePadding, kNotePadding, -kNotePadding, 0), Qt::TextWordWrap,
                      qt(scene_.drawing.notes[index].text));
  }

  void arrow(std::size_t index, bool tangled) {
    const Link& link = scene_.drawing.links[index];
    const bool selected = marks_.selection.arrows.contains(link.arrow);
    const bool pointed = marks_.pointed == Hit{Hit::Part::kArrow, index};
    const bool fails = is_failure_port(link.arrow.from_port);
    QColor colour = fails ? colours_.failure : colours_.arrow;
    if (selected) colour = colours_.accent;
    // A hairline is many times faster to draw.
    QPen pen(colour, detailed() && !tangled ? 1.7 : 0);
    if (selected || pointed) pen.setWidthF(std::max(3.0, 2 / zoom_));
    pen.setCapStyle(Qt::FlatCap);
    if (fails) pen.setDashPattern({4, 2.5});
    if (link.feedback && !fails && !tangled) pen.setDashPattern({1.2, 1.6});
    const QPainterPath& line = scene_.routes[index].line;
    painter_.setPen(pen);
    painter_.setBrush(Qt::NoBrush);
    painter_.drawPath(line);
    if (zoom_ < kNameZoom) return;
    const QPointF end = line.currentPosition();
    const std::array head = {end + QPointF(-1, -4.5), end + QPointF(8, 0), end + QPointF(-1, 4.5)};
    painter_.setPen(Qt::NoPen);
    painter_.setBrush(colour);
    painter_.drawConvexPolygon(head.data(), 3);
  }

  void pill(QPointF centre, const QString& words, const QColor& colour) {
    QRectF rect(0, 0, laid_out(words, small_, kBoxWidth).size().width() + 10, 16);
    rect.moveCenter(centre);
    shape(rect, 8, colours_.surface, QPen(mixed(colours_.border, colour, 0.3)));
    text(rect, words, small_, colour, Qt::AlignHCenter);
  }

  void arrow_label(std::size_t index) {
    const Link& link = scene_.drawing.links[index];
    const QPointF at = scene_.routes[index].label;
    const auto live = marks_.overlay.arrows.find(link.arrow);
    if (live == marks_.overlay.arrows.end()) {
      if (link.feedback) pill(at, "feedback", colours_.muted);
      return;
    }
    const auto& [rate, backlog] = live->second;
    const bool is_idle_branch = is_failure_port(link.arrow.from_port) && rate == 0;
    if (rate && !is_idle_branch) pill(at, brief_number(*rate) + "/s", colours_.text);
    if (backlog > 0) pill(at + QPointF(0, 18), brief_number(static_cast<double>(backlog)) + " wait", colours_.warning);
  }

  void port(QPointF at, bool fails, bool pointed, const QColor& colour) {
    const double size = pointed ? 6.5 : 4.5;
    painter_.setPen(QPen(fails ? colours_.failure : colour, 1.6));
    painter_.setBrush(pointed ? painter_.pen().color() : colours_.surface);
    if (!fails) return painter_.drawEllipse(at, size, size);
    const std::array diamond = {at + QPointF(size + 0.5, 0), at + QPointF(0, size + 0.5), at - QPointF(size + 0.5, 0),
                                at - QPointF(0, size + 0.5)};
    painter_.drawConvexPolygon(diamond.data(), 4);
  }

  void ports(std::size_t index, const QColor& colour) {
    const Box& box = scene_.drawing.boxes[index];
    const auto label = [&](std::size_t row) {
      return QRectF(input_at(box, row) + QPointF(kInset, -kRowHeight / 2.0),
                    QSizeF(kBoxWidth - 2 * kInset, kRowHeight));
    };
    for (std::size_t row = 0; row < box.inputs.size(); ++row) {
      port(input_at(box, row), false, marks_.pointed == Hit{Hit::Part::kInput, index, box.inputs[row]}, colour);
      text(label(row).adjusted(0, 0, -76, 0), qt(box.inputs[row]), plain_, colours_.muted);
    }
    for (std::size_t row = 0; row < box.outputs.size(); ++row) {
      const bool fails = is_failure_port(box.outputs[row]);
      port(output_at(box, row), fails, marks_.pointed == Hit{Hit::Part::kOutput, index, box.outputs[row]}, colour);
      text(label(row).adjusted(76, 0, 0, 0), qt(port_label(box.outputs[row])), plain_,
           fails ? colours_.failure : colours_.muted, Qt::AlignRight);
    }
    for (std::size_t line = 0; line < box.summary.size(); ++line) {
      text(label(static_cast<std::size_t>(box.rows()) + line), qt(box.summary[line]), plain_, colours_.text);
    }
  }

  void foot(const Box& box, const BoxStatus* live) {
    const QRectF rect = rect_of(box);
    const QRectF strip(rect.left() + 1, rect.bottom() - kFootHeight + 4, kBoxWidth - 2, kFootHeight - 5);
    if (live != nullptr) shape(strip.adjusted(3, 0, -3, -3), 6, mixed(colours_.surface, colours_.of(live->tone), 0.15));
    const QRectF glyph = square_at({rect.left() + kInset + 5, strip.center().y() - 1.5}, 13);
    const QRectF words(glyph.right() + 6, glyph.top(), rect.right() - glyph.right() - 16, glyph.height());
    if (live == nullptr) {
      painter_.fillRect(QRectF(strip.left(), strip.top() - 2, strip.width(), 1),
                        mixed(colours_.surface, colours_.border, 0.6));
      paint_icon(painter_, glyph.translated(0, 1), Icon::kDevice, colours_.muted);
      text(words.translated(0, 1), qt(box.placement), plain_, colours_.muted);
      return;
    }
    paint_tone(painter_, glyph, live->tone);
    const double taken = text(words.adjusted(44, 0, 0, 0), qt(live->state), small_, colours_.text, Qt::AlignRight);
    text(words.adjusted(0, 0, -taken - 4, 0), qt(live->device), scene_font(11, true), colours_.text);
    QStringList backups;
    for (const std::string& device : live->backups) backups << qt(device);
    if (backups.empty()) return;
    text(QRectF(rect.left(), rect.bottom() + 3, kBoxWidth, 14), "backups: " + backups.join(", "), small_,
         colours_.muted, Qt::AlignHCenter);
  }

  void outline_box(const Box& box, const QPen& edge, std::optional<Tone> tone) {
    const QRectF rect = rect_of(box);
    const QColor fill = mixed(colours_.surface, colour_of(box.family), 0.28);
    if (zoom_ < kNameZoom) {
      painter_.fillRect(
          rect, marks_.selection.boxes.contains(box.name) ? colours_.accent : mixed(fill, colour_of(box.family), 0.4));
    } else {
      shape(rect, 14, fill, edge);
      text(rect.adjusted(6, 0, -6, 0), qt(box.name), large_, colours_.text, Qt::AlignHCenter);
    }
    if (tone) paint_tone(painter_, square_at(rect.topRight(), std::min(90.0, 12 / zoom_)), *tone);
  }

  void stack_behind(const QRectF& rect) {
    for (const double depth : {2, 1}) {
      shape(rect.adjusted(6 * depth, -4 * depth, -6 * depth, -kFootHeight), kRadius,
            mixed(colours_.surface, colours_.border, 0.15 * depth),
            QPen(mixed(colours_.border, colours_.muted, 0.3), 0));
    }
  }

  void box(std::size_t index) {
    const Box& box = scene_.drawing.boxes[index];
    const QRectF rect = rect_of(box);
    const QColor colour = colour_of(box.family);
    const auto status = marks_.overlay.boxes.find(box.name);
    const BoxStatus* live = status != marks_.overlay.boxes.end() ? &status->second : nullptr;
    std::optional<Tone> problem;
    if (marks_.problems.contains(box.name)) problem = marks_.problems.at(box.name);
    const std::optional<Tone> trouble = live != nullptr && live->tone > Tone::kGood ? live->tone : problem;

    QPen edge(trouble ? colours_.of(*trouble) : colours_.border, trouble ? 1.6 : 0);
    if (!detailed() && !trouble) edge.setColor(colour);
    if (marks_.selection.boxes.contains(box.name)) edge = QPen(colours_.accent, std::max(2.5, 2 / zoom_));
    if (box.family == Family::kUnknown) edge.setStyle(Qt::DashLine);
    if (!detailed()) return outline_box(box, edge, trouble);

    if (is_group(box)) stack_behind(rect);
    if (zoom_ >= kShadowZoom) shape(rect.adjusted(-1, 1, 1, 3), kRadius + 1, QColor(0, 0, 0, colours_.dark ? 60 : 14));
    shape(rect, kRadius, colours_.surface, edge);
    paint_family(painter_, square_at(rect.topLeft() + QPointF(24, 23), 28), box.family);
    const QRectF name(rect.left() + 45, rect.top() + 7, kBoxWidth - 52, 17);
    text(name, qt(box.name), bold_, colours_.text);
    text(name.translated(0, 15), qt(box.type), plain_, colours_.muted);
    ports(index, colour);
    foot(box, live);
    if (problem) paint_tone(painter_, square_at(rect.topRight() + QPointF(-3, 2), 18), *problem);
  }

  void drawer(std::size_t index) {
    const Box& box = scene_.drawing.boxes[index];
    for (std::size_t spare = 0; spare < box.spare_outputs.size(); ++spare) {
      const QRectF chip = spare_at(box, spare).adjusted(2, 2, -2, -2);
      const bool pointed = marks_.pointed == Hit{Hit::Part::kOutput, index, box.spare_outputs[spare]};
      shape(chip, 9, mixed(colours_.surface, colours_.failure, pointed ? 0.22 : 0.04),
            QPen(mixed(colours_.surface, colours_.failure, 0.7), 1, pointed ? Qt::SolidLine : Qt::DashLine));
      text(chip, qt(port_label(box.spare_outputs[spare])), small_, colours_.failure, Qt::AlignHCenter);
    }
  }

  QPainter& painter_;
  const Scene& scene_;
  const Marks& marks_;
  const double zoom_;
  const Theme& colours_ = theme();
  const QFont small_ = scene_font(10);
  const QFont plain_ = scene_font(11);
  const QFont bold_ = scene_font(13, true);
  const QFont large_ = scene_font(27);
};

}  // namespace

std::map<std::string, Tone> problems_by_box(const LoadedProcess& process) {
  std::map<std::string, Tone> tones;
  for (const Problem& warning : process.warnings) tones[warning.op] = Tone::kWarning;
  for (const Problem& error : process.errors) tones[error.op] = Tone::kBad;
  return tones;
}

QColor colour_of(Family family) {
  constexpr std::array<QRgb, 6> kOnLight = {0x0d9488, 0x2f6fe4, 0x8b4fe0, 0xcf3f83, 0xa87a0b, 0x6b7280};
  constexpr std::array<QRgb, 6> kOnDark = {0x34d0bd, 0x6ea8ff, 0xb891ff, 0xf47fb6, 0xe2b84a, 0x9ba5b5};
  return (theme().dark ? kOnDark : kOnLight).at(static_cast<std::size_t>(family));
}

void paint_family(QPainter& painter, const QRectF& square, Family family) {
  constexpr std::array kIcons = {Icon::kSensor, Icon::kFilter,   Icon::kCoordinator,
                                 Icon::kOutput, Icon::kWorkflow, Icon::kUnknown};
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(Qt::NoPen);
  painter.setBrush(mixed(theme().surface, colour_of(family), 0.16));
  painter.drawRoundedRect(square, square.width() / 4, square.width() / 4);
  paint_icon(painter, square_at(square.center(), square.width() * 0.62), kIcons.at(static_cast<std::size_t>(family)),
             colour_of(family));
}

void paint_scene(QPainter& painter, const Scene& scene, const Marks& marks, const QRectF& visible) {
  painter.save();
  ScenePainter(painter, scene, marks).paint(visible);
  painter.restore();
}

void paint_fitted(QPainter& painter, const Scene& scene, const Marks& marks, const QRectF& area) {
  if (scene.bounds.isEmpty()) return;
  const double zoom = std::min({1.0, area.width() / scene.bounds.width(), area.height() / scene.bounds.height()});
  painter.save();
  painter.translate(area.center());
  painter.scale(zoom, zoom);
  painter.translate(-scene.bounds.center());
  paint_scene(painter, scene, marks, scene.bounds);
  painter.restore();
}

void export_picture(const Scene& scene, const Marks& marks, const std::string& path) {
  constexpr double kMargin = 32;
  constexpr double kLongestSide = 8192;
  const QRectF page(QPointF(), scene.bounds.size() + QSizeF(2 * kMargin, 2 * kMargin));
  const auto paint = [&](QPaintDevice& device, double scale) {
    QPainter painter(&device);
    painter.scale(scale, scale);
    painter.fillRect(page.adjusted(0, 0, 1 / scale, 1 / scale), theme().canvas);
    paint_fitted(painter, scene, marks, page);
  };
  QBuffer bytes;
  if (lower_case(path).ends_with(".svg")) {
    QSvgGenerator svg;
    svg.setOutputDevice(&bytes);
    svg.setSize(page.size().toSize());
    svg.setViewBox(page);
    svg.setResolution(96);
    svg.setTitle(qt(scene.drawing.name).toHtmlEscaped());
    svg.setDescription("A process, drawn by Bennu");
    paint(svg, 1);
  } else if (lower_case(path).ends_with(".png")) {
    const double scale = std::min(2.0, kLongestSide / std::max(page.width(), page.height()));
    QImage image((page.size() * scale).toSize().expandedTo({1, 1}), QImage::Format_RGB32);
    paint(image, scale);
    image.save(&bytes, "PNG");
  } else {
    throw UsageError("the picture's name must end with .png or .svg");
  }
  write_atomically(path, bytes.data());
}

}  // namespace bennu::designer

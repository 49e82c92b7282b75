#include "designer/live/plot.hpp"

#include <QDateTime>
#include <QPainter>
#include <algorithm>
#include <array>
#include <cmath>

#include "base/event.hpp"
#include "designer/live/parts.hpp"

namespace bennu::designer {
namespace {

constexpr int kFrameMilliseconds = 33;
// So many of the latest rows choose the span.
constexpr std::size_t kRowsInSight = 2000;
// Only rows that are far out of order make more, and those would take long to draw.
constexpr qsizetype kMostStrokes = 10'000;
constexpr double kLeastSpan = 2;
constexpr double kLargest = 1e150;  // So that differences of values stay finite.
constexpr double kMinute = 60;
constexpr double kHour = 3600;
constexpr double kDay = 86'400;

std::optional<double> time_of(const Event& row) {
  const std::optional<Timestamp> time = row.timestamp();
  return time ? std::optional(std::chrono::duration<double>(time->time_since_epoch()).count()) : std::nullopt;
}

double round_up_time(double least) {
  if (least <= 10) return round_up(least);
  for (const double step : {15.0, 30.0, kMinute, 2 * kMinute, 5 * kMinute, 10 * kMinute, 30 * kMinute, kHour, 2 * kHour,
                            6 * kHour, 12 * kHour}) {
    if (step >= least) return step;
  }
  return std::ceil(round_up(least / kDay)) * kDay;
}

QString time_label(double time, double step) {
  const char* format = step >= kDay ? "yyyy-MM-dd" : "HH:mm";
  if (step < kMinute) format = step < 1 ? "mm:ss.zzz" : "HH:mm:ss";
  return QDateTime::fromMSecsSinceEpoch(std::llround(time * 1000), Qt::UTC).toString(format);
}

QPen pen_of(std::size_t line) {
  constexpr std::array kStyles = {Qt::SolidLine, Qt::DashLine, Qt::DotLine};
  const std::array colours = {theme().accent, theme().good, theme().warning, theme().text, theme().bad, theme().muted};
  return {colours.at(line), 1.5, kStyles.at(line % kStyles.size()), Qt::FlatCap};
}

// Of the points that fall on one column of pixels, only the first, the extremes and the last show.
class Trace {
 public:
  void add(const QPointF& point, bool is_joined) {
    if (is_joined && last_ && std::floor(point.x()) == std::floor(last_->x())) {
      top_ = std::min(top_, point.y());
      bottom_ = std::max(bottom_, point.y());
    } else {
      close();
      if (is_joined && last_) lines_.append({*last_, point});
      top_ = bottom_ = point.y();
    }
    last_ = point;
  }

  const QList<QLineF>& close() {
    if (last_ && bottom_ > top_) lines_.append({last_->x(), top_, last_->x(), bottom_});
    return lines_;
  }

 private:
  QList<QLineF> lines_;
  std::optional<QPointF> last_;
  double top_ = 0;
  double bottom_ = 0;
};

}  // namespace

struct Plot::Frame {
  QRectF area;
  double from = 0;
  double span = 0;
  double low = 0;
  double high = 0;

  double x(double time) const { return area.left() + std::clamp((time - from) / span, -20.0, 20.0) * area.width(); }
  double y(double value) const {
    return area.bottom() - std::clamp((value - low) / (high - low), -20.0, 20.0) * area.height();
  }
};

std::vector<std::string> number_columns(const Schema& schema) {
  std::vector<std::string> names;
  // A stream's results come after its keys and counters.
  for (const Type type : {Type::kDouble, Type::kInt}) {
    for (std::size_t column = schema.size(); column-- > 0;) {
      if (schema[column].type == type) names.push_back(schema[column].name);
    }
  }
  return names;
}

Plot::Plot() {
  setObjectName("plot");
  setAccessibleName("Plot");
  setAttribute(Qt::WA_OpaquePaintEvent);
  setMinimumHeight(110);
  timer_.setInterval(kFrameMilliseconds);
  connect(&timer_, &QTimer::timeout, this, [this] { glide(); });
}

void Plot::restart(std::string column) {
  column_ = std::move(column);
  points_.clear();
  lines_.clear();
  has_too_many_lines_ = false;
  low_ = high_ = 0;
  update();
}

std::size_t Plot::line_named(std::string_view name) {
  const auto found = std::ranges::find(lines_, name, &Line::name);
  if (found != lines_.end()) return static_cast<std::size_t>(found - lines_.begin());
  has_too_many_lines_ |= lines_.size() == kMaxLines;
  if (has_too_many_lines_) return 0;
  lines_.push_back({std::string(name)});
  return lines_.size() - 1;
}

void Plot::add(const Batch& rows, bool after_gap) {
  const auto key = std::ranges::find(rows.columns(), Type::kText, &Column::type);
  for (Line& line : lines_) line.is_open = line.is_open && !after_gap;
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    const Event event(rows, row);
    const std::optional<double> time = time_of(event);
    const std::optional<double> value = event.number(column_);
    const std::size_t line = line_named(key == rows.columns().end() ? "" : key->text(row));
    const bool is_point = time && value && std::abs(*value) < kLargest;
    const bool is_joined = std::exchange(lines_[line].is_open, is_point);
    if (!is_point) continue;
    if (points_.empty()) right_ = latest_ = *time;
    latest_ = std::max(latest_, *time);
    points_.push_back({*time, *value, line, is_joined});
    if (points_.size() > kMaxPoints) points_.pop_front();
  }
  setAccessibleDescription(
      QString("%1 points of %2, and %3 marks").arg(points_.size()).arg(qt(column_)).arg(marks_.size()));
  if (!timer_.isActive()) timer_.start();
}

void Plot::clear_marks() {
  marks_.clear();
  update();
}

void Plot::add_marks(const Batch& rows) {
  const std::vector<std::string> columns = number_columns(rows.schema());
  for (std::size_t row = rows.rows() - std::min(rows.rows(), kMaxMarks); row < rows.rows(); ++row) {
    const Event event(rows, row);
    const std::optional<double> time = time_of(event);
    const std::optional<double> value = columns.empty() ? std::nullopt : event.number(columns[0]);
    if (time) marks_.push_back({*time, value ? QString::number(*value, 'g', 3) + " " + qt(columns[0]) : QString()});
    if (marks_.size() > kMaxMarks) marks_.pop_front();
  }
  update();
}

void Plot::set_span(Duration span) {
  chosen_span_ = std::chrono::duration<double>(span).count();
  update();
}

double Plot::span() const {
  if (chosen_span_ > 0 || points_.empty()) return std::max(chosen_span_, kLeastSpan);
  const std::size_t rows = std::min(points_.size(), kRowsInSight);
  const double covered = latest_ - points_[points_.size() - rows].time;
  // A dense stream gets its final span at once, and a sparse one a span that grows with it.
  const double spacing = covered / static_cast<double>(rows);
  return round_up_time(std::max(kLeastSpan, spacing < 0.02 ? spacing * kRowsInSight : covered));
}

// Rows come in bursts, ten times a second.
void Plot::glide() {
  const double behind = latest_ - right_;
  const bool has_arrived = !isVisible() || behind > span() || behind < span() / 2000;
  right_ = has_arrived ? latest_ : right_ + behind * 0.2;
  if (has_arrived) timer_.stop();
  update();
}

// The scale changes only when it must, or has become far too wide, so that the line does not jump.
void Plot::fit_values(double from) {
  double low = kLargest;
  double high = -kLargest;
  for (const Point& point : points_) {
    if (point.time < from) continue;
    low = std::min(low, point.value);
    high = std::max(high, point.value);
  }
  if (low > high) low = high = points_.back().value;
  const double range = std::max({high - low, std::abs(high) * 1e-9, high == low ? 1.0 : 1e-100});
  if (low >= low_ && high <= high_ && high_ > low_ && range > (high_ - low_) * 0.45) return;
  low_ = low - range * 0.12;
  high_ = high + range * 0.12;
}

void Plot::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.fillRect(rect(), theme().surface);
  if (points_.empty()) {
    draw_line(painter, rect(), "No row has both a timestamp and a number to plot.", theme().muted, Qt::AlignHCenter);
    return;
  }
  painter.setFont(scaled(font(), 0.85));
  const double in_sight = span();
  fit_values(right_ - in_sight);
  const QFontMetrics metrics = painter.fontMetrics();
  const double left = 18 + metrics.horizontalAdvance(std::max(-low_, high_) < 1000 ? "-0.000" : "-0.0000e+00");
  const Frame frame{QRectF(rect()).adjusted(left, metrics.height() + 14, -14, -metrics.height() - 8), right_ - in_sight,
                    in_sight, low_, high_};
  if (frame.area.width() < 10 || frame.area.height() < 10) return;
  paint_axes(painter, frame);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setClipRect(frame.area.adjusted(0, -frame.area.top(), 4, 4));
  paint_marks(painter, frame);
  for (std::size_t line = 0; line < lines_.size(); ++line) paint_line(painter, frame, line);
}

void Plot::paint_axes(QPainter& painter, const Frame& frame) const {
  const QRectF& area = frame.area;
  const double line = painter.fontMetrics().height();
  const QColor grid = mixed(theme().surface, theme().border, 0.55);
  const double value_step = round_up((frame.high - frame.low) * std::min(1.6 * line / area.height(), 0.4));
  for (auto tick = std::llround(std::ceil(frame.low / value_step));
       static_cast<double>(tick) * value_step <= frame.high; ++tick) {
    const double value = static_cast<double>(tick) * value_step;
    const double y = std::round(frame.y(value));
    painter.setPen(grid);
    painter.drawLine(QLineF(area.left(), y, area.right(), y));
    draw_line(painter, {0, y - line / 2, area.left() - 6, line}, QString::number(value, 'g', 7), theme().muted,
              Qt::AlignRight);
  }
  const double label = painter.fontMetrics().horizontalAdvance("0000-00-00") + 16;
  const double time_step = round_up_time(frame.span * label / area.width());
  for (auto tick = std::llround(std::ceil(frame.from / time_step)); static_cast<double>(tick) * time_step <= right_;
       ++tick) {
    const double time = static_cast<double>(tick) * time_step;
    const double x = std::round(frame.x(time));
    painter.setPen(grid);
    painter.drawLine(QLineF(x, area.top(), x, area.bottom()));
    if (x + label / 2 > width() + 12) continue;
    draw_line(painter, {x - label / 2, area.bottom() + 4, label, line}, time_label(time, time_step), theme().muted,
              Qt::AlignHCenter);
  }
  draw_line(painter, {4, 4, area.left() - 10, line}, qt(column_), theme().text, Qt::AlignRight);
}

void Plot::paint_marks(QPainter& painter, const Frame& frame) const {
  const double line = painter.fontMetrics().height();
  const double top = frame.area.top();
  double last_x = -kLargest;
  double label_end = -kLargest;
  for (const Mark& mark : marks_) {
    const double x = frame.x(mark.time);
    if (mark.time < frame.from || mark.time > right_ || std::abs(x - last_x) < 3) continue;
    last_x = x;
    painter.setPen(QPen(mixed(theme().surface, theme().failure, 0.35), 1));
    painter.drawLine(QLineF(x, top, x, frame.area.bottom()));
    painter.setPen(Qt::NoPen);
    painter.setBrush(theme().failure);
    painter.drawPolygon(QPolygonF({{x - 4, top - 7}, {x + 4, top - 7}, {x, top}}));
    const double half = painter.fontMetrics().horizontalAdvance(mark.label) / 2.0 + 3;
    if (x - half < std::max(label_end, frame.area.left())) continue;
    label_end = x + half;
    draw_line(painter, {x - half, top - 9 - line, 2 * half, line}, mark.label, theme().text, Qt::AlignHCenter);
  }
}

void Plot::paint_line(QPainter& painter, const Frame& frame, std::size_t line) const {
  Trace trace;
  QList<QPointF> dots;
  std::optional<Point> before;
  for (const Point& point : points_) {
    if (point.line != line || point.time > right_) continue;
    const auto place = [&frame](const Point& of) { return QPointF(frame.x(of.time), frame.y(of.value)); };
    if (point.time < frame.from) {
      before = point;
      continue;
    }
    if (before && dots.empty()) trace.add(place(*before), false);
    trace.add(place(point), point.is_joined);
    if (dots.empty() || (place(point) - dots.back()).manhattanLength() >= 1) dots.append(place(point));
  }
  if (dots.empty()) return;
  const QPen pen = pen_of(has_too_many_lines_ ? 0 : line);
  painter.setPen(pen);
  const QList<QLineF>& strokes = trace.close();
  const bool is_cloud = has_too_many_lines_ || strokes.size() > kMostStrokes;
  if (!is_cloud) painter.drawLines(strokes);
  const bool is_sparse = static_cast<double>(dots.size()) < (dots.back().x() - dots.front().x()) / 6 + 2;
  if (is_sparse || is_cloud) {
    painter.setPen(QPen(pen.color(), is_sparse ? 5 : 2, Qt::SolidLine, is_sparse ? Qt::RoundCap : Qt::SquareCap));
    painter.drawPoints(dots.last(std::min<qsizetype>(dots.size(), kRowsInSight)));
  }
  if (lines_.size() > 1 && !has_too_many_lines_) {
    const double height = painter.fontMetrics().height();
    draw_line(painter, {dots.back().x() - 124, dots.back().y() - height - 3, 120, height}, qt(lines_[line].name),
              theme().text, Qt::AlignRight);
  }
}

}  // namespace bennu::designer

#pragma once

#include <QTimer>
#include <QWidget>
#include <deque>
#include <string>
#include <vector>

#include "base/batch.hpp"

namespace bennu::designer {

// The columns that can be plotted, the likeliest to be wanted first.
std::vector<std::string> number_columns(const Schema& schema);

// One column of a stream over its event time, scrolling as rows come, with another stream's rows as marks. The first
// column of text tells several lines apart.
class Plot final : public QWidget {
 public:
  static constexpr std::size_t kMaxPoints = 100'000;
  static constexpr std::size_t kMaxMarks = 5000;
  static constexpr std::size_t kMaxLines = 6;

  Plot();

  // Empties the lines, but not the marks.
  void restart(std::string column);
  void add(const Batch& rows, bool after_gap);
  void clear_marks();
  void add_marks(const Batch& rows);
  // The event time that is in sight; zero to choose it by the rows' spacing.
  void set_span(Duration span);

 private:
  struct Point {
    double time = 0;  // In seconds.
    double value = 0;
    std::size_t line = 0;
    bool is_joined = false;  // To the one before it on its line.
  };
  struct Line {
    std::string name;
    bool is_open = false;
  };
  struct Mark {
    double time = 0;
    QString label;
  };
  struct Frame;

  std::size_t line_named(std::string_view name);
  double span() const;
  void glide();
  void paintEvent(QPaintEvent* event) override;
  void fit_values(double from);
  void paint_axes(QPainter& painter, const Frame& frame) const;
  void paint_marks(QPainter& painter, const Frame& frame) const;
  void paint_line(QPainter& painter, const Frame& frame, std::size_t line) const;

  std::string column_;
  std::deque<Point> points_;
  std::vector<Line> lines_;
  bool has_too_many_lines_ = false;  // Then it draws dots.
  std::deque<Mark> marks_;
  double chosen_span_ = 0;
  double latest_ = 0;
  double right_ = 0;  // The time at its right edge, which glides to `latest_`.
  double low_ = 0;
  double high_ = 0;
  QTimer timer_;
};

}  // namespace bennu::designer

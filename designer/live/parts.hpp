#pragma once

#include <QTableView>
#include <functional>
#include <string>

#include "base/time.hpp"
#include "designer/ui/theme.hpp"

// Small things that the views of a running process share.
namespace bennu::designer {

// Users' text as a tool tip, which Qt would otherwise read as HTML.
QString plain_tip(const QString& text);
// "42 ms", "2.1 s", "3 min 20 s".
QString span_text(Duration span);
// With the locale's separators.
QString count_text(std::uint64_t count);
// The least of 1, 2, 5, 10, 20… times a power of ten that is at least this.
double round_up(double least);

QFont scaled(QFont font, double factor, bool bold = false);
// One line, cut short with an ellipsis if need be.
void draw_line(QPainter& painter, const QRectF& room, const QString& text, const QColor& colour,
               Qt::Alignment side = Qt::AlignLeft);

// A headline with its tone, and a line below it. They are also its accessible name and description.
class Notice final : public QWidget {
 public:
  struct Text {
    Tone tone = Tone::kIdle;
    std::string headline;
    std::string detail;
    std::string more;  // For the tool tip.

    bool operator==(const Text&) const = default;
  };

  explicit Notice(const char* name);
  void set(Text text);
  QSize sizeHint() const override;

 private:
  void paintEvent(QPaintEvent* event) override;

  Text text_;
};

// Read-only. It asks only for the cells that are in sight.
class Table final : public QTableView {
 public:
  using Cell = std::function<QVariant(std::size_t row, std::size_t column, int role)>;

  Table(const char* name, Cell cell);
  // Any cell may have changed. True if the columns have.
  bool refresh(const QStringList& columns, std::size_t rows);

 private:
  class Model;
  Model* model_;
};

}  // namespace bennu::designer

#include "designer/live/parts.hpp"

#include <QAbstractTableModel>
#include <QHeaderView>
#include <QPainter>
#include <cmath>

namespace bennu::designer {

QString plain_tip(const QString& text) { return "<p style='white-space:pre-wrap'>" + text.toHtmlEscaped() + "</p>"; }

QString span_text(Duration span) {
  const double seconds = std::chrono::duration<double>(span).count();
  if (span < 10ms) return QString::number(seconds * 1000, 'f', 1) + " ms";
  if (span < 1s) return QString::number(span / 1ms) + " ms";
  if (span < 1min) return QString::number(seconds, 'f', 1) + " s";
  if (span < 1h) return QString("%1 min %2 s").arg(span / 1min).arg(span % 1min / 1s);
  return QString("%1 h %2 min").arg(span / 1h).arg(span % 1h / 1min);
}

QString count_text(std::uint64_t count) { return QLocale().toString(static_cast<qulonglong>(count)); }

double round_up(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double step : {1, 2, 5}) {
    if (step * power >= least) return step * power;
  }
  return 10 * power;
}

QFont scaled(QFont font, double factor, bool bold) {
  if (font.pixelSize() > 0) {
    font.setPixelSize(qRound(font.pixelSize() * factor));
  } else {
    font.setPointSizeF(font.pointSizeF() * factor);
  }
  font.setBold(bold);
  return font;
}

void draw_line(QPainter& painter, const QRectF& room, const QString& text, const QColor& colour, Qt::Alignment side) {
  painter.setPen(colour);
  painter.drawText(room, static_cast<int>(side | Qt::AlignVCenter) | Qt::TextSingleLine,
                   painter.fontMetrics().elidedText(text, Qt::ElideRight, static_cast<int>(room.width())));
}

Notice::Notice(const char* name) {
  setObjectName(name);
  hide();
  setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Fixed);
}

void Notice::set(Text text) {
  if (text == text_) return;
  text_ = std::move(text);
  setVisible(!text_.headline.empty());
  setAccessibleName(qt(text_.headline));
  setAccessibleDescription(qt(text_.detail));
  const std::string& tip = text_.more.empty() ? text_.detail : text_.more;
  setToolTip(tip.empty() ? QString() : plain_tip(qt(tip)));
  update();
}

QSize Notice::sizeHint() const { return {120, 2 * fontMetrics().height() + 12}; }

void Notice::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.setRenderHint(QPainter::Antialiasing);
  const bool is_urgent = text_.tone == Tone::kWarning || text_.tone == Tone::kBad;
  painter.setPen(Qt::NoPen);
  painter.setBrush(mixed(theme().window, theme().of(text_.tone), is_urgent ? 0.16 : 0.07));
  painter.drawRoundedRect(rect(), 6, 6);
  const double line = fontMetrics().height();
  paint_tone(painter, {10, (height() - 18) / 2.0, 18, 18}, text_.tone);
  const QRectF first(38, height() / 2.0 - (text_.detail.empty() ? line / 2 : line), width() - 46, line);
  painter.setFont(scaled(font(), 1, true));
  draw_line(painter, first, qt(text_.headline), theme().text);
  painter.setFont(scaled(font(), 0.92));
  draw_line(painter, first.translated(0, line), qt(text_.detail), is_urgent ? theme().text : theme().muted);
}

class Table::Model final : public QAbstractTableModel {
 public:
  Model(QObject* parent, Cell cell) : QAbstractTableModel(parent), cell_(std::move(cell)) {}

  // A reset would lose the place that the user has scrolled to.
  bool refresh(const QStringList& columns, int rows) {
    if (columns != columns_) {
      beginResetModel();
      columns_ = columns;
      rows_ = rows;
      endResetModel();
      return true;
    }
    if (rows > rows_) {
      beginInsertRows({}, rows_, rows - 1);
      rows_ = rows;
      endInsertRows();
    } else if (rows < rows_) {
      beginRemoveRows({}, rows, rows_ - 1);
      rows_ = rows;
      endRemoveRows();
    }
    return false;
  }

  int rowCount(const QModelIndex& parent) const override { return parent.isValid() ? 0 : rows_; }
  int columnCount(const QModelIndex& /*parent*/) const override { return static_cast<int>(columns_.size()); }
  QVariant data(const QModelIndex& index, int role) const override {
    return cell_(static_cast<std::size_t>(index.row()), static_cast<std::size_t>(index.column()), role);
  }
  QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
    return role == Qt::DisplayRole && orientation == Qt::Horizontal ? columns_.value(section) : QVariant();
  }

 private:
  Cell cell_;
  QStringList columns_;
  int rows_ = 0;
};

Table::Table(const char* name, Cell cell) : model_(new Model(this, std::move(cell))) {
  setObjectName(name);
  setModel(model_);
  setShowGrid(false);
  setWordWrap(false);
  setFrameShape(QFrame::NoFrame);
  setSelectionBehavior(SelectRows);
  setSelectionMode(SingleSelection);
  setTabKeyNavigation(false);
  verticalHeader()->hide();
  verticalHeader()->setMinimumSectionSize(0);
  verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 6);
  horizontalHeader()->setDefaultAlignment(Qt::AlignLeft | Qt::AlignVCenter);
  horizontalHeader()->setHighlightSections(false);
  horizontalHeader()->setResizeContentsPrecision(20);
}

bool Table::refresh(const QStringList& columns, std::size_t rows) {
  viewport()->update();
  return model_->refresh(columns, static_cast<int>(rows));
}

}  // namespace bennu::designer

#include "designer/ui/palette.hpp"

#include <QApplication>
#include <QBoxLayout>
#include <QLineEdit>
#include <QListWidget>
#include <QMouseEvent>
#include <QPainter>
#include <QScrollBar>
#include <QStyledItemDelegate>
#include <array>
#include <utility>

#include "designer/model/words.hpp"
#include "designer/ui/painting.hpp"
#include "processes/workflow.hpp"

namespace bennu::designer {
namespace {

constexpr int kFamilyRole = Qt::UserRole;
constexpr int kHelpRole = Qt::UserRole + 1;
constexpr int kFoldedRole = Qt::UserRole + 2;  // Of a title that can be clicked.

struct Entry {
  QString type;
  QString help;
  Family family;
};

class EntryPainter final : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

  QSize sizeHint(const QStyleOptionViewItem& /*option*/, const QModelIndex& index) const override {
    return {100, index.flags().testFlag(Qt::ItemIsEnabled) ? 38 : 28};
  }

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    const auto line = [&](const QRect& rect, const QString& text, const QFont& font, const QColor& colour) {
      painter->setFont(font);
      painter->setPen(colour);
      painter->drawText(rect, Qt::AlignBottom, QFontMetrics(font).elidedText(text, Qt::ElideRight, rect.width()));
    };
    const QRect rect = option.rect.adjusted(4, 1, -2, -1);
    painter->save();
    if (!index.flags().testFlag(Qt::ItemIsEnabled)) {
      line(rect.adjusted(6, 0, 0, -3), index.data().toString(), scene_font(11, true), theme().muted);
      if (index.data(kFoldedRole).isValid()) {
        paint_icon(*painter, QRect(rect.right() - 18, rect.bottom() - 16, 14, 14),
                   index.data(kFoldedRole).toBool() ? Icon::kDown : Icon::kUp, theme().muted);
      }
    } else {
      if (option.state.testAnyFlags(QStyle::State_Selected | QStyle::State_MouseOver)) {
        painter->setRenderHint(QPainter::Antialiasing);
        painter->setPen(Qt::NoPen);
        painter->setBrush(
            mixed(theme().window, theme().accent, option.state.testFlag(QStyle::State_Selected) ? 0.16 : 0.07));
        painter->drawRoundedRect(rect, 6, 6);
      }
      paint_family(*painter, QRect(rect.left() + 5, rect.top() + 5, 26, 26),
                   static_cast<Family>(index.data(kFamilyRole).toInt()));
      line(rect.adjusted(39, 0, -2, -17), index.data().toString(), scene_font(12), theme().text);
      line(rect.adjusted(39, 0, -2, -3), index.data(kHelpRole).toString(), scene_font(10), theme().muted);
    }
    painter->restore();
  }
};

}  // namespace

Palette::Palette(const Registry& registry, QWidget* parent)
    : QFrame(parent), registry_(registry), search_(new QLineEdit), list_(new QListWidget) {
  search_->setObjectName("search");
  search_->setPlaceholderText("Search");
  search_->setClearButtonEnabled(true);
  search_->addAction(icon(Icon::kSearch), QLineEdit::LeadingPosition);
  search_->installEventFilter(this);
  list_->setObjectName("types");
  list_->setItemDelegate(new EntryPainter(list_));
  list_->setVerticalScrollMode(QAbstractItemView::ScrollPerPixel);
  list_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  list_->setFocusPolicy(Qt::NoFocus);
  list_->viewport()->setAttribute(Qt::WA_Hover);
  list_->viewport()->installEventFilter(this);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(6, 6, 6, 2);
  column->setSpacing(2);
  column->addWidget(search_);
  column->addWidget(list_);
  connect(search_, &QLineEdit::textChanged, this, [this] { fill(); });
  connect(search_, &QLineEdit::returnPressed, this, [this] { choose(); });
  connect(list_, &QListWidget::itemDoubleClicked, this, [this] { choose(); });
  fill();
}

void Palette::start_search() {
  search_->clear();
  search_->setFocus();
}

// The best match is the shortest type that has the words in its name.
void Palette::fill() {
  std::vector<Entry> entries = {{qt(kWorkflowType), qt(kWorkflowHelp), Family::kWorkflow}};
  for (const std::string& type : registry_.types()) {
    const OperatorSpec& spec = registry_.at(type);
    if (type != kWorkflowType) entries.push_back({qt(type), qt(spec.help).remove('`'), family_of(spec)});
  }
  std::ranges::stable_sort(entries, {}, &Entry::family);
  constexpr std::array kTitles = {"SENSORS", "FILTERS", "COORDINATORS", "OUTPUTS", "TRADITIONAL PROCESSES"};
  const QStringList words = search_->text().split(' ', Qt::SkipEmptyParts);
  const auto has_all = [&](const QString& text) {
    return std::ranges::all_of(words, [&](const QString& word) { return text.contains(word, Qt::CaseInsensitive); });
  };
  const auto add_title = [&](const QString& title) {
    auto* item = new QListWidgetItem(title, list_);
    item->setFlags({});
    if (words.empty()) item->setData(kFoldedRole, folded_.contains(title));
  };
  const auto rank = [&](const QListWidgetItem* item) { return std::pair(!has_all(item->text()), item->text().size()); };
  list_->clear();
  QListWidgetItem* best = nullptr;
  QString last_title;
  for (const Entry& entry : entries) {
    const QString title = kTitles.at(static_cast<std::size_t>(entry.family));
    if (!has_all(entry.type + " " + entry.help + " " + title)) continue;
    if (std::exchange(last_title, title) != title) add_title(title);
    if (words.empty() && folded_.contains(title)) continue;
    auto* item = new QListWidgetItem(entry.type, list_);
    item->setData(kFamilyRole, static_cast<int>(entry.family));
    item->setData(kHelpRole, entry.help);
    item->setToolTip("<p>" + entry.help.toHtmlEscaped() + "</p>");
    if (best == nullptr || rank(item) < rank(best)) best = item;
  }
  if (list_->count() == 0) add_title("Nothing matches");
  if (!words.empty()) list_->setCurrentItem(best);
}

void Palette::choose() {
  if (list_->selectedItems().empty()) return;
  const std::string type = list_->currentItem()->text().toStdString();
  list_->clearSelection();
  search_->clear();
  chosen(type);
}

bool Palette::follow_mouse(const QMouseEvent& event) {
  const QPoint on_screen = event.globalPosition().toPoint();
  if (event.type() == QEvent::MouseButtonPress) {
    const QListWidgetItem* item = list_->itemAt(event.pos());
    const bool is_type = event.button() == Qt::LeftButton && item != nullptr && item->flags() != Qt::NoItemFlags;
    held_ = is_type ? item->text().toStdString() : "";
    held_at_ = on_screen;
    if (item == nullptr || !item->data(kFoldedRole).isValid()) return false;
    if (!folded_.removeOne(item->text())) folded_ << item->text();
    const int scrolled = list_->verticalScrollBar()->value();
    fill();
    list_->doItemsLayout();
    list_->verticalScrollBar()->setValue(scrolled);
    return true;
  }
  if (held_.empty()) return false;
  const bool released = event.type() == QEvent::MouseButtonRelease;
  dragging_ = dragging_ || (on_screen - held_at_).manhattanLength() >= QApplication::startDragDistance();
  list_->viewport()->setCursor(dragging_ && !released ? Qt::ClosedHandCursor : Qt::ArrowCursor);
  if (dragging_) dragged(held_, on_screen, released);
  if (!released) return true;
  held_.clear();
  if (std::exchange(dragging_, false)) list_->clearSelection();
  if (!isWindow()) return false;
  choose();
  return true;
}

bool Palette::eventFilter(QObject* watched, QEvent* event) {
  const QEvent::Type type = event->type();
  if (watched == search_ && type == QEvent::KeyPress) {
    const int key = static_cast<QKeyEvent*>(event)->key();
    if (key == Qt::Key_Up || key == Qt::Key_Down) return QApplication::sendEvent(list_, event);
    if (key == Qt::Key_Escape) search_->clear();
  }
  const bool is_mouse =
      type == QEvent::MouseButtonPress || type == QEvent::MouseMove || type == QEvent::MouseButtonRelease;
  return watched != search_ && is_mouse && follow_mouse(*static_cast<QMouseEvent*>(event));
}

}  // namespace bennu::designer

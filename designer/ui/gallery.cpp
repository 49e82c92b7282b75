#include "designer/ui/gallery.hpp"

#include <QAction>
#include <QBoxLayout>
#include <QDateTime>
#include <QFileInfo>
#include <QListWidget>
#include <QPainter>
#include <QPushButton>
#include <QStyledItemDelegate>

#include "designer/ui/painting.hpp"
#include "designer/ui/widgets.hpp"

namespace bennu::designer {
namespace {

constexpr QSize kCard(336, 252);
constexpr int kPictureHeight = 132;
constexpr int kGap = 8;  // Around a card.
constexpr qsizetype kMostShown = 5;

struct Card {
  ExampleFile file;
  Scene scene;
};

class CardPainter final : public QStyledItemDelegate {
 public:
  CardPainter(std::vector<Card> cards, QObject* parent) : QStyledItemDelegate(parent), cards_(std::move(cards)) {}

  QSize sizeHint(const QStyleOptionViewItem& /*option*/, const QModelIndex& /*index*/) const override { return kCard; }

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    const Card& card = cards_.at(static_cast<std::size_t>(index.row()));
    const QRectF rect = QRectF(option.rect).adjusted(kGap + 0.5, kGap + 0.5, -kGap - 0.5, -kGap - 0.5);
    const bool lit = option.state.testAnyFlags(QStyle::State_MouseOver | QStyle::State_HasFocus);
    painter->save();
    painter->setRenderHint(QPainter::Antialiasing);
    painter->setPen(lit ? QPen(theme().accent, 2) : QPen(theme().border));
    painter->setBrush(theme().surface);
    painter->drawRoundedRect(rect, 10, 10);
    const QRectF picture(rect.left() + 6, rect.top() + 6, rect.width() - 12, kPictureHeight);
    painter->setPen(Qt::NoPen);
    painter->setBrush(theme().canvas);
    painter->drawRoundedRect(picture, 6, 6);
    paint_fitted(*painter, card.scene, {}, picture.adjusted(8, 8, -8, -8));

    const QRectF words(picture.left() + 8, picture.bottom() + 9, picture.width() - 16, 20);
    painter->setFont(scene_font(14, true));
    painter->setPen(theme().text);
    painter->drawText(words, qt(card.file.name));
    painter->setFont(scene_font(11));
    painter->setPen(theme().muted);
    const QFontMetrics metrics = painter->fontMetrics();
    painter->drawText(QRectF(words.bottomLeft() + QPointF(0, 2), QSizeF(words.width(), 4 * metrics.lineSpacing())),
                      Qt::TextWordWrap,
                      metrics.elidedText(card.file.summary, Qt::ElideRight, static_cast<int>(words.width() * 3.5)));
    painter->restore();
  }

 private:
  std::vector<Card> cards_;
};

QPushButton* push_button(const QString& text, const std::function<void()>& on_click) {
  auto* button = new QPushButton(text);
  QObject::connect(button, &QPushButton::clicked, button, on_click);
  return button;
}

QWidget* offer_of(const UnsavedWork& work, const std::function<void()>& restore) {
  auto* card = new QFrame;
  card->setObjectName("card");
  auto* sign = new QLabel;
  sign->setPixmap(icon(Tone::kWarning).pixmap(18));
  const QString name = work.path.empty() ? "a new process" : QFileInfo(qt(work.path)).fileName();
  const QString when = QLocale().toString(QFileInfo(work.store).lastModified(), QLocale::ShortFormat);
  auto* row = new QHBoxLayout(card);
  row->addWidget(sign);
  row->addWidget(label("Changes to " + name + " were not saved (" + when + ")."), 1);
  row->addWidget(push_button("Restore", restore));
  row->addWidget(push_button("Discard", [card, store = work.store] { card->setHidden(QFile::remove(store)); }));
  return card;
}

}  // namespace

Gallery::Gallery(const Registry& registry, const QList<QAction*>& actions) : column_(new QVBoxLayout(this)) {
  setObjectName("gallery");
  column_->setContentsMargins(40, 28, 24, 0);
  auto* titles = new QVBoxLayout;
  titles->addWidget(label("Bennu", "title"));
  titles->addWidget(label("Draw a process, run it, break it, and watch it heal.", "muted"));
  auto* head = new QHBoxLayout;
  head->setContentsMargins(kGap, 0, 2 * kGap, kGap);
  head->addLayout(titles, 1);
  for (QAction* action : actions) {
    auto* button = push_button(action->iconText(), [action] { action->trigger(); });
    if (action == actions.front()) button->setObjectName("primary");
    button->setMinimumHeight(34);
    head->addWidget(button);
    button->setHidden(!action->isVisible());
    connect(action, &QAction::visibleChanged, button, [action, button] { button->setVisible(action->isVisible()); });
  }
  column_->addLayout(head);
  auto* heading = label("Start from an example", "heading");
  heading->setIndent(kGap);
  column_->addWidget(heading);

  auto* list = new QListWidget;
  std::vector<Card> cards;
  for (ExampleFile& file : examples()) {
    (new QListWidgetItem(qt(file.name), list))->setData(Qt::AccessibleDescriptionRole, file.summary);
    Scene scene(draw(parse_yaml(file.text, file.name), registry));
    cards.push_back({.file = std::move(file), .scene = std::move(scene)});
  }
  list->setObjectName("examples");
  list->setItemDelegate(new CardPainter(std::move(cards), list));
  list->setViewMode(QListView::IconMode);
  list->setMovement(QListView::Static);
  list->setResizeMode(QListView::Adjust);
  list->setVerticalScrollMode(QAbstractItemView::ScrollPerPixel);
  list->viewport()->setAttribute(Qt::WA_Hover);
  list->viewport()->setCursor(Qt::PointingHandCursor);
  const auto choose = [this](const QListWidgetItem* item) {
    if (isVisible()) example_chosen(item->text().toStdString());
  };
  connect(list, &QListWidget::itemClicked, this, choose);
  connect(list, &QListWidget::itemActivated, this, choose);
  column_->addWidget(list, 1);
}

void Gallery::refresh(const QStringList& recent_files) {
  if (personal_ != nullptr) {
    personal_->hide();
    personal_->deleteLater();
  }
  personal_ = new QWidget;
  auto* column = new QVBoxLayout(personal_);
  column->setContentsMargins(kGap, 0, 2 * kGap, kGap);
  for (const UnsavedWork& work : Recovery::abandoned()) {
    if (column->count() < kMostShown) column->addWidget(offer_of(work, [this, work] { work_chosen(work); }));
  }
  auto* row = new QHBoxLayout;
  if (!recent_files.empty()) row->addWidget(label("Recent:", "muted"));
  for (const QString& path : recent_files.mid(0, kMostShown)) {
    const QString name = fontMetrics().elidedText(QFileInfo(path).fileName(), Qt::ElideMiddle, 160).replace("&", "&&");
    auto* button = push_button(name, [this, path] { file_chosen(path.toStdString()); });
    button->setToolTip("<p>" + path.toHtmlEscaped() + "</p>");
    row->addWidget(button);
  }
  row->addStretch();
  column->addLayout(row);
  column_->insertWidget(1, personal_);
}

}  // namespace bennu::designer

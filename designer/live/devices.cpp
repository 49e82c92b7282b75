#include "designer/live/devices.hpp"

#include <QBoxLayout>
#include <QDropEvent>
#include <QLabel>
#include <QListWidget>
#include <QMenu>
#include <QMimeData>
#include <QPainter>
#include <QPushButton>
#include <QStyledItemDelegate>

#include "designer/live/readout.hpp"
#include "designer/ui/canvas.hpp"

namespace bennu::designer {
namespace {

using DeviceState = DeviceView::State;

constexpr int kMenuWidth = 30;
constexpr int kProcessesInSight = 6;

QString listed(const Names& names) {
  QStringList list;
  for (const std::string& name : names) list.append(qt(name));
  return list.join(", ");
}

QString load_text(const DeviceView& device) {
  return QString::number(device.load * 100, 'f', device.load < 0.095 ? 1 : 0) + " %";
}

QString work_text(const DeviceView& device) {
  if (device.is_core) return "core services";
  if (!device.hosts.empty()) return listed(device.hosts);
  return device.backs_up.empty() ? "no operators" : "backups only";
}

QString tip_of(const DeviceView& device) {
  if (device.is_core) return "The core knows the devices and the processes. No row passes through it.";
  QString tip = qt(device.name);
  if (!device.tags.empty()) tip += "\nTags: " + listed(device.tags);
  if (!device.hosts.empty()) tip += "\nRuns: " + listed(device.hosts);
  if (!device.backs_up.empty()) tip += "\nBacks up: " + listed(device.backs_up);
  return plain_tip(tip + "\nLoad is the share of its processors' time that operators take.");
}

void paint_load(QPainter& painter, QRectF line, const DeviceView& device) {
  const double label = painter.fontMetrics().horizontalAdvance("load  ");
  const double figure = painter.fontMetrics().horizontalAdvance(" 100 % ");
  draw_line(painter, line, "load", theme().muted);
  const bool is_known = device.state == DeviceState::kUp || device.state == DeviceState::kDraining;
  draw_line(painter, line, is_known ? load_text(device) : "–", theme().muted, Qt::AlignRight);
  QRectF bar(line.left() + label, line.center().y() - 2, line.width() - label - figure, 5);
  painter.setPen(Qt::NoPen);
  painter.setBrush(mixed(theme().surface, theme().muted, 0.22));
  painter.drawRoundedRect(bar, 2.5, 2.5);
  if (!is_known) return;
  bar.setWidth(std::max(5.0, bar.width() * device.load));
  painter.setBrush(theme().accent);
  painter.drawRoundedRect(bar, 2.5, 2.5);
}

}  // namespace

class DevicePanel::Cards final : public QListWidget {
 public:
  explicit Cards(DevicePanel& panel) : panel_(panel) {
    setObjectName("devices");
    setAccessibleName("Devices");
    setItemDelegate(new Painter(*this));
    setFrameShape(QFrame::NoFrame);
    setStyleSheet("QListWidget { background: transparent; border: none; }");
    setVerticalScrollMode(ScrollPerPixel);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setAcceptDrops(true);
    viewport()->setAcceptDrops(true);
  }

  void show_devices(const std::vector<DeviceView>& devices, bool have_menus) {
    if (devices == devices_ && have_menus == have_menus_) return;
    const std::vector<DeviceView> before = std::exchange(devices_, devices);
    have_menus_ = have_menus;
    while (count() > std::ssize(devices)) delete takeItem(count() - 1);
    for (std::size_t row = 0; row < devices.size(); ++row) {
      const DeviceView& device = devices[row];
      if (row < before.size() && before[row] == device) continue;
      QListWidgetItem* card = row < before.size() ? item(static_cast<int>(row)) : new QListWidgetItem(this);
      card->setText(QString("%1: %2").arg(qt(device.name), look_of(device.state).second));
      card->setData(Qt::AccessibleDescriptionRole, work_text(device) + "; load " + load_text(device));
      card->setToolTip(tip_of(device));
    }
    viewport()->update();
  }

 private:
  class Painter final : public QStyledItemDelegate {
   public:
    explicit Painter(Cards& cards) : QStyledItemDelegate(&cards), cards_(cards) {}

    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
      const DeviceView* device = cards_.device_in(index.row());
      return {160, (device != nullptr && device->is_core ? 1 : 3) * (option.fontMetrics.height() + 1) + 18};
    }

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
      const DeviceView* device = cards_.device_in(index.row());
      if (device == nullptr) return;
      painter->save();
      const bool is_marked = index.row() == cards_.drop_row_ ||
                             option.state.testFlags(QStyle::State_HasFocus | QStyle::State_KeyboardFocusChange);
      cards_.paint_card(*painter, QRectF(option.rect).adjusted(6.5, 3.5, -6.5, -2.5), *device, is_marked);
      painter->restore();
    }

   private:
    Cards& cards_;
  };

  const DeviceView* device_in(int row) const {
    return row >= 0 && row < std::ssize(devices_) ? &devices_[static_cast<std::size_t>(row)] : nullptr;
  }

  void paint_card(QPainter& painter, const QRectF& card, const DeviceView& device, bool is_marked) const {
    const auto [tone, state] = look_of(device.state);
    const bool is_bad = tone == Tone::kBad;
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(is_marked ? QPen(theme().accent, 2) : QPen(is_bad ? theme().bad : theme().border, 1));
    painter.setBrush(is_bad ? mixed(theme().surface, theme().bad, 0.08) : theme().surface);
    painter.drawRoundedRect(card, 6, 6);

    const double height = fontMetrics().height() + 1;
    const QRectF line(card.left() + 10, card.top() + 6, card.width() - 20, height);
    paint_tone(painter, {line.left(), line.center().y() - 7, 14, 14}, tone);
    const QRectF title = line.adjusted(20, 0, have_menus_ ? -16 : 0, 0);
    painter.setFont(scaled(font(), 0.92, is_bad));
    draw_line(painter, title, state, is_bad ? theme().bad : theme().muted, Qt::AlignRight);
    const double state_width = painter.fontMetrics().horizontalAdvance(state) + 6;
    painter.setFont(scaled(font(), 1, true));
    draw_line(painter, title.adjusted(0, 0, -state_width, 0), qt(device.name), theme().text);
    painter.setPen(Qt::NoPen);
    painter.setBrush(theme().muted);
    for (int dot = -1; have_menus_ && dot <= 1; ++dot) {
      painter.drawEllipse(QPointF(line.right() - 2, line.center().y() + dot * 4.5), 1.4, 1.4);
    }
    if (device.is_core) return;
    painter.setFont(scaled(font(), 0.92));
    draw_line(painter, line.translated(0, height), work_text(device),
              device.hosts.empty() ? theme().muted : theme().text);
    paint_load(painter, line.translated(0, 2 * height), device);
  }

  void open_menu(int row, const QPoint& at) {
    const DeviceView* device = device_in(row);
    if (device == nullptr || !have_menus_) return;
    auto* menu = new QMenu(this);
    menu->setObjectName("device_menu");
    menu->setAttribute(Qt::WA_DeleteOnClose);
    menu->setToolTipsVisible(true);
    const auto add = [&](const char* text, FaultKind fault, bool is_possible, const char* tip) {
      QAction* action =
          menu->addAction(text, this, [this, fault, name = device->name] { panel_.fault_chosen(fault, name); });
      action->setEnabled(is_possible);
      action->setToolTip(tip);
    };
    const bool runs = device->state != DeviceState::kKilled;
    add("&Kill", FaultKind::kKill, runs, "Ends its program at once. Its neighbours notice within milliseconds.");
    if (device->state == DeviceState::kFrozen) {
      add("&Thaw", FaultKind::kThaw, true, "Lets its program go on.");
    } else {
      add("&Freeze", FaultKind::kFreeze, runs, "Halts its program. Its neighbours wait for the failure timeout.");
    }
    if (device->is_cut) {
      add("Re&connect", FaultKind::kHeal, true, "Gives it its network back.");
    } else if (!device->is_core) {
      add("&Cut Off", FaultKind::kCut, runs, "It runs on, but loses all that it sends and receives.");
    }
    menu->addSeparator();
    add("&Restart", FaultKind::kRestart, true, "Kills it if it runs, and starts it with the same disk.");
    menu->popup(viewport()->mapToGlobal(at));
  }

  void contextMenuEvent(QContextMenuEvent* event) override {
    if (event->reason() == QContextMenuEvent::Keyboard) open_current_menu();
  }

  void open_current_menu() { open_menu(currentRow(), visualRect(currentIndex()).center()); }

  void mousePressEvent(QMouseEvent* event) override {
    QListWidget::mousePressEvent(event);
    if (event->button() == Qt::RightButton || event->pos().x() >= viewport()->width() - kMenuWidth) {
      open_menu(indexAt(event->pos()).row(), event->pos());
    }
  }

  void keyPressEvent(QKeyEvent* event) override {
    if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Space) {
      open_current_menu();
    } else {
      QListWidget::keyPressEvent(event);
    }
  }

  // The row of the device that would take the box; -1 for none.
  int row_for(const QDropEvent& event) const {
    const int row = indexAt(event.position().toPoint()).row();
    const DeviceView* device = device_in(row);
    const bool takes_it = device != nullptr && !device->is_core && device->state != DeviceState::kOff;
    return takes_it && event.mimeData()->hasFormat(kBoxMimeType) ? row : -1;
  }

  void mark_drop(int row) {
    drop_row_ = row;
    viewport()->update();
  }

  void dragEnterEvent(QDragEnterEvent* event) override {
    event->setAccepted(event->mimeData()->hasFormat(kBoxMimeType));
    mark_drop(row_for(*event));
  }

  void dragMoveEvent(QDragMoveEvent* event) override {
    mark_drop(row_for(*event));
    event->setAccepted(drop_row_ >= 0);
  }

  void dragLeaveEvent(QDragLeaveEvent* /*event*/) override { mark_drop(-1); }

  void dropEvent(QDropEvent* event) override {
    const DeviceView* device = device_in(row_for(*event));
    mark_drop(-1);
    event->setAccepted(device != nullptr);
    if (device != nullptr) panel_.box_dropped(event->mimeData()->data(kBoxMimeType).toStdString(), device->name);
  }

  DevicePanel& panel_;
  std::vector<DeviceView> devices_;
  bool have_menus_ = false;
  int drop_row_ = -1;
};

DevicePanel::DevicePanel()
    : cards_(new Cards(*this)), hint_(new QLabel), process_part_(new QWidget), process_list_(new QListWidget) {
  hint_->setWordWrap(true);
  hint_->setObjectName("help");
  hint_->setContentsMargins(10, 2, 10, 6);

  process_list_->setObjectName("processes");
  process_list_->setAccessibleName("Processes on this core");
  process_list_->setIconSize({14, 14});
  auto* open = new QPushButton("Open");
  open->setObjectName("open_process");
  open->setToolTip("Draws the process as it is deployed, and watches it.");
  open->setEnabled(false);
  const auto choose = [this] {
    if (const QListWidgetItem* item = process_list_->currentItem()) {
      process_chosen(item->data(Qt::UserRole).toString().toStdString());
    }
  };
  connect(open, &QPushButton::clicked, this, choose);
  connect(process_list_, &QListWidget::itemActivated, this, choose);
  connect(process_list_, &QListWidget::currentRowChanged, open, [open](int row) { open->setEnabled(row >= 0); });
  auto* title = new QLabel("Processes");
  title->setFont(scaled(font(), 1, true));
  auto* heading = new QHBoxLayout;
  heading->addWidget(title, 1);
  heading->addWidget(open);
  auto* part = new QVBoxLayout(process_part_);
  part->setContentsMargins(7, 4, 7, 4);
  part->addLayout(heading);
  part->addWidget(process_list_);

  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(0, 2, 0, 0);
  layout->setSpacing(2);
  layout->addWidget(process_part_);
  layout->addWidget(cards_, 1);
  layout->addWidget(hint_);
  show_picture({.is_over = true}, true);
}

void DevicePanel::show_picture(const Picture& picture, bool is_local) {
  cards_->show_devices(picture.devices, is_local && !picture.is_over);
  QString hint = "Drop a box on a device to move it there.";
  if (is_local) hint += " Right-click one to break it.";
  if (picture.devices.empty()) hint = picture.has_answered ? "No device has joined." : "";
  if (picture.is_over) hint = "Run the process, or connect to a core, to see its devices at work.";
  if (picture.further_devices > 0) hint = count_text(picture.further_devices) + " more devices are not shown.";
  hint_->setText(hint);

  process_part_->setVisible(!is_local && !picture.processes.empty());
  if (std::exchange(processes_, picture.processes) == processes_) return;
  const QVariant current = process_list_->currentIndex().data(Qt::UserRole);
  process_list_->clear();
  const int row_height = fontMetrics().height() + 10;
  for (const auto& [name, state] : processes_) {
    auto* item = new QListWidgetItem(icon(tone_of(state)), qt(name) + ": " + qt(state_name(state)), process_list_);
    item->setData(Qt::UserRole, qt(name));
    item->setSizeHint({0, row_height});
    if (current == qt(name)) process_list_->setCurrentItem(item);
  }
  process_list_->setFixedHeight(row_height * std::min(process_list_->count(), kProcessesInSight) + 2);
}

}  // namespace bennu::designer

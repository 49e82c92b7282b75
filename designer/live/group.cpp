#include "designer/live/group.hpp"

#include <QBoxLayout>
#include <QComboBox>
#include <QHelpEvent>
#include <QLabel>
#include <QPainter>
#include <QToolTip>
#include <array>
#include <cmath>
#include <set>

#include "base/containers.hpp"
#include "base/event.hpp"
#include "designer/live/parts.hpp"
#include "operators/gossip/aggregator.hpp"

namespace bennu::designer {
namespace {

constexpr std::size_t kMostNodes = 1024;
constexpr std::array kErrorSteps = {0.01, 0.05, 0.2};

struct NodeView {
  QString device;
  bool is_down = false;
  std::optional<double> value;
  double error = 0;  // Relative.
};

struct Reference {
  double value = 0;
  const char* name = "";
};

QString per_cent(double share) {
  return share >= 10 ? QString(">999 %")
                     : QString::number(100 * share, 'f', share < 0.0995 && share > 0 ? 1 : 0) + " %";
}

std::vector<double> numbers_in(const std::vector<Batch>& rows, const std::string& column) {
  std::vector<double> numbers;
  for (const Batch& row : rows) {
    const std::optional<double> number = Event(row, 0).number(column);
    if (number && std::isfinite(*number)) numbers.push_back(*number);
  }
  return numbers;
}

// The rows of gossip.aggregate carry each node's own state, from which the true aggregate follows. Of any other column,
// the group's median must do.
std::optional<Reference> reference_for(const std::string& column, const std::vector<Batch>& rows, bool has_all) {
  using gossip::Aggregates;
  static const std::map<std::string, double Aggregates::*> kFunctions = {{"average", &Aggregates::average},
                                                                         {"sum", &Aggregates::sum},
                                                                         {"minimum", &Aggregates::minimum},
                                                                         {"maximum", &Aggregates::maximum},
                                                                         {"deviation", &Aggregates::deviation}};
  const std::size_t prefix = column.rfind('_') + 1;
  const auto* function = lookup(kFunctions, column.substr(prefix));
  std::vector<double> states = numbers_in(rows, column.substr(0, prefix) + "own");
  if (function != nullptr && has_all && !states.empty()) {
    return Reference{gossip::aggregates_of(std::move(states), 0).**function, "true value"};
  }
  std::vector<double> values = numbers_in(rows, column);
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  return Reference{values[values.size() / 2], "median"};
}

QColor colour_of_step(std::size_t step) {
  const Theme& colours = theme();
  return std::array{colours.good, mixed(colours.good, colours.warning, 0.6), mixed(colours.warning, colours.bad, 0.3),
                    colours.bad}
      .at(step);
}

}  // namespace

class GroupView::Discs final : public QWidget {
 public:
  void set(std::vector<NodeView> nodes) {
    nodes_ = std::move(nodes);
    QStringList lines;
    for (const NodeView& node : nodes_) lines << describe(node);
    setAccessibleDescription(lines.join('\n'));
    update();
  }

 private:
  static constexpr double kLargestCell = 76;
  static constexpr double kSmallestCellWithText = 50;

  static QString describe(const NodeView& node) {
    if (node.is_down) return node.device + ": down";
    if (!node.value) return node.device + ": no row yet";
    return QString("%1: %2, off by %3").arg(node.device, QString::number(*node.value, 'g', 6), per_cent(node.error));
  }

  double legend_height() const { return fontMetrics().height() + 8; }

  // The side of the largest squares that leave room for all.
  double cell_side() const {
    double side = kLargestCell;
    const auto room = [this](double of) {
      return std::floor(width() / of) * std::floor((height() - legend_height()) / of);
    };
    while (side > 3 && room(side) < static_cast<double>(nodes_.size())) --side;
    return side;
  }

  QRectF cell(std::size_t index, double side) const {
    const auto across = static_cast<std::size_t>(std::max(1.0, width() / side));
    const std::size_t line = index / across;
    return {static_cast<double>(index % across) * side, static_cast<double>(line) * side, side, side};
  }

  // A worse node is also squarer, so that the colour is never needed.
  static void paint_mark(QPainter& painter, const QRectF& square, std::size_t step) {
    painter.setPen(Qt::NoPen);
    painter.setBrush(colour_of_step(step));
    const double roundness = std::array{100.0, 65.0, 35.0, 0.0}.at(step);
    painter.drawRoundedRect(square, roundness, roundness, Qt::RelativeSize);
  }

  static void paint_node(QPainter& painter, const NodeView& node, const QRectF& cell) {
    const bool has_text = cell.width() >= kSmallestCellWithText;
    const double caption = has_text ? painter.fontMetrics().height() : 0;
    QRectF square(0, 0, (cell.width() - caption) * 0.9, (cell.width() - caption) * 0.9);
    square.moveCenter(cell.center() - QPointF(0, caption / 2));
    if (has_text)
      draw_line(painter, {cell.left(), square.bottom(), cell.width(), caption}, node.device, theme().muted,
                Qt::AlignHCenter);
    if (node.is_down || !node.value) {
      painter.setPen(QPen(theme().muted, 1, node.is_down ? Qt::DashLine : Qt::SolidLine));
      painter.setBrush(Qt::NoBrush);
      painter.drawEllipse(square);
      if (has_text && node.is_down) draw_line(painter, square, "down", theme().muted, Qt::AlignHCenter);
      return;
    }
    paint_mark(painter, square,
               static_cast<std::size_t>(std::ranges::lower_bound(kErrorSteps, node.error) - kErrorSteps.begin()));
    if (has_text) draw_line(painter, square, per_cent(node.error), theme().surface, Qt::AlignHCenter);
  }

  void paint_legend(QPainter& painter) const {
    QRectF room(4, height() - legend_height(), width(), legend_height());
    for (std::size_t step = 0; step <= kErrorSteps.size(); ++step) {
      const QString words = step < kErrorSteps.size() ? QString("up to %1 %").arg(100 * kErrorSteps.at(step)) : "more";
      paint_mark(painter, {room.left(), room.center().y() - 6, 12, 12}, step);
      draw_line(painter, room.adjusted(17, 0, 0, 0), words, theme().muted);
      room.setLeft(room.left() + painter.fontMetrics().horizontalAdvance(words) + 32);
    }
  }

  void paintEvent(QPaintEvent* /*event*/) override {
    if (nodes_.empty()) return;
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setFont(scaled(font(), 0.85));
    const double side = cell_side();
    for (std::size_t index = 0; index < nodes_.size(); ++index) paint_node(painter, nodes_[index], cell(index, side));
    paint_legend(painter);
  }

  bool event(QEvent* event) override {
    const auto* help = dynamic_cast<const QHelpEvent*>(event);
    if (help == nullptr) return QWidget::event(event);
    const double side = cell_side();
    QString tip;
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      if (cell(index, side).contains(help->pos())) tip = plain_tip(describe(nodes_[index]));
    }
    QToolTip::showText(help->globalPos(), tip, this);
    return true;
  }

  std::vector<NodeView> nodes_;
};

GroupView::GroupView() : column_box_(new QComboBox), summary_(new QLabel), discs_(new Discs) {
  column_box_->setObjectName("group_column");
  column_box_->setAccessibleName("The column whose error is shown");
  column_box_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  summary_->setObjectName("group_summary");
  summary_->setTextFormat(Qt::PlainText);
  summary_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  discs_->setObjectName("group_nodes");
  discs_->setAccessibleName("The group's nodes");
  auto* controls = new QHBoxLayout;
  controls->addWidget(column_box_);
  controls->addWidget(summary_, 1);
  auto* page = new QVBoxLayout(this);
  page->setContentsMargins(6, 4, 6, 0);
  page->addLayout(controls);
  page->addWidget(discs_, 1);
  connect(column_box_, &QComboBox::activated, this, [this] { refresh(); });
  refresh();
}

void GroupView::show_group(const std::string& name) {
  group_ = name;
  devices_.clear();
  latest_.clear();
  column_box_->clear();
  refresh();
}

void GroupView::show_picture(const Picture& picture) {
  const BoxView* box = lookup(picture.boxes, group_);
  if (box == nullptr || picture.is_over) return;
  std::set<std::string_view> down;
  for (const DeviceView& device : picture.devices) {
    if (device.is_faulted() || device.state == DeviceView::State::kDown) down.insert(device.name);
  }
  std::vector<bool> is_down;
  for (const std::string& device : box->devices) is_down.push_back(down.contains(device));
  if (devices_ == box->devices && is_down_ == is_down) return;
  devices_ = box->devices;
  is_down_ = std::move(is_down);
  refresh();
}

void GroupView::add(const std::map<std::uint32_t, Batch>& latest) {
  if (latest.empty()) return;
  for (const auto& [index, row] : latest) latest_[index] = row;
  if (column_box_->count() == 0) {
    const std::vector<Field>& fields = latest.begin()->second.schema().fields();
    for (const Type type : {Type::kDouble, Type::kInt}) {
      for (const Field& field : fields) {
        if (field.type == type) column_box_->addItem(qt(field.name));
      }
    }
  }
  refresh();
}

void GroupView::refresh() {
  const std::string column = column_box_->currentText().toStdString();
  std::vector<NodeView> nodes;
  std::vector<Batch> rows;
  for (std::uint32_t index = 0; index < std::min(devices_.size(), kMostNodes); ++index) {
    NodeView& node = nodes.emplace_back(NodeView{qt(devices_[index]), is_down_[index]});
    const Batch* row = lookup(latest_, index);
    if (row != nullptr && !node.is_down) node.value = Event(rows.emplace_back(*row), 0).number(column);
  }
  const std::optional<Reference> reference = reference_for(column, rows, devices_.size() <= kMostNodes);
  std::size_t close = 0;
  for (NodeView& node : nodes) {
    if (!node.value || !reference) continue;
    node.error = *node.value == reference->value ? 0 : std::abs(*node.value / reference->value - 1);
    if (std::isnan(node.error)) node.error = std::numeric_limits<double>::infinity();
    if (node.error <= kErrorSteps.front()) ++close;
  }
  column_box_->setVisible(column_box_->count() > 0);
  if (group_.empty()) {
    summary_->setText("Double-click a stacked box to see its nodes.");
  } else if (!reference) {
    summary_->setText(qt(group_) + ": waiting for a row with a number");
  } else {
    summary_->setText(qt(group_) + QString(": %1 of %2 nodes within 1 % of the %3, %4")
                                       .arg(count_text(close), count_text(nodes.size()), reference->name,
                                            QString::number(reference->value, 'g', 4)));
  }
  discs_->set(std::move(nodes));
}

}  // namespace bennu::designer

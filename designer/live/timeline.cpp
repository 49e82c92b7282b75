#include "designer/live/timeline.hpp"

#include <QBoxLayout>
#include <QCheckBox>
#include <QDateTime>
#include <QHeaderView>
#include <QPainter>
#include <algorithm>
#include <ranges>

#include "base/containers.hpp"
#include "designer/live/parts.hpp"

namespace bennu::designer {
namespace {

using Kind = Incident::Kind;

constexpr std::size_t kMaxLanes = 6;
constexpr Duration kLeastInSight = 10s;
constexpr Duration kMostInSight = 60s;
constexpr int kRefreshMilliseconds = 150;

QString clock_text(Timestamp time, const char* format) {
  return QDateTime::fromMSecsSinceEpoch(time.time_since_epoch() / 1ms).toString(format);
}

Tone tone_of(const Incident& incident) {
  if (incident.kind == Kind::kFailure) return Tone::kBad;
  if (incident.kind == Kind::kMigration) return Tone::kBusy;
  return incident.kind == Kind::kCheckpoint ? Tone::kGood : Tone::kIdle;
}

}  // namespace

class TimelineView::Lanes final : public QWidget {
 public:
  explicit Lanes(const TimelineView& view) : view_(view) {
    setAttribute(Qt::WA_OpaquePaintEvent);
    setToolTip("Ticks are checkpoints, hatched bars are failures, and arrows are migrations.");
    show_devices({});
  }

  // If they do not all fit, those of the latest incidents.
  void show_devices(const std::vector<DeviceView>& devices) {
    Names chosen;
    const auto choose = [&chosen](const std::string& name) {
      if (!name.empty() && chosen.size() < kMaxLanes && !contains(chosen, name)) chosen.push_back(name);
    };
    for (const auto& [id, incident] : std::views::reverse(view_.events_)) {
      choose(incident.device);
      choose(incident.new_device);
    }
    for (const DeviceView& device : devices) choose(device.hosts.empty() ? "" : device.name);
    for (const DeviceView& device : devices) choose(device.is_core ? "" : device.name);
    names_.clear();
    for (const DeviceView& device : devices) {
      if (contains(chosen, device.name)) names_.push_back(device.name);
    }
    setFixedHeight(names_.empty() ? 0 : static_cast<int>(lane_height() * static_cast<double>(names_.size() + 1)) + 8);
    update();
  }

 private:
  double lane_height() const { return fontMetrics().height() - 1; }
  double left() const { return fontMetrics().horizontalAdvance('0') * 7 + 8; }
  double right() const { return width() - 10; }
  Duration in_sight() const {
    const Duration known = view_.events_.empty() ? 0s : view_.now_ - view_.events_.begin()->second.began;
    return std::clamp(known, kLeastInSight, kMostInSight);
  }
  double x(Timestamp time) const {
    const double age = std::chrono::duration<double>(view_.now_ - time) / in_sight();
    return right() - std::clamp(age, 0.0, 1.1) * (right() - left());
  }
  std::optional<double> y(const std::string& device) const {
    const auto found = std::ranges::find(names_, device);
    if (found == names_.end()) return std::nullopt;
    return 4 + lane_height() * (static_cast<double>(found - names_.begin()) + 0.5);
  }

  void paintEvent(QPaintEvent* /*event*/) override {
    QPainter painter(this);
    painter.fillRect(rect(), theme().surface);
    painter.setFont(scaled(font(), 0.85));
    paint_grid(painter);
    painter.setClipRect(QRectF(left(), 0, width(), height()));
    for (const auto& [id, checkpoint] : view_.checkpoints_) {
      const std::optional<double> lane = y(checkpoint.device);
      const double from = x(checkpoint.began);
      const double length = x(checkpoint.began + view_.span_of(checkpoint)) - from;
      if (lane)
        painter.fillRect(QRectF(from, *lane - 3, std::max(1.0, length), 6), mixed(theme().surface, theme().good, 0.75));
    }
    painter.setRenderHint(QPainter::Antialiasing);
    for (const auto& [id, incident] : view_.events_) {
      if (incident.kind == Kind::kFailure && incident.op.empty()) paint_failure(painter, incident);
    }
    for (const auto& [id, incident] : view_.events_) {
      if (incident.kind == Kind::kMigration) paint_migration(painter, incident);
    }
  }

  void paint_grid(QPainter& painter) const {
    const double line = lane_height();
    const double bottom = height() - line - 4;
    for (const std::string& name : names_) {
      const double lane = *y(name);
      draw_line(painter, {2, lane - line / 2, left() - 8, line}, qt(name), theme().text, Qt::AlignRight);
      painter.fillRect(QRectF(left(), lane, right() - left(), 1), mixed(theme().surface, theme().border, 0.7));
    }
    const Duration step = in_sight() < 20s ? 5s : 15s;
    for (Timestamp tick = view_.now_ - view_.now_.time_since_epoch() % step; tick > view_.now_ - in_sight();
         tick -= step) {
      painter.fillRect(QRectF(x(tick), 4, 1, bottom - 2), mixed(theme().surface, theme().border, 0.7));
      if (x(tick) + 28 > width()) continue;
      draw_line(painter, {x(tick) - 40, bottom + 2, 80, line}, clock_text(tick, "HH:mm:ss"), theme().muted,
                Qt::AlignHCenter);
    }
  }

  void paint_failure(QPainter& painter, const Incident& failure) const {
    const std::optional<double> lane = y(failure.device);
    if (!lane) return;
    const double from = x(failure.began);
    const QRectF bar(from, *lane - 4.5, std::max(3.0, x(failure.began + view_.span_of(failure)) - from), 10);
    painter.fillRect(bar, mixed(theme().surface, theme().bad, 0.15));
    painter.setPen(theme().bad);
    painter.setBrush(QBrush(theme().bad, Qt::BDiagPattern));
    painter.drawRect(bar);
  }

  void paint_migration(QPainter& painter, const Incident& migration) const {
    const std::optional<double> from = y(migration.device);
    const std::optional<double> to = y(migration.new_device);
    if (!from || !to) return;
    const QPointF start(x(migration.began), *from);
    const QPointF end(x(migration.began + view_.span_of(migration)), *to);
    const QLineF back = QLineF(end, start == end ? end - QPointF(1, 0) : start).unitVector();
    const QPointF along(back.dx(), back.dy());
    const QPointF across(-back.dy(), back.dx());
    painter.setPen(QPen(theme().accent, 1.6));
    painter.drawLine(start, end + along * 5);
    painter.setPen(Qt::NoPen);
    painter.setBrush(theme().accent);
    painter.drawEllipse(start, 2.2, 2.2);
    painter.drawPolygon(QPolygonF({end, end + along * 8 + across * 4, end + along * 8 - across * 4}));
  }

  const TimelineView& view_;
  Names names_;
};

TimelineView::TimelineView()
    : lists_checkpoints_(new QCheckBox("List checkpoints")),
      table_(new Table("timeline",
                       [this](std::size_t row, std::size_t column, int role) { return cell(row, column, role); })) {
  lanes_ = new Lanes(*this);
  lists_checkpoints_->setObjectName("list_checkpoints");
  lists_checkpoints_->setFont(scaled(font(), 0.92));
  connect(lists_checkpoints_, &QCheckBox::toggled, this, [this] { list(); });
  table_->setAccessibleName("Timeline, the newest first");
  list();
  QHeaderView& header = *table_->horizontalHeader();
  header.hide();
  header.resizeSection(0, fontMetrics().horizontalAdvance("00:00:00.000") + 14);
  header.setSectionResizeMode(1, QHeaderView::Stretch);
  header.resizeSection(2, fontMetrics().horizontalAdvance("000 ms so far") + 14);

  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(6, 4, 6, 4);
  layout->setSpacing(3);
  layout->addWidget(lanes_);
  layout->addWidget(table_, 1);
  layout->addWidget(lists_checkpoints_);
  since_refresh_.start();
}

void TimelineView::clear() {
  events_.clear();
  checkpoints_.clear();
  lanes_->show_devices({});
  list();
}

void TimelineView::add(const std::vector<Incident>& incidents) {
  bool changes_list = false;
  for (const Incident& incident : incidents) {
    const bool is_checkpoint = incident.kind == Kind::kCheckpoint;
    Incidents& kept = is_checkpoint ? checkpoints_ : events_;
    kept[incident.id] = incident;
    if (kept.size() > kMaxIncidents) kept.erase(kept.begin());
    changes_list |= !is_checkpoint || lists_checkpoints_->isChecked();
  }
  if (changes_list) list();
}

void TimelineView::show_picture(const Picture& picture) {
  now_ = picture.time;
  if (since_refresh_.elapsed() < kRefreshMilliseconds && !picture.is_over) return;
  since_refresh_.start();
  lanes_->show_devices(picture.devices);
  if (std::ranges::any_of(listed_, [](const Incident& each) { return !each.took; })) table_->viewport()->update();
}

void TimelineView::list() {
  listed_.clear();
  for (const auto& [id, incident] : events_) listed_.push_back(incident);
  if (lists_checkpoints_->isChecked()) {
    for (const auto& [id, checkpoint] : checkpoints_) listed_.push_back(checkpoint);
  }
  std::ranges::sort(listed_, std::greater(), [](const Incident& each) { return std::pair(each.began, each.id); });
  table_->refresh({"Began", "What", "Duration"}, listed_.size());
}

QVariant TimelineView::cell(std::size_t row, std::size_t column, int role) const {
  if (row >= listed_.size()) return {};
  const Incident& incident = listed_[row];
  if (role == Qt::ToolTipRole) return plain_tip(qt(incident.text));
  if (role == Qt::DecorationRole && column == 1) return icon(tone_of(incident));
  if (role == Qt::ForegroundRole && column == 0) return theme().muted;
  if (role == Qt::TextAlignmentRole && column == 2) return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
  if (role != Qt::DisplayRole) return {};
  if (column == 0) return clock_text(incident.began, "HH:mm:ss.zzz");
  if (column == 1) return qt(incident.text);
  if (incident.kind == Kind::kProcess) return QString();
  return span_text(span_of(incident)) + (incident.took ? "" : " so far");
}

}  // namespace bennu::designer

#include "designer/live/rows.hpp"

#include <QBoxLayout>
#include <QButtonGroup>
#include <QComboBox>
#include <QHeaderView>
#include <QLabel>
#include <QStackedWidget>
#include <QToolButton>
#include <set>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "designer/live/parts.hpp"
#include "designer/live/plot.hpp"

namespace bennu::designer {
namespace {

constexpr std::size_t kLongestCell = 200;
// An arrow with so many times fewer rows than another tells of events in that one's signal.
constexpr std::uint64_t kSparser = 20;

QString name_of(const Arrow& arrow) {
  const auto end = [](const std::string& box, const std::string& port, std::string_view usual) {
    return qt(port == usual ? box : box + "." + port);
  };
  return end(arrow.from, arrow.from_port, kOutPort) + " → " + end(arrow.to, arrow.to_port, kInPort);
}

// The nearest arrow downstream that is far sparser, as the beats are for an ECG.
std::optional<Arrow> events_after(const Arrow& arrow, const std::map<Arrow, Flow>& flows) {
  const Flow* signal = lookup(flows, arrow);
  std::set<std::string> seen{arrow.to};
  for (std::deque<std::string> open{arrow.to}; signal != nullptr && !open.empty(); open.pop_front()) {
    for (auto next = flows.lower_bound({.from = open.front()}); next != flows.end() && next->first.from == open.front();
         ++next) {
      if (next->first.from_port != kOutPort || next->second.rows == 0) continue;
      if (next->second.rows <= signal->rows / kSparser) return next->first;
      if (seen.insert(next->first.to).second) open.push_back(next->first.to);
    }
  }
  return std::nullopt;
}

QString text_of(const Column& column, std::size_t row) {
  if (!column.has(row)) return "–";
  if (column.type() == Type::kBytes) return qt(format_size(column.text(row).size()));
  if (column.type() == Type::kDouble) return QString::number(column.doubles()[row], 'g', 10);
  const std::string text = to_text(column.value(row));
  return qt(printable(std::string_view(text).substr(0, kLongestCell))) + (text.size() > kLongestCell ? "…" : "");
}

QComboBox* make_box(const char* name, const char* tip, int letters) {
  auto* box = new QComboBox;
  box->setObjectName(name);
  box->setAccessibleName(tip);
  box->setToolTip(tip);
  box->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  box->setMinimumContentsLength(letters);
  return box;
}

QToolButton* make_button(const char* name, const char* text) {
  auto* button = new QToolButton;
  button->setObjectName(name);
  button->setText(text);
  button->setCheckable(true);
  button->setAutoRaise(true);
  return button;
}

QLabel* make_label(const char* style) {
  auto* label = new QLabel;
  label->setObjectName(style);
  label->setTextFormat(Qt::PlainText);

  label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  return label;
}

int index_of(const std::optional<Arrow>& arrow, const std::vector<Arrow>& arrows) {
  const auto found = std::find(arrows.begin(), arrows.end(), arrow);
  return found == arrows.end() ? -1 : static_cast<int>(found - arrows.begin());
}

}  // namespace

RowsView::RowsView()
    : arrow_box_(make_box("rows_arrow", "The arrow whose rows are shown", 14)),
      column_box_(make_box("plot_column", "The column that is plotted", 5)),
      marks_box_(make_box("plot_marks", "Another arrow, whose rows are marked in the plot", 16)),
      span_box_(make_box("plot_span", "How much of the rows' own time is in sight", 5)),
      pages_(new QStackedWidget),
      absence_(make_label("muted")),
      plot_(new Plot),
      table_(
          new Table("rows", [this](std::size_t row, std::size_t column, int role) { return cell(row, column, role); })),
      status_(make_label("help")) {
  absence_->setAlignment(Qt::AlignCenter);
  absence_->setWordWrap(true);
  table_->setAccessibleName("Rows, the newest first");
  table_->horizontalHeader()->setStretchLastSection(true);
  for (QWidget* page : std::initializer_list<QWidget*>{absence_, plot_, table_}) pages_->addWidget(page);

  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(6, 4, 4, 4);
  layout->setSpacing(4);
  layout->addLayout(make_controls());
  layout->addWidget(pages_, 1);
  layout->addWidget(status_);
  refresh();
}

QLayout* RowsView::make_controls() {
  arrow_box_->setPlaceholderText("Choose an arrow");
  connect(arrow_box_, &QComboBox::activated, this,
          [this](int index) { show_arrow(arrows_.at(static_cast<std::size_t>(index))); });
  connect(column_box_, &QComboBox::activated, this, [this] { replot(); });
  connect(marks_box_, &QComboBox::activated, this, [this](int index) {
    marks_are_chosen_ = true;
    mark(index == 0 ? std::nullopt : std::optional(arrows_.at(static_cast<std::size_t>(index - 1))));
  });
  using Span = std::pair<const char*, int>;
  for (const auto& [text, seconds] :
       {Span("Auto", 0), {"2 s", 2}, {"5 s", 5}, {"10 s", 10}, {"1 min", 60}, {"10 min", 600}, {"1 h", 3600}}) {
    span_box_->addItem(text, seconds);
  }
  connect(span_box_, &QComboBox::activated, this, [this] { plot_->set_span(span_box_->currentData().toInt() * 1s); });

  plot_button_ = make_button("show_plot", "Plot");
  table_button_ = make_button("show_table", "Table");
  plot_button_->setChecked(true);
  auto* forms = new QButtonGroup(this);
  forms->addButton(plot_button_);
  forms->addButton(table_button_);
  connect(forms, &QButtonGroup::idClicked, this, [this] { refresh(); });
  pause_button_ = make_button("pause_rows", "Pause");
  pause_button_->setToolTip("Holds this view still. The process goes on.");
  connect(pause_button_, &QToolButton::toggled, this, [this] {
    has_paused_ = true;
    refresh();
  });

  auto* controls = new QHBoxLayout;
  controls->setSpacing(4);
  controls->addWidget(arrow_box_);
  for (QWidget* button : {plot_button_, table_button_, pause_button_}) controls->addWidget(button);
  controls->addStretch();
  for (QWidget* box : {column_box_, marks_box_, span_box_}) controls->addWidget(box);
  return controls;
}

void RowsView::show_arrow(std::optional<Arrow> arrow) {
  if (arrow == arrow_) return;
  arrow_ = std::move(arrow);
  arrow_box_->setCurrentIndex(index_of(arrow_, arrows_));
  marks_are_chosen_ = false;
  schema_ = {};
  column_box_->clear();
  pause_button_->setChecked(false);
  mark(std::nullopt);
  forget_rows();
}

void RowsView::show_busiest(const Picture& picture) {
  if (arrow_ || !picture.is_deployed()) return;
  const auto rate_of = [](const auto& entry) { return entry.second.is_private ? 0 : entry.second.rate.value_or(0); };
  const auto busiest = std::ranges::max_element(picture.flows, {}, rate_of);
  if (busiest != picture.flows.end() && rate_of(*busiest) > 0) show_arrow(busiest->first);
}

void RowsView::forget_rows() {
  blocks_.clear();
  rows_ = bytes_ = skipped_ = 0;
  plot_->clear_marks();
  replot();
  refresh();
}

std::vector<Arrow> RowsView::wanted() const {
  std::vector<Arrow> arrows;
  if (arrow_) arrows.push_back(*arrow_);
  if (marked_) arrows.push_back(*marked_);
  return arrows;
}

void RowsView::mark(std::optional<Arrow> arrow) {
  marked_ = std::move(arrow);
  marks_box_->setCurrentIndex(index_of(marked_, arrows_) + 1);
  plot_->clear_marks();
  wanted_changed();
}

void RowsView::show_picture(const Picture& picture) {
  is_deployed_ = picture.is_deployed();
  const Flow* flow = arrow_ ? lookup(picture.flows, *arrow_) : nullptr;
  flow_ = flow == nullptr ? std::nullopt : std::optional(*flow);
  offer_marks(picture);
  status_->setText(status_text());
  absence_->setText(absence_text());
}

void RowsView::offer_marks(const Picture& picture) {
  if (!std::ranges::equal(picture.flows, arrows_, {}, [](const auto& entry) -> const Arrow& { return entry.first; })) {
    arrows_.clear();
    arrow_box_->clear();
    marks_box_->clear();
    marks_box_->addItem("No marks");
    for (const auto& [arrow, flow] : picture.flows) {
      arrow_box_->addItem(name_of(arrows_.emplace_back(arrow)));
      marks_box_->addItem("▼ " + name_of(arrow));
    }
    arrow_box_->setCurrentIndex(index_of(arrow_, arrows_));
    marks_box_->setCurrentIndex(index_of(marked_, arrows_) + 1);
  }
  if (!arrow_ || marked_ || marks_are_chosen_) return;
  if (std::optional<Arrow> events = events_after(*arrow_, picture.flows)) mark(std::move(events));
}

void RowsView::add(const std::vector<SeenRows>& seen) {
  if (seen.empty() || pause_button_->isChecked()) return;
  for (const SeenRows& each : seen) {
    if (each.arrow == marked_) plot_->add_marks(each.rows);
    if (each.arrow == arrow_) keep(each);
  }
  refresh();
}

void RowsView::keep(const SeenRows& seen) {
  if (seen.rows.schema() != schema_) offer_columns(seen.rows.schema());
  const Block& block = blocks_.emplace_back(seen.rows, std::exchange(has_paused_, false) || seen.skipped > 0);
  plot_->add(block.rows, block.after_gap);
  skipped_ += seen.skipped;
  rows_ += seen.rows.rows();
  bytes_ += seen.rows.byte_size();
  for (; blocks_.size() > 1 && (rows_ > kMaxRows || bytes_ > kMaxBytes); blocks_.pop_front()) {
    rows_ -= blocks_.front().rows.rows();
    bytes_ -= blocks_.front().rows.byte_size();
  }
}

// Rows of one stream may differ in their columns, so those that it has seen stay.
void RowsView::offer_columns(const Schema& schema) {
  const bool is_first = schema_.size() == 0;
  for (const Field& field : schema.fields()) {
    if (!schema_.find(field.name) && schema_.size() < kMaxColumns) schema_ = schema_.with(field);
  }
  const bool had_column = column_box_->count() > 0;
  for (const std::string& name : number_columns(schema_)) {
    if (column_box_->findText(qt(name)) < 0) column_box_->addItem(qt(name));
  }
  if (!had_column) replot();
  if (is_first && column_box_->count() == 0) table_button_->setChecked(true);
}

void RowsView::replot() {
  plot_->restart(column_box_->currentText().toStdString());
  for (const Block& block : blocks_) plot_->add(block.rows, block.after_gap);
}

void RowsView::refresh() {
  const bool plots = !blocks_.empty() && plot_button_->isChecked();
  for (QWidget* box : {column_box_, marks_box_, span_box_}) box->setVisible(plots);
  if (!plots) fill_table();
  pages_->setCurrentWidget(plots ? plot_ : (blocks_.empty() ? absence_ : static_cast<QWidget*>(table_)));
  status_->setText(status_text());
  absence_->setText(absence_text());
}

void RowsView::fill_table() {
  listed_.clear();
  for (auto block = blocks_.rbegin(); block != blocks_.rend() && listed_.size() < kMaxTableRows; ++block) {
    for (std::size_t row = block->rows.rows(); row-- > 0 && listed_.size() < kMaxTableRows;) {
      listed_.emplace_back(block->rows, row);
    }
  }
  QStringList columns;
  for (const Field& field : schema_.fields()) columns.append(qt(field.name));
  if (!table_->refresh(listed_.empty() ? QStringList() : columns, listed_.size()) || listed_.empty()) return;
  const int digit = fontMetrics().horizontalAdvance('0');
  for (int column = 0; column < columns.size(); ++column) {
    const Type type = schema_[static_cast<std::size_t>(column)].type;
    const int letters = type == Type::kTimestamp ? 27 : (type == Type::kText ? 20 : 15);
    table_->setColumnWidth(column, digit * std::max(letters, static_cast<int>(columns[column].size()) + 3));
  }
}

QVariant RowsView::cell(std::size_t row, std::size_t column, int role) const {
  if (role != Qt::DisplayRole || row >= listed_.size() || column >= schema_.size()) return {};
  const auto& [rows, index] = listed_[row];
  const Column* values = rows.find(schema_[column].name);
  return values == nullptr ? "–" : text_of(*values, index);
}

QString RowsView::status_text() const {
  if (!flow_) return {};
  QStringList parts{count_text(flow_->rows) + " rows so far"};
  if (is_deployed_) parts.append(count_text(flow_->backlog) + " waiting");
  if (skipped_ > 0) parts.append(count_text(skipped_) + " went by too fast to be shown here");
  if (pause_button_->isChecked()) parts.append("this view is paused");
  return parts.join("  ·  ");
}

QString RowsView::absence_text() const {
  if (!is_deployed_) return "While the process runs, click an arrow to see its rows.";
  if (!arrow_) return "Click an arrow to see its rows.";
  if (!flow_) return "Nothing that is deployed sends rows along " + name_of(*arrow_) + ".";
  if (flow_->is_private) return "These rows come from an operator with `store: false`, and do not leave their device.";
  return "Waiting for the next row along " + name_of(*arrow_) + "…";
}

}  // namespace bennu::designer

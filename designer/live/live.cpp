#include "designer/live/live.hpp"

#include <fmt/format.h>

#include <QAction>
#include <QBoxLayout>
#include <QDockWidget>
#include <QFontDatabase>
#include <QMenu>
#include <QMessageBox>
#include <QMouseEvent>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSplitter>
#include <QTabWidget>
#include <QTimer>
#include <QToolBar>
#include <filesystem>

#include "base/containers.hpp"
#include "designer/live/connect.hpp"
#include "designer/live/devices.hpp"
#include "designer/live/group.hpp"
#include "designer/live/readout.hpp"
#include "designer/live/rows.hpp"
#include "designer/live/session/session.hpp"
#include "designer/live/timeline.hpp"
#include "designer/model/document.hpp"
#include "designer/model/groups.hpp"
#include "designer/ui/canvas.hpp"
#include "designer/ui/window.hpp"
#include "lab/local/child.hpp"
#include "processes/workflow.hpp"

namespace bennu::designer {
namespace {

constexpr int kLookMilliseconds = 40;
constexpr int kMaxOutputLines = 2000;
constexpr std::size_t kMostInstancesInMenu = 16;

// Ties a window to at most one session: its actions go there, and its views show what comes back.
class Live final : public QObject {
 public:
  Live(Window& window, std::string program) : window_(window), program_(std::move(program)) {
    make_actions();
    make_views();
    listen();
    timer_.setInterval(kLookMilliseconds);
    connect(&timer_, &QTimer::timeout, this, [this] { look(); });
    show_picture({.is_over = true});
  }

 private:
  enum class Mode : std::uint8_t { kRun, kPlay };

  void make_actions() {
    const auto add = [this](const char* name, const char* text, const QKeySequence& keys, auto act) {
      auto* action = new QAction(text, this);
      action->setObjectName(name);
      action->setShortcut(keys);
      connect(action, &QAction::triggered, this, act);
      window_.run_menu().addAction(action);
      return action;
    };
    primary_ = add("primary", "Run", Qt::Key_F5, [this] { is_connected() ? deploy() : run(Mode::kRun); });
    play_ = add("play", "Play Scenario", Qt::CTRL | Qt::Key_F5, [this] { run(Mode::kPlay); });
    play_->setToolTip("Runs the process with the parameters, faults and duration of its scenario file.");
    stop_ = add("stop", "Stop", Qt::SHIFT | Qt::Key_F5, [this] { is_past() ? end_session() : stop(); });

    window_.run_menu().addSeparator();
    connect_ = add("connect", "Connect…", Qt::CTRL | Qt::SHIFT | Qt::Key_K,
                   [this] { is_connected() ? end_session() : connect_to_core(); });
    connect_->setIcon(icon(Icon::kConnect));
    window_.run_bar().addActions({connect_, play_, stop_, primary_});
    // Their texts change by themselves, which must not push another button under the pointer.
    for (const auto& [action, longest] : {std::pair(primary_, "Deploy Again"), std::pair(stop_, "Stop Now")}) {
      QWidget* button = window_.run_bar().widgetForAction(action);
      button->setMinimumWidth(QFontMetrics(scaled(button->font(), 1, true)).horizontalAdvance(longest) +
                              (action == stop_ ? 36 : 44));
    }
  }

  void make_views() {
    auto* row = new QHBoxLayout(banner_);
    row->setContentsMargins(6, 5, 6, 5);
    row->addWidget(state_, 4);
    row->addWidget(comparison_, 5);
    window_.add_banner(banner_);

    output_->setObjectName("output");
    output_->setAccessibleName("What the sinks print");
    output_->setReadOnly(true);
    output_->setFrameShape(QFrame::NoFrame);
    output_->setMaximumBlockCount(kMaxOutputLines);
    output_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    tabs_->setObjectName("live_tabs");
    tabs_->setDocumentMode(true);
    tabs_->addTab(output_, "Output");
    tabs_->addTab(timeline_, "Timeline");
    tabs_->addTab(group_, "Nodes");
    auto* both = new QSplitter;
    both->setChildrenCollapsible(false);
    both->addWidget(rows_);
    both->addWidget(tabs_);
    both->setSizes({5600, 4400});
    watch_dock_ = window_.add_dock("Watch", both, Qt::BottomDockWidgetArea);
    device_dock_ = window_.add_dock("Devices", devices_, Qt::LeftDockWidgetArea);
  }

  void listen() {
    Document& document = window_.document();
    listening_ = {
        document.opened.listen([this] { on_opened(); }),
        document.changed.listen([this] { on_changed(); }),
        window_.canvas().arrow_clicked.listen([this](const Arrow& arrow) { on_arrow_clicked(arrow); }),
        window_.canvas().box_menu.listen([this](const std::string& box, QMenu& menu) {
          offer_nodes(box, menu);
          offer_moves(box, menu);
        }),
        window_.closed.listen([this] {
          end_session();
          closing_.clear();
        }),
        rows_->wanted_changed.listen([this] {
          if (session_) session_->tap(rows_->wanted());
        }),
        devices_->fault_chosen.listen([this](FaultKind fault, const std::string& device) {
          if (session_) session_->inflict(fault, device);
        }),
        devices_->box_dropped.listen([this](const std::string& box, const std::string& device) { move(box, device); }),
        devices_->process_chosen.listen([this](const std::string& process) {
          if (session_) session_->fetch(process);
        })};
    window_.canvas().installEventFilter(this);
    on_changed();
  }

  // While a process is watched, a double click opens a group, and not its settings.
  bool eventFilter(QObject* /*canvas*/, QEvent* event) override {
    if (event->type() != QEvent::MouseButtonDblClick) return false;
    const auto& click = dynamic_cast<const QMouseEvent&>(*event);
    const Names selected = window_.canvas().selected_boxes();
    const bool opens = click.button() == Qt::LeftButton && selected.size() == 1 && has_nodes(selected.front()) &&
                       window_.canvas().box_rect(selected.front()).contains(click.pos());
    if (opens) open_group(selected.front());
    return opens;
  }

  bool has_nodes(const std::string& name) const {
    const Box* box = window_.document().drawing().find(name);
    return box != nullptr && is_group(*box) && picture_.is_deployed() && picture_.boxes.contains(name);
  }

  void offer_nodes(const std::string& name, QMenu& menu) {
    if (has_nodes(name)) menu.addAction("Show Nodes", this, [this, name] { open_group(name); });
  }

  void open_group(const std::string& name) {
    if (!session_) return;
    session_->survey(name);
    group_->show_group(name);
    group_->show_picture(picture_);
    tabs_->setCurrentWidget(group_);
    bring_up(*watch_dock_);
  }

  bool is_connected() const { return session_ && !session_->is_local() && !picture_.is_over; }
  bool runs_here() const { return session_ && session_->is_local() && !picture_.is_over; }
  bool is_past() const { return session_ && picture_.is_over; }
  bool is_stopping() const { return picture_.is_deployed() && picture_.state == ProcessState::kStopping; }
  Draft draft() const { return {window_.document().text(), window_.document().path_or_untitled()}; }

  bool confirm(const std::string& question, const std::string& consequence, const char* yes) {
    QMessageBox box(QMessageBox::Question, yes, qt(question + "\n\n" + consequence), QMessageBox::Cancel, &window_);
    box.setTextFormat(Qt::PlainText);
    const QPushButton* agree = box.addButton(yes, QMessageBox::AcceptRole);
    box.setDefaultButton(QMessageBox::Cancel);
    box.exec();
    return box.clickedButton() == agree;
  }

  void run(Mode mode) {
    const Document& document = window_.document();
    const LoadedProcess loaded =
        load_process_text(document.text(), document.path_or_untitled(), {}, document.registry(), Paths::kRemote);
    // A run that goes on is not given up for a drawing that cannot take its place.
    const std::vector<Problem>& errors = document.check() != nullptr ? document.check()->process.errors : loaded.errors;
    if (!errors.empty() && (mode == Mode::kRun || runs_here())) {
      window_.tell(Tone::kBad, "It cannot run yet: " + errors.front().text());
      if (!errors.front().op.empty()) window_.canvas().show_box(errors.front().op);
      return;
    }
    const bool has_programs = std::ranges::any_of(loaded.plan.operators, runs_programs);
    if (has_programs &&
        !confirm("This process runs programs on this computer.", "Run it only if you trust its file.", "Run")) {
      return;
    }
    next_run_ = {draft(), mode == Mode::kPlay, program_, window_.plugins(), has_programs};
    next_run_->draft.takes_params = mode == Mode::kPlay;
    if (runs_here()) {
      session_->stop(false);
    } else {
      start_next_run();
    }
  }

  void start_next_run() {
    core_.clear();
    begin_session(std::make_unique<Session>(window_.document().registry(), *std::exchange(next_run_, std::nullopt)));
  }

  void connect_to_core() {
    std::optional<RemoteCore> core = ask_for_core(window_);
    if (!core) return;
    core_ = fmt::format("{}", fmt::join(core->addresses, ", "));
    begin_session(std::make_unique<Session>(window_.document().registry(), std::move(*core)));
  }

  void deploy() {
    const bool is_agreed =
        !picture_.is_deployed() ||
        confirm(fmt::format("Update {} on {} to the drawing?", picture_.process, core_),
                "It goes on running, and its operators keep their state by name. An operator that is removed loses its "
                "state. A change that the state cannot follow is refused.",
                "Deploy Again");
    if (is_agreed && session_) session_->deploy(draft());
  }

  void stop() {
    const bool at_once = is_stopping() || (runs_here() && picture_.core_is_silent());
    const bool is_agreed = !is_connected() || confirm(fmt::format("Stop {} on {}?", picture_.process, core_),
                                                      at_once ? "The rows that are under way are lost."
                                                              : "The rows that are under way are finished first.",
                                                      "Stop");
    if (is_agreed && session_) session_->stop(at_once);
  }

  void move(const std::string& op, const std::string& device) {
    if (session_ && !picture_.is_over) session_->move(op, device);
  }

  void offer_moves(const std::string& name, QMenu& menu) {
    const BoxView* box = lookup(picture_.boxes, name);
    if (box == nullptr || box->is_pinned || !picture_.is_deployed()) return;
    menu.addSeparator();
    for (std::size_t index = 0; index < std::min(box->devices.size(), kMostInstancesInMenu); ++index) {
      const std::string instance = box->devices.size() == 1 ? name : fmt::format("{}[{}]", name, index);
      QMenu* targets = menu.addMenu(box->devices.size() == 1 ? "Move to" : qt("Move " + instance + " to"));
      for (const DeviceView& device : picture_.devices) {
        if (device.is_core) continue;
        targets->addAction(qt(device.name), this, [this, instance, to = device.name] { move(instance, to); })
            ->setEnabled(device.state == DeviceView::State::kUp && device.name != box->devices[index]);
      }
    }
  }

  void on_opened() {
    rows_->show_arrow(std::nullopt);
    if (!session_ || is_connected()) return;
    if (runs_here()) window_.tell(Tone::kIdle, "Stopped " + picture_.process + ", as another file was opened");
    end_session();
  }

  void on_changed() {
    const Document& document = window_.document();
    has_scenario_ = !document.path().empty() && scenario_file_of(document.path());
    if (session_) session_->set_drawing(draft());
    show_actions();
  }

  void on_arrow_clicked(const Arrow& arrow) {
    if (!session_) return;
    rows_->show_arrow(arrow);
    rows_->show_picture(picture_);
    bring_up(*watch_dock_);
  }

  static void bring_up(QDockWidget& dock) {
    dock.show();
    dock.raise();
  }

  void begin_session(std::unique_ptr<Session> session) {
    if (session_) retire();
    session_ = std::move(session);
    session_->set_drawing(draft());
    session_->tap(rows_->wanted());
    picture_ = {};
    clear_views();
    output_->setPlaceholderText(is_connected()
                                    ? "Sinks print on their own devices. Click the arrow into one to see its rows."
                                    : "What the process prints appears here.");
    tabs_->setCurrentWidget(is_connected() ? static_cast<QWidget*>(timeline_) : output_);
    const bool was_hidden = watch_dock_->isHidden();
    window_.setCorner(Qt::BottomRightCorner, Qt::BottomDockWidgetArea);  // The plot needs the width.
    bring_up(*device_dock_);
    bring_up(*watch_dock_);
    if (was_hidden) window_.resizeDocks({watch_dock_}, {window_.height() / 3}, Qt::Vertical);
    timer_.start();
    show_picture({});
  }

  void end_session() {
    if (session_) retire();
    next_run_.reset();
    clear_views();
    device_dock_->hide();
    watch_dock_->hide();
    window_.setCorner(Qt::BottomRightCorner, Qt::RightDockWidgetArea);
    show_picture({.is_over = true});
  }

  // Its thread may take a moment to end, for which the window does not wait.
  void retire() {
    session_->close();
    closing_.push_back(std::move(session_));
    timer_.start();
  }

  void clear_views() {
    rows_->forget_rows();
    group_->show_group("");
    timeline_->clear();
    output_->clear();
    has_shown_timeline_ = false;
  }

  void look() {
    std::erase_if(closing_, [](const auto& session) { return session->has_closed(); });
    if (closing_.empty() && (!session_ || picture_.is_over)) timer_.stop();
    if (!session_) return;
    News news = session_->take_news();
    if (news.has_new_deployment) rows_->forget_rows();
    if (news.has_new_deployment) group_->show_group(group_->group());
    rows_->add(news.rows);
    if (news.surveyed == group_->group()) group_->add(news.latest);
    show_incidents(news.incidents);
    show_printed(news.printed);
    for (const Remark& remark : news.remarks) window_.tell(remark.is_error ? Tone::kBad : Tone::kGood, remark.text);
    if (news.picture) show_picture(std::move(*news.picture));
    if (picture_.is_over && next_run_) start_next_run();
    if (news.fetched && !window_.open_text(*news.fetched, "")) on_changed();
  }

  void show_incidents(const std::vector<Incident>& incidents) {
    timeline_->add(incidents);
    const auto is_trouble = [](const Incident& each) {
      return each.kind == Incident::Kind::kFailure || each.kind == Incident::Kind::kMigration;
    };
    if (std::ranges::any_of(incidents, is_trouble) && !std::exchange(has_shown_timeline_, true) &&
        tabs_->currentWidget() != group_) {
      tabs_->setCurrentWidget(timeline_);
    }
  }

  void show_printed(const Names& lines) {
    QStringList latest;
    for (auto line = lines.end() - std::min<std::ptrdiff_t>(std::ssize(lines), kMaxOutputLines); line != lines.end();
         ++line) {
      latest.append(qt(*line));
    }
    if (!latest.empty()) output_->appendPlainText(latest.join('\n'));
  }

  void show_picture(Picture picture) {
    picture_ = std::move(picture);
    Canvas& canvas = window_.canvas();
    if (Overlay overlay = overlay_of(picture_); overlay != canvas.overlay()) canvas.set_overlay(std::move(overlay));
    banner_->setVisible(session_ != nullptr);
    state_->set(state_notice(picture_, core_));
    comparison_->set(comparison_notice(picture_, core_));
    devices_->show_picture(picture_, !is_connected());
    if (runs_here()) rows_->show_busiest(picture_);
    rows_->show_picture(picture_);
    timeline_->show_picture(picture_);
    group_->show_picture(picture_);
    show_actions();
  }

  // A new icon would lay the tool bar out again, many times a second.
  static void label(QAction& action, const QString& text, Icon picture) {
    if (action.text() == text && !action.icon().isNull()) return;
    action.setText(text);
    action.setIcon(icon(picture));
  }

  void show_actions() {
    const bool is_remote = is_connected();
    const bool is_under_way = is_remote ? picture_.is_deployed() : runs_here();
    const bool can_order = !is_remote || (picture_.has_answered && !picture_.core_is_silent());
    label(*primary_, QString(is_remote ? "Deploy" : "Run") + (is_under_way ? " Again" : ""),
          is_remote ? Icon::kDeploy : Icon::kRun);
    const char* start =
        is_remote ? "Starts the process on the core's devices (F5)." : "Starts the process on this computer (F5).";
    primary_->setToolTip(is_under_way ? "Stops the process, and starts the drawing anew with empty state (F5)."
                                      : start);
    primary_->setEnabled(can_order && !next_run_);
    play_->setVisible(has_scenario_ && !is_remote);
    play_->setEnabled(!next_run_);
    if (is_past()) {
      label(*stop_, "Clear", Icon::kRemove);
    } else {
      label(*stop_, is_stopping() ? "Stop Now" : "Stop", Icon::kStop);
    }
    stop_->setEnabled(is_past() || (is_under_way && can_order));
    connect_->setText(is_remote ? "Disconnect" : "Connect…");
    connect_->setEnabled(!runs_here());
  }

  Window& window_;
  std::string program_;
  QAction* primary_ = nullptr;
  QAction* play_ = nullptr;
  QAction* stop_ = nullptr;
  QAction* connect_ = nullptr;
  // The window owns these.
  QWidget* banner_ = new QWidget;
  Notice* state_ = new Notice("state_notice");
  Notice* comparison_ = new Notice("comparison_notice");
  DevicePanel* devices_ = new DevicePanel;
  RowsView* rows_ = new RowsView;
  GroupView* group_ = new GroupView;
  TimelineView* timeline_ = new TimelineView;
  QPlainTextEdit* output_ = new QPlainTextEdit;
  QTabWidget* tabs_ = new QTabWidget;
  QDockWidget* device_dock_ = nullptr;
  QDockWidget* watch_dock_ = nullptr;

  std::unique_ptr<Session> session_;
  std::vector<std::unique_ptr<Session>> closing_;
  std::string core_;  // Empty for a local run.
  Picture picture_;
  std::optional<LocalRun> next_run_;  // It starts once the present one is over.
  bool has_scenario_ = false;
  bool has_shown_timeline_ = false;
  QTimer timer_;
  std::vector<Listening> listening_;
};

}  // namespace

std::shared_ptr<void> attach_live(Window& window, std::string program) {
  if (program.empty()) program = std::filesystem::path(this_program()).replace_filename("bennu");
  return std::make_shared<Live>(window, std::move(program));
}

}  // namespace bennu::designer

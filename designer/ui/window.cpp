#include "designer/ui/window.hpp"

#include <QApplication>
#include <QBoxLayout>
#include <QCloseEvent>
#include <QDockWidget>
#include <QFileDialog>
#include <QLineEdit>
#include <QMenuBar>
#include <QMessageBox>
#include <QMimeData>
#include <QScreen>
#include <QSettings>
#include <QSplitter>
#include <QStackedWidget>
#include <QStatusBar>
#include <QToolBar>
#include <utility>

#include "designer/ui/board.hpp"
#include "designer/ui/checker.hpp"
#include "designer/ui/filing.hpp"
#include "designer/ui/gallery.hpp"
#include "designer/ui/inspector.hpp"
#include "designer/ui/palette.hpp"
#include "designer/ui/panels.hpp"
#include "designer/ui/widgets.hpp"

namespace bennu::designer {
namespace {

constexpr double kZoomStep = 1.25;
constexpr const char* kGestures = R"(<table cellspacing="6">
<tr><td>Add a box</td><td>Drag it from the list, double-click the canvas, or press Ctrl+K</td></tr>
<tr><td>Connect</td><td>Drag from a port to a box. Let go on the canvas to add one there</td></tr>
<tr><td>Add a failure branch &nbsp;</td><td>Point at a box, and drag from a label below it</td></tr>
<tr><td>Select several</td><td>Drag a frame, or click with Shift</td></tr>
<tr><td>Go from box to box</td><td>Arrow keys. With Shift they move the selection</td></tr>
<tr><td>Edit the settings</td><td>Enter, or double-click. F6 leads back to the canvas</td></tr>
<tr><td>Scroll</td><td>The wheel, or drag with the middle button or with Space held</td></tr>
<tr><td>Zoom</td><td>The wheel with Ctrl</td></tr></table>)";

class MainWindow final : public Window {
 public:
  MainWindow(const Registry& registry, std::vector<std::string> plugins)
      : plugins_(std::move(plugins)), document_(registry) {
    setAcceptDrops(true);
    setWindowIcon(icon(Icon::kSensor));
    setContextMenuPolicy(Qt::NoContextMenu);
    resize(QSize(1440, 880).boundedTo(screen()->availableSize()));
    add_file_menu();
    add_edit_menu();
    add_view_menu();
    menuBar()->addMenu(run_menu_);
    action(*menuBar()->addMenu("&Help"), "&Mouse and keys", QKeySequence::HelpContents,
           [this] { QMessageBox::about(this, "Mouse and keys", kGestures); });
    add_pages();
    add_bars();
    add_docks();
    wire_parts();
    wire_document();
    show_page(gallery_);
  }

  // The parts refer to the members, which go first.
  ~MainWindow() override {
    if (focusWidget() != nullptr) focusWidget()->clearFocus();
    listening_.clear();
    for (QWidget* part : std::initializer_list<QWidget*>{inspector_, problems_, pages_}) delete part;
  }

  Document& document() override { return document_; }
  Canvas& canvas() override { return *board_; }
  const std::vector<std::string>& plugins() const override { return plugins_; }
  bool open_file(const std::string& path) override { return filing_.open_file(path); }
  bool open_text(const std::string& text, const std::string& path) override { return filing_.open_text(text, path); }
  void add_banner(QWidget* banner) override { editor_column_->insertWidget(editor_column_->count() - 1, banner); }
  QMenu& run_menu() override { return *run_menu_; }
  QToolBar& run_bar() override { return *run_bar_; }

  QDockWidget* add_dock(const QString& title, QWidget* content, Qt::DockWidgetArea area) override {
    const auto there = std::ranges::find_if(docks_, [&](QDockWidget* dock) { return dockWidgetArea(dock) == area; });
    QDockWidget* neighbour = there != docks_.end() ? *there : nullptr;
    auto* dock = docks_.emplace_back(new QDockWidget(title, this));
    dock->setObjectName(title);
    dock->setWidget(content);
    dock->setFeatures(QDockWidget::DockWidgetClosable);
    addDockWidget(area, dock);
    if (neighbour != nullptr && area == Qt::RightDockWidgetArea) {
      splitDockWidget(dock, docks_.front(), Qt::Vertical);
    } else if (neighbour != nullptr) {
      tabifyDockWidget(neighbour, dock);
    }
    // Its tab names it.
    if (area != Qt::RightDockWidgetArea) {
      connect(dock, &QDockWidget::visibilityChanged, this, [this] { hide_titles_of_tabs(); }, Qt::QueuedConnection);
    }
    dock->hide();
    view_menu_->addAction(dock->toggleViewAction());
    return dock;
  }

  void tell(Tone tone, const std::string& text) override {
    QString words = qt(text).left(600);
    toast_sign_->setPixmap(icon(tone).pixmap(16));
    toast_text_->setText(words.contains('/') ? words : words.replace(0, 1, words.left(1).toUpper()));
    const int width = std::min({fontMetrics().horizontalAdvance(words) + 64, pages_->width() - 24, 640});
    toast_->resize(width, toast_->heightForWidth(width));
    toast_->move((pages_->width() - width) / 2, pages_->height() - toast_->height() - 16);
    toast_->show();
    toast_->raise();
    toast_timer_.start(tone >= Tone::kWarning ? 9s : 4s);
  }

 protected:
  void closeEvent(QCloseEvent* event) override {
    bool may_close = filing_.may_leave();
    if (may_close) closing(may_close);
    event->setAccepted(may_close);
    if (!may_close) return;
    filing_.leave();
    closed();
  }

  void changeEvent(QEvent* event) override {
    if (event->type() == QEvent::ActivationChange && isActiveWindow()) filing_.follow_disk();
    Window::changeEvent(event);
  }

  void dragEnterEvent(QDragEnterEvent* event) override {
    const QList<QUrl> files = event->mimeData()->urls();
    event->setAccepted(files.size() == 1 && files.front().isLocalFile());
  }

  void dropEvent(QDropEvent* event) override {
    const std::string path = event->mimeData()->urls().value(0).toLocalFile().toStdString();
    QTimer::singleShot(0, this, [this, path] { open_file(path); });
  }

 private:
  template <class Work>
  QAction* action(QMenu& menu, const QString& text, const QKeySequence& keys, const Work& work,
                  std::optional<Icon> picture = {}) {
    QAction* made = menu.addAction(text);
    made->setShortcut(keys);
    if (picture) made->setIcon(icon(*picture));
    if (!keys.isEmpty()) made->setToolTip(made->iconText() + " (" + keys.toString(QKeySequence::NativeText) + ")");
    connect(made, &QAction::triggered, this, work);
    return made;
  }

  // Its keys work while the canvas has the focus, and it is in the canvas's own menu.
  QAction* board_action(QMenu& menu, const QString& text, const QKeySequence& keys, const std::function<void()>& work) {
    QAction* made = action(menu, text, keys, work);
    made->setShortcutContext(Qt::WidgetShortcut);
    board_->addAction(made);
    return made;
  }

  void add_file_menu() {
    QMenu& menu = *menuBar()->addMenu("&File");
    QAction* fresh = action(menu, "&New process", QKeySequence::New, [this] { filing_.open_new(); });
    QAction* open = action(menu, "&Open…", QKeySequence::Open, [this] { filing_.choose_and_open(); }, Icon::kOpen);
    QAction* gallery = action(
        menu, "&Gallery", Qt::CTRL | Qt::Key_G,
        [this] { show_page(pages_->currentWidget() == gallery_ && has_document_ ? editor_ : gallery_); },
        Icon::kGallery);
    menu.addSeparator();
    QAction* save = action(
        menu, "&Save", QKeySequence::Save,
        [this] {
          commit_field();
          filing_.save();
        },
        Icon::kSave);
    editor_actions_ << save
                    << action(menu, "Save &as…", Qt::CTRL | Qt::SHIFT | Qt::Key_S, [this] { filing_.save_as(); })
                    << action(menu, "&Export a picture…", Qt::CTRL | Qt::Key_E, [this] { export_as_picture(); });
    menu.addSeparator();
    action(menu, "&Quit", Qt::CTRL | Qt::Key_Q, [this] { close(); });
    back_->setVisible(false);
    connect(back_, &QAction::triggered, this, [this] { show_page(editor_); });
    gallery_ = new Gallery(document_.registry(), {fresh, open, back_});
    tools_->addActions({gallery, open, save});
    tools_->addSeparator();
  }

  void add_edit_menu() {
    QMenu& menu = *menuBar()->addMenu("&Edit");
    editor_actions_ << menu.menuAction();
    undo_ = action(menu, "Undo", QKeySequence::Undo, [this] { document_.undo(); }, Icon::kUndo);
    redo_ = action(menu, "Redo", Qt::CTRL | Qt::SHIFT | Qt::Key_Z, [this] { document_.redo(); }, Icon::kRedo);
    redo_->setShortcuts({redo_->shortcut(), Qt::CTRL | Qt::Key_Y});
    menu.addSeparator();
    selection_actions_ << board_action(menu, "Cu&t", QKeySequence::Cut, [this] {
      board_->copy_selected();
      board_->remove_selected();
    }) << board_action(menu, "&Copy", QKeySequence::Copy, [this] { board_->copy_selected(); });
    board_action(menu, "&Paste", QKeySequence::Paste, [this] { board_->paste(); });
    selection_actions_ << board_action(menu, "D&uplicate", Qt::CTRL | Qt::Key_D, [this] { board_->duplicate(); })
                       << board_action(menu, "Re&name", Qt::Key_F2, [this] { inspector().focus_on_name(); })
                       << board_action(menu, "&Delete", Qt::Key_Delete, [this] { board_->remove_selected(); });
    selection_actions_.back()->setShortcuts({Qt::Key_Delete, Qt::Key_Backspace});
    board_action(menu, "Select &all", QKeySequence::SelectAll, [this] { board_->select_all(); });
    menu.addSeparator();
    QAction* add = action(
        menu, "Add a &box…", Qt::CTRL | Qt::Key_K,
        [this] {
          ask_for_type(board_->mapToGlobal(QPoint(board_->width() / 2 - 150, 24)),
                       [this](const std::string& type) { board_->add(type); });
        },
        Icon::kAdd);
    QAction* note =
        action(menu, "Add a n&ote", Qt::CTRL | Qt::SHIFT | Qt::Key_N, [this] { board_->add_note(); }, Icon::kNote);
    QAction* tidy = action(menu, "Tid&y up", Qt::CTRL | Qt::Key_L, [this] { board_->tidy_up(); }, Icon::kTidy);
    editor_actions_ << add << note << tidy << action(menu, "&Find a box…", QKeySequence::Find, [this] {
      finder_->setFocus(Qt::ShortcutFocusReason);
    });
    tools_->addActions({undo_, redo_});
    tools_->addSeparator();
    tools_->addActions({add, note, tidy});
    tools_->addSeparator();
  }

  void add_view_menu() {
    QMenu& menu = *(view_menu_ = menuBar()->addMenu("&View"));
    QAction* in = action(
        menu, "Zoom &in", QKeySequence::ZoomIn, [this] { board_->set_zoom(board_->zoom() * kZoomStep); },
        Icon::kZoomIn);
    in->setShortcuts({in->shortcut(), Qt::CTRL | Qt::Key_Equal});
    QAction* out = action(
        menu, "Zoom &out", QKeySequence::ZoomOut, [this] { board_->set_zoom(board_->zoom() / kZoomStep); },
        Icon::kZoomOut);
    QAction* fit = action(menu, "&Fit", Qt::CTRL | Qt::Key_0, [this] { board_->fit(); }, Icon::kFit);
    editor_actions_ << in << out << fit
                    << action(menu, "&Actual size", Qt::CTRL | Qt::Key_1, [this] { board_->set_zoom(1); })
                    << action(menu, "Go to the &canvas", Qt::Key_F6, [this] { board_->setFocus(); });
    menu.addSeparator();
    QAction* dark = action(menu, "&Dark theme", {}, [](bool on) {
      QSettings("bennu", "designer").setValue("dark", on);
      set_theme(on);
    });
    dark->setCheckable(true);
    dark->setChecked(theme().dark);
    menu.addSeparator();
    show_text_ = action(menu, "&Text", Qt::CTRL | Qt::Key_T, [this](bool on) { show_text(on); }, Icon::kText);
    show_text_->setCheckable(true);
    editor_actions_ << show_text_;
    tools_->addActions({out, in, fit});
    tools_->addSeparator();
    tools_->addAction(show_text_);
  }

  void add_pages() {
    halves_->addWidget(board_);
    halves_->addWidget(text_);
    halves_->setChildrenCollapsible(false);
    text_->hide();
    editor_column_->setContentsMargins(0, 0, 0, 0);
    editor_column_->setSpacing(0);
    editor_column_->addWidget(halves_, 1);
    pages_->addWidget(gallery_);
    pages_->addWidget(editor_);
    setCentralWidget(pages_);

    toast_->setObjectName("toast");
    toast_->setAttribute(Qt::WA_TransparentForMouseEvents);
    auto* row = new QHBoxLayout(toast_);
    row->setContentsMargins(12, 10, 12, 10);
    row->addWidget(toast_sign_);
    row->addWidget(toast_text_, 1);
    toast_->hide();
    toast_timer_.callOnTimeout(toast_, &QWidget::hide);
    popup_->setWindowFlags(Qt::Popup);
    popup_->setObjectName("popup");
    popup_->resize(300, 380);
  }

  void add_bars() {
    auto* stretch = new QWidget;
    stretch->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
    run_bar_->addWidget(stretch);
    run_bar_->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    for (QToolBar* bar : {tools_, run_bar_}) {
      bar->setMovable(false);
      bar->setIconSize({18, 18});
      addToolBar(bar);
    }
    run_bar_->installEventFilter(this);
    statusBar()->setSizeGripEnabled(false);
    verdict_->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    verdict_->setIconSize({22, 13});
    verdict_->setObjectName("verdict");
    statusBar()->addWidget(verdict_);
    finder_->setObjectName("finder");
    finder_->setPlaceholderText("Find a box");
    finder_->setFixedWidth(160);
    connect(finder_, &QLineEdit::textEdited, this, [this](const QString& part) { find_box(part); });
    connect(finder_, &QLineEdit::returnPressed, this, [this] { board_->setFocus(); });
    statusBar()->addPermanentWidget(finder_);
    statusBar()->addPermanentWidget(zoom_);
    zoom_->setFixedWidth(52);
    zoom_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    zoom_->setContentsMargins(0, 0, 8, 0);
  }

  // A tool button takes no name from its action, and the style sheet goes by names.
  bool eventFilter(QObject* watched, QEvent* event) override {
    if (watched == run_bar_ && (event->type() == QEvent::ActionAdded || event->type() == QEvent::ActionChanged)) {
      QTimer::singleShot(0, this, [this] { style_run_bar(); });
    }
    return Window::eventFilter(watched, event);
  }

  void style_run_bar() {
    for (QAction* entry : run_bar_->actions()) {
      auto* button = qobject_cast<QToolButton*>(run_bar_->widgetForAction(entry));
      if (button == nullptr || button->defaultAction() != entry || button->objectName() == entry->objectName())
        continue;
      button->setObjectName(entry->objectName());
      button->setToolButtonStyle(entry->objectName() == "primary" ? Qt::ToolButtonTextOnly
                                                                  : Qt::ToolButtonTextBesideIcon);
      button->setStyleSheet(" ");
    }
  }

  void add_docks() {
    setCorner(Qt::BottomLeftCorner, Qt::LeftDockWidgetArea);
    setCorner(Qt::BottomRightCorner, Qt::RightDockWidgetArea);
    setTabPosition(Qt::AllDockWidgetAreas, QTabWidget::North);
    setDockOptions(AllowTabbedDocks);
    put_away_ = {add_dock("Settings", inspector_, Qt::RightDockWidgetArea),
                 add_dock("Operators", palette_, Qt::LeftDockWidgetArea),
                 add_dock("Problems", problems_, Qt::BottomDockWidgetArea)};
  }

  void hide_titles_of_tabs() {
    for (QDockWidget* dock : docks_) {
      const bool has_tab =
          std::ranges::any_of(tabifiedDockWidgets(dock), [](const QDockWidget* other) { return !other->isHidden(); });
      QWidget* blank = dock->titleBarWidget();
      if (has_tab == (blank != nullptr)) continue;
      dock->setTitleBarWidget(has_tab ? new QWidget : nullptr);
      delete blank;
    }
  }

  static void bring_up(QWidget& content) {
    content.parentWidget()->show();
    content.parentWidget()->raise();
  }

  Inspector& inspector() {
    bring_up(*inspector_);
    return *inspector_;
  }

  template <class... Args, class Listener>
  void on(Signal<Args...>& signal, Listener listener) {
    listening_.push_back(signal.listen(std::move(listener)));
  }

  void wire_parts() {
    on(gallery_->example_chosen, [this](const std::string& name) { filing_.open_example(name); });
    on(gallery_->file_chosen, [this](const std::string& path) { filing_.open_file(path); });
    on(gallery_->work_chosen, [this](const UnsavedWork& work) { filing_.restore(work); });
    on(palette_->chosen, [this](const std::string& type) { board_->add(type); });
    on(palette_->dragged, [this](const std::string& type, QPoint on_screen, bool released) {
      const QPoint point = board_->mapFromGlobal(on_screen);
      const bool inside = board_->rect().contains(point);
      board_->preview(inside && !released ? std::optional(point) : std::nullopt);
      if (inside && released) board_->add(type, point);
    });
    on(popup_->chosen, [this](const std::string& type) {
      popup_->hide();
      wants_type_(type);
    });
    on(board_->type_wanted,
       [this](QPoint at, const std::function<void(const std::string&)>& then) { ask_for_type(at, then); });
    on(board_->refused, [this](const std::string& reason) { tell(Tone::kBad, reason); });
    on(text_->refused, [this](const std::string& reason) { tell(Tone::kBad, reason); });
    on(board_->settings_wanted, [this] { inspector().focus_on(""); });
    on(board_->zoomed, [this] { zoom_->setText(QString::number(qRound(board_->zoom() * 100)) + "%"); });
    on(board_->selection_changed, [this] {
      show_state();
      const Box* box =
          board_->selection().boxes.size() == 1 ? document_.drawing().find(board_->selected_boxes().front()) : nullptr;
      if (box != nullptr && !text_->hasFocus()) text_->show_line(box->line);
    });
    on(problems_->chosen, [this](const Problem& problem) { go_to(problem); });
    connect(verdict_, &QToolButton::clicked, this, [this] { bring_up(*problems_); });
  }

  void wire_document() {
    on(document_.opened, [this] {
      show_page(editor_);
      if (!std::exchange(has_document_, true)) {
        back_->setVisible(true);
        resizeDocks({docks_[0], docks_[1]}, {300, 220}, Qt::Horizontal);
        resizeDocks({docks_[2]}, {120}, Qt::Vertical);
      }
      if (document_.syntax_error()) {
        show_text(true);
        text_->show_line(document_.syntax_error()->line);
      }
      board_->setFocus();
    });
    on(document_.changed, [this] { show_state(); });
    on(document_.checked, [this] {
      const LoadedProcess& process = document_.last_check().process;
      const bool fails = !process.errors.empty();
      const std::size_t count = fails ? process.errors.size() : process.warnings.size();
      verdict_->setIcon(icon(fails ? Tone::kBad : (count > 0 ? Tone::kWarning : Tone::kGood)));
      verdict_->setText(count == 0 ? "No problems"
                                   : QString::number(count) + (fails ? " error" : " warning") + (count > 1 ? "s" : ""));
    });
    slow_check_.setSingleShot(true);
    slow_check_.callOnTimeout([this] {
      if (document_.check() != nullptr) return;
      verdict_->setIcon(icon(Tone::kBusy));
      verdict_->setText("Checking. A file that the process names is slow to answer.");
    });
  }

  void show_page(QWidget* page) {
    const bool editing = page == editor_;
    if (!editing) gallery_->refresh(Filing::recent_files());
    for (QDockWidget* dock : docks_) {
      if (!editing && !dock->isHidden()) put_away_ << dock;
      if (!editing || put_away_.contains(dock)) dock->setVisible(editing);
      dock->toggleViewAction()->setEnabled(editing);
    }
    if (editing) put_away_.clear();
    pages_->setCurrentWidget(page);
    for (QWidget* bar : std::initializer_list<QWidget*>{tools_, run_bar_}) bar->setVisible(editing || has_document_);
    statusBar()->setVisible(editing);
    for (QAction* entry : std::as_const(editor_actions_)) entry->setEnabled(editing);
    toast_->hide();
    show_state();
  }

  void show_state() {
    const bool editing = pages_->currentWidget() == editor_;
    QString name = QFileInfo(qt(document_.path_or_untitled())).fileName();
    if (is_example(document_.path())) name += " (example)";
    setWindowTitle(editing || has_document_ ? name + "[*] – Bennu" : "Bennu[*]");
    setWindowModified(document_.modified());
    undo_->setText("Undo " + qt(document_.undo_name()).left(40));
    redo_->setText("Redo " + qt(document_.redo_name()).left(40));
    undo_->setEnabled(editing && !document_.undo_name().empty());
    redo_->setEnabled(editing && !document_.redo_name().empty());
    for (QAction* entry : std::as_const(selection_actions_)) entry->setEnabled(board_->selection().size() > 0);
    if (editing) slow_check_.start(2s);
  }

  void show_text(bool shown) {
    show_text_->setChecked(shown);
    if (shown == !text_->isHidden()) return;
    text_->setVisible(shown);
    halves_->setSizes({1000, 1000});
  }

  void go_to(const Problem& problem) {
    if (document_.drawing().find(problem.op) != nullptr && !document_.syntax_error()) {
      board_->show_box(problem.op);
      inspector().focus_on(problem.key);
    } else if (problem.line > 0) {
      show_text(true);
      text_->setFocus();
    }
    text_->show_line(problem.line);
  }

  void ask_for_type(QPoint on_screen, std::function<void(const std::string&)> then) {
    wants_type_ = std::move(then);
    const QRect room = screen()->availableGeometry();
    popup_->move(std::min(on_screen.x(), room.right() - popup_->width()),
                 std::min(on_screen.y(), room.bottom() - popup_->height()));
    popup_->show();
    popup_->start_search();
  }

  // The shortest name that has these letters.
  void find_box(const QString& part) {
    const std::string* best = nullptr;
    for (const Box& box : document_.drawing().boxes) {
      const bool fits = !part.isEmpty() && qt(box.name).contains(part, Qt::CaseInsensitive);
      if (fits && (best == nullptr || box.name.size() < best->size())) best = &box.name;
    }
    best != nullptr ? board_->show_box(*best) : board_->select({});
  }

  // A box's name counts only once its field is left.
  void commit_field() {
    if (focusWidget() != nullptr && focusWidget()->objectName() == "name") board_->setFocus();
  }

  void export_as_picture() {
    const QString name = QFileInfo(qt(document_.path_or_untitled())).completeBaseName() + ".png";
    QFileDialog dialog(this, "Export a picture", name, "Pictures (*.png *.svg)");
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix("png");
    if (dialog.exec() != QDialog::Accepted) return;
    try {
      export_picture(board_->scene(), {.overlay = board_->overlay()}, dialog.selectedFiles().front().toStdString());
      tell(Tone::kGood, "The picture has been saved.");
    } catch (const Error& error) {
      tell(Tone::kBad, error.what());
    }
  }

  std::vector<std::string> plugins_;
  Document document_;
  Checker checker_{document_};
  Filing filing_{*this, document_};
  bool has_document_ = false;

  QStackedWidget* pages_ = new QStackedWidget;
  Gallery* gallery_ = nullptr;
  QWidget* editor_ = new QWidget;
  QVBoxLayout* editor_column_ = new QVBoxLayout(editor_);
  QSplitter* halves_ = new QSplitter;
  Board* board_ = new Board(document_);
  TextView* text_ = new TextView(document_);
  Inspector* inspector_ = new Inspector(document_, *board_);
  ProblemList* problems_ = new ProblemList(document_);
  Palette* palette_ = new Palette(document_.registry(), nullptr);
  Palette* popup_ = new Palette(document_.registry(), this);
  std::function<void(const std::string&)> wants_type_;

  QFrame* toast_ = new QFrame(pages_);
  QLabel* toast_sign_ = new QLabel;
  QLabel* toast_text_ = label("");
  QTimer toast_timer_;
  QToolButton* verdict_ = new QToolButton;
  QTimer slow_check_;
  QLineEdit* finder_ = new QLineEdit;
  QLabel* zoom_ = label("", "muted");

  QToolBar* tools_ = new QToolBar("Tools");
  QToolBar* run_bar_ = new QToolBar("Run");
  QMenu* view_menu_ = nullptr;
  QMenu* run_menu_ = new QMenu("&Run", this);
  QAction* back_ = new QAction("Back to the drawing", this);
  QAction* undo_ = nullptr;
  QAction* redo_ = nullptr;
  QAction* show_text_ = nullptr;
  QList<QAction*> editor_actions_;     // Of no use in the gallery.
  QList<QAction*> selection_actions_;  // Of no use while nothing is selected.
  QList<QDockWidget*> docks_;          // The settings first.
  QList<QDockWidget*> put_away_;       // While the gallery shows.
  std::vector<Listening> listening_;
};

}  // namespace

std::unique_ptr<Window> make_window(const Registry& registry, std::vector<std::string> plugins) {
  return std::make_unique<MainWindow>(registry, std::move(plugins));
}

}  // namespace bennu::designer

#include "designer/live/live.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <QAbstractButton>
#include <QApplication>
#include <QElapsedTimer>
#include <QLabel>
#include <QListWidget>
#include <QMenu>
#include <QMessageBox>
#include <QPlainTextEdit>
#include <QTableView>
#include <QTimer>
#include <QToolBar>
#include <filesystem>
#include <map>

#include "tests/designer/rig/rig.hpp"
#include "tests/site/site.hpp"

namespace bennu::designer {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;

constexpr const char* kCounting = R"yaml(
bennu: 1
name: counting
params: {limit: 5}
operators:
  numbers: {type: generate, pin: a, with: {rate: 50}}
  large: {type: filter, from: numbers, prefer: b, with: {where: "i >= ${limit}"}}
  report: {type: print, from: large, pin: a, with: {format: csv}}
)yaml";

bool has_child_processes() { return ::waitpid(-1, nullptr, WNOHANG) >= 0; }

class Live : public WindowTest {
 protected:
  Live() {
    qunsetenv("BENNU_KEYS");
    window->resize(1440, 900);
  }

  template <class Widget = QWidget>
  Widget& part(const char* name) const {
    auto* found = window->findChild<Widget*>(name);
    if (found == nullptr) throw Error(std::string("the window has no ") + name);
    return *found;
  }

  void await(const std::string& what, const std::function<bool()>& holds) const {
    if (!wait_until(holds)) throw Error("waited in vain until " + what + ": " + notice("state_notice"));
  }

  void open(const std::string& path) const {
    ASSERT_TRUE(window->open_file(path));
    checked();
  }

  void open_health(const std::string& pace) const {
    folder.write("health.scenario.yaml", test::read_file(test::source_path("processes/examples/health.scenario.yaml")));
    QString text = qt(test::read_file(test::source_path("processes/examples/health.yaml")));
    open(folder.write("health.yaml", text.replace("replay_in: null", "replay_in: " + qt(pace)).toStdString()));
  }

  void rewrite(const QString& before, const QString& after) const {
    window->document().replace_text("Edit", qt(window->document().text()).replace(before, after).toStdString());
  }

  QWidget& button(const char* name) const {
    const QList<QAction*> actions = window->run_bar().actions();
    return *window->run_bar().widgetForAction(*std::ranges::find(actions, QString(name), &QAction::objectName));
  }
  void click_action(const char* name) const {
    QApplication::processEvents();  // The tool bar is laid out late.
    click(button(name));
  }

  void agree_next() {
    on_dialog([](QWidget& dialog) {
      const auto& box = dynamic_cast<QMessageBox&>(dialog);
      for (QAbstractButton* each : box.buttons()) {
        if (box.buttonRole(each) == QMessageBox::AcceptRole) click(*each);
      }
    });
  }

  void connect_to(const std::string& address, const std::string& key_file = "") {
    on_dialog([=](QWidget& dialog) {
      type(address);
      press(Qt::Key_Tab);
      type(key_file);
      if (const QString shots = qEnvironmentVariable("BENNU_SCREENSHOTS"); !shots.isEmpty())
        dialog.grab().save(shots + "/connect.png");
      press(Qt::Key_Return);
    });
    click_action("connect");
    await("the window is active", [&] { return window->isActiveWindow(); });
  }

  std::string notice(const char* name) const {
    return (part(name).accessibleName() + " | " + part(name).accessibleDescription()).toStdString();
  }
  void await_notice(const char* name, const std::string& text) const {
    await(text, [&] { return notice(name).find(text) != std::string::npos; });
  }

  BoxStatus box(const std::string& name) const {
    const Overlay& overlay = window->canvas().overlay();
    return overlay.boxes.contains(name) ? overlay.boxes.at(name) : BoxStatus();
  }
  ArrowStatus arrow(const Arrow& which) const {
    const Overlay& overlay = window->canvas().overlay();
    return overlay.arrows.contains(which) ? overlay.arrows.at(which) : ArrowStatus();
  }
  bool runs_off(const std::string& name, const std::string& device) const {
    return box(name).state == "running" && box(name).device != device;
  }

  // In the list's viewport.
  QPoint card(const std::string& device) const {
    const auto& list = part<QListWidget>("devices");
    const QList<QListWidgetItem*> found = list.findItems(qt(device + ":"), Qt::MatchStartsWith);
    if (found.empty()) throw Error("there is no card for " + device);
    return list.visualItemRect(found[0]).center();
  }

  void choose(const std::string& device, const QString& fault) const {
    click(*part<QListWidget>("devices").viewport(), card(device), Qt::RightButton);
    auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
    ASSERT_NE(menu, nullptr);
    screenshot("device-menu");
    const auto is_it = [&](const QAction* action) { return action->text().remove('&') == fault; };
    const QList<QAction*> actions = menu->actions();
    ASSERT_TRUE(std::ranges::any_of(actions, is_it));
    click(*menu, menu->actionGeometry(*std::ranges::find_if(actions, is_it)).center());
  }

  // A line for each row, with | between its cells.
  Names table(const char* name) const {
    const QAbstractItemModel& model = *part<QTableView>(name).model();
    Names lines;
    for (int row = 0; row < model.rowCount(); ++row) {
      QStringList cells;
      for (int column = 0; column < model.columnCount(); ++column)
        cells.append(model.index(row, column).data().toString());
      lines.push_back(cells.join('|').toStdString());
    }
    return lines;
  }

  std::string output() const { return part<QPlainTextEdit>("output").toPlainText().toStdString() + "\n"; }

  void screenshots(const std::string& name) const {
    if (qEnvironmentVariableIsEmpty("BENNU_SCREENSHOTS")) return;
    screenshot(name);
    set_theme(true);
    screenshot(name + "-dark");
    set_theme(false);
  }

  std::shared_ptr<void> live = attach_live(*window);
};

// Qt would fire neither action.
TEST_F(Live, NoShortcutOfTheWindowIsTakenTwice) {
  std::map<std::string, const QAction*> taken;
  for (const QAction* action : window->findChildren<QAction*>()) {
    if (action->shortcutContext() != Qt::WindowShortcut) continue;
    for (const QKeySequence& keys : action->shortcuts()) {
      const std::string name = keys.toString().toStdString();
      EXPECT_EQ(taken.try_emplace(name, action).first->second, action) << name;
    }
  }
  EXPECT_TRUE(taken.contains("Ctrl+K"));
}

TEST_F(Live, TheHealthProcessMovesOffKilledDevicesAndLosesNothing) {
  const ScratchFolder scratch;
  const test::Ended faultless =
      test::Invocation(scratch, {"run", test::source_path("processes/examples/health.yaml"), "--set", "speed=max"})
          .finish();
  ASSERT_GT(std::ranges::count(faultless.out, '\n'), 20);

  open_health("12s");
  press(Qt::Key_F5);
  await("alarms show", [&] { return box("qrs").state == "running" && std::ranges::count(output(), '\n') >= 3; });
  EXPECT_EQ(box("qrs").device, "base");
  EXPECT_EQ(box("qrs").backups.size(), 2U);
  choose("base", "Kill");
  await("qrs and denoise have moved", [&] { return runs_off("qrs", "base") && runs_off("denoise", "base"); });
  choose("phone", "Kill");
  await("the display has moved", [&] { return runs_off("display", "phone"); });
  EXPECT_NE(output(), faultless.out) << "the faults must fall in mid-stream";
  screenshots("killed");

  await_notice("state_notice", "health has finished | Its devices are switched off");
  EXPECT_EQ(output(), faultless.out);
  EXPECT_THAT(table("timeline"), Contains(HasSubstr("|base was killed|")));
  EXPECT_THAT(table("timeline"), Contains(ContainsRegex(R"(\|qrs moves from base to [a-z]+\|[0-9.]+ m?s$)")));
  EXPECT_THAT(table("timeline"), Contains(HasSubstr("|display moves from phone to tablet|")));
  click(part("list_checkpoints"), {8, part("list_checkpoints").height() / 2});
  EXPECT_THAT(table("timeline"), Contains(ContainsRegex(R"(\|qrs takes a checkpoint of [0-9.]+K?i?B\|[0-9.]+ m?s$)")));
  screenshots("finished");
  EXPECT_FALSE(has_child_processes());
}

TEST_F(Live, AGroupOpensIntoItsNodesColouredByError) {
  // With one session an epoch, and an epoch of a second, the errors take several reports to vanish.
  folder.write("homes.scenario.yaml", "bennu: 1\nprocess: homes.yaml\nnodes: {home: {count: 6, tags: [home]}}\n");
  open(folder.write("homes.yaml", R"yaml(
bennu: 1
operators:
  ticks: {type: generate, each: home, with: {rate: 1}}
  states: {type: map, each: home, from: ticks, with: {set: {kwh: "1 + ${index}"}}}
  dias: {type: gossip.aggregate, each: home, from: states, with: {of: kwh, interval: 1s, epochs: 1, sessions: 1}}
  report: {type: print, from: dias.sample, pin: home1}
)yaml"));
  press(Qt::Key_F5);
  await("it runs", [&] { return box("dias").state == "running"; });
  double_click(window->canvas(), window->canvas().box_rect("dias").center());
  EXPECT_TRUE(part("group_nodes").isVisible());
  const auto await_summary = [&](const char* text) {
    await(text, [&] { return part<QLabel>("group_summary").text().contains(text); });
  };
  await_summary("of the true value, 3.5");
  screenshots("group-converging");
  await_summary("dias: 6 of 6 nodes within 1 % of the true value, 3.5");

  choose("home6", "Kill");
  await_summary("dias: 0 of 6 nodes within 1 % of the true value, 3");
  EXPECT_THAT(part("group_nodes").accessibleDescription().toStdString(),
              testing::AllOf(HasSubstr("home1: 3.5, off by 17 %"), HasSubstr("home6: down")));
  await_summary("dias: 5 of 6 nodes within 1 % of the true value, 3");
  screenshots("group");
}

TEST_F(Live, AnArrowShowsTheEcgWithItsBeatsAndItsBacklogWhileADeviceIsFrozen) {
  // The pictures are of a patient in real time.
  const bool is_for_pictures = !qEnvironmentVariableIsEmpty("BENNU_SCREENSHOTS");
  const Arrow raw{"ecg", "out", "denoise", "in"};
  const Arrow beats{"qrs", "out", "analyser", "beats"};
  open_health(is_for_pictures ? "10m" : "2m");
  click_action("primary");
  const double rate = is_for_pictures ? 250 : 1250;
  await("rows flow", [&] { return std::abs(arrow(raw).rate.value_or(0) - rate) < rate / 10; });
  click(window->canvas(), window->canvas().arrow_point(beats));
  await("the pulse is plotted", [&] { return part("plot").accessibleDescription().contains("points of bpm"); });
  click(window->canvas(), window->canvas().arrow_point(raw));
  const testing::Matcher<std::string> has_beats = ContainsRegex("^[0-9]{4,} points of mv, and [2-9][0-9]+ marks");
  await("beats are plotted", [&] { return has_beats.Matches(part("plot").accessibleDescription().toStdString()); });
  EXPECT_TRUE(part("plot").isVisible());
  screenshots("plot");

  choose("base", "Freeze");
  await("rows wait", [&] { return arrow(raw).backlog > 300; });
  EXPECT_EQ(box("qrs").state, "no contact");
  screenshots("frozen");
  await("qrs has moved", [&] { return runs_off("qrs", "base") && arrow(raw).backlog < 100; });
  choose("base", "Thaw");

  click(part("show_table"));
  const Names before = table("rows");
  await("more rows come", [&] { return table("rows").front() != before.front(); });
  click(part("pause_rows"));
  const Names rows = table("rows");
  ASSERT_EQ(rows.size(), 1000U);
  const auto sample_in = [](const std::string& row) { return qt(row).section('|', 1, 1).toInt(); };
  EXPECT_EQ(sample_in(rows.front()) - sample_in(rows.back()), 999) << rows.front();
  screenshots("table");
}

TEST_F(Live, ABoxThatIsDroppedOnADeviceMigratesAndOnlyARealChangeDiffers) {
  open(folder.write("counting.yaml", kCounting));
  click_action("primary");
  await_notice("comparison_notice", "The drawing is what is deployed");
  await("it prints", [&] { return box("large").state == "running" && output().find(",5\n") != std::string::npos; });

  Canvas& canvas = window->canvas();
  const QPoint device = canvas.mapFromGlobal(part<QListWidget>("devices").viewport()->mapToGlobal(card("device1")));
  drag(canvas, canvas.box_rect("large").center(), device, [&] { screenshot("drop"); });
  await("it has moved", [&] { return runs_off("large", "b"); });
  EXPECT_EQ(box("large").device, "device1");
  EXPECT_FALSE(window->document().modified());

  rewrite("limit: 5", "limit: 7");
  await_notice("comparison_notice", R"(large: where "i >= 5" → "i >= 7" | Run Again stops)");
  screenshots("differs");
  window->document().undo();
  drag(canvas, canvas.box_rect("large").center(), canvas.box_rect("large").center() + QPoint(0, 60));
  EXPECT_TRUE(window->document().modified());
  await_notice("comparison_notice", "The drawing is what is deployed");

  rewrite("limit: 5", "limit: 7");
  await_notice("comparison_notice", "Not deployed");
  click_action("primary");
  await("it starts anew", [&] { return output().starts_with("timestamp,i\n1970-01-01T00:00:00.007Z,7\n"); });
  await_notice("comparison_notice", "The drawing is what is deployed");
  click_action("stop");
  await_notice("state_notice", "counting has stopped | Its devices are switched off");
  click_action("stop");
  EXPECT_FALSE(part("state_notice").isVisible());
}

TEST_F(Live, ClosingTheWindowLeavesNoProgramAndNoStateBehind) {
  const std::string temporary = std::filesystem::temp_directory_path();
  std::filesystem::create_directory(folder.path("tmp"));
  qputenv("TMPDIR", folder.path("tmp").c_str());
  open(folder.write("counting.yaml", kCounting));
  click_action("primary");
  await_notice("state_notice", "counting is running");
  qputenv("TMPDIR", temporary.c_str());
  choose("b", "Freeze");
  choose("core", "Freeze");
  await_notice("state_notice", "The core has not answered");
  EXPECT_TRUE(has_child_processes());
  EXPECT_FALSE(std::filesystem::is_empty(folder.path("tmp")));

  EXPECT_TRUE(window->close());
  EXPECT_FALSE(has_child_processes());
  EXPECT_TRUE(std::filesystem::is_empty(folder.path("tmp")));
}

TEST_F(Live, OpensDeploysAndStopsWhatRunsOnACore) {
  test::Site site({{"a"}, {"b"}});
  site.join({"a", "b"});
  site.must({"deploy", folder.write("counting.yaml", kCounting), "--set", "limit=6"});
  open(folder.write("other.yaml", "bennu: 1\noperators: {g: {type: generate}, p: {type: print, from: g}}"));
  connect_to(site.cluster().address(kCoreName));
  await_notice("state_notice", "other is not deployed");

  auto& processes = part<QListWidget>("processes");
  ASSERT_EQ(processes.count(), 1);
  point_at(window->canvas(), {});  // The list has only just appeared, and is laid out meanwhile.
  click(*processes.viewport(), processes.visualItemRect(processes.item(0)).center());
  ASSERT_TRUE(part("open_process").isEnabled());
  click(part("open_process"));
  await("it is drawn", [&] { return window->document().text().find("i >= 6") != std::string::npos; });
  await_notice("comparison_notice", "The drawing is what is deployed");
  await("it is watched", [&] { return arrow({"numbers", "out", "large", "in"}).rate > 0; });
  screenshots("core");

  rewrite("i >= 6", "i >= 1000000");
  await_notice("comparison_notice", "Deploy Again updates the process");
  agree_next();
  click_action("primary");
  await_notice("comparison_notice", "The drawing is what is deployed");
  const auto dropped = [&] {
    const test::SeenInstance large = site.status().instances["large"];
    return large.rows_in - large.rows_out;
  };
  await("the new condition holds", [&] { return dropped() > 16; });
  EXPECT_GT(site.status().instances["large"].rows_out, 0U) << "it is the same instance";

  await_notice("state_notice", "counting is running");
  agree_next();
  click_action("stop");
  await_notice("state_notice", "counting has stopped");
  EXPECT_EQ(site.status().state, "stopped");
}

TEST_F(Live, ASiteWithKeysTurnsAStrangerAwayAndLetsAViewerOnlyWatch) {
  test::Site site({{"a"}, {"b"}});
  site.use_keys("admin.key");
  site.must({"keys", "create", "--state", "core.state"});
  site.cluster().start({std::string(kCoreName)});
  const auto token = [&](const char* name, const char* role) {
    return qt(site.must({"keys", "invite", name, "--role", role})).trimmed().toStdString();
  };
  site.must({"keys", "enrol", token("a", "device"), "--state", "a.state"});
  site.must({"keys", "enrol", token("b", "device"), "--state", "b.state"});
  site.must({"keys", "enrol", token("nurse", "viewer"), "--keys", "nurse.key"});
  site.join({"a", "b"});
  open(folder.write("counting.yaml", kCounting));
  site.must({"deploy", folder.path("counting.yaml")});

  connect_to(site.cluster().address(kCoreName));
  await_notice("state_notice", "Not connected");
  EXPECT_THAT(notice("state_notice"), HasSubstr("key"));
  screenshot("turned-away");
  connect_to(site.cluster().address(kCoreName), site.folder().path("nurse.key"));
  await_notice("comparison_notice", "The drawing is what is deployed");
  const Arrow flow{"numbers", "out", "large", "in"};
  await("rows flow", [&] { return arrow(flow).rate > 0; });
  click(window->canvas(), window->canvas().arrow_point(flow));
  await("they are plotted", [&] { return part("plot").accessibleDescription().contains("points of i"); });

  agree_next();
  click_action("stop");
  const auto refuses = [](const QLabel* label) {
    return label->isVisible() && label->text().contains("may not do this");
  };
  await("the refusal shows", [&] { return std::ranges::any_of(window->findChildren<QLabel*>(), refuses); });
  EXPECT_EQ(site.status().state, "running");
}

TEST_F(Live, ADeadOrFrozenCoreNeverFreezesTheWindow) {
  test::Site site({{"a"}, {"b"}});
  open(folder.write("counting.yaml", kCounting));
  QElapsedTimer since_beat;
  qint64 longest = 0;
  QTimer beat;
  beat.callOnTimeout([&] { longest = std::max(longest, since_beat.restart()); });
  const auto while_timing = [&](const std::function<void()>& work) {
    since_beat.start();
    beat.start(5);
    work();
    longest = std::max(longest, since_beat.elapsed());
    beat.stop();
  };

  while_timing([&] {
    connect_to(site.cluster().address(kCoreName));
    await_notice("state_notice", "has not answered for 2 s | Still calling 127.0.0.1");
  });
  EXPECT_FALSE(button("primary").isEnabled());
  site.join({"a", "b"});
  await_notice("state_notice", "counting is not deployed");
  click_action("primary");
  const Arrow flow{"numbers", "out", "large", "in"};
  await("rows flow", [&] { return arrow(flow).rate > 0; });

  site.cluster().apply(FaultKind::kFreeze, {std::string(kCoreName)});
  while_timing([&] {
    await_notice("state_notice", "has not answered for 2 s | Rows flow without it");
    EXPECT_EQ(box("large").state, "unknown");
    EXPECT_GT(arrow(flow).rate, 0) << "rates come from the layers";
  });
  screenshots("silent-core");
  while_timing([&] { click_action("connect"); });
  EXPECT_TRUE(window->canvas().overlay().boxes.empty());
  RecordProperty("longest_pause_ms", static_cast<int>(longest));
  EXPECT_LT(longest, 1500) << "far less than the time that the core was silent for";
}

}  // namespace
}  // namespace bennu::designer

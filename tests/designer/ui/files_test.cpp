#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <QImage>
#include <QMessageBox>
#include <QPainterPathStroker>
#include <QPlainTextEdit>
#include <QXmlStreamReader>

#include "designer/ui/files.hpp"
#include "designer/ui/scene.hpp"
#include "tests/designer/ui/driver.hpp"

namespace bennu::designer {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

auto answer(QMessageBox::StandardButton button) {
  return [button](QWidget& dialog) { click(*static_cast<QMessageBox&>(dialog).button(button)); };
}

void expect_tidy(const Drawing& drawing) {
  const Scene scene(drawing);
  for (const Box& box : drawing.boxes) {
    for (std::size_t link = 0; link < scene.routes.size(); ++link) {
      EXPECT_FALSE(
          QPainterPathStroker().createStroke(scene.routes[link].line).intersects(rect_of(box).adjusted(2, 2, -2, -2)))
          << drawing.links[link].written << " to " << drawing.links[link].arrow.to << " crosses " << box.name;
    }
  }
}

TEST_F(Designer, EveryExampleOpensTidyAndSavesUnchanged) {
  screenshot("gallery");
  std::size_t count = 0;
  for (const auto& file : fs::recursive_directory_iterator(test::source_path("processes/examples"))) {
    const std::string path = file.path();
    if (!path.ends_with(".yaml") || path.ends_with(".scenario.yaml")) continue;
    const std::string name = fs::relative(path, test::source_path("processes/examples")).replace_extension();
    SCOPED_TRACE(name);
    open_example(name);
    ASSERT_EQ(text(), test::read_file(path));
    if (text().find("--plugin") == std::string::npos) {
      EXPECT_THAT(checked().process.errors, IsEmpty());
    }
    expect_tidy(drawing());
    for (const Box& box : drawing().boxes) EXPECT_TRUE(canvas().rect().contains(canvas().box_rect(box.name)));
    EXPECT_GE(canvas().box_rect(drawing().boxes.front().name).width(), kBoxWidth / 2);
    screenshot("example-" + file.path().stem().string());
    press(Qt::Key_Right);
    const std::string copy = folder.path("copy" + std::to_string(++count) + ".yaml");
    save_as(copy);
    EXPECT_EQ(test::read_file(copy), test::read_file(path));
    press(Qt::CTRL | Qt::Key_G);
  }
  EXPECT_EQ(count, examples().size());
  set_theme(true);
  screenshot("gallery-dark");
  open_example("health");
  select("qrs");
  screenshot("health-dark");
}

TEST_F(Designer, ACopyOfAnExampleBringsItsScenarioAndData) {
  open_example("overheating");
  save_as(folder.path("mine.yaml"));
  EXPECT_THAT(run("bennu", {"simulate", "mine.scenario.yaml"}), StartsWith("0\n"));
}

TEST_F(Designer, KeepsAFileAsItWasSaved) {
  const auto windows = [](const std::string& text) { return qt(text).replace("\n", "\r\n"); };
  const std::vector<std::function<std::string(const std::string&)>> forms = {
      [&](const std::string& text) { return "\xEF\xBB\xBF" + windows(text).trimmed().toStdString(); },
      [&](const std::string& text) { return qt(text).toLatin1().toStdString(); },
      [&](const std::string& text) {
        return QByteArray(
                   QStringEncoder(QStringConverter::Utf16LE, QStringConverter::Flag::WriteBom).encode(windows(text)))
            .toStdString();
      }};
  press(QKeySequence::New);
  press(Qt::CTRL | Qt::Key_T);
  for (const auto& form : forms) {
    const std::string path = open(form(kOven));
    EXPECT_THAT(checked().process.errors, IsEmpty());
    press(QKeySequence::Save);
    EXPECT_EQ(test::read_file(path), form(kOven));

    fill("limit", "7");
    click(*part<QPlainTextEdit>("text").viewport());
    press(Qt::CTRL | Qt::Key_Home);
    press(Qt::Key_End);
    press(Qt::Key_Return);
    type("# Mine.");
    press(QKeySequence::Save);
    EXPECT_EQ(test::read_file(path),
              form(qt(kOven).replace("80", "7").replace("oven.", "oven.\n# Mine.").toStdString()));
  }
}

TEST_F(Designer, SavesByReplacingTheFileWhole) {
  const std::string path = folder.write("real.yaml", kOven);
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_hard_link(path, folder.path("old"));
  fs::create_symlink(path, folder.path("link.yaml"));
  ASSERT_TRUE(window->open_file(folder.path("link.yaml")));
  checked();
  fill("limit", "1");
  press(QKeySequence::Save);
  EXPECT_EQ(test::read_file(path), text());
  EXPECT_EQ(test::read_file(folder.path("old")), kOven);
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Designer, LosesNeitherItsOwnChangesNorThoseOfOthers) {
  fs::create_directory(folder.path("gone"));
  const std::string path = open(kOven, "gone/process.yaml");
  fill("limit", "1");
  folder.write("gone/process.yaml", "theirs");
  on_dialog(answer(QMessageBox::Cancel));
  press(QKeySequence::Save);
  EXPECT_EQ(test::read_file(path), "theirs");

  fs::remove_all(folder.path("gone"));
  on_dialog(answer(QMessageBox::Save));
  EXPECT_FALSE(window->close());
  EXPECT_THAT(told(), HasSubstr("cannot be written"));
  ASSERT_TRUE(wait_until([&] { return fs::exists(folder.path("data/bennu/unsaved")); }));
  on_dialog(answer(QMessageBox::Discard));
  EXPECT_TRUE(window->close());
  replace_window();
  EXPECT_THAT(Recovery::abandoned(), IsEmpty());
}

TEST_F(Designer, UnsavedWorkSurvivesACrash) {
  const std::string path = open(kOven);
  fill("limit", "42");
  const std::string unsaved = text();
  const auto is_kept = [&] {
    std::error_code none;
    return std::ranges::any_of(fs::directory_iterator(folder.path("data/bennu/unsaved"), none),
                               [&](const auto& file) { return test::read_file(file.path()).ends_with(unsaved); });
  };
  ASSERT_TRUE(wait_until(is_kept));
  EXPECT_THAT(Recovery::abandoned(), IsEmpty());

  replace_window();
  screenshot("recovery");
  click_button("Restore");
  EXPECT_EQ(text(), unsaved);

  // The real program takes it over when it opens that file, and leaves it behind when it is killed.
  replace_window();
  const QString store = Recovery::abandoned().at(0).store;
  qputenv("QT_QPA_PLATFORM", "offscreen");
  std::optional<Child> designer(std::in_place, launch("bennu-designer", {path}, folder));
  ASSERT_TRUE(wait_until([&] { return !fs::exists(store.toStdString()); }));
  EXPECT_THAT(Recovery::abandoned(), IsEmpty());
  designer.reset();

  ASSERT_TRUE(window->open_file(path));
  EXPECT_EQ(text(), unsaved);
  press(QKeySequence::Undo);
  EXPECT_EQ(text(), kOven);
  EXPECT_FALSE(is_kept());
}

TEST_F(Designer, ABrokenFileGetsAMessageAndNeverFreezesIt) {
  ASSERT_EQ(mkfifo(folder.path("pipe").c_str(), 0600), 0);
  for (const auto& [path, cause] : std::map<std::string, std::string>{
           {folder.path("pipe"), "not an ordinary file"},
           {folder.path("absent"), "cannot be read"},
           {folder.write("huge", std::string(kMaxYamlBytes + 1, '#')), "larger than the limit"},
           {folder.write("binary", std::string("\x7f"
                                               "ELF\0\0",
                                               6)),
            "not a text file"}}) {
    EXPECT_FALSE(window->open_file(path));
    EXPECT_THAT(told(), HasSubstr(cause));
  }

  std::string laughs = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 20; ++i)
    laughs += QString("a%1: &a%1 [*a%2, *a%2, *a%2, *a%2]\n").arg(i).arg(i - 1).toStdString();
  std::string crowd = "bennu: 1\noperators:\n";
  for (int i = 0; i < 3000; ++i) crowd += QString("  b%1: {type: sort, from: b%2}\n").arg(i).arg(i + 1).toStdString();
  for (const std::string& content :
       {std::string(), std::string("just words"), std::string("[a, b]"), std::string(100'000, '['), laughs, crowd,
        std::string("bennu: 1\noperators: {a: 3, b: [x], c: {type: [], from: {x: {y: c}}, with: 2}, a: {}}\n"
                    "workflows: {w: {steps: [1, {run: {}}, {undo: 2}], on_failure: w}}\nlayout: {boxes: 1, notes: [2, "
                    "{at: [1e99]}]}"),
        kOven + "  bad: {type: \"x\n"}) {
    open(content);
    EXPECT_THAT(checked().process.errors, testing::Not(IsEmpty())) << content.substr(0, 40);
    for (std::size_t box = 0; box < std::min<std::size_t>(drawing().boxes.size(), 5); ++box)
      canvas().show_box(drawing().boxes[box].name);
    press(QKeySequence::Save);
    EXPECT_EQ(test::read_file(folder.path("process.yaml")), content);
  }
  screenshot("broken");
  EXPECT_TRUE(part("text").isVisible());
}

TEST_F(Designer, DrawsTheLargestTangleThatAFileMayHold) {
  std::string tangle = "bennu: 1\noperators:\n";
  for (int box = 0; box < 1000; ++box) {
    QStringList senders;
    for (int k = 0; k < 10; ++k) senders << "b" + QString::number((box * 7 + k * 131) % 1000);
    tangle += QString("  b%1: {type: sort, from: [%2]}\n").arg(box).arg(senders.join(", ")).toStdString();
  }
  open(tangle);
  EXPECT_EQ(drawing().links.size(), 10'000U);
  press(QKeySequence::Find);
  type("b500");
  EXPECT_TRUE(canvas().rect().contains(canvas().box_rect("b500")));
}

TEST_F(Designer, GoesOnWhileACheckWaitsForAFile) {
  const std::string pipe = folder.path("other.yaml");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  ASSERT_TRUE(window->open_file(folder.write("waits.yaml", kOven + "  w: {steps: [start: other.yaml]}\n")));
  int writer = -1;  // It opens only once the check is at the other end.
  ASSERT_TRUE(wait_until([&] { return writer >= 0 || (writer = ::open(pipe.c_str(), O_WRONLY | O_NONBLOCK)) >= 0; }));
  select_nothing();
  connect({"hot", "late", "show", "in"});
  EXPECT_THAT(text(), HasSubstr("hot.late"));
  EXPECT_EQ(window->document().check(), nullptr);
  select("w");
  press(Qt::Key_Delete);
  EXPECT_THAT(checked().process.errors, IsEmpty());
  close(writer);
}

TEST_F(Designer, ExportsPicturesWithoutADisplay) {
  folder.write("odd.yaml", kOven + "name: a-b\nlayout: {notes: [{text: \"<b>&\", at: [0, -80]}]}\n");
  EXPECT_EQ(run("bennu-designer", {"odd.yaml", "--export", "odd.png", "--theme", "dark"}), "0\n");
  const QImage image(qt(folder.path("odd.png")));
  EXPECT_GT(image.width(), 8 * kBoxWidth);
  EXPECT_LT(image.pixelColor(0, 0).lightness(), 60);

  EXPECT_EQ(run("bennu-designer", {"odd.yaml", "--export", "odd.svg"}), "0\n");
  QXmlStreamReader svg(QByteArray::fromStdString(test::read_file(folder.path("odd.svg"))));
  std::vector<std::string> words;
  while (!svg.atEnd()) {
    if (svg.readNext() == QXmlStreamReader::Characters) words.push_back(svg.text().toString().toStdString());
  }
  EXPECT_FALSE(svg.hasError());
  EXPECT_THAT(words, testing::IsSupersetOf({"hot", "i > 80", "<b>&"}));

  folder.write("broken.yaml", "bennu: 1\noperators: [");
  EXPECT_THAT(run("bennu-designer", {"broken.yaml", "--export", "x.png"}), StartsWith("2\nerror: broken.yaml:2"));
  EXPECT_THAT(run("bennu-designer", {"odd.yaml", "--export", "x.gif"}), StartsWith("2\n"));
  EXPECT_THAT(run("bennu-designer", {"odd.yaml", "--export", "no/x.png"}), StartsWith("1\n"));
}

}  // namespace
}  // namespace bennu::designer

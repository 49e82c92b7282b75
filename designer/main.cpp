#include <QApplication>
#include <QCommandLineParser>
#include <QDir>
#include <QPalette>
#include <QSettings>
#include <algorithm>
#include <array>
#include <cstdio>

#include "designer/live/live.hpp"
#include "designer/model/document.hpp"
#include "designer/query/query.hpp"
#include "designer/ui/files.hpp"
#include "designer/ui/painting.hpp"
#include "designer/ui/window.hpp"
#include "operators/builtin/builtin.hpp"
#include "operators/plugins/plugins.hpp"

namespace bennu::designer {
namespace {

void say(const char* kind, const std::string& text) { std::fprintf(stderr, "%s: %s\n", kind, text.c_str()); }

// Those that are installed with the program, and those given. Returns their files.
std::vector<std::string> load_plugins(const QStringList& given, Registry& registry) {
  const QDir installed(QApplication::applicationDirPath() + "/../" BENNU_PLUGIN_DIR);
  std::vector<std::string> files;
  const auto load = [&](const QFileInfo& file) {
    const std::string path = (file.exists() ? file.canonicalFilePath() : file.absoluteFilePath()).toStdString();
    if (std::ranges::count(files, path) > 0) return;
    load_plugin(path, registry);
    files.push_back(path);
  };
  for (const QString& name : given) {
    load(QFileInfo(name.contains('/') || name.contains('.') ? name : installed.filePath(name + ".so")));
  }
  for (const QFileInfo& file : installed.entryInfoList({"*.so"}, QDir::Files)) {
    try {
      load(file);
    } catch (const Error& error) {
      say("warning", error.what());
    }
  }
  return files;
}

// A process with errors is drawn with their marks. A file without any box is no process.
void export_file(const std::string& path, const std::string& picture, const Registry& registry) {
  const std::string text = read_text(path).text;
  const Scene scene(draw(parse_yaml(text, path), registry));
  const LoadedProcess process = load_process_text(text, path, {}, registry, Paths::kRemote);
  if (scene.drawing.boxes.empty() && !process.errors.empty()) throw UsageError(process.errors.front());
  for (const Problem& problem : process.errors) say("warning", problem.text());
  export_picture(scene, {.problems = problems_by_box({.errors = process.errors})}, picture);
}

bool wants_dark(const QString& given) {
  if (given == "dark" || given == "light") return given == "dark";
  if (!given.isEmpty()) throw UsageError("--theme takes light or dark");
  const bool desktop_is_dark = QApplication::palette().color(QPalette::Window).lightness() < 128;
  return QSettings("bennu", "designer").value("dark", desktop_is_dark).toBool();
}

int run(int argc, char** argv) {
  QCommandLineParser parser;
  parser.setApplicationDescription("Draws, runs and watches Bennu's processes.");
  parser.addPositionalArgument("FILE", "A process file. Without one, it opens on the examples.", "[FILE]");
  parser.addOptions({{{"h", "help"}, "Shows this."},
                     {"version", "Shows the version."},
                     {"export", "Draws FILE into a .png or .svg file, without a display.", "PICTURE"},
                     {"theme", "light or dark.", "THEME"},
                     {"plugin", "Adds the operator types of a .so file. May be repeated.", "PLUGIN"}});
  QStringList arguments;
  for (int i = 0; i < argc; ++i) arguments << QString::fromLocal8Bit(argv[i]);
  if (!parser.parse(arguments)) throw UsageError(parser.errorText().toStdString(), "See --help.");
  const QStringList files = parser.positionalArguments();
  const bool exports = parser.isSet("export");
  if (files.size() > 1) throw UsageError("it takes one file", "See --help.");
  if (exports && files.empty()) throw UsageError("--export needs a process file to draw");

  if (exports || parser.isSet("help") || parser.isSet("version")) {
    qputenv("QT_QPA_PLATFORM", "offscreen");
    qputenv("QT_LOGGING_RULES", "default.warning=false");  // Of a desktop's folders, which it does not need.
  }
  if (std::ranges::all_of(std::array{"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"}, qEnvironmentVariableIsEmpty)) {
    throw Error("there is no display to open a window on", "Without one, --export draws a process into a file.");
  }
  int own_arguments = 1;
  const QApplication application(own_arguments, argv);
  QApplication::setApplicationVersion(BENNU_VERSION);
  if (parser.isSet("help")) parser.showHelp();
  if (parser.isSet("version")) parser.showVersion();
  set_theme(wants_dark(exports && !parser.isSet("theme") ? "light" : parser.value("theme")));

  Registry registry = builtin_operators();
  const std::vector<std::string> plugins = load_plugins(parser.values("plugin"), registry);
  if (exports) {
    export_file(files.front().toStdString(), parser.value("export").toStdString(), registry);
    return 0;
  }
  const std::unique_ptr<Window> window = make_window(registry, plugins);
  const std::shared_ptr<void> live = attach_live(*window);
  add_query_menu(*window);
  window->show();
  if (!files.empty()) window->open_file(files.front().toStdString());
  return QApplication::exec();
}

}  // namespace
}  // namespace bennu::designer

int main(int argc, char** argv) {
  try {
    return bennu::designer::run(argc, argv);
  } catch (const bennu::Error& error) {
    bennu::designer::say("error", error.what());
    return dynamic_cast<const bennu::UsageError*>(&error) != nullptr ? 2 : 1;
  }
}

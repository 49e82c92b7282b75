#include "designer/ui/files.hpp"

#include <QDir>
#include <QDirIterator>
#include <QLockFile>
#include <QSaveFile>
#include <QStandardPaths>
#include <QUuid>
#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/units.hpp"
#include "designer/model/rewrite.hpp"
#include "designer/model/tree.hpp"
#include "designer/ui/theme.hpp"

namespace bennu::designer {
namespace {

constexpr const char* kBuiltIn = ":/examples/";
constexpr const char* kScenarioEnding = ".scenario.yaml";

QString data_folder(const char* name) {
  return QStandardPaths::writableLocation(QStandardPaths::GenericDataLocation) + "/bennu/" + name + "/";
}

[[noreturn]] void refuse(const std::string& path, const std::string& cause, const std::string& fix = "") {
  throw UsageError(Problem{.file = path, .cause = cause, .fix = fix});
}

// Empty if it cannot be read.
QByteArray content_of(const QString& path) {
  QFile file(path);
  return file.open(QIODevice::ReadOnly) ? file.read(2 * kMaxYamlBytes) : QByteArray();
}

QStringList built_in_files() {
  QStringList names;
  for (QDirIterator files(kBuiltIn, QDir::Files, QDirIterator::Subdirectories); files.hasNext();) {
    names << QDir(kBuiltIn).relativeFilePath(files.next());
  }
  return names;
}

// The sentences at a file's top, without the commands that follow them.
QString first_comment(const QString& text) {
  QStringList words;
  for (const QString& line : text.split('\n')) {
    if (!line.startsWith("# ") || line.startsWith("#  ")) break;
    words << line.mid(2);
  }
  return words.join(' ');
}

std::unique_ptr<QLockFile> lock_of(const QString& store) {
  auto lock = std::make_unique<QLockFile>(store + ".lock");
  lock->setStaleLockTime(0);  // Only the end of its process makes it stale.
  return lock;
}

}  // namespace

TextFile read_text(const std::string& path) {
  QFile file(qt(path));
  if (file.exists() && !QFileInfo(file).isFile()) refuse(path, "this is not an ordinary file");
  if (!file.open(QIODevice::ReadOnly)) refuse(path, "the file cannot be read: " + file.errorString().toStdString());
  QByteArray bytes = file.read(kMaxYamlBytes + 1);
  if (file.error() != QFile::NoError) refuse(path, "the file cannot be read: " + file.errorString().toStdString());
  if (std::cmp_greater(bytes.size(), kMaxYamlBytes)) {
    refuse(path, "the file is larger than the limit of " + format_size(kMaxYamlBytes));
  }
  const auto encoding = QStringConverter::encodingForData(bytes).value_or(QStringConverter::Utf8);
  if (encoding != QStringConverter::Utf8) bytes = QString(QStringDecoder(encoding).decode(bytes)).toUtf8();
  if (bytes.contains('\0')) refuse(path, "this is not a text file", "Save it as UTF-8.");
  return {.text = bytes.toStdString(), .encoding = encoding};
}

void write_text(const std::string& path, const TextFile& file) {
  if (file.encoding == QStringConverter::Utf8) return write_atomically(path, QByteArray::fromStdString(file.text));
  write_atomically(path, QStringEncoder(file.encoding, QStringConverter::Flag::WriteBom).encode(qt(file.text)));
}

void write_atomically(const std::string& path, const QByteArray& bytes) {
  QSaveFile file(qt(path));
  if (!file.open(QIODevice::WriteOnly) || file.write(bytes) != bytes.size() || !file.commit()) {
    throw Error(Problem{.file = path, .cause = "the file cannot be written: " + file.errorString().toStdString()});
  }
}

std::vector<ExampleFile> examples() {
  std::vector<ExampleFile> found;
  for (const QString& name : built_in_files()) {
    if (!name.endsWith(".yaml") || name.endsWith(kScenarioEnding)) continue;
    const QByteArray text = content_of(kBuiltIn + name);
    found.push_back(
        {.name = name.chopped(5).toStdString(), .text = text.toStdString(), .summary = first_comment(text)});
  }
  std::ranges::sort(found, {},
                    [](const ExampleFile& file) { return std::pair(std::ranges::count(file.name, '/'), file.name); });
  return found;
}

std::string unpack_example(const std::string& name) {
  for (const QString& file : built_in_files()) {
    const QString path = data_folder("examples") + file;
    const QByteArray content = content_of(kBuiltIn + file);
    QDir().mkpath(QFileInfo(path).path());
    if (content_of(path) != content) write_atomically(path.toStdString(), content);
  }
  return data_folder("examples").toStdString() + name + ".yaml";
}

bool is_example(const std::string& path) { return qt(path).startsWith(data_folder("examples")); }

void copy_companions(const std::string& example, const std::string& copy) {
  const QFileInfo from(qt(example));
  const QFileInfo to(qt(copy));
  const auto scenario_of = [](const QFileInfo& file) {
    return file.dir().filePath(file.completeBaseName() + kScenarioEnding);
  };
  const std::string scenario = content_of(scenario_of(from)).toStdString();
  if (!scenario.empty() && !QFile::exists(scenario_of(to))) {
    const Yaml before = parse_yaml(scenario, "");
    Yaml after = before;
    put(after, {"process"}, scalar(to.fileName().toStdString()));
    write_text(scenario_of(to).toStdString(), {.text = rewrite(scenario, before, after).text});
  }
  const QString texts = content_of(from.filePath()) + qt(scenario);
  for (const QString& name : built_in_files()) {
    const QString data = QFileInfo(name).fileName();
    if (!data.endsWith(".yaml") && texts.contains(data))
      QFile::copy(from.dir().filePath(data), to.dir().filePath(data));
  }
}

Recovery::Recovery()
    : store_(data_folder("unsaved") + QUuid::createUuid().toString(QUuid::Id128) + ".work"), lock_(lock_of(store_)) {}

Recovery::~Recovery() = default;

// The first line is "file" or "text", a space, and the path with percent signs for what is special.
void Recovery::keep(const UnsavedWork& work) {
  QDir().mkpath(data_folder("unsaved"));
  QFile::setPermissions(data_folder("unsaved"), QFile::ReadOwner | QFile::WriteOwner | QFile::ExeOwner);
  if (!lock_->isLocked()) lock_->tryLock();
  const QByteArray head =
      (work.has_file ? "file " : "text ") + QByteArray::fromStdString(work.path).toPercentEncoding("/");
  write_atomically(store_.toStdString(), head + "\n" + QByteArray::fromStdString(work.text));
}

void Recovery::clear() {
  if (!lock_->isLocked()) return;
  QFile::remove(store_);
  lock_->unlock();
}

std::vector<UnsavedWork> Recovery::abandoned() {
  std::vector<UnsavedWork> found;
  for (const QFileInfo& store : QDir(data_folder("unsaved")).entryInfoList({"*.work"}, QDir::Files, QDir::Time)) {
    if (!lock_of(store.filePath())->tryLock()) continue;
    const QByteArray content = content_of(store.filePath());
    const qsizetype line_end = content.indexOf('\n');
    if (line_end < 5) continue;
    found.push_back({.path = QByteArray::fromPercentEncoding(content.left(line_end).mid(5)).toStdString(),
                     .has_file = content.startsWith("file"),
                     .text = content.mid(line_end + 1).toStdString(),
                     .store = store.filePath()});
  }
  return found;
}

}  // namespace bennu::designer

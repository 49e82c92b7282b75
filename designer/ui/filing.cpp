#include "designer/ui/filing.hpp"

#include <QDir>
#include <QFileDialog>
#include <QMessageBox>
#include <QSettings>

namespace bennu::designer {
namespace {

constexpr const char* kNewProcess = "bennu: 1\n";
constexpr const char* kFileTypes = "Processes (*.yaml *.yml);;All files (*)";
constexpr qsizetype kMostRecent = 10;
constexpr auto kKeepAfter = 300ms;

void note_recent(const std::string& path) {
  QStringList recent = Filing::recent_files();
  recent.removeAll(qt(path));
  recent.prepend(qt(path));
  QSettings("bennu", "designer").setValue("recent", recent.mid(0, kMostRecent));
}

int ask(QWidget& parent, const QString& question, QMessageBox::StandardButtons answers) {
  QMessageBox box(QMessageBox::NoIcon, "Bennu", question, answers, &parent);
  box.setTextFormat(Qt::PlainText);
  return box.exec();
}

}  // namespace

Filing::Filing(Window& window, Document& document) : window_(window), document_(document) {
  keeping_.setSingleShot(true);
  keeping_.callOnTimeout([this] { keep_unsaved(); });
  changed_ = document.changed.listen([this] {
    if (!document_.modified()) recovery_.clear();
    if (!keeping_.isActive()) keeping_.start(kKeepAfter);
  });
}

QStringList Filing::recent_files() { return QSettings("bennu", "designer").value("recent").toStringList(); }

bool Filing::attempt(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    window_.tell(Tone::kBad, error.what());
    return false;
  }
}

void Filing::load(const TextFile& file, const std::string& path, bool has_file) {
  on_disk_ = has_file ? std::optional(file) : std::nullopt;
  document_.load(file.text, path, file.text);
}

bool Filing::open_new() { return open_text(kNewProcess, ""); }

bool Filing::open_text(const std::string& text, const std::string& path) {
  if (!may_leave()) return false;
  load({.text = text}, path, false);
  return true;
}

bool Filing::open_example(const std::string& name) {
  std::string path;
  return attempt([&] { path = unpack_example(name); }) && open_file(path);
}

bool Filing::open_file(const std::string& path) {
  const std::string absolute = QFileInfo(qt(path)).absoluteFilePath().toStdString();
  return may_leave() && attempt([&] {
           load(read_text(absolute), absolute, !is_example(absolute));
           if (is_example(absolute)) return;
           note_recent(absolute);
           const std::vector<UnsavedWork> left = Recovery::abandoned();
           const auto work = std::ranges::find(left, absolute, &UnsavedWork::path);
           if (work != left.end()) adopt(*work);
         });
}

bool Filing::restore(const UnsavedWork& work) {
  return may_leave() && attempt([&] {
           const bool exists = QFileInfo(qt(work.path)).isFile();
           load(exists ? read_text(work.path) : TextFile{.text = kNewProcess}, work.path, exists && work.has_file);
           adopt(work);
         });
}

// As an edit of what the file holds, so that undo leads back to that.
void Filing::adopt(const UnsavedWork& work) {
  document_.replace_text("restore unsaved work", work.text);
  if (document_.modified()) {
    recovery_.keep(work);
    window_.tell(Tone::kGood, "Unsaved work has been restored. Undo leads back to what was saved.");
  }
  QFile::remove(work.store);
}

void Filing::choose_and_open() {
  const QString folder = recent_files().empty() ? "" : QFileInfo(recent_files().front()).path();
  const QString path = QFileDialog::getOpenFileName(&window_, "Open a process", folder, kFileTypes);
  if (!path.isEmpty()) open_file(path.toStdString());
}

std::optional<TextFile> Filing::changed_on_disk() const {
  if (!on_disk_) return std::nullopt;
  try {
    TextFile now = read_text(document_.path());
    return now.text != on_disk_->text ? std::optional(std::move(now)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void Filing::follow_disk() {
  const std::optional<TextFile> now = document_.modified() ? std::nullopt : changed_on_disk();
  if (!now || !attempt([&] { document_.replace_text("reload", now->text); })) return;
  on_disk_ = now;
  document_.mark_saved(document_.path());
  window_.tell(Tone::kGood, "Another program has changed the file, and it has been read again.");
}

bool Filing::save() {
  if (!on_disk_) return save_as();
  const char* question = "Another program has changed this file since it was opened.\nSave over its changes?";
  if (changed_on_disk() && ask(window_, question, QMessageBox::Save | QMessageBox::Cancel) != QMessageBox::Save)
    return false;
  return write_to(document_.path());
}

bool Filing::save_as() {
  const std::string before = document_.path();
  const QString name = QFileInfo(qt(document_.path_or_untitled())).fileName();
  QFileDialog dialog(&window_, "Save the process", on_disk_ ? qt(before) : QDir::current().filePath(name), kFileTypes);
  dialog.setAcceptMode(QFileDialog::AcceptSave);
  dialog.setDefaultSuffix("yaml");
  if (dialog.exec() != QDialog::Accepted) return false;
  const std::string path = dialog.selectedFiles().front().toStdString();
  if (is_example(path)) {
    window_.tell(Tone::kBad, "That folder is written anew whenever an example is opened. Choose another.");
    return false;
  }
  if (is_example(before)) attempt([&] { copy_companions(before, path); });
  return write_to(path);
}

bool Filing::write_to(const std::string& path) {
  return attempt([&] {
    const TextFile file{.text = document_.text(), .encoding = on_disk_ ? on_disk_->encoding : QStringConverter::Utf8};
    write_text(path, file);
    on_disk_ = file;
    note_recent(path);
    document_.mark_saved(path);
  });
}

bool Filing::may_leave() {
  if (!document_.modified()) return true;
  const QString name = QFileInfo(qt(document_.path_or_untitled())).fileName();
  const int answer =
      ask(window_, "Save the changes to " + name + "?", QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel);
  return answer == QMessageBox::Discard || (answer == QMessageBox::Save && save());
}

void Filing::leave() {
  keeping_.stop();
  recovery_.clear();
}

void Filing::keep_unsaved() {
  if (!document_.modified()) return;
  attempt(
      [&] { recovery_.keep({.path = document_.path(), .has_file = on_disk_.has_value(), .text = document_.text()}); });
}

}  // namespace bennu::designer

#pragma once

#include <QByteArray>
#include <QString>
#include <QStringConverter>
#include <memory>
#include <string>
#include <vector>

class QLockFile;

namespace bennu::designer {

struct TextFile {
  std::string text;  // In UTF-8, or as it is if it has no mark of another encoding.
  QStringConverter::Encoding encoding = QStringConverter::Utf8;
};

// These throw an Error. Reading never waits, as it would for a pipe, and stops at the limit of a process file.
TextFile read_text(const std::string& path);
void write_text(const std::string& path, const TextFile& file);
// The file has its old content or the new, whenever the power fails.
void write_atomically(const std::string& path, const QByteArray& bytes);

struct ExampleFile {
  std::string name;  // "health", "lift/cloud".
  std::string text;
  QString summary;  // Its first comment.
};

// Those that are built in.
std::vector<ExampleFile> examples();
// Writes them all into the user's data folder, with their scenarios and data. Returns this one's path.
std::string unpack_example(const std::string& name);
bool is_example(const std::string& path);
// Beside the copy of an example go its scenario and the data that it names. No file is overwritten.
void copy_companions(const std::string& example, const std::string& copy);

struct UnsavedWork {
  std::string path;       // May be empty.
  bool has_file = false;  // Whether saving goes to that path.
  std::string text;
  QString store;  // The file that it was found in.
};

// Keeps one window's unsaved work on disk. A lock tells others that the window is still there.
class Recovery {
 public:
  Recovery();
  ~Recovery();

  // Throws an Error.
  void keep(const UnsavedWork& work);
  void clear();
  // Of windows that have gone without clearing theirs; the newest first.
  static std::vector<UnsavedWork> abandoned();

 private:
  QString store_;
  std::unique_ptr<QLockFile> lock_;
};

}  // namespace bennu::designer

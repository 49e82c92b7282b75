#pragma once

#include <QTimer>
#include <optional>

#include "designer/model/document.hpp"
#include "designer/ui/files.hpp"
#include "designer/ui/window.hpp"

namespace bennu::designer {

// Opens and saves a window's document, asks what must be asked, and keeps unsaved work safe from a crash.
// What returns a bool says whether it was done. If not, the user has declined or has been told why.
class Filing {
 public:
  Filing(Window& window, Document& document);

  bool open_new();
  // Work on that file which a crash has left behind is restored with it.
  bool open_file(const std::string& path);
  bool open_text(const std::string& text, const std::string& path);
  bool open_example(const std::string& name);
  bool restore(const UnsavedWork& work);
  void choose_and_open();

  bool save();
  bool save_as();
  // Offers to save what is unsaved.
  bool may_leave();
  // The window has closed, with the user's consent.
  void leave();
  // Takes in what another program has written to the file, unless there are unsaved changes.
  void follow_disk();

  static QStringList recent_files();

 private:
  bool attempt(const std::function<void()>& work);
  void load(const TextFile& file, const std::string& path, bool has_file);
  void adopt(const UnsavedWork& work);
  bool write_to(const std::string& path);
  // Nothing if the file is as it was read or written, or cannot be read.
  std::optional<TextFile> changed_on_disk() const;
  void keep_unsaved();

  Window& window_;
  Document& document_;
  std::optional<TextFile> on_disk_;  // Nothing if saving must ask for a name.
  Recovery recovery_;
  QTimer keeping_;
  Listening changed_;
};

}  // namespace bennu::designer

#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "designer/model/signal.hpp"
#include "processes/load.hpp"
#include "processes/yaml.hpp"

namespace bennu::designer {

struct Drawing;

// What checking found in one text.
struct Check {
  LoadedProcess process;                 // With Paths::kHere. Its plan is whole only without errors.
  std::map<std::string, Names> columns;  // By box: those that are known to reach it.
};

// It reads the headers of the files that the process names, so it may be slow.
Check check_text(const std::string& text, const std::string& path, const Registry& registry);

// A process file that is being edited. Its text is the truth, and all else is derived from that. A window has one for
// its whole life, into which it loads one file after another.
class Document {
 public:
  static constexpr std::size_t kMostUndoSteps = 1000;
  static constexpr std::size_t kMostUndoBytes = 64 * kMiB;

  explicit Document(const Registry& registry);

  const Registry& registry() const { return *registry_; }
  const std::string& text() const { return now_.text; }
  // Absolute; empty if it has no file. An example has one, with its scenario and data beside it.
  const std::string& path() const { return path_; }
  // The path to load the text as: without a file, untitled.yaml in the current folder.
  std::string path_or_untitled() const;
  bool modified() const { return saved_ != now_.text; }

  // Null from a change until its check, which runs on another thread, has ended.
  const Check* check() const { return check_is_current_ ? &check_ : nullptr; }
  // The last one that has ended, perhaps of an earlier text.
  const Check& last_check() const { return check_; }

  // While the text is not YAML, these two are those of the last text that was, and `syntax_error` says why.
  const Yaml& tree() const { return tree_; }
  const Drawing& drawing() const { return *drawing_; }
  const std::optional<Problem>& syntax_error() const { return syntax_error_; }

  Signal<> opened;   // Another file has taken its place. `changed` follows.
  Signal<> changed;  // Its text, its path or whether it is modified.
  Signal<> checked;

  // Forgets the history. `saved` is what the file holds, if there is one.
  void load(std::string text, std::string path, std::optional<std::string> saved);
  void mark_saved(std::string path);
  // For the text and path as they are now.
  void set_check(Check check);

  // One step of the history, named as in "Undo <what>". Edits in a row with the same `run` are one step, as the keys of
  // a typed word are: each replaces the one before, so a value that is emptied on the way keeps its place and comment.
  // Throws an Error, and changes nothing, if `change` does or the text cannot be edited.
  void edit(const std::string& what, const std::function<void(Yaml&)>& change, const std::string& run = "");
  void replace_text(const std::string& what, std::string text, const std::string& run = "");
  void end_run() { run_.clear(); }

  // Empty if there is no such step.
  std::string undo_name() const { return past_.empty() ? "" : now_.what; }
  std::string redo_name() const { return future_.empty() ? "" : future_.back().what; }
  void undo();
  void redo();

 private:
  struct Version {
    std::string text;
    std::string what;  // The edit that led to it.
  };

  void record(const std::string& what, std::string text, const std::string& run);
  void derive(std::optional<Yaml> parsed = std::nullopt);

  const Registry* registry_;
  std::string path_;
  std::optional<std::string> saved_;
  Version now_;
  std::deque<Version> past_;
  std::vector<Version> future_;
  std::string run_;
  Yaml tree_before_run_;

  Yaml tree_;
  std::shared_ptr<const Drawing> drawing_;
  std::optional<Problem> syntax_error_;
  Check check_;
  bool check_is_current_ = false;
};

}  // namespace bennu::designer

#include "cli/prompt.hpp"

#include <histedit.h>

#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <filesystem>

namespace bennu::cli {
namespace {

constexpr int kRemembered = 1000;

// Empty if the user has no home.
std::filesystem::path state_folder() {
  if (const char* given = std::getenv("XDG_STATE_HOME"); given != nullptr && *given == '/') return given;
  const char* home = std::getenv("HOME");
  return home != nullptr ? std::filesystem::path(home) / ".local/state" : "";
}

}  // namespace

struct Prompt::Editor {
  std::unique_ptr<History, decltype(&history_end)> entries{history_init(), history_end};
  std::unique_ptr<EditLine, decltype(&el_end)> line{el_init("bennu", stdin, stderr, stderr), el_end};
  HistEvent event{};
  std::string file;
  std::string label;

  static char* label_of(EditLine* line) {
    void* editor = nullptr;
    el_get(line, EL_CLIENTDATA, &editor);
    return static_cast<Editor*>(editor)->label.data();
  }
};

Prompt::Prompt(const std::string& history_name) {
  std::setlocale(LC_CTYPE, "");
  editor_ = std::make_unique<Editor>();
  history(editor_->entries.get(), &editor_->event, H_SETSIZE, kRemembered);
  history(editor_->entries.get(), &editor_->event, H_SETUNIQUE, 1);
  if (const std::filesystem::path folder = state_folder(); !folder.empty()) {
    std::error_code unwritable;  // Then the history lasts only as long as the program.
    std::filesystem::create_directories(folder / "bennu", unwritable);
    editor_->file = (folder / "bennu" / history_name).string();
    history(editor_->entries.get(), &editor_->event, H_LOAD, editor_->file.c_str());
  }
  EditLine* line = editor_->line.get();
  el_set(line, EL_CLIENTDATA, editor_.get());
  el_set(line, EL_EDITOR, "emacs");
  el_set(line, EL_PROMPT, Editor::label_of);
  el_set(line, EL_HIST, history, editor_->entries.get());
  el_set(line, EL_SIGNAL, 1);
}

Prompt::~Prompt() = default;

std::optional<Prompt::Line> Prompt::read(std::string label) {
  editor_->label = std::move(label);
  // Without SA_RESTART, so that Ctrl-C ends the read and not the program.
  struct sigaction interrupt{};
  struct sigaction before{};
  interrupt.sa_handler = [](int /*signal*/) {};
  sigaction(SIGINT, &interrupt, &before);
  int length = 0;
  const char* text = el_gets(editor_->line.get(), &length);
  const bool is_cancelled = length < 0 && errno == EINTR;
  sigaction(SIGINT, &before, nullptr);
  if (text == nullptr && !is_cancelled) return std::nullopt;
  return Line{text != nullptr ? text : "", is_cancelled};
}

void Prompt::remember(const std::string& entry) {
  history(editor_->entries.get(), &editor_->event, H_ENTER, entry.c_str());
  if (!editor_->file.empty()) history(editor_->entries.get(), &editor_->event, H_SAVE, editor_->file.c_str());
}

}  // namespace bennu::cli

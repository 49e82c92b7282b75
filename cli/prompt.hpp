#pragma once

#include <memory>
#include <optional>
#include <string>

namespace bennu::cli {

// Reads lines from a terminal, with editing and a history that outlasts the program.
class Prompt {
 public:
  explicit Prompt(const std::string& history_name);
  Prompt(const Prompt&) = delete;
  Prompt& operator=(const Prompt&) = delete;
  ~Prompt();

  struct Line {
    std::string text;
    bool is_cancelled = false;  // By Ctrl-C.
  };

  // Nothing at Ctrl-D.
  std::optional<Line> read(std::string label);
  void remember(const std::string& entry);

 private:
  struct Editor;
  std::unique_ptr<Editor> editor_;
};

}  // namespace bennu::cli

#pragma once

#include <QListWidget>
#include <QPlainTextEdit>
#include <vector>

#include "base/error.hpp"
#include "designer/model/signal.hpp"

namespace bennu::designer {

class Document;

// The errors and warnings of the last check.
class ProblemList final : public QListWidget {
 public:
  explicit ProblemList(Document& document);

  Signal<const Problem&> chosen;

 private:
  void fill();

  Document& document_;
  std::vector<Problem> problems_;
  std::vector<Listening> listening_;
};

// The file itself, which may be edited here too.
class TextView final : public QPlainTextEdit {
 public:
  explicit TextView(Document& document);

  void show_line(std::uint32_t line);

  Signal<const std::string&> refused;

 protected:
  bool event(QEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  void follow_document();
  void write_document();
  void mark_lines();
  void paint_line_numbers();

  Document& document_;
  QStringList lines_;  // As the document has them.
  bool busy_ = false;  // One of the two is being made like the other.
  std::vector<Listening> listening_;
};

}  // namespace bennu::designer

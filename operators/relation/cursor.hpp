#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "operators/expr/syntax.hpp"

namespace bennu::relation {

// Reads the words of CQL, which lie between its expressions. It always stands at the start of one, or at the end.
// Keywords are given in capitals, and match in any letter case. What fails throws an expr::PlacedError.
class Cursor {
 public:
  explicit Cursor(std::string_view text, std::size_t position = 0) : text_(text) { move_to(position); }

  std::string_view text() const { return text_; }
  std::size_t position() const { return position_; }
  bool at_end() const { return position_ == text_.size(); }
  // The letters, digits and underscores that come next.
  std::string_view word() const;
  // From `first` up to here, without the blanks at its end.
  std::string_view since(std::size_t first) const;

  // Each is for a keyword or a sign.
  bool at(std::string_view wanted) const;
  bool take(std::string_view wanted);
  void need(std::string_view wanted);

  bool at_name() const;
  bool at_number() const;
  // A word, or any text in double quotes.
  std::string name(std::string_view what);
  // Words with hyphens between them.
  std::string hyphenated_name(std::string_view what);
  std::string quoted_text(std::string_view what);
  double number(std::string_view what);
  std::int64_t integer(std::string_view what, std::int64_t least, std::int64_t most);
  // 30 SECONDS, 1.5 hours, 5m or INTERVAL '5' MINUTE.
  Duration duration();
  // The length of the unit of time that comes next, if one does.
  std::optional<Duration> take_unit();
  expr::Syntax expression();

  [[noreturn]] void expected(std::string_view what, std::string fix = "") const;

 private:
  void move_to(std::size_t position);
  std::string between(char quote);

  std::string_view text_;
  std::size_t position_ = 0;
};

// Exact, and as a process file takes it: 90s, 5m.
std::string duration_text(Duration duration);
// In double quotes, unless an expression would read it as a column's name without them and it is no keyword of CQL.
std::string name_text(std::string_view name);
// In single quotes.
std::string literal_text(std::string_view text);
// Whether a word starts or joins the clauses of a query, and so is no name.
bool is_clause_word(std::string_view word);

}  // namespace bennu::relation

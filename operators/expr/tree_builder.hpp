#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "operators/expr/syntax.hpp"

namespace bennu::expr {

// Makes a syntax tree of the words that the grammar recognises. Each `word` is a part of the text. A call is opened at
// its word and closed after its last argument. Throws UsageErrors.
class TreeBuilder {
 public:
  explicit TreeBuilder(std::string_view text) : text_(text) {}

  void number(std::string_view word);
  void text(std::string_view word);
  void constant(std::string_view word);  // null, true or false.
  void column(std::string_view word);
  void quoted_column(std::string_view word);
  void member(std::string_view word);  // After a dot: it lengthens the name of the column before it.
  void star(std::string_view word);
  // Each changes the text literal before it.
  void as_timestamp(std::string_view word);
  void as_interval(std::string_view unit);

  void open(std::string_view word);
  void open_infix(std::string_view word);  // Its first argument is the expression before it.
  // Each changes the name of the open call.
  void name_cast(std::string_view type);
  void name_part(std::string_view part);
  void name_simple_case(std::string_view word);
  void name_distinct(std::string_view word);
  void name_is(std::string_view what);
  void no_else(std::string_view word);
  void close(std::string_view word);

  [[noreturn]] void expected(std::string_view what, std::string_view word) const;
  Syntax finish() { return std::move(done_.back()); }

 private:
  struct OpenCall {
    std::string name;
    std::size_t position = 0;
    std::size_t first_argument = 0;  // In done_.
    std::size_t nesting = 0;
  };

  std::size_t position(std::string_view word) const { return static_cast<std::size_t>(word.data() - text_.data()); }
  std::size_t nesting() const { return open_.empty() ? 0 : open_.back().nesting; }
  void literal(std::string_view word, Value value);

  std::string_view text_;
  std::vector<Syntax> done_;
  std::vector<OpenCall> open_;
};

}  // namespace bennu::expr

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "processes/cql/statement.hpp"

// What is done with a script's text before and after it is parsed.
namespace bennu::cql {
namespace {

struct Blanked {
  std::string text;
  bool ends_inside = false;  // A quote or a comment.
};

Blanked blanked(std::string_view script) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr std::string_view kFixedSpace = "\u00a0";
  Blanked out{std::string(script.substr(script.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0))};
  std::string& text = out.text;
  bool in_position = false;  // There, quotes stand for minutes and seconds.
  for (std::size_t at = 0; at < text.size() && !out.ends_inside;) {
    const std::string_view rest = std::string_view(text).substr(at);
    std::size_t blanks = 0;
    if (rest.starts_with("--")) {
      blanks = std::min(rest.size(), rest.find_first_of("\r\n"));
    } else if (rest.starts_with("/*")) {
      out.ends_inside = rest.find("*/", 2) == std::string_view::npos;
      blanks = out.ends_inside ? 0 : rest.find("*/", 2) + 2;
    } else if (rest.starts_with(kFixedSpace)) {
      blanks = kFixedSpace.size();
    } else if (!in_position && (rest.front() == '\'' || rest.front() == '"')) {
      at = text.find(rest.front(), at + 1);
      out.ends_inside = at == std::string::npos;
    } else {
      in_position = rest.starts_with("°") || rest.starts_with("º") || (in_position && rest.front() != ']');
    }
    if (blanks == 0) ++at;
    for (; blanks > 0; --blanks, ++at) text[at] = text[at] == '\n' ? '\n' : ' ';
  }
  return out;
}

}  // namespace

std::string without_comments(std::string_view script) {
  if (script.size() > kMostScriptBytes) {
    throw UsageError(fmt::format("the statements are longer than {}", format_size(kMostScriptBytes)));
  }
  if (script.find('\0') != std::string_view::npos) throw UsageError("the statements are not in UTF-8", "Save them so.");
  return blanked(script).text;
}

bool is_complete(std::string_view typed) {
  const Blanked plain = blanked(typed);
  return !plain.ends_inside && (trim(plain.text).empty() || trim(plain.text).ends_with(';'));
}

Problem problem_in(std::string_view script, const std::string& file, const expr::PlacedError& error) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const std::string_view whole = script.substr(0, script.find_last_not_of(kBlanks) + 1);
  const std::size_t position = std::min(error.position(), whole.size());
  const std::string_view before = whole.substr(0, position);
  const std::size_t start = before.rfind('\n') + 1;
  const std::string_view line = whole.substr(start, whole.find_first_of("\r\n", position) - start);
  Problem problem{.cause = error.cause() + ", " + expr::place_in(line, position - start), .fix = error.problem().fix};
  if (!file.empty() || line.size() < whole.size()) {
    problem.file = file.empty() ? "query" : file;
    problem.line = static_cast<std::uint32_t>(1 + std::ranges::count(before, '\n'));
  }
  return problem;
}

}  // namespace bennu::cql

#include "operators/relation/cursor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "operators/expr/embedded.hpp"

namespace bennu::relation {
namespace {

constexpr Duration kLongest = std::chrono::days(36'500);

struct Unit {
  std::string_view sign;
  std::string_view word;
  Duration length;
};

constexpr auto kUnits = std::to_array<Unit>({{"d", "day", 24h},
                                             {"h", "hour", 1h},
                                             {"m", "minute", 1min},
                                             {"s", "second", 1s},
                                             {"ms", "millisecond", 1ms},
                                             {"us", "microsecond", 1us},
                                             {"min", "minute", 1min},
                                             {"sec", "second", 1s},
                                             {"w", "week", 168h}});

constexpr auto kClauseWords =
    std::to_array<std::string_view>({"select", "from", "where", "group", "having", "union", "join", "on", "order",
                                     "limit", "inner", "cross", "using", "except", "intersect"});
constexpr auto kExpressionWords = std::to_array<std::string_view>(
    {"and",  "or",  "not", "is",       "in",   "like", "ilike", "between", "when", "then",
     "else", "end", "as",  "distinct", "case", "null", "true",  "false",   "all",  "escape"});

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_letter(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         static_cast<unsigned char>(c) > 0x7f;
}

std::string enclosed(std::string_view text, char quote) {
  std::string out(1, quote);
  for (const char c : text) out.append(c == quote ? 2 : 1, c);
  return out + quote;
}

}  // namespace

void Cursor::move_to(std::size_t position) {
  position_ = std::min(text_.size(), text_.find_first_not_of(" \t\r\n\v\f", position));
}

std::string_view Cursor::word() const {
  const std::string_view rest = text_.substr(position_);
  return {rest.begin(), std::ranges::find_if_not(rest, is_letter)};
}

std::string_view Cursor::since(std::size_t first) const { return trim(text_.substr(first, position_ - first)); }

bool Cursor::at(std::string_view wanted) const {
  if (!is_letter(wanted.front()) || static_cast<unsigned char>(wanted.front()) > 0x7f) {
    return text_.substr(position_).starts_with(wanted);
  }
  const std::string_view next = word();
  return next.size() == wanted.size() && lower_case(next) == lower_case(wanted);
}

bool Cursor::take(std::string_view wanted) {
  if (!at(wanted)) return false;
  move_to(position_ + wanted.size());
  return true;
}

void Cursor::need(std::string_view wanted) {
  if (!take(wanted)) expected(is_letter(wanted.front()) ? std::string(wanted) : in_quotes(wanted));
}

bool Cursor::at_name() const {
  const std::string_view next = word();
  return at("\"") || (!next.empty() && !is_digit(next.front()) && !is_clause_word(next));
}

bool Cursor::at_number() const {
  const std::size_t digit = text_.find_first_not_of("-.", position_);
  return digit < text_.size() && digit <= position_ + 2 && is_digit(text_[digit]);
}

std::string Cursor::between(char quote) {
  std::string plain;
  for (std::size_t next = position_ + 1; next < text_.size(); ++next) {
    const bool is_quote = text_[next] == quote;
    if (is_quote) ++next;
    if (is_quote && (next == text_.size() || text_[next] != quote)) {
      move_to(next);
      return plain;
    }
    plain += text_[next];
  }
  expr::fail_at(text_, position_, "the quote is not closed");
}

std::string Cursor::name(std::string_view what) {
  if (!at_name() || (at("\"\"") && !at("\"\"\""))) expected(what);
  if (at("\"")) return between('"');
  std::string plain(word());
  move_to(position_ + plain.size());
  return plain;
}

std::string Cursor::hyphenated_name(std::string_view what) {
  if (word().empty()) expected(what);
  const std::size_t first = position_;
  std::size_t end = first;
  while (end < text_.size() && (is_letter(text_[end]) || text_[end] == '-')) ++end;
  move_to(end);
  return std::string(text_.substr(first, end - first));
}

std::string Cursor::quoted_text(std::string_view what) {
  if (!at("'")) expected(what, "A text goes in single quotes.");
  return between('\'');
}

double Cursor::number(std::string_view what) {
  double value = 0;
  const auto [end, error] = std::from_chars(text_.data() + position_, text_.data() + text_.size(), value);
  if (!at_number() || error != std::errc()) expected(what);
  move_to(static_cast<std::size_t>(end - text_.data()));
  return value;
}

std::int64_t Cursor::integer(std::string_view what, std::int64_t least, std::int64_t most) {
  const std::size_t first = position_;
  const double value = number(what);
  if (value != std::floor(value) || value < static_cast<double>(least) || value > static_cast<double>(most)) {
    expr::fail_at(text_, first, fmt::format("{} must be a whole number from {} to {}", what, least, most));
  }
  return static_cast<std::int64_t>(value);
}

std::optional<Duration> Cursor::take_unit() {
  for (const Unit& unit : kUnits) {
    if (take(unit.sign) || take(unit.word) || take(std::string(unit.word) + 's')) return unit.length;
  }
  return std::nullopt;
}

Duration Cursor::duration() {
  const std::size_t first = position_;
  double microseconds = 0;
  if (at("INTERVAL")) {
    const expr::Syntax interval = expression();
    if (const auto* seconds = std::get_if<double>(&interval.value)) microseconds = *seconds * 1e6;
  } else {
    const double count = number("a length of time");
    const std::optional<Duration> unit = take_unit();
    if (!unit) expected("a unit of time", "Write it as in 30 SECONDS, 5 MINUTES, 1 HOUR or 2 DAYS.");
    microseconds = count * static_cast<double>(unit->count());
  }
  if (microseconds < 0.5 || microseconds > static_cast<double>(kLongest.count())) {
    expr::fail_at(text_, first, "a length of time must be from a microsecond to 36,500 days");
  }
  return Duration(std::llround(microseconds));
}

expr::Syntax Cursor::expression() { return expr::parse_embedded(text_, position_); }

void Cursor::expected(std::string_view what, std::string fix) const {
  const std::string_view found = word().empty() ? text_.substr(position_, 1) : word();
  expr::fail_at(text_, position_,
                fmt::format("expected {} but found {}", what, found.empty() ? "the end" : in_quotes(found)),
                std::move(fix));
}

std::string duration_text(Duration duration) {
  const auto unit = std::ranges::find_if(kUnits, [&](const Unit& one) { return duration % one.length == 0us; });
  return duration == 0us ? "0s" : fmt::format("{}{}", duration / unit->length, unit->sign);
}

std::string name_text(std::string_view name) {
  const bool is_plain = !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, is_letter) &&
                        !is_clause_word(name) && !contains(kExpressionWords, lower_case(name));
  return is_plain ? std::string(name) : enclosed(name, '"');
}

std::string literal_text(std::string_view text) { return enclosed(text, '\''); }

bool is_clause_word(std::string_view word) { return contains(kClauseWords, lower_case(word)); }

}  // namespace bennu::relation

#include "operators/io/cells.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "operators/io/text.hpp"

namespace bennu {
namespace {

using Kind = Number::Kind;

// Most numbers in files have at most 15 digits and no exponent. These need one pass and one division, which rounds
// correctly as both of its operands are exact. Any other gives kNone.
Number read_short(std::string_view text, char mark) {
  static constexpr std::array kPowers = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13};
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  if (text.empty() || text.size() > kPowers.size() + 1) return {};
  std::int64_t digits = 0;
  std::size_t decimals = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (is_digit(text[i])) {
      digits = (digits * 10) + (text[i] - '0');
    } else if (text[i] == mark && decimals == 0 && i > 0 && i + 1 < text.size()) {
      decimals = text.size() - 1 - i;
    } else {
      return {};
    }
  }
  if (decimals > 0)
    return {Kind::kDouble, 0, static_cast<double>(digits) / (negative ? -kPowers[decimals] : kPowers[decimals])};
  if (negative) digits = -digits;
  return {text.size() > 1 && text.front() == '0' ? Kind::kPadded : Kind::kInt, digits, static_cast<double>(digits)};
}

Number read_plain(std::string_view text) {
  Number number;
  const auto whole = std::from_chars(text.begin(), text.end(), number.whole);
  if (whole.ptr == text.end() && whole.ec == std::errc()) {
    const std::string_view digits = text.substr(text.front() == '-' ? 1 : 0);
    number.kind = digits.size() > 1 && digits.front() == '0' ? Kind::kPadded : Kind::kInt;
    number.real = static_cast<double>(number.whole);
    return number;
  }
  number.kind = whole.ptr == text.end() ? Kind::kHuge : Kind::kDouble;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number.real);
  return end == text.end() && error == std::errc() && !std::isnan(number.real) ? number : Number();
}

bool take(std::string_view& text, std::string_view start) {
  if (start.empty() || !text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::find_if_not(text.begin(), text.end(), is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

// Respells the number as from_chars wants it.
Number read_spelled(std::string_view text, std::string_view mark, std::string_view thousands) {
  std::array<char, 64> plain{};
  if (text.size() > plain.size()) return {};
  char* end = plain.data();
  const auto put = [&](std::string_view part) { end = std::copy(part.begin(), part.end(), end); };

  const bool plus = take(text, "+");
  if (!plus && (take(text, "-") || take(text, "\u2212"))) put("-");
  const std::string_view first = take_digits(text);
  put(first);
  const bool may_group = !first.empty() && first.size() <= 3 && first.front() != '0';
  while (may_group && (take(text, thousands) || take(text, "\u00A0") || take(text, "\u202F") || take(text, "'"))) {
    const std::string_view group = take_digits(text);
    if (group.size() != 3) return {};
    put(group);
  }
  if (take(text, mark)) {
    put(".");
  } else if (text.starts_with('.') || text.starts_with('-')) {
    return {};
  }
  put(text);
  Number number = read_plain({plain.data(), end});
  if (plus && number.kind == Kind::kInt && first.size() >= 8) number.kind = Kind::kPadded;
  return number;
}

Number read_either(std::string_view text) {
  const Number point = read_spelled(text, ".", ",");
  const Number comma = read_spelled(text, ",", ".");
  if (point.valid() && comma.valid() && point.real != comma.real) return {.kind = Kind::kAmbiguous};
  return point.valid() ? point : comma;
}

[[gnu::noinline]] Number read_any(std::string_view text, Decimal decimal) {
  if (decimal == Decimal::kComma) return read_spelled(text, ",", ".");
  if (decimal == Decimal::kEither) return read_either(text);
  const Number plain = read_plain(text);
  return plain.valid() ? plain : read_spelled(text, ".", decimal == Decimal::kPoint ? "," : "");
}

}  // namespace

bool Number::fits_double() const {
  constexpr std::int64_t kExact = std::int64_t{1} << 53U;
  return kind == Kind::kDouble || (kind == Kind::kInt && whole >= -kExact && whole <= kExact);
}

Number read_number(std::string_view text, Decimal decimal) {
  // It is made where the caller wants it: a copy would have to wait for the division.
  Number number = read_short(text, decimal == Decimal::kComma ? ',' : '.');
  if (!number.valid() || (decimal == Decimal::kEither && number.kind == Kind::kDouble))
    number = read_any(text, decimal);
  return number;
}

std::optional<bool> read_bool(std::string_view text) {
  if (same_ignoring_case(text, "true")) return true;
  if (same_ignoring_case(text, "false")) return false;
  return std::nullopt;
}

bool read_vector(std::string_view text, std::vector<double>& items) {
  items.clear();
  if (!take(text, "[") || !text.ends_with(']')) return false;
  if (trim(text) == "]") return true;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(','), text.size() - 1);
    const Number item = read_plain(trim(text.substr(0, end)));
    if (!item.fits_double()) return false;
    items.push_back(item.real);
    text.remove_prefix(end + 1);
  }
  return true;
}

bool stands_for_missing(std::string_view text) {
  constexpr std::array<std::string_view, 10> kSpellings = {"",    "-",    "na",   "n/a",  "#n/a",
                                                           "nan", "-nan", "null", "none", "\\N"};
  return std::any_of(kSpellings.begin(), kSpellings.end(),
                     [&](std::string_view spelling) { return same_ignoring_case(text, spelling); });
}

}  // namespace bennu

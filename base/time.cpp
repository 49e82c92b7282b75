#include "base/time.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <span>

#include "base/text.hpp"

namespace bennu {
namespace {

using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;

struct Division {
  std::int64_t quotient;
  std::int64_t remainder;  // Never negative.
};

Division divide_down(std::int64_t value, std::int64_t by) {
  const std::int64_t remainder = value % by;
  return remainder < 0 ? Division{(value / by) - 1, remainder + by} : Division{value / by, remainder};
}

void put_digits(std::span<char> place, std::int64_t value) {
  for (std::size_t i = place.size(); i > 0; --i, value /= 10) place[i - 1] = static_cast<char>('0' + (value % 10));
}

// Takes pieces off the front of a text. After one that was not there, `failed` stays true.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool failed() const { return failed_; }
  bool at_end() const { return rest_.empty(); }
  bool at_digit() const { return !rest_.empty() && rest_.front() >= '0' && rest_.front() <= '9'; }
  void require(bool holds) { failed_ = failed_ || !holds; }

  bool take(char wanted) {
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  // In either case. The word is in lower case.
  bool take_word(std::string_view word) {
    if (rest_.size() < word.size()) return false;
    for (std::size_t i = 0; i < word.size(); ++i) {
      if (rest_[i] != word[i] && rest_[i] != word[i] - 'a' + 'A') return false;
    }
    rest_.remove_prefix(word.size());
    return true;
  }

  void skip_spaces() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  }

  int number(int fewest_digits, int most_digits) {
    int value = 0;
    int digits = 0;
    for (; digits < most_digits && at_digit(); ++digits) {
      value = (value * 10) + (rest_.front() - '0');
      rest_.remove_prefix(1);
    }
    require(digits >= fewest_digits);
    return value;
  }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

// Only with the year first: 03/04/2024 could be either of two days.
std::chrono::sys_days scan_date(Scanner& in) {
  const int year = in.number(4, 4);
  int month = 0;
  int day = 0;
  if (in.at_digit()) {
    month = in.number(2, 2);
    day = in.number(2, 2);
    in.require(!in.at_end());  // Eight digits alone are a number.
  } else {
    char separator = '-';
    if (!in.take(separator)) separator = in.take('/') ? '/' : '.';
    if (separator == '.') in.require(in.take('.'));
    month = in.number(1, 2);
    in.require(in.take(separator));
    day = in.number(1, 2);
  }
  const auto date = std::chrono::year(year) / month / day;
  in.require(date.ok());
  return in.failed() ? std::chrono::sys_days() : std::chrono::sys_days(date);
}

// Digits beyond the microsecond are dropped.
Duration scan_fraction(Scanner& in) {
  if (!in.take('.') && !in.take(',')) return {};
  in.require(in.at_digit());
  Duration fraction{};
  for (int unit = 100'000; in.at_digit(); unit /= 10) fraction += Duration(in.number(1, 1) * unit);
  return fraction;
}

Duration scan_time_of_day(Scanner& in) {
  int hour = in.number(1, 2);
  const bool colons = in.take(':');
  const int minute = in.number(2, 2);
  Duration within_minute{};
  if (colons ? in.take(':') : in.at_digit()) {
    within_minute = seconds(in.number(2, 2));
    within_minute += scan_fraction(in);
  }
  in.skip_spaces();
  const bool afternoon = in.take_word("pm");
  if (afternoon || in.take_word("am")) {
    in.require(hour >= 1 && hour <= 12);
    hour = (hour % 12) + (afternoon ? 12 : 0);
  }
  const Duration time = hours(hour) + minutes(minute) + within_minute;
  in.require(minute < 60 && within_minute < 61s && (hour < 24 || time == 24h));  // A leap second, and 24:00.
  return time;
}

Duration scan_offset(Scanner& in) {
  in.skip_spaces();
  if (in.take_word("z")) return {};
  if (!in.take_word("utc")) in.take_word("gmt");
  const bool behind = in.take('-');
  if (!behind && !in.take('+')) return {};
  const int hour = in.number(1, 2);
  const int minute = in.take(':') || in.at_digit() ? in.number(2, 2) : 0;
  in.require(hour < 24 && minute < 60);
  return (hours(hour) + minutes(minute)) * (behind ? -1 : 1);
}

}  // namespace

void append_timestamp(std::string& out, Timestamp time) {
  const auto [days, of_day] = divide_down(time.time_since_epoch().count(), Duration(24h).count());
  // The calendar repeats every 400 years, and std::chrono::year is narrower than a Timestamp.
  const auto [era, day_of_era] = divide_down(days, 146'097);
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(day_of_era))};
  const std::int64_t year = static_cast<int>(date.year()) + (era * 400);
  const std::int64_t second = of_day / 1'000'000;
  const std::int64_t fraction = of_day % 1'000'000;

  auto text = std::to_array("0000-00-00T00:00:00.000000Z");
  const std::span<char> places(text);
  std::size_t first = 0;
  if (year >= 0 && year <= 9999) {
    put_digits(places.first(4), year);
  } else {
    out += fmt::format("{:+07}", year);
    first = 4;
  }
  put_digits(places.subspan(5, 2), static_cast<unsigned>(date.month()));
  put_digits(places.subspan(8, 2), static_cast<unsigned>(date.day()));
  put_digits(places.subspan(11, 2), second / 3600);
  put_digits(places.subspan(14, 2), second / 60 % 60);
  put_digits(places.subspan(17, 2), second % 60);
  put_digits(places.subspan(20, 6), fraction);
  std::size_t zone = 26;
  if (fraction % 1000 == 0) zone = fraction == 0 ? 19 : 23;
  places[zone] = 'Z';
  out.append(&places[first], zone + 1 - first);
}

std::string format_timestamp(Timestamp time) {
  std::string text;
  append_timestamp(text, time);
  return text;
}

// Flattened, the scanner stays in registers.
[[gnu::flatten]] std::optional<Timestamp> parse_timestamp(std::string_view text) {
  Scanner in(trim(text));
  Timestamp time = scan_date(in);
  if (in.failed()) return std::nullopt;
  if (!in.at_end()) {
    in.require(in.take_word("t") || in.take(' '));
    in.skip_spaces();
    time += scan_time_of_day(in);
    time -= scan_offset(in);
  }
  if (in.failed() || !in.at_end()) return std::nullopt;
  return time;
}

}  // namespace bennu

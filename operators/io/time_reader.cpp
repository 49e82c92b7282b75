// g++ 12 takes a variable in date::from_stream for uninitialised, and reports it although the header is a system one.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include "operators/io/time_reader.hpp"

#include <date/tz.h>
#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <span>
#include <sstream>
#include <stdexcept>

#include "base/error.hpp"
#include "operators/io/cells.hpp"
#include "operators/io/text.hpp"

namespace bennu {
namespace {

using std::chrono::sys_days;
using std::chrono::year;

constexpr std::size_t kLongestTime = 80;
constexpr std::array kUnixUnits = {1e6, 1e3, 1.0, 1e-3};  // s, ms, us and ns, in microseconds.
constexpr std::array kOrders = {DateOrder::kDmy, DateOrder::kMdy, DateOrder::kYmd};
// For strptime, in the order of kOrders.
constexpr std::array<std::array<const char*, 3>, 3> kDatesInDigits = {
    {{"%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"}, {"%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y"}, {"%y/%m/%d", "%y.%m.%d", "%y-%m-%d"}}};
constexpr std::array kDatesInWords = {"%d %b %Y", "%d-%b-%Y",     "%d/%b/%Y",     "%b %d, %Y",
                                      "%b %d %Y", "%a, %d %b %Y", "%a, %b %d, %Y"};

// Between 1980 and 2100, the size of a Unix time tells its unit.
std::optional<double> unit_by_size(double count) {
  for (const double unit : kUnixUnits) {
    if (count * unit >= 315'532'800e6 && count * unit < 4'102'444'800e6) return unit;
  }
  return std::nullopt;
}

// 20240301, 202403011200 or 20240301120000, spelled as ISO 8601 has it. Empty for anything else.
std::string with_time_mark(std::string_view digits) {
  if (!digits.starts_with("19") && !digits.starts_with("20")) return "";
  if (digits.size() != 8 && digits.size() != 12 && digits.size() != 14) return "";
  return fmt::format("{}T{}", digits.substr(0, 8), digits.size() == 8 ? "0000" : digits.substr(8));
}

// The text with its date respelled as ISO 8601. Empty if no pattern fits.
std::string with_iso_date(const std::string& text, std::span<const char* const> patterns) {
  for (const char* pattern : patterns) {
    std::tm date{};
    const char* end = ::strptime(text.c_str(), pattern, &date);
    if (end == nullptr) continue;
    std::string_view rest(end, text.data() + text.size());
    int full_year = date.tm_year + 1900;
    if (full_year < 100 && is_digit(*(end - 2))) full_year += full_year < 69 ? 2000 : 1900;
    if (full_year < 1000) continue;
    if (rest.starts_with(',') || rest.starts_with(':')) rest.remove_prefix(1);
    const bool spaced = rest.empty() || rest.data() == end;
    return fmt::format(FMT_COMPILE("{}-{:02}-{:02}{}{}"), full_year, date.tm_mon + 1, date.tm_mday, spaced ? "" : " ",
                       rest);
  }
  return "";
}

}  // namespace

TimeReader::TimeReader(const std::string& format, const std::string& zone) {
  const std::vector<std::string> names = {"dmy", "mdy", "ymd", "unix_s", "unix_ms", "unix_us", "unix_ns", "excel"};
  const auto index =
      static_cast<std::size_t>(std::find(names.begin(), names.end(), lower_case(format)) - names.begin());
  if (index < kOrders.size()) {
    order_ = kOrders.at(index);
  } else if (index < kOrders.size() + kUnixUnits.size()) {
    unit_ = {kUnixUnits.at(index - kOrders.size()), false};
  } else if (index < names.size()) {
    unit_ = {86'400e6, true};
  } else if (format.find('%') != std::string::npos) {
    pattern_ = format;
  } else if (!format.empty()) {
    throw UsageError({.key = "time_format",
                      .cause = in_quotes(format) + " is neither a format's name nor a pattern like \"%d.%m.%Y %H:%M\"",
                      .fix = suggest(format, names)});
  }

  if (const auto midnight = parse_timestamp("1970-01-01T00:00:00 " + zone)) {
    offset_ = -midnight->time_since_epoch();
    return;
  }
  try {
    zone_ = date::locate_zone(zone);
  } catch (const std::runtime_error&) {
    throw UsageError({.key = "zone",
                      .cause = "there is no time zone " + in_quotes(zone),
                      .fix = "Give a name like Europe/Zurich, or an offset like +01:00."});
  }
}

std::optional<Timestamp> TimeReader::read(std::string_view text, Timestamp near) const {
  const std::optional<Reading> reading = read_spelling(text);
  if (!reading) return std::nullopt;
  if (!reading->local) return reading->time;
  if (zone_ == nullptr) return reading->time - offset_;

  const date::local_info rules = zone_->get_info(date::local_time<Duration>(reading->time.time_since_epoch()));
  if (rules.result == date::local_info::nonexistent) return std::nullopt;
  const Timestamp first = reading->time - rules.first.offset;
  if (rules.result == date::local_info::unique) return first;
  const Timestamp second = reading->time - rules.second.offset;
  return near - first < second - near ? first : second;
}

Timestamp TimeReader::read_or(Timestamp otherwise, std::string_view text, Timestamp near) const {
  if (pattern_.empty() && is_utc() && text.size() <= kLongestTime) {
    if (const std::optional<Timestamp> time = parse_timestamp(text)) return *time;
  }
  return read(text, near).value_or(otherwise);
}

std::string TimeReader::complaint(std::string_view text) const {
  const std::string value = in_quotes(text);
  if (text.empty()) return "the row has no time";
  if (read_spelling(text)) return value + " is a time that the clocks of this zone skip. Check `zone`.";
  if (!has_format() && read_number(text, Decimal::kPoint).valid()) {
    return value + " is a time of unknown unit. Set `time_format` to unix_s, unix_ms, unix_us, unix_ns or excel.";
  }
  if (!has_format() && looks_like_time(text)) {
    return value + " could be more than one date. Set `time_format` to dmy, mdy or ymd.";
  }
  return value +
         " is not a time. If it is meant as one, set `time_format`, or name both columns as in `time: [date, time]`.";
}

std::optional<TimeReader::Reading> TimeReader::read_spelling(std::string_view text) const {
  if (text.empty() || text.size() > kLongestTime) return std::nullopt;
  std::optional<Reading> reading = pattern_.empty() ? std::nullopt : read_pattern(text);
  if (!reading) reading = read_iso(text);
  if (!reading) reading = read_count(text);
  return reading ? reading : read_other_date(text);
}

std::optional<TimeReader::Reading> TimeReader::read_iso(std::string_view text) const {
  const std::optional<Timestamp> time = parse_timestamp(text);
  if (!time) return std::nullopt;
  return Reading{*time, !is_utc() && text.find_first_of("+-ZzUuGg", 8) == std::string_view::npos};
}

std::optional<TimeReader::Reading> TimeReader::read_count(std::string_view text) const {
  Number count = read_number(text, Decimal::kPlain);
  if (!count.valid()) count = read_number(text, Decimal::kEither);
  if (!count.valid()) return std::nullopt;
  const std::optional<double> unit = unit_ ? unit_->microseconds : unit_by_size(count.real);
  if (!unit) return read_iso(with_time_mark(text));
  const double microseconds = count.real * *unit;
  if (std::abs(microseconds) >= static_cast<double>(kEndOfYear9999.time_since_epoch().count())) return std::nullopt;

  if (unit_ && unit_->spreadsheet) {  // Its fractions of a day are good to a millisecond.
    return Reading{sys_days(year(1899) / 12 / 30) + std::chrono::milliseconds(std::llround(microseconds / 1e3))};
  }
  if (count.kind != Number::Kind::kInt) return Reading{Timestamp(Duration(std::llround(microseconds))), false};
  if (*unit < 1) return Reading{Timestamp(floor<Duration>(std::chrono::nanoseconds(count.whole))), false};
  return Reading{Timestamp(Duration(count.whole * std::llround(*unit))), false};
}

std::optional<TimeReader::Reading> TimeReader::read_other_date(std::string_view text) const {
  const std::string terminated(text);
  std::string iso;
  if (order_ != DateOrder::kUnknown)
    iso = with_iso_date(terminated, kDatesInDigits.at(static_cast<std::size_t>(order_) - 1));
  return read_iso(iso.empty() ? with_iso_date(terminated, kDatesInWords) : iso);
}

std::optional<TimeReader::Reading> TimeReader::read_pattern(std::string_view text) const {
  std::istringstream in{std::string(text)};
  date::local_time<Duration> time;
  auto offset = std::chrono::minutes::min();
  date::from_stream(in, pattern_.c_str(), time, static_cast<std::string*>(nullptr), &offset);
  if (in.fail() || in.rdbuf()->in_avail() > 0) return std::nullopt;
  if (offset == std::chrono::minutes::min()) return Reading{Timestamp(time.time_since_epoch())};
  return Reading{Timestamp(time.time_since_epoch() - offset), false};
}

bool looks_like_time(std::string_view text) {
  TimeReader reader("", "");
  return std::any_of(kOrders.begin(), kOrders.end(), [&](DateOrder order) {
    reader.set_order(order);
    return reader.read(text).has_value();
  });
}

}  // namespace bennu

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace date {
class time_zone;  // NOLINT(readability-identifier-naming): the library names it, and its header is heavy.
}

namespace bennu {

constexpr Timestamp kEndOfYear9999 = std::chrono::sys_days(std::chrono::year(10'000) / 1 / 1);

// Of a date in digits that does not start with a four-digit year. The numbers are stored.
enum class DateOrder : std::uint8_t { kUnknown = 0, kDmy = 1, kMdy = 2, kYmd = 3 };

// Reads times as files spell them. A spelling that can mean only one time needs no format.
class TimeReader {
 public:
  // The values of `time_format` and `zone`, each perhaps empty. Throws a UsageError for a wrong one.
  TimeReader(const std::string& format, const std::string& zone);

  bool has_format() const { return order_ != DateOrder::kUnknown || unit_ || !pattern_.empty(); }
  DateOrder order() const { return order_; }
  void set_order(DateOrder order) { order_ = order; }

  // A local time that the clock shows twice is taken to be the one closer to `near`.
  std::optional<Timestamp> read(std::string_view text, Timestamp near = Timestamp()) const;
  // The same for every row of a file: g++ passes an optional on through memory, which stalls the processor.
  Timestamp read_or(Timestamp otherwise, std::string_view text, Timestamp near) const;
  // For a text that `read` refuses: the cause and a fix.
  std::string complaint(std::string_view text) const;

 private:
  // A time as a clock shows it, or already in UTC.
  struct Reading {
    Timestamp time;
    bool local = true;
  };
  // What a number counts, and from when.
  struct Unit {
    double microseconds = 0;
    bool spreadsheet = false;
  };

  bool is_utc() const { return zone_ == nullptr && offset_ == 0s; }
  std::optional<Reading> read_spelling(std::string_view text) const;
  std::optional<Reading> read_iso(std::string_view text) const;
  std::optional<Reading> read_count(std::string_view text) const;
  std::optional<Reading> read_other_date(std::string_view text) const;
  std::optional<Reading> read_pattern(std::string_view text) const;

  DateOrder order_ = DateOrder::kUnknown;
  std::optional<Unit> unit_;
  std::string pattern_;
  const date::time_zone* zone_ = nullptr;
  Duration offset_{};  // Of a zone that is given as one.
};

// Whether the text is a time in any order of day and month.
bool looks_like_time(std::string_view text);

}  // namespace bennu

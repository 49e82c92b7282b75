#pragma once

#include <cstdint>
#include <string>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "operators/stream/held_rows.hpp"

namespace bennu::patterns {

constexpr std::uint32_t kMostWindowEvents = 100'000;

// A number of events, or else a duration.
struct WindowSize {
  std::uint32_t count = 0;
  Duration span{};

  // Throws a UsageError with the key.
  static WindowSize parse(const std::string& text, const std::string& key) {
    try {
      if (trim(text).find_first_not_of("0123456789") != std::string::npos) {
        const Duration span = parse_duration(text);
        if (span > 0us && std::chrono::duration<double>(span).count() <= stream::kLongestSeconds) return {.span = span};
      } else if (const std::int64_t count = parse_integer(text); count > 0 && count <= kMostWindowEvents) {
        return {.count = static_cast<std::uint32_t>(count)};
      }
    } catch (const UsageError&) {
      refuse(text, key);
    }
    refuse(text, key);
  }

  bool is_count() const { return count > 0; }
  std::int64_t length() const { return is_count() ? count : span.count(); }
  WindowSize half() const { return {(count + 1) / 2, (span + 1us) / 2}; }
  std::string text() const { return is_count() ? std::to_string(count) : format_duration(span); }

  bool operator==(const WindowSize&) const = default;
  void serialize(auto& archive, unsigned /*version*/) { archive(count, span); }

 private:
  [[noreturn]] static void refuse(const std::string& text, const std::string& key) {
    throw UsageError({.key = key,
                      .cause = in_quotes(text) + " is not a window's size",
                      .fix = "Write a number of events from 1 to 100000, or a duration such as 30s, 5m or 1d."});
  }
};

}  // namespace bennu::patterns

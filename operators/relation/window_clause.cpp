#include "operators/relation/window_clause.hpp"

#include <fmt/format.h>

namespace bennu::relation {
namespace {

constexpr std::int64_t kMostRows = 1'000'000'000;
constexpr std::int64_t kMostOverlap = 10'000;

void read_range(Cursor& cursor, WindowClause& window) {
  window.kind = WindowClause::Kind::kRange;
  window.range = cursor.duration();
  const std::size_t position = cursor.position();
  if (!cursor.take("SLIDE")) return;
  window.slide = cursor.duration();
  if ((window.range - 1us) / window.slide >= kMostOverlap) {
    expr::fail_at(cursor.text(), position, fmt::format("a row would be in more than {} windows", kMostOverlap),
                  "Use a longer SLIDE or a shorter RANGE.");
  }
}

}  // namespace

bool WindowClause::starts_at(const Cursor& cursor) {
  return cursor.at("NOW") || cursor.at("RANGE") || cursor.at("ROWS") || cursor.at("PARTITION") ||
         cursor.at("UNBOUNDED");
}

WindowClause WindowClause::read(Cursor& cursor, std::vector<std::size_t>& positions) {
  if (cursor.take("NOW")) return now();
  WindowClause window;
  if (cursor.take("UNBOUNDED")) return window;
  if (cursor.take("PARTITION")) {
    cursor.need("BY");
    do {
      positions.push_back(cursor.position());
      window.partition.push_back(cursor.name("a column"));
    } while (cursor.take(","));
  }
  const bool by_time = cursor.take("RANGE");
  if (!by_time && !cursor.take("ROWS")) cursor.expected("ROWS or RANGE");
  if (cursor.take("UNBOUNDED")) return window;
  if (by_time) {
    read_range(cursor, window);
    return window;
  }
  window.kind = Kind::kRows;
  window.rows = cursor.integer("the number of rows", 1, kMostRows);
  if (cursor.at("SLIDE")) cursor.expected("the end of the window", "SLIDE goes with RANGE.");
  return window;
}

WindowClause WindowClause::parse(std::string_view text) {
  Cursor cursor(text);
  std::vector<std::size_t> positions;
  WindowClause window = cursor.take("TABLE") ? WindowClause{.kind = Kind::kTable} : read(cursor, positions);
  if (!cursor.at_end()) cursor.expected("the end of the window");
  return window;
}

std::string WindowClause::text() const {
  if (is_now()) return "NOW";
  if (kind == Kind::kRange) return "RANGE " + duration_text(range) + (hops() ? " SLIDE " + duration_text(slide) : "");
  if (kind != Kind::kRows) return is_table() ? "TABLE" : "RANGE UNBOUNDED";
  Names columns;
  for (const std::string& column : partition) columns.push_back(name_text(column));
  return fmt::format("{}ROWS {}", columns.empty() ? "" : fmt::format("PARTITION BY {} ", fmt::join(columns, ", ")),
                     rows);
}

}  // namespace bennu::relation

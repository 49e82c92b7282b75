#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "operators/api/params.hpp"
#include "operators/relation/cursor.hpp"

namespace bennu::relation {

// Which rows of an input count at an instant: what stands in CQL's square brackets.
struct WindowClause {
  enum class Kind : std::uint8_t { kUnbounded, kRange, kRows, kTable };

  Kind kind = Kind::kUnbounded;
  Duration range{};  // NOW is the shortest there is.
  Duration slide{};  // Zero if it moves with every instant.
  std::int64_t rows = 0;
  Names partition;

  static WindowClause now() { return {.kind = Kind::kRange, .range = 1us}; }
  static bool starts_at(const Cursor& cursor);
  // Also notes where the columns of `partition` stand.
  static WindowClause read(Cursor& cursor, std::vector<std::size_t>& positions);
  // Of `text`, which may also be TABLE.
  static WindowClause parse(std::string_view text);

  bool hops() const { return slide > 0us; }
  bool is_now() const { return range == 1us && !hops(); }
  bool is_table() const { return kind == Kind::kTable; }
  bool expires() const { return kind == Kind::kRange || kind == Kind::kRows; }
  std::string text() const;
};

}  // namespace bennu::relation

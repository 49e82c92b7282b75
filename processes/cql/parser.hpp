#pragma once

#include "processes/cql/statement.hpp"

// What the parser of queries shares with that of the other statements.
namespace bennu::cql {

using relation::Cursor;

Query read_query(Cursor& cursor, std::size_t nesting = 0);
Word read_name(Cursor& cursor, std::string_view what);
// `(name => value, …)`, if a bracket comes next.
std::vector<Option> read_options(Cursor& cursor);
bool at_statement(const Cursor& cursor);
// Throws if the list would become too long.
void check_room(const Cursor& cursor, std::size_t entries);

// Calls `read` once, and again after each comma.
void read_list(Cursor& cursor, const auto& read) {
  std::size_t entries = 0;
  do {
    check_room(cursor, entries++);
    read();
  } while (cursor.take(","));
}

}  // namespace bennu::cql

#pragma once

#include <string>
#include <string_view>

namespace bennu::planner {

// The start of every image: its interface and its types. It needs COLUMNS, the most that a row has.
std::string_view mote_preamble();

// The functions that `code` calls, and those that they call. They need TEXT, the length of the longest line, and HELD,
// the most rows that a leader holds.
std::string mote_functions_for(std::string_view code);

}  // namespace bennu::planner

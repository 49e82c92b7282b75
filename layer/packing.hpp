#pragma once

#include <vector>

#include "base/column.hpp"

// Columns as they cross the network. Integers and times that lie close together, or that move in like steps, take one,
// two or four bytes each.
namespace bennu {

void write_packed(const std::vector<Column>& columns, Writer& archive);
// Throws a DecodeError.
std::vector<Column> read_packed(Reader& archive);

}  // namespace bennu

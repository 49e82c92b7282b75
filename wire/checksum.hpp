#pragma once

#include <string_view>

#include "base/bytes.hpp"

// For stored bytes that no database checks.
namespace bennu {

Bytes with_checksum(Bytes bytes);
// Throws a DecodeError.
std::string_view without_checksum(std::string_view bytes);

}  // namespace bennu

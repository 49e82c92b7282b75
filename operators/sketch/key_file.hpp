#pragma once

#include <string>

#include "base/bytes.hpp"

// The secret that the sensors of a keyed distinct count share.
namespace bennu::sketch {

constexpr std::size_t kFewestKeyBytes = 32;

// Without the blanks around it. Throws a UsageError.
Bytes read_key(const std::string& path);
// A random one, which only its owner may read. If several programs do so at once, all end up with the same.
void make_key_unless_present(const std::string& path);

}  // namespace bennu::sketch

#pragma once

#include <string>
#include <vector>

namespace bennu {

// HOST:PORT[,…], each of which can be called. Throws a UsageError.
std::vector<std::string> parse_core_addresses(const std::string& list);

}  // namespace bennu

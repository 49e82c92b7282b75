#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace bennu::cli {

// A kind of file that is a heading, and then an archive with its checksum.
struct SealedFile {
  std::string_view heading;
  std::string_view kind;  // For messages.
  std::uint64_t most_bytes = 0;

  // Throws an Error if it would be too large to read back.
  Bytes seal(Bytes archive) const;
  // Hands the archive to `decode`. Throws a UsageError if the file cannot be read or decoded.
  void read(const std::string& path, const std::function<void(std::string_view)>& decode) const;
};

}  // namespace bennu::cli

#include "cli/sealed_file.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/archive.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "wire/checksum.hpp"

namespace bennu::cli {

Bytes SealedFile::seal(Bytes archive) const {
  Bytes file = with_checksum(std::move(archive)).insert(0, heading);
  if (file.size() > most_bytes)
    throw Error(fmt::format("the {} would be larger than {}", kind, format_size(most_bytes)));
  return file;
}

void SealedFile::read(const std::string& path, const std::function<void(std::string_view)>& decode) const {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw UsageError({.file = path, .cause = "cannot read it: " + error.message()});
  std::ostringstream contents;
  if (size <= most_bytes) contents << std::ifstream(path, std::ios::binary).rdbuf();
  try {
    Reader::require(contents.view().starts_with(heading), "it does not start as one");
    decode(without_checksum(contents.view().substr(heading.size())));
  } catch (const DecodeError& wrong) {
    throw UsageError({.file = path, .cause = fmt::format("this is no whole {}: {}", kind, wrong.what())});
  }
}

}  // namespace bennu::cli

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace bennu {

// An open regular file. Every call that fails throws an Error that names it.
class File {
 public:
  enum class Mode : std::uint8_t { kRead, kUpdate, kCreate };

  File(std::string path, Mode mode);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  std::uint64_t size() const;
  // Fills all of `into`.
  void read(std::uint64_t offset, std::span<char> into) const;
  Bytes read(std::uint64_t offset, std::uint64_t bytes) const;
  // Of the last few thousand bytes before `end`: enough to tell that another file has taken this one's place.
  std::uint64_t fingerprint(std::uint64_t end) const;

  // Throws a Setback if there is no room, perhaps after it has written a part.
  void write(std::uint64_t offset, std::string_view bytes) const;
  void truncate(std::uint64_t size) const;
  void sync() const;
  // Has the kernel begin on what `sync` would wait for.
  void begin_sync(std::uint64_t offset, std::uint64_t bytes) const;
  // Makes the file's name durable.
  void sync_folder() const;

 private:
  void check(bool succeeded, std::string_view action) const;

  std::string path_;
  int descriptor_;
};

}  // namespace bennu

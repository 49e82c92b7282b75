#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "base/column.hpp"

namespace bennu {

constexpr std::size_t kMaxRowBytes = kMiB;

// A file as it was when the run began. What is added to it later is not read, so that a replay ends where the run did.
struct InputFile {
  std::string path;
  std::uint64_t size = 0;
  std::uint64_t fingerprint = 0;
  char line_end = '\n';

  // Throws a UsageError if it is not text.
  static InputFile at(const std::string& path);
  [[noreturn]] void report_change() const;
  void serialize(auto& archive, unsigned /*version*/) { archive(path, size, fingerprint, line_end); }
};

struct FilePosition {
  std::uint64_t offset = 0;
  std::uint64_t line = 1;
  std::uint64_t checksum = 0;  // Of all bytes before the offset.

  void serialize(auto& archive, unsigned /*version*/) { archive(offset, line, checksum); }
};

// Moves a window of one or more lines through a file. The file is open only while the buffer is being filled, so that
// thousands can be read side by side.
class LineReader {
 public:
  // So many bytes after `text` may be read, as SIMD parsers do.
  static constexpr std::size_t kPadding = 64;

  LineReader(InputFile file, std::size_t read_bytes);

  // On a new reader: goes there. Throws an Error unless the bytes on the way are what they were.
  void resume(const FilePosition& position);
  // Moves the window to the one line after it. False at the end of the file.
  bool next();
  // Adds the following line to the window. False if there is none, or if it would pass kMaxRowBytes.
  bool extend();
  void shrink_to_one_line();
  // Instead of `next`, for a file that is one JSON array: moves the window to the next element.
  bool next_element();

  // Without the last line end. Of a line that is too long, only the start.
  std::string_view text() const;
  bool text_is_utf8();
  bool too_long() const { return too_long_; }
  // These are of the window's start.
  std::uint64_t offset() const { return buffer_offset_ + start_; }
  std::uint64_t line() const { return line_; }
  FilePosition position();

 private:
  bool fill();
  void hash_passed_blocks();
  void skip_rest_of_line();
  void skip_while(const auto& skips);
  std::string_view buffered(std::size_t from) const { return {buffer_.data() + from, filled_ - from}; }

  InputFile file_;
  std::size_t read_bytes_;
  Buffer<char> buffer_;
  std::uint64_t buffer_offset_ = 0;  // In the file.
  std::size_t filled_ = 0;
  std::size_t hashed_ = 0;  // The checksum is a chain over fixed blocks, so that it does not depend on the reads.
  std::uint64_t chain_ = 0;
  std::size_t start_ = 0;
  std::size_t length_ = 0;
  std::uint64_t line_ = 1;
  std::uint64_t lines_ = 0;  // In the window.
  bool too_long_ = false;
  std::optional<bool> all_utf8_;  // Of the buffer from the window on, once that has been asked.
};

}  // namespace bennu

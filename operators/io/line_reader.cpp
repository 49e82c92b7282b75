#include "operators/io/line_reader.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "operators/io/file.hpp"
#include "operators/io/json_splitter.hpp"
#include "operators/io/text.hpp"

namespace bennu {
namespace {

constexpr std::size_t kChecksumBlock = 4 * kKiB;
constexpr std::size_t kNone = std::string_view::npos;

// Finds where an element of a JSON array ends, without judging it.
class ElementScan {
 public:
  bool takes(char letter) {
    if (in_string_) {
      in_string_ = letter != '\n' && (escaped_ || letter != '"');
      escaped_ = !escaped_ && letter == '\\';
      return true;
    }
    if (depth_ <= 0 && (letter == ',' || letter == ']')) return false;
    in_string_ = letter == '"';
    if (letter == '{' || letter == '[') ++depth_;
    if (letter == '}' || letter == ']') --depth_;
    return true;
  }

 private:
  std::int64_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace

InputFile InputFile::at(const std::string& path) {
  const File file(path, File::Mode::kRead);
  const std::uint64_t size = file.size();
  const Bytes start = file.read(0, std::min(size, 64 * kKiB));
  if (start.find('\0') < 16) {
    throw UsageError({.file = path,
                      .cause = "it is not UTF-8 text, but perhaps UTF-16, a workbook or compressed",
                      .fix = "Unpack it, or save it as CSV in UTF-8."});
  }
  const bool returns_only =
      std::count(start.begin(), start.end(), '\r') > 2 * std::count(start.begin(), start.end(), '\n');
  return {path, size, file.fingerprint(size), returns_only ? '\r' : '\n'};
}

void InputFile::report_change() const {
  throw Error({.file = path,
               .cause = "it has changed since this run began to read it",
               .fix = "Put it back as it was, or start again with new state."});
}

LineReader::LineReader(InputFile file, std::size_t read_bytes)
    : file_(std::move(file)), read_bytes_(read_bytes), buffer_(kPadding) {}

void LineReader::resume(const FilePosition& position) {
  while (buffer_offset_ + filled_ < position.offset) {
    start_ = filled_;
    if (!fill()) file_.report_change();
  }
  start_ = position.offset - buffer_offset_;
  line_ = position.line;
  if (position.offset > 0 && this->position().checksum != position.checksum) file_.report_change();
}

bool LineReader::next() {
  start_ += std::exchange(length_, 0);
  line_ += std::exchange(lines_, 0);
  if (std::exchange(too_long_, false)) skip_rest_of_line();
  if (extend()) return true;
  if (start_ == filled_) return false;
  too_long_ = true;
  length_ = kMaxRowBytes;
  lines_ = 1;
  return true;
}

bool LineReader::extend() {
  std::size_t length = length_;
  while (length <= kMaxRowBytes) {
    const std::size_t end = buffered(start_).find(file_.line_end, length);
    length = end == kNone ? filled_ - start_ : end + 1;
    if (end != kNone || !fill()) break;
  }
  if (length == length_ || length > kMaxRowBytes) return false;
  length_ = length;
  ++lines_;
  return true;
}

void LineReader::shrink_to_one_line() {
  length_ = 0;
  lines_ = 0;
  extend();
}

void LineReader::skip_while(const auto& skips) {
  for (; (start_ < filled_ || fill()) && skips(buffer_[start_]); ++start_) {
    if (buffer_[start_] == file_.line_end) ++line_;
  }
}

bool LineReader::next_element() {
  ElementScan scan;
  if (std::exchange(too_long_, false)) {
    skip_while([&](char letter) { return scan.takes(letter); });
  } else {
    start_ += length_;
    line_ += lines_;
  }
  skip_while([this](char letter) {
    const bool in_mark = offset() < kByteOrderMark.size() && letter == kByteOrderMark[offset()];
    return in_mark || std::string_view("[], \t\r\n").find(letter) != kNone;
  });
  scan = {};
  lines_ = 0;
  for (length_ = 0; (start_ + length_ < filled_ || fill()) && scan.takes(buffer_[start_ + length_]); ++length_) {
    too_long_ = length_ == kMaxRowBytes;
    if (too_long_) break;
    if (buffer_[start_ + length_] == file_.line_end) ++lines_;
  }
  return length_ > 0;
}

std::string_view LineReader::text() const {
  std::string_view text(buffer_.data() + start_, length_);
  if (text.ends_with('\n')) text.remove_suffix(1);
  while (text.ends_with('\r')) text.remove_suffix(1);
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return text;
}

// One look at the whole buffer is much quicker than one at each line. It fails if the buffer ends inside a character.
bool LineReader::text_is_utf8() {
  if (!all_utf8_) all_utf8_ = is_utf8(buffered(start_));
  return *all_utf8_ || is_utf8(text());
}

FilePosition LineReader::position() {
  hash_passed_blocks();
  return {offset(), line_, stable_hash(buffered(hashed_).substr(0, start_ - hashed_), chain_)};
}

// Drops what is behind the window, and reads on.
bool LineReader::fill() {
  const std::size_t bytes = std::min<std::uint64_t>(read_bytes_, file_.size - buffer_offset_ - filled_);
  if (bytes == 0) return false;
  const File file(file_.path, File::Mode::kRead);
  if (file.size() < file_.size || file.fingerprint(file_.size) != file_.fingerprint) file_.report_change();

  hash_passed_blocks();
  buffer_.erase(buffer_.begin(), buffer_.begin() + static_cast<std::ptrdiff_t>(hashed_));
  buffer_offset_ += hashed_;
  start_ -= hashed_;
  filled_ -= std::exchange(hashed_, 0);
  buffer_.resize(filled_ + bytes + kPadding);
  file.read(buffer_offset_ + filled_, std::span(buffer_).subspan(filled_, bytes));
  filled_ += bytes;
  all_utf8_.reset();
  std::fill_n(&buffer_[filled_], kPadding, ' ');
  return true;
}

void LineReader::hash_passed_blocks() {
  for (; hashed_ + kChecksumBlock <= start_; hashed_ += kChecksumBlock) {
    chain_ = stable_hash(buffered(hashed_).substr(0, kChecksumBlock), chain_);
  }
}

void LineReader::skip_rest_of_line() {
  std::size_t end = buffered(start_).find(file_.line_end);
  for (; end == kNone; end = buffered(start_).find(file_.line_end)) {
    start_ = filled_;
    if (!fill()) return;
  }
  start_ += end + 1;
}

}  // namespace bennu

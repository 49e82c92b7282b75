#include "operators/io/output_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/error.hpp"

namespace bennu {
namespace {

constexpr std::uint64_t kWriteBehind = 1 * kMiB;

[[noreturn]] void cannot_continue(const std::string& path, const std::string& cause) {
  throw Error({.file = path,
               .cause = cause + ", so the run cannot continue it",
               .fix = "Put the file back as it was, or start again with new state."});
}

std::string still_there(const std::string& path) {
  if (::access(path.c_str(), F_OK) != 0 && errno == ENOENT) cannot_continue(path, "it is gone");
  return path;
}

}  // namespace

OutputFile::OutputFile(const std::string& path, Existing existing)
    : file_(path, File::Mode::kCreate),
      length_(existing == Existing::kKeep ? file_.size() : 0),
      size_on_disk_(file_.size()) {
  cut_off_rest();
}

OutputFile::OutputFile(const std::string& path, const Checkpoint& checkpoint)
    : file_(still_there(path), File::Mode::kUpdate), length_(checkpoint.length), size_on_disk_(file_.size()) {
  if (size_on_disk_ < length_) {
    cannot_continue(path, fmt::format("it is shorter ({} bytes) than what was written ({})", size_on_disk_, length_));
  }
  if (file_.fingerprint(length_) != checkpoint.fingerprint) cannot_continue(path, "something else has changed it");
}

void OutputFile::append(std::string_view bytes) {
  synced_ = false;  // Even of bytes that are there already, nobody knows whether they have reached the disk.
  const std::uint64_t start = length_;
  if (size_on_disk_ > length_) {
    const Bytes there = file_.read(length_, std::min<std::uint64_t>(bytes.size(), size_on_disk_ - length_));
    const auto same =
        static_cast<std::size_t>(std::mismatch(there.begin(), there.end(), bytes.begin()).first - there.begin());
    length_ += same;
    bytes.remove_prefix(same);
    if (bytes.empty()) return;
    cut_off_rest();
  }
  try {
    file_.write(length_, bytes);
  } catch (const Error&) {
    // The next attempt finds the part that was written, as a replay does.
    length_ = start;
    size_on_disk_ = file_.size();
    throw;
  }
  length_ += bytes.size();
  size_on_disk_ = length_;
  // Otherwise a checkpoint would stop the rows, and the journal's syncs, for all that has piled up.
  const std::uint64_t first = start / kWriteBehind * kWriteBehind;
  const std::uint64_t end = length_ / kWriteBehind * kWriteBehind;
  if (end > first) file_.begin_sync(first, end - first);
}

void OutputFile::cut_off_rest() {
  if (size_on_disk_ == length_) return;
  file_.truncate(length_);
  size_on_disk_ = length_;
  synced_ = false;
}

OutputFile::Checkpoint OutputFile::checkpoint() {
  if (!synced_) file_.sync();
  synced_ = true;
  if (!folder_synced_) file_.sync_folder();
  folder_synced_ = true;
  return {length_, file_.fingerprint(length_)};
}

}  // namespace bennu

#include "operators/io/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/error.hpp"
#include "operators/api/operator.hpp"

namespace bennu {
namespace {

int open_regular(const std::string& path, File::Mode mode) {
  std::error_code ignored;  // What matters of it shows when the file is opened.
  const auto status = std::filesystem::status(path, ignored);
  if (exists(status) && !is_regular_file(status)) {
    throw Error({.file = path, .cause = "it is a folder, a pipe or a device", .fix = "Name a file."});
  }
  if (mode == File::Mode::kRead) return ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (mode == File::Mode::kUpdate) return ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  create_directories(std::filesystem::path(path).parent_path(), ignored);
  return ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE);
}

}  // namespace

File::File(std::string path, Mode mode) : path_(std::move(path)), descriptor_(open_regular(path_, mode)) {
  check(descriptor_ >= 0, "open it");
}

File::~File() { ::close(descriptor_); }

std::uint64_t File::size() const {
  struct stat status{};
  check(::fstat(descriptor_, &status) == 0, "find its size");
  return static_cast<std::uint64_t>(status.st_size);
}

void File::read(std::uint64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const auto done = TEMP_FAILURE_RETRY(::pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset)));
    check(done >= 0, "read it");
    if (done == 0) throw Error({.file = path_, .cause = "it has become shorter while it was being read"});
    into = into.subspan(static_cast<std::size_t>(done));
    offset += static_cast<std::uint64_t>(done);
  }
}

Bytes File::read(std::uint64_t offset, std::uint64_t bytes) const {
  Bytes content(bytes, '\0');
  read(offset, content);
  return content;
}

std::uint64_t File::fingerprint(std::uint64_t end) const {
  const std::uint64_t bytes = std::min(end, 4 * kKiB);
  return stable_hash(read(end - bytes, bytes));
}

void File::write(std::uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const auto done = TEMP_FAILURE_RETRY(::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    if (done < 0 && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
      throw Setback({.file = path_, .cause = "there is no room to write: " + std::generic_category().message(errno)});
    }
    check(done > 0, "write to it");
    bytes.remove_prefix(static_cast<std::size_t>(done));
    offset += static_cast<std::uint64_t>(done);
  }
}

void File::truncate(std::uint64_t size) const {
  check(::ftruncate(descriptor_, static_cast<off_t>(size)) == 0, "shorten it");
}

void File::sync() const { check(::fdatasync(descriptor_) == 0, "flush it to the disk"); }

// Only a hint: `sync` reports what has gone wrong.
void File::begin_sync(std::uint64_t offset, std::uint64_t bytes) const {
  ::sync_file_range(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(bytes), SYNC_FILE_RANGE_WRITE);
}

void File::sync_folder() const {
  const int folder = ::open(std::filesystem::absolute(path_).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  check(folder >= 0, "open its folder");
  const bool synced = ::fsync(folder) == 0 || errno == EINVAL;  // Some file systems have no such call for folders.
  ::close(folder);
  check(synced, "flush its folder to the disk");
}

void File::check(bool succeeded, std::string_view action) const {
  if (succeeded) return;
  const std::string reason = std::generic_category().message(errno);
  throw Error({.file = path_, .cause = "cannot " + std::string(action) + ": " + reason});
}

}  // namespace bennu

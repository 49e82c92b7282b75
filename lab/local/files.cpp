#include "lab/local/files.hpp"

#include <fcntl.h>

#include <cstdlib>
#include <fstream>
#include <limits>

#include "lab/local/descriptor.hpp"

namespace bennu {

ScratchFolder::ScratchFolder() {
  std::error_code error;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  if (error) throw Error("there is no folder for temporary files: " + error.message(), "Set TMPDIR to one.");
  std::string pattern = std::filesystem::absolute(parent / "bennu-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr) throw system_failure("make a folder in " + parent.string());
  root_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  if (!kept_) std::filesystem::remove_all(root_, ignored);
}

std::string ScratchFolder::write(std::string_view name, std::string_view content) const {
  if (!(std::ofstream(path(name), std::ios::binary) << content << std::flush)) {
    throw system_failure("write " + path(name));
  }
  return path(name);
}

std::vector<std::string> LineFollower::take() {
  std::ifstream file(path_, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(offset_));
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line) && !file.eof();) {
    offset_ += line.size() + 1;
    lines.push_back(std::move(line));
  }
  return lines;
}

bool LineFollower::discard_all_but(std::uint64_t bytes) {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(path_, error);
  if (error || size <= offset_) return false;
  const std::uint64_t before = offset_;
  if (size - offset_ > bytes) {
    std::ifstream file(path_, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(size - bytes - 1)).ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    if (file.good()) offset_ = static_cast<std::uint64_t>(file.tellg());
  }
  // A file system without holes just keeps the bytes.
  const Descriptor file(::open(path_.c_str(), O_WRONLY | O_CLOEXEC), "write " + path_);
  ::fallocate(file.number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(offset_));
  return offset_ > before;
}

}  // namespace bennu

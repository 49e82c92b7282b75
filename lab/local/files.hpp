#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace bennu {

// A new folder among the system's temporary files, removed with its contents.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::string path(std::string_view name = "") const { return (root_ / name).string(); }
  // Returns the file's path.
  std::string write(std::string_view name, std::string_view content) const;
  // Leaves it in place, for a person to look into.
  void keep() { kept_ = true; }

 private:
  std::filesystem::path root_;
  bool kept_ = false;
};

// The lines of a file that another program is adding to.
class LineFollower {
 public:
  explicit LineFollower(std::string path) : path_(std::move(path)) {}

  // The whole lines that are new since the last call, without their ends. None if there is no such file.
  std::vector<std::string> take();
  // Skips the lines that begin before the last `bytes`, and frees the disk space of all that is taken or skipped.
  // True if it has skipped any.
  bool discard_all_but(std::uint64_t bytes);

 private:
  std::string path_;
  std::uint64_t offset_ = 0;
};

}  // namespace bennu

#include "operators/sketch/key_file.hpp"

#include <sodium.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace bennu::sketch {
namespace {

constexpr std::streamsize kMostKeyBytes = 4096;

std::string random_key() {
  if (sodium_init() < 0) throw Error("libsodium cannot start");
  std::array<unsigned char, kFewestKeyBytes> secret{};
  randombytes_buf(secret.data(), secret.size());
  std::string text(2 * secret.size() + 1, '\0');
  sodium_bin2hex(text.data(), text.size(), secret.data(), secret.size());
  text.back() = '\n';
  return text;
}

}  // namespace

Bytes read_key(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  Bytes content(kMostKeyBytes + 1, '\0');
  file.read(content.data(), kMostKeyBytes + 1);
  content.resize(static_cast<std::size_t>(file.gcount()));
  const std::string_view key = trim(content);
  if (key.size() >= kFewestKeyBytes && file.gcount() <= kMostKeyBytes) return Bytes(key);
  throw UsageError(
      Problem{.key = "key_file",
              .cause = in_quotes(path) + (file.is_open() ? " does not have 32 to 4,096 bytes" : " cannot be read"),
              .fix = "Make one with `head -c 32 /dev/urandom | base64`, and copy it to every sensor."});
}

// A link gives the finished file its name, and never replaces another.
void make_key_unless_present(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored)) return;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  const std::string key = random_key();
  std::string draft = path + ".XXXXXX";
  const int file = ::mkstemp(draft.data());
  const bool made = file >= 0 && ::write(file, key.data(), key.size()) == std::ssize(key) && ::fsync(file) == 0 &&
                    (::link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST);
  const std::error_code error(errno, std::generic_category());
  if (file >= 0) {
    ::close(file);
    ::unlink(draft.c_str());
  }
  if (!made) {
    throw UsageError(Problem{.key = "key_file", .cause = in_quotes(path) + " cannot be made: " + error.message()});
  }
}

}  // namespace bennu::sketch

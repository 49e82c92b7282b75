#include "wire/keys/key_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "base/archive.hpp"
#include "base/error.hpp"
#include "wire/checksum.hpp"

namespace bennu {
namespace {

constexpr std::string_view kTokenPrefix = "bennu-token-";
constexpr std::string_view kKeysPrefix = "bennu-keys-";
constexpr std::size_t kMaxKeyFileBytes = 4 * kKiB;

std::string last_cause() { return std::generic_category().message(errno); }

template <class Item>
std::string word_for(std::string_view prefix, const Item& item) {
  return std::string(prefix) + to_base64(with_checksum(encode(item)));
}

template <class Item>
Item read_word(std::string_view prefix, std::string_view text, std::string_view kind) {
  // An editor or a mail may have put something before it.
  const std::size_t start = text.find(prefix);
  if (start == std::string_view::npos) {
    throw UsageError(fmt::format("this is no {}, which would start with {}", kind, prefix));
  }
  try {
    return decode<Item>(without_checksum(from_base64(text.substr(start + prefix.size()))));
  } catch (const DecodeError& error) {
    throw UsageError(fmt::format("this {} is cut short or changed: {}", kind, error.what()), "Copy it again, whole.");
  }
}

}  // namespace

std::string token_of(const Invitation& invitation) { return word_for(kTokenPrefix, invitation); }
Invitation read_token(std::string_view text) { return read_word<Invitation>(kTokenPrefix, text, "token"); }
std::string text_of(const KeyRing& keys) { return word_for(kKeysPrefix, keys) + "\n"; }

KeyRing read_keys(std::string_view text) {
  auto keys = read_word<KeyRing>(kKeysPrefix, text, "key file");
  if (!keys.certificate) throw UsageError("this key was never enrolled");
  return keys;
}

std::string key_file_in(const std::string& state_folder) { return std::filesystem::path(state_folder) / "node.key"; }

std::shared_ptr<const KeyRing> read_key_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  struct stat facts{};
  if (!file || ::stat(path.c_str(), &facts) != 0) {
    throw UsageError({.file = path, .cause = "cannot read the keys: " + last_cause()});
  }
  if (S_ISDIR(facts.st_mode)) throw UsageError({.file = path, .cause = "this is a folder, not a key file"});
  if ((facts.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    throw UsageError({.file = path, .cause = "other users may use these keys", .fix = "Run: chmod 600 " + path});
  }
  std::string text(kMaxKeyFileBytes, '\0');
  text.resize(static_cast<std::size_t>(file.read(text.data(), std::ssize(text)).gcount()));
  try {
    return std::make_shared<KeyRing>(read_keys(text));
  } catch (const UsageError& error) {
    throw UsageError({.file = path, .cause = error.problem().cause, .fix = error.problem().fix});
  }
}

PrivateFile::PrivateFile(std::string path) : path_(std::move(path)) {
  std::error_code shows_below;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), shows_below);
  descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor_ >= 0) return;
  if (errno != EEXIST) throw UsageError({.file = path_, .cause = "cannot make this file: " + last_cause()});
  throw UsageError({.file = path_, .cause = "this file exists", .fix = "Move it away, if it is no longer needed."});
}

PrivateFile::~PrivateFile() {
  ::close(descriptor_);
  if (!filled_) ::unlink(path_.c_str());
}

void PrivateFile::fill(std::string_view contents) {
  const auto require = [this](bool done) {
    if (!done) throw Error({.file = path_, .cause = "cannot write this file: " + last_cause()});
  };
  while (!contents.empty()) {
    const ssize_t written = ::write(descriptor_, contents.data(), contents.size());
    require(written > 0);
    contents.remove_prefix(static_cast<std::size_t>(written));
  }
  require(::fsync(descriptor_) == 0);
  filled_ = true;
}

}  // namespace bennu

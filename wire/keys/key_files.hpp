#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "wire/keys/keys.hpp"

// Keys and tokens as people handle them.
namespace bennu {

// Lets one new key join a site.
struct Invitation {
  Key secret{};
  Key site{};
  Key core{};
  KeyRole role = KeyRole::kDevice;
  std::string name;

  void serialize(auto& archive, unsigned /*version*/) { archive(secret, site, core, role, name); }
};

// Each is one word. The readers throw a UsageError that does not repeat the text.
std::string token_of(const Invitation& invitation);
Invitation read_token(std::string_view text);
std::string text_of(const KeyRing& keys);
KeyRing read_keys(std::string_view text);

// Where a core or a layer has its keys.
std::string key_file_in(const std::string& state_folder);
// Throws a UsageError if it is no key file, or others than its owner may use it.
std::shared_ptr<const KeyRing> read_key_file(const std::string& path);

// A new file that only its owner may use. It is made at once, so that a wrong path shows before anything is spent on
// its contents, and removed again unless it is filled.
class PrivateFile {
 public:
  // Makes its folder too. Throws a UsageError if it exists or cannot be made.
  explicit PrivateFile(std::string path);
  PrivateFile(const PrivateFile&) = delete;
  PrivateFile& operator=(const PrivateFile&) = delete;
  ~PrivateFile();

  // Durably. Throws an Error.
  void fill(std::string_view contents);

 private:
  std::string path_;
  int descriptor_ = -1;
  bool filled_ = false;
};

}  // namespace bennu

#include "wire/keys/keys.hpp"

#include <sodium.h>

#include "base/archive.hpp"
#include "base/error.hpp"

namespace bennu {
namespace {

constexpr int kAlphabet = sodium_base64_VARIANT_ORIGINAL;

const unsigned char* raw(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }
const unsigned char* raw(const Key& key) { return raw(bytes_of(key)); }
unsigned char* room(auto& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

void start_sodium() { invariant(sodium_init() >= 0, "libsodium starts"); }

struct SigningPair {
  Key site{};
  std::array<unsigned char, crypto_sign_SECRETKEYBYTES> secret{};

  explicit SigningPair(const Key& seed) {
    start_sodium();
    crypto_sign_seed_keypair(room(site), secret.data(), raw(seed));
  }
};

// Not the class's own encoding, which would change with its version.
Bytes signed_part(const Certificate& certificate) {
  Bytes bytes = "bennu certificate 1";
  Writer writer(bytes);
  writer(certificate.key, certificate.role, certificate.name, certificate.node);
  return bytes;
}

}  // namespace

Key random_key() {
  start_sodium();
  Key key{};
  randombytes_buf(key.data(), key.size());
  return key;
}

Key digest_of(const Key& secret) {
  Key digest{};
  crypto_hash_sha256(room(digest), raw(secret), secret.size());
  return digest;
}

std::string to_base64(std::string_view bytes) {
  std::string text(sodium_base64_encoded_len(bytes.size(), kAlphabet), '\0');
  sodium_bin2base64(text.data(), text.size(), raw(bytes), bytes.size(), kAlphabet);
  text.pop_back();
  return text;
}

Bytes from_base64(std::string_view text) {
  Bytes bytes(text.size(), '\0');
  std::size_t size = 0;
  if (sodium_base642bin(room(bytes), bytes.size(), text.data(), text.size(), " \t\r\n", &size, nullptr, kAlphabet) != 0)
    throw DecodeError("it is not Base64");
  bytes.resize(size);
  return bytes;
}

Key key_from_base64(std::string_view text) { return decode<Key>(from_base64(text)); }

std::string_view role_name(KeyRole role) {
  constexpr std::array<std::string_view, 4> kNames{"device", "viewer", "admin", "core"};
  return role <= KeyRole::kCore ? kNames.at(static_cast<std::size_t>(role)) : "unknown";
}

bool Certificate::is_signed_by(const Key& site) const {
  start_sodium();
  const Bytes message = signed_part(*this);
  return signature.size() == crypto_sign_BYTES &&
         crypto_sign_verify_detached(raw(signature), raw(message), message.size(), raw(site)) == 0;
}

Key SigningKeys::site() const { return SigningPair(seed).site; }

Certificate SigningKeys::sign(Certificate certificate) const {
  const Bytes message = signed_part(certificate);
  certificate.signature.resize(crypto_sign_BYTES);
  crypto_sign_detached(room(certificate.signature), nullptr, raw(message), message.size(),
                       SigningPair(seed).secret.data());
  return certificate;
}

Key KeyRing::public_key() const {
  start_sodium();
  Key key{};
  crypto_scalarmult_base(room(key), raw(secret));
  return key;
}

NewSite create_site(const std::string& admin_name) {
  SigningKeys signing{.seed = random_key()};
  KeyRing core{.secret = random_key(), .site = signing.site()};
  core.core = core.public_key();
  core.certificate = signing.sign({.key = core.core, .role = KeyRole::kCore, .name = "core"});

  KeyRing admin{.secret = random_key(), .site = core.site, .core = core.core};
  signing.founder = signing.sign({.key = admin.public_key(), .role = KeyRole::kAdmin, .name = admin_name});
  admin.certificate = signing.founder;
  core.signing = signing;
  return {core, admin};
}

std::string with_key(const Key& key, std::string_view address) {
  return to_base64(bytes_of(key)) + "@" + std::string(address);
}

Key key_in(std::string_view address) {
  const std::size_t at = address.find('@');
  if (at == std::string_view::npos) throw DecodeError("the node at " + std::string(address) + " has no key");
  return key_from_base64(address.substr(0, at));
}

}  // namespace bennu

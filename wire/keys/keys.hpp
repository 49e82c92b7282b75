#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wire/network.hpp"

// Who may join a site, and as what. docs/security.md describes the scheme.
namespace bennu {

using Key = std::array<char, 32>;

inline std::string_view bytes_of(const Key& key) { return {key.data(), key.size()}; }
// From the system's source of randomness.
Key random_key();
Key digest_of(const Key& secret);

std::string to_base64(std::string_view bytes);
// Both throw a DecodeError.
Bytes from_base64(std::string_view text);
Key key_from_base64(std::string_view text);

// The numbers are stored.
enum class KeyRole : std::uint8_t { kDevice, kViewer, kAdmin, kCore };

std::string_view role_name(KeyRole role);

// The site's word on whose a key is.
struct Certificate {
  Key key{};  // Public, for CURVE.
  KeyRole role = KeyRole::kDevice;
  std::string name;
  NodeId node = NodeId::kNone;  // Of a device: that of its state folder.
  Bytes signature;

  bool is_signed_by(const Key& site) const;
  void serialize(auto& archive, unsigned /*version*/) { archive(key, role, name, node, signature); }
};

// What only the cores have.
struct SigningKeys {
  Key seed{};
  Certificate founder;  // The first admin's, who was never enrolled.

  Key site() const;
  Certificate sign(Certificate certificate) const;
  void serialize(auto& archive, unsigned /*version*/) { archive(seed, founder); }
};

// The contents of a key file.
struct KeyRing {
  Key secret{};
  Key site{};                              // Verifies certificates.
  Key core{};                              // The cores' public key.
  std::optional<Certificate> certificate;  // None until it is enrolled.
  std::optional<SigningKeys> signing;

  Key public_key() const;
  void serialize(auto& archive, unsigned /*version*/) { archive(secret, site, core, certificate, signing); }
};

struct NewSite {
  KeyRing core;
  KeyRing admin;
};

NewSite create_site(const std::string& admin_name);

// A CURVE client must know its server's key, so a node with keys gives its address as KEY@HOST:PORT.
std::string with_key(const Key& key, std::string_view address);
inline std::string_view without_key(std::string_view address) { return address.substr(address.find('@') + 1); }
// Throws a DecodeError if it has none.
Key key_in(std::string_view address);

}  // namespace bennu

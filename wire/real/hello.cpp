#include "wire/real/hello.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>

#include <boost/endian/buffers.hpp>

#include "base/error.hpp"

namespace bennu {
namespace {

constexpr std::array kMagic{'B', 'E', 'N', 'N', 'U'};
constexpr std::size_t kMaxAddressBytes = 350;
constexpr std::size_t kMaxCertificateBytes = 300;

struct Fixed {
  std::array<char, kMagic.size()> magic;
  boost::endian::little_uint16_buf_t version;
  boost::endian::little_uint64_buf_t node;
  boost::endian::little_uint64_buf_t run;
  boost::endian::little_uint64_buf_t wanted;
  Lane lane;
};
static_assert(sizeof(Fixed) == 32);

}  // namespace

Bytes encode_hello(const Hello& hello) {
  Fixed fixed{.magic = kMagic, .lane = hello.lane};
  fixed.version = kProtocolVersion;
  fixed.node = static_cast<std::uint64_t>(hello.node);
  fixed.run = hello.run;
  fixed.wanted = static_cast<std::uint64_t>(hello.wanted);
  Bytes bytes(sizeof fixed, '\0');
  std::memcpy(bytes.data(), &fixed, sizeof fixed);
  bytes += hello.address;
  return hello.certificate.empty() ? bytes : bytes + '\0' + hello.certificate;
}

Hello decode_hello(std::string_view bytes) {
  Fixed fixed{};
  if (!bytes.empty()) std::memcpy(&fixed, bytes.data(), std::min(bytes.size(), sizeof fixed));
  if (fixed.magic != kMagic) throw DecodeError("a peer is not Bennu");
  if (fixed.version.value() != kProtocolVersion) {
    throw DecodeError(
        fmt::format("a peer speaks protocol version {}, and this Bennu {}", fixed.version.value(), kProtocolVersion),
        "Run the same release on both.");
  }
  const std::string_view rest = bytes.substr(std::min(bytes.size(), sizeof fixed));
  const std::string_view address = rest.substr(0, rest.find('\0'));
  const std::string_view certificate = rest.substr(std::min(rest.size(), address.size() + 1));
  if (bytes.size() < sizeof fixed || address.size() > kMaxAddressBytes || certificate.size() > kMaxCertificateBytes ||
      (certificate.empty() && rest != address) || fixed.lane > Lane::kBulk || fixed.node.value() == 0) {
    throw DecodeError("a peer's greeting is malformed");
  }
  return {NodeId{fixed.node.value()}, fixed.run.value(), NodeId{fixed.wanted.value()}, fixed.lane,
          std::string(address),       Bytes(certificate)};
}

Bytes encode_rebuff(const Rebuff& rebuff) {
  return encode_hello({.run = static_cast<std::uint64_t>(rebuff.kind), .address = rebuff.text});
}

std::optional<Rebuff> decode_rebuff(std::string_view bytes) {
  if (!bytes.starts_with(kMagic.front())) return std::nullopt;
  for (const Rebuff::Kind kind : {Rebuff::Kind::kReferral, Rebuff::Kind::kRefusal}) {
    if (bytes.starts_with(encode_rebuff({kind}))) {
      return Rebuff{kind, std::string(bytes.substr(sizeof(Fixed), kMaxAddressBytes))};
    }
  }
  return std::nullopt;
}

}  // namespace bennu

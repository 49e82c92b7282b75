#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wire/network.hpp"

namespace bennu {

constexpr std::uint16_t kProtocolVersion = 1;

// The first message in each direction of a connection. Every later one is a frame.
struct Hello {
  NodeId node = NodeId::kNone;
  std::uint64_t run = 0;          // Drawn at each start, so that the connections of an earlier one can be told.
  NodeId wanted = NodeId::kNone;  // Whom the dialler expects, if it knows.
  Lane lane = Lane::kControl;
  std::string address;  // Empty if the node does not listen.
  Bytes certificate;    // Empty without keys.
};

// "BENNU", the version in two bytes, then the fields in order, little-endian, with a zero before a certificate. Only
// the first seven bytes are the same in every version.
Bytes encode_hello(const Hello& hello);
// Throws a DecodeError.
Hello decode_hello(std::string_view bytes);

// What a caller gets in place of a greeting, or as the last message on a connection.
struct Rebuff {
  enum class Kind : std::uint8_t {
    kReferral = 1,  // The text is the address of the core that leads; empty while none does.
    kRefusal = 2,   // The text says why.
  };

  Kind kind = Kind::kRefusal;
  std::string text;
};

// As a greeting from no node, with the kind for its run and the text for its address.
Bytes encode_rebuff(const Rebuff& rebuff);
// None if the bytes are something else.
std::optional<Rebuff> decode_rebuff(std::string_view bytes);

}  // namespace bennu

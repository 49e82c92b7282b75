#include "wire/framing.hpp"

#include <fmt/core.h>

#include <bit>

#include "base/error.hpp"
#include "wire/checksum.hpp"

namespace bennu {
namespace {

constexpr std::size_t kHeaderBytes = 2;
constexpr std::size_t kChecksumBytes = 4;

Bytes checksum_of(std::string_view bytes) {
  const auto hash = std::bit_cast<std::array<char, 8>>(stable_hash(bytes));
  return {hash.data(), kChecksumBytes};
}

}  // namespace

void append_checksum(Bytes& frame) { frame += checksum_of(frame); }

Bytes with_checksum(Bytes bytes) {
  append_checksum(bytes);
  return bytes;
}

std::string_view without_checksum(std::string_view bytes) {
  const std::string_view body = bytes.substr(0, bytes.size() - std::min(bytes.size(), kChecksumBytes));
  if (bytes.substr(body.size()) != checksum_of(body)) throw DecodeError("its checksum is wrong");
  return body;
}

Unframed open_frame(std::string_view frame) {
  if (frame.size() > kMaxFrameBytes) throw DecodeError("the frame is too large");
  if (frame.size() < kHeaderBytes + kChecksumBytes) throw DecodeError("the frame is too short");
  const std::string_view body = frame.substr(0, frame.size() - kChecksumBytes);
  if (frame.substr(body.size()) != checksum_of(body)) throw DecodeError("the frame's checksum is wrong");
  if (const auto version = static_cast<std::uint8_t>(body[0]); version != kProtocolVersion) {
    throw DecodeError(fmt::format("the peer speaks protocol {}, and this node {}", version, kProtocolVersion));
  }
  return {static_cast<Family>(body[1]), body.substr(kHeaderBytes)};
}

void FrameReceiver::on_frame(NodeId from, std::string_view frame) {
  try {
    on_message(from, open_frame(frame));
  } catch (const DecodeError& error) {
    on_garbage(error.what());
  }
}

void FrameReceiver::on_garbage(const std::string& why) {
  // Ever more rarely, so that a flood of frames cannot flood the log.
  if (std::has_single_bit(++dropped_)) {
    console_.log(Severity::kWarning, fmt::format("dropped a frame ({} so far): {}", dropped_, why));
  }
}

}  // namespace bennu

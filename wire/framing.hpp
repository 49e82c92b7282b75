#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/archive.hpp"
#include "wire/world.hpp"

namespace bennu {

constexpr std::uint8_t kProtocolVersion = 1;

// Says which set of messages a frame is from.
enum class Family : std::uint8_t { kToCore = 0, kFromCore = 1, kBetweenLayers = 2 };

struct Unframed {
  Family family = Family::kToCore;
  std::string_view payload;
};

void append_checksum(Bytes& frame);

// The version, the family, the message in the portable archive, and a checksum of them all.
template <class Message>
Bytes make_frame(Family family, const Message& message, std::size_t expected_bytes = 0) {
  Bytes frame{static_cast<char>(kProtocolVersion), static_cast<char>(family)};
  frame.reserve(expected_bytes);
  Writer writer(frame);
  writer & message;
  append_checksum(frame);
  return frame;
}

// Throws a DecodeError for a frame that is oversized, damaged or of another version.
Unframed open_frame(std::string_view frame);

// Receives a node's frames, and drops and counts those that are wrong.
class FrameReceiver : public NetworkListener {
 public:
  explicit FrameReceiver(Console& console) : console_(console) {}

  void on_frame(NodeId from, std::string_view frame) final;
  void on_garbage(const std::string& why) final;
  void on_refused(NodeId /*node*/) override {}
  std::uint64_t dropped_frames() const { return dropped_; }

 protected:
  // Throws a DecodeError, before it has acted, if the message is wrong.
  virtual void on_message(NodeId from, const Unframed& message) = 0;

 private:
  Console& console_;
  std::uint64_t dropped_ = 0;
};

}  // namespace bennu

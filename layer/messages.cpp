#include "layer/messages.hpp"

namespace bennu {
namespace {

// So that a large frame is not copied as it grows.
std::size_t room_for(const PeerMessage& message) {
  constexpr std::size_t kHeaders = 128;
  std::size_t bytes = kHeaders;
  if (const auto* data = std::get_if<Data>(&message)) {
    for (const Parcel& parcel : data->parcels) {
      for (const Column& column : parcel.bare) bytes += column.byte_size() + kHeaders;
    }
  } else if (const auto* append = std::get_if<Append>(&message)) {
    for (const Chunk& chunk : append->chunks) bytes += chunk.bytes.size() + kHeaders;
  } else if (const auto* part = std::get_if<CopyPart>(&message)) {
    bytes += part->chunk.bytes.size();
  }
  return bytes;
}

}  // namespace

Bytes frame_of(const PeerMessage& message) { return make_frame(Family::kBetweenLayers, message, room_for(message)); }

PeerMessage read_peer_message(const Unframed& message) {
  Reader::require(message.family == Family::kBetweenLayers, "it is not meant for a layer");
  return decode<PeerMessage>(message.payload);
}

}  // namespace bennu

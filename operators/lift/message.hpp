#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "operators/lift/interfaces.hpp"

// What sensors and coordinators send each other, a row for each message.
namespace bennu::lift {

// A sensor's number in its group.
using Index = std::uint32_t;
constexpr Index kCoordinator = std::numeric_limits<Index>::max();

// Ports are named for who is at their other end.
constexpr std::string_view kCoordinatorPort = "coordinator";
constexpr std::string_view kSensorsPort = "sensors";
constexpr std::string_view kPeersPort = "peers";

// The numbers are stored.
enum class Kind : std::uint8_t {
  kRegister = 0,  // With a Registration.
  kUnregister = 1,
  kEnded = 2,  // Its readings have, so its silence means nothing.
  kEvent = 3,
  kGetStatus = 4,
  kStatus = 5,  // With whether its readings have ended.
  kGetConfiguration = 6,
  kConfigure = 7,  // With whether it is for the sensors below it too.
  kGetTime = 8,    // With the number of the attempt.
  kTime = 9,       // Likewise.
  kPresence = 10,  // With a Presence. Its event is a row for the `missing` port.
  kNeighbours = 11,
  kFlood = 12,
  kEcho = 13,
  kData = 14,     // Of an application's own protocol.
  kRelease = 15,  // The receiver has counted as gone, and has no children any more. To the coordinator: the origin has.
  kOrphaned = 16,  // Its parent is gone, and the coordinator takes that one's place.
};

struct Message {
  Kind kind = Kind::kData;
  Bytes data;
  Event event;
  std::optional<Index> origin;  // The sensor that it is about, unless that is its sender.

  void serialize(auto& archive, unsigned /*version*/) { archive(kind, data, event, origin); }
};

enum class Presence : std::uint8_t { kPresent = 0, kGone = 1, kLeft = 2 };

struct Position {
  double x = 0;
  double y = 0;

  void serialize(auto& archive, unsigned /*version*/) { archive(x, y); }
};

struct Registration {
  Uid id;
  std::optional<std::uint64_t> agreed;  // A digest of the settings that both ends must have.
  std::optional<Position> position;
  Uid parent;

  void serialize(auto& archive, unsigned /*version*/) { archive(id, agreed, position, parent); }
};

// An offer to be the receiver's parent. It takes the first that it gets.
struct Flood {
  bool spreads = true;  // If not, it is the coordinator's, and cannot be refused.

  void serialize(auto& archive, unsigned /*version*/) { archive & spreads; }
};

// The answer to a flood: the parents of the sender and of all below it, or none if it has taken another offer.
using Echo = std::map<Index, Index>;

Batch to_rows(std::span<const Message> messages);

}  // namespace bennu::lift

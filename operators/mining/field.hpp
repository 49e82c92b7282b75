#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace bennu::mining {

using SensorId = std::int64_t;

// In metres, or as longitude and latitude.
struct Position {
  double x = 0;
  double y = 0;

  void serialize(auto& archive, unsigned /*version*/) { archive(x, y); }
};

// Where sensors stand, and which are neighbours.
class SensorField {
 public:
  static constexpr std::size_t kMostSensors = 10'000;

  // Without a `range` in metres, two are neighbours if no third is inside the circle that has them at opposite ends.
  SensorField(std::map<SensorId, Position> positions, bool in_degrees, std::optional<double> range = std::nullopt);

  const std::map<SensorId, Position>& positions() const { return positions_; }
  double metres_between(Position a, Position b) const;
  // None for a sensor without a position.
  const std::vector<SensorId>& neighbours_of(SensorId sensor);
  // Splits the sensors into the sets that neighbours connect. Each is in order, and so are the sets.
  std::vector<std::vector<SensorId>> connected(const std::vector<SensorId>& sensors);

 private:
  Position offset(Position from, Position to) const;

  std::map<SensorId, Position> positions_;
  Position metres_per_unit_{1, 1};
  std::optional<double> range_;
  std::map<SensorId, std::vector<SensorId>> neighbours_;  // Of those that were asked for.
};

}  // namespace bennu::mining

#include "operators/mining/field.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

namespace bennu::mining {
namespace {

constexpr double kMetresPerDegree = 111'195;
// So that on a grid, rounding does not decide about the diagonals.
constexpr double kSlack = 1e-6;

double dot(Position a, Position b) { return (a.x * b.x) + (a.y * b.y); }

}  // namespace

SensorField::SensorField(std::map<SensorId, Position> positions, bool in_degrees, std::optional<double> range)
    : positions_(std::move(positions)), range_(range) {
  if (!in_degrees || positions_.empty()) return;
  const double latitude = positions_.begin()->second.y / 180 * std::numbers::pi;
  metres_per_unit_ = {std::round(kMetresPerDegree * std::cos(latitude)), kMetresPerDegree};
}

Position SensorField::offset(Position from, Position to) const {
  return {(to.x - from.x) * metres_per_unit_.x, (to.y - from.y) * metres_per_unit_.y};
}

double SensorField::metres_between(Position a, Position b) const { return std::sqrt(dot(offset(a, b), offset(a, b))); }

const std::vector<SensorId>& SensorField::neighbours_of(SensorId sensor) {
  const auto [entry, is_new] = neighbours_.try_emplace(sensor);
  const auto own = positions_.find(sensor);
  if (!is_new || own == positions_.end()) return entry->second;
  std::vector<std::pair<SensorId, Position>> others;
  for (const auto& [other, position] : positions_) {
    if (other != sensor) others.emplace_back(other, offset(own->second, position));
  }
  std::ranges::sort(others, {},
                    [](const auto& other) { return std::pair(dot(other.second, other.second), other.first); });
  for (auto other = others.begin(); other != others.end(); ++other) {
    const Position far = other->second;
    if (range_ && dot(far, far) > *range_ * *range_ * (1 + kSlack)) break;
    const auto is_between = [&](const auto& third) {
      return dot(third.second, third.second) - dot(third.second, far) < -kSlack * dot(far, far);
    };
    if (range_ || std::none_of(others.begin(), other, is_between)) entry->second.push_back(other->first);
  }
  return entry->second;
}

std::vector<std::vector<SensorId>> SensorField::connected(const std::vector<SensorId>& sensors) {
  std::vector<std::vector<SensorId>> sets;
  for (std::set<SensorId> left(sensors.begin(), sensors.end()); !left.empty();) {
    std::vector<SensorId> reached = {left.extract(left.begin()).value()};
    for (std::size_t next = 0; next < reached.size(); ++next) {
      if (!positions_.contains(reached[next])) continue;
      for (const SensorId neighbour : neighbours_of(reached[next])) {
        if (left.erase(neighbour) > 0) reached.push_back(neighbour);
      }
    }
    std::ranges::sort(reached);
    sets.push_back(std::move(reached));
  }
  return sets;
}

}  // namespace bennu::mining

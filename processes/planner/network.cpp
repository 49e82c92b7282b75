#include "processes/planner/network.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace bennu::planner {
namespace {

using mining::Position;
using mining::SensorField;

// Table 2 of the AnduIN paper, by how a column's name starts. Any other column counts as the cheapest, light.
constexpr auto kSamples =
    std::to_array<std::pair<std::string_view, double>>({{"temp", 270.92}, {"hum", 75.92}, {"co2", 237.5}, {"", 23.4}});

// The mean depth in a balanced binary tree whose root is the base.
double balanced_depth(double sensors) {
  double sum = 0;
  double left = sensors;
  for (int depth = 1; left > 0; ++depth) {
    const double level = std::min(left, std::ldexp(1.0, depth));
    sum += depth * level;
    left -= level;
  }
  return sum / sensors;
}

// Counts hops along the shortest routes.
class Radio {
 public:
  Radio(const SensorField& field, double range) : field_(field), range_(range * (1 + 1e-9)) {}

  // For each sensor that has a position.
  std::map<SensorId, int> hops_from(Position origin) const {
    std::map<SensorId, int> hops;
    std::vector<std::pair<SensorId, Position>> left(field_.positions().begin(), field_.positions().end());
    std::vector<std::pair<Position, int>> reached = {{origin, 0}};
    for (std::size_t next = 0; next < reached.size(); ++next) {
      const auto [from, count] = reached[next];
      std::erase_if(left, [&, from = from, count = count](const auto& sensor) {
        if (field_.metres_between(from, sensor.second) > range_) return false;
        reached.emplace_back(sensor.second, hops[sensor.first] = count + 1);
        return true;
      });
    }
    if (left.empty()) return hops;
    throw UsageError(fmt::format("sensor {} is out of the radio's reach", left.front().first),
                     "Check `radio`, `base_x` and `base_y`.");
  }

 private:
  const SensorField& field_;
  double range_;
};

struct Mean {
  double sum = 0;
  double count = 0;

  void add(const int* value) {
    if (value == nullptr) return;
    sum += *value;
    ++count;
  }
  double value_or(double otherwise) const { return count > 0 ? sum / count : otherwise; }
};

SensorId nearest_leader(SensorId sensor, const cql::Network& network, const SensorField& field) {
  const Position* own = lookup(field.positions(), sensor);
  std::optional<std::pair<double, SensorId>> best;
  for (const auto& [member, leader] : network.leaders) {
    if (member != leader) continue;
    const Position* other = lookup(field.positions(), leader);
    const std::pair distance(own != nullptr && other != nullptr ? field.metres_between(*own, *other) : HUGE_VAL,
                             leader);
    best = std::min(best.value_or(distance), distance);
  }
  return best->second;
}

void count_hops(SensorNetwork& network, const SensorField& field) {
  const Radio radio(field, network.params.number("radio"));
  const std::map<SensorId, int> from_base =
      radio.hops_from({network.params.number("base_x"), network.params.number("base_y")});
  Mean all;
  Mean leaders;
  Mean members;
  for (const auto& [sensor, hops] : from_base) all.add(&hops);
  for (const auto& [leader, cluster] : network.clusters) {
    if (!field.positions().contains(leader)) continue;
    const std::map<SensorId, int> from_leader = radio.hops_from(field.positions().at(leader));
    for (const SensorId member : cluster) {
      leaders.add(lookup(from_base, leader));
      if (member != leader) members.add(lookup(from_leader, member));
    }
  }
  network.hops_to_base = all.value_or(network.hops_to_base);
  network.leader_hops_to_base = leaders.value_or(network.leader_hops_to_base);
  network.hops_to_leader = members.value_or(network.hops_to_leader);
}

}  // namespace

Device::Device(const Params& params)
    : wake(params.number("wake")),
      first_byte(params.number("send_1")),
      further_byte(std::max(0.0, params.number("send_10") - first_byte) / 9),
      addition(params.number("addition")),
      multiplication(params.number("multiplication")),
      division(params.number("division")),
      battery_joules(params.number("battery")),
      ram_bytes(params.size("ram")) {
  for (const auto& [column, cost] : params.named_texts("sample")) samples[column] = parse_number(cost);
}

double Device::sample(const std::string& column) const {
  if (const double* given = lookup(samples, column)) return *given;
  return std::ranges::find_if(kSamples, [&](const auto& kind) { return lower_case(column).starts_with(kind.first); })
      ->second;
}

double Device::send(double bytes, double hops) const {
  return (hops * (first_byte + ((bytes - 1) * further_byte))) + ((hops - 1) * wake);
}

SensorNetwork::SensorNetwork(const cql::Stream& stream, const cql::Catalogue& catalogue)
    : params(cql::network_params(), stream.network->with),
      device(params),
      tag(params.text("tag")),
      rate(1 / std::chrono::duration<double>(stream.network->sampling).count()) {
  const std::vector<SensorId> known = catalogue.sensors_of(&stream);
  const SensorField field = catalogue.field_of(&stream);
  sensors = std::max(static_cast<double>(known.size()), params.has("sensors") ? params.number("sensors") : 1);
  for (const SensorId sensor : stream.network->leaders.empty() ? std::vector<SensorId>() : known) {
    const SensorId* named = lookup(stream.network->leaders, sensor);
    clusters[named != nullptr ? *named : nearest_leader(sensor, *stream.network, field)].push_back(sensor);
  }
  hops_to_base = params.has("hops") ? params.number("hops") : balanced_depth(sensors);
  leader_hops_to_base = std::max(1.0, hops_to_base - 1);
  if (params.has("radio")) count_hops(*this, field);
}

}  // namespace bennu::planner

#include "processes/cql/catalogue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/containers.hpp"
#include "base/text.hpp"

namespace bennu::cql {
namespace {

std::string listed(const std::vector<Field>& fields) {
  Names parts;
  for (const Field& field : fields) parts.push_back(fmt::format("{} {}", field.name, type_name(field.type)));
  return fmt::format("{}", fmt::join(parts, ", "));
}

bool measures_all(const Sensor& sensor, const Stream& stream) {
  return sensor.measures.empty() || std::ranges::all_of(stream.columns, [&](const Field& column) {
           const auto is_it = [&](const Field& measure) { return lower_case(measure.name) == lower_case(column.name); };
           return column.name == kSensorColumn || std::ranges::any_of(sensor.measures, is_it);
         });
}

ParamSpec amount(std::string_view name, std::string_view help, std::string_view unit, std::string_view initial) {
  return {
      .name = name, .kind = ParamKind::kNumber, .help = help, .unit = unit, .initial = initial, .min = 0, .max = 1e12};
}

}  // namespace

void Stream::check_loaded() const {
  const auto has_text = [&](std::string_view key) {
    const Setting* setting = lookup(origin.with, key);
    return setting != nullptr && std::holds_alternative<std::string>(*setting);
  };
  bool is_sound = std::ranges::all_of(columns, [](const Field& column) { return column.type <= Type::kVector; }) &&
                  (!is_on_motes() || (network && has_text("listen"))) &&
                  (origin.type != "file.read" || has_text("path"));
  if (network) {
    const auto has_a_leader = [&](const auto& entry) {
      const SensorId* own = lookup(network->leaders, entry.second);
      return own != nullptr && *own == entry.second;
    };
    is_sound = is_sound && network->sampling > 0us && std::ranges::all_of(network->leaders, has_a_leader) &&
               contains(columns, Field{std::string(kSensorColumn), Type::kInt});
  }
  Reader::require(is_sound, "a stream is not one that CREATE STREAM makes");
}

std::vector<SensorId> Catalogue::sensors_of(const Stream* stream) const {
  const bool has_network = stream != nullptr && stream->network;
  std::set<SensorId> members;
  for (const auto& [id, sensor] : sensors) {
    if (!has_network || measures_all(sensor, *stream)) members.insert(id);
  }
  if (has_network) {
    for (const auto& [id, leader] : stream->network->leaders) members.insert(id);
  }
  return {members.begin(), members.end()};
}

mining::SensorField Catalogue::field_of(const Stream* stream, std::optional<double> range) const {
  std::map<SensorId, mining::Position> positions;
  for (const SensorId id : sensors_of(stream)) {
    if (const Sensor* sensor = lookup(sensors, id); sensor != nullptr && sensor->position) {
      positions[id] = *sensor->position;
    }
  }
  return {std::move(positions), is_in_degrees(), range};
}

bool Catalogue::is_in_degrees() const {
  return std::ranges::any_of(sensors, [](const auto& entry) { return entry.second.in_degrees; });
}

Batch Catalogue::list_streams() const {
  BatchBuilder rows(Schema({{"name"}, {"kind"}, {"columns"}, {"from"}}));
  for (const auto& [key, stream] : streams) {
    const char* plain = stream.is_table ? "table" : "stream";
    const char* kind = stream.network ? "network" : plain;
    rows.add({stream.name, stream.view.empty() ? kind : "view", listed(stream.columns),
              stream.view.empty() ? stream.origin.type : stream.view});
  }
  return rows.finish();
}

Batch Catalogue::list_sensors() const {
  BatchBuilder rows(Schema({{"id", Type::kInt},
                            {"measures"},
                            {is_in_degrees() ? "longitude" : "x", Type::kDouble},
                            {is_in_degrees() ? "latitude" : "y", Type::kDouble}}));
  for (const auto& [id, sensor] : sensors) {
    rows.add({id, listed(sensor.measures), sensor.position ? Value(sensor.position->x) : Value(),
              sensor.position ? Value(sensor.position->y) : Value()});
  }
  return rows.finish();
}

// The costs are those of Tables 2 and 3 of Klan, Hose and Sattler's AnduIN paper, which measured a Tmote Sky.
const std::vector<ParamSpec>& network_params() {
  using enum ParamKind;
  static const std::vector<ParamSpec> kParams = {
      {.name = "sensors", .kind = kInteger, .help = "How many, if not all are added.", .min = 1, .max = 1e9},
      {.name = "hops", .kind = kNumber, .help = "From a sensor to the base, on average.", .min = 1, .max = 1e6},
      amount("radio", "How far a hop reaches.", "m", ""),
      {.name = "base_x", .kind = kNumber, .help = "Where the base stands.", .initial = "0"},
      {.name = "base_y", .kind = kNumber, .help = "Likewise.", .initial = "0"},
      {.name = "tag", .help = "Of the sensors' layers, and the start of their names.", .initial = "sensor"},
      {.name = "centre", .help = "A tag that the nodes for the rest of a query must have."},
      amount("wake", "Waking up.", "µJ", "0.416"),
      amount("send_1", "Sending 1 byte.", "µJ", "240.19"),
      amount("send_10", "Sending 10 bytes.", "µJ", "252.93"),
      amount("addition", "Also a comparison.", "µJ", "0.010"),
      amount("multiplication", "", "µJ", "0.08"),
      amount("division", "", "µJ", "0.140"),
      {.name = "sample", .kind = kTexts, .help = "For each column, what measuring it takes.", .unit = "µJ"},
      amount("battery", "What a sensor's battery holds.", "J", "27000"),
      {.name = "ram", .kind = kSize, .help = "Of a mote.", .initial = "10KiB"}};
  return kParams;
}

}  // namespace bennu::cql

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/batch.hpp"
#include "operators/api/registry.hpp"
#include "operators/mining/field.hpp"

// What queries can name. A core stores it, so members are only added, as docs/formats.md says.
namespace bennu::cql {

using mining::SensorId;

constexpr std::size_t kMostStreams = 1000;
constexpr std::size_t kMostLeaders = 100;
// In every stream of a network.
constexpr std::string_view kSensorColumn = "id";
// In place of an operator type: motes that run a generated program, and send to the address `listen`.
constexpr std::string_view kMotes = "motes";

struct Sensor {
  std::vector<Field> measures;  // Empty if it is not said.
  std::optional<mining::Position> position;
  bool in_degrees = false;

  void serialize(auto& archive, unsigned /*version*/) { archive(measures, position, in_degrees); }
};

// The operator that reads a stream.
struct Origin {
  std::string type;  // Empty if none is given yet.
  Settings with;
  std::string node;  // Empty for any.

  void serialize(auto& archive, unsigned /*version*/) { archive(type, with, node); }
};

struct Network {
  Duration sampling{};
  std::map<SensorId, SensorId> leaders;  // Of each sensor that is named. A leader is its own.
  Settings with;                         // For `network_params`.
  bool is_recorded = false;              // The origin is one file with the readings of all sensors.

  void serialize(auto& archive, unsigned /*version*/) { archive(sampling, leaders, with, is_recorded); }
};

struct Stream {
  std::string name;
  std::vector<Field> columns;  // As declared; empty if they are not.
  bool is_table = false;
  Origin origin;
  std::optional<Network> network;
  std::string view;  // A query, in place of an origin.

  bool is_surveyed = false;
  std::optional<Schema> found;  // All that the origin puts out, if the survey could tell.

  bool is_on_motes() const { return origin.type == kMotes; }
  bool is_on_layers() const { return network && !network->is_recorded && !is_on_motes(); }

  void serialize(auto& archive, unsigned /*version*/) {
    archive(name, columns, is_table, origin, network, view, is_surveyed, found);
    if (archive.kLoading) check_loaded();
  }
  // Throws a DecodeError unless it has the shape that statements give it.
  void check_loaded() const;
};

struct Catalogue {
  std::map<SensorId, Sensor> sensors;
  std::map<std::string, Stream> streams;        // By their names in lower case.
  std::map<std::string, double> selectivities;  // By the name of a step: what is assumed until it is measured.

  // The sensors that measure all of a network's columns, and those that it names. Without a network, all.
  std::vector<SensorId> sensors_of(const Stream* stream) const;
  // Of those that have a position.
  mining::SensorField field_of(const Stream* stream, std::optional<double> range = std::nullopt) const;
  bool is_in_degrees() const;

  // For SHOW.
  Batch list_streams() const;
  Batch list_sensors() const;

  void serialize(auto& archive, unsigned /*version*/) { archive(sensors, streams, selectivities); }
};

// What may follow a network's WITH: its shape, and its devices' costs.
const std::vector<ParamSpec>& network_params();

}  // namespace bennu::cql

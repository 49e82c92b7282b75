#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/containers.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "operators/io/specs.hpp"
#include "operators/outside/access.hpp"
#include "processes/cql/files.hpp"
#include "processes/cql/scope.hpp"
#include "processes/rules.hpp"
#include "processes/template.hpp"

// The statements that change the catalogue.
namespace bennu::cql {
namespace {

constexpr std::string_view kDefaultMoteAddress = "127.0.0.1:7500";

void start_paths_in(const std::string& folder, const OperatorSpec& spec, Settings& with) {
  for (const ParamSpec& param : spec.params) {
    Setting* setting = param.kind == ParamKind::kPath && !folder.empty() ? lookup(with, param.name) : nullptr;
    auto* path = setting != nullptr ? std::get_if<std::string>(setting) : nullptr;
    if (path != nullptr && !path->starts_with("${"))
      *path = (std::filesystem::path(folder) / *path).lexically_normal().string();
  }
}

void add_sensors(const std::map<SensorId, Sensor>& added, std::size_t position, Catalogue& catalogue,
                 const Site& site) {
  const Sensor& sample = added.begin()->second;
  std::size_t count = added.size();
  for (const auto& [id, other] : catalogue.sensors) {
    if (added.contains(id)) continue;
    ++count;
    if (sample.position && other.position && sample.in_degrees != other.in_degrees) {
      site.fail(position, fmt::format("sensor {} has its position in {}", id, other.in_degrees ? "degrees" : "metres"),
                "Give all in the same way.");
    }
  }
  if (count > mining::SensorField::kMostSensors) {
    site.fail(position, fmt::format("there would be more than {} sensors", mining::SensorField::kMostSensors));
  }
  for (const auto& [id, sensor] : added) catalogue.sensors[id] = sensor;
}

void add_from_file(const AddSensors& add, Environment& environment, const Site& site) {
  const OperatorSpec reader = file_read_spec();
  Settings with = site.settings(add.options, reader.params);
  with["path"] = add.path.text;
  start_paths_in(environment.folder, reader, with);
  std::map<SensorId, Sensor> sensors;
  site.attempt(add.path.position, [&] { sensors = read_sensors(with); }, add.options);
  for (auto& [id, sensor] : sensors) sensor.measures = add.measures;
  add_sensors(sensors, add.path.position, environment.catalogue, site);
}

void complete_network(Stream& stream, const CreateStream& create, const Site& site) {
  if (stream.columns.empty()) site.fail(create.name.position, "a network's stream must declare its columns");
  const auto id =
      std::ranges::find(stream.columns, kSensorColumn, [](const Field& field) { return lower_case(field.name); });
  if (id == stream.columns.end()) {
    stream.columns.insert(stream.columns.begin(), {std::string(kSensorColumn), Type::kInt});
  } else if (id->name = kSensorColumn; id->type != Type::kInt) {
    site.fail(create.name.position, "the column \"id\" has the sensors' numbers, and must be an int");
  }
  std::erase(stream.columns, Field{std::string(kTimestampColumn), Type::kTimestamp});
  if (stream.origin.type.empty()) stream.origin.type = kMotes;
  stream.network->with = site.settings(create.network_options, network_params());
  const auto check = [&] {
    const Params params(network_params(), stream.network->with);
    check_node_name(params.text("tag"));
    if (params.has("centre")) check_node_name(params.text("centre"));
    for (const auto& [name, cost] : params.named_texts("sample")) {
      const bool is_column = std::ranges::find(stream.columns, name, &Field::name) != stream.columns.end();
      if (!is_column || parse_number(cost) < 0)
        refuse("sample", in_quotes(name) + " is no column, or its cost is negative", "");
    }
  };
  site.attempt(create.name.position, check, create.network_options);
}

void complete_motes(Stream& stream, const CreateStream& create, const Site& site) {
  const std::size_t position = create.origin_position;
  if (!stream.network) site.fail(position, "motes need a NETWORK");
  if (stream.network->sampling % 1s != 0us || stream.network->sampling > 24h) {
    site.fail(position, "the SAMPLING of motes is in whole seconds, up to a day");
  }
  for (const auto& [name, type] : stream.columns) {
    if (type != Type::kInt && type != Type::kDouble && type != Type::kBool) {
      site.fail(position,
                "the column " + in_quotes(name) + " is not an int, a double or a bool, which is all that motes have");
    }
  }
  const std::vector<ParamSpec> declared = {{.name = "listen", .initial = kDefaultMoteAddress},
                                           {.name = "insecure", .kind = ParamKind::kFlag}};
  const Settings with = stream.origin.with = site.settings(create.origin_options, declared);
  const auto check = [&] {
    stream.origin.with["listen"] = outside::Endpoint::parse(Params(declared, with).text("listen")).text();
  };
  site.attempt(position, check, create.origin_options);
}

void complete_origin(Stream& stream, const CreateStream& create, const Environment& environment, const Site& site) {
  const std::size_t position = create.origin_position;
  site.attempt(position, [&] { site.registry().at(stream.origin.type); });
  const OperatorSpec& spec = site.registry().at(stream.origin.type);
  if (spec.role != Role::kSource) site.fail(position, "the operator is no source");
  stream.origin.with = site.settings(create.origin_options, spec.params);
  if (environment.runs_here) start_paths_in(environment.folder, spec, stream.origin.with);
  const auto check = [&] {
    // What differs from sensor to sensor is checked when they start.
    const auto is_open = [](const auto& entry) { return !references_in(entry.second).empty(); };
    if (stream.network && std::ranges::any_of(stream.origin.with, is_open)) return;
    site.registry().create(stream.origin.type, origin_settings(stream, site.registry()));
  };
  site.attempt(position, check, create.origin_options);
}

void create_stream(const CreateStream& create, Environment& environment, const Site& site) {
  std::map<std::string, Stream>& streams = environment.catalogue.streams;
  const std::string key = lower_case(create.name.text);
  Stream stream = create.stream;
  if (stream.network) complete_network(stream, create, site);
  if (!stream.origin.node.empty()) site.attempt(create.origin_position, [&] { check_node_name(stream.origin.node); });
  if (stream.is_on_motes()) {
    complete_motes(stream, create, site);
  } else if (!stream.origin.type.empty()) {
    complete_origin(stream, create, environment, site);
  }
  const Stream* known = lookup(streams, key);
  if (known != nullptr && !create.replaces && encode(*known) != encode(stream)) {
    site.fail(create.name.position, "there is another stream of that name", "Use CREATE OR REPLACE, or DROP it first.");
  }
  if (known == nullptr && streams.size() >= kMostStreams) {
    site.fail(create.name.position, fmt::format("there would be more than {} streams", kMostStreams));
  }
  if (create.view) {
    const BoundQuery bound = bind_query(*create.view, site.text(), environment);
    if (bound.catalogue->streams.contains(key)) site.fail(create.name.position, "the view would use itself");
  }
  streams[key] = std::move(stream);
}

void drop(const Drop& what, Catalogue& catalogue, const Site& site) {
  const bool is_sensor = what.kind == Drop::Kind::kSensor;
  if ((is_sensor ? catalogue.sensors.erase(parse_integer(what.name.text))
                 : catalogue.streams.erase(lower_case(what.name.text))) == 0) {
    site.fail(what.name.position,
              fmt::format("there is no {} {}", is_sensor ? "sensor" : "stream", in_quotes(what.name.text)));
  }
}

}  // namespace

bool define(const Statement& statement, std::string_view script, Environment& environment) {
  if (std::holds_alternative<RunQuery>(statement) || std::holds_alternative<Show>(statement)) return false;
  std::size_t steps = 0;
  const Site site(script, *environment.registry, steps);
  Catalogue& catalogue = environment.catalogue;
  std::visit(
      Overloaded{[&](const AddSensor& add) { add_sensors({{add.id, add.sensor}}, add.position, catalogue, site); },
                 [&](const AddSensors& add) { add_from_file(add, environment, site); },
                 [&](const CreateStream& create) { create_stream(create, environment, site); },
                 [&](const Drop& what) { drop(what, catalogue, site); },
                 [&](const SetSelectivity& set) { catalogue.selectivities[set.step] = set.share; },
                 [](const auto& /*other*/) {}},
      statement);
  return true;
}

}  // namespace bennu::cql

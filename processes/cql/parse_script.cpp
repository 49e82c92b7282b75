#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "processes/cql/parser.hpp"

namespace bennu::cql {
namespace {

using expr::fail_at;

// What a mote's `long` holds.
constexpr std::int64_t kLargestSensorId = 2'147'483'647;

Type read_type(Cursor& cursor) {
  using Spelling = std::pair<std::string_view, Type>;
  constexpr auto kTypes = std::to_array<Spelling>({{"int", Type::kInt},
                                                   {"double", Type::kDouble},
                                                   {"text", Type::kText},
                                                   {"bool", Type::kBool},
                                                   {"timestamp", Type::kTimestamp},
                                                   {"vector", Type::kVector},
                                                   {"integer", Type::kInt},
                                                   {"bigint", Type::kInt},
                                                   {"float", Type::kDouble},
                                                   {"real", Type::kDouble},
                                                   {"varchar", Type::kText},
                                                   {"string", Type::kText},
                                                   {"boolean", Type::kBool}});
  for (const auto& [word, type] : kTypes) {
    if (!cursor.take(word)) continue;
    cursor.take("PRECISION");
    if (type == Type::kText && cursor.take("(")) {
      cursor.number("a length");
      cursor.need(")");
    }
    return type;
  }
  cursor.expected("a type", "There are int, double, text, bool, timestamp and vector.");
}

std::vector<Field> read_columns(Cursor& cursor) {
  std::vector<Field> columns;
  if (!cursor.take("(")) return columns;
  read_list(cursor, [&] {
    const Word name = read_name(cursor, "a column");
    const std::string lower = lower_case(name.text);
    if (std::ranges::any_of(columns, [&](const Field& other) { return lower_case(other.name) == lower; })) {
      fail_at(cursor.text(), name.position, "the column " + in_quotes(name.text) + " is named twice");
    }
    const Type type = read_type(cursor);
    if (lower == kTimestampColumn && type != Type::kTimestamp) {
      fail_at(cursor.text(), name.position, "the rows' time must be of the type timestamp");
    }
    columns.push_back({lower == kTimestampColumn ? lower : name.text, type});
  });
  cursor.need(")");
  return columns;
}

struct Coordinate {
  double value = 0;
  bool in_degrees = false;
  bool is_longitude = false;  // It says so.
};

Coordinate read_coordinate(Cursor& cursor) {
  const std::size_t position = cursor.position();
  Coordinate read{.value = cursor.number("a coordinate")};
  read.in_degrees = cursor.take("°") || cursor.take("º");
  if (!read.in_degrees) return read;
  double part = 1;
  for (const char* mark : {"'", "\""}) {
    if (!cursor.at_number()) break;
    const double sixtieths = cursor.number("a number");
    if (sixtieths < 0 || sixtieths >= 60) fail_at(cursor.text(), position, "minutes and seconds are below 60");
    read.value += std::copysign(sixtieths / (part *= 60), read.value);
    if (!cursor.take("''") && !cursor.take("′") && !cursor.take("″")) cursor.need(mark);
  }
  read.is_longitude = cursor.at("E") || cursor.at("W");
  if (cursor.take("S") || cursor.take("W")) {
    read.value = -read.value;
  } else if (!cursor.take("N")) {
    cursor.take("E");
  }
  return read;
}

void read_position(Cursor& cursor, Sensor& sensor) {
  cursor.need("[");
  const std::size_t position = cursor.position();
  Coordinate first = read_coordinate(cursor);
  cursor.need(",");
  Coordinate second = read_coordinate(cursor);
  cursor.need("]");
  if (first.in_degrees != second.in_degrees) fail_at(cursor.text(), position, "only one coordinate is in degrees");
  if (first.in_degrees && !first.is_longitude) std::swap(first, second);
  if (first.in_degrees && (std::abs(first.value) > 180 || std::abs(second.value) > 90)) {
    fail_at(cursor.text(), position, "this is no place on Earth", "The latitude comes first.");
  }
  sensor.position = {first.value, second.value};
  sensor.in_degrees = first.in_degrees;
}

SensorId read_sensor_id(Cursor& cursor) { return cursor.integer("a sensor's number", 0, kLargestSensorId); }

Statement read_add(Cursor& cursor) {
  if (cursor.take("SENSORS")) {
    AddSensors add{.measures = read_columns(cursor)};
    cursor.need("FROM");
    cursor.need("FILE");
    add.path.position = cursor.position();
    add.path.text = cursor.quoted_text("a path");
    add.options = read_options(cursor);
    return add;
  }
  cursor.need("SENSOR");
  AddSensor add{.position = cursor.position()};
  add.id = read_sensor_id(cursor);
  add.sensor.measures = read_columns(cursor);
  if (cursor.take("LOCALIZATION") || cursor.take("LOCALISATION")) read_position(cursor, add.sensor);
  return add;
}

// Those in brackets, however deep, are led by the outermost sensor before them.
void read_sensors(Cursor& cursor, Network& network, std::optional<SensorId> leader, std::size_t nesting) {
  const auto refuse = [&](std::size_t position, const std::string& cause) { fail_at(cursor.text(), position, cause); };
  if (nesting > kMostQueryNesting) {
    refuse(cursor.position(), fmt::format("the network is nested more than {} deep", kMostQueryNesting));
  }
  std::size_t leaders = 0;
  do {
    const std::size_t position = cursor.position();
    const SensorId id = read_sensor_id(cursor);
    if (!network.leaders.emplace(id, leader.value_or(id)).second) refuse(position, "the sensor is named twice");
    if (!leader && ++leaders > kMostLeaders)
      refuse(position, fmt::format("there are more than {} leaders", kMostLeaders));
    if (network.leaders.size() > mining::SensorField::kMostSensors) {
      refuse(position, fmt::format("there are more than {} sensors", mining::SensorField::kMostSensors));
    }
    if (cursor.take("(")) {
      read_sensors(cursor, network, leader.value_or(id), nesting + 1);
      cursor.need(")");
    }
  } while (cursor.take(",") || cursor.at_number());
}

void read_network(Cursor& cursor, CreateStream& create) {
  Network& network = create.stream.network.emplace();
  if (cursor.take("[") && !cursor.take("]")) {
    read_sensors(cursor, network, std::nullopt, 0);
    cursor.need("]");
  }
  cursor.need("SAMPLING");
  network.sampling = cursor.duration();
  if (cursor.take("WITH")) create.network_options = read_options(cursor);
}

void read_origin(Cursor& cursor, CreateStream& create) {
  struct Kind {
    std::string_view word;
    std::string_view type;
    std::string_view key;  // Of the text that follows the word.
  };
  constexpr auto kKinds = std::to_array<Kind>({{"FILE", "file.read", "path"},
                                               {"TCP", "tcp.read", "listen"},
                                               {"UDP", "udp.read", "listen"},
                                               {"MQTT", "mqtt.read", "broker"},
                                               {"MOTES", kMotes, "listen"}});
  Origin& origin = create.stream.origin;
  create.origin_position = cursor.position();
  const auto kind = std::ranges::find_if(kKinds, [&](const Kind& one) { return cursor.take(one.word); });
  if (kind != kKinds.end()) {
    origin.type = kind->type;
    const std::size_t position = cursor.position();
    if (cursor.at("'") || cursor.at_number() || kind->key == "path") {
      const bool is_port = cursor.at_number() && kind->key == "listen";
      std::string text = is_port ? std::to_string(cursor.integer("a port", 1, 65'535)) : cursor.quoted_text("a path");
      create.origin_options.push_back({{std::string(kind->key), position}, std::move(text), position});
    }
  } else if (cursor.take("OPERATOR")) {
    create.origin_position = cursor.position();
    origin.type = cursor.quoted_text("a source's type");
  } else {
    cursor.expected("FILE, TCP, UDP, MQTT, MOTES or OPERATOR");
  }
  for (Option& option : read_options(cursor)) create.origin_options.push_back(std::move(option));
  if (cursor.take("ON")) origin.node = cursor.at("'") ? cursor.quoted_text("a node") : cursor.hyphenated_name("a node");
}

Statement read_create(Cursor& cursor) {
  CreateStream create{.replaces = cursor.take("OR")};
  if (create.replaces) cursor.need("REPLACE");
  const bool is_view = cursor.take("VIEW");
  create.stream.is_table = !is_view && cursor.take("TABLE");
  if (!is_view && !create.stream.is_table && !cursor.take("STREAM")) cursor.expected("STREAM, TABLE or VIEW");
  create.name = read_name(cursor, "a name");
  create.stream.name = create.name.text;
  create.origin_position = create.name.position;
  if (is_view) cursor.need("AS");
  if (is_view || (!create.stream.is_table && cursor.take("AS"))) {
    const std::size_t first = cursor.position();
    create.view = read_query(cursor);
    create.stream.view = cursor.since(first);
    return create;
  }
  create.stream.columns = read_columns(cursor);
  if (!create.stream.is_table && cursor.take("NETWORK")) read_network(cursor, create);
  if (cursor.take("FROM")) read_origin(cursor, create);
  return create;
}

Statement read_drop(Cursor& cursor) {
  if (cursor.take("SENSOR")) {
    const std::size_t position = cursor.position();
    return Drop{Drop::Kind::kSensor, {std::to_string(read_sensor_id(cursor)), position}};
  }
  if (!cursor.take("STREAM") && !cursor.take("TABLE") && !cursor.take("VIEW")) {
    cursor.expected("STREAM, TABLE, VIEW or SENSOR", cursor.at("QUERY") ? "`bennu stop` ends a query." : "");
  }
  return Drop{Drop::Kind::kStream, read_name(cursor, "a name")};
}

Statement read_show(Cursor& cursor) {
  using enum Show::Kind;
  if (cursor.take("STREAMS") || cursor.take("TABLES")) return Show{kStreams};
  if (cursor.take("SENSORS")) return Show{kSensors};
  if (cursor.take("QUERIES")) return Show{kQueries};
  if (cursor.take("IMAGES")) return Show{kImages};
  if (!cursor.take("IMAGE")) cursor.expected("STREAMS, SENSORS, QUERIES, IMAGES or IMAGE");
  return Show{kImage,
              cursor.at_number() ? static_cast<std::uint64_t>(cursor.integer("a version", 1, 1'000'000'000)) : 0};
}

Statement read_set(Cursor& cursor) {
  cursor.need("SELECTIVITY");
  SetSelectivity set{.step = lower_case(cursor.name("a step's name"))};
  cursor.need("=");
  const std::size_t position = cursor.position();
  set.share = cursor.number("a number");
  if (set.share < 0 || set.share > 1) fail_at(cursor.text(), position, "a selectivity is from 0 to 1");
  return set;
}

Statement read_statement(Cursor& cursor) {
  if (cursor.take("CREATE")) return read_create(cursor);
  if (cursor.take("ADD")) return read_add(cursor);
  if (cursor.take("DROP")) return read_drop(cursor);
  if (cursor.take("SHOW")) return read_show(cursor);
  if (cursor.take("SET")) return read_set(cursor);
  RunQuery run{.only_explains = cursor.take("EXPLAIN")};
  if (!run.only_explains && !at_statement(cursor) && !cursor.at("(")) {
    cursor.expected("SELECT, EXPLAIN, CREATE, ADD, DROP, SET or SHOW");
  }
  const std::size_t first = cursor.position();
  run.query = read_query(cursor);
  run.text = cursor.since(first);
  return run;
}

}  // namespace

std::vector<Statement> parse_script(std::string_view script) {
  std::vector<Statement> statements;
  for (Cursor cursor(script); !cursor.at_end();) {
    if (cursor.take(";")) continue;
    statements.push_back(read_statement(cursor));
    if (!cursor.at_end() && !cursor.at(";") && !at_statement(cursor)) cursor.expected("the end of the statement");
  }
  return statements;
}

}  // namespace bennu::cql

#include "processes/cql/files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "operators/api/harness.hpp"
#include "operators/io/specs.hpp"
#include "operators/io/survey.hpp"
#include "operators/io/time_reader.hpp"
#include "operators/relation/cursor.hpp"

namespace bennu::cql {
namespace {

constexpr std::string_view kFileRead = "file.read";

Settings as_table(Settings with) {
  with.erase("time");
  with["step"] = "1us";
  return with;
}

std::optional<Schema> columns_of(const Settings& with) {
  const OperatorSpec reader = file_read_spec();
  return reader.create(Params(reader.params, with))->describe({});
}

bool is_time_of_day(std::string_view text) {
  return text.find(':') != std::string_view::npos && parse_timestamp("2000-01-01 " + std::string(text));
}

// Judged by most of the first values, as there may be a row of units.
bool mostly_holds(const Column& column, bool (*fits)(std::string_view)) {
  constexpr std::size_t kJudged = 20;
  int lead = 0;
  for (std::size_t row = 0; row < std::min(kJudged, column.rows()); ++row) {
    if (column.has(row)) lead += fits(to_text(column.value(row))) ? 1 : -1;
  }
  return lead > 0;
}

// A number counts only under a heading that says so.
Names time_columns(const Batch& rows) {
  Names dates;
  Names times_of_day;
  for (const auto& [name, type] : rows.schema().fields()) {
    const bool may_be_time = type == Type::kText || lower_case(name) == "time" || lower_case(name) == "ts";
    if (!may_be_time) continue;
    if (mostly_holds(*rows.find(name), is_time_of_day)) {
      times_of_day.push_back(name);
    } else if (mostly_holds(*rows.find(name), looks_like_time)) {
      dates.push_back(name);
    }
  }
  if (dates.size() > 1) {
    throw UsageError(
        fmt::format("the rows' time could be in {}", fmt::join(dates, " or ")),
        fmt::format("Say which, as in CREATE STREAM … FROM FILE … (time => {}).", relation::name_text(dates.front())));
  }
  if (dates.size() == 1 && times_of_day.size() == 1) dates.push_back(times_of_day.front());
  return dates;
}

void survey_file(Stream& stream, const Registry& registry) {
  Settings& with = stream.origin.with;
  try {
    stream.found = columns_of(origin_settings(stream, registry));
    return;
  } catch (const UsageError& error) {
    const bool lacks_time = error.problem().key == "time" && error.problem().cause.starts_with("there is no column");
    if (!lacks_time || with.contains("time")) throw;
  }
  Harness reader(file_read_spec(), as_table(origin_settings(stream, registry)));
  reader.poll();
  if (reader.batches().empty()) {
    with["step"] = "1s";  // Without rows, it can stand for a stream and for a table.
  } else if (Names time = time_columns(reader.batches().front()); !time.empty()) {
    with["time"] = std::move(time);
  } else if (stream.network) {
    throw UsageError("the file has no column of times");
  } else {
    stream.is_table = true;
  }
  stream.found = columns_of(origin_settings(stream, registry));
}

std::size_t place_of(const Names& names, std::initializer_list<std::string_view> wanted) {
  const auto found =
      std::ranges::find_if(names, [&](const std::string& name) { return contains(wanted, lower_case(name)); });
  return static_cast<std::size_t>(found - names.begin());
}

// The places of a table's number, x and y.
struct SensorColumns {
  Names names;
  bool in_degrees = false;

  explicit SensorColumns(const Schema& schema) {
    Names all = schema.names();
    std::erase(all, kTimestampColumn);
    std::size_t x = place_of(all, {"longitude", "lon", "long", "lng"});
    std::size_t y = place_of(all, {"latitude", "lat"});
    in_degrees = std::max(x, y) < all.size();
    if (!in_degrees) {
      x = place_of(all, {"x"});
      y = place_of(all, {"y"});
    }
    if (std::max(x, y) >= all.size() && all.size() == 3) std::tie(x, y) = std::pair(1U, 2U);
    std::size_t id = place_of(all, {"id", "sensor", "sensorid"});
    if (id == all.size()) id = std::min(x, y) > 0 ? 0 : std::max(x, y) + 1;
    if (std::max({id, x, y}) >= all.size()) {
      throw UsageError("the file does not say which columns are the sensors' numbers and positions",
                       "Name them id, x and y, or id, latitude and longitude.");
    }
    names = {all[id], all[x], all[y]};
  }
};

double number_in(const Batch& rows, const std::string& name, std::size_t row) {
  const Value value = rows.find(name)->value(row);
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
  if (const auto* real = std::get_if<double>(&value); real != nullptr && std::isfinite(*real)) return *real;
  throw UsageError(
      fmt::format("the column {} has {} in place of a number", in_quotes(name), in_quotes(to_text(value))));
}

}  // namespace

Settings origin_settings(const Stream& stream, const Registry& registry) {
  Settings with = stream.origin.with;
  const std::vector<ParamSpec>& params = registry.at(stream.origin.type).params;
  const auto takes = [&](std::string_view key) {
    return std::ranges::find(params, key, &ParamSpec::name) != params.end() && !with.contains(key);
  };
  Names names;
  NamedTexts types;
  for (const Field& field : stream.columns) {
    if (stream.is_on_layers() && field.name == kSensorColumn) continue;
    names.push_back(field.name);
    if (field.name != kTimestampColumn) types.emplace_back(field.name, type_name(field.type));
  }
  const Setting* header = lookup(with, "header");
  const bool lacks_header = header != nullptr && *header == Setting("false");
  if (takes("names") && lacks_header && !names.empty()) with["names"] = std::move(names);
  if (takes("columns") && !types.empty()) with["columns"] = std::move(types);
  return stream.is_table && takes("step") ? as_table(std::move(with)) : with;
}

void survey(Stream& stream, const Registry& registry) {
  if (std::exchange(stream.is_surveyed, true) || stream.is_on_motes() || stream.is_on_layers()) return;
  if (stream.origin.type == kFileRead) {
    survey_file(stream, registry);
  } else if (stream.columns.empty()) {
    stream.found = registry.create(stream.origin.type, origin_settings(stream, registry))->describe({});
  }
}

void check_exists(const Stream& stream) {
  if (stream.origin.type != kFileRead || stream.is_on_layers()) return;
  const auto& path = std::get<std::string>(stream.origin.with.at("path"));
  if (matching_files(path).empty()) throw UsageError("there is no file " + in_quotes(path));
}

void allow_for_disorder(Stream& stream) {
  Settings& with = stream.origin.with;
  if (stream.origin.type != kFileRead || !stream.found || stream.is_table) return;
  if (with.contains("max_delay") || with.contains("step")) return;
  Settings patient = with;
  patient["max_delay"] = "3650000d";
  patient.erase("speed");
  Timestamp newest = kNoWatermark;
  Duration worst{};
  for (Harness reader(file_read_spec(), patient); reader.poll(); reader.clear()) {
    for (const Batch& rows : reader.batches()) {
      for (const std::int64_t microseconds : rows.find(kTimestampColumn)->ints()) {
        const Timestamp time{Duration(microseconds)};
        newest = std::max(newest, time);
        worst = std::max(worst, newest - time);
      }
    }
  }
  if (worst > 0us) with["max_delay"] = relation::duration_text(std::chrono::ceil<std::chrono::seconds>(worst));
}

std::map<SensorId, Sensor> read_sensors(Settings with) {
  std::map<SensorId, Sensor> sensors;
  for (Harness reader(file_read_spec(), as_table(std::move(with))); reader.poll(); reader.clear()) {
    if (const std::vector<Value> reasons = reader.column(kReasonColumn, kRejectedPort); !reasons.empty()) {
      throw UsageError(to_text(reasons.front()));
    }
    for (const Batch& rows : reader.batches()) {
      const SensorColumns columns(rows.schema());
      for (std::size_t row = 0; row < rows.rows(); ++row) {
        const double id = number_in(rows, columns.names[0], row);
        const mining::Position position{number_in(rows, columns.names[1], row), number_in(rows, columns.names[2], row)};
        if (id < 0 || id >= 0x1p31 || id != std::floor(id))
          throw UsageError(fmt::format("{} is no sensor's number", id));
        if (!sensors.emplace(static_cast<SensorId>(id), Sensor{.position = position, .in_degrees = columns.in_degrees})
                 .second) {
          throw UsageError(fmt::format("the file has sensor {} twice", id));
        }
      }
    }
    if (sensors.size() > mining::SensorField::kMostSensors) break;
  }
  if (sensors.empty()) throw UsageError("the file has no sensors");
  return sensors;
}

}  // namespace bennu::cql

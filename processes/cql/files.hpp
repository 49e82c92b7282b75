#pragma once

#include "processes/cql/catalogue.hpp"

// What is found out about a stream by looking at its file. Each throws a UsageError if the file cannot be read.
namespace bennu::cql {

// The origin's settings, with what its declaration adds to them.
Settings origin_settings(const Stream& stream, const Registry& registry);

// Fills in `found`. If a file has no column `timestamp`, its time is in the only one that holds times, or in a date and
// a time of day; without any, it is a table.
void survey(Stream& stream, const Registry& registry);

// Throws if the origin is one file or a glob, and there is none here.
void check_exists(const Stream& stream);

// Reads a surveyed file to its end, and sets its `max_delay`, unless it has one, so that no row will be late.
void allow_for_disorder(Stream& stream);

// From a table whose columns are a number and x and y, or latitude and longitude.
std::map<SensorId, Sensor> read_sensors(Settings with);

}  // namespace bennu::cql

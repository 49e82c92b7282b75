#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "operators/expr/embedded.hpp"
#include "operators/relation/window_clause.hpp"
#include "processes/cql/catalogue.hpp"

// CQL as it is written. Positions count bytes of the script, and what is wrong there is an expr::PlacedError.
namespace bennu::cql {

using expr::Syntax;
using relation::WindowClause;

constexpr std::size_t kMostScriptBytes = kMiB;
constexpr std::size_t kMostQueryNesting = 32;  // Of queries and views inside each other, and of a network's brackets.
constexpr std::size_t kMostListed = 1000;      // Entries of any one list, but that of a network's sensors.

struct Word {
  std::string text;
  std::size_t position = 0;
};

struct Option {
  Word name;  // In lower case.
  Setting value;
  std::size_t position = 0;  // Of the value.
};

struct Synopsis {
  Word name;
  std::vector<Option> options;
};

struct Query;

// An entry of FROM.
struct Input {
  Word name;
  std::shared_ptr<const Query> subquery;
  std::string alias;  // Its name, unless it is given another.
  std::vector<Synopsis> synopses;
  std::optional<WindowClause> window;
  std::size_t window_position = 0;
  std::vector<std::size_t> partition_positions;
  std::vector<Word> shared_columns;  // Of USING.
};

// An entry of SELECT.
struct Item {
  std::optional<Syntax> value;  // None for * and NAME.*
  Word name;                    // Its alias, or else its text; or what stands before `.*`.
  bool has_alias = false;
};

enum class Emit : std::uint8_t { kIstream, kDstream, kRstream };

struct Select {
  std::size_t position = 0;
  bool keeps_repeats = true;  // False if a UNION without ALL stands before it.
  std::optional<Emit> emit;
  bool is_distinct = false;
  std::vector<Item> items;
  std::vector<Input> inputs;
  std::vector<Syntax> conditions;  // Of ON and WHERE.
  std::vector<Syntax> keys;
  std::optional<Syntax> having;
};

struct Query {
  std::vector<Select> selects;  // Their union.
};

struct RunQuery {
  Query query;
  std::string text;
  bool only_explains = false;
};

struct AddSensor {
  std::size_t position = 0;
  SensorId id = 0;
  Sensor sensor;
};

struct AddSensors {
  std::vector<Field> measures;
  Word path;
  std::vector<Option> options;
};

struct CreateStream {
  Word name;
  bool replaces = false;
  Stream stream;  // Without the options below.
  std::size_t origin_position = 0;
  std::vector<Option> origin_options;
  std::vector<Option> network_options;
  std::optional<Query> view;
};

struct Drop {
  enum class Kind : std::uint8_t { kStream, kSensor };

  Kind kind = Kind::kStream;
  Word name;
};

struct SetSelectivity {
  std::string step;
  double share = 0;
};

struct Show {
  enum class Kind : std::uint8_t { kStreams, kSensors, kQueries, kImages, kImage };

  Kind kind = Kind::kStreams;
  std::uint64_t version = 0;  // Of an image; 0 for the latest.
};

using Statement = std::variant<RunQuery, AddSensor, AddSensors, CreateStream, Drop, SetSelectivity, Show>;

// The text with blanks in place of its comments, which is what the others take. Throws a UsageError if it is too long.
std::string without_comments(std::string_view script);
// Whether its last word is a semicolon.
bool is_complete(std::string_view typed);

std::vector<Statement> parse_script(std::string_view script);
Query parse_query(std::string_view text);

// With the line, and a place within that line.
Problem problem_in(std::string_view script, const std::string& file, const expr::PlacedError& error);

}  // namespace bennu::cql

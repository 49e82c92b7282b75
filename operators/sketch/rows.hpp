#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operators/api/operator.hpp"
#include "operators/sketch/sketch.hpp"

// For operators that put out few rows, and build them one at a time.
namespace bennu::sketch {

struct Row {
  std::vector<Field> fields;
  std::vector<Value> values;

  static Row at(Timestamp time) { return Row().set(kTimestampColumn, time); }

  // Each replaces the column of that name, or adds it at the end.
  Row& set(std::string_view name, Type type, Value value);
  Row& set(std::string_view name, const Value& value) { return set(name, type_of(value), value); }
  Row& set(const Row& others);
  // A column that the batch lacks is missing.
  Row& copy(const Batch& rows, const Names& columns, std::size_t row);

  void serialize(auto& archive, unsigned /*version*/) { archive(fields, values); }
};

// In as few batches as their columns allow.
void emit_rows(const std::vector<Row>& rows, Context& context, std::string_view port = kOutPort);

inline void reject_row(const Batch& rows, std::size_t row, const std::string& reason, Context& context) {
  context.reject(rows.slice(row, 1), reason);
}

// For `describe`: throws a UsageError, with the key, if the input is known and lacks one of the columns.
void require_columns(const InputSchemas& inputs, const Names& columns, const std::string& key = "");
// For an input that was not known then.
void warn_of_absent(const Batch& rows, const Names& columns, const std::string& key, Context& context);
// `timestamp`, the input's columns `by`, and then the others. Nothing if that needs an input that is not known.
std::optional<Schema> keyed_schema(const InputSchemas& inputs, const Names& by, const std::vector<Field>& others);

// The items of "a, b, c", without blanks around them, and without empty ones.
Names split_list(std::string_view list);

// The row's sketch. If it has none or a damaged one, it is rejected.
std::optional<Sketch> sketch_in(const Batch& rows, std::size_t row, Context& context);
inline Value as_value(const Sketch& sketch) { return Blob{encode(sketch)}; }

}  // namespace bennu::sketch

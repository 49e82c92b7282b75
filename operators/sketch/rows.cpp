#include "operators/sketch/rows.hpp"

#include "base/containers.hpp"
#include "base/text.hpp"
#include "operators/expr/expression.hpp"

namespace bennu::sketch {

Row& Row::set(std::string_view name, Type type, Value value) {
  const auto place = static_cast<std::size_t>(
      std::ranges::find_if(fields, [name](const Field& field) { return field.name == name; }) - fields.begin());
  if (place == fields.size()) {
    fields.push_back({std::string(name)});
    values.emplace_back();
  }
  fields[place].type = type;
  values[place] = std::move(value);
  return *this;
}

Row& Row::set(const Row& others) {
  for (std::size_t place = 0; place < others.fields.size(); ++place) {
    set(others.fields[place].name, others.fields[place].type, others.values.at(place));
  }
  return *this;
}

Row& Row::copy(const Batch& rows, const Names& columns, std::size_t row) {
  for (const std::string& name : columns) {
    const Column* column = rows.find(name);
    set(name, column != nullptr ? column->type() : Type::kText, column != nullptr ? column->value(row) : Value());
  }
  return *this;
}

void emit_rows(const std::vector<Row>& rows, Context& context, std::string_view port) {
  for (auto row = rows.begin(); row != rows.end();) {
    const std::vector<Field>& fields = row->fields;
    BatchBuilder batch{Schema(fields)};
    for (; row != rows.end() && row->fields == fields && batch.rows() < kBatchRows; ++row) batch.add(row->values);
    context.emit(port, batch.finish());
  }
}

void require_columns(const InputSchemas& inputs, const Names& columns, const std::string& key) {
  const Schema* input = lookup(inputs, kInPort);
  for (const std::string& name : columns) {
    if (input != nullptr && !input->find(name)) throw UsageError(expr::no_such_column(name, *input, key));
  }
}

void warn_of_absent(const Batch& rows, const Names& columns, const std::string& key, Context& context) {
  for (const std::string& name : columns) {
    if (rows.find(name) == nullptr) expr::warn_of_column(name, rows.schema(), key, context);
  }
}

std::optional<Schema> keyed_schema(const InputSchemas& inputs, const Names& by, const std::vector<Field>& others) {
  require_columns(inputs, {std::string(kTimestampColumn)});
  require_columns(inputs, by, "by");
  const Schema* input = lookup(inputs, kInPort);
  if (input == nullptr && !by.empty()) return std::nullopt;
  Schema schema = Schema().with({std::string(kTimestampColumn), Type::kTimestamp});
  for (const std::string& name : by) schema = schema.with((*input)[*input->find(name)]);
  for (const Field& field : others) schema = schema.with(field);
  return schema;
}

Names split_list(std::string_view list) {
  Names items;
  for (std::size_t start = 0; start < list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    if (const std::string_view item = trim(list.substr(start, end - start)); !item.empty()) items.emplace_back(item);
    start = end + 1;
  }
  return items;
}

std::optional<Sketch> sketch_in(const Batch& rows, std::size_t row, Context& context) {
  const Column* column = rows.find(kSketchColumn);
  if (column == nullptr || column->type() != Type::kBytes || !column->has(row)) {
    reject_row(rows, row, "the row has no sketch", context);
    return std::nullopt;
  }
  try {
    return decode<Sketch>(column->text(row));
  } catch (const DecodeError& error) {
    reject_row(rows, row, "its sketch cannot be read: " + error.problem().cause, context);
    return std::nullopt;
  }
}

}  // namespace bennu::sketch

#include "operators/lift/interfaces.hpp"

#include <algorithm>

#include "base/containers.hpp"
#include "operators/api/missing_rows.hpp"

namespace bennu::lift {
namespace {

Type common_type(Type one, Type other) {
  const auto is_number = [](Type type) { return type == Type::kInt || type == Type::kDouble; };
  if (one == other) return one;
  return is_number(one) && is_number(other) ? Type::kDouble : Type::kText;
}

}  // namespace

Event Event::of_row(const Batch& rows, std::size_t row) {
  Event event;
  for (std::size_t column = 0; column < rows.schema().size(); ++column) {
    event.set(rows.schema()[column].name, rows.column(column).value(row));
  }
  return event;
}

const Value& Event::get(std::string_view key) const {
  static const Value missing;
  const Value* found = lookup(values_, key);
  return found != nullptr ? *found : missing;
}

std::optional<double> Event::number(std::string_view key) const {
  const Value& value = get(key);
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::nullopt;
}

std::optional<Timestamp> Event::timestamp() const {
  const auto* time = std::get_if<Timestamp>(&get(kTimestampColumn));
  return time != nullptr ? std::optional(*time) : std::nullopt;
}

Event& Event::set(std::string_view key, Value value) {
  if (is_missing(value)) {
    values_.erase(std::string(key));
  } else {
    values_.insert_or_assign(std::string(key), std::move(value));
  }
  return *this;
}

Event& Event::merge(const Event& other) {
  for (const auto& [key, value] : other.values_) set(key, value);
  return *this;
}

Batch to_batch(std::span<const Event> events) {
  std::map<std::string, Type, std::less<>> types;
  for (const Event& event : events) {
    for (const auto& [key, value] : event.values()) {
      if (is_missing(value)) continue;
      Type& type = types.try_emplace(key, type_of(value)).first->second;
      type = common_type(type, type_of(value));
    }
  }
  std::vector<Field> fields;
  for (const std::string_view reserved : {kTimestampColumn, kSensorIdColumn, kSensorStatusColumn}) {
    if (const auto found = types.extract(std::string(reserved))) fields.push_back({found.key(), found.mapped()});
  }
  for (const auto& [key, type] : types) fields.push_back({key, type});

  std::vector<Column> columns;
  for (const Field& field : fields) {
    ColumnBuilder column(field.type);
    for (const Event& event : events) {
      const Value& value = event.get(field.name);
      column.add(field.type == Type::kText && !is_missing(value) ? Value(to_text(value)) : value);
    }
    columns.push_back(column.finish());
  }
  return {Schema(std::move(fields)), std::move(columns)};
}

void StreamProvider::notify_listeners(const Event& event) const {
  // A listener may unregister itself or another while it is called.
  for (StreamListener* listener : std::vector(listeners_)) {
    if (contains(listeners_, listener)) listener->update(event);
  }
}

}  // namespace bennu::lift

#include "operators/stream/kept_columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/containers.hpp"
#include "base/text.hpp"

namespace bennu::stream {
namespace {

constexpr std::size_t kMostColumns = kMaxColumns / 2;

}  // namespace

KeptColumns::KeptColumns(const Names& wanted, Names unwanted)
    : fixed_(!wanted.empty()), unwanted_(std::move(unwanted)) {
  for (const std::string& name : wanted) columns_.emplace_back(name, StreamType{.type = Type::kText});
}

void KeptColumns::admit(const Batch& rows, expr::Faults& faults) {
  static const std::string kTooMany = fmt::format("the rows have more than {} different columns", kMostColumns);
  for (std::size_t index = 0; index < rows.schema().size(); ++index) {
    const std::string& name = rows.schema()[index].name;
    auto known =
        std::ranges::find(columns_, name, [](const auto& column) -> const std::string& { return column.first; });
    if (known == columns_.end()) {
      if (fixed_ || contains(unwanted_, name)) continue;
      if (columns_.size() == kMostColumns) {
        refuse_values(rows.column(index), kTooMany, faults);
        continue;
      }
      known = columns_.emplace(known, name, StreamType());
    }
    if (known->second.admit(rows.column(index))) continue;
    refuse_values(rows.column(index),
                  changed_.try_emplace(name, "the column " + in_quotes(name) + " has changed its type").first->second,
                  faults);
  }
}

void KeptColumns::admit(const Schema& schema) {
  for (const auto& [name, type] : columns_) {
    if (schema.find(name)) continue;
    throw UsageError(
        {.key = "columns", .cause = "there is no column " + in_quotes(name), .fix = suggest(name, schema.names())});
  }
  expr::Faults none;
  admit(BatchBuilder(schema).finish(), none);
}

std::function<void(KeptRow&)> KeptColumns::absorb(const KeptColumns& other) {
  std::vector<std::size_t> places;
  for (const auto& [name, type] : other.columns_) {
    auto known = std::ranges::find(columns_, name, &decltype(columns_)::value_type::first);
    if (known == columns_.end()) known = columns_.emplace(known, name, type);
    known->second.absorb(type);
    places.push_back(static_cast<std::size_t>(known - columns_.begin()));
  }
  return [places, size = columns_.size()](KeptRow& row) {
    KeptRow placed(size);
    for (std::size_t index = 0; index < row.size(); ++index) placed[places.at(index)] = std::move(row[index]);
    row = std::move(placed);
  };
}

std::vector<const Column*> KeptColumns::find_in(const Batch& rows) const {
  std::vector<const Column*> found;
  found.reserve(columns_.size());
  for (const auto& [name, type] : columns_) found.push_back(rows.find(name));
  return found;
}

KeptRow KeptColumns::row_of(std::span<const Column* const> columns, std::size_t row) {
  KeptRow values;
  values.reserve(columns.size());
  for (const Column* column : columns) values.push_back(column != nullptr ? column->value(row) : Value());
  return values;
}

std::vector<Field> KeptColumns::fields() const {
  std::vector<Field> fields;
  fields.reserve(columns_.size());
  for (const auto& [name, type] : columns_) fields.push_back({name, type.type});
  return fields;
}

Batch KeptColumns::beside(const Batch& rows, std::span<const KeptRow* const> kept, std::string_view prefix) const {
  std::vector<Column> columns = rows.columns();
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    ColumnBuilder values(columns_[index].second.type);
    for (const KeptRow* row : kept) {
      row != nullptr&& index < row->size() ? values.add((*row)[index]) : values.add_missing();
    }
    columns.push_back(values.finish());
  }
  return {beside(rows.schema(), prefix), std::move(columns)};
}

Schema KeptColumns::beside(const Schema& schema, std::string_view prefix) const {
  std::vector<Field> all = schema.fields();
  for (Field& field : fields()) {
    while (std::ranges::find(all, field.name, &Field::name) != all.end()) field.name.insert(0, prefix);
    all.push_back(std::move(field));
  }
  return Schema(std::move(all));
}

}  // namespace bennu::stream

#include "operators/gossip/point.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/event.hpp"
#include "base/text.hpp"

namespace bennu::gossip {
namespace {

[[noreturn]] void refuse(std::string cause, std::string fix = "") {
  throw UsageError(Problem{.key = "of", .cause = std::move(cause), .fix = std::move(fix)});
}

}  // namespace

bool is_in_range(const Point& point) {
  return std::ranges::all_of(point, [](double value) { return std::abs(value) <= kLargestValue; });
}

Names dimensions_in(const Params& params) {
  Names of = params.names("of");
  if (of.empty() || of.size() > kMaxDimensions) refuse(fmt::format("it takes 1 to {} columns", kMaxDimensions));
  for (const std::string& name : of) {
    if (name == kTimestampColumn) refuse("the timestamp is no reading");
    if (std::ranges::count(of, name) > 1) refuse(in_quotes(name) + " is named twice", "Remove one of them.");
  }
  return of;
}

void check_dimensions(const InputSchemas& inputs, const Names& of) {
  for (const auto& [port, schema] : inputs) {
    for (const std::string& name : of) {
      const std::optional<std::size_t> column = schema.find(name);
      if (!column) refuse("the input has no column " + in_quotes(name), suggest(name, schema.names()));
      const Type type = schema[*column].type;
      if (type != Type::kInt && type != Type::kDouble) {
        refuse(fmt::format("{} is of type {}, and no number", in_quotes(name), type_name(type)));
      }
    }
  }
}

Schema schema_of_points(const Names& of) {
  std::vector<Field> fields{{std::string(kTimestampColumn), Type::kTimestamp}};
  for (const std::string& name : of) fields.push_back({name, Type::kDouble});
  return Schema(std::move(fields));
}

std::optional<Point> point_at(const Batch& rows, std::size_t row, const Names& of) {
  Point point;
  for (const std::string& name : of) {
    const std::optional<double> value = Event(rows, row).number(name);
    if (!value) return std::nullopt;
    point.push_back(*value);
  }
  return is_in_range(point) ? std::optional(std::move(point)) : std::nullopt;
}

}  // namespace bennu::gossip

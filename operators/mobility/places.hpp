#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operators/api/operator.hpp"

namespace bennu::mobility {

constexpr std::string_view kLatitudeColumn = "latitude";
constexpr std::string_view kLongitudeColumn = "longitude";

// In degrees.
struct Position {
  double latitude = 0;
  double longitude = 0;

  bool is_valid() const { return latitude >= -90 && latitude <= 90 && longitude >= -180 && longitude <= 180; }
  double metres_to(Position other) const;
  // For short ways.
  Position moved(double metres_north, double metres_east) const;

  void serialize(auto& archive, unsigned /*version*/) { archive(latitude, longitude); }
};

struct Place {
  std::string name;
  Position centre;
  double radius = 0;  // In metres.
};

ParamSpec places_param(std::string_view help);
// In the order written. Throws a UsageError.
std::vector<Place> places_in(const Params& params);

const Schema& fix_schema();
// For `describe`.
void require_fixes(const InputSchemas& inputs);
// If the row has none, it is rejected.
std::optional<Position> position_in(const Batch& rows, std::size_t row, Context& context);

// For the operators' examples: two places, and an hour of going back and forth between them.
NamedTexts example_places();
Batch example_fixes();

}  // namespace bennu::mobility

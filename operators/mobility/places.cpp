#include "operators/mobility/places.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "base/event.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "operators/sketch/rows.hpp"

namespace bennu::mobility {
namespace {

constexpr double kEarthMetres = 6'371'000;
constexpr double kDegree = std::numbers::pi / 180;
constexpr std::size_t kMaxPlaces = 1000;

std::optional<Place> parse_place(const std::string& name, const std::string& text) {
  const Names parts = sketch::split_list(text);
  if (parts.size() != 3 || name.find(',') != std::string::npos) return std::nullopt;
  try {
    Place place{name, {parse_number(parts[0]), parse_number(parts[1])}, parse_number(parts[2])};
    if (place.centre.is_valid() && place.radius > 0) return place;
    return std::nullopt;
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

}  // namespace

double Position::metres_to(Position other) const {
  const double north = std::sin((other.latitude - latitude) * kDegree / 2);
  const double east = std::sin((other.longitude - longitude) * kDegree / 2);
  const double share = north * north + std::cos(latitude * kDegree) * std::cos(other.latitude * kDegree) * east * east;
  return 2 * kEarthMetres * std::asin(std::sqrt(std::min(1.0, share)));
}

Position Position::moved(double metres_north, double metres_east) const {
  constexpr double kMetresPerDegree = kEarthMetres * kDegree;
  return {std::clamp(latitude + metres_north / kMetresPerDegree, -90.0, 90.0),
          std::remainder(longitude + metres_east / kMetresPerDegree / std::cos(latitude * kDegree), 360.0)};
}

ParamSpec places_param(std::string_view help) {
  return {.name = "places", .kind = ParamKind::kTexts, .help = help, .required = true};
}

std::vector<Place> places_in(const Params& params) {
  std::vector<Place> places;
  for (const auto& [name, text] : params.named_texts("places")) {
    std::optional<Place> place = parse_place(name, text);
    if (!place) {
      throw UsageError(
          Problem{.key = "places",
                  .cause = fmt::format("{}: {} is not a place", in_quotes(name), in_quotes(text)),
                  .fix = "Write latitude, longitude and radius in metres, as in {station: \"47.378, 8.54, 300\"}."});
    }
    places.push_back(std::move(*place));
  }
  if (places.empty() || places.size() > kMaxPlaces) {
    throw UsageError(Problem{.key = "places", .cause = fmt::format("it takes 1 to {} places", kMaxPlaces)});
  }
  return places;
}

const Schema& fix_schema() {
  static const Schema kSchema({{std::string(kTimestampColumn), Type::kTimestamp},
                               {std::string(kLatitudeColumn), Type::kDouble},
                               {std::string(kLongitudeColumn), Type::kDouble}});
  return kSchema;
}

void require_fixes(const InputSchemas& inputs) { sketch::require_columns(inputs, fix_schema().names()); }

std::optional<Position> position_in(const Batch& rows, std::size_t row, Context& context) {
  const Event fix(rows, row);
  const Position position{fix.number(kLatitudeColumn).value_or(NAN), fix.number(kLongitudeColumn).value_or(NAN)};
  if (position.is_valid()) return position;
  sketch::reject_row(rows, row, "the row has no latitude and longitude", context);
  return std::nullopt;
}

NamedTexts example_places() { return {{"home", "47, 8, 900"}, {"work", "47.02, 8, 900"}}; }

Batch example_fixes() {
  BatchBuilder rows(fix_schema());
  for (int step = 0; step < 120; ++step) {
    const double way = std::clamp(0.5 + std::sin(step * std::numbers::pi / 20), 0.0, 1.0);
    rows.add({Timestamp(30s * step), step == 50 ? Value() : Value(47 + 0.02 * way), 8.0});
  }
  return rows.finish();
}

}  // namespace bennu::mobility

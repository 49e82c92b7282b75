#pragma once

#include <numbers>

#include "operators/privacy/algorithm.hpp"

// What the algorithms' sources share.
namespace bennu::privacy {

constexpr double kEarthMetres = 6'371'000;
constexpr double kDegree = std::numbers::pi / 180;

// The declaration of that name, with a default or else required.
ParamSpec parameter(std::string_view name, std::string_view initial = "");

// Each pair must make sense.
std::unique_ptr<PrivacyAlgorithm> randomisation(DataType data, AttackType attack);
std::unique_ptr<PrivacyAlgorithm> grouping(DataType data, AttackType attack);

}  // namespace bennu::privacy

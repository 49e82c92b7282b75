#include <fmt/format.h>

#include <cmath>

#include "base/error.hpp"
#include "base/overloaded.hpp"
#include "operators/privacy/algorithms.hpp"
#include "operators/sketch/rows.hpp"

namespace bennu::privacy {
namespace {

bool makes_sense(DataType data, AttackType attack) {
  switch (attack) {
    case AttackType::kDistance:
    case AttackType::kSafeZone:
      return data == DataType::kVector;
    case AttackType::kLocation:
      return data == DataType::kVector || data == DataType::kTrajectories;
    case AttackType::kTransition:
      return data != DataType::kTransactions;
    default:
      return data != DataType::kVector;
  }
}

std::string hint_at_pairs(DataType data, AttackType attack) {
  std::vector<std::string_view> types;
  std::vector<std::string_view> attacks;
  for (std::size_t other = 0; other < data_type_names().size(); ++other) {
    if (makes_sense(static_cast<DataType>(other), attack)) types.push_back(data_type_names()[other]);
  }
  for (std::size_t other = 0; other < attack_type_names().size(); ++other) {
    if (makes_sense(data, static_cast<AttackType>(other))) attacks.push_back(attack_type_names()[other]);
  }
  return fmt::format("That attack is on: {}. The attacks on that data are: {}.", fmt::join(types, ", "),
                     fmt::join(attacks, ", "));
}

ParamSpec number(std::string_view name, std::string_view help, double min, double max, std::string_view unit = "") {
  return {.name = name, .kind = ParamKind::kNumber, .help = help, .unit = unit, .min = min, .max = max};
}

ParamSpec count(std::string_view name, std::string_view help) {
  return {.name = name, .kind = ParamKind::kInteger, .help = help, .min = 2, .max = 1e6};
}

std::ptrdiff_t place_of(const std::string& key, const std::string& name, const std::vector<std::string_view>& names) {
  check_setting({.name = key, .kind = ParamKind::kChoice, .choices = names}, name);
  return std::ranges::find(names, name) - names.begin();
}

double centre_of_cell(double degrees, double size, double limit) {
  const double start = std::floor((std::min(degrees, limit - 1e-9) + limit) / size) * size - limit;
  return (start + std::min(start + size, limit)) / 2;
}

}  // namespace

const std::vector<std::string_view>& data_type_names() {
  static const std::vector<std::string_view> kNames{"trajectories", "sequences", "transactions", "vector"};
  return kNames;
}

const std::vector<std::string_view>& attack_type_names() {
  static const std::vector<std::string_view> kNames{"distance",   "location", "safe_zone",
                                                    "transition", "profile",  "history"};
  return kNames;
}

DataType data_type_named(const std::string& name) {
  return static_cast<DataType>(place_of("data", name, data_type_names()));
}

AttackType attack_type_named(const std::string& name) {
  return static_cast<AttackType>(place_of("attack", name, attack_type_names()));
}

std::vector<ParamSpec> PrivacyAlgorithm::parameters(bool multi_source) {
  const ParamSpec cell = number("cell", "The size of the cells that a trajectory is reduced to.", 10, 1e6, "m");
  if (multi_source) {
    return {count("k", "How many people must share what is published."),
            count("l", "Against history: at most one in so many of them has the same `sensitive` value."), cell};
  }
  return {number("epsilon", "The privacy loss of each row. Less is safer, and noisier.", 0.001, 100),
          number("radius", "How far apart positions may be that epsilon holds for.", 0.01, 1e9, "m"),
          number("sensitivity", "Against safe_zone: the same for vectors, summed over their entries.", 1e-12, 1e15),
          number("error", "Against transition: the sketch's error, by default 0.01.", 1e-4, 0.5), cell};
}

ParamSpec parameter(std::string_view name, std::string_view initial) {
  for (const bool multi_source : {false, true}) {
    for (ParamSpec& spec : PrivacyAlgorithm::parameters(multi_source)) {
      spec.initial = initial;
      spec.required = initial.empty();
      if (spec.name == name) return spec;
    }
  }
  report_bug("an algorithm takes a parameter that is not declared");
}

std::unique_ptr<PrivacyAlgorithm> PrivacyAlgorithm::get_instance(DataType data, AttackType attack) {
  if (makes_sense(data, attack)) {
    auto algorithm = is_multi_source(attack) ? grouping(data, attack) : randomisation(data, attack);
    algorithm->attack_ = attack;
    return algorithm;
  }
  throw UsageError(Problem{.key = "attack",
                           .cause = fmt::format("there is no {} attack on data of the type {}",
                                                attack_type_names().at(static_cast<std::size_t>(attack)),
                                                data_type_names().at(static_cast<std::size_t>(data))),
                           .fix = hint_at_pairs(data, attack)});
}

void PrivacyAlgorithm::set_parameters(const Settings& settings) {
  const std::vector<ParamSpec> own = own_parameters();
  std::vector<std::string_view> names(own.size());
  std::ranges::transform(own, names.begin(), &ParamSpec::name);
  for (const auto& [name, setting] : settings) {
    if (std::ranges::find(names, name) != names.end()) continue;
    throw UsageError(Problem{.key = name,
                             .cause = "the algorithm for this data and attack does not use it",
                             .fix = fmt::format("It takes: {}.", fmt::join(names, ", "))});
  }
  const Params params(own, settings);
  if (params.has("cell")) cell_metres_ = params.number("cell");
  configure(params);
  configured_ = true;
}

std::string PrivacyAlgorithm::fault_of(const PersonalData& object) const {
  const auto* numbers = std::get_if<Numbers>(&object.data);
  const auto* items = std::get_if<Items>(&object.data);
  const bool numeric = data_ == DataType::kVector || data_ == DataType::kTrajectories;
  if (numeric ? numbers == nullptr : items == nullptr) return numeric ? "it has no numbers" : "it has no items";
  if ((numeric ? numbers->size() : items->size()) > kMaxObjectSize) {
    return fmt::format("it has more than {} entries", kMaxObjectSize);
  }
  if (!numeric) return "";
  if (!std::ranges::all_of(*numbers, [](double value) { return std::isfinite(value); })) {
    return "it has a number that is missing or infinite";
  }
  for (std::size_t at = 0; data_ == DataType::kTrajectories && at < numbers->size(); at += 2) {
    if (at + 1 == numbers->size() || std::abs((*numbers)[at]) > 90 || std::abs((*numbers)[at + 1]) > 180) {
      return "it is not made of pairs of a latitude and a longitude";
    }
  }
  return fault_in(*numbers);
}

std::vector<PersonalData> PrivacyAlgorithm::protect(std::vector<PersonalData> objects) {
  if (!configured_) throw Error("the privacy algorithm has no parameters", "Call set_parameters first.");
  for (const PersonalData& object : objects) {
    if (const std::string fault = fault_of(object); !fault.empty()) throw Error("an object is refused, as " + fault);
  }
  transform(objects);
  return objects;
}

std::vector<lift::DataObject> PrivacyAlgorithm::apply(const std::vector<lift::DataObject>& objects) {
  constexpr std::string_view kSensitiveKey = "sensitive";
  std::vector<PersonalData> raw;
  for (const lift::DataObject& object : objects) {
    PersonalData& person = raw.emplace_back(PersonalData{.sensitive = object.text(kSensitiveKey)});
    const Value& data = object.get(lift::kObjectDataKey);
    if (const auto* numbers = std::get_if<Numbers>(&data)) person.data = *numbers;
    if (const auto* list = std::get_if<std::string>(&data)) person.data = sketch::split_list(*list);
  }
  const Overloaded as_value{[](std::monostate /*withheld*/) { return Value(); },
                            [](const Numbers& numbers) { return Value(numbers); },
                            [](const Items& items) { return Value(fmt::format("{}", fmt::join(items, ", "))); },
                            [](const sketch::CountMin& counts) { return sketch::as_value(counts); }};
  std::vector<lift::DataObject> safe;
  for (const PersonalData& person : protect(std::move(raw))) {
    lift::DataObject& object = safe.emplace_back();
    object.set(lift::kObjectDataKey, std::visit(as_value, person.data));
    object.set(lift::kMetaDataKey, std::string(attack_type_names().at(static_cast<std::size_t>(attack_))));
    if (attack_ == AttackType::kHistory && !person.sensitive.empty()) object.set(kSensitiveKey, person.sensitive);
  }
  return safe;
}

Items PrivacyAlgorithm::items_of(const PersonalData& object) const {
  if (const auto* items = std::get_if<Items>(&object.data)) return *items;
  const auto& points = std::get<Numbers>(object.data);
  const double height = cell_metres_ / kEarthMetres / kDegree;
  Items cells;
  for (std::size_t at = 0; at < points.size(); at += 2) {
    const double latitude = centre_of_cell(points[at], height, 90);
    const double longitude = centre_of_cell(points[at + 1], height / std::cos(latitude * kDegree), 180);
    std::string cell = fmt::format("{:.5f} {:.5f}", latitude, longitude);
    if (cells.empty() || cells.back() != cell) cells.push_back(std::move(cell));
  }
  return cells;
}

}  // namespace bennu::privacy

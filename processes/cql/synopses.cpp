#include "processes/cql/synopses.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "operators/mining/operators.hpp"
#include "processes/cql/scope.hpp"

namespace bennu::cql {
namespace {

using Spelling = std::pair<std::string_view, std::string_view>;

// AnduIN's names for parameters, and their boxes'.
constexpr auto kShortNames =
    std::to_array<Spelling>({{"w", "window"}, {"wlen", "window"}, {"threshold", "method"}, {"t", "above"}});

// As in `Holt Winters` and `burst_detection`.
std::string hyphenated(std::string_view typed) {
  std::string name = lower_case(trim(typed));
  std::ranges::replace_if(name, [](char c) { return c == ' ' || c == '_'; }, '-');
  return name;
}

const SynopsisKind& kind_of(const Word& name, const Site& site) {
  const std::string wanted = hyphenated(name.text);
  Names known;
  for (const SynopsisKind& kind : kSynopses) {
    if (kind.name == wanted) return kind;
    known.emplace_back(kind.name);
  }
  site.fail(name.position, "there is no window or synopsis " + in_quotes(name.text), suggest(wanted, known));
}

std::vector<Option> respelled(std::vector<Option> options, const OperatorSpec& spec, const Bound& input,
                              const Site& site) {
  for (Option& option : options) {
    std::string& name = option.name.text;
    if (const auto found = std::ranges::find(kShortNames, name, &Spelling::first); found != kShortNames.end()) {
      name = found->second;
    }
    const auto param = std::ranges::find(spec.params, name, &ParamSpec::name);
    if (param == spec.params.end()) continue;
    const bool names_columns = param->kind == ParamKind::kColumn || param->kind == ParamKind::kColumns;
    if (auto* one = std::get_if<std::string>(&option.value)) {
      if (param->kind == ParamKind::kChoice) *one = hyphenated(*one);
      if (names_columns) *one = column_of(input, {*one, option.position}, site);
    } else if (auto* several = std::get_if<Names>(&option.value); several != nullptr && names_columns) {
      for (std::string& each : *several) each = column_of(input, {each, option.position}, site);
    }
  }
  return options;
}

// All but the time and the keys.
Names values_of(const Bound& input, const Box& box, const ColumnSet& mentioned, bool only_numbers) {
  Names names = input.visible.value_or(Names(mentioned.begin(), mentioned.end()));
  std::erase_if(names, [&](const std::string& name) {
    const std::optional<std::size_t> place = input.step.columns ? input.step.columns->find(name) : std::nullopt;
    const Type type = place ? (*input.step.columns)[*place].type : Type::kDouble;
    return name == kTimestampColumn || name == input.sensor || contains(columns_named(box, "by"), name) ||
           (only_numbers && type != Type::kInt && type != Type::kDouble);
  });
  return names;
}

void complete_bursts(Box& box, Bound& input, const ColumnSet& mentioned, const Word& name, const Site& site) {
  if (!input.sensor.empty()) box.with.emplace("by", input.sensor);
  if (!box.with.contains("of")) {
    Names values = values_of(input, box, mentioned, true);
    if (values.size() > 1 || !input.visible) {
      const Names typed(mentioned.begin(), mentioned.end());
      std::erase_if(values, [&](const std::string& value) {
        return !matching(typed, value) || value == mining::kDegreeColumn || value == mining::kExpectedColumn;
      });
    }
    if (values.size() != 1) site.fail(name.position, "it is not clear which column to watch", "Add of => COLUMN.");
    box.with["of"] = values.front();
  }
  if (const Names by = columns_named(box, "by"); input.sensor.empty() && by.size() == 1) input.sensor = by.front();
  input.degree = mining::kDegreeColumn;
}

void complete_regions(Box& box, const Bound& input, const Catalogue& catalogue) {
  if (!input.sensor.empty()) box.with.emplace("sensor", input.sensor);
  if (const auto id = matching(input.visible.value_or(Names()), std::string(kSensorColumn)))
    box.with.emplace("sensor", *id);
  if (!input.degree.empty()) box.with.emplace("degree", input.degree);
  if (input.network != nullptr) box.with.emplace("every", relation::duration_text(input.network->network->sampling));
  const mining::SensorField field = catalogue.field_of(input.network);
  if (box.with.contains("positions") || field.positions().empty()) return;
  NamedTexts positions;
  for (const auto& [id, place] : field.positions())
    positions.emplace_back(std::to_string(id), fmt::format("{} {}", place.x, place.y));
  box.with["positions"] = std::move(positions);
  if (catalogue.is_in_degrees()) box.with["in_degrees"] = "true";
}

}  // namespace

Bound bind_synopsis(const Synopsis& synopsis, Bound input, const ColumnSet& mentioned, const Catalogue& catalogue,
                    const Site& site) {
  const SynopsisKind& kind = kind_of(synopsis.name, site);
  if (input.is_table) {
    site.fail(synopsis.name.position, "a table has no time, and so no synopsis", kHowToGiveTimes);
  }
  const OperatorSpec& spec = site.registry().at(kind.type);
  const std::vector<Option> options = respelled(synopsis.options, spec, input, site);
  Box box{std::string(kind.type), site.settings(options, spec.params)};
  Names added;
  if (kind.step == Step::Kind::kBursts) {
    complete_bursts(box, input, mentioned, synopsis.name, site);
    added = {std::string(mining::kExpectedColumn), std::string(mining::kDegreeColumn)};
  } else if (kind.step == Step::Kind::kRegions) {
    complete_regions(box, input, catalogue);
    added = {std::string(mining::kMembersColumn), "sensors", "centre_x", "centre_y", "radius"};
  } else if (input.visible) {
    box.with.emplace("of", values_of(input, box, mentioned, kind.type == "mining.clusters"));
  }
  Step step = step_over(kind.step, std::move(input.step));
  step.synopsis = std::move(box);
  input.step = site.checked(std::move(step), synopsis.name.position, options);
  if (kind.step == Step::Kind::kSummary) {
    Names columns = input.step.columns->names();
    return {.step = std::move(input.step), .visible = std::move(columns)};
  }
  for (const std::string& name : added) {
    if (input.visible && !contains(*input.visible, name)) input.visible->push_back(name);
  }
  return input;
}

}  // namespace bennu::cql

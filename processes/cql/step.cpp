#include "processes/cql/step.hpp"

#include <algorithm>
#include <array>

#include "base/containers.hpp"
#include "operators/relation/relation.hpp"

namespace bennu::cql {
namespace {

using Kind = Step::Kind;

NamedTexts texts_of(const std::vector<Computed>& columns) {
  NamedTexts texts;
  for (const auto& [name, value] : columns) texts.emplace_back(name, text_of(value));
  return texts;
}

Names names_of(const std::vector<Computed>& columns) {
  Names names;
  for (const Computed& one : columns) names.push_back(one.name);
  return names;
}

// A map sets one column after the other, so one whose old value is needed later takes its new one last.
Box map_box(const Step& step) {
  ColumnSet taken;
  for (const Computed& output : step.outputs) {
    taken.insert(output.name);
    add_columns(output.value, taken);
  }
  NamedTexts set;
  NamedTexts last;
  for (auto output = step.outputs.begin(); output != step.outputs.end(); ++output) {
    if (output->is_copy()) continue;
    std::string name = output->name;
    const auto needs_it = [&](const Computed& later) { return columns_in(later.value).contains(output->name); };
    if (std::any_of(output + 1, step.outputs.end(), needs_it)) {
      name = unused_name("new_" + output->name, [&](const std::string& other) { return taken.contains(other); });
      taken.insert(name);
      last.emplace_back(output->name, relation::name_text(name));
    }
    set.emplace_back(std::move(name), text_of(output->value));
  }
  set.insert(set.end(), last.begin(), last.end());
  Box box{"map"};
  if (!set.empty()) box.with["set"] = std::move(set);
  if (!step.keeps_others) box.with["keep"] = names_of(step.outputs);
  return box;
}

Box window_box(const Step& step) {
  const WindowClause& window = step.windows.front().second;
  Box box{"window", {{"size", relation::duration_text(window.range)}, {"compute", texts_of(step.outputs)}}};
  if (window.slide != window.range) box.with["slide"] = relation::duration_text(window.slide);
  if (!step.keys.empty()) box.with["by"] = names_of(step.keys);
  return box;
}

Box relation_box(const Step& step) {
  constexpr std::array kEmits = {"istream", "dstream", "rstream"};
  NamedTexts windows;
  for (const auto& [name, window] : step.windows) windows.emplace_back(name, window.text());
  Box box{"relation", {{"windows", std::move(windows)}, {"emit", kEmits.at(static_cast<std::size_t>(step.emit))}}};
  if (step.condition) box.with["where"] = text_of(*step.condition);
  if (!step.keys.empty()) box.with["by"] = texts_of(step.keys);
  if (!step.outputs.empty()) box.with["compute"] = texts_of(step.outputs);
  if (step.having) box.with["having"] = text_of(*step.having);
  if (step.is_distinct) box.with["distinct"] = "true";
  return box;
}

}  // namespace

Step step_over(Kind kind, Step input) {
  Step step{.kind = kind};
  step.inputs.push_back(std::move(input));
  return step;
}

Step filtered(Step input, Syntax condition) {
  Step step = step_over(Kind::kFilter, std::move(input));
  step.condition = std::move(condition);
  return step;
}

Step projected(Step input, std::vector<Computed> outputs) {
  Step step = step_over(Kind::kProject, std::move(input));
  step.outputs = std::move(outputs);
  if (!contains(names_of(step.outputs), kTimestampColumn)) {
    step.outputs.insert(step.outputs.begin(), copy_of(std::string(kTimestampColumn)));
  }
  return step;
}

Names columns_named(const Box& box, std::string_view key) {
  const Setting* setting = lookup(box.with, key);
  if (setting == nullptr) return {};
  if (const auto* one = std::get_if<std::string>(setting)) return {*one};
  const auto* several = std::get_if<Names>(setting);
  return several != nullptr ? *several : Names();
}

Box box_of(const Step& step) {
  switch (step.kind) {
    case Kind::kFilter:
      return {"filter", {{"where", text_of(*step.condition)}}};
    case Kind::kProject:
      return map_box(step);
    case Kind::kWindow:
      return window_box(step);
    case Kind::kRelation:
      return relation_box(step);
    case Kind::kUnion:
      return {"sort"};
    default:
      return step.synopsis;
  }
}

void find_columns(Step& step, const Registry& registry) {
  if (step.kind == Kind::kScan) return;
  InputSchemas inputs;
  for (std::size_t index = 0; index < (step.kind == Kind::kUnion ? 1 : step.inputs.size()); ++index) {
    if (step.inputs[index].columns) inputs.emplace(kRelationPorts.at(index), *step.inputs[index].columns);
  }
  Box box = box_of(step);
  step.columns = registry.create(box.type, std::move(box.with))->describe(inputs);
}

}  // namespace bennu::cql

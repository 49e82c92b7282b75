#include "processes/planner/rewrite.hpp"

#include <algorithm>
#include <numeric>

#include "base/containers.hpp"

namespace bennu::planner {
namespace {

using namespace cql;  // NOLINT(google-build-using-namespace): it speaks of nothing else.
using Kind = Step::Kind;
using Needs = std::optional<ColumnSet>;  // Nothing for all.

const std::string kTime(kTimestampColumn);

bool has_name(const std::vector<Computed>& columns, const std::string& name) {
  return std::ranges::find(columns, name, &Computed::name) != columns.end();
}

Step take_input(Step& step) { return std::move(step.inputs.front()); }

bool fits(const Step& step, const std::string& sensor) {
  if (step.kind == Kind::kFilter || step.is_partial) return true;
  if (step.kind == Kind::kBursts) return contains(columns_named(step.synopsis, "by"), sensor);
  const auto moves_time = [](const Computed& output) { return output.name == kTime && !output.is_copy(); };
  return step.kind == Kind::kProject && !step.keeps_others && std::ranges::none_of(step.outputs, moves_time);
}

// Conditions

void push_condition(Step& step, Syntax part);

bool uses_only(const Syntax& part, const Names& columns) {
  return std::ranges::all_of(columns_in(part), [&](const std::string& name) { return contains(columns, name); });
}

// A row that is dropped early must not have moved a window of rows on, or have made an RSTREAM repeat the others.
bool may_filter_early(const Step& relation, const WindowClause& window) {
  const auto sets_the_pace = [](const auto& entry) { return entry.second.hops() || entry.second.is_now(); };
  return window.kind != WindowClause::Kind::kRows &&
         (relation.emit != Emit::kRstream || window.is_table() || std::ranges::any_of(relation.windows, sets_the_pace));
}

// False if the relation has to test it itself.
bool push_below(Step& relation, const Syntax& part) {
  const ColumnSet columns = columns_in(part);
  for (std::size_t index = 0; index < relation.inputs.size(); ++index) {
    const auto& [name, window] = relation.windows[index];
    const std::string prefix = relation.inputs.size() > 1 ? name + '.' : "";
    std::vector<Computed> plain;
    for (const std::string& whole : columns) {
      if (whole.starts_with(prefix)) plain.push_back({whole, column(whole.substr(prefix.size()))});
    }
    if (plain.size() < columns.size() || !may_filter_early(relation, window)) continue;
    push_condition(relation.inputs[index], with_values(part, plain));
    return true;
  }
  return false;
}

void push_condition(Step& step, Syntax part) {
  Names keys = step.kind == Kind::kBursts ? columns_named(step.synopsis, "by") : Names();
  for (const Computed& key : step.keys) keys.push_back(key.name);
  std::optional<Syntax> earlier;
  if (step.kind == Kind::kProject && !step.keeps_others) earlier = substituted(part, step.outputs);
  if ((step.kind == Kind::kBursts || step.kind == Kind::kWindow) && uses_only(part, keys)) earlier = part;

  if (earlier) {
    push_condition(step.inputs.front(), std::move(*earlier));
  } else if (step.kind == Kind::kUnion) {
    for (Step& input : step.inputs) push_condition(input, part);
  } else if (step.kind == Kind::kFilter) {
    std::vector<Syntax> parts = conjuncts(std::move(*step.condition));
    parts.push_back(std::move(part));
    step.condition = conjunction(std::move(parts));
  } else {
    step = filtered(std::move(step), std::move(part));
  }
}

void push_conditions(Step& step) {
  for (Step& input : step.inputs) push_conditions(input);
  if (!step.condition) return;
  std::vector<Syntax> parts = conjuncts(std::move(*step.condition));
  if (step.kind == Kind::kFilter) {
    step = take_input(step);
    for (Syntax& part : parts) push_condition(step, std::move(part));
    return;
  }
  std::erase_if(parts, [&](const Syntax& part) { return push_below(step, part); });
  step.condition = conjunction(std::move(parts));
}

// Aggregates

// An aggregate as parts that a sensor computes, and as what is made of the parts of many.
class AggregateSplitter {
 public:
  explicit AggregateSplitter(Step& partial) : partial_(partial) {}

  static bool can_split(const Computed& aggregate) {
    const std::string& name = aggregate.value.name;
    return name == "count" || name == "sum" || name == "avg" || name == "min" || name == "max";
  }

  Syntax split(const Syntax& aggregate) {
    if (aggregate.name != "avg") return merged(aggregate);
    const Syntax sum = merged(call("sum", {call("cast as double", aggregate.arguments)}));
    return call("/", {sum, merged(call("count", aggregate.arguments))});
  }

  const std::vector<Computed>& merges() const { return merges_; }

 private:
  Syntax merged(const Syntax& part) {
    for (std::size_t index = 0; index < merges_.size(); ++index) {
      if (alike(partial_.outputs[index].value, part)) return merges_[index].value;
    }
    const std::string name = unused_name("part_" + part.name, [&](const std::string& other) {
      return has_name(partial_.outputs, other) || has_name(partial_.keys, other);
    });
    partial_.outputs.push_back({name, part});
    merges_.push_back({name, call(part.name == "count" ? "sum" : part.name, {column(name)})});
    return merges_.back().value;
  }

  Step& partial_;
  std::vector<Computed> merges_;  // For each part.
};

// The partial windows are the longest that never straddle the edge of a whole one.
void split_window(Step& window, const std::string& sensor) {
  const WindowClause whole = window.windows.front().second;
  const Duration pane(std::gcd(whole.range.count(), whole.slide.count()));
  Step partial = step_over(Kind::kWindow, take_input(window));
  partial.is_partial = true;
  partial.windows = {{"", {.kind = WindowClause::Kind::kRange, .range = pane, .slide = pane}}};
  partial.keys = window.keys;
  if (!has_name(partial.keys, sensor)) partial.keys.push_back(copy_of(sensor));
  AggregateSplitter splitter(partial);
  for (Computed& output : window.outputs) output.value = splitter.split(output.value);
  window.combiner = {
      {.kind = Kind::kWindow, .keys = window.keys, .outputs = splitter.merges(), .windows = partial.windows}};
  window.inputs.front() = std::move(partial);
}

void add_combiners(Step& step) {
  for (Step& input : step.inputs) add_combiners(input);
  const std::string sensor = step.inputs.empty() ? "" : sensor_column(step.inputs.front());
  if (sensor.empty()) return;
  if (step.kind == Kind::kWindow && std::ranges::all_of(step.outputs, AggregateSplitter::can_split)) {
    split_window(step, sensor);
  } else if (step.kind == Kind::kRegions && columns_named(step.synopsis, "sensor") == Names{sensor}) {
    step.combiner = {{.kind = Kind::kRegions, .synopsis = step.synopsis}};
    step.combiner.front().synopsis.with["partial"] = "true";
  }
}

// Columns

ColumnSet used_by(const Step& step) {
  ColumnSet used;
  if (step.condition) add_columns(*step.condition, used);
  for (const Computed& key : step.keys) add_columns(key.value, used);
  for (const Computed& output : step.outputs) add_columns(output.value, used);
  if (step.having) add_columns(*step.having, used);
  for (const char* key : {"of", "by", "sensor", "degree"}) {
    for (std::string& name : columns_named(step.synopsis, key)) used.insert(std::move(name));
  }
  return used;
}

Needs needs_of_input(const Step& step, std::size_t index, const Needs& needs) {
  const bool passes_rows = step.kind == Kind::kFilter || step.kind == Kind::kBursts || step.kind == Kind::kRegions;
  if (step.keeps_others || (!needs && passes_rows)) return std::nullopt;
  if (step.kind == Kind::kUnion) return needs;
  ColumnSet used = used_by(step);
  if (passes_rows) used.insert(needs->begin(), needs->end());
  if (step.kind != Kind::kRelation) return used;
  const auto& [name, window] = step.windows[index];
  const std::string prefix = step.inputs.size() > 1 ? name + '.' : "";
  ColumnSet own(window.partition.begin(), window.partition.end());
  for (const std::string& whole : used) {
    if (whole.starts_with(prefix)) own.insert(whole.substr(prefix.size()));
  }
  return own;
}

void prune(Step& step, const Needs& needs) {
  const auto is_needless = [&](const auto& column) {
    return needs && column.name != kTime && !needs->contains(column.name);
  };
  if (step.kind == Kind::kScan && step.stream->network) {
    std::vector<Field> sampled = step.columns->fields();
    std::erase_if(sampled, [&](const Field& field) { return is_needless(field) && field.name != kSensorColumn; });
    step.columns = Schema(std::move(sampled));
  }
  if (step.kind == Kind::kProject && !step.keeps_others) std::erase_if(step.outputs, is_needless);
  for (std::size_t index = 0; index < step.inputs.size(); ++index) {
    prune(step.inputs[index], needs_of_input(step, index, needs));
  }
}

// Whether its rows have no further columns than those that are known.
bool is_exact(const Step& step) {
  if (step.kind == Kind::kScan) return step.stream->network || step.stream->found;
  const bool passes_rows = step.kind == Kind::kFilter || step.kind == Kind::kBursts || step.kind == Kind::kRegions;
  return !(passes_rows || step.keeps_others) || is_exact(step.inputs.front());
}

void merge_projections(Step& step) {
  const Step& inner = step.inputs.front();
  if (inner.kind != Kind::kProject || inner.keeps_others) return;
  std::vector<Computed> outputs;
  for (const auto& [name, value] : step.outputs) {
    std::optional<Syntax> whole = substituted(value, inner.outputs);
    if (!whole) return;
    outputs.push_back({name, std::move(*whole)});
  }
  step = projected(take_input(step.inputs.front()), std::move(outputs));
}

bool changes_nothing(const Step& project) {
  const Step& input = project.inputs.front();
  return input.columns && is_exact(input) && std::ranges::all_of(project.outputs, &Computed::is_copy) &&
         std::ranges::equal(project.outputs, input.columns->fields(), {}, &Computed::name, &Field::name);
}

// So that what a sensor sends has only the columns that the rest of the query needs.
void narrow_input(Step& step, std::size_t index, const Needs& needs, const Registry& registry) {
  Step& input = step.inputs[index];
  if (!needs || (input.kind != Kind::kFilter && input.kind != Kind::kBursts) || sensor_column(input).empty()) return;
  std::vector<Computed> kept;
  for (const std::string& name : input.columns->names()) {
    if (name == kTime || needs->contains(name)) kept.push_back(copy_of(name));
  }
  if (kept.size() == input.columns->size()) return;
  input = projected(std::move(input), std::move(kept));
  find_columns(input, registry);
}

void tidy(Step& step, const Needs& needs, const Registry& registry) {
  for (std::size_t index = 0; index < step.inputs.size(); ++index) {
    const Needs of_input = needs_of_input(step, index, needs);
    tidy(step.inputs[index], of_input, registry);
    if (!fits_a_sensor(step)) narrow_input(step, index, of_input, registry);
  }
  if (step.kind == Kind::kProject && !step.keeps_others) {
    merge_projections(step);
    if (changes_nothing(step)) step = take_input(step);
  }
  find_columns(step, registry);
}

}  // namespace

std::string sensor_column(const Step& step) {
  if (step.kind == Kind::kScan) return step.stream->network ? std::string(kSensorColumn) : "";
  std::string sensor = sensor_column(step.inputs.front());
  if (!fits(step, sensor)) return "";
  if (step.kind != Kind::kProject) return sensor;
  const auto copy =
      std::ranges::find_if(step.outputs, [&](const Computed& one) { return is_column(one.value, sensor); });
  return copy == step.outputs.end() ? "" : copy->name;
}

bool fits_a_sensor(const Step& step) { return fits(step, sensor_column(step.inputs.front())); }

void rewrite(BoundQuery& query, const Registry& registry) {
  push_conditions(query.root);
  add_combiners(query.root);
  const Needs shown = query.shown ? Needs(ColumnSet(query.shown->begin(), query.shown->end())) : std::nullopt;
  prune(query.root, shown);
  tidy(query.root, shown, registry);
}

}  // namespace bennu::planner

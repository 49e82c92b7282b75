#include "processes/cql/scope.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "operators/relation/relation.hpp"

namespace bennu::cql {

void Site::fail(std::size_t position, const std::string& cause, std::string fix) const {
  expr::fail_at(text_, position, cause, std::move(fix));
}

void Site::attempt(std::size_t position, const std::function<void()>& work, const std::vector<Option>& options) const {
  try {
    work();
  } catch (const UsageError& error) {
    Problem problem = error.problem();
    const std::string key = problem.key.substr(0, problem.key.find('.'));
    const auto option = std::ranges::find_if(options, [&](const Option& one) { return one.name.text == key; });
    const std::string fix = std::exchange(problem.fix, "");
    if (problem.cause == "it is required") fail(position, "it needs the parameter " + in_quotes(key));
    if (option != options.end()) problem.key.clear();
    std::string cause = problem.text();
    if (cause.ends_with('.')) cause.pop_back();
    fail(option != options.end() ? option->position : position, cause, fix);
  }
}

Step Site::checked(Step step, std::size_t position, const std::vector<Option>& options) const {
  if (++*steps_ > kMostSteps) fail(position, fmt::format("the query has more than {} steps", kMostSteps));
  attempt(position, [&] { find_columns(step, *registry_); }, options);
  return step;
}

Settings Site::settings(const std::vector<Option>& options, const std::vector<ParamSpec>& declared) const {
  Names known;
  for (const ParamSpec& param : declared) known.emplace_back(param.name);
  Settings with;
  for (const auto& [name, value, position] : options) {
    if (!contains(known, name.text)) {
      fail(name.position, "there is no parameter " + in_quotes(name.text), suggest(name.text, known));
    }
    if (!with.emplace(name.text, value).second) fail(name.position, "the parameter is given twice");
  }
  return with;
}

std::optional<std::string> matching(const Names& names, const std::string& typed) {
  if (contains(names, typed)) return typed;
  const auto is_alike = [lower = lower_case(typed)](const std::string& name) { return lower_case(name) == lower; };
  if (std::ranges::count_if(names, is_alike) != 1) return std::nullopt;
  return *std::ranges::find_if(names, is_alike);
}

std::string column_of(const Bound& bound, const Word& typed, const Site& site) {
  if (!bound.visible) return lower_case(typed.text) == kTimestampColumn ? std::string(kTimestampColumn) : typed.text;
  if (const std::optional<std::string> name = matching(*bound.visible, typed.text)) return *name;
  site.fail(typed.position, "there is no column " + in_quotes(typed.text), suggest(typed.text, *bound.visible));
}

Scope::Scope(const Select& select, std::vector<Bound> inputs, const Site& site)
    : site_(site), is_join_(inputs.size() > 1) {
  if (inputs.size() > kRelationPorts.size()) {
    site.fail(select.inputs[kRelationPorts.size()].name.position,
              fmt::format("a join has at most {} inputs", kRelationPorts.size()), "Join some in a view.");
  }
  entries_.reserve(inputs.size());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    add(select.inputs[index], std::move(inputs[index]));
    for (const Word& name : select.inputs[index].shared_columns) share(name);
  }
}

void Scope::add(const Input& input, Bound bound) {
  if (aliased(input.alias) != nullptr || input.alias.find('.') != std::string::npos) {
    site_.fail(input.name.position, "this input needs a name of its own", "Give it one with AS.");
  }
  if (bound.is_table && input.window) {
    site_.fail(input.window_position, "a table has no time, and so no window", kHowToGiveTimes);
  }
  WindowClause window =
      bound.is_table ? WindowClause{.kind = WindowClause::Kind::kTable} : input.window.value_or(WindowClause());
  for (std::size_t index = 0; index < window.partition.size(); ++index) {
    window.partition[index] = column_of(bound, {window.partition[index], input.partition_positions[index]}, site_);
  }
  if (window.kind != WindowClause::Kind::kRows) window.partition.clear();
  for (const Entry& other : entries_) {
    if (window.hops() && other.window.hops() && window.text() != other.window.text()) {
      site_.fail(input.window_position, "the windows of a join that have a SLIDE must be the same");
    }
  }
  const auto is_taken = [&](const std::string& name) { return aliased(name) != nullptr; };
  entries_.push_back({input.alias.empty() ? unused_name("subquery", is_taken) : input.alias, std::move(bound), window});
  if (const Entry& entry = entries_.back(); entry.bound.step.columns) {
    std::vector<Field> fields = columns_.fields();
    for (const Field& field : entry.bound.step.columns->fields())
      fields.push_back({name_in(entry, field.name), field.type});
    site_.attempt(input.name.position, [&] { columns_ = Schema(std::move(fields)); });
  }
}

void Scope::share(const Word& name) {
  const std::vector<const Entry*> found = holders(name.text);
  const Entry& first = found.empty() || found.front() == &entries_.back() ? entries_.front() : *found.front();
  const std::string own = name_in(entries_.back(), column_of(entries_.back().bound, name, site_));
  equalities_.push_back(call(
      "=", {column(name_in(first, column_of(first.bound, name, site_)), name.position), column(own, name.position)}));
  repeated_.insert(own);
}

std::size_t Scope::streams() const {
  return static_cast<std::size_t>(
      std::ranges::count(entries_, false, [](const Entry& one) { return one.bound.is_table; }));
}

std::string Scope::name_in(const Entry& entry, const std::string& column) const {
  return is_join_ ? entry.alias + '.' + column : column;
}

std::pair<const Scope::Entry*, std::string> Scope::origin_of(const std::string& resolved) const {
  for (const Entry& entry : entries_) {
    const std::string prefix = name_in(entry, "");
    if (resolved.starts_with(prefix)) return {&entry, resolved.substr(prefix.size())};
  }
  return {nullptr, resolved};
}

std::vector<const Scope::Entry*> Scope::holders(const std::string& typed) const {
  std::vector<const Entry*> found;
  for (const Entry& entry : entries_) {
    const Names time = entry.bound.is_table ? Names() : Names{std::string(kTimestampColumn)};
    const std::optional<std::string> name = matching(entry.bound.visible ? *entry.bound.visible : time, typed);
    if (name && !repeated_.contains(name_in(entry, *name))) found.push_back(&entry);
  }
  return found;
}

const Scope::Entry* Scope::aliased(const std::string& typed) const {
  const auto entry =
      std::ranges::find(entries_, lower_case(typed), [](const Entry& one) { return lower_case(one.alias); });
  return entry == entries_.end() ? nullptr : &*entry;
}

std::string Scope::resolve_column(const Word& typed, bool may_be_instant) const {
  std::vector<const Entry*> found = holders(typed.text);
  if (found.size() > 1 && may_be_instant && lower_case(typed.text) == kTimestampColumn) return lower_case(typed.text);
  const std::size_t dot = typed.text.find('.');
  if (const Entry* entry = aliased(typed.text.substr(0, dot));
      found.empty() && entry != nullptr && dot != std::string::npos) {
    return name_in(*entry, column_of(entry->bound, {typed.text.substr(dot + 1), typed.position}, site_));
  }
  Names known;
  const bool is_unknown = found.empty();
  for (const Entry& entry : entries_) {
    if (is_unknown && !entry.bound.visible) found.push_back(&entry);
    for (const std::string& name : entry.bound.visible.value_or(Names())) {
      known.push_back(dot == std::string::npos ? name : entry.alias + '.' + name);
    }
  }
  if (found.empty()) {
    const bool may_be_text = site_.text().substr(typed.position).starts_with('"');
    site_.fail(typed.position, "there is no column " + in_quotes(typed.text),
               suggest(typed.text, known) + (may_be_text ? " A text goes in single quotes." : ""));
  }
  if (found.size() > 1) {
    site_.fail(typed.position, "several inputs may have the column " + in_quotes(typed.text),
               fmt::format("Write {0}.{2} or {1}.{2}.", found[0]->alias, found[1]->alias, typed.text));
  }
  return name_in(*found.front(), column_of(found.front()->bound, typed, site_));
}

Syntax Scope::resolve(Syntax syntax, bool may_be_instant) const {
  if (syntax.kind == Syntax::Kind::kColumn)
    syntax.name = resolve_column({syntax.name, syntax.position}, may_be_instant);
  const bool still_may = may_be_instant && !is_aggregate(syntax);
  for (Syntax& argument : syntax.arguments) argument = resolve(std::move(argument), still_may);
  return syntax;
}

std::optional<std::vector<Syntax>> Scope::all_columns(const Word& input) const {
  const Entry* only = aliased(input.text);
  if (only == nullptr && !input.text.empty()) site_.fail(input.position, "FROM has no input " + in_quotes(input.text));
  std::vector<Syntax> columns;
  for (const Entry& entry : entries_) {
    if (only != nullptr && only != &entry) continue;
    if (!entry.bound.visible) return std::nullopt;
    for (const std::string& name : *entry.bound.visible) {
      const std::string whole = name_in(entry, name);
      if (only != nullptr || !repeated_.contains(whole)) columns.push_back(column(whole, input.position));
    }
  }
  return columns;
}

}  // namespace bennu::cql

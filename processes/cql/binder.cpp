#include "processes/cql/binder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "processes/cql/files.hpp"
#include "processes/cql/scope.hpp"

namespace bennu::cql {
namespace {

const std::string kTime(kTimestampColumn);
// In any stream, the column of this name says whose row it is.
const std::string kReservedSensorColumn = "sensorId";

Names values_of(const Bound& bound) {
  Names names = *bound.visible;
  std::erase(names, kTime);
  return names;
}

std::optional<Type> type_in(const Bound& bound, const std::string& name) {
  const std::optional<Schema>& columns = bound.step.columns;
  return columns ? std::optional((*columns)[*columns->find(name)].type) : std::nullopt;
}

class QueryBinder {
 public:
  QueryBinder(const Environment& environment, Catalogue& used) : environment_(environment), used_(used) {}

  Bound bind(const Query& query, const Site& site) {
    if (nesting_++ > kMostQueryNesting) {
      site.fail(query.selects.front().position, fmt::format("views are nested more than {} deep", kMostQueryNesting));
    }
    Bound all = bind(query.selects.front(), site);
    for (const Select& next : std::span(query.selects).subspan(1))
      all = united(std::move(all), bind(next, site), next, site);
    --nesting_;
    return all;
  }

 private:
  Bound bind(const Select& select, const Site& site) {
    ColumnSet mentioned;
    for (const Item& item : select.items) {
      if (item.value) add_columns(*item.value, mentioned);
    }
    std::vector<Bound> inputs;
    for (const Input& input : select.inputs) {
      Bound bound = input.subquery ? bind(*input.subquery, site) : bind_name(input.name, site);
      for (const Synopsis& synopsis : input.synopses)
        bound = bind_synopsis(synopsis, std::move(bound), mentioned, used_, site);
      inputs.push_back(std::move(bound));
    }
    return bind_select(select, std::move(inputs), site);
  }

  Stream& stream_named(const Word& name, const Site& site) {
    const std::string key = lower_case(name.text);
    if (Stream* known = lookup(used_.streams, key)) return *known;
    const Stream* declared = lookup(environment_.catalogue.streams, key);
    Stream stream = declared != nullptr ? *declared : Stream{.name = name.text};
    Names names;
    for (const auto& [other, path] : environment_.files) {
      names.push_back(other);
      if (lower_case(other) != key) continue;
      if (stream.origin.type != "file.read") stream.origin = {"file.read"};
      stream.origin.with["path"] = path;
      stream.view.clear();
      if (stream.network) stream.network->is_recorded = true;
    }
    if (stream.view.empty() && stream.origin.type.empty()) {
      for (const auto& [other, known] : environment_.catalogue.streams) names.push_back(known.name);
      const std::string hint = fmt::format("Give it a file with --from {}=FILE, or in CREATE STREAM.", name.text);
      if (declared != nullptr) site.fail(name.position, "the stream has no source", hint);
      site.fail(name.position, "there is no stream " + in_quotes(name.text),
                names.empty() ? hint : suggest(name.text, names));
    }
    return used_.streams[key] = std::move(stream);
  }

  Bound bind_name(const Word& name, const Site& site) {
    Stream& stream = stream_named(name, site);
    if (stream.view.empty()) return scan(stream, name.position, site);
    if (contains(open_views_, stream.name))
      site.fail(name.position, "the view " + in_quotes(stream.name) + " uses itself");
    open_views_.push_back(stream.name);
    try {
      Bound bound = bind(parse_query(stream.view), site.for_view(stream.view));
      open_views_.pop_back();
      return bound;
    } catch (const expr::PlacedError& error) {
      const bool is_told = error.cause().starts_with("in the view ");
      site.fail(name.position,
                is_told ? error.cause() : fmt::format("in the view {}, {}", in_quotes(stream.name), error.cause()),
                error.problem().fix);
    }
  }

  Bound scan(Stream& stream, std::size_t position, const Site& site) const {
    site.attempt(position, [&] {
      survey(stream, site.registry());
      if (environment_.runs_here && !stream.found) check_exists(stream);
    });
    Bound bound{
        .step = {.stream = &stream}, .network = stream.network ? &stream : nullptr, .is_table = stream.is_table};
    std::optional<Schema> declared;
    if (!stream.columns.empty()) {
      declared = Schema({{kTime, Type::kTimestamp}});
      const Names times = columns_named({"", stream.origin.with}, "time");
      for (const Field& field : stream.columns) {
        if (!matching(times, field.name)) declared = declared->with(field);
      }
    }
    bound.step.columns = stream.found && !stream.network ? stream.found : declared;
    if (bound.step.columns) bound.visible = (declared ? declared : stream.found)->names();
    if (bound.visible && stream.is_table) std::erase(*bound.visible, kTime);
    if (stream.network) {
      bound.sensor = kSensorColumn;
    } else if (bound.visible && contains(*bound.visible, kReservedSensorColumn)) {
      bound.sensor = kReservedSensorColumn;
    }
    bound.step = site.checked(std::move(bound.step), position);
    return bound;
  }

  // Columns are matched by their places, and named as the first side's.
  static Bound united(Bound first, Bound second, const Select& select, const Site& site) {
    const std::size_t position = select.position;
    if (!first.visible || !second.visible)
      site.fail(position, "a UNION needs to know its columns", "Name them in place of *.");
    if (first.is_table != second.is_table) site.fail(position, "a UNION cannot mix a stream with a table");
    if (first.is_table && !select.keeps_repeats)
      site.fail(position, "tables have only UNION ALL", "Use SELECT DISTINCT on that.");
    const Names names = values_of(first);
    const Names others = values_of(second);
    if (names.size() != others.size()) {
      site.fail(position,
                fmt::format("this side of the UNION has {} columns, and the other {}", others.size(), names.size()));
    }
    std::array<std::vector<Computed>, 2> sides;
    for (const std::string& name : *first.visible) {
      const std::string& other =
          name == kTime ? name : others[static_cast<std::size_t>(std::ranges::find(names, name) - names.begin())];
      sides[0].push_back(copy_of(name));
      sides[1].push_back({name, column(other)});
      const std::optional<Type> a = type_in(first, name);
      const std::optional<Type> b = type_in(second, other);
      if (!a || !b || a == b) continue;
      if (std::min(a, b) != Type::kInt || std::max(a, b) != Type::kDouble) {
        site.fail(position,
                  fmt::format("the column {} is {} here, but {} on the other side", in_quotes(name), type_name(*b),
                              type_name(*a)),
                  "Cast one.");
      }
      Syntax& whole = sides[a == Type::kInt ? 0 : 1].back().value;
      whole = call("cast as double", {whole});
    }
    Step step = step_over(Step::Kind::kUnion, site.checked(projected(std::move(first.step), sides[0]), position));
    step.inputs.push_back(site.checked(projected(std::move(second.step), sides[1]), position));
    step = site.checked(std::move(step), position);
    if (!select.keeps_repeats) step = distinct_at_each_instant(std::move(step), *first.visible, position, site);
    return {.step = std::move(step), .visible = first.visible, .is_table = first.is_table};
  }

  const Environment& environment_;
  Catalogue& used_;
  std::size_t nesting_ = 0;
  Names open_views_;
};

}  // namespace

BoundQuery bind_query(const Query& query, std::string_view script, const Environment& environment) {
  const Catalogue& all = environment.catalogue;
  auto used = std::make_unique<Catalogue>(Catalogue{.sensors = all.sensors, .selectivities = all.selectivities});
  std::size_t steps = 0;
  Bound bound = QueryBinder(environment, *used).bind(query, Site(script, *environment.registry, steps));
  if (bound.visible && !contains(*bound.visible, kTime)) bound.visible->insert(bound.visible->begin(), kTime);
  return {std::move(used), std::move(bound.step), std::move(bound.visible)};
}

}  // namespace bennu::cql

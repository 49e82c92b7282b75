#include <fmt/core.h>

#include <algorithm>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "operators/expr/aggregate.hpp"
#include "operators/expr/binder.hpp"
#include "operators/stream/accumulators.hpp"
#include "processes/cql/scope.hpp"

namespace bennu::cql {
namespace {

using Kind = Step::Kind;

const std::string kTime(kTimestampColumn);

bool has_name(const std::vector<Computed>& columns, const std::string& name) {
  return std::ranges::find(columns, name, &Computed::name) != columns.end();
}

std::string new_name(const std::string& wanted, const std::vector<Computed>& columns) {
  return unused_name(wanted, [&](const std::string& name) { return name == kTime || has_name(columns, name); });
}

class SelectBinder {
 public:
  SelectBinder(const Select& select, std::vector<Bound> inputs, const Site& site)
      : select_(select), site_(site), scope_(select, std::move(inputs), site) {
    const auto is_periodic = [](const Scope::Entry& entry) { return entry.window.hops() || entry.window.is_now(); };
    emit_ = select.emit.value_or(std::ranges::any_of(scope_.entries(), is_periodic) ? Emit::kRstream : Emit::kIstream);
    hops_ = std::ranges::any_of(scope_.entries(), [](const Scope::Entry& entry) { return entry.window.hops(); });
    is_grouped_ = !select.keys.empty() || select.having || std::ranges::any_of(select.items, [](const Item& item) {
      return item.value && has_aggregate(*item.value);
    });
  }

  Bound bind() {
    read_condition();
    for (const Item& item : select_.items) read_item(item);
    if (is_grouped_) return bind_groups();
    for (const Computed& item : items_) type_of(item.value, scope_.columns());
    return only_passes_rows() ? bind_rows() : bind_relation();
  }

 private:
  bool is_join() const { return scope_.entries().size() > 1; }

  // Whether each row gives its result as it arrives, whatever other rows there are.
  bool only_passes_rows() const {
    const WindowClause& window = scope_.entries().front().window;
    if (is_join() || is_grouped_ || select_.is_distinct) return false;
    return window.is_now() ? emit_ == Emit::kRstream : !window.expires() && emit_ == Emit::kIstream;
  }

  // Whether a row of the result can have this input's row only at that row's own time.
  bool is_simultaneous(const Scope::Entry& entry) const {
    return !hops_ && emit_ != Emit::kDstream &&
           (entry.window.is_now() || (emit_ == Emit::kIstream && scope_.streams() == 1));
  }

  // Nothing if it depends on unknown columns.
  std::optional<Type> type_of(const Syntax& syntax, const Schema& schema,
                              std::optional<Type> wanted = std::nullopt) const {
    const bool is_known =
        std::ranges::all_of(columns_in(syntax), [&](const std::string& name) { return schema.find(name).has_value(); });
    const std::optional<Type> type =
        expr::Binder(site_.text(), schema, is_known ? expr::Phase::kChecked : expr::Phase::kWritten)
            .bind(syntax, wanted)
            .type;
    return is_known ? type : std::nullopt;
  }

  void refuse_aggregates(const Syntax& syntax, std::string_view where, const std::string& fix = "") const {
    if (is_aggregate(syntax)) site_.fail(syntax.position, fmt::format("an aggregate cannot stand in {}", where), fix);
    for (const Syntax& argument : syntax.arguments) refuse_aggregates(argument, where, fix);
  }

  void read_condition() {
    std::vector<Syntax> parts = scope_.equalities();
    for (const Syntax& written : select_.conditions) {
      refuse_aggregates(written, "WHERE or ON", "Use HAVING.");
      for (Syntax& part : conjuncts(scope_.resolve(written))) parts.push_back(std::move(part));
    }
    for (const Syntax& part : parts) type_of(part, scope_.columns(), Type::kBool);
    condition_ = conjunction(std::move(parts));
  }

  void read_item(const Item& item) {
    if (!item.value) {
      const std::optional<std::vector<Syntax>> columns = scope_.all_columns(item.name);
      if (!columns && !only_passes_rows()) {
        site_.fail(item.name.position, "the columns are not known before the query runs",
                   "Name those that you want, or declare them in CREATE STREAM.");
      }
      keeps_others_ = keeps_others_ || !columns;
      for (const Syntax& one : columns.value_or(std::vector<Syntax>())) add_column(one);
    } else if (item.has_alias) {
      const std::string name = lower_case(item.name.text) == kTime ? kTime : item.name.text;
      if (has_name(items_, name)) site_.fail(item.name.position, "the result has a column of that name already");
      items_.push_back({name, scope_.resolve(*item.value, is_grouped_ || item.value->kind == Syntax::Kind::kColumn)});
      retimes_ = retimes_ || name == kTime;
    } else if (item.value->kind == Syntax::Kind::kColumn) {
      add_column(scope_.resolve(*item.value, true));
    } else {
      items_.push_back({new_name(item.name.text, items_), scope_.resolve(*item.value, is_grouped_)});
    }
  }

  // A row's own time is named after its input if the result has another.
  void add_column(const Syntax& resolved) {
    const auto [entry, own_name] = scope_.origin_of(resolved.name);
    std::string name = own_name;
    const bool is_instant =
        own_name == kTime && (entry == nullptr || is_grouped_ || only_passes_rows() || is_simultaneous(*entry));
    if (is_instant && has_name(items_, kTime) && !is_join()) return;
    if (!is_instant || has_name(items_, kTime)) {
      const bool is_taken = name == kTime || (is_join() && has_name(items_, name));
      name = new_name(is_taken && entry != nullptr ? entry->alias + '_' + name : name, items_);
    }
    items_.push_back({name, resolved});
  }

  Bound finish(Step input, std::vector<Computed> outputs, Bound bound = {}) const {
    bound.is_table = scope_.streams() == 0;
    if (!keeps_others_) {
      bound.visible = has_name(items_, kTime) || bound.is_table ? Names() : Names{kTime};
      for (const Computed& item : items_) bound.visible->push_back(item.name);
    }
    if (const auto time = std::ranges::find(outputs, kTime, &Computed::name); time != outputs.end() && input.columns) {
      type_of(time->value, *input.columns, Type::kTimestamp);
    }
    if (keeps_others_ && std::ranges::all_of(outputs, &Computed::is_copy)) {
      bound.step = std::move(input);
      return bound;
    }
    Step project = projected(std::move(input), std::move(outputs));
    project.keeps_others = keeps_others_;
    bound.step = site_.checked(std::move(project), select_.position);
    return bound;
  }

  Step with_condition(Step input, std::optional<Syntax> condition) const {
    return condition ? site_.checked(filtered(std::move(input), std::move(*condition)), select_.position)
                     : std::move(input);
  }

  // The name under which a column is among the outputs, to which it is added if need be.
  std::string carried(const std::string& name, const std::string& hidden_name, std::vector<Computed>& outputs) const {
    if (name.empty() || keeps_others_) return name;
    const auto same = std::ranges::find_if(outputs, [&](const Computed& one) { return is_column(one.value, name); });
    if (same != outputs.end()) return same->name;
    outputs.push_back({new_name(has_name(outputs, name) ? hidden_name : name, outputs), column(name)});
    return outputs.back().name;
  }

  Bound bind_rows() {
    Bound& input = scope_.entries().front().bound;
    std::vector<Computed> outputs = items_;
    Bound out{.network = input.network};
    out.sensor = carried(input.sensor, "sensor_id", outputs);
    out.degree = carried(input.degree, "burst_degree", outputs);
    return finish(with_condition(std::move(input.step), condition_), std::move(outputs), std::move(out));
  }

  Step relation_step() {
    Step step{.kind = Kind::kRelation, .condition = condition_, .emit = emit_};
    for (Scope::Entry& entry : scope_.entries()) {
      step.inputs.push_back(std::move(entry.bound.step));
      step.windows.emplace_back(entry.alias, entry.window);
    }
    return step;
  }

  // The items are computed inside the relation, as they decide what is new in it or distinct.
  Bound finish_relation(Step step, const std::vector<Computed>& items) const {
    std::vector<Computed> outputs;
    for (const auto& [name, value] : items) {
      if (is_column(value, kTime) && (is_grouped_ || is_join())) {
        outputs.push_back({name, value});
        continue;
      }
      const std::string inner = name == kTime ? new_name("own_time", items) : name;
      step.outputs.push_back({inner, value});
      outputs.push_back({name, column(name == kTime && !retimes_ ? kTime : inner, value.position)});
    }
    step.is_distinct = select_.is_distinct;
    return finish(site_.checked(std::move(step), select_.position), std::move(outputs));
  }

  Bound bind_relation() { return finish_relation(relation_step(), items_); }

  // GROUP BY and HAVING may also name an item.
  Syntax resolve_with_items(Syntax syntax, bool may_be_instant) const {
    if (is_aggregate(syntax)) return scope_.resolve(std::move(syntax));
    if (syntax.kind != Syntax::Kind::kColumn) {
      for (Syntax& argument : syntax.arguments) argument = resolve_with_items(std::move(argument), may_be_instant);
      return syntax;
    }
    const auto item =
        std::ranges::find(items_, lower_case(syntax.name), [](const Computed& one) { return lower_case(one.name); });
    return item != items_.end() && !scope_.has(syntax.name) ? item->value
                                                            : scope_.resolve(std::move(syntax), may_be_instant);
  }

  // Named as the item that it is, if that is free.
  Syntax add_group_column(std::vector<Computed>& list, const Syntax& value, const std::string& otherwise,
                          std::optional<Type> type) {
    const auto item = std::ranges::find_if(items_, [&](const Computed& one) { return alike(one.value, value); });
    const bool is_plain = value.kind == Syntax::Kind::kColumn && !is_join();
    const std::string name =
        unused_name(item != items_.end() && !is_plain ? item->name : otherwise, [&](const std::string& other) {
          const bool hides_a_column = &list == &keys_ && !is_column(value, other) && used_.contains(other);
          return other == kTime || has_name(keys_, other) || has_name(aggregates_, other) || hides_a_column;
        });
    list.push_back({name, value});
    if (type) group_columns_ = group_columns_.with({name, *type});
    return column(name, value.position);
  }

  void read_keys() {
    std::vector<Syntax> keys;
    for (const Syntax& written : select_.keys) {
      const auto* number = std::get_if<std::int64_t>(&written.value);
      if (number != nullptr && (*number < 1 || *number > std::ssize(items_))) {
        site_.fail(written.position, "SELECT has no entry of that number");
      }
      keys.push_back(number != nullptr ? items_[static_cast<std::size_t>(*number - 1)].value
                                       : resolve_with_items(written, false));
      refuse_aggregates(keys.back(), "GROUP BY");
      add_columns(keys.back(), used_);
    }
    for (const Computed& item : items_) add_columns(item.value, used_);
    if (having_) add_columns(*having_, used_);
    used_.insert(scope_.entries().front().bound.sensor);
    for (const Syntax& key : keys) {
      if (std::ranges::any_of(keys_, [&](const Computed& other) { return alike(other.value, key); })) continue;
      const bool is_plain = key.kind == Syntax::Kind::kColumn;
      add_group_column(keys_, key, is_plain ? scope_.origin_of(key.name).second : "key",
                       type_of(key, scope_.columns()));
    }
  }

  Syntax aggregate_column(const Syntax& syntax) {
    const auto known = std::ranges::find_if(aggregates_, [&](const Computed& one) { return alike(one.value, syntax); });
    if (known != aggregates_.end()) return column(known->name, syntax.position);
    const expr::Aggregate aggregate = *expr::aggregate_named(syntax.name);
    const bool takes_two = aggregate == expr::Aggregate::kPercentile || aggregate == expr::Aggregate::kTopK;
    if (syntax.arguments.size() != (takes_two ? 2U : 1U)) {
      site_.fail(syntax.position,
                 fmt::format("{} takes {}", in_quotes(syntax.name), takes_two ? "2 arguments" : "1 argument"));
    }
    const Syntax& argument = syntax.arguments.front();
    refuse_aggregates(argument, "another one");
    const bool counts_rows = aggregate == expr::Aggregate::kCount && argument.kind == Syntax::Kind::kStar;
    const std::optional<Type> given = counts_rows ? Type::kInt : type_of(argument, scope_.columns());
    const std::optional<Type> type = given ? stream::result_type(aggregate, *given) : std::nullopt;
    if (given && !type) {
      site_.fail(syntax.position, fmt::format("{} cannot take {}", in_quotes(syntax.name), type_name(*given)),
                 "Cast it to a number.");
    }
    site_.attempt(syntax.position, [&] {
      std::vector<expr::AggregateCall> calls;
      expr::split_aggregates("", text_of(syntax), calls);
    });
    return add_group_column(aggregates_, syntax, syntax.name, type);
  }

  // In terms of the keys, the aggregates and the instant.
  Syntax of_group(Syntax syntax, bool may_be_instant) {
    const auto key = std::ranges::find_if(keys_, [&](const Computed& one) { return alike(one.value, syntax); });
    if (key != keys_.end()) return column(key->name, syntax.position);
    if (is_aggregate(syntax)) return aggregate_column(syntax);
    if (syntax.kind == Syntax::Kind::kColumn) {
      const auto [entry, name] = scope_.origin_of(syntax.name);
      if (name == kTime && may_be_instant && (entry == nullptr || scope_.streams() == 1))
        return column(kTime, syntax.position);
      site_.fail(syntax.position, in_quotes(name) + " has no single value in a group",
                 "Put it into GROUP BY, or into an aggregate such as avg or last.");
    }
    for (Syntax& argument : syntax.arguments) argument = of_group(std::move(argument), may_be_instant);
    return syntax;
  }

  Bound bind_groups() {
    if (select_.having) having_ = resolve_with_items(*select_.having, true);
    read_keys();
    const bool repeats = emit_ == Emit::kRstream;
    std::vector<Computed> outputs;
    for (Computed& item : items_) {
      Syntax value = of_group(item.value, repeats || item.value.kind == Syntax::Kind::kColumn);
      if (item.name == kTime && !retimes_ && !is_column(value, kTime)) {
        // The rows' own time is a key.
        const Scope::Entry& entry = *scope_.origin_of(item.value.name).first;
        if (is_simultaneous(entry) && (entry.window.is_now() || !entry.window.expires())) {
          value = column(kTime);
        } else {
          item.name = new_name(entry.alias + '_' + kTime, items_);
        }
      }
      outputs.push_back({item.name, std::move(value)});
      type_of(outputs.back().value, group_columns_);
    }
    if (having_) {
      having_ = of_group(std::move(*having_), repeats);
      type_of(*having_, group_columns_, Type::kBool);
    }
    // Without a key or an aggregate, there would be no group.
    if (aggregates_.empty() && (repeats || keys_.empty()))
      aggregate_column(call("count", {{.kind = Syntax::Kind::kStar}}));
    if (repeats) return repeated_groups(std::move(outputs));
    Step step = relation_step();
    step.keys = keys_;
    if (having_) step.having = with_values(*having_, aggregates_);
    for (Computed& output : outputs) output.value = with_values(std::move(output.value), aggregates_);
    return finish_relation(std::move(step), outputs);
  }

  // As every group comes out every time, all that follows the aggregates can go row by row.
  Bound repeated_groups(std::vector<Computed> outputs) {
    Step groups = !is_join() && hops_ ? window_step() : relation_step();
    if (groups.kind == Kind::kRelation) {
      groups.keys = keys_;
      for (const Computed& key : keys_) groups.outputs.push_back(copy_of(key.name));
    }
    groups.outputs.insert(groups.outputs.end(), aggregates_.begin(), aggregates_.end());
    Bound bound =
        finish(with_condition(site_.checked(std::move(groups), select_.position), having_), std::move(outputs));
    if (!select_.is_distinct) return bound;
    bound.step = distinct_at_each_instant(std::move(bound.step), *bound.visible, select_.position, site_);
    return bound;
  }

  Step window_step() {
    Scope::Entry& entry = scope_.entries().front();
    Step input = with_condition(std::move(entry.bound.step), condition_);
    if (!std::ranges::all_of(keys_, &Computed::is_copy)) {
      std::vector<Computed> columns = keys_;
      for (const std::string& name : used_) {
        if (!name.empty() && !has_name(columns, name)) columns.push_back(copy_of(name));
      }
      input = site_.checked(projected(std::move(input), std::move(columns)), select_.position);
    }
    Step step = step_over(Kind::kWindow, std::move(input));
    step.windows.emplace_back(entry.alias, entry.window);
    for (const Computed& key : keys_) step.keys.push_back(copy_of(key.name));
    return step;
  }

  const Select& select_;
  const Site& site_;
  Scope scope_;
  Emit emit_ = Emit::kIstream;
  bool hops_ = false;
  bool is_grouped_ = false;

  std::optional<Syntax> condition_;
  std::vector<Computed> items_;
  bool keeps_others_ = false;
  bool retimes_ = false;  // An item has the alias `timestamp`.

  std::optional<Syntax> having_;
  ColumnSet used_;  // Of the input, by the keys and the aggregates.
  std::vector<Computed> keys_;
  std::vector<Computed> aggregates_;
  Schema group_columns_{{{kTime, Type::kTimestamp}}};  // Those whose types are known.
};

}  // namespace

Step distinct_at_each_instant(Step input, const Names& columns, std::size_t position, const Site& site) {
  Step step = step_over(Kind::kRelation, std::move(input));
  step.windows.emplace_back("rows", WindowClause::now());
  step.is_distinct = true;
  step.emit = Emit::kRstream;
  std::vector<Computed> in_order;
  for (const std::string& name : columns) {
    in_order.push_back(copy_of(name));
    if (name != kTime) step.outputs.push_back(copy_of(name));
  }
  return site.checked(projected(site.checked(std::move(step), position), std::move(in_order)), position);
}

Bound bind_select(const Select& select, std::vector<Bound> inputs, const Site& site) {
  return SelectBinder(select, std::move(inputs), site).bind();
}

}  // namespace bennu::cql

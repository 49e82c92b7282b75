#include "processes/cql/from_boxes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/containers.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "operators/relation/relation.hpp"
#include "processes/columns.hpp"
#include "processes/cql/binder.hpp"
#include "processes/cql/synopses.hpp"
#include "processes/template.hpp"

namespace bennu::cql {
namespace {

using relation::literal_text;
using relation::name_text;

const std::string kTime(kTimestampColumn);

std::string joined(const Names& parts, std::string_view between = ", ") {
  return fmt::format("{}", fmt::join(parts, between));
}

Names each(Names texts, std::string (*write)(std::string_view)) {
  for (std::string& text : texts) text = write(text);
  return texts;
}

std::string options_text(const Settings& with) {
  const Overloaded as_text{[](const std::string& one) { return literal_text(one); },
                           [](const Names& list) { return '(' + joined(each(list, literal_text)) + ')'; },
                           [](const NamedTexts& map) {
                             Names entries;
                             for (const auto& [key, value] : map)
                               entries.push_back(literal_text(key) + " => " + literal_text(value));
                             return '(' + joined(entries) + ')';
                           }};
  Names options;
  for (const auto& [key, setting] : with) options.push_back(key + " => " + std::visit(as_text, setting));
  return options.empty() ? "" : " (" + joined(options) + ')';
}

// Inside an aggregate, a name is still that of the input's column.
Syntax outside_aggregates(Syntax syntax, const std::vector<Computed>& values) {
  if (is_aggregate(syntax)) return syntax;
  if (syntax.kind == Syntax::Kind::kColumn) {
    if (std::optional<Syntax> value = substituted(syntax, values)) return std::move(*value);
    throw UsageError("the expressions of " + in_quotes(syntax.name) + " are too large to be written as one");
  }
  for (Syntax& argument : syntax.arguments) argument = outside_aggregates(std::move(argument), values);
  return syntax;
}

// A SELECT that further boxes may still become part of.
struct Draft {
  std::string from;
  std::vector<Syntax> where;
  std::vector<Computed> items;  // None for *.
  bool keeps_others = false;    // * stands before them.
  std::vector<Syntax> keys;
  std::vector<Syntax> having;
  std::string prefix;  // ISTREAM, DISTINCT and the like.
  bool is_grouped = false;
  bool is_name = true;  // `from` is only a name.
  std::string last_box;

  bool is_closed() const { return keeps_others || !prefix.empty(); }

  std::string text() const {
    Names list = items.empty() || keeps_others ? Names{"*"} : Names();
    for (const Computed& item : items) {
      list.push_back(text_of(item.value) + (item.is_copy() ? "" : " AS " + name_text(item.name)));
    }
    Names by;
    for (const Syntax& key : keys) by.push_back(text_of(key));
    return fmt::format("SELECT {}{}\nFROM {}{}{}{}", prefix, joined(list), from,
                       where.empty() ? "" : "\nWHERE " + text_of(*conjunction(where)),
                       by.empty() ? "" : "\nGROUP BY " + joined(by),
                       having.empty() ? "" : "\nHAVING " + text_of(*conjunction(having)));
  }
};

class Translator {
 public:
  Translator(const Plan& plan, const Registry& registry)
      : plan_(plan), registry_(registry), columns_(input_columns(plan, registry)) {}

  std::string script() {
    Names queries;
    for (OperatorIndex op = 0; op < plan_.operators.size(); ++op) {
      const PlannedOperator& box = plan_.operators[op];
      if (box.is_sink() || box.role == Role::kAgent) {
        queries.push_back(input_of(op, kInPort, false).text() + ";\n");
      } else if (readers_of(op) == 0) {
        queries.push_back(output_of(op, false).text() + ";\n");
      }
    }
    if (queries.empty()) throw UsageError("there is no box");
    return definitions_ + joined(queries, "\n");
  }

 private:
  [[noreturn]] void refuse(OperatorIndex op, const std::string& cause) const {
    throw UsageError(
        Problem{.op = plan_.operators[op].name, .cause = cause, .fix = "Remove it, or keep the process as boxes."});
  }

  std::ptrdiff_t readers_of(OperatorIndex op) const { return std::ranges::count(plan_.edges, op, &Edge::from); }

  Settings settings_of(OperatorIndex op) const {
    Settings with = plan_.operators[op].with;
    for (auto& [key, setting] : with) {
      for (std::string* text : texts_in(setting)) {
        *text = Template::parse(*text).filled(
            [&](const std::string& name) -> std::string { refuse(op, "CQL has no ${" + name + "}"); });
      }
    }
    return with;
  }

  Params params_of(OperatorIndex op) const { return {registry_.at(plan_.operators[op].type).params, settings_of(op)}; }

  std::string new_name(const std::string& wanted) {
    std::string name =
        unused_name(wanted, [&](const std::string& other) { return names_.contains(lower_case(other)); });
    names_.insert(lower_case(name));
    return name_text(name);
  }

  Draft define_view(const std::string& wanted, const std::string& query) {
    Draft named{.from = new_name(wanted)};
    definitions_ += fmt::format("CREATE STREAM {} AS\n{};\n\n", named.from, query);
    return named;
  }

  Draft as_name(const Draft& draft) {
    const bool is_bare = draft.is_name && draft.where.empty() && draft.items.empty();
    return is_bare ? draft : define_view(draft.last_box, draft.text());
  }

  Draft define_source(const std::string& wanted, const std::string& type, Settings with, const std::string& node,
                      bool is_table) {
    using Form = std::array<std::string_view, 3>;
    constexpr auto kForms = std::to_array<Form>({{"file.read", "FILE", "path"},
                                                 {"tcp.read", "TCP", "listen"},
                                                 {"udp.read", "UDP", "listen"},
                                                 {"mqtt.read", "MQTT", "broker"}});
    const auto form = std::ranges::find_if(kForms, [&](const Form& one) { return one[0] == type; });
    std::string origin = form == kForms.end() ? "OPERATOR " + literal_text(type) : std::string((*form)[1]);
    if (const auto first = form == kForms.end() ? with.end() : with.find((*form)[2]); first != with.end()) {
      origin += ' ' + literal_text(std::get<std::string>(with.extract(first).mapped()));
    }
    if (is_table && type == "file.read") with.erase("step");
    Draft named{.from = new_name(wanted)};
    definitions_ += fmt::format("CREATE {} {} FROM {}{}{};\n\n", is_table ? "TABLE" : "STREAM", named.from, origin,
                                options_text(with), node.empty() ? "" : " ON " + literal_text(node));
    return named;
  }

  Draft input_of(OperatorIndex op, std::string_view port, bool is_table) {
    std::vector<Draft> senders;
    for (const Edge& edge : plan_.edges) {
      if (edge.to != op || edge.to_port != port) continue;
      const bool is_routed =
          plan_.operators[edge.from].type == "route" && !contains(Names{"late", "rejected", "missing"}, edge.from_port);
      if (edge.in_loop || edge.bypass_of || (edge.from_port != kOutPort && !is_routed))
        refuse(op, "CQL has no cycles, and no ports for failures");
      senders.push_back(is_routed ? routed(edge.from, edge.from_port) : output_of(edge.from, is_table));
    }
    if (senders.empty()) refuse(op, "an input is not connected");
    if (senders.size() == 1) return senders.front();
    if (columns_[op].empty()) refuse(op, "a UNION needs to know its columns");
    Names sides;
    for (const Draft& sender : senders) sides.push_back(kept(sender, columns_[op]).text());
    return define_view("into_" + plan_.operators[op].name, joined(sides, "\nUNION ALL\n"));
  }

  // What several boxes read is defined once.
  Draft output_of(OperatorIndex op, bool is_table) {
    if (const Draft* known = lookup(shared_, std::pair(op, is_table))) return *known;
    if (++depth_ > kMostSteps) refuse(op, "too many boxes come before it");
    Draft draft = translate(op, is_table);
    --depth_;
    if (is_table) std::erase_if(draft.items, [](const Computed& item) { return item.name == kTime; });
    draft.last_box = plan_.operators[op].name;
    return readers_of(op) > 1 ? shared_[{op, is_table}] = as_name(draft) : draft;
  }

  Draft translate(OperatorIndex op, bool is_table) {
    const PlannedOperator& box = plan_.operators[op];
    const Params params = params_of(op);
    if (!box.placement.each.empty()) refuse(op, "CQL cannot say that it runs on each node");
    if (box.role == Role::kSource)
      return define_source(box.name, box.type, settings_of(op), box.placement.pin, is_table);
    if (box.type == "relation") return related(op, params);
    const auto synopsis = std::ranges::find(kSynopses, box.type, &SynopsisKind::type);
    if (synopsis == kSynopses.end() &&
        !contains(Names{"filter", "map", "window", "lookup", "sort", "route"}, box.type)) {
      refuse(op, "CQL has nothing like " + box.type);
    }
    Draft input = input_of(op, kInPort, is_table);
    if (box.type == "filter") return with_condition(std::move(input), expr::parse(params.text("where")));
    if (box.type == "map") return mapped(std::move(input), op, params);
    if (box.type == "window") return windowed(std::move(input), op, params);
    if (box.type == "lookup") return looked_up(input, op, params);
    if (synopsis == kSynopses.end()) return input;
    return {.from = fmt::format("{} [{}{}]", as_name(input).from, synopsis->name, options_text(settings_of(op))),
            .is_name = false};
  }

  Draft with_condition(Draft draft, const Syntax& condition) {
    std::optional<Syntax> whole = draft.is_closed() ? std::nullopt : substituted(condition, draft.items);
    if (!whole) draft = as_name(draft);
    for (Syntax& part : conjuncts(whole ? *whole : condition))
      (draft.is_grouped ? draft.having : draft.where).push_back(std::move(part));
    return draft;
  }

  Draft routed(OperatorIndex op, const std::string& port) {
    const Params params = params_of(op);
    Draft draft = output_of(op, false);
    draft.last_box = plan_.operators[op].name + '_' + port;
    for (const auto& [name, text] : params.named_texts("routes")) {
      if (name == port) return with_condition(std::move(draft), expr::parse(text));
      if (params.text("match") == "all" && port != "rest") continue;
      draft = with_condition(std::move(draft), call("not", {call("is true", {expr::parse(text)})}));
    }
    return draft;
  }

  Draft kept(Draft draft, Names names) {
    if (draft.is_closed()) draft = as_name(draft);
    if (!contains(names, kTime)) names.insert(names.begin(), kTime);
    std::vector<Computed> items;
    for (const std::string& name : names) items.push_back({name, with_values(column(name), draft.items)});
    draft.items = std::move(items);
    // It must stay a row for each window, though it shows no aggregate.
    const auto aggregates = [](const Computed& item) { return has_aggregate(item.value); };
    if (draft.is_grouped && draft.keys.empty() && std::ranges::none_of(draft.items, aggregates)) {
      draft.having.push_back(expr::parse("count(*) > 0"));
    }
    return draft;
  }

  Draft mapped(Draft draft, OperatorIndex op, const Params& params) {
    if (draft.is_closed()) draft = as_name(draft);
    const bool was_all = draft.items.empty();
    for (const std::string& name : was_all ? columns_[op] : Names()) draft.items.push_back(copy_of(name));
    const bool are_known = !draft.items.empty();
    for (const auto& [name, text] : params.named_texts("set")) {
      const std::optional<Syntax> value = substituted(expr::parse(text), draft.items);
      if (!value) refuse(op, "its expressions grow too large as one");
      const auto item = std::ranges::find(draft.items, name, &Computed::name);
      (item != draft.items.end() ? *item : draft.items.emplace_back()) = {name, *value};
    }
    if (params.has("keep")) return kept(std::move(draft), params.names("keep"));
    draft.keeps_others = !are_known;
    return draft;
  }

  Draft windowed(Draft draft, OperatorIndex op, const Params& params) {
    if (params.has("gap") || params.has("count") || params.has("zone"))
      refuse(op, "CQL's windows have no gap, count or zone");
    if (!draft.items.empty() || draft.is_closed()) draft = as_name(draft);
    const Duration size = params.duration("size");
    const WindowClause window{.kind = WindowClause::Kind::kRange,
                              .range = size,
                              .slide = params.has("slide") ? params.duration("slide") : size};
    draft.from += " [" + window.text() + ']';
    draft.is_name = false;
    draft.is_grouped = true;
    draft.items = {copy_of(kTime)};
    for (const std::string& key : params.names("by")) {
      draft.keys.push_back(column(key));
      draft.items.push_back(copy_of(key));
    }
    for (const auto& [name, text] : params.named_texts("compute")) {
      draft.items.push_back({name, outside_aggregates(expr::parse(text), draft.items)});
    }
    return draft;
  }

  Draft looked_up(const Draft& input, OperatorIndex op, const Params& params) {
    if (params.text("kind") != "inner") refuse(op, "CQL has only inner joins");
    const std::string stream = as_name(input).from;
    Settings with = settings_of(op);
    for (const char* key : {"by", "kind", "columns", "max_keys"}) with.erase(key);
    if (auto types = with.extract("types")) with["columns"] = std::move(types.mapped());
    Draft table = define_source(plan_.operators[op].name + "_table", "file.read", std::move(with), "", true);
    Names wanted = params.names("by");
    for (const std::string& name : params.names("columns")) {
      if (!contains(wanted, name)) wanted.push_back(name);
    }
    if (params.has("columns"))
      table.from = fmt::format("(SELECT {} FROM {})", joined(each(wanted, name_text)), table.from);
    return {.from = fmt::format("{} [NOW] JOIN {} AS \"table\" USING ({})", stream, table.from,
                                joined(each(params.names("by"), name_text))),
            .prefix = "RSTREAM ",
            .is_name = false};
  }

  Draft related(OperatorIndex op, const Params& params) {
    Names inputs;
    for (const auto& [alias, text] : params.named_texts("windows")) {
      const WindowClause window = WindowClause::parse(text);
      const std::string name = as_name(input_of(op, kRelationPorts.at(inputs.size()), window.is_table())).from;
      inputs.push_back(name + (window.is_table() ? "" : " [" + window.text() + ']') +
                       (name == name_text(alias) ? "" : " AS " + name_text(alias)));
    }
    std::string emit = params.text("emit");
    std::ranges::transform(emit, emit.begin(), [](char c) { return static_cast<char>(c - 'a' + 'A'); });
    Draft draft{
        .from = joined(inputs), .prefix = emit + (params.flag("distinct") ? " DISTINCT " : " "), .is_name = false};
    if (params.has("where")) draft.where = {expr::parse(params.text("where"))};
    std::vector<Computed> keys;
    for (const auto& [name, text] : params.named_texts("by")) {
      keys.push_back({name, expr::parse(text)});
      // A plain number would name an entry of SELECT.
      const Syntax& key = keys.back().value;
      draft.keys.push_back(std::holds_alternative<std::int64_t>(key.value) ? call("+", {key}) : key);
    }
    for (const auto& [name, text] : params.named_texts("compute"))
      draft.items.push_back({name, outside_aggregates(expr::parse(text), keys)});
    if (draft.items.empty()) refuse(op, "it computes nothing");
    if (params.has("having")) draft.having = {outside_aggregates(expr::parse(params.text("having")), keys)};
    return draft;
  }

  const Plan& plan_;
  const Registry& registry_;
  std::vector<Names> columns_;  // That reach each operator.
  std::string definitions_;
  ColumnSet names_;
  std::map<std::pair<OperatorIndex, bool>, Draft> shared_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string script_of(const Plan& plan, const Registry& registry) {
  std::string script = Translator(plan, registry).script();
  // Boxes allow a few things that CQL does not, such as merging rows that have different columns.
  Environment environment{.registry = &registry};
  try {
    for (const Statement& statement : parse_script(script)) {
      if (!define(statement, script, environment)) bind_query(std::get<RunQuery>(statement).query, script, environment);
    }
  } catch (const expr::PlacedError& error) {
    throw UsageError("CQL cannot express these boxes: " + problem_in(script, "", error).cause);
  }
  return script;
}

}  // namespace bennu::cql

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "processes/cql/parser.hpp"

namespace bennu::cql {
namespace {

using expr::fail_at;

bool at_any(const Cursor& cursor, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return cursor.at(word); });
}

bool at_outer_join(const Cursor& cursor) { return at_any(cursor, {"LEFT", "RIGHT", "FULL", "OUTER", "NATURAL"}); }

// The grammar of expressions takes FROM for a column, as in `SELECT a, FROM s`.
void refuse_clause_words(const Cursor& cursor, const Syntax& syntax) {
  const Cursor there(cursor.text(), syntax.position);
  if (syntax.kind != Syntax::Kind::kLiteral && relation::is_clause_word(there.word())) {
    there.expected("a value", "A column of that name needs double quotes.");
  }
  for (const Syntax& argument : syntax.arguments) refuse_clause_words(cursor, argument);
}

Syntax read_value(Cursor& cursor) {
  Cursor ahead = cursor;
  if (ahead.take("(") && ahead.at("SELECT")) {
    fail_at(cursor.text(), ahead.position(), "a query cannot stand in an expression", "Join with it in FROM.");
  }
  if (relation::is_clause_word(cursor.word())) cursor.expected("a value", "A column of that name needs double quotes.");
  Syntax syntax = cursor.expression();
  refuse_clause_words(cursor, syntax);
  return syntax;
}

std::optional<Word> read_alias(Cursor& cursor) {
  if (cursor.take("AS") || (cursor.at_name() && !at_statement(cursor) && !at_outer_join(cursor))) {
    return read_name(cursor, "a name");
  }
  return std::nullopt;
}

std::string read_scalar(Cursor& cursor) {
  if (cursor.at("'")) return cursor.quoted_text("a value");
  if (!cursor.at_number()) return cursor.name("a value");
  Cursor ahead = cursor;
  const bool is_zero = ahead.number("a number") == 0;
  const bool is_duration = ahead.take_unit().has_value();
  if (is_duration && !is_zero) return relation::duration_text(cursor.duration());
  const std::size_t first = std::exchange(cursor, ahead).position();
  if (is_duration) return "0s";
  if (cursor.at_name()) cursor.name("a unit");  // As in 64KiB.
  return std::string(cursor.since(first));
}

Setting read_setting(Cursor& cursor) {
  const bool is_square = cursor.at("[");
  if (!cursor.take("(") && !cursor.take("[")) return read_scalar(cursor);
  Names list;
  NamedTexts map;
  do {
    std::string first = read_scalar(cursor);
    if (!map.empty() || (list.empty() && cursor.at("=>"))) {
      cursor.need("=>");
      map.emplace_back(std::move(first), read_scalar(cursor));
    } else {
      list.push_back(std::move(first));
    }
  } while (cursor.take(","));
  cursor.need(is_square ? "]" : ")");
  return map.empty() ? Setting(std::move(list)) : Setting(std::move(map));
}

Item read_item(Cursor& cursor) {
  const std::size_t first = cursor.position();
  if (cursor.take("*")) return {.name = {"", first}};
  if (Cursor ahead = cursor; ahead.at_name()) {
    Word input = read_name(ahead, "a name");
    if (ahead.take(".") && ahead.take("*")) {
      cursor = ahead;
      return {.name = std::move(input)};
    }
  }
  Item item{.value = read_value(cursor)};
  item.name = {std::string(cursor.since(first)), first};
  if (std::optional<Word> alias = read_alias(cursor)) {
    item.name = std::move(*alias);
    item.has_alias = true;
  }
  return item;
}

void read_brackets(Cursor& cursor, Input& input) {
  while (cursor.take("[")) {
    if (input.window) cursor.expected("the end of the input", "A window comes last, after any synopses.");
    check_room(cursor, input.synopses.size());
    const std::size_t position = cursor.position();
    if (WindowClause::starts_at(cursor)) {
      input.window_position = position;
      input.window = WindowClause::read(cursor, input.partition_positions);
    } else {
      Word name{cursor.hyphenated_name("a window or a synopsis"), position};
      if (!cursor.at("(") && !cursor.at("]")) {
        Cursor(cursor.text(), position).expected("RANGE, ROWS, PARTITION BY, NOW or a synopsis");
      }
      input.synopses.push_back({std::move(name), read_options(cursor)});
    }
    cursor.need("]");
  }
}

Input read_input(Cursor& cursor, std::size_t nesting) {
  Input input{.name = {"", cursor.position()}};
  if (cursor.take("(")) {
    input.subquery = std::make_shared<const Query>(read_query(cursor, nesting + 1));
    cursor.need(")");
  } else {
    input.name = read_name(cursor, "a stream");
  }
  read_brackets(cursor, input);
  const std::optional<Word> alias = read_alias(cursor);
  input.alias = alias ? alias->text : input.name.text;
  read_brackets(cursor, input);
  return input;
}

void read_inputs(Cursor& cursor, Select& select, std::size_t nesting) {
  select.inputs.push_back(read_input(cursor, nesting));
  while (at_any(cursor, {",", "JOIN", "INNER", "CROSS"})) {
    check_room(cursor, select.inputs.size());
    if (!cursor.take(",")) {
      if (!cursor.take("INNER")) cursor.take("CROSS");
      cursor.need("JOIN");
    }
    select.inputs.push_back(read_input(cursor, nesting));
    if (cursor.take("ON")) {
      select.conditions.push_back(read_value(cursor));
    } else if (cursor.take("USING")) {
      cursor.need("(");
      read_list(cursor, [&] { select.inputs.back().shared_columns.push_back(read_name(cursor, "a column")); });
      cursor.need(")");
    }
  }
  if (at_outer_join(cursor)) {
    fail_at(cursor.text(), cursor.position(), "CQL has only inner joins",
            "The operators join and lookup can keep rows that have no match.");
  }
}

std::optional<Emit> read_emit(Cursor& cursor) {
  if (cursor.take("ISTREAM")) return Emit::kIstream;
  if (cursor.take("DSTREAM")) return Emit::kDstream;
  return cursor.take("RSTREAM") ? std::optional(Emit::kRstream) : std::nullopt;
}

void read_items(Cursor& cursor, Select& select) {
  select.is_distinct = cursor.take("DISTINCT");
  if (!select.is_distinct) cursor.take("ALL");
  select.items.clear();
  read_list(cursor, [&] { select.items.push_back(read_item(cursor)); });
}

Select read_select(Cursor& cursor, std::size_t nesting) {
  Select select{.position = cursor.position()};
  cursor.need("SELECT");
  select.emit = read_emit(cursor);
  // After ISTREAM, a bracket holds all the items or only starts the first.
  if (Cursor ahead = cursor; select.emit && ahead.take("(")) {
    read_items(ahead, select);
    ahead.need(")");
    if (ahead.at("FROM")) cursor = ahead;
  }
  if (select.items.empty() || !cursor.at("FROM")) read_items(cursor, select);
  cursor.need("FROM");
  read_inputs(cursor, select, nesting);
  if (cursor.take("WHERE")) select.conditions.push_back(read_value(cursor));
  if (cursor.take("GROUP")) {
    cursor.need("BY");
    read_list(cursor, [&] { select.keys.push_back(read_value(cursor)); });
  }
  if (cursor.take("HAVING")) select.having = read_value(cursor);
  if (at_any(cursor, {"ORDER", "LIMIT", "EXCEPT", "INTERSECT"})) {
    fail_at(cursor.text(), cursor.position(), "CQL has no " + in_quotes(cursor.word()),
            at_any(cursor, {"ORDER", "LIMIT"}) ? "A stream has no end, and comes in the order of its time." : "");
  }
  return select;
}

// A SELECT, or a query in brackets, perhaps with ISTREAM, DSTREAM or RSTREAM before them.
Select read_term(Cursor& cursor, std::size_t nesting) {
  const std::size_t position = cursor.position();
  const std::optional<Emit> emit = read_emit(cursor);
  if (!emit && !cursor.at("(")) return read_select(cursor, nesting);
  cursor.need("(");
  Query inner = read_query(cursor, nesting + 1);
  cursor.need(")");
  if (inner.selects.size() > 1 && !emit) {
    Input input{.name = {"", position}, .subquery = std::make_shared<const Query>(std::move(inner))};
    return {.position = position, .items = {{.name = {"", position}}}, .inputs = {std::move(input)}};
  }
  if (emit && (inner.selects.size() > 1 || inner.selects.front().emit)) {
    fail_at(cursor.text(), position, "what follows is a stream already", "Put the word before each plain SELECT.");
  }
  if (emit) inner.selects.front().emit = emit;
  return std::move(inner.selects.front());
}

}  // namespace

Query read_query(Cursor& cursor, std::size_t nesting) {
  if (nesting > kMostQueryNesting) {
    fail_at(cursor.text(), cursor.position(), fmt::format("the query is nested more than {} deep", kMostQueryNesting));
  }
  Query query;
  query.selects.push_back(read_term(cursor, nesting));
  while (cursor.take("UNION")) {
    check_room(cursor, query.selects.size());
    const bool keeps_repeats = cursor.take("ALL");
    if (!keeps_repeats) cursor.take("DISTINCT");
    query.selects.push_back(read_term(cursor, nesting));
    query.selects.back().keeps_repeats = keeps_repeats;
  }
  return query;
}

Query parse_query(std::string_view text) {
  Cursor cursor(text);
  Query query = read_query(cursor);
  if (!cursor.at_end()) cursor.expected("the end of the query");
  return query;
}

Word read_name(Cursor& cursor, std::string_view what) {
  const std::size_t position = cursor.position();
  return {cursor.name(what), position};
}

std::vector<Option> read_options(Cursor& cursor) {
  std::vector<Option> options;
  if (!cursor.take("(") || cursor.take(")")) return options;
  read_list(cursor, [&] {
    const std::size_t position = cursor.position();
    Option option{.name = {lower_case(cursor.hyphenated_name("a parameter's name")), position}};
    if (!cursor.take("=>") && !cursor.take("=")) cursor.expected("\"=>\"", "Write it as in (w => 100).");
    option.position = cursor.position();
    option.value = read_setting(cursor);
    options.push_back(std::move(option));
  });
  cursor.need(")");
  return options;
}

bool at_statement(const Cursor& cursor) {
  return at_any(cursor, {"SELECT", "CREATE", "ADD", "DROP", "SHOW", "SET", "EXPLAIN", "ISTREAM", "DSTREAM", "RSTREAM"});
}

void check_room(const Cursor& cursor, std::size_t entries) {
  if (entries < kMostListed) return;
  fail_at(cursor.text(), cursor.position(), fmt::format("the list has more than {} entries", kMostListed));
}

}  // namespace bennu::cql

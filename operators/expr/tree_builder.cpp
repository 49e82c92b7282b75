#include "operators/expr/tree_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <iterator>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "operators/api/params.hpp"

namespace bennu::expr {
namespace {

using Spelling = std::pair<std::string_view, std::string_view>;

constexpr auto kOperators = std::to_array<Spelling>({{"==", "="}, {"!=", "<>"}});
constexpr auto kTypes = std::to_array<Spelling>({{"integer", "int"},
                                                 {"bigint", "int"},
                                                 {"float", "double"},
                                                 {"real", "double"},
                                                 {"varchar", "text"},
                                                 {"string", "text"},
                                                 {"boolean", "bool"}});
constexpr auto kUnits = std::to_array<Spelling>(
    {{"microsecond", "us"}, {"millisecond", "ms"}, {"second", "s"}, {"minute", "m"}, {"hour", "h"}, {"day", "d"}});
constexpr auto kHints = std::to_array<Spelling>({{"&", "Write \"and\"."},
                                                 {"!", "Write \"not\"."},
                                                 {"^", "Write power(x, y)."},
                                                 {"end", "A column of that name needs double quotes."}});

std::string respelled(std::string_view word, std::span<const Spelling> spellings) {
  const std::string lower = lower_case(word);
  const auto found = std::ranges::find(spellings, lower, &Spelling::first);
  return found != spellings.end() ? std::string(found->second) : lower;
}

// Without the quotes around it, and with each doubled quote single.
std::string unquoted(std::string_view word) {
  std::string plain;
  for (std::size_t i = 1; i + 1 < word.size(); i += word[i] == word.front() ? 2U : 1U) plain.push_back(word[i]);
  return plain;
}

// `and` and `or` take any number of arguments, so that a long list of conditions is not a deep tree.
bool continues_chain(const Syntax& call) {
  return (call.name == "and" || call.name == "or") && call.arguments.front().kind == Syntax::Kind::kCall &&
         call.arguments.front().name == call.name;
}

}  // namespace

void TreeBuilder::literal(std::string_view word, Value value) {
  done_.push_back({.value = std::move(value), .position = position(word)});
}

void TreeBuilder::number(std::string_view word) {
  const char* const end = std::to_address(word.end());
  std::int64_t whole = 0;
  double real = 0;
  if (const auto read = std::from_chars(std::to_address(word.begin()), end, whole); read.ptr == end) {
    if (read.ec != std::errc()) {
      fail_at(text_, position(word), "the integer does not fit into 64 bits", "Add .0 to make it a double.");
    }
    literal(word, whole);
  } else if (std::from_chars(std::to_address(word.begin()), end, real).ec == std::errc()) {
    literal(word, real);
  } else {
    fail_at(text_, position(word), "the number is out of range");
  }
}

void TreeBuilder::text(std::string_view word) { literal(word, unquoted(word)); }

void TreeBuilder::constant(std::string_view word) {
  const std::string lower = lower_case(word);
  literal(word, lower == "null" ? Value() : Value(lower == "true"));
}

void TreeBuilder::column(std::string_view word) {
  done_.push_back({.kind = Syntax::Kind::kColumn, .name = std::string(word), .position = position(word)});
}

void TreeBuilder::quoted_column(std::string_view word) {
  column(word);
  done_.back().name = unquoted(word);
}

void TreeBuilder::member(std::string_view word) {
  done_.back().name += '.' + (word.starts_with('"') ? unquoted(word) : std::string(word));
}

void TreeBuilder::star(std::string_view word) {
  done_.push_back({.kind = Syntax::Kind::kStar, .position = position(word)});
}

void TreeBuilder::as_timestamp(std::string_view /*word*/) {
  Syntax& last = done_.back();
  const auto time = parse_timestamp(to_text(last.value));
  if (!time) fail_at(text_, last.position, "this is not a timestamp", "Write it as in '2024-03-01 12:00:00'.");
  last.value = *time;
}

void TreeBuilder::as_interval(std::string_view unit) {
  Syntax& last = done_.back();
  const std::string written = to_text(last.value) + std::string(unit);
  const std::size_t split = std::min(written.size(), written.find_first_not_of("0123456789. "));
  std::string name = written.substr(split);
  if (name.size() > 3) name = respelled(name.substr(0, name.find_last_not_of("sS") + 1), kUnits);
  try {
    const Duration span = parse_duration(std::string(trim(written.substr(0, split))) + name);
    last.value = std::chrono::duration<double>(span).count();
  } catch (const UsageError&) {
    fail_at(text_, last.position, "this is not an interval", "Write it as in interval '90s' or interval '5' minute.");
  }
}

void TreeBuilder::open(std::string_view word) {
  if (nesting() == kMaxNesting) {
    fail_at(text_, position(word), fmt::format("the expression is nested more than {} deep", kMaxNesting));
  }
  open_.push_back({lower_case(word), position(word), done_.size(), nesting() + 1});
}

void TreeBuilder::open_infix(std::string_view word) {
  open_.push_back({respelled(word, kOperators), position(word), done_.size() - 1, nesting()});
}

void TreeBuilder::name_cast(std::string_view type) {
  const Names known = {"bool", "int", "double", "timestamp", "text"};
  const std::string name = respelled(type, kTypes);
  if (std::ranges::find(known, name) == known.end()) {
    fail_at(text_, position(type), "there is no cast to " + in_quotes(type), suggest(name, known));
  }
  open_.back().name += " as " + name;
}

void TreeBuilder::name_part(std::string_view part) {
  const Names known = {"year", "month", "day", "hour", "minute", "second", "isodow", "epoch"};
  const std::string name = lower_case(part);
  if (std::ranges::find(known, name) == known.end()) {
    fail_at(text_, position(part), "a timestamp has no part " + in_quotes(part), suggest(name, known));
  }
  open_.back().name = name;
}

void TreeBuilder::name_simple_case(std::string_view /*word*/) { open_.back().name = "case of"; }

void TreeBuilder::name_distinct(std::string_view word) {
  if (open_.back().name != "count") fail_at(text_, position(word), "only count takes \"distinct\"");
  open_.back().name = "count_distinct";
}

void TreeBuilder::name_is(std::string_view what) {
  open_infix(what);
  open_.back().name.insert(0, "is ");
}

void TreeBuilder::no_else(std::string_view word) { literal(word, {}); }

void TreeBuilder::close(std::string_view /*word*/) {
  const OpenCall ended = open_.back();
  open_.pop_back();
  if (ended.name == "(") return;

  const auto first = done_.begin() + static_cast<std::ptrdiff_t>(ended.first_argument);
  if (ended.name == "case" || ended.name == "case of") std::rotate(first, done_.end() - 1, done_.end());
  Syntax call{.kind = Syntax::Kind::kCall, .name = ended.name, .position = ended.position};
  call.arguments.assign(std::make_move_iterator(first), std::make_move_iterator(done_.end()));
  done_.erase(first, done_.end());

  if (continues_chain(call)) {
    Syntax chain = std::move(call.arguments.front());
    chain.arguments.push_back(std::move(call.arguments.back()));
    call = std::move(chain);
  }
  for (const Syntax& argument : call.arguments) call.depth = std::max(call.depth, argument.depth + 1);
  if (call.depth > kMaxDepth) {
    fail_at(text_, call.position, fmt::format("the expression has more than {} levels", kMaxDepth),
            "Compute it in several columns.");
  }
  done_.push_back(std::move(call));
}

void TreeBuilder::expected(std::string_view what, std::string_view word) const {
  const auto hint = std::ranges::find(kHints, lower_case(word), &Spelling::first);
  fail_at(text_, position(word),
          fmt::format("expected {} but found {}", what, word.empty() ? "the end" : in_quotes(word)),
          hint != kHints.end() ? std::string(hint->second) : "");
}

}  // namespace bennu::expr

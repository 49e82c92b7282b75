#include <re2/re2.h>

#include <array>
#include <memory>

#include "base/error.hpp"
#include "operators/expr/functions.hpp"
#include "operators/expr/loops.hpp"

namespace bennu::expr {
namespace {

using enum Kind;
using Text = Answer<std::string_view>;

// After a mismatch, only the latest % needs to take one more character.
bool is_like(std::string_view text, std::string_view pattern, std::string_view escape) {
  std::string_view after_wildcard;
  std::string_view left_by_wildcard;
  const auto drop_character = [](std::string_view& from) { from.remove_prefix(next_character(from, 0)); };
  while (!text.empty() || !pattern.empty()) {
    const bool escaped = !escape.empty() && pattern.size() > escape.size() && pattern.starts_with(escape);
    if (escaped) pattern.remove_prefix(escape.size());
    if (!escaped && pattern.starts_with('%')) {
      pattern.remove_prefix(1);
      if (pattern.empty()) return true;
      after_wildcard = pattern;
      left_by_wildcard = text;
    } else if (!escaped && !text.empty() && pattern.starts_with('_')) {
      pattern.remove_prefix(1);
      drop_character(text);
    } else if (!text.empty() && pattern.starts_with(text.front())) {
      pattern.remove_prefix(1);
      text.remove_prefix(1);
    } else if (left_by_wildcard.empty()) {
      return false;
    } else {
      drop_character(left_by_wildcard);
      text = left_by_wildcard;
      pattern = after_wildcard;
    }
  }
  return true;
}

template <bool kAnyCase>
Column like(Call& call) {
  std::array<std::string, 3> room;
  const auto text = [&](std::size_t index, std::size_t row) {
    if (index == call.size()) return std::string_view();
    return kAnyCase ? in_lower_case(call.text(index, row), room.at(index)) : call.text(index, row);
  };
  return present_rows(call, [&](std::size_t row) { return truth(is_like(text(0, row), text(1, row), text(2, row))); });
}

const Column& constant(Constants arguments, std::size_t index, const std::string& what) {
  if (arguments[index] == nullptr || !arguments[index]->has(0)) throw UsageError(what + " must be a constant");
  return *arguments[index];
}

// In Debian 13 this is Abseil's view, which is not made from the standard one.
re2::StringPiece piece_of(std::string_view text) { return {text.data(), text.size()}; }

std::shared_ptr<const RE2> compile(Constants arguments) {
  auto regex = std::make_shared<const RE2>(piece_of(constant(arguments, 1, "the pattern").text(0)), RE2::Quiet);
  if (!regex->ok()) throw UsageError("the pattern is not a regular expression (" + regex->error() + ")");
  return regex;
}

Kernel prepare_match(Constants arguments) {
  return [regex = compile(arguments)](Call& call) {
    return present_rows(call,
                        [&](std::size_t row) { return truth(RE2::PartialMatch(piece_of(call.text(0, row)), *regex)); });
  };
}

Kernel prepare_extract(Constants arguments) {
  auto regex = compile(arguments);
  const std::int64_t group = arguments.size() == 3 ? constant(arguments, 2, "the group").ints()[0] : 0;
  if (group < 0 || group > regex->NumberOfCapturingGroups()) {
    throw UsageError("the pattern has no group " + std::to_string(group));
  }
  return [regex = std::move(regex), count = static_cast<int>(group) + 1](Call& call) {
    std::vector<re2::StringPiece> groups(static_cast<std::size_t>(count));
    return present_rows(call, [&](std::size_t row) {
      const std::string_view text = call.text(0, row);
      const bool found = regex->Match(piece_of(text), 0, text.size(), RE2::UNANCHORED, groups.data(), count);
      return found ? Text{{groups.back().data(), groups.back().size()}} : Text{"", kNoAnswer};
    });
  };
}

Kernel prepare_replace(Constants arguments) {
  constexpr std::size_t kLongestReplacement = 1024;  // Bounds what one row can grow to before it is refused.
  auto regex = compile(arguments);
  std::string replacement(constant(arguments, 2, "the replacement").text(0));
  if (replacement.size() > kLongestReplacement) throw UsageError("the replacement is longer than 1024 bytes");
  if (std::string error; !regex->CheckRewriteString(replacement, &error)) {
    throw UsageError("the replacement does not fit the pattern (" + error + ")");
  }
  return [regex = std::move(regex), replacement = std::move(replacement)](Call& call) {
    std::string changed;
    return present_rows(call, [&](std::size_t row) {
      changed = call.text(0, row);
      if (changed.size() <= kMaxTextBytes) RE2::GlobalReplace(&changed, *regex, replacement);
      return Text{changed, changed.size() > kMaxTextBytes ? kFault : 0};
    });
  };
}

}  // namespace

Functions pattern_functions() {
  const std::vector<Kind> two = {kText, kText};
  const std::vector<Kind> three = {kText, kText, kText};
  return {
      {"like", two, kBool, like<false>},
      {"like", three, kBool, like<false>},
      {"ilike", two, kBool, like<true>},
      {"ilike", three, kBool, like<true>},
      {.name = "regexp_like", .takes = two, .gives = kBool, .prepare = prepare_match},
      {.name = "regexp_extract", .takes = two, .gives = kText, .prepare = prepare_extract},
      {.name = "regexp_extract", .takes = {kText, kText, kInt}, .gives = kText, .prepare = prepare_extract},
      {.name = "regexp_replace", .takes = three, .gives = kText, .fault = kTextTooLong, .prepare = prepare_replace},
  };
}

}  // namespace bennu::expr

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tao/pegtl/ascii.hpp>
#include <tao/pegtl/memory_input.hpp>
#include <tao/pegtl/parse.hpp>
#include <tao/pegtl/rules.hpp>
#include <utility>

#include "base/error.hpp"
#include "operators/expr/embedded.hpp"
#include "operators/expr/syntax.hpp"
#include "operators/expr/tree_builder.hpp"

// No rule fails after it has told the builder something: it raises an error instead, so nothing needs undoing.
namespace bennu::expr {
namespace {

using namespace tao::pegtl;  // NOLINT(google-build-using-namespace): a grammar is unreadable with the prefix.
using Tree = TreeBuilder;

// A string literal as a template argument.
template <std::size_t kSize>
struct Spelled {
  // NOLINTNEXTLINE(*-explicit-constructor, *-avoid-c-arrays)
  constexpr Spelled(const char (&text)[kSize]) { std::copy_n(&text[0], kSize, letters.begin()); }
  std::array<char, kSize> letters{};
};

template <Spelled kText, class = std::make_index_sequence<kText.letters.size() - 1>>
struct Letters;
template <Spelled kText, std::size_t... kIndex>
struct Letters<kText, std::index_sequence<kIndex...>> : istring<kText.letters[kIndex]...> {};

struct BeyondAscii : not_range<'\0', '\x7f'> {};
struct NameLetter : sor<identifier_other, BeyondAscii> {};
struct Name : seq<not_at<digit>, plus<NameLetter>> {};
struct Blank : star<space> {};
template <Spelled... kText>
struct Word : sor<seq<Letters<kText>, not_at<NameLetter>>...> {};
template <Spelled... kText>
struct Sign : sor<Letters<kText>...> {};

// Passes what the rule matched to the builder.
template <class Rule, auto kTell>
struct Tell : seq<Rule> {};
template <class Rule, auto kTell>
struct Token : seq<Tell<Rule, kTell>, Blank> {};
template <class Rule>
struct Plain : seq<Rule, Blank> {};
template <auto kTell>
struct Then : seq<Tell<success, kTell>> {};
struct Close : Then<&Tree::close> {};

template <Spelled kWhat>
struct Expected : opt<sor<plus<NameLetter>, any>> {};
template <class Rule, Spelled kWhat = "a value">
struct Need : sor<Rule, Expected<kWhat>> {};

template <class Rule>
struct Action : nothing<Rule> {};
template <class Rule, auto kTell>
struct Action<Tell<Rule, kTell>> {
  static void apply(const auto& matched, Tree& tree) { (tree.*kTell)(matched.string_view()); }
};
template <Spelled kWhat>
struct Action<Expected<kWhat>> {
  static void apply(const auto& matched, Tree& tree) { tree.expected(kWhat.letters.data(), matched.string_view()); }
};

struct Expression;
struct Comma : Plain<one<','>> {};
struct Opening : Plain<one<'('>> {};
struct Closing : Need<Plain<one<')'>>, "\")\""> {};
struct List : seq<Need<Expression>, star<Comma, Need<Expression>>> {};

struct Digits : plus<digit> {};
struct Decimal : sor<seq<Digits, opt<one<'.'>, opt<Digits>>>, seq<one<'.'>, Digits>> {};
struct Exponent : seq<one<'e', 'E'>, opt<one<'+', '-'>>, Digits> {};
struct Number : Token<seq<opt<one<'-'>>, Decimal, opt<Exponent>>, &Tree::number> {};
template <char kQuote>
struct Quoted : seq<one<kQuote>, star<sor<two<kQuote>, not_one<kQuote>>>, Need<one<kQuote>, "a closing quote">> {};
struct Text : Token<Quoted<'\''>, &Tree::text> {};
struct Time : seq<Plain<Word<"timestamp", "date">>, Text, Then<&Tree::as_timestamp>> {};
struct Unit : seq<Sign<"microsecond", "millisecond", "second", "minute", "hour", "day">, opt<one<'s', 'S'>>> {};
struct Interval
    : seq<Plain<Word<"interval">>, sor<Text, seq<at<digit>, Number>>, Token<opt<Unit>, &Tree::as_interval>> {};
struct Literal : sor<Number, Text, Token<Word<"null", "true", "false">, &Tree::constant>, Time, Interval> {};

struct When : seq<Plain<Word<"when">>, Need<Expression>, Need<Plain<Word<"then">>, "\"then\"">, Need<Expression>> {};
struct Else : sor<seq<Plain<Word<"else">>, Need<Expression>>, Then<&Tree::no_else>> {};
struct Case : seq<Token<Word<"case">, &Tree::open>, opt<Expression, Then<&Tree::name_simple_case>>,
                  Need<When, "\"when\"">, star<When>, Else, Need<Plain<Word<"end">>, "\"end\"">, Close> {};

template <class Rule>
struct Callee : seq<at<Rule, Blank, one<'('>>, Token<Rule, &Tree::open>, Opening> {};
struct Cast : seq<Callee<Word<"cast", "try_cast">>, Need<Expression>, Need<Plain<Word<"as">>, "\"as\"">,
                  Need<Token<Name, &Tree::name_cast>, "a type">, opt<Plain<Word<"precision">>>, Closing, Close> {};
struct Extract : seq<Callee<Word<"extract">>, Need<Token<Name, &Tree::name_part>, "a part such as \"hour\"">,
                     Need<Plain<Word<"from">>, "\"from\"">, Need<Expression>, Closing, Close> {};
struct Reserved : Word<"and", "or", "not", "is", "in", "like", "ilike", "between", "when", "then", "else", "end", "as",
                       "distinct"> {};
struct Distinct : seq<Token<Word<"distinct">, &Tree::name_distinct>, List> {};
struct Call : seq<Callee<Name>, sor<at<one<')'>>, Token<one<'*'>, &Tree::star>, Distinct, List>, Closing, Close> {};
struct Member : seq<one<'.'>, Token<sor<Name, Quoted<'"'>>, &Tree::member>> {};
struct Named : seq<not_at<Reserved>, sor<Call, seq<Token<Name, &Tree::column>, star<Member>>>> {};
struct QuotedName : seq<Token<Quoted<'"'>, &Tree::quoted_column>, star<Member>> {};
struct Brackets : seq<Token<one<'('>, &Tree::open>, Need<Expression>, Closing, Close> {};
struct Primary : sor<Literal, Brackets, Case, Cast, Extract, Named, QuotedName> {};

template <class Operator, class... Rest>
struct Infix : seq<Token<Operator, &Tree::open_infix>, Rest..., Close> {};
template <class Operator, class Operand>
struct Chain : seq<Operand, star<Infix<Operator, Need<Operand>>>> {};

struct Signed : sor<Primary, seq<Token<one<'-', '+'>, &Tree::open>, Need<Signed>, Close>> {};
struct Product : Chain<one<'*', '/', '%'>, Signed> {};
struct Sum : Chain<one<'+', '-'>, Product> {};
struct Joined : Chain<two<'|'>, Sum> {};

struct Comparison : Infix<Sign<"<=", ">=", "<>", "!=", "==", "=", "<", ">">, Need<Joined>> {};
struct Between : Infix<Word<"between">, Need<Joined>, Need<Plain<Word<"and">>, "\"and\"">, Need<Joined>> {};
struct In : Infix<Word<"in">, Need<Opening, "\"(\"">, List, Closing> {};
struct Like : Infix<Word<"like", "ilike">, Need<Joined>, opt<Plain<Word<"escape">>, Need<Joined>>> {};
struct Test : sor<Between, In, Like> {};
struct NotTest : Infix<Word<"not">, Need<Test, R"("in", "like" or "between")">> {};
struct IsWhat : Need<seq<Token<Word<"null", "true", "false">, &Tree::name_is>, Close>, R"("null", "true" or "false")"> {
};
struct Is : seq<Plain<Word<"is">>, sor<Infix<Word<"not">, IsWhat>, IsWhat>> {};
struct Predicate : seq<Joined, opt<sor<Comparison, Test, NotTest>>, opt<Is>> {};

struct Negation : sor<seq<Token<Word<"not">, &Tree::open>, Need<Negation>, Close>, Predicate> {};
struct Conjunction : Chain<Word<"and">, Negation> {};
struct Expression : Chain<Word<"or">, Conjunction> {};
struct Whole : seq<Blank, Need<Expression>, Need<eof, "an operator">> {};

}  // namespace

Syntax parse(std::string_view text) {
  if (text.size() > kMaxLength) throw UsageError(fmt::format("the expression is longer than {} bytes", kMaxLength));
  Tree tree(text);
  memory_input<tracking_mode::lazy> input(text, "");
  invariant(tao::pegtl::parse<Whole, Action>(input, tree), "the grammar matches or raises an error");
  return tree.finish();
}

Syntax parse_embedded(std::string_view text, std::size_t& position) {
  Tree tree(text);
  memory_input<tracking_mode::lazy> input(text.substr(position), "");
  invariant(tao::pegtl::parse<Need<Expression>, Action>(input, tree), "the grammar matches or raises an error");
  const std::size_t first = std::exchange(position, text.size() - input.size());
  if (position - first > kMaxLength) {
    fail_at(text, first, fmt::format("the expression is longer than {} bytes", kMaxLength));
  }
  return tree.finish();
}

}  // namespace bennu::expr

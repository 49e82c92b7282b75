#include "operators/expr/expression.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "base/text.hpp"
#include "base/vectorised.hpp"
#include "operators/expr/aggregate.hpp"
#include "operators/expr/binder.hpp"

namespace bennu::expr {
namespace {

auto naming(const std::string& key, const auto& work) {
  try {
    return work();
  } catch (const UsageError& error) {
    Problem problem = error.problem();
    problem.key = key;
    throw UsageError(std::move(problem));
  }
}

using EightRows [[gnu::vector_size(8 * sizeof(std::uint32_t))]] = std::uint32_t;

// For eight flags as the bits of a number: which are set, and how many.
struct SetBits {
  std::array<std::uint32_t, 8> places{};
  std::uint32_t count = 0;
};

constexpr auto kSetBits = [] {
  std::array<SetBits, 256> table;
  for (std::uint32_t bits = 0; bits < table.size(); ++bits) {
    SetBits& entry = table.at(bits);
    for (std::uint32_t place = 0; place < 8; ++place) {
      if (((bits >> place) & 1U) != 0) entry.places.at(entry.count++) = place;
    }
  }
  return table;
}();

}  // namespace

Syntax parse_parameter(const std::string& key, const std::string& text) {
  return naming(key, [&] { return parse(text); });
}

Expression::Expression(const std::string& key, const std::string& text, std::optional<Type> wanted)
    : Expression(key, text, parse_parameter(key, text), wanted) {}

Expression::Expression(std::string key, std::string text, Syntax syntax, std::optional<Type> wanted)
    : key_(std::move(key)), text_(std::move(text)), syntax_(std::move(syntax)), wanted_(wanted) {
  naming(key_, [&] { return Binder(text_, schema_, Phase::kWritten).bind(syntax_, wanted_); });
}

Type Expression::check(const Schema& schema) const {
  return naming(key_, [&] { return Binder(text_, schema, Phase::kChecked).bind(syntax_, wanted_); })
      .type.value_or(Type::kText);
}

Result Expression::evaluate(const Batch& rows) {
  if (!bound_ || schema_ != rows.schema()) {
    Binder binder(text_, rows.schema(), Phase::kRunning);
    bound_ = std::make_shared<const Node>(binder.bind(syntax_, wanted_));
    schema_ = rows.schema();
    unknown_columns_ = binder.unknown_columns();
  }
  Result result = bound_->evaluate(rows);
  if (!bound_->type) result.values = Column::all_missing(Type::kText, result.values.rows());
  if (result.values.rows() == rows.rows()) return result;
  Result spread{result.values.select(Selection(rows.rows(), 0))};
  spread.faults.add(rows.rows(), result.faults);
  return spread;
}

Result Expression::evaluate(const Batch& rows, Context& context) {
  Result result = evaluate(rows);
  for (const std::string& name : unknown_columns_) warn_of_column(name, schema_, key_, context);
  return result;
}

Problem no_such_column(const std::string& name, const Schema& schema, std::string key) {
  Names shown = schema.names();
  std::erase_if(shown, is_aggregate_column);
  return {.key = std::move(key), .cause = "the input has no column " + in_quotes(name), .fix = suggest(name, shown)};
}

void warn_of_column(const std::string& name, const Schema& schema, const std::string& key, Context& context) {
  Problem problem = no_such_column(name, schema, key);
  problem.cause += ", so it reads as missing";
  // A list of the columns would make a new warning of every new schema.
  if (!problem.fix.ends_with('?')) problem.fix.clear();
  context.warn(problem.text());
}

// Eight rows at a time: a branch for each row would be mispredicted.
Selection true_rows(const Column& flags) {
  Buffer<std::uint8_t> mask = true_mask(flags, flags.rows());
  mask.resize((mask.size() + 7) / 8 * 8, 0);
  Selection rows(mask.size());
  rows.resize(vectorised([size = mask.size(), in = mask.data(), out = rows.data(), table = kSetBits.data()] {
    constexpr std::uint64_t kBytesToBits = 0x0102'0408'1020'4080;
    std::size_t count = 0;
    for (std::uint32_t first = 0; first < size; first += 8) {
      std::uint64_t eight = 0;
      std::memcpy(&eight, in + first, sizeof eight);
      const SetBits& set = table[(eight * kBytesToBits) >> 56U];
      EightRows places{};
      std::memcpy(&places, set.places.data(), sizeof places);
      places += first;
      std::memcpy(out + count, &places, sizeof places);
      count += set.count;
    }
    return count;
  }));
  return rows;
}

}  // namespace bennu::expr

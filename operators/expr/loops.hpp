#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/vectorised.hpp"
#include "operators/expr/call.hpp"

// The loops that all functions share. A function gives only its rule for one row, which returns an Answer.
namespace bennu::expr {

template <class T>
const T* values_of(const Column& column) {
  if constexpr (std::is_same_v<T, double>) {
    return column.doubles().data();
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    return column.ints().data();
  } else {
    return column.bools().data();
  }
}

inline Column column_of(Type /*type*/, Buffer<std::uint8_t> values, Validity validity) {
  return Column::of_bools(std::move(values), std::move(validity));
}
inline Column column_of(Type /*type*/, Buffer<double> values, Validity validity) {
  return Column::of_doubles(std::move(values), std::move(validity));
}
inline Column column_of(Type type, Buffer<std::int64_t> values, Validity validity) {
  return (type == Type::kTimestamp ? Column::of_timestamps : Column::of_ints)(std::move(values), std::move(validity));
}

// Equals static_cast<double>, which has no vector instruction before AVX-512. Each half of the integer is put into the
// mantissa of a double, and the one addition that joins them rounds correctly.
inline double to_double(std::int64_t value) {
  const auto bits = static_cast<std::uint64_t>(value);
  const auto low = std::bit_cast<double>((bits & 0xffff'ffffU) | std::bit_cast<std::uint64_t>(0x1p52));
  const auto high = std::bit_cast<double>((bits >> 32U) ^ std::bit_cast<std::uint64_t>(0x1p84 + 0x1p63));
  return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
}

// NaN is no answer.
inline Answer<double> real(double value) { return {value, __builtin_isnan(value) != 0 ? kNoAnswer : 0}; }
inline Answer<std::uint8_t> truth(bool value) { return {static_cast<std::uint8_t>(value)}; }

// Applies the rule to every row, also to missing ones, in one loop without branches. Only if a row had trouble does a
// second loop find out which.
template <class Rule>
Column all_rows(Call& call, Rule rule, Type type = Type::kInt) {
  const std::size_t rows = call.rows();
  Buffer<decltype(rule(0).value)> values(rows);
  const Trouble any = vectorised([rule, rows, out = values.data()] {
    Trouble troubles = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      const auto answer = rule(row);
      out[row] = answer.value;
      troubles |= answer.trouble;
    }
    return troubles;
  });
  for (std::size_t row = 0; any != 0 && row < rows; ++row) {
    if (const Trouble trouble = rule(row).trouble; trouble != 0) {
      call.report(row, trouble);
      values[row] = 0;
    }
  }
  return column_of(type, std::move(values), call.validity());
}

// The first argument must be the longest.
template <class T, class Rule>
Column unary(Call& call, Rule rule, Type type = Type::kInt) {
  return all_rows(call, [rule, in = values_of<T>(call[0])](std::size_t row) { return rule(in[row]); }, type);
}

template <class T, class Rule>
Column binary(Call& call, Rule rule) {
  const T* left = values_of<T>(call[0]);
  const T* right = values_of<T>(call[1]);
  if (call[1].rows() == 1) return all_rows(call, [=, b = *right](std::size_t row) { return rule(left[row], b); });
  if (call[0].rows() == 1) return all_rows(call, [=, a = *left](std::size_t row) { return rule(a, right[row]); });
  return all_rows(call, [=](std::size_t row) { return rule(left[row], right[row]); });
}

// For rules that cannot be vectorised or must not see a missing row.
template <class Rule>
Column present_rows(Call& call, Rule rule, Type type = Type::kInt) {
  using T = decltype(rule(0).value);
  const auto value_at = [&](std::size_t row) {
    if (!call.has(row)) return T();
    const auto answer = rule(row);
    if (answer.trouble != 0) call.report(row, answer.trouble);
    return answer.trouble == 0 ? answer.value : T();
  };
  if constexpr (std::is_same_v<T, std::string_view>) {
    ColumnBuilder texts(Type::kText);
    for (std::size_t row = 0; row < call.rows(); ++row) {
      const std::string_view text = value_at(row);
      call.has(row) ? texts.add_text(text) : texts.add_missing();
    }
    return texts.finish();
  } else {
    Buffer<T> values(call.rows());
    for (std::size_t row = 0; row < values.size(); ++row) values[row] = value_at(row);
    return column_of(type, std::move(values), call.validity());
  }
}

}  // namespace bennu::expr

#include "operators/relation/groups.hpp"

#include <algorithm>
#include <limits>

#include "base/archive.hpp"
#include "operators/stream/accumulators.hpp"

namespace bennu::relation {
namespace {

using expr::Aggregate;

// Beyond it, a sum of squares could overflow.
constexpr double kHuge = 1e140;

double number_of(const Value& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
  const auto* real = std::get_if<double>(&value);
  return real != nullptr ? *real : 0;
}

Value real_or_missing(double value) { return std::isnan(value) ? Value() : Value(value); }

void count_in(auto& counts, auto key, int sign) {
  const auto entry = counts.try_emplace(std::move(key), 0).first;
  entry->second += sign;
  if (entry->second <= 0) counts.erase(entry);
}

}  // namespace

void Tally::add_number(const Value& value, int sign, bool with_square) {
  const double number = number_of(value);
  if (!(std::abs(number) <= kHuge)) {
    count_in(huge_, number, sign);
  } else if (const auto* whole = std::get_if<std::int64_t>(&value); whole != nullptr && !with_square) {
    // In two parts, each of which a double holds exactly.
    const std::int64_t low = *whole % (std::int64_t{1} << 32U);
    sum_.add(sign * static_cast<double>(*whole - low));
    sum_.add(sign * static_cast<double>(low));
  } else {
    sum_.add(sign * number);
    if (with_square) squares_.add_product(sign * number, number);
  }
}

void Tally::change(const expr::AggregateCall& call, const Value& value, const Change& change, bool rows_leave) {
  if (is_missing(value)) return;
  count_ += change.sign;
  const Aggregate kind = call.aggregate;
  const bool is_spread = kind == Aggregate::kStddev || kind == Aggregate::kVariance;
  if (kind == Aggregate::kCount) return;
  if (is_spread || kind == Aggregate::kSum || kind == Aggregate::kAvg) {
    add_number(value, change.sign, is_spread);
    return;
  }
  const bool by_arrival = kind == Aggregate::kFirst || kind == Aggregate::kLast;
  count_in(values_, by_arrival ? Row{static_cast<std::int64_t>(change.order), value} : Row{value}, change.sign);
  if (rows_leave || values_.size() <= std::max<std::size_t>(1, static_cast<std::size_t>(call.parameter))) return;
  if (kind == Aggregate::kMin || kind == Aggregate::kFirst) values_.erase(std::prev(values_.end()));
  if (kind == Aggregate::kMax || kind == Aggregate::kLast || kind == Aggregate::kTopK) values_.erase(values_.begin());
}

Value Tally::total() const {
  double sum = sum_.rounded();
  for (const auto& [value, count] : huge_) sum += value * static_cast<double>(count);
  return real_or_missing(sum);
}

// As (n Σx² − (Σx)²) / (n (n − 1)), which loses no digits since the difference is exact.
Value Tally::variance() const {
  if (count_ < 2 || !huge_.empty()) return {};
  const auto count = static_cast<double>(count_);
  ExactSum spread;
  for (const double part : squares_.parts()) spread.add_product(part, count);
  for (const double a : sum_.parts()) {
    for (const double b : sum_.parts()) spread.add_product(-a, b);
  }
  return std::max(0.0, spread.rounded()) / (count * (count - 1));
}

Value Tally::percentile(double fraction) const {
  const double rank = fraction * static_cast<double>(count_ - 1);
  const double share = rank - std::floor(rank);
  auto left = static_cast<std::int64_t>(rank);
  auto entry = values_.begin();
  for (; std::next(entry) != values_.end() && left >= entry->second; ++entry) left -= entry->second;
  const double low = number_of(entry->first.back());
  if (share == 0 || left + 1 < entry->second || std::next(entry) == values_.end()) return low;
  return real_or_missing(low + (share * (number_of(std::next(entry)->first.back()) - low)));
}

Value Tally::largest(std::size_t most) const {
  std::vector<double> top;
  for (auto entry = values_.rbegin(); entry != values_.rend() && top.size() < most; ++entry) {
    top.insert(top.end(), std::min(most - top.size(), static_cast<std::size_t>(entry->second)),
               number_of(entry->first.back()));
  }
  return top;
}

std::optional<Value> Tally::result(const expr::AggregateCall& call, std::optional<Type> type) const {
  const Aggregate kind = call.aggregate;
  if (kind == Aggregate::kCount) return count_;
  if (kind == Aggregate::kCountDistinct) return static_cast<std::int64_t>(values_.size());
  if (count_ == 0 || !type) return Value();
  if (kind == Aggregate::kSum && type == Type::kInt) return sum_.whole();
  if (kind == Aggregate::kSum) return total();
  if (kind == Aggregate::kVariance) return variance();
  if (kind == Aggregate::kAvg || kind == Aggregate::kStddev) {
    Value base = kind == Aggregate::kAvg ? total() : variance();
    if (is_missing(base)) return base;
    return kind == Aggregate::kAvg ? number_of(base) / static_cast<double>(count_) : std::sqrt(number_of(base));
  }
  if (values_.empty() || values_.begin()->first.empty()) return Value();
  if (kind == Aggregate::kMin || kind == Aggregate::kFirst) return values_.begin()->first.back();
  if (kind == Aggregate::kMax || kind == Aggregate::kLast) return values_.rbegin()->first.back();
  return kind == Aggregate::kTopK ? largest(static_cast<std::size_t>(call.parameter)) : percentile(call.parameter);
}

Groups::Groups(Names keys, std::vector<expr::AggregateCall> calls, bool rows_leave)
    : keys_(keys.size()), calls_(std::move(calls)), rows_leave_(rows_leave) {
  for (std::size_t index = 0; index < calls_.size(); ++index) keys.push_back(expr::aggregate_column(index));
  output_ = Layout(std::move(keys));
}

void Groups::apply(Changes& changes, const Layout& input, Context& context) {
  for (std::size_t index = 0; index < keys_; ++index) output_.set_type(index, input.type(index));
  for (std::size_t index = 0; index < calls_.size(); ++index) {
    const std::optional<Type> given = input.type(keys_ + index);
    if (given) output_.set_type(keys_ + index, stream::result_type(calls_[index].aggregate, *given));
  }
  Changes out;
  for (Change& change : changes) {
    if (change.sign == 0) {
      for (const Row& key : std::exchange(touched_, {})) publish(key, change.time, out, context);
      out.push_back(std::move(change));
      continue;
    }
    Row key(change.row.begin(), change.row.begin() + static_cast<std::ptrdiff_t>(keys_));
    Group& group = groups_[key];
    group.rows += change.sign;
    group.tallies.resize(calls_.size());
    for (std::size_t index = 0; index < calls_.size(); ++index) {
      const expr::AggregateCall& call = calls_[index];
      const Value& value = change.row[keys_ + index];
      if (is_missing(value) || stream::result_type(call.aggregate, type_of(value))) {
        group.tallies[index].change(call, value, change, rows_leave_);
      } else {
        context.warn("an aggregate leaves out values of a type that it cannot take, " + call.place);
      }
    }
    touched_.insert(std::move(key));
  }
  changes = std::move(out);
}

void Groups::publish(const Row& key, Timestamp time, Changes& out, Context& context) {
  const auto entry = groups_.find(key);
  if (entry == groups_.end()) return;
  Group& group = entry->second;
  if (group.shown) out.push_back({.row = std::move(*group.shown), .sign = -1, .time = time});
  group.shown.reset();
  if (group.rows <= 0) {
    groups_.erase(entry);
    return;
  }
  Change shown{.row = key, .time = time};
  const expr::AggregateCall* overflowed = nullptr;
  for (std::size_t index = 0; index < calls_.size(); ++index) {
    const std::optional<Value> result = group.tallies[index].result(calls_[index], output_.type(keys_ + index));
    Value& value = shown.row.emplace_back();
    if (result) {
      value = *result;
    } else {
      overflowed = &calls_[index];
    }
  }
  if (overflowed != nullptr) {
    context.reject(output_.batch({&shown}), "integer overflow, " + overflowed->place);
    return;
  }
  group.shown = shown.row;
  out.push_back(std::move(shown));
}

void Groups::check_loaded() const {
  for (const auto& [key, group] : groups_) {
    Reader::require(key.size() == keys_ && group.tallies.size() == calls_.size(),
                    "the state is that of other keys or aggregates");
    if (group.shown) output_.check_loaded(*group.shown);
  }
}

}  // namespace bennu::relation

#pragma once

#include <map>
#include <set>

#include "operators/expr/aggregate.hpp"
#include "operators/relation/changes.hpp"
#include "operators/relation/exact_sum.hpp"

namespace bennu::relation {

// One aggregate over the rows of one group, which may leave again.
class Tally {
 public:
  // If no row will ever leave, it keeps only the values that can still matter.
  void change(const expr::AggregateCall& call, const Value& value, const Change& change, bool rows_leave);
  // Nothing if it overflows.
  std::optional<Value> result(const expr::AggregateCall& call, std::optional<Type> type) const;

  void serialize(auto& archive, unsigned /*version*/) { archive(count_, sum_, squares_, huge_, values_); }

 private:
  void add_number(const Value& value, int sign, bool with_square);
  Value total() const;
  Value variance() const;
  Value percentile(double fraction) const;
  Value largest(std::size_t most) const;

  std::int64_t count_ = 0;
  ExactSum sum_;
  ExactSum squares_;
  std::map<double, std::int64_t> huge_;  // Values that could overflow an ExactSum, with their counts.
  // With their counts. For `first` and `last`, each follows its order of arrival.
  std::map<Row, std::int64_t, RowLess> values_;
};

// Turns the changes of rows, each its keys and then an argument for each aggregate, into those of their groups.
class Groups {
 public:
  Groups() = default;
  Groups(Names keys, std::vector<expr::AggregateCall> calls, bool rows_leave);

  // The keys, and then the aggregates.
  const Layout& output() const { return output_; }
  std::size_t size() const { return groups_.size(); }
  void apply(Changes& changes, const Layout& input, Context& context);

  void serialize(auto& archive, unsigned /*version*/) {
    archive(output_, groups_, touched_);
    if (archive.kLoading) check_loaded();
  }

 private:
  struct Group {
    std::int64_t rows = 0;
    std::vector<Tally> tallies;
    std::optional<Row> shown;  // At the last instant.

    void serialize(auto& archive, unsigned /*version*/) { archive(rows, tallies, shown); }
  };

  void publish(const Row& key, Timestamp time, Changes& out, Context& context);
  void check_loaded() const;

  std::size_t keys_ = 0;
  std::vector<expr::AggregateCall> calls_;
  bool rows_leave_ = false;

  Layout output_;
  std::map<Row, Group, RowLess> groups_;
  std::set<Row, RowLess> touched_;  // Since the last instant.
};

}  // namespace bennu::relation

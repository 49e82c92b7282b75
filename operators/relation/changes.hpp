#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "operators/expr/expression.hpp"
#include "operators/stream/aggregation.hpp"

// A relation passes from one stage to the next as the rows that enter and leave it.
namespace bennu::relation {

using Row = std::vector<Value>;

// As `<=>`, but an integer and a double compare as numbers.
std::partial_ordering compare(const Value& a, const Value& b);

struct RowLess {
  bool operator()(const Row& a, const Row& b) const;
};

// NaN is missing.
Value value_at(const Column& column, std::size_t row);

struct Change {
  Row row;
  int sign = 1;             // 1 if the row enters, -1 if it leaves, and 0 for the end of an instant.
  std::uint64_t order = 0;  // Of arrival.
  Timestamp time;           // Of the row's arrival, or of the instant.
  bool is_due = false;      // Of an instant: whether an RSTREAM puts the relation out.
};
using Changes = std::vector<Change>;

// The names of rows' values, and their types as far as they have been seen.
class Layout {
 public:
  explicit Layout(Names names = {}) : names_(std::move(names)), types_(names_.size()) {}

  const Names& names() const { return names_; }
  // Gives a fault to the rows whose values are of another type than earlier ones.
  void admit(std::size_t index, const Column& column, expr::Faults& faults);
  std::optional<Type> type(std::size_t index) const;
  void set_type(std::size_t index, std::optional<Type> type);

  // With `timestamp`, unless that is one of the names. A column that has never been seen is left out.
  Batch batch(const std::vector<const Change*>& changes) const;

  void serialize(auto& archive, unsigned /*version*/) {
    archive(types_);
    if (archive.kLoading) check_loaded();
  }
  // Throws a DecodeError unless a row that was loaded fits.
  void check_loaded(const Row& row) const;

 private:
  void check_loaded() const;

  Names names_;
  std::vector<std::optional<stream::StreamType>> types_;
};

// Drops the rows for which a condition is not true, and computes new ones from the others.
class Projection {
 public:
  Projection() = default;
  Projection(std::optional<expr::Expression> condition, Names names, std::vector<expr::Expression> values);

  const Layout& output() const { return output_; }
  // A row that cannot be computed is rejected as it enters, and ignored as it leaves.
  void apply(Changes& changes, const Layout& input, Context& context);

  void serialize(auto& archive, unsigned /*version*/) { archive(output_); }

 private:
  void keep_passing(Changes& changes, const Layout& input, Context& context);

  std::optional<expr::Expression> condition_;
  std::vector<expr::Expression> values_;
  Layout output_;
};

}  // namespace bennu::relation

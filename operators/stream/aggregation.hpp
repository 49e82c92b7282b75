#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "operators/api/params.hpp"
#include "operators/expr/aggregate.hpp"

namespace bennu::stream {

bool has_any_value(const Column& column);
// Gives a fault to each row that has a value.
void refuse_values(const Column& column, const std::string& reason, expr::Faults& faults);

// The type of a key or an aggregate's argument. The first value settles it; then only an integer may become a double.
struct StreamType {
  Type type = Type::kInt;
  bool settled = false;

  // False if the column's values are of another type.
  bool admit(const Column& column);
  // Throws an Error if another instance has settled on a type that does not go with this one.
  void absorb(const StreamType& other);
  void serialize(auto& archive, unsigned /*version*/) { archive(type, settled); }
};

// The parameters `by`, `compute` and `max_keys`, which window and accumulate share: all of aggregating but the state of
// the keys, which is in AggregateTables.
class Aggregation {
 public:
  // A batch, made ready for the tables.
  struct Input {
    std::vector<Column> arguments;  // For each aggregate, of its `argument_type`.
    expr::Faults faults;
    bool retyped = false;  // An `argument_type` has changed, and every table must follow.
  };

  struct Output {
    std::string name;
    expr::Expression value;
  };

  // `own`, and then the shared ones.
  static std::vector<ParamSpec> params(std::vector<ParamSpec> own);
  explicit Aggregation(const Params& params);

  const Names& by() const { return by_; }
  const std::vector<Output>& outputs() const { return outputs_; }
  std::size_t max_keys() const { return max_keys_; }
  const std::string& too_many_keys() const { return too_many_keys_; }

  std::size_t aggregates() const { return calls_.size(); }
  expr::Aggregate aggregate(std::size_t index) const { return calls_[index].aggregate; }
  const expr::AggregateCall& call(std::size_t index) const { return calls_[index]; }
  Type argument_type(std::size_t index) const { return argument_types_[index].type; }
  Type key_type(std::size_t index) const { return key_types_[index].type; }
  const std::string& overflow(std::size_t index) const { return reasons_[index].overflow; }

  // These throw UsageErrors. The second returns `base` with the outputs added.
  std::vector<Field> describe_keys(const Schema& input) const;
  Schema describe(const Schema& input, Schema base) const;

  // Takes on the types that another instance has seen. Its tables must follow, as after `retyped`.
  void absorb(const Aggregation& other);

  Input read(const Batch& rows, Context& context);
  // One for each aggregate's results.
  std::vector<ColumnBuilder> builders() const;
  // Adds the outputs to `base`, given the aggregates' results for its rows, which it takes.
  Batch compute(Batch base, std::vector<ColumnBuilder>& results, expr::Faults& faults, Context& context);

  void serialize(auto& archive, unsigned /*version*/) {
    archive(key_types_, argument_types_);
    if (archive.kLoading) check_loaded();
  }

 private:
  struct Reasons {
    std::string overflow;
    std::string wrong_type;
  };

  void read_keys(const Batch& rows, expr::Faults& faults, Context& context);
  Column read_argument(std::size_t index, const Batch& rows, Input& input, Context& context);
  void check_loaded() const;

  Names by_;
  std::size_t max_keys_;
  std::vector<expr::AggregateCall> calls_;
  std::vector<Output> outputs_;
  std::string too_many_keys_;
  Names changed_keys_;            // For each key column, the reason for a row in which it is of another type.
  std::vector<Reasons> reasons_;  // For each aggregate.

  std::vector<StreamType> key_types_;
  std::vector<StreamType> argument_types_;
};

// Calls `visit(first, end)` for each longest range of rows that have no fault. It may add faults within its range.
void for_sound_ranges(const expr::Faults& faults, std::size_t rows, auto visit) {
  for (std::size_t first = 0; first < rows;) {
    std::size_t end = faults.any() ? first : rows;
    while (end < rows && faults.at(end) == nullptr) ++end;
    if (end > first) visit(first, end);
    first = end + 1;
  }
}

}  // namespace bennu::stream

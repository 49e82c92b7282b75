#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "operators/stream/aggregation.hpp"

namespace bennu::stream {

// A row that is kept in keyed state: a value for each of the KeptColumns that were known when it came.
using KeptRow = std::vector<Value>;

// The columns of the rows that an operator keeps. They only grow, so rows need not carry their own.
class KeptColumns {
 public:
  // Exactly `wanted`, or if that is empty, all that come but `unwanted`.
  KeptColumns(const Names& wanted, Names unwanted);

  // Learns the batch's columns. A row with a value that does not fit them gets a fault.
  void admit(const Batch& rows, expr::Faults& faults);
  // Learns the columns for `describe`. Throws a UsageError if a wanted one is absent.
  void admit(const Schema& schema);

  // Learns another's columns, and returns what turns one of its rows into one of these.
  std::function<void(KeptRow&)> absorb(const KeptColumns& other);

  // The columns of an admitted batch, for `row_of`. Null where it has none.
  std::vector<const Column*> find_in(const Batch& rows) const;
  static KeptRow row_of(std::span<const Column* const> columns, std::size_t row);

  std::vector<Field> fields() const;
  // Puts a kept row, or missing values for a null, beside each of `rows`. A name that is taken gets the prefix.
  Batch beside(const Batch& rows, std::span<const KeptRow* const> kept, std::string_view prefix) const;
  Schema beside(const Schema& schema, std::string_view prefix) const;

  void serialize(auto& archive, unsigned /*version*/) { archive(columns_); }

 private:
  std::vector<std::pair<std::string, StreamType>> columns_;
  bool fixed_;
  Names unwanted_;
  std::map<std::string, std::string> changed_;  // Reasons, by column.
};

}  // namespace bennu::stream

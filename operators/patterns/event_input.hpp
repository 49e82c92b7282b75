#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operators/expr/result.hpp"
#include "operators/patterns/window_size.hpp"
#include "operators/stream/keys.hpp"

namespace bennu::patterns {

// The parameters that say what the events are and how they are cut into windows.
class EventInput {
 public:
  // `event`, `window`, the operator's own, and then `by` and the limits.
  static std::vector<ParamSpec> declare(const std::vector<ParamSpec>& own);
  explicit EventInput(const Params& params);

  const std::string& column() const { return column_; }
  WindowSize window() const { return window_; }
  const stream::Keys& keys() const { return keys_; }

  // The input's columns, if they are known. Throws a UsageError unless they have the event, the key and a timestamp.
  std::optional<Schema> check(const InputSchemas& inputs) const;
  // Each row's event type. A row without one gets a fault.
  Names names_in(const Batch& rows, expr::Faults& faults) const;

 private:
  std::string column_;
  WindowSize window_;
  stream::Keys keys_;
  std::string no_event_;
};

// For the operators' examples: `timestamp`, `person` and `place`, which is A to E or missing.
Batch example_events();

}  // namespace bennu::patterns

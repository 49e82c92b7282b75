#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "processes/cql/expressions.hpp"
#include "processes/cql/statement.hpp"

namespace bennu::cql {

// An operator of a process, without its place in it.
struct Box {
  std::string type;
  Settings with;
};

// A query as a tree, of which each step but a scan becomes one box.
struct Step {
  enum class Kind : std::uint8_t {
    kScan,
    kFilter,
    kProject,
    kWindow,  // Aggregates over hopping windows of one stream.
    kRelation,
    kBursts,
    kRegions,
    kSummary,  // A synopsis whose rows have none of its input's columns.
    kUnion,
  };

  Kind kind = Kind::kScan;
  std::vector<Step> inputs;
  std::optional<Schema> columns;  // Of its rows, if they are known.
  std::string name;               // Of its box, once the planner has given it one.

  const Stream* stream = nullptr;   // Of a scan.
  std::optional<Syntax> condition;  // Of a filter or a relation.
  std::vector<Computed> keys;       // Of a window, whose are plain columns, or a relation.
  std::vector<Computed> outputs;    // A projection's have `timestamp`. A window's are plain aggregates.
  bool keeps_others = false;        // A projection of unknown columns passes them on.

  std::vector<std::pair<std::string, WindowClause>> windows;  // For each input, with its name.
  std::optional<Syntax> having;
  bool is_distinct = false;
  Emit emit = Emit::kIstream;

  Box synopsis;

  // A window that only begins the aggregates, for each sensor apart.
  bool is_partial = false;
  // For a window or regions: none, or what a leader can do so that fewer rows reach this step.
  std::vector<Step> combiner;
};

// Each has the one input, and no columns yet.
Step step_over(Step::Kind kind, Step input);
Step filtered(Step input, Syntax condition);
Step projected(Step input, std::vector<Computed> outputs);

// The value of a setting that names one column or several.
Names columns_named(const Box& box, std::string_view key);
// Not for a scan.
Box box_of(const Step& step);
// From the columns of its inputs. Throws a UsageError if its box cannot work.
void find_columns(Step& step, const Registry& registry);

}  // namespace bennu::cql

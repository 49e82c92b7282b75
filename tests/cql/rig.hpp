#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "processes/planner/script.hpp"

namespace bennu::test {

using Files = std::map<std::string, std::string>;  // As for --from.
using Rows = std::vector<std::vector<Value>>;

// The built-in types, and the sink `collect`.
const Registry& query_types();

// Relative paths start in `folder`.
std::unique_ptr<planner::PlannedQuery> planned(const std::string& script, const std::string& folder, Files files = {});
// All that its fragments' splits can be combined to.
std::vector<planner::PlannedQuery::Plan> every_plan(const planner::PlannedQuery& query);

struct Collected {
  Names columns;  // Empty without rows.
  Rows rows;
  std::uint64_t strays = 0;  // Rows that were late or rejected.

  // As CSV, with the seconds since 1970 for a time.
  Names lines() const;
};

// The process of a plan, with the sink `collect`.
std::string process_of(const planner::PlannedQuery& query, const planner::PlannedQuery::Plan& plan);
// Runs it as `bennu run` does.
Collected run_process(const std::string& text);
// Under its cheapest plan.
Collected run_query(const std::string& script, const std::string& folder, Files files = {});

// In any order, and but for the last digits of doubles. Empty if they are the same; else the first difference.
std::string difference(Rows found, Rows expected);

}  // namespace bennu::test

#include "processes/planner/script.hpp"

namespace bennu::planner {

std::unique_ptr<PlannedQuery> plan_script(std::string_view script, cql::Environment environment) {
  std::unique_ptr<PlannedQuery> planned;
  for (const cql::Statement& statement : cql::parse_script(script)) {
    const auto* run = std::get_if<cql::RunQuery>(&statement);
    if (cql::define(statement, script, environment) || run == nullptr) continue;
    if (planned)
      expr::fail_at(script, run->query.selects.front().position,
                    "a process is made of one query, and this is a second");
    planned = std::make_unique<PlannedQuery>(cql::bind_query(run->query, script, environment), *environment.registry);
  }
  if (!planned) throw UsageError("there is no query", "Add a SELECT.");
  planned->allow_for_disorder();
  return planned;
}

}  // namespace bennu::planner

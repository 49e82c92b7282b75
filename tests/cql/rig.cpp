#include "rig.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "layer/local_run.hpp"
#include "operators/builtin/builtin.hpp"
#include "operators/relation/changes.hpp"
#include "processes/load.hpp"
#include "wire/real/real_world.hpp"

namespace bennu::test {
namespace {

using planner::PlannedQuery;

Collected collected;

class Collect final : public Operator {
 public:
  static OperatorSpec spec() { return {.type = "collect", .role = Role::kSink}; }
  explicit Collect(const Params& /*params*/) {}

  void on_batch(const Batch& rows, Context& /*context*/) override {
    collected.columns = rows.schema().names();
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      std::vector<Value>& values = collected.rows.emplace_back();
      for (const Column& column : rows.columns()) values.push_back(column.value(row));
    }
  }
};

std::string line_of(const std::vector<Value>& row) {
  Names cells;
  for (const Value& value : row) {
    const auto* time = std::get_if<Timestamp>(&value);
    cells.push_back(time != nullptr
                        ? fmt::format("{:.16g}", std::chrono::duration<double>(time->time_since_epoch()).count())
                        : to_text(value));
  }
  return fmt::format("{}", fmt::join(cells, ","));
}

void round_and_sort(Rows& rows) {
  for (std::vector<Value>& row : rows) {
    for (Value& value : row) {
      // Off the middle, where many exact values lie.
      if (auto* real = std::get_if<double>(&value); real != nullptr && *real != std::floor(*real))
        *real = std::floor((*real * 1e9) + 0.37) / 1e9;
    }
  }
  std::ranges::sort(rows, relation::RowLess());
}

}  // namespace

const Registry& query_types() {
  static const Registry kTypes = [] {
    Registry registry = builtin_operators();
    registry.add<Collect>();
    return registry;
  }();
  return kTypes;
}

std::unique_ptr<PlannedQuery> planned(const std::string& script, const std::string& folder, Files files) {
  const std::string text = cql::without_comments(script);
  try {
    return planner::plan_script(
        text, {.registry = &query_types(), .files = std::move(files), .folder = folder, .runs_here = true});
  } catch (const expr::PlacedError& error) {
    throw UsageError(cql::problem_in(text, "", error));
  }
}

std::vector<PlannedQuery::Plan> every_plan(const PlannedQuery& query) {
  std::vector<std::vector<std::size_t>> choices = {{}};
  for (const planner::Fragment& fragment : query.fragments()) {
    std::vector<std::vector<std::size_t>> longer;
    for (std::size_t number = planner::costed_splits(fragment, {}).size(); number > 0; --number) {
      for (const std::vector<std::size_t>& choice : choices) longer.insert(longer.begin(), choice)->push_back(number);
    }
    choices = std::move(longer);
  }
  std::vector<PlannedQuery::Plan> plans;
  plans.reserve(choices.size());
  for (const std::vector<std::size_t>& choice : choices)
    plans.push_back(query.choose({}, planner::first_slots(), choice));
  return plans;
}

Names Collected::lines() const {
  Names all = {fmt::format("{}", fmt::join(columns, ","))};
  for (const std::vector<Value>& row : rows) all.push_back(line_of(row));
  return rows.empty() ? Names() : all;
}

std::string process_of(const PlannedQuery& query, const PlannedQuery::Plan& plan) {
  return query.process_text(plan, "query", {.type = "collect"});
}

Collected run_process(const std::string& text) {
  const LoadedProcess loaded = load_process_text(text, "query", {}, query_types(), Paths::kHere);
  if (!loaded.errors.empty()) throw Error(loaded.errors.front().text() + '\n' + text);
  collected = {};
  RealWorld real({.workers = 1, .log_from = Severity::kWarning});
  LocalRun run(real.world(), query_types(), loaded.plan, {}, [&real] { real.stop(); });
  const HaltGuard guard(real);
  real.run();
  if (run.status().state != ProcessState::kFinished) throw Error(run.status().problem + '\n' + text);
  for (const InstanceStatus& instance : run.status().instances)
    collected.strays += instance.vitals.rows.late + instance.vitals.rows.rejected;
  return std::move(collected);
}

Collected run_query(const std::string& script, const std::string& folder, Files files) {
  const auto query = planned(script, folder, std::move(files));
  return run_process(process_of(*query, query->choose({}, planner::first_slots())));
}

std::string difference(Rows found, Rows expected) {
  round_and_sort(found);
  round_and_sort(expected);
  const auto is_same = [less = relation::RowLess()](const auto& a, const auto& b) {
    return !less(a, b) && !less(b, a);
  };
  const auto [own, other] = std::ranges::mismatch(found, expected, is_same);
  if (own == found.end() && other == expected.end()) return "";
  return fmt::format("{} rows, and {} expected; [{}] in place of [{}]", found.size(), expected.size(),
                     own == found.end() ? "nothing" : line_of(*own),
                     other == expected.end() ? "nothing" : line_of(*other));
}

}  // namespace bennu::test

#include "fuzz.hpp"
#include "operators/builtin/builtin.hpp"
#include "processes/load.hpp"
#include "processes/planner/mote_image.hpp"
#include "processes/planner/planner.hpp"

// Scripts of CQL.
namespace bennu::fuzz {
namespace {

const Registry& types() {
  static const Registry kTypes = builtin_operators();
  return kTypes;
}

// A statement that could name a file is only parsed.
bool names_no_file(const cql::Statement& statement) {
  const auto* create = std::get_if<cql::CreateStream>(&statement);
  if (create == nullptr) return !std::holds_alternative<cql::AddSensors>(statement);
  const std::string& type = create->stream.origin.type;
  return type.empty() || type == cql::kMotes || type == "udp.read" || type == "tcp.read" || type == "generate";
}

void check_expressions(const cql::Query& query) {
  for (const cql::Select& select : query.selects) {
    for (const cql::Item& item : select.items) {
      if (!item.value || item.value->depth > expr::kMaxNesting / 2) continue;
      const std::string text = cql::text_of(*item.value);
      invariant(cql::text_of(expr::parse(text)) == text, "an expression is read as it is written");
    }
  }
}

void plan(const cql::RunQuery& run, std::string_view script, const cql::Environment& environment) {
  const planner::PlannedQuery query(cql::bind_query(run.query, script, environment), types());
  query.explain({});
  const planner::PlannedQuery::Plan plan = query.choose({}, planner::first_slots());
  load_process_text(query.process_text(plan, "query", {}), "query", {}, types(), Paths::kRemote);
  for (std::size_t index = 0; index < plan.size(); ++index) {
    const planner::Fragment& fragment = query.fragments()[index];
    if (fragment.stream().is_on_motes()) planner::mote_image({{&fragment, plan[index]}}, 1);
  }
}

bool run(std::string_view input) {
  cql::is_complete(input);
  return accepts([&] {
    const std::string script = cql::without_comments(input);
    cql::Environment environment{.registry = &types()};
    try {
      for (const cql::Statement& statement : cql::parse_script(script)) {
        if (names_no_file(statement)) cql::define(statement, script, environment);
        if (const auto* query = std::get_if<cql::RunQuery>(&statement)) {
          check_expressions(query->query);
          plan(*query, script, environment);
        }
      }
    } catch (const expr::PlacedError& error) {
      invariant(error.position() <= script.size(), "an error points into the script");
      throw UsageError(cql::problem_in(script, "", error));
    }
    invariant(encode(decode<cql::Catalogue>(encode(environment.catalogue))) == encode(environment.catalogue),
              "a catalogue can be stored");
  });
}

std::vector<Bytes> seeds() {
  const std::string streams =
      "ADD SENSOR 15 (temp double) LOCALIZATION [47° 25', 010° 59'] -- A leader.\n"
      "CREATE STREAM n (id int, temp double) NETWORK [15 (6, 9)] SAMPLING 30 SECONDS WITH (hops => 3);"
      "CREATE STREAM s (k int, t text) FROM UDP 7000 (format => csv) ON a; CREATE STREAM o FROM TCP '7001';\n";
  return {
      streams +
          "CREATE STREAM b AS SELECT timestamp, temp FROM n [burst-detection(w => 9, threshold => 'Holt')];"
          "SELECT temp FROM B [anomaly-region(t => 0.5)]",
      streams +
          "EXPLAIN SELECT id % 2 AS odd, avg(temp) m FROM n [RANGE 1 HOUR SLIDE 5m] WHERE temp > -1 GROUP BY odd "
          "HAVING m > 2",
      streams +
          "SELECT DSTREAM(DISTINCT s.*, temp) FROM n [PARTITION BY id ROWS 2] JOIN s [NOW] ON id = k, o AS p [RANGE "
          "1s]",
      streams + "RSTREAM(SELECT count(*) FROM (SELECT * FROM s) [ROWS 3]) UNION SELECT cast(x AS int) FROM o /* any */",
      streams + "SELECT * FROM s [frequent-patterns(of => (k, t))] [clustering(k => 2)]; SET SELECTIVITY filter = 0.5",
      "CREATE OR REPLACE TABLE t FROM FILE 'a.csv' (columns => (a => int)); ADD SENSORS FROM FILE 'b'; SHOW IMAGE 2"};
}

const bool kAdded = add_target({"queries", run, seeds});

}  // namespace
}  // namespace bennu::fuzz

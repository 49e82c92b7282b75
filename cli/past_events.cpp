#include "cli/past_events.hpp"

#include <fmt/core.h>

#include <map>

#include "base/event.hpp"
#include "cli/terminal.hpp"
#include "operators/api/harness.hpp"
#include "operators/io/specs.hpp"
#include "operators/patterns/event_input.hpp"

namespace bennu::cli {
namespace {

void warn_of_strays(const Harness& harness, const std::string& name) {
  for (const std::string& warning : harness.warnings()) tell_warning(fmt::format("{}: {}", name, warning));
  if (const std::vector<Value> reasons = harness.column(kReasonColumn, kRejectedPort); !reasons.empty()) {
    tell_warning(fmt::format("{}: {} rejected, the first because {}", name, counted(reasons.size(), "row"),
                             to_text(reasons.front())));
  }
  if (const std::size_t late = harness.column(kTimestampColumn, kLatePort).size(); late > 0) {
    tell_warning(fmt::format("{}: {} came late", name, counted(late, "row")));
  }
}

void drain(Harness& source, const std::string& name) {
  std::size_t rows = 0;
  for (std::size_t seen = 0; rows < kMostPastEvents && source.poll();) {
    for (; seen < source.outputs().size(); ++seen) rows += source.outputs()[seen].rows.rows();
  }
  if (rows >= kMostPastEvents) tell_warning(fmt::format("{}: only its first {} rows are taken", name, rows));
  warn_of_strays(source, name);
}

// Runs operators to their end, each when its output is first asked for.
class Upstream {
 public:
  Upstream(const Plan& plan, const Registry& registry) : plan_(plan), registry_(registry) {}

  void for_each_input(OperatorIndex op, const std::function<void(const Batch&, const Edge&)>& take) {
    for (const Edge& edge : plan_.edges) {
      if (edge.to != op || edge.feedback || edge.bypass_of) continue;
      for (const Batch& rows : finished(edge.from).batches(edge.from_port)) take(rows, edge);
    }
  }

 private:
  const Harness& finished(OperatorIndex index) {
    if (const auto known = done_.find(index); known != done_.end()) return known->second;
    const PlannedOperator& op = plan_.operators[index];
    Harness& harness = done_.try_emplace(index, registry_, op.type, instance_settings(op, 0, "here", {})).first->second;
    if (op.role == Role::kSource) {
      drain(harness, op.name);
      return harness;
    }
    for_each_input(index, [&](const Batch& rows, const Edge& edge) { harness.feed(rows, edge.to_port); });
    harness.end();
    warn_of_strays(harness, op.name);
    return harness;
  }

  const Plan& plan_;
  const Registry& registry_;
  std::map<OperatorIndex, Harness> done_;
};

void warn_of_empty(std::size_t rows, const std::string& column) {
  if (rows > 0) tell_warning(fmt::format("{} left out, for no time or no {}", counted(rows, "row"), in_quotes(column)));
}

const Field& column_named(const Schema& table, const std::string& name) {
  if (const std::optional<std::size_t> exact = table.find(name)) return table[*exact];
  for (const Field& field : table.fields()) {
    if (lower_case(field.name) == lower_case(name)) return field;
  }
  throw UsageError(
      {.key = "--event",
       .cause = name.empty() ? "it is required with a table" : "the table has no column " + in_quotes(name),
       .fix = suggest(name, table.names())});
}

}  // namespace

std::vector<patterns::PastEvent> events_reaching(const Plan& plan, OperatorIndex target, const Registry& registry,
                                                 const patterns::Alphabet& types) {
  const PlannedOperator& op = plan.operators[target];
  const patterns::EventInput input(Params(registry.at(op.type).params, instance_settings(op, 0, "here", {})));
  std::vector<patterns::PastEvent> events;
  std::map<Bytes, std::uint32_t> numbers;
  std::size_t left_out = 0;
  Upstream(plan, registry).for_each_input(target, [&](const Batch& rows, const Edge& /*edge*/) {
    expr::Faults faults;
    const Names names = input.names_in(rows, faults);
    KeyReader keys(rows, input.keys().by());
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      const std::optional<Timestamp> time = Event(rows, row).timestamp();
      if (faults.at(row) != nullptr || !time || *time < stream::kEarliest || *time >= stream::kLatest) {
        ++left_out;
        continue;
      }
      const auto key = numbers.try_emplace(Bytes(keys.key(row)), static_cast<std::uint32_t>(numbers.size())).first;
      events.push_back({*time, key->second, types.find(names[row])});
    }
  });
  warn_of_empty(left_out, input.column());
  std::ranges::stable_sort(events, {}, &patterns::PastEvent::time);
  return events;
}

patterns::EventLog events_in_file(const std::string& path, const std::string& column, Settings with) {
  with.insert({{"path", path}, {"step", "1s"}});
  const std::optional<Schema> table = Harness(file_read_spec(), with).op().describe({});
  const std::string name = table ? column_named(*table, column).name : column;
  if (table) with.insert({"columns", NamedTexts{{name, "text"}}});
  Harness reader(file_read_spec(), with);
  drain(reader, path);

  patterns::EventLog log;
  std::map<std::string, std::uint32_t> numbers;
  std::size_t left_out = 0;
  for (const Value& value : reader.column(name)) {
    const std::string type(trim(to_text(value)));
    if (type.empty()) {
      ++left_out;
      continue;
    }
    const auto [known, is_new] = numbers.try_emplace(lower_case(type), static_cast<std::uint32_t>(numbers.size()));
    if (is_new) log.types.push_back(type);
    log.events.push_back(known->second);
  }
  warn_of_empty(left_out, name);
  return log;
}

}  // namespace bennu::cli

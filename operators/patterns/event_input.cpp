#include "operators/patterns/event_input.hpp"

#include "operators/sketch/rows.hpp"

namespace bennu::patterns {

std::vector<ParamSpec> EventInput::declare(const std::vector<ParamSpec>& own) {
  std::vector<ParamSpec> params = {
      {.name = "event",
       .kind = ParamKind::kColumn,
       .help = "The column that holds the event's type.",
       .required = true},
      {.name = "window", .help = "A number of events, such as 100, or a duration, such as 5m.", .required = true}};
  ParamSpec max_keys = stream::Keys::max_keys_param();
  max_keys.initial = "1000000";
  params.insert(params.end(), own.begin(), own.end());
  params.insert(params.end(), {stream::Keys::by_param(), max_keys, stream::HeldRows::max_rows_param()});
  return params;
}

EventInput::EventInput(const Params& params)
    : column_(params.text("event")),
      window_(WindowSize::parse(params.text("window"), "window")),
      keys_(params),
      no_event_("the row has no value in the column " + in_quotes(column_)) {}

std::optional<Schema> EventInput::check(const InputSchemas& inputs) const {
  sketch::require_columns(inputs, {column_}, "event");
  return keys_.check(inputs);
}

Names EventInput::names_in(const Batch& rows, expr::Faults& faults) const {
  const Column* column = rows.find(column_);
  Names names(rows.rows());
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    if (column != nullptr) names[row] = trim(to_text(column->value(row)));
    if (names[row].empty()) faults.add(rows.rows(), row, no_event_);
  }
  return names;
}

Batch example_events() {
  BatchBuilder rows(
      Schema({{std::string(kTimestampColumn), Type::kTimestamp}, {"person", Type::kInt}, {"place", Type::kText}}));
  Random random(1);
  for (std::int64_t row = 0; row < 120; ++row) {
    const std::string place(1, static_cast<char>('A' + random.below(5)));
    rows.add({Timestamp(1s * (row - row % 2)), row % 7 / 4, row == 9 ? Value() : Value(place)});
  }
  return rows.finish();
}

}  // namespace bennu::patterns

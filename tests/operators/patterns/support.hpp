#pragma once

#include <algorithm>
#include <cstdint>
#include <sstream>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "operators/api/harness.hpp"
#include "operators/patterns/operators.hpp"

// Drives the operators, and matches patterns on the texts of their rows, with none of their code.
namespace bennu::test {

inline const Registry& pattern_operators() {
  static const Registry kRegistry = [] {
    Registry registry;
    add_pattern_operators(registry);
    return registry;
  }();
  return kRegistry;
}

// The types in "A B C", or in "A -> B -> C weight 2".
inline Names types_in(const std::string& text) {
  Names types;
  std::istringstream words(text);
  for (std::string word; words >> word && word != "weight";) {
    if (word != "->") types.push_back(word);
  }
  return types;
}

inline bool has_sequence(const Names& events, const Names& steps) {
  auto next = events.begin();
  for (const std::string& step : steps) {
    next = std::find(next, events.end(), step);
    if (next == events.end()) return false;
    ++next;
  }
  return true;
}

// `timestamp`, a second apart; `type`; and `id`, from 0.
inline Batch event_rows(const Names& types) {
  BatchBuilder rows(Schema({{"timestamp", Type::kTimestamp}, {"type", Type::kText}, {"id", Type::kInt}}));
  for (std::int64_t id = 0; id < std::ssize(types); ++id) {
    rows.add({Timestamp(1s * id), types[static_cast<std::size_t>(id)], id});
  }
  return rows.finish();
}

inline Harness run_on(const Batch& rows, std::string_view type, Settings with) {
  with.insert({{"event", "type"}, {"window", std::to_string(rows.rows())}});
  Harness harness(pattern_operators(), type, std::move(with));
  harness.feed(rows);
  harness.end();
  return harness;
}

inline Harness reordered(const Names& types, Settings with) {
  return run_on(event_rows(types), "privacy.reorder", std::move(with));
}

inline Names texts_of(const Harness& harness, std::string_view column, std::string_view port = kOutPort) {
  Names texts;
  for (const Value& value : harness.column(column, port)) texts.push_back(to_text(value));
  return texts;
}

inline std::vector<std::size_t> ids_of(const Harness& harness, std::string_view port = kOutPort) {
  std::vector<std::size_t> ids;
  for (const Value& id : harness.column("id", port))
    ids.push_back(static_cast<std::size_t>(std::get<std::int64_t>(id)));
  return ids;
}

// Empty if the operator starts.
inline std::string refusal_of(std::string_view type, Settings with) {
  with.insert({{"event", "type"}, {"window", "5"}});
  try {
    const Harness harness(pattern_operators(), type, std::move(with));
    return "";
  } catch (const UsageError& error) {
    return error.what();
  }
}

}  // namespace bennu::test

#include "operators/lift/lift.hpp"

#include "operators/api/harness.hpp"
#include "operators/lift/operators.hpp"

namespace bennu {

void add_lift_operators(Registry& registry) {
  lift::add_readings(registry);
  lift::add_reporting(registry);
  lift::add_thresholds(registry);
  lift::add_outliers(registry);
  lift::add_latent_faults(registry);
}

Batch lift::example_readings() {
  constexpr std::int64_t kRows = 60;
  std::vector<std::vector<Value>> rows;
  rows.reserve(kRows);
  for (std::int64_t row = 0; row < kRows; ++row) {
    rows.push_back({Timestamp(1min * row), row % 11 == 5 ? Value() : Value(static_cast<double>(row % 17)), row % 5});
  }
  return batch_of({{"timestamp", Type::kTimestamp}, {"a", Type::kDouble}, {"b", Type::kInt}}, rows);
}

}  // namespace bennu

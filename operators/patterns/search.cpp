#include "operators/patterns/search.hpp"

#include <numeric>
#include <utility>

#include "operators/patterns/judge.hpp"

namespace bennu::patterns {

Order unchanged_order(std::size_t events) {
  Order order(events);
  std::iota(order.begin(), order.end(), 0U);
  return order;
}

std::uint64_t swapped_pairs(const Order& order, std::size_t events) {
  std::vector<std::uint32_t> later(events + 1);  // A Fenwick tree of the events so far, counted from the last arrival.
  std::uint64_t pairs = 0;
  for (const std::uint32_t event : order) {
    const std::size_t place = events - event;
    for (std::size_t node = place; node > 0; node &= node - 1) pairs += later[node];
    for (std::size_t node = place; node <= events; node += node & (0 - node)) ++later[node];
  }
  return pairs;
}

std::optional<Arrangement> arrange(const Task& task, std::uint64_t steps, Suppression suppression) {
  const Judge judge(task);
  const std::size_t events = task.events.size();
  const Order unchanged = unchanged_order(events);
  Budget once(Budget::kUnlimited);
  Candidate best{unchanged, judge.cost(unchanged, once)};
  if (best.cost == Cost()) return Arrangement{unchanged, true};

  const Budget exact(events <= kAlwaysExact ? Budget::kUnlimited : steps);
  Hidings hidings = find_hidings(judge, exact);
  const bool suppresses = hidings.orders.front().size() < events;
  if (suppresses && hidings.proven_fewest && suppression == Suppression::kForbidden) return std::nullopt;
  // Local search may still hide everything where the complete search ran out of steps.
  if (!hidings.proven_fewest) hidings.orders.push_back(unchanged);
  for (const Order& known : hidings.orders) {
    Candidate found = improve(judge, known, Budget(steps / hidings.orders.size()));
    if (found.cost < best.cost) best = std::move(found);
  }
  if (best.cost.suppressed > 0 && suppression == Suppression::kForbidden) return std::nullopt;
  const bool proven = hidings.proven_fewest && events <= kMostExactEvents && make_best(judge, best, exact);
  return Arrangement{std::move(best.order), proven};
}

}  // namespace bennu::patterns

#include "fleet/query_watch.hpp"

#include <algorithm>

#include "base/containers.hpp"

namespace bennu {
namespace {

// A share of 0.1 is then known to about a tenth of itself, or from probes, which are rare, to a fifth.
constexpr std::uint64_t kEnoughRows = 1000;
constexpr std::uint64_t kEnoughProbes = 200;

}  // namespace

planner::Statistics QueryWatch::measure(const ProcessStatus& status) {
  planner::Statistics measured;
  for (const planner::Gauge& gauge : gauges_) {
    RowCounts now;
    for (const InstanceStatus& instance : status.instances) {
      if (!contains(gauge.boxes, instance.op)) continue;
      now.in += instance.vitals.rows.in;
      now.out += instance.vitals.rows.out;
    }
    RowCounts& last = last_[gauge.signature];
    // The counts fall when an instance is replaced or has not reported.
    if (now.in < last.in || now.out < last.out) last = now;
    if (now.in - last.in < (gauge.counts_probes ? kEnoughProbes : kEnoughRows)) continue;
    measured[gauge.signature] =
        std::min(1.0, static_cast<double>(now.out - last.out) / static_cast<double>(now.in - last.in));
    last = now;
  }
  return measured;
}

}  // namespace bennu

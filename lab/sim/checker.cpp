#include "lab/sim/checker.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"

namespace bennu {
namespace {

std::uint64_t digest_of(const Packet& packet) { return stable_hash(encode(packet)); }

}  // namespace

void Checker::violate(const std::string& what) {
  if (violation_.empty()) violation_ = what;
}

std::string Checker::name_of(const ChannelId& channel) const {
  const Edge& edge = plan_.edges[channel.edge];
  return fmt::format("{}[{}].{} -> {}[{}]", plan_.operators[edge.from].name, channel.sender, edge.from_port,
                     plan_.operators[edge.to].name, channel.receiver);
}

bool Checker::may_forget(const ChannelId& channel) const {
  const Edge& edge = plan_.edges[channel.edge];
  return !plan_.operators[edge.from].stored || !plan_.operators[edge.to].stored;
}

void Checker::on_deployment(const Deployment& deployment) {
  if (audited_ != deployment.id || !deployment.first_plan || deployment.revision <= revision_) return;
  revision_ = deployment.revision;
  plan_ = deployment.plan;
}

void Checker::on_released(const ChannelId& channel, std::uint32_t incarnation, const Packet& packet) {
  if (!audits(channel.deployment)) return;
  Ledger& ledger = channels_[{channel, incarnation}];
  if (packet.number <= ledger.digests.size()) {
    if (ledger.digests[packet.number - 1] != digest_of(packet)) {
      violate(fmt::format("batch {} of {} changed after it was released", packet.number, name_of(channel)));
    }
    return;
  }
  if (packet.number != ledger.digests.size() + 1 || ledger.ended) {
    violate(fmt::format("batch {} of {} was released out of turn", packet.number, name_of(channel)));
  }
  ledger.digests.push_back(digest_of(packet));
  ledger.rows += packet.rows.rows();
  ledger.ended = packet.end;
  note_activity();
  if (when_released_ && !packet.rows.empty()) when_released_(channel.edge, channel.sender, packet.rows);
}

void Checker::on_consumed(const ChannelId& channel, std::uint32_t incarnation, const Packet& packet) {
  if (!audits(channel.deployment)) return;
  const std::vector<std::uint64_t>& digests = channels_[{channel, incarnation}].digests;
  if (packet.number > digests.size() || digests[packet.number - 1] != digest_of(packet)) {
    violate(fmt::format("batch {} of {} arrived other than it was released", packet.number, name_of(channel)));
  }
}

void Checker::on_gap(const ChannelId& channel) {
  if (!audits(channel.deployment)) return;
  if (plan_.operators[plan_.edges[channel.edge].from].reliability.when_full != WhenFull::kDrop &&
      !may_forget(channel)) {
    violate(fmt::format("batches of {} were lost", name_of(channel)));
  }
}

void Checker::on_acting(const ChannelId& channel, std::uint64_t step, const Packet& packet) {
  if (!audits(channel.deployment)) return;
  SinkLedger& sink = sinks_[{plan_.edges[channel.edge].to, channel.receiver}];
  const std::pair acted(channel, packet.number);
  const auto [before, is_new] = sink.packet_by_step.try_emplace(step, acted);
  if (!may_forget(channel) && (before->second != acted || (is_new && !sink.packets.insert(acted).second))) {
    violate(
        fmt::format("a sink acted on batch {} of {} in another place than before", packet.number, name_of(channel)));
  }
  if (!is_new) return;
  note_activity();
  if (packet.rows.empty()) return;
  if (sink.last_row_at != kNever) sink.gap.longest = std::max(sink.gap.longest, now_() - sink.last_row_at);
  sink.last_row_at = now_();
  sink.gap.rows += packet.rows.rows();
}

void Checker::on_print(const PrintedLine& line) {
  const std::optional<OperatorIndex> sink = plan_.find(line.op);
  if (!line.row || !sink) return;
  const auto [before, is_new] = printed_.try_emplace({line.op, line.instance, *line.row}, stable_hash(line.text));
  if (!is_new && before->second == stable_hash(line.text)) {
    ++sinks_[{*sink, line.instance}].gap.repeated_rows;
  }
}

void Checker::on_seeding(const InstanceId& instance, Term term, const std::vector<NodeId>& replicas) {
  seeded_[{instance, term}] = replicas;
  if (when_seeding_) when_seeding_(replicas);
}

void Checker::on_started(const InstanceId& instance, NodeId host) {
  if (!audits(instance.deployment)) return;
  const auto [before, is_first] = hosts_.try_emplace(instance, host);
  if (std::exchange(before->second, host) != host) ++migrations_;
  if (is_first) note_activity();
}

void Checker::on_source_waiting(Instant until) {
  if (until != kNever) active_until_ = std::max(active_until_, until);
}

void Checker::audit(const ProcessStatus& status) {
  std::map<std::pair<OperatorIndex, std::uint32_t>, std::uint64_t> rows_due;
  std::set<OperatorIndex> forgetful;
  for (const auto& [key, ledger] : channels_) {
    if (may_forget(key.first)) {
      forgetful.insert(plan_.edges[key.first.edge].to);
      continue;
    }
    if (!ledger.ended && plan_.edges[key.first.edge].linking != Linking::kOnDemand) {
      violate(fmt::format("{} never ended", name_of(key.first)));
    }
    if (plan_.edges[key.first.edge].carries_state()) continue;
    rows_due[{plan_.edges[key.first.edge].to, key.first.receiver}] += ledger.rows;
  }
  for (const InstanceStatus& instance : status.instances) {
    if (forgetful.contains(instance.id.op)) continue;
    const std::pair key(instance.id.op, instance.id.index);
    const RowCounts& rows = instance.vitals.rows;
    if (rows.in + rows.dropped != rows_due[key]) {
      violate(fmt::format("{} rows were sent to {}, but it counts {} taken and {} dropped", rows_due[key], instance.op,
                          rows.in, rows.dropped));
    }
    if (plan_.operators[instance.id.op].is_sink() && sinks_[key].gap.rows != rows.in) {
      violate(fmt::format("{} counts {} rows, but acted on {}", instance.op, rows.in, sinks_[key].gap.rows));
    }
  }
}

void Checker::fill(SimulationResult& result) const {
  result.violation = violation_;
  result.passed = violation_.empty();
  result.migrations = migrations_;
  result.rows_sent = rows_sent_;
  std::map<OperatorIndex, SinkGap> by_operator;
  for (const auto& [key, sink] : sinks_) {
    SinkGap& all = by_operator[key.first];
    all = {plan_.operators[key.first].name, std::max(all.longest, sink.gap.longest), all.rows + sink.gap.rows,
           all.repeated_rows + sink.gap.repeated_rows};
  }
  for (const auto& [op, gap] : by_operator) result.gaps.push_back(gap);
}

}  // namespace bennu

#include "layer/step_context.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "operators/api/key_groups.hpp"

namespace bennu {
namespace {

constexpr std::size_t kMaxWarnings = 100;
constexpr std::size_t kMaxTimers = 100'000;
constexpr Duration kLongestDelay = std::chrono::years(100);

std::string without_full_stop(std::string text) {
  if (text.ends_with('.')) text.pop_back();
  return text;
}

Selection all_but(const Selection& excluded, std::size_t rows) {
  Selection others;
  auto next = excluded.begin();
  for (std::uint32_t row = 0; row < rows; ++row) {
    if (next != excluded.end() && *next == row) {
      ++next;
    } else {
      others.push_back(row);
    }
  }
  return others;
}

}  // namespace

StepContext::StepContext(const Wiring& wiring, std::uint32_t incarnation, bool already_acted, Progress& progress,
                         Effects& effects)
    : wiring_(wiring),
      incarnation_(incarnation),
      already_acted_(already_acted),
      progress_(progress),
      effects_(effects),
      first_row_(progress.rows.in) {}

std::vector<EdgeIndex> StepContext::edges_from(std::string_view port) const {
  std::vector<EdgeIndex> edges;
  for (const EdgeIndex edge : wiring_.edges_out()) {
    const Edge& planned = wiring_.edge(edge);
    if (planned.from_port == port && !planned.bypass_of && wiring_.takes_rows(edge)) edges.push_back(edge);
  }
  return edges;
}

void StepContext::emit(std::string_view port, const Batch& rows) {
  if (rows.empty()) return;
  const std::vector<EdgeIndex> edges = edges_from(port);
  account(port, rows, !edges.empty());
  for (const EdgeIndex edge : edges) route(edge, rows);
}

void StepContext::emit_to(std::uint32_t instance, std::string_view port, const Batch& rows) {
  if (rows.empty()) return;
  const std::vector<EdgeIndex> edges = edges_from(port);
  account(port, rows, !edges.empty());
  for (const EdgeIndex edge : edges) {
    const bool may_open = wiring_.is_on_demand(edge) && instance < progress_.group_sizes.at(wiring_.edge(edge).to);
    if (may_open || progress_.outputs.contains({edge, instance})) {
      send({edge, instance}, rows);
    } else {
      const std::string& group = wiring_.plan().operators[wiring_.edge(edge).to].name;
      const std::string reason = fmt::format("{} has no instance {}", group, instance);
      if (port == kRejectedPort) throw Error(reason);
      reject(rows, reason);
    }
  }
}

void StepContext::emit_with_late(const Batch& rows, const Selection& late) {
  const std::vector<EdgeIndex> edges = edges_from(kOutPort);
  const bool late_is_wired = !edges_from(kLatePort).empty();
  const auto minds_lateness = [&](EdgeIndex edge) { return late_is_wired || wiring_.edge(edge).needs_watermarks; };
  if (late.empty() || (!late_is_wired && std::ranges::none_of(edges, minds_lateness))) {
    emit(rows);
    return;
  }
  const Batch on_time = rows.select(all_but(late, rows.rows()));
  account(kOutPort, on_time, true);
  for (const EdgeIndex edge : edges) route(edge, minds_lateness(edge) ? on_time : rows);
  emit(kLatePort, rows.select(late));
}

void StepContext::account(std::string_view port, const Batch& rows, bool wired) {
  if (port != kLatePort && port != kRejectedPort && port != kMissingPort) {
    if (wiring_.op().role == Role::kSource) progress_.idle = false;
    effects_.shown.emplace_back(progress_.rows.out, rows);
    progress_.rows.out += rows.rows();
    return;
  }
  if (wired) return;
  RowCounts& counts = progress_.rows;
  std::uint64_t& count = port == kLatePort ? counts.late : (port == kMissingPort ? counts.missing : counts.rejected);
  if (count == 0) {
    const Column* reason = rows.find(kReasonColumn);
    const bool explained = port == kRejectedPort && reason != nullptr;
    warn(fmt::format("a row is {0}{1}{2}. Such rows are counted; to keep them, wire the port {3}.{0}", port,
                     explained ? ": " : "", explained ? without_full_stop(to_text(reason->value(0))) : "",
                     wiring_.op().name));
  }
  count += rows.rows();
}

void StepContext::route(EdgeIndex edge, const Batch& rows) {
  const PlannedOperator& receiver = wiring_.plan().operators[wiring_.edge(edge).to];
  const std::uint32_t instances = progress_.group_sizes.at(wiring_.edge(edge).to);
  if (wiring_.edge(edge).linking == Linking::kSameNode) {
    send({edge, index()}, rows);
  } else if (receiver.placement.parallelism == 1) {
    for (std::uint32_t index = 0; index < instances; ++index) send({edge, index}, rows);
  } else if (receiver.by.empty()) {
    send({edge, static_cast<std::uint32_t>(progress_.random.below(instances))}, rows);
  } else {
    const std::vector<Selection> shares = split_by_key(rows, receiver.by, instances);
    for (std::uint32_t index = 0; index < instances; ++index) send({edge, index}, rows.select(shares[index]));
  }
}

void StepContext::bypass(ChannelKey output, const Batch& rows) {
  for (const EdgeIndex edge : wiring_.bypasses_of(output.edge)) route(edge, rows);
}

void StepContext::touch(ChannelKey output) {
  if (!progress_.outputs.at(output).ended) add_packet(output, {});
}

void StepContext::send(ChannelKey output, const Batch& rows) {
  if (rows.empty()) return;
  if (rows.rows() == 1 && rows.byte_size() > 4 * kMaxBatchBytes) {
    ++progress_.rows.rejected;
    warn(fmt::format("a row is rejected, as it is larger than {}", format_size(4 * kMaxBatchBytes)));
    return;
  }
  // This opens a channel on demand.
  if (OutputProgress& channel = progress_.outputs[output]; channel.diverted) {
    channel.bypassed += rows.rows();
    bypass(output, rows);
  } else if (rows.rows() > 1 && rows.byte_size() > kMaxBatchBytes) {
    const std::size_t half = rows.rows() / 2;
    send(output, rows.slice(0, half));
    send(output, rows.slice(half, rows.rows() - half));
  } else {
    progress_.rows_since_mark |= wiring_.edge(output.edge).in_loop;
    add_packet(output, rows);
  }
}

Packet& StepContext::add_packet(ChannelKey output, const Batch& rows) {
  OutputProgress& channel = progress_.outputs.at(output);
  Packet packet{channel.produced.number + 1, rows, channel.watermark, channel.mark, channel.idle, channel.bypassed};
  packet.generation = channel.generation;
  channel.produced = channel.produced.after(packet);
  effects_.bytes += packet.weight();
  last_emission_[output] = effects_.emissions.size();
  return effects_.emissions.emplace_back(Emission{output, std::move(packet), channel.produced}).packet;
}

bool StepContext::is_in_use(const Edge& edge) const {
  return !edge.bypass_of || std::ranges::any_of(progress_.outputs, [&edge](const auto& output) {
    return output.first.edge == edge.bypass_of && output.second.diverted;
  });
}

// An end follows in a packet of its own, so that the receiver opens its new inputs before time goes on without the old.
void StepContext::mark_generation(Timestamp output_watermark) {
  for (const EdgeIndex index : wiring_.edges_out()) {
    if (!wiring_.edge(index).carries_marks()) continue;
    const bool timed = wiring_.edge(index).needs_watermarks && is_in_use(wiring_.edge(index));
    for (auto& [output, channel] : on_edge(progress_.outputs, index)) {
      if (channel.ended || channel.generation == progress_.generation) continue;
      channel.generation = progress_.generation;
      if (timed && !channel.diverted) channel.watermark = std::max(channel.watermark, output_watermark);
      add_packet(output, {});
      last_emission_.erase(output);
    }
  }
}

void StepContext::close(Timestamp output_watermark) {
  for (const EdgeIndex index : wiring_.edges_out()) {
    const Edge& edge = wiring_.edge(index);
    const bool ends = progress_.ended || !wiring_.takes_rows(index);
    const bool has_marks = edge.needs_watermarks || (edge.in_loop && progress_.mark != LoopMark()) || ends;
    if (has_marks && !wiring_.is_on_demand(index)) close(index, output_watermark, ends);
  }
}

void StepContext::close(EdgeIndex index, Timestamp output_watermark, bool ends) {
  const Edge& edge = wiring_.edge(index);
  const bool in_use = is_in_use(edge);
  for (auto& [output, channel] : on_edge(progress_.outputs, index)) {
    const bool timed = edge.needs_watermarks && !channel.diverted;
    const bool new_watermark = timed && in_use && output_watermark > channel.watermark;
    const bool new_idleness = timed && channel.idle != (progress_.idle || !in_use);
    const bool new_mark = edge.in_loop && progress_.mark != channel.mark;
    if (channel.ended || !(new_watermark || new_idleness || new_mark || ends)) continue;
    if (new_watermark) channel.watermark = output_watermark;
    if (new_idleness) channel.idle = !channel.idle;
    if (new_mark) channel.mark = progress_.mark;
    const std::size_t* last = lookup(last_emission_, output);
    Packet& packet = last != nullptr ? effects_.emissions[*last].packet : add_packet(output, {});
    packet.watermark = channel.watermark;
    packet.mark = channel.mark;
    packet.idle = channel.idle;
    packet.end = channel.ended = ends;
  }
}

void StepContext::warn(const std::string& text) {
  if (effects_.warnings.size() < kMaxWarnings && !contains(effects_.warnings, text)) effects_.warnings.push_back(text);
}

std::string_view StepContext::input() const {
  return input_ ? std::string_view(wiring_.edge(input_->edge).to_port) : std::string_view();
}

std::uint32_t StepContext::group_size(std::string_view port) const {
  std::uint32_t size = 0;
  for (const EdgeIndex edge : edges_from(port)) size = std::max(size, progress_.group_sizes.at(wiring_.edge(edge).to));
  return size;
}

void StepContext::set_timer(TimerId timer, Duration delay) {
  if (!wiring_.op().uses_timers) throw Error("it set a timer, but its type does not declare `uses_timers`");
  progress_.timers[timer] = {++progress_.timer_settings, std::clamp(delay, Duration::zero(), kLongestDelay)};
  if (progress_.timers.size() > kMaxTimers) throw Error(fmt::format("it set more than {} timers", kMaxTimers));
}

void StepContext::advance_watermark(Timestamp watermark) {
  if (wiring_.op().role != Role::kSource) return;
  progress_.watermark = std::max(progress_.watermark, watermark);
}

std::string StepContext::row_id(std::size_t row) const {
  const InstanceId& id = wiring_.id();
  return fmt::format("{:016x}-{}-{}-{}-{}", static_cast<std::uint64_t>(id.deployment), id.op, id.index, incarnation_,
                     first_row_ + row);
}

void StepContext::print(std::optional<std::size_t> row, std::string line) {
  if (already_acted_) return;
  PrintedLine printed{.op = wiring_.op().name, .instance = wiring_.id().index, .text = std::move(line)};
  if (row) printed.row = first_row_ + *row;
  effects_.lines.push_back(std::move(printed));
}

}  // namespace bennu

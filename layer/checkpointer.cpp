#include "layer/checkpointer.hpp"

#include "base/containers.hpp"

namespace bennu {
namespace {

constexpr Duration kHurriedWait = 50ms;
// Receivers that are at work take the output over in less time than it takes to write it.
constexpr Duration kWaitBeforeSpill = 200ms;
constexpr std::size_t kRemembered = 8;

}  // namespace

Checkpointer::Checkpointer(Services& services, const Wiring& wiring, Channels& channels, Replicator& replicator,
                           const Copy& copy, Alarm& alarm)
    : services_(services),
      wiring_(wiring),
      channels_(channels),
      replicator_(replicator),
      alarm_(alarm),
      steps_(copy.head.progress.steps),
      bytes_so_far_(copy.head.bytes_so_far) {}

bool Checkpointer::wants_snapshot(const Progress& progress, std::uint64_t bytes, bool urgent, bool settling) {
  if (progress.steps == steps_) return false;
  // Without protection, a snapshot only makes a sink flush, and asks the receivers for their acknowledgements.
  if (!wiring_.is_protected()) return progress.ended || (urgent && !wiring_.op().stored);
  const Reliability& reliability = wiring_.reliability();
  const Instant now = services_.world.clock.now();
  if (due_at_ == kNever) {
    // A sender's request should come first, so that one checkpoint serves both.
    const bool is_asked = std::ranges::any_of(wiring_.edges_in(), [this](EdgeIndex edge) {
      return !wiring_.journals_whole(edge) && !wiring_.edge(edge).feedback;
    });
    due_at_ = now + reliability.checkpoint_every + (is_asked ? reliability.checkpoint_every / 8 : Duration::zero());
  }
  if (settling && now + settle_within_ < due_at_) {
    due_at_ = now + settle_within_;
    settle_within_ *= 2;
  }
  if (in_progress_) return false;
  if (urgent || now >= due_at_ || bytes > bytes_at_snapshot_ + reliability.buffer_memory / 4 ||
      earliest_ask(progress)) {
    return true;
  }
  alarm_.at(due_at_);
  return false;
}

// A request over a feedback edge is left to the timer, or a cycle would chase its own checkpoints.
std::optional<Instant> Checkpointer::earliest_ask(const Progress& progress) const {
  std::optional<Instant> earliest;
  for (const EdgeIndex edge : wiring_.edges_in()) {
    if (wiring_.journals_whole(edge) || wiring_.edge(edge).feedback) continue;
    for (const auto& [key, input] : on_edge(progress.inputs, edge)) {
      const auto by = channels_.inlets().at(key).asked_by(input.position);
      if (by) earliest = std::min(earliest.value_or(*by), *by);
    }
  }
  return earliest;
}

void Checkpointer::begin(Snapshot snapshot, std::uint64_t bytes, bool hurry) {
  steps_ = snapshot.progress.steps;
  const Reliability& reliability = wiring_.reliability();
  const Instant now = services_.world.clock.now();
  Duration wait = reliability.checkpoint_every / 2;
  // Earlier than the sender's own deadline, to leave time for the commit.
  if (const auto by = earliest_ask(snapshot.progress)) wait = std::clamp((*by - now) * 3 / 4, Duration::zero(), wait);
  if (hurry) wait = std::min(wait, kHurriedWait);
  if (reliability.checkpointing == Checkpointing::kUncoordinated) wait = Duration::zero();
  deadline_ = now + wait;
  for (const auto& [key, output] : snapshot.progress.outputs) {
    if (Outlet* outlet = lookup(channels_.outlets(), key)) outlet->ask(output.produced.number, deadline_);
  }
  // It has still asked, as only that repeats an acknowledgement that was lost.
  if (!wiring_.is_protected()) return;
  bytes_at_snapshot_ = bytes;
  due_at_ = kNever;
  in_progress_ = true;
  began_at_ = now;
  waiting_ = std::move(snapshot);
}

void Checkpointer::hurry() {
  const Instant soon = services_.world.clock.now() + kHurriedWait;
  if (!waiting_ || deadline_ <= soon) return;
  deadline_ = soon;
  alarm_.at(deadline_);
}

bool Checkpointer::receivers_have_answered(const Progress& progress) const {
  return std::ranges::all_of(channels_.undurable(), [&](ChannelKey key) {
    const Outlet& outlet = channels_.outlets().at(key);
    const OutputProgress* output = lookup(progress.outputs, key);
    return outlet.is_feedback() || output == nullptr || outlet.retention().floor().number() >= output->produced.number;
  });
}

bool Checkpointer::can_store(const Progress& progress) const {
  return std::ranges::all_of(channels_.undurable(), [&](ChannelKey key) {
    const OutputProgress* output = lookup(progress.outputs, key);
    return output == nullptr || channels_.outlets().at(key).retention().can_store(output->produced.number);
  });
}

void Checkpointer::advance(std::uint64_t released_steps) {
  if (!waiting_ || released_steps < waiting_->progress.steps) return;
  const Instant now = services_.world.clock.now();
  if (channels_.must_spill()) deadline_ = std::min(deadline_, now + kWaitBeforeSpill);
  if (now < deadline_ && !receivers_have_answered(waiting_->progress)) {
    alarm_.at(deadline_);
    return;
  }
  is_overdue_ = !can_store(waiting_->progress);
  if (is_overdue_) return;
  store(std::move(*waiting_));
  waiting_.reset();
}

void Checkpointer::store(Snapshot snapshot) {
  Transaction change;
  std::map<ChannelKey, Floor> floors;
  for (const ChannelKey closed : channels_.take_closed()) {
    erase_segments(closed, std::numeric_limits<std::uint64_t>::max(), change);
  }
  for (const auto& [key, output] : snapshot.progress.outputs) {
    Outlet* outlet = lookup(channels_.outlets(), key);
    if (outlet != nullptr) outlet->retention().store(output.produced.number, change);
    floors[key] = outlet != nullptr ? outlet->retention().floor() : Floor{.durable = output.produced.number};
  }
  Task committed = lifetime_.guard([this, inputs = snapshot.progress.inputs, bytes_before = bytes_so_far_] {
    in_progress_ = false;
    note_committed(bytes_before);
    for (const auto& [key, input] : inputs) channels_.make_durable(key, input.position);
    for (auto& [key, outlet] : channels_.outlets()) {
      if (outlet.retention().bytes_in_memory() > wiring_.reliability().buffer_memory) outlet.retention().evict_stored();
    }
  });
  bytes_so_far_ = write_checkpoint(std::move(snapshot), std::move(floors), bytes_so_far_, change);
  replicator_.append(std::move(change), Traffic::kCheckpoint, std::move(committed));
}

void Checkpointer::note_committed(std::uint64_t bytes_before) {
  const Instant now = services_.world.clock.now();
  if (latest_.size() == kRemembered) latest_.erase(latest_.begin());
  latest_.push_back({{bytes_so_far_, bytes_so_far_ - bytes_before, now - began_at_}, now});
}

std::vector<CheckpointGauge> Checkpointer::gauges() const {
  std::vector<CheckpointGauge> gauges;
  for (const Committed& each : latest_) gauges.emplace_back(each.gauge).ago = services_.world.clock.now() - each.at;
  return gauges;
}

}  // namespace bennu

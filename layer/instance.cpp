#include "layer/instance.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace bennu {
namespace {

// How far an instance runs ahead of its commits.
constexpr std::uint64_t kRunAheadBytes = 16 * kMiB;
constexpr std::size_t kRunAheadJobs = 4096;
constexpr std::size_t kQueuedJobs = 4;
constexpr Duration kRetryAfterSetback = 250ms;
// A job or a commit that takes longer than this holds the receivers up.
constexpr Duration kOverdue = 50ms;
constexpr std::size_t kMaxWarnings = 100;
constexpr std::uint64_t kMaxStateBytes = 1 * kGiB;

Snapshot checked_snapshot(Executor& executor) {
  Snapshot snapshot = executor.snapshot();
  std::uint64_t bytes = snapshot.state.main.size();
  for (const auto& [group, part] : snapshot.state.parts) bytes += part.size();
  if (bytes > kMaxStateBytes)
    throw Error(fmt::format("its state has passed the limit of {}", format_size(kMaxStateBytes)));
  return snapshot;
}

}  // namespace

Instance::Instance(Services& services, Wiring wiring, Term term, Replicator& replicator,
                   std::shared_ptr<Executor> executor, Copy copy, Alarm& owner)
    : services_(services),
      wiring_(std::move(wiring)),
      term_(term),
      replicator_(replicator),
      executor_(std::move(executor)),
      owner_(owner),
      alarm_(services.world.clock, [this] { advance(); }),
      channels_(services, wiring_, term, copy),
      intake_(services, wiring_, channels_, replicator, copy, alarm_),
      checkpointer_(services, wiring_, channels_, replicator, copy, alarm_),
      poller_(services, wiring_, alarm_),
      released_steps_(copy.head.progress.steps),
      released_signal_(copy.head.progress.signalled),
      released_generation_(copy.head.progress.generation),
      next_shown_row_(wiring_.op().is_sink() ? copy.head.progress.rows.in : copy.head.progress.rows.out),
      acted_steps_(copy.acted_steps),
      vitals_{.state = InstanceState::kReplaying, .restores = copy.restores},
      reset_(copy.head.progress.reset) {
  wake();
}

void Instance::on_data(NodeId from, Data data) {
  intake_.on_data(from, std::move(data));
  wake();
}

void Instance::on_want(NodeId from, const Want& want) {
  channels_.on_want(from, want);
  wake();
}

void Instance::locate(const Record& neighbour) {
  for (const ChannelKey input : channels_.locate(neighbour)) {
    intake_.stir(input);
    wake();
  }
}

void Instance::set_paused(bool paused) {
  if (std::exchange(paused_, paused) == paused) return;
  at_rest_ = false;
  if (paused) checkpointer_.hurry();
  wake();
}

void Instance::advance() {
  if (!failure_ && channels_.has_runaway_cycle()) failure_ = {"the rows on its feedback edge grow without end"};
  if (failure_) {
    for (auto& [key, outlet] : channels_.outlets()) outlet.announce_failure();
    owner_.soon();
    return;
  }
  release();
  checkpointer_.advance(released_steps_);
  if (!working_) {
    const Progress& progress = executor_->progress();
    vitals_.rows = progress.rows;
    vitals_.gaps = progress.gaps;
    all_ended_ = executor_->has_all_ended();
    ended_ = progress.ended;
    if (std::exchange(reset_, progress.reset) != reset_) services_.state_changed();
    start_work();
  } else if (wiring_.op().is_sink()) {
    take_steps();  // So that their commit overlaps with the work.
  }
  tell_condition();
  note_state();
  note_generation();
  if (wiring_.must_settle()) note_calm();
  wake_borrower();
}

void Instance::release() {
  for (; !held_.empty() && held_.front().needs <= replicator_.committed(); held_.pop_front()) {
    pass_on(held_.front().effects);
    released_steps_ = held_.front().steps;
    released_readings_ += held_.front().readings;
    if (held_.front().readings > 0 && awaits_commit_) poller_.make_due();
    if (std::exchange(released_generation_, held_.front().generation) != released_generation_) poller_.make_due();
    if (std::exchange(released_signal_, held_.front().signalled) != released_signal_) services_.state_changed();
  }
}

void Instance::pass_on(Effects& effects) {
  for (Emission& emission : std::exchange(effects.emissions, {})) {
    services_.observer.on_released(wiring_.output_channel(emission.output), term_.incarnation, emission.packet);
    show(emission);
    channels_.release(emission.output, std::move(emission.packet), emission.through);
  }
  for (const auto& [first_row, rows] : std::exchange(effects.shown, {})) {
    if (wiring_.op().stored) services_.taps.offer(wiring_.id(), first_row, rows);
    next_shown_row_ = first_row + rows.rows();
  }
  held_bytes_ -= std::exchange(effects.bytes, 0);
}

// A layer that runs alone has one disk, which keeps the order of its writes. Whatever a receiver stores, or commits
// before it acts, is then behind the sender's step. But a sink that stores nothing acts at once.
bool Instance::commits_before_its_receivers() const {
  return services_.options.core_addresses.empty() && wiring_.is_all_stored();
}

void Instance::show(const Emission& emission) {
  const EdgeIndex edge = emission.output.edge;
  if (!services_.taps.is_tapped(wiring_.id(), edge) || !wiring_.op().stored || emission.packet.rows.empty()) return;
  services_.taps.offer(wiring_.id(), edge, channels_.gauge(edge).rows, emission.packet.rows);
}

bool Instance::has_room() {
  if (std::max(held_bytes_, replicator_.uncommitted_bytes()) >= kRunAheadBytes || held_.size() >= kRunAheadJobs) {
    return false;
  }
  // It got this far before, perhaps past its limit in the course of one job, and the receiver cannot do without.
  if (channels_.starves_a_replay()) return true;
  if (channels_.needs_room(held_bytes_)) return false;
  const std::optional<Instant> congested_until = channels_.congested_until();
  if (congested_until) alarm_.at(*congested_until);
  return !congested_until;
}

void Instance::take_steps() {
  const bool replaying = intake_.replaying();
  if (setback_ || (!replaying && (paused_ || requested_reset()))) return;
  if (queue_.size() >= (wiring_.op().is_sink() ? kQueuedJobs : 1)) return;
  intake_.is_switching();  // Before `has_room`, as an output that is bypassed takes none.
  Job job = intake_.take({.room = has_room(),
                          .rows = working_ || executor_->takes_rows(),
                          .released = !working_ && held_.empty() && !ended_});
  if (replaying) next_whole_step_ = intake_.steps();
  if (!job.steps.empty()) queue_.push_back(std::move(job));
}

void Instance::start_work() {
  if (start_snapshot() || start_reset()) return;
  // An agent's polls take turns with its other steps, and each waits until those are committed.
  const bool agents_turn = wiring_.op().role == Role::kAgent && !polled_last_ && queue_.empty() && wants_poll();
  if (!agents_turn) take_steps();
  if (!start_steps() && wants_poll()) start_poll();
}

template <class Work, class Done>
void Instance::work(Work job, Done done, const std::shared_ptr<Chain>& chain) {
  working_ = true;
  work_began_ = services_.world.clock.now();
  offload(
      services_.world.workers, lifetime_, [executor = executor_, job = std::move(job)] { return job(*executor); },
      [this, chain, done = std::move(done)](auto result) {
        working_ = false;
        done(std::move(result));
        if (chain) give_back(*chain);
        advance();
      },
      [this, chain](Failure failure) {
        const Chain::Link* link = chain ? chain->failed() : nullptr;
        Instance* failed = link != nullptr ? services_.find_instance(link->id) : this;
        if (failed == nullptr) return;
        failed->failure_ = std::move(failure);
        failed->wake();
      });
}

bool Instance::start_snapshot() {
  const Progress& progress = executor_->progress();
  if (intake_.replaying() || progress.steps < next_whole_step_ || executor_->is_inheriting()) return false;
  const bool holds_up_update = snapshot_steps_ < intake_.steps_to_checkpoint();
  if (holds_up_update) checkpointer_.hurry();
  const bool urgent = all_ended_ || (paused_ && queue_.empty()) || channels_.needs_room(0) || holds_up_update;
  const std::uint64_t bytes = emitted_bytes_ - channels_.shed_bytes() + intake_.journalled_bytes();
  const bool settling = wiring_.must_settle() && idle_in_wave() > 0;
  if (!checkpointer_.wants_snapshot(progress, bytes, urgent, settling)) return false;
  snapshot_steps_ = progress.steps;
  work(checked_snapshot,
       [this, bytes](Snapshot snapshot) { checkpointer_.begin(std::move(snapshot), bytes, paused_); });
  return true;
}

std::optional<Token> Instance::requested_reset() const {
  const Record* record = services_.directory.record(wiring_.id());
  if (record == nullptr || record->term.incarnation > term_.incarnation || record->reset == reset_) return std::nullopt;
  // The fast path has no journal to say how far it got before a restore; only its receivers know.
  if (wiring_.has_fast_path() && !channels_.has_caught_up()) return std::nullopt;
  return record->reset;
}

bool Instance::start_reset() {
  const std::optional<Token> request = requested_reset();
  if (!request || intake_.replaying() || !queue_.empty()) return false;
  work([](const Executor& executor) { return executor.blank(Beginning::kAfterReset); },
       [this, request = *request](SavedState blank) {
         queue_.push_back(intake_.adopt({StateGivenUp{request, std::move(blank)}}));
         poller_.make_due();
       });
  return true;
}

bool Instance::start_steps() {
  if (services_.world.clock.now() < retry_at_) {
    alarm_.at(retry_at_);
    return false;
  }
  const bool is_sink = wiring_.op().is_sink();
  if (queue_.empty()) return false;
  const std::shared_ptr<Chain> chain = borrow_followers();
  if (!chain) return true;
  Job job;
  for (; !queue_.empty() && (!is_sink || queue_.front().needs <= replicator_.committed()); queue_.pop_front()) {
    std::ranges::move(queue_.front().steps, std::back_inserter(job.steps));
    job.needs = queue_.front().needs;
  }
  if (job.steps.empty()) return false;
  for (std::size_t index = 0; is_sink && index < job.steps.size(); ++index) {
    if (const auto* delivery = std::get_if<Delivery>(&job.steps[index])) {
      services_.observer.on_acting(wiring_.input_channel(delivery->input), executor_->progress().steps + index,
                                   delivery->packet);
    }
  }
  const auto shared = std::make_shared<Job>(std::move(job));
  work([shared,
        chain](Executor& executor) { return executor.run(shared->steps, std::bind_front(&Chain::pass_on, chain)); },
       [this, shared, steps_before = executor_->progress().steps](Effects effects) {
         const ChangeNumber needs = shared->needs;
         put_back(std::move(*shared), executor_->progress().steps - steps_before, effects.setback);
         polled_last_ = false;
         if (wiring_.op().role == Role::kAgent) poller_.make_due();
         if (executor_->progress().steps > steps_before) hold(std::move(effects), needs);
       },
       chain);
  return true;
}

void Instance::put_back(Job job, std::size_t steps_taken, const std::optional<std::string>& setback) {
  if (std::exchange(setback_, setback) != setback) {
    services_.world.console.log(Severity::kWarning,
                                wiring_.name() + (setback ? " is paused: " + printable(*setback) : " goes on"));
    services_.state_changed();
  }
  if (!setback) return;
  job.steps.erase(job.steps.begin(), job.steps.begin() + static_cast<std::ptrdiff_t>(steps_taken));
  next_whole_step_ = std::max(next_whole_step_, executor_->progress().steps + job.steps.size());
  queue_.push_front(std::move(job));
  retry_at_ = services_.world.clock.now() + kRetryAfterSetback;
}

// Under `bennu run`, an edit holds from the first row after the restart.
bool Instance::awaits_local_update() const {
  if (!services_.options.core_addresses.empty() || wiring_.op().role != Role::kSource) return false;
  const auto deployment = services_.directory.deployment(wiring_.id().deployment);
  return deployment != nullptr && deployment->rollout.stage == Stage::kPreparing;
}

bool Instance::wants_poll() {
  return wiring_.is_polled() && (!ended_ || awaits_commit_) && !paused_ && !intake_.replaying() &&
         !awaits_local_update() && !intake_.is_switching() && has_room() && poller_.is_due();
}

void Instance::start_poll() {
  if (wiring_.op().role == Role::kAgent && !held_.empty()) return;
  const std::shared_ptr<Chain> chain = borrow_followers();
  if (!chain) return;
  const Instant now = services_.world.clock.now();
  poller_.begin();
  work(
      [now, chain, committed = released_readings_, surroundings = poller_.surroundings()](Executor& executor) {
        return executor.poll(now, committed, surroundings, std::bind_front(&Chain::pass_on, chain));
      },
      [this, now, committed = released_readings_](Effects effects) {
        poller_.end(now, effects.poll_at);
        polled_last_ = true;
        awaits_commit_ = executor_->awaits_commit();
        if (awaits_commit_ && released_readings_ > committed) poller_.make_due();
        const std::size_t readings = effects.readings.size();
        if (readings == 0) return;
        const ChangeNumber needs = intake_.adopt(std::move(effects.readings)).needs;
        hold(std::move(effects), needs, readings);
      },
      chain);
}

void Instance::hold(Effects effects, ChangeNumber needs, std::size_t readings) {
  const Progress& progress = executor_->progress();
  intake_.follow(progress.timers);
  for (const Emission& emission : effects.emissions) {
    if (wiring_.is_on_demand(emission.output.edge)) channels_.open_outlet(emission.output);
  }
  for (const std::string& warning : effects.warnings) {
    if (warned_.size() < kMaxWarnings && warned_.insert(warning).second) {
      services_.world.console.log(Severity::kWarning, fmt::format("{}: {}", wiring_.name(), printable(warning)));
    }
  }
  if (wiring_.op().role == Role::kSink && wiring_.is_protected() && !effects.shown.empty() &&
      progress.steps > acted_steps_) {
    acted_steps_ = progress.steps;
    replicator_.append(acted_change(acted_steps_), Traffic::kJournal);
  }
  const bool is_next = held_bytes_ == 0;
  held_bytes_ += effects.bytes;
  emitted_bytes_ += effects.bytes;
  if (is_next && commits_before_its_receivers()) pass_on(effects);
  held_.push_back(
      {needs, progress.steps, progress.signalled, progress.generation, readings, work_began_, std::move(effects)});
}

// Receivers need to know that it is held up only if something in the process would take its quiet for silence.
void Instance::tell_condition() {
  Condition condition = intake_.condition_of_inputs();
  if (condition != Condition::kCutOff && !wiring_.minds_silence()) condition = Condition::kFlowing;
  if (condition == Condition::kFlowing && wiring_.minds_silence()) {
    const Instant busy_since = held_.empty() ? (working_ ? work_began_ : kNever) : held_.front().since;
    const bool overdue = busy_since != kNever && services_.world.clock.now() >= busy_since + kOverdue;
    if (busy_since != kNever && !overdue) alarm_.at(busy_since + kOverdue);
    if (overdue || paused_ || setback_ || !has_room()) condition = Condition::kHeldUp;
  }
  if (intake_.replaying() || released_steps_ < next_whole_step_) condition = Condition::kHeldUp;
  channels_.set_condition(condition);
}

void Instance::note_state() {
  const bool settled = !working_ && queue_.empty() && checkpointer_.covers(intake_.steps()) && !intake_.replaying();
  InstanceState state = intake_.replaying() ? InstanceState::kReplaying : InstanceState::kRunning;
  if (!intake_.dead_end().empty()) state = InstanceState::kUnavailable;
  if (settled && all_ended_ && channels_.undurable().empty()) state = InstanceState::kFinished;
  if (std::exchange(vitals_.state, state) != state) services_.state_changed();
  const bool is_stuck = queue_.empty() && (intake_.replaying() || checkpointer_.is_overdue());
  const bool at_rest = paused_ && !working_ && (settled || setback_ || is_stuck);
  if (std::exchange(at_rest_, at_rest) != at_rest) {
    owner_.soon();
    services_.state_changed();
  }
}

void Instance::note_generation() {
  if (reported_generation_ == released_generation_ || channels_.has_undurable_leaver()) return;
  reported_generation_ = released_generation_;
  services_.state_changed();
}

std::uint64_t Instance::idle_in_wave() const {
  const auto deployment = services_.directory.deployment(wiring_.id().deployment);
  const bool idle = deployment != nullptr && !intake_.replaying() && !working_ && queue_.empty() && held_.empty() &&
                    executor_->is_idle() && (!wiring_.has_input_on_demand() || executor_->progress().timers.empty());
  return idle ? deployment->wave : 0;
}

void Instance::note_calm() {
  const std::uint64_t wave = channels_.undurable().empty() ? idle_in_wave() : 0;
  if (std::exchange(calm_in_wave_, wave) == wave || wave == 0) return;
  if (!services_.directory.deployment(wiring_.id().deployment)->settled) services_.state_changed();
}

void Instance::describe(InstanceReport& report) const {
  report.vitals = vitals_;
  report.vitals.problem = setback_ ? "paused: " + *setback_ : intake_.dead_end();
  report.signalled = released_signal_;
  report.vitals.checkpoint_bytes = checkpointer_.bytes_so_far();
  report.vitals.retained_bytes = channels_.retained_bytes();
  report.reset = reset_;
  report.generation = reported_generation_;
  report.calm_in_wave = calm_in_wave_;
  report.unreachable = channels_.unreachable();
}

InstanceGauges Instance::gauges() const {
  InstanceGauges gauges{.instance = wiring_.id(), .checkpoints = checkpointer_.gauges()};
  for (const EdgeIndex edge : wiring_.edges_out()) gauges.outputs.push_back(channels_.gauge(edge));
  return gauges;
}

}  // namespace bennu

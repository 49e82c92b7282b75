#include "layer/intake.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"
#include "base/overloaded.hpp"
#include "layer/executor.hpp"

namespace bennu {
namespace {

bool is_full(const Job& job) { return job.bytes >= kJobBytes || job.steps.size() >= kJobSteps; }

}  // namespace

Intake::Intake(Services& services, Wiring& wiring, Channels& channels, Replicator& replicator, Copy& copy, Alarm& alarm)
    : services_(services),
      wiring_(wiring),
      channels_(channels),
      replicator_(replicator),
      alarm_(alarm),
      journal_(std::move(copy.journal)),
      steps_(copy.head.progress.steps),
      stopped_(copy.head.progress.input_over),
      signalled_(copy.head.progress.signalled),
      settled_(copy.head.progress.settled),
      generation_(copy.head.progress.generation),
      inheriting_(wiring.is_heir() && !copy.head.progress.inherited) {
  const Progress& progress = copy.head.progress;
  follow(progress.timers);
  watch_new_channels();
  for (auto& [key, input] : inputs_) {
    input.watch.set_status(progress.inputs.at(key).status);
    input.generation = progress.inputs.at(key).generation;
    stir(key);
  }
  for (auto& [key, diversion] : diversions_) {
    diversion.set_diverted(progress.outputs.at(key).diverted);
    diversion.set_rerouted(progress.outputs.at(key).rerouted);
  }
}

Intake::Input::Input(Intake& intake, ChannelKey key, Inlet& inlet)
    : alarm(intake.services_.world.clock,
            [&intake, key] {
              intake.stir(key);
              intake.alarm_.soon();
            }),
      watch(intake.services_, intake.wiring_, key, inlet, alarm) {}

void Intake::on_data(NodeId from, Data data) {
  const ChannelKey key{data.channel.edge, data.channel.sender};
  if (Inlet* inlet = lookup(channels_.inlets(), key)) {
    inlet->on_data(from, std::move(data));
    ready_.insert(key);
    stir(key);
  } else if (wiring_.has_edge(key.edge) && wiring_.is_on_demand(key.edge) &&
             key.far < channels_.group_sizes().at(wiring_.edge(key.edge).from)) {
    data.parcels.clear();  // Nothing was asked for, and the sender goes back.
    knocks_.insert_or_assign(key, std::pair(from, std::move(data)));
  }
}

void Intake::open(ChannelKey input) {
  channels_.open_inlet(input);
  inputs_.try_emplace(input, *this, input, channels_.inlets().at(input));
  if (settled_) watch_of(input).set_status(InputStatus::kEnded);
  if (auto knock = knocks_.extract(input)) on_data(knock.mapped().first, std::move(knock.mapped().second));
}

void Intake::stir(ChannelKey input) {
  if (wiring_.is_on_demand(input.edge)) return;  // Nothing waits for it, so it is not watched.
  stirred_.insert(input);
  note_condition(input);
}

void Intake::note_condition(ChannelKey input) {
  if (!wiring_.edge(input.edge).feedback && watch_of(input).is_held_up()) {
    held_up_.insert(input);
  } else {
    held_up_.erase(input);
  }
}

void Intake::watch_new_channels() {
  for (auto& [key, inlet] : channels_.inlets()) {
    if (inputs_.try_emplace(key, *this, key, inlet).second) stir(key);
  }
  for (auto& [key, outlet] : channels_.outlets()) {
    if (wiring_.bypasses_of(key.edge).empty() || services_.options.core_addresses.empty()) continue;
    const PlannedOperator& receiver = wiring_.plan().operators[wiring_.edge(key.edge).to];
    diversions_.try_emplace(key, key, outlet, time_to_give_up_on(receiver), alarm_);
  }
}

Job Intake::take(Appetite appetite) {
  Job job;
  if (replaying()) {
    replay(job);
    for (const auto& [key, position] : std::exchange(taken_whole_, {})) channels_.make_durable(key, position);
    return job;
  }
  take_diversions(job, appetite.released && appetite.room);
  if (!is_switching()) {
    take_notices(job);
    if (appetite.room) take_timers(job);
    // State leads to no output. And an heir takes no checkpoint until it has all, so it could not ask for room.
    if ((appetite.room && appetite.rows) || inheriting_) take_inputs(job);
  }
  // A replay downstream reaches through the fast path to the sender behind it.
  if (job.steps.empty() && wiring_.has_fast_path() && channels_.starves_a_replay()) {
    channels_.inlets().begin()->second.insist();
  }
  journal(job);
  return job;
}

bool Intake::is_switching() {
  bool switching = false;
  for (auto& [key, diversion] : diversions_) switching |= diversion.is_switching();
  return switching;
}

Condition Intake::condition_of_inputs() const {
  if (wiring_.has_fast_path() && inputs_.begin()->second.watch.status() == InputStatus::kUnavailable) {
    const PlannedOperator& sender = wiring_.plan().operators[wiring_.edge(inputs_.begin()->first.edge).from];
    return sender.reliability.when_lost == WhenLost::kWait ? Condition::kHeldUp : Condition::kCutOff;
  }
  return held_up_.empty() ? Condition::kFlowing : Condition::kHeldUp;
}

Job Intake::adopt(std::vector<Step> steps) {
  Job job;
  for (Step& step : steps) add(std::move(step), job);
  journal(job);
  return job;
}

void Intake::replay(Job& job) {
  while (replaying() && !is_full(job)) {
    JournalEntry& entry = journal_.front();
    if (entry.steps_before > steps_) {
      if (!replay_packet(channels_.inlets().begin()->first, job)) return;
    } else if (auto* run = std::get_if<DeliveryRun>(&entry.step)) {
      if (!replay_packet(run->input, job)) return;
      if (--run->count == 0) journal_.pop_front();
    } else {
      add(std::move(entry.step), job);
      journal_.pop_front();
    }
  }
}

bool Intake::replay_packet(ChannelKey input, Job& job) {
  Inlet& inlet = channels_.inlets().at(input);
  if (const Packet* packet = inlet.next()) {
    add(Delivery{input, *packet}, job);
    return true;
  }
  inlet.insist();
  if (inlet.replaced_by() || inlet.floor().floor > inlet.consumed().number) {
    dead_end_ = fmt::format("its journal names rows that {} no longer has. Give up its state: bennu reset {}",
                            wiring_.plan().operators[wiring_.edge(input.edge).from].name, wiring_.name());
  }
  return false;
}

void Intake::take_notices(Job& job) {
  const auto deployment = services_.directory.deployment(wiring_.id().deployment);
  if (deployment == nullptr) return;
  for (const auto& [op, size] : channels_.group_sizes()) {
    // This node may not have heard yet of the plan that the instance had on its last host.
    if (op < deployment->group_sizes.size() && deployment->group_sizes[op] > size) {
      add(GroupGrown{op, deployment->group_sizes[op]}, job);
    }
  }
  take_update(*deployment, job);
  for (const Signal& signal : deployment->signals) {
    if (signal.op == wiring_.id().op && wiring_.id().index == 0 && signal.number > signalled_) add(signal, job);
  }
  if (deployment->stopping && wiring_.edges_in().empty() && !stopped_) add(SourceStopped{}, job);
  while (!knocks_.empty()) add(InputOpened{knocks_.begin()->first}, job);
  if (deployment->settled && wiring_.has_input_on_demand() && !settled_) add(Settled{}, job);
  take_changed_inputs(job);
}

// Where the step falls among the packets is in the journal. On the fast path it is always right after the mark.
void Intake::take_update(const Deployment& deployment, Job& job) {
  const bool is_new = generation_ < wiring_.plan().generation;  // It has only to put its mark on its outputs.
  const Plan& next = is_new ? wiring_.plan() : deployment.plan_for(wiring_.id().op);
  if (next.generation <= generation_ || deployment.group_sizes.size() < next.operators.size()) return;
  if (next.operators[wiring_.id().op].life == Life::kGone) return;
  if (is_new || have_all_inputs_passed(next)) add(Updated{next, deployment.group_sizes}, job);
}

// The others do not wait for an input that is lost, unless that is leaving: new channels would overtake its rows.
bool Intake::have_all_inputs_passed(const Plan& next) const {
  return !inheriting_ && std::ranges::all_of(inputs_, [&](const auto& entry) {
    const auto& [key, input] = entry;
    const Edge& edge = next.edges[key.edge];
    const InputStatus status = input.watch.status();
    return input.generation > generation_ || !edge.carries_marks() || edge.life == Life::kGone ||
           status == InputStatus::kEnded ||
           (status == InputStatus::kUnavailable && edge.life == Life::kLive && !wiring_.has_fast_path());
  });
}

bool Intake::must_wait(ChannelKey input) const {
  return inputs_.at(input).generation > generation_ || (inheriting_ && !wiring_.edge(input.edge).carries_state());
}

void Intake::follow(const Updated& updated) {
  const Wiring before = std::exchange(wiring_, wiring_.under(updated.plan));
  generation_ = updated.plan.generation;
  const auto is_gone = [this](ChannelKey key) { return !wiring_.has_edge(key.edge); };
  std::erase_if(inputs_, [&](const auto& input) { return is_gone(input.first); });
  for (std::set<ChannelKey>* keys : {&stirred_, &ready_, &held_up_}) std::erase_if(*keys, is_gone);
  std::erase_if(diversions_, [&](const auto& diversion) {
    if (!is_gone(diversion.first) && !wiring_.bypasses_of(diversion.first.edge).empty()) return false;
    channels_.outlets().at(diversion.first).set_bypassed(false);
    return true;
  });
  channels_.rewire(updated.group_sizes);

  bool is_urgent =
      std::ranges::any_of(wiring_.edges_out(), [this](EdgeIndex edge) { return !wiring_.takes_rows(edge); });
  for (auto& [key, input] : inputs_) {
    ready_.insert(key);
    if (before.journals_whole(key.edge) || !wiring_.journals_whole(key.edge)) continue;
    input.named_through = channels_.inlets().at(key).consumed();
    is_urgent = true;
  }
  if (is_urgent) steps_to_checkpoint_ = steps_ + 1;
  watch_new_channels();
}

void Intake::note_end(ChannelKey input) {
  if (!inheriting_ || !wiring_.edge(input.edge).carries_state()) return;
  inheriting_ = std::ranges::any_of(on_edge(inputs_, input.edge), [](const auto& other) {
    return other.second.watch.status() != InputStatus::kEnded;
  });
  for (const auto& [key, other] : inputs_) ready_.insert(key);
}

void Intake::take_changed_inputs(Job& job) {
  for (const ChannelKey key : std::exchange(stirred_, {})) {
    std::optional<InputChanged> change = watch_of(key).look();
    note_condition(key);
    if (change && wiring_.has_fast_path()) {
      watch_of(key).set_status(change->status);  // Its receivers journal it instead.
      stir(key);
    } else if (change) {
      add(std::move(*change), job);
    }
  }
}

void Intake::take_diversions(Job& job, bool released) {
  for (auto& [key, diversion] : diversions_) {
    while (!is_full(job)) {
      std::optional<Step> step = diversion.next(released);
      if (!step) break;
      add(std::move(*step), job);
    }
    // Whatever these steps put out is not released, and may be for another receiver that is lost.
    if (!job.steps.empty()) return;
  }
}

void Intake::take_timers(Job& job) {
  const Clock& clock = services_.world.clock;
  for (const auto& [timer, deadline] : deadlines_) {
    if (deadline.at <= clock.now()) add(TimerFired{timer, deadline.setting, clock.wall_time()}, job);
    alarm_.at(deadline.at);
  }
}

// Beginning after the input that was served last, so that none starves.
void Intake::take_inputs(Job& job) {
  while (!ready_.empty() && !is_full(job)) {
    const auto after = ready_.upper_bound(served_last_);
    const ChannelKey key = after == ready_.end() ? *ready_.begin() : *after;
    if (take_input(key, job)) ready_.erase(key);
  }
}

bool Intake::take_input(ChannelKey key, Job& job) {
  Inlet& inlet = channels_.inlets().at(key);
  const std::size_t steps_before = job.steps.size();
  while (!is_full(job) && !must_wait(key)) {
    if (const Packet* packet = inlet.next()) {
      add(Delivery{key, *packet}, job);
    } else if (const auto incarnation = inlet.replaced_by()) {
      add(SenderReplaced{key, *incarnation}, job);
    } else if (const Probe& gone = inlet.floor();
               gone.floor > inlet.consumed().number ||
               (gone.floor_is_end && watch_of(key).status() != InputStatus::kEnded)) {
      services_.observer.on_gap(wiring_.input_channel(key));
      add(Gap{key, gone.floor, gone.dropped_rows, gone.floor_is_end}, job);
    } else {
      break;
    }
  }
  if (job.steps.size() > steps_before) served_last_ = key;
  return !is_full(job);
}

void Intake::add(Step step, Job& job) {
  const auto advance = [this](ChannelKey key, std::optional<std::uint32_t> incarnation, std::uint64_t number) {
    Inlet& inlet = channels_.inlets().at(key);
    inlet.advance_to({incarnation.value_or(inlet.consumed().incarnation), number});
    const bool is_whole = wiring_.journals_whole(key.edge) && inlet.durable() >= inputs_.at(key).named_through;
    if (is_whole || !wiring_.is_protected()) taken_whole_[key] = inlet.consumed();
    return inlet.consumed().incarnation;
  };
  std::visit(Overloaded{
                 [&](const Delivery& delivery) {
                   const std::uint32_t incarnation = advance(delivery.input, std::nullopt, delivery.packet.number);
                   services_.observer.on_consumed(wiring_.input_channel(delivery.input), incarnation, delivery.packet);
                   job.bytes += delivery.packet.weight();
                   watch_of(delivery.input).note_packet(delivery.packet.end);
                   inputs_.at(delivery.input).generation = delivery.packet.generation;
                   if (delivery.packet.end) note_end(delivery.input);
                 },
                 [&](const Gap& gap) {
                   advance(gap.input, std::nullopt, gap.through);
                   watch_of(gap.input).note_packet(gap.end);
                   if (gap.end) note_end(gap.input);
                 },
                 [&](const SenderReplaced& replaced) {
                   advance(replaced.input, replaced.incarnation, 0);
                   inputs_.at(replaced.input).generation = 0;
                   InputWatch& watch = watch_of(replaced.input);
                   if (watch.status() == InputStatus::kEnded && !wiring_.is_on_demand(replaced.input.edge)) {
                     watch.set_status(InputStatus::kBack);
                   }
                 },
                 [&](const Reading&) { job.bytes += 128 * kKiB; },  // It may stand for a whole batch.
                 [&](const GroupGrown& grown) {
                   channels_.grow(grown.op, grown.size);
                   watch_new_channels();
                 },
                 [&](const SourceStopped&) { stopped_ = true; },
                 [&](const TimerFired& fired) { deadlines_[fired.timer] = {fired.setting, kNever}; },
                 [&](const InputChanged& changed) { watch_of(changed.input).set_status(changed.status); },
                 [&](const Rerouted& rerouted) {
                   diversions_.at(rerouted.output).set_rerouted(rerouted.packet.number);
                   job.bytes += rerouted.packet.weight();
                 },
                 [&](const Diverted& diverted) { diversions_.at(diverted.output).set_diverted(diverted.diverted); },
                 [&](const Signal& signal) { signalled_ = signal.number; },
                 [&](const InputOpened& opened) { open(opened.input); },
                 [&](const Settled&) {
                   settled_ = true;
                   for (auto& [key, input] : inputs_) {
                     if (wiring_.is_on_demand(key.edge)) input.watch.set_status(InputStatus::kEnded);
                   }
                 },
                 [&](const Updated& updated) { follow(updated); },
                 [](const auto&) {},
             },
             step);
  if (const std::optional<ChannelKey> input = input_of(step)) stir(*input);
  job.steps.push_back(std::move(step));
  ++steps_;
}

std::vector<JournalEntry> Intake::entries_for(const Job& job) const {
  std::vector<JournalEntry> entries;
  std::uint64_t steps_before = steps_ - job.steps.size();
  for (const Step& step : job.steps) {
    const auto* delivery = std::get_if<Delivery>(&step);
    if (delivery == nullptr || wiring_.journals_whole(delivery->input.edge)) {
      entries.push_back({steps_before, step});
    } else if (!wiring_.has_fast_path()) {
      auto* run = entries.empty() ? nullptr : std::get_if<DeliveryRun>(&entries.back().step);
      if (run != nullptr && run->input == delivery->input) {
        ++run->count;
      } else {
        entries.push_back({steps_before, DeliveryRun{delivery->input, 1}});
      }
    }
    ++steps_before;
  }
  return entries;
}

void Intake::journal(Job& job) {
  if (job.steps.empty()) return;
  auto make_durable = lifetime_.guard([this, taken = std::exchange(taken_whole_, {})] {
    for (const auto& [key, position] : taken) channels_.make_durable(key, position);
  });
  if (!wiring_.is_protected()) {
    make_durable();
  } else if (const std::vector<JournalEntry> entries = entries_for(job); !entries.empty()) {
    Transaction change = journal_change(entries, steps_);
    journalled_bytes_ += bytes_in(change);
    last_entry_ = replicator_.append(std::move(change), Traffic::kJournal, std::move(make_durable));
  }
  job.needs = last_entry_;
}

void Intake::follow(const std::map<TimerId, TimerSetting>& timers) {
  std::erase_if(deadlines_, [&](const auto& entry) { return !timers.contains(entry.first); });
  for (const auto& [timer, set] : timers) {
    Deadline& deadline = deadlines_[timer];
    if (deadline.setting < set.setting) deadline = {set.setting, services_.world.clock.now() + set.delay};
  }
}

}  // namespace bennu

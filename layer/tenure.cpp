#include "layer/tenure.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"
#include "base/text.hpp"

namespace bennu {
namespace {

constexpr Duration kRetryAfterFailure = 5s;

OperatorFactory factory_for(const Services& services) {
  return [&registry = services.registry, &options = services.options](const Wiring& wiring) {
    return registry.create(wiring.op().type,
                           instance_settings(wiring.op(), wiring.id().index, options.name, options.attributes));
  };
}

// A pinned instance counts its own starts. One that stores nothing is a new incarnation each time.
Term pinned_term(const Wiring& wiring, const Record& record, Term promised) {
  if (!wiring.op().stored && promised.epoch > 0) promised = {promised.incarnation + 1, 0};
  return std::max(record.term, promised).next();
}

// A journal is replayed under the plan of its checkpoint.
Wiring wiring_of(const Copy& copy, const Deployment& deployment, const Wiring& latest) {
  const std::optional<Plan>& plan = copy.plan ? copy.plan : deployment.first_plan;
  if (!plan) return latest;
  validate_updated(*plan);
  Reader::require(latest.id().op < plan->operators.size(), "a copy is of another plan");
  return latest.under(*plan);
}

bool has_lost_copy(const Services& services, const InstanceId& id, Term term) {
  const Term* lost = lookup(services.store.lost(), id);
  return lost != nullptr && lost->incarnation == term.incarnation;
}

std::string lost_state_advice(const Services& services, const Deployment& deployment, const InstanceId& id) {
  if (services.options.core_addresses.empty()) return "Move the state folder away to run it from the start.";
  return fmt::format("To go on without it: bennu reset {}.{}", deployment.plan.name, deployment.name_of(id));
}

}  // namespace

Tenure::Tenure(Services& services, std::shared_ptr<const Deployment> deployment, const Record& record, Task ended)
    : services_(services),
      deployment_(std::move(deployment)),
      wiring_({deployment_, &deployment_->plan_for(record.id.op)}, record.id, services.options.protect),
      ended_(std::move(ended)),
      token_(new_token(services.world.random)),
      recorded_(record.term),
      term_(wiring_.op().pinned() ? pinned_term(wiring_, record, services.store.promised(record.id)) : record.term),
      alarm_(services.world.clock, [this] { advance(); }),
      replicator_(services.world.clock, services.mail, services.store, record.id, wiring_.reliability().failure_timeout,
                  [this] { wake(); }),
      chooser_(services, record.id, wiring_.reliability(), replicator_, alarm_),
      freezer_(services, record.id, term_.incarnation, alarm_),
      executor_(std::make_shared<Executor>(wiring_, term_.incarnation, factory_for(services), services.world.console)) {
  if (wiring_.op().pinned()) {
    chosen_.emplace();
    read(record);
  } else {
    chooser_.adopt(record.replicas);
  }
  alarm_.soon();
}

void Tenure::wake() {
  alarm_.soon();
  if (instance_) instance_->wake();
}

void Tenure::enter(Phase phase) {
  phase_ = phase;
  swapping_.reset();
  swap_.reset();
  alarm_.soon();
  services_.state_changed();
}

bool Tenure::is_superseded(const Record& record) const {
  // After a lost reply, only the token tells whether a claim was this one's.
  if (phase_ == Phase::kClaiming) {
    return record.term != recorded_ && (record.term != recorded_.next() || record.attempt != token_);
  }
  return record.term != recorded_ || services_.store.promised(record.id) > term_;
}

// A live update has changed how the instance is replicated, which takes a new term.
bool Tenure::is_outdated() const {
  const auto deployment = services_.directory.deployment(wiring_.id().deployment);
  if (deployment == nullptr || deployment == deployment_ || wiring_.op().pinned()) return false;
  const auto gist = [](const Reliability& of) { return std::tie(of.backups, of.failure_timeout, of.when_degraded); };
  return gist(deployment->plan_for(wiring_.id().op).operators[wiring_.id().op].reliability) !=
         gist(wiring_.reliability());
}

void Tenure::advance() {
  if (phase_ == Phase::kOver) return;
  const Record* record = services_.directory.record(wiring_.id());
  if (record == nullptr || is_superseded(*record) || is_outdated() || services_.world.clock.now() >= retry_at_) {
    stand_down(Phase::kOver);
    return;
  }
  if (instance_ && instance_->failure()) fail(instance_->failure().value_or(Failure()));
  switch (phase_) {
    case Phase::kClaiming:
      return claim(*record);
    case Phase::kChoosing:
      if (!chosen_) chosen_ = chooser_.choose(*record);
      if (chosen_) seed();
      return;
    case Phase::kSeeding:
      return replicator_.seeded() ? enter(Phase::kPublishing) : tend_backups(*record);
    case Phase::kPublishing:
      return publish(*record);
    case Phase::kServing:
      // `bennu run` has no use for this, and pauses its instances by itself.
      if (instance_ && !services_.options.core_addresses.empty()) {
        const bool leaving = move_away(*record);
        instance_->set_paused(freezer_.holds(instance_->at_rest()) || leaving);
      }
      return tend_backups(*record);
    case Phase::kFailed:
      return alarm_.at(retry_at_);
    case Phase::kReading:
      if (awaits_offer_) begin_unpublished(*record);
      return;
    case Phase::kOver:
      return;
  }
}

void Tenure::swap(const Record& record, Record wanted) {
  std::pair swapping(record, std::move(wanted));
  if (swapping_ == swapping) return;
  swap_ = services_.core.ask<Record>(Swap{swapping.first, swapping.second}, services_.learn);
  swapping_ = std::move(swapping);
}

// Until the claim is won, a host that is replacing a backup goes on in its old term.
void Tenure::claim(const Record& record) {
  if (record.term == recorded_) {
    Record claimed = record;
    claimed.term = recorded_.next();
    claimed.attempt = token_;
    claimed.published = false;
    swap(record, claimed);
    return;
  }
  term_ = recorded_ = record.term;
  replicator_.hold();
  read(record);
}

void Tenure::read(const Record& record) {
  enter(Phase::kReading);
  const InstanceId& id = wiring_.id();
  const bool pinned = wiring_.op().pinned();
  const bool listed = pinned || contains(record.replicas, services_.self);
  if (copy_) {
    enter(Phase::kChoosing);
  } else if (started_ || (listed && services_.store.has_copy(id, term_.incarnation))) {
    services_.store.promise(id, term_);
    has_own_copy_ = true;
    services_.store.read(id, pinned ? copy_without_packets() : whole_copy(),
                         lifetime_.guard([this](KeyValues copy) { have_copy(std::move(copy)); }));
  } else if (has_lost_copy(services_, id, term_) && (pinned || record.replicas == std::vector{services_.self})) {
    fail({"its state was in a damaged file, and has no backup. " + lost_state_advice(services_, *deployment_, id)});
  } else if (record.replicas.empty()) {
    // Only a record that was never published allows empty state.
    begin_unpublished(record);
  } else {
    fetch_.emplace(services_.world.clock, services_.mail, Seal{id, term_}, record.replicas,
                   wiring_.reliability().failure_timeout);
  }
}

void Tenure::begin_unpublished(const Record& record) {
  blank_ = true;
  const auto deployment = services_.directory.deployment(wiring_.id().deployment);
  awaits_offer_ = deployment != nullptr && deployment->restoring && wiring_.op().stored;
  if (!awaits_offer_) begin_blank(record);
}

void Tenure::on_offer(NodeId from) {
  if (phase_ != Phase::kReading || !std::exchange(awaits_offer_, false)) return;
  fetch_.emplace(services_.world.clock, services_.mail, Seal{wiring_.id(), term_}, std::vector{from},
                 wiring_.reliability().failure_timeout);
}

void Tenure::on_freeze(NodeId from, const Freeze& freeze) {
  freezer_.on_freeze(from, freeze);
  alarm_.soon();
}

void Tenure::begin_blank(const Record& record) {
  offload(
      services_.world.workers, lifetime_,
      [executor = executor_, deployment = deployment_, reset = record.reset, seed = services_.world.random.next()] {
        Transaction first;
        write_checkpoint(executor->begin(*deployment, reset, seed), {}, 0, first);
        return std::move(first.put);
      },
      [this](KeyValues copy) { have_copy(std::move(copy)); }, [this](Failure failure) { fail(std::move(failure)); });
}

void Tenure::on_part(NodeId from, const CopyPart& part) {
  if (!fetch_) return;
  if (std::optional<KeyValues> copy = fetch_->on_part(from, part)) have_copy(std::move(*copy));
}

void Tenure::have_copy(KeyValues copy) {
  fetch_.reset();
  copy_ = std::make_shared<const KeyValues>(std::move(copy));
  // Large state takes as long to load as to send. Other roles may touch the world as they load.
  if (!started_ && wiring_.op().role == Role::kTransform) restore();
  enter(Phase::kChoosing);
}

void Tenure::seed() {
  chooser_.adopt(std::exchange(chosen_, std::nullopt).value_or(std::vector<NodeId>()));
  std::vector<NodeId> replicas = chooser_.backups();
  const bool needs_no_seed = wiring_.op().pinned() && !blank_;
  replicator_.seed(term_, replicas, needs_no_seed ? nullptr : copy_.get(), has_own_copy_);
  if (started_) copy_.reset();
  replicas.push_back(services_.self);
  services_.observer.on_seeding(wiring_.id(), term_, replicas);
  enter(Phase::kSeeding);
}

void Tenure::publish(const Record& record) {
  if (!wiring_.op().pinned() && !record.published) {
    Record published = record;
    published.replicas = chooser_.backups();
    published.replicas.push_back(services_.self);
    published.published = true;
    swap(record, published);
    return;
  }
  enter(Phase::kServing);
  replicator_.publish();
  if (std::exchange(started_, true)) return;
  first_term_ = term_;
  if (wiring_.op().role != Role::kTransform) restore();
  copy_.reset();
  if (const Task start = std::exchange(start_, nullptr)) start();
}

void Tenure::once_published(Task task) {
  if (started_) return task();
  start_ = std::move(task);
}

void Tenure::restore() {
  offload(
      services_.world.workers, lifetime_,
      [executor = executor_, deployment = deployment_, latest = wiring_, stored = copy_] {
        Copy copy = read_copy(*stored);
        Wiring wiring = wiring_of(copy, *deployment, latest);
        executor->restore(wiring, copy.head.progress, std::exchange(copy.state, {}), copy.acted_steps);
        return std::pair(std::move(wiring), std::move(copy));
      },
      [this](std::pair<Wiring, Copy> restored) {
        once_published([this, restored = std::move(restored)]() mutable {
          start(std::move(restored.first), std::move(restored.second));
        });
      },
      [this](Failure failure) { once_published([this, failure = std::move(failure)] { fail(failure); }); });
}

void Tenure::start(Wiring wiring, Copy copy) {
  if (!blank_) replicator_.append(restores_change(++copy.restores), Traffic::kJournal);
  services_.world.console.log(Severity::kInfo, fmt::format("{} {}", blank_ ? "started" : "restored", wiring_.name()));
  services_.observer.on_started(wiring_.id(), services_.self);
  instance_ = std::make_unique<Instance>(services_, std::move(wiring), first_term_, replicator_, executor_,
                                         std::move(copy), alarm_);
  alarm_.soon();
}

void Tenure::tend_backups(const Record& record) {
  if (wiring_.op().pinned()) return;
  chosen_ = chooser_.improve(record);
  if (chosen_) enter(Phase::kClaiming);
}

// A checkpoint first leaves the new host nothing to replay. The instance rests for it, but not for long.
bool Tenure::move_away(const Record& record) {
  const bool moving = record.move_to != NodeId::kNone && !wiring_.op().pinned();
  const Instant now = services_.world.clock.now();
  leave_by_ = moving ? std::min(leave_by_, now + wiring_.reliability().failure_timeout) : kNever;
  if (moving && (instance_->at_rest() || now >= leave_by_)) swap(record, record.assigned_to(record.move_to));
  if (moving && now < leave_by_) alarm_.at(leave_by_);
  return moving && now < leave_by_;
}

void Tenure::on_refused(NodeId from, const Refused& refused) {
  if (phase_ != Phase::kClaiming && phase_ != Phase::kOver && refused.promised > term_) stand_down(Phase::kOver);
  // A backup that refuses this very term has lost its copy. A new term seeds it again.
  if (phase_ == Phase::kServing && refused.promised == term_ && contains(chooser_.backups(), from)) {
    chosen_ = chooser_.backups();
    enter(Phase::kClaiming);
  }
}

void Tenure::fail(Failure failure) {
  failure.text = printable(failure.text);
  if (!services_.options.core_addresses.empty()) {
    services_.world.console.log(Severity::kWarning, fmt::format("{} has failed: {}", wiring_.name(), failure.text));
  }
  if (instance_) instance_->describe(last_report_);
  failure_ = std::move(failure);
  retry_at_ = services_.world.clock.now() + kRetryAfterFailure;
  stand_down(Phase::kFailed);
}

void Tenure::stand_down(Phase phase) {
  if (phase == Phase::kOver && instance_) {
    services_.world.console.log(Severity::kInfo, fmt::format("no longer running {}", wiring_.name()));
  }
  instance_.reset();
  fetch_.reset();
  lifetime_.renew();
  replicator_.hold();
  enter(phase);
  if (phase == Phase::kOver) ended_();
}

InstanceState Tenure::state() const {
  switch (phase_) {
    case Phase::kClaiming:
      return InstanceState::kClaiming;
    case Phase::kReading:
      if (!fetch_) return InstanceState::kStarting;
      return fetch_->is_hopeless() ? InstanceState::kUnavailable : InstanceState::kSealing;
    case Phase::kChoosing:
    case Phase::kSeeding:
    case Phase::kPublishing:
      return InstanceState::kSeeding;
    case Phase::kServing:
      return InstanceState::kReplaying;
    case Phase::kFailed:
      return InstanceState::kFailed;
    case Phase::kOver:
      break;
  }
  return InstanceState::kStarting;
}

InstanceReport Tenure::report() const {
  InstanceReport report = last_report_;
  report.id = wiring_.id();
  report.term = recorded_;
  Vitals& vitals = report.vitals;
  if (instance_) {
    instance_->describe(report);
    const bool degraded = !wiring_.op().pinned() && chooser_.backups().size() < wiring_.reliability().backups;
    if (degraded && vitals.state == InstanceState::kRunning) vitals.state = InstanceState::kDegraded;
    return report;
  }
  vitals.state = state();
  if (failure_) vitals.problem = failure_->text;
  if (vitals.state == InstanceState::kUnavailable) {
    vitals.problem = "no replica of its state answers. " + lost_state_advice(services_, *deployment_, wiring_.id());
  }
  if (phase_ == Phase::kChoosing) vitals.problem = "it is looking for nodes to be its backups";
  return report;
}

}  // namespace bennu

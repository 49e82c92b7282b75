#include "layer/input_watch.hpp"

namespace bennu {
namespace {

Duration patience_with(const Wiring& wiring, OperatorIndex sender) {
  const PlannedOperator& op = wiring.plan().operators[sender];
  const bool is_bypassed = std::ranges::any_of(wiring.edges_in(), [&](EdgeIndex index) {
    const std::optional<EdgeIndex> bypassed = wiring.edge(index).bypass_of;
    return bypassed && wiring.edge(*bypassed).to == sender;
  });
  // The bypass should be in use first, or time would go on without it and make its rows late.
  return time_to_give_up_on(op) + (is_bypassed ? op.reliability.failure_timeout / 2 : Duration::zero());
}

}  // namespace

void InputWatch::note_packet(bool end) {
  quiet_since_ = kNever;
  if (end) status_ = InputStatus::kEnded;
}

bool InputWatch::is_held_up() const {
  const bool flowing = inlet_.is_greeted() && inlet_.condition() == Condition::kFlowing;
  return status_ == InputStatus::kBack && !flowing;
}

InputChanged InputWatch::change_to(InputStatus status) const {
  return {key_, status, services_.world.clock.wall_time(), services_.directory.name_of(inlet_.sender_node())};
}

std::optional<InputChanged> InputWatch::look() {
  if (status_ == InputStatus::kEnded) {
    watch_.reset();
    watched_ = NodeId::kNone;
    return std::nullopt;
  }
  const Instant now = services_.world.clock.now();
  const bool lost = is_lost(now);
  const bool waiting = inlet_.next() != nullptr;
  if (status_ == InputStatus::kBack) {
    if (waiting) return std::nullopt;
    if (lost) return change_to(InputStatus::kUnavailable);
    return is_silent(now) ? std::optional(change_to(InputStatus::kSilent)) : std::nullopt;
  }
  if (status_ == InputStatus::kSilent && lost && !waiting) return change_to(InputStatus::kUnavailable);
  // A sender that is replaying may be about to fail at the same step again.
  const bool answers = inlet_.is_greeted() && inlet_.condition() == Condition::kFlowing;
  // All inputs from one device are back with it, or the backlog of the first would make that of the others late.
  const bool device_is_back = !lost && !inlet_.is_greeted() && watch_ && watch_->answered() &&
                              wiring_.plan().operators[wiring_.edge(key_.edge).from].pinned();
  if (waiting || (status_ == InputStatus::kUnavailable && (answers || device_is_back))) {
    return change_to(InputStatus::kBack);
  }
  return std::nullopt;
}

// The sender opens its end of a new channel only when the mark of the live update reaches it.
bool InputWatch::may_be_unopened() const {
  if (inlet_.is_greeted() || inlet_.consumed().number > 0) return false;
  const auto deployment = services_.directory.deployment(wiring_.id().deployment);
  return deployment != nullptr && !deployment->is_steady() && key_.edge >= deployment->rollout.first_new_edge;
}

bool InputWatch::is_lost(Instant now) {
  const NodeId node = inlet_.sender_node();
  // It has not been activated yet; or all runs in one program, where nothing is lost by itself.
  if (node == NodeId::kNone || services_.options.core_addresses.empty()) return false;
  const Edge& edge = wiring_.edge(key_.edge);
  const PlannedOperator& sender = wiring_.plan().operators[edge.from];
  if (may_be_unopened()) {
    alarm_.at(now + sender.reliability.failure_timeout);
    return false;
  }
  if (std::exchange(watched_, node) != node) {
    watch_ = node == services_.self
                 ? nullptr
                 : std::make_unique<Watch>(services_.peers, node, sender.reliability.failure_timeout, alarm_);
  }
  if (watch_ && watch_->is_suspect()) inlet_.greet_again();
  if (inlet_.is_greeted() && inlet_.condition() != Condition::kFailed) {
    doubted_since_ = kNever;
    return inlet_.condition() == Condition::kCutOff;
  }
  if (sender.pinned() && status_ == InputStatus::kUnavailable && watch_ && watch_->is_suspect()) {
    doubted_since_ = kNever;  // It gets its time anew once the device is back.
    return true;
  }
  // Without the core, a migration only waits. That is no reason to go on without its rows, unless the process says so.
  if (!sender.pinned() && !wiring_.has_failure_branch() && services_.core.silence() > kReportEvery)
    doubted_since_ = now;
  doubted_since_ = std::min(doubted_since_, now);
  // No migration helps an operator that has thrown.
  if (inlet_.condition() == Condition::kFailed) return true;
  const Instant lost_at = doubted_since_ + patience_with(wiring_, edge.from);
  if (now < lost_at) alarm_.at(lost_at);
  return now >= lost_at;
}

bool InputWatch::is_silent(Instant now) {
  const std::optional<Duration> every = wiring_.op().expectations.every;
  const Edge& edge = wiring_.edge(key_.edge);
  if (!every || edge.feedback || edge.bypass_of || edge.from_port == kPresencePort || is_held_up()) {
    quiet_since_ = kNever;
    return false;
  }
  quiet_since_ = std::min(quiet_since_, now);
  if (now <= quiet_since_ + *every) alarm_.at(quiet_since_ + *every + 1us);
  return now > quiet_since_ + *every;
}

}  // namespace bennu

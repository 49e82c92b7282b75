#include "coreservices/core_link.hpp"

namespace bennu {

CoreLink::CoreLink(World& world, Names addresses)
    : world_(world), addresses_(std::move(addresses)), alarm_(world.clock, [this] { repeat(); }) {}

CoreLink::Call CoreLink::start(Question question, std::function<void(const Answer&)> answered) {
  const Token id = new_token(world_.random);
  auto call =
      std::make_shared<Pending>(Pending{{id, std::move(question)}, std::move(answered), Retry(50ms, kReportEvery)});
  pending_[id] = call;
  send(call->request, Traffic::kControl);
  alarm_.soon();
  return call;
}

void CoreLink::send(const ToCore& message, Traffic traffic) {
  if (addresses_.empty()) return;
  const Instant now = world_.clock.now();
  waiting_since_ = std::min(waiting_since_, now);
  tried_since_ = std::min(tried_since_, now);
  if (now - tried_since_ > kNodeTimeout / 2) {
    current_ = (current_ + 1) % addresses_.size();
    tried_since_ = now;
  }
  world_.network.send({.address = address()}, Lane::kControl, traffic, frame_of(message));
}

void CoreLink::repeat() {
  std::erase_if(pending_, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [id, weak] : pending_) {
    const auto call = weak.lock();
    if (call->retry.due(world_.clock.now())) send(call->request, Traffic::kControl);
    alarm_.at(call->retry.next());
  }
}

void CoreLink::on_message(const FromCore& message) {
  waiting_since_ = tried_since_ = kNever;
  const auto* reply = std::get_if<Reply>(&message);
  if (reply == nullptr) return;
  const auto entry = pending_.extract(reply->id);
  if (entry.empty()) return;
  if (const auto call = entry.mapped().lock()) call->answered(reply->answer);
}

Duration CoreLink::silence() const {
  return waiting_since_ == kNever ? Duration::zero() : world_.clock.now() - waiting_since_;
}

}  // namespace bennu

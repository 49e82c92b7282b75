#include "layer/subscription.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"
#include "base/text.hpp"

namespace bennu {

Subscription::Subscription(Services& services, std::uint64_t boot, std::function<void(Report&)> fill)
    : services_(services),
      boot_(boot),
      fill_(std::move(fill)),
      measured_at_(services.world.clock.now()),
      alarm_(services.world.clock, [this] { advance(); }) {
  alarm_.soon();
}

void Subscription::report_soon() {
  wanted_ = true;
  alarm_.soon();
}

void Subscription::advance() {
  const Instant now = services_.world.clock.now();
  const bool knocking = session_ == Token::kNone;
  if (std::exchange(wanted_, false) || now >= next_report() || (knocking && retry_.due(now))) report();
  if (knocking && retry_.next() == kNever) retry_.due(now);
  alarm_.at(knocking ? std::max(retry_.next(), now + 1ms) : next_report());
  if (services_.core.silence() >= kNodeTimeout && !std::exchange(core_is_silent_, true)) {
    services_.world.console.log(Severity::kWarning,
                                fmt::format("the core at {} does not answer; trying on", services_.core.address()));
  }
}

// A report that goes unanswered is repeated, ever more slowly.
Instant Subscription::next_report() const {
  const Duration silence = services_.core.silence();
  const bool is_open = asking_ || silence > Duration::zero() || services_.world.clock.now() == reported_at_;
  return reported_at_ + (is_open ? std::clamp(silence / 2, kReportEvery, interval_) : interval_);
}

std::vector<InstanceId> Subscription::unsubscribed() {
  std::set<InstanceId> held = services_.directory.wanted();
  for (const InstanceId& id : services_.store.copies()) held.insert(id);
  if (!all_subscribed_) {
    for (const auto& [id, record] : services_.directory.records()) held.insert(id);
  }
  std::erase_if(held, [this](const InstanceId& id) { return subscribed_.contains(id); });
  all_subscribed_ |= held.empty();
  return {held.begin(), held.end()};
}

Duration Subscription::shortest_failure_timeout(const Report& report) const {
  std::optional<Duration> shortest;
  const auto consider = [&](const InstanceId& id) {
    const auto deployment = services_.directory.deployment(id.deployment);
    const bool known = deployment != nullptr && id.op < deployment->plan.operators.size();
    shortest = std::min(shortest.value_or(Duration::max()),
                        known ? deployment->plan.operators[id.op].reliability.failure_timeout : Duration::zero());
  };
  for (const InstanceReport& instance : report.instances) consider(instance.id);
  for (const InstanceId& id : services_.store.copies()) consider(id);
  return shortest.value_or(idle_failure_timeout_);
}

void Subscription::report() {
  World& world = services_.world;
  reported_at_ = world.clock.now();
  if (reported_at_ - measured_at_ >= kReportEvery) {
    const Duration busy = world.workers.busy_time();
    load_ = static_cast<double>((busy - std::exchange(busy_time_, busy)).count()) /
            static_cast<double>((reported_at_ - std::exchange(measured_at_, reported_at_)).count());
  }
  Report report{
      .boot = boot_, .serial = ++serial_, .session = session_, .updated_through = updated_through_, .load = load_};
  if (session_ == Token::kNone) {
    report.introduction = {
        {.name = services_.options.name, .address = world.network.address(), .tags = services_.options.tags},
        services_.registry.types(),
        services_.options.allow_programs || services_.options.simulated};
    report.introduction->types.emplace_back(kLiveUpdatesFeature);
    if (const std::string* zone = lookup(services_.options.attributes, kZoneAttribute))
      report.introduction->node.zone = *zone;
  }
  report.subscribe = unsubscribed();
  asking_ = !report.subscribe.empty();
  fill_(report);
  report.failure_timeout = shortest_failure_timeout(report);
  interval_ = report_interval(report.failure_timeout);
  services_.core.send(report, Traffic::kHeartbeat);
}

void Subscription::on_update(const Update& update) {
  Console& console = services_.world.console;
  if (std::exchange(refusal_, update.refusal) != update.refusal && !refusal_.empty()) {
    console.log(Severity::kWarning, "the core does not let this node join: " + printable(refusal_));
  }
  idle_failure_timeout_ = update.failure_timeout;
  const bool was_silent = std::exchange(core_is_silent_, false);
  const bool new_session = std::exchange(session_, update.session) != update.session;
  if (new_session) {
    subscribed_.clear();
    all_subscribed_ = false;
    updated_through_ = 0;
    retry_.reset();
  }
  if ((new_session || was_silent) && session_ != Token::kNone) {
    console.log(Severity::kInfo, "joined the core at " + services_.core.address());
  }
  for (const Record& record : update.records) {
    if (record.retired) {
      subscribed_.erase(record.id);
    } else {
      subscribed_.insert(record.id);
    }
  }
  if (new_session || update.serial > updated_through_) report_soon();
  updated_through_ = std::max(updated_through_, update.serial);
}

}  // namespace bennu

#include "layer/poller.hpp"

#include <fmt/core.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "base/text.hpp"
#include "operators/api/postbox.hpp"

namespace bennu {
namespace {

// A source that has to wait is left alone for so long, which gives fast paced ones batches of a useful size.
constexpr Duration kShortestWait = 1ms;

}  // namespace

// Carries calls from an operator's own threads to the node's.
class Poller::Doorway final : public LayerAccess, public PostalAccess {
 public:
  Doorway(Poller& poller, const Wiring& wiring)
      : options_(poller.services_.options),
        id_(wiring.id()),
        name_(wiring.name()),
        postbox_(wiring.op().role == Role::kAgent ? poller.services_.post_office.open(poller.services_, id_) : nullptr),
        ring_(poller.services_.world.workers.doorbell(poller.lifetime_.guard([this, &poller] { enter(poller); }))) {}

  void wake() override {
    if (!woken_.exchange(true)) ring_();
  }
  void log(const std::string& text) override {
    pass([line = fmt::format("{}: {}", name_, printable(text))](Poller& poller) {
      poller.services_.world.console.log(Severity::kWarning, line);
    });
  }
  std::string instance_id() const override {
    return fmt::format("{:016x}-{}-{}", static_cast<std::uint64_t>(id_.deployment), id_.op, id_.index);
  }
  bool is_simulated() const override { return options_.simulated; }
  Postbox& postbox() override {
    if (postbox_ == nullptr) throw Error("only an agent has a postbox");
    return *postbox_;
  }
  bool allows_programs() const override { return options_.allow_programs; }
  void order(Order order, std::function<void(Outcome)> answered) override {
    pass([order = std::move(order), answered = std::move(answered)](Poller& poller) { poller.order(order, answered); });
  }

 private:
  using Call = std::function<void(Poller&)>;

  void pass(Call call) {
    {
      const std::scoped_lock lock(mutex_);
      calls_.push_back(std::move(call));
    }
    ring_();
  }

  void enter(Poller& poller) {
    std::vector<Call> calls;
    {
      const std::scoped_lock lock(mutex_);
      calls.swap(calls_);
    }
    for (const Call& call : calls) call(poller);
    if (woken_.exchange(false)) {
      poller.make_due();
      poller.alarm_.soon();
    }
  }

  LayerOptions options_;
  InstanceId id_;
  std::string name_;
  std::shared_ptr<Postbox> postbox_;
  Task ring_;
  std::atomic<bool> woken_ = false;
  std::mutex mutex_;
  std::vector<Call> calls_;
};

Poller::Poller(Services& services, const Wiring& wiring, Alarm& alarm)
    : services_(services), alarm_(alarm), doorway_(std::make_shared<Doorway>(*this, wiring)) {}

std::shared_ptr<Surroundings> Poller::surroundings() const { return doorway_; }

bool Poller::is_due() {
  if (services_.world.clock.now() >= due_at_) return true;
  services_.observer.on_source_waiting(due_at_);
  alarm_.at(due_at_);
  return false;
}

void Poller::end(Instant began, Instant again_at) {
  due_at_ = std::min(due_at_, again_at > began ? std::max(again_at, began + kShortestWait) : began);
}

void Poller::order(Order order, std::function<void(Outcome)> answered) {
  if (services_.options.core_addresses.empty()) {
    answered({Verdict::kRefused, "it takes a core to operate processes, and `bennu run` has none"});
    return;
  }
  const auto call = orders_.emplace(orders_.end());
  *call = services_.core.ask<Outcome>(std::move(order), [this, call, answered = std::move(answered)](Outcome outcome) {
    orders_.erase(call);
    answered(std::move(outcome));
  });
}

}  // namespace bennu

#include "coreservices/client.hpp"

namespace bennu {

Client::Client(World& world, Names core_addresses)
    : FrameReceiver(world.console), world_(world), link_(world, std::move(core_addresses)) {
  world.network.open(NodeId{world.random.next() | 1U}, *this);
}

void Client::status(std::function<void(Status)> answered) {
  status_call_ = link_.ask<Status>(GetStatus{}, std::move(answered));
}

void Client::deployment(std::string process, std::function<void(std::optional<Deployment>)> answered) {
  deployment_call_ = link_.ask<std::optional<Deployment>>(GetDeployment{std::move(process)}, std::move(answered));
}

void Client::versions(std::string process, std::function<void(std::vector<Version>)> answered) {
  versions_call_ = link_.ask<std::vector<Version>>(GetVersions{std::move(process)}, std::move(answered));
}

void Client::command(Command command, std::function<void(Outcome)> progressed) {
  command_lifetime_.renew();
  order_ = {new_token(world_.random), std::move(command)};
  progressed_ = std::move(progressed);
  polling_.reset();
  ask_progress();
}

void Client::ask_progress() {
  command_call_ = link_.ask<Outcome>(order_, [this, progressed = progressed_](Outcome outcome) {
    if (outcome.verdict == Verdict::kPending) {
      polling_.due(world_.clock.now());
      world_.clock.at(polling_.next(), command_lifetime_.guard([this] { ask_progress(); }));
    }
    progressed(std::move(outcome));
  });
}

void Client::on_message(NodeId /*from*/, const Unframed& message) { link_.on_message(read_from_core(message)); }

}  // namespace bennu

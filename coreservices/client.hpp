#pragma once

#include <functional>

#include "coreservices/core_link.hpp"

namespace bennu {

// Operates processes through the core. It opens the world's network, and needs no disk. It never gives up on a silent
// core: its user decides when `silence` is too long.
class Client : public FrameReceiver {
 public:
  Client(World& world, Names core_addresses);

  // A new call replaces one that is unanswered.
  void status(std::function<void(Status)> answered);
  // Likewise. The latest deployment of that name, if there is one.
  void deployment(std::string process, std::function<void(std::optional<Deployment>)> answered);
  void versions(std::string process, std::function<void(std::vector<Version>)> answered);
  // Reports each kPending outcome, and then the last. A new command replaces one that has not ended, which the core
  // may carry out all the same.
  void command(Command command, std::function<void(Outcome)> progressed);

  // How long it has waited for any word from the core.
  Duration silence() const { return link_.silence(); }

 protected:
  void on_message(NodeId from, const Unframed& message) override;

 private:
  void ask_progress();

  World& world_;
  CoreLink link_;
  CoreLink::Call status_call_;
  CoreLink::Call deployment_call_;
  CoreLink::Call versions_call_;
  CoreLink::Call command_call_;
  Order order_;
  std::function<void(Outcome)> progressed_;
  Retry polling_{5ms, 100ms};
  Lifetime command_lifetime_;
};

}  // namespace bennu

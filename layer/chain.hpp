#pragma once

#include <memory>
#include <vector>

#include "layer/executor.hpp"

namespace bennu {

// The stateless operators that follow an instance, lent to one of its jobs. Each batch goes through them all while it
// is in the processor's cache, and only the last one's output is kept.
class Chain {
 public:
  struct Link {
    InstanceId id;
    std::shared_ptr<Executor> executor;
    ChannelKey input;

    std::vector<Step> taken;  // Without their rows.
    Extent through;           // Of its input.
    Duration time_saved{};    // Negative for work that is better done on a core of its own.
    Effects effects;
  };

  explicit Chain(const Clock& clock) : clock_(clock) {}

  std::vector<Link>& links() { return links_; }
  // The link whose operator has thrown.
  const Link* failed() const { return running_; }

  // On the worker, after each step of the first instance. Takes the packets out of its effects.
  void pass_on(Effects& effects);

 private:
  void take(Link& link, Emission emission);

  const Clock& clock_;
  std::vector<Link> links_;
  const Link* running_ = nullptr;
};

}  // namespace bennu

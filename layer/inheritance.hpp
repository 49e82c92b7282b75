#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "layer/step_context.hpp"

// When an operator's `parallelism` or `pin` changes, its instances send their state to the new ones as packets. So it
// is retained, sent again and replayed as rows are.
namespace bennu {

// Sends each heir the key groups that pass to it.
void bequeath(const Wiring& wiring, const Progress& progress, SavedState state, StepContext& context);

// What an heir has got so far, from each earlier instance.
class Inheritance {
 public:
  void add(std::uint32_t sender, const Batch& piece);
  // These two follow a `bennu reset` of one end.
  void start_over(std::uint32_t sender) { shares_.erase(sender); }
  void give_up(std::uint32_t sender) { shares_[sender].reset(); }

  // Returns the watermark that the state has reached; nothing if there was no state.
  std::optional<Timestamp> hand_to(Operator& heir, const std::function<std::unique_ptr<Operator>()>& create);

 private:
  std::map<std::uint32_t, std::optional<Bytes>> shares_;
};

}  // namespace bennu

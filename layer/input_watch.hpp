#pragma once

#include <memory>
#include <optional>

#include "layer/inlet.hpp"
#include "layer/services.hpp"
#include "layer/steps.hpp"
#include "layer/wiring.hpp"

namespace bennu {

// Tells an input that is lost or silent from one that is merely slow, blocked or being migrated.
class InputWatch {
 public:
  InputWatch(Services& services, const Wiring& wiring, ChannelKey key, Inlet& inlet, Alarm& alarm)
      : services_(services), wiring_(wiring), key_(key), inlet_(inlet), alarm_(alarm) {}

  // These follow the instance's steps.
  void set_status(InputStatus status) { status_ = status; }
  void note_packet(bool end);

  // The notice that is due, if any. Sets the alarm for the next.
  std::optional<InputChanged> look();
  InputStatus status() const { return status_; }
  // Its quiet says nothing about the sensors behind it.
  bool is_held_up() const;

 private:
  bool may_be_unopened() const;
  bool is_lost(Instant now);
  bool is_silent(Instant now);
  InputChanged change_to(InputStatus status) const;

  Services& services_;
  const Wiring& wiring_;
  ChannelKey key_;
  Inlet& inlet_;
  Alarm& alarm_;
  InputStatus status_ = InputStatus::kBack;  // Which is also the status of an input that was never away.
  NodeId watched_ = NodeId::kNone;
  std::unique_ptr<Watch> watch_;
  Instant doubted_since_ = kNever;
  Instant quiet_since_ = kNever;
};

}  // namespace bennu

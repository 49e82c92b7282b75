#pragma once

#include "coreservices/orders.hpp"

namespace bennu {

// The core services. No row passes through them. Constructing one opens the world's network and starts it; it throws an
// Error if the disk is not a core's.
class Core final : public FrameReceiver {
 public:
  explicit Core(World& world);

  Status status() const;
  std::optional<ProcessStatus> status_of(std::string_view process) const;
  const Repository& repository() const { return repository_; }
  // False if it was removed before. Throws a UsageError if it is unknown, up, or still needed.
  bool remove_node(const std::string& name);
  // As if a client had sent it.
  Outcome carry_out(const Order& order);

 private:
  void on_message(NodeId from, const Unframed& message) override;
  Answer answer(const Question& question);
  Record swap(const Swap& swap);
  Candidates candidates_for(const InstanceId& instance) const;
  void advance();
  void supervise();
  void call_quiet_nodes();
  void send(NodeId to, const FromCore& message, Traffic traffic);

  World& world_;
  Repository repository_;
  Sessions sessions_;
  Placer placer_;
  Supervisor supervisor_;
  Orders orders_;
  bool changed_ = true;  // Since the processes were last supervised.
  Instant rest_until_;
  Instant supervise_at_ = kNever;
  Alarm alarm_;
};

}  // namespace bennu

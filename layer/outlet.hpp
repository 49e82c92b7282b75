#pragma once

#include <cstdint>
#include <deque>

#include "layer/far_end.hpp"
#include "layer/replica_store.hpp"
#include "layer/retention.hpp"

namespace bennu {

// A channel's sending end: it sends what the receiver has credit for, and again from wherever the receiver goes back
// to.
class Outlet {
 public:
  struct Setup {
    ChannelId channel;
    InstanceId owner;
    NodeId self = NodeId::kNone;
    Term term;
    Reliability reliability;
    bool feedback = false;
    bool ended = false;
    bool on_demand = false;
    bool sheds = false;  // It forgets a packet once the receiver has taken it.
  };

  Outlet(Clock& clock, Mail& mail, ReplicaStore& store, const Setup& setup, Retention retention);

  void locate(const Record& receiver);
  void on_want(NodeId from, const Want& want);
  void release(Packet packet, Extent through);
  // As if the packets up to there had been released, taken and shed. It must be drained.
  void skip_to(Extent through, bool ended);
  // Asks the receiver to make the packets up to `number` durable.
  void ask(std::uint64_t number, Instant deadline);

  void set_reliability(const Reliability& reliability) { setup_.reliability = reliability; }
  void set_condition(Condition condition);
  // Says so at once, as the instance is about to go.
  void announce_failure();
  // While its rows take a bypass, it holds nothing up.
  void set_bypassed(bool bypassed) { bypassed_ = bypassed; }
  // A retained packet; or null, and then the alarm rings once it has been read back.
  const Packet* fetch(std::uint64_t number, Alarm& alarm);

  Retention& retention() { return retention_; }
  const Retention& retention() const { return retention_; }

  // At its limit, counting output that is not released yet.
  bool is_full(std::uint64_t unreleased_bytes) const;
  // So far past its memory budget that the instance must wait for a checkpoint to take the packets to disk.
  bool must_spill() const { return retention_.bytes_in_memory() / 2 > setup_.reliability.buffer_memory; }
  // Until when the instance should wait for a receiver that is working through a backlog. One that makes no progress is
  // not waited for: the backlog then grows, up to the limit, and the other receivers go on.
  std::optional<Instant> congested_until() const;
  // A replay downstream waits for a packet that has not been produced again yet.
  bool is_starving_receiver() const { return retention_.produced().number < needs_; }
  // Unless it is, none of the above holds while less than half its limit is unreleased.
  bool is_strained() const;
  bool is_durable() const { return retention_.floor().durable >= retention_.produced().number; }
  // The receiver has nothing that this instance has not produced again.
  bool has_caught_up() const { return greeted_ && have_ <= retention_.produced().number; }
  // If not, it sets the alarm, should one be given.
  bool is_unanswered_for(Duration span, Alarm* alarm) const;
  // Those that are released, and that the receiver has not taken.
  std::uint64_t waiting_rows() const;
  bool sheds() const { return setup_.sheds && setup_.reliability.when_full == WhenFull::kBlock; }
  // The receiver has taken all, and nothing is retained.
  bool is_drained() const { return consumed_ == retention_.produced().number && retention_.bytes() == 0; }
  bool has_ended() const { return ended_; }
  bool is_feedback() const { return setup_.feedback; }

 private:
  bool has_backlog() const;
  void rewind_to(std::uint64_t number);
  void note_consumed(std::uint64_t number);
  void speak();
  void fill(Data& data);
  Parcel wrap(const Packet& packet, Data& data);
  void read_back(std::uint64_t number, Alarm& alarm);
  void send_probe();

  Clock& clock_;
  Mail& mail_;
  ReplicaStore& store_;
  Setup setup_;
  Retention retention_;
  FarEnd receiver_;
  bool greeted_ = false;
  bool probe_wanted_ = false;
  bool reading_back_ = false;
  bool bypassed_ = false;
  bool ended_;
  Condition condition_ = Condition::kHeldUp;
  Condition condition_heard_ = Condition::kHeldUp;

  std::uint64_t sent_ = 0;
  std::uint64_t have_ = 0;
  std::uint64_t consumed_ = 0;
  std::uint64_t needs_ = 0;
  std::uint32_t window_ = 0;
  std::deque<Segment> in_flight_;  // Each packet that is sent and not consumed.
  std::uint64_t consumed_bytes_ = 0;
  std::int64_t allowance_ = 0;  // What it may produce in spite of a backlog; a job may overdraw it.
  Instant progressed_at_;
  Instant unanswered_since_ = kNever;
  std::uint64_t asked_ = 0;
  Instant ask_deadline_;

  std::uint64_t receivers_schema_ = 0;
  Schema schema_;
  std::uint64_t schema_id_ = 0;
  Retry retry_;
  Alarm alarm_;
  Lifetime lifetime_;
};

}  // namespace bennu

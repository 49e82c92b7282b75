#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "layer/far_end.hpp"
#include "layer/mail.hpp"
#include "wire/alarm.hpp"

namespace bennu {

// A channel's receiving end: it puts packets in order, drops those it has seen, gives credit, and says what is durable.
class Inlet {
 public:
  struct Setup {
    ChannelId channel;
    Term term;
    Position start;  // Consumed, and durable.
    std::uint32_t window = 0;
    Duration failure_timeout{};
  };

  Inlet(Clock& clock, Mail& mail, const Setup& setup);

  void locate(const Record& sender);
  void on_data(NodeId from, Data data);

  NodeId sender_node() const { return sender_.node(); }
  // The sender has said something that was meant for this very instance.
  bool is_greeted() const { return greeted_; }
  void greet_again();
  Condition condition() const { return condition_; }

  // The next packet, which is consumed only by `advance_to`; null if it has not come.
  const Packet* next() const;
  // A later incarnation of the sender, once it has been heard of.
  std::optional<std::uint32_t> replaced_by() const;
  // What the sender has said that it can no longer send.
  const Probe& floor() const { return floor_; }

  Position consumed() const { return consumed_; }
  Position durable() const { return durable_; }
  void advance_to(Position position);
  void make_durable(Position position);
  // A replay cannot go on without the next packet.
  void insist();

  // When the sender stops waiting for a checkpoint, if one at `position` would be all that it has asked for.
  std::optional<Instant> asked_by(Position position) const;

 private:
  void accept(Parcel parcel, std::uint64_t schema_id);
  void count_arrivals();
  void note(const Probe& probe);
  void speak();
  void wake();

  Clock& clock_;
  Mail& mail_;
  Setup setup_;
  FarEnd sender_;
  bool greeted_ = false;
  bool news_ = true;
  Condition condition_ = Condition::kHeldUp;
  Position consumed_;
  Position durable_;
  std::uint64_t have_ = 0;
  std::uint64_t needs_ = 0;
  std::map<std::uint64_t, Packet> inbox_;
  Probe floor_;
  std::uint64_t asked_ = 0;
  Instant asked_by_;
  std::optional<std::uint64_t> probed_;
  std::map<std::uint64_t, Schema> schemas_;
  std::uint64_t latest_schema_ = 0;
  Retry retry_;
  Alarm alarm_;
};

inline std::uint64_t schema_id(const Schema& schema) { return stable_hash(encode(schema)) | 1U; }
// How a receiver says that it also reads packed columns. To a sender of the first release, it is an unknown schema.
inline std::uint64_t for_packed(std::uint64_t schema_id) { return schema_id & ~std::uint64_t{1}; }

}  // namespace bennu

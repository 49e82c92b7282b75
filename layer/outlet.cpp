#include "layer/outlet.hpp"

#include "layer/inlet.hpp"

namespace bennu {
namespace {

constexpr std::uint64_t kBytesInFlight = 4 * kMiB;
constexpr std::uint64_t kMessageBytes = 1 * kMiB;
constexpr std::uint64_t kBacklogBytes = 4 * kMiB;
constexpr std::int64_t kAllowance = 1 * kMiB;
constexpr Duration kPatience = 200ms;
constexpr Duration kLongestFirstWait = 1s;

}  // namespace

Outlet::Outlet(Clock& clock, Mail& mail, ReplicaStore& store, const Setup& setup, Retention retention)
    : clock_(clock),
      mail_(mail),
      store_(store),
      setup_(setup),
      retention_(std::move(retention)),
      ended_(setup.ended),
      progressed_at_(clock.now()),
      asked_(retention_.produced().number),
      ask_deadline_(clock.now() + setup.reliability.checkpoint_every / 2),
      retry_(std::min(setup.reliability.failure_timeout / 20, kLongestFirstWait),
             setup.reliability.failure_timeout / 2),
      alarm_(clock, [this] { speak(); }) {}

void Outlet::locate(const Record& receiver) {
  if (!receiver_.locate(receiver)) return;
  greeted_ = false;
  probe_wanted_ = true;
  unanswered_since_ = kNever;
  retry_.reset();
  alarm_.soon();
}

void Outlet::on_want(NodeId from, const Want& want) {
  const bool about_me = want.consumed.incarnation == setup_.term.incarnation;
  const Term before = receiver_.term();
  const std::uint64_t durable_before = retention_.floor().durable;
  if (about_me && want.receiver.incarnation >= before.incarnation) retention_.make_durable(want.durable);
  alarm_.soon();
  if (!receiver_.hear(from, want.receiver)) return;
  if (want.receiver != before) {
    greeted_ = false;
    have_ = consumed_ = consumed_bytes_ = 0;
    rewind_to(0);
  }
  probe_wanted_ |= want.hello;
  if (!about_me || want.sender != setup_.term) {
    probe_wanted_ |= want.receiver != before;
    return;
  }

  const bool progress =
      !greeted_ || want.have > have_ || want.consumed.number > consumed_ || want.durable > durable_before;
  if (progress) {
    retry_.reset();
    progressed_at_ = clock_.now();
  }
  if (progress || want.probed) unanswered_since_ = kNever;
  if (want.probed && want.have < *want.probed && want.have >= have_) {
    rewind_to(std::max(want.have, retention_.floor().number()));
  }
  greeted_ = true;
  have_ = std::max(have_, want.have);
  sent_ = std::max(sent_, have_);
  needs_ = std::max(needs_, want.needs);
  window_ = want.window;
  receivers_schema_ = want.schema;
  condition_heard_ = want.condition;
  note_consumed(want.consumed.number);
}

void Outlet::rewind_to(std::uint64_t number) {
  sent_ = number;
  while (!in_flight_.empty() && in_flight_.back().through.number > number) in_flight_.pop_back();
}

void Outlet::note_consumed(std::uint64_t number) {
  consumed_ = std::max(consumed_, number);
  if (sheds()) retention_.shed(consumed_);
  for (; !in_flight_.empty() && in_flight_.front().through.number <= consumed_; in_flight_.pop_front()) {
    const Segment& packet = in_flight_.front();
    consumed_bytes_ = packet.through.bytes;
    // Half, so that a backlog shrinks without stopping the sender, and its other receivers, altogether.
    allowance_ =
        std::min(allowance_ + static_cast<std::int64_t>(packet.through.bytes - packet.before.bytes) / 2, kAllowance);
  }
}

void Outlet::release(Packet packet, Extent through) {
  if (greeted_ && consumed_ >= retention_.produced().number && retention_.bytes() <= setup_.reliability.buffer_memory) {
    progressed_at_ = clock_.now();  // An idle receiver is not a stuck one.
  }
  // What was produced while the receiver stood still is no debt.
  const bool paced = has_backlog() && clock_.now() < progressed_at_ + kPatience;
  allowance_ = paced ? allowance_ - static_cast<std::int64_t>(packet.weight()) : 0;
  ended_ = packet.end;
  retention_.add(std::move(packet), through);
  if (setup_.reliability.when_full == WhenFull::kDrop) retention_.drop_beyond(setup_.reliability.buffer_limit);
  alarm_.soon();
}

void Outlet::skip_to(Extent through, bool ended) {
  retention_.skip_to(through);
  sent_ = have_ = consumed_ = through.number;
  consumed_bytes_ = through.bytes;
  progressed_at_ = clock_.now();
  ended_ = ended;
}

void Outlet::ask(std::uint64_t number, Instant deadline) {
  if (number <= retention_.floor().durable) return;
  asked_ = number;
  ask_deadline_ = deadline;
  probe_wanted_ |= !setup_.feedback;
  alarm_.soon();
}

void Outlet::set_condition(Condition condition) {
  if (std::exchange(condition_, condition) == condition) return;
  probe_wanted_ = true;
  alarm_.soon();
}

void Outlet::announce_failure() {
  condition_ = Condition::kFailed;
  if (receiver_.node() != NodeId::kNone) send_probe();
}

const Packet* Outlet::fetch(std::uint64_t number, Alarm& alarm) {
  if (const Retention::Kept* kept = retention_.find(number)) return &kept->packet;
  read_back(number, alarm);
  return nullptr;
}

std::uint64_t Outlet::waiting_rows() const {
  const std::uint64_t taken = std::max(consumed_, retention_.floor().number());
  if (taken >= retention_.produced().number) return 0;
  const Retention::Kept* next = retention_.find(taken + 1);
  return retention_.produced().rows - (next != nullptr ? next->before : retention_.segment_with(taken + 1).before).rows;
}

bool Outlet::is_full(std::uint64_t unreleased_bytes) const {
  return !setup_.feedback && !bypassed_ && !ended_ && setup_.reliability.when_full == WhenFull::kBlock &&
         retention_.bytes() + unreleased_bytes >= setup_.reliability.buffer_limit;
}

bool Outlet::is_strained() const {
  const Reliability& limits = setup_.reliability;
  return is_starving_receiver() ||
         retention_.bytes() >= std::min({limits.buffer_limit / 2, limits.buffer_memory, kBacklogBytes}) || must_spill();
}

bool Outlet::has_backlog() const {
  const std::uint64_t produced = retention_.produced().bytes;
  const std::uint64_t unconsumed = std::min(retention_.bytes(), produced - std::min(produced, consumed_bytes_));
  return unconsumed > kBacklogBytes || retention_.bytes() > setup_.reliability.buffer_memory;
}

std::optional<Instant> Outlet::congested_until() const {
  const Instant until = progressed_at_ + kPatience;
  if (setup_.feedback || !has_backlog() || allowance_ > 0 || clock_.now() >= until) return std::nullopt;
  return until;
}

bool Outlet::is_unanswered_for(Duration span, Alarm* alarm) const {
  const Instant now = clock_.now();
  if (unanswered_since_ != kNever && now >= unanswered_since_ + span) return true;
  // With something retained, a probe may go unanswered at any time.
  if (alarm != nullptr && (retention_.bytes() > 0 || !greeted_)) alarm->at(std::min(unanswered_since_, now) + span);
  return false;
}

void Outlet::speak() {
  if (receiver_.node() == NodeId::kNone) return;
  const Instant now = clock_.now();
  const Floor& floor = retention_.floor();
  if (greeted_ && sent_ < floor.number()) {
    sent_ = floor.number();
    probe_wanted_ = true;
  }
  // A receiver that restarts does not ask for a channel that it has not journalled yet.
  const std::uint64_t safe = setup_.on_demand ? std::min(have_, floor.durable) : have_;
  if (!greeted_ || safe < retention_.produced().number || floor.durable < asked_ || condition_heard_ != condition_ ||
      bypassed_) {
    probe_wanted_ |= retry_.due(now);
    alarm_.at(retry_.next());
  } else {
    retry_.reset();
  }
  while (greeted_) {
    Data data{.channel = setup_.channel, .sender = setup_.term, .receiver = receiver_.term()};
    fill(data);
    if (data.parcels.empty()) break;
    mail_.send(receiver_.node(), std::move(data), Traffic::kData);
  }
  if (std::exchange(probe_wanted_, false)) send_probe();
}

void Outlet::send_probe() {
  const Floor& floor = retention_.floor();
  const Instant now = clock_.now();
  unanswered_since_ = std::min(unanswered_since_, now);
  const Probe probe{.sent = sent_,
                    .floor = floor.number(),
                    .dropped_rows = floor.dropped.number > floor.durable ? floor.dropped.rows : 0,
                    .floor_is_end = ended_ && floor.number() >= retention_.produced().number,
                    .condition = condition_,
                    .ask = asked_,
                    .ask_within = std::max(ask_deadline_ - now, Duration::zero())};
  mail_.send(receiver_.node(),
             Data{.channel = setup_.channel, .sender = setup_.term, .receiver = receiver_.term(), .probe = probe},
             Traffic::kData);
}

void Outlet::fill(Data& data) {
  if (sent_ < retention_.shed_through()) return;  // The receiver has failed, and the run is ending.
  std::uint64_t bytes = 0;
  while (sent_ < std::min(retention_.produced().number, consumed_ + window_) && bytes < kMessageBytes) {
    if (!in_flight_.empty() && in_flight_.back().through.bytes - in_flight_.front().before.bytes >= kBytesInFlight)
      return;
    const Retention::Kept* kept = retention_.find(sent_ + 1);
    if (kept == nullptr) {
      read_back(sent_ + 1, alarm_);
      return;
    }
    ++sent_;
    bytes += kept->packet.weight();
    in_flight_.push_back({kept->before, kept->before.after(kept->packet)});
    data.parcels.push_back(wrap(kept->packet, data));
  }
}

// Leaves out a schema that the receiver has. Inside a node, a batch is passed by pointer as it is.
Parcel Outlet::wrap(const Packet& packet, Data& data) {
  Parcel parcel{.packet = packet};
  if (receiver_.node() == setup_.self || packet.rows.empty()) return parcel;
  if (packet.rows.schema() != schema_) {
    schema_ = packet.rows.schema();
    schema_id_ = schema_id(schema_);
  }
  if (for_packed(schema_id_) == for_packed(receivers_schema_)) {
    parcel.packed = receivers_schema_ != schema_id_;
    data.schema = schema_id_;
    parcel.bare = std::exchange(parcel.packet.rows, {}).columns();
  }
  return parcel;
}

void Outlet::read_back(std::uint64_t number, Alarm& alarm) {
  if (std::exchange(reading_back_, true)) return;
  const Segment segment = retention_.segment_with(number);
  const ChannelKey key{setup_.channel.edge, setup_.channel.receiver};
  store_.read(setup_.owner, packets_of(key, segment), lifetime_.guard([this, segment, &alarm](const KeyValues& found) {
    reading_back_ = false;
    if (found.empty()) return;  // It has become durable meanwhile, or a successor has replaced the copy.
    retention_.read_back(segment, read_packets(found.front().second));
    alarm_.soon();
    alarm.soon();
  }));
}

}  // namespace bennu

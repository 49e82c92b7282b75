#include "layer/retention.hpp"

#include "base/error.hpp"

namespace bennu {
namespace {

constexpr std::uint64_t kSegmentBytes = 1 * kMiB;

}  // namespace

Retention::Retention(ChannelKey output, Extent produced, Floor floor, std::deque<Segment> stored)
    : output_(output), produced_(produced), floor_(floor), stored_(std::move(stored)) {}

void Retention::add(Packet packet, Extent through) {
  if (packet.number > floor_.number()) memory_.push_back({std::move(packet), produced_});
  produced_ = through;
}

void Retention::make_durable(std::uint64_t number) {
  floor_.durable = std::max(floor_.durable, number);
  prune();
}

void Retention::drop_beyond(std::uint64_t limit) {
  while (bytes() > limit) {
    const Extent oldest =
        stored_.empty() ? memory_.front().before.after(memory_.front().packet) : stored_.front().through;
    if (oldest.number == produced_.number) return;
    floor_.dropped = oldest;
    prune();
  }
}

void Retention::shed(std::uint64_t number) {
  for (; stored_.empty() && !memory_.empty() && memory_.front().packet.number <= number; memory_.pop_front()) {
    shed_through_ = memory_.front().packet.number;
    shed_bytes_ += memory_.front().packet.weight();
  }
}

void Retention::skip_to(Extent through) {
  invariant(bytes() == 0, "no packet is retained before those that are skipped");
  produced_ = through;
  shed_through_ = through.number;
}

void Retention::prune() {
  for (; !stored_.empty() && stored_.front().through.number <= floor_.number(); stored_.pop_front()) {
    has_stale_segments_ = true;
  }
  for (auto* kept : {&memory_, &read_back_}) {
    while (!kept->empty() && kept->front().packet.number <= floor_.number()) kept->pop_front();
  }
}

Extent Retention::base() const {
  if (!stored_.empty()) return stored_.front().before;
  return memory_.empty() ? produced_ : memory_.front().before;
}

const Retention::Kept* Retention::find(std::uint64_t number) const {
  for (const auto* kept : {&memory_, &read_back_}) {
    if (!kept->empty() && number >= kept->front().packet.number && number <= kept->back().packet.number) {
      return &(*kept)[number - kept->front().packet.number];
    }
  }
  return nullptr;
}

const Segment& Retention::segment_with(std::uint64_t number) const {
  const auto found =
      std::ranges::lower_bound(stored_, number, {}, [](const Segment& segment) { return segment.through.number; });
  invariant(found != stored_.end() && found->before.number < number, "a packet that is not durable is retained");
  return *found;
}

void Retention::read_back(const Segment& segment, std::vector<Packet> packets) {
  read_back_.clear();
  Extent before = segment.before;
  for (Packet& packet : packets) {
    const Extent through = before.after(packet);
    read_back_.push_back({std::move(packet), std::exchange(before, through)});
  }
  prune();
}

void Retention::store(std::uint64_t through, Transaction& checkpoint) {
  if (std::exchange(has_stale_segments_, false)) erase_segments(output_, floor_.number(), checkpoint);
  std::uint64_t next = std::max(floor_.number(), stored_.empty() ? 0 : stored_.back().through.number) + 1;
  while (next <= through) {
    Segment segment{find(next)->before, find(next)->before};
    std::vector<Packet> packets;
    while (next <= through && segment.through.bytes - segment.before.bytes < kSegmentBytes) {
      segment.through = segment.through.after(packets.emplace_back(find(next++)->packet));
    }
    write_segment(output_, segment, packets, checkpoint);
    stored_.push_back(segment);
  }
}

void Retention::evict_stored() {
  while (!stored_.empty() && !memory_.empty() && memory_.front().packet.number <= stored_.back().through.number) {
    memory_.pop_front();
  }
}

}  // namespace bennu

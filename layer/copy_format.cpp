#include "layer/copy_format.hpp"

#include "coreservices/storage.hpp"
#include "layer/replicator.hpp"

namespace bennu {
namespace {

constexpr char kActed = 'a';
constexpr char kHead = 'h';
constexpr char kSegment = 'i';
constexpr char kJournal = 'j';
constexpr char kMainState = 'm';
constexpr char kRestores = 'n';
constexpr char kStatePart = 'p';
constexpr char kPlan = 'w';
constexpr char kPackets = 'z';

// Big-endian, so that keys sort as their numbers do.
Bytes numbered(Bytes key, std::uint64_t number) {
  for (unsigned shift = 64; shift > 0; shift -= 8) key.push_back(static_cast<char>(number >> (shift - 8)));
  return key;
}

KeyRange numbered_through(const Bytes& prefix, std::uint64_t last) { return {prefix, numbered(prefix, last) + '\0'}; }

void read_entry(std::string_view key, const Bytes& value, Copy& copy) {
  switch (key.empty() ? '\0' : key.front()) {
    case kActed:
      return decode_into(value, copy.acted_steps);
    case kHead:
      return decode_into(value, copy.head);
    case kSegment: {
      const auto [output, segment] = decode<std::pair<ChannelKey, Segment>>(value);
      return copy.segments[output].push_back(segment);
    }
    case kJournal:
      for (JournalEntry& entry : decode<std::vector<JournalEntry>>(value)) copy.journal.push_back(std::move(entry));
      return;
    case kMainState:
      copy.state.main = value;
      return;
    case kRestores:
      return decode_into(value, copy.restores);
    case kStatePart:
      copy.state.parts[decode<std::uint32_t>(key.substr(1))] = value;
      return;
    case kPlan:
      return decode_into(value, copy.plan);
    default:
      Reader::require(key.starts_with(kPackets), "a copy has a key of an unknown kind");
  }
}

}  // namespace

KeyRange copy_without_packets() { return {"", {kPackets}}; }

Copy read_copy(const KeyValues& stored) {
  Reader::require(std::ranges::any_of(stored, [](const auto& entry) { return entry.first == Bytes{kHead}; }),
                  "a copy has no checkpoint");
  Copy copy;
  for (const auto& [key, value] : stored) read_entry(key, value, copy);
  return copy;
}

std::uint64_t write_checkpoint(Snapshot snapshot, std::map<ChannelKey, Floor> floors, std::uint64_t bytes_before,
                               Transaction& out) {
  out.erase.push_back(numbered_through({kJournal}, snapshot.progress.steps));
  if (snapshot.all_parts) out.erase.push_back(keys_under({kStatePart}));
  out.put.emplace_back(Bytes{kMainState}, std::move(snapshot.state.main));
  if (snapshot.plan) out.put.emplace_back(Bytes{kPlan}, encode(snapshot.plan));
  for (auto& [group, part] : snapshot.state.parts) {
    if (!part.empty()) {
      out.put.emplace_back(storage_key(kStatePart, group), std::move(part));
    } else if (!snapshot.all_parts) {
      out.erase.push_back(only_key(storage_key(kStatePart, group)));
    }
  }
  CheckpointHead head{std::move(snapshot.progress), std::move(floors), bytes_before};
  head.bytes_so_far += bytes_in(out) + encode(head).size();
  out.put.emplace_back(Bytes{kHead}, encode(head));
  return head.bytes_so_far;
}

void replace_head(const CheckpointHead& head, KeyValues& stored) {
  for (auto& [key, value] : stored) {
    if (key == Bytes{kHead}) value = encode(head);
  }
}

Transaction journal_change(const std::vector<JournalEntry>& entries, std::uint64_t steps_after) {
  Transaction change;
  change.put.emplace_back(numbered({kJournal}, steps_after), encode(entries));
  return change;
}

Transaction acted_change(std::uint64_t steps) { return {.put = {{{kActed}, encode(steps)}}}; }

Transaction restores_change(std::uint64_t restores) { return {.put = {{{kRestores}, encode(restores)}}}; }

void write_segment(ChannelKey output, const Segment& segment, const std::vector<Packet>& packets, Transaction& out) {
  out.put.emplace_back(numbered(storage_key(kSegment, output), segment.through.number),
                       encode(std::pair(output, segment)));
  out.put.emplace_back(packets_of(output, segment).first, encode(packets));
}

void erase_segments(ChannelKey output, std::uint64_t through, Transaction& out) {
  for (const char kind : {kSegment, kPackets})
    out.erase.push_back(numbered_through(storage_key(kind, output), through));
}

KeyRange packets_of(ChannelKey output, const Segment& segment) {
  return only_key(numbered(storage_key(kPackets, output), segment.through.number));
}

std::vector<Packet> read_packets(std::string_view stored) { return decode<std::vector<Packet>>(stored); }

}  // namespace bennu

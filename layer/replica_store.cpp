#include "layer/replica_store.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"
#include "base/error.hpp"
#include "coreservices/storage.hpp"
#include "wire/sections.hpp"

namespace bennu {
namespace {

constexpr char kGuard = 'g';
constexpr char kCopy = 'c';
constexpr std::size_t kMostChunks = kMaxCopyBytes / kChunkBytes;

Bytes key_in_section(char kind, const InstanceId& id) {
  return section_prefix(fmt::format("process-{:016x}", static_cast<std::uint64_t>(id.deployment))) +
         storage_key(kind, id);
}

// No encoded id is the start of another, so copies cannot overlap.
Transaction within_copy(const InstanceId& id, Transaction change) {
  const Bytes prefix = key_in_section(kCopy, id);
  for (KeyRange& range : change.erase) range = {prefix + range.first, prefix + range.end};
  for (auto& [key, value] : change.put) key.insert(0, prefix);
  return change;
}

Transaction erasure_of(const InstanceId& id) {
  return {.erase = {keys_under(key_in_section(kCopy, id)), only_key(key_in_section(kGuard, id))}};
}

}  // namespace

ReplicaStore::ReplicaStore(Disk& disk, Mail& mail) : disk_(disk), mail_(mail) {
  for (const Guard& promise : load_all<Guard>(disk, kGuard)) load(promise);
}

// A guard is stored twice: with its copy at each change, and outside the section when one of its terms changes. A copy
// is stored before the outer guard names it, and erased after that has ceased to.
void ReplicaStore::load(const Guard& promise) {
  const InstanceId& id = promise.id;
  Guard guard{.id = id};
  for (const auto& [key, value] : disk_.read_now(only_key(key_in_section(kGuard, id)))) decode_into(value, guard);

  if (!promise.copy || guard.copy < promise.copy) {
    if (promise.copy) lost_[id] = *promise.copy;
    if (guard.copy) write(erasure_of(id), [] {});
    guard = {.id = id};
  }
  guard.promised = std::max(guard.promised, promise.promised);
  if (guard.copy > promise.copy) write_promise(guard, [] {});
  slots_[id] = {guard, {.term = guard.copy.value_or(Term()), .received = guard.chunks, .stored = guard.chunks}};
}

ReplicaStore::Slot& ReplicaStore::slot(const InstanceId& id) {
  Slot& found = slots_[id];
  found.guard.id = id;
  return found;
}

Term ReplicaStore::promised(const InstanceId& id) const {
  const Slot* found = lookup(slots_, id);
  return found == nullptr ? Term() : found->guard.promised;
}

bool ReplicaStore::has_copy(const InstanceId& id, std::uint32_t incarnation) const {
  const Slot* found = lookup(slots_, id);
  return found != nullptr && found->guard.copy && found->guard.copy->incarnation == incarnation;
}

std::vector<InstanceId> ReplicaStore::copies() const {
  std::vector<InstanceId> ids;
  for (const auto& [id, held] : slots_) {
    if (held.guard.copy || lost_.contains(id)) ids.push_back(id);
  }
  return ids;
}

Duration ReplicaStore::stalled_for(Instant now) {
  if (writes_waiting_ == 0) return {};
  stalled_since_ = std::min(stalled_since_, now);
  return now - stalled_since_;
}

void ReplicaStore::write(Transaction change, Task stored) {
  ++writes_waiting_;
  disk_.write(std::move(change), lifetime_.guard([this, stored = std::move(stored)] {
    --writes_waiting_;
    stalled_since_ = kNever;
    stored();
  }));
}

void ReplicaStore::write_copy(const Guard& guard, Transaction change, Task stored) {
  change = within_copy(guard.id, std::move(change));
  change.put.emplace_back(key_in_section(kGuard, guard.id), encode(guard));
  write(std::move(change), std::move(stored));
}

// It goes on naming a lost copy, so that the next start misses that too.
void ReplicaStore::write_promise(Guard guard, Task stored) {
  if (const Term* lost = lookup(lost_, guard.id)) guard.copy = *lost;
  write({.put = {{storage_key(kGuard, guard.id), encode(guard)}}}, std::move(stored));
}

void ReplicaStore::promise(const InstanceId& id, Term term) {
  Guard& guard = slot(id).guard;
  guard.promised = std::max(guard.promised, term);
  write_promise(guard, [] {});
}

void ReplicaStore::seed(const InstanceId& id, Term term, Transaction copy, Task stored) {
  copy.erase = {whole_copy()};
  begin_term(id, term, std::move(copy), std::move(stored));
}

void ReplicaStore::keep_as_seed(const InstanceId& id, Term term, Task stored) {
  begin_term(id, term, {}, std::move(stored));
}

void ReplicaStore::begin_term(const InstanceId& id, Term term, Transaction change, Task stored) {
  Slot& held = slot(id);
  if (held.inflow.term != term) held.inflow = {.term = term};
  held.guard = {id, term, term, held.inflow.received};
  held.outflow.reset();
  lost_.erase(id);
  write_copy(held.guard, std::move(change), [] {});
  write_promise(held.guard, std::move(stored));
}

void ReplicaStore::apply(const InstanceId& id, Transaction change, Task stored) {
  write(within_copy(id, std::move(change)), std::move(stored));
}

void ReplicaStore::read(const InstanceId& id, const KeyRange& range, std::function<void(KeyValues)> done) {
  const Bytes prefix = key_in_section(kCopy, id);
  disk_.read({prefix + range.first, prefix + range.end},
             [skip = prefix.size(), done = std::move(done)](KeyValues found) {
               for (auto& [key, value] : found) key.erase(0, skip);
               done(std::move(found));
             });
}

bool ReplicaStore::refuse(NodeId from, const InstanceId& id, Term term) {
  if (term >= promised(id)) return false;
  mail_.send(from, Refused{id, promised(id)}, Traffic::kControl);
  return true;
}

void ReplicaStore::on_append(NodeId from, Append append) {
  for (const Chunk& chunk : append.chunks) Reader::require(chunk.bytes.size() <= kChunkBytes, "a chunk is too large");
  if (refuse(from, append.instance, append.term)) return;
  Slot& held = slot(append.instance);
  Inflow& inflow = held.inflow;
  if (append.term > inflow.term) {
    held.guard.promised = append.term;
    inflow = {.term = append.term};
  }
  if (append.chunks.empty()) {
    // The disk answers first. If it is full, news of chunks that were only received would pass for progress.
    const bool storing = held.guard.copy == inflow.term && inflow.stored < held.guard.chunks;
    if (!storing) acknowledge(from, held, Traffic::kJournal, append.after);
    return;
  }
  std::uint64_t number = append.after;
  for (Chunk& chunk : append.chunks) {
    ++number;
    if (number > inflow.received && number - inflow.received <= kChunkWindow) inflow.early[number] = std::move(chunk);
  }
  while (auto next = inflow.early.extract(inflow.received + 1)) {
    Reader::require(inflow.unfinished.size() < kMostChunks, "a copy is too large");
    ++inflow.received;
    inflow.unfinished_bytes += inflow.unfinished.emplace_back(std::move(next.mapped().bytes)).size();
    if (next.mapped().last) store_transaction(from, held);
  }
  if (!inflow.unfinished.empty()) acknowledge(from, held, Traffic::kCheckpoint);
}

void ReplicaStore::store_transaction(NodeId host, Slot& slot) {
  Inflow& inflow = slot.inflow;
  Bytes whole;
  whole.reserve(static_cast<std::size_t>(std::exchange(inflow.unfinished_bytes, 0)));
  for (const Bytes& chunk : std::exchange(inflow.unfinished, {})) whole += chunk;
  Transaction change;
  try {
    decode_into(whole, change);
  } catch (const DecodeError&) {
    // What follows a hole must not be stored, so the host has to send this transaction again.
    inflow.received = slot.guard.copy == inflow.term ? slot.guard.chunks : 0;
    inflow.early.clear();
    throw;
  }
  Task stored = lifetime_.guard([this, host, &slot, term = inflow.term, chunks = inflow.received] {
    if (slot.inflow.term != term) return;
    slot.inflow.stored = chunks;
    acknowledge(host, slot, Traffic::kJournal);
  });
  if (slot.guard.copy == inflow.term) {
    slot.guard.chunks = inflow.received;
    write_copy(slot.guard, std::move(change), std::move(stored));
  } else {
    seed(slot.guard.id, inflow.term, std::move(change), std::move(stored));
  }
}

void ReplicaStore::acknowledge(NodeId host, const Slot& slot, Traffic traffic, std::optional<std::uint64_t> probed) {
  mail_.send(host, Stored{slot.guard.id, slot.inflow.term, slot.inflow.received, slot.inflow.stored, probed}, traffic);
}

void ReplicaStore::on_seal(NodeId from, const Seal& seal) {
  if (refuse(from, seal.instance, seal.term)) return;
  Slot& held = slot(seal.instance);
  if (held.outflow && held.outflow->term == seal.term) {
    send_part(from, held, seal.offset);
    return;
  }
  promise(seal.instance, seal.term);
  // Silence, not an empty copy: another replica may have the state.
  if (!has_copy(seal.instance, seal.term.incarnation)) return;
  held.outflow = {.term = seal.term};
  read(seal.instance, whole_copy(), lifetime_.guard([this, from, seal, &held](const KeyValues& copy) {
    if (!held.outflow || held.outflow->term != seal.term) return;
    held.outflow->bytes = encode(copy);
    send_part(from, held, seal.offset);
  }));
}

void ReplicaStore::send_part(NodeId claimant, Slot& slot, std::uint64_t offset) {
  if (!slot.outflow || !slot.outflow->bytes || offset >= slot.outflow->bytes->size()) return;
  const Bytes& bytes = *slot.outflow->bytes;
  const bool last = bytes.size() - offset <= kChunkBytes;
  CopyPart part{slot.guard.id, slot.outflow->term, offset, {bytes.substr(offset, kChunkBytes), last}};
  if (last) slot.outflow.reset();
  mail_.send(claimant, std::move(part), Traffic::kCheckpoint);
}

void ReplicaStore::on_record(const Record& record, NodeId self) {
  const Slot* held = lookup(slots_, record.id);
  const Term* copy = held != nullptr && held->guard.copy ? &*held->guard.copy : lookup(lost_, record.id);
  const bool replaced = copy != nullptr && record.term > *copy &&
                        (record.published || record.term.incarnation > copy->incarnation) && record.host != self &&
                        !contains(record.replicas, self);
  const bool ended = record.retired && promised(record.id) != kLastTerm;
  if (!replaced && !ended) return;
  Slot& emptied = slot(record.id);
  // A seed of a later term may be arriving, and must go on.
  const Term promised = ended ? kLastTerm : std::max(emptied.guard.promised, record.term);
  if (emptied.inflow.term < promised) emptied.inflow = {};
  emptied.guard = {.id = record.id, .promised = promised};
  emptied.outflow.reset();
  lost_.erase(record.id);
  write_promise(emptied.guard, [this, &guard = emptied.guard] {
    if (!guard.copy) write(erasure_of(guard.id), [] {});
  });
}

}  // namespace bennu

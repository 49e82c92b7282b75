#include "layer/replicator.hpp"

#include "base/containers.hpp"

namespace bennu {
namespace {

constexpr std::uint64_t kBytesInFlight = 8 * kMiB;

// Is encoded as a Transaction is, and spares a large seed one copy.
struct TransactionView {
  const std::vector<KeyRange>& erase;
  const KeyValues& put;

  void serialize(auto& archive, unsigned /*version*/) { archive(erase, put); }
};

Bytes encoded(const std::vector<KeyRange>& erase, const KeyValues& put) {
  constexpr std::size_t kSizesOfEntry = 16;
  std::size_t room = 0;
  for (const auto& [key, value] : put) room += key.size() + value.size() + kSizesOfEntry;
  Bytes bytes;
  bytes.reserve(room);
  Writer writer(bytes);
  writer(TransactionView{erase, put});
  return bytes;
}

}  // namespace

std::uint64_t bytes_in(const Transaction& transaction) {
  std::uint64_t bytes = 0;
  for (const auto& [key, value] : transaction.put) bytes += key.size() + value.size();
  return bytes;
}

Replicator::Replicator(Clock& clock, Mail& mail, ReplicaStore& store, InstanceId id, Duration failure_timeout,
                       Task progressed)
    : clock_(clock),
      mail_(mail),
      store_(store),
      id_(id),
      failure_timeout_(failure_timeout),
      progressed_(std::move(progressed)),
      alarm_(clock, [this] { send(); }) {}

void Replicator::hold() {
  holding_ = true;
  published_ = false;
  on_own_disk_ = 0;
  term_lifetime_.renew();
  backups_.clear();
  pieces_.clear();
  trimmed_ = 0;
}

void Replicator::seed(Term term, const std::vector<NodeId>& backups, const KeyValues* copy, bool is_from_own_disk) {
  term_ = term;
  holding_ = false;
  seed_ = applied_;
  for (const NodeId node : backups) backups_.emplace(node, Backup{.retry = Retry::within(failure_timeout_)});
  if (store_.promised(id_) > term) return;
  if (copy != nullptr && !backups_.empty()) distribute(encoded({}, *copy), seed_, Traffic::kCheckpoint);
  if (copy == nullptr) {
    on_own_disk_ = seed_;
  } else if (is_from_own_disk && store_.has_copy(id_, term.incarnation)) {
    store_.keep_as_seed(id_, term, on_own_disk(seed_));
  } else {
    store_.seed(id_, term, {.put = *copy}, on_own_disk(seed_));
  }
  for (auto& [change, traffic] : std::exchange(held_, {})) apply(std::move(change), traffic);
}

void Replicator::publish() {
  published_ = true;
  commit();
}

ChangeNumber Replicator::append(Transaction change, Traffic traffic, Task committed) {
  uncommitted_.push_back({bytes_in(change), std::move(committed)});
  uncommitted_bytes_ += uncommitted_.back().bytes;
  if (holding_) {
    held_.emplace_back(std::move(change), traffic);
  } else {
    apply(std::move(change), traffic);
  }
  return ++appended_;
}

void Replicator::apply(Transaction change, Traffic traffic) {
  if (store_.promised(id_) > term_) {
    // A rival has sealed this node's own disk, so nothing more can be committed.
    progressed_();
    return;
  }
  ++applied_;
  if (!backups_.empty()) distribute(encoded(change.erase, change.put), applied_, traffic);
  store_.apply(id_, std::move(change), on_own_disk(applied_));
}

Task Replicator::on_own_disk(ChangeNumber number) {
  return term_lifetime_.guard([this, number] {
    on_own_disk_ = number;
    commit();
  });
}

void Replicator::distribute(Bytes change, ChangeNumber number, Traffic traffic) {
  const auto shared = std::make_shared<const Bytes>(std::move(change));
  const std::string_view bytes = *shared;
  for (std::size_t offset = 0; offset < bytes.size(); offset += kChunkBytes) {
    const bool last = bytes.size() - offset <= kChunkBytes;
    pieces_.push_back({shared, bytes.substr(offset, kChunkBytes), last, traffic, last ? number : 0});
  }
  alarm_.soon();
}

void Replicator::send() {
  const Instant now = clock_.now();
  for (auto& [node, backup] : backups_) {
    send_pieces(node, backup);
    if (backup.stored == last_piece()) continue;
    backup.owing_since = std::min(backup.owing_since, now);
    if (backup.retry.due(now)) {
      mail_.send(node, Append{id_, term_, backup.sent, {}}, Traffic::kJournal);
      if (is_stalled(node)) progressed_();
    }
    alarm_.at(backup.retry.next());
  }
}

void Replicator::send_pieces(NodeId node, Backup& backup) {
  const auto piece_after = [this](std::uint64_t number) -> const Piece& { return pieces_[number - trimmed_]; };
  const std::uint64_t limit = std::min(last_piece(), backup.received + kChunkWindow);
  std::uint64_t in_flight = 0;
  for (std::uint64_t number = backup.received; number < backup.sent && backup.sent < limit; ++number) {
    in_flight += piece_after(number).bytes.size();
  }
  while (backup.sent < limit && in_flight < kBytesInFlight) {
    Append append{.instance = id_, .term = term_, .after = backup.sent};
    const Traffic traffic = piece_after(backup.sent).traffic;
    std::uint64_t bytes = 0;
    while (backup.sent < limit && bytes < kChunkBytes && piece_after(backup.sent).traffic == traffic) {
      const Piece& piece = piece_after(backup.sent++);
      append.chunks.push_back({Bytes(piece.bytes), piece.last});
      bytes += piece.bytes.size();
    }
    in_flight += bytes;
    mail_.send(node, std::move(append), traffic);
  }
}

void Replicator::on_stored(NodeId from, const Stored& stored) {
  Backup* backup = lookup(backups_, from);
  if (backup == nullptr || stored.term != term_ || stored.stored > stored.received || stored.received > last_piece()) {
    return;
  }
  if (stored.received > backup->received || stored.stored > backup->stored) {
    backup->retry.reset();
    backup->owing_since = kNever;
  }
  for (; backup->stored < stored.stored; ++backup->stored) {
    backup->change = std::max(backup->change, pieces_[backup->stored - trimmed_].stored_with_it);
  }
  if (stored.probed && stored.received < *stored.probed) {
    // Lost on the way, or in a restart of the backup before it was stored.
    backup->sent = backup->received = std::max(stored.received, backup->stored);
  } else {
    backup->received = std::max(backup->received, stored.received);
    backup->sent = std::max(backup->sent, backup->received);
  }
  std::uint64_t stored_by_all = last_piece();
  for (const auto& [node, other] : backups_) stored_by_all = std::min(stored_by_all, other.stored);
  for (; trimmed_ < stored_by_all; ++trimmed_) pieces_.pop_front();
  if (backup->stored < last_piece()) alarm_.soon();
  commit();
}

bool Replicator::is_stalled(NodeId backup) const {
  const Backup* found = lookup(backups_, backup);
  return found != nullptr && found->owing_since != kNever && clock_.now() - found->owing_since >= failure_timeout_;
}

ChangeNumber Replicator::stored_everywhere() const {
  ChangeNumber stored = on_own_disk_;
  for (const auto& [node, backup] : backups_) stored = std::min(stored, backup.change);
  return stored;
}

void Replicator::commit() {
  while (published_ && committed_ < stored_everywhere()) {
    const Uncommitted done = std::move(uncommitted_.front());
    uncommitted_.pop_front();
    uncommitted_bytes_ -= done.bytes;
    ++committed_;
    if (done.committed) done.committed();
  }
  progressed_();
}

}  // namespace bennu

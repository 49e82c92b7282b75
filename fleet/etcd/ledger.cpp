#include "fleet/etcd/ledger.hpp"

#include <fmt/core.h>

#include "base/archive.hpp"
#include "wire/checksum.hpp"

namespace bennu::etcd {
namespace {

// The shortest that etcd grants with its usual election timeout.
constexpr Duration kLeaseLife = 2s;
constexpr std::size_t kPieceBytes = 256 * kKiB;
// What loading a piece costs beside its bytes.
constexpr std::uint64_t kPieceWeight = 4 * kKiB;
constexpr std::uint64_t kLightLog = kMiB;

template <class Item>
Item read_stored(const Bytes& key, std::string_view value) {
  try {
    return decode<Item>(without_checksum(value));
  } catch (const DecodeError& error) {
    throw Damage(fmt::format("the key {} in etcd cannot be read: {}", key, error.what()),
                 "Give the site an --etcd-prefix of its own, or restore etcd from a backup.");
  }
}

Bytes stored(const auto& item) { return with_checksum(encode(item)); }

}  // namespace

// Every write replaces it, on condition that it is as the writer left it. That fences off an earlier leader, and a late
// copy of an earlier write.
struct Ledger::Head {
  std::uint64_t term = 0;
  std::uint64_t last_number = 0;

  static Head in(const Entry& entry) {
    return entry.revision == 0 ? Head() : read_stored<Head>(entry.key, entry.value);
  }
  void serialize(auto& archive, unsigned /*version*/) { archive(term, last_number); }
};

struct Ledger::Piece {
  bool is_snapshot = false;
  bool is_first = false;
  bool is_last = false;
  Bytes bytes;  // Together they are a list of transactions.

  void serialize(auto& archive, unsigned /*version*/) { archive(is_snapshot, is_first, is_last, bytes); }
};

Ledger::Ledger(const Options& options, Leader self)
    : gateway_(options), prefix_(options.prefix), self_(std::move(self)) {}

Bytes Ledger::log_key(std::uint64_t number) const { return key(fmt::format("log/{:020}", number)); }

std::optional<Leader> Ledger::contend(std::uint64_t stopped) {
  const Entry seat = gateway_.get(key("leader"));
  if (seat.revision != 0) {
    // It may be this one, if the answer to its claim was lost.
    auto leader = read_stored<Leader>(seat.key, seat.value);
    if (leader.term != stopped) return leader;
  }
  const Entry head = gateway_.get(key("head"));
  const Change claim{.unchanged = {seat, head},
                     .put = {{seat.key, stored(self_), gateway_.grant(kLeaseLife)},
                             {head.key, stored(Head{self_.term, Head::in(head).last_number})}}};
  return gateway_.apply(claim) ? std::optional(self_) : std::nullopt;
}

bool Ledger::keep_lead() {
  const Entry seat = gateway_.get(key("leader"));
  return seat.value == stored(self_) && gateway_.renew(seat.lease);
}

KeyValues Ledger::load(const Task& between_pages) {
  std::vector<Entry> entries = gateway_.get_all({key("head"), key("log0")}, between_pages);
  const auto found = std::ranges::find(entries, key("head"), &Entry::key);
  const Entry stored_head = found == entries.end() ? Entry() : *found;
  const Head head = Head::in(stored_head);
  std::erase_if(entries, [log = key("log/")](const Entry& entry) { return !entry.key.starts_with(log); });
  replay(entries, head.last_number);
  // With another's head, no write will pass.
  head_revision_ = head.term == self_.term ? stored_head.revision : -1;
  last_number_ = head.last_number;
  return {contents_.begin(), contents_.end()};
}

void Ledger::replay(const std::vector<Entry>& log, std::uint64_t last_number) {
  const auto require = [this](bool is_whole) {
    if (is_whole) return;
    throw Damage(fmt::format("keys under {} are missing from etcd", prefix_), "Restore etcd from a backup.");
  };
  contents_.clear();
  log_weight_ = snapshot_weight_ = 0;
  require(log.size() <= last_number);
  std::uint64_t number = last_number - log.size();
  bool has_start = number == 0;
  Bytes whole;
  for (const Entry& entry : log) {
    require(entry.key == log_key(++number));
    const auto piece = read_stored<Piece>(entry.key, entry.value);
    has_start |= &entry == log.data() && piece.is_first && piece.is_snapshot;
    log_weight_ += kPieceWeight + piece.bytes.size();
    // This drops what a leader had begun when it died.
    if (piece.is_first) whole.clear();
    whole += piece.bytes;
    if (!piece.is_last) continue;
    if (piece.is_snapshot) snapshot_weight_ = log_weight_;
    for (const Transaction& transaction : read_stored<std::vector<Transaction>>(entry.key, whole)) apply(transaction);
  }
  require(has_start);
}

void Ledger::apply(const Transaction& transaction) {
  for (const KeyRange& range : transaction.erase) {
    if (range.first < range.end) contents_.erase(contents_.lower_bound(range.first), contents_.lower_bound(range.end));
  }
  for (const auto& [name, value] : transaction.put) contents_[name] = value;
}

void Ledger::add(std::vector<Transaction> transactions) {
  invariant(pieces_.empty(), "one write to etcd ends before the next begins");
  std::erase_if(transactions, [](const Transaction& each) { return each.erase.empty() && each.put.empty(); });
  if (transactions.empty()) return;
  for (const Transaction& transaction : transactions) apply(transaction);

  const bool is_snapshot = log_weight_ > std::max(kLightLog, 2 * snapshot_weight_);
  snapshot_from_ = is_snapshot ? std::optional(last_number_ + 1) : std::nullopt;
  if (is_snapshot) {
    transactions = {Transaction{.put = {contents_.begin(), contents_.end()}}};
    log_weight_ = 0;
  }
  const Bytes whole = stored(transactions);
  for (std::size_t at = 0; at < whole.size(); at += kPieceBytes) {
    const Piece piece{is_snapshot, at == 0, whole.size() - at <= kPieceBytes, whole.substr(at, kPieceBytes)};
    pieces_.push_back(stored(piece));
    log_weight_ += kPieceWeight + piece.bytes.size();
  }
  if (is_snapshot) snapshot_weight_ = log_weight_;
}

bool Ledger::write_piece() {
  const Bytes next_head = stored(Head{self_.term, last_number_ + 1});
  Change change{.unchanged = {{.key = key("head"), .revision = head_revision_}},
                .put = {{key("head"), next_head}, {log_key(last_number_ + 1), pieces_.front()}}};
  if (snapshot_from_ && pieces_.size() == 1) change.erase = {log_key(0), log_key(*snapshot_from_)};
  std::optional<std::int64_t> revision = gateway_.apply(change);
  if (!revision) {
    // An earlier try may have been applied, and its answer lost.
    const Entry head = gateway_.get(key("head"));
    if (head.value != next_head) return false;
    revision = head.revision;
  }
  head_revision_ = *revision;
  ++last_number_;
  pieces_.pop_front();
  return true;
}

}  // namespace bennu::etcd

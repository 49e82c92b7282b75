#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fleet/etcd/gateway.hpp"

namespace bennu::etcd {

// What is in etcd is not what a core wrote, so trying again cannot help.
class Damage : public Error {
 public:
  using Error::Error;
};

struct Leader {
  std::uint64_t term = 0;  // Random.
  std::string address;

  void serialize(auto& archive, unsigned /*version*/) { archive(term, address); }
};

// A core's store in etcd, and the right to write it. etcd limits a transaction to 128 keys and 1.5 MiB, so the store is
// kept as a log of pieces, which a snapshot now and then replaces. docs/formats.md has the layout. Calls block, and one
// that throws an Error can be made again.
class Ledger {
 public:
  Ledger(const Options& options, Leader self);

  // Who leads, which is this one if nobody did, or if the one that did has the term `stopped`.
  std::optional<Leader> contend(std::uint64_t stopped = 0);
  // False if it leads no longer.
  bool keep_lead();

  // Needs no lead. Once it leads, it must load before it writes.
  KeyValues load(const Task& between_pages);
  // They are stored whole or not at all, once `write_piece` has left none.
  void add(std::vector<Transaction> transactions);
  bool has_pieces() const { return !pieces_.empty(); }
  // False if it leads no longer.
  bool write_piece();

  void cancel() { gateway_.cancel(); }

 private:
  struct Piece;
  struct Head;

  Bytes key(std::string_view name) const { return prefix_ + std::string(name); }
  Bytes log_key(std::uint64_t number) const;
  void replay(const std::vector<Entry>& log, std::uint64_t last_number);
  void apply(const Transaction& transaction);

  Gateway gateway_;
  std::string prefix_;
  Leader self_;
  std::map<Bytes, Bytes> contents_;
  std::int64_t head_revision_ = 0;
  std::uint64_t last_number_ = 0;
  std::deque<Bytes> pieces_;
  std::optional<std::uint64_t> snapshot_from_;  // The number of the first of `pieces_`, if they are a snapshot.
  std::uint64_t log_weight_ = 0;
  std::uint64_t snapshot_weight_ = 0;
};

}  // namespace bennu::etcd

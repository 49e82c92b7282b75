#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "layer/mail.hpp"
#include "wire/alarm.hpp"

namespace bennu {

// The copies of instances on this node's disk, and the promises that guard them. A copy is a set of keys and values
// that only its host understands. The copies of each process have a section of the disk. The promises are outside it,
// so that they outlast its damage and tell what it held.
class ReplicaStore {
 public:
  ReplicaStore(Disk& disk, Mail& mail);

  void on_append(NodeId from, Append append);
  void on_seal(NodeId from, const Seal& seal);
  // Deletes a copy that the record shows is no longer needed.
  void on_record(const Record& record, NodeId self);

  // The same for a host on this node, which checks `promised` itself before each call.
  Term promised(const InstanceId& id) const;
  bool has_copy(const InstanceId& id, std::uint32_t incarnation) const;
  void promise(const InstanceId& id, Term term);
  void seed(const InstanceId& id, Term term, Transaction copy, Task stored);
  // As `seed` with the copy that it has.
  void keep_as_seed(const InstanceId& id, Term term, Task stored);
  void apply(const InstanceId& id, Transaction change, Task stored);
  // Only after the promises and changes before it are durable.
  void read(const InstanceId& id, const KeyRange& range, std::function<void(KeyValues)> done);

  // With those that are lost.
  std::vector<InstanceId> copies() const;
  // The copies that the disk had and has no more, each with its term, until it is seeded anew or no longer needed.
  const std::map<InstanceId, Term>& lost() const { return lost_; }
  // For how long writes have waited with none done, as far as the calls of this function have seen.
  Duration stalled_for(Instant now);

 private:
  struct Guard {
    InstanceId id;
    Term promised;             // Never forgotten. Anything older is refused.
    std::optional<Term> copy;  // The term whose seed the copy grew from.
    std::uint64_t chunks = 0;  // Of that term, that it holds.

    void serialize(auto& archive, unsigned /*version*/) { archive(id, promised, copy, chunks); }
  };

  struct Inflow {
    Term term;
    std::uint64_t received = 0;
    std::uint64_t stored = 0;
    std::vector<Bytes> unfinished;  // Joined only once, as a seed may be large.
    std::uint64_t unfinished_bytes = 0;
    std::map<std::uint64_t, Chunk> early;
  };

  // The copy as a claimant is fetching it.
  struct Outflow {
    Term term;
    std::optional<Bytes> bytes;  // None while it is being read.
  };

  struct Slot {
    Guard guard;
    Inflow inflow;
    std::optional<Outflow> outflow;
  };

  Slot& slot(const InstanceId& id);
  bool refuse(NodeId from, const InstanceId& id, Term term);
  void store_transaction(NodeId host, Slot& slot);
  void acknowledge(NodeId host, const Slot& slot, Traffic traffic, std::optional<std::uint64_t> probed = std::nullopt);
  void send_part(NodeId claimant, Slot& slot, std::uint64_t offset);
  void begin_term(const InstanceId& id, Term term, Transaction change, Task stored);
  void load(const Guard& promise);
  void write(Transaction change, Task stored);
  void write_copy(const Guard& guard, Transaction change, Task stored);
  void write_promise(Guard guard, Task stored);

  Disk& disk_;
  Mail& mail_;
  std::map<InstanceId, Slot> slots_;
  std::map<InstanceId, Term> lost_;
  std::uint64_t writes_waiting_ = 0;
  Instant stalled_since_ = kNever;
  Lifetime lifetime_;
};

// Every key of a copy.
inline KeyRange whole_copy() { return {"", "\xff"}; }

}  // namespace bennu

#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "coreservices/client.hpp"
#include "layer/messages.hpp"

// `bennu snapshot`. Copies that were all at rest at one moment are what a power cut of every device would leave, so a
// process can go on from them. They travel between this program and the layers, and never through the core.
namespace bennu {

struct ProcessSnapshot {
  using Instance = std::pair<OperatorIndex, std::uint32_t>;

  Restore process;
  std::map<Instance, Bytes> copies;  // Of the instances that are stored.

  void serialize(auto& archive, unsigned /*version*/) { archive(process, copies); }
};

// Each of these reports every kPending outcome, and then the last.
using Progressed = std::function<void(Outcome)>;

class SnapshotTaker final : public Client {
 public:
  SnapshotTaker(World& world, Names core_addresses, std::string process, Progressed progressed);

  // Whole once the outcome is kDone.
  const ProcessSnapshot& snapshot() const { return snapshot_; }

 private:
  struct Fetch {
    Destination host;
    Bytes bytes;
    std::uint32_t incarnation = 0;
    bool whole = false;
  };

  void begin_attempt();
  void on_status(const Status& status);
  void try_again(const std::string& why);
  void poll();
  void ask(const InstanceId& id, const Fetch& fetch);
  void on_message(NodeId from, const Unframed& message) override;
  void conclude();

  World& world_;
  std::string name_;
  Progressed progressed_;
  ProcessSnapshot snapshot_;
  Token attempt_ = Token::kNone;
  int attempts_ = 0;
  std::map<InstanceId, Fetch> fetches_;
  std::size_t unanswered_ = 0;
  std::size_t unfinished_ = 0;
  Instant progressed_at_;
  Alarm alarm_;
};

class SnapshotRestorer final : public Client {
 public:
  SnapshotRestorer(World& world, Names core_addresses, ProcessSnapshot snapshot, const Progressed& progressed);

 private:
  void offer(const Status& status);
  void on_message(NodeId from, const Unframed& message) override;

  World& world_;
  ProcessSnapshot snapshot_;
  bool asking_ = false;
};

}  // namespace bennu

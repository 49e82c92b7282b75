#pragma once

#include <any>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "lab/sim/checker.hpp"
#include "lab/sim/sim_cluster.hpp"
#include "tests/rig/test_operators.hpp"

namespace bennu::test {

// In place of a device's name.
constexpr const char* kAny = "";

// The message in a frame. For a Request, that is its question.
std::any message_in(std::string_view frame);

// One process on simulated devices, for a test that scripts its faults. Whatever waits throws an Error, with the
// nodes' logs, if it waits in vain or the Checker sees the promise broken.
class Story {
 public:
  // `yaml` is as for `plan_of`. A node is written NAME, NAME:TAG or NAME:TAG@ZONE.
  Story(const std::string& yaml, const Names& nodes);

  void join(const std::string& node);
  void deploy();
  // Waits for the last word on it.
  Outcome order(Command command);
  // A live update to another text of the process.
  Outcome update(const std::string& yaml) { return order(revision_to(plan_of(yaml), test_registry())); }
  // Waits until the process has ended, and has the Checker account for every row.
  void finish();
  void pass(Duration span);
  void until(const std::string& what, const std::function<bool()>& condition, Duration limit = 60s);
  void until_printed(std::size_t rows);
  void until_state(const std::string& op, InstanceState state);

  // The Checker keeps only its first violation, so after this one the test must check the output by itself.
  void tolerate(std::string violation) { tolerated_ = std::move(violation); }

  // A device without power is silent. One that has crashed refuses connections.
  void power_off(const std::string& node) const { device(node).kill(false); }
  void crash(const std::string& node) const { device(node).kill(true); }
  void start(const std::string& node) const { device(node).start(); }
  void wipe(const std::string& node) { cluster_.inflict({.kind = FaultKind::kWipe, .nodes = {node}}); }

  // Both ways.
  Fabric::Handle cut(const std::string& one, const std::string& other);
  template <class Message>
  Fabric::Handle drop(const std::string& from, const std::string& to, std::function<bool(const Message&)> which = {}) {
    return drop_if(from, to, [which = std::move(which)](const std::any& held) {
      const auto* message = std::any_cast<Message>(&held);
      return message != nullptr && (!which || which(*message));
    });
  }
  template <class Message>
  Fabric::Handle watch(const std::string& from, const std::string& to, std::function<void(const Message&)> see) {
    return drop<Message>(from, to, [see = std::move(see)](const Message& message) {
      see(message);
      return false;
    });
  }
  void mend(Fabric::Handle handle) { cluster_.fabric().mend(handle); }
  // As if it had just arrived.
  void hand(const std::string& from, const std::string& to, std::string_view frame) const;

  // As the core has them.
  Record record(const std::string& op, std::uint32_t index = 0) const;
  std::string host(const std::string& op, std::uint32_t index = 0) const;
  Names replicas(const std::string& op) const;  // Sorted.
  ProcessStatus status() const;
  Vitals reported(const std::string& op, std::uint32_t index = 0) const;
  // As its host has them now.
  Vitals vitals(const std::string& op, std::uint32_t index = 0) const;
  bool runs(const std::string& node, const std::string& op) const;

  // Each row once, in the sink's order.
  Names printed(const std::string& sink = "out", std::uint32_t index = 0) const;
  // The values of `i`, for a sink that prints it as the second field of CSV.
  std::vector<int> numbers(const std::string& sink = "out", std::uint32_t index = 0) const;
  // With repeats.
  const std::vector<PrintedLine>& lines() const { return lines_; }
  std::uint64_t bytes(Traffic traffic);
  const std::string& log() const { return log_; }

  const Plan& plan() const { return plan_; }
  const Checker& checker() const { return checker_; }
  SimCluster& cluster() { return cluster_; }
  Device& device(const std::string& node) const { return cluster_.device(node); }

 private:
  Fabric::Handle drop_if(const std::string& from, const std::string& to, std::function<bool(const std::any&)> which);
  InstanceId id_of(const std::string& op, std::uint32_t index) const;
  const Repository& repository() const;
  bool is_violated() const { return !checker_.violation().empty() && checker_.violation() != tolerated_; }
  [[noreturn]] void fail(const std::string& why) const;

  Plan plan_;
  std::vector<PrintedLine> lines_;
  std::map<std::pair<std::string, std::uint32_t>, std::map<std::uint64_t, std::string>> printed_;
  std::string log_;
  std::string tolerated_;
  Checker checker_;
  SimCluster cluster_;
  Instant began_at_;
};

// 0, 1, 2 and so on.
std::vector<int> first_numbers(int count);

}  // namespace bennu::test

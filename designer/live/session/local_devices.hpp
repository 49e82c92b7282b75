#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "designer/live/session/picture.hpp"
#include "designer/live/session/session.hpp"
#include "lab/local/cluster.hpp"

namespace bennu::designer {

// The programs of a local run, and the faults that they have been given. They die with the thread that made this.
class LocalDevices {
 public:
  // Throws an Error if the draft does not check, or cannot run on this machine.
  LocalDevices(const LocalRun& run, const Registry& registry, Chronicle& chronicle);

  const Scenario& scenario() const { return scenario_; }
  const std::string& scenario_name() const { return scenario_name_; }
  std::size_t nodes_left_out() const { return left_out_; }
  std::string core_address() const { return cluster_.address(kCoreName); }

  void inflict(Timestamp now, FaultKind fault, const Names& names);
  // Notes as killed, and describes, each program that has ended by itself.
  Names reap(Timestamp now);
  // Each line once, with its sink's name if the process has several.
  Names take_printed();
  // The core first, then the scenario's nodes, with the state that is known here: kStarting if there is no fault.
  std::vector<DeviceView> views() const;

 private:
  struct Condition {
    bool killed = false;
    bool frozen = false;
    bool cut = false;
  };
  using Line = std::tuple<std::string, std::uint32_t, std::optional<std::uint64_t>, std::string>;

  void note(Timestamp now, FaultKind fault, const std::string& name);

  Chronicle& chronicle_;
  std::string scenario_name_;
  std::size_t left_out_ = 0;
  Scenario scenario_;
  ScratchFolder folder_;
  Cluster cluster_;
  std::map<std::string, Condition> conditions_;
  std::set<Line> shown_;
  std::deque<std::set<Line>::iterator> shown_in_order_;
};

}  // namespace bennu::designer

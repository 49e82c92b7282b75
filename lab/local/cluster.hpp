#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lab/local/child.hpp"
#include "lab/local/files.hpp"
#include "lab/scenario/scenario.hpp"
#include "wire/world.hpp"

namespace bennu {

// A core and layers as programs on this machine, on free loopback ports. Each is named as in a scenario's faults. None
// outlives this object or the thread that started it.
class Cluster {
 public:
  // `program` is `bennu`. Nothing is started yet.
  Cluster(std::string program, const ScratchFolder& folder, const std::vector<ScenarioNode>& nodes);
  ~Cluster();

  // It stays the same across restarts.
  std::string address(std::string_view name) const;
  std::string log_path(std::string_view name) const;
  // Null unless it has been started and not killed.
  Child* child(std::string_view name);

  void start(const Names& names);
  void start_all();
  // To all the names at the same moment. Throws a UsageError for a fault of the network.
  void apply(FaultKind fault, const Names& names);
  // Cuts a layer off from everything, or heals that. It lasts through a restart.
  void set_cut(std::string_view name, bool cut);

  // What the layers have printed since the last call.
  std::vector<PrintedLine> take_printed();
  // For a run without an end: leaves so many bytes of each layer's lines to be taken, and frees the disk space of the
  // rest. True if any were skipped.
  bool discard_printed_but(std::uint64_t bytes);
  // Throws an Error, with the end of its log, if a program has ended without being killed.
  void check();

 private:
  struct Device;

  Device& device(std::string_view name) const;
  void start(Device& device);
  void signal(const Names& names, int number);
  void kill(const Names& names);

  std::string program_;
  std::map<std::string, std::unique_ptr<Device>, std::less<>> devices_;
  std::vector<LineFollower> outputs_;  // One for each start, as a kill may leave half a line.
};

// Throws a UsageError unless a Cluster can apply it.
void require_local(FaultKind fault);

}  // namespace bennu

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "lab/local/cluster.hpp"

// Bennu as a user operates it: real programs, driven through the command line.
namespace bennu::test {

// Only a broken run waits this long, even on a loaded machine under a sanitizer.
constexpr Duration kPatience = 60s;

// It is built beside the tests.
std::string bennu_program();

// Throws an Error that names `what` once patience is exhausted.
void eventually(const std::string& what, const std::function<bool()>& holds, Duration every = 20ms);

struct Ended {
  int status = 0;
  std::string out;
  std::string err;
};

// One call of `bennu`, in the folder.
class Invocation {
 public:
  Invocation(const ScratchFolder& folder, const Names& arguments);

  Child& child() { return child_; }
  std::string out() const;
  // The whole lines of `out`.
  Names lines() const { return LineFollower(launch_.output).take(); }
  std::string err() const;
  Ended finish();

 private:
  Launch launch_;
  Child child_;
};

// From `status --json`.
struct SeenInstance {
  std::string node;
  Names backups;
  std::string state;
  std::uint64_t rows_in = 0;
  std::uint64_t rows_out = 0;
  std::uint64_t restores = 0;
};

struct SeenNode {
  std::string state;
  std::uint64_t dropped_frames = 0;
};

struct Seen {
  std::map<std::string, SeenNode> nodes;
  std::string state;                              // Of the first process.
  std::map<std::string, SeenInstance> instances;  // Its, by operator.
};

class Site {
 public:
  // Nothing is started yet.
  explicit Site(const std::vector<ScenarioNode>& nodes);

  ScratchFolder& folder() { return folder_; }
  Cluster& cluster() { return cluster_; }

  // In place of the cluster's one core, for a test that starts several itself.
  void use_cores(std::string addresses) { cores_ = std::move(addresses); }
  // For a call that names no other.
  void use_keys(std::string file) { keys_ = std::move(file); }

  // These add --core and --keys.
  Invocation begin(Names arguments);
  Ended call(Names arguments) { return begin(std::move(arguments)).finish(); }
  // Throws an Error unless it succeeds.
  std::string must(const Names& arguments);

  // Empty if the core does not answer.
  Seen status();
  // Also throws if a program ends unasked.
  void await(const std::string& what, const std::function<bool()>& holds);
  // Starts the layers, and the core if it is not running, and waits until they have joined.
  void join(const Names& names);
  // Ends every program with SIGTERM, and throws an Error unless each leaves in good order.
  void shut_down();

 private:
  Names names_;
  ScratchFolder folder_;
  Cluster cluster_;
  std::string cores_;
  std::string keys_;
};

}  // namespace bennu::test

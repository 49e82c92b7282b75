#pragma once

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "designer/live/session/picture.hpp"
#include "lab/scenario/draft.hpp"

namespace bennu::designer {

struct LocalRun {
  Draft draft;                  // It takes the scenario's parameters only if it plays the scenario.
  bool plays_scenario = false;  // With its faults and duration. Otherwise only its nodes count.
  std::string program;          // `bennu`.
  Names plugins;
  bool allow_programs = false;
};

struct RemoteCore {
  Names addresses;
  std::string key_file;  // Empty for a site without keys.
};

// The designer's talk with one core, on a thread of its own. No call waits for that thread, but for the destructor,
// which ends the programs of a local run.
class Session {
 public:
  // Starts a core and layers on this machine, and deploys the draft there. They end when the process does.
  Session(const Registry& registry, LocalRun run);
  Session(const Registry& registry, RemoteCore core);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  bool is_local() const { return is_local_; }
  News take_news();

  // What is compared with the deployment. On a remote core, the process of its name is watched.
  void set_drawing(Draft draft);
  // The arrows whose rows are wanted.
  void tap(std::vector<Arrow> arrows);
  // The group whose instances' latest rows are wanted; empty for none.
  void survey(std::string op);
  void fetch(std::string process);

  // Stops a process of the same name first.
  void deploy(Draft draft);
  // Without `at_once`, its rows drain first.
  void stop(bool at_once);
  void move(std::string op, std::string device);
  // For a local run. kRestart and kWipe leave a cut as it is.
  void inflict(FaultKind fault, std::string device);

  // Ends it soon, so that the destructor need not wait.
  void close();
  bool has_closed() const;

 private:
  class Runner;
  struct Mailbox;

  void start(const Registry& registry, RemoteCore core, std::optional<LocalRun> run);
  void post(std::function<void(Runner&)> request);

  bool is_local_;
  std::unique_ptr<Mailbox> mailbox_;
  std::thread thread_;
};

}  // namespace bennu::designer

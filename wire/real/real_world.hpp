#pragma once

#include <memory>
#include <string>

#include "wire/world.hpp"

namespace bennu {

struct KeyRing;
class Loop;
class RealNetwork;

enum class PrintStyle : std::uint8_t {
  kPlain,
  kLabelled,  // {"operator": "display", "instance": 0, "row": 7, "text": "…"}, a line each; a header's row is null.
};

enum class LogFormat : std::uint8_t {
  kText,
  kJson,  // {"timestamp": "…", "level": "info", "message": "…"}, a line each.
};

struct RealWorldOptions {
  std::string state;      // A folder, made if it is missing. Empty: all is kept in memory.
  std::string listen;     // HOST:PORT, where port 0 picks a free one. Empty: it only dials out.
  std::string advertise;  // HOST:PORT for others to dial, if that is not `listen`.
  unsigned workers = 0;   // 0: one for each core of the device, and at least two.
  PrintStyle print_style = PrintStyle::kPlain;
  Severity log_from = Severity::kInfo;  // Less severe lines are not logged.
  LogFormat log_format = LogFormat::kText;
  std::shared_ptr<const KeyRing> keys;  // None: frames travel in the clear, and anybody is believed.
};

// The clock, threads, disk, network and console of this device. The thread that calls `run` is the node's thread.
//
//   RealWorld real({.state = "state", .listen = "127.0.0.1:0"});
//   Node node(real.world());
//   const HaltGuard guard(real);
//   real.on_interrupt([&] { real.stop(); });
//   real.run();
class RealWorld {
 public:
  // Throws a UsageError for a malformed address, and an Error if the port or the state folder is in use or unfit.
  explicit RealWorld(const RealWorldOptions& options);
  RealWorld(const RealWorld&) = delete;
  RealWorld& operator=(const RealWorld&) = delete;
  ~RealWorld();

  World& world();
  // The same clock and network, with what only the real ones can do.
  Loop& loop();
  RealNetwork& network();

  // From now on, each SIGINT and SIGTERM runs `task` on the node's thread instead of ending the program.
  // A further call replaces the task.
  void on_interrupt(Task task);

  // Runs callbacks until `stop`, and may then be called again. An exception from a callback leaves through here.
  void run();
  // Makes `run` return after the current callback or, if it is not running, the next `run` at once. For any thread.
  void stop();

  // Waits for work in progress and for the disk, gives frames a moment to leave, joins every thread, and drops all
  // callbacks that are still due. Later calls into the world have no effect. Not for use inside `run`.
  void halt();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// Declared after the objects that use a world, it halts the world before they are destroyed, even by an exception.
class HaltGuard {
 public:
  explicit HaltGuard(RealWorld& real) : real_(real) {}
  HaltGuard(const HaltGuard&) = delete;
  HaltGuard& operator=(const HaltGuard&) = delete;
  ~HaltGuard() { real_.halt(); }

 private:
  RealWorld& real_;
};

}  // namespace bennu

#pragma once

#include <optional>
#include <string>

#include "cli/running.hpp"
#include "cli/terminal.hpp"
#include "coreservices/client.hpp"

namespace bennu::cli {

constexpr Option kProcessName{.name = "NAME", .help = "The process.", .required = true};
constexpr Option kOperatorName{
    .name = "NAME.OPERATOR", .help = "The process, and one of its operators.", .required = true};
constexpr Option kTimeout{.name = "--timeout", .value = "DURATION", .help = "Gives up waiting after so long."};

struct OperatorName {
  std::string process;
  std::string op;
};
OperatorName operator_name(const Arguments& arguments);

// One subcommand's talk with the core. It takes --core, --keys and --timeout.
class CoreCall {
 public:
  // `keys` are in place of --keys.
  explicit CoreCall(const Arguments& arguments, std::shared_ptr<const KeyRing> keys = nullptr);

  World& world() { return real_.world(); }
  const Names& addresses() const { return addresses_; }

  // Runs until `end` or Ctrl-C. Throws if the outcome is not kDone, the time is up, or the core never answers.
  Exit run(const Client& client);
  // The core has answered, so from now on its silence is waited out.
  void note_answer(std::string waiting_for = "");
  void end(Outcome outcome);
  // Takes each outcome of a command: it shows those that are pending, and ends with the last.
  std::function<void(Outcome)> follower();
  // For a call that has no end of its own to wait for.
  void accept_timeout() { accepts_timeout_ = true; }

 private:
  void watch(const Client& client);

  Names addresses_;
  std::optional<Duration> timeout_;
  RealWorld real_;
  Instant started_at_;
  bool accepts_timeout_ = false;
  bool answered_ = false;
  bool told_of_silence_ = false;
  std::string waiting_for_;
  std::optional<Outcome> outcome_;
  Progress progress_;
};

// Gives the core a command, waits for its end, and tells the user `success`.
Exit carry_out(const Arguments& arguments, Command command, const std::string& success);

}  // namespace bennu::cli

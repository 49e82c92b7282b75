#include "cli/core_call.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "wire/keys/key_files.hpp"
#include "wire/real/zmq_network.hpp"

namespace bennu::cli {
namespace {

// Long enough for a core that was started at the same moment.
constexpr Duration kLongestSilence = 10s;

std::optional<Duration> timeout_in(const Arguments& arguments) {
  if (!arguments.has(kTimeout.name)) return std::nullopt;
  return arguments.parsed(kTimeout.name, parse_duration);
}

std::shared_ptr<const KeyRing> keys_in(const Arguments& arguments) {
  return arguments.has(kKeys.name) ? read_key_file(arguments.text(kKeys.name)) : nullptr;
}

}  // namespace

OperatorName operator_name(const Arguments& arguments) {
  const std::string both = arguments.text(kOperatorName.name);
  const std::size_t dot = both.find('.');
  if (dot == std::string::npos || dot == 0 || dot + 1 == both.size()) {
    throw UsageError(in_quotes(both) + " is not NAME.OPERATOR", "Name the process and the operator, as in health.qrs.");
  }
  return {.process = both.substr(0, dot), .op = both.substr(dot + 1)};
}

CoreCall::CoreCall(const Arguments& arguments, std::shared_ptr<const KeyRing> keys)
    : addresses_(core_addresses(arguments)),
      timeout_(timeout_in(arguments)),
      real_({.workers = 1, .log_from = Severity::kWarning, .keys = keys ? std::move(keys) : keys_in(arguments)}),
      started_at_(world().clock.now()) {
  real_.network().on_turned_away([this](const std::string& why) { end(Outcome::failed(why)); });
}

Exit CoreCall::run(const Client& client) {
  const HaltGuard guard(real_);
  on_first_interrupt(real_, [this] { real_.stop(); });
  keep_doing(world().clock, [this, &client] { watch(client); });
  real_.run();
  progress_.clear();
  if (!outcome_) return Exit::kInterrupted;
  if (outcome_->verdict == Verdict::kRefused) throw UsageError(outcome_->detail);
  if (outcome_->verdict != Verdict::kDone) throw Error(outcome_->detail);
  if (!outcome_->detail.empty()) tell(outcome_->detail);
  return Exit::kDone;
}

void CoreCall::note_answer(std::string waiting_for) {
  answered_ = true;
  waiting_for_ = std::move(waiting_for);
}

void CoreCall::end(Outcome outcome) {
  if (!outcome_) outcome_ = std::move(outcome);
  real_.stop();
}

std::function<void(Outcome)> CoreCall::follower() {
  return [this](Outcome outcome) {
    if (outcome.verdict == Verdict::kPending) {
      note_answer(std::move(outcome.detail));
    } else {
      end(std::move(outcome));
    }
  };
}

void CoreCall::watch(const Client& client) {
  const Duration waited = world().clock.now() - started_at_;
  const bool is_silent = (answered_ ? client.silence() : waited) >= kLongestSilence;
  const bool time_is_up = timeout_ ? waited >= *timeout_ : is_silent && !answered_;
  const std::string no_answer = fmt::format("the core at {} does not answer", fmt::join(addresses_, ", "));
  if (time_is_up && !answered_) {
    end(Outcome::failed(no_answer + ". Start it with `bennu core`, or give its address with --core."));
  } else if (time_is_up && accepts_timeout_) {
    end(Outcome::done());
  } else if (time_is_up) {
    end(Outcome::failed(fmt::format("gave up after {}{}{}", format_duration(*timeout_),
                                    waiting_for_.empty() ? "" : ": ", waiting_for_)));
  } else if (is_silent && !told_of_silence_) {
    progress_.clear();
    tell_warning(no_answer + ". Still waiting.");
  } else if (!answered_ || !waiting_for_.empty()) {
    progress_.show(answered_ ? waiting_for_ : "calling the core");
  } else {
    progress_.clear();
  }
  told_of_silence_ = is_silent;
}

Exit carry_out(const Arguments& arguments, Command command, const std::string& success) {
  CoreCall call(arguments);
  Client client(call.world(), call.addresses());
  client.command(std::move(command), call.follower());
  const Exit exit = call.run(client);
  tell(exit == Exit::kDone ? success : "no longer waiting; what the core has begun goes on");
  return exit;
}

}  // namespace bennu::cli

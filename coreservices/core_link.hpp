#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "coreservices/messages.hpp"
#include "wire/alarm.hpp"

namespace bennu {

// A node's line to the core: it repeats questions until they are answered, and tries the next address when one is
// silent.
class CoreLink {
 public:
  // The question is withdrawn when the last copy of this goes.
  using Call = std::shared_ptr<void>;

  CoreLink(World& world, Names addresses);

  // `Result` is the kind of Answer that the question gets.
  template <class Result>
  [[nodiscard]] Call ask(Question question, std::function<void(Result)> answered) {
    return start(std::move(question), [answered = std::move(answered)](const Answer& answer) {
      if (const auto* result = std::get_if<Result>(&answer)) answered(*result);
    });
  }
  void send(const ToCore& message, Traffic traffic);

  // Its owner passes on all that comes from the core.
  void on_message(const FromCore& message);
  // How long it has waited for any word.
  Duration silence() const;
  const std::string& address() const { return addresses_[current_]; }

 private:
  struct Pending {
    Request request;
    std::function<void(const Answer&)> answered;
    Retry retry;
  };

  Call start(Question question, std::function<void(const Answer&)> answered);
  void repeat();

  World& world_;
  Names addresses_;
  std::size_t current_ = 0;
  Instant waiting_since_ = kNever;
  Instant tried_since_ = kNever;  // The current address.
  std::map<Token, std::weak_ptr<Pending>> pending_;
  Alarm alarm_;
};

inline Token new_token(Random& random) { return Token{random.next() | 1U}; }

}  // namespace bennu

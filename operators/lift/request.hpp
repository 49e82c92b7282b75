#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "operators/lift/interfaces.hpp"

// The Coordinator API for people: a request is a signal to the coordinator, and the reply a row on its port `replies`.
namespace bennu::lift {

constexpr std::string_view kRepliesPort = "replies";
constexpr std::string_view kReplyColumn = "reply";  // An encoded Reply.

// The signal's values. A request is repeated, under the same token, until its reply is seen and is not pending.
constexpr std::string_view kTokenKey = "token";
constexpr std::string_view kActionKey = "action";
constexpr std::string_view kSensorKey = "sensor";
constexpr std::string_view kSettingPrefix = "set.";

constexpr auto kActions = std::to_array<std::string_view>({"list", "status", "cache", "configurations", "configure"});

struct Reply {
  std::string token;
  bool pending = false;
  std::string error;
  std::vector<Event> events;

  void serialize(auto& archive, unsigned /*version*/) { archive(token, pending, error, events); }
};

}  // namespace bennu::lift

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "coreservices/commands.hpp"
#include "wire/framing.hpp"
#include "wire/keys/keys.hpp"

// What is said about a site's keys, nodes and history. A variant's order is part of the protocol.
namespace bennu {

// After those of wire/framing.hpp.
constexpr Family kSiteFamily{3};

// The inviter draws the secret, so a repeat makes no second invitation.
struct Invite {
  Key digest{};  // Of the token's secret.
  KeyRole role = KeyRole::kDevice;
  std::string name;
  Duration valid_for{};

  void serialize(auto& archive, unsigned /*version*/) { archive(digest, role, name, valid_for); }
};

// For the key that it is sent with.
struct Enrol {
  Key secret{};
  NodeId node = NodeId::kNone;

  void serialize(auto& archive, unsigned /*version*/) { archive(secret, node); }
};

struct Revoke {
  std::string name;

  void serialize(auto& archive, unsigned /*version*/) { archive & name; }
};

struct ListKeys {
  void serialize(auto& /*archive*/, unsigned /*version*/) {}
};

struct RemoveNode {
  std::string name;

  void serialize(auto& archive, unsigned /*version*/) { archive & name; }
};

struct GetEvents {
  std::uint64_t after = 0;

  void serialize(auto& archive, unsigned /*version*/) { archive & after; }
};

// These hold a message of query_messages.hpp, and are answered by a QueryReply.
struct ReadQueries {
  Bytes question;

  void serialize(auto& archive, unsigned /*version*/) { archive & question; }
};

struct ChangeQueries {
  Bytes question;

  void serialize(auto& archive, unsigned /*version*/) { archive & question; }
};

using SiteQuestion = std::variant<Invite, Enrol, Revoke, ListKeys, RemoveNode, GetEvents, ReadQueries, ChangeQueries>;

struct SiteRequest {
  Token id = Token::kNone;
  SiteQuestion question;

  void serialize(auto& archive, unsigned /*version*/) { archive(id, question); }
};

struct Member {
  Certificate certificate;
  bool revoked = false;

  void serialize(auto& archive, unsigned /*version*/) { archive(certificate, revoked); }
};

struct SiteEvent {
  std::uint64_t number = 0;  // From 1.
  Timestamp time;
  std::string kind;     // As docs/operating.md lists them.
  std::string subject;  // A node, a process, NAME.OPERATOR or a key's name.
  std::string detail;

  void serialize(auto& archive, unsigned /*version*/) { archive(number, time, kind, subject, detail); }
};

struct SiteAnswer {
  Outcome outcome;
  std::vector<Member> members;  // For Enrol, the new one.
  std::vector<SiteEvent> events;
  Bytes about_queries;  // Only a QueryReply carries it.

  void serialize(auto& archive, unsigned /*version*/) { archive(outcome, members, events); }
};

struct SiteReply {
  Token id = Token::kNone;
  SiteAnswer answer;

  void serialize(auto& archive, unsigned /*version*/) { archive(id, answer); }
};

struct QueryReply {
  SiteReply reply;

  void serialize(auto& archive, unsigned /*version*/) { archive(reply, reply.answer.about_queries); }
};

// From the core to a layer: all there are. The list only grows.
struct Revocations {
  std::vector<Key> keys;

  void serialize(auto& archive, unsigned /*version*/) { archive & keys; }
};

struct RevocationsStored {
  std::uint64_t count = 0;

  void serialize(auto& archive, unsigned /*version*/) { archive & count; }
};

using SiteMessage = std::variant<SiteRequest, SiteReply, Revocations, RevocationsStored, QueryReply>;

inline Bytes site_frame(const SiteMessage& message) { return make_frame(kSiteFamily, message); }

}  // namespace bennu

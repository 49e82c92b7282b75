#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "coreservices/commands.hpp"
#include "coreservices/status.hpp"
#include "wire/framing.hpp"

// What goes to and comes from the core. A variant's order is part of the protocol, so new kinds go at the end.
namespace bennu {

// A layer reports this often, or more seldom if all that it holds has a long `failure_timeout`.
constexpr Duration kReportEvery = 500ms;
// After so many missed reports the core gives a node no new work. Takeovers follow the process's own `failure_timeout`.
constexpr int kMissedReports = 4;
constexpr Duration kNodeTimeout = kMissedReports * kReportEvery;

inline Duration report_interval(Duration failure_timeout) {
  return std::clamp<Duration>(failure_timeout / kMissedReports, kReportEvery, std::chrono::days(1));
}

// Offered among the operator types by a layer that can read what a live update or a snapshot sends.
constexpr std::string_view kLiveUpdatesFeature = "(live updates)";

struct Introduction {
  NodeInfo node;
  Names types;  // The operator types that it offers.
  bool allows_programs = false;

  void serialize(auto& archive, unsigned /*version*/) { archive(node, types, allows_programs); }
};

struct InstanceReport {
  InstanceId id;
  Term term;  // Of the record under which it is hosted.
  Vitals vitals;
  Token reset = Token::kNone;           // The latest that it has carried out.
  std::uint64_t signalled = 0;          // The latest signal that it has committed.
  std::vector<InstanceId> unreachable;  // Neighbours that have not answered for long.
  std::uint64_t calm_in_wave = 0;       // It has nothing to do, and its receivers have made all its output durable.
  std::uint32_t generation = 0;  // It has committed to that plan, and its receivers have all of its leaving outputs.

  unsigned oldest_version() const { return generation == 0 ? 0 : 1; }
  void serialize(auto& archive, unsigned version) {
    archive(id, term, vitals, reset, signalled, unreachable, calm_in_wave);
    if (version >= 1) archive(generation);
  }
};

// A layer's heartbeat, subscription and acknowledgement in one.
struct Report {
  std::uint64_t boot = 0;    // Rises with each start of the layer,
  std::uint64_t serial = 0;  // and this with each report.
  Token session = Token::kNone;
  std::uint64_t updated_through = 0;
  std::optional<Introduction> introduction;  // Until it has a session.
  std::vector<InstanceId> subscribe;         // Instances that it holds something of, and has not heard of yet.
  std::vector<InstanceReport> instances;
  double load = 0;
  std::uint64_t dropped_frames = 0;
  Duration failure_timeout{};  // The shortest of what it holds, which says when its next report is due.

  void serialize(auto& archive, unsigned /*version*/) {
    archive(boot, serial, session, updated_through, introduction, subscribe, instances, load, dropped_frames,
            failure_timeout);
  }
};

// Every change to a layer's subscription that it has not acknowledged.
struct Update {
  Token session = Token::kNone;  // None asks the layer to introduce itself.
  std::uint64_t serial = 0;
  std::string refusal;  // Why it may not join.
  std::vector<Deployment> deployments;
  std::vector<Record> records;
  std::vector<NodeInfo> nodes;
  Duration failure_timeout{};  // The shortest of all processes, for a layer that holds nothing.

  void serialize(auto& archive, unsigned /*version*/) {
    archive(session, serial, refusal, deployments, records, nodes, failure_timeout);
  }
};

// Compare and swap. The answer is the record as it is afterwards.
struct Swap {
  Record expected;
  Record wanted;

  void serialize(auto& archive, unsigned /*version*/) { archive(expected, wanted); }
};

struct FindCandidates {
  InstanceId instance;

  void serialize(auto& archive, unsigned /*version*/) { archive & instance; }
};

// The nodes that the core sees alive, best first.
struct Candidates {
  std::vector<NodeInfo> hosts;
  std::vector<NodeInfo> backups;

  void serialize(auto& archive, unsigned /*version*/) { archive(hosts, backups); }
};

struct GetStatus {
  void serialize(auto& /*archive*/, unsigned /*version*/) {}
};

struct Order {
  Token token = Token::kNone;  // The same in each repeat.
  Command command;

  void serialize(auto& archive, unsigned /*version*/) { archive(token, command); }
};

// The latest of that name, also if it has ended.
struct GetDeployment {
  std::string process;

  void serialize(auto& archive, unsigned /*version*/) { archive & process; }
};

// Oldest first, and none if there is no such process.
struct GetVersions {
  std::string process;

  void serialize(auto& archive, unsigned /*version*/) { archive & process; }
};

using Question = std::variant<Swap, FindCandidates, GetStatus, Order, GetDeployment, GetVersions>;
// In the order of the questions.
using Answer = std::variant<Record, Candidates, Status, Outcome, std::optional<Deployment>, std::vector<Version>>;

struct Request {
  Token id = Token::kNone;
  Question question;

  void serialize(auto& archive, unsigned /*version*/) { archive(id, question); }
};

struct Reply {
  Token id = Token::kNone;
  Answer answer;

  void serialize(auto& archive, unsigned /*version*/) { archive(id, answer); }
};

using ToCore = std::variant<Report, Request>;
using FromCore = std::variant<Update, Reply>;

Bytes frame_of(const ToCore& message);
Bytes frame_of(const FromCore& message);
// Each throws a DecodeError for a message of another family, or one that makes no sense.
ToCore read_to_core(const Unframed& message);
FromCore read_from_core(const Unframed& message);

}  // namespace bennu

BOOST_CLASS_VERSION(bennu::InstanceReport, 1)

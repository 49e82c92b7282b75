#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "coreservices/metadata.hpp"
#include "processes/difference.hpp"

// What a person asks of the core. Repeating a command is harmless, and is how its sender learns how far it has come.
namespace bennu {

// Done once the process runs.
struct Deploy {
  Plan plan;
  Duration patience = 10s;  // For each step of the activation, which then undoes itself.

  void serialize(auto& archive, unsigned /*version*/) { archive(plan, patience); }
};

// Ends the sources, and is done once every row has drained.
struct Stop {
  std::string process;
  bool force = false;  // At once, giving up the rows on their way.

  void serialize(auto& archive, unsigned /*version*/) { archive(process, force); }
};

// Done once the process has finished or been stopped; fails if it has failed.
struct Wait {
  std::string process;

  void serialize(auto& archive, unsigned /*version*/) { archive & process; }
};

// Done once the instance runs on the node.
struct Move {
  std::string process;
  std::string op;  // NAME, or NAME[INDEX] in a group.
  std::string node;

  void serialize(auto& archive, unsigned /*version*/) { archive(process, op, node); }
};

// Done once the node hosts nothing that can move, and is no backup that another node could be.
struct Drain {
  std::string node;
  bool undo = false;  // Lets it take work again, as a restart of its layer also does.

  void serialize(auto& archive, unsigned /*version*/) { archive(node, undo); }
};

// Done once the operator runs with empty state.
struct Reset {
  std::string process;
  std::string op;  // NAME for all its instances, or NAME[INDEX].

  void serialize(auto& archive, unsigned /*version*/) { archive(process, op); }
};

// Starts a run of a workflow. Done once the workflow has stored it, not once the run is over.
struct Start {
  std::string process;
  std::string workflow;
  NamedTexts values;

  void serialize(auto& archive, unsigned /*version*/) { archive(process, workflow, values); }
};

// Done once a process of this name runs. Unless one does already, it deploys the plan, or else the last of that name.
struct Activate {
  std::string process;
  std::optional<Plan> plan;

  void serialize(auto& archive, unsigned /*version*/) { archive(process, plan); }
};

// Makes the process of that name follow the plan: by a live update if it runs, and otherwise as Deploy does. Done once
// the operators that change have changed.
struct Revise {
  Plan plan;
  Pliancies types;
  Duration patience = 10s;  // For the new operators to start, after which the update undoes itself.

  void serialize(auto& archive, unsigned /*version*/) { archive(plan, types, patience); }
};

inline Revise revision_to(Plan plan, const Registry& registry) { return {std::move(plan), pliancies_in(registry)}; }

// As Deploy, but each instance waits until its sender hands it the state from a snapshot.
struct Restore {
  Deployment deployment;
  std::map<OperatorIndex, Names> members;  // The nodes of each `each` group, by index.
  std::vector<Version> versions;
  Duration patience = 10s;

  void serialize(auto& archive, unsigned /*version*/) { archive(deployment, members, versions, patience); }
};

using Command = std::variant<Deploy, Stop, Wait, Move, Drain, Reset, Start, Activate, Revise, Restore>;

enum class Verdict : std::uint8_t {
  kDone,
  kPending,
  kFailed,   // Exit status 1.
  kRefused,  // It names something that does not exist, or asks the impossible: exit status 2.
};

struct Outcome {
  Verdict verdict = Verdict::kDone;
  std::string detail;  // What it waits for, why it failed, or a remark on what was done.

  static Outcome done(std::string remark = "") { return {Verdict::kDone, std::move(remark)}; }
  static Outcome pending(std::string what) { return {Verdict::kPending, std::move(what)}; }
  static Outcome failed(std::string why) { return {Verdict::kFailed, std::move(why)}; }

  void serialize(auto& archive, unsigned /*version*/) { archive(verdict, detail); }
};

}  // namespace bennu

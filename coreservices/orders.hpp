#pragma once

#include <string>
#include <vector>

#include "coreservices/supervisor.hpp"

namespace bennu {

constexpr std::size_t kMaxProcesses = 10'000;
constexpr std::size_t kMaxWaitingSignals = 100;  // In one process.
constexpr std::size_t kMaxSignalValues = 100;
constexpr std::size_t kMaxSignalBytes = 16 * kKiB;

// Carries out people's commands. Each looks at how things are, and asks for what is still missing.
class Orders {
 public:
  Orders(const Clock& clock, Repository& repository, const Sessions& sessions, const Placer& placer,
         Supervisor& supervisor)
      : clock_(clock), repository_(repository), sessions_(sessions), placer_(placer), supervisor_(supervisor) {}

  Outcome carry_out(const Order& order);

 private:
  // Each throws a UsageError for a command that cannot be right.
  Outcome carry_out(const Deploy& deploy, Token token);
  Outcome carry_out(const Stop& stop, Token token);
  Outcome carry_out(const Wait& wait, Token token);
  Outcome carry_out(const Move& move, Token token);
  Outcome carry_out(const Drain& drain, Token token);
  Outcome carry_out(const Reset& reset, Token token);
  Outcome carry_out(const Start& start, Token token);
  Outcome carry_out(const Activate& activate, Token token);
  Outcome carry_out(const Revise& revise, Token token);
  Outcome carry_out(const Restore& restore, Token token);

  Outcome activate(StoredProcess fresh, Token token);
  const StoredProcess& process_named(const std::string& name) const;
  const StoredNode& node_named(const std::string& name) const;
  std::vector<Record> instances_named(const StoredProcess& process, const std::string& name) const;
  Outcome request_reset(const StoredProcess& process, Record record, Token token);

  const Clock& clock_;
  Repository& repository_;
  const Sessions& sessions_;
  const Placer& placer_;
  Supervisor& supervisor_;
};

}  // namespace bennu

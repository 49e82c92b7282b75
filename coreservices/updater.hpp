#pragma once

#include <string>

#include "coreservices/supervisor.hpp"

namespace bennu {

constexpr std::size_t kMaxVersions = 20;

// Empty if every node can take part in a live update or a restore, and otherwise why one cannot.
std::string node_without_updates(const Repository& repository);

// Admits a live update, which the supervisor then takes through its stages, and tells its sender how far it has come.
class Updater {
 public:
  Updater(const Clock& clock, Repository& repository, Supervisor& supervisor)
      : clock_(clock), repository_(repository), supervisor_(supervisor) {}

  // Nothing has changed unless the process remembers the request afterwards. Throws a UsageError as `difference` does.
  Outcome begin(StoredProcess process, const Revise& revise, Token request);
  Outcome progress_of(const std::string& name, Token request);

 private:
  Outcome await_ready(const Deployment& deployment, const Difference& change) const;
  Outcome await_retuned(const StoredProcess& process) const;

  const Clock& clock_;
  Repository& repository_;
  Supervisor& supervisor_;
};

}  // namespace bennu

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lab/local/cluster.hpp"
#include "operators/outside/access.hpp"

namespace bennu::test {

// A real etcd cluster on free loopback ports. Nothing is started yet.
class Etcd {
 public:
  // With `tls`, it serves that certificate, and wants one of that authority from its clients.
  explicit Etcd(std::size_t members, const outside::Tls& tls = {});

  std::string url(std::size_t member) const;
  // For --etcd.
  std::string urls() const;

  void start(std::size_t member);
  // Returns once they have a leader.
  void start_all();
  void kill(std::size_t member) { members_.at(member).reset(); }
  // Waits until there is one.
  std::size_t leader();
  // Of the JSON gateway. Throws an Error unless it succeeds.
  std::string call(std::size_t member, const std::string& path, const std::string& body) const;
  // Drops all history.
  void compact();

 private:
  outside::Tls tls_;
  ScratchFolder folder_;
  Cluster ports_;
  std::vector<std::optional<Child>> members_;
};

}  // namespace bennu::test

#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "coreservices/status.hpp"
#include "fleet/site_messages.hpp"

namespace bennu {

constexpr std::size_t kMaxEvents = 10'000;

// A site's history, kept in the core's store. It is made from the differences between one status and the next.
class Chronicle {
 public:
  explicit Chronicle(World& world);

  // Until the core has been up long enough to have heard from everyone, silence is no news.
  void observe(const Status& status, bool has_heard_all);
  void note(std::string kind, std::string subject, std::string detail = "");
  std::vector<SiteEvent> after(std::uint64_t number) const;

 private:
  struct Seen {
    std::string node;
    std::string trouble;  // The kind of its last event, unless that was `recovered`.
  };

  void observe(const NodeStatus& node, bool has_heard_all);
  void observe(const std::string& name, const InstanceStatus& instance, Seen& seen, bool has_heard_all);
  void add(std::string kind, std::string subject, std::string detail = "");
  void store();

  World& world_;
  std::deque<SiteEvent> events_;
  Transaction change_;
  std::map<std::string, bool> nodes_up_;
  std::map<std::string, std::pair<DeploymentId, ProcessState>> processes_;
  std::map<InstanceId, Seen> instances_;
  bool has_observed_ = false;
};

}  // namespace bennu

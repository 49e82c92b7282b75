#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <variant>
#include <vector>

#include "coreservices/messages.hpp"
#include "coreservices/repository.hpp"

namespace bennu {

// The core's side of each layer's connection: whether it is alive, what it reports, and which metadata it needs.
// None of this is stored. After a restart of the core, the layers say it all again.
class Sessions final : public RepositoryListener {
 public:
  Sessions(World& world, Repository& repository);

  void on_report(NodeId from, const Report& report);
  // For the layers that have news, or are owed an answer.
  std::vector<std::pair<NodeId, Update>> take_updates();
  // When an update is next to be repeated.
  Instant next_repeat() const { return repeat_at_; }
  // Whether anything that the supervisor goes by has changed since the last call.
  bool take_changes() { return std::exchange(changed_, false); }
  // Should it report again, it is asked to introduce itself.
  void forget(NodeId node) { sessions_.erase(node); }
  void set_failure_timeout(Duration shortest) { failure_timeout_ = shortest; }

  // It has reported lately.
  bool is_up(NodeId node) const;
  // It has reported within the last seconds. One that reports seldom counts as up long after it has died.
  bool was_just_heard(NodeId node) const;
  // It is up, or the core has only just started, and cannot tell yet.
  bool may_be_up(NodeId node) const;
  NodeStatus status_of(const NodeInfo& node) const;
  // The host's latest word on the instance in the record's term; null if there is none.
  const InstanceReport* report_on(const Record& record) const;
  Vitals vitals_of(const Record& record) const;

  void on_changed(const NodeInfo& node) override;
  void on_changed(const Deployment& deployment) override;
  void on_changed(const Record& record) override;

 private:
  using Topic = std::variant<NodeId, DeploymentId, InstanceId>;

  struct Session {
    Token token = Token::kNone;
    std::pair<std::uint64_t, std::uint64_t> latest_report;  // Its boot and serial.
    Instant heard_at;
    Duration reports_every = kReportEvery;
    double load = 0;
    std::uint64_t dropped_frames = 0;
    std::uint64_t serial = 0;
    std::map<Topic, std::uint64_t> unacknowledged;  // With the serial of the change.
  };

  void note(InstanceReport report);
  Session* admit(NodeId from, const Report& report);
  void subscribe(NodeId node, const Topic& topic);
  void subscribe_parties(const Record& record);
  void subscribe_to_instance(NodeId node, const InstanceId& instance);
  void mark(NodeId node, const Topic& topic);
  void publish(const Topic& topic);
  void close(const Topic& topic);
  void await(NodeId node, const Session& session);
  void repeat_updates();
  Update update_for(const Session& session) const;

  World& world_;
  Repository& repository_;
  Instant started_at_;
  std::map<NodeId, Session> sessions_;
  std::map<Topic, std::set<NodeId>> subscribers_;
  std::map<NodeId, std::set<Topic>> topics_;  // The same, the other way round.
  std::map<InstanceId, InstanceReport> reports_;
  std::set<NodeId> owed_;
  std::map<NodeId, Retry> awaited_;  // They report too seldom for a lost update to wait for that.
  Instant repeat_at_ = kNever;
  Duration failure_timeout_{};
  bool changed_ = true;
  std::map<NodeId, std::string> turned_away_;  // With the reason, if an introduction would not help.
};

}  // namespace bennu

#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "operators/lift/node.hpp"
#include "operators/lift/request.hpp"

namespace bennu::lift {

// For each node, some others.
using Links = std::map<Index, std::vector<Index>>;

// How far a coordinator is in learning who talks to whom.
enum class Survey : std::uint8_t { kRegistering = 0, kFlooding = 1, kAttaching = 2 };

// A person's request that must not be carried out twice.
struct OpenRequest {
  Reply reply;
  std::set<Uid> polled;

  void serialize(auto& archive, unsigned /*version*/) { archive(reply, polled); }
};

// The operator that the sensors report to. Its listeners get their events, each with its `sensorId`.
class Coordinator : public Node {
 public:
  explicit Coordinator(const Params& params, Names agreed = {});

  // With those of the parameter `sensors` that have not registered.
  Names get_sensor_list() const final;

  void on_signal(const NamedTexts& values, Context& context) final;
  void on_end(Context& context) final;

  void serialize(auto& archive, unsigned /*version*/) {
    archive(static_cast<Node&>(*this), survey_, unregistered_, registrations_, children_, requests_);
  }

 protected:
  // As for the listeners, and after them.
  virtual void on_event(Index /*sensor*/, const Event& /*event*/) {}
  // No sensor will say anything more.
  virtual void on_finished() {}
  // An override calls this too.
  void on_status(const Event& status) override;

 private:
  bool is_coordinator() const final { return true; }
  void start() final;
  void take(Index from, const Message& message) final;
  void pass_up(const Message& message) final;
  void continue_placing() final;
  bool awaits_registration(Index sensor) const final { return unregistered_.contains(sensor); }

  std::vector<Index> in_range_of(Position position, Index self) const;
  Links links() const;
  void tell_neighbours(Index sensor, const std::vector<Index>& neighbours);
  void attach_the_unreached();
  void adopt_children_of(Index gone);

  Reply carry_out(const Event& request, const Event& settings);
  std::vector<Event> cached_statuses(const Uid& sensor) const;

  Names expected_;
  double range_;
  std::optional<Position> position_;

  Survey survey_ = Survey::kRegistering;
  std::set<Index> unregistered_;
  std::map<Index, Registration> registrations_;  // For the topologies that need a survey.
  Links children_;                               // Of the sensors that a flood has reached.
  std::deque<OpenRequest> requests_;
};

// The declaration of a type that derives from Coordinator, with these further parameters.
OperatorSpec coordinator_spec(std::string_view type, std::string_view help, std::vector<ParamSpec> params = {});

}  // namespace bennu::lift

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "operators/api/registry.hpp"
#include "operators/lift/message.hpp"

namespace bennu::lift {

// A coordinator and its sensors without a layer, in virtual time. Each pair's messages keep their order.
class Site {
 public:
  struct Options {
    std::string sensor_type = "lift.monitor_sensor";
    std::string coordinator_type = "lift.monitor";
    Settings both;
    Settings coordinator;
    std::function<Settings(Index)> sensor = [](Index /*index*/) { return Settings(); };
    std::uint64_t seed = 1;
    Duration shortest_delay = 1ms;
    Duration longest_delay = 2ms;
    double restarts = 0;  // The chance that an operator is saved and loaded into a new one after a step.
  };

  Site(Options options, std::uint32_t sensors);

  // To which a test may add its own types.
  static Registry& registry();

  Index add_sensor();
  // These happen after the delay, once it runs.
  void feed(Index sensor, Batch rows, Duration delay = {});
  void end(Index sensor, Duration delay = {});
  void signal(NamedTexts values);
  // A sensor that is down takes no step, and what is sent to it waits.
  void set_down(Index sensor, bool down);
  void set_clock(Index sensor, Duration ahead) { places_.at(sensor).clock = ahead; }

  void run_for(Duration span);
  // Until nothing is on its way and no timer is set. Then the coordinator ends.
  void finish();

  // Of the coordinator.
  std::vector<Event> events(std::string_view port = kOutPort) const { return events_of(kCoordinator, port); }
  std::vector<Event> events_of(Index node, std::string_view port) const;
  std::uint64_t messages() const { return messages_; }
  // Those that have sent it a message.
  const std::set<Index>& senders_to(Index node) const { return places_.at(node).senders; }
  const std::set<std::string>& warnings() const { return warnings_; }

 private:
  class Step;
  using Action = std::function<void(Operator&, Step&)>;

  struct Place {
    std::function<std::unique_ptr<Operator>()> create;
    std::unique_ptr<Operator> op;
    Duration clock{};
    bool down = false;
    std::vector<Action> waiting;
    std::map<TimerId, std::uint64_t> timers;
    std::map<Index, Duration> last_arrivals;  // By receiver.
    std::map<std::string, std::vector<Event>, std::less<>> outputs;
    std::set<Index> senders;
  };

  void add(Index index, const std::string& type, Settings settings);
  void schedule(Duration at, Index node, Action action);
  void take_step(Index node, const Action& action);

  Options options_;
  Random random_;
  Duration now_{};
  std::map<Index, Place> places_;
  std::multimap<Duration, std::pair<Index, Action>> agenda_;
  std::uint64_t timer_settings_ = 0;
  std::uint64_t messages_ = 0;
  std::set<std::string> warnings_;
};

}  // namespace bennu::lift

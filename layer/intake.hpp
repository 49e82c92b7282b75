#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "layer/channels.hpp"
#include "layer/diversion.hpp"
#include "layer/input_watch.hpp"
#include "layer/replicator.hpp"

namespace bennu {

// Steps that go to a worker together.
struct Job {
  std::vector<Step> steps;
  std::uint64_t bytes = 0;
  ChangeNumber needs = 0;  // Nothing of these steps may leave the instance before this change is committed.
};

// What an instance can take just now, apart from notices.
struct Appetite {
  bool room = false;      // For more output.
  bool rows = false;      // Its operator has room for them.
  bool released = false;  // All its output so far is, and it has not ended.
};

// Decides an instance's next steps: those of its journal first, and then whatever is ready, which it journals.
class Intake {
 public:
  // It replaces the wiring at an Updated step.
  Intake(Services& services, Wiring& wiring, Channels& channels, Replicator& replicator, Copy& copy, Alarm& alarm);

  bool replaying() const { return !journal_.empty(); }
  std::uint64_t steps() const { return steps_; }
  std::uint64_t journalled_bytes() const { return journalled_bytes_; }
  // A checkpoint that includes so many steps lets a live update go on.
  std::uint64_t steps_to_checkpoint() const { return steps_to_checkpoint_; }
  // Why the replay can never go on; empty if it can.
  const std::string& dead_end() const { return dead_end_; }

  void on_data(NodeId from, Data data);
  // Something about the input has changed. Only such inputs are looked at, so that a step's cost is the same with many.
  void stir(ChannelKey input);

  // Sets the alarm for the next timer or notice.
  Job take(Appetite appetite);
  // A receiver is lost, and no new row may be put out until the older ones have taken its bypass.
  bool is_switching();
  // What the state of its inputs means for its receivers.
  Condition condition_of_inputs() const;
  // For steps that a worker has come up with.
  Job adopt(std::vector<Step> steps);
  // Starts the clock on the timers that the operator has set since the last call.
  void follow(const std::map<TimerId, TimerSetting>& timers);

 private:
  struct Deadline {
    std::uint64_t setting = 0;
    Instant at;
  };

  struct Input {
    Input(Intake& intake, ChannelKey key, Inlet& inlet);

    Alarm alarm;
    InputWatch watch;
    std::uint32_t generation = 0;  // Of its last packet.
    Position named_through;  // The journal names the packets up to here by number, though now it holds them whole.
  };

  void replay(Job& job);
  bool replay_packet(ChannelKey input, Job& job);
  void take_notices(Job& job);
  void take_update(const Deployment& deployment, Job& job);
  bool have_all_inputs_passed(const Plan& next) const;
  bool must_wait(ChannelKey input) const;
  void follow(const Updated& updated);
  void note_end(ChannelKey input);
  void take_diversions(Job& job, bool released);
  void take_timers(Job& job);
  void take_inputs(Job& job);
  void take_changed_inputs(Job& job);
  void watch_new_channels();
  void open(ChannelKey input);
  void note_condition(ChannelKey input);
  InputWatch& watch_of(ChannelKey input) { return inputs_.at(input).watch; }
  // Says whether it has taken all that the input has.
  bool take_input(ChannelKey key, Job& job);
  void add(Step step, Job& job);
  void journal(Job& job);
  std::vector<JournalEntry> entries_for(const Job& job) const;

  Services& services_;
  Wiring& wiring_;
  Channels& channels_;
  Replicator& replicator_;
  Alarm& alarm_;
  std::deque<JournalEntry> journal_;
  std::uint64_t steps_;
  std::uint64_t journalled_bytes_ = 0;
  ChangeNumber last_entry_ = 0;
  bool stopped_;
  std::uint64_t signalled_;
  bool settled_;
  std::uint32_t generation_;
  bool inheriting_;
  std::uint64_t steps_to_checkpoint_ = 0;
  std::map<ChannelKey, Input> inputs_;
  std::set<ChannelKey> stirred_;
  std::set<ChannelKey> ready_;  // They may have something to take.
  std::set<ChannelKey> held_up_;
  std::map<ChannelKey, std::pair<NodeId, Data>> knocks_;  // The latest message on each channel that is not open yet.
  std::map<ChannelKey, Diversion> diversions_;
  ChannelKey served_last_;
  std::map<TimerId, Deadline> deadlines_;
  std::map<ChannelKey, Position> taken_whole_;  // Durable as soon as the job's entries are.
  std::string dead_end_;
  Lifetime lifetime_;
};

}  // namespace bennu

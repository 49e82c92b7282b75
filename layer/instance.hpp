#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "layer/chain.hpp"
#include "layer/checkpointer.hpp"
#include "layer/executor.hpp"
#include "layer/intake.hpp"
#include "layer/offload.hpp"
#include "layer/poller.hpp"

namespace bennu {

// One running instance, from its restore on. A step goes: intake and journal, worker, held until its commit, released.
// A sink's step waits for its commit before it goes to the worker.
class Instance {
 public:
  // The executor has been restored from the copy. The owner's alarm rings when it has failed or come to rest.
  Instance(Services& services, Wiring wiring, Term term, Replicator& replicator, std::shared_ptr<Executor> executor,
           Copy copy, Alarm& owner);

  void wake() { alarm_.soon(); }
  void on_data(NodeId from, Data data);
  void on_want(NodeId from, const Want& want);
  void locate(const Record& neighbour);

  // A paused instance takes no new step, and checkpoints those that it has taken.
  void set_paused(bool paused);
  bool at_rest() const { return at_rest_; }

  const std::optional<Failure>& failure() const { return failure_; }
  void describe(InstanceReport& report) const;
  InstanceGauges gauges() const;
  // The number of the next row that `bennu tail` would see.
  std::uint64_t next_shown_row() const { return next_shown_row_; }

 private:
  // How much time it may lose in chains, by the latest count, before it is lent no more.
  static constexpr Duration kChainCredit = 100ms;

  struct Held {
    ChangeNumber needs = 0;
    std::uint64_t steps = 0;
    std::uint64_t signalled = 0;
    std::uint32_t generation = 0;
    std::size_t readings = 0;
    Instant since;
    Effects effects;
  };

  void advance();
  void release();
  void pass_on(Effects& effects);
  bool commits_before_its_receivers() const;
  void show(const Emission& emission);
  bool has_room();
  void take_steps();
  void start_work();
  bool start_snapshot();
  bool start_reset();
  bool start_steps();
  bool awaits_local_update() const;
  bool wants_poll();
  void start_poll();
  void put_back(Job job, std::size_t steps_taken, const std::optional<std::string>& setback);
  void tell_condition();
  template <class Work, class Done>
  void work(Work job, Done done, const std::shared_ptr<Chain>& chain = nullptr);
  void hold(Effects effects, ChangeNumber needs, std::size_t readings = 0);
  std::optional<Token> requested_reset() const;
  void note_state();
  void note_generation();
  // The core's latest wave if the instance has nothing to do, and otherwise 0.
  std::uint64_t idle_in_wave() const;
  void note_calm();

  Instance* chainable_follower();
  bool follows_latest_plan() const;
  bool may_be_lent() const;
  std::shared_ptr<Chain> borrow_followers();
  void give_back(Chain& chain);
  void wake_borrower();

  Services& services_;
  Wiring wiring_;
  Term term_;
  Replicator& replicator_;
  std::shared_ptr<Executor> executor_;
  Alarm& owner_;
  Alarm alarm_;
  Channels channels_;
  Intake intake_;
  Checkpointer checkpointer_;
  Poller poller_;

  std::deque<Job> queue_;
  std::deque<Held> held_;
  std::uint64_t held_bytes_ = 0;
  std::uint64_t emitted_bytes_ = 0;
  std::uint64_t released_steps_;
  // A checkpoint replaces whole groups of journal entries. A replay or a setback may stop inside one, before this step.
  std::uint64_t next_whole_step_ = 0;
  std::uint64_t released_readings_ = 0;
  std::uint64_t released_signal_;
  std::uint32_t released_generation_;
  std::uint32_t reported_generation_ = 0;
  std::uint64_t snapshot_steps_ = 0;
  std::uint64_t next_shown_row_;
  std::uint64_t acted_steps_;
  Instant work_began_;
  bool polled_last_ = false;
  std::optional<std::string> setback_;
  Instant retry_at_{};
  bool working_ = false;
  bool paused_ = false;
  bool at_rest_ = false;

  Duration time_saved_in_chains_ = kChainCredit;
  Instant awaits_followers_until_ = kNever;
  std::optional<InstanceId> awaited_by_;

  // As of the last job, since the executor may be on a worker.
  Vitals vitals_;
  Token reset_;
  std::uint64_t calm_in_wave_ = 0;
  bool all_ended_ = false;
  bool ended_ = false;
  bool awaits_commit_ = false;

  std::set<std::string> warned_;
  std::optional<Failure> failure_;
  Lifetime lifetime_;
};

}  // namespace bennu

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "layer/event_time.hpp"
#include "layer/inheritance.hpp"
#include "layer/step_context.hpp"
#include "operators/api/input_monitor.hpp"

namespace bennu {

// How much one job on a worker takes on: enough to hide the hand-off, little enough to stay in the processor's cache.
constexpr std::uint64_t kJobBytes = 2 * kMiB;
constexpr std::size_t kJobSteps = 256;

using AfterStep = std::function<void(Effects&)>;
using OperatorFactory = std::function<std::unique_ptr<Operator>(const Wiring&)>;

// The deterministic part of an instance: it applies steps to the operator. It runs on workers, one job at a time, and
// the node's thread looks at it only between jobs. The operator's exceptions pass through.
class Executor {
 public:
  Executor(Wiring wiring, std::uint32_t incarnation, OperatorFactory create, Console& console);

  // The first checkpoint of an instance without state.
  Snapshot begin(const Deployment& deployment, Token reset, std::uint64_t seed);
  // The state of an operator that starts over.
  SavedState blank(Beginning why) const;
  void restore(Wiring wiring, Progress progress, SavedState state, std::uint64_t acted_steps);

  // Stops early at a setback.
  Effects run(const std::vector<Step>& steps, const AfterStep& after_step);
  // For a transform in another instance's job.
  void run_one(const Step& step, Effects& effects);
  // Takes a source's readings as long as it has any and a job has room, or one of an agent's. Of all the readings that
  // this has returned, `committed` are.
  Effects poll(Instant now, std::uint64_t committed, const std::shared_ptr<Surroundings>& surroundings,
               const AfterStep& after_step);
  Snapshot snapshot();

  const Progress& progress() const { return progress_; }
  bool has_all_ended() const { return progress_.ended && !event_time_.has_open_input(); }
  // What it has got so far is in no snapshot, so none may be taken.
  bool is_inheriting() const { return wiring_.is_heir() && !progress_.inherited; }
  bool is_idle() const { return agent_ == nullptr || agent_->is_idle(); }
  bool takes_rows() const { return agent_ == nullptr || agent_->has_room(); }
  bool awaits_commit() const { return connected_ && source_->awaits_commit(); }

 private:
  void install(const SavedState& state);
  void apply(const Step& step, Effects& effects);
  void apply(const Delivery& delivery, StepContext& context);
  static void apply(const DeliveryRun& run, StepContext& context);
  void apply(const Reading& reading, StepContext& context);
  void apply(const TimerFired& fired, StepContext& context);
  void apply(const Gap& gap, StepContext& context);
  void apply(const SenderReplaced& replaced, StepContext& context);
  void apply(const GroupGrown& grown, StepContext& context);
  static void apply(const SourceStopped& stopped, StepContext& context);
  void apply(const StateGivenUp& reset, StepContext& context);
  void apply(const InputChanged& changed, StepContext& context);
  void apply(const Rerouted& rerouted, StepContext& context);
  void apply(const Diverted& diverted, StepContext& context);
  void apply(const Signal& signal, StepContext& context);
  void apply(const InputOpened& opened, StepContext& context);
  void apply(const Settled& settled, StepContext& context);
  void apply(const Updated& updated, StepContext& context);
  void retune(const Wiring& before);
  void rewire(const std::vector<std::uint32_t>& group_sizes);
  void inherit();
  bool is_replaced_by_namesake(const Edge& input) const;
  Progress progress_before(const Step& step);
  void conclude(StepContext& context);
  void grow(OperatorIndex op, std::uint32_t size);
  void open_input(ChannelKey key, const InputProgress& input);
  InputName name_of(ChannelKey input) const;

  Wiring wiring_;
  std::uint32_t incarnation_;
  OperatorFactory create_;
  Console& console_;
  std::shared_ptr<Surroundings> surroundings_;  // Before the operator, so that it outlives it.
  std::unique_ptr<Operator> op_;
  Source* source_ = nullptr;  // The operator, if it is one.
  Agent* agent_ = nullptr;
  std::unique_ptr<InputMonitor> monitor_;
  Progress progress_;
  EventTime event_time_{wiring_};
  std::uint64_t acted_steps_ = 0;
  bool connected_ = false;
  std::uint64_t readings_ = 0;
  std::uint64_t readings_before_connect_ = 0;
  Inheritance inheritance_;

  // Until the next snapshot.
  std::optional<StateParts> parts_after_reset_;
  StateParts parts_from_update_;
  bool plan_changed_ = false;
};

}  // namespace bennu

#include "lab/sim/simulation.hpp"

#include <fmt/format.h>

#include <numeric>

#include "base/containers.hpp"
#include "base/units.hpp"
#include "lab/sim/chaos.hpp"

namespace bennu {
namespace {

constexpr Duration kLookEvery = 20ms;
constexpr Duration kForever = std::chrono::days(365);

// Thrown to leave a run that has no verdict to wait for.
struct RunOver : std::exception {};

constexpr Duration kBetweenUpdates = 100ms;
constexpr Duration kLongestUpdate = 60s;

class Simulation {
 public:
  Simulation(Scenario scenario, const Registry& registry, const SimulationOptions& options);
  SimulationResult run();

 private:
  void play();
  void schedule(Fault fault);
  void update(const Revise& revise);
  void stop();
  void wait_for(const std::function<bool()>& condition);
  void look();
  std::optional<ProcessStatus> status() const;
  bool has_ended() const;
  std::string describe_standstill() const;
  void check_layers();
  void log(const std::string& node, const std::string& text) const;
  void note_fault(const std::string& node, const std::string& text);

  Scenario scenario_;
  const SimulationOptions& options_;
  Random random_;
  Checker checker_;
  SimCluster cluster_;
  std::optional<Chaos> chaos_;
  Instant began_at_;
  Instant faults_end_;
  Duration patience_{};
  bool recovered_ = false;
  bool stopped_ = false;
  std::uint64_t faults_ = 0;
  Instant inspect_at_;
};

Simulation::Simulation(Scenario scenario, const Registry& registry, const SimulationOptions& options)
    : scenario_(std::move(scenario)),
      options_(options),
      random_(options.seed),
      checker_(scenario_.plan, [this] { return cluster_.timeline().now(); }),
      cluster_(registry, checker_, random_.next(),
               {.print =
                    [this](const PrintedLine& line) {
                      checker_.on_print(line);
                      if (options_.on_print) options_.on_print(line);
                    },
                .log = [this](const std::string& node, const std::string& text) { log(node, text); }}),
      began_at_(cluster_.timeline().now()),
      faults_end_(began_at_) {
  checker_.when_released(options.on_rows);
  if (options.chaos) shrink_buffers(scenario_.plan, random_);
  for (const PlannedOperator& op : scenario_.plan.operators) {
    const Reliability& reliability = op.reliability;
    patience_ = std::max(patience_, 10 * (kNodeTimeout + reliability.failure_timeout + reliability.checkpoint_every));
  }
}

void Simulation::log(const std::string& node, const std::string& text) const {
  if (options_.on_log) options_.on_log(cluster_.now() - began_at_, node, text);
}

void Simulation::note_fault(const std::string& node, const std::string& text) {
  ++faults_;
  log(node, text);
}

SimulationResult Simulation::run() {
  try {
    play();
  } catch (const RunOver&) {
    checker_.violate("the run was abandoned");
  } catch (const std::exception& error) {
    checker_.violate(fmt::format("a node has stopped with an error: {}", error.what()));
  }
  SimulationResult result{.virtual_time = cluster_.now() - began_at_,
                          .faults = faults_,
                          .bytes_by_kind = cluster_.fabric().bytes_by_kind(),
                          .letters = cluster_.fabric().datagrams(),
                          .status = status().value_or(ProcessStatus())};
  result.bytes_sent = std::accumulate(result.bytes_by_kind.begin(), result.bytes_by_kind.end(), std::uint64_t{0});
  checker_.fill(result);
  return result;
}

void Simulation::play() {
  for (const ScenarioNode& node : scenario_.nodes) cluster_.add(node);
  wait_for([this] { return cluster_.core()->repository().node_names().size() == scenario_.nodes.size(); });
  if (options_.chaos) {
    chaos_.emplace(cluster_, checker_, scenario_, random_.next(),
                   [this](const std::string& node, const std::string& text) { note_fault(node, text); });
  }
  cluster_.command(Deploy{.plan = scenario_.plan, .patience = options_.chaos ? kForever : Deploy().patience});
  wait_for([this] { return cluster_.outcome().verdict != Verdict::kPending; });
  if (cluster_.outcome().verdict != Verdict::kDone) {
    checker_.violate("the process did not start: " + cluster_.outcome().detail);
    return;
  }

  for (const Fault& fault : scenario_.faults) schedule(fault);
  if (scenario_.duration) {
    faults_end_ = std::max(faults_end_, cluster_.now() + *scenario_.duration);
    cluster_.timeline().after(*scenario_.duration, [this] { stop(); });
  }
  for (const Revise& revise : options_.updates) update(revise);
  if (!options_.updates.empty()) stop();
  wait_for([this] { return has_ended(); });
  checker_.audit(status().value_or(ProcessStatus()));
  check_layers();
}

// As a person would, it tries again if the update fails, and starts the devices that are still down after the faults.
void Simulation::update(const Revise& revise) {
  const Instant give_up_at = std::max(cluster_.now(), chaos_ ? chaos_->ends_at() : faults_end_) + kLongestUpdate;
  const auto has_answer = [&] {
    return cluster_.outcome().verdict != Verdict::kPending || cluster_.now() >= give_up_at;
  };
  do {
    wait_for([this, due = cluster_.now() + kBetweenUpdates] { return cluster_.now() >= due; });
    cluster_.command(revise);
    wait_for(has_answer);
    if (cluster_.outcome().verdict != Verdict::kFailed || !recovered_) continue;
    for (Device* device : cluster_.layer_devices()) device->start();
  } while (cluster_.outcome().verdict == Verdict::kFailed && cluster_.now() < give_up_at);
  if (cluster_.outcome().verdict != Verdict::kDone)
    checker_.violate("an update did not end: " + cluster_.outcome().detail);
}

void Simulation::stop() {
  cluster_.command(Stop{.process = scenario_.plan.name});
  stopped_ = true;
}

void Simulation::schedule(Fault fault) {
  const Instant when = cluster_.now() + fault.at;
  faults_end_ = std::max(faults_end_, when);
  recovered_ = false;
  cluster_.timeline().at(when, [this, fault = std::move(fault)]() mutable {
    if (chaos_ && fault.kind == FaultKind::kWipe) {
      // Together with the random faults, it could take the last copy.
      for (const std::string& name : fault.nodes) {
        const bool wipes = name != kCoreName && chaos_->may_wipe(cluster_.device(name));
        if (wipes) chaos_->note_wipe(cluster_.device(name));
        note_fault(name, wipes ? "wipe" : "restart");
        cluster_.inflict({.kind = wipes ? FaultKind::kWipe : FaultKind::kRestart, .nodes = {name}});
      }
      return;
    }
    note_fault(fmt::format("{}", fmt::join(fault.nodes, ", ")), std::string(fault_name(fault.kind)));
    cluster_.inflict(fault);
  });
}

void Simulation::wait_for(const std::function<bool()>& condition) {
  Timeline& timeline = cluster_.timeline();
  for (look(); !condition(); look()) timeline.run_until(std::max(timeline.now() + kLookEvery, timeline.next()));
}

void Simulation::look() {
  const Instant now = cluster_.now();
  if (options_.on_progress && !options_.on_progress(now - began_at_)) throw RunOver();
  const Instant faults_end = chaos_ ? std::max(faults_end_, chaos_->ends_at()) : faults_end_;
  const bool stands_still = now > std::max(faults_end, checker_.active_until()) + patience_;
  if (chaos_ && now > faults_end) {
    if (!std::exchange(recovered_, true)) cluster_.recover();
    chaos_->revive_the_needed();
  } else if (stands_still && cluster_.core() == nullptr) {
    // Only the core can tell that all has finished.
    cluster_.device(kCoreName).start();
    faults_end_ = now;
    return;
  } else if (!chaos_ && stopped_ && !recovered_ && now > faults_end + kNodeTimeout) {
    // What a pinned instance holds drains only once its device is back.
    recovered_ = true;
    cluster_.recover();
    for (Device* device : cluster_.layer_devices()) device->start();
  }
  if (stands_still) checker_.violate("the process does not drain: " + describe_standstill());
  if (now >= inspect_at_) {
    // Ever more seldom, as this looks at every instance.
    inspect_at_ = now + (now - began_at_) / 8;
    if (const auto process = status(); process && process->state == ProcessState::kFailed) {
      checker_.violate("the process has failed: " + process->problem);
    }
  }
  if (!checker_.violation().empty()) throw RunOver();
}

std::optional<ProcessStatus> Simulation::status() const {
  return cluster_.core() == nullptr ? std::nullopt : cluster_.core()->status_of(scenario_.plan.name);
}

bool Simulation::has_ended() const {
  const Core* core = cluster_.core();
  const StoredProcess* process =
      core == nullptr ? nullptr : lookup(core->repository().processes(), scenario_.plan.name);
  return process != nullptr && (process->state == ProcessState::kFinished || process->state == ProcessState::kStopped);
}

std::string Simulation::describe_standstill() const {
  Names unfinished;
  const ProcessStatus process = status().value_or(ProcessStatus());
  for (const InstanceStatus& instance : process.instances) {
    const Vitals& vitals = instance.vitals;
    if (vitals.state == InstanceState::kFinished) continue;
    unfinished.push_back(fmt::format("{} is {} on {}{}{}", instance.op, state_name(vitals.state), instance.node,
                                     vitals.problem.empty() ? "" : ", as ", vitals.problem));
  }
  return unfinished.empty() ? cluster_.outcome().detail : fmt::format("{}", fmt::join(unfinished, "; "));
}

// No layer may have met a frame that it could not read. And once chaos is over, each must forget the process.
void Simulation::check_layers() {
  for (const Device* device : cluster_.layer_devices()) {
    const Layer* layer = cluster_.layer(device->name());
    if (layer != nullptr && layer->dropped_frames() > 0) checker_.violate(device->name() + " has dropped a frame");
  }
  if (!chaos_) return;
  const Instant ended_at = cluster_.now();
  const auto remembers = [this](const Device* device) {
    const Layer* layer = cluster_.layer(device->name());
    const auto is_ours = [this](const InstanceId& id) { return checker_.audits(id.deployment); };
    return layer != nullptr &&
           (std::ranges::any_of(layer->tenures(), [&](const auto& tenure) { return is_ours(tenure.first); }) ||
            std::ranges::any_of(layer->store().copies(), is_ours));
  };
  const Duration limit = std::max(ended_at, std::max(faults_end_, chaos_->ends_at())) - ended_at + patience_;
  const auto all_have_forgotten = [&] {
    if (cluster_.now() > std::max(faults_end_, chaos_->ends_at())) {
      cluster_.recover();
      cluster_.device(kCoreName).start();
    }
    return cluster_.core() != nullptr && has_ended() && std::ranges::none_of(cluster_.layer_devices(), remembers);
  };
  if (!cluster_.run_until(all_have_forgotten, limit, kLookEvery)) {
    checker_.violate("a layer still holds a part of the process after its end");
  }
}

}  // namespace

SimulationResult simulate(const Scenario& scenario, const Registry& registry, const SimulationOptions& options) {
  return Simulation(scenario, registry, options).run();
}

}  // namespace bennu

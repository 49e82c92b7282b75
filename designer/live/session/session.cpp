#include "designer/live/session/session.hpp"

#include <fmt/core.h>

#include <atomic>
#include <mutex>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "designer/live/session/local_devices.hpp"
#include "designer/live/session/meter.hpp"
#include "designer/live/session/plans.hpp"
#include "designer/live/session/portrait.hpp"
#include "layer/watcher.hpp"
#include "wire/keys/key_files.hpp"
#include "wire/real/address.hpp"
#include "wire/real/real_world.hpp"
#include "wire/real/zmq_network.hpp"

namespace bennu::designer {
namespace {

constexpr Duration kTick = 20ms;
constexpr Duration kPortrayEvery = 60ms;
constexpr Duration kPrintEvery = 200ms;
constexpr Duration kLocalStatusEvery = 20ms;
constexpr Duration kRemoteStatusEvery = 200ms;
constexpr Duration kJoinWithin = 30s;
// For the last rows of an arrow that is being watched.
constexpr Duration kLinger = 300ms;
// Of each kind, for a window that is too busy to take them.
constexpr std::size_t kMaxWaitingNews = 20'000;
constexpr std::uint64_t kMaxWaitingRowBytes = 32 * kMiB;

template <class Item>
void append(std::vector<Item>& waiting, std::vector<Item> news) {
  std::ranges::move(news, std::back_inserter(waiting));
  if (waiting.size() > kMaxWaitingNews) waiting.erase(waiting.begin(), waiting.end() - kMaxWaitingNews / 2);
}

// As for `bennu deploy`, which reads no data file.
LoadedProcess compiled(const Draft& draft, const Registry& registry) {
  return load_process_text(draft.text, draft.path, {}, registry, Paths::kRemote);
}

Comparison compare(const LoadedProcess& drawn, const std::optional<Plan>& deployed) {
  using enum Comparison::Result;
  if (!drawn.errors.empty()) return {kBroken};
  if (!deployed) return {kUnknown};
  try {
    Names found = differences(drawn.plan, *deployed);
    return {found.empty() ? kSame : kDifferent, std::move(found)};
  } catch (const Error&) {  // A workflow of a newer release.
    return {kUnknown};
  }
}

}  // namespace

struct Session::Mailbox {
  std::mutex mutex;
  std::vector<std::function<void(Runner&)>> requests;
  News news;
  std::uint64_t row_bytes = 0;
  std::atomic<bool> closing = false;
  std::atomic<bool> closed = false;
};

// All that lives on the session's thread.
class Session::Runner {
 public:
  Runner(Mailbox& mailbox, const Registry& registry, const RemoteCore& core, const std::optional<LocalRun>& run)
      : mailbox_(mailbox),
        registry_(registry),
        local_(run ? std::make_unique<LocalDevices>(*run, registry, chronicle_) : nullptr),
        real_({.workers = 1,
               .log_from = Severity::kWarning,
               .keys = core.key_file.empty() ? nullptr : read_key_file(core.key_file)}),
        watcher_(real_.world(), local_ ? Names{local_->core_address()} : core.addresses,
                 local_ ? kLocalStatusEvery : kRemoteStatusEvery,
                 {.on_status = [this](const Status& status) { on_status(status); },
                  .on_deployment = [this](const Deployment& deployment) { on_deployment(deployment); },
                  .on_gauges = [this](const InstanceGauges& gauges) { on_gauges(gauges); },
                  .on_rows = [this](EdgeIndex edge, const Batch& rows,
                                    std::uint64_t skipped) { on_rows(edge, rows, skipped); },
                  .on_latest =
                      [this](std::uint32_t index, const Batch& row) {
                        tell([&](News& news) {
                          news.surveyed = surveyed_;
                          news.latest[index] = row;
                        });
                      }}),
        alarm_(real_.world().clock, [this] { tick(); }) {
    real_.network().on_turned_away(
        [this](const std::string& why) { real_.world().clock.post([why] { throw Error(why); }); });
    if (!run) return;
    baseline_ = compiled(run->draft, registry).plan;
    follow(local_->scenario().plan.name);
    activity_ = "starting the devices";
  }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() { real_.halt(); }

  // Returns the last picture.
  Picture run() {
    alarm_.soon();
    real_.run();
    if (local_) tell([lines = local_->take_printed()](News& news) { append(news.printed, lines); });
    chronicle_.close(wall_time());
    tell([this](News& news) { append(news.incidents, chronicle_.take()); });
    return last_picture();
  }

  void set_drawing(Draft draft) {
    uncompiled_ = std::move(draft);
    compile_drawing();
  }

  void tap(std::vector<Arrow> arrows) {
    tapped_ = std::move(arrows);
    std::vector<EdgeIndex> edges;
    for (EdgeIndex edge = 0; edge < arrows_.size(); ++edge) {
      if (arrows_[edge] && contains(tapped_, *arrows_[edge])) edges.push_back(edge);
    }
    watcher_.tap(edges);
  }

  void survey(const std::string& op) {
    surveyed_ = op;
    watcher_.survey(plan_ ? plan_->find(op) : std::nullopt);
    tell([](News& news) { news.latest.clear(); });
  }

  // The watcher gets the plan of whatever it follows.

  void fetch(const std::string& process) {
    fetching_ = process;
    follow(process);
    hand_over_text();
  }

  void deploy(const Draft& draft) {
    LoadedProcess loaded = compiled(draft, registry_);
    if (!loaded.errors.empty()) throw UsageError(loaded.errors.front());
    fetching_.reset();
    follow(loaded.plan.name);
    if (!local_ && process() != nullptr) {
      order(revision_to(std::move(loaded.plan), registry_), "deploying",
            [this] { remark(false, "Deployed " + name_); });
      return;
    }
    successor_ = std::move(loaded.plan);
    if (process() == nullptr) {
      deploy_successor();
    } else {
      order(Stop{name_}, "stopping", [this] { deploy_successor(); });
    }
  }

  void stop(bool at_once) {
    if (local_ && (at_once || !running_since_)) {
      real_.stop();
    } else {
      if (!at_once) successor_.reset();
      order(Stop{name_, at_once}, "stopping", [this] { deploy_successor(); });
    }
  }

  void move(const std::string& op, const std::string& device) {
    if (process() == nullptr || process()->state != ProcessState::kRunning || successor_) {
      throw UsageError("nothing can be moved, as " + name_ + " is not running");
    }
    chronicle_.on_move_ordered(wall_time(), op, device);
    order(Move{name_, op, device}, fmt::format("moving {} to {}", op, device),
          [=, this] { remark(false, fmt::format("Moved {} to {}", op, device)); });
  }

  void inflict(FaultKind fault, const std::string& device) {
    if (local_) local_->inflict(wall_time(), fault, {device});
  }

 private:
  struct Gauged {
    Meter meter;
    std::uint64_t waiting = 0;
  };

  Instant now() { return real_.world().clock.now(); }
  // It never jumps, so durations hold when the clock is set.
  Timestamp wall_time() { return began_on_wall_ + (now() - began_); }

  const ProcessStatus* process() const {
    const auto found = std::ranges::find(status_.processes, name_, &ProcessStatus::name);
    return found == status_.processes.end() ? nullptr : &*found;
  }

  void tell(const std::function<void(News&)>& add) {
    const std::scoped_lock lock(mailbox_.mutex);
    add(mailbox_.news);
  }

  void remark(bool is_error, const std::string& text) {
    tell([&](News& news) { append(news.remarks, {{is_error, text}}); });
  }

  void tick() {
    if (mailbox_.closing) real_.stop();
    std::vector<std::function<void(Runner&)>> requests;
    tell([&](News& /*news*/) { requests.swap(mailbox_.requests); });
    for (const auto& request : requests) {
      try {
        request(*this);
      } catch (const Error& error) {
        remark(true, error.what());
      }
    }
    if (local_) advance_local_run();
    if (now() >= portray_at_ || !requests.empty()) {
      portray_at_ = now() + kPortrayEvery;
      Picture latest = picture();
      tell([&](News& news) {
        news.picture = std::move(latest);
        append(news.incidents, chronicle_.take());
      });
    }
    alarm_.at(now() + kTick);
  }

  void advance_local_run() {
    const Scenario& scenario = local_->scenario();
    for (const std::string& news : local_->reap(wall_time())) {
      if (!running_since_) throw Error(news);
      remark(true, news);
    }
    if (now() >= print_at_) {
      print_at_ = now() + kPrintEvery;
      tell([lines = local_->take_printed()](News& news) { append(news.printed, lines); });
    }
    if (!has_joined_) {
      has_joined_ = std::ranges::count(status_.nodes, true, &NodeStatus::up) == std::ssize(scenario.nodes);
      if (has_joined_) order(Deploy{scenario.plan}, "deploying", [this] { running_since_ = now(); });
      if (now() - began_ > kJoinWithin)
        throw Error("the devices have not all joined after " + format_duration(kJoinWithin));
    }
    if (!running_since_) return;
    const Duration elapsed = now() - *running_since_;
    for (; played_ < scenario.faults.size() && scenario.faults[played_].at <= elapsed; ++played_) {
      local_->inflict(wall_time(), scenario.faults[played_].kind, scenario.faults[played_].nodes);
    }
    if (scenario.duration && elapsed >= *scenario.duration && !std::exchange(has_run_out_, true)) stop(false);
    // Its workflows may have started others, which a person's stop does not wait for.
    const auto has_ended = [this](const ProcessStatus& each) {
      const bool was_stopped = process() != nullptr && process()->state == ProcessState::kStopped;
      return each.state == ProcessState::kFinished || was_stopped || each.state == ProcessState::kStopped;
    };
    if (process() != nullptr && std::ranges::all_of(status_.processes, has_ended)) {
      ends_at_ = std::min(ends_at_, now() + kLinger);
    }
    if (now() >= ends_at_) real_.stop();
  }

  void order(Command command, const std::string& activity, Task then) {
    activity_ = activity;
    watcher_.command(std::move(command), [this, activity, then = std::move(then)](const Outcome& outcome) {
      const bool is_pending = outcome.verdict == Verdict::kPending;
      activity_ = is_pending ? fmt::format("{} ({})", activity, outcome.detail) : "";
      if (outcome.verdict == Verdict::kDone) then();
      if (is_pending || outcome.verdict == Verdict::kDone) return;
      if (local_ && !running_since_) throw Error(outcome.detail);
      successor_.reset();
      remark(true, fmt::format("{} failed: {}", activity, outcome.detail));
    });
  }

  void deploy_successor() {
    if (!successor_) return;
    const std::string success = "Deployed " + successor_->name;
    order(Deploy{*std::exchange(successor_, std::nullopt)}, "deploying", [=, this] { remark(false, success); });
  }

  void follow(const std::string& name) {
    if (std::exchange(name_, name) == name) return;
    watcher_.follow(name);
    plan_.reset();
    arrows_.clear();
    gauged_.clear();
    if (!local_) baseline_.reset();
    compare_drawing();
  }

  void compile_drawing() {
    if (!uncompiled_ || std::exchange(is_compiling_, true)) return;
    const auto result = std::make_shared<LoadedProcess>();
    real_.world().workers.run(
        [result, draft = *std::exchange(uncompiled_, std::nullopt), &registry = registry_] {
          try {
            *result = compiled(draft, registry);
          } catch (const std::exception& error) {
            result->errors.push_back({.cause = error.what()});
          }
        },
        [this, result] {
          is_compiling_ = false;
          drawn_ = std::move(*result);
          if (!local_ && !fetching_ && !uncompiled_ && !drawn_->plan.name.empty()) follow(drawn_->plan.name);
          compare_drawing();
          compile_drawing();
        });
  }

  void compare_drawing() { comparison_ = drawn_ ? compare(*drawn_, baseline_) : Comparison(); }

  void hand_over_text() {
    if (!plan_ || fetching_ != plan_->name) return;
    fetching_.reset();
    try {
      tell([text = text_of(live_part(*plan_))](News& news) { news.fetched = text; });
    } catch (const Error& error) {
      remark(true, fmt::format("Cannot open {}: {}", name_, error.what()));
    }
  }

  void on_status(const Status& status) {
    status_ = status;
    has_answered_ = true;
    chronicle_.on_status(wall_time(), status_.nodes, process());
  }

  void on_deployment(const Deployment& deployment) {
    plan_ = deployment.plan;
    if (!local_) baseline_ = live_part(*plan_);
    arrows_.clear();
    for (const Edge& edge : plan_->edges)
      arrows_.push_back(edge.life == Life::kLive ? arrow_of(*plan_, edge) : std::nullopt);
    gauged_.clear();
    checkpoints_.clear();
    tell([](News& news) {
      news.has_new_deployment = true;
      news.rows.clear();
    });
    tap(tapped_);
    survey(surveyed_);
    compare_drawing();
    hand_over_text();
  }

  void on_gauges(const InstanceGauges& gauges) {
    chronicle_.on_heard(wall_time(), gauges.instance);
    for (const EdgeGauge& gauge : gauges.outputs) {
      Gauged& gauged = gauged_[{gauge.edge, gauges.instance.index}];
      // Rows that were released since the last reading are only on their way.
      gauged.waiting = gauge.rows < gauged.meter.count() + gauge.waiting ? gauge.waiting : 0;
      gauged.meter.add(now(), gauge.rows);
    }
    std::vector<std::uint64_t> marks;
    for (const CheckpointGauge& checkpoint : gauges.checkpoints) {
      if (contains(checkpoints_[gauges.instance], marks.emplace_back(checkpoint.bytes_so_far))) continue;
      chronicle_.on_checkpoint(wall_time() - checkpoint.ago, checkpoint.took, gauges.instance, checkpoint.bytes);
    }
    checkpoints_[gauges.instance] = std::move(marks);
  }

  void on_rows(EdgeIndex edge, const Batch& rows, std::uint64_t skipped) {
    std::uint64_t& unseen = unseen_[*arrows_.at(edge)] += skipped;
    tell([&](News& news) {
      if (mailbox_.row_bytes > kMaxWaitingRowBytes) {
        unseen += rows.rows();
        return;
      }
      mailbox_.row_bytes += rows.byte_size() + sizeof(SeenRows);
      news.rows.push_back({*arrows_[edge], rows, std::exchange(unseen, 0)});
    });
  }

  void add_flows(Picture& picture) {
    for (const auto& [source, gauged] : gauged_) {
      const std::optional<Arrow>& arrow = arrows_[source.first];
      if (!arrow) continue;
      Flow& flow = picture.flows[*arrow];
      flow.rows += gauged.meter.count();
      flow.is_private |= !plan_->operators[plan_->edges[source.first].from].stored;
      if (!picture.is_deployed() || !gauged.meter.is_fresh(now())) continue;
      flow.backlog += gauged.waiting;
      if (const std::optional<double> rate = gauged.meter.rate(now())) flow.rate = flow.rate.value_or(0) + *rate;
    }
  }

  Picture picture(bool is_over = false) {
    Picture picture{.time = wall_time(),
                    .is_over = is_over,
                    .activity = activity_,
                    .has_answered = has_answered_,
                    .core_silence = watcher_.silence(),
                    .process = name_,
                    .comparison = comparison_};
    if (local_) {
      picture.scenario = local_->scenario_name();
      picture.devices_left_out = local_->nodes_left_out();
      picture.devices = local_->views();
    }
    portray(status_, process(), chronicle_, picture);
    add_flows(picture);
    return picture;
  }

  Picture last_picture() {
    Picture last = picture(true);
    last.core_silence = {};
    last.activity.clear();
    if (last.state != ProcessState::kFinished && last.state != ProcessState::kFailed)
      last.state = ProcessState::kStopped;
    for (DeviceView& device : last.devices)
      device = {device.name, DeviceView::State::kOff, device.is_core, false, 0, device.tags};
    for (auto& [name, box] : last.boxes) {
      if (box.state != InstanceState::kFinished && box.state != InstanceState::kFailed)
        box.state = InstanceState::kStopped;
    }
    return last;
  }

  Mailbox& mailbox_;
  const Registry& registry_;
  Chronicle chronicle_;
  std::unique_ptr<LocalDevices> local_;
  RealWorld real_;
  Watcher watcher_;
  Alarm alarm_;
  Instant began_ = now();
  Timestamp began_on_wall_ = real_.world().clock.wall_time();
  Instant portray_at_{};

  Status status_;
  bool has_answered_ = false;
  std::string activity_;
  std::optional<Plan> successor_;  // It is deployed once the process of its name has stopped.
  std::optional<std::string> fetching_;

  // Of the process that is watched.
  std::string name_;
  std::optional<Plan> plan_;
  std::vector<std::optional<Arrow>> arrows_;  // By edge.
  std::map<std::pair<EdgeIndex, std::uint32_t>, Gauged> gauged_;
  std::map<InstanceId, std::vector<std::uint64_t>> checkpoints_;
  std::vector<Arrow> tapped_;
  std::string surveyed_;
  std::map<Arrow, std::uint64_t> unseen_;

  std::optional<Draft> uncompiled_;
  bool is_compiling_ = false;
  std::optional<LoadedProcess> drawn_;
  // A local run's plan has absolute paths and a scenario's parameters, so there it is the drawing as it was started.
  std::optional<Plan> baseline_;
  Comparison comparison_;

  // Of a local run.
  bool has_joined_ = false;
  std::optional<Instant> running_since_;
  std::size_t played_ = 0;
  bool has_run_out_ = false;
  Instant print_at_{};
  Instant ends_at_ = kNever;
};

Session::Session(const Registry& registry, LocalRun run) : is_local_(true) { start(registry, {}, std::move(run)); }

Session::Session(const Registry& registry, RemoteCore core) : is_local_(false) {
  start(registry, std::move(core), std::nullopt);
}

Session::~Session() {
  close();
  thread_.join();
}

void Session::start(const Registry& registry, RemoteCore core, std::optional<LocalRun> run) {
  mailbox_ = std::make_unique<Mailbox>();
  thread_ = std::thread([&mailbox = *mailbox_, &registry, core = std::move(core), run = std::move(run)] {
    Picture last{.is_over = true};
    try {
      last = Runner(mailbox, registry, core, run).run();
    } catch (const std::exception& error) {
      last.problem = error.what();
    }
    const std::scoped_lock lock(mailbox.mutex);
    mailbox.news.picture = std::move(last);
    mailbox.closed = true;
  });
}

News Session::take_news() {
  const std::scoped_lock lock(mailbox_->mutex);
  mailbox_->row_bytes = 0;
  return std::exchange(mailbox_->news, {});
}

void Session::post(std::function<void(Runner&)> request) {
  const std::scoped_lock lock(mailbox_->mutex);
  if (!mailbox_->closed) mailbox_->requests.push_back(std::move(request));
}

void Session::set_drawing(Draft draft) {
  post([draft = std::move(draft)](Runner& runner) { runner.set_drawing(draft); });
}

void Session::tap(std::vector<Arrow> arrows) {
  post([arrows = std::move(arrows)](Runner& runner) { runner.tap(arrows); });
}

void Session::survey(std::string op) {
  post([op = std::move(op)](Runner& runner) { runner.survey(op); });
}

void Session::fetch(std::string process) {
  post([process = std::move(process)](Runner& runner) { runner.fetch(process); });
}

void Session::deploy(Draft draft) {
  post([draft = std::move(draft)](Runner& runner) { runner.deploy(draft); });
}

void Session::stop(bool at_once) {
  post([at_once](Runner& runner) { runner.stop(at_once); });
}

void Session::move(std::string op, std::string device) {
  post([op = std::move(op), device = std::move(device)](Runner& runner) { runner.move(op, device); });
}

void Session::inflict(FaultKind fault, std::string device) {
  post([fault, device = std::move(device)](Runner& runner) { runner.inflict(fault, device); });
}

void Session::close() { mailbox_->closing = true; }

bool Session::has_closed() const { return mailbox_->closed; }

}  // namespace bennu::designer

#include "layer/executor.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"

namespace bennu {
namespace {

// The monitor's state is saved among the operator's parts: its main part under this number, and its others after it.
constexpr std::uint32_t kMonitorParts = 1U << 20U;

void add_monitor_state(SavedState monitor, StateParts& parts) {
  parts[kMonitorParts] = encode(monitor.main);
  for (auto& [group, part] : monitor.parts) parts[kMonitorParts + 1 + group] = std::move(part);
}

std::optional<SavedState> take_monitor_state(StateParts& parts) {
  const auto main = parts.extract(kMonitorParts);
  if (main.empty()) return std::nullopt;
  SavedState monitor{.main = decode<Bytes>(main.mapped())};
  for (auto part = parts.upper_bound(kMonitorParts); part != parts.end(); part = parts.erase(part)) {
    monitor.parts[part->first - kMonitorParts - 1] = std::move(part->second);
  }
  return monitor;
}

std::unique_ptr<InputMonitor> monitor_for(const Wiring& wiring) {
  return wiring.has_monitor() ? std::make_unique<InputMonitor>(wiring.op().expectations) : nullptr;
}

// An input that has brought the mark of a live update is not the last: the update may open others.
bool awaits_update(const Progress& progress) {
  return std::ranges::any_of(progress.inputs,
                             [&](const auto& input) { return input.second.generation > progress.generation; });
}

// Time goes on without an idle input, as without a lost one, so to the operator it is silent.
bool is_silent_while_idle(const Wiring& wiring, const Edge& edge) {
  return !edge.bypass_of && edge.from_port != kPresencePort && !outwaits_absence(wiring, edge);
}

}  // namespace

Executor::Executor(Wiring wiring, std::uint32_t incarnation, OperatorFactory create, Console& console)
    : wiring_(std::move(wiring)), incarnation_(incarnation), create_(std::move(create)), console_(console) {}

Snapshot Executor::begin(const Deployment& deployment, Token reset, std::uint64_t seed) {
  progress_ = {.random = Random(seed), .reset = reset};
  rewire(deployment.group_sizes);
  return {progress_, blank(incarnation_ == 0 ? Beginning::kNewRun : Beginning::kAfterReset), true,
          wiring_.plan().generation > 0 ? std::optional(wiring_.plan()) : std::nullopt};
}

SavedState Executor::blank(Beginning why) const {
  const std::unique_ptr<Operator> fresh = create_(wiring_);
  fresh->begin(why);
  return fresh->save();
}

void Executor::install(const SavedState& state) {
  op_ = create_(wiring_);
  source_ = dynamic_cast<Source*>(op_.get());
  agent_ = dynamic_cast<Agent*>(op_.get());
  connected_ = false;
  const Role role = wiring_.op().role;
  if (wiring_.is_polled() != (source_ != nullptr) || (role == Role::kAgent) != (agent_ != nullptr)) {
    throw Error("its class does not have the role that the process was checked with");
  }
  op_->load(state);
}

void Executor::restore(Wiring wiring, Progress progress, SavedState state, std::uint64_t acted_steps) {
  wiring_ = std::move(wiring);
  progress_ = std::move(progress);
  event_time_.recount(progress_);
  acted_steps_ = acted_steps;
  const std::optional<SavedState> monitored = take_monitor_state(state.parts);
  install(state);
  monitor_ = monitor_for(wiring_);
  if (monitor_ && monitored) monitor_->load(*monitored);
}

Snapshot Executor::snapshot() {
  Snapshot snapshot{progress_, op_->save(), parts_after_reset_.has_value()};
  if (monitor_) add_monitor_state(monitor_->save(), snapshot.state.parts);
  snapshot.state.parts.merge(std::exchange(parts_from_update_, {}));
  if (parts_after_reset_) snapshot.state.parts.merge(*parts_after_reset_);
  parts_after_reset_.reset();
  if (std::exchange(plan_changed_, false)) snapshot.plan = wiring_.plan();
  return snapshot;
}

// Without the inputs that the step leaves alone, of which there may be very many.
Progress Executor::progress_before(const Step& step) {
  auto inputs = std::exchange(progress_.inputs, {});
  Progress before = progress_;
  if (const std::optional<ChannelKey> key = input_of(step); key && inputs.contains(*key)) {
    before.inputs[*key] = inputs.at(*key);
  }
  progress_.inputs = std::move(inputs);
  return before;
}

Effects Executor::run(const std::vector<Step>& steps, const AfterStep& after_step) {
  Effects effects;
  for (const Step& step : steps) {
    std::optional<Progress> before;
    if (wiring_.op().is_sink()) before = progress_before(step);
    try {
      apply(step, effects);
    } catch (const Setback& setback) {
      if (!before) throw;
      before->inputs.merge(progress_.inputs);
      progress_ = std::move(*before);
      event_time_.recount(progress_);
      effects.setback = setback.what();
      break;
    }
    const auto* delivery = std::get_if<Delivery>(&step);
    if (before && delivery != nullptr && !delivery->packet.rows.empty()) {
      effects.shown.emplace_back(before->rows.in, delivery->packet.rows);
    }
    after_step(effects);
  }
  if (!effects.lines.empty()) console_.print(effects.lines);
  return effects;
}

void Executor::run_one(const Step& step, Effects& effects) {
  apply(step, effects);
  if (!effects.lines.empty()) console_.print(std::exchange(effects.lines, {}));
}

Effects Executor::poll(Instant now, std::uint64_t committed, const std::shared_ptr<Surroundings>& surroundings,
                       const AfterStep& after_step) {
  if (!connected_ && !progress_.ended) {
    surroundings_ = surroundings;
    readings_before_connect_ = readings_;
    source_->connect(*surroundings_);
    connected_ = true;
  }
  if (connected_ && committed > readings_before_connect_) source_->on_committed(committed - readings_before_connect_);
  // An agent's next action may rest on this reading, which must be committed first.
  const std::size_t most = agent_ != nullptr ? 1 : kJobSteps;
  Effects effects{.poll_at = now};
  while (!progress_.ended && effects.bytes < kJobBytes && effects.readings.size() < most) {
    Poll found = source_->poll(now);
    if (!found.reading) {
      effects.poll_at = std::max(found.again_at, now + 1us);
      break;
    }
    ++readings_;
    apply(effects.readings.emplace_back(Reading{std::move(*found.reading)}), effects);
    after_step(effects);
  }
  if (progress_.ended) effects.poll_at = kNever;
  if (!effects.lines.empty()) console_.print(effects.lines);
  return effects;
}

void Executor::apply(const Step& step, Effects& effects) {
  StepContext context(wiring_, incarnation_, progress_.steps < acted_steps_, progress_, effects);
  ++progress_.steps;
  std::visit([&](const auto& kind) { apply(kind, context); }, step);
  if (!progress_.ended) conclude(context);
  const Timestamp watermark =
      progress_.watermark == kNoWatermark ? kNoWatermark : op_->output_watermark(progress_.watermark);
  // All that a leaving operator puts out is of the old plan.
  const bool has_new_outputs = std::holds_alternative<Updated>(step) || std::holds_alternative<GroupGrown>(step);
  if (wiring_.is_leaving() ? progress_.ended : has_new_outputs) context.mark_generation(watermark);
  context.close(watermark);
}

void Executor::conclude(StepContext& context) {
  if (event_time_.follow_watermarks(progress_)) {
    if (monitor_) monitor_->on_watermark(progress_.watermark, context);
    op_->on_watermark(progress_.watermark, context);
  }
  progress_.input_over = progress_.input_over ||
                         (wiring_.edges_in().empty() ? context.finished()
                                                     : event_time_.follow_ends(progress_) && !awaits_update(progress_));
  if (!progress_.input_over || !is_idle()) return;
  if (monitor_) monitor_->on_end(context);
  op_->on_end(context);
  progress_.ended = true;
  progress_.timers.clear();
}

InputName Executor::name_of(ChannelKey input) const {
  const Edge& edge = wiring_.edge(input.edge);
  return {edge.to_port, wiring_.plan().operators[edge.from].name, input.far};
}

void Executor::apply(const Delivery& delivery, StepContext& context) {
  const Packet& packet = delivery.packet;
  InputProgress& input = progress_.inputs.at(delivery.input);
  invariant(packet.number == input.position.number + 1, "packets are consumed in order");
  input.position.number = packet.number;
  input.rows += packet.rows.rows();
  input.mark = packet.mark;
  input.generation = packet.generation;
  if (wiring_.edge(delivery.input.edge).carries_state()) {
    if (is_inheriting()) inheritance_.add(delivery.input.far, packet.rows);
    if (packet.end) apply(InputChanged{.input = delivery.input, .status = InputStatus::kEnded}, context);
    return;
  }
  const bool tells_idleness = input.idle != packet.idle && !progress_.ended && input.status == InputStatus::kBack &&
                              is_silent_while_idle(wiring_, wiring_.edge(delivery.input.edge));
  event_time_.change(delivery.input, input, [&] {
    input.watermark = std::max(input.watermark, packet.watermark);
    input.idle = packet.idle;
  });
  if (tells_idleness && !input.idle) op_->on_input_changed({name_of(delivery.input), InputStatus::kBack}, context);
  if (packet.bypassed > input.bypassed) {
    progress_.rows.bypassed += packet.bypassed - std::exchange(input.bypassed, packet.bypassed);
    ++progress_.gaps;
  }
  progress_.rows.in += packet.rows.rows();
  progress_.rows_since_mark |= !packet.rows.empty();
  if (!packet.rows.empty() && progress_.ended) {
    progress_.rows.rejected += packet.rows.rows();
    context.warn("rows arrived after its input had ended, and are counted as rejected");
  } else if (!packet.rows.empty()) {
    context.deliver_from(delivery.input);
    const bool monitored = monitor_ && !wiring_.is_on_demand(delivery.input.edge);
    const Batch rows = monitored ? monitor_->on_batch(name_of(delivery.input), packet.rows, context) : packet.rows;
    if (!rows.empty()) op_->on_batch(rows, context);
  }
  if (tells_idleness && input.idle) op_->on_input_changed({name_of(delivery.input), InputStatus::kSilent}, context);
  if (packet.end) apply(InputChanged{.input = delivery.input, .status = InputStatus::kEnded}, context);
}

void Executor::apply(const DeliveryRun& /*run*/, StepContext& /*context*/) {
  report_bug("a run of deliveries is resolved to its packets");
}

void Executor::apply(const Reading& reading, StepContext& context) { source_->on_reading(reading.bytes, context); }

void Executor::apply(const TimerFired& fired, StepContext& context) {
  const TimerSetting* timer = lookup(progress_.timers, fired.timer);
  if (timer == nullptr || timer->setting != fired.setting) return;
  progress_.timers.erase(fired.timer);
  op_->on_timer(fired.timer, fired.at, context);
}

void Executor::apply(const Gap& gap, StepContext& context) {
  InputProgress& input = progress_.inputs.at(gap.input);
  if (std::exchange(input.position.number, gap.through) < gap.through) {
    ++progress_.gaps;
    if (wiring_.edge(gap.input.edge).carries_state()) inheritance_.give_up(gap.input.far);
  }
  if (gap.dropped_rows > input.rows) {
    progress_.rows.dropped += gap.dropped_rows - std::exchange(input.rows, gap.dropped_rows);
    context.warn("a sender whose buffer was full has dropped rows, which are counted");
  }
  if (gap.end) apply(InputChanged{.input = gap.input, .status = InputStatus::kEnded}, context);
}

void Executor::apply(const SenderReplaced& replaced, StepContext& /*context*/) {
  InputProgress& input = progress_.inputs.at(replaced.input);
  if (wiring_.edge(replaced.input.edge).carries_state()) inheritance_.start_over(replaced.input.far);
  const bool reopens = input.ended() && !wiring_.is_on_demand(replaced.input.edge);
  event_time_.change(replaced.input, input, [&] {
    input = {.position = {replaced.incarnation, 0},
             .watermark = input.watermark,
             .idle = input.idle || wiring_.edge(replaced.input.edge).bypass_of.has_value(),
             .status = reopens ? InputStatus::kBack : input.status};
  });
  ++progress_.gaps;
}

void Executor::apply(const GroupGrown& grown, StepContext& context) {
  grow(grown.op, grown.size);
  if (!progress_.ended) op_->on_group_grown(wiring_.plan().operators[grown.op].name, grown.size, context);
}

void Executor::grow(OperatorIndex op, std::uint32_t size) {
  const std::uint32_t before = std::exchange(progress_.group_sizes[op], size);
  for (const EdgeIndex edge : wiring_.edges_in()) {
    if (wiring_.edge(edge).from != op) continue;
    for (const ChannelKey key : wiring_.channels_gained(edge, before, size)) {
      open_input(key, {.idle = wiring_.edge(edge).bypass_of.has_value()});
    }
  }
  for (const EdgeIndex edge : wiring_.edges_out()) {
    if (wiring_.edge(edge).to != op) continue;
    for (const ChannelKey key : wiring_.channels_gained(edge, before, size)) {
      progress_.outputs.try_emplace(key, OutputProgress{.idle = wiring_.edge(edge).bypass_of.has_value()});
    }
  }
}

// It is open already if a setback has interrupted the step.
void Executor::open_input(ChannelKey key, const InputProgress& input) {
  if (progress_.inputs.try_emplace(key, input).second) event_time_.add(key, input);
}

void Executor::apply(const InputOpened& opened, StepContext& /*context*/) {
  open_input(opened.input, {.status = progress_.settled ? InputStatus::kEnded : InputStatus::kBack});
}

void Executor::apply(const Settled& /*settled*/, StepContext& /*context*/) {
  progress_.settled = true;
  for (auto& [key, input] : progress_.inputs) {
    if (wiring_.is_on_demand(key.edge)) input.status = InputStatus::kEnded;
  }
  event_time_.recount(progress_);
}

void Executor::apply(const SourceStopped& /*stopped*/, StepContext& context) { context.finish(); }

void Executor::apply(const StateGivenUp& reset, StepContext& /*context*/) {
  if (wiring_.op().is_sink()) op_->save();  // Flushes what it has written.
  install(reset.blank);
  monitor_ = monitor_for(wiring_);
  parts_from_update_.clear();
  parts_after_reset_ = reset.blank.parts;
  progress_.timers.clear();
  progress_.reset = reset.request;
}

void Executor::apply(const InputChanged& changed, StepContext& context) {
  InputProgress& input = progress_.inputs.at(changed.input);
  event_time_.change(changed.input, input, [&] { input.status = changed.status; });
  if (progress_.ended) return;
  const Edge& edge = wiring_.edge(changed.input.edge);
  if (edge.carries_state()) return inherit();
  if (changed.status == InputStatus::kEnded && is_replaced_by_namesake(edge)) return;
  InputChange change{name_of(changed.input), changed.status, changed.at, changed.node};
  if (monitor_) {
    monitor_->on_input_changed(change, context);
  } else if (changed.status == InputStatus::kUnavailable && edge.from_port != kPresencePort) {
    ++progress_.rows.missing;
    context.warn(fmt::format("its input {} is unavailable. To act on that, wire the port {}.{}", change.input.sender,
                             wiring_.op().name, kMissingPort));
  }
  if (change.status == InputStatus::kBack && input.idle && is_silent_while_idle(wiring_, edge)) {
    change.status = InputStatus::kSilent;
  }
  if (change.status == InputStatus::kEnded || !outwaits_absence(wiring_, edge)) op_->on_input_changed(change, context);
}

void Executor::apply(const Rerouted& rerouted, StepContext& context) {
  progress_.outputs.at(rerouted.output).rerouted = rerouted.packet.number;
  context.bypass(rerouted.output, rerouted.packet.rows);
}

void Executor::apply(const Diverted& diverted, StepContext& context) {
  progress_.outputs.at(diverted.output).diverted = diverted.diverted;
  if (!diverted.diverted) context.touch(diverted.output);
}

void Executor::apply(const Signal& signal, StepContext& context) {
  progress_.signalled = signal.number;
  if (progress_.ended) {
    context.warn("it was started by hand after its end");
  } else {
    op_->on_signal(signal.values, context);
  }
}

// To the operator, the new instances of a sender are the same input.
bool Executor::is_replaced_by_namesake(const Edge& input) const {
  const std::vector<PlannedOperator>& operators = wiring_.plan().operators;
  return input.life == Life::kLeaving && std::ranges::any_of(wiring_.edges_in(), [&](EdgeIndex index) {
           const Edge& other = wiring_.edge(index);
           return other.life == Life::kLive && other.to_port == input.to_port &&
                  operators[other.from].name == operators[input.from].name;
         });
}

void Executor::apply(const Updated& updated, StepContext& context) {
  const Wiring before = std::exchange(wiring_, wiring_.under(updated.plan));
  progress_.generation = updated.plan.generation;
  plan_changed_ = true;
  rewire(updated.group_sizes);
  if (progress_.ended) return;
  retune(before);
  if (wiring_.has_heir()) {
    bequeath(wiring_, progress_, op_->save_all(), context);
    progress_.input_over = progress_.ended = true;
    progress_.timers.clear();
  } else if (wiring_.is_leaving() && wiring_.edges_in().empty()) {
    context.finish();
  }
}

void Executor::rewire(const std::vector<std::uint32_t>& group_sizes) {
  const auto is_gone = [this](const auto& channel) { return !wiring_.has_edge(channel.first.edge); };
  std::erase_if(progress_.inputs, is_gone);
  std::erase_if(progress_.outputs, is_gone);
  for (auto& [key, output] : progress_.outputs)
    output.diverted = output.diverted && !wiring_.bypasses_of(key.edge).empty();
  for (const auto& [op, size] : wiring_.neighbours(std::exchange(progress_.group_sizes, {}), group_sizes))
    grow(op, size);
  event_time_.recount(progress_);
}

void Executor::retune(const Wiring& before) {
  if (wiring_.op().with != before.op().with) {
    SavedState state = op_->save_all();
    install(state);
    // The new operator takes them for saved.
    state.parts.merge(parts_from_update_);
    parts_from_update_ = std::move(state.parts);
  }
  if (wiring_.has_monitor() == before.has_monitor() &&
      encode(wiring_.op().expectations) == encode(before.op().expectations)) {
    return;
  }
  monitor_ = monitor_for(wiring_);
  for (std::uint32_t part = 0; part <= kKeyGroups; ++part) parts_from_update_[kMonitorParts + part].clear();
}

void Executor::inherit() {
  const auto is_awaited = [this](const auto& input) {
    return wiring_.edge(input.first.edge).carries_state() && !input.second.ended();
  };
  if (progress_.inherited || std::ranges::any_of(progress_.inputs, is_awaited)) return;
  progress_.inherited = true;
  std::unique_ptr<Operator> heir = create_(wiring_);
  const std::optional<Timestamp> watermark = inheritance_.hand_to(*heir, [this] { return create_(wiring_); });
  if (!watermark) return;
  op_ = std::move(heir);
  progress_.watermark = *watermark;
  parts_after_reset_.emplace();
}

}  // namespace bennu

#include "site.hpp"

#include <algorithm>

#include "base/containers.hpp"
#include "operators/lift/lift.hpp"

namespace bennu::lift {

class Site::Step final : public Context {
 public:
  Step(Site& site, Index node) : site_(site), node_(node), place_(site.places_.at(node)) {}

  void deliver(Operator& op, const Batch& rows, std::string_view port, Index sender) {
    input_ = port;
    sender_ = sender;
    op.on_batch(rows, *this);
  }

  void emit(std::string_view port, const Batch& rows) override {
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      place_.outputs[std::string(port)].push_back(Event::of_row(rows, row));
    }
  }

  void emit_to(std::uint32_t instance, std::string_view port, const Batch& rows) override {
    const Index to = port == kCoordinatorPort ? kCoordinator : instance;
    const Options& options = site_.options_;
    const auto spread = static_cast<std::uint64_t>((options.longest_delay - options.shortest_delay).count());
    Duration& arrival = place_.last_arrivals[to];
    arrival = std::max(arrival, site_.now_ + options.shortest_delay + Duration(site_.random_.below(spread + 1)));
    site_.messages_ += rows.rows();
    site_.places_.at(to).senders.insert(node_);
    const std::string_view from_a_sensor = to == kCoordinator ? kInPort : kPeersPort;
    const std::string_view input = node_ == kCoordinator ? kCoordinatorPort : from_a_sensor;
    site_.schedule(arrival, to, [rows, input, sender = index()](Operator& op, Step& step) {
      step.deliver(op, rows, input, sender);
    });
  }

  void set_timer(TimerId timer, Duration delay) override {
    const std::uint64_t setting = place_.timers[timer] = ++site_.timer_settings_;
    site_.schedule(site_.now_ + delay, node_, [timer, setting](Operator& op, Step& step) {
      const std::uint64_t* current = lookup(step.place_.timers, timer);
      if (current == nullptr || *current != setting) return;
      step.cancel_timer(timer);
      op.on_timer(timer, Timestamp(step.site_.now_ + step.place_.clock), step);
    });
  }

  void cancel_timer(TimerId timer) override { place_.timers.erase(timer); }
  void warn(const std::string& text) override { site_.warnings_.insert(text); }
  std::string_view input() const override { return input_; }
  std::uint32_t sender() const override { return sender_; }
  std::uint32_t index() const override { return node_ == kCoordinator ? 0 : node_; }
  std::uint32_t group_size(std::string_view /*port*/) const override {
    return static_cast<std::uint32_t>(site_.places_.size() - 1);
  }
  Timestamp watermark() const override { return kNoWatermark; }
  Random& random() override { return site_.random_; }
  void emit_with_late(const Batch& /*rows*/, const Selection& /*late*/) override {}
  void advance_watermark(Timestamp /*watermark*/) override {}
  void finish() override {}
  bool already_acted() const override { return false; }
  std::string row_id(std::size_t /*row*/) const override { return ""; }
  void print(std::optional<std::size_t> /*row*/, std::string /*line*/) override {}

 private:
  Site& site_;
  Index node_;
  Place& place_;
  std::string_view input_;
  Index sender_ = 0;
};

Registry& Site::registry() {
  static Registry all = [] {
    Registry built_in;
    add_lift_operators(built_in);
    return built_in;
  }();
  return all;
}

Site::Site(Options options, std::uint32_t sensors) : options_(std::move(options)), random_(options_.seed) {
  add(kCoordinator, options_.coordinator_type, options_.coordinator);
  for (std::uint32_t sensor = 0; sensor < sensors; ++sensor) add_sensor();
}

Index Site::add_sensor() {
  const auto index = static_cast<Index>(places_.size() - 1);
  add(index, options_.sensor_type, options_.sensor(index));
  return index;
}

void Site::add(Index index, const std::string& type, Settings settings) {
  settings.insert(options_.both.begin(), options_.both.end());
  Place& place = places_[index];
  place.create = [type, settings] { return registry().create(type, settings); };
  place.op = place.create();
}

void Site::schedule(Duration at, Index node, Action action) { agenda_.emplace(at, std::pair(node, std::move(action))); }

void Site::feed(Index sensor, Batch rows, Duration delay) {
  schedule(now_ + delay, sensor,
           [rows = std::move(rows)](Operator& op, Step& step) { step.deliver(op, rows, kInPort, 0); });
}

void Site::end(Index sensor, Duration delay) {
  schedule(now_ + delay, sensor, [](Operator& op, Step& step) {
    op.on_input_changed({.input = {.port = kInPort}, .status = InputStatus::kEnded}, step);
  });
}

void Site::signal(NamedTexts values) {
  schedule(now_, kCoordinator, [values = std::move(values)](Operator& op, Step& step) { op.on_signal(values, step); });
}

void Site::set_down(Index sensor, bool down) {
  Place& place = places_.at(sensor);
  place.down = down;
  for (const Action& action : std::exchange(place.waiting, {})) take_step(sensor, action);
}

void Site::take_step(Index node, const Action& action) {
  Place& place = places_.at(node);
  if (place.down) {
    place.waiting.push_back(action);
    return;
  }
  Step step(*this, node);
  action(*place.op, step);
  if (!random_.chance(options_.restarts)) return;
  const SavedState state = place.op->save();
  place.op = place.create();
  place.op->load(state);
}

void Site::run_for(Duration span) {
  const Duration until = now_ + span;
  while (!agenda_.empty() && agenda_.begin()->first <= until) {
    const auto next = agenda_.extract(agenda_.begin());
    now_ = next.key();
    take_step(next.mapped().first, next.mapped().second);
  }
  now_ = until;
}

void Site::finish() {
  run_for(std::chrono::days(10));
  if (!agenda_.empty()) throw Error("it does not come to rest");
  take_step(kCoordinator, [](Operator& op, Step& step) { op.on_end(step); });
}

std::vector<Event> Site::events_of(Index node, std::string_view port) const {
  const std::vector<Event>* found = lookup(places_.at(node).outputs, port);
  return found != nullptr ? *found : std::vector<Event>();
}

}  // namespace bennu::lift

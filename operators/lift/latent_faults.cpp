#include <algorithm>
#include <cmath>
#include <deque>

#include "base/containers.hpp"
#include "operators/api/missing_rows.hpp"
#include "operators/lift/monitor.hpp"
#include "operators/lift/operators.hpp"
#include "operators/lift/sign_test.hpp"

// lift.counters and lift.latent_faults. The counters' global means and variances are kept up to date by safe zones, and
// each machine scales its counters by them before it sketches them.
namespace bennu::lift {
namespace {

using enum ParamKind;

constexpr std::size_t kMostOpenTimes = 100'000;
constexpr std::string_view kSketchesKey = "sketches";
constexpr std::string_view kLastKey = "last";

// A vector holds the counters' means, and then the means of their squares.
double variance_in(const Vector& moments, std::size_t counter) {
  return std::max(0.0, moments[moments.size() / 2 + counter] - moments[counter] * moments[counter]);
}

void require_same_counters(std::size_t moments, const Vector& estimate) {
  if (moments != estimate.size()) throw Error("the machines have different counters", "Name them in `of`.");
}

// Its value is always 0. Its bounds say how far any mean may be from the estimate's, in standard deviations, and any
// variance, as a share.
class Staleness final : public Function {
 public:
  double value(const Vector& /*average*/) const override { return 0; }
  Interval over_ball(const Vector& /*centre*/, double /*radius*/) const override { return {}; }
  Interval convex_bounds(const Vector& point, const Vector& estimate) const override {
    require_same_counters(point.size(), estimate);
    const std::size_t counters = estimate.size() / 2;
    double worst = 0;
    for (std::size_t counter = 0; counter < counters; ++counter) {
      // The floor is for a counter that is constant but for rounding.
      const double variance = variance_in(estimate, counter) + 1e-9 * estimate[counters + counter] + 1e-300;
      const double drift = point[counter] - estimate[counter];
      const double change =
          point[counters + counter] - point[counter] * point[counter] - variance_in(estimate, counter);
      worst = std::max(
          {worst, std::abs(drift) / std::sqrt(variance), -change / variance, (change + drift * drift) / variance});
    }
    return {-worst, worst};
  }
};

std::vector<ParamSpec> with_monitoring(std::vector<ParamSpec> params, bool at_sensor) {
  for (ParamSpec& param : Monitoring::declared(at_sensor)) {
    if (param.name == "of") {
      param.required = false;
      param.help = "The counters. If absent, all numbers of a machine's first reading.";
    }
    if (param.name == "technique") param.choices = {"zones"};
    params.push_back(std::move(param));
  }
  return params;
}

using Sketches = std::vector<std::pair<Timestamp, std::vector<float>>>;

class Counters final : public Saved<Counters, MonitorSensor> {
 public:
  static OperatorSpec spec() {
    OperatorSpec spec = sensor_spec(
        "lift.counters", "Sends sketches of a machine's counters, scaled by their global means and variances.",
        with_monitoring(
            {{.name = "sketch",
              .kind = kInteger,
              .help = "The numbers in a sketch. With no more counters than that, they are sent as they are.",
              .initial = "8",
              .min = 1,
              .max = 1024},
             {.name = "bundle",
              .kind = kInteger,
              .help = "How many sketches it sends at once, and how often it checks its safe zone.",
              .unit = "readings",
              .initial = "12",
              .min = 1,
              .max = 10'000},
             {.name = "memory",
              .kind = kInteger,
              .help = "About how many readings its own means and variances are taken over.",
              .unit = "readings",
              .initial = "288",
              .min = 1},
             {.name = "hold",
              .kind = kDuration,
              .help = "How long a reading waits for a new scale before it is sketched.",
              .initial = "30s",
              .min = 0}},
            true));
    spec.examples = [] {
      const Assignment scale{.generation = 1, .target = {8, 2, 90, 6}, .zone = Zone{{8, 2, 90, 6}, {-9, 9}}};
      const Message message{.data = encode(Note(scale))};
      return std::vector<Example>{{.with = {{"of", Names{"a", "b"}}, {"sketch", "1"}, {"bundle", "4"}},
                                   .inputs = {{std::string(kInPort), example_readings()},
                                              {std::string(kCoordinatorPort), to_rows(std::span(&message, 1))}}}};
    };
    return spec;
  }

  explicit Counters(const Params& params)
      : Saved(params, Rule{.function = std::make_shared<Staleness>()}, Names()),
        sketch_size_(static_cast<std::size_t>(params.integer("sketch"))),
        bundle_(static_cast<std::size_t>(params.integer("bundle"))),
        memory_(static_cast<std::uint64_t>(params.integer("memory"))),
        most_held_(static_cast<std::size_t>(params.integer("history"))),
        hold_(params.duration("hold")) {}

  void serialize(auto& archive, unsigned /*version*/) { archive(count_, moments_, scale_, held_, sketches_, done_); }

 private:
  static constexpr TimerId kHoldTimer = kFirstAlarm + Driver::kTimers;

  void on_sample(Sample sample) override {
    if (held_.size() == most_held_) {
      reject_reading("as many readings as `history` allows already wait for a scale");
      return;
    }
    Vector change = sample.reading;
    for (const double counter : sample.reading) change.push_back(counter * counter);
    add_to(change, moments_, -1);
    add_to(moments_, change, 1 / static_cast<double>(std::min(++count_, memory_)));
    if (held_.empty()) context().set_timer(kHoldTimer, hold_);
    const Timestamp at = held_.emplace_back(std::move(sample)).at;
    if (count_ % bundle_ == 0) track({at, moments_});
  }

  void on_readings_ended() override {
    if (count_ > 0 && count_ < bundle_) track({held_.empty() ? Timestamp() : held_.back().at, moments_});
    MonitorSensor::on_readings_ended();
    context().set_timer(kHoldTimer, hold_);
  }

  // All machines change their scale at the same event time, so that their sketches stay comparable.
  void on_zone(const Assignment& assignment) override {
    if (assignment.zone->estimate.empty()) return;
    sketch_before(assignment.at);
    scale_ = assignment.zone->estimate;
    if (!held_.empty()) context().set_timer(kHoldTimer, hold_);
  }

  void on_alarm(TimerId timer) override {
    if (timer != kHoldTimer) {
      MonitorSensor::on_alarm(timer);
      return;
    }
    sketch_before(Timestamp::max());
    if (readings_have_ended() && held_.empty() && !std::exchange(done_, true)) send_sketches();
  }

  void sketch_before(Timestamp end) {
    for (; !scale_.empty() && !held_.empty() && held_.front().at < end; held_.pop_front()) {
      sketches_.emplace_back(held_.front().at, sketch_of(held_.front().reading));
      if (sketches_.size() == bundle_) send_sketches();
    }
  }

  // A random projection, with the same signs on every machine.
  std::vector<float> sketch_of(const Vector& counters) const {
    require_same_counters(2 * counters.size(), scale_);
    const bool projects = counters.size() > sketch_size_;
    Vector sketch(std::min(counters.size(), sketch_size_));
    Random signs;
    for (std::size_t counter = 0; counter < counters.size(); ++counter) {
      const double deviation = std::sqrt(variance_in(scale_, counter));
      const double scaled = (counters[counter] - scale_[counter]) / (deviation > 0 ? deviation : 1);
      for (std::size_t part = 0; projects && part < sketch.size(); ++part) {
        sketch[part] += signs.chance(0.5) ? scaled : -scaled;
      }
      if (!projects) sketch[counter] = scaled;
    }
    std::vector<float> rounded(sketch.size());
    std::ranges::transform(sketch, rounded.begin(),
                           [](double part) { return static_cast<float>(std::clamp(part, -1e30, 1e30)); });
    return rounded;
  }

  void send_sketches() {
    Event event{{std::string(kSketchesKey), Blob{encode(std::exchange(sketches_, {}))}}};
    signal_event(done_ ? event.set(kLastKey, true) : event);
  }

  std::size_t sketch_size_;
  std::size_t bundle_;
  std::uint64_t memory_;
  std::size_t most_held_;
  Duration hold_;

  std::uint64_t count_ = 0;
  Vector moments_;  // Its own.
  Vector scale_;    // Everyone's.
  std::deque<Sample> held_;
  Sketches sketches_;
  bool done_ = false;
};

class LatentFaults final : public Saved<LatentFaults, MonitorCoordinator> {
 public:
  static OperatorSpec spec() {
    OperatorSpec spec = coordinator_spec(
        "lift.latent_faults", "Tests in each window which machines differ steadily from the others.",
        with_monitoring({{.name = "every",
                          .kind = kDuration,
                          .help = "Readings within one such span are compared with each other.",
                          .initial = "5m",
                          .min = 1e-6},
                         {.name = "window", .kind = kDuration, .help = "Of one test.", .initial = "1d", .min = 1e-6},
                         {.name = "alpha",
                          .kind = kNumber,
                          .help = "The chance of a false suspicion in one test of a sound service, at most.",
                          .initial = "0.01",
                          .min = 0,
                          .max = 1},
                         {.name = "tolerance",
                          .kind = kNumber,
                          .help = "How stale the scale may be: a mean in standard deviations, a variance as a share.",
                          .initial = "0.5",
                          .min = 0}},
                        false));
    spec.examples = [] {
      std::vector<Message> messages;
      for (Index turn = 0; turn < 24; ++turn) {
        const Sketches sketches = {{Timestamp(5min * (turn / 3)), {static_cast<float>(turn % 3 * turn % 7)}}};
        const Event event{{std::string(kSketchesKey), Blob{encode(sketches)}}, {"sensorId", std::to_string(turn % 3)}};
        messages.push_back({.kind = Kind::kEvent, .event = event, .origin = 2 - turn % 3});
      }
      return std::vector<Example>{
          {.with = {{"of", "a"}, {"window", "15m"}}, .inputs = {{std::string(kInPort), to_rows(messages)}}}};
    };
    return spec;
  }

  explicit LatentFaults(const Params& params)
      : Saved(params, Rule{.function = std::make_shared<Staleness>(), .tolerance = params.number("tolerance")},
              Names()),
        every_(params.duration("every")),
        window_(params.duration("window")),
        alpha_(params.number("alpha")) {
    if (window_ < every_) throw UsageError(Problem{.key = "window", .cause = "it is shorter than `every`"});
  }

  std::optional<Schema> describe(const InputSchemas& /*inputs*/) const override { return schema_; }

  void serialize(auto& archive, unsigned /*version*/) { archive(open_, closed_, reached_, window_start_, test_); }

 private:
  static Timestamp start_of(Timestamp time, Duration span) {
    return time - (time.time_since_epoch() % span + span) % span;
  }

  void on_event(Index sensor, const Event& event) override {
    const auto* sketches = std::get_if<Blob>(&event.get(kSketchesKey));
    if (sketches == nullptr) throw Error("its sensors must be of the type lift.counters");
    for (const auto& [time, sketch] : decode<Sketches>(sketches->bytes)) {
      reached_[sensor] = start_of(time, every_);
      if (reached_[sensor] > closed_) {
        open_[reached_[sensor]][sensor] = sketch;
      } else {
        context().warn("sketches of a machine came after their time had been tested, and are left out");
      }
    }
    if (!is_missing(event.get(kLastKey))) reached_[sensor] = Timestamp::max();
    // The cache is for people to read.
    remember(sensor, {});
    close_complete();
  }

  void on_presence(Index sensor, Presence presence, const Event& report) override {
    MonitorCoordinator::on_presence(sensor, presence, report);
    close_complete();
  }

  void on_finished() override {
    close_before(Timestamp::max());
    conclude();
  }

  void close_complete() {
    Timestamp slowest = Timestamp::max();
    for (Index sensor = 0, group = context().group_size(kSensorsPort); sensor < group; ++sensor) {
      const KnownSensor* found = lookup(sensors(), sensor);
      if (found != nullptr && found->presence != Presence::kPresent) continue;
      const Timestamp* reached = lookup(reached_, sensor);
      slowest = std::min(slowest, reached != nullptr ? *reached : kNoWatermark);
    }
    close_before(slowest);
  }

  void close_before(Timestamp end) {
    for (; !open_.empty() && (open_.begin()->first < end || open_.size() > kMostOpenTimes);
         open_.erase(open_.begin())) {
      closed_ = open_.begin()->first;
      if (start_of(closed_, window_) != window_start_) conclude();
      window_start_ = start_of(closed_, window_);
      std::map<Index, Vector> vectors;
      for (const auto& [sensor, sketch] : open_.begin()->second) vectors[sensor].assign(sketch.begin(), sketch.end());
      test_.add(vectors);
    }
  }

  void conclude() {
    BatchBuilder rows(schema_);
    for (const auto& [machine, score, p] : std::exchange(test_, {}).verdicts()) {
      rows.add({window_start_, sensors().at(machine).id, score, p, p < alpha_});
    }
    context().emit(rows.finish());
  }

  Schema schema_{{{std::string(kTimestampColumn), Type::kTimestamp},
                  {std::string(kSensorIdColumn), Type::kText},
                  {"score", Type::kDouble},
                  {"p", Type::kDouble},
                  {"suspect", Type::kBool}}};
  Duration every_;
  Duration window_;
  double alpha_;

  std::map<Timestamp, std::map<Index, std::vector<float>>> open_;  // Times that some machine has yet to pass.
  Timestamp closed_ = kNoWatermark;
  std::map<Index, Timestamp> reached_;
  Timestamp window_start_;
  SignTest test_;
};

}  // namespace

void add_latent_faults(Registry& registry) {
  registry.add<Counters>();
  registry.add<LatentFaults>();
}

}  // namespace bennu::lift

#include <algorithm>

#include "base/containers.hpp"
#include "operators/api/missing_rows.hpp"
#include "operators/lift/monitor.hpp"
#include "operators/lift/operators.hpp"

// lift.similarity and lift.outliers.
namespace bennu::lift {
namespace {

using enum ParamKind;

constexpr std::string_view kPairsPort = "pairs";
constexpr std::size_t kMostHeldChanges = 1'000'000;

void require_neighbours(Topology topology) {
  if (topology != Topology::kNeighbours) throw UsageError(Problem{.key = "topology", .cause = "it must be neighbours"});
}

OperatorSpec among_neighbours(OperatorSpec spec) {
  std::ranges::find(spec.params, std::string_view("topology"), &ParamSpec::name)->initial = "neighbours";
  return spec;
}

Rule pair_rule(const Params& params) {
  const std::size_t size = 2 * params.names("of").size() * static_cast<std::size_t>(params.integer("window"));
  return {.function = make_function(
              {.name = params.text("function"), .variables = Names(size), .metric = params.text("metric")}),
          .threshold = params.number("threshold"),
          .min_sensors = 2};
}

// Each pair of neighbours is a monitoring task of its own, whose root is the one with the lower number. That one's
// vector is (2a, 0) and the other's (0, 2b), so their average is (a, b), and the function compares its halves.
class Similarity final : public Saved<Similarity, Sensor>, public StreamListener {
 public:
  static OperatorSpec spec() {
    std::vector<ParamSpec> params = {
        {.name = "threshold",
         .kind = kNumber,
         .help = "Two sensors are similar up to this distance, or above this cosine.",
         .required = true},
        {.name = "function",
         .kind = kChoice,
         .help = "How their vectors are compared.",
         .initial = "distance",
         .choices = {"distance", "cosine"}},
        {.name = "metric", .kind = kChoice, .help = "For distance.", .initial = "l2", .choices = {"l1", "l2", "max"}},
        {.name = "window",
         .kind = kInteger,
         .help = "How many of its last readings make up a sensor's vector.",
         .unit = "readings",
         .initial = "4",
         .min = 1,
         .max = 256}};
    for (const ParamSpec& param : Monitoring::declared(true)) {
      if (param.name != "when_gone") params.push_back(param);
    }
    OperatorSpec spec = among_neighbours(sensor_spec(
        "lift.similarity", "Tells the coordinator when it becomes like or unlike one of its neighbours.", params));
    spec.examples = [] {
      const Message neighbours{.kind = Kind::kNeighbours, .data = encode(std::vector<Index>{1, 2})};
      return std::vector<Example>{{.with = {{"of", Names{"a", "b"}}, {"threshold", "3"}, {"x", "index"}},
                                   .inputs = {{std::string(kInPort), example_readings()},
                                              {std::string(kCoordinatorPort), to_rows(std::span(&neighbours, 1))}}}};
    };
    return spec;
  }

  explicit Similarity(const Params& params)
      : Saved(params),
        monitoring_(params, pair_rule(params)),
        size_(monitoring_.columns.size() * static_cast<std::size_t>(params.integer("window"))),
        similar_is_above_(params.text("function") == "cosine") {
    require_neighbours(topology());
    register_listener(*this);
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    check_columns(inputs, monitoring_.columns);
    return std::nullopt;
  }

  void update(const Event& reading) override {
    const std::optional<Sample> sample = sample_of(reading, monitoring_.columns, last_, *this);
    if (!sample) return;
    window_.insert(window_.end(), sample->reading.begin(), sample->reading.end());
    if (window_.size() < size_) return;
    window_.erase(window_.begin(), window_.end() - static_cast<std::ptrdiff_t>(size_));
    const bool is_full = backlog_.size() == monitoring_.rule.history;
    if (is_full) context().warn("it had more than `history` readings before it knew its neighbours, and skips them");
    if (is_full || knows_neighbours_) backlog_.clear();
    backlog_.push_back({sample->at, window_});
    for (auto& [neighbour, pair] : pairs_) {
      track(neighbour, pair, backlog_.back());
      run(neighbour);
    }
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(last_, window_, knows_neighbours_, backlog_, pairs_); }

 private:
  void track(Index neighbour, Driver& pair, const Sample& sample) {
    Vector halves(2 * size_);
    for (std::size_t part = 0; part < size_; ++part) {
      halves[part + (index() < neighbour ? 0 : size_)] = 2 * sample.reading[part];
    }
    if (!pair.balancer().own().add({sample.at, std::move(halves)}, monitoring_.rule)) {
      context().warn("a neighbour has not answered for `history` readings, and further ones are not compared with it");
    }
  }

  // A neighbour's first word may come before the coordinator's.
  Driver& pair_with(Index neighbour) {
    const bool is_root = index() < neighbour;
    const auto [entry, is_new] = pairs_.try_emplace(neighbour);
    Driver& pair = entry->second;
    if (!is_new) return pair;
    pair = Driver(Balancer(is_root, true), kFirstAlarm + Driver::kTimers * neighbour);
    if (is_root) pair.balancer().add_child(neighbour);
    pair.balancer().open();
    for (const Sample& sample : backlog_) track(neighbour, pair, sample);
    if (readings_have_ended()) pair.balancer().own().end();
    return pair;
  }

  void run(Index neighbour, std::optional<TimerId> fired = {}) {
    for (const Estimate& estimate : pair_with(neighbour).run(*this, monitoring_, neighbour, fired).estimates) {
      if (!estimate.first && !estimate.crossed) continue;
      signal_event({{std::string(kTimestampColumn), estimate.at},
                    {"neighbour", std::int64_t{neighbour}},
                    {"similar", estimate.above == similar_is_above_},
                    {"value", *estimate.value}});
    }
  }

  void on_neighbours_changed() override {
    for (const Index neighbour : neighbours()) run(neighbour);
    knows_neighbours_ = true;
    if (!backlog_.empty()) backlog_.erase(backlog_.begin(), backlog_.end() - 1);
  }

  void on_readings_ended() override {
    for (auto& [neighbour, pair] : pairs_) {
      pair.balancer().own().end();
      run(neighbour);
    }
  }

  void on_data(Index from, std::string_view data) override {
    pair_with(from).balancer().take(from, decode<Note>(data));
    run(from);
  }

  void on_alarm(TimerId timer) override { run((timer - kFirstAlarm) / Driver::kTimers, timer); }

  Monitoring monitoring_;
  std::size_t size_;  // Of a sensor's vector.
  bool similar_is_above_;

  Timestamp last_ = kNoWatermark;
  Vector window_;
  bool knows_neighbours_ = false;
  std::vector<Sample> backlog_;  // What a new pair starts with: all vectors at first, and later the last.
  std::map<Index, Driver> pairs_;
};

struct PairChange {
  Index one = 0;
  Index other = 0;
  bool similar = false;

  void serialize(auto& archive, unsigned /*version*/) { archive(one, other, similar); }
};

class Outliers final : public Saved<Outliers, Coordinator> {
 public:
  static OperatorSpec spec() {
    OperatorSpec spec = among_neighbours(coordinator_spec(
        "lift.outliers", "Reports when a sensor comes to have too few similar neighbours, and when it has them again.",
        {{.name = "support",
          .kind = kInteger,
          .help = "The similar neighbours that a sensor needs, or all if it has fewer.",
          .initial = "1",
          .min = 1},
         {.name = "hold",
          .kind = kDuration,
          .help = "How long the pairs' reports are held, to put them in the order of their times.",
          .initial = "30s",
          .min = 0}}));
    spec.outputs.push_back(kPairsPort);
    spec.examples = [] {
      std::vector<Message> messages;
      for (std::int64_t change = 0; change < 12; ++change) {
        const Event event{{"timestamp", Timestamp(1min * change)},
                          {"neighbour", 1 + change % 2},
                          {"similar", change % 5 < 2},
                          {"sensorId", "one"}};
        messages.push_back({.kind = Kind::kEvent, .event = event});
      }
      return std::vector<Example>{{.inputs = {{std::string(kInPort), to_rows(messages)}}}};
    };
    return spec;
  }

  explicit Outliers(const Params& params)
      : Saved(params), support_(params.integer("support")), hold_(params.duration("hold")) {
    require_neighbours(topology());
  }

  std::optional<Schema> describe(const InputSchemas& /*inputs*/) const override { return schema_; }

  void serialize(auto& archive, unsigned /*version*/) { archive(held_, ripe_, judged_at_, similar_, outliers_); }

 private:
  Uid id_of(Index sensor) const {
    const KnownSensor* found = lookup(sensors(), sensor);
    return found != nullptr ? found->id : Uid();
  }

  void on_event(Index sensor, const Event& event) override {
    const auto* neighbour = std::get_if<std::int64_t>(&event.get("neighbour"));
    if (neighbour == nullptr || !event.timestamp()) throw Error("its sensors must be of the type lift.similarity");
    const auto other = static_cast<Index>(*neighbour);
    context().emit(kPairsPort, to_batch(Event(event).set("neighbour", id_of(other))));
    if (held_.empty()) {
      ripe_ = *event.timestamp();
      context().set_timer(kFirstAlarm, hold_);
    }
    held_[*event.timestamp()].push_back({sensor, other, event.get("similar") == Value(true)});
    if (held_.size() > kMostHeldChanges) release(held_.begin()->first);
  }

  void on_alarm(TimerId /*timer*/) override {
    release(ripe_);
    if (held_.empty()) return;
    ripe_ = held_.rbegin()->first;
    context().set_timer(kFirstAlarm, hold_);
  }

  void on_finished() override { release(Timestamp::max()); }

  void on_presence(Index sensor, Presence /*presence*/, const Event& /*report*/) override {
    for (const auto& entry : similar_[sensor]) judge(entry.first);
  }

  void release(Timestamp through) {
    for (; !held_.empty() && held_.begin()->first <= through; held_.erase(held_.begin())) {
      judged_at_ = held_.begin()->first;
      std::set<Index> touched;
      for (const auto& [one, other, similar] : held_.begin()->second) {
        similar_[one][other] = similar_[other][one] = similar;
        touched.insert({one, other});
      }
      for (const Index sensor : touched) judge(sensor);
    }
  }

  // Neighbours that are gone count for nothing.
  void judge(Index sensor) {
    std::int64_t neighbours = 0;
    std::int64_t similar = 0;
    for (const auto& [other, is_similar] : similar_.at(sensor)) {
      const KnownSensor* found = lookup(sensors(), other);
      if (found != nullptr && found->presence != Presence::kPresent) continue;
      ++neighbours;
      similar += is_similar ? 1 : 0;
    }
    const bool is_outlier = similar < std::min(support_, neighbours);
    if (is_outlier ? !outliers_.insert(sensor).second : outliers_.erase(sensor) == 0) return;
    BatchBuilder row(schema_);
    row.add({judged_at_, id_of(sensor), is_outlier, similar, neighbours});
    context().emit(row.finish());
  }

  Schema schema_{{{std::string(kTimestampColumn), Type::kTimestamp},
                  {std::string(kSensorIdColumn), Type::kText},
                  {"outlier", Type::kBool},
                  {"similar", Type::kInt},
                  {"neighbours", Type::kInt}}};
  std::int64_t support_;
  Duration hold_;

  std::map<Timestamp, std::vector<PairChange>> held_;
  Timestamp ripe_;  // The newest time that was held when the timer was set.
  Timestamp judged_at_;
  std::map<Index, std::map<Index, bool>> similar_;
  std::set<Index> outliers_;
};

}  // namespace

void add_outliers(Registry& registry) {
  registry.add<Similarity>();
  registry.add<Outliers>();
}

}  // namespace bennu::lift

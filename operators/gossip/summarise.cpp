#include <algorithm>
#include <deque>

#include "base/event.hpp"
#include "operators/api/harness.hpp"
#include "operators/gossip/clustering.hpp"
#include "operators/gossip/operators.hpp"

// gossip.summarise: turns a device's readings into a few possible states.
namespace bennu::gossip {
namespace {

constexpr std::string_view kHistoryPort = "history";

struct Reading {
  std::optional<Timestamp> time;
  Point point;

  void serialize(auto& archive, unsigned /*version*/) { archive(time, point); }
};

class Summarise final : public Stateful<Summarise> {
 public:
  explicit Summarise(const Params& params)
      : of_(dimensions_in(params)),
        k_(static_cast<std::size_t>(params.integer("k"))),
        chooses_k_(params.flag("choose_k")),
        smallest_(static_cast<std::size_t>(params.integer("smallest_cluster"))),
        train_on_(static_cast<std::size_t>(params.integer("train_on"))),
        retrain_every_(params.integer(params.has("retrain_every") ? "retrain_every" : "train_on")),
        send_factor_(params.integer("send_factor")) {
    if (smallest_ > train_on_) {
      throw UsageError(Problem{.key = "smallest_cluster", .cause = "it is more than `train_on`"});
    }
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    check_dimensions(inputs, of_);
    return schema_of_points(of_);
  }

  void on_batch(const Batch& rows, Context& context) override {
    const bool is_history = context.input() == kHistoryPort;
    BatchBuilder sent(schema_of_points(of_));
    Selection unfit;
    for (std::uint32_t row = 0; row < rows.rows(); ++row) {
      std::optional<Point> point = point_at(rows, row, of_);
      if (!is_history) {
        is_due_ |= readings_++ % send_factor_ == 0;
        if (!point) unfit.push_back(row);
        if (point && is_due_) unsent_ = {Event(rows, row).timestamp(), *point};
      }
      send(sent);
      learn(std::move(point), context.random());
      send(sent);
    }
    context.emit(sent.finish());
    if (!unfit.empty()) context.reject(rows.select(unfit), "a column of `of` has no number, or one beyond 1e100");
  }

  void on_end(Context& context) override {
    if (unsent_) context.warn("it has sent no state, as it had fewer readings than `train_on`");
  }

  Timestamp output_watermark(Timestamp input) const override {
    return unsent_ ? std::min(input, unsent_->time.value_or(input)) : input;
  }

  void serialize(auto& archive, unsigned /*version*/) {
    archive(recent_, since_training_, states_, readings_, is_due_, unsent_);
    const auto fits = [this](const Point& point) { return point.size() == of_.size(); };
    Reader::require(std::ranges::all_of(states_, fits) && (!unsent_ || fits(unsent_->point)) &&
                        std::ranges::all_of(recent_, [&](const auto& point) { return !point || fits(*point); }),
                    "its readings have other dimensions");
  }

 private:
  void send(BatchBuilder& sent) {
    if (!unsent_ || states_.empty()) return;
    std::vector<Value> row{unsent_->time ? Value(*unsent_->time) : Value()};
    for (const double value : states_[nearest(states_, unsent_->point)]) row.emplace_back(value);
    sent.add(row);
    unsent_.reset();
    is_due_ = false;
  }

  // A gap in the readings takes a place too, so that `train_on` stays a span of time.
  void learn(std::optional<Point> reading, Random& random) {
    recent_.push_back(std::move(reading));
    while (recent_.size() > train_on_) recent_.pop_front();
    ++since_training_;
    if (recent_.size() < train_on_ || (!states_.empty() && since_training_ < retrain_every_)) return;
    std::vector<Point> points;
    for (const std::optional<Point>& point : recent_) {
      if (point) points.push_back(*point);
    }
    if (points.size() < smallest_) return;
    states_ = k_means(points, chooses_k_ ? likeliest_k(points, k_, random) : k_, smallest_, random);
    since_training_ = 0;
  }

  Names of_;
  std::size_t k_;
  bool chooses_k_;
  std::size_t smallest_;
  std::size_t train_on_;
  std::int64_t retrain_every_;
  std::int64_t send_factor_;

  std::deque<std::optional<Point>> recent_;
  std::int64_t since_training_ = 0;
  std::vector<Point> states_;
  std::int64_t readings_ = 0;
  bool is_due_ = false;
  std::optional<Reading> unsent_;  // The latest, while there are no states yet.
};

std::vector<Example> examples() {
  std::vector<std::vector<Value>> rows;
  rows.reserve(40);
  for (std::int64_t row = 0; row < 40; ++row) {
    rows.push_back(
        {Timestamp(30min * row), row == 21 ? Value() : Value(0.1 * static_cast<double>(row * row % 13)), row % 4});
  }
  const Batch readings = batch_of({{"timestamp", Type::kTimestamp}, {"kwh", Type::kDouble}, {"lux", Type::kInt}}, rows);
  return {{.with = {{"of", "kwh"}, {"k", "3"}, {"train_on", "12"}, {"send_factor", "3"}}, .inputs = {{"in", readings}}},
          {.with = {{"of", Names{"kwh", "lux"}}, {"choose_k", "true"}, {"train_on", "16"}},
           .inputs = {{"history", readings}, {"in", readings}}}};
}

}  // namespace

OperatorSpec summarise_spec() {
  using enum ParamKind;
  return {.type = "gossip.summarise",
          .help = "Replaces readings by the nearest of a few possible states, which it finds by k-means.",
          .params =
              {{.name = "of", .kind = kColumns, .help = "The dimensions of a reading.", .required = true},
               {.name = "k", .kind = kInteger, .help = "Possible states.", .initial = "5", .min = 1, .max = kMaxStates},
               {.name = "choose_k",
                .kind = kFlag,
                .help = "Expectation maximisation chooses their number, up to `k`.",
                .initial = "false"},
               {.name = "smallest_cluster",
                .kind = kInteger,
                .help = "Each state is the mean of at least so many readings.",
                .initial = "2",
                .min = 1,
                .max = 1000},
               {.name = "train_on",
                .kind = kInteger,
                .help = "So many of the latest rows of both inputs. It sends nothing until it has them.",
                .initial = "48",
                .min = 1,
                .max = 100'000},
               {.name = "retrain_every", .kind = kInteger, .help = "In rows. The default is `train_on`.", .min = 1},
               {.name = "send_factor",
                .kind = kInteger,
                .help = "It sends a state for one reading in so many.",
                .initial = "1",
                .min = 1}},
          .inputs = {kInPort, kHistoryPort},
          .tunable = {"k", "choose_k", "smallest_cluster", "train_on", "retrain_every", "send_factor"},
          .examples = examples,
          .create = [](const Params& params) { return std::make_unique<Summarise>(params); }};
}

}  // namespace bennu::gossip

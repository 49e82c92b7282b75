#include <fmt/core.h>

#include <algorithm>

#include "base/event.hpp"
#include "operators/api/harness.hpp"
#include "operators/api/missing_rows.hpp"
#include "operators/gossip/node.hpp"
#include "operators/gossip/operators.hpp"

// gossip.aggregate: gives a Node its rounds, its letters and its states, and reports what it counts.
namespace bennu::gossip {
namespace {

constexpr std::string_view kSamplePort = "sample";
constexpr Duration kShortestRound = 1ms;

std::size_t count_in(const Params& params, std::string_view name) {
  return static_cast<std::size_t>(params.integer(name));
}

[[noreturn]] void refuse(std::string key, std::string cause, std::string fix = "") {
  throw UsageError(Problem{.key = std::move(key), .cause = std::move(cause), .fix = std::move(fix)});
}

NodeSetup setup_in(const Params& params) {
  const std::size_t view = count_in(params, "view");
  const std::size_t healing = count_in(params, "healing");
  if (healing > view / 2) refuse("healing", "it is more than half of `view`");
  const std::size_t swapping = params.has("swapping") ? count_in(params, "swapping") : view / 2 - healing;
  if (healing + swapping > view / 2) refuse("swapping", "with `healing`, it is more than half of `view`");
  const std::size_t sessions = count_in(params, "sessions");
  return {
      .sampler = {view, healing, swapping},
      .disseminator = {.members = count_in(params, "members"),
                       .pool = params.has("pool") ? count_in(params, "pool") : 2 * sessions,
                       .sessions = sessions,
                       .strategy = params.text("strategy") == "update" ? Strategy::kUpdate : Strategy::kExploitation},
      .dimensions = dimensions_in(params).size(),
      .contacts = count_in(params, "contacts"),
      .patience = params.integer("patience") * kRoundsPerEpoch};
}

Schema schema_of_estimates(const Names& of) {
  std::vector<Field> fields{{std::string(kTimestampColumn), Type::kTimestamp}};
  for (const char* name : {"interval", "epoch", "count", "missing"}) fields.push_back({name, Type::kInt});
  for (const std::string& dimension : of) {
    const std::string prefix = of.size() == 1 ? "" : dimension + "_";
    for (const char* name : {"average", "sum", "minimum", "maximum", "deviation", "own"}) {
      fields.push_back({prefix + name, Type::kDouble});
    }
    fields.push_back({prefix + "top", Type::kVector});
  }
  for (const char* name : {"sessions", "messages", "false_positives"}) fields.push_back({name, Type::kInt});
  return Schema(std::move(fields));
}

// A reading is a Delivery.
class Aggregate final : public Stateful<Aggregate, Agent> {
 public:
  explicit Aggregate(const Params& params)
      : of_(dimensions_in(params)),
        estimates_(schema_of_estimates(of_)),
        rounds_per_interval_(params.integer("epochs") * kRoundsPerEpoch),
        round_(params.duration("interval") / rounds_per_interval_),
        reports_(params.integer("reports")),
        top_(count_in(params, "top")),
        reporter_(params.integer("reporter")),
        node_(setup_in(params)) {
    if (round_ < kShortestRound) {
      refuse("interval", "an epoch would be shorter than 4ms", "Make it longer, or lower `epochs`.");
    }
    if (reports_ > params.integer("epochs")) refuse("reports", "there can be at most one for each epoch");
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    check_dimensions(inputs, of_);
    return estimates_;
  }

  void on_batch(const Batch& rows, Context& context) override {
    Selection unfit;
    for (std::uint32_t row = 0; row < rows.rows(); ++row) {
      const std::optional<Point> state = point_at(rows, row, of_);
      if (!state) {
        unfit.push_back(row);
        continue;
      }
      node_.select(*state);
      state_time_ = Event(rows, row).timestamp();
      if (!std::exchange(has_begun_, true)) rounds_ = 0;
      owes_report_ = true;
    }
    if (!unfit.empty()) context.reject(rows.select(unfit), "a column of `of` has no number, or one beyond 1e100");
  }

  void on_input_changed(const InputChange& change, Context& /*context*/) override {
    if (change.status == InputStatus::kEnded) owes_report_ = has_begun_;
  }

  Timestamp output_watermark(Timestamp input) const override { return std::min(input, state_time_.value_or(input)); }
  bool has_room() const override { return true; }
  bool is_idle() const override { return !owes_report_; }

  void connect(Surroundings& surroundings) override {
    auto* access = dynamic_cast<PostalAccess*>(&surroundings);
    if (access == nullptr) return;
    postbox_ = &access->postbox();
    if (postbox_->address().index >= kMaxMembers) {
      throw Error(fmt::format("a gossip network may have at most {} nodes", kMaxMembers));
    }
    postbox_->contacts(node_.contacts_wanted());
  }

  Poll poll(Instant now) override {
    // In a Harness it is alone, and has nothing to wait for.
    if (postbox_ == nullptr) return is_idle() ? Poll() : Poll{.reading = encode(Delivery())};
    postbox_->send(std::exchange(unsent_, {}));
    if (next_round_at_ == kNever || std::exchange(is_in_step_, has_begun_) != has_begun_) next_round_at_ = now + lead();
    if (now < next_round_at_) return {.again_at = next_round_at_};
    // Rounds that a pause has cost are not made up for in a rush, as nobody could answer them in time.
    next_round_at_ = std::max(next_round_at_ + round_, now + round_ / 2);
    Delivery delivery{.self = postbox_->address(), .letters = postbox_->collect()};
    if (const std::size_t wanted = node_.contacts_wanted(); wanted > 0) delivery.contacts = postbox_->contacts(wanted);
    return {.reading = encode(delivery)};
  }

  void on_reading(std::string_view reading, Context& context) override {
    Dispatch dispatch = node_.play_round(decode<Delivery>(reading), rounds_ % kRoundsPerEpoch == 0, context.random());
    unsent_ = std::move(dispatch.letters);
    if (dispatch.met_nonsense) context.warn("it has dropped a letter that it cannot read");
    tell_of(dispatch.back, kStatusBack, context);
    tell_of(dispatch.gone, kStatusUnavailable, context);
    ++rounds_;
    if (!has_begun_) return;
    if (rounds_ * reports_ % rounds_per_interval_ < reports_) report(context);
    if (rounds_ % rounds_per_interval_ == 0) owes_report_ = false;
  }

  void serialize(auto& archive, unsigned /*version*/) {
    archive(node_, has_begun_, owes_report_, rounds_, state_time_, reported_);
  }

 private:
  // Of the first round after its first row. Rounds then stay clear of the rows that come every interval, so a report
  // is never overtaken by the next state. It differs between nodes, which spreads their letters.
  Duration lead() const {
    constexpr int kSteps = 1024;
    return round_ / 4 + round_ / 2 * static_cast<int>(scrambled(postbox_->address().index) % kSteps) / kSteps;
  }

  Value time() const { return state_time_ ? Value(*state_time_) : Value(); }

  void report(Context& context) {
    const Aggregator& aggregator = node_.aggregator();
    const auto number = [](auto value) { return Value(static_cast<std::int64_t>(value)); };
    std::vector<Value> row{time(), number((rounds_ - 1) / rounds_per_interval_),
                           number((rounds_ - 1) / kRoundsPerEpoch),
                           number(std::ranges::count_if(aggregator.members(), &Aggregator::Member::is_counted)),
                           number(std::ranges::count_if(aggregator.members(), &Aggregator::Member::is_missing))};
    for (std::size_t dimension = 0; dimension < of_.size(); ++dimension) {
      const Aggregates all = aggregates_of(aggregator.values(dimension), top_);
      row.insert(row.end(), {all.average, all.sum, all.minimum, all.maximum, all.deviation,
                             node_.disseminator().value()[dimension], all.top});
    }
    const Effort before = std::exchange(reported_, node_.effort());
    row.insert(row.end(), {number(reported_.sessions - before.sessions), number(reported_.messages - before.messages),
                           number(aggregator.false_positives())});
    BatchBuilder builder(estimates_);
    builder.add(row);
    const Batch estimates = builder.finish();
    context.emit(estimates);
    if (context.index() == reporter_) context.emit(kSamplePort, estimates);
  }

  void tell_of(const std::vector<std::uint32_t>& members, std::string_view status, Context& context) const {
    if (members.empty()) return;
    const Schema schema = missing_schema(schema_of_points(of_));
    BatchBuilder builder(schema);
    for (const std::uint32_t index : members) {
      std::vector<Value> row{time()};
      for (const double value : node_.aggregator().value_of(index)) row.emplace_back(value);
      row.resize(schema.size());
      row[*schema.find(kSensorStatusColumn)] = std::string(status);
      row[*schema.find(kSensorInputColumn)] = fmt::format("[{}]", index);
      const std::string& where = node_.aggregator().members()[index].address.where;
      row[*schema.find(kSensorNodeColumn)] = where.substr(where.find('@') + 1);  // Without its key.
      builder.add(row);
    }
    context.emit(kMissingPort, builder.finish());
  }

  Names of_;
  Schema estimates_;
  Round rounds_per_interval_;
  Duration round_;
  std::int64_t reports_;
  std::size_t top_;
  std::int64_t reporter_;

  Node node_;
  bool has_begun_ = false;
  bool owes_report_ = false;
  Round rounds_ = 0;  // Since its first row, once it has had one.
  std::optional<Timestamp> state_time_;
  Effort reported_;

  Postbox* postbox_ = nullptr;
  std::vector<Letter> unsent_;  // They leave once their round is committed, and a crash may lose them.
  Instant next_round_at_ = kNever;
  bool is_in_step_ = false;
};

std::vector<Example> examples() {
  const Batch states = batch_of({{"timestamp", Type::kTimestamp}, {"kwh", Type::kDouble}, {"volts", Type::kInt}},
                                {{Timestamp(0min), 0.5, 230}, {Timestamp(30min), {}, 231}, {Timestamp(1h), 1.25, 229}});
  return {{.with = {{"of", "kwh"}}, .inputs = {{"in", states}}},
          {.with = {{"of", Names{"kwh", "volts"}}, {"epochs", "3"}, {"reports", "3"}}, .inputs = {{"in", states}}}};
}

}  // namespace

OperatorSpec aggregate_spec() {
  const auto count = [](std::string_view name, std::string_view help, std::string_view initial, double min,
                        double max) {
    return ParamSpec{
        .name = name, .kind = ParamKind::kInteger, .help = help, .initial = initial, .min = min, .max = max};
  };
  return {
      .type = "gossip.aggregate",
      .help = "With `each`: every instance learns the aggregates of all instances' latest rows, with no coordinator.",
      .role = Role::kAgent,
      .params = {{.name = "of", .kind = ParamKind::kColumns, .help = "The numbers to aggregate.", .required = true},
                 {.name = "interval",
                  .kind = ParamKind::kDuration,
                  .help = "By the clock, from its first row. It reports at the end of each.",
                  .initial = "30m",
                  .max = 366 * 86'400},
                 count("epochs", "In an interval. Each has four rounds of peer sampling.", "14", 1, 100'000),
                 count("reports", "In an interval.", "1", 1, 100'000),
                 count("sessions", "The most that a node begins in an epoch.", "40", 1, 1000),
                 {.name = "strategy",
                  .kind = ParamKind::kChoice,
                  .help = "Whether unexploited or outdated aggregators go first.",
                  .initial = "exploitation",
                  .choices = {"exploitation", "update"}},
                 count("pool", "Aggregators of each kind in the pool. The default is twice `sessions`.", "", 1, 10'000),
                 count("members", "How many nodes the Bloom filters are made for.", "1000", 1, kMaxMembers),
                 count("view", "Peers in a node's view.", "40", 4, 1000),
                 count("healing", "Of the oldest of them, so many give way in an exchange.", "2", 0, 500),
                 count("swapping", "Of those sent, so many do. The default is half of `view`, less `healing`.", "", 0,
                       500),
                 count("contacts", "Nodes that it knows at its start.", "3", 1, 64),
                 count("patience", "Epochs for which a silent node is asked, before it is missing.", "4", 1, 100'000),
                 count("top", "How many of the largest states it reports.", "3", 0, 1000),
                 count("reporter", "The index of the instance whose reports also go to `sample`.", "0", 0,
                       kMaxMembers)},
      .outputs = {kOutPort, kSamplePort},
      .addressed = {kSamplePort},
      .local = true,
      .tunable = {"reports", "sessions", "strategy", "pool", "view", "healing", "swapping", "contacts", "patience",
                  "top", "reporter"},
      .examples = examples,
      .create = [](const Params& params) { return std::make_unique<Aggregate>(params); }};
}

}  // namespace bennu::gossip

#include <fmt/core.h>

#include <set>

#include "base/containers.hpp"
#include "base/event.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "operators/sketch/operators.hpp"
#include "operators/sketch/periodic.hpp"
#include "operators/sketch/rows.hpp"
#include "operators/stream/keys.hpp"

namespace bennu::sketch {
namespace {

constexpr std::string_view kSketchesColumn = "sketches";

// Sketches of one shape. Those with times wait to be merged all at once, as each merge may cost them accuracy.
class Pile {
 public:
  // Empty if it fits.
  std::string mismatch(const Sketch& sketch) const {
    if (!whole_ || shape_of(*whole_) == shape_of(sketch)) return "";
    return fmt::format("it is {}, which cannot be merged into {}", shape_of(sketch), shape_of(*whole_));
  }

  void add(Sketch sketch) {
    if (auto* timed = std::get_if<EcmSketch>(&sketch)) {
      if (!whole_) whole_ = timed->blank();
      waiting_.push_back(std::move(*timed));
    } else if (!whole_) {
      whole_ = std::move(sketch);
    } else if (auto* counts = std::get_if<CountMin>(&*whole_)) {
      counts->merge(std::get<CountMin>(sketch));
    } else {
      std::get<DistinctCount>(*whole_).merge(std::get<DistinctCount>(sketch));
    }
  }

  // After an `add`.
  const Sketch& merged_until(Timestamp end) {
    if (auto* timed = std::get_if<EcmSketch>(&*whole_)) {
      std::vector<const EcmSketch*> parts(waiting_.size());
      std::ranges::transform(waiting_, parts.begin(), [](const EcmSketch& part) { return &part; });
      timed->merge(parts);
      timed->advance_to(end);
      waiting_.clear();
    }
    return *whole_;
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(whole_, waiting_); }

 private:
  std::optional<Sketch> whole_;
  std::vector<EcmSketch> waiting_;
};

struct Merger {
  Row key;
  Pile pile;
  std::set<std::string> sensors;               // Of the open period.
  std::int64_t sketches = 0;                   // In the pile.
  std::map<Timestamp, std::int64_t> expiring;  // Those of them that will leave a window, by when.

  void serialize(auto& archive, unsigned /*version*/) { archive(key, pile, sensors, sketches, expiring); }
};

Batch example_of(const std::function<Sketch(Timestamp start, int sensor)>& make) {
  BatchBuilder rows(Schema({{std::string(kTimestampColumn), Type::kTimestamp},
                            {std::string(kSensorColumn), Type::kText},
                            {std::string(kSketchColumn), Type::kBytes}}));
  for (Timestamp start; start < Timestamp(1min); start += 10s) {
    for (int sensor = 0; sensor < (start < Timestamp(40s) ? 3 : 2); ++sensor) {
      rows.add({start, fmt::format("s{}", sensor), as_value(make(start, sensor))});
    }
  }
  return rows.finish();
}

Batch example_windows() {
  return example_of([](Timestamp start, int sensor) {
    EcmSketch sketch(Grid::with(0.3, 0.2), 25s, 0.25);
    for (int event = 0; event < 30; ++event) sketch.add(std::to_string(event % (sensor + 1)), start + 300ms * event);
    return sketch;
  });
}

class Merge final : public PeriodicWith<std::map<Bytes, Merger, std::less<>>> {
 public:
  static OperatorSpec spec() {
    ParamSpec max_keys = stream::Keys::max_keys_param();
    max_keys.initial = "10000";
    return declare(
        {.type = "sketch.merge",
         .help = "Merges the sketches of each period into one, and counts them in `sketches`.",
         .params = {{.name = "cumulative",
                     .kind = ParamKind::kFlag,
                     .help = "Whether the result also holds the earlier periods: all, or those in a sketch's window.",
                     .initial = "false"},
                    stream::Keys::by_param(),
                    max_keys},
         .key_param = "by",
         .examples =
             [] {
               return std::vector<Example>{
                   {.with = {{"period", "20s"}, {"by", "sensorId"}}, .inputs = {{"in", example_sketches()}}},
                   {.with = {{"period", "10s"}, {"cumulative", "true"}}, .inputs = {{"in", example_windows()}}}};
             }},
        "The time whose sketches are merged: the senders' period, or a multiple of it.");
  }

  explicit Merge(const Params& params) : PeriodicWith(params), keys_(params), cumulative_(params.flag("cumulative")) {}

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    require_columns(inputs, {std::string(kSketchColumn)});
    return keyed_schema(inputs, keys_.by(),
                        {{std::string(kSketchesColumn), Type::kInt}, {std::string(kSketchColumn), Type::kBytes}});
  }

 private:
  void add(const Batch& rows, Context& context) override {
    KeyReader keys = keys_.read(rows, context);
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      std::optional<Sketch> sketch = sketch_in(rows, row, context);
      if (!sketch) continue;
      const Bytes key(keys.key(row));
      if (!state().contains(key)) {
        if (state().size() >= keys_.most()) {
          reject_row(rows, row, keys_.too_many(), context);
          continue;
        }
        state()[key].key.copy(rows, keys_.by(), row);
      }
      const std::string fault = merge(std::move(*sketch), Event(rows, row), state()[key]);
      if (!fault.empty()) reject_row(rows, row, fault, context);
    }
  }

  // Returns why not.
  std::string merge(Sketch sketch, const Event& event, Merger& into) const {
    if (std::string mismatch = into.pile.mismatch(sketch); !mismatch.empty()) return mismatch;
    const std::string sensor = to_text(event.get(kSensorColumn));
    if (!sensor.empty() && !into.sensors.insert(encode(std::pair(sensor, event.timestamp()))).second) {
      return fmt::format("sensor {} has already sent a sketch with this timestamp", in_quotes(sensor));
    }
    const Value given = event.get(kSketchesColumn);
    const auto* number = std::get_if<std::int64_t>(&given);
    const std::int64_t sketches = number != nullptr ? std::clamp<std::int64_t>(*number, 0, kMaxCount) : 1;
    into.sketches = capped_sum(into.sketches, sketches);
    if (const auto* timed = std::get_if<EcmSketch>(&sketch)) {
      std::int64_t& expiring = into.expiring[period_start() + period() + timed->window()];
      expiring = capped_sum(expiring, sketches);
    }
    into.pile.add(std::move(sketch));
    return "";
  }

  void close(Context& context) override {
    const Timestamp end = period_start() + period();
    std::vector<Row> rows;
    for (auto entry = state().begin(); entry != state().end();) {
      Merger& merger = entry->second;
      const bool slides = !merger.expiring.empty();
      for (auto& old = merger.expiring; !old.empty() && old.begin()->first <= end; old.erase(old.begin())) {
        merger.sketches -= old.begin()->second;
      }
      merger.sensors.clear();
      rows.emplace_back(Row::at(period_start()))
          .set(merger.key)
          .set(kSketchesColumn, merger.sketches)
          .set(kSketchColumn, as_value(merger.pile.merged_until(end)));
      entry = cumulative_ && !(slides && merger.expiring.empty()) ? std::next(entry) : state().erase(entry);
    }
    emit_rows(rows, context);
  }

  stream::Keys keys_;
  bool cumulative_;
};

class Query final : public Operator {
 public:
  static OperatorSpec spec() {
    return {.type = "sketch.query",
            .help = "Replaces each row's sketch by an `estimate`, and the range from `low` to `high` around it.",
            .params = {{.name = "keys",
                        .kind = ParamKind::kTexts,
                        .help = "For each counted column, in order, the values to ask for, between commas. Every "
                                "combination gets a row. Without it, the total."},
                       stream::span_param("range", "How far back to count. Without it, a sketch's whole window.")},
            .stateless = true,
            .examples = [] {
              return std::vector<Example>{{.inputs = {{"in", example_sketches()}}},
                                          {.with = {{"keys", NamedTexts{{"n", "0, 1"}}}, {"range", "5s"}},
                                           .inputs = {{"in", example_windows()}}}};
            }};
  }

  explicit Query(const Params& params) {
    if (params.has("range")) range_ = params.duration("range");
    for (const auto& [column, list] : params.named_texts("keys")) combine(column, split_list(list));
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    require_columns(inputs, {std::string(kSketchColumn)});
    const Schema* input = lookup(inputs, kInPort);
    if (input == nullptr) return std::nullopt;
    Row row;
    for (const Field& field : input->fields()) {
      if (field.name != kSketchColumn) row.set(field.name, field.type, {});
    }
    return Schema(answer(row, questions_.front(), {}).fields);
  }

  void on_batch(const Batch& rows, Context& context) override {
    Names kept = rows.schema().names();
    std::erase(kept, kSketchColumn);
    std::vector<Row> answers;
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      const std::optional<Sketch> sketch = sketch_in(rows, row, context);
      if (!sketch) continue;
      if (const std::string fault = fault_of(*sketch); !fault.empty()) {
        reject_row(rows, row, fault, context);
        continue;
      }
      const Row common = Row().copy(rows, kept, row);
      for (const Question& question : questions_) answers.push_back(answer(common, question, ask(*sketch, question)));
      if (answers.size() >= kBatchRows) emit_rows(std::exchange(answers, {}), context);
    }
    emit_rows(answers, context);
  }

 private:
  static constexpr std::size_t kMaxQuestions = 10'000;

  struct Question {
    Row columns;
    std::optional<std::string> key;
  };

  void combine(const std::string& column, const Names& values) {
    if (values.empty()) throw UsageError(Problem{.key = "keys", .cause = in_quotes(column) + " has no value"});
    if (questions_.size() * values.size() > kMaxQuestions) {
      throw UsageError(
          Problem{.key = "keys", .cause = fmt::format("there are more than {} combinations", kMaxQuestions)});
    }
    for (const Question& begun : std::exchange(questions_, {})) {
      for (const std::string& value : values) {
        questions_.push_back(
            {Row(begun.columns).set(column, value), begun.key ? *begun.key + kKeySeparator + value : value});
      }
    }
  }

  std::string fault_of(const Sketch& sketch) const {
    const auto* timed = std::get_if<EcmSketch>(&sketch);
    if (range_ && timed == nullptr) return "`range` is set, but its sketch holds no times";
    if (range_ && *range_ > timed->window()) return "`range` is longer than its sketch's window";
    const bool knows_keys = !std::holds_alternative<DistinctCount>(sketch);
    return questions_.front().key && !knows_keys ? "`keys` is set, but a distinct count has none" : "";
  }

  Estimate ask(const Sketch& sketch, const Question& question) const {
    const std::optional<std::string>& key = question.key;
    const Duration range = range_.value_or(Duration::max());
    return std::visit(
        Overloaded{[&](const CountMin& counts) { return key ? counts.count(*key) : counts.total(); },
                   [&](const EcmSketch& timed) { return key ? timed.count(*key, range) : timed.total(range); },
                   [](const DistinctCount& distinct) { return distinct.count(); }},
        sketch);
  }

  static Row answer(Row row, const Question& question, Estimate estimate) {
    row.set(question.columns).set("estimate", estimate.value).set("low", estimate.low).set("high", estimate.high);
    return row;
  }

  std::optional<Duration> range_;
  std::vector<Question> questions_ = std::vector<Question>(1);
};

}  // namespace

Batch example_sketches() {
  return example_of([](Timestamp start, int sensor) {
    DistinctCount sketch(8, 0);
    const std::int64_t first = start.time_since_epoch() / 1s + 10 * sensor;
    for (std::int64_t item = first; item < first + 25; ++item) sketch.add(ItemHash()(std::to_string(item)));
    return sketch;
  });
}

void add_merge_and_query(Registry& registry) {
  registry.add<Merge>();
  registry.add<Query>();
}

}  // namespace bennu::sketch

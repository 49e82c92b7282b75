#include <fmt/core.h>

#include <cmath>

#include "base/event.hpp"
#include "base/text.hpp"
#include "operators/sketch/key_file.hpp"
#include "operators/sketch/operators.hpp"
#include "operators/sketch/periodic.hpp"
#include "operators/sketch/rows.hpp"
#include "operators/stream/keys.hpp"
#include "operators/stream/operators.hpp"

namespace bennu::sketch {
namespace {

using enum ParamKind;

ParamSpec number_param(std::string_view name, std::string_view help, std::string_view initial, double min) {
  return {.name = name, .kind = kNumber, .help = help, .initial = initial, .min = min, .max = 0.5};
}

ParamSpec of_param() { return {.name = "of", .kind = kColumns, .help = "The columns to count.", .required = true}; }
ParamSpec weight_param() {
  return {.name = "weight", .kind = kColumn, .help = "How often a row counts: a whole number. Without it, once."};
}
ParamSpec error_param() {
  return number_param("error", "By how much a key may be overcounted, as a share of all counts.", "0.01", 5e-5);
}
ParamSpec risk_param() { return number_param("risk", "The probability of a larger error.", "0.01", 1e-6); }
ParamSpec window_param() { return stream::span_param("window", "How far back it can count.", true); }
ParamSpec time_error_param() {
  return number_param("time_error", "The relative error of a count over a part of the stream.", "0.05", 1e-4);
}

Example example_with(Settings with) {
  with.emplace("period", "3s");
  return {.with = std::move(with), .inputs = {{std::string(kInPort), stream::example_readings()}}};
}

struct Group {
  Row key;
  Sketch sketch;

  void serialize(auto& archive, unsigned /*version*/) { archive(key, sketch); }
};

// Puts out a new sketch of each period's rows, for each key.
class Summariser : public PeriodicWith<std::map<Bytes, Group, std::less<>>> {
 public:
  std::optional<Schema> describe(const InputSchemas& inputs) const final {
    require_columns(inputs, of_, "of");
    require_columns(inputs, weight_, "weight");
    std::vector<Field> others{{std::string(kSketchColumn), Type::kBytes}};
    if (sensor_) others.insert(others.begin(), {std::string(kSensorColumn), Type::kText});
    return keyed_schema(inputs, keys_.by(), others);
  }

 protected:
  static OperatorSpec declare(OperatorSpec spec) {
    ParamSpec max_keys = stream::Keys::max_keys_param();
    max_keys.initial = "10000";
    spec.params.push_back({.name = "sensor", .help = "A name for the column `sensorId`, such as `${node}`."});
    spec.params.push_back(stream::Keys::by_param());
    spec.params.push_back(max_keys);
    spec.key_param = "by";
    return Periodic::declare(std::move(spec), "The time that each sketch sums up.");
  }

  explicit Summariser(const Params& params)
      : PeriodicWith(params), keys_(params), of_(params.names("of")), weight_(params.names("weight")) {
    if (params.has("of") && of_.empty()) throw UsageError(Problem{.key = "of", .cause = "it names no column"});
    if (params.has("sensor")) sensor_ = params.text("sensor");
  }

 private:
  // For the open period.
  virtual Sketch blank() = 0;
  virtual void count(Sketch& sketch, std::string_view item, Timestamp time, std::int64_t weight) = 0;

  void add(const Batch& rows, Context& context) final {
    warn_of_absent(rows, of_, "of", context);
    warn_of_absent(rows, weight_, "weight", context);
    KeyReader keys = keys_.read(rows, context);
    const KeyReader items(rows, of_);
    const stream::Times times(rows);
    std::string item;
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      if (stream::missing_in_key(items, row) > 0) continue;
      const std::optional<std::int64_t> weight = weight_of(Event(rows, row));
      Sketch* sketch = weight ? sketch_for(keys.key(row), rows, row) : nullptr;
      if (sketch == nullptr) {
        reject_row(rows, row, weight ? keys_.too_many() : "its weight is not a whole number from 0 to 10^15", context);
        continue;
      }
      spell(items.columns(), row, item);
      count(*sketch, item, times[row], *weight);
    }
  }

  // As text, so that a query can name it whatever its type.
  static void spell(const std::vector<const Column*>& columns, std::size_t row, std::string& item) {
    item.clear();
    for (std::size_t part = 0; part < columns.size(); ++part) {
      if (part > 0) item += kKeySeparator;
      if (columns[part]->type() == Type::kText) {
        item += columns[part]->text(row);
      } else {
        item += to_text(columns[part]->value(row));
      }
    }
  }

  std::optional<std::int64_t> weight_of(const Event& event) const {
    if (weight_.empty()) return 1;
    if (is_missing(event.get(weight_.front()))) return 0;
    const double weight = event.number(weight_.front()).value_or(-1);
    if (weight >= 0 && weight <= 1e15 && weight == std::floor(weight)) return static_cast<std::int64_t>(weight);
    return std::nullopt;
  }

  Sketch* sketch_for(std::string_view key, const Batch& rows, std::size_t row) {
    if (const auto group = state().find(key); group != state().end()) return &group->second.sketch;
    if (state().size() >= keys_.most()) return nullptr;
    return &state().emplace(key, Group{Row().copy(rows, keys_.by(), row), blank()}).first->second.sketch;
  }

  void close(Context& context) final {
    // An empty sketch tells "nothing happened" from "the sensor is gone".
    if (state().empty() && keys_.by().empty()) state().emplace("", Group{{}, blank()});
    std::vector<Row> rows;
    for (auto& [key, group] : std::exchange(state(), {})) {
      if (auto* sliding = std::get_if<EcmSketch>(&group.sketch)) sliding->advance_to(period_start() + period());
      Row& row = rows.emplace_back(Row::at(period_start())).set(group.key);
      if (sensor_) row.set(kSensorColumn, *sensor_);
      row.set(kSketchColumn, as_value(group.sketch));
    }
    emit_rows(rows, context);
  }

  stream::Keys keys_;
  Names of_;
  Names weight_;  // One column, or none.
  std::optional<std::string> sensor_;
};

class CountKeys final : public Summariser {
 public:
  static OperatorSpec spec() {
    return declare({.type = "sketch.count_min",
                    .help = "Sketches how often each value occurs in each period.",
                    .params = {of_param(), weight_param(), error_param(), risk_param()},
                    .examples = [] {
                      return std::vector{example_with({{"of", "sensor"}, {"weight", "zone"}, {"sensor", "a"}}),
                                         example_with({{"of", Names{"sensor", "n"}}, {"by", "zone"}})};
                    }});
  }

  explicit CountKeys(const Params& params)
      : Summariser(params), grid_(Grid::with(params.number("error"), params.number("risk"))) {}

 private:
  Sketch blank() override { return CountMin(grid_); }
  void count(Sketch& sketch, std::string_view item, Timestamp /*time*/, std::int64_t weight) override {
    std::get<CountMin>(sketch).add(item, weight);
  }

  Grid grid_;
};

class CountInWindow : public Summariser {
 public:
  static OperatorSpec spec() {
    return declare(
        {.type = "sketch.ecm",
         .help = "Sketches how often each value occurs, and when, for counts over a sliding window.",
         .params = {of_param(), weight_param(), window_param(), error_param(), risk_param(), time_error_param()},
         .examples = [] { return std::vector{example_with({{"of", "sensor"}, {"window", "10s"}})}; }});
  }

  explicit CountInWindow(const Params& params)
      : Summariser(params),
        blank_(params.has("of") ? Grid::with(params.number("error"), params.number("risk")) : Grid(),
               params.duration("window"), params.number("time_error")) {}

 private:
  Sketch blank() final { return blank_; }
  void count(Sketch& sketch, std::string_view item, Timestamp time, std::int64_t weight) final {
    std::get<EcmSketch>(sketch).add(item, time, weight);
  }

  EcmSketch blank_;
};

class Histogram final : public CountInWindow {
 public:
  static OperatorSpec spec() {
    return declare({.type = "sketch.histogram",
                    .help = "Sketches when rows occur in an exponential histogram, for counts over a sliding window.",
                    .params = {weight_param(), window_param(), time_error_param()},
                    .examples = [] { return std::vector{example_with({{"window", "10s"}, {"time_error", "0.5"}})}; }});
  }

  using CountInWindow::CountInWindow;
};

class CountDistinct final : public Summariser {
 public:
  static OperatorSpec spec() {
    return declare(
        {.type = "sketch.distinct",
         .help = "Sketches how many different values occur in each period.",
         .params = {of_param(),
                    number_param("error", "The relative standard error.", "0.02", 0.0025),
                    {.name = "key_file",
                     .kind = kPath,
                     .help = "A secret of 32 to 4,096 bytes. Without it, anyone can test a sketch for a value."},
                    {.name = "make_key",
                     .kind = kFlag,
                     .help =
                         "Whether a random `key_file` is made if there is none. Sensors on other machines need a copy.",
                     .initial = "false"},
                    stream::span_param("rekey_every", "How long one hash key lasts. Without it, for one period.")},
         .examples = [] {
           Example keyed = example_with({{"of", "temp"}, {"key_file", "key"}, {"rekey_every", "6s"}});
           keyed.files = {{"key", Bytes(kFewestKeyBytes, 'k')}};
           return std::vector{example_with({{"of", "temp"}, {"by", "sensor"}}), keyed};
         }});
  }

  explicit CountDistinct(const Params& params)
      : Summariser(params),
        bits_(DistinctCount::bits_for(params.number("error"))),
        key_file_(params.has("key_file") ? params.text("key_file") : ""),
        makes_key_(params.flag("make_key")),
        rekey_every_(params.has("rekey_every") ? params.duration("rekey_every") : period()) {
    if ((makes_key_ || params.has("rekey_every")) && key_file_.empty()) {
      throw UsageError(Problem{.key = "key_file", .cause = "`make_key` and `rekey_every` need it"});
    }
    if (rekey_every_ % period() != 0us) {
      throw UsageError(Problem{.key = "rekey_every", .cause = "it is not a multiple of `period`"});
    }
  }

  // The secret is read anew, so that no checkpoint holds it.
  void begin(Beginning /*why*/) override {
    if (makes_key_) make_key_unless_present(key_file_);
    read_secret();
  }
  void load(const SavedState& saved) override {
    Summariser::load(saved);
    read_secret();
    for (const auto& [key, group] : state()) {
      if (shape_of(group.sketch) != shape_of(blank())) {
        throw Error("the key in " + in_quotes(key_file_) + " has changed in the middle of a period",
                    "Put the old one back, or use `bennu reset`.");
      }
    }
  }

 private:
  void read_secret() {
    if (!key_file_.empty()) secret_ = read_key(key_file_);
  }

  const ItemHash& hash() {
    const Timestamp epoch = floor_to(period_start(), rekey_every_);
    if (!secret_.empty() && std::exchange(epoch_, epoch) != epoch) hash_ = {secret_, epoch.time_since_epoch().count()};
    return hash_;
  }

  Sketch blank() override { return DistinctCount(bits_, hash().key_id()); }
  void count(Sketch& sketch, std::string_view item, Timestamp /*time*/, std::int64_t /*weight*/) override {
    std::get<DistinctCount>(sketch).add(hash()(item));
  }

  std::uint32_t bits_;
  std::string key_file_;
  bool makes_key_;
  Duration rekey_every_;
  Bytes secret_;
  Timestamp epoch_ = kNoWatermark;  // Of hash_.
  ItemHash hash_;
};

}  // namespace
}  // namespace bennu::sketch

void bennu::add_sketch_operators(Registry& registry) {
  registry.add<sketch::CountKeys>();
  registry.add<sketch::CountInWindow>();
  registry.add<sketch::Histogram>();
  registry.add<sketch::CountDistinct>();
  sketch::add_merge_and_query(registry);
  sketch::add_crowds(registry);
  sketch::add_reports(registry);
}

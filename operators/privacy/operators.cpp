#include "operators/privacy/operators.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/containers.hpp"
#include "base/event.hpp"
#include "base/text.hpp"
#include "operators/privacy/algorithm.hpp"
#include "operators/sketch/periodic.hpp"
#include "operators/sketch/rows.hpp"
#include "operators/stream/keys.hpp"

namespace bennu::privacy {
namespace {

using sketch::Row;

Batch example_people() {
  BatchBuilder rows(Schema({{std::string(kTimestampColumn), Type::kTimestamp},
                            {"person", Type::kInt},
                            {"latitude", Type::kDouble},
                            {"longitude", Type::kDouble},
                            {"distances", Type::kVector},
                            {"places", Type::kText},
                            {"home", Type::kText}}));
  Random random(1);
  for (std::int64_t row = 0; row < 40; ++row) {
    rows.add({Timestamp(1s * row), row % 17, row == 5 ? Value() : Value(47 + random.fraction()), 8 + random.fraction(),
              Numbers{1000 * random.fraction(), 20}, fmt::format("a, b{}, c{}", row % 2, row % 7),
              fmt::format("h{}", row % 3)});
  }
  return rows.finish();
}

Example example(const char* data, const char* attack, Setting of, Settings with) {
  with.insert({{"data", data}, {"attack", attack}, {"of", std::move(of)}});
  return {.with = std::move(with), .inputs = {{std::string(kInPort), example_people()}}};
}

// The parameters that choose an algorithm, and the columns that hold its objects.
class Subject {
 public:
  static std::vector<ParamSpec> declare(bool multi_source, const std::vector<ParamSpec>& further) {
    std::vector<ParamSpec> params{
        {.name = "data",
         .kind = ParamKind::kChoice,
         .help = "What each row holds.",
         .required = true,
         .choices = data_type_names()},
        {.name = "attack",
         .kind = ParamKind::kChoice,
         .help =
             multi_source ? "What to prevent: profile or history." : "What to prevent: all but profile and history.",
         .required = true,
         .choices = attack_type_names()},
        {.name = "of",
         .kind = ParamKind::kColumns,
         .help = "The columns to protect: numbers and vectors, taken together; or one text, with commas between items.",
         .required = true}};
    for (const auto& more : {PrivacyAlgorithm::parameters(multi_source), further}) {
      params.insert(params.end(), more.begin(), more.end());
    }
    return params;
  }

  Subject(const Params& params, bool multi_source)
      : data_(data_type_named(params.text("data"))),
        attack_(attack_type_named(params.text("attack"))),
        of_(params.names("of")),
        algorithm_(PrivacyAlgorithm::get_instance(data_, attack_)) {
    if (is_multi_source(attack_) != multi_source) {
      throw UsageError(
          Problem{.key = "attack",
                  .cause = multi_source ? "this attack is prevented on each person's own rows"
                                        : "this attack is prevented by hiding people in groups",
                  .fix = multi_source ? "Use the type privacy.protect." : "Use the type privacy.anonymise."});
    }
    if (of_.empty() || (!is_numeric() && of_.size() > 1) || contains(of_, kTimestampColumn)) {
      throw UsageError(Problem{
          .key = "of", .cause = is_numeric() ? "it must name columns of numbers" : "it must name one column of text"});
    }
    Settings own;
    for (const ParamSpec& spec : PrivacyAlgorithm::parameters(multi_source)) {
      if (params.has(spec.name)) own.emplace(spec.name, params.text(spec.name));
    }
    algorithm_->set_parameters(own);
  }

  PrivacyAlgorithm& algorithm() { return *algorithm_; }
  AttackType attack() const { return attack_; }
  const Names& of() const { return of_; }

  void check(const InputSchemas& inputs) const {
    sketch::require_columns(inputs, of_, "of");
    const Schema* input = lookup(inputs, kInPort);
    for (const std::string& name : of_) {
      if (input == nullptr || fits((*input)[*input->find(name)].type)) continue;
      throw UsageError(
          Problem{.key = "of", .cause = in_quotes(name) + (is_numeric() ? " holds no numbers" : " is not text")});
    }
  }

  // Nothing if it is rejected.
  std::optional<PersonalData> read(const Batch& rows, std::size_t row, Context& context) const {
    PersonalData object = object_in(rows, row);
    const std::string fault = algorithm_->fault_of(object);
    if (fault.empty()) return object;
    reject(rows, row, "the row cannot be protected, as " + fault, context);
    return std::nullopt;
  }

  // With its time alone, as the rest may be what must not get out.
  static void reject(const Batch& rows, std::size_t row, const std::string& reason, Context& context) {
    sketch::emit_rows({Row().copy(rows, {std::string(kTimestampColumn)}, row).set(kReasonColumn, reason)}, context,
                      kRejectedPort);
  }

 private:
  bool is_numeric() const { return data_ == DataType::kVector || data_ == DataType::kTrajectories; }
  bool fits(Type type) const {
    return is_numeric() ? type == Type::kInt || type == Type::kDouble || type == Type::kVector : type == Type::kText;
  }

  PersonalData object_in(const Batch& rows, std::size_t row) const {
    Numbers numbers;
    for (const std::string& name : of_) {
      const Column* column = rows.find(name);
      if (column == nullptr || !column->has(row) || !fits(column->type())) return {};
      if (!is_numeric()) return {sketch::split_list(column->text(row))};
      if (column->type() == Type::kVector) {
        numbers.insert(numbers.end(), column->vector(row).begin(), column->vector(row).end());
      } else {
        numbers.push_back(Event(rows, row).number(name).value_or(NAN));
      }
    }
    return {std::move(numbers)};
  }

  DataType data_;
  AttackType attack_;
  Names of_;
  std::unique_ptr<PrivacyAlgorithm> algorithm_;
};

class Protect final : public Stateful<Protect> {
 public:
  static OperatorSpec spec() {
    return {.type = "privacy.protect",
            .help = "Randomises columns of each row, so that an attack learns little from them.",
            .params = Subject::declare(
                false, {{.name = "seed", .help = "For tests: makes the noise repeatable, and so no protection."}}),
            .examples = [] {
              const auto with = [](Settings more) {
                more.insert({{"epsilon", "1"}, {"seed", "1"}});
                return more;
              };
              return std::vector{
                  example("trajectories", "location", Names{"latitude", "longitude"}, with({{"radius", "100"}})),
                  example("vector", "distance", "distances", with({{"radius", "100"}})),
                  example("vector", "location", Names{"person", "distances"}, with({})),
                  example("sequences", "transition", "places", with({{"error", "0.3"}}))};
            }};
  }

  explicit Protect(const Params& params) : subject_(params, false) {
    if (params.has("seed")) seed_ = params.text("seed");
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    subject_.check(inputs);
    const Schema* input = lookup(inputs, kInPort);
    return input != nullptr ? std::optional(output_of(*input)) : std::nullopt;
  }

  void begin(Beginning /*why*/) override {
    subject_.algorithm().noise() = seed_ ? Noise::seeded(*seed_) : Noise::secret();
  }

  void on_batch(const Batch& rows, Context& context) override {
    Selection sound;
    std::vector<PersonalData> objects;
    for (std::uint32_t row = 0; row < rows.rows(); ++row) {
      if (std::optional<PersonalData> object = subject_.read(rows, row, context)) {
        sound.push_back(row);
        objects.push_back(std::move(subject_.algorithm().protect({std::move(*object)}).front()));
      }
      if (objects.size() == kObjectsAtOnce || (row + 1 == rows.rows() && !objects.empty())) {
        context.emit(replaced(rows.select(std::exchange(sound, {})), std::exchange(objects, {})));
      }
    }
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(subject_.algorithm().noise()); }

 private:
  static constexpr std::size_t kObjectsAtOnce = 256;  // Sketches can be large.

  bool makes_sketches() const { return subject_.attack() == AttackType::kTransition; }

  Schema output_of(const Schema& input) const {
    std::vector<Field> fields;
    for (const Field& field : input.fields()) {
      if (!contains(subject_.of(), field.name)) {
        fields.push_back(field);
      } else if (!makes_sketches()) {
        fields.push_back({field.name, field.type == Type::kVector ? Type::kVector : Type::kDouble});
      }
    }
    const Schema kept(std::move(fields));
    return makes_sketches() ? kept.with({std::string(sketch::kSketchColumn), Type::kBytes}) : kept;
  }

  Batch replaced(Batch rows, const std::vector<PersonalData>& objects) const {
    const Schema schema = output_of(rows.schema());
    if (makes_sketches()) {
      ColumnBuilder sketches(Type::kBytes);
      for (const PersonalData& object : objects)
        sketches.add(sketch::as_value(std::get<sketch::CountMin>(object.data)));
      rows = rows.with(std::string(sketch::kSketchColumn), sketches.finish());
    } else {
      std::vector<std::size_t> used(objects.size());
      for (const std::string& name : subject_.of())
        rows = rows.with(name, next_column(*rows.find(name), objects, used));
    }
    std::vector<Column> columns;
    for (const Field& field : schema.fields()) columns.push_back(*rows.find(field.name));
    return {schema, std::move(columns)};
  }

  // Takes from each object as many numbers as the raw column gave it.
  static Column next_column(const Column& raw, const std::vector<PersonalData>& objects,
                            std::vector<std::size_t>& used) {
    ColumnBuilder column(raw.type() == Type::kVector ? Type::kVector : Type::kDouble);
    for (std::size_t row = 0; row < objects.size(); ++row) {
      const std::span<const double> numbers = std::get<Numbers>(objects[row].data);
      if (raw.type() == Type::kVector) {
        column.add_vector(numbers.subspan(used[row], raw.vector(row).size()));
        used[row] += raw.vector(row).size();
      } else {
        column.add_double(numbers[used[row]++]);
      }
    }
    return column.finish();
  }

  Subject subject_;
  std::optional<std::string> seed_;
};

class Anonymise final : public sketch::PeriodicWith<std::map<Bytes, PersonalData, std::less<>>> {
 public:
  static OperatorSpec spec() {
    ParamSpec max_keys = stream::Keys::max_keys_param();
    max_keys.help = "How many people a period may have. Rows of further ones are rejected.";
    max_keys.initial = "1000000";
    return declare({.type = "privacy.anonymise",
                    .help = "Publishes of each person only as much as at least k people have in common.",
                    .params = Subject::declare(
                        true, {{.name = "by",
                                .kind = ParamKind::kColumns,
                                .help = "The columns that name the person, whose last row in a period counts.",
                                .required = true},
                               {.name = "sensitive",
                                .kind = ParamKind::kColumn,
                                .help = "Against history: the column that is published too, and must not be inferred."},
                               max_keys}),
                    .examples =
                        [] {
                          const auto with = [](Settings more) {
                            more.insert({{"period", "25s"}, {"by", "person"}, {"k", "3"}});
                            return more;
                          };
                          return std::vector{
                              example("transactions", "profile", "places", with({})),
                              example("sequences", "history", "places", with({{"l", "2"}, {"sensitive", "home"}}))};
                        }},
                   "The time whose people are published together.");
  }

  explicit Anonymise(const Params& params)
      : PeriodicWith(params), subject_(params, true), people_(params), sensitive_(params.names("sensitive")) {
    if (people_.by().empty()) throw UsageError(Problem{.key = "by", .cause = "it names no column"});
    if (sensitive_.empty() == (subject_.attack() == AttackType::kHistory)) {
      throw UsageError(
          Problem{.key = "sensitive", .cause = "it is required against the history attack, and only there"});
    }
    if (!sensitive_.empty() && (contains(people_.by(), sensitive_.front()) || sensitive_.front() == item_column())) {
      throw UsageError(Problem{.key = "sensitive", .cause = "it would publish a column of `by` or `of` unchanged"});
    }
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    subject_.check(inputs);
    people_.check(inputs);
    sketch::require_columns(inputs, sensitive_, "sensitive");
    return Schema(row_of({}, {}).fields);
  }

 private:
  std::string item_column() const { return subject_.of().size() == 1 ? subject_.of().front() : "cells"; }

  void add(const Batch& rows, Context& context) override {
    KeyReader people = people_.read(rows, context);
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      std::optional<PersonalData> object = subject_.read(rows, row, context);
      if (!object) continue;
      if (!sensitive_.empty()) object->sensitive = to_text(Event(rows, row).get(sensitive_.front()));
      if (stream::missing_in_key(people, row) > 0) {
        Subject::reject(rows, row, "the row names no person", context);
      } else if (!sensitive_.empty() && object->sensitive.empty()) {
        Subject::reject(rows, row, "the row has no sensitive value", context);
      } else if (state().size() >= people_.most() && !state().contains(people.key(row))) {
        Subject::reject(rows, row, people_.too_many(), context);
      } else {
        state().insert_or_assign(Bytes(people.key(row)), std::move(*object));
      }
    }
  }

  void close(Context& context) override {
    if (state().empty()) return;
    std::vector<PersonalData> objects;
    for (auto& [person, object] : std::exchange(state(), {})) objects.push_back(std::move(object));
    // Sorted, as the order of the people would tell who is who.
    std::vector<std::pair<std::string, std::string>> published;
    for (const PersonalData& object : subject_.algorithm().protect(std::move(objects))) {
      const auto* items = std::get_if<Items>(&object.data);
      published.emplace_back(items != nullptr ? fmt::format("{}", fmt::join(*items, ", ")) : "", object.sensitive);
    }
    std::ranges::sort(published);
    std::vector<Row> rows(published.size());
    std::ranges::transform(published, rows.begin(),
                           [this](const auto& texts) { return row_of(period_start(), texts); });
    sketch::emit_rows(rows, context);
  }

  Row row_of(Timestamp time, const std::pair<std::string, std::string>& texts) const {
    const auto value = [](const std::string& text) { return text.empty() ? Value() : Value(text); };
    Row row = Row::at(time).set(item_column(), Type::kText, value(texts.first));
    if (!sensitive_.empty()) row.set(sensitive_.front(), Type::kText, value(texts.second));
    return row;
  }

  Subject subject_;
  stream::Keys people_;
  Names sensitive_;  // One column, or none.
};

}  // namespace
}  // namespace bennu::privacy

void bennu::add_privacy_operators(Registry& registry) {
  registry.add<privacy::Protect>();
  registry.add<privacy::Anonymise>();
}

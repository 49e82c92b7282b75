#include <fmt/core.h>
#include <re2/re2.h>

#include <cctype>

#include "base/event.hpp"
#include "base/text.hpp"
#include "operators/mobility/operators.hpp"
#include "operators/mobility/places.hpp"
#include "operators/sketch/periodic.hpp"
#include "operators/sketch/rows.hpp"
#include "operators/stream/keys.hpp"

namespace bennu::mobility {
namespace {

using sketch::Row;

// A visit to one of three places every minute.
Batch example_visits() {
  BatchBuilder rows(Schema({{std::string(kTimestampColumn), Type::kTimestamp}, {"place", Type::kText}}));
  Random random(1);
  const Names places{"home", "work", "shop"};
  for (int minute = 0; minute < 60; ++minute) rows.add({Timestamp(1min * minute), places[random.below(3)]});
  return rows.finish();
}

class Visits final : public stream::InTimeOrder<Visits> {
 public:
  static OperatorSpec spec() {
    return {
        .type = "mobility.visits",
        .help = "Puts out the `place`, and when the device `arrived`, once it has stayed there long enough.",
        .params = {places_param("By name: latitude, longitude and radius in metres."),
                   {.name = "min_stay",
                    .kind = ParamKind::kDuration,
                    .help = "How long a visit lasts at least.",
                    .initial = "5m",
                    .min = 0},
                   {.name = "max_gap",
                    .kind = ParamKind::kDuration,
                    .help = "A longer time without a position ends a stay.",
                    .initial = "30m",
                    .min = 0},
                   stream::HeldRows::max_rows_param()},
        .uses_watermarks = true,
        .examples = [] {
          return std::vector<Example>{{.with = {{"places", example_places()}}, .inputs = {{"in", example_fixes()}}}};
        }};
  }

  explicit Visits(const Params& params)
      : InTimeOrder(params),
        places_(places_in(params)),
        min_stay_(params.duration("min_stay")),
        max_gap_(params.duration("max_gap")) {}

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    require_fixes(inputs);
    return Schema(visit().fields);
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(held(), place_, arrived_, last_fix_, reported_); }

 private:
  Row visit() const { return Row::at(last_fix_).set("place", place_).set("arrived", arrived_); }

  // Of those that hold the position, the one with the nearest centre.
  std::string place_at(Position position) const {
    const Place* nearest = nullptr;
    double least = 0;
    for (const Place& place : places_) {
      const double metres = position.metres_to(place.centre);
      if (metres > place.radius || (nearest != nullptr && metres >= least)) continue;
      nearest = &place;
      least = metres;
    }
    return nearest != nullptr ? nearest->name : "";
  }

  void take(const Batch& rows, Context& context) override {
    const stream::Times times(rows);
    std::vector<Row> visits;
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      const std::optional<Position> position = position_in(rows, row, context);
      if (!position) continue;
      if (std::string place = place_at(*position); place != place_ || times[row] - last_fix_ > max_gap_) {
        place_ = std::move(place);
        arrived_ = times[row];
        reported_ = false;
      }
      last_fix_ = times[row];
      if (place_.empty() || last_fix_ - arrived_ < min_stay_) continue;
      if (!std::exchange(reported_, true)) visits.push_back(visit());
    }
    sketch::emit_rows(visits, context);
  }

  std::vector<Place> places_;
  Duration min_stay_;
  Duration max_gap_;

  std::string place_;  // Empty between places.
  Timestamp arrived_;
  Timestamp last_fix_;
  bool reported_ = false;
};

// A regular expression over names. Each name becomes one letter, and all that it does not mention another.
class Pattern {
 public:
  Pattern(std::string name, std::string_view text) : name_(std::move(name)) {
    RE2::Options options(RE2::Latin1);
    options.set_log_errors(false);
    options.set_dot_nl(true);
    expression_ = std::make_unique<RE2>(translate(text), options);
    if (!expression_->ok()) refuse("its brackets or repetitions do not fit");
    if (matches("")) refuse("it matches even without a visit");
  }

  const std::string& name() const { return name_; }
  char letter_of(const std::string& place) const {
    return static_cast<char>(std::ranges::find(places_, place) - places_.begin());
  }
  bool matches(std::string_view letters) const {
    return RE2::FullMatch(re2::StringPiece(letters.data(), letters.size()), *expression_);
  }

 private:
  static constexpr std::size_t kMaxNames = 255;
  static constexpr std::string_view kSyntax = " \t\n()|*+?.{";

  [[noreturn]] void refuse(const std::string& why) const {
    throw UsageError(
        Problem{.key = "patterns",
                .cause = fmt::format("{} is not a pattern: {}", in_quotes(name_), why),
                .fix = "Write places between spaces, with . for any, as in \"home (shop | gym)? .* work\"."});
  }

  std::string translate(std::string_view text) {
    std::string expression;
    while (!text.empty()) {
      std::size_t length = std::min(text.find_first_of(kSyntax), text.size());
      if (length > 0) {
        expression += letter_for(std::string(text.substr(0, length)));
      } else if (text.front() == '{') {
        length = text.find_first_not_of("0123456789,", 1) + 1;
        expression += repetition(text.substr(0, length));
      } else {
        length = 1;
        if (std::isspace(text.front()) == 0) expression += text.front();
      }
      text.remove_prefix(length);
    }
    return expression;
  }

  std::string_view repetition(std::string_view text) const {
    static const RE2 kForm(R"(\{\d+(,\d*)?\})");
    if (!RE2::FullMatch(std::string(text), kForm)) refuse("a repetition is written {2} or {2,5}");
    return text;
  }

  std::string letter_for(const std::string& place) {
    if (place.find_first_of(",[]}^$\\") != std::string::npos) refuse(in_quotes(place) + " is not a place's name");
    if (std::ranges::find(places_, place) == places_.end()) places_.push_back(place);
    if (places_.size() > kMaxNames) refuse(fmt::format("it names more than {} places", kMaxNames));
    return fmt::format("\\x{:02x}", static_cast<unsigned>(static_cast<unsigned char>(letter_of(place))));
  }

  std::string name_;
  Names places_;
  std::unique_ptr<RE2> expression_;
};

class Patterns final : public stream::InTimeOrder<Patterns> {
 public:
  static OperatorSpec spec() {
    return {.type = "mobility.patterns",
            .help = "Puts out each `pattern` that a visit completes, with its `visits` and the `seconds` that it took.",
            .params = {{.name = "patterns",
                        .kind = ParamKind::kTexts,
                        .help = "By name: a regular expression over places, as in `home (shop | gym)? .* work`.",
                        .required = true},
                       {.name = "max_visits",
                        .kind = ParamKind::kInteger,
                        .help = "How many visits a match may have.",
                        .initial = "32",
                        .min = 1,
                        .max = 1000},
                       stream::HeldRows::max_rows_param()},
            .uses_watermarks = true,
            .examples = [] {
              const NamedTexts patterns{{"commute", "home shop* work"}, {"round", "home .{1,3} home"}};
              return std::vector<Example>{{.with = {{"patterns", patterns}}, .inputs = {{"in", example_visits()}}}};
            }};
  }

  explicit Patterns(const Params& params)
      : InTimeOrder(params), max_visits_(static_cast<std::size_t>(params.integer("max_visits"))) {
    for (const auto& [name, text] : params.named_texts("patterns")) patterns_.emplace_back(name, text);
    if (patterns_.empty()) throw UsageError(Problem{.key = "patterns", .cause = "there are none"});
    open_.resize(patterns_.size());
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    sketch::require_columns(inputs, {std::string(kTimestampColumn), "place"});
    return Schema(match("", 0, {}, {}).fields);
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(held(), open_); }

 private:
  // The visits that the next match of one pattern may begin with.
  struct Trail {
    std::string letters;
    std::vector<Timestamp> times;

    void keep_last(std::size_t visits) {
      letters.erase(0, letters.size() - std::min(visits, letters.size()));
      times.erase(times.begin(), times.end() - static_cast<std::ptrdiff_t>(letters.size()));
    }
    void serialize(auto& archive, unsigned /*version*/) { archive(letters, times); }
  };

  static Row match(const std::string& pattern, std::size_t visits, Timestamp first, Timestamp last) {
    return Row::at(last)
        .set("pattern", pattern)
        .set("visits", static_cast<std::int64_t>(visits))
        .set("seconds", std::chrono::duration<double>(last - first).count());
  }

  void take(const Batch& rows, Context& context) override {
    const stream::Times times(rows);
    std::vector<Row> matches;
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      const std::string place = to_text(Event(rows, row).get("place"));
      if (place.empty()) sketch::reject_row(rows, row, "the row has no place", context);
      for (std::size_t index = 0; index < patterns_.size() && !place.empty(); ++index) {
        follow(patterns_[index], open_.at(index), place, times[row], matches);
      }
    }
    sketch::emit_rows(matches, context);
  }

  // The shortest match counts, and shares only its last visit with the next.
  void follow(const Pattern& pattern, Trail& trail, const std::string& place, Timestamp time,
              std::vector<Row>& matches) const {
    trail.keep_last(max_visits_ - 1);
    trail.letters += pattern.letter_of(place);
    trail.times.push_back(time);
    for (std::size_t first = trail.letters.size(); first-- > 0;) {
      if (!pattern.matches(std::string_view(trail.letters).substr(first))) continue;
      matches.push_back(match(pattern.name(), trail.letters.size() - first, trail.times.at(first), time));
      trail.keep_last(1);
      return;
    }
  }

  std::size_t max_visits_;
  std::vector<Pattern> patterns_;
  std::vector<Trail> open_;  // By pattern.
};

class KDistribution final : public sketch::PeriodicWith<std::map<std::string, std::int64_t>> {
 public:
  static OperatorSpec spec() {
    return declare({.type = "mobility.k_distribution",
                    .help = "For each period, value and `k`, puts out whether the value `occurred` k times: 1 or 0.",
                    .params = {{.name = "of", .kind = ParamKind::kColumn, .help = "The column.", .initial = "pattern"},
                               {.name = "values",
                                .kind = ParamKind::kColumns,
                                .help = "Its values. Rows with others are rejected.",
                                .required = true},
                               {.name = "max_k",
                                .kind = ParamKind::kInteger,
                                .help = "The largest k, which stands for all further ones too.",
                                .initial = "3",
                                .min = 1,
                                .max = 1000}},
                    .examples =
                        [] {
                          return std::vector<Example>{
                              {.with = {{"period", "7m"}, {"of", "place"}, {"values", Names{"home", "work"}}},
                               .inputs = {{"in", example_visits()}}}};
                        }},
                   "The time in which occurrences are counted.");
  }

  explicit KDistribution(const Params& params)
      : PeriodicWith(params), of_(params.text("of")), values_(params.names("values")), max_k_(params.integer("max_k")) {
    if (values_.empty() || values_.size() > kMaxValues) {
      throw UsageError(Problem{.key = "values", .cause = fmt::format("it takes 1 to {} values", kMaxValues)});
    }
    if (of_ == kTimestampColumn || of_ == "k" || of_ == "occurred") {
      throw UsageError(Problem{.key = "of", .cause = "the output has another column of that name"});
    }
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    sketch::require_columns(inputs, {of_}, "of");
    return Schema(entry({}, "", 0, false).fields);
  }

 private:
  static constexpr std::size_t kMaxValues = 1000;

  Row entry(Timestamp time, const std::string& value, std::int64_t k, bool occurred) const {
    return Row::at(time).set(of_, value).set("k", k).set("occurred", std::int64_t{occurred ? 1 : 0});
  }

  void add(const Batch& rows, Context& context) override {
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      const std::string value = to_text(Event(rows, row).get(of_));
      if (std::ranges::find(values_, value) != values_.end()) {
        ++state()[value];
      } else {
        sketch::reject_row(rows, row, "its value is not among `values`", context);
      }
    }
  }

  // The rows are the same whatever happened, so that only `occurred` needs protection.
  void close(Context& context) override {
    std::vector<Row> rows;
    for (const std::string& value : values_) {
      const std::int64_t times = std::min(state()[value], max_k_);
      for (std::int64_t k = 1; k <= max_k_; ++k) rows.push_back(entry(period_start(), value, k, k == times));
    }
    state().clear();
    sketch::emit_rows(rows, context);
  }

  std::string of_;
  Names values_;
  std::int64_t max_k_;
};

}  // namespace

void add_visit_filters(Registry& registry) {
  registry.add<Visits>();
  registry.add<Patterns>();
  registry.add<KDistribution>();
}

}  // namespace bennu::mobility

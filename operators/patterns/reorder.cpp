#include "operators/patterns/reorder.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"
#include "operators/patterns/event_input.hpp"
#include "operators/patterns/model.hpp"
#include "operators/patterns/operators.hpp"
#include "operators/patterns/windows.hpp"
#include "operators/sketch/rows.hpp"

namespace bennu::patterns {

Policy policy_in(const Params& params) {
  return {params.names("private"), params.names("public"), params.names("never")};
}

Guard::Options guard_options_in(const Params& params) {
  const bool learns = params.has("learn") ? params.flag("learn") : !params.has("model");
  const bool is_implied = params.has("model") || (params.has("learn") && learns);
  const std::string mode = params.has("speculate") ? params.text("speculate") : is_implied ? "repeated" : "off";
  if (mode != "off" && !learns && !params.has("model")) {
    throw UsageError({.key = "speculate",
                      .cause = "it has no model, and may not learn one",
                      .fix = "Give a `model`, or remove `learn: false`."});
  }
  return {.steps = static_cast<std::uint64_t>(params.integer("steps")),
          .speculation = mode == "off"      ? Speculation::kOff
                         : mode == "single" ? Speculation::kSingle
                                            : Speculation::kRepeated,
          .threshold = params.number("threshold"),
          .learns = learns};
}

namespace {

using sketch::Row;

constexpr std::string_view kSuppressedPort = "suppressed";
constexpr std::string_view kReportPort = "report";

std::vector<ParamSpec> reorder_params() {
  using enum ParamKind;
  std::vector<ParamSpec> params = EventInput::declare(
      {{.name = "private",
        .kind = kColumns,
        .help = "The sequences of event types that must not occur, such as `[A -> B -> C, D -> E]`.",
        .required = true},
       {.name = "public",
        .kind = kColumns,
        .help = "The sequences that should occur just if they did, such as `[A -> C, C -> D weight 2]`."},
       {.name = "never",
        .kind = kColumns,
        .help = "Such as `[B before A]`: no B is moved ahead of an A that came before it."},
       {.name = "steps",
        .kind = kInteger,
        .help = "How long one search may take. A step is about one look at one event.",
        .initial = "2000000",
        .min = 1000,
        .max = 1e8},
       {.name = "speculate",
        .kind = kChoice,
        .help =
            "Whether to reorder before a window ends, and how often. `repeated` with `model` or `learn`, else `off`.",
        .choices = {"off", "repeated", "single"}},
       {.name = "threshold",
        .kind = kNumber,
        .help = "How sure the predictor must be of all private patterns before it reorders early.",
        .initial = "0.85",
        .min = 0,
        .max = 1},
       {.name = "model", .kind = kPath, .help = "A predictor from `bennu patterns train`. It is read at the start."},
       {.name = "learn",
        .kind = kFlag,
        .help = "Whether the predictor learns from each window. If absent, it does unless there is a `model`."}});
  params.back().help = "How many rows may wait for the watermark, and how many in open windows. More are rejected.";
  return params;
}

class Reorder final : public stream::InTimeOrder<Reorder> {
 public:
  static OperatorSpec spec() {
    return {.type = kReorderType,
            .help = "Puts out each window's events in an order that hides private sequences and keeps public ones.",
            .params = reorder_params(),
            .outputs = {kOutPort, kSuppressedPort, kReportPort},
            .key_param = "by",
            .uses_watermarks = true,
            .tunable = {"steps", "threshold", "max_keys", "max_rows"},
            .rescales = true,
            .examples = [] {
              const auto example = [](Settings with) {
                with.insert({{"event", "place"},
                             {"private", Names{"B -> C -> D", "E -> A"}},
                             {"public", Names{"A -> C -> D weight 2", "B -> E"}},
                             {"steps", "20000"}});
                return Example{.with = std::move(with), .inputs = {{std::string(kInPort), example_events()}}};
              };
              return std::vector{example({{"window", "8"}, {"by", "person"}, {"never", "A before E"}}),
                                 example({{"window", "18s"}, {"by", "person"}, {"learn", "true"}, {"threshold", "0"}})};
            }};
  }

  explicit Reorder(const Params& params)
      : InTimeOrder(params),
        input_(params),
        guard_(policy_in(params), guard_options_in(params)),
        model_(params.has("model") ? params.text("model") : ""),
        most_rows_(static_cast<std::uint64_t>(params.integer("max_rows"))),
        too_many_rows_(fmt::format("more than {} rows wait in open windows (max_rows)", most_rows_)),
        windows_(input_.window(), input_.window()) {
    for (const Pattern& pattern : guard_.policy().private_patterns())
      unseen_.insert(pattern.steps.begin(), pattern.steps.end());
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override { return input_.check(inputs); }

  void begin(Beginning /*why*/) override {
    if (guard_.options().speculation == Speculation::kOff) return;
    model_.empty() ? guard_.start_untrained()
                   : guard_.start_trained(read_model(model_, guard_.policy(), input_.window()));
  }

  // Any of the earlier predictors will do, as it only guesses.
  void absorb(Operator& earlier, KeyGroupSet groups) override {
    auto& other = dynamic_cast<Reorder&>(earlier);
    held().absorb(other.held(), input_.keys().by(), groups);
    windows_.absorb(other.windows_);
    decode_into(encode(other.guard_), guard_);
    std::erase_if(unseen_, [&](Symbol type) { return !other.unseen_.contains(type); });
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(held(), guard_, unseen_); }

 private:
  struct Content {
    std::vector<Row> rows;
    Draft draft;

    void serialize(auto& archive, unsigned /*version*/) { archive(rows, draft); }
  };
  using Window = KeyedWindows<Content>::Window;

  struct Output {
    std::vector<Row> published;
    std::vector<Row> suppressed;
    std::vector<Row> reports;

    void emit(Context& context) const {
      sketch::emit_rows(published, context);
      sketch::emit_rows(suppressed, context, kSuppressedPort);
      sketch::emit_rows(reports, context, kReportPort);
      if (suppressed.empty()) return;
      context.warn("no order was found that hides every private pattern, so events go to the port `suppressed`");
    }
  };

  PartedState* keyed_state() override { return &windows_; }

  // Null if the key's window can take a row. A full window is not cut in two, as a pattern could span the cut.
  const std::string* lack_of_room(std::string_view key) const {
    static const std::string kFull = fmt::format("the window has more than {} events", kMostWindowEvents);
    const std::uint32_t events = windows_.events_of(key);
    if (events >= kMostWindowEvents) return &kFull;
    if (events == 0 && windows_.keys() >= input_.keys().most()) return &input_.keys().too_many();
    // The row that fills a count window makes room.
    return windows_.events() >= most_rows_ && events + 1 != input_.window().count ? &too_many_rows_ : nullptr;
  }

  void take(const Batch& rows, Context& context) override {
    expr::Faults faults;
    const Names names = input_.names_in(rows, faults);
    KeyReader keys = input_.keys().read(rows, context);
    const stream::Times times(rows);
    Output output;
    const auto close = [&](Window& window) { release(window, output); };
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      if (faults.at(row) != nullptr) continue;
      windows_.close_ended(times[row], close);
      const std::string_view key = keys.key(row);
      if (const std::string* reason = lack_of_room(key)) {
        faults.add(rows.rows(), row, *reason);
        continue;
      }
      const Symbol event = guard_.policy().types().find(names[row]);
      unseen_.erase(event);
      const auto visit = [&](Window& window, float elapsed) {
        Row& kept = window.content.rows.emplace_back(Row{rows.schema().fields()});
        for (const Column& column : rows.columns()) kept.values.push_back(column.value(row));
        guard_.add(window.content.draft, event, elapsed);
      };
      windows_.add(key, times[row], visit, close);
    }
    output.emit(context);
    faults.reject(rows, context);
  }

  void reach(Timestamp time, Context& context) override {
    Output output;
    windows_.close_ended(time, [&](Window& window) { release(window, output); });
    output.emit(context);
    if (time < stream::kLatest) return;
    for (const Symbol type : std::exchange(unseen_, {})) {
      context.warn(fmt::format("`private` names the type {}, but no event had it. Is it spelled as in the column {}?",
                               in_quotes(guard_.policy().types().name(type)), in_quotes(input_.column())));
    }
  }

  Timestamp oldest_unfinished() const override { return windows_.first_start(); }

  // The rows change places, and the times stay, so the rhythm is the real one.
  void release(Window& window, Output& output) {
    std::vector<Row>& rows = window.content.rows;
    const Release release = guard_.finish(std::move(window.content.draft));
    output.reports.push_back(report_of(window, release));

    std::vector<bool> leaves(rows.size());
    for (const std::uint32_t event : release.order) leaves[event] = true;
    std::vector<Value> times;
    for (std::size_t event = 0; event < rows.size(); ++event) {
      if (leaves[event]) {
        times.push_back(value_in(rows[event], kTimestampColumn));
      } else {
        output.suppressed.push_back(std::move(rows[event]));
      }
    }
    for (std::size_t place = 0; place < times.size(); ++place) {
      output.published.push_back(std::move(rows[release.order[place]].set(kTimestampColumn, times[place])));
    }
  }

  static std::size_t place_in(const Row& row, std::string_view column) {
    return static_cast<std::size_t>(std::ranges::find(row.fields, column, &Field::name) - row.fields.begin());
  }
  static const Value& value_in(const Row& row, std::string_view column) { return row.values.at(place_in(row, column)); }

  Row report_of(const Window& window, const Release& release) const {
    const auto number = [](std::uint64_t count) { return Value(static_cast<std::int64_t>(count)); };
    const Row& first = window.content.rows.front();
    Row report = Row::at(window.start);
    for (const std::string& name : input_.keys().by()) {
      const std::size_t place = place_in(first, name);
      if (place < first.fields.size()) report.set(name, first.fields[place].type, first.values[place]);
    }
    return report.set("events", number(window.events))
        .set("hidden", number(release.before.leaks))
        .set("suppressed", number(window.events - release.order.size()))
        .set("swaps", number(swapped_pairs(release.order, window.events)))
        .set("kept", number(release.after.kept))
        .set("lost", number(release.after.lost))
        .set("false_matches", number(release.after.false_matches))
        .set("utility_before", release.before.utility)
        .set("utility", release.after.utility)
        .set("optimal", release.proven_best)
        .set("searches", number(release.searches))
        .set("searched_at_end", release.searched_at_end);
  }

  EventInput input_;
  Guard guard_;
  std::string model_;  // A path, or empty.
  std::uint64_t most_rows_;
  std::string too_many_rows_;
  std::set<Symbol> unseen_;  // Of the private patterns' types.
  KeyedWindows<Content> windows_;
};

}  // namespace
}  // namespace bennu::patterns

void bennu::add_privacy_reorder(Registry& registry) { registry.add<patterns::Reorder>(); }

#include <fmt/core.h>

#include "base/containers.hpp"
#include "operators/patterns/event_input.hpp"
#include "operators/patterns/operators.hpp"
#include "operators/patterns/pattern.hpp"
#include "operators/patterns/windows.hpp"
#include "operators/sketch/rows.hpp"

namespace bennu::patterns {
namespace {

using sketch::Row;

constexpr std::string_view kPatternColumn = "pattern";
constexpr std::size_t kMostPatterns = 1000;
constexpr std::int64_t kMostOverlap = 1000;

WindowSize slide_in(const Params& params, WindowSize window) {
  if (!params.has("slide")) return window;
  const WindowSize slide = WindowSize::parse(params.text("slide"), "slide");
  if (slide.is_count() != window.is_count() || slide.length() > window.length() ||
      (window.length() - 1) / slide.length() >= kMostOverlap) {
    throw UsageError({.key = "slide",
                      .cause = "it does not fit the window",
                      .fix = "Give a count for a count and a duration for a duration, from a thousandth of the window "
                             "to all of it."});
  }
  return slide;
}

// A window holds no events, only how far each sequence has got.
class Match final : public stream::InTimeOrder<Match> {
 public:
  static OperatorSpec spec() {
    return {
        .type = "pattern.match",
        .help = "Puts out a row for each pattern of event types that occurs in a window.",
        .params = EventInput::declare(
            {{.name = "patterns",
              .kind = ParamKind::kTexts,
              .help = "The patterns by name, such as `A -> not B -> C and D and not (E -> F)`.",
              .required = true},
             {.name = "slide", .help = "From one window's start to the next, if they are to overlap."}}),
        .key_param = "by",
        .uses_watermarks = true,
        .tunable = {"max_keys", "max_rows"},
        .rescales = true,
        .examples = [] {
          const auto example = [](Settings with) {
            with.insert({{"event", "place"},
                         {"patterns", NamedTexts{{"straight", "A -> not C -> B"}, {"both", "D and not (A -> E)"}}}});
            return Example{.with = std::move(with), .inputs = {{std::string(kInPort), example_events()}}};
          };
          return std::vector{example({{"window", "7"}, {"by", "person"}}), example({{"window", "6"}, {"slide", "2"}}),
                             example({{"window", "10s"}, {"slide", "4s"}, {"by", "person"}})};
        }};
  }

  explicit Match(const Params& params)
      : InTimeOrder(params), input_(params), windows_(input_.window(), slide_in(params, input_.window())) {
    const NamedTexts patterns = params.named_texts("patterns");
    if (patterns.empty() || patterns.size() > kMostPatterns) {
      throw UsageError({.key = "patterns", .cause = fmt::format("it must have 1 to {} entries", kMostPatterns)});
    }
    for (const auto& [name, text] : patterns) add_pattern(name, text);
    for (const std::string_view taken : {kTimestampColumn, kPatternColumn}) {
      if (!contains(input_.keys().by(), taken)) continue;
      throw UsageError({.key = "by", .cause = in_quotes(taken) + " is a column of the result", .fix = "Rename it."});
    }
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    input_.check(inputs);
    return sketch::keyed_schema(inputs, input_.keys().by(), {{std::string(kPatternColumn), Type::kText}});
  }

  void absorb(Operator& earlier, KeyGroupSet groups) override {
    auto& other = dynamic_cast<Match&>(earlier);
    held().absorb(other.held(), input_.keys().by(), groups);
    windows_.absorb(other.windows_);
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(held()); }

 private:
  struct Named {
    std::string name;
    std::size_t first = 0;  // Of `sequences_`.
    std::size_t end = 0;
  };

  struct Content {
    Row key;
    std::vector<Sequence::Progress> progress;  // By sequence.

    void serialize(auto& archive, unsigned /*version*/) { archive(key, progress); }
  };
  using Window = KeyedWindows<Content>::Window;

  PartedState* keyed_state() override { return &windows_; }

  void add_pattern(const std::string& name, const std::string& text) {
    try {
      const std::vector<Sequence> sequences = parse_conjunction(text, types_);
      patterns_.push_back({name, sequences_.size(), sequences_.size() + sequences.size()});
      sequences_.insert(sequences_.end(), sequences.begin(), sequences.end());
    } catch (const UsageError& error) {
      throw UsageError({.key = "patterns." + name, .cause = error.problem().cause, .fix = error.problem().fix});
    }
  }

  void take(const Batch& rows, Context& context) override {
    expr::Faults faults;
    const Names names = input_.names_in(rows, faults);
    KeyReader keys = input_.keys().read(rows, context);
    const stream::Times times(rows);
    std::vector<Row> found;
    const auto close = [&](const Window& window) { report(window, found); };
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      if (faults.at(row) != nullptr) continue;
      windows_.close_ended(times[row], close);
      const std::string_view key = keys.key(row);
      if (windows_.keys() >= input_.keys().most() && windows_.events_of(key) == 0) {
        faults.add(rows.rows(), row, input_.keys().too_many());
        continue;
      }
      const Symbol event = types_.find(names[row]);
      const auto visit = [&](Window& window, float /*elapsed*/) {
        if (window.events == 1) window.content.key.copy(rows, input_.keys().by(), row);
        advance(window.content, event);
      };
      windows_.add(key, times[row], visit, close);
    }
    sketch::emit_rows(found, context);
    faults.reject(rows, context);
  }

  void reach(Timestamp time, Context& context) override {
    std::vector<Row> found;
    windows_.close_ended(time, [&](const Window& window) { report(window, found); });
    sketch::emit_rows(found, context);
  }

  Timestamp oldest_unfinished() const override { return windows_.first_start(); }

  void advance(Content& content, Symbol event) const {
    content.progress.resize(sequences_.size(), Sequence::kStart);
    if (event == kOtherType) return;
    for (std::size_t index = 0; index < sequences_.size(); ++index) {
      content.progress[index] = sequences_[index].advance(content.progress[index], event);
    }
  }

  void report(const Window& window, std::vector<Row>& found) const {
    for (const auto& [name, first, end] : patterns_) {
      std::size_t index = first;
      while (index < end && sequences_[index].holds(window.content.progress.at(index))) ++index;
      if (index == end) found.push_back(Row::at(window.start).set(window.content.key).set(kPatternColumn, name));
    }
  }

  EventInput input_;
  Alphabet types_;
  std::vector<Sequence> sequences_;
  std::vector<Named> patterns_;
  KeyedWindows<Content> windows_;
};

}  // namespace
}  // namespace bennu::patterns

void bennu::add_pattern_match(Registry& registry) { registry.add<patterns::Match>(); }

#include <fmt/format.h>

#include <array>
#include <filesystem>

#include "cli/loading.hpp"
#include "cli/past_events.hpp"
#include "cli/plugins.hpp"
#include "cli/subcommands.hpp"
#include "cli/terminal.hpp"
#include "operators/patterns/reorder.hpp"

namespace bennu::cli {
namespace {

using namespace patterns;

constexpr std::size_t kWindowParts = 10;

constexpr Option kAction{.name = "ACTION", .help = "train or evaluate.", .required = true};
constexpr Option kFile{
    .name = "FILE",
    .help = "A process with a privacy.reorder. To evaluate, also a table, or none for generated events."};
constexpr Option kModel{.name = "--model", .value = "FILE", .help = "For train: the model file to write."};
constexpr Option kOperator{
    .name = "--operator", .value = "NAME", .help = "Which privacy.reorder, if there are several."};
constexpr Option kSeed{.name = "--seed", .value = "N", .help = "Of all that is random.", .initial = "1"};
constexpr Option kUnits{.name = "--units", .value = "N", .help = "The LSTM's, in steps of 16.", .initial = "32"};
constexpr Option kEpochs{.name = "--epochs", .value = "N", .help = "How many, at most.", .initial = "50"};
constexpr Option kPlain{.name = "--no-speculation", .help = "For evaluate: trains nothing, and measures every window."};
constexpr Option kThreshold{.name = "--threshold", .value = "P", .help = "For evaluate: in place of the operator's."};
constexpr Option kSteps{.name = "--steps", .value = "N", .help = "For evaluate: in place of the operator's."};
// For patterns that are drawn at random.
constexpr Option kEvent{.name = "--event", .value = "COLUMN", .help = "The table's column of event types."};
constexpr Option kEvents{.name = "--events", .value = "N", .help = "How many to generate; 100000 if absent."};
constexpr Option kWindow{.name = "--window", .value = "N", .help = "The events in a window; 100 if absent."};
constexpr Option kTypes{.name = "--types", .value = "N", .help = "Takes only the most frequent types; 20 if absent."};
constexpr Option kPrivate{.name = "--private", .value = "N", .help = "The private patterns to draw; 3 if absent."};
constexpr Option kPublic{.name = "--public", .value = "N", .help = "The public patterns to draw; 20 if absent."};
constexpr Option kMatching{
    .name = "--matching", .value = "A..B", .help = "The percentage of windows that each matches; 2..39 if absent."};
constexpr Option kDraws{.name = "--draws", .value = "N", .help = "Adds up so many sets of patterns; 1 if absent."};

// Within the range, or `usual` if it is absent.
std::uint32_t number_in(const Arguments& arguments, const Option& option, double least, double most,
                        std::uint32_t usual = 0) {
  if (!arguments.has(option.name)) return usual;
  const std::string text = arguments.text(option.name);
  check_setting({.name = option.name, .kind = ParamKind::kInteger, .min = least, .max = most}, text);
  return static_cast<std::uint32_t>(parse_integer(text));
}

void refuse(const Arguments& arguments, std::initializer_list<Option> options, std::string_view with) {
  for (const Option& option : options) {
    if (arguments.has(option.name)) throw UsageError(fmt::format("{} does not go with {}", option.name, with));
  }
}

TrainingOptions training_options(const Arguments& arguments) {
  const std::uint32_t units = number_in(arguments, kUnits, Network::kBlock, Network::kMostUnits);
  if (units % Network::kBlock != 0) throw UsageError("--units must be a multiple of 16");
  return {units, number_in(arguments, kEpochs, 1, 10'000), number_in(arguments, kSeed, 0, 1e9)};
}

// A privacy.reorder, and events for it.
struct Subject {
  Subject(const Registry& registry, Settings with, const Arguments& arguments)
      : params(registry.at(kReorderType).params, overridden(std::move(with), arguments)),
        policy(policy_in(params)),
        window(WindowSize::parse(params.text("window"), "window")) {}

  static Settings overridden(Settings with, const Arguments& arguments) {
    for (const Option& option : {kThreshold, kSteps}) {
      if (arguments.has(option.name)) with[std::string(option.name.substr(2))] = arguments.text(option.name);
    }
    return with;
  }

  Guard guard(Speculation speculation, bool learns) const {
    Guard::Options options = guard_options_in(params);
    options.speculation = speculation;
    options.learns = learns;
    return {policy, options};
  }

  Params params;
  Policy policy;
  WindowSize window;
  std::vector<PastEvent> history;
};

Subject subject_of_process(const Arguments& arguments, const Registry& registry) {
  refuse(arguments, {kEvent, kEvents, kWindow, kTypes, kPrivate, kPublic, kMatching, kDraws}, "a process");
  const Plan plan = checked_process(arguments.text(kFile.name), arguments, registry, Paths::kHere);
  Names names;
  for (const PlannedOperator& op : plan.operators) {
    if (op.type == kReorderType) names.push_back(op.name);
  }
  if (names.empty()) throw UsageError("the process has no operator of the type privacy.reorder");
  const std::string name =
      arguments.has(kOperator.name) || names.size() > 1 ? arguments.text(kOperator.name) : names[0];
  if (std::ranges::find(names, name) == names.end()) {
    throw UsageError("--operator must name a privacy.reorder of the process", suggest(name, names));
  }
  const OperatorIndex index = *plan.find(name);
  Subject subject(registry, instance_settings(plan.operators[index], 0, "here", {}), arguments);
  subject.history = events_reaching(plan, index, registry, subject.policy.types());
  return subject;
}

Network train_aloud(const Curriculum& curriculum, const Policy& policy, const TrainingOptions& options, bool logs) {
  Progress progress;
  return train(curriculum, policy, options, [&](const TrainingProgress& at) {
    progress.show(fmt::format("epoch {} of at most {}: {} of {} windows", at.epoch, options.most_epochs,
                              at.windows_done, curriculum.training.size()));
    if (!at.validation_loss || !logs) return;
    progress.clear();
    tell(fmt::format("epoch {}: validation loss {:.4f}", at.epoch, *at.validation_loss));
  });
}

std::string percent(double part, double whole = 1) {
  return whole > 0 ? fmt::format("{:.1f} %", 100 * part / whole) : "-";
}

// The mean over the networks that it was given.
class PredictorReport {
 public:
  void add(const Network& network, const Curriculum& curriculum) {
    scores_.push_back({score_network(network, curriculum.held_out), score_frequencies(curriculum, 1),
                       score_frequencies(curriculum, kWindowParts)});
    windows_ += curriculum.held_out.size();
  }

  std::string text() const {
    using Score = PredictionScore;
    const auto decimal = [](double value) { return fmt::format("{:.4f}", value); };
    const auto share = [](double value) { return percent(value); };
    return table({{counted(windows_, "held-out window"), "LSTM", "frequency", "frequency by place"},
                  row("Accuracy", &Score::accuracy, share),
                  row("Confidence", &Score::confidence, share),
                  row("Precision", &Score::precision, share),
                  row("Recall", &Score::recall, share),
                  row("Calibration error", &Score::calibration_error, share),
                  row("Brier score", &Score::brier, decimal),
                  row("Cross-entropy", &Score::loss, decimal)});
  }

 private:
  static constexpr std::size_t kPredictors = 3;

  Names row(const std::string& name, double PredictionScore::* figure, std::string (*format)(double)) const {
    Names cells = {name};
    for (std::size_t predictor = 0; predictor < kPredictors; ++predictor) {
      double sum = 0;
      for (const auto& scores : scores_) sum += scores[predictor].*figure;
      cells.push_back(format(sum / static_cast<double>(scores_.size())));
    }
    return cells;
  }

  std::vector<std::array<PredictionScore, kPredictors>> scores_;
  std::size_t windows_ = 0;
};

// The rows of the thesis's Table 6.3 are from "Error probability" to "Number of reorderings".
std::vector<std::pair<std::string, std::string>> figures_of(const Tally& tally) {
  const auto real = [](std::uint64_t count) { return static_cast<double>(count); };
  const double windows = real(tally.windows);
  const auto time = [](Tally::Milliseconds span) { return fmt::format("{:.2f} ms", span.count()); };
  return {{"Error probability", percent(real(tally.suppressing + tally.leaking), windows)},
          {"Utility", percent(tally.utility, tally.public_weight)},
          {"FP probability of one pattern",
           fmt::format("{:.2f} %", 100 * real(tally.false_matches) / std::max(1.0, real(tally.absent_patterns)))},
          {"Computation time", time(tally.work / windows)},
          {"Complete elimination of latency", percent(windows - real(tally.searched_at_end), windows)},
          {"Average latency per window", time(tally.latency / windows)},
          {"Beginning of last reordering", percent(tally.last_search_shares, windows)},
          {"Number of reorderings", fmt::format("{:.2f}", real(tally.searches) / windows)},
          {"Windows that leak", std::to_string(tally.leaking)},
          {"Windows with suppressed events", std::to_string(tally.suppressing)},
          {"Upper bound of utility", percent(tally.reachable_weight, tally.public_weight)},
          {"Swapped pairs per window", fmt::format("{:.1f}", real(tally.swaps) / windows)},
          {"Longest computation time", time(tally.most_work)}};
}

class Evaluation {
 public:
  explicit Evaluation(const Arguments& arguments)
      : speculates_(!arguments.has(kPlain.name)), training_(training_options(arguments)) {}

  void add(const Subject& subject) {
    const std::vector<Lesson> all = cut_windows(subject.history, subject.policy, subject.window, subject.window);
    Guard plain = subject.guard(Speculation::kOff, false);
    if (!speculates_) {
      plain_.add(plain, all);
      return;
    }
    const Curriculum curriculum(subject.history, subject.policy, subject.window);
    const Network network = train_aloud(curriculum, subject.policy, training_, false);
    predictors_.add(network, curriculum);
    plain_.add(plain, curriculum.held_out);
    for (const Speculation speculation : {Speculation::kRepeated, Speculation::kSingle}) {
      Guard guard = subject.guard(speculation, false);
      guard.start_trained(network);
      (speculation == Speculation::kSingle ? single_ : repeated_).add(guard, curriculum.held_out);
    }
    Guard learning = subject.guard(Speculation::kRepeated, true);
    learning.start_untrained();
    Tally().add(learning, cut_windows(std::span(subject.history).first(curriculum.seen_events), subject.policy,
                                      subject.window, subject.window));
    online_.add(learning, curriculum.held_out);
  }

  Exit print() const {
    if (plain_.windows == 0) throw Error("no private pattern occurs in the windows, so there is nothing to measure");
    std::vector<std::pair<std::string, const Tally*>> columns = {{"non-speculative", &plain_}};
    if (speculates_) columns = {{"speculative", &repeated_}, columns[0], {"single", &single_}, {"online", &online_}};
    std::vector<Names> rows = {{counted(plain_.windows, "window") + " with a private pattern"}};
    for (const auto& [name, value] : figures_of(plain_)) rows.push_back({name});
    bool leaks = false;
    for (const auto& [heading, tally] : columns) {
      auto row = rows.begin();
      row->push_back(heading);
      for (const auto& [name, value] : figures_of(*tally)) (++row)->push_back(value);
      leaks = leaks || tally->leaking > 0;
    }
    write_result(table(rows) + (speculates_ ? "\n" + predictors_.text() : ""));
    return leaks ? Exit::kFailed : Exit::kDone;
  }

 private:
  bool speculates_;
  TrainingOptions training_;
  Tally plain_;
  Tally repeated_;
  Tally single_;
  Tally online_;
  PredictorReport predictors_;
};

Drawing drawing_in(const Arguments& arguments) {
  Drawing drawing;
  drawing.window = number_in(arguments, kWindow, 2, kMostWindowEvents, drawing.window);
  drawing.privates = number_in(arguments, kPrivate, 1, Policy::kMostPrivate, drawing.privates);
  drawing.publics = number_in(arguments, kPublic, 0, Policy::kMostPublic, drawing.publics);
  if (!arguments.has(kMatching.name)) return drawing;
  arguments.parsed(kMatching.name, [&](const std::string& text) {
    const std::size_t dots = text.find("..");
    if (dots == std::string::npos) throw UsageError(in_quotes(text) + " is not a range", "Write it as 2..39.");
    drawing.least_share = parse_number(text.substr(0, dots)) / 100;
    drawing.most_share = parse_number(text.substr(dots + 2)) / 100;
  });
  return drawing;
}

EventLog log_in(const Arguments& arguments) {
  const std::uint32_t types = number_in(arguments, kTypes, 2, Alphabet::kMostTypes, 20);
  if (!arguments.has(kFile.name)) {
    refuse(arguments, {kEvent, kSet}, "generated events");
    return EventLog::generated(number_in(arguments, kEvents, 1, kMostPastEvents, 100'000), types,
                               training_options(arguments).seed);
  }
  refuse(arguments, {kEvents}, "a table");
  Settings reading;
  for (const auto& [key, value] : arguments.pairs(kSet.name)) reading[key] = value;
  return events_in_file(arguments.text(kFile.name), arguments.text(kEvent.name), reading).of_most_frequent(types);
}

void add_draws(Evaluation& evaluation, const Arguments& arguments, const Registry& registry) {
  refuse(arguments, {kOperator}, "patterns that are drawn");
  const Drawing drawing = drawing_in(arguments);
  const std::uint32_t draws = number_in(arguments, kDraws, 1, 10'000, 1);
  const EventLog log = log_in(arguments);
  if (log.events.size() < drawing.window) {
    throw UsageError(fmt::format("{} cannot fill a window of {}", counted(log.events.size(), "event"), drawing.window));
  }
  tell(fmt::format("{} of {}", counted(log.events.size(), "event"), counted(log.types.size(), "type")));
  for (std::uint32_t draw = 0; draw < draws; ++draw) {
    const DrawnPatterns drawn = draw_patterns(log, drawing, training_options(arguments).seed + draw);
    tell(fmt::format("private: [{}]", fmt::join(drawn.hidden, ", ")));
    if (draws == 1) tell(fmt::format("public: [{}]", fmt::join(drawn.kept, ", ")));
    Subject subject(registry,
                    {{"event", "type"},
                     {"window", std::to_string(drawing.window)},
                     {"private", drawn.hidden},
                     {"public", drawn.kept}},
                    arguments);
    subject.history = log.history(subject.policy.types());
    evaluation.add(subject);
  }
}

bool names_a_process(const Arguments& arguments) {
  const std::string ending = lower_case(std::filesystem::path(arguments.text(kFile.name)).extension().string());
  return ending == ".yaml" || ending == ".yml";
}

Exit evaluate(const Arguments& arguments, const Registry& registry) {
  refuse(arguments, {kModel}, "evaluate, which trains its own");
  Evaluation evaluation(arguments);
  names_a_process(arguments) ? evaluation.add(subject_of_process(arguments, registry))
                             : add_draws(evaluation, arguments, registry);
  return evaluation.print();
}

Exit train_model(const Arguments& arguments, const Registry& registry) {
  refuse(arguments, {kPlain, kThreshold, kSteps}, "train");
  if (!names_a_process(arguments) || !arguments.has(kModel.name)) {
    throw UsageError("train needs a process and --model", "Write: bennu patterns train PROCESS.yaml --model FILE");
  }
  const std::string path = arguments.text(kModel.name);
  const TrainingOptions options = training_options(arguments);
  const Subject subject = subject_of_process(arguments, registry);
  check_model_path(path);
  const Curriculum curriculum(subject.history, subject.policy, subject.window);
  tell(fmt::format("training on {} of {}", counted(curriculum.training.size(), "overlapping window"),
                   counted(subject.history.size(), "event")));
  const Network network = train_aloud(curriculum, subject.policy, options, true);
  write_model(path, network, subject.policy, subject.window);
  PredictorReport report;
  report.add(network, curriculum);
  write_result(report.text());
  return Exit::kDone;
}

Exit train_or_evaluate(const Arguments& arguments) {
  const std::string action = arguments.text(kAction.name);
  if (action == "train") return train_model(arguments, operator_types(arguments));
  if (action == "evaluate") return evaluate(arguments, operator_types(arguments));
  throw UsageError("there is no action " + in_quotes(action), suggest(action, Names{"train", "evaluate"}));
}

}  // namespace

Subcommand patterns_command() {
  return {.name = "patterns",
          .help = "Trains the predictor of privacy.reorder, or measures the reordering on a data set.",
          .options = {kAction,    kFile,  kModel, kOperator, kSet,    kPlugin, kSeed,    kUnits,  kEpochs,   kPlain,
                      kThreshold, kSteps, kEvent, kEvents,   kWindow, kTypes,  kPrivate, kPublic, kMatching, kDraws},
          .run = train_or_evaluate};
}

}  // namespace bennu::cli

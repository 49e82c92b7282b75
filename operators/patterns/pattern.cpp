#include "operators/patterns/pattern.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/containers.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace bennu::patterns {
namespace {

constexpr std::string_view kArrow = "->";
constexpr std::size_t kMostSequences = 16;  // Of one conjunction.
constexpr double kLeastWeight = 0.001;
constexpr double kMostWeight = 1e6;

// Other ways to join events end a name, so that they are refused: a pattern that is misread would hide nothing.
std::size_t bare_name_length(std::string_view text) {
  return std::min({text.find_first_of(" \t\r\n'\"()[]{}<>,;&|!*="), text.find(kArrow), text.find("→"), text.size()});
}

class Scanner {
 public:
  Scanner(std::string_view text, Alphabet& types, std::string_view example)
      : text_(text), rest_(trim(text)), types_(types), example_(example) {}

  bool take(std::string_view sign) { return rest_.starts_with(sign) && skip(sign.size()); }
  bool take_word(std::string_view word) { return lower_case(next_word()) == word && skip(word.size()); }

  Symbol type() {
    const bool quoted = rest_.starts_with('\'') || rest_.starts_with('"');
    if (!quoted && lower_case(next_word()) == "not") refuse("an event type");
    const std::string name(trim(quoted ? quoted_name() : word("an event type")));
    if (name.empty()) refuse("an event type that is not empty");
    return types_.add(name);
  }

  std::string word(std::string_view expected) {
    std::string found(next_word());
    if (found.empty()) refuse(expected);
    skip(found.size());
    return found;
  }

  void finish(std::string_view expected) const {
    if (!rest_.empty()) refuse(expected);
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    throw UsageError(
        fmt::format("in {}, {} is expected {}", in_quotes(text_), expected,
                    rest_.empty() ? "at the end" : "in place of " + in_quotes(rest_)),
        fmt::format("Write it as in: {}. Put a type that has blanks or punctuation in single quotes.", example_));
  }

 private:
  std::string_view next_word() const { return rest_.substr(0, bare_name_length(rest_)); }

  bool skip(std::size_t bytes) {
    rest_ = trim(rest_.substr(bytes));
    return true;
  }

  // A doubled quote stands for itself.
  std::string quoted_name() {
    const char quote = rest_.front();
    std::string name;
    for (std::size_t at = 1; at < rest_.size(); ++at) {
      if (rest_[at] == quote) {
        ++at;
        if (at == rest_.size() || rest_[at] != quote) {
          skip(at);
          return name;
        }
      }
      name += rest_[at];
    }
    rest_ = {};
    refuse("a closing quote");
  }

  std::string_view text_;
  std::string_view rest_;
  Alphabet& types_;
  std::string_view example_;
};

void check_length(std::size_t steps) {
  if (steps > kMostSteps) throw UsageError(fmt::format("a sequence has more than {} steps", kMostSteps));
}

// `absent` says that the first step's `not` has been read.
Sequence read_steps(Scanner& scanner, bool absent) {
  Sequence sequence;
  for (;;) {
    const Symbol type = scanner.type();
    absent ? sequence.absences.push_back({type, sequence.steps.size()}) : sequence.steps.push_back(type);
    check_length(sequence.steps.size() + sequence.absences.size());
    if (!scanner.take(kArrow)) return sequence;
    absent = scanner.take_word("not");
  }
}

Sequence read_sequence(Scanner& scanner) {
  const bool negated = scanner.take_word("not");
  if (!scanner.take("(")) return read_steps(scanner, negated);
  Sequence sequence = read_steps(scanner, scanner.take_word("not"));
  if (!scanner.take(")")) scanner.refuse("-> or )");
  sequence.negated = negated;
  return sequence;
}

}  // namespace

Symbol Alphabet::add(const std::string& name) {
  if (const Symbol* known = lookup(exact_, name)) return *known;
  if (size() > kMostTypes) throw UsageError(fmt::format("the patterns name more than {} event types", kMostTypes));
  const auto type = static_cast<Symbol>(size());
  names_.push_back(name);
  exact_.emplace(name, type);
  in_lower_case_.emplace(lower_case(name), type);
  return type;
}

Symbol Alphabet::find(std::string_view name) const {
  const Symbol* known = lookup(exact_, trim(name));
  if (known == nullptr) known = lookup(in_lower_case_, lower_case(trim(name)));
  return known != nullptr ? *known : kOtherType;
}

Sequence::Progress Sequence::advance(Progress progress, Symbol event) const {
  Progress next = progress;
  for (const auto& [type, after_steps] : absences) {
    if (type == event) next &= ~(Progress{1} << after_steps);
  }
  for (std::size_t step = 0; step < steps.size(); ++step) {
    if (steps[step] == event) next |= (progress & (Progress{1} << step)) << 1U;
  }
  return next;
}

std::vector<Sequence> parse_conjunction(std::string_view text, Alphabet& types) {
  Scanner scanner(text, types, "A -> not B -> C and D and not (E -> F)");
  std::vector<Sequence> sequences;
  do {
    if (sequences.size() == kMostSequences) {
      throw UsageError(fmt::format("a pattern has more than {} sequences", kMostSequences));
    }
    sequences.push_back(read_sequence(scanner));
  } while (scanner.take_word("and"));
  scanner.finish("-> or `and`");
  return sequences;
}

WeightedSteps parse_weighted_steps(std::string_view text, Alphabet& types) {
  Scanner scanner(text, types, "A -> B -> C, or A -> B weight 2");
  WeightedSteps sequence;
  do {
    sequence.steps.push_back(scanner.type());
    check_length(sequence.steps.size());
  } while (scanner.take(kArrow));
  if (scanner.take_word("weight")) {
    sequence.weight = parse_number(scanner.word("a number"));
    if (!(*sequence.weight >= kLeastWeight && *sequence.weight <= kMostWeight)) {
      throw UsageError("the weight in " + in_quotes(text) + " is out of range", "It must be 0.001 to 1000000.");
    }
  }
  scanner.finish(sequence.weight ? "nothing" : "-> or `weight`");
  return sequence;
}

Causality parse_never(std::string_view text, Alphabet& types) {
  Scanner scanner(text, types, "door_shut before door_open");
  const Symbol effect = scanner.type();
  if (!scanner.take_word("before")) scanner.refuse("`before`");
  const Symbol cause = scanner.type();
  scanner.finish("nothing");
  return {cause, effect};
}

std::string sequence_text(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) {
    if (!text.empty()) text += " -> ";
    if (bare_name_length(name) == name.size() && lower_case(name) != "not") {
      text += name;
      continue;
    }
    text += '\'';
    for (const char letter : name) text.append(letter == '\'' ? 2 : 1, letter);
    text += '\'';
  }
  return text;
}

}  // namespace bennu::patterns

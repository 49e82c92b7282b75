#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "operators/patterns/search.hpp"

// Patterns as users write them. Each parser throws a UsageError that shows the right spelling.
namespace bennu::patterns {

// Numbers the event types that patterns name, from 1, in the order of their first mention.
class Alphabet {
 public:
  static constexpr std::size_t kMostTypes = 1000;

  Symbol add(const std::string& name);
  // Blanks around the name do not count, and nor does its letter case unless patterns spell it in several ways.
  Symbol find(std::string_view name) const;

  std::size_t size() const { return names_.size(); }  // With kOtherType.
  const std::string& name(Symbol type) const { return names_[type]; }

 private:
  std::vector<std::string> names_ = {""};
  std::map<std::string, Symbol, std::less<>> exact_;
  std::map<std::string, Symbol, std::less<>> in_lower_case_;
};

// `A -> not C -> B`: an A and later a B, with no C between them.
struct Sequence {
  // Bit k is set while some match has k steps and nothing forbidden after them.
  using Progress = std::uint32_t;
  static constexpr Progress kStart = 1;

  struct Absence {
    Symbol type = kOtherType;
    std::size_t after_steps = 0;
  };

  Progress advance(Progress progress, Symbol event) const;
  bool holds(Progress progress) const { return ((progress >> steps.size()) != 0) != negated; }

  Word steps;
  std::vector<Absence> absences;
  bool negated = false;
};

// `A -> B and C and not (D -> E)`. It holds if all its sequences do.
std::vector<Sequence> parse_conjunction(std::string_view text, Alphabet& types);

// `A -> B -> C weight 2`
struct WeightedSteps {
  Word steps;
  std::optional<double> weight;
};
WeightedSteps parse_weighted_steps(std::string_view text, Alphabet& types);

// `B before A`, which must never happen.
Causality parse_never(std::string_view text, Alphabet& types);

// The names as a sequence that the parsers read back.
std::string sequence_text(const std::vector<std::string>& names);

}  // namespace bennu::patterns

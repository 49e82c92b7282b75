#include <fmt/format.h>

#include <filesystem>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/loading.hpp"
#include "cli/plugins.hpp"
#include "cli/subcommands.hpp"
#include "cli/terminal.hpp"
#include "lab/sweep/findings.hpp"
#include "operators/io/output_file.hpp"

namespace bennu::cli {
namespace {

constexpr std::size_t kMostFactors = 16;

std::set<std::int64_t> parse_factors(std::string_view text) {
  std::set<std::int64_t> factors;
  for (const auto part : std::views::split(text, ',')) {
    factors.insert(parse_integer(trim(std::string_view(part.begin(), part.end()))));
  }
  if (factors.empty() || factors.size() > kMostFactors || *factors.begin() < 1) {
    throw UsageError(fmt::format("it takes 1 to {} send factors, each at least 1", kMostFactors),
                     "Write them as in 1,2,4.");
  }
  return factors;
}

double parse_alpha(std::string_view text) {
  const double alpha = parse_number(text);
  if (alpha < 0 || alpha > 1) throw UsageError(in_quotes(text) + " is out of range", "Write a number from 0 to 1.");
  return alpha;
}

void write_file(const std::filesystem::path& path, std::string_view text) {
  OutputFile file(path, OutputFile::Existing::kReplace);
  file.append(text);
  file.checkpoint();
}

std::string choices_for(double alpha, std::span<const sweep::Trial> trials) {
  std::vector<Names> rows{{fmt::format("at alpha {}", alpha), "summarisation against dias", "overall against dias"}};
  for (std::size_t function = 0; function < sweep::kFunctions.size(); ++function) {
    Names& row = rows.emplace_back(Names{std::string(sweep::kFunctions.at(function))});
    for (const auto weighed : {&sweep::Errors::summarisation, &sweep::Errors::overall}) {
      row.push_back(fmt::format("send factor {}", grow_tree(best_factors(trials, function, weighed)).decide(alpha)));
    }
  }
  return table(rows);
}

Exit sweep_factors(const Arguments& arguments) {
  const std::set<std::int64_t> factors = arguments.parsed("--factors", parse_factors);
  const double alpha = arguments.parsed("--alpha", parse_alpha);
  const auto seed = static_cast<std::uint64_t>(arguments.parsed("--seed", parse_integer));
  const Registry registry = operator_types(arguments);
  const Scenario scenario = checked_scenario(arguments.text("SCENARIO"), arguments, registry);
  // Before the runs, which take minutes.
  const std::filesystem::path folder = arguments.text("--out");
  std::error_code error;
  create_directories(folder, error);
  if (error)
    throw UsageError(fmt::format("the folder {} cannot be made: {}", in_quotes(folder.string()), error.message()));

  Progress progress;
  std::vector<sweep::Trial> trials;
  for (const std::int64_t factor : factors) {
    const auto show = [&](Duration at) {
      if (progress.is_due()) progress.show(fmt::format("send factor {}, at {}", factor, format_duration(at)));
      return true;
    };
    trials.push_back(sweep::try_send_factor(scenario, registry, factor, {.seed = seed, .on_progress = show}));
  }
  progress.clear();

  const std::vector<Names> rows = table_of(trials);
  write_result(table(rows) + "\n" + choices_for(alpha, trials));
  std::string csv;
  for (const Names& row : rows) csv += fmt::format("{}\n", fmt::join(row, ","));
  write_file(folder / "errors.csv", csv);
  write_file(folder / "trees.txt", trees_of(trials));
  write_file(folder / "errors.svg", svg_of(trials));
  tell("wrote errors.csv, trees.txt and errors.svg to " + folder.string());
  return Exit::kDone;
}

}  // namespace

Subcommand sweep_command() {
  return {
      .name = "sweep",
      .help = "Simulates a gossip network with several send factors, and weighs their errors and messages.",
      .options = {{.name = "SCENARIO", .help = "The scenario file.", .required = true},
                  {.name = "--out", .value = "DIR", .help = "For the table, the trees and the plot.", .required = true},
                  {.name = "--factors", .value = "N[,...]", .help = "The send factors.", .initial = "1,2,4,8,12,16"},
                  {.name = "--alpha",
                   .value = "A",
                   .help = "Asks the trees with this weight, from 0 for the DIAS error alone to 1 for the other.",
                   .initial = "0.5"},
                  {.name = "--seed", .value = "N", .help = "The same seed gives the same runs.", .initial = "1"},
                  kSet,
                  kPlugin},
      .run = sweep_factors};
}

}  // namespace bennu::cli

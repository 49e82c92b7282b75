#include "designer/model/words.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/text.hpp"
#include "designer/model/spans.hpp"
#include "operators/expr/aggregate.hpp"
#include "operators/expr/overloads.hpp"
#include "processes/branch_rules.hpp"
#include "processes/rules.hpp"

namespace bennu::designer {
namespace {

struct Help {
  std::string_view text;
  std::string_view initial;  // If its declaration has none.
};

const std::map<std::string_view, Help> kHelp = {
    {"backups", {"Further devices that hold its state. So many may fail at once.", "1"}},
    {"checkpoint_every", {"How often state is saved.", "1s"}},
    {"failure_timeout", {"How long a device may be silent before its work moves.", "2s"}},
    {"checkpointing", {"Whether a checkpoint waits for its receivers', which keeps it small.", "coordinated"}},
    {"buffer_memory", {"Output that each arrow retains in memory.", "32MiB"}},
    {"buffer_limit", {"Output that each arrow retains in all.", "256MiB"}},
    {"when_full", {"At that limit, the sender waits, or gives up its oldest rows.", "block"}},
    {"when_degraded", {"With too few devices for its backups, it goes on, or holds its output.", "continue"}},
    {"when_lost", {"While it is lost, its receivers' time goes on, or stands still.", "continue"}},
    {"parallelism", {"So many instances share the rows.", "1"}},
    {"expect_every", {"An input that is silent for longer is reported on the port `missing`."}},
    {"if", {"Only where this is true."}},
    {"concurrency", {"How many runs may be under way at once."}},
    {"name", {"Gives later steps the columns NAME_ok and NAME_output."}},
    {"timeout", {"For each try."}},
    {"retries", {"Further tries after a failure."}},
    {"retry_after", {"The first pause. It doubles with each retry."}},
    {"optional", {"Whether the run goes on if the step has failed."}},
    {"url", {"{{column}} puts in a value of the row."}},
    {"body", {"Sent as a JSON object. Without it, the row is sent."}},
    {"text", {"Sent in place of a body."}},
    {"token_env", {"The environment variable that holds the token."}},
    {"password_env", {"The environment variable that holds the password."}},
    {"process", {"Its name."}},
    {"file", {"A process file, in place of a name."}},
    {"set", {"Values for the file's parameters."}},
    {"operator", {"OPERATOR, or PROCESS.OPERATOR."}},
    {"to", {"The device."}},
};

const std::map<std::string_view, std::string_view> kAdviceOnDrawing = {
    {"Add it under `with`.", ""},
    {"Give it a value, here or with --set.", "Give it a value."},
    {"List them under `operators`.", "Start with a sensor."},
    {"Add `from`, with the name of the operator that feeds it.", "Drag an arrow to it."},
    {"Name it in the `from` of a sink, such as print.", "Connect it to an output, such as print."},
};

const std::set<std::string> kKeywords = {"and",  "as",    "between", "case",  "cast", "distinct", "else",
                                         "end",  "false", "from",    "ilike", "in",   "interval", "is",
                                         "like", "not",   "null",    "or",    "then", "true",     "when"};

std::string in_double_quotes(const std::string& name) {
  std::string text = "\"";
  for (const char c : name) text += c == '"' ? "\"\"" : std::string(1, c);
  return text + "\"";
}

bool is_bare_in_expressions(const std::string& name) {
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
         std::ranges::all_of(name, fits) && !kKeywords.contains(lower_case(name));
}

}  // namespace

std::vector<ParamSpec> placement_keys(bool of_workflow) {
  std::vector<ParamSpec> keys = {
      {.name = "pin", .help = "The one device that can run it."},
      {.name = "prefer", .help = "It starts on this device if it can, and may move."},
      {.name = "needs", .kind = ParamKind::kColumns, .help = "Only devices with all these tags may run it."}};
  if (of_workflow) return keys;
  keys.push_back({.name = "each", .help = "One instance on every device with this tag."});
  keys.push_back(parallelism_key());
  return keys;
}

std::vector<ParamSpec> branch_keys() {
  using enum ParamKind;
  return {
      expect_every_key(),
      {.name = "expect_by", .kind = kColumns, .help = "The columns that tell one stream's sensors apart."},
      {.name = "require", .kind = kColumns, .help = "A row without one of these goes to the port `missing`."},
      {.name = "store", .kind = kFlag, .help = "Whether anything of it may be written to a disk.", .initial = "true"},
      {.name = "release", .kind = kFlag, .help = "Whether its output may be stored all the same.", .initial = "false"}};
}

ParamSpec with_help(ParamSpec key) {
  const auto found = kHelp.find(key.name);
  if (found == kHelp.end()) return key;
  if (key.help.empty()) key.help = found->second.text;
  if (key.initial.empty()) key.initial = found->second.initial;
  return key;
}

std::string action_help(const std::string& action) {
  static const std::map<std::string, std::string> kActions = {
      {"run", "a program"},           {"webhook", "call a web address"},
      {"publish", "an MQTT message"}, {"emit", "put out a row"},
      {"wait", "for a time"},         {"start", "a process"},
      {"stop", "a process"},          {"move", "a box to a device"}};
  return kActions.contains(action) ? kActions.at(action) : "";
}

const ParamSpec* declaration_of_use(const Yaml& process, const Drawing& drawing, const std::string& param) {
  const std::string reference = "${" + param + "}";
  for (const Box& box : drawing.boxes) {
    if (box.spec == nullptr) continue;
    for (const Yaml& setting : items_at(process, box.path / "with")) {
      if (setting.text != reference) continue;
      const auto declared = std::ranges::find(box.spec->params, setting.key, &ParamSpec::name);
      if (declared != box.spec->params.end()) return &*declared;
    }
  }
  return nullptr;
}

std::string comment_on(std::string_view text, std::uint32_t line) {
  std::size_t start = 0;
  for (; line > 1; --line) start = next_line(text, start);
  const std::string_view words = text.substr(start, line_end(text, start) - start);
  const std::size_t mark = words.rfind(" # ");
  const bool may_be_quoted = mark != std::string_view::npos && (words.ends_with('"') || words.ends_with('\''));
  return mark == std::string_view::npos || may_be_quoted ? "" : std::string(trim(words.substr(mark + 3, 300)));
}

std::string problem_words(const Problem& problem, bool with_key) {
  const auto advice = kAdviceOnDrawing.find(problem.fix);
  return Problem{.key = with_key ? problem.key : "",
                 .cause = problem.cause,
                 .fix = advice != kAdviceOnDrawing.end() ? std::string(advice->second) : problem.fix}
      .text();
}

const Names& function_names() {
  static const Names kNames = [] {
    Names names = expr::function_names();
    names.insert(names.end(), expr::kAggregateNames.begin(), expr::kAggregateNames.end());
    std::ranges::sort(names);
    return names;
  }();
  return kNames;
}

Names column_words(const Names& columns, bool in_expression) {
  Names words;
  std::set<std::string> seen;
  for (const std::string& column : columns) {
    if (!seen.insert(column).second) continue;
    words.push_back(in_expression && !is_bare_in_expressions(column) ? in_double_quotes(column)
                                                                     : with_commas({column}));
  }
  return words;
}

std::string with_commas(const Names& names) {
  std::string text;
  for (const std::string& name : names) {
    const bool is_bare = name.find_first_of(",\"") == std::string::npos && trim(name) == name;
    text += (text.empty() ? "" : ", ") + (is_bare ? name : in_double_quotes(name));
  }
  return text;
}

Names between_commas(std::string_view text) {
  Names names;
  while (!text.empty()) {
    std::size_t end = 0;
    for (bool quoted = false; end < text.size() && (quoted || text[end] != ','); ++end)
      quoted = quoted != (text[end] == '"');
    const std::string_view written = trim(text.substr(0, end));
    std::string name;
    for (std::size_t i = 0; i < written.size(); ++i) {
      const bool is_doubled = i > 0 && written.substr(i, 2) == "\"\"";
      if (written[i] != '"' || is_doubled) name += written[i];
      if (is_doubled) ++i;
    }
    if (!name.empty()) names.push_back(std::move(name));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return names;
}

}  // namespace bennu::designer

#include <fmt/format.h>

#include <array>

#include "cli/plugins.hpp"
#include "cli/subcommands.hpp"
#include "cli/terminal.hpp"

namespace bennu::cli {
namespace {

// To a user, an agent is a sink unless it puts rows out.
Role shown_role(const OperatorSpec& spec) {
  if (spec.role != Role::kAgent) return spec.role;
  return spec.outputs.empty() ? Role::kSink : Role::kTransform;
}

std::string role_name(const OperatorSpec& spec) {
  constexpr std::array kNames = {"source", "transform", "sink", "sink"};
  return kNames.at(static_cast<std::size_t>(shown_role(spec)));
}

std::string first_sentence(std::string_view text) {
  const std::size_t end = text.find(". ");
  return std::string(end == std::string_view::npos ? text : text.substr(0, end + 1));
}

std::string values_of(const ParamSpec& param) {
  constexpr std::array kKinds = {"text",
                                 "path",
                                 "",
                                 "true, false",
                                 "integer",
                                 "number",
                                 "duration",
                                 "size",
                                 "number or max",
                                 "column",
                                 "columns",
                                 "expression",
                                 "column: expression",
                                 "name: text"};
  static_assert(kKinds.size() == static_cast<std::size_t>(ParamKind::kTexts) + 1);
  Names parts = {kKinds.at(static_cast<std::size_t>(param.kind)), std::string(param.unit), allowed_values(param)};
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::vector<Names> parameter_rows(const OperatorSpec& spec) {
  std::vector<Names> rows = {{"parameter", "value", "default", "meaning"}};
  for (const ParamSpec& param : spec.params) {
    rows.push_back({std::string(param.name), values_of(param), std::string(param.required ? "required" : param.initial),
                    std::string(param.help)});
  }
  return rows;
}

// What the declaration says beyond the parameters, as sentences.
std::string traits_of(const OperatorSpec& spec) {
  Names traits = {"A " + role_name(spec) + "."};
  if (spec.role == Role::kExactSink) traits.emplace_back("It writes each row exactly once.");
  if (shown_role(spec) == Role::kSink) traits.emplace_back("After a failure it may repeat its last rows.");
  if (spec.inputs.size() > 1) traits.push_back(fmt::format("Inputs: {}.", fmt::join(spec.inputs, ", ")));
  if (!spec.ports_param.empty()) {
    traits.push_back(
        fmt::format("Outputs: those that `{}` names, and {}.", spec.ports_param, fmt::join(spec.outputs, ", ")));
  } else if (spec.outputs.size() > 1) {
    traits.push_back(fmt::format("Outputs: {}.", fmt::join(spec.outputs, ", ")));
  }
  if (!spec.needs.empty()) traits.push_back(fmt::format("Its node needs the tags: {}.", fmt::join(spec.needs, ", ")));
  if (spec.local) {
    traits.emplace_back("It stays on the node where it starts.");
  } else if (!spec.key_param.empty()) {
    traits.push_back(fmt::format("With `parallelism`, it is split by `{}`.", spec.key_param));
  } else if (spec.stateless) {
    traits.emplace_back("It takes `parallelism` without a key.");
  }
  if (!spec.tunable.empty())
    traits.push_back(fmt::format("A live update may change `{}`.", fmt::join(spec.tunable, "`, `")));
  if (spec.rescales) traits.emplace_back("Its state can move to another `parallelism` or `pin`.");
  return fmt::format("{}", fmt::join(traits, " "));
}

std::vector<Names> type_rows(const Registry& registry) {
  std::vector<Names> rows = {{"type", "role", "does"}};
  for (const std::string& type : registry.types()) {
    rows.push_back({type, role_name(registry.at(type)), first_sentence(registry.at(type).help)});
  }
  return rows;
}

// The first column is set as code.
std::string markdown_table(const std::vector<Names>& rows) {
  std::string text =
      fmt::format("| {} |\n|{}|\n", fmt::join(rows.front(), " | "), fmt::join(Names(rows.front().size(), "---"), "|"));
  for (std::size_t row = 1; row < rows.size(); ++row) {
    text += "| `" + rows[row].front() + "` |";
    for (std::size_t column = 1; column < rows[row].size(); ++column) {
      text += ' ';
      for (const char c : rows[row][column]) text += c == '|' ? "\\|" : std::string(1, c);
      text += " |";
    }
    text += '\n';
  }
  return text;
}

std::string section(const OperatorSpec& spec, bool as_markdown) {
  std::string text = fmt::format("{}{}\n\n{}\n\n{}\n", as_markdown ? "## " : "", spec.type, spec.help, traits_of(spec));
  if (!spec.params.empty())
    text += "\n" + (as_markdown ? markdown_table(parameter_rows(spec)) : table(parameter_rows(spec)));
  return text;
}

std::string reference_page(const Registry& registry) {
  std::string text =
      "# Operators\n\n"
      "Every operator type, with the parameters that go under its `with` in a [process file](processes.md).\n"
      "`bennu operators --markdown` writes this page from the operators' own declarations.\n\n" +
      markdown_table(type_rows(registry));
  for (const std::string& type : registry.types()) text += "\n" + section(registry.at(type), true);
  return text;
}

std::string overview(const Registry& registry) {
  std::string text;
  for (const std::string& type : registry.types()) {
    const OperatorSpec& spec = registry.at(type);
    Names params;
    for (const ParamSpec& param : spec.params) params.emplace_back(param.name);
    text += fmt::format("{:<17} {}\n", type, first_sentence(spec.help));
    if (!params.empty()) text += fmt::format("{:<17} with: {}\n", "", fmt::join(params, ", "));
  }
  return text;
}

Exit operators(const Arguments& arguments) {
  const Registry registry = operator_types(arguments);
  const bool as_markdown = arguments.has("--markdown");
  if (arguments.has("TYPE")) {
    write_result(section(registry.at(arguments.text("TYPE")), as_markdown));
  } else {
    write_result(as_markdown ? reference_page(registry) : overview(registry));
  }
  return Exit::kDone;
}

}  // namespace

Subcommand operators_command() {
  return {.name = "operators",
          .help = "Lists the operator types, or describes one.",
          .options = {{.name = "TYPE", .help = "The type to describe, with its parameters."},
                      {.name = "--markdown", .help = "Writes the reference page."},
                      kPlugin},
          .run = operators};
}

}  // namespace bennu::cli

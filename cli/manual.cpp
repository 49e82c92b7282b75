#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/subcommands.hpp"
#include "cli/terminal.hpp"

namespace bennu::cli {
namespace {

// As one line of roff, in which nothing is a request.
std::string roff(std::string_view text) {
  std::string line = "\\&";
  for (const char c : text) {
    if (c == '\\' || c == '-') line += '\\';
    line += c;
  }
  return line + '\n';
}

std::string man_entry(const Subcommand& subcommand) {
  std::string text = ".SS " + roff(fmt::format("bennu {}", subcommand.name)) + roff(subcommand.help);
  for (const Option& option : subcommand.options) {
    text += ".TP\n.B " + roff(trim(fmt::format("{} {}", option.name, option.value))) + roff(option.help);
    if (option.required) text += "Required.\n";
    if (!option.variable.empty()) text += roff(fmt::format("Also read from {}.", option.variable));
    if (!option.initial.empty()) text += roff(fmt::format("The default is {}.", option.initial));
  }
  return text;
}

std::string man_page() {
  std::string text = R"(.TH BENNU 1 "" Bennu
.SH NAME
bennu \- run stream processes across devices that fail, without losing a row
.SH SYNOPSIS
.B bennu
.I COMMAND
.RI [ OPTION ]...
.SH COMMANDS
)";
  for (const Subcommand& subcommand : subcommands()) text += man_entry(subcommand);
  return text + R"(.SH EXIT STATUS
0 if it is done, 1 if it ran and failed, 2 for a wrong call or file, and 130 if it was interrupted.
.SH SEE ALSO
The manual, in
.IR /usr/share/doc/bennu .
)";
}

// Whatever is no command or option is completed as a file's name.
std::string bash_completion() {
  Names commands;
  std::string cases;
  for (const Subcommand& subcommand : subcommands()) {
    commands.emplace_back(subcommand.name);
    cases += fmt::format("      {}) words='", subcommand.name);
    for (const Option& option : subcommand.options) {
      if (option.name.starts_with('-')) cases += fmt::format("{} ", option.name);
    }
    cases += "--help' ;;\n";
  }
  return fmt::format(R"sh(_bennu() {{
  local typed=${{COMP_WORDS[COMP_CWORD]}} words=
  if ((COMP_CWORD == 1)); then
    words='{} --help --version'
  elif [[ $typed == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$typed"))
}}
complete -o default -F _bennu bennu
)sh",
                     fmt::join(commands, " "), cases);
}

Exit write_manual(const Arguments& arguments) {
  const std::string form = arguments.text("FORM");
  if (form != "man" && form != "bash") throw UsageError("there is no form " + in_quotes(form), "Choose man or bash.");
  write_result(form == "man" ? man_page() : bash_completion());
  return Exit::kDone;
}

}  // namespace

Subcommand manual_command() {
  return {.name = "manual",
          .help = "Writes the man page, or the shell's completion.",
          .options = {{.name = "FORM", .help = "man or bash.", .required = true}},
          .run = write_manual};
}

}  // namespace bennu::cli

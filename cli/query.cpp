#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/core_call.hpp"
#include "cli/plugins.hpp"
#include "cli/prompt.hpp"
#include "cli/query_venue.hpp"
#include "cli/subcommands.hpp"
#include "operators/io/row_format.hpp"
#include "processes/planner/mote_image.hpp"

namespace bennu::cli {
namespace {

// One byte more than a script may have, so that a longer one is refused.
std::string read_script(std::istream& input) {
  std::string text(cql::kMostScriptBytes + 1, '\0');
  input.read(text.data(), static_cast<std::streamsize>(text.size()));
  text.resize(static_cast<std::size_t>(input.gcount()));
  return text;
}

std::vector<std::size_t> parse_plan_numbers(std::string_view text) {
  std::vector<std::size_t> numbers;
  for (std::size_t first = 0; first < text.size();) {
    const std::size_t end = std::min(text.size(), text.find(',', first));
    numbers.push_back(static_cast<std::size_t>(parse_integer(text.substr(first, end - first))));
    first = end + 1;
  }
  return numbers;
}

std::string format_in(const Arguments& arguments) {
  if (!arguments.has("--format")) return isatty(STDOUT_FILENO) != 0 ? "table" : "csv";
  arguments.parsed("--format", parse_row_format);
  return lower_case(arguments.text("--format"));
}

class Session {
 public:
  explicit Session(const Arguments& arguments)
      : arguments_(arguments),
        registry_(operator_types(arguments)),
        format_(format_in(arguments)),
        emits_(arguments.text("--emit")),
        plan_numbers_(arguments.parsed("--plan", parse_plan_numbers)),
        environment_{.registry = &registry_, .runs_here = !arguments.has(kQueryCore.name)},
        venue_((environment_.runs_here ? venue_here : venue_at_core)(arguments, registry_, format_)) {
    if (!contains(Names{"", "process", "c"}, emits_)) throw UsageError("--emit takes process or c");
    for (const auto& [name, path] : arguments.pairs("--from")) {
      const bool is_here = environment_.runs_here || std::filesystem::exists(path);
      if (path.empty() ||
          !environment_.files.emplace(name, is_here ? std::filesystem::absolute(path).string() : path).second) {
        throw UsageError("--from needs one file for " + in_quotes(name), "A glob in quotes names several.");
      }
    }
  }

  // `file` is empty if it was typed.
  Exit execute(std::string_view written, const std::string& file) {
    const std::string script = cql::without_comments(written);
    environment_.folder =
        (file.empty() ? std::filesystem::current_path() : std::filesystem::absolute(file).parent_path()).string();
    try {
      const std::vector<cql::Statement> statements = cql::parse_script(script);
      venue_->load(environment_.catalogue);
      for (const cql::Statement& statement : statements) {
        if (cql::define(statement, script, environment_)) continue;
        venue_->save(environment_.catalogue);
        if (const auto* show = std::get_if<cql::Show>(&statement)) {
          list(*show);
        } else if (const Exit exit = run(std::get<cql::RunQuery>(statement), script); exit != Exit::kDone) {
          return exit;
        }
      }
      venue_->save(environment_.catalogue);
    } catch (const expr::PlacedError& error) {
      throw UsageError(cql::problem_in(script, file, error));
    }
    return Exit::kDone;
  }

  void converse() {
    tell("End each statement with a semicolon. Ctrl-C ends a query, and Ctrl-D the session.");
    Prompt prompt("query-history");
    std::string typed;
    while (const std::optional<Prompt::Line> line = prompt.read(typed.empty() ? "cql> " : "...> ")) {
      if (line->is_cancelled) {
        tell("");
        typed.clear();
      }
      typed += line->text;
      if (contains(Names{"exit", "quit", "exit;", "quit;"}, lower_case(trim(typed)))) return;
      if (!cql::is_complete(typed)) continue;
      const std::string script(trim(std::exchange(typed, "")));
      if (script.empty()) continue;
      prompt.remember(script);
      try {
        execute(script, "");
      } catch (const Error& error) {
        tell_error(error.what());
      }
    }
    tell("");
  }

  // All queries share one program.
  void finish() const {
    if (emits_ != "c") return;
    if (parts_.empty()) throw UsageError("no query has a part for motes", "Query a stream that has a NETWORK.");
    write_result(planner::mote_image(parts_, 0));
  }

 private:
  Exit run(const cql::RunQuery& statement, std::string_view script) {
    auto query =
        std::make_unique<planner::PlannedQuery>(cql::bind_query(statement.query, script, environment_), registry_);
    if (statement.only_explains) {
      print(query->explain(venue_->statistics()));
      return Exit::kDone;
    }
    query->allow_for_disorder();
    if (emits_.empty()) return venue_->run(*query, statement.text, plan_numbers_);
    const planner::PlannedQuery::Plan plan = query->choose(venue_->statistics(), std::ref(slots_), plan_numbers_);
    if (emits_ == "process") {
      const std::string name = arguments_.has(kQueryName.name) ? arguments_.text(kQueryName.name) : "query";
      write_result((emitted_.empty() ? "" : "---\n") +
                   query->process_text(plan, name, {.with = {{"format", format_}}}));
    }
    for (std::size_t index = 0; index < plan.size(); ++index) {
      const planner::Fragment& fragment = query->fragments()[index];
      if (fragment.stream().is_on_motes()) parts_.push_back({&fragment, plan[index]});
    }
    emitted_.push_back(std::move(query));
    return Exit::kDone;
  }

  void list(const cql::Show& show) {
    using enum cql::Show::Kind;
    if (show.kind == kImage) {
      write_result(venue_->image(show.version));
    } else if (show.kind == kStreams || show.kind == kSensors) {
      print(show.kind == kStreams ? environment_.catalogue.list_streams() : environment_.catalogue.list_sensors());
    } else {
      print(venue_->list(show.kind));
    }
  }

  // All rows are known, so a table's columns can have their whole widths from the start.
  void print(const Batch& rows) const {
    std::vector<Names> cells = {rows.schema().names()};
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      Names& line = cells.emplace_back();
      for (const Column& column : rows.columns()) line.push_back(printable(to_text(column.value(row))));
    }
    std::string text;
    RowPrinter(parse_row_format(format_)).print(rows, [&](std::optional<std::size_t> /*row*/, const std::string& line) {
      text += line + '\n';
    });
    write_result(format_ == "table" ? table(cells) : text);
  }

  const Arguments& arguments_;
  const Registry registry_;
  std::string format_;
  std::string emits_;
  std::vector<std::size_t> plan_numbers_;
  cql::Environment environment_;
  std::unique_ptr<Venue> venue_;

  planner::PlannedQuery::Slots slots_ = planner::first_slots();
  std::vector<std::unique_ptr<planner::PlannedQuery>> emitted_;
  std::vector<planner::ImagePart> parts_;  // They point into those.
};

Exit run_queries(const Arguments& arguments) {
  Session session(arguments);
  Exit exit = Exit::kDone;
  for (const std::string& path : arguments.all("-f")) {
    std::ifstream file(path, std::ios::binary);
    if (!file || std::filesystem::is_directory(path))
      throw UsageError("the file " + in_quotes(path) + " cannot be read");
    if (exit == Exit::kDone) exit = session.execute(read_script(file), path);
  }
  const bool is_given = arguments.has("CQL") || arguments.has("-f");
  if (exit == Exit::kDone && arguments.has("CQL")) exit = session.execute(arguments.text("CQL"), "");
  if (exit == Exit::kDone && (arguments.has("--prompt") || (!is_given && isatty(STDIN_FILENO) != 0))) {
    session.converse();
  } else if (!is_given) {
    exit = session.execute(read_script(std::cin), "");
  }
  session.finish();
  return exit;
}

}  // namespace

Subcommand query_command() {
  return {
      .name = "query",
      .help = "Runs continuous queries in CQL, here or on a core's layers.",
      .options =
          {{.name = "CQL", .help = "Statements. Without these or -f, it prompts for them or reads standard input."},
           {.name = "-f", .value = "FILE", .help = "Statements that come first. May be repeated.", .repeated = true},
           {.name = "--from",
            .value = "NAME=FILE",
            .help = "Makes a stream of a file, or a table if it has no times. May be repeated.",
            .repeated = true},
           {.name = "--prompt", .help = "Prompts for more statements after those that are given."},
           {.name = "--format",
            .value = "FORMAT",
            .help = "table, csv, tsv or jsonl; a table on a terminal, and else CSV."},
           {.name = "--plan", .value = "N[,...]", .help = "Takes this plan of those that EXPLAIN lists, and keeps it."},
           {.name = "--emit",
            .value = "WHAT",
            .help = "In place of running a query: process for its file, c for the motes' program."},
           kQueryCore,
           kQueryName,
           kPull,
           kPush,
           kBuffer,
           kOn,
           kPlugin,
           kKeys,
           kTimeout},
      .run = run_queries};
}

}  // namespace bennu::cli

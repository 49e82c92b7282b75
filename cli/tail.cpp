#include "layer/tail.hpp"

#include "base/units.hpp"
#include "cli/core_call.hpp"
#include "cli/subcommands.hpp"
#include "operators/connect/page_reader.hpp"
#include "operators/io/row_format.hpp"

namespace bennu::cli {
namespace {

constexpr Option kAcknowledge{.name = "--ack", .help = "Takes the rows that it has shown out of an http.queue."};
constexpr Option kTokenFile{
    .name = "--token-file", .value = "FILE", .help = "Holds the bearer token of an http.queue or http.ring."};

using Print = std::function<void(const Batch&)>;

void warn_of_skipped(std::uint64_t rows) { tell_warning(counted(rows, "row") + " went by too fast to be shown"); }

Exit tail_address(const Arguments& arguments, const Print& print) {
  connect::PageReader reader(arguments.text(kOperatorName.name), arguments.text(kTokenFile.name),
                             arguments.has(kAcknowledge.name),
                             {.on_rows = print, .on_skipped = warn_of_skipped, .on_trouble = tell_warning});
  const bool has_timeout = arguments.has(kTimeout.name);
  const Duration timeout = has_timeout ? arguments.parsed(kTimeout.name, parse_duration) : Duration::max();
  RealWorld real({.workers = 1, .log_from = Severity::kWarning});
  const HaltGuard guard(real);
  Clock& clock = real.world().clock;
  const Instant began = clock.now();
  std::exception_ptr failure;
  on_first_interrupt(real, [&real] { real.stop(); });
  keep_doing(clock, [&] {
    try {
      reader.read_new_rows();
    } catch (const Error&) {
      failure = std::current_exception();
    }
    if (failure || clock.now() - began >= timeout) real.stop();
  });
  real.run();
  if (failure) std::rethrow_exception(failure);
  return Exit::kDone;
}

Exit tail_operator(const Arguments& arguments, const Print& print) {
  for (const Option& option : {kAcknowledge, kTokenFile}) {
    if (!arguments.has(option.name)) continue;
    throw UsageError(std::string(option.name) + " needs an address", "Give one such as http://127.0.0.1:8080.");
  }
  const auto [process, op] = operator_name(arguments);
  CoreCall call(arguments);
  call.accept_timeout();
  Tail tail(call.world(), call.addresses(), process, op,
            {.on_rows = print, .on_skipped = warn_of_skipped, .on_end = [&call](Outcome outcome) {
               call.end(std::move(outcome));
             }});
  // Tail asks for the status itself, so this watches for the core's answer instead of asking.
  keep_doing(call.world().clock, [&] {
    if (tail.silence() == Duration::zero()) call.note_answer();
  });
  call.run(tail);
  return Exit::kDone;
}

Exit show_rows(const Arguments& arguments) {
  RowPrinter printer(arguments.parsed("--format", parse_row_format));
  const Print print = [&printer](const Batch& rows) {
    std::string text;
    printer.print(rows, [&text](std::optional<std::size_t> /*row*/, const std::string& line) { text += line + '\n'; });
    write_result(text);
  };
  const bool is_address = arguments.text(kOperatorName.name).find("://") != std::string::npos;
  return is_address ? tail_address(arguments, print) : tail_operator(arguments, print);
}

}  // namespace

Subcommand tail_command() {
  return {.name = "tail",
          .help = "Shows the rows that an operator puts out from now on, or those of a queue or ring.",
          .options = {{.name = kOperatorName.name,
                       .help = "The process and one of its operators, or the URL of an http.queue or http.ring.",
                       .required = true},
                      {.name = "--format", .value = "FORMAT", .help = "table, csv, tsv or jsonl.", .initial = "table"},
                      kAcknowledge,
                      kTokenFile,
                      kCore,
                      kKeys,
                      kTimeout},
          .run = show_rows};
}

}  // namespace bennu::cli

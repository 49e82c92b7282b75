#include <fmt/core.h>

#include <random>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "cli/core_call.hpp"
#include "cli/subcommands.hpp"
#include "coreservices/requests.hpp"
#include "layer/tail.hpp"
#include "operators/io/row_format.hpp"
#include "operators/lift/request.hpp"

namespace bennu::cli {
namespace {

// The reply passes by once, perhaps before its port is followed or while the coordinator moves, so it is asked for
// again.
constexpr Duration kAskEvery = 250ms;
constexpr int kMostUnanswered = 20;

constexpr Option kAction{.name = "ACTION",
                         .help = "list (the default), status (by a poll), cache, configurations or configure."};
constexpr Option kSensor{.name = "SENSOR", .help = "One sensor's id. Without it, all."};
constexpr Option kSetting{
    .name = "--set", .value = "KEY=VALUE", .help = "For configure: a setting. May be repeated.", .repeated = true};

NamedTexts request_in(const Arguments& arguments, const std::string& token) {
  const std::string action = arguments.has(kAction.name) ? arguments.text(kAction.name) : "list";
  if (!contains(lift::kActions, action)) {
    throw UsageError("there is no action " + in_quotes(action),
                     suggest(action, Names(lift::kActions.begin(), lift::kActions.end())));
  }
  if ((action == "configure") != arguments.has(kSetting.name)) {
    throw UsageError("`configure` and --set go together", "Write it as in: configure mote7 --set limit=30");
  }
  NamedTexts values;
  values.emplace_back(kRequestMark, "");
  values.emplace_back(lift::kTokenKey, token);
  values.emplace_back(lift::kActionKey, action);
  values.emplace_back(lift::kSensorKey, arguments.text(kSensor.name));
  for (const auto& [key, value] : arguments.pairs(kSetting.name)) {
    values.emplace_back(std::string(lift::kSettingPrefix) + key, value);
  }
  return values;
}

// Puts one request to a coordinator, and prints its reply.
class Inquiry {
 public:
  explicit Inquiry(const Arguments& arguments)
      : name_(operator_name(arguments)),
        token_(fmt::format("{:x}-{:x}", std::random_device()(), std::random_device()())),
        request_{name_.process, name_.op, request_in(arguments, token_)},
        printer_(arguments.parsed("--format", parse_row_format)),
        call_(arguments),
        tail_(call_.world(), call_.addresses(), name_.process, name_.op,
              {.on_rows = [this](const Batch& rows) { look_at(rows); },
               .on_skipped = [](std::uint64_t /*rows*/) {},
               .on_end =
                   [this](const Outcome& outcome) {
                     call_.end(outcome.verdict == Verdict::kDone ? Outcome::failed(name_.op + " has ended") : outcome);
                   }}),
        alarm_(call_.world().clock, [this] { ask(); }) {}

  Exit run() {
    alarm_.soon();
    return call_.run(tail_);
  }

 private:
  void ask() {
    if (++unanswered_ > kMostUnanswered) {
      call_.end({Verdict::kRefused, name_.op + " does not reply. Name the process's LIFT coordinator."});
      return;
    }
    tail_.command(request_, [this](Outcome outcome) {
      if (outcome.verdict == Verdict::kPending) {
        call_.note_answer(std::move(outcome.detail));
      } else if (outcome.verdict == Verdict::kDone) {
        call_.note_answer("waiting for the sensors");
        alarm_.at(call_.world().clock.now() + kAskEvery);
      } else {
        call_.end(std::move(outcome));
      }
    });
  }

  void look_at(const Batch& rows) {
    const Column* column = rows.find(lift::kReplyColumn);
    if (column == nullptr || column->type() != Type::kBytes || replied_) return;
    const auto reply = decode<lift::Reply>(column->text(0));
    if (reply.token != token_) return;
    unanswered_ = 0;
    if (reply.pending) return;
    replied_ = true;
    std::string text;
    if (!reply.events.empty()) {
      printer_.print(lift::to_batch(reply.events),
                     [&text](std::optional<std::size_t> /*row*/, const std::string& line) { text += line + '\n'; });
    }
    write_result(text);
    call_.end(reply.error.empty() ? Outcome::done() : Outcome{Verdict::kRefused, reply.error});
  }

  OperatorName name_;
  std::string token_;
  Start request_;
  RowPrinter printer_;
  CoreCall call_;
  Tail tail_;
  Alarm alarm_;
  int unanswered_ = 0;
  bool replied_ = false;
};

}  // namespace

Subcommand sensors_command() {
  return {.name = "sensors",
          .help = "Lists, polls and configures the sensors of a LIFT coordinator.",
          .options = {kOperatorName,
                      kAction,
                      kSensor,
                      kSetting,
                      {.name = "--format", .value = "FORMAT", .help = "table, csv, tsv or jsonl.", .initial = "table"},
                      kCore,
                      kKeys,
                      kTimeout},
          .run = [](const Arguments& arguments) { return Inquiry(arguments).run(); }};
}

}  // namespace bennu::cli

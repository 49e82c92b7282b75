#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "cli/query_venue.hpp"
#include "cli/site_call.hpp"
#include "fleet/query_messages.hpp"
#include "lab/local/reserved_port.hpp"
#include "operators/connect/page_reader.hpp"
#include "operators/io/row_format.hpp"
#include "operators/outside/access.hpp"
#include "wire/keys/keys.hpp"

namespace bennu::cli {
namespace {

bool is_loopback(std::string_view address) {
  const std::string_view plain = without_key(address);
  return plain.starts_with("127.") || plain.starts_with("localhost:") || plain.starts_with("[::1]");
}

Token fresh_token() {
  std::random_device device;
  Random random((std::uint64_t{device()} << 32U) | device());
  return new_token(random);
}

// JSON keeps neither their order nor those that have had no value.
Batch with_columns(const Batch& rows, const std::optional<Names>& shown) {
  Names names = shown.value_or(rows.schema().names());
  if (!shown) std::erase(names, "row_id");
  Batch result;
  for (const std::string& name : names) {
    const Column* column = rows.find(name);
    result = result.with(name, column != nullptr ? *column : Column::all_missing(Type::kText, rows.rows()));
  }
  return result;
}

class AtCore final : public Venue {
 public:
  AtCore(const Arguments& arguments, const Registry& registry, std::string format)
      : arguments_(arguments), registry_(registry), format_(std::move(format)) {
    const auto given = std::ranges::count_if(std::array{kPull, kPush, kBuffer},
                                             [&](const Option& one) { return arguments.has(one.name); });
    if (given > 1) throw UsageError("--pull, --push and --buffer exclude each other");
    if (given == 0 && arguments.has(kOn.name)) throw UsageError("--on needs --pull, --push or --buffer");
    if (arguments.has(kPull.name)) delivery_ = {"http.queue", {{"listen", arguments.text(kPull.name)}}};
    if (arguments.has(kPush.name)) delivery_ = {"http.write", {{"url", arguments.text(kPush.name)}}};
    if (arguments.has(kBuffer.name)) delivery_ = {"http.ring", {{"listen", arguments.text(kBuffer.name)}}};
    if (!delivery_) return;
    delivery_->node = arguments.text(kOn.name);
    registry.create(delivery_->type, delivery_->with);
  }

  void load(cql::Catalogue& catalogue) override {
    known_ = overview();
    catalogue = known_.catalogue;
  }

  void save(const cql::Catalogue& catalogue) override {
    if (encode(catalogue) == encode(known_.catalogue)) return;
    ask(ChangeQueries{encode(QueryChange(PutCatalogue{fresh_token(), known_.revision, catalogue}))});
    ++known_.revision;
    known_.catalogue = catalogue;
  }

  planner::Statistics statistics() const override { return known_.statistics; }

  Exit run(const planner::PlannedQuery& query, const std::string& text,
           const std::vector<std::size_t>& plan_numbers) override {
    std::optional<ReservedPort> port;
    const planner::Delivery delivery =
        delivery_ ? *delivery_ : planner::Delivery{"http.queue", {{"listen", port.emplace().address()}}, node_here()};
    const AddQuery add{fresh_token(), arguments_.text(kQueryName.name), text, query.catalogue(), delivery,
                       plan_numbers};
    const auto [name, process] = decode<AcceptedQuery>(ask(ChangeQueries{encode(QueryChange(add))}));
    const Exit exit =
        carry_out(arguments_, Deploy{plan_of(process, registry_, false)}, name + " is deployed" + how_to_read());
    return exit != Exit::kDone || delivery_ ? exit : follow(name, port->address(), query);
  }

  Batch list(cql::Show::Kind kind) override {
    return kind == cql::Show::Kind::kQueries ? overview().queries : overview().images;
  }
  std::string image(std::uint64_t version) override {
    return ask(ReadQueries{encode(QueryReading(GetImage{version}))});
  }

 private:
  Bytes ask(SiteQuestion question) const {
    const std::optional<SiteAnswer> answer = ask_site(arguments_, std::move(question));
    if (!answer) throw Error("interrupted");
    return answer->about_queries;
  }

  QueryOverview overview() const {
    return decode<QueryOverview>(ask(ReadQueries{encode(QueryReading(GetOverview()))}));
  }

  std::string how_to_read() const {
    if (!delivery_ || arguments_.has(kPush.name)) return "";
    const std::string address = outside::Endpoint::parse(std::get<std::string>(delivery_->with.at("listen"))).text();
    return fmt::format("; its rows: bennu tail http://{}{}", address, arguments_.has(kPull.name) ? " --ack" : "");
  }

  // A queue that only this machine can reach needs no token.
  std::string node_here() const {
    CoreCall call(arguments_);
    Client client(call.world(), call.addresses());
    std::string found;
    client.status([&](const Status& status) {
      const auto is_here = [](const NodeStatus& node) {
        return node.up && !node.info.draining && is_loopback(node.info.address);
      };
      const auto node = std::ranges::min_element(
          status.nodes, {}, [&](const NodeStatus& one) { return std::pair(!is_here(one), one.info.tags.size()); });
      if (node != status.nodes.end() && is_here(*node) && is_loopback(call.addresses().front()))
        found = node->info.name;
      call.end(Outcome::done());
    });
    call.run(client);
    if (!found.empty()) return found;
    throw UsageError("no layer on this machine's loopback can hand over the rows",
                     "Say where they go, with --pull, --push or --buffer.");
  }

  // Prints its rows until it ends. Nobody else would fetch them, so it is stopped when this is interrupted.
  Exit follow(const std::string& name, const std::string& address, const planner::PlannedQuery& query) const {
    RowPrinter printer(parse_row_format(format_));
    bool has_printed = false;
    const auto print = [&](const Batch& rows) {
      std::string text;
      printer.print(with_columns(rows, query.shown()),
                    [&](std::optional<std::size_t> /*row*/, const std::string& line) { text += line + '\n'; });
      has_printed = has_printed || !text.empty();
      write_result(text);
    };
    // The queue closes as the query ends, and the core tells of any failure.
    const auto note_trouble = [](std::string_view trouble) {
      if (trouble.starts_with("the row")) tell_warning(trouble);
    };
    connect::PageReader reader(
        "http://" + address, "", true,
        {.on_rows = print, .on_skipped = [](std::uint64_t /*rows*/) {}, .on_trouble = note_trouble});
    bool has_ended = false;
    {
      CoreCall call(arguments_);
      call.accept_timeout();
      Client client(call.world(), call.addresses());
      client.command(Wait{name}, [&](const Outcome& outcome) {
        has_ended = outcome.verdict != Verdict::kPending;
        has_ended ? call.end(outcome) : call.note_answer();
      });
      keep_doing(call.world().clock, [&] {
        try {
          reader.read_new_rows();
        } catch (const Error& closed) {
          note_trouble(closed.what());
        }
      });
      call.run(client);
    }
    if (!has_printed) print_header(query, format_);
    if (has_ended) return Exit::kDone;
    carry_out(arguments_, Stop{name, true}, name + " is stopped");
    return arguments_.has(kTimeout.name) ? Exit::kDone : Exit::kInterrupted;
  }

  const Arguments& arguments_;
  const Registry& registry_;
  std::string format_;
  std::optional<planner::Delivery> delivery_;  // None if the rows are printed here.
  QueryOverview known_;
};

}  // namespace

std::unique_ptr<Venue> venue_at_core(const Arguments& arguments, const Registry& registry, const std::string& format) {
  return std::make_unique<AtCore>(arguments, registry, format);
}

}  // namespace bennu::cli

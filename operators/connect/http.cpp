#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "operators/connect/http_server.hpp"
#include "operators/connect/live_source.hpp"
#include "operators/connect/outbox.hpp"
#include "operators/connect/specs.hpp"
#include "operators/connect/streams.hpp"
#include "operators/outside/http_client.hpp"

namespace bennu::connect {
namespace {

constexpr std::int64_t kUsualPage = 1000;
constexpr Duration kLongestWait = 1min;

// Alike on every processor. No buffer holds so many rows.
std::size_t as_size(std::int64_t rows) { return static_cast<std::size_t>(std::min<std::int64_t>(rows, INT32_MAX)); }

std::string token_in(const outside::Secret& secret) { return secret.is_set() ? secret.read() : ""; }

std::string json_array(const Parcels& parcels) {
  std::string json = "[";
  for (const Parcel& parcel : parcels) json.append(json.size() > 1 ? "," : "").append(parcel.payload);
  return json + "]";
}

HttpReply take_rows(const HttpCall& call, Inbox& inbox) {
  if (trim(call.body).empty()) throw UsageError("the body is empty");
  if (!inbox.has_room()) return HttpReply::error(503, "the process is behind; send it again later");
  inbox.await_commit(inbox.put({{call.host, call.body}}));
  return {.json = R"({"committed":true})"};
}

Feed http_feed(const Params& params) {
  const outside::Endpoint at = endpoint_of(params, "listen");
  const outside::Secret secret = secret_of(params, "token");
  const std::string& path = params.text("route");
  if (!path.starts_with('/')) refuse("route", "it does not start with /");
  return {"the port " + at.text(), text_of(params, "sender_column"), [=]() -> Feed::Work {
            return [at, path, token = token_in(secret), listener = listen_on(at, SOCK_STREAM)](
                       Inbox& inbox, const Feed::Start& start) {
              const HttpRoute post{"POST", path, [&](const HttpCall& call) { return take_rows(call, inbox); }};
              serve_http(*listener, {{post}, token, start.rules.longest, is_loopback(at.host)}, inbox);
            };
          }};
}

// Pushes rows to a webhook.
struct Webhook {
  outside::Secret token;
  std::size_t batch = 1;
  std::shared_ptr<outside::HttpClient> client;

  // The answers that are about the rows themselves. Any other may change, or be mended by a person.
  static bool refuses_for_good(int status) { return status == 400 || status == 409 || status == 413 || status == 422; }

  int post(const Parcels& parcels) const {
    outside::HttpRequest request{.body = batch == 1 ? parcels.front().payload : json_array(parcels)};
    if (batch == 1) request.headers.emplace_back("Idempotency-Key", printable(parcels.front().id));
    if (token.is_set()) request.headers.emplace_back("Authorization", "Bearer " + token.read());
    const int status = client->send(request).status;
    if (status / 100 == 2 || refuses_for_good(status)) return status;
    const std::string cause = fmt::format("it answers {}", status);
    if (status >= 500 || status == 408 || status == 429) throw Error(cause);
    throw UsageError(cause, "Check the address and the token.");
  }

  [[noreturn]] void push(Tray& tray) const {
    for (std::uint64_t suspects_through = 0;;) {
      tray.await(0, kLongestWait);
      Parcels parcels = tray.peek(0, batch);
      if (parcels.empty()) continue;
      // The rows of a refused request go one by one, so that only the bad ones are rejected.
      if (parcels.front().number <= suspects_through) parcels.resize(1);
      const int status = post(parcels);
      tray.report_up();
      if (!refuses_for_good(status)) {
        tray.settle(parcels.back().number);
      } else if (parcels.size() == 1) {
        tray.refuse(parcels.front().number, fmt::format("the webhook answered {}", status));
      } else {
        suspects_through = parcels.back().number;
      }
    }
  }
};

Courier webhook_courier(const Params& params) {
  const outside::Url url = url_of(params, "url", outside::Url::of_http);
  const outside::Tls tls = tls_of(params, url);
  const Webhook settings{secret_of(params, "token"), static_cast<std::size_t>(params.integer("batch"))};
  return {.other_side = "the webhook at " + url.endpoint.text(),
          .open = [=, timeout = params.duration("timeout")]() -> Courier::Work {
            token_in(settings.token);
            tls.check_files();
            Webhook hook = settings;
            hook.client = std::make_shared<outside::HttpClient>(url, timeout, tls);
            return {.run = [hook](Tray& tray) { tray.keep_trying([&] { hook.push(tray); }); },
                    .cancel = [hook] { hook.client->cancel(); }};
          }};
}

// Hands out a tray's rows. A cursor names the instance too, so that one from another run acknowledges nothing.
class Counter {
 public:
  explicit Counter(Tray& tray)
      : tray_(&tray), prefix_(fmt::format("{:016x}-", stable_hash(tray.surroundings().instance_id()))) {}

  HttpReply rows(const HttpCall& call) const {
    check_keys(call, {"after", "limit", "wait"});
    const auto limit = value_of(call, "limit");
    const std::int64_t most = limit ? parse_integer(*limit) : kUsualPage;
    if (most < 1) throw UsageError("`limit` is at least 1");
    const auto cursor = value_of(call, "after");
    const std::uint64_t after = cursor ? number_of(*cursor).value_or(0) : 0;
    if (const auto wait = value_of(call, "wait")) tray_->await(after, std::min(parse_duration(*wait), kLongestWait));

    const std::uint64_t newest = tray_->newest();
    const Parcels parcels = tray_->peek(after, as_size(most));
    const std::uint64_t missed = after == 0 || parcels.empty() ? 0 : parcels.front().number - after - 1;
    return {.json = fmt::format(R"({{"rows":{},"cursor":"{}{}","missed":{}}})", json_array(parcels), prefix_,
                                parcels.empty() ? newest : parcels.back().number, missed)};
  }

  HttpReply acknowledge(const HttpCall& call) const {
    check_keys(call, {"through"});
    const auto cursor = value_of(call, "through");
    if (!cursor) throw UsageError("it needs ?through=CURSOR");
    const std::optional<std::uint64_t> number = number_of(*cursor);
    if (!number) return HttpReply::error(409, "that cursor is not of this queue");
    tray_->settle(*number);
    return {.json = R"({"acknowledged":true})"};
  }

 private:
  static void check_keys(const HttpCall& call, const Names& known) {
    for (const auto& [key, value] : call.query) {
      if (std::find(known.begin(), known.end(), key) != known.end()) continue;
      throw UsageError("there is no parameter " + in_quotes(key), suggest(key, known));
    }
  }

  static std::optional<std::string> value_of(const HttpCall& call, const std::string& key) {
    const auto found = call.query.find(key);
    return found == call.query.end() ? std::nullopt : std::optional(found->second);
  }

  std::optional<std::uint64_t> number_of(const std::string& cursor) const {
    if (!cursor.starts_with(prefix_)) return std::nullopt;
    const auto number = static_cast<std::uint64_t>(parse_integer(cursor.substr(prefix_.size())));
    return number <= tray_->newest() ? std::optional(number) : std::nullopt;
  }

  Tray* tray_;
  std::string prefix_;
};

Courier counter_courier(const Params& params) {
  const outside::Endpoint at = endpoint_of(params, "listen");
  const outside::Secret secret = secret_of(params, "token");
  const bool ring = params.has("rows");
  return {.other_side = "the port " + at.text(),
          .ring_rows = ring ? std::optional(as_size(params.integer("rows"))) : std::nullopt,
          .open = [=]() -> Courier::Work {
            return {[at, ring, token = token_in(secret), listener = listen_on(at, SOCK_STREAM)](Tray& tray) {
              const Counter counter(tray);
              const HttpRoute rows{"GET", "/rows", std::bind_front(&Counter::rows, &counter)};
              HttpService service{{rows}, token, kKiB, is_loopback(at.host)};
              if (!ring) service.routes.push_back({"POST", "/ack", std::bind_front(&Counter::acknowledge, &counter)});
              serve_http(*listener, service, tray);
            }};
          }};
}

ParamSpecs webhook_params() {
  return {{.name = "url", .help = "http:// or https://.", .required = true},
          {.name = "batch",
           .kind = ParamKind::kInteger,
           .help = "Above 1, a request is an array of up to this many rows.",
           .unit = "rows",
           .initial = "1",
           .min = 1,
           .max = 10'000},
          {.name = "timeout",
           .kind = ParamKind::kDuration,
           .help = "A request that has no answer by then is repeated.",
           .initial = "10s",
           .min = 0.01,
           .max = 600}};
}

}  // namespace

void add_http(Registry& registry) {
  const ParamSpec route{.name = "route", .help = "The path to post to.", .initial = "/"};
  const ParamSpec rows{.name = "rows",
                       .kind = ParamKind::kInteger,
                       .help = "How many it keeps, as far as they fit in `buffer`.",
                       .initial = "1000",
                       .min = 1};
  registry.add(
      live_source({.type = "http.read",
                   .help = "Takes rows by POST, and answers once they are committed.",
                   .params = joined({{listen_param(), route, sender_param()}, token_params(), {insecure_param()}}),
                   .framing = Framing::kMessages,
                   .example = {{"listen", "8080"}},
                   .feed = http_feed}));
  registry.add(outbox({.type = "http.write",
                       .help = "Posts each row to a webhook, with its id, until that succeeds.",
                       .params = joined({webhook_params(), token_params(), tls_params()}),
                       .json_only = true,
                       .local = false,
                       .example = {{"url", "http://127.0.0.1:8080/rows"}},
                       .courier = webhook_courier}));
  registry.add(outbox({.type = "http.queue",
                       .help = "Offers each row over HTTP until a reader has acknowledged it.",
                       .params = joined({{listen_param()}, token_params(), {insecure_param()}}),
                       .json_only = true,
                       .example = {{"listen", "8080"}},
                       .courier = counter_courier}));
  registry.add(outbox({.type = "http.ring",
                       .help = "Keeps the latest rows, to be read over HTTP at any time. It holds nothing up.",
                       .params = joined({{listen_param(), rows}, token_params(), {insecure_param()}}),
                       .json_only = true,
                       .example = {{"listen", "8080"}, {"rows", "7"}},
                       .courier = counter_courier}));
}

}  // namespace bennu::connect

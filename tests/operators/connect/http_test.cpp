#include <SQLiteCpp/SQLiteCpp.h>
#include <fmt/core.h>
#include <httplib.h>

#include <csignal>
#include <future>

#include "live.hpp"
#include "operators/connect/http_server.hpp"

namespace bennu::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// The status and the body.
std::string ask(const std::string& port, const std::string& method, const std::string& target,
                const std::string& body = "", const httplib::Headers& headers = {}) {
  httplib::Client client("127.0.0.1", std::stoi(port));
  client.set_read_timeout(kPatience);
  const httplib::Result result = method == "GET"
                                     ? client.Get(target, headers)
                                     : client.Post(target, headers, body, "application/x-www-form-urlencoded");
  return result ? std::to_string(result->status) + " " + result->body : "no answer";
}

std::string cursor_in(const std::string& page) {
  const std::size_t start = page.find("cursor\":\"") + 9;
  return page.substr(start, page.find('"', start) - start);
}

TEST(HttpRead, ItAnswersOnlyOnceTheRowsAreCommitted) {
  const std::string port = free_port();
  Live source("http.read", {{"listen", port}});
  source.commits = false;
  const std::string body = R"([{"i": 1}, {"i": 2, "note": ")" + std::string(20'000, 'x') + "\"}]";
  auto lost = std::async(std::launch::async, [&] { return ask(port, "POST", "/", body); });
  const Harness::Checkpoint before = source.checkpoint();
  source.await_rows(2);
  source.resume(before);
  EXPECT_THAT(lost.get(), StartsWith("503"));

  auto kept = std::async(std::launch::async, [&] { return ask(port, "POST", "/", body); });
  source.await_rows(4);
  source.commit();
  EXPECT_THAT(kept.get(), StartsWith("200"));
}

TEST(HttpRead, ItRefusesWhatIsPastItsLimitsOrNotForIt) {
  const ScratchFolder folder;
  const std::string port = free_port();
  Live source("http.read", {{"listen", port},
                            {"route", "/in"},
                            {"max_message", "1KiB"},
                            {"token_file", folder.write("token", "s3cret\r\n")}});
  const httplib::Headers token = {{"Authorization", "Bearer s3cret"}};
  EXPECT_THAT(ask(port, "POST", "/in", "{}"), StartsWith("401"));
  EXPECT_THAT(ask(port, "POST", "/in", "{}", {{"Authorization", "Bearer s3creT"}}), StartsWith("401"));
  EXPECT_THAT(ask(port, "POST", "/in", "{}", {*token.begin(), {"Origin", "null"}}), StartsWith("403"));
  EXPECT_THAT(ask(port, "GET", "/", "", token), HasSubstr("only POST /in"));
  EXPECT_THAT(ask(port, "POST", "/in", "", token), StartsWith("400"));
  EXPECT_THAT(ask(port, "POST", "/in", std::string(2000, ' '), token), StartsWith("413"));

  httplib::Client packing("127.0.0.1", std::stoi(port));
  packing.set_compress(true);
  const httplib::Result packed = packing.Post("/in", token, std::string(100'000, ' '), "application/json");
  EXPECT_EQ(packed ? packed->status : 0, 413);

  std::vector<outside::Handle> callers(65);
  const outside::Waiter waiter;
  for (auto& caller : callers) caller = connect::dial(outside::Endpoint::parse(port), SOCK_STREAM, waiter);
  std::string head(12, ' ');
  waiter.await(callers.back().fd(), POLLIN, kPatience);
  EXPECT_EQ(read(callers.back().fd(), head.data(), head.size()), 12);
  EXPECT_EQ(head, "HTTP/1.1 503");
}

TEST(HttpServer, AnswersAreWholeAndPlainAndABadRequestEndsTheConversation) {
  const auto hello = [](const connect::HttpCall& /*call*/) { return connect::HttpReply{.json = "[1]"}; };
  const std::string get = "GET / HTTP/1.1\r\nRange: bytes=0-,0-\r\nAccept-Encoding: br\r\n\r\n";
  const std::string answers = connect::answer_http({{{"GET", "/", hello}}, "", 16}, get + "nonsense\r\n\r\n" + get);
  EXPECT_THAT(answers, testing::AllOf(StartsWith("HTTP/1.1 200"), HasSubstr("\r\n\r\n[1]\nHTTP/1.1 400")));
  EXPECT_EQ(answers.rfind("HTTP/1.1 200"), 0);
}

// Answers 500 at first, and 422 to any request with the row 2 in it.
class Receiver {
 public:
  Receiver(std::unique_ptr<httplib::Server> server, const std::string& port) : server_(std::move(server)) {
    server_->Post("/hook", [this](const httplib::Request& request, httplib::Response& response) {
      const bool bad = request.body.find("\"i\":2") != std::string::npos;
      response.status = book.logged().empty() ? 500 : (bad ? 422 : 204);
      book.log(request.get_header_value("Authorization") + "|" + request.get_header_value("Idempotency-Key") + "|" +
               request.body);
    });
    EXPECT_TRUE(server_->bind_to_port("127.0.0.1", std::stoi(port)));
    thread_ = outside::start_thread([this] { server_->listen_after_bind(); });
    eventually("the receiver runs", [this] { return server_->is_running(); });
  }
  ~Receiver() { server_->stop(); }

  Logbook book;

 private:
  std::unique_ptr<httplib::Server> server_;
  std::jthread thread_;
};

TEST(HttpWrite, ARowIsRepeatedWithItsIdUntilItIsTakenOrRefused) {
  const ScratchFolder folder;
  const std::string port = free_port();
  std::optional<Receiver> receiver;
  Live sink("http.write",
            {{"url", "http://127.0.0.1:" + port + "/hook?key=k3y"}, {"token_file", folder.write("t", "x")}});
  sink.feed(numbers(1, 2));
  sink.await_log("waiting for");
  receiver.emplace(std::make_unique<httplib::Server>(), port);
  sink.await_idle();
  EXPECT_THAT(receiver->book.logged(),
              ElementsAre(R"(Bearer x|0|{"i":1,"row_id":"0"})", R"(Bearer x|0|{"i":1,"row_id":"0"})",
                          R"(Bearer x|1|{"i":2,"row_id":"1"})"));
  EXPECT_THAT(sink.texts("reason", kRejectedPort), ElementsAre(HasSubstr("422")));
  EXPECT_THAT(sink.logged(), testing::AllOf(testing::SizeIs(2), testing::Each(testing::Not(HasSubstr("k3y")))));
}

TEST(HttpWrite, OverTlsItChecksTheServerAndOnlyTheBadRowOfABatchIsRejected) {
  const ScratchFolder folder;
  make_certificates(folder);
  const std::string port = free_port();
  const Receiver receiver(
      std::make_unique<httplib::SSLServer>(folder.path("server.pem").c_str(), folder.path("server.key").c_str()), port);
  Live stranger("http.write", {{"url", "https://localhost:" + port + "/hook"}});
  stranger.feed(numbers(9, 1));
  stranger.await_log("not trusted");

  Live sink("http.write",
            {{"url", "https://localhost:" + port + "/hook"}, {"ca_file", folder.path("ca.pem")}, {"batch", "10"}});
  sink.feed(numbers(1, 3));
  sink.await_idle();
  EXPECT_THAT(sink.texts("row_id", kRejectedPort), ElementsAre("1"));
  EXPECT_EQ(receiver.book.logged().back(), R"(||[{"i":3,"row_id":"2"}])");
}

TEST(HttpQueue, ARowIsOfferedUntilItIsAcknowledged) {
  const std::string port = free_port();
  Live sink("http.queue", {{"listen", port}});
  sink.feed(numbers(0, 3));
  sink.step();
  const std::string page = ask(port, "GET", "/rows?limit=2");
  EXPECT_THAT(page, StartsWith(R"(200 {"rows":[{"i":0,"row_id":"0"},{"i":1,"row_id":"1"}],)"));
  sink.resume(sink.checkpoint());
  sink.step();
  EXPECT_EQ(ask(port, "GET", "/rows?limit=2"), page);
  EXPECT_THAT(ask(port, "POST", "/ack?through=0000000000000000-3"), StartsWith("409"));
  EXPECT_THAT(ask(port, "GET", "/rows?limt=2"), HasSubstr("limit"));
  EXPECT_THAT(ask(port, "POST", "/ack?through=" + cursor_in(page)), StartsWith("200"));
  const std::string rest = ask(port, "GET", "/rows");
  EXPECT_THAT(rest, StartsWith(R"(200 {"rows":[{"i":2,"row_id":"2"}],)"));
  EXPECT_THAT(ask(port, "POST", "/ack?through=" + cursor_in(rest)), StartsWith("200"));
  sink.await_idle();
}

TEST(HttpRing, ItKeepsTheLatestRowsAndTellsAReaderWhatItMissed) {
  const std::string port = free_port();
  Live sink("http.ring", {{"listen", port}, {"rows", "2"}});
  sink.step();
  auto first = std::async(std::launch::async, [&] { return ask(port, "GET", "/rows?wait=1m"); });
  sink.feed(numbers(0, 1));
  sink.step();
  const std::string cursor = cursor_in(first.get());
  sink.feed(numbers(1, 5));
  sink.resume(sink.checkpoint());
  sink.step();
  EXPECT_THAT(ask(port, "GET", "/rows?after=" + cursor),
              testing::AllOf(HasSubstr(R"([{"i":4,"row_id":"4"},{"i":5,"row_id":"5"}])"), HasSubstr(R"("missed":3)")));
  EXPECT_THAT(ask(port, "GET", "/rows", "", {{"Host", "localhost:" + port}}), StartsWith("200"));
  EXPECT_THAT(ask(port, "GET", "/rows", "", {{"Host", "127.0.0.1.example:" + port}}), StartsWith("403"));
}

constexpr std::string_view kEveryWayOut = R"(
bennu: 1
name: results
operators:
  posts: {{type: http.read, with: {{listen: {}}}}}
  table: {{type: sqlite.write, from: posts, with: {{database: out.db, table: posts}}}}
  queue: {{type: http.queue, from: posts, with: {{listen: {}}}}}
  ring: {{type: http.ring, from: posts, with: {{listen: {}, rows: 2}}}}
  hook: {{type: http.write, from: posts, with: {{url: "http://127.0.0.1:{}/hook"}}}}
)";

TEST(Http, WhatWasAnsweredOutlivesAKillAndIsPulledPushedAndKeptInARing) {
  const ScratchFolder folder;
  const Names ports = {free_port(), free_port(), free_port(), free_port()};
  folder.write("p.yaml", fmt::format(kEveryWayOut, ports[0], ports[1], ports[2], ports[3]));
  std::optional<Invocation> run;
  for (const char* row : {R"({"timestamp": "2024-03-01", "i": 3})", R"({"timestamp": "2024-03-02", "i": 4})",
                          R"({"timestamp": "2024-03-03", "i": 5})"}) {
    run.emplace(folder, Names{"run", "p.yaml", "--state", "state"});
    eventually("it takes a row", [&] { return ask(ports[0], "POST", "/", row).starts_with("200"); });
    run.reset();
  }
  run.emplace(folder, Names{"run", "p.yaml", "--state", "state"});

  const auto tail = [&](const std::string& port, Names arguments = {}) {
    arguments.insert(arguments.begin(), {"tail", "http://127.0.0.1:" + port, "--format=csv", "--timeout=0s"});
    Invocation call(folder, arguments);
    call.finish();
    std::string numbers;
    for (const std::string& line : call.lines()) numbers += line.at(line.find(',') + 1);
    return numbers;
  };
  eventually("the ring has the last two", [&] { return tail(ports[2]) == "i45"; });
  eventually("the queue has all", [&] { return tail(ports[1]) == "i345"; });
  EXPECT_EQ(tail(ports[1], {"--ack"}), "i345");
  EXPECT_EQ(tail(ports[1]), "");

  const Receiver receiver(std::make_unique<httplib::Server>(), ports[3]);
  eventually("the webhook has all", [&] { return receiver.book.logged().size() >= 4; });
  EXPECT_THAT(receiver.book.logged(), ElementsAre(HasSubstr("\"i\":3"), receiver.book.logged().front(),
                                                  HasSubstr("\"i\":4"), HasSubstr("\"i\":5")));
  SQLite::Database database(folder.path("out.db"), SQLite::OPEN_READONLY, 60'000);
  eventually("the table has each row once", [&] {
    return database.tableExists("posts") &&
           database.execAndGet("SELECT group_concat(i) FROM posts").getString() == "3,4,5";
  });
  run->child().signal(SIGINT);
  EXPECT_EQ(run->finish().status, 130);
}

// Nothing is sent to these ports.
TEST(Ports, OneBeyondLoopbackIsWarnedOfUnlessItHasATokenOrIsDeclaredInsecure) {
  const ScratchFolder folder;
  const auto log_of = [](std::string_view type, const std::string& host, Settings settings = {}) {
    settings.emplace("listen", host + ":" + free_port());
    return Live(type, settings).logged();
  };
  const auto has_warning = testing::Contains(HasSubstr("anyone who reaches 0.0.0.0:"));
  for (const std::string_view type : {"http.read", "http.queue", "http.ring", "tcp.read", "tcp.write", "udp.read"}) {
    SCOPED_TRACE(type);
    EXPECT_THAT(log_of(type, "0.0.0.0"), has_warning);
    EXPECT_THAT(log_of(type, "0.0.0.0", {{"insecure", "true"}}), testing::Not(has_warning));
    EXPECT_THAT(log_of(type, "127.0.0.1"), testing::Not(testing::Contains(HasSubstr("anyone"))));
    if (!type.starts_with("http")) continue;
    EXPECT_THAT(log_of(type, "0.0.0.0", {{"token_file", folder.write("token", "s3cret")}}), testing::Not(has_warning));
  }
}

TEST(Ports, MetricsBeyondLoopbackAreRefusedWithoutAToken) {
  const ScratchFolder folder;
  for (Names call : {Names{"core", "--listen", "127.0.0.1:" + free_port()},
                     Names{"layer", "--name", "a", "--core", "127.0.0.1:" + free_port()}}) {
    call.insert(call.end(), {"--state", call.front(), "--metrics", "0.0.0.0:" + free_port()});
    const Ended ended = Invocation(folder, call).finish();
    EXPECT_EQ(ended.status, 2);
    EXPECT_THAT(ended.err, HasSubstr("could read the metrics"));
  }
}

}  // namespace
}  // namespace bennu::test

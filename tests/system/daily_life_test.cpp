#include <fmt/core.h>

#include <csignal>

#include <boost/json/parse.hpp>

#include "operators/outside/http_client.hpp"
#include "system.hpp"

namespace bennu::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsSupersetOf;
using enum FaultKind;

using DailyLife = System;

outside::HttpAnswer get(const std::string& address, const std::string& path, const std::string& token = "") {
  try {
    return outside::HttpClient(outside::Url::of_http("http://" + address + path), 10s)
        .send({.method = "GET", .headers = {{"Authorization", "Bearer " + token}}});
  } catch (const Error&) {
    return {};
  }
}

TEST_F(DailyLife, EventsTellOfAFailureAndOutlastTheCore) {
  start("sums", {"a", "b", "c"});
  const std::string host = await_settled("sums").node;
  Invocation following = site.begin({"events", "--follow", "--json"});
  apply(kKill, {host});
  const std::string successor = await_settled("sums", {host}).node;
  site.await("the node is missed", [&] { return following.out().find("node-down") != std::string::npos; });

  Names told;
  for (const std::string& line : following.lines()) {
    const boost::json::value event = boost::json::parse(line);
    told.push_back(fmt::format("{} {}", event.at("kind").as_string().c_str(), event.at("subject").as_string().c_str()));
  }
  EXPECT_THAT(
      told, IsSupersetOf(Names{"node-up " + host, "process-running sums", "migration sums.sums", "node-down " + host}));
  apply(kRestart, {"core"});
  EXPECT_THAT(site.must({"events"}), HasSubstr("sums.sums  from " + host + " to " + successor));
}

TEST_F(DailyLife, ADeadNodeIsRemovedOnceNothingNeedsItAndMayReturn) {
  start("sums", {"a", "b", "c"});
  EXPECT_THAT(site.call({"remove", "a"}).err, HasSubstr("may be up"));
  EXPECT_THAT(site.call({"remove", "gatewy"}).err, HasSubstr("Did you mean"));
  apply(kFreeze, {"a"});
  await_settled("sums", {"a"});
  site.await("it is removed", [&] { return site.call({"remove", "a"}).status == 0; });
  EXPECT_FALSE(site.status().nodes.contains("a"));
  apply(kThaw, {"a"});
  site.await("it is back", [&] { return site.status().nodes["a"].state == "up"; });

  apply(kKill, {"gateway"});
  site.await("it is down", [&] { return site.status().nodes["gateway"].state == "down"; });
  EXPECT_THAT(site.call({"remove", "gateway"}).err, HasSubstr("still has state of sums."));
  site.join({"gateway"});
  stop_and_check_sums();
}

TEST_F(DailyLife, TopShowsRates) {
  start("sums", {"a", "b"});
  Invocation top = site.begin({"top", "--every", "1s"});
  site.await("a rate shows",
             [&] { return testing::Value(top.out(), ContainsRegex("sums.sums +running +[ab] +[1-9]")); });
  top.child().signal(SIGINT);
  EXPECT_EQ(top.finish().status, 0);
}

TEST_F(DailyLife, MetricsNeedTheirTokenAndTheLogIsJson) {
  const std::string core_port = site.cluster().address("store1");
  const std::string layer_port = site.cluster().address("store2");
  site.folder().write("token", "s3cret\n");
  Invocation core(site.folder(), {"core", "--state", "c", "--listen", site.cluster().address("core"), "--metrics",
                                  core_port, "--metrics-token-file", "token", "--log-format", "json"});
  const Invocation layer =
      site.begin({"layer", "--name", "gateway", "--tag", "worker", "--state", "g", "--metrics", layer_port});
  deploy("sums", {"count=500", "backups=0"});
  site.must({"wait", "sums"});

  EXPECT_EQ(get(core_port, "/metrics").status, 401);
  EXPECT_THAT(get(core_port, "/metrics", "s3cret").body,
              AllOf(HasSubstr("bennu_core_leading 1\n"), HasSubstr("bennu_node_up{node=\"gateway\"} 1\n"),
                    HasSubstr("# TYPE bennu_rows_in_total counter\n"),
                    HasSubstr("bennu_rows_in_total{process=\"sums\",operator=\"out\",index=\"0\"} 500\n")));
  EXPECT_EQ(get(layer_port, "/health").status, 200);
  EXPECT_THAT(get(layer_port, "/metrics").body, HasSubstr("bennu_layer_dropped_frames_total 0\n"));

  core.child().signal(SIGTERM);
  std::istringstream log(core.finish().err);
  Names messages;
  for (std::string line; std::getline(log, line);)
    messages.emplace_back(boost::json::parse(line).at("message").as_string());
  EXPECT_THAT(messages, Contains("process sums is running"));
}

}  // namespace
}  // namespace bennu::test

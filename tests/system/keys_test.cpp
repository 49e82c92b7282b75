#include <fmt/core.h>

#include <filesystem>

#include "base/text.hpp"
#include "system.hpp"

namespace bennu::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using enum FaultKind;

class Keys : public System {
 protected:
  Keys() {
    site.use_keys("admin.key");
    site.must({"keys", "create", "--state", "core.state"});
    site.cluster().start({"core"});
  }

  std::string invite(const std::string& name, const std::string& role = "device") {
    return std::string(trim(site.must({"keys", "invite", name, "--role", role})));
  }
  void enrol_devices(const Names& names) {
    for (const std::string& name : names) site.must({"keys", "enrol", invite(name), "--state", name + ".state"});
  }
  std::string enrol_person(const std::string& name, const std::string& role) {
    site.must({"keys", "enrol", invite(name, role), "--keys", name + ".key"});
    return name + ".key";
  }
  void start_sums() {
    enrol_devices({"gateway", "a", "b", "c"});
    start("sums", {"a", "b", "c"});
  }

  std::string refusal_of(Names arguments, const std::string& keys = "admin.key") {
    arguments.insert(arguments.end(), {"--keys", keys});
    const Ended ended = site.call(arguments);
    EXPECT_NE(ended.status, 0);
    return ended.err;
  }
};

TEST_F(Keys, AHostIsKilledAndEverythingRestarted) {
  start_sums();
  const std::string host = await_settled("sums").node;
  apply(kKill, {host});
  await_settled("sums", {host});
  apply(kRestart, {"core", "gateway", "a", "b", "c"});
  stop_and_check_sums();

  EXPECT_THAT(site.must({"status"}), Not(HasSubstr("@")));
  using std::filesystem::perms;
  for (const char* folder : {"core.state", "a.state"}) {
    for (const auto& file : std::filesystem::directory_iterator(site.folder().path(folder))) {
      EXPECT_EQ(file.status().permissions(), perms::owner_read | perms::owner_write) << file.path();
    }
  }
}

TEST_F(Keys, AViewerOnlyWatchesAndADeviceDoesNotDeploy) {
  start_sums();
  const std::string viewer = enrol_person("nurse", "viewer");
  EXPECT_THAT(site.must({"status", "--keys", viewer}), HasSubstr("sums: running"));
  EXPECT_THAT(site.must({"events", "--keys", viewer}), ContainsRegex("key-enrolled +nurse"));
  Invocation tail = site.begin({"tail", "sums.sums", "--format", "csv", "--keys", viewer});
  site.await("the viewer sees rows", [&] { return tail.lines().size() > 1; });

  for (const std::string& keys : {viewer, std::string("a.state/node.key")}) {
    for (const Names& call : {call_for("deploy", "sums"), Names{"stop", "sums"}, Names{"move", "sums.sums", "b"},
                              Names{"reset", "sums.sums"}, Names{"drain", "a"}, Names{"start", "sums"},
                              Names{"snapshot", "save", "sums", "file"}, Names{"remove", "a"}, Names{"keys", "list"},
                              Names{"keys", "revoke", "admin"}, Names{"keys", "invite", "other", "--role", "admin"}}) {
      EXPECT_THAT(refusal_of(call, keys), HasSubstr("may not do this")) << keys << " " << call.front();
    }
  }

  site.must({"keys", "revoke", "nurse"});
  EXPECT_THAT(tail.finish().err, HasSubstr("revoked"));
  apply(kRestart, {"core"});
  EXPECT_THAT(refusal_of({"status"}, viewer), HasSubstr("revoked"));
  stop_and_check_sums();
}

TEST_F(Keys, NoKeyAndAnotherSitesKeyAreRefused) {
  site.must({"keys", "create", "--state", "other.state", "--keys", "other.key"});
  EXPECT_THAT(refusal_of({"status"}, "other.key"), HasSubstr("another site"));
  site.use_keys("");
  EXPECT_THAT(site.call({"status"}).err, HasSubstr("wants a key"));
}

TEST_F(Keys, ATokenWorksOnceAndNotForEver) {
  const std::string token = invite("a");
  site.must({"keys", "enrol", token, "--state", "a.state"});
  EXPECT_THAT(refusal_of({"keys", "enrol", token, "--state", "again.state"}), HasSubstr("has been used"));
  EXPECT_FALSE(std::filesystem::exists(site.folder().path("again.state/node.key")));
  EXPECT_THAT(refusal_of({"keys", "invite", "a"}), HasSubstr("has a key already"));

  const std::string brief = site.must({"keys", "invite", "b", "--valid-for", "1us"});
  EXPECT_THAT(refusal_of({"keys", "enrol", brief, "--state", "b.state"}), HasSubstr("expired"));
  const std::string withdrawn = invite("c");
  site.must({"keys", "revoke", "c"});
  EXPECT_THAT(refusal_of({"keys", "enrol", withdrawn, "--state", "c.state"}), HasSubstr("withdrawn"));

  EXPECT_THAT(refusal_of({"keys", "revoke", "admin"}), HasSubstr("itself"));
  site.use_keys(enrol_person("second", "admin"));
  site.must({"keys", "revoke", "admin"});
  apply(kRestart, {"core"});
  EXPECT_THAT(site.must({"keys", "list"}), ContainsRegex("admin +admin +revoked"));
}

TEST_F(Keys, ARevokedHostLosesItsWorkAndMayBeEnrolledAgain) {
  start_sums();
  const std::string host = await_settled("sums").node;
  site.must({"keys", "revoke", host});
  await_settled("sums", {host});
  await_more_output();

  apply(kKill, {host});
  std::filesystem::remove(site.folder().path(host + ".state/node.key"));
  enrol_devices({host});
  site.join({host});
  site.must({"move", "sums.sums", host});
  stop_and_check_sums();
}

TEST_F(Keys, AWorkflowGivesItsOwnOrders) {
  start_sums();
  site.folder().write("chores.yaml", R"(bennu: 1
name: chores
workflows:
  tidy:
    pin: gateway
    steps:
      - {move: {operator: sums.sums, to: c}}
      - {stop: sums}
)");
  site.must({"deploy", "chores.yaml"});
  site.must({"start", "chores.tidy"});
  site.must({"wait", "sums"});
  EXPECT_THAT(site.must({"status"}), ContainsRegex("sums +finished +c"));
}

TEST_F(Keys, ACoreThatHasLostItsKeysDoesNotRunOpen) {
  enrol_devices({"a"});
  apply(kKill, {"core"});
  std::filesystem::remove(site.folder().path("core.state/node.key"));
  Invocation core(site.folder(), {"core", "--state", "core.state", "--listen", "127.0.0.1:0"});
  EXPECT_THAT(core.finish().err, HasSubstr("this site has keys"));
}

using TurningKeysOn = System;

TEST_F(TurningKeysOn, ARunningSiteKeepsItsState) {
  start("sums", {"a", "b"});
  const Names layers{"gateway", "a", "b"};
  apply(kKill, {"core", "gateway", "a", "b"});
  site.use_keys("admin.key");
  site.must({"keys", "create", "--state", "core.state"});
  site.cluster().start({"core"});
  for (const std::string& name : layers) {
    site.must({"keys", "enrol", site.must({"keys", "invite", name}), "--state", name + ".state"});
  }
  site.join(layers);
  stop_and_check_sums();
}

}  // namespace
}  // namespace bennu::test

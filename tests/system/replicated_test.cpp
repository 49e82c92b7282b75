#include <fmt/core.h>

#include <csignal>

#include "system.hpp"
#include "tests/site/etcd.hpp"
#include "tests/support/files.hpp"

namespace bennu::test {
namespace {

using testing::HasSubstr;

// The cores listen on the ports of nodes that these tests have no other use for.
const Names kCores{"core", "store1", "store2"};
const Names kLayers{"gateway", "a", "b", "c"};

class Replicated : public System {
 protected:
  Replicated() {
    for (const std::string& name : kCores) cores_ += (cores_.empty() ? "" : ",") + site.cluster().address(name);
    site.use_cores(cores_);
  }

  void launch(const std::string& name) {
    const bool is_core = std::ranges::count(kCores, name) > 0;
    Names arguments{is_core ? "core" : "layer", "--listen", site.cluster().address(name), "--state", name + ".state"};
    if (is_core) {
      arguments.insert(arguments.end(), {"--etcd", etcd.urls()});
    } else {
      arguments.insert(arguments.end(),
                       {"--name", name, "--core", cores_, "--tag", name == "gateway" ? "edge" : "worker"});
    }
    programs.erase(name);
    programs.try_emplace(name, site.folder(), arguments);
  }

  void start_sums() {
    for (const Names& names : {kLayers, kCores}) {
      for (const std::string& name : names) launch(name);
    }
    etcd.start_all();
    site.await("the layers have joined", [&] { return site.status().nodes.size() == kLayers.size(); });
    deploy("sums", {"timeout=1s"});
    await_more_output();
  }

  bool leads(const std::string& name) {
    if (!programs.contains(name)) return false;
    const std::string log = programs.at(name).err();
    const std::size_t last = log.rfind("this core leads");
    return last != std::string::npos && last == log.rfind("this core leads\n");
  }

  std::string await_leader(const std::string& other_than = "") {
    const auto is_wanted = [&](const std::string& name) { return name != other_than && leads(name); };
    site.await("a core leads", [&] { return std::ranges::any_of(kCores, is_wanted); });
    return *std::ranges::find_if(kCores, is_wanted);
  }

  Etcd etcd{3};
  std::map<std::string, Invocation> programs;

 private:
  std::string cores_;
};

TEST_F(Replicated, AnEtcdMemberTheLeadingCoreAndAHostAreKilledTogether) {
  start_sums();
  const std::string host = await_settled("sums").node;
  const std::string leader = await_leader();
  etcd.kill(etcd.leader());
  programs.erase(leader);
  programs.erase(host);
  await_settled("sums", {host});
  stop_and_check_sums();
  EXPECT_THAT(site.must({"events"}), HasSubstr("sums.sums  from " + host));
}

TEST_F(Replicated, AFrozenLeaderIsReplacedAndThenStandsBy) {
  start_sums();
  const std::string host = await_settled("sums").node;
  const std::string frozen = await_leader();
  programs.at(frozen).child().signal(SIGSTOP);
  programs.erase(host);
  await_leader(frozen);
  await_settled("sums", {host});
  programs.at(frozen).child().signal(SIGCONT);
  site.await("it has stepped down", [&] { return !leads(frozen); });
  site.use_cores(site.cluster().address(frozen));
  stop_and_check_sums();
}

TEST_F(Replicated, WithoutAQuorumRowsFlowAndNothingIsTakenOver) {
  start_sums();
  const SeenInstance before = await_settled("sums");
  const std::string leader = await_leader();
  etcd.kill(0);
  etcd.kill(1);
  await_more_output();

  // Its backup wants to take over from a host that then returns.
  programs.at(before.node).child().signal(SIGSTOP);
  site.await("the core has stepped down", [&] { return !leads(leader); });
  for (const std::string& name : kLayers) {
    if (name != before.node && name != "gateway") {
      EXPECT_THAT(programs.at(name).err(), testing::Not(HasSubstr("sums.sums")));
    }
  }
  programs.at(before.node).child().signal(SIGCONT);
  await_more_output();

  etcd.start(0);
  await_settled("sums");
  stop_and_check_sums();
}

TEST_F(Replicated, ARunningSiteMovesFromSqliteToEtcd) {
  start("sums", {"a", "b", "c"});
  const std::string host = await_settled("sums").node;
  const auto metadata = [&](const Names& rest) {
    Names arguments{"metadata"};
    arguments.insert(arguments.end(), rest.begin(), rest.end());
    return Invocation(site.folder(), arguments).finish();
  };
  EXPECT_THAT(metadata({"export", "site.bin", "--state", "core.state"}).err, HasSubstr("another program"));
  apply(FaultKind::kKill, {"core"});
  etcd.start_all();

  launch("core");
  EXPECT_THAT(programs.at("core").finish().err, HasSubstr("bennu metadata export"));
  ASSERT_EQ(metadata({"export", "site.bin", "--state", "core.state"}).status, 0);
  site.folder().write("cut.bin", read_file(site.folder().path("site.bin")).substr(0, 200));
  EXPECT_THAT(metadata({"import", "cut.bin", "--etcd", etcd.urls()}).err, HasSubstr("no whole export"));
  site.await("it is imported", [&] { return metadata({"import", "site.bin", "--etcd", etcd.urls()}).status == 0; });
  EXPECT_THAT(metadata({"import", "site.bin", "--etcd", etcd.urls()}).err, HasSubstr("already"));
  ASSERT_EQ(metadata({"export", "again.bin", "--etcd", etcd.urls()}).status, 0);
  EXPECT_TRUE(read_file(site.folder().path("again.bin")) == read_file(site.folder().path("site.bin")));

  // The layers know only the first address, where a standby sends them on.
  launch("store1");
  await_leader();
  launch("core");
  apply(FaultKind::kKill, {host});
  await_settled("sums", {host});
  stop_and_check_sums();
}

}  // namespace
}  // namespace bennu::test

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <httplib.h>

#include <atomic>
#include <map>
#include <thread>

#include "../wire/real/running.hpp"
#include "fleet/etcd/ledger.hpp"
#include "fleet/etcd/seat.hpp"
#include "tests/site/etcd.hpp"
#include "tests/site/site.hpp"
#include "wire/keys/keys.hpp"

namespace bennu::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const KeyRange kEverything{"", "\xff"};

etcd::Options options_for(const std::string& url, const outside::Tls& tls = {}) {
  return {{outside::Url::of_http(url)}, tls};
}

// One run of a program on a store.
class Opened {
 public:
  explicit Opened(const std::string& folder) : real_({.state = folder}) {}
  // It listens, so that the next one can tell that it has stopped.
  explicit Opened(const etcd::Options& options) : real_({.listen = "127.0.0.1:0"}) {
    seat_ = etcd::take_seat(real_, options, {[](const std::string&) {}, [this] { leads_ = true; }, [] { FAIL(); }});
    await([this] { return leads_; });
  }
  Opened(const Opened&) = delete;
  Opened& operator=(const Opened&) = delete;
  ~Opened() { real_.halt(); }

  Disk& disk() { return seat_ ? *seat_ : real_.world().disk; }
  void await(const std::function<bool()>& holds) { ASSERT_TRUE(run_until({&real_}, holds)); }
  void write(Transaction transaction) {
    bool done = false;
    disk().write(std::move(transaction), [&done] { done = true; });
    await([&done] { return done; });
  }

 private:
  RealWorld real_;
  std::unique_ptr<Disk> seat_;
  bool leads_ = false;
};

class Stores : public testing::TestWithParam<const char*> {
 protected:
  Stores() {
    if (GetParam() == std::string("etcd")) etcd_.emplace(1).start_all();
  }

  Opened open() { return etcd_ ? Opened(options_for(etcd_->url(0))) : Opened(folder_.path()); }

 private:
  ScratchFolder folder_;
  std::optional<Etcd> etcd_;
};

INSTANTIATE_TEST_SUITE_P(Both, Stores, testing::Values("sqlite", "etcd"),
                         [](const auto& store) { return store.param; });

TEST_P(Stores, CallsTakeEffectAndCompleteInOrder) {
  Opened store = open();
  std::vector<KeyValues> seen;
  const auto note_read = [&](KeyValues found) { seen.push_back(std::move(found)); };
  store.disk().write({.put = {{"a", "1"}, {"b", ""}}}, [&] { note_read({}); });
  store.disk().read(kEverything, note_read);
  store.disk().write({.erase = {{"a", "c"}}, .put = {{"b", "2"}}}, [&] { note_read({}); });
  store.disk().read(kEverything, note_read);
  EXPECT_TRUE(seen.empty());
  store.await([&] { return seen.size() == 4; });
  EXPECT_THAT(seen, ElementsAre(KeyValues{}, KeyValues{{"a", "1"}, {"b", ""}}, KeyValues{}, KeyValues{{"b", "2"}}));
}

TEST_P(Stores, ATransactionMayBeLargerThanOneOfEtcd) {
  KeyValues values{{"big", Bytes(3 * kMiB, 'x')}};
  for (int i = 1000; i < 3000; ++i) values.emplace_back(fmt::format("k{}", i), std::to_string(i));
  open().write({.put = values});
  EXPECT_TRUE(open().disk().read_now(kEverything) == values);
}

TEST_P(Stores, RandomWritesAreThereForTheNextProgram) {
  Random random(6);
  const auto some_key = [&] { return fmt::format("k{}", random.next() % 50); };
  std::map<Bytes, Bytes> model;
  {
    Opened store = open();
    for (int i = 0; i < 150; ++i) {
      const Bytes gone = some_key();
      const std::pair added(some_key(), Bytes(random.next() % (40 * kKiB), static_cast<char>(i)));
      model.erase(gone);
      model[added.first] = added.second;
      store.write({.erase = {only_key(gone)}, .put = {added}});
    }
  }
  EXPECT_TRUE(open().disk().read_now(kEverything) == KeyValues(model.begin(), model.end()));
}

class Ledgers : public testing::Test {
 protected:
  Ledgers() { cluster.start_all(); }

  // It takes over from the one of the term before.
  std::unique_ptr<etcd::Ledger> lead(std::uint64_t term, const std::string& url = "") {
    auto ledger = std::make_unique<etcd::Ledger>(options_for(url.empty() ? cluster.url(0) : url), etcd::Leader{term});
    persist([&] { return ledger->contend(term - 1).value_or(etcd::Leader()).term == term; });
    ledger->load([] {});
    return ledger;
  }

  static void persist(const std::function<bool()>& succeeds) {
    eventually(
        "etcd has done it",
        [&] {
          try {
            return succeeds();
          } catch (const Error&) {
            return false;
          }
        },
        0ms);
  }

  static void put(etcd::Ledger& ledger, const Bytes& key, const Bytes& value) {
    ledger.add({{.put = {{key, value}}}});
    while (ledger.has_pieces()) persist([&] { return ledger.write_piece(); });
  }

  KeyValues stored(const Task& between_pages = [] {}) {
    return etcd::Ledger(options_for(cluster.url(0)), {}).load(between_pages);
  }

  std::vector<etcd::Entry> log() {
    return etcd::Gateway(options_for(cluster.url(0))).get_all(keys_under("/bennu/log/"), [] {});
  }

  Etcd cluster{1};
};

TEST_F(Ledgers, ADeposedLeaderStoresNothing) {
  const auto first = lead(1);
  put(*first, "a", "1");
  const auto second = lead(2);
  first->add({{.put = {{"a", "stale"}}}});
  EXPECT_FALSE(first->write_piece());
  EXPECT_FALSE(first->keep_lead());
  put(*second, "b", "2");
  EXPECT_THAT(stored(), ElementsAre(std::pair("a", "1"), std::pair("b", "2")));
}

TEST_F(Ledgers, HalfATransactionIsNone) {
  const auto first = lead(1);
  first->add({{.put = {{"a", "1"}, {"big", Bytes(kMiB, 'x')}}}});
  ASSERT_TRUE(first->write_piece());
  ASSERT_TRUE(first->has_pieces());
  put(*lead(2), "b", "2");
  EXPECT_THAT(stored(), ElementsAre(std::pair("b", "2")));
}

TEST_F(Ledgers, SnapshotsKeepTheLogShort) {
  const auto ledger = lead(1);
  for (char round = 'a'; round <= 'z'; ++round) put(*ledger, "key", Bytes(200 * kKiB, round));
  EXPECT_LE(log().size(), 7);
  EXPECT_TRUE(stored() == (KeyValues{{"key", Bytes(200 * kKiB, 'z')}}));
}

TEST_F(Ledgers, ACompactionInMidReadIsRefusedAndTheNextReadIsWhole) {
  const auto ledger = lead(1);
  for (int i = 0; i < 40; ++i) put(*ledger, std::to_string(i), "");
  const Task overtake = [&] {
    put(*ledger, "late", "");
    cluster.compact();
  };
  EXPECT_THAT([&] { stored(overtake); }, ThrowsMessage<Error>(HasSubstr("compacted")));
  EXPECT_EQ(stored().size(), 41);
}

TEST_F(Ledgers, AMissingOrChangedPieceIsDamage) {
  const auto ledger = lead(1);
  for (const char* key : {"a", "b", "c"}) put(*ledger, key, "1");
  etcd::Gateway gateway(options_for(cluster.url(0)));
  for (const etcd::Entry& entry : log()) {
    gateway.apply({.erase = only_key(entry.key)});
    EXPECT_THAT([&] { stored(); }, ThrowsMessage<etcd::Damage>(HasSubstr("missing"))) << entry.key;
    gateway.apply({.put = {{entry.key, "x" + entry.value}}});
    EXPECT_THAT([&] { stored(); }, ThrowsMessage<etcd::Damage>(HasSubstr("checksum"))) << entry.key;
    gateway.apply({.put = {entry}});
  }
  EXPECT_EQ(stored().size(), 3);
}

TEST_F(Ledgers, LostAnswersAndLateCopiesChangeNothing) {
  // Passes calls on, but hides the answer to every transaction that is applied, and sends the one before it again.
  httplib::Server proxy;
  std::string earlier;
  std::atomic<int> lost = 0;
  proxy.Post(".*", [&](const httplib::Request& request, httplib::Response& response) {
    response.body = cluster.call(0, request.path, request.body);
    if (response.body.find("succeeded") == std::string::npos) return;
    if (!earlier.empty()) cluster.call(0, request.path, earlier);
    earlier = request.body;
    response.status = 502;
    ++lost;
  });
  const int port = proxy.bind_to_any_port("127.0.0.1");
  const std::jthread serving([&proxy] { proxy.listen_after_bind(); });
  {
    const auto ledger = lead(1, fmt::format("http://127.0.0.1:{}", port));
    for (const char* value : {"1", "2", "3"}) put(*ledger, "a", value);
  }
  proxy.stop();
  EXPECT_EQ(lost, 4);
  EXPECT_EQ(log().size(), 3);
  EXPECT_THAT(stored(), ElementsAre(std::pair("a", "3")));
}

outside::Tls make_certificate(const ScratchFolder& folder, const std::string& name) {
  const outside::Tls tls{folder.path(name + ".pem"), folder.path(name + ".pem"), folder.path(name + ".key")};
  const Names arguments{
      "openssl", "req",  "-x509",       "-newkey", "rsa:2048",   "-nodes",  "-subj",
      "/O=test", "-out", tls.cert_file, "-keyout", tls.key_file, "-addext", "subjectAltName=IP:127.0.0.1"};
  EXPECT_EQ(Child({"/usr/bin/env", arguments, "", folder.path("log"), folder.path("log")}).wait(), 0);
  return tls;
}

TEST(EtcdOverTls, BothSidesNeedATrustedCertificate) {
  const ScratchFolder folder;
  const outside::Tls own = make_certificate(folder, "own");
  const outside::Tls other = make_certificate(folder, "other");
  Etcd cluster(1, own);
  cluster.start_all();
  Opened(options_for(cluster.url(0), own)).write({.put = {{"a", "1"}}});
  const auto load_with = [&](const outside::Tls& tls) {
    return etcd::Ledger(options_for(cluster.url(0), tls), {}).load([] {});
  };
  EXPECT_THAT(load_with(own), ElementsAre(std::pair("a", "1")));
  EXPECT_THAT([&] { load_with({other.ca_file, own.cert_file, own.key_file}); },
              ThrowsMessage<Error>(HasSubstr("not trusted")));
  EXPECT_THROW(load_with({own.ca_file}), Error);
}

}  // namespace
}  // namespace bennu::test

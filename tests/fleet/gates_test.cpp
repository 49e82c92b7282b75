#include <gmock/gmock.h>

#include <filesystem>

#include "../wire/real/running.hpp"
#include "coreservices/storage.hpp"
#include "fleet/core_service.hpp"
#include "fleet/layer_gate.hpp"
#include "layer/messages.hpp"
#include "tests/support/files.hpp"
#include "wire/keys/key_files.hpp"

namespace bennu::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;
using enum KeyRole;

const std::string kAnyPort = "127.0.0.1:0";

// Sends whatever a test wants with whatever key, as no command does.
struct Speaker final : NetworkListener, Gate {
  Speaker(const KeyRing& keys, NodeId claimed)
      : id(claimed), real({.listen = kAnyPort, .workers = 1, .keys = std::make_shared<KeyRing>(keys)}) {
    real.network().guard_with(*this);
    real.network().open(id, *this);
  }

  bool admits(const Bearer& /*from*/, std::string_view /*frame*/) override { return true; }
  void on_frame(NodeId from, std::string_view frame) override {
    senders.push_back(from);
    frames.emplace_back(frame);
  }
  void on_refused(NodeId /*node*/) override {}
  void on_garbage(const std::string& why) override { garbage.push_back(why); }

  Destination where() { return {id, real.network().address()}; }
  void send(const Destination& to, const Bytes& frame) {
    real.network().send(to, Lane::kControl, Traffic::kData, frame);
  }

  NodeId id;
  RealWorld real;
  std::vector<NodeId> senders;
  Names frames;
  Names garbage;
};

class Gates : public testing::Test {
 protected:
  Gates() {
    RealWorld& real = layer.real;
    store_identity(real.world().disk, {kLayer, "node layer", 1}, nullptr);
    gate.emplace(real, layer_keys, "layer");
  }

  KeyRing key_for(KeyRole role, const std::string& name, NodeId node = NodeId::kNone) const {
    KeyRing keys{.secret = random_key(), .site = site.core.site, .core = site.core.core};
    keys.certificate = site.core.signing->sign({keys.public_key(), role, name, node});
    return keys;
  }

  void expect_heard(Speaker& speaker, const Bytes& frame) {
    layer.frames.clear();
    speaker.send(layer.where(), frame);
    EXPECT_TRUE(run_until({&speaker.real, &layer.real}, [&] { return !layer.frames.empty(); }));
  }

  void expect_dropped(Speaker& speaker, const Bytes& frame, const std::string& why) {
    layer.frames.clear();
    layer.garbage.clear();
    speaker.send(layer.where(), frame);
    const auto is_judged = [&] {
      return !layer.frames.empty() || testing::Value(layer.garbage, Contains(HasSubstr(why)));
    };
    EXPECT_TRUE(run_until({&speaker.real, &layer.real}, is_judged)) << why;
    EXPECT_THAT(layer.frames, IsEmpty()) << why;
  }

  static constexpr NodeId kLayer{11};
  static constexpr NodeId kOther{13};
  const NewSite site = create_site("admin");
  const KeyRing layer_keys = key_for(kDevice, "layer", kLayer);
  Speaker layer{layer_keys, kLayer};
  std::optional<LayerGate> gate;
  const Bytes heartbeat = frame_of(PeerMessage(Heartbeat()));
  const Bytes update = frame_of(FromCore(Update()));
};

TEST_F(Gates, ADeviceIsHeardAsItselfAndNotAsTheCore) {
  Speaker device(key_for(kDevice, "other", kOther), kOther);
  expect_heard(device, heartbeat);
  EXPECT_THAT(layer.senders, ElementsAre(kOther));
  expect_dropped(device, update, "only a core");
  expect_dropped(device, site_frame(Revocations{{site.core.core}}), "only a core");
  Speaker core(site.core, NodeId{1});
  expect_heard(core, update);
}

TEST_F(Gates, NobodyIsHeardAsAnotherNode) {
  Speaker device(key_for(kDevice, "third", NodeId{15}), kOther);
  expect_dropped(device, heartbeat, "only a device");
  for (const KeyRole role : {kViewer, kAdmin}) {
    Speaker person(key_for(role, "person"), kOther);
    expect_dropped(person, frame_of(PeerMessage(Seal())), "only a device");
    expect_heard(person, frame_of(PeerMessage(TapRequest())));
  }
  EXPECT_THAT(layer.senders, Not(Contains(kOther)));
}

TEST_F(Gates, ACertificateMustBeTheSitesAndForThatKey) {
  KeyRing borrowed = key_for(kDevice, "other", kOther);
  borrowed.secret = random_key();
  KeyRing promoted = key_for(kViewer, "other");
  promoted.certificate->role = kCore;
  for (const KeyRing& keys : {borrowed, promoted, create_site("admin").core}) {
    Speaker speaker(keys, kOther);
    expect_dropped(speaker, heartbeat, "not one of this site");
  }
  Speaker guest({.secret = random_key(), .site = site.core.site}, kOther);
  expect_dropped(guest, heartbeat, "not enrolled");
}

TEST_F(Gates, AnAddressThatLeadsToAnotherDeviceGetsNothing) {
  Speaker impostor(key_for(kDevice, "third", NodeId{15}), kOther);
  layer.send(impostor.where(), heartbeat);
  ASSERT_TRUE(run_until({&impostor.real, &layer.real}, [&] { return !layer.garbage.empty(); }));
  EXPECT_THAT(layer.garbage.front(), HasSubstr("not that node's"));
  EXPECT_THAT(impostor.frames, IsEmpty());
}

TEST_F(Gates, ARevocationEndsAConnectionAndIsStored) {
  const KeyRing keys = key_for(kDevice, "other", kOther);
  Speaker device(keys, kOther);
  expect_heard(device, heartbeat);
  Speaker core(site.core, NodeId{1});
  core.send(layer.where(), site_frame(Revocations{{keys.public_key()}}));
  ASSERT_TRUE(run_until({&core.real, &layer.real, &device.real},
                        [&] { return !core.frames.empty() && !device.garbage.empty(); }));
  EXPECT_THAT(core.frames, ElementsAre(site_frame(RevocationsStored{1})));
  expect_dropped(device, heartbeat, "revoked");
  EXPECT_THAT(load_all<Key>(layer.real.world().disk, 'k'), ElementsAre(keys.public_key()));
}

TEST_F(Gates, TheCoreTakesANodeOnlyUnderTheNameAndKeyOfItsCertificate) {
  RealWorld real({.listen = kAnyPort, .workers = 1, .keys = std::make_shared<KeyRing>(site.core)});
  const CoreService core(real, real.world().disk, &site.core);
  const HaltGuard guard(real);
  Speaker device(key_for(kDevice, "other", kOther), kOther);
  const auto introduce = [&](const std::string& name, const std::string& address) {
    const Report report{.boot = 1, .serial = 1, .introduction = Introduction{{.name = name, .address = address}}};
    device.send({.address = real.network().address()}, frame_of(ToCore(report)));
  };
  introduce("layer", device.where().address);
  introduce("other", layer.where().address);
  introduce("other", device.where().address);
  ASSERT_TRUE(run_until({&real, &device.real}, [&] { return !device.frames.empty(); }));
  const Status status = core.status();
  EXPECT_EQ(status.dropped_frames, 2);
  ASSERT_EQ(status.nodes.size(), 1);
  EXPECT_EQ(status.nodes[0].info.name, "other");
  EXPECT_EQ(status.nodes[0].info.address, device.where().address);
}

TEST(KeyFiles, SurviveAnEditorButNoChange) {
  const KeyRing keys = create_site("admin").admin;
  std::string text = text_of(keys);
  const std::string wrapped = "\xEF\xBB\xBF  " + text.substr(0, 60) + "\r\n" + text.substr(60) + "\r\n";
  EXPECT_EQ(read_keys(wrapped).secret, keys.secret);
  EXPECT_THAT([&] { read_keys(text.substr(0, 99)); }, ThrowsMessage<UsageError>(HasSubstr("cut short")));
  text[20] = text[20] == 'A' ? 'B' : 'A';
  EXPECT_THAT([&] { read_keys(text); }, ThrowsMessage<UsageError>(HasSubstr("changed")));
  EXPECT_THAT([&] { read_token(text); }, ThrowsMessage<UsageError>(HasSubstr("no token")));
}

TEST(KeyFiles, AreTheirOwnersAloneAndNeverReplaced) {
  const TempFolder folder;
  const std::string path = folder.path("new/admin.key");
  {
    const PrivateFile unfilled(path);
  }
  PrivateFile(path).fill(text_of(create_site("admin").admin));
  EXPECT_EQ(read_key_file(path)->certificate->name, "admin");
  EXPECT_THAT([&] { const PrivateFile again(path); }, ThrowsMessage<UsageError>(HasSubstr("exists")));
  std::filesystem::permissions(path, std::filesystem::perms::group_read, std::filesystem::perm_options::add);
  EXPECT_THAT([&] { read_key_file(path); }, ThrowsMessage<UsageError>(HasSubstr("chmod 600")));
}

TEST(Chronicle, KeepsTheLatestEventsAcrossARestart) {
  RealWorld real({.workers = 1});
  Status status;
  for (std::size_t i = 0; i < kMaxEvents + 5; ++i) status.nodes.push_back({{.name = std::to_string(i)}, true});
  Chronicle(real.world()).observe(status, true);

  Chronicle restarted(real.world());
  status.nodes = {status.nodes.back()};
  status.nodes[0].up = false;
  restarted.observe(status, false);
  EXPECT_THAT(restarted.after(kMaxEvents + 5), IsEmpty());
  restarted.observe(status, true);
  const std::vector<SiteEvent> events = Chronicle(real.world()).after(0);
  ASSERT_EQ(events.size(), kMaxEvents);
  EXPECT_EQ(events.front().number, 7);
  EXPECT_EQ(events.back().kind, "node-down");
}

}  // namespace
}  // namespace bennu::test

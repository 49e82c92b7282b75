#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <zmq.hpp>

#include "base/error.hpp"
#include "running.hpp"
#include "wire/real/address.hpp"
#include "wire/real/hello.hpp"

namespace bennu::test {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

const std::string kAnyPort = "127.0.0.1:0";

struct Peer final : NetworkListener {
  explicit Peer(std::uint64_t number, const std::string& listen = kAnyPort) : id{number}, real({.listen = listen}) {
    real.world().network.open(id, *this);
  }

  void on_frame(NodeId from, std::string_view frame) override {
    senders.push_back(from);
    frames.emplace_back(frame);
  }
  void on_refused(NodeId node) override { refused.push_back(node); }
  void on_garbage(const std::string& why) override { garbage.push_back(why); }

  Destination where() { return {id, real.world().network.address()}; }
  void send(const Destination& to, Bytes frame, Lane lane = Lane::kControl) {
    real.world().network.send(to, lane, Traffic::kData, std::move(frame));
  }
  bool got(const Bytes& frame) const { return std::ranges::find(frames, frame) != frames.end(); }

  NodeId id;
  RealWorld real;
  std::vector<NodeId> senders;
  std::vector<Bytes> frames;
  std::vector<NodeId> refused;
  std::vector<std::string> garbage;
};

// Sends again and again, as the protocol would.
bool reach(Peer& from, Peer& to, const Destination& destination, const Bytes& frame, Lane lane = Lane::kControl) {
  return run_until({&from.real, &to.real}, [&] {
    from.send(destination, frame, lane);
    return to.got(frame);
  });
}

void run_for(Peer& peer, Duration duration) {
  const Instant end = peer.real.world().clock.now() + duration;
  run_until({&peer.real}, [&] { return peer.real.world().clock.now() > end; });
}

TEST(RealNetwork, KeepsOrderWhenBothEndsDialAtOnce) {
  Peer a(1);
  Peer b(2);
  std::vector<Bytes> sent;
  ASSERT_TRUE(run_until({&a.real, &b.real}, [&] {
    for (int i = 0; i < 50 && sent.size() < 5000; ++i) {
      sent.push_back(std::to_string(sent.size()));
      a.send(b.where(), sent.back());
      b.send(a.where(), sent.back());
    }
    return a.frames.size() == 5000 && b.frames.size() == 5000;
  }));
  EXPECT_TRUE(a.frames == sent);
  EXPECT_TRUE(b.frames == sent);
  EXPECT_THAT(b.senders, Each(a.id));
  EXPECT_THAT(a.garbage, IsEmpty());
}

TEST(RealNetwork, AnswersAClientThatDoesNotListenOnEitherLane) {
  Peer core(1, "localhost:0");
  Peer client(2, "");
  EXPECT_EQ(client.where().address, "");
  client.send({.address = core.where().address}, "");
  ASSERT_TRUE(run_until({&core.real, &client.real}, [&] { return core.got(""); }));
  const Bytes largest(kMaxFrameBytes, 'x');
  core.send({client.id}, largest, Lane::kBulk);
  core.send({client.id}, "short");
  ASSERT_TRUE(run_until({&core.real, &client.real}, [&] { return client.frames.size() == 2; }));
  EXPECT_TRUE(client.got(largest) && client.got("short"));
  EXPECT_THAT(client.senders, Each(core.id));
}

TEST(RealNetwork, KeepsNoConnectionForDatagramsAlone) {
  const auto descriptors = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); };
  Peer a(1, "");
  Peer lasting(2);
  Peer passing(3);
  a.real.world().network.send_datagram(lasting.where(), "first");
  ASSERT_TRUE(reach(a, lasting, lasting.where(), "more to come"));
  const auto before = descriptors();

  a.real.world().network.send_datagram(passing.where(), "only this");
  ASSERT_TRUE(run_until({&a.real, &passing.real}, [&] { return passing.got("only this"); }));
  EXPECT_GT(descriptors(), before);
  EXPECT_TRUE(run_until({&a.real, &lasting.real, &passing.real}, [&] { return descriptors() <= before; }));
  // It does not listen, so only its own connection leads to it.
  EXPECT_TRUE(reach(lasting, a, {a.id}, "still there"));
  EXPECT_THAT(a.refused, IsEmpty());
}

TEST(RealNetwork, DeliversToItself) {
  Peer a(1, "");
  a.send({a.id}, "note");
  EXPECT_THAT(a.frames, IsEmpty());
  EXPECT_TRUE(run_until({&a.real}, [&] { return a.got("note"); }));
}

TEST(RealNetwork, AFrameWaitsForAPeerThatStartsLater) {
  const Destination later = Peer(2).where();
  Peer a(1, "");
  a.send(later, "early");
  ASSERT_TRUE(run_until({&a.real}, [&] { return !a.refused.empty(); }));
  Peer b(2, later.address);
  EXPECT_TRUE(run_until({&a.real, &b.real}, [&] { return b.got("early"); }));
}

TEST(RealNetwork, LastWordsArriveInBothDirections) {
  for (const bool dialler_leaves : {true, false}) {
    Peer a(1);
    Peer b(2);
    ASSERT_TRUE(reach(a, b, b.where(), "hello"));
    Peer& leaving = dialler_leaves ? a : b;
    Peer& staying = dialler_leaves ? b : a;
    leaving.send(staying.where(), "goodbye");
    leaving.real.halt();
    EXPECT_TRUE(run_until({&staying.real}, [&] { return staying.got("goodbye"); }));
  }
}

TEST(RealNetwork, ReportsAStoppedPeerUnaskedAndAgainWhenSentTo) {
  for (const bool dialler_stops : {true, false}) {
    Peer a(1);
    Peer b(2);
    ASSERT_TRUE(reach(a, b, b.where(), "hello"));
    Peer& stopping = dialler_stops ? a : b;
    Peer& staying = dialler_stops ? b : a;
    stopping.real.halt();
    ASSERT_TRUE(run_until({&staying.real}, [&] { return !staying.refused.empty(); }));
    staying.send(stopping.where(), "anybody?");
    ASSERT_TRUE(run_until({&staying.real}, [&] { return staying.refused.size() > 1; }));
    EXPECT_THAT(staying.refused, Each(stopping.id));
    EXPECT_THAT(staying.garbage, IsEmpty());
  }
}

TEST(RealNetwork, ReachesAPeerAgainAtTheSameOrANewAddress) {
  Peer a(1, "");
  std::string listen = kAnyPort;
  for (int life = 0; life < 4; ++life) {
    Peer b(2, listen);
    ASSERT_TRUE(reach(a, b, b.where(), "hello")) << life;
    listen = life % 2 == 0 ? b.where().address : kAnyPort;
  }
}

TEST(RealNetwork, LeavesALinkThatAnEarlierRunNeverClosed) {
  Peer a(1, "");
  Peer without_power(2);
  ASSERT_TRUE(reach(a, without_power, without_power.where(), "hello"));
  Peer restarted(2);
  EXPECT_TRUE(reach(a, restarted, restarted.where(), "again"));
}

TEST(RealNetwork, AStrangerAtTheAddressGetsNothingAndMeansRefused) {
  Peer a(1);
  Peer wiped(3);
  a.send({NodeId{2}, wiped.where().address}, "for the old one");
  ASSERT_TRUE(run_until({&a.real, &wiped.real}, [&] { return !a.refused.empty(); }));
  ASSERT_TRUE(reach(a, wiped, wiped.where(), "for the new one"));
  EXPECT_THAT(a.refused, ElementsAre(NodeId{2}));
  EXPECT_THAT(wiped.frames, Each("for the new one"));
  EXPECT_THAT(wiped.garbage, IsEmpty());
}

TEST(RealNetwork, AnOldAddressDoesNotCondemnAConnectedPeer) {
  const Destination old = Peer(2).where();
  Peer a(1);
  Peer b(2, "");
  ASSERT_TRUE(reach(b, a, a.where(), "hello"));
  ASSERT_TRUE(reach(a, b, old, "answer"));
  run_for(a, 50ms);
  EXPECT_THAT(a.refused, IsEmpty());
}

TEST(RealNetwork, AFrozenPeerIsNotRefusedAndFramesDoNotPileUpForIt) {
  for (const bool connected : {true, false}) {
    Peer a(1);
    Peer frozen(2);
    ASSERT_TRUE(!connected || reach(a, frozen, frozen.where(), "hello"));
    constexpr std::size_t kFrames = 300;
    for (std::size_t i = 0; i < kFrames; ++i) a.send(frozen.where(), Bytes(kMiB, 'x'), Lane::kBulk);
    run_for(a, 200ms);
    ASSERT_TRUE(reach(a, frozen, frozen.where(), "thawed", Lane::kBulk));
    EXPECT_THAT(a.refused, IsEmpty());
    EXPECT_LT(std::ranges::count(frozen.frames, kMiB, &Bytes::size), kFrames / 2);
  }
}

TEST(RealNetwork, OtherProtocolsAreGarbage) {
  Peer a(1);
  const sockaddr_in to{AF_INET, htons(parse_address(a.where().address).port), {htonl(INADDR_LOOPBACK)}};
  for (const Bytes& junk : {Bytes("GET / HTTP/1.1\r\n\r\n"), Bytes(200, '\xff'), Bytes(200, '\0')}) {
    a.garbage.clear();
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    ASSERT_EQ(connect(client, reinterpret_cast<const sockaddr*>(&to), sizeof to), 0);
    ASSERT_EQ(write(client, junk.data(), junk.size()), std::ssize(junk));
    EXPECT_TRUE(run_until({&a.real}, [&] { return !a.garbage.empty(); })) << junk;
    close(client);
  }
  Peer b(2);
  EXPECT_TRUE(reach(b, a, a.where(), "still there"));
}

TEST(RealNetwork, WrongGreetingsAndOversizedFramesAreGarbage) {
  const Bytes hello = encode_hello({.node = NodeId{9}});
  const std::vector<std::pair<std::vector<Bytes>, std::string>> cases{
      {{""}, "not Bennu"},
      {{"hello", "more"}, "turned away"},
      {{"BENNU\x02"}, "protocol version 2"},
      {{hello.substr(0, 20)}, "malformed"},
      {{hello, Bytes(kMaxFrameBytes + 1, 'x')}, "over the limit"},
  };
  zmq::context_t context;
  for (const auto& [messages, complaint] : cases) {
    Peer a(1);
    zmq::socket_t other(context, zmq::socket_type::dealer);
    other.set(zmq::sockopt::linger, 0);
    other.connect("tcp://" + a.where().address);
    for (const Bytes& message : messages) other.send(zmq::buffer(message), zmq::send_flags::none);
    EXPECT_TRUE(run_until({&a.real}, [&] { return testing::Value(a.garbage, Contains(HasSubstr(complaint))); }))
        << complaint;
    EXPECT_THAT(a.frames, IsEmpty());
  }
}

// A caller that has yet to greet, and that sees how its connection fares.
class WatchedCaller {
 public:
  explicit WatchedCaller(Peer& called) : called_(called) {
    socket.set(zmq::sockopt::linger, 0);
    monitor_.init(socket, "inproc://caller", ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED);
    socket.connect("tcp://" + called.where().address);
  }

  // First its handshake, then the other end's hanging up.
  bool await_event() {
    return run_until({&called_.real}, [&] { return monitor_.check_event(0); });
  }

  zmq::context_t context;
  zmq::socket_t socket{context, zmq::socket_type::dealer};

 private:
  Peer& called_;
  zmq::monitor_t monitor_;
};

TEST(RealNetwork, ACallerThatLeavesBeforeItsGreetingIsNoGarbage) {
  Peer a(1);
  ASSERT_TRUE(WatchedCaller(a).await_event());
  Peer b(2);
  ASSERT_TRUE(reach(b, a, a.where(), "still there"));
  EXPECT_THAT(a.garbage, IsEmpty());
}

TEST(RealNetwork, HangsUpOnAFrameFarOverTheLimit) {
  Peer a(1);
  WatchedCaller caller(a);
  ASSERT_TRUE(caller.await_event());
  caller.socket.send(zmq::buffer(Bytes(2 * kMaxFrameBytes, 'x')), zmq::send_flags::none);
  EXPECT_TRUE(caller.await_event());
  EXPECT_THAT(a.frames, IsEmpty());
}

TEST(RealNetwork, SaysWhatIsWrongWithAnAddress) {
  const auto listening = [](const std::string& address) {
    return [address] { RealWorld({.listen = address}).halt(); };
  };
  for (const char* address : {"7400", "127.0.0.1", ":1", "a:65536", "a:-1", "a:1x", "::1:7", "a b:1", "tcp://a:1"}) {
    EXPECT_THAT(listening(address), ThrowsMessage<UsageError>(HasSubstr("Write HOST:PORT"))) << address;
  }
  EXPECT_EQ(parse_address("[::1]:7400").text(), "[::1]:7400");
  Peer a(1);
  EXPECT_THAT(listening(a.where().address), ThrowsMessage<Error>(HasSubstr("the port is in use")));
  EXPECT_EQ(RealWorld({.listen = kAnyPort, .advertise = "gateway:7"}).world().network.address(), "gateway:7");

  a.send({NodeId{2}, "nowhere"}, "lost");
  EXPECT_TRUE(run_until({&a.real}, [&] { return !a.garbage.empty(); }));
}

}  // namespace
}  // namespace bennu::test

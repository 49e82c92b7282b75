#include "wire/real/zmq_network.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <utility>

#include "base/archive.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "wire/real/acceptor.hpp"
#include "wire/real/dial.hpp"

namespace bennu {
namespace {

constexpr Duration kRedialEvery = 100ms;
constexpr Duration kRedialWrongPeerEvery = 1s;
constexpr Duration kLinger = 200ms;
// A core that we were referred to may freeze, and its standby will then know of another.
constexpr Duration kDetourPatience = 2s;
constexpr Duration kLongestSilenceOnDetour = 900ms;
// A dial that has carried only datagrams is ended so long after the last.
constexpr Duration kBriefCall = kDialPatience;
// So many in a row are no accident.
constexpr int kTellingHandshakes = 3;
constexpr int kMaxSockets = 65'536;  // A dial takes six.

// Frames that wait for a connection.
class Backlog {
 public:
  bool empty() const { return frames_.empty(); }

  void add(Bytes frame, Instant now) {
    if (bytes_ >= kMaxUnsentBytes) return;
    bytes_ += frame.size() + kFrameOverheadBytes;
    frames_.push_back({now, std::move(frame)});
  }
  void drop_older_than(Instant oldest) {
    while (!empty() && frames_.front().since < oldest) take();
  }
  void send_on(const Link& link) {
    while (!empty()) link.send(take());
  }

 private:
  struct Waiting {
    Instant since;
    Bytes frame;
  };

  Bytes take() {
    Bytes frame = std::move(frames_.front().frame);
    frames_.pop_front();
    bytes_ -= frame.size() + kFrameOverheadBytes;
    return frame;
  }

  std::deque<Waiting> frames_;
  std::uint64_t bytes_ = 0;
};

// The wish to reach a destination. It lasts while frames wait for it or its dial stands.
struct Call {
  std::array<Backlog, kLanes.size()> backlogs;
  std::shared_ptr<Dial> dial;
  Instant redial_at{};
  bool owed_refusal = false;  // Something was sent since the last one was reported.
  bool is_detour = false;     // The dial is to where the destination has referred us.
  int failed_handshakes = 0;  // In a row.

  Backlog& backlog(Lane lane) { return backlogs.at(static_cast<std::size_t>(lane)); }
  bool has_backlog() const { return !std::ranges::all_of(backlogs, &Backlog::empty); }
};

// Chooses among the links to each node, dials when there is none, and finds out when a node has stopped.
class ZmqNetwork final : public RealNetwork, private LinkListener {
 public:
  ZmqNetwork(Loop& loop, const std::string& listen, const std::string& advertise, std::shared_ptr<const KeyRing> keys)
      : loop_(loop) {
    if (keys) {
      if (keys->certificate) self_.certificate = encode(*keys->certificate);
      doorkeeper_ = std::make_unique<Doorkeeper>(loop_, context_, std::move(keys));
      gate_ = &clients_gate_;
    }
    std::random_device entropy;
    self_.run = std::uniform_int_distribution<std::uint64_t>()(entropy);
    if (!listen.empty()) start_listening(parse_address(listen), advertise);
  }
  ~ZmqNetwork() override { halt(); }

  void open(NodeId self, NetworkListener& listener) override {
    self_.node = self;
    listener_ = &listener;
    if (acceptor_) acceptor_->answer_as(self_);
  }

  NodeId node() const override { return self_.node; }
  void refer_to(const std::string& address) override { acceptor_->refer_to(address); }
  void on_turned_away(std::function<void(const std::string&)> tell) override { tell_turned_away_ = std::move(tell); }
  void guard_with(Gate& gate) override { gate_ = &gate; }

  void revoke(const Key& key) override {
    if (doorkeeper_->is_revoked(key)) return;
    doorkeeper_->revoke(key);
    // Not at once: this may be called for a frame that one of these links is delivering.
    if (!std::exchange(dropping_revoked_, true)) loop_.post([this] { drop_revoked_links(); });
  }

  std::string address() const override { return self_.address; }

  void send(const Destination& to, Lane lane, Traffic /*traffic*/, Bytes frame) override {
    brief_calls_.erase(to.node);
    transmit(to, lane, std::move(frame));
  }

  void send_datagram(const Destination& to, Bytes frame) override {
    if (to.node == NodeId::kNone || to.node == self_.node) return;
    const CallKey key{to.node, to.address};
    const bool was_called = calls_.contains(key);
    transmit(to, Lane::kBulk, std::move(frame));
    if (const auto brief = brief_calls_.find(to.node); brief != brief_calls_.end()) {
      brief->second = loop_.now() + kBriefCall;
    } else if (!was_called && calls_.contains(key)) {
      brief_calls_[to.node] = loop_.now() + kBriefCall;
      hang_up_when_idle(to.node);
    }
  }

  void halt() override {
    links_.clear();
    for (const auto& [key, each] : calls_) {
      if (each.dial) each.dial->close(kLinger);
    }
    if (acceptor_) acceptor_->close(kLinger);
    if (doorkeeper_) doorkeeper_->close();
    context_.close();
  }

 private:
  using CallKey = std::pair<NodeId, std::string>;

  void transmit(const Destination& to, Lane lane, Bytes frame) {
    if (context_.handle() == nullptr) return;
    invariant(listener_ != nullptr, "the network is opened before the first send");
    if (to.node == NodeId::kNone) leave_silent_detour(to);
    if (frame.size() > kMaxFrameBytes) {
      loop_.post([this, size = frame.size()] { report_oversized(size); });
    } else if (to.node == self_.node) {
      loop_.post([this, frame = std::move(frame)] { listener_->on_frame(self_.node, frame); });
    } else if (const Link* link = link_to(to, lane)) {
      link->send(std::move(frame));
      // The node may have moved, and left this link to a device that will never close it.
      if (!to.address.empty() && to.address != link->dialled && to.address != link->peer.address) call(to);
    } else {
      Call& waiting = call(to);
      waiting.backlog(lane).add(std::move(frame), loop_.now());
      waiting.owed_refusal = true;
    }
  }

  void hang_up_when_idle(NodeId node) {
    const auto brief = brief_calls_.find(node);
    if (brief == brief_calls_.end()) return;
    if (loop_.now() < brief->second) {
      loop_.at(brief->second, [this, node] { hang_up_when_idle(node); });
      return;
    }
    brief_calls_.erase(brief);
    for (auto each = calls_.lower_bound({node, ""}); each != calls_.end() && each->first.first == node; ++each) {
      each->second.backlogs = {};
      if (each->second.dial) each->second.dial->end(Dial::Ending::kLost);
    }
  }

  void start_listening(const Address& listen, const std::string& advertise) {
    const Address numeric = resolve(listen);
    const bool everywhere = numeric.host == "0.0.0.0" || numeric.host == "::";
    Address known_as{everywhere ? this_host_name() : listen.host};
    if (!advertise.empty()) known_as = parse_address(advertise);
    acceptor_ =
        std::make_unique<Acceptor>(loop_, context_, numeric, doorkeeper_.get(), static_cast<LinkListener&>(*this));
    if (known_as.port == 0) known_as.port = acceptor_->port();
    self_.address = doorkeeper_ ? with_key(doorkeeper_->keys().public_key(), known_as.text()) : known_as.text();
  }

  const Link* link_to(const Destination& to, Lane lane) const {
    if (to.node == NodeId::kNone) {
      const auto found = calls_.find({to.node, to.address});
      return found != calls_.end() && found->second.dial ? found->second.dial->link(lane) : nullptr;
    }
    const auto found = links_.find(to.node);
    if (found == links_.end()) return nullptr;
    const auto link = std::ranges::find(found->second, lane, [](const Link* each) { return each->peer.lane; });
    return link == found->second.end() ? nullptr : *link;
  }

  Call& call(const Destination& to) {
    auto& [key, wish] = *calls_.try_emplace({to.node, to.address}).first;
    dial_if_due(key, wish);
    review_soon();
    return wish;
  }

  void dial_if_due(const CallKey& key, Call& wish) {
    if (wish.dial || key.second.empty() || loop_.now() < wish.redial_at) return;
    wish.is_detour = false;
    dial(key, wish, key.second);
  }

  void dial(const CallKey& key, Call& wish, const std::string& address) {
    Hello hello = self_;
    hello.wanted = key.first;
    wish.dial =
        std::make_shared<Dial>(loop_, context_, doorkeeper_.get(), static_cast<LinkListener&>(*this), hello, address);
    wish.dial->start(
        wish.is_detour ? kDetourPatience : kDialPatience,
        [this, key](Dial::Ending ending, const std::string& rebuff) { on_dial_ended(key, ending, rebuff); });
  }

  void on_dial_ended(const CallKey& key, Dial::Ending ending, const std::string& rebuff) {
    using enum Dial::Ending;
    Call& wish = calls_.at(key);
    wish.dial.reset();
    if (ending == kReferred && key.first == NodeId::kNone && !rebuff.empty() && !std::exchange(wish.is_detour, true)) {
      dial(key, wish, rebuff);
      return;
    }
    wish.failed_handshakes = ending == kNoHandshake ? std::min(wish.failed_handshakes + 1, kTellingHandshakes) : 0;
    const bool is_unwelcome = ending == kTurnedAway || wish.failed_handshakes == kTellingHandshakes;
    const bool is_wrong_peer = is_unwelcome || ending == kStranger || ending == kGarbage;
    wish.redial_at = loop_.now() + (is_wrong_peer ? kRedialWrongPeerEvery : kRedialEvery);
    review_soon();
    if ((ending == kRefused || ending == kStranger) && std::exchange(wish.owed_refusal, false)) {
      report_refused(key.first);
    }
    if (is_unwelcome) report_turned_away(key, rebuff);
  }

  void report_turned_away(const CallKey& key, const std::string& rebuff) {
    const char* likely = doorkeeper_ ? "it has no keys, or those of another site" : "it probably wants a key";
    const std::string why =
        fmt::format("the {} at {} refuses the connection: {}", key.first == NodeId::kNone ? "core" : "node",
                    without_key(key.second), rebuff.empty() ? likely : printable(rebuff));
    if (key.first == NodeId::kNone && tell_turned_away_) {
      tell_turned_away_(why);
    } else {
      on_garbage(why);
    }
  }

  // A core answers every frame.
  void leave_silent_detour(const Destination& to) {
    const Link* link = link_to(to, Lane::kControl);
    if (link == nullptr) return;
    const Instant since = unanswered_.try_emplace(link->peer.node, loop_.now()).first->second;
    const Call& wish = calls_.at({to.node, to.address});
    if (wish.is_detour && loop_.now() - since > kLongestSilenceOnDetour) wish.dial->end(Dial::Ending::kLost);
  }

  bool is_revoked(const Link& link) const { return doorkeeper_ && doorkeeper_->is_revoked(link.bearer.key); }

  void drop_revoked_links() {
    dropping_revoked_ = false;
    for (auto& [node, links] : links_) {
      std::erase_if(links, [this](const Link* link) {
        if (!is_revoked(*link)) return false;
        if (link->dialled.empty()) link->send(encode_rebuff({Rebuff::Kind::kRefusal, "the key is revoked"}));
        return true;
      });
    }
    std::erase_if(links_, [](const auto& entry) { return entry.second.empty(); });
    for (const auto& [key, wish] : calls_) {
      const Link* link = wish.dial ? wish.dial->link(Lane::kControl) : nullptr;
      if (link != nullptr && is_revoked(*link)) wish.dial->end(Dial::Ending::kLost);
    }
  }

  // No timer runs while every call is answered.
  void review_soon() {
    if (std::exchange(reviewing_, true)) return;
    loop_.at(loop_.now() + kRedialEvery / 2, [this] { review_calls(); });
  }

  void review_calls() {
    reviewing_ = false;
    const Instant now = loop_.now();
    for (auto& [key, wish] : calls_) {
      for (Backlog& backlog : wish.backlogs) backlog.drop_older_than(now - kDialPatience);
      if (wish.has_backlog()) dial_if_due(key, wish);
      if (wish.has_backlog() || wish.redial_at > now) review_soon();
    }
    std::erase_if(calls_, [now](const auto& entry) {
      const Call& wish = entry.second;
      return !wish.dial && !wish.has_backlog() && wish.redial_at <= now;
    });
  }

  void on_open(const Link& link) override {
    drop_earlier_runs(link.peer);
    unanswered_.erase(link.peer.node);
    std::vector<const Link*>& links = links_[link.peer.node];
    links.push_back(&link);
    // Keeping to the first link keeps frames in order. But a peer that dials again has given up on its last one.
    if (link.dialled.empty()) {
      std::iter_swap(links.end() - 1, std::ranges::find_if(links, [&](const Link* each) {
                       return each->dialled.empty() && each->peer.lane == link.peer.lane;
                     }));
    }
    for (auto& [key, wish] : calls_) {
      if (key.first != link.peer.node && key.first != NodeId::kNone) continue;
      if (const Link* best = link_to({key.first, key.second}, link.peer.lane)) {
        wish.backlog(link.peer.lane).send_on(*best);
      }
    }
  }

  // A device that lost power has not closed them.
  void drop_earlier_runs(const Hello& peer) {
    const auto outdated = [&](const Link* link) {
      return link != nullptr && link->peer.node == peer.node && link->peer.run != peer.run;
    };
    if (std::erase_if(links_[peer.node], outdated) == 0) return;
    for (const auto& [key, wish] : calls_) {
      if (wish.dial && outdated(wish.dial->link(Lane::kControl))) wish.dial->end(Dial::Ending::kLost);
    }
  }

  void on_close(const Link& link) override {
    const auto found = links_.find(link.peer.node);
    if (found == links_.end() || std::erase(found->second, &link) == 0 || !found->second.empty()) return;
    links_.erase(found);
    const std::string& address = link.dialled.empty() ? link.peer.address : link.dialled;
    if (address.empty()) return;
    try {
      see_if_stopped(link.peer.node, parse_address(without_key(address)), 1ms);
    } catch (const UsageError& error) {
      on_garbage(error.problem().cause);
    }
  }

  // A dying program may close its connections a moment before its port, so this asks a few times.
  void see_if_stopped(NodeId node, const Address& address, Duration pause) {
    if (links_.contains(node)) return;
    loop_.knock(address, kDialPatience, [=, this](const Knock& knock) {
      if (knock.answer == Knock::Answer::kRefused) {
        report_refused(node);
      } else if (pause < kRedialEvery) {
        loop_.at(loop_.now() + pause, [=, this] { see_if_stopped(node, address, pause * 4); });
      }
    });
  }

  // An old address says nothing about a node that is connected.
  void report_refused(NodeId node) {
    if (node != NodeId::kNone && !links_.contains(node)) listener_->on_refused(node);
  }

  void on_message(const Link& link, const ZmqSocket::Message& message) override {
    const NodeId from = link.peer.node;
    unanswered_.erase(from);
    if (message.has_more_parts) {
      on_garbage("a frame came in several parts");
    } else if (message.body.size() > kMaxFrameBytes) {
      report_oversized(message.body.size());
    } else if (gate_ == nullptr || admits(link, message.body.to_string_view())) {
      listener_->on_frame(from, message.body.to_string_view());
    }
  }

  bool admits(const Link& link, std::string_view frame) {
    try {
      Reader::require(!is_revoked(link), "its sender's key is revoked");
      return gate_->admits(link.bearer, frame);
    } catch (const DecodeError& error) {
      on_garbage(error.what());
      return false;
    }
  }

  void report_oversized(std::size_t size) {
    on_garbage(fmt::format("a frame of {} bytes is over the limit of {}", size, kMaxFrameBytes));
  }

  void on_garbage(const std::string& why) override {
    if (listener_ != nullptr) listener_->on_garbage(why);
  }

  Loop& loop_;
  zmq::context_t context_{1, kMaxSockets};
  Hello self_;
  NetworkListener* listener_ = nullptr;
  std::function<void(const std::string&)> tell_turned_away_;
  std::unique_ptr<Doorkeeper> doorkeeper_;
  Gate clients_gate_;
  Gate* gate_ = nullptr;
  std::unique_ptr<Acceptor> acceptor_;
  std::map<CallKey, Call> calls_;
  std::map<NodeId, std::vector<const Link*>> links_;  // All of a node's latest run; never empty.
  std::map<NodeId, Instant> unanswered_;              // Cores, with the time of the first frame since their last.
  std::map<NodeId, Instant> brief_calls_;             // Nodes that were dialled for datagrams, and when to hang up.
  bool reviewing_ = false;
  bool dropping_revoked_ = false;
};

}  // namespace

std::unique_ptr<RealNetwork> make_zmq_network(Loop& loop, const std::string& listen, const std::string& advertise,
                                              std::shared_ptr<const KeyRing> keys) {
  return std::make_unique<ZmqNetwork>(loop, listen, advertise, std::move(keys));
}

}  // namespace bennu

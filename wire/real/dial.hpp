#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "wire/real/doorkeeper.hpp"
#include "wire/real/link.hpp"

namespace bennu {

constexpr std::array kLanes{Lane::kControl, Lane::kBulk};
constexpr Duration kDialPatience = 5s;

// One attempt to reach an address, and then the links that came of it, one for each lane. They open and end together.
class Dial : public std::enable_shared_from_this<Dial> {
 public:
  enum class Ending : std::uint8_t {
    kLost,
    kRefused,   // Nobody listens there.
    kStranger,  // Another node does.
    kGarbage,
    kNoHandshake,  // As when the two have other keys, but also when the peer has just stopped.
    kReferred,
    kTurnedAway,
  };

  // `self.wanted` is the node that should answer. Without keys there is no doorkeeper.
  Dial(Loop& loop, zmq::context_t& context, const Doorkeeper* doorkeeper, LinkListener& listener, Hello self,
       std::string address);

  // `on_end` runs at most once, after the links have closed. It also gets the text of a rebuff.
  using OnEnd = std::function<void(Ending, const std::string&)>;
  void start(Duration patience, OnEnd on_end);
  // Null until both are open.
  const Link* link(Lane lane) const;
  void end(Ending ending, const std::string& rebuff = "");
  // Ends it without telling anybody.
  void close(Duration linger);

 private:
  struct Line {
    std::shared_ptr<ZmqSocket> socket;
    std::optional<Link> link;
  };

  void on_knock(const Knock& knock);
  void connect(Lane lane, const Address& numeric);
  void on_message(Lane lane, const ZmqSocket::Message& message);
  void on_hello(Lane lane, std::string_view greeting);
  void on_event(const ZmqSocket::Event& event);
  void reject(const std::string& why);
  Line& line(Lane lane) { return lines_.at(static_cast<std::size_t>(lane)); }

  Loop& loop_;
  zmq::context_t& context_;
  const Doorkeeper* doorkeeper_;
  LinkListener& listener_;
  Hello self_;
  const std::string address_;
  Key server_key_{};
  Duration patience_{};
  OnEnd on_end_;  // Empty once it has ended.
  std::array<Line, kLanes.size()> lines_;
  bool open_ = false;
};

}  // namespace bennu

#include "wire/real/dial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace bennu {

Dial::Dial(Loop& loop, zmq::context_t& context, const Doorkeeper* doorkeeper, LinkListener& listener, Hello self,
           std::string address)
    : loop_(loop),
      context_(context),
      doorkeeper_(doorkeeper),
      listener_(listener),
      self_(std::move(self)),
      address_(std::move(address)) {}

// It knocks first, because ZeroMQ does not tell a refusal from silence, and would look names up on the one thread that
// carries every heartbeat.
void Dial::start(Duration patience, OnEnd on_end) {
  patience_ = patience;
  on_end_ = std::move(on_end);
  const auto weak = weak_from_this();
  try {
    loop_.knock(parse_address(without_key(address_)), patience_, [weak](const Knock& knock) {
      if (const auto self = weak.lock()) self->on_knock(knock);
    });
  } catch (const UsageError& error) {
    loop_.post([weak, why = error.problem().cause] {
      if (const auto self = weak.lock()) self->reject(why);
    });
  }
}

const Link* Dial::link(Lane lane) const {
  const std::optional<Link>& link = lines_.at(static_cast<std::size_t>(lane)).link;
  return open_ && link ? &*link : nullptr;
}

void Dial::on_knock(const Knock& knock) {
  if (!on_end_) return;
  if (knock.answer != Knock::Answer::kAccepted) {
    end(knock.answer == Knock::Answer::kRefused ? Ending::kRefused : Ending::kLost);
    return;
  }
  try {
    if (doorkeeper_ != nullptr) {
      server_key_ = self_.wanted == NodeId::kNone ? doorkeeper_->keys().core : key_in(address_);
    }
    for (const Lane lane : kLanes) connect(lane, knock.accepted_at);
  } catch (const DecodeError& error) {
    reject(error.what());
    return;
  } catch (const zmq::error_t&) {  // Out of descriptors, which may pass.
    end(Ending::kLost);
    return;
  }
  loop_.at(loop_.now() + patience_, [weak = weak_from_this()] {
    if (const auto self = weak.lock(); self && !self->open_) self->end(Ending::kLost);
  });
}

void Dial::connect(Lane lane, const Address& numeric) {
  const auto socket = line(lane).socket = std::make_shared<ZmqSocket>(loop_, context_, zmq::socket_type::dealer);
  if (doorkeeper_ != nullptr) socket->call_with(doorkeeper_->keys(), server_key_);
  socket->connect(numeric);
  // The copies keep this dial alive while a handler ends it.
  socket->start({[this, lane](const ZmqSocket::Message& message) { shared_from_this()->on_message(lane, message); },
                 [this](const ZmqSocket::Event& event) { shared_from_this()->on_event(event); }});
  self_.lane = lane;
  Link{.socket = *socket}.send(encode_hello(self_));
}

void Dial::on_message(Lane lane, const ZmqSocket::Message& message) {
  if (const std::optional<Rebuff> rebuff = decode_rebuff(message.body.to_string_view())) {
    end(rebuff->kind == Rebuff::Kind::kReferral ? Ending::kReferred : Ending::kTurnedAway, rebuff->text);
  } else if (const std::optional<Link>& link = line(lane).link) {
    listener_.on_message(*link, message);
  } else {
    on_hello(lane, message.body.to_string_view());
  }
}

void Dial::on_hello(Lane lane, std::string_view greeting) {
  Hello peer;
  Bearer bearer;
  try {
    peer = decode_hello(greeting);
    bearer = doorkeeper_ != nullptr ? doorkeeper_->identify_answerer(peer, server_key_) : Bearer{peer.node};
  } catch (const DecodeError& error) {
    reject(fmt::format("at {}, {}", without_key(address_), error.what()));
    return;
  }
  if (self_.wanted != NodeId::kNone && peer.node != self_.wanted) {
    end(Ending::kStranger);
    return;
  }
  peer.lane = lane;
  line(lane).link.emplace(
      Link{.socket = *line(lane).socket, .dialled = address_, .peer = std::move(peer), .bearer = std::move(bearer)});
  // Waiting for both means that whoever gets our first frame can answer on either lane.
  open_ = std::ranges::all_of(lines_, [](const Line& each) { return each.link.has_value(); });
  for (const Lane each : kLanes) {
    if (const Link* opened = link(each)) listener_.on_open(*opened);
  }
}

void Dial::on_event(const ZmqSocket::Event& event) {
  if (event.kind == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) return;
  if (event.kind == ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL || event.kind == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL) {
    end(Ending::kNoHandshake);
    return;
  }
  constexpr std::size_t kLastWords = 1024;
  for (const Line& each : lines_) each.socket->take_messages(kLastWords);
  end(Ending::kLost);
}

void Dial::reject(const std::string& why) {
  listener_.on_garbage(why);
  end(Ending::kGarbage);
}

void Dial::end(Ending ending, const std::string& rebuff) {
  if (!on_end_) return;
  const auto keep_alive = shared_from_this();
  const auto on_end = on_end_;
  for (const Lane lane : kLanes) {
    if (const Link* closing = link(lane)) listener_.on_close(*closing);
  }
  close({});
  on_end(ending, rebuff);
}

void Dial::close(Duration linger) {
  on_end_ = nullptr;
  for (const Line& each : lines_) {
    if (each.socket) each.socket->close(open_ ? linger : Duration{});
  }
  open_ = false;
}

}  // namespace bennu

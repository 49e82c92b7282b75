#include "wire/real/acceptor.hpp"

#include <utility>

#include "base/error.hpp"

namespace bennu {
namespace {

// A caller's last frames may still be unread when its connection has ended.
constexpr Duration kRememberCallers = 5s;

}  // namespace

Acceptor::Acceptor(Loop& loop, zmq::context_t& context, const Address& numeric, const Doorkeeper* doorkeeper,
                   LinkListener& listener)
    : loop_(loop),
      socket_(std::make_shared<ZmqSocket>(loop, context, zmq::socket_type::router)),
      doorkeeper_(doorkeeper),
      listener_(listener) {
  if (doorkeeper_ != nullptr) socket_->serve_with(doorkeeper_->keys());
  port_ = socket_->bind(numeric);
}

void Acceptor::answer_as(Hello self) {
  self_ = std::move(self);
  start();
}

void Acceptor::refer_to(std::string address) {
  referral_ = std::move(address);
  start();
}

void Acceptor::start() {
  if (std::exchange(started_, true)) return;
  socket_->start({[this](const ZmqSocket::Message& message) { on_message(message); },
                  [this](const ZmqSocket::Event& event) { on_event(event); }});
}

void Acceptor::on_message(const ZmqSocket::Message& message) {
  const auto caller = callers_.find(message.route);
  if (caller == callers_.end()) {
    greet(message);
  } else if (const std::optional<Link>& link = caller->second.link) {
    listener_.on_message(*link, message);
  } else {
    listener_.on_garbage("a peer that was turned away sent a frame");
  }
}

void Acceptor::greet(const ZmqSocket::Message& message) {
  socket_->take_events();  // The end of an earlier connection with this descriptor must not be taken for this one's.
  Caller& caller = callers_[message.route];
  const auto open = routes_.find(message.descriptor);
  if (open == routes_.end()) {
    forget_soon(message.route);
    return;
  }
  if (open->second.empty() && yet_to_greet_ > 0) --yet_to_greet_;
  open->second.push_back(message.route);
  admit(caller, message);
}

void Acceptor::admit(Caller& caller, const ZmqSocket::Message& greeting) {
  Link link{.socket = *socket_, .route = greeting.route};
  if (!self_) {
    link.send(encode_rebuff({Rebuff::Kind::kReferral, referral_}));
    return;
  }
  try {
    link.peer = decode_hello(greeting.body.to_string_view());
    link.bearer =
        doorkeeper_ != nullptr ? doorkeeper_->identify_caller(link.peer, greeting.body) : Bearer{link.peer.node};
    link.peer.node = link.bearer.node;
  } catch (const DecodeError& error) {
    // One whose greeting cannot be read learns who is here, and of which version.
    const bool was_understood = link.peer.node != NodeId::kNone;
    link.send(was_understood ? encode_rebuff({Rebuff::Kind::kRefusal, error.what()}) : encode_hello(*self_));
    listener_.on_garbage(error.what());
    return;
  }
  link.send(encode_hello(*self_));
  if (link.peer.wanted == self_->node || link.peer.wanted == NodeId::kNone) {
    listener_.on_open(caller.link.emplace(std::move(link)));
  }
}

void Acceptor::on_event(const ZmqSocket::Event& event) {
  if (event.kind == ZMQ_EVENT_ACCEPTED) routes_.try_emplace(event.descriptor);
  if (event.kind == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) ++yet_to_greet_;
  if (event.kind == ZMQ_EVENT_DISCONNECTED) on_disconnected(event.descriptor);
  hung_up_early_ = event.kind == ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL;
}

void Acceptor::on_disconnected(int descriptor) {
  const auto ended = routes_.extract(descriptor);
  if (!ended) return;
  if (ended.mapped().empty()) on_left_without_greeting();
  for (const std::string& route : ended.mapped()) {
    if (const std::optional<Link>& link = callers_.at(route).link) listener_.on_close(*link);
    forget_soon(route);
  }
}

// A knock hangs up before ZeroMQ's handshake, and a caller that is turned away on one lane may just after it on the
// other. Where ZeroMQ itself hangs up, it gives no reason.
void Acceptor::on_left_without_greeting() {
  if (hung_up_early_) return;
  if (yet_to_greet_ > 0) {
    --yet_to_greet_;
    return;
  }
  listener_.on_garbage(doorkeeper_ != nullptr ? "a peer is not Bennu, or has no key of this site"
                                              : "a peer is not Bennu, or has keys where this node has none");
}

void Acceptor::forget_soon(const std::string& route) {
  loop_.at(loop_.now() + kRememberCallers, [this, route] { callers_.erase(route); });
}

}  // namespace bennu

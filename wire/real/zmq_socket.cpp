#include "wire/real/zmq_socket.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "base/error.hpp"
#include "wire/network.hpp"
#include "wire/real/patience.hpp"

#ifdef __SANITIZE_THREAD__
// Debian's libzmq is not instrumented, so ThreadSanitizer cannot see how it hands messages between threads, nor
// those that libsodium has decrypted on its thread.
extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:libzmq.so\nrace:libzmq.so\ncalled_from_lib:libsodium.so\n";
}
#endif

namespace bennu {
namespace {

constexpr std::size_t kMessagesPerTurn = 64;
constexpr int kEvents = ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED |
                        ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL |
                        ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL;

int in_ms(Duration duration) { return static_cast<int>(duration / 1ms); }

// Lends the bytes to ZeroMQ, whose own thread gives them back.
zmq::message_t lend(Bytes bytes, const UnsentBytes& unsent) {
  struct Loan {
    Bytes bytes;
    UnsentBytes unsent;
  };
  *unsent += bytes.size() + kFrameOverheadBytes;
  auto* loan = new Loan{std::move(bytes), unsent};
  const auto give_back = [](void* /*data*/, void* hint) {
    const std::unique_ptr<Loan> ended(static_cast<Loan*>(hint));
    *ended->unsent -= ended->bytes.size() + kFrameOverheadBytes;
  };
  return {loan->bytes.data(), loan->bytes.size(), give_back, loan};
}

void set_options(zmq::socket_t& socket) {
  namespace option = zmq::sockopt;
  socket.set(option::linger, 0);
  socket.set(option::sndhwm, 0);  // The limit is in bytes: see UnsentBytes.
  socket.set(option::rcvhwm, static_cast<int>(kMessagesPerTurn));
  // ZeroMQ hangs up on a larger message without saying why, so leave room to see and report a near miss.
  socket.set(option::maxmsgsize, static_cast<std::int64_t>(kMaxFrameBytes + kMiB));
  // With a domain it turns away ZMTP 1.0, which almost any bytes would pass for.
  socket.set(option::zap_domain, "bennu");
  socket.set(option::backlog, 1024);
  // A new connection needs a new greeting, so it gets a new socket. Turning this off would drop unread messages.
  socket.set(option::reconnect_ivl, in_ms(24h));
  // A device that has lost power or its network never closes its connections.
  socket.set(option::tcp_maxrt, in_ms(10s));
  socket.set(option::tcp_keepalive, 1);
  socket.set(option::tcp_keepalive_idle, 60);
  socket.set(option::tcp_keepalive_intvl, 5);
}

std::string endpoint_for(zmq::socket_t& socket, const Address& numeric) {
  socket.set(zmq::sockopt::ipv6, numeric.host.find(':') != std::string::npos);
  return "tcp://" + numeric.text();
}

}  // namespace

bool receive_part(zmq::socket_t& socket, zmq::message_t& part) {
  return uninterrupted([&] { return socket.recv(part, zmq::recv_flags::dontwait).has_value(); });
}

ZmqSocket::ZmqSocket(Loop& loop, zmq::context_t& context, zmq::socket_type type)
    : loop_(loop),
      routes_(type == zmq::socket_type::router),
      socket_(context, type),
      monitor_(context, zmq::socket_type::pair) {
  set_options(socket_);
  static std::atomic<std::uint64_t> monitors = 0;
  const std::string endpoint = fmt::format("inproc://monitor-{}", ++monitors);
  if (zmq_socket_monitor(socket_.handle(), endpoint.c_str(), kEvents) != 0) throw zmq::error_t();
  monitor_.set(zmq::sockopt::rcvhwm, 0);  // A full monitor would block ZeroMQ's thread.
  uninterrupted([&] { monitor_.connect(endpoint); });
}

void ZmqSocket::serve_with(const KeyRing& keys) {
  socket_.set(zmq::sockopt::curve_server, true);
  socket_.set(zmq::sockopt::curve_secretkey, bytes_of(keys.secret));
}

void ZmqSocket::call_with(const KeyRing& keys, const Key& server) {
  socket_.set(zmq::sockopt::curve_serverkey, bytes_of(server));
  socket_.set(zmq::sockopt::curve_publickey, bytes_of(keys.public_key()));
  socket_.set(zmq::sockopt::curve_secretkey, bytes_of(keys.secret));
}

std::uint16_t ZmqSocket::bind(const Address& numeric) {
  const std::string endpoint = endpoint_for(socket_, numeric);
  int failure = 0;
  take_once_released([&] {
    failure = zmq_bind(socket_.handle(), endpoint.c_str()) == 0 ? 0 : zmq_errno();
    return failure != EADDRINUSE && failure != EINTR;
  });
  if (failure == EADDRINUSE) {
    throw Error(fmt::format("cannot listen on {}: the port is in use", numeric.text()),
                "Stop the program that has it, or choose another port; 0 picks a free one.");
  }
  if (failure != 0) {
    throw Error(fmt::format("cannot listen on {}: {}", numeric.text(), zmq_strerror(failure)),
                "Give an address of this device, and a port from 1024 up.");
  }
  const std::string bound = socket_.get(zmq::sockopt::last_endpoint);
  return static_cast<std::uint16_t>(std::stoul(bound.substr(bound.rfind(':') + 1)));
}

void ZmqSocket::connect(const Address& numeric) {
  uninterrupted([&] { socket_.connect(endpoint_for(socket_, numeric)); });
}

void ZmqSocket::start(Handlers handlers) {
  handlers_ = std::move(handlers);
  messages_ = loop_.watch(socket_.get(zmq::sockopt::fd), [this] { take_messages(kMessagesPerTurn); });
  events_ = loop_.watch(monitor_.get(zmq::sockopt::fd), [this] { take_events(); });
  look_soon();
  loop_.post([weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->take_events();
  });
}

void ZmqSocket::send(std::string_view route, Bytes body, const UnsentBytes& unsent) {
  if (!socket_) return;
  constexpr auto kNow = zmq::send_flags::dontwait;
  if (routes_) uninterrupted([&] { return socket_.send(zmq::buffer(route), kNow | zmq::send_flags::sndmore); });
  zmq::message_t message = lend(std::move(body), unsent);
  uninterrupted([&] { return socket_.send(message, kNow); });
  look_soon();
}

// ZeroMQ's descriptor signals only a change, and any call on the socket may swallow that signal.
void ZmqSocket::look_soon() {
  if (std::exchange(looking_, true)) return;
  loop_.post([weak = weak_from_this()] {
    const auto self = weak.lock();
    if (!self) return;
    self->looking_ = false;
    self->take_messages(kMessagesPerTurn);
  });
}

void ZmqSocket::take_messages(std::size_t at_most) {
  const auto keep_alive = shared_from_this();
  for (std::size_t taken = 0; taken < at_most; ++taken) {
    Message message;
    if (!socket_ || !receive(message)) return;
    handlers_.on_message(message);
  }
  look_soon();
}

bool ZmqSocket::receive(Message& message) {
  if (!receive_part(socket_, message.body)) return false;
  if (routes_) {
    message.route = message.body.to_string();
    receive_part(socket_, message.body);
  }
  message.descriptor = zmq_msg_get(message.body.handle(), ZMQ_SRCFD);
  message.has_more_parts = message.body.more();
  zmq::message_t rest;
  for (bool more = message.has_more_parts; more;) more = receive_part(socket_, rest) && rest.more();
  return true;
}

void ZmqSocket::take_events() {
  const auto keep_alive = shared_from_this();
  zmq::message_t head;
  zmq::message_t endpoint;
  while (monitor_ && receive_part(monitor_, head)) {
    receive_part(monitor_, endpoint);
    Event event;
    std::memcpy(&event.kind, head.data(), sizeof event.kind);
    std::memcpy(&event.descriptor, head.data<char>() + sizeof event.kind, sizeof event.descriptor);
    handlers_.on_event(event);
  }
}

void ZmqSocket::close(Duration linger) {
  if (!socket_) return;
  messages_.reset();
  events_.reset();
  zmq_socket_monitor(socket_.handle(), nullptr, 0);
  monitor_.close();
  const int linger_ms = in_ms(linger);
  zmq_setsockopt(socket_.handle(), ZMQ_LINGER, &linger_ms, sizeof linger_ms);
  socket_.close();
}

}  // namespace bennu

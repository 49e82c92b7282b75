#include <fmt/core.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <list>

#include "operators/connect/live_source.hpp"
#include "operators/connect/outbox.hpp"
#include "operators/connect/specs.hpp"
#include "operators/connect/streams.hpp"

namespace bennu::connect {
namespace {

using outside::Endpoint;
using outside::Waiter;

constexpr std::size_t kMostSenders = 256;
constexpr std::size_t kLongestDatagram = 65'507;
constexpr std::size_t kMostDatagramsAtOnce = 64;

ParamSpec connect_param(bool required) {
  return {.name = "connect", .help = "Where to dial: HOST:PORT.", .required = required};
}

bool listens(const Params& params) {
  if (params.has("listen") == params.has("connect")) refuse("listen", "it needs either `listen` or `connect`");
  return params.has("listen");
}

// Any number of senders, up to a limit, each with lines of its own.
class Senders {
 public:
  Senders(const Handle& listener, LineCutter::Rules rules, Inbox& inbox)
      : listener_(&listener), rules_(rules), inbox_(&inbox) {}

  [[noreturn]] void serve() {
    while (true) {
      std::vector<pollfd> files = {{listener_->fd(), POLLIN, 0}};
      for (const Sender& sender : senders_) files.push_back({sender.socket.fd(), POLLIN, 0});
      inbox_->waiter().wait(files, Waiter::kLong);
      auto file = files.begin();
      senders_.remove_if([&](Sender& sender) { return (++file)->revents != 0 && !read_from(sender); });
      if (files.front().revents != 0) admit();
    }
  }

 private:
  struct Sender {
    Handle socket;
    LineCutter cutter;
  };

  bool read_from(Sender& sender) {
    try {
      if (read_some_lines(sender.socket.fd(), sender.cutter, *inbox_)) return true;
      inbox_->put(sender.cutter.finish(true));
      return false;
    } catch (const outside::Stopped&) {
      throw;
    } catch (const Error&) {
      return false;  // Only this sender is gone, and its unfinished line is rejected.
    }
  }

  void admit() {
    Accepted accepted = accept_from(*listener_);
    inbox_->report_up();
    if (!accepted.socket) return;
    if (senders_.size() < kMostSenders) {
      senders_.push_back({std::move(accepted.socket), LineCutter(rules_, accepted.host)});
    } else if (!std::exchange(told_full_, true)) {
      inbox_->surroundings().log(fmt::format("senders are turned away while {} are connected", kMostSenders));
    }
  }

  const Handle* listener_;
  LineCutter::Rules rules_;
  Inbox* inbox_;
  std::list<Sender> senders_;
  bool told_full_ = false;
};

Feed tcp_feed(const Params& params) {
  const std::string column = text_of(params, "sender_column");
  if (listens(params)) {
    const Endpoint at = endpoint_of(params, "listen");
    return {"the port " + at.text(), column, [at]() -> Feed::Work {
              return [listener = listen_on(at, SOCK_STREAM)](Inbox& inbox, const Feed::Start& start) {
                Senders senders(*listener, start.rules, inbox);
                inbox.report_up();
                inbox.keep_trying([&] { senders.serve(); });
              };
            }};
  }
  const Endpoint to = endpoint_of(params, "connect");
  const Feed::Work work = [to](Inbox& inbox, const Feed::Start& start) {
    inbox.keep_trying([&] {
      LineCutter cutter(start.rules, to.host);
      read_lines(dial(to, SOCK_STREAM, inbox.waiter()).fd(), cutter, inbox);
      inbox.put(cutter.finish(true));
      throw Error("the connection was closed");
    });
  };
  return {"the sender at " + to.text(), column, [work] { return Feed::Work(work); }};
}

// The port is open only while nobody is connected, so that a second receiver is refused at once.
void write_to_caller(const Endpoint& at, std::shared_ptr<Handle> listener, Tray& tray) {
  tray.keep_trying([&] {
    if (!listener) listener = listen_on(at, SOCK_STREAM);
    const Accepted accepted =
        tray.waiter().await(listener->fd(), POLLIN, 1s) != 0 ? accept_from(*listener) : Accepted();
    if (!accepted.socket) throw Error("none has connected");
    *std::exchange(listener, nullptr) = Handle();
    write_lines(accepted.socket, tray);
  });
}

Courier tcp_courier(const Params& params) {
  const bool listening = listens(params);
  const Endpoint endpoint = endpoint_of(params, listening ? "listen" : "connect");
  const auto open = [=]() -> Courier::Work {
    if (listening) {
      return {
          [=, listener = listen_on(endpoint, SOCK_STREAM)](Tray& tray) { write_to_caller(endpoint, listener, tray); }};
    }
    return {
        [=](Tray& tray) { tray.keep_trying([&] { write_lines(dial(endpoint, SOCK_STREAM, tray.waiter()), tray); }); }};
  };
  return {.other_side = (listening ? "a receiver on " : "the receiver at ") + endpoint.text(),
          .objection = line_objection,
          .open = open};
}

std::uint32_t datagrams_dropped(const Handle& socket) {
  std::array<std::uint32_t, SK_MEMINFO_VARS> counters{};
  socklen_t size = sizeof counters;
  getsockopt(socket.fd(), SOL_SOCKET, SO_MEMINFO, counters.data(), &size);
  return counters[SK_MEMINFO_DROPS];
}

[[noreturn]] void read_datagrams(const Handle& socket, std::size_t longest, Inbox& inbox) {
  inbox.report_up();
  std::uint32_t told = 0;
  for (Instant next_telling;;) {
    inbox.await_room();
    inbox.waiter().wait(socket.fd(), POLLIN, 1s);
    Messages messages;
    for (std::optional<Message> next; messages.size() < kMostDatagramsAtOnce && (next = receive_datagram(socket));) {
      messages.push_back(next->payload.size() > longest ? Message::too_long(next->origin, next->payload, longest)
                                                        : std::move(*next));
    }
    inbox.put(std::move(messages));
    if (const std::uint32_t dropped = datagrams_dropped(socket);
        dropped != told && outside::steady_now() > next_telling) {
      inbox.surroundings().log(fmt::format("{} datagrams are lost, as they came too fast", dropped - told));
      told = dropped;
      next_telling = outside::steady_now() + 1min;
    }
  }
}

Feed udp_feed(const Params& params) {
  const Endpoint at = endpoint_of(params, "listen");
  return {"the port " + at.text(), text_of(params, "sender_column"), [at]() -> Feed::Work {
            return [socket = listen_on(at, SOCK_DGRAM)](Inbox& inbox, const Feed::Start& start) {
              read_datagrams(*socket, start.rules.longest, inbox);
            };
          }};
}

[[noreturn]] void write_datagrams(const Handle& socket, Tray& tray) {
  while (true) {
    tray.await(0, Waiter::kLong);
    for (const Parcel& parcel : tray.peek(0, kMostDatagramsAtOnce)) {
      const std::string line = parcel.payload + '\n';
      tray.waiter().await(socket.fd(), POLLOUT, Waiter::kLong);
      if (send(socket.fd(), line.data(), line.size(), 0) < 0) throw outside::last_error("sending failed");
      // After an outage there is time for a refusal to come back; later, only one from this machine is in time.
      if (tray.waiter().await(socket.fd(), 0, tray.is_up() ? 0ms : 100ms) != 0) throw Error("nothing listens there");
      tray.report_up();
      tray.settle(parcel.number);
    }
  }
}

Courier udp_courier(const Params& params) {
  const Endpoint to = endpoint_of(params, "connect");
  return {.other_side = "the receiver at " + to.text(),
          .objection =
              [](const Parcel& parcel) {
                return parcel.payload.size() < kLongestDatagram ? line_objection(parcel) : "it fits in no datagram";
              },
          .open = [to]() -> Courier::Work {
            return {[to](Tray& tray) {
              tray.keep_trying([&] { write_datagrams(dial(to, SOCK_DGRAM, tray.waiter()), tray); });
            }};
          }};
}

}  // namespace

void add_sockets(Registry& registry) {
  registry.add(live_source({.type = "tcp.read",
                            .help = "Reads a row from each line that comes over TCP, listening or dialling.",
                            .params = {listen_param(false), connect_param(false), sender_param(), insecure_param()},
                            .example = {{"listen", "7000"}, {"sender_column", "host"}},
                            .feed = tcp_feed}));
  registry.add(outbox({.type = "tcp.write",
                       .help = "Sends each row as a line over TCP, dialling or listening for one receiver.",
                       .params = {connect_param(false), listen_param(false), insecure_param()},
                       .example = {{"connect", "7000"}, {"format", "csv"}},
                       .courier = tcp_courier}));
  registry.add(live_source({.type = "udp.read",
                            .help = "Reads rows from datagrams.",
                            .params = {listen_param(), sender_param(), insecure_param()},
                            .framing = Framing::kMessages,
                            .example = {{"listen", "7000"}},
                            .feed = udp_feed}));
  registry.add(outbox({.type = "udp.write",
                       .help = "Sends each row as a line in a datagram, which the network may lose.",
                       .params = {connect_param(true)},
                       .local = false,
                       .example = {{"connect", "7000"}, {"payload_column", "temp"}},
                       .courier = udp_courier}));
}

}  // namespace bennu::connect

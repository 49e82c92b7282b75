#include "operators/connect/http_server.hpp"

#include <fmt/core.h>
#include <httplib.h>

#include <cstdlib>
#include <list>
#include <numeric>

#include "base/units.hpp"
#include "operators/connect/streams.hpp"
#include "operators/io/text.hpp"

namespace bennu::connect {
namespace {

constexpr std::size_t kMostConnections = 64;
constexpr std::size_t kLongestHead = 64 * kKiB;
constexpr Duration kLongestIdle = 10s;
constexpr Duration kLongestTransfer = 30s;  // For a request, and again for its answer.

// The library's own server has no limit on connections or headers, and is slow to stop. So it only gets the bytes.
class Conversation : public httplib::Stream {
 public:
  Conversation(std::string host, std::string_view first) : host_(std::move(host)), unread_(first) {}

  const std::string& host() const { return host_; }

  // False if none comes.
  virtual bool await_request(std::size_t most_bytes) {
    allowance_ = most_bytes;
    return refill();
  }

  ssize_t read(char* into, size_t size) override {
    if (allowance_ == 0 || !refill()) return -1;
    const std::size_t count = unread_.copy(into, std::min(size, allowance_));
    unread_.remove_prefix(count);
    allowance_ -= count;
    return static_cast<ssize_t>(count);
  }

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& ip, int& /*port*/) const override { ip = host_; }
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return INVALID_SOCKET; }

 protected:
  // Empty at the end. The bytes last until the next call.
  virtual std::string_view receive() = 0;

 private:
  // False at the end.
  bool refill() {
    if (unread_.empty()) unread_ = receive();
    return !unread_.empty();
  }

  std::string host_;
  std::string_view unread_;
  std::size_t allowance_ = 0;
};

class Transcript final : public Conversation {
 public:
  explicit Transcript(std::string_view requests) : Conversation("", requests) {}

  ssize_t write(const char* from, size_t size) override {
    answers.append(from, size);
    return static_cast<ssize_t>(size);
  }

  std::string answers;

 private:
  std::string_view receive() override { return {}; }
};

class Connection final : public Conversation {
 public:
  Connection(Accepted accepted, const outside::Waiter& waiter)
      : Conversation(std::move(accepted.host), {}), socket_(std::move(accepted.socket)), waiter_(&waiter) {}

  bool await_request(std::size_t most_bytes) override {
    writing_ = false;
    deadline_ = outside::steady_now() + kLongestIdle;
    const bool come = Conversation::await_request(most_bytes);
    deadline_ = outside::steady_now() + kLongestTransfer;
    return come;
  }

  // Closing on unread bytes would reset the connection, and take the answer with it.
  void close_gently() {
    shutdown(socket_.fd(), SHUT_WR);
    deadline_ = outside::steady_now() + 1s;
    while (!receive().empty()) {
    }
  }

  ssize_t write(const char* from, size_t size) override {
    if (!std::exchange(writing_, true)) deadline_ = outside::steady_now() + kLongestTransfer;
    for (std::size_t sent = 0; sent < size;) {
      const ssize_t count = send(socket_.fd(), from + sent, size - sent, MSG_NOSIGNAL);
      if (count < 0 && (errno != EAGAIN || !await(POLLOUT))) return -1;
      if (count > 0) sent += static_cast<std::size_t>(count);
    }
    return static_cast<ssize_t>(size);
  }

 private:
  bool await(short events) const {
    try {
      const Duration left = deadline_ - outside::steady_now();
      return left > 0s && waiter_->await(socket_.fd(), events, left) != 0;
    } catch (const outside::Stopped&) {
      return false;
    }
  }

  std::string_view receive() override {
    const ssize_t count = await(POLLIN) ? recv(socket_.fd(), block_.data(), block_.size(), 0) : 0;
    return {block_.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
  }

  Handle socket_;
  const outside::Waiter* waiter_;
  std::array<char, 16 * kKiB> block_{};
  bool writing_ = false;
  Instant deadline_;
};

// For one connection.
class Responder final : httplib::Server {
 public:
  explicit Responder(const HttpService& service) : service_(&service) {
    set_expect_100_continue_handler([this](const httplib::Request& request, httplib::Response& response) {
      return admit(request, response) ? 100 : response.status;
    });
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      if (!admit(request, response)) return HandlerResponse::Handled;
      if (has_body(request)) return HandlerResponse::Unhandled;
      answer(request, "", response);
      return HandlerResponse::Handled;
    });
    Post(".*",
         [this](const httplib::Request& request, httplib::Response& response, const httplib::ContentReader& read) {
           Bytes body;
           const bool whole = read([&](const char* data, std::size_t size) {
             return body.append(data, size).size() <= service_->longest_body;
           });
           if (whole) return answer(request, std::move(body), response);
           reply(body.size() > service_->longest_body ? too_long() : HttpReply::error(400, "the body is not whole"),
                 response);
         });
  }

  void serve(Conversation& conversation) {
    // Either would let a short request cost much memory or time.
    const auto want_it_plain = [](httplib::Request& request) {
      request.ranges.clear();
      request.headers.erase("Accept-Encoding");
    };
    // The chunks of a body have heads too.
    while (conversation.await_request(kLongestHead + 2 * service_->longest_body)) {
      bool closed = false;
      in_step_ = false;
      if (!take_request(conversation, closed, want_it_plain) || closed || !in_step_) break;
    }
  }

 private:
  // The library's version in Debian 12 asks the stream for the addresses, and that in Debian 13 its caller.
  bool take_request(Conversation& conversation, bool& closed, const auto& prepare) {
    if constexpr (requires { this->process_request(conversation, false, closed, prepare); }) {
      return this->process_request(conversation, false, closed, prepare);
    } else {
      return this->process_request(conversation, conversation.host(), 0, "", 0, false, closed, prepare);
    }
  }

  // As the library reads it.
  static std::uint64_t length_of(const httplib::Request& request) {
    return std::strtoull(request.get_header_value("Content-Length").c_str(), nullptr, 10);
  }

  static bool has_body(const httplib::Request& request) {
    return request.has_header("Transfer-Encoding") || length_of(request) > 0;
  }

  static bool is_meant_for_loopback(const httplib::Request& request) {
    try {
      return !request.has_header("Host") ||
             is_loopback(outside::Endpoint::parse(request.get_header_value("Host"), 80).host);
    } catch (const UsageError&) {
      return false;
    }
  }

  static void reply(const HttpReply& reply, httplib::Response& response) {
    response.status = reply.status;
    if (reply.status == 401) response.set_header("WWW-Authenticate", "Bearer");
    if (reply.status == 503) response.set_header("Retry-After", "1");
    response.set_content(reply.json + '\n', reply.content_type);
  }

  HttpReply too_long() const {
    return HttpReply::error(413, "the body is longer than " + format_size(service_->longest_body));
  }

  bool shows_token(const httplib::Request& request) const {
    const std::string shown = request.get_header_value("Authorization");
    const std::string wanted = "Bearer " + service_->token;
    if (shown.size() != wanted.size()) return false;
    return std::inner_product(shown.begin(), shown.end(), wanted.begin(), 0, std::bit_or(), std::bit_xor()) == 0;
  }

  std::optional<HttpReply> objection(const httplib::Request& request) {
    if (!service_->token.empty() && !shows_token(request)) return HttpReply::error(401, "it needs the bearer token");
    // Or any web page could post to a port on loopback.
    if (request.has_header("Origin")) return HttpReply::error(403, "it takes no calls from web pages");
    // Or one whose own name has been made to lead to loopback could read from it.
    if (service_->on_loopback && service_->token.empty() && !is_meant_for_loopback(request)) {
      return HttpReply::error(403, "without a token, it takes only calls to localhost");
    }
    std::string served;
    route_ = nullptr;
    for (const HttpRoute& route : service_->routes) {
      if (route.method == request.method && route.path == request.path) route_ = &route;
      served += fmt::format("{}{} {}", served.empty() ? "" : " and ", route.method, route.path);
    }
    if (route_ == nullptr) return HttpReply::error(404, "it serves only " + served);
    if (request.is_multipart_form_data()) return HttpReply::error(415, "send the rows as the body, not as a form");
    if (request.method == "GET" && has_body(request)) return HttpReply::error(400, "a GET has no body");
    if (length_of(request) > service_->longest_body) return too_long();
    return std::nullopt;
  }

  bool admit(const httplib::Request& request, httplib::Response& response) {
    const std::optional<HttpReply> refusal = objection(request);
    if (refusal) reply(*refusal, response);
    return !refusal;
  }

  void answer(const httplib::Request& request, Bytes body, httplib::Response& response) {
    try {
      reply(route_->answer({request.remote_addr, request.params, std::move(body)}), response);
    } catch (const UsageError& error) {
      reply(HttpReply::error(400, error.what()), response);
    } catch (const outside::Stopped&) {
      reply(HttpReply::error(503, "it is stopping"), response);
    }
    in_step_ = response.status < 400;
  }

  const HttpService* service_;
  const HttpRoute* route_ = nullptr;
  // The request was read to its end, and answered well: the library keeps only such a connection.
  bool in_step_ = false;
};

struct Caller {
  std::atomic<bool> gone = false;
  std::jthread thread;
};

void turn_away(const Handle& socket) {
  constexpr std::string_view kBusy =
      "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
  send(socket.fd(), kBusy.data(), kBusy.size(), MSG_NOSIGNAL);
}

}  // namespace

HttpReply HttpReply::error(int status, std::string_view cause) {
  std::string json = "{\"error\":";
  append_json_string(json, cause);
  return {status, json + "}"};
}

bool is_loopback(std::string_view host) {
  const bool numbered = host.find_first_not_of("0123456789.") == std::string_view::npos;
  return (numbered && host.starts_with("127.")) || host == "::1" || same_ignoring_case(host, "localhost");
}

std::string answer_http(const HttpService& service, std::string_view requests) {
  Transcript transcript(requests);
  Responder(service).serve(transcript);
  return std::move(transcript.answers);
}

void serve_http(const Handle& listener, const HttpService& service, Link& link) {
  std::list<Caller> callers;
  link.report_up();
  link.keep_trying([&] {
    while (true) {
      link.waiter().wait(listener.fd(), POLLIN, outside::Waiter::kLong);
      const auto accepted = std::make_shared<Accepted>(accept_from(listener));
      link.report_up();
      callers.remove_if([](const Caller& caller) { return caller.gone.load(); });
      if (!accepted->socket) continue;
      if (callers.size() >= kMostConnections) {
        turn_away(accepted->socket);
        continue;
      }
      Caller& caller = callers.emplace_back();
      caller.thread = outside::start_thread([&service, &link, &caller, accepted] {
        Connection connection(std::move(*accepted), link.waiter());
        Responder(service).serve(connection);
        connection.close_gently();
        caller.gone = true;
      });
    }
  });
}

}  // namespace bennu::connect

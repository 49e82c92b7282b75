#include "operators/outside/http_client.hpp"

#include <fcntl.h>
#include <httplib.h>

#include <mutex>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "operators/outside/waiter.hpp"

namespace bennu::outside {
namespace {

constexpr std::size_t kLongestAnswer = 16 * kMiB;

[[noreturn]] void report(httplib::Error error) {
  switch (error) {
    case httplib::Error::SSLServerVerification:
      throw UsageError("its certificate is not trusted, or is for another name");
    case httplib::Error::SSLLoadingCerts:
      throw UsageError("the certificates cannot be loaded");
    case httplib::Error::SSLConnection:
      throw Error("the TLS handshake failed");
    case httplib::Error::Connection:
    case httplib::Error::ConnectionTimeout:
      throw Error("no connection can be made");
    case httplib::Error::Canceled:
      throw Error("its answer is too long or too slow");
    default:
      throw Error("it did not answer");
  }
}

}  // namespace

struct HttpClient::Inner {
  Url url;
  Duration timeout;
  Tls tls;
  std::unique_ptr<httplib::ClientImpl> client;

  std::mutex mutex;
  bool cancelled = false;
  Handle socket;  // A second handle on the client's, as its own `stop` waits for a connection attempt to end.

  void open() {
    const auto& [host, port] = url.endpoint;
    if (url.tls) {
      auto secure = std::make_unique<httplib::SSLClient>(host, port, tls.cert_file, tls.key_file);
      if (!secure->is_valid()) throw UsageError("the client's certificate or key cannot be loaded");
      if (!tls.ca_file.empty()) secure->set_ca_cert_path(tls.ca_file);
      client = std::move(secure);
    } else {
      client = std::make_unique<httplib::ClientImpl>(host, port);
    }
    client->set_connection_timeout(timeout);
    client->set_read_timeout(timeout);
    client->set_write_timeout(timeout);
    client->set_keep_alive(true);
    client->set_tcp_nodelay(true);
    client->set_socket_options([this](int fd) {
      const std::scoped_lock lock(mutex);
      socket = Handle(fcntl(fd, F_DUPFD_CLOEXEC, 0));
      if (cancelled) client->set_connection_timeout(0);
    });
  }

  void check_cancelled() {
    const std::scoped_lock lock(mutex);
    if (cancelled) throw Stopped();
  }
};

HttpClient::HttpClient(const Url& url, Duration timeout, const Tls& tls) : inner_(new Inner{url, timeout, tls}) {}
HttpClient::~HttpClient() { cancel(); }

HttpAnswer HttpClient::send(const HttpRequest& request) {
  inner_->check_cancelled();
  if (!inner_->client) inner_->open();
  httplib::Request call;
  call.method = request.method;
  call.path = request.target.empty() ? inner_->url.target : request.target;
  call.body = request.body;
  for (const auto& [name, value] : request.headers) {
    if (printable(name + value) != name + value) {
      throw UsageError("the header " + in_quotes(name) + " has a control character in it");
    }
    call.set_header(name, value);
  }
  if (!call.body.empty() && !call.has_header("Content-Type")) call.set_header("Content-Type", request.content_type);

  HttpAnswer answer;
  const Instant deadline = steady_now() + 3 * inner_->timeout;
  call.content_receiver = [&](const char* data, std::size_t size, std::uint64_t /*at*/, std::uint64_t /*total*/) {
    answer.body.append(data, size);
    return answer.body.size() <= kLongestAnswer && steady_now() < deadline;
  };
  call.response_handler = [&answer](const httplib::Response& head) {
    answer.status = head.status;
    return true;
  };
  const httplib::Result result = inner_->client->send(call);
  if (!result) {
    inner_->check_cancelled();
    // The library cannot read the trailers that follow etcd's errors, but by then it has their cause.
    if (answer.status >= 400) return answer;
    report(result.error());
  }
  answer.status = result->status;
  return answer;
}

void HttpClient::cancel() {
  const std::scoped_lock lock(inner_->mutex);
  inner_->cancelled = true;
  if (inner_->socket) shutdown(inner_->socket.fd(), SHUT_RDWR);
}

}  // namespace bennu::outside

#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "operators/connect/link.hpp"

namespace bennu::connect {

struct HttpCall {
  std::string host;  // The caller's.
  std::multimap<std::string, std::string> query;
  Bytes body;
};

struct HttpReply {
  int status = 200;
  std::string json;
  std::string content_type = "application/json";  // For a body that is something else.

  static HttpReply error(int status, std::string_view cause);
};

struct HttpRoute {
  std::string method;  // GET or POST.
  std::string path;
  // On the connection's own thread, so it may wait. A UsageError is answered with 400, and Stopped with 503.
  std::function<HttpReply(const HttpCall&)> answer;
};

struct HttpService {
  std::vector<HttpRoute> routes;
  std::string token;  // That callers must show, unless it is empty.
  std::size_t longest_body = 0;
  bool on_loopback = false;
};

// Of a host's name or number.
bool is_loopback(std::string_view host);

// The answers to all that one caller has sent.
std::string answer_http(const HttpService& service, std::string_view requests);

// Until the link's waiter is stopped.
void serve_http(const outside::Handle& listener, const HttpService& service, Link& link);

}  // namespace bennu::connect

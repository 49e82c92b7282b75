#include "wire/real/address.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "wire/real/core_addresses.hpp"

namespace bennu {
namespace {

constexpr std::size_t kMaxHostBytes = 253;

bool is_host(std::string_view host, std::string_view punctuation) {
  return !host.empty() && host.size() <= kMaxHostBytes && std::ranges::all_of(host, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || punctuation.find(c) != std::string_view::npos;
  });
}

}  // namespace

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

Address parse_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const std::string_view digits = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);

  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  const bool is_ipv6 = bracketed && host.find(':') != std::string_view::npos;
  if (error != std::errc() || end != digits.end() || !is_host(host, is_ipv6 ? ":.%" : ".-_")) {
    throw UsageError(in_quotes(text) + " is not an address",
                     "Write HOST:PORT with a port up to 65535, such as 127.0.0.1:7400 or [::1]:7400.");
  }
  return {std::string(host), port};
}

std::vector<std::string> parse_core_addresses(const std::string& list) {
  std::vector<std::string> addresses;
  std::istringstream items(list);
  for (std::string item; std::getline(items, item, ',');) {
    const Address address = parse_address(trim(item));
    if (address.port == 0)
      throw UsageError("port 0 cannot be called", "Use the port that the core logs when it starts.");
    addresses.push_back(address.text());
  }
  if (addresses.empty()) throw UsageError("there is no address", "Give it as HOST:PORT.");
  return addresses;
}

}  // namespace bennu

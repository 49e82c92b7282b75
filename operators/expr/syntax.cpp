#include "operators/expr/syntax.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "operators/expr/embedded.hpp"

namespace bennu::expr {

std::string place_in(std::string_view text, std::size_t position) {
  constexpr std::size_t kShownAround = 40;
  const auto continues = [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; };
  std::size_t first = position - std::min(position, kShownAround);
  std::size_t end = std::min(text.size(), position + kShownAround);
  while (first > 0 && continues(text[first])) --first;
  while (end < text.size() && continues(text[end])) ++end;
  const std::string_view before = text.substr(0, position);
  return fmt::format("at character {} of `{}{}{}`",
                     1 + std::count_if(before.begin(), before.end(), std::not_fn(continues)), first > 0 ? "..." : "",
                     printable(text.substr(first, end - first)), end < text.size() ? "..." : "");
}

PlacedError::PlacedError(std::string_view text, std::size_t position, const std::string& cause, std::string fix)
    : UsageError(cause + ", " + place_in(text, position), std::move(fix)), position_(position), cause_(cause) {}

void fail_at(std::string_view text, std::size_t position, const std::string& cause, std::string fix) {
  throw PlacedError(text, position, cause, std::move(fix));
}

}  // namespace bennu::expr

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "operators/expr/syntax.hpp"

// For a language that has expressions in it.
namespace bennu::expr {

// What `fail_at` throws.
class PlacedError : public UsageError {
 public:
  PlacedError(std::string_view text, std::size_t position, const std::string& cause, std::string fix);

  std::size_t position() const { return position_; }
  const std::string& cause() const { return cause_; }  // Without the place.

 private:
  std::size_t position_;
  std::string cause_;
};

// Reads the longest expression that starts at `position`, and moves that past it and the blanks after it.
Syntax parse_embedded(std::string_view text, std::size_t& position);

}  // namespace bennu::expr

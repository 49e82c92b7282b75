#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "processes/yaml.hpp"

namespace bennu::designer {

// Where a value stands in a text, in bytes. Unlike in `Yaml`, aliases and merges are as they were written.
struct Span {
  enum class Form : std::uint8_t {
    kAbsent,  // A null that is not written out.
    kWord,    // A scalar of any style, or `null`.
    kAlias,
    kFlow,
    kPair,  // A map of one entry without braces, as in [a: b].
    kBlock,
  };

  Form form = Form::kAbsent;
  Yaml::Kind kind = Yaml::Kind::kNull;
  std::size_t anchor = 0;  // The one that it has or, as an alias, refers to. 0 for none.
  std::string key;

  // In the order in which they come:
  std::size_t entry = 0;    // Its key or dash.
  std::size_t key_end = 0;  // Only in a map.
  std::size_t lead = 0;     // After its colon or dash.
  std::size_t content = 0;  // After its anchor and tag.
  std::size_t end = 0;      // That of a block is the end of its last line.
  std::vector<Span> items;
};

// The text must be one that `parse_yaml` takes, without a byte order mark. Throws an Error for the few forms that
// cannot be followed, such as `? key`.
Span find_spans(std::string_view text);

// The line that `position` is on: where it starts, where its line end starts, and what follows that.
std::size_t line_start(std::string_view text, std::size_t position);
std::size_t line_end(std::string_view text, std::size_t position);
std::size_t next_line(std::string_view text, std::size_t position);

}  // namespace bennu::designer

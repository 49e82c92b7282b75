#pragma once

#include <string>
#include <string_view>

#include "processes/yaml.hpp"

namespace bennu::designer {

struct Rewritten {
  std::string text;
  Yaml tree;  // As parsed from it.
};

// Changes as little of a text, which parses as `before`, as it takes to make it parse as `after`. Comments, quotes,
// styles and line ends stay. An alias is written out only if its anchor's value changes or goes.
// The result is parsed again, and unless it is `after`, this throws an Error.
Rewritten rewrite(std::string_view text, const Yaml& before, const Yaml& after);

// A whole file, in the style of the examples.
std::string write_yaml(const Yaml& map);
// On one line.
std::string write_flow(const Yaml& value);

// The text with the lines `from` to `to` (from 0, the last not included) replaced. The new ones are separated by \n,
// and get the line ends that the text has.
std::string replace_lines(std::string_view text, std::size_t from, std::size_t to, std::string_view lines);

}  // namespace bennu::designer

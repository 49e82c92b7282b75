#pragma once

#include <string>
#include <vector>

#include "processes/yaml.hpp"

// Reading and changing YAML as plain data.
namespace bennu::designer {

// Keys from the root down. An item of a list is named by its number, from 0.
using Path = std::vector<std::string>;

Path operator/(Path path, std::string_view key);

Yaml scalar(std::string text);
Yaml list_of(const std::vector<std::string>& texts);
Yaml map_of(const std::vector<std::pair<std::string, Yaml>>& entries);

// Null if there is nothing.
const Yaml* at(const Yaml& root, const Path& path);
Yaml* at(Yaml& root, const Path& path);
// Empty unless there is a scalar.
std::string text_at(const Yaml& root, const Path& path);
// Those of a scalar, or of the items of a list.
std::vector<std::string> texts_at(const Yaml& root, const Path& path);
// None if there is nothing.
const std::vector<Yaml>& items_at(const Yaml& root, const Path& path);

// Makes the maps on the way. A new key of the process or of a box goes where people usually write it, any other last.
Yaml& put(Yaml& root, const Path& path, Yaml value);
// A `with`, `reliability`, `params` or `workflows`, or a part of `layout`, that this leaves empty goes too.
void erase(Yaml& root, const Path& path);

// Whether the text is part of any scalar in it.
bool mentions(const Yaml& value, const std::string& text);

// Whatever their lines and the order of their keys, and whether or not a text ends with a line end.
bool same(const Yaml& one, const Yaml& other);

}  // namespace bennu::designer

#include "lab/scenario/node_lists.hpp"

#include <glob.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "operators/io/record_reader.hpp"
#include "processes/parameters.hpp"
#include "processes/yaml.hpp"

namespace bennu {
namespace {

std::string without_wildcards(const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '*' || c == '?' || c == '[' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

// With a decimal point, as it may be put into an expression.
std::string attribute_text(std::string_view field, char separator) {
  std::string text(field);
  if (separator != ',' && text.find('.') == std::string::npos &&
      read_number(text, Decimal::kEither).kind == Number::Kind::kDouble) {
    std::replace(text.begin(), text.end(), ',', '.');
  }
  return text;
}

// Spreadsheets write the whole number 7 as 7.0.
std::string without_zero_fraction(const std::string& key) {
  const std::size_t point = key.find_first_not_of("0123456789");
  const bool has_one = point != std::string::npos && key[point] == '.' && key.find_last_not_of('0') == point;
  return has_one ? key.substr(0, point) : key;
}

// With `step`, file.read's reader asks for no column of times.
ReadOptions table_options(const std::string& path) {
  return ReadOptions(Params(ReadOptions::declared(), {{"path", path}, {"step", "1s"}}));
}

std::string whole_pattern(const std::string& folder, const std::string& pattern) {
  return pattern.starts_with('/') ? pattern : without_wildcards(resolve_path(folder, "./")) + pattern;
}

}  // namespace

Names files_matching(const std::string& folder, const std::string& pattern) {
  glob_t matches{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> release(&matches, globfree);
  if (glob(whole_pattern(folder, pattern).c_str(), GLOB_NOSORT, nullptr, &matches) != 0) return {};
  Names paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  std::ranges::sort(paths,
                    [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return paths;
}

std::vector<Attributes> nodes_from_files(const std::string& folder, const std::string& pattern) {
  std::vector<Attributes> nodes;
  for (const std::filesystem::path path : files_matching(folder, pattern)) {
    nodes.push_back({{"file", path}, {"stem", path.stem()}});
  }
  if (nodes.empty()) throw UsageError("no file matches " + in_quotes(whole_pattern(folder, pattern)));
  return nodes;
}

std::vector<Attributes> nodes_from_table(const std::string& path) {
  const ReadOptions options = table_options(path);
  const Layout layout = find_layout(path, options);
  if (layout.file.size > kMaxYamlBytes)
    throw UsageError("the table is larger than the limit of " + format_size(kMaxYamlBytes));
  std::vector<Attributes> nodes;
  for (RecordReader rows(layout, options, 64 * kKiB); nodes.size() <= kMaxScenarioNodes && rows.next();) {
    if (!rows.problem().empty()) {
      throw UsageError(
          Problem{.file = path, .line = static_cast<std::uint32_t>(rows.lines().line()), .cause = rows.problem()});
    }
    Attributes& attributes = nodes.emplace_back();
    for (const Cell& cell : rows.cells()) {
      if (!cell.text.empty()) attributes.emplace(cell.key, attribute_text(cell.text, layout.separator));
    }
  }
  if (nodes.empty()) throw UsageError("the table has no rows", "Write a header, and below it a line for each node.");
  return nodes;
}

std::vector<Attributes> nodes_from_columns(const std::string& path) {
  const Names names = find_layout(path, table_options(path)).names;
  std::vector<Attributes> nodes;
  for (std::size_t column = 1; column < names.size(); ++column) {
    if (!names[column].empty()) nodes.push_back({{"column", names[column]}});
  }
  if (nodes.empty()) throw UsageError("the table has no column after its first", "Give each node a column.");
  return nodes;
}

bool look_up(const std::string& path, std::vector<Attributes>& nodes) {
  const Names names = find_layout(path, table_options(path)).names;
  if (names.empty()) throw UsageError("it is not a table with a header");
  std::map<std::string, Attributes> rows;
  for (const Attributes& row : nodes_from_table(path)) {
    const auto key = row.find(names.front());
    if (key != row.end() && !rows.emplace(without_zero_fraction(key->second), row).second) {
      throw UsageError("two rows of the table are for " + in_quotes(key->second), "Remove one of them.");
    }
  }
  bool any_matched = false;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    Attributes& node = nodes[index];
    const auto key = node.find(node.contains("stem") ? "stem" : "column");
    const auto row = rows.find(key != node.end() ? without_zero_fraction(key->second) : std::to_string(index + 1));
    if (row == rows.end()) continue;
    node.insert(row->second.begin(), row->second.end());
    any_matched = true;
  }
  return any_matched;
}

}  // namespace bennu

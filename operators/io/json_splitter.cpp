#include "operators/io/json_splitter.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <deque>

#include "base/error.hpp"
#include "base/schema.hpp"
#include "base/text.hpp"
#include "operators/io/line_reader.hpp"

namespace bennu {
namespace {

namespace json = simdjson::ondemand;

static_assert(LineReader::kPadding >= simdjson::SIMDJSON_PADDING);

constexpr int kMaxDepth = 32;
constexpr std::size_t kMaxKeyBytes = 1024;

}  // namespace

class JsonSplitter::Parser {
 public:
  // Throws a simdjson_error for wrong syntax, and an Error past a limit.
  void split(std::string_view line, std::vector<Cell>& cells) {
    paths_used_ = 0;
    json::document document = parser_.iterate(line.data(), line.size(), line.size() + LineReader::kPadding);
    add_object(document.get_object(), {}, 1, cells);
    if (document.current_location().error() == simdjson::SUCCESS) throw Error("something follows the line's object");
  }

 private:
  void add_object(json::object object, std::string_view path, int depth, std::vector<Cell>& cells) {
    if (depth > kMaxDepth) throw Error(fmt::format("objects are nested more than {} deep", kMaxDepth));
    for (json::field field : object) {
      std::string_view key = field.unescaped_key();
      if (depth > 1) key = joined(path, key);
      if (key.size() > kMaxKeyBytes) throw Error(fmt::format("a key is longer than {} bytes", kMaxKeyBytes));
      if (std::max(cells.size(), paths_used_) > 2 * kMaxColumns) throw Error("the row has too many keys");
      json::value& value = field.value();
      auto type = json::json_type::null;
      if (value.type().get(type) != simdjson::SUCCESS) type = json::json_type::boolean;  // Some other word.
      if (type == json::json_type::object) {
        add_object(value.get_object(), key, depth + 1, cells);
      } else {
        cells.push_back(cell_of(key, value, type));
      }
    }
  }

  // A number stays as it is spelled: only its column knows whether a double will do.
  static Cell cell_of(std::string_view key, json::value& value, json::json_type type) {
    if (type == json::json_type::string) return {key, value.get_string(), Cell::Kind::kString};
    if (type == json::json_type::array) return {key, bennu::trim(json::array(value).raw_json()), Cell::Kind::kArray};
    const std::string_view token = trim(value.raw_json_token());
    // The last two are not JSON, but Python writes them.
    constexpr std::array<std::string_view, 5> kWords = {"null", "true", "false", "NaN", "Infinity"};
    if (type != json::json_type::number && std::find(kWords.begin(), kWords.end(), token) == kWords.end()) {
      throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
    }
    return {key, type == json::json_type::null ? "" : token, Cell::Kind::kLiteral};
  }

  std::string_view joined(std::string_view path, std::string_view key) {
    if (paths_used_ == paths_.size()) paths_.emplace_back();
    return paths_[paths_used_++].assign(path).append(1, '.').append(key);
  }

  json::parser parser_;
  std::deque<std::string> paths_;  // Kept from row to row for their capacity.
  std::size_t paths_used_ = 0;
};

JsonSplitter::JsonSplitter() = default;
JsonSplitter::~JsonSplitter() = default;

std::string JsonSplitter::split(std::string_view line, std::vector<Cell>& cells) {
  if (!parser_) parser_ = std::make_unique<Parser>();
  cells.clear();
  try {
    parser_->split(line, cells);
    return "";
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::UTF8_ERROR) return "the line is not UTF-8. Save the file as UTF-8.";
    return "the line is not a whole JSON object. JSON Lines has one on each line, and an array has one in each "
           "element.";
  } catch (const Error& error) {
    return error.what();
  }
}

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text); }

}  // namespace bennu

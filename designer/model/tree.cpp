#include "designer/model/tree.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>
#include <utility>

namespace bennu::designer {
namespace {

using Kind = Yaml::Kind;

constexpr auto kProcessKeys = std::to_array<std::string_view>(
    {"bennu", "name", "description", "params", "reliability", "operators", "workflows", "layout"});
constexpr auto kBoxKeys = std::to_array<std::string_view>(
    {"type", "description", "from", "on_failure", "if", "concurrency", "pin", "each", "prefer", "needs", "parallelism",
     "expect_every", "expect_by", "require", "store", "release", "reliability", "with", "steps"});

const Yaml* child(const Yaml& parent, const std::string& key) {
  if (parent.kind == Kind::kMap) return parent.find(key);
  std::size_t index = 0;
  const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), index);
  return error == std::errc() && index < parent.items.size() ? &parent.items[index] : nullptr;
}

Yaml& add_entry(Yaml& map, const std::string& key, std::span<const std::string_view> usual_order) {
  const auto rank = [&](std::string_view name) { return std::ranges::find(usual_order, name); };
  const auto later = std::ranges::find_if(map.items, [&](const Yaml& entry) {
    return rank(entry.key) != usual_order.end() && rank(entry.key) > rank(key);
  });
  return *map.items.insert(later, Yaml{.key = key});
}

bool goes_when_empty(const Path& path) {
  if (path.empty()) return false;
  if (path.front() == "layout") return path.size() <= 2;
  if (path.size() == 1) return path.back() != "operators";
  return path.size() == 3 && (path.back() == "with" || path.back() == "reliability");
}

std::string_view without_line_ends(std::string_view text) { return text.substr(0, text.find_last_not_of('\n') + 1); }

}  // namespace

Path operator/(Path path, std::string_view key) {
  path.emplace_back(key);
  return path;
}

Yaml scalar(std::string text) { return {.kind = Kind::kScalar, .text = std::move(text)}; }

Yaml list_of(const std::vector<std::string>& texts) {
  Yaml list{.kind = Kind::kList};
  for (const std::string& text : texts) list.items.push_back(scalar(text));
  return list;
}

Yaml map_of(const std::vector<std::pair<std::string, Yaml>>& entries) {
  Yaml map{.kind = Kind::kMap};
  for (const auto& [key, value] : entries) map.items.emplace_back(value).key = key;
  return map;
}

const Yaml* at(const Yaml& root, const Path& path) {
  const Yaml* node = &root;
  for (auto key = path.begin(); key != path.end() && node != nullptr; ++key) node = child(*node, *key);
  return node;
}

Yaml* at(Yaml& root, const Path& path) { return const_cast<Yaml*>(at(std::as_const(root), path)); }

std::string text_at(const Yaml& root, const Path& path) {
  const Yaml* node = at(root, path);
  return node != nullptr ? node->text : "";
}

std::vector<std::string> texts_at(const Yaml& root, const Path& path) {
  const Yaml* node = at(root, path);
  if (node != nullptr && node->kind == Kind::kScalar) return {node->text};
  std::vector<std::string> texts;
  for (const Yaml& item : items_at(root, path)) {
    if (item.kind == Kind::kScalar) texts.push_back(item.text);
  }
  return texts;
}

const std::vector<Yaml>& items_at(const Yaml& root, const Path& path) {
  static const std::vector<Yaml> kNone;
  const Yaml* node = at(root, path);
  return node != nullptr ? node->items : kNone;
}

Yaml& put(Yaml& root, const Path& path, Yaml value) {
  Yaml* node = &root;
  for (std::size_t depth = 0; depth < path.size(); ++depth) {
    if (Yaml* next = at(*node, {path[depth]})) {
      node = next;
      continue;
    }
    if (node->kind != Kind::kMap) *node = {.kind = Kind::kMap, .key = node->key};
    std::span<const std::string_view> order;
    if (depth == 0) order = kProcessKeys;
    if (depth == 2 && path.front() != "layout") order = kBoxKeys;
    node = &add_entry(*node, path[depth], order);
  }
  value.key = node->key;
  return *node = std::move(value);
}

void erase(Yaml& root, const Path& path) {
  const Yaml* node = at(root, path);
  if (node == nullptr || path.empty()) return;
  const Path above(path.begin(), path.end() - 1);
  std::vector<Yaml>& siblings = at(root, above)->items;
  siblings.erase(siblings.begin() + (node - siblings.data()));
  if (siblings.empty() && goes_when_empty(above)) erase(root, above);
}

bool mentions(const Yaml& value, const std::string& text) {
  return value.text.find(text) != std::string::npos ||
         std::ranges::any_of(value.items, [&](const Yaml& item) { return mentions(item, text); });
}

bool same(const Yaml& one, const Yaml& other) {
  if (one.kind != other.kind || one.items.size() != other.items.size()) return false;
  for (std::size_t i = 0; i < one.items.size(); ++i) {
    const Yaml& item = one.items[i];
    const Yaml* partner =
        one.kind == Kind::kList || other.items[i].key == item.key ? &other.items[i] : other.find(item.key);
    if (partner == nullptr || !same(item, *partner)) return false;
  }
  return without_line_ends(one.text) == without_line_ends(other.text);
}

}  // namespace bennu::designer
